//! The command line, where programs come from, and exit statuses.

use predicates::prelude::*;
use predicates::str::contains;

use crate::{Folder, coroj};

const SHOW_ARGUMENTS: &str = "print(args());";

#[test]
fn version_names_the_command() {
    let expected = concat!("coroj ", env!("CARGO_PKG_VERSION"), "\n");
    coroj(&["--version"]).assert().success().stdout(expected);
}

#[test]
fn a_mistake_on_the_command_line_is_named_and_runs_nothing() {
    let mistakes: [(&[&str], &str); 10] = [
        (&["run"], "<FILE>"),
        (&["chek", "-"], "'check'"),
        (&["check"], "FILE"),
        (&["run", "--fast", "-"], "--fast"),
        (&["run", "-O9", "-"], "'9'"),
        (&["run", "--timeout", "soon", "-"], "positive number"),
        (&["run", "--timeout=-1", "-"], "positive number"),
        (&["run", "--max-memory", "lots", "-"], "64M"),
        (&["run", "--max-memory", "1T", "-"], "up to 30G"),
        (&["emit", "--stage", "llvm", "-"], "clif"),
    ];
    for (arguments, hint) in mistakes {
        coroj(arguments)
            .write_stdin("print(1);")
            .assert()
            .code(2)
            .stdout("")
            .stderr(contains(hint));
    }
}

#[test]
fn whatever_follows_the_program_is_passed_to_it() {
    let folder = Folder::with(&[("show.coro", SHOW_ARGUMENTS.as_bytes())]);
    let programs: [&[&str]; 3] = [&["show.coro"], &["-"], &["-e", SHOW_ARGUMENTS]];
    let lists: [&[&str]; 4] =
        [&[], &["--stats", "-O0", "--help", "-e"], &["--", "a b", "--"], &["", "é", "-"]];
    for program in programs {
        for arguments in lists {
            let mut command = coroj(&[&["run"], program, arguments].concat());
            command.current_dir(folder.path("")).write_stdin(SHOW_ARGUMENTS);
            command.assert().success().stdout(format!("{arguments:?}\n")).stderr("");
        }
    }
}

#[cfg(unix)]
#[test]
fn an_argument_that_is_not_text_is_a_usage_error() {
    use std::os::unix::ffi::OsStrExt;
    let mut command = coroj(&["run", "-e", SHOW_ARGUMENTS]);
    command.arg(std::ffi::OsStr::from_bytes(b"caf\xe9")).assert().code(2).stderr(contains("UTF-8"));
}

#[test]
fn a_program_runs_however_it_was_saved() {
    let text = "\u{feff}#!/usr/bin/env coroj\r\nprint(\"a\r\nb\".len());\r\n// no newline";
    Folder::with(&[("é x.coro", text.as_bytes())])
        .coroj(&["run", "é x.coro"])
        .success()
        .stdout("3\n");
    coroj(&["run", "-"]).write_stdin(text).assert().success().stdout("3\n");
    coroj(&["run", "-"]).write_stdin("").assert().success().stdout("");
}

#[test]
fn a_program_that_cannot_be_read_is_a_usage_error() {
    let folder = Folder::with(&[("latin1.coro", b"// caf\xe9"), ("folder/file", b"")]);
    for (name, cause) in
        [("latin1.coro", "UTF-8"), ("missing.coro", "No such"), ("folder", "directory")]
    {
        for command in ["run", "check"] {
            folder.coroj(&[command, name]).code(2).stderr(contains(name).and(contains(cause)));
        }
    }
    coroj(&["run", "-"]).write_stdin(*b"\xff").assert().code(2).stderr(contains("UTF-8"));
}

#[test]
fn use_looks_beside_the_file_or_else_in_the_current_folder() {
    let main = "use answer; print(answer::get());";
    let folder = Folder::with(&[
        ("app/main.coro", main.as_bytes()),
        ("app/answer.coro", b"fn get() -> int { 1 }"),
        ("answer.coro", b"fn get() -> int { 2 }"),
    ]);
    folder.coroj(&["run", "app/main.coro"]).success().stdout("1\n");
    folder.run(main).success().stdout("2\n");
}

#[test]
fn an_error_in_a_used_file_gives_its_path_from_the_current_folder() {
    let folder = Folder::with(&[
        ("app/fails.coro", b"use share;\nshare::among(0);"),
        ("app/share.coro", "\u{feff}fn among(n: int) -> int {\r\n    12 / n\r\n}".as_bytes()),
        ("app/broken.coro", b"use typo;"),
        ("app/typo.coro", b"\nlet x = nmae;"),
    ]);
    let trace = "  in share::among at app/share.coro:2:5\n  in <top level> at app/fails.coro:2:1\n";
    let failure = contains("2 |     12 / n\n").and(contains(trace));
    folder.coroj(&["run", "app/fails.coro"]).code(1).stderr(failure);
    folder.coroj(&["run", "app/broken.coro"]).code(2).stderr(contains("app/typo.coro:2:9"));
}

#[test]
fn a_compile_error_has_status_2_and_a_run_time_error_1() {
    let folder = Folder::with(&[
        ("typo.coro", b"print(1);\nprint(nmae);"),
        ("fails.coro", b"print(1);\npanic(\"no luck\");"),
    ]);
    let plain = || contains("\x1b").not();
    let typo = contains("typo.coro:2:7").and(contains("print(nmae);")).and(plain());
    folder.coroj(&["run", "typo.coro"]).code(2).stdout("").stderr(typo);
    let failure = contains("fails.coro:2:1").and(contains("no luck")).and(plain());
    folder.coroj(&["run", "fails.coro"]).code(1).stdout("1\n").stderr(failure);
}

#[test]
fn exit_sets_the_status_and_keeps_the_output() {
    coroj(&["run", "-e", "write(1); exit(42);"]).assert().code(42).stdout("1").stderr("");
}

#[test]
fn check_reports_every_error_and_runs_nothing() {
    coroj(&["check", "-e", "print(1); exit(3);"]).assert().success().stdout("").stderr("");
    let both = contains("`first`").and(contains("`second`"));
    coroj(&["check", "-e", "print(first);\nprint(second);"]).assert().code(2).stderr(both);
}

#[test]
fn emit_prints_each_stage_differently() {
    let code = "fn ones() yields int { yield 1; } for n in ones() { print(n); }";
    let emit = |options: &[&str]| {
        let assert =
            coroj(&[&["emit", "-e", code], options].concat()).assert().success().stderr("");
        assert.get_output().stdout.clone()
    };
    let mut texts = vec![Vec::new(), emit(&["--stage", "asm", "-O0"])];
    for stage in ["ast", "ir", "opt", "split", "clif", "asm"] {
        let text = emit(&["--stage", stage]);
        assert!(!texts.contains(&text), "{stage}");
        texts.push(text);
    }
}

#[test]
fn another_target_needs_the_cross_feature() {
    let target = "aarch64-apple-darwin";
    let assert = coroj(&["emit", "--stage", "asm", "--target", target, "-e", "print(1);"]).assert();
    if cfg!(feature = "cross") {
        assert.success().stdout(contains("stp fp, lr"));
    } else {
        assert.code(2).stderr(contains("--features cross"));
    }
}
