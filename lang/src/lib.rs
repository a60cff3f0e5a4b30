//! Names, types and instances of a Coro program.

#![forbid(unsafe_code)]

pub mod tree;
