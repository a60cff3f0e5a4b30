//! Lowers typed Coro to the coro IR, and takes that through the passes to plain functions.

#![forbid(unsafe_code)]

mod function;
mod layout;
mod named;
mod passes;
mod plan_text;
mod unit;

use coroj_ir::{FuncId, Module};
use coroj_lang::Span;
use coroj_lang::tree;

pub use coroj_split::Lowering;
pub use named::{PASSES, Pass, PassError, run_passes, tidy};
pub use passes::{Options, optimize, split};
pub use unit::lower_program;

/// What a [`coroj_ir::Site`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub span: Span,
    pub function: tree::FuncId,
}

pub struct Lowered {
    pub module: Module,
    /// Indexed by site.
    pub positions: Vec<Option<Position>>,
    /// The coroutines that were asked for besides what the top level reaches.
    pub coroutines: Vec<FuncId>,
}

/// Runs a step of a recursion that is as deep as the program's text.
fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, step)
}
