//! What the first line of a case can ask for.

use coroj_ir::{Body, Module, Stage, edit};

#[derive(Clone, Copy)]
pub enum Step {
    /// Gives the module as it prints, or the parser's error. The input need not be valid.
    Parse,
    /// Gives the module as it prints.
    Roundtrip,
    /// Gives the verifier's verdict on each function. The input need not be valid.
    Verify(Stage),
    /// Changes the module, and gives it as it prints. It must then be valid at the stage named
    /// here, or else at the one it had reached.
    Pass(fn(&mut Module), Option<Stage>),
}

pub const STEPS: &[(&str, Step)] = &[
    ("parse", Step::Parse),
    ("roundtrip", Step::Roundtrip),
    ("verify", Step::Verify(Stage::Coroutines)),
    ("verify_split", Step::Verify(Stage::Split)),
    ("promote_vars", Step::Pass(|m| each_body(m, |_, body| edit::promote_vars(body)), None)),
    ("tidy_blocks", Step::Pass(|m| each_body(m, |_, body| edit::tidy_blocks(body)), None)),
    ("remove_dead_code", Step::Pass(|m| each_body(m, edit::remove_dead_code), None)),
];

fn each_body(module: &mut Module, pass: fn(&Module, &mut Body)) {
    for func in module.defined().collect::<Vec<_>>() {
        let mut body = std::mem::take(&mut module.bodies[func]);
        pass(module, &mut body);
        module.bodies[func] = body;
    }
}
