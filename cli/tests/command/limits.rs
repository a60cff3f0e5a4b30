//! `--timeout`, `--max-memory`, `--virtual-time` and `--stats`.

use assert_cmd::assert::OutputAssertExt;
use predicates::str::contains;
use serde_json::Value;

use crate::{coroj, start};

fn stats(options: &[&str], code: &str, status: i32) -> Value {
    let assert =
        coroj(&[&["run", "--stats"], options, &["-e", code]].concat()).assert().code(status);
    let stderr = String::from_utf8_lossy(&assert.get_output().stderr);
    serde_json::from_str(stderr.lines().last().unwrap()).unwrap()
}

#[test]
fn stats_are_the_last_line_of_standard_error_however_the_program_ends() {
    for (ending, status) in [("", 0), ("panic(\"no\");", 1), ("exit(3);", 3)] {
        let code = format!("eprint(\"x\".repeat(100_000).len()); {ending}");
        let stats = stats(&[], &code, status);
        assert!(stats["peak_bytes"].as_u64().unwrap() >= 100_000, "{stats}");
        assert!(
            stats["compile_ms"].is_number() && stats["live_objects_at_exit"].is_u64(),
            "{stats}"
        );
    }
}

#[test]
fn stats_count_stored_frames() {
    let code = "let all = (0..50).map(|n| 0..n).collect(); print(all[49].sum());";
    let stats = stats(&["-O0"], code, 0);
    assert!(stats["frames_allocated"].as_u64().unwrap() >= 50, "{stats}");
    assert_eq!(stats["live_objects_at_exit"], 0);
}

#[test]
fn a_timeout_stops_a_busy_or_sleeping_program_and_keeps_its_output() {
    for body in ["loop {}", "await sleep(1_000_000_000);"] {
        let code =
            format!("print(1); defer {{ print(2); }} try {{ {body} }} catch _ {{ print(3); }}");
        let assert = coroj(&["run", "--timeout", "0.5", "-e", &code]).assert();
        assert.code(1).stdout("1\n").stderr(contains("time limit"));
    }
}

#[test]
fn a_timeout_stops_a_program_that_waits_for_input() {
    let mut child = start(&["run", "--timeout", "0.5", "-e", "print(1); stdin_lines().next();"]);
    let _silent = child.stdin.take();
    child.wait_with_output().unwrap().assert().code(1).stdout("1\n").stderr(contains("time limit"));
}

#[test]
fn a_program_does_not_wait_for_its_timeout() {
    coroj(&["run", "--timeout", "1e18", "-e", "print(1);"]).assert().success().stdout("1\n");
}

#[test]
fn the_memory_limit_takes_a_suffix() {
    let code = "print(\"x\".repeat(3_000_000).len());";
    coroj(&["run", "--max-memory", "4M", "-e", code]).assert().success().stdout("3000000\n");
    coroj(&["run", "--max-memory", "2M", "-e", code]).assert().code(1).stderr(contains("memory"));
}

#[cfg(unix)]
#[test]
fn the_memory_limit_covers_endless_input() {
    for code in ["read_file(\"/dev/zero\");", "read_lines(\"/dev/zero\").next();"] {
        coroj(&["run", "--max-memory", "2M", "-e", code])
            .assert()
            .code(1)
            .stderr(contains("memory"));
    }
}

#[test]
fn virtual_time_skips_a_year() {
    let code = "await sleep(31_536_000_000); print(now_ms());";
    coroj(&["run", "--virtual-time", "-e", code]).assert().success().stdout("31536000000\n");
}

fn peak_bytes(code: &str) -> u64 {
    stats(&[], code, 0)["peak_bytes"].as_u64().unwrap()
}

#[test]
fn garbage_cycles_do_not_pile_up() {
    let rounds = if cfg!(debug_assertions) { 1_000_000 } else { 10_000_000 };
    let declarations = "
        struct Node { mut next: Option<Node> }
        struct Button { mut on_press: Option<fn() -> bool> }
        struct Actor { mut brain: Option<Gen<int>>, mut steps: int }
        fn patrol(actor: Actor) yields int {
            defer { actor.steps = 0; }
            loop { actor.steps += 1; yield actor.steps; }
        }";
    for cycle in [
        "let node = Node { next: None }; node.next = Some(Node { next: Some(node) });",
        "let button = Button { on_press: None }; button.on_press = Some(|| button.on_press.is_some());",
        "let actor = Actor { brain: None, steps: 0 }; actor.brain = Some(patrol(actor)); actor.brain.unwrap().next();",
    ] {
        let peak = peak_bytes(&format!("{declarations} for _ in 0..{rounds} {{ {cycle} }}"));
        assert!(peak < 8 << 20, "{peak} bytes for {cycle}");
    }
}

#[test]
fn memory_freed_in_one_phase_serves_other_sizes_in_the_next() {
    let phase =
        |size: usize| format!("print([\"x\".repeat({size}); {}].len());", (16 << 20) / size);
    let phases = [100, 300, 900, 5000, 100_000, 200].map(phase);
    let (first, all) = (peak_bytes(&phases[0]), peak_bytes(&phases.concat()));
    assert!(first > 16 << 20 && all < first + first / 4, "{first} bytes, then {all}");
}
