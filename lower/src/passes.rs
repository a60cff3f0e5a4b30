//! The order of the passes.

use coroj_ir::{FuncId, Module, SplitModule, Stage};
use coroj_opt::elide::{Creation, elide_frames};

use crate::Lowering;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Behaviour is the same without.
    pub optimize: bool,
    /// Whether optimising includes fusion. Without, coroutines that do not escape are only elided.
    pub fuse: bool,
    /// Makes the code count the coroutine frames that it allocates.
    pub count_frames: bool,
    /// Checks the IR after every pass, and the plan of every frame. Panics if one is broken.
    pub verify: bool,
    /// Runs the program on a slow heap that panics at a double free or a write after free.
    pub check_heap: bool,
    /// Overrides the choice made for each coroutine.
    pub lowering: Option<Lowering>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            optimize: true,
            fuse: true,
            count_frames: false,
            verify: false,
            check_heap: false,
            lowering: None,
        }
    }
}

fn check(module: &Module, stage: Stage, options: &Options) {
    if options.verify
        && let Err(error) = coroj_ir::verify(module, stage)
    {
        panic!("invalid IR: {error}\n{module}");
    }
}

/// Keeps what the entry and `roots` can reach. Returns what became of each place that still makes a
/// coroutine; one that is missing was fused, or never runs.
pub fn optimize(module: &mut Module, roots: &[FuncId], options: &Options) -> Vec<Creation> {
    check(module, Stage::Coroutines, options);
    let roots: Vec<FuncId> = module.entry.iter().chain(roots).copied().collect();
    let mut creations = Vec::new();
    if options.optimize {
        coroj_opt::optimize(
            module,
            &roots,
            coroj_opt::Options { fuse: options.fuse, verify: options.verify },
        );
        creations = elide_frames(module, &frame_size);
        check(module, Stage::Coroutines, options);
    }
    module.keep_reachable(roots);
    creations
}

pub(crate) fn frame_size(module: &Module, coroutine: FuncId) -> u32 {
    coroj_split::plan(module, coroutine, module.bodies[coroutine].clone()).1.size
}

fn check_frames(module: &Module) {
    for func in module.defined().filter(|&func| module.decls[func].coroutine.is_some()) {
        let (body, plan) = coroj_split::plan(module, func, module.bodies[func].clone());
        if let Err(fault) = coroj_frame::check(module, module.protocol_of(func), &body, &plan) {
            let body = coroj_ir::display_body(module, func, &body);
            panic!("invalid frame: {fault}\n{plan:?}\n{body}");
        }
    }
}

pub fn split(mut module: Module, options: &Options) -> SplitModule {
    if options.verify {
        check_frames(&module);
    }
    coroj_split::split(
        &mut module,
        coroj_split::Options { lowering: options.lowering, count_frames: options.count_frames },
    );
    check(&module, Stage::Split, options);
    if options.optimize {
        coroj_opt::clean_up_split(&mut module);
        check(&module, Stage::Split, options);
    }
    coroj_opt::shorten_lives(&mut module);
    SplitModule::new(module)
}
