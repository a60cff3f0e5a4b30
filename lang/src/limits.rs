//! The sizes beyond which a program is refused.
//!
//! A few lines can describe a type or a set of instances that is infinite or exponentially large.
//! These bounds make the checker say so quickly.

/// How many instances of generic functions may each be needed by the one before.
pub const MAX_INSTANCE_DEPTH: u32 = 4096;

/// How many instances of generic functions a program may have.
pub const MAX_INSTANCES: usize = 100_000;

/// How many instances of generic structs and enums a program may have.
pub const MAX_TYPE_INSTANCES: usize = 100_000;

/// How deep a type may nest: `List<List<int>>` is 3 deep.
pub const MAX_TYPE_DEPTH: u32 = 512;

/// How many parts a type may have when it is written out: `Map<str, int>` has 3.
pub const MAX_TYPE_SIZE: u32 = 10_000;

/// How many bytes an array, or any other value that is stored inline, may take.
pub const MAX_VALUE_BYTES: u64 = 256 << 20;

/// How many steps the proof that one `match` is exhaustive may take.
pub const MAX_MATCH_STEPS: usize = 20_000_000;

/// Runs one level of a recursion that is as deep as the program makes it.
pub(crate) fn with_stack<R>(work: impl FnOnce() -> R) -> R {
    // Enough for a walk over a type of the greatest depth, which does not check the stack.
    const RESERVE: usize = 512 << 10;
    stacker::maybe_grow(RESERVE, 8 * RESERVE, work)
}
