//! The one buffer in which text is built, and the formats of f-strings.
//!
//! Appending cannot fail, so the code that prints a value needs no error edges. Text that does not
//! fit in the memory limit halts the run instead, which whoever uses the draft then notices.

use std::fmt::{self, Write};

use super::pretty;
use crate::builtin::Owned;
use crate::context::Context;
use crate::error::{Error, Halt};

const FIRST_CAPACITY: usize = 128;
/// A larger buffer is given back after use.
const KEPT_CAPACITY: usize = 64 << 10;

/// The text being built. Its capacity is charged to the heap.
#[derive(Default)]
pub(super) struct Draft {
    text: String,
    hole: Option<Hole>,
    /// It has been started, and not yet used.
    is_open: bool,
}

/// The format of the part of the text from `start` on.
#[derive(Clone, Copy, Default)]
struct Hole {
    start: usize,
    fill: char,
    align: char,
    plus_sign: bool,
    alternate: bool,
    zero_pad: bool,
    /// `#?`
    pretty: bool,
    width: usize,
    precision: Option<usize>,
    kind: char,
}

struct Appender<'a>(&'a mut Context);

impl Write for Appender<'_> {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.0.append(part);
        if self.0.is_halted() { Err(fmt::Error) } else { Ok(()) }
    }
}

impl Context {
    pub(super) fn start_draft(&mut self) {
        self.library.draft.text.clear();
        self.library.draft.hole = None;
        self.library.draft.is_open = true;
    }

    /// Script code must not run meanwhile, as it could start a text of its own.
    pub fn is_building_text(&self) -> bool {
        self.library.draft.is_open
    }

    /// For when an error has left the code that was building it.
    pub fn abandon_draft(&mut self) {
        self.library.draft.is_open = false;
    }

    /// Fails if the run has halted, as the text may then be incomplete.
    #[inline]
    pub(super) fn use_draft<T>(
        &mut self,
        consume: impl FnOnce(&mut Self, &str) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.library.draft.is_open = false;
        self.check_halt()?;
        let text = std::mem::take(&mut self.library.draft.text);
        let result = consume(self, &text);
        if text.capacity() <= KEPT_CAPACITY {
            self.library.draft.text = text;
        } else {
            self.heap.refund(text.capacity());
        }
        result
    }

    #[inline]
    pub(super) fn append(&mut self, part: &str) {
        if self.make_draft_room(part.len()) {
            self.library.draft.text.push_str(part);
        }
    }

    #[inline]
    fn make_draft_room(&mut self, extra: usize) -> bool {
        let text = &self.library.draft.text;
        text.capacity() - text.len() >= extra || self.grow_draft(extra)
    }

    #[cold]
    fn grow_draft(&mut self, extra: usize) -> bool {
        let (len, old_capacity) =
            (self.library.draft.text.len(), self.library.draft.text.capacity());
        // The slack after a large part leaves room for a newline without growing again.
        let capacity = (len + extra + FIRST_CAPACITY).max(old_capacity + old_capacity / 2);
        if self.is_halted() || self.check_room(capacity - old_capacity).is_err() {
            return false;
        }
        if self.library.draft.text.try_reserve_exact(capacity - len).is_err() {
            self.halt(Halt::OutOfMemory);
            return false;
        }
        self.heap.charge(self.library.draft.text.capacity() - old_capacity);
        true
    }

    fn append_formatted(&mut self, arguments: fmt::Arguments) {
        // It fails only by halting.
        let _ = Appender(self).write_fmt(arguments);
    }

    fn insert_fill(&mut self, at: usize, fill: char, count: usize) {
        if count > 0 && self.make_draft_room(count * fill.len_utf8()) && !self.is_halted() {
            self.library.draft.text.insert_str(at, &fill.encode_utf8(&mut [0; 4]).repeat(count));
        }
    }

    /// Appends `prefix` and `digits`, with any zeros that the format asks for between them.
    fn append_number(&mut self, hole: Hole, prefix: [&str; 2], digits: fmt::Arguments) {
        let start = self.library.draft.text.len();
        prefix.into_iter().for_each(|part| self.append(part));
        let first_digit = self.library.draft.text.len();
        self.append_formatted(digits);
        if hole.zero_pad {
            let len = self.library.draft.text.len() - start;
            self.insert_fill(first_digit, '0', hole.width.saturating_sub(len));
        }
    }

    fn append_scientific(&mut self, hole: Hole, sign: &str, x: impl fmt::LowerExp + fmt::UpperExp) {
        let mut append = |digits: fmt::Arguments| self.append_number(hole, [sign, ""], digits);
        // The standard library counts one more digit than the precision, in sixteen bits.
        let precision = hole.precision.map(|digits| digits.min(usize::from(u16::MAX - 1)));
        match (hole.kind, precision) {
            ('e', None) => append(format_args!("{x:e}")),
            ('e', Some(precision)) => append(format_args!("{x:.precision$e}")),
            (_, None) => append(format_args!("{x:E}")),
            (_, Some(precision)) => append(format_args!("{x:.precision$E}")),
        }
    }

    /// `bits` is the number in two's complement, which is what the other radixes show.
    fn append_integer(&mut self, hole: Hole, negative: bool, magnitude: u64, bits: u64) {
        let radix = |prefix| [hole.sign(false), if hole.alternate { prefix } else { "" }];
        match hole.kind {
            'x' => self.append_number(hole, radix("0x"), format_args!("{bits:x}")),
            'X' => self.append_number(hole, radix("0x"), format_args!("{bits:X}")),
            'o' => self.append_number(hole, radix("0o"), format_args!("{bits:o}")),
            'b' => self.append_number(hole, radix("0b"), format_args!("{bits:b}")),
            'e' | 'E' => self.append_scientific(hole, hole.sign(negative), magnitude),
            _ => self.append_number(hole, [hole.sign(negative), ""], format_args!("{magnitude}")),
        }
    }

    /// `magnitude` is the absolute value of `x` in its own type, which decides its shortest form.
    fn append_float(&mut self, x: f64, magnitude: impl fmt::Debug + fmt::LowerExp + fmt::UpperExp) {
        let hole = self.library.draft.hole.unwrap_or_default();
        let sign = if x.is_nan() { "" } else { hole.sign(x.is_sign_negative()) };
        match (hole.kind, hole.precision) {
            ('e' | 'E', _) => self.append_scientific(hole, sign, magnitude),
            (_, None) => self.append_number(hole, [sign, ""], format_args!("{magnitude:?}")),
            (_, Some(precision)) => {
                self.append_number(hole, [sign, ""], format_args!("{magnitude:.precision$?}"));
            }
        }
    }
}

impl Hole {
    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.plus_sign) {
            (true, _) => "-",
            (false, true) => "+",
            (false, false) => "",
        }
    }
}

builtins! {
    fn fmt_begin(cx) {
        cx.start_draft();
    }

    fn fmt_finish(cx) -> Result<Owned, Error> {
        cx.use_draft(Context::new_text)
    }

    fn fmt_str(cx, text: &str) {
        cx.append(text);
    }

    fn fmt_char(cx, character: char) {
        cx.append(character.encode_utf8(&mut [0; 4]));
    }

    fn fmt_quoted_str(cx, text: &str) {
        cx.append_formatted(format_args!("{text:?}"));
    }

    fn fmt_quoted_char(cx, character: char) {
        cx.append_formatted(format_args!("{character:?}"));
    }

    /// `width` is that of the number's type, in bits.
    fn fmt_int(cx, n: i64, width: u64) {
        let Some(hole) = cx.library.draft.hole else {
            return cx.append(itoa::Buffer::new().format(n));
        };
        let mask = u64::MAX >> (64 - width.clamp(1, 64));
        cx.append_integer(hole, n < 0, n.unsigned_abs(), n as u64 & mask);
    }

    fn fmt_uint(cx, n: u64) {
        match cx.library.draft.hole {
            Some(hole) => cx.append_integer(hole, false, n, n),
            None => cx.append(itoa::Buffer::new().format(n)),
        }
    }

    fn fmt_float(cx, x: f64) {
        cx.append_float(x, x.abs());
    }

    fn fmt_f32(cx, x: f32) {
        cx.append_float(x.into(), x.abs());
    }

    /// The parser keeps `width` and `precision` to sixteen bits; -1 is no precision.
    fn fmt_open(cx, fill: char, align: char, flags: u64, width: i64, precision: i64, kind: char) {
        cx.library.draft.hole = Some(Hole {
            start: cx.library.draft.text.len(),
            fill,
            align,
            plus_sign: flags & 1 != 0,
            alternate: flags & 2 != 0,
            zero_pad: flags & 4 != 0,
            pretty: flags & 8 != 0,
            width: u16::try_from(width).map_or(0, usize::from),
            precision: u16::try_from(precision).ok().map(usize::from),
            kind,
        });
    }

    fn fmt_close(cx) {
        let Some(hole) = cx.library.draft.hole.take() else { return };
        if hole.pretty {
            let one_line = cx.library.draft.text.split_off(hole.start);
            // It fails only by halting.
            let _ = pretty::spread(&one_line, &mut Appender(cx));
        }
        let text = &mut cx.library.draft.text;
        if let ('s', Some(precision)) = (hole.kind, hole.precision)
            && let Some((len, _)) = text[hole.start..].char_indices().nth(precision)
        {
            text.truncate(hole.start + len);
        }
        let padding = hole.width - text[hole.start..].chars().take(hole.width).count();
        let before = match hole.align {
            '>' => padding,
            '^' => padding / 2,
            _ => 0,
        };
        let end = text.len();
        cx.insert_fill(end, hole.fill, padding - before);
        cx.insert_fill(hole.start, hole.fill, before);
    }
}
