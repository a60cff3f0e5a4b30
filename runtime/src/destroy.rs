//! Freeing objects and destroying coroutines, in the contract's order and without recursion.
//!
//! Everything still to do is on a work list. A destroy function that has to release or close
//! something before its next `defer` suspends and hands it to this list, so a chain of any length
//! is destroyed depth first in constant stack.

use crate::abi::{self, destroy_step, phase};
use crate::context::Context;
use crate::error::{Error, Halt};
use crate::list::List;
use crate::object::Object;
use crate::shape::{Cleanup, FrameState, Shape, ShapeKind, visit_places};
use crate::text::{self, Text};
use crate::work::Work;

/// One run of the work list, which may be nested in another through a `defer`.
struct Destruction<'a> {
    cx: &'a mut Context,
    /// What lies below this on the work list belongs to an outer run.
    floor: usize,
    /// The error of the frame that was closed last, as a word, for whatever closed it.
    error: u64,
    fatal: Option<Error>,
}

impl Context {
    /// Gives up one count. The error, if any, is fatal.
    #[inline]
    pub fn release(&mut self, object: Object) -> Option<Error> {
        match object.count() {
            1 => self.destroy(object),
            count => {
                object.set_count(count - 1);
                None
            }
        }
    }

    /// [`Self::release`] for an object that leads to no coroutine.
    pub fn release_inert(&mut self, object: Object) {
        let error = self.release(object);
        debug_assert!(error.is_none());
    }

    #[inline(always)]
    fn destroy(&mut self, object: Object) -> Option<Error> {
        let plain = self.plain_shape(object.state());
        let size = match object.state() {
            // SAFETY: its shape says that it is a string.
            text::STATE => unsafe { Text::of(object) }.size(),
            _ if plain.size != 0 && plain.offsets().next().is_none() => plain.size.into(),
            _ => return self.destroy_holder(object),
        };
        // SAFETY: this was its last count.
        unsafe { self.heap.free(object, size) };
        None
    }

    #[inline(never)]
    fn destroy_holder(&mut self, object: Object) -> Option<Error> {
        let mut destruction = Destruction::new(self);
        destruction.release(object);
        destruction.finish()
    }

    /// Destroys a coroutine that someone keeps alive, as `close()` does.
    pub fn close(&mut self, frame: Object) -> Option<Error> {
        let mut destruction = Destruction::new(self);
        destruction.close(frame);
        destruction.finish()
    }
}

impl<'a> Destruction<'a> {
    #[inline(always)]
    fn new(cx: &'a mut Context) -> Self {
        Self { floor: cx.work.height(), cx, error: 0, fatal: None }
    }

    fn take_error(&mut self) -> Option<Error> {
        // SAFETY: the word came from a destroy function or is a fixed code, and is cleared here.
        unsafe { Error::from_word(std::mem::take(&mut self.error)) }
    }

    #[inline(always)]
    fn finish(&mut self) -> Option<Error> {
        while let Some(work) = self.cx.work.pop_above(self.floor) {
            self.step(work);
        }
        let closing = self.take_error();
        self.fatal.take().or(closing)
    }

    /// Gives up a count of `object`, and goes straight on to the first thing that this releases.
    #[inline(always)]
    fn release(&mut self, mut object: Object) {
        while object.count() == 1 {
            let plain = self.cx.plain_shape(object.state());
            if plain.size == 0 {
                return self.dispose(object);
            }
            let mut first = None;
            for offset in plain.offsets() {
                // SAFETY: the shape says that a reference is here.
                let held = unsafe { object.address().add(offset).cast::<Option<Object>>().read() };
                if let Some(held) = held
                    && let Some(later) = first.replace(held)
                {
                    self.cx.work.push(Work::Release(later));
                }
            }
            // SAFETY: this was its last count, and its references have been read.
            unsafe { self.cx.heap.free(object, plain.size.into()) };
            let Some(first) = first else { return };
            object = first;
        }
        object.set_count(object.count() - 1);
    }

    #[inline(always)]
    fn step(&mut self, work: Work) {
        match work {
            Work::Release(object) => self.release(object),
            Work::Items(list, batch) => self.release_items(list, batch),
            Work::Cleanup(frame, state) => self.clean_up(frame, state),
            Work::End(frame, state) => frame.set_state(state),
            Work::Free(frame) => {
                if let Some(error) = self.take_error() {
                    self.fatal = Some(error.fatal());
                }
                // SAFETY: the frame has ended, and the work list held its last count.
                unsafe { self.cx.heap.free(frame, self.cx.shape(frame.state()).size as usize) };
            }
            Work::Restore(error) => self.error = error,
        }
    }

    /// Schedules the release of what `shape` says that `base` refers to.
    #[inline(always)]
    fn push_refs(&mut self, base: *mut u8, shape: &Shape) {
        let work = &mut self.cx.work;
        // SAFETY: the callers pass an object, or an item of a list, with its own shape.
        unsafe {
            visit_places(base, &shape.refs, &mut |place| {
                (*place).into_iter().for_each(|held| work.push(Work::Release(held)))
            })
        };
    }

    /// Disposes of an object whose last count has been given up.
    #[inline(never)]
    fn dispose(&mut self, object: Object) {
        let shape = self.cx.shape(object.state());
        let size = match shape.kind {
            ShapeKind::Record | ShapeKind::Returned | ShapeKind::Ended => shape.size as usize,
            ShapeKind::Suspended(FrameState { cleanup: Cleanup::Release, .. }) => {
                shape.size as usize
            }
            ShapeKind::Suspended(_) => {
                self.cx.work.push(Work::Free(object));
                return self.close(object);
            }
            // SAFETY: its shape says that it is a string.
            ShapeKind::Text => unsafe { Text::of(object) }.size(),
            ShapeKind::List { .. } => return self.release_items(object, 0),
            ShapeKind::Task => {
                if let Some(unawaited) = self.cx.forget_task(object) {
                    self.fatal = Some(unawaited.fatal());
                }
                shape.size as usize
            }
            ShapeKind::Buffer => unreachable!("a buffer is freed with its list"),
        };
        self.push_refs(object.address(), shape);
        // SAFETY: this was its last count, and its references have been read.
        unsafe { self.cx.heap.free(object, size) };
    }

    /// Takes a few items at a time, so that the work list stays short.
    fn release_items(&mut self, object: Object, batch: u32) {
        const BATCH: usize = 256;
        let from = batch as usize * BATCH;
        let shape = self.cx.shape(object.state());
        // SAFETY: only lists are scheduled as `Work::Items`.
        let list = unsafe { List::of(object) };
        let stride = list.stride(self.cx);
        if from < list.len() && !shape.refs.is_empty() {
            // Its items are no longer all owned, so the collector must not look at it.
            object.set_state(object.state() | phase::RUNNING);
            let end = list.len().min(from + BATCH);
            self.cx.work.push(Work::Items(object, batch + 1));
            for index in (from..end).rev() {
                self.push_refs(list.items().wrapping_add(index * stride as usize), shape);
            }
            return;
        }
        // SAFETY: the list is dead, and it alone refers to its buffer.
        unsafe {
            if let Some((buffer, size)) = list.buffer(stride) {
                self.cx.heap.free(buffer, size);
            }
            self.cx.heap.free(object, shape.size as usize);
        }
    }

    /// Schedules the cleanup of `frame`, after that of the chain it delegates to.
    fn close(&mut self, mut frame: Object) {
        if !frame.is_resumable() {
            let busy = match self.cx.shape(frame.state()).kind {
                ShapeKind::Suspended(_) => frame.phase() != phase::RUNNING,
                ShapeKind::Ended => frame.phase() == phase::RUNNING,
                _ => false,
            };
            self.error = if busy { abi::error::ALREADY_RUNNING } else { 0 };
            return;
        }
        loop {
            let state = frame.state() & !phase::HELD;
            let ShapeKind::Suspended(suspended) = self.cx.shape(state).kind else {
                unreachable!("a resumable coroutine and its delegates are suspended")
            };
            frame.set_state(abi::state(suspended.returned, phase::RUNNING));
            self.cx.work.push(Work::Cleanup(frame, state));
            if state & phase::MASK != phase::DELEGATING {
                return;
            }
            // SAFETY: its state says that it is delegating.
            frame = unsafe { frame.child() };
        }
    }

    /// Releases must not see, or lose, the error that a frame's cleanup is carrying.
    fn set_error_aside(&mut self) {
        if self.error != 0 {
            self.cx.work.push(Work::Restore(std::mem::take(&mut self.error)));
        }
    }

    #[inline(never)]
    fn clean_up(&mut self, frame: Object, state: u32) {
        let shape = self.cx.shape(state);
        let ShapeKind::Suspended(suspended) = shape.kind else {
            unreachable!("only frames are cleaned up")
        };
        if state & phase::MASK == phase::DELEGATING {
            // SAFETY: it was delegating, and has not run since.
            let child = unsafe { frame.child() };
            self.cx.work.push(Work::Cleanup(frame, state & !phase::MASK));
            self.set_error_aside();
            return self.cx.work.push(Work::Release(child));
        }
        let ended = abi::state(suspended.returned + 1, phase::FINISHED);
        if suspended.cleanup != Cleanup::Code {
            self.cx.work.push(Work::End(frame, ended));
            self.set_error_aside();
            return self.push_refs(frame.address(), shape);
        }
        // Destroy functions have no edge on which to fail a stack check. Halting skips the `defer`s
        // through which this could recurse.
        if self.cx.is_far_past_stack_limit() {
            self.cx.halt(Halt::StackOverflow);
        }
        let args = [frame.address() as u64, state.into(), std::mem::take(&mut self.error)];
        // SAFETY: the state has a destroy function, which takes the frame, the state and an error.
        let step = unsafe { self.cx.call(state & !phase::MASK | phase::DESTROY_ENTRY, args) };
        if let destroy_step::RELEASE | destroy_step::CLOSE = step {
            self.cx.work.push(Work::Cleanup(frame, frame.state()));
            // SAFETY: the destroy function has staged an object, which its frame kept alive.
            let staged = unsafe { Object::at(self.cx.staged) };
            match step {
                destroy_step::RELEASE => self.cx.work.push(Work::Release(staged)),
                _ => self.close(staged),
            }
        } else {
            frame.set_state(ended);
            self.error = step;
        }
    }
}

builtins! {
    /// For when generated code gives up a last count.
    @reentrant fn destroy(cx, object: Object) {
        let error = cx.destroy(object);
        cx.postpone(error);
    }

    /// For rarely run code, where a call is smaller than a release in line. The object may be null.
    @reentrant fn release(cx, object: *mut u8) {
        if !object.is_null() {
            // SAFETY: generated code gives up a count of a live object.
            let error = cx.release(unsafe { Object::at(object) });
            cx.postpone(error);
        }
    }

    @reentrant fn close(cx, frame: Object) -> Result<(), Error> {
        cx.close(frame).map_or(Ok(()), Err)
    }
}
