//! Facts about a body that several stages need. None of them changes it.

mod cfg;
mod dominators;
mod liveness;

pub use cfg::{Cfg, region};
pub use dominators::{DomTree, Visit};
pub use liveness::{LiveAtSuspends, LiveRange, Uses};
