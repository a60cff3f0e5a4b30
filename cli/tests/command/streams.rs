//! Standard input, output and error, as pipes and as files.

use std::io::{Read, Write};

use assert_cmd::assert::OutputAssertExt;
use predicates::str::contains;

use crate::{Folder, coroj, start};

#[test]
fn generators_over_standard_input_share_one_position() {
    let code = "print(stdin_lines().next()); print(stdin_lines().collect());";
    let assert = coroj(&["run", "-e", code]).write_stdin("\u{feff}a\r\n\nb").assert();
    assert.success().stdout("Some(\"a\")\n[\"\", \"b\"]\n");
}

#[test]
fn standard_input_streams_in_constant_memory() {
    let code = "print(stdin_lines().map(|line| line.len()).sum());";
    let mut command = coroj(&["run", "--max-memory", "1M", "-e", code]);
    command.write_stdin("0123456789\r\n".repeat(500_000)).assert().success().stdout("5000000\n");
}

#[test]
fn input_that_is_not_text_is_an_error_at_its_line() {
    let mut command = coroj(&["run", "-e", "for line in stdin_lines() { print(line); }"]);
    let message = "cannot read standard input: line 2 is not valid UTF-8";
    command.write_stdin(*b"ok\n\xff\n").assert().code(1).stdout("ok\n").stderr(contains(message));
}

#[test]
fn a_prompt_arrives_before_the_program_waits_for_its_answer() {
    let mut child = start(&["run", "-e", "write(\"name? \"); print(stdin_lines().next());"]);
    let mut prompt = [0; 6];
    child.stdout.as_mut().unwrap().read_exact(&mut prompt).unwrap();
    assert_eq!(&prompt, b"name? ");
    child.stdin.as_mut().unwrap().write_all(b"Ada\n").unwrap();
    child.wait_with_output().unwrap().assert().success().stdout("Some(\"Ada\")\n");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let endless = "loop { try { print(1); } catch e { eprint(e); } }";
    for arguments in [&["run", "-"][..], &["emit", "--stage", "ir", "-"]] {
        let mut child = start(arguments);
        drop(child.stdout.take());
        child.stdin.as_mut().unwrap().write_all(endless.as_bytes()).unwrap();
        child.wait_with_output().unwrap().assert().success().stderr("");
    }
}

#[test]
fn short_and_long_writes_keep_their_order() {
    let code = "for n in [1, 100_000, 2, 32_768, 3] { print(\"x\".repeat(n)); }";
    let expected = [1, 100_000, 2, 32_768, 3].map(|len| "x".repeat(len) + "\n").concat();
    coroj(&["run", "-e", code]).assert().success().stdout(expected);
}

#[cfg(unix)]
#[test]
fn output_and_errors_interleave_in_one_file() {
    let folder = Folder::with(&[]);
    let code =
        r#"print(1); eprint(2); print(3); write_file("/dev/stdout", "4\n"); print(5); panic("6");"#;
    folder.shell("run > log 2>&1", code).code(1);
    assert!(folder.read("log").starts_with("1\n2\n3\n4\n5\nerror"), "{}", folder.read("log"));
}

#[cfg(target_os = "linux")]
#[test]
fn output_to_a_full_disk_is_an_error() {
    for code in ["print(1);", "print(1); exit(0);", "loop { print(1); }"] {
        let assert = Folder::with(&[]).shell("run > /dev/full", code);
        assert.code(1).stderr(contains("cannot write the output: No space left"));
    }
}
