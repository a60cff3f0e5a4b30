//! The methods of strings and characters. Positions are in bytes, and -1 is no match.

use std::iter;
use std::ops::Range;

use memchr::memmem;

use super::lists::checked_range;
use crate::builtin::Owned;
use crate::context::Context;
use crate::error::Error;
use crate::text::Text;

/// A long string is made in blocks of about this size, between which a halt is noticed.
const BLOCK: usize = 4096;

/// What follows `start`; nothing, unless that is a character boundary.
fn rest(text: &str, start: u64) -> &str {
    text.get(start as usize..).unwrap_or_default()
}

/// The first match at or after `start`. An empty needle matches at each character boundary.
fn find(text: &str, needle: &str, start: usize) -> Option<usize> {
    let haystack = text.as_bytes().get(start..)?;
    let offset = match needle.as_bytes() {
        [] => Some(text.ceil_char_boundary(start) - start),
        &[byte] => memchr::memchr(byte, haystack),
        needle => memmem::find(haystack, needle),
    };
    Some(start + offset?)
}

pub(super) fn without_line_end(line: &str) -> &str {
    line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))
}

impl Context {
    /// `part` of `whole`, which is shared if it is all of it.
    fn part_of(&mut self, whole: Text, part: &str) -> Result<Owned, Error> {
        if part.len() == whole.as_str().len() { Ok(whole.retained()) } else { self.new_text(part) }
    }

    fn with_case(&mut self, text: &str, convert: fn(&str) -> String) -> Result<Owned, Error> {
        if text.len() <= BLOCK {
            return self.new_text(&convert(text));
        }
        // Only a capital sigma's conversion depends on the rest of its word.
        let keep_words = text.contains('Σ');
        let mut left = text;
        self.start_draft();
        while !left.is_empty() {
            let mut end = left.ceil_char_boundary(BLOCK);
            if keep_words {
                end = left[end..].find(char::is_whitespace).map_or(left.len(), |gap| end + gap);
            }
            self.check_halt()?;
            // The conversion is outside the heap. It is at most three times as long, and rarely longer.
            self.check_room(end)?;
            self.append(&convert(&left[..end]));
            left = &left[end..];
        }
        self.use_draft(Context::new_text)
    }

    /// `block` over and over, cut to `len` bytes.
    fn cycle_text(&mut self, block: &str, len: usize) -> Result<Owned, Error> {
        let limits = self.limits;
        // SAFETY: the limits share this context's allocation, and are only used through `&`.
        let is_running = |_: &&str| !unsafe { limits.as_ref() }.is_halted();
        let blocks = iter::repeat_n(block, len / block.len()).take_while(is_running);
        let text = self.join_text(len, blocks.chain([&block[..len % block.len()]]))?;
        self.check_halt().inspect_err(|_| self.release_inert(text.0))?;
        Ok(text)
    }
}

#[cold]
fn split_character(text: &str, range: Range<usize>) -> Error {
    let position = if text.is_char_boundary(range.start) { range.end } else { range.start };
    let character = text[text.floor_char_boundary(position)..].chars().next().unwrap_or_default();
    Error::new(format!("byte {position} is not a character boundary: it is inside {character:?}"))
}

builtins! {
    fn char_is_alphabetic(_cx, character: char) -> bool { character.is_alphabetic() }
    fn char_is_numeric(_cx, character: char) -> bool { character.is_numeric() }
    fn char_is_whitespace(_cx, character: char) -> bool { character.is_whitespace() }
    fn char_is_uppercase(_cx, character: char) -> bool { character.is_uppercase() }
    fn char_is_lowercase(_cx, character: char) -> bool { character.is_lowercase() }

    fn str_same_bytes(_cx, left: &str, right: &str) -> bool { left == right }
    fn str_compare(_cx, left: &str, right: &str) -> i64 { left.cmp(right) as i64 }
    fn str_starts_with(_cx, text: &str, prefix: &str) -> bool { text.starts_with(prefix) }
    fn str_ends_with(_cx, text: &str, suffix: &str) -> bool { text.ends_with(suffix) }

    fn str_int_or_zero(_cx, text: &str) -> i64 { text.parse().unwrap_or(0) }
    fn str_float_or_zero(_cx, text: &str) -> f64 { text.parse().unwrap_or(0.0) }
    fn str_is_int(_cx, text: &str) -> bool { text.parse::<i64>().is_ok() }
    fn str_is_float(_cx, text: &str) -> bool { text.parse::<f64>().is_ok() }

    fn str_char_at(_cx, text: &str, start: u64) -> char {
        rest(text, start).chars().next().unwrap_or_default()
    }

    fn str_find(_cx, text: &str, needle: &str, start: u64) -> i64 {
        find(text, needle, start as usize).map_or(-1, |position| position as i64)
    }

    fn str_rfind(_cx, text: &str, needle: &str) -> i64 {
        text.rfind(needle).map_or(-1, |position| position as i64)
    }

    /// The end of the run from `start` of characters that are whitespace, or of those that are not.
    fn str_run_end(_cx, text: &str, start: u64, whitespace: bool) -> u64 {
        let after = rest(text, start).trim_start_matches(|c: char| c.is_whitespace() == whitespace);
        (text.len() - after.len()) as u64
    }

    /// The position after the next line feed, or the end.
    fn str_line_end(_cx, text: &str, start: u64) -> u64 {
        find(text, "\n", start as usize).map_or(text.len(), |position| position + 1) as u64
    }

    fn str_line(cx, text: Text, start: u64, end: u64) -> Result<Owned, Error> {
        let line = text.as_str().get(start as usize..end as usize).unwrap_or_default();
        cx.part_of(text, without_line_end(line))
    }

    fn str_slice(cx, text: Text, start: i64, end: i64) -> Result<Owned, Error> {
        let whole = text.as_str();
        let range = checked_range(start, end, whole.len())?;
        cx.part_of(text, whole.get(range.clone()).ok_or_else(|| split_character(whole, range))?)
    }

    fn str_trim(cx, text: Text, start: bool, end: bool) -> Result<Owned, Error> {
        let part = if start { text.as_str().trim_start() } else { text.as_str() };
        cx.part_of(text, if end { part.trim_end() } else { part })
    }

    fn str_to_uppercase(cx, text: &str) -> Result<Owned, Error> {
        cx.with_case(text, str::to_uppercase)
    }

    fn str_to_lowercase(cx, text: &str) -> Result<Owned, Error> {
        cx.with_case(text, str::to_lowercase)
    }

    fn str_replace(cx, text: &str, old: &str, new: &str) -> Result<Owned, Error> {
        cx.start_draft();
        let mut copied = 0;
        for (position, _) in text.match_indices(old) {
            cx.check_halt()?;
            cx.append(&text[copied..position]);
            cx.append(new);
            copied = position + old.len();
        }
        cx.append(&text[copied..]);
        cx.use_draft(Context::new_text)
    }

    fn str_repeat(cx, text: &str, times: i64) -> Result<Owned, Error> {
        let times = usize::try_from(times)
            .map_err(|_| Error::new(format!("cannot repeat a string {times} times")))?;
        let len = text.len().saturating_mul(times);
        match text.len() {
            _ if len == 0 => cx.new_text(""),
            BLOCK.. => cx.cycle_text(text, len),
            short => cx.cycle_text(&text.repeat(times.min(BLOCK / short)), len),
        }
    }
}
