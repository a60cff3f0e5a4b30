//! Ways of changing a body that several stages need.

mod builder;
mod copy;
mod ssa;
mod tidy;

pub use builder::Builder;
pub use copy::Copier;
pub use ssa::{demote, promote_vars, store_vars};
pub use tidy::{remove_dead_code, tidy_blocks};
