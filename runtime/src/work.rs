//! The work list of destruction.
//!
//! Entries are stored as single words. Writing an enum piecemeal and reading it back whole stalls
//! the processor for longer than freeing an object takes.

use crate::object::Object;

#[derive(Clone, Copy)]
pub(crate) enum Work {
    Release(Object),
    /// Release the items of a dead list, from this batch on, and then free it.
    Items(Object, u32),
    /// Run the cleanup of a frame that was in this state.
    Cleanup(Object, u32),
    /// The frame's cleanup is over: give it this state.
    End(Object, u32),
    /// Free a frame that was destroyed because its last handle went.
    Free(Object),
    /// Take up this error again, which was set aside while something unrelated was released.
    Restore(u64),
}

/// An entry is an object's address with a tag in its low bits, on top of any number that goes with it.
#[derive(Default)]
pub(crate) struct WorkList(Vec<u64>);

const TAG_MASK: u64 = 7;

impl WorkList {
    /// Only good for comparing with itself.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.0.len()
    }

    pub fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<u64>()
    }

    #[inline(always)]
    pub fn push(&mut self, work: Work) {
        let address = |object: Object| object.address().expose_provenance() as u64;
        let (top, number) = match work {
            Work::Release(object) => (address(object), None),
            Work::Free(object) => (address(object) | 1, None),
            Work::Items(object, batch) => (address(object) | 2, Some(batch.into())),
            Work::Cleanup(object, state) => (address(object) | 3, Some(state.into())),
            Work::End(object, state) => (address(object) | 4, Some(state.into())),
            Work::Restore(error) => (5, Some(error)),
        };
        number.into_iter().chain([top]).for_each(|word| self.0.push(word));
    }

    #[inline(always)]
    pub fn pop_above(&mut self, floor: usize) -> Option<Work> {
        if self.0.len() <= floor {
            return None;
        }
        let top = self.0.pop()?;
        // SAFETY: every tag but that of `Restore` comes with an object, which the list keeps alive.
        let object = || unsafe {
            Object::at(std::ptr::with_exposed_provenance_mut((top & !TAG_MASK) as usize))
        };
        Some(match top & TAG_MASK {
            0 => Work::Release(object()),
            1 => Work::Free(object()),
            2 => Work::Items(object(), self.0.pop()? as u32),
            3 => Work::Cleanup(object(), self.0.pop()? as u32),
            4 => Work::End(object(), self.0.pop()? as u32),
            _ => Work::Restore(self.0.pop()?),
        })
    }
}
