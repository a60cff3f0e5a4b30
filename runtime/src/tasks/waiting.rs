//! Blocked tasks, and the queues they wait in.

use std::ptr;

use super::timers::TimerKey;
use super::{TaskRef, flag};
use crate::abi::{HEADER_SIZE, wait};
use crate::builtin::{Param, Word};
use crate::context::Context;
use crate::error::Error;
use crate::object::Object;

/// The part of a task that only blocking or failing needs.
pub(crate) struct Waiter {
    pub(super) task: TaskRef,
    /// Neighbours in a circular list, or null when in no queue.
    next: *mut Waiter,
    previous: *mut Waiter,
    /// The queue it is in, or was last woken from.
    queue: Queue,
    /// When it first joined that queue, so that it can wait again in the same place.
    ticket: u64,
    pub(super) sleep: Option<TimerKey>,
    /// The first of those that await this task.
    awaiting: *mut Waiter,
    pub(super) error: Option<Error>,
    /// Its position in the scheduler's list of all waiters.
    index: usize,
}

/// The place that holds the first waiter of a queue. The waiting frame keeps it alive.
#[derive(Clone, Copy)]
pub(crate) struct Queue(*mut *mut Waiter);

/// In Coro a queue is a shared struct whose one field is this place.
impl Param for Queue {
    type Raw = Object;
    const WORD: Word = Word::Int;

    unsafe fn from_raw(raw: Object) -> Self {
        Self(raw.address().wrapping_add(HEADER_SIZE as usize).cast())
    }
}

impl Queue {
    #[inline(always)]
    fn first(self) -> *mut Waiter {
        // SAFETY: the place is alive.
        unsafe { *self.0 }
    }

    /// Inserts `waiter` in ticket order.
    ///
    /// # Safety
    /// It is alive and in no queue.
    #[inline(always)]
    unsafe fn insert(self, waiter: *mut Waiter) {
        let first = self.first();
        // SAFETY: a queue holds only live waiters, each linked to two others or itself.
        unsafe {
            (*waiter).queue = self;
            if first.is_null() {
                ((*waiter).next, (*waiter).previous) = (waiter, waiter);
                *self.0 = waiter;
                return;
            }
            let mut next = first;
            if (*(*first).previous).ticket > (*waiter).ticket {
                while (*next).ticket < (*waiter).ticket {
                    next = (*next).next;
                }
                if next == first {
                    *self.0 = waiter;
                }
            }
            let previous = std::mem::replace(&mut (*next).previous, waiter);
            (*previous).next = waiter;
            ((*waiter).next, (*waiter).previous) = (next, previous);
        }
    }

    /// # Safety
    /// `waiter` is in this queue.
    #[inline(always)]
    unsafe fn remove(self, waiter: *mut Waiter) {
        // SAFETY: a queue holds only live waiters, each linked to two others or itself.
        unsafe {
            let next = std::mem::take(&mut (*waiter).next);
            if next == waiter {
                *self.0 = ptr::null_mut();
                return;
            }
            let previous = (*waiter).previous;
            ((*previous).next, (*next).previous) = (next, previous);
            if *self.0 == waiter {
                *self.0 = next;
            }
        }
    }
}

impl TaskRef {
    /// The lifetime is free; callers let the result go before any other use of the waiter.
    #[inline(always)]
    pub(super) fn waiter<'a>(self) -> Option<&'a mut Waiter> {
        // SAFETY: the pointer is null or the task's own waiter.
        unsafe { self.fields().waiter.as_mut() }
    }
}

impl Context {
    #[inline(always)]
    pub(super) fn waiter<'a>(&mut self, task: TaskRef) -> &'a mut Waiter {
        task.waiter().unwrap_or_else(|| self.add_waiter(task))
    }

    #[cold]
    fn add_waiter<'a>(&mut self, task: TaskRef) -> &'a mut Waiter {
        let memory = self.scheduler.spare_waiter.take().unwrap_or_else(Box::new_uninit);
        let waiter = Box::into_raw(Box::write(
            memory,
            Waiter {
                task,
                next: ptr::null_mut(),
                previous: ptr::null_mut(),
                queue: Queue(ptr::null_mut()),
                ticket: 0,
                sleep: None,
                awaiting: ptr::null_mut(),
                error: None,
                index: self.scheduler.waiters.len(),
            },
        ));
        self.heap.charge(size_of::<Waiter>());
        self.scheduler.waiters.push(waiter);
        task.fields().waiter = waiter;
        // SAFETY: it was just made.
        unsafe { &mut *waiter }
    }

    /// Frees the waiter of a task that is itself being freed, and returns the task's error.
    #[inline]
    pub(super) fn remove_waiter(&mut self, task: TaskRef) -> Option<Error> {
        let index = task.waiter()?.index;
        let waiters = &mut self.scheduler.waiters;
        // SAFETY: the list owns each waiter in it, and an ended task is in no queue. Nothing but
        // the error needs dropping, so the rest can be treated as uninitialised.
        let (error, memory) = unsafe {
            let waiter = waiters.swap_remove(index);
            if let Some(&moved) = waiters.get(index) {
                (*moved).index = index;
            }
            ((*waiter).error.take(), Box::from_raw(waiter.cast()))
        };
        self.scheduler.spare_waiter = Some(memory);
        self.heap.refund(size_of::<Waiter>());
        error
    }

    /// # Safety
    /// `request` is the address of a live queue, with [`wait::AGAIN`] perhaps added.
    #[inline(always)]
    pub(super) unsafe fn park_as_asked(&mut self, task: TaskRef, request: usize) {
        // SAFETY: the caller vouches for the address.
        let queue = unsafe {
            Queue::from_raw(Object::at(ptr::with_exposed_provenance_mut(request & !wait::AGAIN)))
        };
        self.park(task, queue, request & wait::AGAIN != 0);
    }

    #[inline(always)]
    fn park(&mut self, task: TaskRef, queue: Queue, again: bool) {
        let waiter = self.waiter(task);
        if !again {
            self.scheduler.tickets += 1;
            waiter.ticket = self.scheduler.tickets;
        }
        // SAFETY: a running task is in no queue.
        unsafe { queue.insert(waiter) };
    }

    /// Makes the longest waiter ready, with these flags, if there is one.
    #[inline(always)]
    fn wake_one(&mut self, queue: Queue, flags: u64) -> Option<()> {
        let first = queue.first();
        // SAFETY: a queue holds only live waiters.
        let task = unsafe { first.as_ref() }?.task;
        // SAFETY: it is the first in this queue.
        unsafe { queue.remove(first) };
        task.set(flags);
        self.enqueue(task);
        Some(())
    }

    #[inline]
    pub(super) fn wake_task_waiters(&mut self, task: TaskRef) {
        if let Some(waiter) = task.waiter() {
            let queue = Queue(&raw mut waiter.awaiting);
            while self.wake_one(queue, 0).is_some() {}
        }
    }

    /// Undoes the wait of a task whose waiting future is about to be destroyed.
    pub(super) fn withdraw_wait(&mut self, task: TaskRef) {
        let Some(waiter) = task.waiter() else { return };
        let queue = waiter.queue;
        if let Some(key) = waiter.sleep.take() {
            self.scheduler.timers.remove(key);
        } else if !waiter.next.is_null() {
            // SAFETY: being linked, it is in the queue it last joined.
            unsafe { queue.remove(waiter) };
        } else if task.has(flag::WOKEN) {
            task.clear(flag::WOKEN);
            wake_one(self, queue);
        }
    }
}

builtins! {
    /// The running task must wait next.
    fn park_on_task(cx, task: TaskRef) {
        let queue = Queue(&raw mut cx.waiter(task).awaiting);
        if let Some(current) = cx.scheduler.current {
            cx.park(current, queue, false);
        }
    }

    fn wake_one(cx, queue: Queue) {
        cx.wake_one(queue, flag::WOKEN);
    }

    fn wake_all(cx, queue: Queue) {
        while cx.wake_one(queue, 0).is_some() {}
    }
}
