//! What the first line of a case can ask for, besides the passes in [`coroj_lower::PASSES`].

use coroj_ir::Stage;

/// What is done with the module once any passes have run.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// Gives what the passes print.
    Print,
    /// Gives the module as it prints, or the parser's error. The input need not be valid.
    Parse,
    /// Gives the verifier's verdict on each function. The input need not be valid.
    Verify(Stage),
    /// Gives what the module prints when it runs, and perhaps how many frames it allocates.
    Run { count_frames: bool },
}

const STEPS: &[(&str, Step)] = &[
    ("parse", Step::Parse),
    ("roundtrip", Step::Print),
    ("verify", Step::Verify(Stage::Coroutines)),
    ("verify_split", Step::Verify(Stage::Split)),
    ("run", Step::Run { count_frames: false }),
    ("run_counting_frames", Step::Run { count_frames: true }),
];

const HEADER: &str = "; test:";

/// The passes that a case names, and the step that follows them.
pub fn of(input: &str) -> Result<(Vec<&str>, Step), String> {
    let names = input.lines().next().and_then(|line| line.strip_prefix(HEADER));
    let names = names.ok_or(format!("the first line must start with `{HEADER}`"))?;
    let mut passes: Vec<&str> = names.split(',').map(str::trim).collect();
    let Some(&(name, step)) = STEPS.iter().find(|(name, _)| passes.last() == Some(name)) else {
        return Ok((passes, Step::Print));
    };
    passes.pop();
    if matches!(step, Step::Parse | Step::Verify(_)) && !passes.is_empty() {
        return Err(format!("`{name}` cannot follow a pass"));
    }
    Ok((passes, step))
}
