//! Where a heap gets its pages and large objects: the host's allocator, or else the process's.

use std::alloc::{self, GlobalAlloc, Layout};
use std::sync::Arc;

use rustc_hash::FxHashSet;

/// The system can map this much with one entry.
pub(crate) const HUGE_PAGE_SIZE: usize = 2 << 20;

/// If it refuses a request, the run stops as if it had reached its memory limit.
pub type Allocator = Arc<dyn GlobalAlloc + Send + Sync>;

pub(crate) struct Backing {
    host: Option<Allocator>,
    /// Blocks that the host refused and the process provided, so that the run could stop in order.
    borrowed: FxHashSet<*mut u8>,
}

impl Backing {
    pub fn new(host: Option<Allocator>) -> Self {
        Self { host, borrowed: FxHashSet::default() }
    }

    pub fn has_been_refused(&self) -> bool {
        !self.borrowed.is_empty()
    }

    /// `layout` is not empty.
    pub fn try_allocate(&mut self, layout: Layout) -> Option<*mut u8> {
        assert!(layout.size() > 0);
        // SAFETY: the size was just checked.
        let start = unsafe {
            match &self.host {
                Some(host) => host.alloc(layout),
                None => prefer_huge_pages(alloc::alloc(layout), layout.size()),
            }
        };
        Some(start).filter(|start| !start.is_null())
    }

    /// For code that has no way to fail here.
    pub fn allocate(&mut self, layout: Layout) -> *mut u8 {
        self.try_allocate(layout).unwrap_or_else(|| {
            // SAFETY: `try_allocate` has checked the size.
            let start = unsafe { alloc::alloc(layout) };
            if start.is_null() {
                alloc::handle_alloc_error(layout);
            }
            self.borrowed.insert(start);
            start
        })
    }

    /// On failure the block is as it was.
    ///
    /// # Safety
    /// `start` came from here with `layout`, and `size` is larger.
    pub unsafe fn grow(&mut self, start: *mut u8, layout: Layout, size: usize) -> Option<*mut u8> {
        // SAFETY: the caller vouches for the block, and it goes back to the allocator it came from.
        let grown = unsafe {
            match &self.host {
                _ if self.borrowed.contains(&start) => return None,
                Some(host) => host.realloc(start, layout, size),
                None => prefer_huge_pages(alloc::realloc(start, layout, size), size),
            }
        };
        Some(grown).filter(|grown| !grown.is_null())
    }

    /// # Safety
    /// `start` came from here with `layout`, and is not used again.
    pub unsafe fn free(&mut self, start: *mut u8, layout: Layout) {
        let is_borrowed = self.borrowed.remove(&start);
        // SAFETY: the caller vouches for the block, and it goes back to the allocator it came from.
        unsafe {
            match &self.host {
                Some(host) if !is_borrowed => host.dealloc(start, layout),
                _ => alloc::dealloc(start, layout),
            }
        }
    }
}

/// Touching fresh memory is mostly the cost of page faults, and a huge page takes one for 512.
fn prefer_huge_pages(start: *mut u8, size: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if size >= HUGE_PAGE_SIZE && !start.is_null() {
        // Advice for a part of a mapping would split it, and then `realloc` could not move it cheaply.
        let before = start.addr() % 4096;
        // SAFETY: the advice changes no content, and is simply refused where pages are larger.
        unsafe {
            libc::madvise(start.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE)
        };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = size;
    start
}
