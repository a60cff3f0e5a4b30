//! The layouts and numbers that generated code and the runtime share.

use std::mem::offset_of;

use crate::context::Context;
use crate::instance::Allocation;
use crate::list::ListObject;
use crate::object::Header;
use crate::text::TextObject;

pub const HEADER_SIZE: u32 = size_of::<Header>() as u32;
pub const COUNT: i32 = offset_of!(Header, count) as i32;
pub const STATE: i32 = offset_of!(Header, state) as i32;

/// An object's state word is the index of its shape, followed by a [`phase`]. The whole word
/// indexes the code table, so resuming needs no test: a coroutine that must not be resumed leads
/// to a stub that says why.
pub const fn state(shape: u32, phase: u32) -> u32 {
    shape << phase::BITS | phase
}

/// The header of a new object, as one word.
pub const fn new_header(state: u32) -> u64 {
    // SAFETY: a header is two plain `u32`s.
    unsafe { std::mem::transmute(Header { count: 1, state }) }
}

/// The low bits of a state word. They are zero in anything but a coroutine.
pub mod phase {
    pub const BITS: u32 = 3;
    pub const MASK: u32 = (1 << BITS) - 1;

    pub const SUSPENDED: u32 = 0;
    /// Added to a phase below [`FINISHED`] while another coroutine or a task is driving this one.
    pub const HELD: u32 = 1;
    /// Suspended in `yield from` or `await`. The code table leads to the driver of the chain, and
    /// with this bit cleared, to the coroutine's own continuation.
    pub const DELEGATING: u32 = 2;
    pub const UNSTARTED: u32 = 4;
    pub const FINISHED: u32 = 6;
    /// The frame is stale and must not be read.
    pub const RUNNING: u32 = 7;

    /// With the shape of a returned future: a task owns its result.
    pub const CLAIMED: u32 = UNSTARTED | HELD;
    /// Not a phase of a suspended state, whose entry in the code table holds its destroy function.
    pub const DESTROY_ENTRY: u32 = FINISHED;
}

/// The first two shapes of a coroutine, the first at an even index, are for when it has returned
/// and for when it has ended without a result. This bit of the state word tells them apart.
///
/// With [`phase::RUNNING`] they mean "being destroyed" and "running" instead.
pub const ENDED_BIT: u32 = 1 << phase::BITS;

/// Where a returned coroutine keeps its result.
pub const RESULT: i32 = HEADER_SIZE as i32;
/// In a delegating frame: the root's innermost delegating frame, and any other's parent.
pub const LINK: i32 = HEADER_SIZE as i32;
/// In a delegating frame: the coroutine it delegates to, which it owns.
pub const CHILD: i32 = LINK + 8;
pub const DELEGATING_HEADER_SIZE: u32 = CHILD as u32 + 8;

/// A coroutine's sent values, and its yielded values, each fit in registers. That lets a chain
/// mix frames whose signatures are prefixes of one another.
pub const MAX_SENT_WORDS: usize = 4;
/// On aarch64 the `tail` convention returns six words in registers, and one is the status.
pub const MAX_YIELDED_WORDS: usize = 5;

/// The first result of a resume. Anything from [`error::FIRST`] up is an error.
pub mod status {
    pub const YIELDED: u64 = 0;
    pub const WAITING: u64 = 1;
    /// The native stack ran low, so the chain was linked without running its innermost frame.
    pub const AGAIN: u64 = 2;
    pub const RETURNED: u64 = 3;
    /// It had already finished, and has no result.
    pub const ENDED: u64 = 4;
}

/// What a task that is about to wait can ask of the scheduler: one of these, or the address of a queue.
pub mod wait {
    /// It has made its own arrangements.
    pub const ELSEWHERE: usize = 0;
    /// To go to the back of the ready queue.
    pub const REQUEUE: usize = 2;
    /// Added to a queue's address: to wait in the place that it had before.
    pub const AGAIN: usize = 1;
}

/// What a destroy function returns, other than an error.
pub mod destroy_step {
    pub const DONE: u64 = 0;
    /// Release [`super::context::STAGED`], then call the destroy function of the frame's new state.
    pub const RELEASE: u64 = 1;
    /// The same, but close it and pass on its error.
    pub const CLOSE: u64 = 2;
}

/// An error is one word: zero for none, one of these, or the address of its details.
pub mod error {
    pub const FIRST: u64 = 8;
    pub const OVERFLOW: u64 = FIRST;
    pub const DIVISION_BY_ZERO: u64 = 9;
    pub const STACK_OVERFLOW: u64 = 10;
    pub const ALREADY_RUNNING: u64 = 11;
    pub const ENDED: u64 = 12;
    pub const NOT_STARTED: u64 = 13;
    pub const NEEDS_SEND: u64 = 14;
    pub const WITH_NEVER_YIELDED: u64 = 15;
    pub const WITH_YIELDED_TWICE: u64 = 16;
    pub const TASK_CANCELLED: u64 = 17;
    /// The instance is stopping; its context says why.
    pub const HALTED: u64 = 18;
    pub const LAST: u64 = HALTED;
}

/// Offsets from the context pointer, which generated code keeps in a register.
pub mod context {
    use super::{Allocation, Context, offset_of};

    const START: i32 = offset_of!(Allocation, context) as i32;

    /// The lowest stack address that may be used, or all ones once the instance must stop.
    pub const STACK_LIMIT: i32 = offset_of!(Allocation, limits.stack) as i32 - START;
    /// Below this address a delegation goes through the chain's driver rather than a native call.
    pub const DELEGATION_LIMIT: i32 = offset_of!(Allocation, limits.delegation) as i32 - START;
    pub const CODE_TABLE: i32 = offset_of!(Context, code) as i32;
    /// Where a builtin that can fail leaves its error, or zero.
    pub const RAISED: i32 = offset_of!(Context, raised) as i32;
    /// How the child ended, for the continuation of a delegating frame.
    pub const CHILD_STATUS: i32 = offset_of!(Context, child_status) as i32;
    pub const STAGED: i32 = offset_of!(Context, staged) as i32;
    /// A word that generated code may use between two of its own instructions.
    pub const SCRATCH: i32 = offset_of!(Context, scratch) as i32;
    /// Not zero when the builtin `settle` may have something to do.
    pub const UNSETTLED: i32 = offset_of!(Context, unsettled) as i32;
    /// See [`super::wait`].
    pub const WAIT: i32 = offset_of!(Context, scheduler.wait) as i32;
    pub const FRAMES_ALLOCATED: i32 = offset_of!(Context, frames_allocated) as i32;
    /// The program's literals and globals.
    pub const DATA: i32 = size_of::<Allocation>() as i32 - START;

    /// The head of the free list for objects of `size` bytes, at most [`super::MAX_SMALL_SIZE`].
    pub const fn free_list(size: u32) -> i32 {
        offset_of!(Context, heap.free) as i32 + super::rounded_size(size) as i32
    }
}

pub const MAX_SMALL_SIZE: u32 = 1024;
/// Where a free cell keeps the address of the next one.
pub const NEXT_FREE: i32 = HEADER_SIZE as i32;

/// The bytes that an object of `size` bytes takes in the heap.
pub const fn rounded_size(size: u32) -> u32 {
    if size < 16 { 16 } else { size.next_multiple_of(8) }
}

/// The shapes that every program starts with, in the order of [`crate::Shape::predefined`].
pub mod shape {
    pub const TEXT: u32 = 0;
    pub const BUFFER: u32 = 1;
    pub const TASK: u32 = 2;
}

pub const TEXT_LEN: i32 = offset_of!(TextObject, len) as i32;
pub const TEXT_BYTES: i32 = size_of::<TextObject>() as i32;

pub const LIST_SIZE: u32 = size_of::<ListObject>() as u32;
pub const LIST_LEN: i32 = offset_of!(ListObject, len) as i32;
pub const LIST_CAPACITY: i32 = offset_of!(ListObject, capacity) as i32;
pub const LIST_ITEMS: i32 = offset_of!(ListObject, items) as i32;
/// No list is longer, so arithmetic on lengths and indexes needs few checks.
pub const MAX_LIST_LEN: u64 = 1 << 40;

pub const TASK_FUTURE: i32 = offset_of!(crate::tasks::Task, future) as i32;
