//! The ready queue: a ring whose size is a power of two, so that a task switch wraps with a mask.

use super::TaskRef;

pub(super) struct ReadyQueue {
    ring: Box<[Option<TaskRef>]>,
    /// Both only grow, and are taken modulo the size of the ring.
    head: usize,
    tail: usize,
}

impl ReadyQueue {
    pub fn new() -> Self {
        Self { ring: Box::new([None; 8]), head: 0, tail: 0 }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.tail.wrapping_sub(self.head)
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
        self.tail = self.tail.wrapping_add(1);
    }

    #[cold]
    fn grow_and_push(&mut self, task: TaskRef) {
        let len = self.ring.len();
        let mut ring = std::mem::take(&mut self.ring).into_vec();
        ring.rotate_left(self.head & (len - 1));
        ring.resize(2 * len, None);
        (self.ring, self.head, self.tail) = (ring.into(), 0, len);
        self.push(task);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<TaskRef> {
        if self.head == self.tail {
            return None;
        }
        let position = self.head;
        self.head = position.wrapping_add(1);
        *self.slot(position)
    }

    pub fn iter(&self) -> impl Iterator<Item = TaskRef> {
        (0..self.len())
            .filter_map(|offset| self.ring[self.head.wrapping_add(offset) & (self.ring.len() - 1)])
    }

    pub fn remove(&mut self, task: TaskRef) {
        for _ in 0..self.len() {
            if let Some(other) = self.pop().filter(|&other| other != task) {
                self.push(other);
            }
        }
    }
}
