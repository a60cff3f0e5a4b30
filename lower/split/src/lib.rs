//! The splitter: turns each coroutine into plain functions, and operations on handles into loads,
//! stores and calls.
//!
//! A coroutine becomes
//! - a *ramp*, which makes the frame and keeps the coroutine's own function id;
//! - *resume* code, as one function that switches on the state or as one function per state;
//! - a *destroy* function, for the states whose cleanup is more than a list of releases;
//! - if it is created just to be awaited or delegated to, a *start* function, which runs it on the
//!   native stack and makes the frame only if it really suspends.

#![forbid(unsafe_code)]

mod chain;
mod coroutine;
mod destruction;
mod emit;
mod handles;
mod reloads;

use std::collections::BTreeMap;

use coroj_ir::edit::{promote_vars, remove_dead_code, tidy_blocks};
use coroj_ir::{Body, Decl, FuncId, Module, Signature, Site};

pub use coroutine::Lowering;
pub use destruction::stage_destruction;

use chain::Shared;
use coroutine::Coroutine;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Overrides the choice for each coroutine.
    pub lowering: Option<Lowering>,
    /// Makes the code count the frames that it allocates.
    pub count_frames: bool,
}

type Coroutines = BTreeMap<FuncId, Coroutine>;

/// Splits every coroutine that has a body, and drops the functions that nothing can call.
pub fn split(module: &mut Module, options: Options) {
    let directly_resumed = handles::directly_resumed(module);
    let mut shared = Shared::new(module);
    let mut coroutines = Coroutines::new();
    for func in
        module.defined().filter(|&func| module.decls[func].coroutine.is_some()).collect::<Vec<_>>()
    {
        let lowering =
            options.lowering.or(directly_resumed.contains(&func).then_some(Lowering::Switch));
        coroutines.insert(func, Coroutine::prepare(module, &mut shared, func, lowering));
    }
    for coroutine in coroutines.values() {
        emit::all_but_start(module, &coroutines, coroutine, options);
    }
    let started: Vec<FuncId> = coroutines.values().flat_map(Coroutine::fresh_children).collect();
    for (func, coroutine) in &coroutines {
        module.decls[*func].coroutine = None;
        if started.contains(func) {
            emit::start(module, &coroutines, coroutine, options);
        }
    }
    let roots: Vec<FuncId> = module.entry.iter().chain(module.code.values()).copied().collect();
    module.keep_reachable(roots);
    for func in module.defined().collect::<Vec<_>>() {
        let mut body = std::mem::take(&mut module.bodies[func]);
        handles::expand(module, &coroutines, &mut body);
        finish(module, &mut body);
        module.bodies[func] = body;
    }
}

fn declare(module: &mut Module, name: String, signature: Signature) -> FuncId {
    module.decls.push(Decl { name, site: Site::default(), signature, coroutine: None })
}

fn finish(module: &Module, body: &mut Body) {
    promote_vars(body);
    tidy_blocks(body);
    remove_dead_code(module, body);
}
