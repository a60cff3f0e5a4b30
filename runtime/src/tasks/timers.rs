//! The clock, real or virtual, and the timers of `sleep` and `timeout`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{TaskRef, flag};
use crate::abi::wait;
use crate::context::Context;

/// Timers fire by deadline, and then in the order they started.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimerKey {
    deadline: Duration,
    id: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Timeout {
    Pending(TimerKey),
    /// The time came while its task was ready, so the future gets one more turn.
    Late,
    /// The time came while its task was blocked, and the wait has been withdrawn.
    Expired,
}

enum Clock {
    Real(Instant),
    Virtual(Duration),
}

pub(crate) struct Timers {
    clock: Clock,
    pending: BTreeMap<TimerKey, TaskRef>,
    timeouts: FxHashMap<u64, Timeout>,
    started: u64,
}

impl Timers {
    pub fn new(virtual_time: bool) -> Self {
        let clock =
            if virtual_time { Clock::Virtual(Duration::ZERO) } else { Clock::Real(Instant::now()) };
        Self { clock, pending: BTreeMap::new(), timeouts: FxHashMap::default(), started: 0 }
    }

    fn now(&self) -> Duration {
        match self.clock {
            Clock::Real(start) => start.elapsed(),
            Clock::Virtual(now) => now,
        }
    }

    fn start(&mut self, task: TaskRef, ms: i64) -> TimerKey {
        self.started += 1;
        let deadline = self.now().saturating_add(Duration::from_millis(ms.max(0) as u64));
        let key = TimerKey { deadline, id: self.started };
        self.pending.insert(key, task);
        key
    }

    pub(super) fn remove(&mut self, key: TimerKey) {
        self.pending.remove(&key);
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// Both tables are about half full.
    pub(super) fn overhead(&self) -> usize {
        2 * (self.pending.len() + self.timeouts.len()) * size_of::<(TimerKey, TaskRef)>()
    }

    /// A halted run skips the `defer`s that would have stopped its timeouts.
    pub(super) fn clear(&mut self) {
        self.pending.clear();
        self.timeouts.clear();
    }
}

impl Context {
    fn start_timer(&mut self, task: TaskRef, ms: i64) -> TimerKey {
        self.scheduler.needs_attention |= self.scheduler.timers.is_empty();
        self.scheduler.timers.start(task, ms)
    }

    pub(super) fn fire_due_timers(&mut self) {
        let now = self.scheduler.timers.now();
        while let Some(entry) = self.scheduler.timers.pending.first_entry()
            && entry.key().deadline <= now
        {
            let (key, task) = entry.remove_entry();
            match self.scheduler.timers.timeouts.get_mut(&key.id) {
                None => self.waiter(task).sleep = None,
                Some(timeout) if task.has(flag::QUEUED) => {
                    *timeout = Timeout::Late;
                    continue;
                }
                Some(timeout) => {
                    *timeout = Timeout::Expired;
                    self.withdraw_wait(task);
                }
            }
            self.enqueue(task);
        }
    }

    /// Lets time pass until the next timer is due, or the run is halted.
    pub(super) fn wait_for_timer(&mut self) {
        let timers = &mut self.scheduler.timers;
        let Some((&TimerKey { deadline, .. }, _)) = timers.pending.first_key_value() else {
            return;
        };
        match &mut timers.clock {
            Clock::Virtual(now) => *now = deadline.max(*now),
            Clock::Real(start) => {
                let start = *start;
                let flushed = self.flush_output();
                self.postpone(flushed.err());
                self.interrupter.sleep(deadline.saturating_sub(start.elapsed()));
            }
        }
    }
}

builtins! {
    fn now_ms(cx) -> i64 {
        i64::try_from(cx.scheduler.timers.now().as_millis()).unwrap_or(i64::MAX)
    }

    /// The running task must wait next.
    fn start_sleep(cx, ms: i64) {
        if let Some(task) = cx.scheduler.current {
            cx.waiter(task).sleep = Some(cx.start_timer(task, ms));
        }
    }

    fn start_timeout(cx, ms: i64) -> u64 {
        let Some(task) = cx.scheduler.current else { return 0 };
        let key = cx.start_timer(task, ms);
        cx.scheduler.timers.timeouts.insert(key.id, Timeout::Pending(key));
        key.id
    }

    fn stop_timeout(cx, id: u64) {
        if let Some(Timeout::Pending(key)) = cx.scheduler.timers.timeouts.remove(&id) {
            cx.scheduler.timers.remove(key);
        }
    }

    /// Asked before the future is resumed: whether it must be given up instead.
    fn timeout_expired(cx, id: u64) -> bool {
        cx.scheduler.timers.timeouts.get(&id) == Some(&Timeout::Expired)
    }

    /// Asked when the future has begun another wait: whether it must be given up at once.
    fn timeout_is_late(cx, id: u64) -> bool {
        let (Some(task), Some(timeout @ Timeout::Late)) =
            (cx.scheduler.current, cx.scheduler.timers.timeouts.get_mut(&id))
        else {
            return false;
        };
        // A task that has put itself in the ready queue has to take that turn.
        *timeout = Timeout::Expired;
        cx.withdraw_wait(task);
        if cx.scheduler.wait == wait::REQUEUE {
            return false;
        }
        cx.scheduler.wait = wait::ELSEWHERE;
        true
    }
}
