//! Programs that would never end, or would take all memory. Each folder is for one limit.

use std::fs;
use std::path::Path;
use std::time::Duration;

use predicates::str::starts_with;

use crate::coroj;

/// Only there to turn a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

fn each_ends_with(folder: &str, options: &[&str], message: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/runaways").join(folder);
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let assert = coroj(&["run"]).args(options).arg(&path).timeout(PATIENCE).assert();
        let assert = assert.append_context("program", path.display().to_string());
        assert.code(1).stderr(starts_with(format!("error: {message}\n")));
    }
}

#[test]
fn the_time_limit_holds() {
    each_ends_with("time", &["--timeout", "0.1"], "the time limit was exceeded");
}

#[test]
fn the_memory_limit_holds() {
    each_ends_with("memory", &["--max-memory", "8M"], "the memory limit was exceeded");
}

#[test]
fn the_stack_limit_holds() {
    each_ends_with("stack", &[], "stack overflow");
}
