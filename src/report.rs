//! Errors, and how they are shown.

use std::fmt::{self, Write};
use std::sync::Arc;

use coroj_lang::{Diagnostic, Sources, Span, tree};
use coroj_lower::Position;
use coroj_runtime::{Failure, Halt, TraceLine};

/// A deadlock among more tasks than this shows only the first.
const MAX_WAITING_TASKS_SHOWN: usize = 20;

/// Everything that is wrong with a program.
pub struct CompileError(Box<Cause>);

enum Cause {
    Source(Sources, Vec<Diagnostic>),
    Backend(coroj_jit::Error),
}

impl CompileError {
    pub(crate) fn in_source(sources: Sources, diagnostics: Vec<Diagnostic>) -> Self {
        Self(Box::new(Cause::Source(sources, diagnostics)))
    }

    /// Each error with its source line, with terminal colours if `color` is set.
    pub fn render(&self, color: bool) -> String {
        match &*self.0 {
            Cause::Source(sources, diagnostics) => {
                let render = |diagnostic: &Diagnostic| {
                    diagnostic.render(sources, color).trim_end().to_owned() + "\n"
                };
                diagnostics.iter().map(render).collect::<Vec<_>>().join("\n")
            }
            Cause::Backend(error) => format!("error: {error}\n"),
        }
    }
}

impl From<coroj_jit::Error> for CompileError {
    fn from(error: coroj_jit::Error) -> Self {
        Self(Box::new(Cause::Backend(error)))
    }
}

/// What turns the sites in a trace back into text.
pub(crate) struct SourceMap {
    sources: Sources,
    function_names: Vec<String>,
    positions: Vec<Option<Position>>,
}

impl SourceMap {
    pub fn new(sources: Sources, tree: tree::Program, positions: Vec<Option<Position>>) -> Self {
        let function_names =
            tree.functions.into_iter().map(|(_, function)| function.name).collect();
        Self { sources, function_names, positions }
    }

    fn position(&self, line: &TraceLine) -> Option<Position> {
        match *line {
            TraceLine::At { site, .. } => *self.positions.get(site as usize)?,
            TraceLine::Omitted(_) => None,
        }
    }

    fn place(&self, span: Span) -> String {
        let location = self.sources.location(span);
        format!("{}:{}:{}", self.sources.name(span.file), location.line, location.column)
    }

    fn write_trace(&self, out: &mut String, trace: &[TraceLine]) -> fmt::Result {
        for line in trace {
            match (*line, self.position(line)) {
                (TraceLine::Omitted(count), _) => writeln!(out, "  ... {count} more")?,
                (TraceLine::At { times, .. }, Some(Position { span, function })) => {
                    let repeats =
                        if times > 1 { format!(" ({times} times)") } else { String::new() };
                    writeln!(
                        out,
                        "  in {} at {}{repeats}",
                        self.function_names[function.as_u32() as usize],
                        self.place(span)
                    )?;
                }
                (TraceLine::At { .. }, None) => {}
            }
        }
        Ok(())
    }

    /// The message, with the source line of the innermost place in `trace`.
    fn headline(&self, message: &str, trace: &[TraceLine], color: bool) -> String {
        match trace.iter().find_map(|line| self.position(line)) {
            Some(position) => {
                Diagnostic::new(position.span, message)
                    .render(&self.sources, color)
                    .trim_end()
                    .to_owned()
                    + "\n"
            }
            None => format!("error: {message}\n"),
        }
    }
}

/// Why a run did not end normally.
pub struct RunError {
    pub(crate) failure: Failure,
    pub(crate) map: Arc<SourceMap>,
}

impl RunError {
    /// Why the run was stopped, if it was rather than failing. `exit` counts as a stop.
    pub fn halt(&self) -> Option<Halt> {
        match self.failure {
            Failure::Halted(halt, _) => Some(halt),
            _ => None,
        }
    }

    /// The message, its source line and its trace, with terminal colours if `color` is set.
    pub fn render(&self, color: bool) -> String {
        let mut out = String::new();
        self.write(&mut out, color).expect("writing to a string cannot fail");
        out
    }

    fn write(&self, out: &mut String, color: bool) -> fmt::Result {
        let (message, trace) = match &self.failure {
            Failure::Error(error) => (error.message.clone(), &error.trace),
            Failure::Halted(halt, trace) => (halt.to_string(), trace),
            Failure::Deadlock(tasks) => {
                *out += &self.map.headline(
                    "deadlock: every task is waiting, and none can be woken",
                    &tasks[0],
                    color,
                );
                for (index, trace) in tasks.iter().enumerate().take(MAX_WAITING_TASKS_SHOWN) {
                    let waiter = if index == 0 { "the top level" } else { "a task" };
                    let is_placed = trace.iter().any(|line| self.map.position(line).is_some());
                    let place = if is_placed { "" } else { " in a function of the library" };
                    writeln!(out, "{waiter} waits{place}")?;
                    self.map.write_trace(out, trace)?;
                }
                if tasks.len() > MAX_WAITING_TASKS_SHOWN {
                    writeln!(out, "and {} more tasks", tasks.len() - MAX_WAITING_TASKS_SHOWN)?;
                }
                return Ok(());
            }
        };
        *out += &self.map.headline(&message, trace, color);
        self.map.write_trace(out, trace)
    }
}

macro_rules! display_by_rendering {
    ($($error:ty),*) => {$(
        impl fmt::Display for $error {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(self.render(false).trim_end())
            }
        }

        impl fmt::Debug for $error {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl std::error::Error for $error {}
    )*};
}

display_by_rendering!(CompileError, RunError);
