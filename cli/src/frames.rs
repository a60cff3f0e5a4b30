//! `coroj frames`.

use clap::Args;

use crate::arguments::{CompilerArguments, Program};
use crate::report::Failure;

#[derive(Args)]
pub struct FramesArguments {
    /// Print an array with an object for each coroutine
    #[arg(long)]
    json: bool,
    /// Print a picture
    #[arg(long, conflicts_with = "json")]
    svg: bool,
    #[command(flatten)]
    compiler: CompilerArguments,
    #[command(flatten)]
    program: Program,
}

pub fn render(arguments: FramesArguments) -> Result<String, Failure> {
    let report = coroj::frames::report(&arguments.program.read()?, &arguments.compiler.options())?;
    Ok(if arguments.json {
        report.to_json()
    } else if arguments.svg {
        report.to_svg()
    } else {
        report.to_string()
    })
}
