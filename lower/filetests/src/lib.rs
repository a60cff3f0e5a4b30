//! Tests written in the IR's text form, one to a file:
//!
//! ```text
//! ; test: promote_vars, tidy_blocks
//! the input
//! ; ---- expected ----
//! the output, or the error
//! ```
//!
//! `UPDATE_EXPECT=1 cargo test -p coroj-filetests` rewrites the expectations. To test another pass,
//! give it a row in [`steps::STEPS`].

#![forbid(unsafe_code)]

pub mod steps;

use std::path::{Path, PathBuf};

use coroj_ir::{Module, Stage, parse, verify, verify_function};

use steps::{STEPS, Step};

const HEADER: &str = "; test:";
const SEPARATOR: &str = "; ---- expected ----\n";

/// Every `.ir` file under `cases`, with its name.
pub fn case_files() -> Vec<(String, PathBuf)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases");
    let pattern = format!("{}/**/*.ir", glob::Pattern::escape(&root.to_string_lossy()));
    let paths = glob::glob(&pattern).expect("the pattern is valid").map(Result::unwrap);
    let name = |path: &Path| path.strip_prefix(&root).unwrap().with_extension("");
    paths.map(|path| (name(&path).display().to_string(), path)).collect()
}

/// The part of a case before its expectation.
pub fn input(case: &str) -> &str {
    case.split_once(SEPARATOR).map_or(case, |(input, _)| input)
}

/// Runs a case, and gives it back with what happened as its expectation. An error is a fault that
/// no expectation can excuse, such as a pass that breaks the IR.
pub fn run(case: &str) -> Result<String, String> {
    let input = input(case);
    let steps = steps_of(input)?;
    let output = match parse(input) {
        Ok(module) => run_steps(module, &steps)?,
        Err(error) if matches!(steps[..], [(_, Step::Parse)]) => format!("error: {error}\n"),
        Err(error) => return Err(format!("the input does not parse: {error}")),
    };
    let line_break = if input.ends_with('\n') { "" } else { "\n" };
    Ok(format!("{input}{line_break}{SEPARATOR}{output}"))
}

fn steps_of(input: &str) -> Result<Vec<(&'static str, Step)>, String> {
    let names = input.lines().next().and_then(|line| line.strip_prefix(HEADER));
    let names = names.ok_or(format!("the first line must start with `{HEADER}`"))?;
    let find = |name: &str| {
        let row = STEPS.iter().find(|(known, _)| *known == name);
        row.copied().ok_or(format!("there is no step `{name}`"))
    };
    names.split(',').map(str::trim).map(find).collect()
}

/// Gives the output of the last step.
fn run_steps(mut module: Module, steps: &[(&str, Step)]) -> Result<String, String> {
    let mut stage = Stage::Coroutines;
    if !matches!(steps, [(_, Step::Parse | Step::Verify(_))]) {
        check(&module, stage, "the input")?;
    }
    let mut output = reprinted(&module)?;
    for &(name, step) in steps {
        match step {
            Step::Parse | Step::Roundtrip => {}
            Step::Verify(stage) => output = verdicts(&module, stage),
            Step::Pass(pass, leaves) => {
                pass(&mut module);
                stage = leaves.unwrap_or(stage);
                check(&module, stage, &format!("the output of `{name}`"))?;
                output = reprinted(&module)?;
            }
        }
    }
    Ok(output)
}

fn check(module: &Module, stage: Stage, what: &str) -> Result<(), String> {
    verify(module, stage).map_err(|error| format!("{what} is not valid: {error}\n\n{module}"))
}

/// The text of `module`, which must parse to a module with the same text.
pub fn reprinted(module: &Module) -> Result<String, String> {
    let text = module.to_string();
    let parsed = parse(&text).map_err(|error| format!("this does not parse: {error}\n\n{text}"))?;
    let again = parsed.to_string();
    if again == text { Ok(text) } else { Err(format!("this:\n\n{text}\nparses as:\n\n{again}")) }
}

/// A line for each function, so that one file can show a rule from all sides.
fn verdicts(module: &Module, stage: Stage) -> String {
    let each = module.defined().map(|func| {
        verify_function(module, func, &module.bodies[func], stage)
            .map(|()| &module.decls[func].name)
    });
    let mut verdicts: Vec<_> = each.collect();
    if let Err(error) = verify(module, stage)
        && !verdicts.contains(&Err(error.clone()))
    {
        verdicts.push(Err(error));
    }
    let lines = verdicts.into_iter().map(|verdict| match verdict {
        Ok(name) => format!("ok: {name}\n"),
        Err(error) => format!("error: {error}\n"),
    });
    lines.collect()
}
