//! The two examples of LLVM's coroutine manual, which LLVM reduces to three prints of constants.

use std::path::Path;

use coroj::{Options, Source, Stage};

#[track_caller]
fn reduces_to_prints(example: &str, numbers: [i64; 3]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance/generators").join(example);
    let ir = coroj::emit(&Source::read(&path).unwrap(), Stage::Opt, &Options::default()).unwrap();
    let functions: Vec<&str> = ir.split("\nfunc ").skip(1).collect();
    let [top_level, _entry] = functions[..] else { panic!("the generator is still there:\n{ir}") };
    assert!(top_level.starts_with("\"<top level>\"") && !top_level.contains("slot "), "{ir}");

    // Cold blocks only pass on an error in printing.
    let (mut is_cold, mut operations) = (false, Vec::new());
    for line in top_level.lines() {
        match line.strip_prefix("    ") {
            None => is_cold = line.ends_with("cold:"),
            Some(inst) if !is_cold => operations.extend(inst.split(['[', '@']).next()),
            Some(_) => {}
        }
    }
    let prints = numbers
        .map(|n| format!("builtin fmt_begin(); builtin fmt_int({n}, 64); builtin print_text()"));
    let operations: Vec<&str> = operations.into_iter().map(str::trim).collect();
    assert_eq!(operations.join("; "), format!("begin; {}; return", prints.join("; ")), "{ir}");
}

#[test]
fn the_counter_leaves_no_frame() {
    reduces_to_prints("counter.coro", [4, 5, 6]);
}

#[test]
fn two_suspend_points_leave_no_frame() {
    reduces_to_prints("two_suspend_points.coro", [4, -5, 5]);
}
