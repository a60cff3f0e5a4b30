//! Coro is a small, statically typed scripting language with `yield` and `await`. This crate
//! compiles it to native code and runs it.
//!
//! ```
//! use coroj::{Options, Settings, Source};
//!
//! let source = Source::new("sum.coro", "assert_eq((1..=4).map(|n| n * n).sum(), 30);");
//! let program = coroj::compile(&source, &Options::default())?;
//! program.instantiate(Settings::default()).run()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod frames;
mod passes;
mod pipeline;
mod program;
mod report;
mod source;

pub use coroj_jit::CROSS_TARGETS;
pub use coroj_lower::{Lowering, Options, PASSES, Pass};
pub use coroj_runtime::{Allocator, Halt, Interrupter, MAX_MEMORY_LIMIT, Settings, Stats, System};
pub use passes::{IrError, run_passes};
pub use pipeline::{Stage, check, compile, emit, emit_for};
pub use program::{Instance, Program};
pub use report::{CompileError, RunError};
pub use source::Source;
