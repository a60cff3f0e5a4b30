//! The builtins behind the prelude's strings, numbers, formatting and input and output.

use crate::builtin::Builtin;
use crate::context::Context;
use crate::error::Error;

pub(crate) static TABLES: &[&[Builtin]] = &[];

/// What a program may reach outside its instance.
#[derive(Default)]
pub struct System {}

pub(crate) struct Library {}

impl Library {
    pub fn new(_system: System) -> Self {
        Self {}
    }
}

impl Context {
    pub fn flush_output(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
