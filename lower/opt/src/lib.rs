//! The optimiser. Its work is to make resumes, allocations and counts disappear; Cranelift is left
//! with instruction selection and registers.
//!
//! Functions are optimised callees first. Within one, inlining exposes coroutines and closures that
//! do not escape, dissolving those exposes more calls and handles, and the rounds go on until there
//! are none. Each pass is a plain function that says whether it changed anything.

#![forbid(unsafe_code)]

pub mod checks;
pub mod compose;
pub mod constants;
pub mod counts;
mod duplicate;
pub mod elide;
pub mod escape;
mod fold;
pub mod fuse;
pub mod inline;
pub mod loads;
pub mod objects;
pub mod peel;
pub mod ranges;
pub mod redundancy;
pub mod registers;
pub mod speculate;
pub mod switches;
pub mod thread;
pub mod webs;

use coroj_ir::edit::{promote_vars, remove_dead_code, tidy_blocks};
use coroj_ir::{Body, FuncId, Module, Op, Stage};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

/// Bounds the length of a pipeline that is fused whole.
const MAX_ROUNDS: usize = 64;
const MAX_THREADING_ROUNDS: usize = 6;
const MAX_NESTED_LOANS: usize = 4;
/// Code is optimised again in each function that it is copied into, so a long chain of calls has to
/// be cut somewhere.
const MAX_COPY_DEPTH: u32 = 12;

/// What passes need to know about the functions that a body calls.
#[derive(Clone, Copy, Default)]
pub struct Callee {
    /// Its body is optimised, and it is not recursive.
    pub can_be_copied: bool,
    /// How many places in the program call it.
    pub calls: u32,
}

pub type Callees = SecondaryMap<FuncId, Callee>;

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    Waiting,
    Active,
    /// Active, and reached again from itself.
    Recursive,
    Done,
}

struct Optimizer<'a> {
    module: &'a mut Module,
    progress: SecondaryMap<FuncId, Progress>,
    callees: Callees,
    /// How many levels of callees each body has had copied into it.
    depths: SecondaryMap<FuncId, u32>,
    options: Options,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub fuse: bool,
    /// Panics as soon as a pass breaks the IR.
    pub verify: bool,
}

/// Optimises what `roots` can reach, and drops the rest.
pub fn optimize(module: &mut Module, roots: &[FuncId], options: Options) {
    let callees = count_calls(module);
    let mut optimizer = Optimizer {
        module,
        progress: SecondaryMap::new(),
        callees,
        depths: SecondaryMap::new(),
        options,
    };
    let mut pending = roots.to_vec();
    let mut seen = SecondaryMap::<FuncId, bool>::new();
    let (mut reached, mut compositions) = (Vec::new(), compose::Compositions::default());
    while let Some(func) = pending.pop() {
        if !std::mem::replace(&mut seen[func], true) {
            optimizer.visit(func);
            if options.fuse {
                let mut body = std::mem::take(&mut optimizer.module.bodies[func]);
                compositions.compose(optimizer.module, &optimizer.callees, &mut body);
                optimizer.module.bodies[func] = body;
            }
            optimizer
                .module
                .visit_references(&optimizer.module.bodies[func], |other| pending.push(other));
            reached.push(func);
        }
    }
    reached.retain(|&func| optimizer.progress[func] == Progress::Done);
    for func in reached {
        let mut body = std::mem::take(&mut optimizer.module.bodies[func]);
        optimizer.finish(func, &mut body);
        optimizer.module.bodies[func] = body;
    }
    module.keep_reachable(roots.iter().copied());
}

fn called_by(body: &Body) -> impl Iterator<Item = FuncId> {
    body.all_insts()
        .filter_map(|inst| if let Op::Call(callee) = inst.op { Some(callee) } else { None })
}

pub fn count_calls(module: &Module) -> Callees {
    let mut callees = Callees::new();
    module
        .defined()
        .flat_map(|func| called_by(&module.bodies[func]))
        .for_each(|callee| callees[callee].calls += 1);
    callees
}

/// Splitting makes new entries into the code, where more may be known, and new calls to inline.
pub fn clean_up_split(module: &mut Module) {
    module.edit_bodies(|module, _, body| _ = run_pass(module, body, &constants::propagate));
    let speculation = speculate::Speculation::new(module);
    module.edit_bodies(|module, func, body| {
        if run_pass(module, body, &|module, body| speculation.apply(module, func, body)) {
            for _ in 0..MAX_THREADING_ROUNDS {
                run_pass(module, body, &constants::propagate);
                if !run_pass(module, body, &thread::thread_jumps) {
                    break;
                }
            }
            if run_pass(module, body, &redundancy::remove) | run_pass(module, body, &ranges::narrow)
            {
                run_pass(module, body, &constants::propagate);
            }
        }
        if run_pass(module, body, &counts::take_counts_late) {
            run_pass(module, body, &constants::propagate);
            run_pass(module, body, &thread::thread_jumps);
        }
        run_pass(module, body, &registers::save_around_detours);
        run_pass(module, body, &registers::isolate_loops);
    });
}

/// The one pass that is needed even without optimisation, to keep compile time near linear.
pub fn shorten_lives(module: &mut Module) {
    module.edit_bodies(|module, _, body| _ = run_pass(module, body, &registers::store_long_lives));
}

fn run_pass(module: &Module, body: &mut Body, pass: Pass) -> bool {
    let changed = pass(module, body);
    if changed {
        tidy(module, body);
    }
    changed
}

/// What every pass needs done after it has changed something.
pub fn tidy(module: &Module, body: &mut Body) {
    promote_vars(body);
    tidy_blocks(body);
    remove_dead_code(module, body);
    body.compact_values();
}

type Pass<'p> = &'p dyn Fn(&Module, &mut Body) -> bool;

impl Optimizer<'_> {
    fn visit(&mut self, func: FuncId) {
        match self.progress[func] {
            Progress::Waiting if self.module.bodies[func].blocks.is_empty() => return,
            Progress::Waiting => {}
            Progress::Done => return,
            Progress::Active | Progress::Recursive => {
                return self.progress[func] = Progress::Recursive;
            }
        }
        self.progress[func] = Progress::Active;
        let mut body = std::mem::take(&mut self.module.bodies[func]);
        let called: Vec<FuncId> = called_by(&body).collect();
        stacker::maybe_grow(128 << 10, 4 << 20, || self.improve(func, &mut body));
        let still_called: FxHashSet<FuncId> = called_by(&body).collect();
        let copied = called.into_iter().filter(|callee| !still_called.contains(callee));
        self.depths[func] = copied.map(|callee| self.depths[callee] + 1).max().unwrap_or(0);
        let is_shallow = self.depths[func] < MAX_COPY_DEPTH || body.size() < inline::IN_LOOP;
        self.callees[func].can_be_copied = self.progress[func] == Progress::Active && is_shallow;
        self.progress[func] = Progress::Done;
        self.module.bodies[func] = body;
    }

    fn run(&self, func: FuncId, body: &mut Body, name: &str, pass: Pass) -> bool {
        let changed = run_pass(self.module, body, pass);
        if self.options.verify
            && let Err(error) =
                coroj_ir::verify_function(self.module, func, body, Stage::Coroutines)
        {
            panic!(
                "`{name}` broke the IR: {error}\n{}",
                coroj_ir::display_body(self.module, func, body)
            );
        }
        changed
    }

    fn improve(&mut self, func: FuncId, body: &mut Body) {
        for round in 0..MAX_ROUNDS {
            called_by(body).collect::<Vec<_>>().into_iter().for_each(|callee| self.visit(callee));

            let callees = &self.callees;
            let inlined = self.run(func, body, "inline", &|module, body| {
                inline::inline_calls(module, callees, body)
            });
            if inlined || round == 0 {
                self.simplify(func, body);
            }
            let dissolved = self.run(func, body, "objects", &objects::dissolve)
                | self.run(func, body, "fuse", &|module, body| {
                    self.options.fuse && fuse::fuse_coroutines(module, callees, func, body)
                });
            if dissolved {
                self.simplify(func, body);
            } else if !inlined {
                break;
            }
        }
        self.polish(func, body);
        self.run(func, body, "polls", &checks::remove_polls);
    }

    fn simplify(&self, func: FuncId, body: &mut Body) {
        for _ in 0..MAX_THREADING_ROUNDS {
            self.run(func, body, "constants", &constants::propagate);
            if !self.run(func, body, "thread", &thread::thread_jumps) {
                break;
            }
        }
        self.run(func, body, "settles", &checks::remove_settles);
    }

    /// What later rounds do not depend on.
    fn polish(&self, func: FuncId, body: &mut Body) {
        if self.run(func, body, "redundancy", &redundancy::remove) {
            self.run(func, body, "constants", &constants::propagate);
        }
        // A settle that goes with an inner loan no longer stands in the way of an outer one.
        for _ in 0..MAX_NESTED_LOANS {
            self.run(func, body, "counts", &counts::remove_counts);
            if !self.run(func, body, "settles", &checks::remove_settles) {
                break;
            }
        }
    }

    /// The passes that are run once, on a body that will not be copied any more.
    fn finish(&self, func: FuncId, body: &mut Body) {
        let narrowed = self.run(func, body, "loads", &loads::forward)
            | self.run(func, body, "peel", &peel::peel_loops)
            | self.run(func, body, "ranges", &ranges::narrow);
        if narrowed {
            self.simplify(func, body);
            self.polish(func, body);
        }
        self.run(func, body, "switches", &switches::form);
        self.run(func, body, "rotate", &thread::rotate_loops);
        self.run(func, body, "stack_checks", &checks::remove_stack_check);
        self.run(func, body, "direct_resumes", &webs::mark_known_resumes);
    }
}
