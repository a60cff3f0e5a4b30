//! The ready queue: a ring whose size is a power of two, so that a task switch wraps with a mask.

use rustc_hash::FxHashMap;

use super::TaskRef;
use crate::object::Object;

pub(super) struct ReadyQueue {
    ring: Box<[Option<TaskRef>]>,
    /// Both only grow, and are taken modulo the size of the ring.
    head: usize,
    tail: usize,
    /// Where the tasks before position `indexed` are. Only removal needs it, and brings it up to date.
    positions: FxHashMap<Object, usize>,
    indexed: usize,
}

impl ReadyQueue {
    pub fn new() -> Self {
        Self {
            ring: Box::new([None; 8]),
            head: 0,
            tail: 0,
            positions: FxHashMap::default(),
            indexed: 0,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.tail - self.head
    }

    pub fn capacity(&self) -> usize {
        self.ring.len()
    }

    #[inline(always)]
    fn slot(&mut self, position: usize) -> &mut Option<TaskRef> {
        let index = position & (self.ring.len() - 1);
        // SAFETY: the size is a power of two, so the mask keeps the index below it.
        unsafe { self.ring.get_unchecked_mut(index) }
    }

    #[inline(always)]
    pub fn push(&mut self, task: TaskRef) {
        if self.len() == self.ring.len() {
            return self.grow_and_push(task);
        }
        *self.slot(self.tail) = Some(task);
        self.tail += 1;
    }

    #[cold]
    fn grow_and_push(&mut self, task: TaskRef) {
        let len = self.ring.len();
        let mut ring = std::mem::take(&mut self.ring).into_vec();
        ring.rotate_left(self.head & (len - 1));
        ring.resize(2 * len, None);
        (self.ring, self.head, self.tail) = (ring.into(), 0, len);
        self.indexed = 0;
        self.push(task);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<TaskRef> {
        while self.head != self.tail {
            self.head += 1;
            if let Some(task) = *self.slot(self.head - 1) {
                return Some(task);
            }
        }
        None
    }

    pub fn iter(&self) -> impl Iterator<Item = TaskRef> {
        (0..self.len()).filter_map(|offset| self.ring[(self.head + offset) & (self.ring.len() - 1)])
    }

    /// Leaves a gap in the place of a task that is in the queue.
    pub fn remove(&mut self, task: TaskRef) {
        if self.indexed <= self.head {
            self.positions.clear();
        }
        for position in self.indexed.max(self.head)..self.tail {
            if let Some(queued) = *self.slot(position) {
                self.positions.insert(queued.0, position);
            }
        }
        self.indexed = self.tail;
        if let Some(position) = self.positions.remove(&task.0) {
            *self.slot(position) = None;
        }
    }
}
