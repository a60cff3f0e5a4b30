//! Standard output, which is buffered, and standard error, which is not.

use std::io::{self, Write};

use crate::context::Context;
use crate::error::{Error, Halt};

const BUFFER_SIZE: usize = 32 << 10;

/// Not a `BufWriter`, which would retry a failed write and allocate its buffer for every instance.
pub(super) struct Output {
    pending: Vec<u8>,
    flush_each_line: bool,
    output: Box<dyn Write + Send>,
    errors: Box<dyn Write + Send>,
}

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Output,
    Errors,
}

fn send(writer: &mut dyn Write, bytes: &[u8]) -> io::Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    writer.write_all(bytes)?;
    writer.flush()
}

impl Output {
    pub fn new(
        output: Box<dyn Write + Send>,
        errors: Box<dyn Write + Send>,
        flush_each_line: bool,
    ) -> Self {
        Self { pending: Vec::new(), flush_each_line, output, errors }
    }

    fn flush(&mut self) -> io::Result<()> {
        let sent = send(&mut self.output, &self.pending);
        self.pending.clear();
        sent
    }

    fn write(&mut self, stream: Stream, text: &str) -> io::Result<()> {
        if let Stream::Errors = stream {
            return self.flush().and(send(&mut self.errors, text.as_bytes()));
        }
        if self.pending.len() + text.len() > BUFFER_SIZE {
            self.flush()?;
            if text.len() > BUFFER_SIZE {
                return send(&mut self.output, text.as_bytes());
            }
        }
        self.pending.extend_from_slice(text.as_bytes());
        if self.flush_each_line && text.contains('\n') { self.flush() } else { Ok(()) }
    }
}

impl Context {
    /// Works after a halt too, so that what the program has written is kept.
    pub fn flush_output(&mut self) -> Result<(), Error> {
        self.library.output.flush().map_err(|error| self.output_error(&error))
    }

    pub(super) fn write_to(&mut self, stream: Stream, text: &str) -> Result<(), Error> {
        self.check_halt()?;
        self.library.output.write(stream, text).map_err(|error| self.output_error(&error))
    }

    #[cold]
    fn output_error(&mut self, error: &io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::BrokenPipe => self.halt(Halt::OutputClosed),
            _ => Error::new(format!("cannot write the output: {error}")),
        }
    }
}

builtins! {
    fn write_text(cx) -> Result<(), Error> {
        cx.use_draft(|cx, text| cx.write_to(Stream::Output, text))
    }

    fn print_text(cx) -> Result<(), Error> {
        cx.append("\n");
        write_text(cx)
    }

    fn eprint_text(cx) -> Result<(), Error> {
        cx.append("\n");
        cx.use_draft(|cx, text| cx.write_to(Stream::Errors, text))
    }
}
