//! Removes the polls, stack checks and settles that others make unnecessary.

use coroj_ir::analysis::Cfg;
use coroj_ir::{Block, Body, Inst, Limit, Module, Op};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

/// How far to look for a loop that only one poll would break.
const MAX_BLOCKS_SEARCHED: usize = 400;

fn pass(body: &mut Body, block: Block) {
    body.blocks[block].term = Inst::jump(body.successors(block)[0], &[]);
}

/// Keeps a poll only if some loop would have none without it. After fusion each adapter of a
/// pipeline has brought its own.
///
/// A yield or a wait counts as one, since whatever resumes the coroutine again is a loop with a poll,
/// even after fusion. A delegation does not: its child may be inlined, and never suspend.
pub fn remove_polls(_: &Module, body: &mut Body) -> bool {
    let cfg = Cfg::new(body);
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        if body.blocks[block].term.op == (Op::Poll { optional: true })
            && !is_only_check(body, block)
        {
            pass(body, block);
            changed = true;
        }
    }
    changed
}

fn is_only_check(body: &Body, poll: Block) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![body.successors(poll)[0]]);
    while let Some(block) = pending.pop() {
        if block == poll || seen.len() > MAX_BLOCKS_SEARCHED {
            return true;
        }
        let op = body.blocks[block].term.op;
        if !matches!(op, Op::Poll { optional: true } | Op::Yield | Op::Wait) {
            pending.extend(body.successors(block).iter().filter(|&&next| seen.insert(next)));
        }
    }
    false
}

/// A function that runs no other script code cannot be part of a recursion.
pub fn remove_stack_check(_: &Module, body: &mut Body) -> bool {
    let entry = body.entry();
    let is_needless = body.blocks[entry].term.op == Op::CheckStack(Limit::Calls)
        && !body.all_insts().any(|inst| inst.op.runs_script());
    if is_needless {
        pass(body, entry);
    }
    is_needless
}

/// Keeps a settle only if a release since the last one could have postponed an error.
pub fn remove_settles(_: &Module, body: &mut Body) -> bool {
    if !body.blocks.values().any(|data| data.term.op == Op::Settle) {
        return false;
    }
    let may_postpone = |inst: &Inst| {
        matches!(inst.op, Op::Postpone | Op::Cleanup(_))
            || matches!(inst.op, Op::Release(counted) if !counted.inert)
    };
    let mut pending: Vec<Block> = body
        .blocks
        .keys()
        .filter(|&block| body.blocks[block].insts.iter().any(may_postpone))
        .collect();
    let mut needed = SecondaryMap::<Block, bool>::new();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut needed[block], true) && body.blocks[block].term.op != Op::Settle
        {
            pending.extend(body.successors(block));
        }
    }
    let needless: Vec<Block> = body
        .blocks
        .keys()
        .filter(|&block| body.blocks[block].term.op == Op::Settle && !needed[block])
        .collect();
    needless.iter().for_each(|&block| pass(body, block));
    !needless.is_empty()
}
