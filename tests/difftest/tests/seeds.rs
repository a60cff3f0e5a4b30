//! A quick slice of the seeds, and checks that the tester can tell right from wrong.

use std::process::Command;

/// Whether it succeeded, and what it printed.
fn difftest(arguments: &[&str]) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_coroj-difftest")).args(arguments).output();
    let output = output.expect("the tester can be started");
    (output.status.success(), String::from_utf8_lossy(&output.stdout).into_owned())
}

fn on_program(name: &str, program: &str) -> (bool, String) {
    let path = format!("{}/{name}.coro", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, program).expect("the program can be written");
    difftest(&["--file", &path])
}

#[test]
fn every_voice_agrees_on_the_first_seeds() {
    let (agreed, report) = difftest(&["--seeds", "0..25"]);
    assert!(agreed && report.starts_with("25 programs, 0 faults"), "{report}");
}

#[test]
fn a_seed_always_gives_the_same_program() {
    let print = |seeds| difftest(&["--print", "--seeds", seeds]).1;
    assert_eq!(print("7..9"), print("7..8") + &print("8..9"));
}

#[test]
fn a_worker_that_dies_is_a_fault() {
    let (agreed, report) = on_program("beyond_the_reference", "exit(0);");
    assert!(!agreed && report.contains("the reference evaluator: crashed"), "{report}");
}

#[test]
fn an_order_that_the_language_leaves_open_is_not_enforced() {
    let program = "
        fn guard(id: int) yields int { defer { print(id); } yield id; }
        fn started(id: int) -> (int, Gen<int>) { let g = guard(id); g.next(); (id, g) }
        print(started(1).0 + started(2).0);";
    let (agreed, report) = on_program("two_temporaries", program);
    assert!(agreed && report.contains("1 reached an order that the compiler may"), "{report}");
}

#[test]
fn the_order_of_captures_is_left_open() {
    let program = "
        fn guard(id: int) yields int { defer { print(id); } yield id; }
        fn started(id: int) -> Gen<int> { let g = guard(id); g.next(); g }
        fn both(a: Gen<int>, b: Gen<int>) -> Future<bool> { async { a.done() || b.done() } }
        await both(started(1), started(2));";
    let (agreed, report) = on_program("two_captures", program);
    assert!(agreed && report.contains("1 reached an order that the compiler may"), "{report}");
}

#[test]
fn a_program_that_does_not_end_is_skipped() {
    let (agreed, report) = on_program("endless", "loop {}");
    assert!(agreed && report.contains("1 skipped as too long"), "{report}");
}
