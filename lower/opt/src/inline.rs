//! Inlines small functions, and larger ones where that lets a coroutine or a closure dissolve.

use coroj_ir::analysis::Cfg;
use coroj_ir::edit::{Builder, Copier};
use coroj_ir::{Block, BlockData, Body, FuncId, Inst, Module, Op, Value};
use cranelift_entity::SecondaryMap;

use crate::Callees;
use crate::webs::Webs;

/// No larger than the call it replaces.
const TINY: usize = 8;
const SMALL: usize = 24;
pub(crate) const IN_LOOP: usize = 60;
/// For a callee that is given, or returns, a coroutine or closure made on the spot.
const ENABLING: usize = 300;
/// A caller this large takes only tiny callees, which keeps compile time near linear.
pub const MAX_GROWN_SIZE: usize = 20_000;

/// What runs when nothing fails.
pub(crate) fn hot_size(body: &Body) -> usize {
    let hot = body.blocks.values().filter(|block| !block.cold);
    hot.map(|block| block.insts.len() + usize::from(block.term.op != Op::Jump)).sum()
}

/// Inlined, it would leave the caller too.
pub(crate) fn has_tail_call(body: &Body) -> bool {
    body.blocks.values().any(|block| matches!(block.term.op, Op::TailCall(_) | Op::TailDispatch(_)))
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
            if callees[callee].can_be_copied
                && module.decls[callee].coroutine.is_none()
                && !has_tail_call(&module.bodies[callee]) =>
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
    let (mut size, mut slot_room) = (body.size(), body.slot_room(body.begin().is_some()));
    let mut worthwhile = |&(block, callee): &(Block, FuncId)| {
        let inner = &module.bodies[callee];
        let (hot, whole, gives_handle) = *costs[callee].get_or_insert_with(|| {
            let hot = hot_size(inner);
            (hot, inner.size(), hot <= ENABLING && returns_new_handle(module, inner))
        });
        let is_handle = |&arg: &Value| webs.is_new_handle(module, body, arg);
        let limit = match &body.blocks[block] {
            // In a `defer` too, so that closing a coroutine there is not a call that it escapes to.
            data if data.cold => TINY,
            _ if size > MAX_GROWN_SIZE => TINY,
            data if gives_handle || data.term.args.iter().any(is_handle) => ENABLING,
            _ if in_loops[block] => IN_LOOP,
            _ => SMALL,
        };
        let fits = hot <= limit && whole <= 3 * limit && inner.slot_bytes() <= slot_room;
        if fits {
            size += whole;
            slot_room -= inner.slot_bytes();
        }
        fits
    };
    let chosen: Vec<_> = calls.into_iter().filter(&mut worthwhile).collect();
    for &(block, callee) in &chosen {
        let call = std::mem::take(&mut body.blocks[block].term);
        inline_call(&mut Builder::new(body, block), &call, &module.bodies[callee]);
    }
    !chosen.is_empty()
}

/// Writes the callee's code in place of `call`. Its `trace` comes along, so traces stay whole.
pub(crate) fn inline_call(b: &mut Builder, call: &Inst, callee: &Body) {
    let mut edges = call.targets.clone();
    if edges.is_empty() {
        edges.push(
            b.body.blocks.push(BlockData { params: call.results.clone(), ..BlockData::default() }),
        );
    }
    let mut copier = Copier::new(callee);
    let entry = copier.block(b.body, callee.entry());
    b.jump(entry, &call.args);
    copier.copy(b.body, |_, b, _, term| {
        match term.op {
            Op::Return => b.jump(edges[0], &term.args),
            Op::Fail => b.jump(edges[1], &term.args),
            // The caller has made its own.
            Op::CheckStack(_) => return Some(Inst::jump(term.targets[0], &[])),
            _ => return Some(term),
        }
        None
    });
    b.enter(edges[0]);
}
