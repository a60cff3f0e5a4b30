//! Stopping a run, from inside it or from another thread.
//!
//! Generated code already compares the stack pointer with a limit, so raising that limit to the
//! top of memory stops it at no extra cost. A request is sticky: nothing lowers the limit again.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::error::Halt;

const HALTED: usize = usize::MAX;

#[repr(C)]
#[derive(Default)]
pub(crate) struct StackLimits {
    pub stack: AtomicUsize,
    pub delegation: AtomicUsize,
}

impl StackLimits {
    pub fn is_halted(&self) -> bool {
        self.stack.load(Relaxed) == HALTED
    }

    fn set(&self, stack: usize, delegation: usize) {
        self.stack.store(stack, Relaxed);
        self.delegation.store(delegation, Relaxed);
    }
}

/// Stops an instance from any thread. It may outlive the instance.
#[derive(Clone)]
pub struct Interrupter(Arc<(Mutex<Request>, Condvar)>);

struct Request {
    /// `None` once the instance has gone.
    limits: Option<NonNull<StackLimits>>,
    reason: Option<Halt>,
    is_blocked: bool,
}

// SAFETY: the limits are atomic, and the instance clears the pointer, under the lock, before it
// frees them.
unsafe impl Send for Request {}

impl Request {
    fn set_limits(&self, stack: usize, delegation: usize) {
        if let Some(limits) = self.limits {
            // SAFETY: see the `Send` implementation; the caller holds the lock.
            unsafe { limits.as_ref() }.set(stack, delegation);
        }
    }
}

impl Interrupter {
    pub(crate) fn new(limits: NonNull<StackLimits>) -> Self {
        let request = Request { limits: Some(limits), reason: None, is_blocked: false };
        Self(Arc::new((Mutex::new(request), Condvar::new())))
    }

    fn request(&self) -> MutexGuard<'_, Request> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The first reason given is the one reported.
    pub fn halt(&self, reason: Halt) {
        let mut request = self.request();
        request.reason.get_or_insert(reason);
        request.set_limits(HALTED, HALTED);
        self.0.1.notify_all();
    }

    /// Whether the run is waiting for input or for a pipe, where it cannot notice a halt. If so, all
    /// that it has printed has been flushed.
    pub fn is_blocked(&self) -> bool {
        self.request().is_blocked
    }

    /// Makes a call that may never return. The output must have been flushed.
    pub(crate) fn blocking<T>(&self, call: impl FnOnce() -> T) -> T {
        self.request().is_blocked = true;
        let result = call();
        self.request().is_blocked = false;
        result
    }

    pub(crate) fn reason(&self) -> Option<Halt> {
        self.request().reason
    }

    pub(crate) fn set_stack_limits(&self, stack: usize, delegation: usize) {
        let request = self.request();
        if request.reason.is_none() {
            request.set_limits(stack, delegation);
        }
    }

    /// Blocks for `duration`, or until a halt is requested.
    pub(crate) fn sleep(&self, duration: Duration) {
        drop(
            self.0
                .1
                .wait_timeout_while(self.request(), duration, |request| request.reason.is_none()),
        );
    }

    pub(crate) fn detach(&self) {
        self.request().limits = None;
    }
}
