//! Strings: immutable UTF-8, with spare room so that the only owner of one can append in place.

use std::{ptr, slice, str};

use crate::abi;
use crate::builtin::{Owned, Param, Word};
use crate::context::Context;
use crate::error::{Error, Halt};
use crate::object::{Header, Object};

pub(crate) const STATE: u32 = abi::state(abi::shape::TEXT, 0);
const MAX_LEN: usize = u32::MAX as usize - 7;

/// Followed by `capacity` bytes.
#[repr(C)]
pub(crate) struct TextObject {
    header: Header,
    pub len: u32,
    capacity: u32,
}

/// The bytes of a string object for a program's data. Its own count keeps it alive for ever.
pub fn literal_bytes(text: &str) -> Vec<u8> {
    let len = u32::try_from(text.len()).expect("source files are smaller than 4 GiB");
    let words = [1, STATE, len, len].map(u32::to_ne_bytes);
    [words.as_flattened(), text.as_bytes()].concat()
}

/// An object known to be a string.
#[derive(Clone, Copy)]
pub(crate) struct Text(Object);

impl Text {
    /// # Safety
    /// `object` is a string.
    pub unsafe fn of(object: Object) -> Self {
        Self(object)
    }

    fn fields(self) -> *mut TextObject {
        self.0.address().cast()
    }

    fn bytes(self) -> *mut u8 {
        self.fields().wrapping_add(1).cast()
    }

    /// The lifetime is free: the caller knows how long it keeps the string alive and unchanged.
    pub fn as_str<'a>(self) -> &'a str {
        // SAFETY: a string object holds `len` bytes of UTF-8.
        unsafe {
            str::from_utf8_unchecked(slice::from_raw_parts(
                self.bytes(),
                (*self.fields()).len as usize,
            ))
        }
    }

    fn capacity(self) -> usize {
        // SAFETY: this is a live string object.
        unsafe { (*self.fields()).capacity as usize }
    }

    /// The size it was allocated with.
    pub fn size(self) -> usize {
        size_of::<TextObject>() + self.capacity()
    }

    /// Another count of the same string.
    pub fn retained(self) -> Owned {
        self.0.retain();
        Owned(self.0)
    }

    /// # Safety
    /// There is room for `part`, and nobody else can see this string.
    #[inline(always)]
    unsafe fn push(self, part: &str) {
        // SAFETY: the caller vouches for the room; `part` lies before the end or elsewhere.
        unsafe {
            let len = &mut (*self.fields()).len;
            copy_short(part.as_bytes(), self.bytes().add(*len as usize));
            *len += part.len() as u32;
        }
    }
}

/// Most strings are a few bytes, for which calling `memcpy` costs more than the copy.
///
/// # Safety
/// `to` has room for `bytes`, and does not overlap them.
#[inline(always)]
unsafe fn copy_short(bytes: &[u8], to: *mut u8) {
    let len = bytes.len();
    // SAFETY: each range copied lies within `bytes`, and the caller vouches for the same of `to`.
    let copy = |offset, size| unsafe {
        ptr::copy_nonoverlapping(bytes.as_ptr().add(offset), to.add(offset), size)
    };
    match len {
        0 => {}
        1..4 => [0, len / 2, len - 1].into_iter().for_each(|offset| copy(offset, 1)),
        4..8 => [0, len - 4].into_iter().for_each(|offset| copy(offset, 4)),
        8..=16 => [0, len - 8].into_iter().for_each(|offset| copy(offset, 8)),
        _ => copy(0, len),
    }
}

impl Param for Text {
    type Raw = Object;
    const WORD: Word = Word::Int;

    unsafe fn from_raw(raw: Object) -> Self {
        Self(raw)
    }
}

impl Param for &str {
    type Raw = Object;
    const WORD: Word = Word::Int;

    unsafe fn from_raw(raw: Object) -> Self {
        Text(raw).as_str()
    }
}

impl Context {
    #[inline(always)]
    fn empty_text(&mut self, capacity: usize) -> Result<Text, Error> {
        if capacity > MAX_LEN {
            self.check_room(capacity)?;
            return Err(Error::new("a string cannot be longer than 4 GiB"));
        }
        let capacity = capacity.next_multiple_of(8);
        let text = Text(self.allocate(size_of::<TextObject>() + capacity, STATE)?);
        // SAFETY: the object is fresh and large enough.
        unsafe { ((*text.fields()).len, (*text.fields()).capacity) = (0, capacity as u32) };
        Ok(text)
    }

    #[inline]
    pub fn new_text(&mut self, text: &str) -> Result<Owned, Error> {
        self.join_text(text.len(), [text])
    }

    /// A string of `parts`, which come to `len` bytes. Parts beyond that are left out.
    #[inline(always)]
    pub fn join_text<'a>(
        &mut self,
        len: usize,
        parts: impl IntoIterator<Item = &'a str>,
    ) -> Result<Owned, Error> {
        let text = self.empty_text(len)?;
        let mut room = text.capacity();
        for part in parts {
            let Some(left) = room.checked_sub(part.len()) else { break };
            room = left;
            // SAFETY: the string is new, and the room was just checked.
            unsafe { text.push(part) };
        }
        Ok(Owned(text.0))
    }
}

builtins! {
    fn str_concat(cx, left: &str, right: &str) -> Result<Owned, Error> {
        cx.join_text(left.len() + right.len(), [left, right])
    }

    /// `left + right`, in place if `left` has no other owner. It fails only by halting the run.
    fn str_append(cx, left: Owned, right: Text) -> Result<Owned, Error> {
        let left = Text(left.0);
        let (old, added) = (left.as_str(), right.as_str());
        let len = old.len() + added.len();
        let unique = left.0.count() == 1;
        if unique && len <= left.capacity() {
            // SAFETY: there is room, and no other owner.
            unsafe { left.push(added) };
            return Ok(Owned(left.0));
        }
        // A string that is being built grows geometrically; a shared one may never grow again.
        let capacity = if unique { len.max(MAX_LEN.min(len + len / 2)) } else { len };
        let joined = cx.join_text(capacity, [old, added]);
        cx.release_inert(left.0);
        joined.map_err(|_| cx.halt(Halt::OutOfMemory))
    }
}
