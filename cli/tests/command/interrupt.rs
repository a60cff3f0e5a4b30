//! Ctrl-C.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::Child;

use assert_cmd::assert::OutputAssertExt;
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::Pid;
use predicates::str::contains;

use crate::piped;

/// Returns once `code` has started, with SIGINT set to `inherited` whatever the tests were given.
fn running(code: &str, inherited: SigHandler) -> Child {
    let mut command = piped(&["run", "-e", &format!("print(1); eprint(\"\"); {code}")]);
    // SAFETY: `signal` may be called between fork and exec, and it is given no handler function.
    unsafe { command.pre_exec(move || Ok(signal(Signal::SIGINT, inherited).map(drop)?)) };
    let mut child = command.spawn().unwrap();
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

fn press_ctrl_c(child: &Child) {
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
}

#[test]
fn ctrl_c_stops_a_busy_sleeping_or_reading_program() {
    for body in [
        "loop {}",
        "await sleep(1_000_000_000);",
        "stdin_lines().next();",
        "read_file(\"/dev/stdin\");",
    ] {
        let code = format!("defer {{ print(2); }} try {{ {body} }} catch _ {{ print(3); }}");
        let mut child = running(&code, SigHandler::SigDfl);
        let _silent = child.stdin.take();
        press_ctrl_c(&child);
        let assert = child.wait_with_output().unwrap().assert();
        assert.code(130).stdout("1\n").stderr(contains("the program was interrupted"));
    }
}

#[test]
fn ctrl_c_keeps_output_that_has_not_been_read_yet() {
    const MORE_THAN_A_PIPE_HOLDS: usize = 4 << 20;
    let code = format!("write(\"x\".repeat({MORE_THAN_A_PIPE_HOLDS})); loop {{}}");
    let mut child = running(&code, SigHandler::SigDfl);
    child.stdout.as_mut().unwrap().read_exact(&mut [0; "1\nx".len()]).unwrap();
    press_ctrl_c(&child);
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), output.stdout.len()),
        (Some(130), MORE_THAN_A_PIPE_HOLDS - 1)
    );
}

#[test]
fn ctrl_c_stays_ignored_in_a_background_job() {
    let child = running("print(stdin_lines().count());", SigHandler::SigIgn);
    press_ctrl_c(&child);
    child.wait_with_output().unwrap().assert().success().stdout("1\n0\n");
}
