//! The state of one instance, as builtins and generated code see it.

use std::ptr::NonNull;
use std::sync::atomic::Ordering;

use crate::abi::{self, phase};
use crate::cycles::Collector;
use crate::error::{Error, Halt};
use crate::heap::Heap;
use crate::instance::STACK_RESERVE;
use crate::interrupt::{Interrupter, StackLimits};
use crate::library::Library;
use crate::shape::{Descriptors, PlainShape, Shape};
use crate::tasks::Scheduler;
use crate::work::WorkList;

/// Calls generated code with three words, and returns its first result.
pub(crate) type Trampoline = unsafe extern "C" fn(*mut Context, *const u8, u64, u64, u64) -> u64;

#[repr(C)]
pub(crate) struct Context {
    /// The code for each state word.
    pub code: *const *const u8,
    pub raised: u64,
    pub child_status: u64,
    pub staged: *mut u8,
    pub scratch: u64,
    pub unsettled: u64,
    pub frames_allocated: u64,
    pub scheduler: Scheduler,
    pub heap: Heap,

    pub shapes: NonNull<[Shape]>,
    pub descriptors: NonNull<Descriptors>,
    pub plain_shapes: *const PlainShape,
    pub trampoline: Trampoline,
    pub limits: NonNull<StackLimits>,
    pub interrupter: Interrupter,
    /// What is still to be released or destroyed, next on top.
    pub work: WorkList,
    /// A fatal error from a release, which has no error edge. Generated code picks it up after each
    /// run of releases.
    pub postponed: Option<Error>,
    pub collector: Collector,
    pub library: Library,
}

impl Context {
    /// The lifetime is free so that the context can be changed meanwhile.
    #[inline(always)]
    pub fn shape<'image>(&self, state: u32) -> &'image Shape {
        // SAFETY: the instance keeps its image alive and unchanged, and every state word was made
        // from an index into it.
        unsafe { self.shapes.as_ref().get_unchecked((state >> phase::BITS) as usize) }
    }

    #[inline(always)]
    pub fn plain_shape<'image>(&self, state: u32) -> &'image PlainShape {
        // SAFETY: as for `shape`; there is one for each.
        unsafe { &*self.plain_shapes.add((state >> phase::BITS) as usize) }
    }

    /// Runs the code that the table has for `state`.
    ///
    /// # Safety
    /// That code takes these arguments, or the first of them.
    #[inline(always)]
    pub unsafe fn call(&mut self, state: u32, args: [u64; 3]) -> u64 {
        // SAFETY: the table has an entry for every state word, and the caller vouches for the rest.
        unsafe {
            (self.trampoline)(self, *self.code.add(state as usize), args[0], args[1], args[2])
        }
    }

    pub fn is_halted(&self) -> bool {
        // SAFETY: the limits share this context's allocation, and are only used through `&`.
        unsafe { self.limits.as_ref() }.is_halted()
    }

    pub fn is_far_past_stack_limit(&self) -> bool {
        let marker = 0u8;
        // SAFETY: as in `is_halted`.
        let limit = unsafe { self.limits.as_ref() }.stack.load(Ordering::Relaxed);
        (&raw const marker).addr() + STACK_RESERVE / 2 < limit
    }

    /// Stops the run. The result is the error to unwind with.
    #[cold]
    pub fn halt(&mut self, reason: Halt) -> Error {
        self.interrupter.halt(reason);
        Error::fixed(abi::error::HALTED)
    }

    /// Fails if the run has been told to stop. Long or visible operations start with this.
    pub fn check_halt(&self) -> Result<(), Error> {
        if self.is_halted() { Err(Error::fixed(abi::error::HALTED)) } else { Ok(()) }
    }

    pub fn postpone(&mut self, error: Option<Error>) {
        if let Some(error) = error {
            self.postponed = Some(error.fatal());
            self.unsettle();
        }
    }

    /// Has whichever comes first, generated code or the scheduler, call [`Self::settle`].
    pub fn unsettle(&mut self) {
        self.unsettled = 1;
        self.scheduler.needs_attention = true;
    }

    /// Does what had to wait for a place where script code can run and fail. The error is fatal.
    pub fn settle(&mut self) -> Option<Error> {
        let must_wait = self.is_building_text();
        self.unsettled = u64::from(self.collector.cleanups_due && must_wait);
        let collects = self.collector.cleanups_due && !must_wait;
        self.postponed.take().or_else(|| if collects { self.collect_cycles() } else { None })
    }
}
