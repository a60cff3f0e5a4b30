//! One instance's memory: a free list for each size, which generated code pops and pushes inline.
//!
//! The fast paths keep no accounts. What is free, and so what is alive, is worked out when it is
//! needed by walking the free lists and giving each free cell a count of zero.

use std::alloc::Layout;
use std::ptr;

use crate::abi::{self, MAX_SMALL_SIZE};
use crate::backing::{Allocator, Backing, HUGE_PAGE_SIZE};
use crate::context::Context;
use crate::error::{Error, Halt};
use crate::object::{Header, Object};
use crate::quarantine::Quarantine;

/// Keeps counts from overflowing, as every reference takes eight bytes.
pub const MAX_MEMORY_LIMIT: usize = 30 << 30;

const CLASSES: usize = MAX_SMALL_SIZE as usize / 8 + 1;
/// Each class starts with a small page, so that an idle instance stays small.
const FIRST_PAGE_SIZE: usize = 1024;
const LARGEST_ORDINARY_PAGE_SIZE: usize = 32 << 10;
const FIRST_SWEEP_SIZE: usize = 1 << 20;

#[repr(C)]
pub(crate) struct Cell {
    header: Header,
    next: *mut Cell,
}

const _: () = assert!(std::mem::offset_of!(Cell, next) as i32 == abi::NEXT_FREE);

/// Cells of one size.
struct Page {
    start: *mut u8,
    cell_size: usize,
    size: usize,
}

impl Page {
    fn layout(&self) -> Layout {
        Self::layout_for(self.size)
    }

    fn layout_for(size: usize) -> Layout {
        layout(size)
            .align_to(if size == HUGE_PAGE_SIZE { size } else { 16 })
            .expect("it is a power of two")
    }

    fn cells(&self) -> impl DoubleEndedIterator<Item = *mut Cell> + use<> {
        let Page { start, cell_size, size } = *self;
        (0..size / cell_size).map(move |index| start.wrapping_add(index * cell_size).cast())
    }

    /// Valid just after [`Heap::mark_free_cells`].
    fn objects(&self) -> impl Iterator<Item = Object> + use<> {
        // SAFETY: a cell is free, and then its header can still be read, or holds a live object.
        self.cells()
            .map(|cell| unsafe { Object::at(cell.cast()) })
            .filter(|object| object.count() != 0)
    }
}

/// Precedes an object that is too large for a page.
#[repr(C)]
struct Large {
    /// Its position in [`Heap::large`].
    index: usize,
    /// With this prefix.
    size: usize,
}

#[repr(C)]
pub(crate) struct Heap {
    /// Indexed by size in words.
    pub free: [*mut Cell; CLASSES],
    /// The bytes in each class's pages.
    class_bytes: [usize; CLASSES],
    pages: Vec<Page>,
    large: Vec<*mut Large>,
    /// Held from the system, whether in use or on a free list.
    bytes: usize,
    pub peak_bytes: usize,
    limit: usize,
    next_sweep: usize,
    /// The largest object that goes in a page. A checking heap has none there.
    max_small: usize,
    quarantine: Option<Quarantine>,
    backing: Backing,
}

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, 16).expect("sizes are checked against the memory limit")
}

impl Heap {
    pub fn new(limit: usize, allocator: Option<Allocator>, checks: bool) -> Self {
        Self {
            free: [ptr::null_mut(); CLASSES],
            class_bytes: [0; CLASSES],
            pages: Vec::new(),
            large: Vec::new(),
            bytes: 0,
            peak_bytes: 0,
            limit: limit.min(MAX_MEMORY_LIMIT),
            next_sweep: FIRST_SWEEP_SIZE,
            max_small: if checks { 0 } else { MAX_SMALL_SIZE as usize },
            quarantine: checks.then(Quarantine::default),
            // The quarantine frees what it is given by itself.
            backing: Backing::new(allocator.filter(|_| !checks)),
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Counts memory that the runtime holds for the program outside the heap.
    pub fn charge(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.peak_bytes = self.peak_bytes.max(self.bytes);
    }

    pub fn refund(&mut self, bytes: usize) {
        self.bytes -= bytes;
    }

    /// Whether `size` more bytes stay within the limit, after giving back what is unused.
    fn has_room(&mut self, size: usize) -> bool {
        if self.bytes > self.next_sweep || self.bytes.saturating_add(size) > self.limit {
            self.sweep();
        }
        self.bytes.saturating_add(size) <= self.limit
    }

    fn add_page(&mut self, cell_size: usize) {
        let class_bytes = &mut self.class_bytes[cell_size / 8];
        // A class that has grown this far is likely to fill a huge page.
        let size = match *class_bytes {
            held if held >= HUGE_PAGE_SIZE && self.bytes + 8 * HUGE_PAGE_SIZE <= self.limit => {
                HUGE_PAGE_SIZE
            }
            held => held.clamp(FIRST_PAGE_SIZE, LARGEST_ORDINARY_PAGE_SIZE),
        };
        *class_bytes += size;
        let page = Page { start: self.backing.allocate(Page::layout_for(size)), cell_size, size };
        self.charge(size);
        for cell in page.cells().rev() {
            self.push(cell, cell_size);
        }
        self.pages.push(page);
    }

    #[inline(always)]
    fn push(&mut self, cell: *mut Cell, cell_size: usize) {
        let head = &mut self.free[cell_size / 8];
        // SAFETY: the cell belongs to a page and holds no object.
        unsafe { (*cell).next = *head };
        *head = cell;
    }

    fn allocate_large(&mut self, size: usize) -> *mut u8 {
        let size = size + size_of::<Large>();
        let start = self.backing.allocate(layout(size));
        self.adopt_large(start, size)
    }

    fn try_allocate_large(&mut self, size: usize) -> Option<*mut u8> {
        let size = size + size_of::<Large>();
        let start = self.backing.try_allocate(layout(size))?;
        Some(self.adopt_large(start, size))
    }

    fn adopt_large(&mut self, start: *mut u8, size: usize) -> *mut u8 {
        let large = start.cast::<Large>();
        self.charge(size);
        self.large.push(large);
        // SAFETY: the allocation starts with room for the prefix.
        unsafe {
            large.write(Large { index: self.large.len() - 1, size });
            large.add(1).cast()
        }
    }

    /// # Safety
    /// `object` was allocated from this heap with `size`, and is not used again; or `size` is zero.
    #[inline(always)]
    pub unsafe fn free(&mut self, object: Object, size: usize) {
        if size.wrapping_sub(1) < self.max_small {
            self.push(object.address().cast(), abi::rounded_size(size as u32) as usize);
        } else if size != 0 {
            // SAFETY: an object of this size is a large one.
            unsafe { self.free_large(object) }
        }
    }

    /// # Safety
    /// `object` is a large object of this heap, and is not used again.
    unsafe fn free_large(&mut self, object: Object) {
        // SAFETY: a large object follows its prefix, and every entry of `large` is a live prefix.
        unsafe {
            let large = object.address().cast::<Large>().sub(1);
            let Large { index, size } = large.read();
            assert!(!Quarantine::is_poison(index), "an object was freed twice");
            self.large.swap_remove(index);
            if let Some(&moved) = self.large.get(index) {
                (*moved).index = index;
            }
            self.refund(size);
            match &mut self.quarantine {
                Some(quarantine) => quarantine.admit(large.cast(), layout(size)),
                None => self.backing.free(large.cast(), layout(size)),
            }
        }
    }

    /// Panics if a checking heap finds that freed memory has been written to.
    pub fn check(&mut self) {
        self.quarantine.iter_mut().for_each(|quarantine| quarantine.shrink_to(0));
    }

    /// Gives every free cell a count of zero, and returns their total size.
    pub fn mark_free_cells(&mut self) -> usize {
        let mut free_bytes = 0;
        for (words, &head) in self.free.iter().enumerate() {
            let mut cell = head;
            // SAFETY: a free list holds only free cells of live pages.
            while let Some(free) = unsafe { cell.as_mut() } {
                free.header.count = 0;
                free_bytes += words * 8;
                cell = free.next;
            }
        }
        free_bytes
    }

    /// Every live object, list buffers included. Valid just after [`Self::mark_free_cells`].
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        // SAFETY: a large object follows each prefix.
        let large = self.large.iter().map(|&large| unsafe { Object::at(large.add(1).cast()) });
        self.pages.iter().flat_map(Page::objects).chain(large)
    }

    /// Returns empty pages to the system, so that objects of other sizes can use the memory.
    #[cold]
    pub fn sweep(&mut self) {
        if self.mark_free_cells() >= self.bytes / 8 {
            self.free = [ptr::null_mut(); CLASSES];
            for page in std::mem::take(&mut self.pages) {
                if page.objects().next().is_none() {
                    self.refund(page.size);
                    self.class_bytes[page.cell_size / 8] -= page.size;
                    // SAFETY: the page holds no object, and no free list leads to it any more.
                    unsafe { self.backing.free(page.start, page.layout()) };
                    continue;
                }
                // SAFETY: every cell has a readable header.
                for cell in page.cells().rev().filter(|&cell| unsafe { (*cell).header.count } == 0)
                {
                    self.push(cell, page.cell_size);
                }
                self.pages.push(page);
            }
        }
        self.next_sweep = FIRST_SWEEP_SIZE.max(self.bytes + self.bytes / 2);
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        // SAFETY: each was allocated with this layout, and no object outlives its heap.
        unsafe {
            for page in &self.pages {
                self.backing.free(page.start, page.layout());
            }
            for &large in &self.large {
                self.backing.free(large.cast(), layout((*large).size));
            }
        }
    }
}

impl Context {
    /// Memory for an object of a size that the program's text fixes.
    ///
    /// It cannot fail: past the limit it halts the run, which stops at its next check. Code between
    /// two checks allocates a bounded amount, and allocations need no error edge.
    #[inline(always)]
    fn allocate_cell(&mut self, size: usize) -> *mut u8 {
        if size <= MAX_SMALL_SIZE as usize {
            let head = &mut self.heap.free[abi::rounded_size(size as u32) as usize / 8];
            // SAFETY: a free list holds only free cells of live pages.
            if let Some(cell) = unsafe { head.as_mut() } {
                return std::mem::replace(head, cell.next).cast();
            }
        }
        self.allocate_slowly(size)
    }

    #[cold]
    fn allocate_slowly(&mut self, size: usize) -> *mut u8 {
        self.collect_if_due();
        if !self.is_halted() {
            drop(self.check_room(size));
        }
        let address = if size > self.heap.max_small {
            self.heap.allocate_large(size)
        } else {
            let cell_size = abi::rounded_size(size as u32) as usize;
            if self.heap.free[cell_size / 8].is_null() {
                self.heap.add_page(cell_size);
            }
            self.allocate_cell(size)
        };
        if self.heap.backing.has_been_refused() {
            self.halt(Halt::OutOfMemory);
        }
        address
    }

    /// A new object with a count of one; only its header is initialised. See
    /// [`Self::allocate_cell`] for why it cannot fail.
    #[inline(always)]
    pub fn allocate_fixed(&mut self, size: usize, state: u32) -> Object {
        // SAFETY: the cell is fresh, and large enough for a header.
        unsafe { Object::new(self.allocate_cell(size), state) }
    }

    /// Fails, halting the run, unless the memory limit leaves room for `size` more bytes.
    pub fn check_room(&mut self, size: usize) -> Result<(), Error> {
        let size = size.saturating_add(self.work.bytes() + self.scheduler.overhead());
        if !self.heap.has_room(size) {
            self.free_inert_garbage();
            if !self.heap.has_room(size) {
                return Err(self.halt(Halt::OutOfMemory));
            }
        }
        Ok(())
    }

    /// Like [`Self::allocate_fixed`], for a size that depends on data.
    #[inline(always)]
    pub fn allocate(&mut self, size: usize, state: u32) -> Result<Object, Error> {
        if size <= MAX_SMALL_SIZE as usize {
            return Ok(self.allocate_fixed(size, state));
        }
        self.collect_if_due();
        self.check_room(size)?;
        let address =
            self.heap.try_allocate_large(size).ok_or_else(|| self.halt(Halt::OutOfMemory))?;
        // SAFETY: the memory is fresh, and large enough for a header.
        Ok(unsafe { Object::new(address, state) })
    }

    /// Moves `object` to a larger allocation.
    ///
    /// # Safety
    /// It was allocated with `old_size`, and nothing else will use its old address.
    pub unsafe fn grow(
        &mut self,
        object: Object,
        old_size: usize,
        size: usize,
    ) -> Result<Object, Error> {
        if old_size <= self.heap.max_small || self.heap.quarantine.is_some() {
            let grown = self.allocate(size, object.state())?;
            // SAFETY: both hold at least `old_size` bytes, and the caller gives up the old one.
            unsafe {
                ptr::copy_nonoverlapping(object.address(), grown.address(), old_size);
                self.heap.free(object, old_size);
            }
            return Ok(grown);
        }
        self.check_room(size - old_size)?;
        let size = size + size_of::<Large>();
        // SAFETY: a large object follows its prefix, which records how it was allocated.
        unsafe {
            let old = object.address().cast::<Large>().sub(1);
            let old_size = (*old).size;
            let grown = self.heap.backing.grow(old.cast(), layout(old_size), size);
            let large = grown.ok_or_else(|| self.halt(Halt::OutOfMemory))?.cast::<Large>();
            (*large).size = size;
            self.heap.large[(*large).index] = large;
            self.heap.charge(size - old_size);
            Ok(Object::at(large.add(1).cast()))
        }
    }
}

builtins! {
    /// For when the free list is empty, or there is none for the size.
    fn allocate(cx, size: u64) -> *mut u8 {
        cx.allocate_cell(size as usize)
    }

    fn free_large(cx, object: Object) {
        // SAFETY: generated code frees an object once, and knows that this one is not in a page.
        unsafe { cx.heap.free_large(object) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A checking heap, and an object that it has freed.
    fn freed() -> (Heap, Object) {
        let mut heap = Heap::new(usize::MAX, None, true);
        // SAFETY: the object is fresh, and the quarantine keeps its memory for the tests to misuse.
        unsafe {
            let object = Object::at(heap.allocate_large(16));
            heap.free(object, 16);
            (heap, object)
        }
    }

    #[test]
    #[should_panic(expected = "freed twice")]
    fn a_second_free_is_caught() {
        let (mut heap, object) = freed();
        // SAFETY: see `freed`.
        unsafe { heap.free(object, 16) };
    }

    #[test]
    #[should_panic(expected = "use after free")]
    fn a_write_after_free_is_caught() {
        let (mut heap, object) = freed();
        object.retain();
        heap.check();
    }
}
