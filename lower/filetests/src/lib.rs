//! Tests written in the IR's text form, one to a file:
//!
//! ```text
//! ; test: promote_vars, tidy_blocks
//! the input
//! ; ---- expected ----
//! the output, or the error
//! ```
//!
//! `UPDATE_EXPECT=1 cargo test -p coroj-filetests` rewrites the expectations. The first line names
//! passes from [`coroj_lower::PASSES`], and may end with a step such as `run`.

mod execute;
mod steps;

use std::path::{Path, PathBuf};

use coroj_ir::{Module, Stage, parse, verify, verify_function};

use steps::Step;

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
    let line_break = if input.ends_with('\n') { "" } else { "\n" };
    Ok(format!("{input}{line_break}{SEPARATOR}{}", outcome(input)?))
}

/// What a case with this input should expect.
pub fn outcome(input: &str) -> Result<String, String> {
    let (passes, step) = steps::of(input)?;
    let support = if let Step::Run { .. } = step { execute::SUPPORT } else { "" };
    let mut module = match parse(&format!("{input}{support}")) {
        Ok(module) => module,
        Err(error) if step == Step::Parse => return Ok(format!("error: {error}\n")),
        Err(error) => return Err(format!("the input does not parse: {error}")),
    };
    let text = reprinted(&module)?;
    match step {
        Step::Parse => Ok(text),
        Step::Verify(stage) => Ok(verdicts(&module, stage)),
        Step::Print => transform(&mut module, &passes),
        Step::Run { count_frames } => {
            transform(&mut module, &passes)?;
            execute::everywhere(&module, count_frames)
        }
    }
}

fn transform(module: &mut Module, passes: &[&str]) -> Result<String, String> {
    let output = coroj_lower::run_passes(module, passes);
    let output = output.map_err(|error| format!("{error}\n\n{module}"))?;
    reprinted(module)?;
    Ok(output)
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
