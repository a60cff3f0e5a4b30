//! The checks of list methods, and their operations on items as plain bytes.

use std::{ptr, slice};

use crate::error::Error;
use crate::list::{List, ListObject};
use crate::object::Object;

pub(super) fn checked_range(
    start: i64,
    end: i64,
    len: usize,
) -> Result<std::ops::Range<usize>, Error> {
    match (usize::try_from(start), usize::try_from(end)) {
        (Ok(start), Ok(end)) if start <= end && end <= len => Ok(start..end),
        _ if start > end => Err(Error::new(format!("range {start}..{end} ends before it starts"))),
        _ => Err(Error::new(format!("range {start}..{end} out of range for length {len}"))),
    }
}

/// The first `count` values of type `T` in a list's buffer.
///
/// # Safety
/// The buffer holds that many, and nothing else uses them while the result is alive.
pub(super) unsafe fn buffer_as<'a, T>(list: List, count: usize) -> &'a mut [T] {
    if count == 0 {
        // There may be no buffer.
        return &mut [];
    }
    // SAFETY: the caller vouches for the values, and a buffer is aligned for its items.
    unsafe { slice::from_raw_parts_mut(list.items().cast(), count) }
}

builtins! {
    /// Always fails.
    fn fail_index(_cx, index: i64, len: i64) -> Result<(), Error> {
        Err(Error::out_of_range(index, len))
    }

    fn check_range(_cx, start: i64, end: i64, len: u64) -> Result<(), Error> {
        checked_range(start, end, len as usize).map(drop)
    }

    fn list_holds_references(cx, list: Object) -> bool {
        !cx.shape(list.state()).refs.is_empty()
    }

    /// Whether `copy`, a clone of `list`, still has the very same items.
    fn list_same_bytes(cx, list: List, copy: List) -> bool {
        let size = list.len() * list.stride(cx) as usize;
        // SAFETY: they are two lists of one type and length, which only generated code writes.
        list.len() == copy.len() && unsafe { buffer_as::<u8>(list, size) == buffer_as(copy, size) }
    }

    /// Moves the items from `start` on to `empty`, which has room. They may be zeroed.
    fn list_move_tail(cx, list: Object, start: u64, empty: Object) {
        let [from, to] = [list, empty].map(|list| list.address().cast::<ListObject>());
        // SAFETY: the prelude passes two lists of one type, and has checked `start` and the room.
        unsafe {
            let (start, stride) = (start as usize, List::of(list).stride(cx) as usize);
            let count = (*from).len - start;
            let tail = (*from).items.wrapping_add(start * stride);
            if count > 0 {
                ptr::copy_nonoverlapping(tail, (*to).items, count * stride);
            }
            ((*from).len, (*to).len) = (start, count);
        }
    }
}
