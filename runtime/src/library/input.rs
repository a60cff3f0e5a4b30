//! Standard input and files, read a line at a time. The prelude refers to each by a number.

use std::io::{self, BufRead, BufReader, Read};

use super::files::{BLOCK_SIZE, encoding_error, read_error};
use super::strings::without_line_end;
use super::system::not_granted;
use crate::builtin::Owned;
use crate::context::Context;
use crate::error::Error;

const STDIN: u64 = 0;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Inputs {
    /// Until it is first used.
    stdin: Option<Box<dyn Read + Send>>,
    /// By number. Standard input stays open, so that every generator over it shares one buffer.
    open: Vec<Option<Input>>,
}

struct Input {
    /// As an error shows it.
    name: String,
    reader: BufReader<Box<dyn Read + Send>>,
    /// The latest line, with its ending.
    line: Vec<u8>,
    line_number: u64,
}

impl Inputs {
    pub fn new(stdin: Option<Box<dyn Read + Send>>) -> Self {
        Self { stdin, open: vec![None] }
    }

    fn get(&mut self, number: u64) -> Result<&mut Input, Error> {
        let input = self.open.get_mut(number as usize).and_then(Option::as_mut);
        input.ok_or_else(|| Error::new("the file is closed"))
    }

    fn add(&mut self, input: Input) -> u64 {
        let unused = (1..self.open.len()).find(|&number| self.open[number].is_none());
        let number = unused.unwrap_or_else(|| {
            self.open.push(None);
            self.open.len() - 1
        });
        self.open[number] = Some(input);
        number as u64
    }
}

impl Input {
    fn new(name: String, source: Box<dyn Read + Send>) -> Self {
        let reader = BufReader::with_capacity(BLOCK_SIZE, source);
        Self { name, reader, line: Vec::new(), line_number: 0 }
    }

    /// Moves what is buffered of the line into it, and says whether that finished it.
    fn continue_line(&mut self) -> bool {
        let buffered = self.reader.buffer();
        let line_feed = memchr::memchr(b'\n', buffered);
        let len = line_feed.map_or(buffered.len(), |position| position + 1);
        self.line.extend_from_slice(&buffered[..len]);
        self.reader.consume(len);
        line_feed.is_some()
    }

    /// Waits for more input, and says whether there is any.
    fn refill(&mut self) -> Result<bool, Error> {
        loop {
            match self.reader.fill_buf() {
                Ok(buffered) => return Ok(!buffered.is_empty()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(read_error(&self.name, error)),
            }
        }
    }
}

impl Context {
    fn input(&mut self, number: u64) -> Result<&mut Input, Error> {
        self.library.inputs.get(number)
    }
}

builtins! {
    fn open_stdin(cx) -> Result<u64, Error> {
        let Inputs { stdin, open } = &mut cx.library.inputs;
        if open[STDIN as usize].is_none() {
            let source = stdin.take().ok_or_else(|| not_granted("standard input"))?;
            open[STDIN as usize] = Some(Input::new("standard input".into(), source));
        }
        Ok(STDIN)
    }

    fn open_input(cx, path: &str) -> Result<u64, Error> {
        let (name, file) = cx.open_file(path)?;
        cx.check_room(BLOCK_SIZE)?;
        cx.heap.charge(BLOCK_SIZE);
        Ok(cx.library.inputs.add(Input::new(name, Box::new(file))))
    }

    fn close_input(cx, number: u64) {
        if cx.library.inputs.open.get_mut(number as usize).and_then(Option::take).is_some() {
            cx.heap.refund(BLOCK_SIZE);
        }
    }

    /// Reads the next line, which `read_line` then gives.
    fn has_line(cx, number: u64) -> Result<bool, Error> {
        let mut input = cx.input(number)?;
        input.line.clear();
        input.line.shrink_to(BLOCK_SIZE);
        while !input.continue_line() {
            let len = input.line.len();
            cx.check_room(len)?;
            cx.prepare_to_wait()?;
            input = cx.library.inputs.get(number)?;
            if !cx.interrupter.blocking(|| input.refill())? {
                break;
            }
        }
        if input.line_number == 0 && input.line.starts_with(BYTE_ORDER_MARK) {
            input.line.drain(..BYTE_ORDER_MARK.len());
        }
        input.line_number += 1;
        Ok(!input.line.is_empty())
    }

    fn read_line(cx, number: u64) -> Result<Owned, Error> {
        let input = cx.input(number)?;
        let bytes = std::mem::take(&mut input.line);
        let Ok(line) = str::from_utf8(&bytes) else {
            return Err(encoding_error(&input.name, input.line_number));
        };
        let line = cx.new_text(without_line_end(line));
        cx.input(number)?.line = bytes;
        line
    }
}
