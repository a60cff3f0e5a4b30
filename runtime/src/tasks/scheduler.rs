//! The ready queue, and the loop that runs a program to its end.

use std::mem::MaybeUninit;

use super::ready::ReadyQueue;
use super::timers::Timers;
use super::waiting::Waiter;
use super::{TaskRef, flag};
use crate::abi::{phase, status, wait};
use crate::context::Context;
use crate::error::{Error, Failure, TraceLine, extend_trace};

/// While there are timers, how many tasks may run between two looks at the clock.
const MAX_TURNS_BETWEEN_TIMER_CHECKS: usize = 256;

#[repr(C)]
pub(crate) struct Scheduler {
    /// Set by generated code just before the running task waits, to save it a call: see
    /// [`crate::abi::wait`].
    pub wait: usize,
    /// Something has happened that running one task after another would not notice: a timer has
    /// started, an error has been postponed, the running task was cancelled, or garbage is waiting.
    pub needs_attention: bool,
    /// A task that is cancelled while queued stays here until its turn, and is skipped.
    ready: ReadyQueue,
    pub(super) current: Option<TaskRef>,
    pub(super) top: Option<TaskRef>,
    /// The top level has run its statements, and waits for the other tasks.
    pub(super) top_is_idle: bool,
    pub(super) spawned: u64,
    pub(super) tickets: u64,
    /// Of every task that has one, which includes every blocked task.
    pub(super) waiters: Vec<*mut Waiter>,
    /// Tasks are often spawned and awaited one after another.
    pub(super) spare_waiter: Option<Box<MaybeUninit<Waiter>>>,
    /// How many tasks hold an error.
    pub errors_kept: usize,
    pub(super) timers: Timers,
}

impl Scheduler {
    pub fn new(virtual_time: bool) -> Self {
        Self {
            wait: 0,
            needs_attention: false,
            ready: ReadyQueue::new(),
            current: None,
            top: None,
            top_is_idle: false,
            spawned: 0,
            tickets: 0,
            waiters: Vec::new(),
            spare_waiter: None,
            errors_kept: 0,
            timers: Timers::new(virtual_time),
        }
    }

    /// About how much memory its own tables take.
    pub fn overhead(&self) -> usize {
        (self.ready.capacity() + self.waiters.capacity()) * size_of::<usize>()
            + self.timers.overhead()
    }

    /// Every task but the top level that has not ended, in spawn order.
    fn unfinished(&self) -> Vec<TaskRef> {
        // SAFETY: the list holds only live waiters.
        let blocked = self.waiters.iter().map(|&waiter| unsafe { (*waiter).task });
        let mut tasks: Vec<_> = blocked.chain(self.ready.iter()).collect();
        tasks.retain(|&task| {
            !task.has(flag::ENDED | flag::BEING_DESTROYED) && Some(task) != self.top
        });
        tasks.sort_unstable_by_key(|task| task.order());
        tasks.dedup();
        tasks
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        for &waiter in &self.waiters {
            // SAFETY: the list owns its waiters, and their tasks go with the heap.
            drop(unsafe { Box::from_raw(waiter) });
        }
    }
}

impl Context {
    #[inline(always)]
    pub(super) fn enqueue(&mut self, task: TaskRef) {
        task.set(flag::QUEUED);
        self.scheduler.ready.push(task);
    }

    pub(super) fn dequeue(&mut self, task: TaskRef) {
        if task.has(flag::QUEUED) {
            task.clear(flag::QUEUED);
            self.scheduler.ready.remove(task);
        }
    }

    /// Runs the top level and every task to the end, and cleans up whatever is left.
    pub fn run_tasks(&mut self) -> Result<(), Failure> {
        let Some(top) = self.scheduler.top else { return Ok(()) };
        top.0.retain();
        let result = self.run_until_ended(top);
        let mut late_error = self.cancel_other_tasks();
        late_error = self.cancel(top).or(late_error);
        self.scheduler.top = None;
        late_error = self.abandon_tasks().or(late_error);
        self.scheduler.timers.clear();
        late_error = self.release(top.0).or(late_error);
        // What went wrong first explains the rest.
        result?;
        late_error
            .or(self.postponed.take())
            .map_or(Ok(()), |error| Err(Failure::Error(error.into_inner())))
    }

    /// Cancels and lets go of the tasks that cleanups have spawned since the program ended.
    pub fn abandon_tasks(&mut self) -> Option<Error> {
        let mut error = self.cancel_other_tasks();
        while let Some(task) = self.scheduler.ready.pop() {
            error = self.release(task.0).or(error);
        }
        error
    }

    pub fn has_ready_tasks(&self) -> bool {
        self.scheduler.ready.len() > 0
    }

    fn run_until_ended(&mut self, top: TaskRef) -> Result<(), Failure> {
        while !top.has(flag::ENDED) && !self.is_halted() {
            let mut turns = usize::MAX;
            if !self.scheduler.timers.is_empty() {
                if self.scheduler.ready.len() == 0 {
                    self.wait_for_timer();
                }
                self.fire_due_timers();
                turns = self.scheduler.ready.len().min(MAX_TURNS_BETWEEN_TIMER_CHECKS);
            } else if self.scheduler.ready.len() == 0 {
                if !std::mem::take(&mut self.scheduler.top_is_idle) {
                    return Err(self.deadlock(top));
                }
                self.enqueue(top);
            }
            if let Some(error) = self.run_ready(turns).or_else(|| self.settle()) {
                return Err(Failure::Error(error.into_inner()));
            }
        }
        Ok(())
    }

    /// Gives up to `turns` ready tasks a turn each, and stops early if anything needs attention.
    #[inline(never)]
    fn run_ready(&mut self, turns: usize) -> Option<Error> {
        self.scheduler.needs_attention = false;
        for _ in 0..turns {
            let task = self.scheduler.ready.pop()?;
            let error = self.run_task(task);
            if error.is_some() || self.scheduler.needs_attention || self.is_halted() {
                return error;
            }
        }
        None
    }

    #[inline(always)]
    fn run_task(&mut self, task: TaskRef) -> Option<Error> {
        task.clear(flag::QUEUED | flag::WOKEN);
        if task.has(flag::ENDED) {
            return self.release(task.0);
        }
        let future = task.future();
        self.scheduler.current = Some(task);
        if future.state() & phase::HELD != 0 {
            future.set_state(future.state() & !phase::HELD);
        }
        let outcome = loop {
            // SAFETY: the resume code of a future takes only its frame.
            match unsafe { self.call(future.state(), [future.address() as u64, 0, 0]) } {
                status::AGAIN => {}
                outcome => break outcome,
            }
        };
        self.scheduler.current = None;
        if outcome != status::WAITING {
            return self.finish_task(task, outcome);
        }
        // With no other handle there is nobody to keep away.
        if future.count() > 1 {
            future.set_state(future.state() | phase::HELD);
        }
        match std::mem::take(&mut self.scheduler.wait) {
            wait::ELSEWHERE => {}
            wait::REQUEUE => self.enqueue(task),
            // SAFETY: anything else is a queue, which the waiting frame keeps alive.
            queue => unsafe { self.park_as_asked(task, queue) },
        }
        if self.scheduler.needs_attention && task.has(flag::CANCEL_REQUESTED) {
            self.cancel(task)
        } else {
            None
        }
    }

    /// Cancels every task but the top level, in spawn order. Any error returned is fatal.
    pub(super) fn cancel_other_tasks(&mut self) -> Option<Error> {
        let mut error = None;
        // A `defer` may spawn more.
        loop {
            let tasks = self.scheduler.unfinished();
            if tasks.is_empty() {
                return error;
            }
            // A `defer` may also cancel and free a later one.
            tasks.iter().for_each(|task| task.0.retain());
            for task in tasks {
                error = self.cancel(task).or(error);
                error = self.release(task.0).or(error);
            }
        }
    }

    fn deadlock(&self, top: TaskRef) -> Failure {
        let tasks = std::iter::once(top).chain(self.scheduler.unfinished());
        Failure::Deadlock(tasks.map(|task| self.waiting_at(task)).collect())
    }

    fn waiting_at(&self, task: TaskRef) -> Vec<TraceLine> {
        let chain = std::iter::successors(Some(task.future()), |frame| {
            // SAFETY: its phase says that it is delegating.
            (frame.phase() & !phase::HELD == phase::DELEGATING).then(|| unsafe { frame.child() })
        });
        let mut trace = Vec::new();
        // SAFETY: the instance keeps its image alive.
        let descriptors = unsafe { self.descriptors.as_ref() };
        let frames = chain.collect::<Vec<_>>().into_iter().rev();
        for descriptor in
            frames.filter_map(|frame| descriptors.get(&(frame.state() >> phase::BITS)))
        {
            descriptor.sites.iter().for_each(|&site| extend_trace(&mut trace, site));
        }
        trace
    }
}
