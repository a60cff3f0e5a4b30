//! What goes to standard error, and the exit status of each failure.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use coroj::{CompileError, Halt, RunError};

const RUN_ERROR: i32 = 1;
const COMPILE_OR_USAGE_ERROR: i32 = 2;
/// What a shell reports for a command that SIGINT ended.
const INTERRUPTED: i32 = 130;

pub enum Failure {
    Usage(String),
    Compile(CompileError),
    Run(RunError),
    Output(io::Error),
}

impl From<CompileError> for Failure {
    fn from(error: CompileError) -> Self {
        Self::Compile(error)
    }
}

impl Failure {
    /// Tells the user whatever they need to know, and returns the exit status.
    pub fn report(&self) -> i32 {
        match self {
            Self::Usage(message) => error(message),
            Self::Compile(error) => line(error.render(wants_color()).trim_end()),
            Self::Output(cause) => error(format!("cannot write the output: {cause}")),
            Self::Run(error) => match error.halt() {
                Some(Halt::Exit(_) | Halt::OutputClosed) => {}
                _ => line(error.render(wants_color()).trim_end()),
            },
        }
        match self {
            Self::Usage(_) | Self::Compile(_) => COMPILE_OR_USAGE_ERROR,
            Self::Run(error) => error.halt().map_or(RUN_ERROR, status_after),
            Self::Output(_) => RUN_ERROR,
        }
    }
}

pub fn status_after(halt: Halt) -> i32 {
    match halt {
        Halt::Exit(status) => status,
        Halt::OutputClosed => 0,
        Halt::Interrupted => INTERRUPTED,
        Halt::Timeout | Halt::OutOfMemory | Halt::StackOverflow => RUN_ERROR,
    }
}

fn wants_color() -> bool {
    io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn error(message: impl Display) {
    line(&format!("error: {message}"));
}

/// Unlike `eprintln!`, it does not panic if standard error is closed.
pub fn line(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
