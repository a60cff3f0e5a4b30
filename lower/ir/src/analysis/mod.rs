//! Facts about a body that several stages need. None of them changes it.

mod cfg;
mod cleanup;
mod defs;
mod dominators;
mod liveness;
mod loops;

pub use cfg::{Cfg, region};
pub use cleanup::only_releases;
pub use defs::Defs;
pub use dominators::{DomTree, Visit};
pub use liveness::{LiveAtSuspends, LiveRange, Uses};
pub use loops::natural_loop;
