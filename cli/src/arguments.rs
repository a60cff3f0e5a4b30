//! The command line, and reading the program that it names.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use coroj::{CROSS_TARGETS, Lowering, MAX_MEMORY_LIMIT, Options, Source, Stage};

use crate::frames::FramesArguments;
use crate::opt::OptArguments;
use crate::report::Failure;

/// Compiles and runs Coro, a statically typed scripting language with native-speed coroutines.
#[derive(Parser)]
#[command(name = "coroj", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile a program and run it
    #[command(override_usage = "coroj run [OPTIONS] <FILE> [ARGS]...\n       \
                                coroj run [OPTIONS] -e <CODE> [ARGS]...")]
    Run(RunArguments),
    /// Report every compile error, and run nothing
    Check(Program),
    /// Draw each coroutine's frame, and say where its instances live
    Frames(FramesArguments),
    /// Print one stage of a program's compilation
    Emit(EmitArguments),
    /// Run passes on IR text, and print the result
    Opt(OptArguments),
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub compiler: CompilerArguments,
    /// Jump the clock to the next timer when every task waits
    #[arg(long)]
    pub virtual_time: bool,
    /// Stop the program after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    /// Stop the program if it needs more memory than this, such as 64M or 2G
    #[arg(long, value_name = "BYTES", value_parser = parse_memory_limit)]
    pub max_memory: Option<usize>,
    /// End standard error with a line of JSON about time and memory
    #[arg(long)]
    pub stats: bool,

    // The program and its arguments are one list, so that nothing after it is read as an option.
    /// The program itself, then its arguments
    #[arg(short = 'e', value_name = "CODE", num_args = 1.., allow_hyphen_values = true)]
    code: Vec<OsString>,
    /// The program's file, or `-` for standard input, then its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "code", conflicts_with = "code")]
    file: Vec<OsString>,
}

#[derive(Args)]
pub struct EmitArguments {
    /// What to print
    #[arg(long)]
    pub stage: StageName,
    /// Compile for another machine, in a coroj built with the `cross` feature
    #[arg(long, value_name = "TRIPLE", value_parser = CROSS_TARGETS)]
    pub target: Option<String>,
    #[command(flatten)]
    pub compiler: CompilerArguments,
    #[command(flatten)]
    pub program: Program,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Program {
    /// The program itself
    #[arg(short = 'e', allow_hyphen_values = true)]
    code: Option<String>,
    /// The program's file, or `-` for standard input
    file: Option<PathBuf>,
}

#[derive(Args)]
pub struct CompilerArguments {
    /// -O0 turns optimisation off; the program behaves the same
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0"])]
    level: Option<String>,
    /// Verify the IR after every pass, and run on a heap that catches misuse
    #[arg(long, hide = true)]
    verify: bool,
    /// Split every coroutine in one way
    #[arg(long, hide = true)]
    lowering: Option<LoweringName>,
    /// Leave every coroutine its frame, elided where it can be
    #[arg(long, hide = true)]
    no_fusion: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum StageName {
    /// The syntax tree
    Ast,
    /// The IR, as first built
    Ir,
    /// The IR after optimisation
    Opt,
    /// The IR once coroutines have become plain functions
    Split,
    /// Cranelift's IR
    Clif,
    /// Machine code
    Asm,
}

#[derive(Clone, Copy, ValueEnum)]
enum LoweringName {
    Switch,
    Continuation,
    Once,
}

impl From<StageName> for Stage {
    fn from(name: StageName) -> Self {
        match name {
            StageName::Ast => Self::Ast,
            StageName::Ir => Self::Ir,
            StageName::Opt => Self::Opt,
            StageName::Split => Self::Split,
            StageName::Clif => Self::Clif,
            StageName::Asm => Self::Asm,
        }
    }
}

impl CompilerArguments {
    pub fn options(&self) -> Options {
        let lowering = self.lowering.map(|name| match name {
            LoweringName::Switch => Lowering::Switch,
            LoweringName::Continuation => Lowering::Continuation,
            LoweringName::Once => Lowering::Once,
        });
        Options {
            optimize: self.level.is_none(),
            fuse: !self.no_fusion,
            check_heap: self.verify,
            verify: self.verify,
            lowering,
            ..Options::default()
        }
    }
}

impl RunArguments {
    /// The program, and the arguments that it is given.
    pub fn program(&self) -> Result<(Program, Vec<String>), Failure> {
        let program = Program {
            code: self.code.first().map(text).transpose()?,
            file: self.file.first().map(PathBuf::from),
        };
        let arguments = self.code.iter().chain(&self.file).skip(1).map(text);
        Ok((program, arguments.collect::<Result<_, _>>()?))
    }
}

impl Program {
    pub fn read(self) -> Result<Source, Failure> {
        match self.file {
            None => Ok(Source::new("<code>".to_owned(), self.code.unwrap_or_default())),
            Some(path) => read_file(&path),
        }
    }
}

/// `-` is standard input.
pub fn read_file(path: &Path) -> Result<Source, Failure> {
    let unreadable = |name: &str, error| Failure::Usage(format!("cannot read {name}: {error}"));
    if path == Path::new("-") {
        let text = io::read_to_string(io::stdin());
        return Ok(Source::new(
            "<stdin>",
            text.map_err(|error| unreadable("standard input", error))?,
        ));
    }
    Source::read(path).map_err(|error| unreadable(&format!("`{}`", path.display()), error))
}

fn text(argument: &OsString) -> Result<String, Failure> {
    let not_text = |bytes| Failure::Usage(format!("the argument {bytes:?} is not valid UTF-8"));
    argument.clone().into_string().map_err(not_text)
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|time| !time.is_zero()).ok_or("expected a positive number, such as 10 or 0.5")
}

fn parse_memory_limit(text: &str) -> Result<usize, String> {
    match parse_size::Config::new().with_binary().parse_size(text).map(usize::try_from) {
        Ok(Ok(bytes @ 1..=MAX_MEMORY_LIMIT)) => Ok(bytes),
        _ => Err(format!("expected a size such as 64M or 2G, up to {}G", MAX_MEMORY_LIMIT >> 30)),
    }
}
