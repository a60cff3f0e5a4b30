//! `coroj opt`.

use assert_cmd::assert::Assert;
use predicates::str::{contains, starts_with};

use crate::{Folder, coroj};

const SIX: &str = "func six() -> i64 {\nb0:\n    %0: i64 = mul 2, 3\n    return %0\n}\n";

fn opt(ir: &str, passes: &str) -> Assert {
    Folder::with(&[("in.ir", ir.as_bytes())]).coroj(&["opt", "in.ir", "--passes", passes])
}

fn emit(stage: &str, code: &str) -> String {
    let emitted = coroj(&["emit", "--stage", stage, "-e", code]).assert().success();
    String::from_utf8(emitted.get_output().stdout.clone()).unwrap()
}

#[test]
fn it_prints_what_the_passes_make() {
    opt(SIX, "constants,tidy_blocks")
        .success()
        .stdout("func six() -> i64 {\nb0:\n    return 6\n}\n");
}

#[test]
fn without_passes_it_prints_its_input() {
    coroj(&["opt", "-"]).write_stdin(SIX).assert().success().stdout(SIX);
}

#[test]
fn it_takes_what_emit_prints_and_does_not_run_it() {
    let code = r#"fn two() yields int { yield 1; yield 2; } for n in two() { eprint(n); }"#;
    for stage in ["ir", "opt"] {
        let split = opt(&emit(stage, code), "optimize,elide,frames,split,clean_up_split");
        split.success().stdout(starts_with("; ")).stdout(contains(".resume")).stderr("");
    }
}

#[test]
fn an_unknown_pass_is_answered_with_the_known_ones() {
    let refused = opt(SIX, "constants,unroll").code(2).stdout("");
    refused.stderr(starts_with("error: there is no pass `unroll`")).stderr(contains("fuse, "));
}

#[test]
fn a_pass_must_be_on_its_own_side_of_the_split() {
    opt(SIX, "split,fuse").code(2).stdout("").stderr("error: `fuse` cannot follow a split\n");
    opt(SIX, "clean_up_split").code(2).stderr("error: `clean_up_split` must follow a split\n");
}

#[test]
fn text_that_is_not_ir_is_refused_with_its_position() {
    let refused = opt(&SIX.replace("mul", "times"), "constants").code(2);
    refused.stderr("error: in.ir:3:15: there is no operation `times`\n");
}

#[test]
fn invalid_ir_is_refused_with_its_instruction() {
    let refused = opt(&SIX.replace("2, 3", "2, 3.0"), "constants").code(2);
    refused.stderr(starts_with("error: in.ir: invalid IR in six, b0, `%0: i64 = mul 2, 3.0`: "));
}

#[test]
fn its_help_lists_the_passes() {
    let help = coroj(&["opt", "--help"]).assert().success();
    let help = String::from_utf8_lossy(&help.get_output().stdout);
    assert!(coroj::PASSES.iter().all(|pass| help.contains(pass.summary)), "{help}");
}
