//! Run-time errors. In generated code an error is one word, which gains a line of trace as it
//! leaves each function, so traces cost nothing until something fails and survive inlining.

use crate::abi::error as code;
use crate::builtin::{Owned, Param, Return, Word};
use crate::context::Context;

/// Only the ends of a longer trace are kept.
const MAX_TRACE_LINES: usize = 64;

/// Why a run did not end normally.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    Error(RunError),
    /// The top level can never continue. Holds where each task waits, the top level first.
    Deadlock(Vec<Vec<TraceLine>>),
    /// The run was stopped without running its `defer`s, at the place in the trace if known.
    Halted(Halt, Vec<TraceLine>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    Exit(i32),
    Timeout,
    Interrupted,
    OutOfMemory,
    /// Cleanups nested so deeply that the error could not be raised in the usual way.
    StackOverflow,
    /// Nobody reads the program's output any more.
    OutputClosed,
}

impl std::fmt::Display for Halt {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Exit(code) => return write!(f, "the program exited with status {code}"),
            Self::Timeout => "the time limit was exceeded",
            Self::Interrupted => "the program was interrupted",
            Self::OutOfMemory => "the memory limit was exceeded",
            Self::StackOverflow => "stack overflow",
            Self::OutputClosed => "the program's output was closed",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunError {
    pub message: String,
    /// Innermost first.
    pub trace: Vec<TraceLine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceLine {
    /// A source position, as the program numbered it, passed this many times in a row.
    At {
        site: u32,
        times: u64,
    },
    Omitted(u64),
}

/// Adds `site` to the outer end of `trace`, folding recursion.
pub(crate) fn extend_trace(trace: &mut Vec<TraceLine>, site: u32) {
    if let Some(TraceLine::At { site: last, times }) = trace.last_mut()
        && *last == site
    {
        *times += 1;
        return;
    }
    if trace.len() == MAX_TRACE_LINES {
        let lines = |line: TraceLine| match line {
            TraceLine::At { times, .. } | TraceLine::Omitted(times) => times,
        };
        let middle = MAX_TRACE_LINES / 2;
        trace[middle] = TraceLine::Omitted(lines(trace.remove(middle + 1)) + lines(trace[middle]));
    }
    trace.push(TraceLine::At { site, times: 1 });
}

#[repr(transparent)]
#[derive(Clone, Debug)]
pub(crate) struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    error: RunError,
    /// It fails the program: `try` does not catch it.
    fatal: bool,
}

impl Error {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        let error = RunError { message: message.into(), trace: Vec::new() };
        Self(Box::new(Details { error, fatal: false }))
    }

    /// One of the errors in [`crate::abi::error`].
    pub fn fixed(word: u64) -> Self {
        Self::new(match word {
            code::OVERFLOW => "integer overflow",
            code::DIVISION_BY_ZERO => "division by zero",
            code::STACK_OVERFLOW => "stack overflow",
            code::ALREADY_RUNNING => "coroutine is already running",
            code::ENDED => "coroutine has ended",
            code::NOT_STARTED => {
                "cannot send to a generator that has not started: call `next` first"
            }
            code::NEEDS_SEND => "this generator is waiting for a value: resume it with `send`",
            code::WITH_NEVER_YIELDED => "the generator of a `with` ended without yielding",
            code::WITH_YIELDED_TWICE => "the generator of a `with` yielded twice",
            code::TASK_CANCELLED => "task cancelled",
            _ => "the program was stopped",
        })
    }

    pub fn out_of_range(index: i64, len: i64) -> Self {
        Self::new(format!("index {index} out of range for length {len}"))
    }

    pub fn is_fatal(&self) -> bool {
        self.0.fatal
    }

    pub fn fatal(mut self) -> Self {
        self.0.fatal = true;
        self
    }

    /// This error, raised while `earlier` was in flight.
    pub fn replacing(mut self, earlier: Option<Error>) -> Self {
        self.0.fatal |= earlier.is_some_and(|earlier| earlier.is_fatal());
        self
    }

    pub fn into_inner(self) -> RunError {
        self.0.error
    }

    pub fn into_word(self) -> u64 {
        Box::into_raw(self.0) as u64
    }

    /// # Safety
    /// `word` is zero, a fixed code, or a result of [`Self::into_word`] that is not used again.
    #[inline]
    pub unsafe fn from_word(word: u64) -> Option<Self> {
        match word {
            0 => None,
            1..=code::LAST => Some(Self::fixed(word)),
            // SAFETY: the caller gives up a box that `into_word` made.
            _ => Some(Self(unsafe { Box::from_raw(word as *mut Details) })),
        }
    }
}

impl Param for Option<Error> {
    type Raw = u64;
    const WORD: Word = Word::Int;

    unsafe fn from_raw(raw: u64) -> Self {
        // SAFETY: generated code hands each error word on exactly once.
        unsafe { Error::from_word(raw) }
    }
}

impl Return for Option<Error> {
    type Raw = u64;
    const WORD: Option<Word> = Some(Word::Int);

    fn into_raw(self, _: &mut Context) -> u64 {
        self.map_or(0, Error::into_word)
    }
}

builtins! {
    fn trace(_cx, error: Option<Error>, site: u64) -> Option<Error> {
        let mut error = error?;
        if site != 0 {
            extend_trace(&mut error.0.error.trace, site as u32);
        }
        Some(error)
    }

    fn replace_error(_cx, earlier: Option<Error>, later: Option<Error>) -> Option<Error> {
        match later {
            Some(later) => Some(later.replacing(earlier)),
            None => earlier,
        }
    }

    /// Keeps the error of a `defer` that ran because a last handle went.
    fn postpone_error(cx, error: Option<Error>) {
        cx.postpone(error);
    }

    /// The postponed error if there is one, and otherwise `error`.
    fn take_postponed(cx, error: Option<Error>) -> Option<Error> {
        cx.postponed.take().or(error)
    }

    /// The message of a caught error. Fails if the error cannot be caught.
    fn catch_error(cx, error: Option<Error>) -> Result<Owned, Error> {
        let error = cx.postponed.take().or(error).unwrap_or_else(|| Error::fixed(code::HALTED));
        if error.is_fatal() || cx.is_halted() {
            return Err(error);
        }
        cx.abandon_draft();
        cx.new_text(&error.0.error.message)
    }

    fn new_error(_cx, message: &str) -> Option<Error> {
        Some(Error::new(message))
    }

    fn index_error(_cx, index: i64, len: i64) -> Option<Error> {
        Some(Error::out_of_range(index, len))
    }

    fn unset_variable_error(_cx, name: &str) -> Option<Error> {
        Some(Error::new(format!("`{name}` is used before its `let` has run, or after its release")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_trace_keeps_its_ends_and_counts_the_rest() {
        let mut trace = Vec::new();
        for site in 0..1000 {
            extend_trace(&mut trace, site);
        }
        extend_trace(&mut trace, 999);
        assert_eq!(trace.len(), MAX_TRACE_LINES);
        assert_eq!(trace[0], TraceLine::At { site: 0, times: 1 });
        assert_eq!(trace[MAX_TRACE_LINES / 2], TraceLine::Omitted(1000 - 63));
        assert_eq!(trace.last(), Some(&TraceLine::At { site: 999, times: 2 }));
    }
}
