//! Runs a Coro program in this process, through the public API, and records what it did.

#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{panic, thread};

use coroj::{Halt, Instance, Options, RunError, Settings, Source, Stats, System};

/// As in the command.
const STACK_SIZE: usize = 256 << 20;
/// Only there to turn a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

/// What a user of the command would see.
#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// Counted if the program ended normally.
    pub stats: Option<Stats>,
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this is in the workspace")
}

pub const CONFORMANCE_AND_EXAMPLES: [&str; 2] = ["tests/conformance/**/*.coro", "examples/*.coro"];

/// What matches a glob, relative to the workspace. It leaves out files that are only there to be used.
pub fn paths(pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&workspace().to_string_lossy()));
    let paths = glob::glob(&pattern).expect("the pattern is valid").map(Result::unwrap);
    let paths =
        paths.filter(|path| !path.file_name().unwrap().to_string_lossy().starts_with("mod_"));
    paths.map(|path| path.strip_prefix(workspace()).unwrap().to_owned())
}

/// Compiles and runs `source`, capturing what would go to the writers in `settings`.
pub fn run(source: &Source, options: &Options, settings: Settings) -> Outcome {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_SIZE);
        let worker = worker.spawn_scoped(scope, || run_here(source, options, settings));
        let joined = worker.expect("a thread can be started").join();
        joined.unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

fn run_here(source: &Source, options: &Options, settings: Settings) -> Outcome {
    let program = match coroj::compile(source, options) {
        Ok(program) => program,
        Err(error) => {
            let stderr = error.render(false);
            return Outcome { status: 2, stdout: String::new(), stderr, stats: None };
        }
    };
    let (output, errors) = (Capture::default(), Capture::default());
    let system = System {
        output: Box::new(output.clone()),
        errors: Box::new(errors.clone()),
        ..settings.system
    };
    let mut instance = program.instantiate(Settings { system, ..settings });
    let result = run_patiently(&mut instance);
    let stats = result.is_ok().then(|| instance.stats());
    let (status, report) = match result {
        Ok(()) => (0, String::new()),
        Err(error) => match error.halt() {
            Some(Halt::Exit(status)) => (status, String::new()),
            _ => (1, error.render(false)),
        },
    };
    Outcome { status, stdout: output.text(), stderr: errors.text() + &report, stats }
}

fn run_patiently(instance: &mut Instance) -> Result<(), RunError> {
    let (_running, finished) = mpsc::channel::<()>();
    let interrupter = instance.interrupter();
    thread::spawn(move || {
        if finished.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            interrupter.halt(Halt::Timeout);
        }
    });
    instance.run()
}

#[derive(Clone, Default)]
struct Capture(Arc<Mutex<Vec<u8>>>);

impl Capture {
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap()).into_owned()
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
