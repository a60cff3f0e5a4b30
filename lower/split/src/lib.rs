//! The splitter: turns each coroutine into plain functions, and operations on handles into loads,
//! stores and calls.
//!
//! A coroutine becomes
//! - a *ramp*, which makes the frame and keeps the coroutine's own function id;
//! - *resume* code, as one function that switches on the state or as one function per state;
//! - a *destroy* function, for the states whose cleanup is more than a list of releases;
//! - if it is created just to be awaited or delegated to, a *start* function, which runs it on the
//!   native stack and makes the frame only if it really suspends;
//! - if it yields once, a *first* function, which makes it and runs it to that yield;
//! - if its frame is elided, a *cleanup* function, which destroys it without freeing it.

#![forbid(unsafe_code)]

mod chain;
mod coroutine;
mod creations;
mod destruction;
mod emit;
mod handles;
mod lowering;
mod reloads;

use std::collections::BTreeMap;

use coroj_frame::FramePlan;
use coroj_ir::edit::{promote_vars, remove_dead_code, tidy_blocks};
use coroj_ir::{Body, Decl, FuncId, Module, Signature, Site};
use rustc_hash::{FxHashMap, FxHashSet};

pub use creations::creations;
pub use lowering::{Lowering, usages};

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
    let mut roots = module.roots();
    // Without a `begin` there is only a ramp, which is a plain function already.
    for (func, decl) in &mut module.decls {
        decl.coroutine.take_if(|_| module.bodies[func].begin().is_none());
    }
    let usages = usages(module);
    let mut shared = Shared::new(module);
    let mut coroutines = Coroutines::new();
    for func in
        module.defined().filter(|&func| module.decls[func].coroutine.is_some()).collect::<Vec<_>>()
    {
        coroutines.insert(
            func,
            Coroutine::prepare(module, &mut shared, func, options.lowering, usages[func]),
        );
    }
    for coroutine in coroutines.values() {
        emit::all_but_start(module, &coroutines, coroutine, options);
    }
    // Only what is reached is finished, and only then is it known which starts are needed.
    roots.extend(module.code.values());
    let mut pending = roots.clone();
    let mut finished = FxHashSet::default();
    let starts: FxHashMap<FuncId, &Coroutine> =
        coroutines.values().filter_map(|coroutine| Some((coroutine.start?, coroutine))).collect();
    while let Some(func) = pending.pop() {
        if finished.insert(func) {
            if let Some(coroutine) = starts.get(&func) {
                emit::start(module, &coroutines, coroutine, options);
            }
            let mut body = std::mem::take(&mut module.bodies[func]);
            if body.blocks.is_empty() {
                continue;
            }
            handles::expand(module, &coroutines, &mut body);
            promote_vars(&mut body);
            tidy_blocks(&mut body);
            remove_dead_code(module, &mut body);
            module.visit_references(&body, |other| pending.push(other));
            module.bodies[func] = body;
        }
    }
    coroutines.keys().for_each(|&func| module.decls[func].coroutine = None);
    module.keep_reachable(roots);
}

/// The body of a coroutine as it will be split, and the plan of its frame.
pub fn plan(module: &Module, coroutine: FuncId, mut body: Body) -> (Body, FramePlan) {
    destruction::stage_destruction(module, &mut body);
    let plan = coroj_frame::plan(module, module.protocol_of(coroutine), &body);
    (body, plan)
}

fn declare(module: &mut Module, name: String, signature: Signature) -> FuncId {
    module.decls.push(Decl { name, site: Site::default(), signature, coroutine: None })
}
