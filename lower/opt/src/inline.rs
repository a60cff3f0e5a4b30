//! Inlines small functions, and larger ones where that lets a coroutine or a closure dissolve.

use coroj_ir::analysis::Cfg;
use coroj_ir::edit::Copier;
use coroj_ir::{Block, Body, FuncId, Inst, Limit, Module, Op, Value};
use cranelift_entity::SecondaryMap;

use crate::Callees;
use crate::webs::Webs;

/// No larger than the call it replaces.
const TINY: usize = 8;
const SMALL: usize = 24;
const IN_LOOP: usize = 60;
/// For a callee that is given, or returns, a coroutine or closure made on the spot.
const ENABLING: usize = 300;
/// A caller this large takes only tiny callees, which keeps compile time near linear.
pub const MAX_GROWN_SIZE: usize = 20_000;

/// What runs when nothing fails.
fn hot_size(body: &Body) -> usize {
    let hot = body.blocks.values().filter(|block| !block.cold);
    hot.map(|block| block.insts.len() + usize::from(block.term.op != Op::Jump)).sum()
}

fn returns_new_handle(module: &Module, body: &Body) -> bool {
    let webs = Webs::new(module, body);
    let returns = body.blocks.values().filter(|block| block.term.op == Op::Return);
    returns
        .flat_map(|block| &block.term.args)
        .any(|&result| webs.is_new_handle(module, body, result))
}

pub fn inline_calls(module: &Module, callees: &Callees, body: &mut Body) -> bool {
    let callee_of = |body: &Body, block: Block| match body.blocks[block].term.op {
        Op::Call(callee)
            if callees[callee].can_be_copied && module.decls[callee].coroutine.is_none() =>
        {
            Some(callee)
        }
        _ => None,
    };
    let calls: Vec<(Block, FuncId)> =
        body.blocks.keys().filter_map(|block| Some((block, callee_of(body, block)?))).collect();
    if calls.is_empty() {
        return false;
    }
    let (in_loops, webs) = (Cfg::new(body).in_loops(), Webs::new(module, body));
    let mut costs = SecondaryMap::<FuncId, Option<(usize, usize, bool)>>::new();
    let mut size = body.size();
    let mut worthwhile = |&(block, callee): &(Block, FuncId)| {
        let inner = &module.bodies[callee];
        let (hot, whole, gives_handle) = *costs[callee].get_or_insert_with(|| {
            let hot = hot_size(inner);
            (hot, inner.size(), hot <= ENABLING && returns_new_handle(module, inner))
        });
        let is_handle = |&arg: &Value| webs.is_new_handle(module, body, arg);
        let limit = match &body.blocks[block] {
            data if data.cold => return false,
            _ if size > MAX_GROWN_SIZE => TINY,
            data if gives_handle || data.term.args.iter().any(is_handle) => ENABLING,
            _ if in_loops[block] => IN_LOOP,
            _ => SMALL,
        };
        let fits = hot <= limit && whole <= 3 * limit;
        size += if fits { whole } else { 0 };
        fits
    };
    let chosen: Vec<_> = calls.into_iter().filter(&mut worthwhile).collect();
    chosen.iter().for_each(|&(block, callee)| inline(body, block, &module.bodies[callee]));
    !chosen.is_empty()
}

/// Replaces the call that ends `block`. The callee's own `trace` comes along, so traces stay whole.
fn inline(body: &mut Body, block: Block, callee: &Body) {
    let call = std::mem::take(&mut body.blocks[block].term);
    let mut copier = Copier::new(callee);
    body.blocks[block].term = Inst::jump(copier.block(body, callee.entry()), &call.args);
    copier.copy(body, |_, b, _, term| {
        let edge = match term.op {
            Op::Return => 0,
            Op::Fail => 1,
            // The caller has made its own.
            Op::CheckStack(Limit::Calls) => return Some(Inst::jump(term.targets[0], &[])),
            _ => return Some(term),
        };
        b.jump(call.targets[edge], &term.args);
        None
    });
}
