//! The `coroj` command. It uses only the public API of the `coroj` crate.

#![forbid(unsafe_code)]

mod arguments;
mod frames;
mod opt;
mod report;
mod run;
mod watchdog;

use std::io::{self, Write};
use std::process::{self, ExitCode};
use std::thread;

use clap::Parser;

use arguments::{Cli, Command, EmitArguments};
use report::Failure;

/// Reserved, and only touched as deep as a program recurses.
const STACK_SIZE: usize = 256 << 20;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(|| {
        process::exit(execute(command).unwrap_or_else(|failure| failure.report()));
    });
    match worker {
        // The worker ends the process, so it can only be joined if it panicked.
        Ok(worker) => drop(worker.join()),
        Err(error) => report::error(format!("cannot reserve a stack: {error}")),
    }
    ExitCode::FAILURE
}

/// The result is the exit status.
fn execute(command: Command) -> Result<i32, Failure> {
    match command {
        Command::Run(arguments) => return run::run(arguments),
        Command::Check(program) => coroj::check(&program.read()?)?,
        Command::Frames(arguments) => print(&frames::render(arguments)?)?,
        Command::Emit(arguments) => emit(arguments)?,
        Command::Opt(arguments) => print(&opt::opt(&arguments)?)?,
    }
    Ok(0)
}

fn emit(arguments: EmitArguments) -> Result<(), Failure> {
    let source = arguments.program.read()?;
    let (stage, options) = (arguments.stage.into(), arguments.compiler.options());
    print(&match arguments.target {
        Some(target) => coroj::emit_for(&target, &source, stage, &options)?,
        None => coroj::emit(&source, stage, &options)?,
    })
}

fn print(text: &str) -> Result<(), Failure> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::Output(error)),
        _ => Ok(()),
    }
}
