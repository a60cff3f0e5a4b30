//! The passes by name, so that `coroj opt` and the file tests can run them one at a time.

use std::fmt;

use coroj_ir::{Body, FuncId, Module, Stage, VerifyError, edit, verify};
use coroj_opt::{
    Callees, checks, constants, counts, fuse, inline, loads, objects, peel, ranges, redundancy,
    registers, switches, thread, webs,
};

use crate::passes::frame_size;
use crate::{Lowering, plan_text};

pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    action: Action,
}

#[derive(Clone, Copy)]
enum Action {
    /// A part of tidying, and so the only kind that is given bodies just as they were written.
    Edit(fn(&Module, &mut Body)),
    Local(fn(&Module, &mut Body) -> bool),
    /// Copies code from the functions that a body calls.
    Copying(fn(&Module, &Callees, FuncId, &mut Body) -> bool),
    Whole(fn(&mut Module)),
    Report(fn(&Module) -> String),
    Split(Option<Lowering>),
    LocalAfterSplit(fn(&Module, &mut Body) -> bool),
    AfterSplit(fn(&mut Module)),
}

const fn pass(name: &'static str, summary: &'static str, action: Action) -> Pass {
    Pass { name, summary, action }
}

#[rustfmt::skip]
pub const PASSES: &[Pass] = {
    use Action::*;
    &[
        pass("promote_vars", "turns variables into SSA values", Edit(|_, body| edit::promote_vars(body))),
        pass("tidy_blocks", "drops, joins and orders blocks", Edit(|_, body| edit::tidy_blocks(body))),
        pass("remove_dead_code", "drops unused values and parameters", Edit(edit::remove_dead_code)),
        pass("inline", "inlines calls that can fail", Copying(|module, callees, _, body| inline::inline_calls(module, callees, body))),
        pass("fuse", "makes a local coroutine part of its user", Copying(fuse::fuse_coroutines)),
        pass("objects", "turns a local record or closure into values", Local(objects::dissolve)),
        pass("constants", "propagates constants and copies", Local(constants::propagate)),
        pass("thread", "takes a jump past a branch that it decides", Local(thread::thread_jumps)),
        pass("redundancy", "reuses earlier results and decisions", Local(redundancy::remove)),
        pass("counts", "drops retains and releases that cancel", Local(counts::remove_counts)),
        pass("settles", "drops settles that no release leads to", Local(checks::remove_settles)),
        pass("polls", "drops polls that no loop depends on", Local(checks::remove_polls)),
        pass("loads", "reuses what was loaded or stored", Local(loads::forward)),
        pass("peel", "copies the first round of a loop that narrows its values", Local(peel::peel_loops)),
        pass("ranges", "drops checks that cannot fail", Local(ranges::narrow)),
        pass("switches", "turns a run of comparisons into a switch", Local(switches::form)),
        pass("rotate", "moves the test of a loop to its end", Local(thread::rotate_loops)),
        pass("stack_checks", "drops the stack check of a leaf function", Local(checks::remove_stack_check)),
        pass("direct_resumes", "marks resumes of a known coroutine", Local(webs::mark_known_resumes)),
        pass("optimize", "runs the passes above, callees first", Whole(optimize)),
        pass("late_counts", "leaves a retain to the rare code that needs it", Local(counts::take_counts_late)),
        pass("elide", "gives a local coroutine a slot for its frame", Whole(elide)),
        pass("frames", "prints the frame plan of each coroutine", Report(plan_text::describe_frames)),
        pass("split", "turns coroutines into plain functions", Split(None)),
        pass("split_switch", "splits, with one resume function each", Split(Some(Lowering::Switch))),
        pass("split_continuation", "splits, with a resume function for each state", Split(Some(Lowering::Continuation))),
        pass("split_once", "splits, with the yield-once lowering where it applies", Split(Some(Lowering::Once))),
        pass("detours", "saves a loop's values around a rare call", LocalAfterSplit(registers::save_around_detours)),
        pass("isolate_loops", "gives a loop without calls its own copies of values", LocalAfterSplit(registers::isolate_loops)),
        pass("clean_up_split", "inlines likely resumes and recursion, and runs the passes that come last", AfterSplit(coroj_opt::clean_up_split)),
    ]
};

#[derive(Debug)]
pub enum PassError {
    Unknown(String),
    /// The pass is on the wrong side of the split, and needs the IR at this stage.
    Misplaced(&'static str, Stage),
    InvalidInput(Box<VerifyError>),
    /// A fault in this pass.
    InvalidOutput(&'static str, Box<VerifyError>),
}

impl fmt::Display for PassError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unknown(name) => {
                let names: Vec<&str> = PASSES.iter().map(|pass| pass.name).collect();
                write!(f, "there is no pass `{name}`; the passes are {}", names.join(", "))
            }
            Self::Misplaced(name, Stage::Coroutines) => write!(f, "`{name}` cannot follow a split"),
            Self::Misplaced(name, Stage::Split) => write!(f, "`{name}` must follow a split"),
            Self::InvalidInput(error) => write!(f, "invalid IR {error}"),
            Self::InvalidOutput(name, error) => write!(f, "`{name}` made invalid IR {error}"),
        }
    }
}

impl std::error::Error for PassError {}

/// Runs the passes in turn, verifying the module before the first and after each. Returns what they
/// report, followed by the module unless the last is one that only reports.
pub fn run_passes(module: &mut Module, names: &[impl AsRef<str>]) -> Result<String, PassError> {
    let passes = names.iter().map(|name| find(name.as_ref())).collect::<Result<Vec<_>, _>>()?;
    let mut stage = Stage::Coroutines;
    verify_input(module).map_err(|error| PassError::InvalidInput(error.into()))?;
    let mut output = String::new();
    for pass in &passes {
        stage = pass.stage_after(stage)?;
        pass.action.apply(module, &mut output);
        verify(module, stage).map_err(|error| PassError::InvalidOutput(pass.name, error.into()))?;
    }
    if !matches!(passes.last(), Some(Pass { action: Action::Report(_), .. })) {
        output += &module.to_string();
    }
    Ok(output)
}

fn verify_input(module: &Module) -> Result<(), VerifyError> {
    verify(module, Stage::Coroutines)?;
    // Counts cannot be followed through variables.
    let mut promoted = module.clone();
    promoted.edit_bodies(|_, _, body| edit::promote_vars(body));
    verify(&promoted, Stage::Coroutines)
}

fn find(name: &str) -> Result<&'static Pass, PassError> {
    PASSES.iter().find(|pass| pass.name == name).ok_or_else(|| PassError::Unknown(name.into()))
}

impl Pass {
    fn stage_after(&self, stage: Stage) -> Result<Stage, PassError> {
        let (needs, leaves) = match self.action {
            Action::Edit(_) => (stage, stage),
            Action::Split(_) => (Stage::Coroutines, Stage::Split),
            Action::LocalAfterSplit(_) | Action::AfterSplit(_) => (Stage::Split, Stage::Split),
            _ => (Stage::Coroutines, Stage::Coroutines),
        };
        if stage == needs { Ok(leaves) } else { Err(PassError::Misplaced(self.name, needs)) }
    }
}

impl Action {
    fn apply(self, module: &mut Module, output: &mut String) {
        if !matches!(self, Self::Edit(_)) {
            tidy(module);
        }
        match self {
            Self::Edit(edit) => module.edit_bodies(|module, _, body| edit(module, body)),
            Self::Local(pass) | Self::LocalAfterSplit(pass) => {
                improve(module, |module, _, body| pass(module, body))
            }
            Self::Copying(pass) => {
                let callees = callees(module);
                improve(module, |module, func, body| pass(module, &callees, func, body));
            }
            Self::Whole(pass) | Self::AfterSplit(pass) => pass(module),
            Self::Report(report) => *output += &report(module),
            Self::Split(lowering) => {
                coroj_split::split(module, coroj_split::Options { lowering, ..Default::default() });
            }
        }
    }
}

/// Puts a module from any front end in the form that the passes expect: with no variables and no
/// unreachable blocks, and with the blocks in reverse postorder.
pub fn tidy(module: &mut Module) {
    module.edit_bodies(|module, _, body| coroj_opt::tidy(module, body));
}

fn improve(module: &mut Module, pass: impl Fn(&Module, FuncId, &mut Body) -> bool) {
    module.edit_bodies(|module, func, body| {
        if pass(module, func, body) {
            coroj_opt::tidy(module, body);
        }
    });
}

/// What the optimiser would learn as it went, for a pass that runs without it.
fn callees(module: &Module) -> Callees {
    let mut callees = coroj_opt::count_calls(module);
    for func in module.defined() {
        let mut called = Vec::new();
        module.visit_references(&module.bodies[func], |other| called.push(other));
        callees[func].can_be_copied = !module.reachable(called).contains(&func);
    }
    callees
}

fn optimize(module: &mut Module) {
    let roots = module.roots();
    coroj_opt::optimize(module, &roots, coroj_opt::Options { fuse: true, verify: false });
}

fn elide(module: &mut Module) {
    coroj_opt::elide::elide_frames(module, &frame_size);
    module.keep_reachable(module.roots());
}
