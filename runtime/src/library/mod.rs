//! The builtins behind the prelude's strings, numbers, formatting and input and output.

mod files;
mod format;
mod input;
mod lists;
mod maps;
mod numbers;
mod output;
mod pretty;
mod strings;
mod system;

use crate::builtin::Builtin;
pub use system::System;

pub(crate) static TABLES: &[&[Builtin]] = &[
    format::BUILTINS,
    output::BUILTINS,
    lists::BUILTINS,
    strings::BUILTINS,
    maps::BUILTINS,
    numbers::BUILTINS,
    system::BUILTINS,
    input::BUILTINS,
    files::BUILTINS,
];

/// The library's state in one instance.
pub(crate) struct Library {
    arguments: Vec<String>,
    allow_files: bool,
    allow_exit: bool,
    draft: format::Draft,
    output: output::Output,
    inputs: input::Inputs,
    hash_seeds: maps::Seeds,
}

impl Library {
    pub fn new(system: System) -> Self {
        Self {
            arguments: system.arguments,
            allow_files: system.allow_files,
            allow_exit: system.allow_exit,
            draft: format::Draft::default(),
            output: output::Output::new(system.output, system.errors, system.flush_each_line),
            inputs: input::Inputs::new(system.input),
            hash_seeds: maps::Seeds::default(),
        }
    }
}
