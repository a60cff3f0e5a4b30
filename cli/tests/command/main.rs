//! The `coroj` binary, run as a user would run it.

mod files;
mod frames;
#[cfg(unix)]
mod interrupt;
mod limits;
mod opt;
mod runaways;
mod streams;
mod usage;

use std::fs;
use std::path::PathBuf;
use std::process::{self, Stdio};

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use tempfile::TempDir;

const COROJ: &str = env!("CARGO_BIN_EXE_coroj");

fn coroj(arguments: &[&str]) -> Command {
    let mut command = Command::new(COROJ);
    command.args(arguments);
    command
}

/// A `coroj` to talk to while it runs.
fn start(arguments: &[&str]) -> process::Child {
    piped(arguments).spawn().unwrap()
}

fn piped(arguments: &[&str]) -> process::Command {
    let mut command = process::Command::new(COROJ);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// A temporary folder to run in.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, contents) in files {
            fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            fs::write(folder.path(name), contents).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn coroj(&self, arguments: &[&str]) -> Assert {
        coroj(arguments).current_dir(&self.0).assert()
    }

    fn run(&self, code: &str) -> Assert {
        self.coroj(&["run", "-e", code])
    }

    /// Runs a shell script in which `run` runs `code`.
    #[cfg(unix)]
    fn shell(&self, script: &str, code: &str) -> Assert {
        let script = format!(r#"run() {{ "$COROJ" run -e "$CODE"; }}; {script}"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).envs([("COROJ", COROJ), ("CODE", code)]);
        shell.current_dir(&self.0).assert()
    }
}
