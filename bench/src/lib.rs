//! Races coroj against its peers on the programs in `workloads/`, whose README gives the rules.

#![forbid(unsafe_code)]

pub mod contestant;
pub mod frames;
pub mod measure;
pub mod report;
pub mod workload;
