//! What a host grants a program, and the builtins for its arguments and `exit`.

use std::io::{self, IsTerminal, Read, Write};

use crate::builtin::Owned;
use crate::error::{Error, Halt};

/// What a program may reach outside its instance. The default is the process's standard output and
/// standard error, and nothing else.
pub struct System {
    /// The result of `args()`.
    pub arguments: Vec<String>,
    /// Where `print` and `write` go. The instance does the buffering.
    pub output: Box<dyn Write + Send>,
    /// Whether each finished line of `output` is sent at once, as a terminal needs.
    pub flush_each_line: bool,
    /// Where `eprint` goes.
    pub errors: Box<dyn Write + Send>,
    /// What `stdin_lines` reads; without it, that function raises an error.
    pub input: Option<Box<dyn Read + Send>>,
    /// Grants `read_lines`, `read_file` and `write_file`, on any path that the process can reach.
    pub allow_files: bool,
    /// Grants `exit`, which stops the instance with [`Halt::Exit`] and leaves the process running.
    pub allow_exit: bool,
}

impl Default for System {
    fn default() -> Self {
        Self {
            arguments: Vec::new(),
            output: Box::new(io::stdout()),
            flush_each_line: io::stdout().is_terminal(),
            errors: Box::new(io::stderr()),
            input: None,
            allow_files: false,
            allow_exit: false,
        }
    }
}

impl System {
    /// Grants everything, as a command would.
    pub fn unrestricted(arguments: Vec<String>) -> Self {
        let input: Box<dyn Read + Send> = Box::new(io::stdin());
        Self {
            arguments,
            input: Some(input),
            allow_files: true,
            allow_exit: true,
            ..Self::default()
        }
    }
}

pub(super) fn not_granted(what: &str) -> Error {
    Error::new(format!("this program is not allowed to use {what}"))
}

builtins! {
    fn arg_count(cx) -> u64 {
        cx.library.arguments.len() as u64
    }

    fn arg(cx, index: u64) -> Result<Owned, Error> {
        let argument = cx.library.arguments.get(index as usize).cloned().unwrap_or_default();
        cx.new_text(&argument)
    }

    /// Always fails.
    fn exit(cx, status: i64) -> Result<(), Error> {
        if !cx.library.allow_exit {
            return Err(not_granted("`exit`"));
        }
        let status = i32::try_from(status)
            .map_err(|_| Error::new(format!("{status} is out of range for an exit status")))?;
        // After the halt, a failure to write could no longer be reported.
        cx.flush_output()?;
        Err(cx.halt(Halt::Exit(status)))
    }
}
