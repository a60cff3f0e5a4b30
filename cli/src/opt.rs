//! `coroj opt`: passes on IR text.

use std::path::PathBuf;

use clap::Args;

use crate::arguments::read_file;
use crate::report::Failure;

#[derive(Args)]
#[command(after_help = list_passes())]
pub struct OptArguments {
    /// The IR, as `coroj emit` prints it, or `-` for standard input
    file: PathBuf,
    /// The passes to run, in order. Without any, the IR is only verified and printed
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
}

fn list_passes() -> String {
    let rows = coroj::PASSES.iter().map(|pass| format!("\n  {:<20}{}", pass.name, pass.summary));
    format!("Passes:{}", rows.collect::<String>())
}

pub fn opt(arguments: &OptArguments) -> Result<String, Failure> {
    coroj::run_passes(&read_file(&arguments.file)?, &arguments.passes)
        .map_err(|error| Failure::Usage(error.to_string()))
}
