//! coroj and its peers: how each is built, and the command that runs a workload with it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::workload::{self, Workload};

/// A program and its first arguments; the size of the run goes after them.
pub type CommandLine = Vec<OsString>;

#[derive(Clone, Copy, PartialEq, Eq, Debug, ValueEnum)]
pub enum Peer {
    /// C++ with clang and the default allocator
    Clang,
    /// C++ with clang and pooled frames
    ClangPool,
    /// C++ with g++ and pooled frames
    GccPool,
    Luajit,
    Node,
    /// Rust with Tokio, for the async workloads only
    Rust,
}

#[derive(Clone, Debug)]
pub enum Contestant {
    /// The `coroj` executable at this path.
    Coroj(PathBuf),
    /// A peer, and what its tool says its version is.
    Peer(Peer, String),
}

impl Peer {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no peer is hidden").get_name().to_owned()
    }

    /// The compiler or interpreter that must be installed.
    pub fn tool(self) -> &'static str {
        match self {
            Peer::Clang | Peer::ClangPool => "clang++-22",
            Peer::GccPool => "g++",
            Peer::Luajit => "luajit",
            Peer::Node => "node",
            Peer::Rust => "rustc",
        }
    }

    /// The first line of the tool's version, if it is installed.
    pub fn version(self) -> Option<String> {
        let flag = if self == Peer::Luajit { "-v" } else { "--version" };
        let text = output_of(Command::new(self.tool()).arg(flag)).ok()?;
        text.lines().next().map(str::to_owned)
    }

    fn extension(self) -> &'static str {
        match self {
            Peer::Clang | Peer::ClangPool | Peer::GccPool => "cpp",
            Peer::Luajit => "lua",
            Peer::Node => "js",
            Peer::Rust => "rs",
        }
    }
}

impl Contestant {
    pub fn name(&self) -> String {
        match self {
            Contestant::Coroj(_) => "coroj".to_owned(),
            Contestant::Peer(peer, _) => peer.name(),
        }
    }

    /// Whether this contestant may run at a workload's `script_n`.
    pub fn is_scripting_peer(&self) -> bool {
        matches!(self, Contestant::Peer(Peer::Luajit | Peer::Node, _))
    }

    /// Builds `workload` under `cache` if need be. `None` if it is not written in this language.
    pub fn prepare(&self, workload: &Workload, cache: &Path) -> Option<Result<CommandLine>> {
        let (peer, version) = match self {
            Contestant::Coroj(coroj) => {
                return Some(Ok(vec![coroj.into(), "run".into(), workload.source("coro")?.into()]));
            }
            Contestant::Peer(peer, version) => (*peer, version),
        };
        let source = workload.source(peer.extension())?;
        let cache = cache.join(peer.name());
        let run = |executable: PathBuf| vec![executable.into()];
        Some(match peer {
            Peer::Luajit => Ok(vec![peer.tool().into(), source.into()]),
            // The sieve resumes generators thousands deep.
            Peer::Node => Ok(vec![peer.tool().into(), "--stack-size=6000".into(), source.into()]),
            Peer::Rust => build_rust(&workload.name, &cache).map(run),
            Peer::Clang | Peer::ClangPool | Peer::GccPool => {
                let flags: &[_] = if peer == Peer::Clang { &[] } else { &["-DPOOL"] };
                build_cpp(peer, version, flags, &source, cache.join(&workload.name)).map(run)
            }
        })
    }
}

/// Builds the release `coroj`, and gives its path.
pub fn build_coroj() -> Result<PathBuf> {
    let arguments = ["build", "--release", "--package", "coroj-cli", "--bin", "coroj"];
    output_of(cargo().args(arguments)).context("cannot build coroj")?;
    Ok(target_folder()?.join("release/coroj"))
}

/// Where Cargo puts this workspace's builds.
pub fn target_folder() -> Result<PathBuf> {
    let metadata = output_of(cargo().args(["metadata", "--no-deps", "--format-version", "1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let folder = metadata["target_directory"].as_str().context("Cargo names no target folder")?;
    Ok(folder.into())
}

pub(crate) fn build_cpp(
    peer: Peer,
    version: &str,
    flags: &[&str],
    source: &Path,
    executable: PathBuf,
) -> Result<PathBuf> {
    let mut compile = Command::new(peer.tool());
    compile.args(["-std=c++20", "-O3", "-march=native"]);
    compile.args(flags);
    compile.arg(source).arg("-o").arg(&executable);

    // A build is reused when everything that went into it is the same.
    let header = workload::folder().join("common/coro.hpp");
    let inputs = [
        version,
        &format!("{compile:?}"),
        &fs::read_to_string(source)?,
        &fs::read_to_string(header)?,
    ]
    .join("\n");
    let record = executable.with_extension("inputs");
    if !executable.exists() || !fs::read_to_string(&record).is_ok_and(|built| built == inputs) {
        eprintln!("building {}", executable.display());
        fs::create_dir_all(executable.parent().context("the cache has no folder")?)?;
        output_of(&mut compile)?;
        fs::write(record, inputs)?;
    }
    Ok(executable)
}

pub(crate) fn build_rust(name: &str, cache: &Path) -> Result<PathBuf> {
    let mut build = cargo();
    build.args(["build", "--quiet", "--release", "--bin", name]);
    build.arg("--manifest-path").arg(workload::folder().join("Cargo.toml"));
    build.arg("--target-dir").arg(cache).env("RUSTFLAGS", "-C target-cpu=native");
    output_of(&mut build)?;
    Ok(cache.join("release").join(name))
}

fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // A relative target folder would otherwise move with the working directory.
    if let Some(Ok(target)) = std::env::var_os("CARGO_TARGET_DIR").map(std::path::absolute) {
        cargo.env("CARGO_TARGET_DIR", target);
    }
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo
}

/// Runs a tool, letting its messages through, and gives its standard output.
fn output_of(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let tool = command.get_program().display();
    let output = output.with_context(|| format!("cannot start {tool}"))?;
    ensure!(output.status.success(), "{tool} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
