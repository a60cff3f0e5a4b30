//! The checking heap, for tests. Freed memory is poisoned and kept out of use, so a read after free
//! gives nonsense, and a second free or a write after free is caught.

use std::alloc::{self, Layout};
use std::collections::VecDeque;
use std::slice;

const POISON: u8 = 0xdb;
/// Beyond this, the memory that was freed first is checked and let go.
const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Quarantine {
    blocks: VecDeque<(*mut u8, Layout)>,
    bytes: usize,
}

impl Quarantine {
    /// Whether a word was read from memory that has been freed.
    pub fn is_poison(word: usize) -> bool {
        word == usize::from_ne_bytes([POISON; size_of::<usize>()])
    }

    /// # Safety
    /// `start` was allocated with `layout`, and is given up.
    pub unsafe fn admit(&mut self, start: *mut u8, layout: Layout) {
        // SAFETY: the block is ours now.
        unsafe { start.write_bytes(POISON, layout.size()) };
        self.blocks.push_back((start, layout));
        self.bytes += layout.size();
        self.shrink_to(MAX_BYTES);
    }

    /// # Panics
    /// If a block that it lets go was written to after it was freed.
    pub fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some((start, layout)) = self.blocks.pop_front()
        {
            self.bytes -= layout.size();
            // SAFETY: the block is ours, was filled when it came, and is not used again.
            let written = unsafe {
                let written = slice::from_raw_parts(start, layout.size())
                    .iter()
                    .position(|&byte| byte != POISON);
                alloc::dealloc(start, layout);
                written
            };
            assert!(
                written.is_none(),
                "use after free: a block of {} bytes was written to",
                layout.size()
            );
        }
    }
}

impl Drop for Quarantine {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.shrink_to(0);
        }
    }
}
