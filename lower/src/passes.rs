//! The order of the passes.

use coroj_ir::{FuncId, Module, SplitModule, Stage};

use crate::Lowering;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Behaviour is the same without.
    pub optimize: bool,
    /// Makes the code count the coroutine frames that it allocates.
    pub count_frames: bool,
    /// Checks the IR after every pass, and panics if one has broken it.
    pub verify: bool,
    /// Overrides the choice made for each coroutine.
    pub lowering: Option<Lowering>,
}

impl Default for Options {
    fn default() -> Self {
        Self { optimize: true, count_frames: false, verify: false, lowering: None }
    }
}

fn check(module: &Module, stage: Stage, options: &Options) {
    if options.verify
        && let Err(error) = coroj_ir::verify(module, stage)
    {
        panic!("invalid IR: {error}\n{module}");
    }
}

/// Keeps what the entry and `roots` can reach.
pub fn optimize(module: &mut Module, roots: &[FuncId], options: &Options) {
    check(module, Stage::Coroutines, options);
    let roots: Vec<FuncId> = module.entry.iter().chain(roots).copied().collect();
    if options.optimize {
        coroj_opt::optimize(module, &roots, options.verify);
    }
    module.keep_reachable(roots);
}

pub fn split(mut module: Module, options: &Options) -> SplitModule {
    coroj_split::split(
        &mut module,
        coroj_split::Options { lowering: options.lowering, count_frames: options.count_frames },
    );
    check(&module, Stage::Split, options);
    if options.optimize {
        coroj_opt::clean_up_split(&mut module);
        check(&module, Stage::Split, options);
    }
    SplitModule::new(module)
}
