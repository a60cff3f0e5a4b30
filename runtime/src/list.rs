//! The storage of lists. Their methods are written in Coro, over these builtins.

use std::ptr;

use crate::abi::{self, HEADER_SIZE};
use crate::builtin::{Param, Word};
use crate::context::Context;
use crate::error::{Error, Halt};
use crate::object::{Header, Object};
use crate::shape::{ShapeKind, visit_items, visit_places};

#[repr(C)]
pub(crate) struct ListObject {
    header: Header,
    pub len: usize,
    pub capacity: usize,
    /// Just past the header of a buffer object, or null if there is none.
    pub items: *mut u8,
}

/// An object known to be a list.
#[derive(Clone, Copy)]
pub(crate) struct List(Object);

impl List {
    /// # Safety
    /// `object` is a list.
    pub unsafe fn of(object: Object) -> Self {
        Self(object)
    }

    fn fields(self) -> *mut ListObject {
        self.0.address().cast()
    }

    pub fn len(self) -> usize {
        // SAFETY: this is a live list.
        unsafe { (*self.fields()).len }
    }

    pub fn items(self) -> *mut u8 {
        // SAFETY: this is a live list.
        unsafe { (*self.fields()).items }
    }

    fn capacity(self) -> usize {
        // SAFETY: this is a live list.
        unsafe { (*self.fields()).capacity }
    }

    /// The buffer object and its size.
    pub fn buffer(self, stride: u32) -> Option<(Object, usize)> {
        let items = self.items();
        // SAFETY: the items of a list follow the header of its buffer.
        let buffer =
            (!items.is_null()).then(|| unsafe { Object::at(items.sub(HEADER_SIZE as usize)) })?;
        Some((buffer, HEADER_SIZE as usize + self.capacity() * stride as usize))
    }

    pub fn stride(self, cx: &Context) -> u32 {
        match cx.shape(self.0.state()).kind {
            ShapeKind::List { stride } => stride,
            _ => unreachable!("a list has the shape of a list"),
        }
    }
}

impl Param for List {
    type Raw = Object;
    const WORD: Word = Word::Int;

    unsafe fn from_raw(raw: Object) -> Self {
        Self(raw)
    }
}

fn retain_place(place: *mut Option<Object>) {
    // SAFETY: the callers visit initialised places.
    if let Some(object) = unsafe { *place } {
        object.retain();
    }
}

builtins! {
    /// Makes room for `extra` more items, at least doubling a buffer that has to grow.
    fn list_reserve(cx, list: List, extra: i64) -> Result<(), Error> {
        let Ok(extra) = usize::try_from(extra) else {
            return Err(Error::new(format!("a list cannot have {extra} items")));
        };
        let needed = list.len().saturating_add(extra);
        if needed <= list.capacity() {
            return Ok(());
        }
        if needed as u64 > abi::MAX_LIST_LEN {
            return Err(cx.halt(Halt::OutOfMemory));
        }
        let stride = list.stride(cx);
        let capacity = needed.max(list.capacity() * 2).max(if extra == 1 { 4 } else { 0 });
        let size = capacity.saturating_mul(stride as usize).saturating_add(HEADER_SIZE as usize);
        let buffer = match list.buffer(stride) {
            // SAFETY: only the list refers to its buffer, and it is updated below.
            Some((buffer, old_size)) => unsafe { cx.grow(buffer, old_size, size) }?,
            None => cx.allocate(size, abi::state(abi::shape::BUFFER, 0))?,
        };
        // SAFETY: this is a live list, and the buffer has a header.
        unsafe {
            (*list.fields()).items = buffer.address().add(HEADER_SIZE as usize);
            (*list.fields()).capacity = capacity;
        }
        Ok(())
    }

    /// Moves the bytes of `count` items within a list's capacity. No count changes.
    fn list_move(cx, list: List, from: u64, to: u64, count: u64) {
        let stride = list.stride(cx) as usize;
        let at = |index: u64| list.items().wrapping_add(index as usize * stride);
        // SAFETY: the prelude keeps both ranges within the capacity.
        unsafe { ptr::copy(at(from), at(to), count as usize * stride) };
    }

    /// Appends copies of `count` items of `source`, which may be `list`. There must be room.
    fn list_append_copies(cx, list: List, source: List, from: u64, count: u64) {
        let (stride, count) = (list.stride(cx), count as usize);
        let end = list.items().wrapping_add(list.len() * stride as usize);
        let first = source.items().wrapping_add(from as usize * stride as usize);
        // SAFETY: the prelude has checked the range and reserved room, and the lists have one type.
        unsafe {
            ptr::copy_nonoverlapping(first, end, count * stride as usize);
            visit_items(end, count, stride, &cx.shape(list.0.state()).refs, &mut retain_place);
            (*list.fields()).len += count;
        }
    }

    /// Retains each reference in memory laid out like an object of the given state.
    fn retain_refs(cx, base: *mut u8, state: u64) {
        // SAFETY: generated code passes an initialised array and the shape that describes it.
        unsafe { visit_places(base, &cx.shape(state as u32).refs, &mut retain_place) };
    }

    fn copy_bytes(_cx, to: *mut u8, from: *mut u8, size: u64) {
        // SAFETY: generated code passes two places of this size.
        unsafe { ptr::copy(from, to, size as usize) };
    }

    fn zero_bytes(_cx, to: *mut u8, size: u64) {
        // SAFETY: generated code passes a place of this size.
        unsafe { ptr::write_bytes(to, 0, size as usize) };
    }
}
