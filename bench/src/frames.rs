//! The peers' frame sizes for the coroutines in `workloads/frames`, which each peer prints itself.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::contestant::{Peer, build_cpp, build_rust};
use crate::workload;

/// The name of each coroutine, and the bytes of one instance with its children.
pub type Sizes = Vec<(String, u32)>;

/// A peer's program, in each way that it is built.
pub struct Builds(Vec<PathBuf>);

pub fn source(extension: &str) -> PathBuf {
    workload::folder().join("frames/frames").with_extension(extension)
}

impl Builds {
    /// `None` if clang is not installed.
    pub fn clang(cache: &Path) -> Result<Option<Self>> {
        let Some(version) = Peer::Clang.version() else { return Ok(None) };
        let build = |name, flags| {
            build_cpp(Peer::Clang, &version, flags, &source("cpp"), cache.join("clang").join(name))
        };
        Ok(Some(Self(vec![
            build("frames", &["-DFRAME_SIZES"])?,
            build("frames_no_elide", &["-DFRAME_SIZES", "-DNO_ELIDE"])?,
        ])))
    }

    /// `None` if rustc is not installed.
    pub fn rustc(cache: &Path) -> Result<Option<Self>> {
        let build = |_| Ok(Self(vec![build_rust("frames", &cache.join("rust"))?]));
        Peer::Rust.version().map(build).transpose()
    }

    /// Runs each build, and keeps the least size of each coroutine.
    pub fn sizes(&self) -> Result<Sizes> {
        let mut least = run(&self.0[0])?;
        for other in &self.0[1..] {
            for ((_, least), (_, size)) in least.iter_mut().zip(run(other)?) {
                *least = size.min(*least);
            }
        }
        Ok(least)
    }
}

fn run(program: &Path) -> Result<Sizes> {
    let output = Command::new(program).arg("37").env("FRAME_SIZES", "1").output()?;
    ensure!(output.status.success(), "{} failed ({})", program.display(), output.status);
    let size = |line| parse(line).with_context(|| format!("no size in `{line}`"));
    str::from_utf8(&output.stdout)?.lines().map(size).collect()
}

/// Reads `NAME CHECKSUM: SIZE bytes`.
fn parse(line: &str) -> Option<(String, u32)> {
    match line.split(' ').collect::<Vec<_>>()[..] {
        [name, _, size, "bytes"] => Some((name.to_owned(), size.parse().ok()?)),
        _ => None,
    }
}
