//! The header that every heap object starts with, and a pointer to one.

use std::ptr::NonNull;

use crate::abi::{self, phase};

#[repr(C)]
pub(crate) struct Header {
    /// Cannot overflow: a reference takes eight bytes, and memory is capped below 32 GiB.
    pub count: u32,
    pub state: u32,
}

/// The address of an object that has not been freed. It does not say who owns a count.
///
/// Objects come from generated code or the heap, and are used only while a count, the work list or
/// the collector keeps them alive. Every method relies on that.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Object(NonNull<Header>);

impl Object {
    /// # Safety
    /// `address` is that of a live object, and the result is not used after it is freed.
    pub unsafe fn at(address: *mut u8) -> Self {
        // SAFETY: no object lives at address zero.
        Self(unsafe { NonNull::new_unchecked(address.cast()) })
    }

    /// An object with a count of one, of which only the header is initialised.
    ///
    /// # Safety
    /// `address` is that of fresh heap memory, with room for the shape that `state` names.
    #[inline(always)]
    pub unsafe fn new(address: *mut u8, state: u32) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            address.cast::<Header>().write(Header { count: 1, state });
            Self::at(address)
        }
    }

    pub fn address(self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    pub fn count(self) -> u32 {
        // SAFETY: the object is alive.
        unsafe { (*self.0.as_ptr()).count }
    }

    pub fn set_count(self, count: u32) {
        // SAFETY: the object is alive, and no reference to a header is ever held.
        unsafe { (*self.0.as_ptr()).count = count }
    }

    pub fn retain(self) {
        self.set_count(self.count() + 1);
    }

    pub fn state(self) -> u32 {
        // SAFETY: the object is alive.
        unsafe { (*self.0.as_ptr()).state }
    }

    pub fn set_state(self, state: u32) {
        // SAFETY: the object is alive, and no reference to a header is ever held.
        unsafe { (*self.0.as_ptr()).state = state }
    }

    pub fn phase(self) -> u32 {
        self.state() & phase::MASK
    }

    /// Whether this coroutine could be resumed now.
    pub fn is_resumable(self) -> bool {
        matches!(self.phase(), phase::SUSPENDED | phase::DELEGATING | phase::UNSTARTED)
    }

    /// The coroutine that this one is delegating to.
    ///
    /// # Safety
    /// It is suspended in a delegating state.
    pub unsafe fn child(self) -> Object {
        // SAFETY: a delegating frame owns its child, at this offset.
        unsafe { self.address().offset(abi::CHILD as isize).cast::<Object>().read() }
    }
}
