//! What compiled Coro programs call: the heap, destruction, tasks, and the library's builtins.
//!
//! All state belongs to an [`Instance`]. The runtime knows nothing of the compiler: a program
//! describes itself with an [`Image`], and the layouts that both sides rely on are in [`abi`].

pub mod abi;
mod backing;
#[macro_use]
mod builtin;
mod context;
mod cycles;
mod destroy;
mod error;
mod heap;
mod instance;
mod interrupt;
mod library;
mod list;
mod object;
mod quarantine;
mod shape;
mod tasks;
mod text;
mod work;

pub use backing::Allocator;
pub use builtin::{Builtin, Word};
pub use error::{Failure, Halt, RunError, TraceLine};
pub use heap::MAX_MEMORY_LIMIT;
pub use instance::{Image, Instance, Settings, Stats};
pub use interrupt::Interrupter;
pub use library::System;
pub use shape::{Cleanup, Descriptor, Descriptors, FrameState, LiveField, Refs, Shape, ShapeKind};
pub use text::literal_bytes;
