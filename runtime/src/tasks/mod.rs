//! Tasks: futures that the scheduler resumes in turn, on one thread.
//!
//! A task waits for one thing at a time, so what it waits for is recorded in the task and not in
//! the frames of its chain. Whoever destroys a waiting future withdraws that wait, and channel
//! operations need no cleanup code. Channels, `race` and the like are written in Coro on top.

mod ready;
mod scheduler;
mod timers;
mod waiting;

use crate::abi::{self, phase, status};
use crate::builtin::{Builtin, Owned, Param, Word};
use crate::context::Context;
use crate::error::Error;
use crate::object::{Header, Object};

pub(crate) use scheduler::Scheduler;
use waiting::Waiter;

pub(crate) static TABLES: &[&[Builtin]] = &[BUILTINS, waiting::BUILTINS, timers::BUILTINS];

/// The scheduler owns a count from `spawn` until the task has ended and left the ready queue.
#[repr(C)]
pub(crate) struct Task {
    header: Header,
    /// Holds the result too, once it has returned.
    pub future: Option<Object>,
    /// Made on demand: many tasks never block, fail or have a waiter.
    waiter: *mut Waiter,
    /// The spawn order, above the [`flag`]s.
    bits: u64,
}

mod flag {
    pub const QUEUED: u64 = 1;
    pub const ENDED: u64 = 2;
    pub const CANCELLED: u64 = 4;
    /// To be cancelled when it next waits.
    pub const CANCEL_REQUESTED: u64 = 8;
    pub const BEING_DESTROYED: u64 = 16;
    pub const ERROR_AWAITED: u64 = 32;
    /// It holds a wake-up from a queue, which must be passed on if it does not use it.
    pub const WOKEN: u64 = 64;
    pub const BITS: u32 = 8;
}

/// An object known to be a task.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TaskRef(Object);

impl TaskRef {
    /// The lifetime is free; callers let the result go before any other use of the task.
    #[inline(always)]
    fn fields<'a>(self) -> &'a mut Task {
        // SAFETY: this is a live task, and no other reference to it is in use.
        unsafe { &mut *self.0.address().cast() }
    }

    #[inline(always)]
    fn has(self, flags: u64) -> bool {
        self.fields().bits & flags != 0
    }

    #[inline(always)]
    fn set(self, flags: u64) {
        self.fields().bits |= flags;
    }

    #[inline(always)]
    fn clear(self, flags: u64) {
        self.fields().bits &= !flags;
    }

    fn order(self) -> u64 {
        self.fields().bits >> flag::BITS
    }

    /// Only the collector takes a future away, from a task that has ended.
    #[inline(always)]
    fn future(self) -> Object {
        // SAFETY: see above; nothing asks for the future of garbage.
        unsafe { self.fields().future.unwrap_unchecked() }
    }
}

impl Param for TaskRef {
    type Raw = Object;
    const WORD: Word = Word::Int;

    unsafe fn from_raw(raw: Object) -> Self {
        Self(raw)
    }
}

impl Context {
    /// Takes over a count of `future`. The result has only the scheduler's count.
    #[inline(always)]
    fn spawn(&mut self, future: Object) -> TaskRef {
        let task = TaskRef(self.allocate_fixed(size_of::<Task>(), abi::state(abi::shape::TASK, 0)));
        self.scheduler.spawned += 1;
        let fields = task.0.address().cast::<Task>();
        // SAFETY: the object is fresh and has the size of a task.
        unsafe {
            (&raw mut (*fields).future).write(Some(future));
            (&raw mut (*fields).waiter).write(std::ptr::null_mut());
            (&raw mut (*fields).bits).write(self.scheduler.spawned << flag::BITS);
        }
        future.set_state(future.state() | phase::HELD);
        self.enqueue(task);
        task
    }

    /// Records how a task ended, wakes its waiters and lets it go. Any error returned is fatal.
    #[inline]
    fn end_task(&mut self, task: TaskRef, error: Option<Error>) -> Option<Error> {
        task.set(flag::ENDED);
        self.scheduler.needs_attention |= self.scheduler.top == Some(task);
        let mut fatal = None;
        match error {
            Some(error) if error.is_fatal() || self.scheduler.top == Some(task) => {
                fatal = Some(error)
            }
            Some(error) => {
                self.scheduler.errors_kept += 1;
                self.waiter(task).error = Some(error);
                // The queue's count would delay the report of an error that nobody can await.
                self.dequeue(task);
            }
            None => {}
        }
        self.wake_task_waiters(task);
        if task.has(flag::QUEUED) { fatal } else { self.release(task.0).or(fatal) }
    }

    /// The status of a resume other than `WAITING` and `AGAIN`.
    #[inline(never)]
    fn finish_task(&mut self, task: TaskRef, outcome: u64) -> Option<Error> {
        // A task that failed between asking to wait and waiting must not leave that to the next.
        self.scheduler.wait = abi::wait::ELSEWHERE;
        let future = task.future();
        if outcome == status::RETURNED {
            future.set_state(future.state() & !phase::MASK | phase::CLAIMED);
            return self.end_task(task, None);
        }
        // SAFETY: any other status of a held future is an error word, which is used only here.
        let error = unsafe { Error::from_word(outcome) };
        // A future that failed its stack check on entry is still suspended.
        let closing = self.close(future);
        task.set(flag::CANCELLED);
        self.end_task(task, closing.or(error))
    }

    /// Any error returned is fatal.
    fn cancel(&mut self, task: TaskRef) -> Option<Error> {
        if task.has(flag::ENDED | flag::BEING_DESTROYED) {
            return None;
        }
        if self.scheduler.current == Some(task) {
            task.set(flag::CANCEL_REQUESTED);
            self.scheduler.needs_attention = true;
            return None;
        }
        task.set(flag::BEING_DESTROYED);
        self.withdraw_wait(task);
        let future = task.future();
        future.set_state(future.state() & !phase::HELD);
        let error = self.close(future);
        task.set(flag::CANCELLED);
        self.end_task(task, error)
    }

    /// The scheduler keeps such a task, so the collector need not look at it.
    pub fn is_unfinished_task(&self, object: Object) -> bool {
        object.state() == abi::state(abi::shape::TASK, 0) && !TaskRef(object).has(flag::ENDED)
    }

    pub fn has_unawaited_error(&self, task: Object) -> bool {
        let task = TaskRef(task);
        !task.has(flag::ERROR_AWAITED) && task.waiter().is_some_and(|waiter| waiter.error.is_some())
    }

    /// Called as a task is freed. Returns its error, if nobody awaited it.
    #[inline]
    pub fn forget_task(&mut self, task: Object) -> Option<Error> {
        let task = TaskRef(task);
        let error = self.remove_waiter(task)?;
        self.scheduler.errors_kept -= 1;
        (!task.has(flag::ERROR_AWAITED)).then_some(error)
    }
}

builtins! {
    fn spawn(cx, future: Object) -> Result<Owned, Error> {
        if !future.is_resumable() {
            let ended = future.phase() == phase::FINISHED
                || cx.shape(future.state()).kind == crate::ShapeKind::Returned && future.phase() == phase::CLAIMED;
            return Err(Error::fixed(if ended { abi::error::ENDED } else { abi::error::ALREADY_RUNNING }));
        }
        future.retain();
        let task = cx.spawn(future);
        task.0.retain();
        Ok(Owned(task.0))
    }

    /// Makes a future the program's top level.
    fn spawn_top(cx, future: Owned) {
        // Its frame is not one that the program asked for.
        cx.frames_allocated = cx.frames_allocated.saturating_sub(1);
        cx.scheduler.top = Some(cx.spawn(future.0));
    }

    fn task_done(_cx, task: TaskRef) -> bool {
        task.has(flag::ENDED)
    }

    /// Fails unless the task, which has ended, has a result.
    fn task_check(_cx, task: TaskRef) -> Result<(), Error> {
        if !task.has(flag::CANCELLED) {
            return Ok(());
        }
        task.set(flag::ERROR_AWAITED);
        let error = task.waiter().and_then(|waiter| waiter.error.clone());
        Err(error.unwrap_or_else(|| Error::fixed(abi::error::TASK_CANCELLED)))
    }

    @reentrant fn task_cancel(cx, task: TaskRef) -> Result<(), Error> {
        cx.cancel(task).map_or(Ok(()), Err)
    }

    /// The top level, which must wait next, continues when nothing else can.
    fn park_until_idle(cx) {
        cx.scheduler.top_is_idle = true;
    }

    @reentrant fn cancel_other_tasks(cx) -> Result<(), Error> {
        cx.cancel_other_tasks().map_or(Ok(()), Err)
    }
}
