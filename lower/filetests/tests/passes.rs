//! The table of passes as a whole.

use std::fs;
use std::panic::{self, AssertUnwindSafe};

use coroj_filetests::{case_files, input};
use coroj_ir::{Module, parse};
use coroj_lower::{PASSES, PassError, run_passes};

const PIPELINES: [&[&str]; 2] = [
    &["optimize", "elide", "frames", "split", "clean_up_split"],
    &["elide", "elide", "optimize", "split_once", "clean_up_split"],
];

fn inputs() -> Vec<String> {
    let read = |(_, path)| input(&fs::read_to_string(path).unwrap()).to_owned();
    case_files().into_iter().map(read).collect()
}

fn valid(text: &str) -> Option<Module> {
    parse(text).ok().filter(|module| run_passes(&mut module.clone(), &[] as &[&str]).is_ok())
}

/// What went wrong, if the passes panicked or broke the IR.
fn fault(module: &Module, passes: &[&str]) -> Option<String> {
    match panic::catch_unwind(AssertUnwindSafe(|| run_passes(&mut module.clone(), passes))) {
        Ok(Ok(_) | Err(PassError::Misplaced(..))) => None,
        Ok(Err(error)) => Some(format!("{passes:?}: {error}\n{module}")),
        Err(_) => Some(format!("{passes:?} panicked on\n{module}")),
    }
}

#[track_caller]
fn assert_none(faults: &[String]) {
    let shortest = faults.iter().min_by_key(|fault| fault.len());
    assert!(faults.is_empty(), "{} faults, such as {}", faults.len(), shortest.unwrap());
}

#[test]
fn every_pass_has_a_case() {
    let inputs = inputs();
    let headers = inputs.iter().filter_map(|input| input.lines().next());
    let tested: Vec<&str> = headers.flat_map(|header| header.split([' ', ','])).collect();
    for pass in PASSES {
        assert!(tested.contains(&pass.name), "no case runs `{}`", pass.name);
    }
}

#[test]
fn every_pass_is_documented() {
    let page = include_str!("../../../docs/ir.md");
    for pass in PASSES {
        let row = format!("| `{}` | {} |", pass.name, pass.summary);
        assert!(page.contains(&row), "docs/ir.md needs the row {row}");
    }
}

#[test]
fn every_pass_takes_every_valid_case() {
    let mut faults = Vec::new();
    for module in inputs().iter().filter_map(|text| valid(text)) {
        faults.extend(PASSES.iter().filter_map(|pass| fault(&module, &[pass.name])));
        faults.extend(PIPELINES.iter().filter_map(|passes| fault(&module, passes)));
    }
    assert_none(&faults);
}

/// Each case with each line left out in turn, or ending its block with `unreachable`.
#[test]
fn whatever_the_verifier_accepts_can_be_optimised_and_split() {
    let (mut faults, mut accepted) = (Vec::new(), 0);
    for input in inputs() {
        let lines: Vec<&str> = input.split_inclusive('\n').collect();
        for (index, _) in lines.iter().enumerate().filter(|(_, line)| line.starts_with(' ')) {
            for other in ["", "unreachable\n"] {
                let text = lines[..index].concat() + other + &lines[index + 1..].concat();
                let Some(module) = valid(&text) else { continue };
                accepted += 1;
                faults.extend(PIPELINES.iter().filter_map(|passes| fault(&module, passes)));
            }
        }
    }
    assert!(accepted > 100, "only {accepted} variants were valid");
    assert_none(&faults);
}
