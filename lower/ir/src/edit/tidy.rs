//! Removing what transformations leave behind: dead values, and blocks that only pass control on.

use cranelift_entity::{EntityRef, PrimaryMap};

use crate::analysis::Cfg;
use crate::{Block, Body, Inst, Module, Op, Type, Value, Values};

/// Drops unreachable blocks, joins straight lines, skips empty blocks, spreads coldness, and numbers
/// the blocks in reverse postorder.
pub fn tidy_blocks(body: &mut Body) {
    body.resolve_aliases();
    let cfg = Cfg::new(body);
    for &block in &cfg.order {
        while let Inst { op: Op::Jump, targets, .. } = &body.blocks[block].term
            && cfg.preds(targets[0]).len() == 1
        {
            let next = targets[0];
            let next = std::mem::take(&mut body.blocks[next]);
            let data = &mut body.blocks[block];
            let args = std::mem::replace(&mut data.term, next.term).args;
            data.insts.extend(next.insts);
            next.params.iter().zip(args).for_each(|(&param, arg)| body.replace(param, arg));
        }
        // Success is as likely as the attempt, even if that was once in a rare branch.
        let data = &body.blocks[block];
        if let (false, Some(&succeeded)) = (
            matches!(data.term.op, Op::Jump | Op::Branch | Op::Switch | Op::Resume { .. }),
            data.term.targets.first(),
        ) {
            body.blocks[succeeded].cold = data.cold;
        }
    }
    body.resolve_aliases();
    skip_empty_blocks(body, &cfg.order);

    let cfg = Cfg::new(body);
    spread_coldness(body, &cfg);
    let mut old = std::mem::take(&mut body.blocks);
    let renumbered = cfg.order.iter().map(|&block| {
        let mut data = std::mem::take(&mut old[block]);
        data.term
            .targets
            .iter_mut()
            .for_each(|target| *target = Block::from_u32(cfg.position(*target)));
        data
    });
    body.blocks = renumbered.collect::<PrimaryMap<_, _>>();
}

/// Sends a jump to an empty block straight on, unless something else uses that block's parameters.
fn skip_empty_blocks(body: &mut Body, order: &[Block]) {
    let mut uses = vec![0u32; body.value_count()];
    for &block in order {
        body.blocks[block].all().flat_map(|inst| &inst.args).for_each(|arg| uses[arg.index()] += 1);
    }
    // Backwards, so that a chain of them is followed once.
    for &block in order.iter().rev() {
        let jump = &body.blocks[block].term;
        if jump.op != Op::Jump || jump.targets[0] == block {
            continue;
        }
        let next = &body.blocks[jump.targets[0]];
        let passed_on =
            |param: &Value| next.term.args.iter().filter(|&arg| arg == param).count() as u32;
        if !next.insts.is_empty()
            || next.term.op != Op::Jump
            || next.params.len() > MAX_SKIPPED_PARAMS
            || next.params.iter().any(|param| uses[param.index()] != passed_on(param))
        {
            continue;
        }
        let argument = |arg: &Value| {
            next.params.iter().position(|param| param == arg).map_or(*arg, |at| jump.args[at])
        };
        let skipping = Inst::jump(
            next.term.targets[0],
            &next.term.args.iter().map(argument).collect::<Values>(),
        );
        jump.args.iter().for_each(|arg| uses[arg.index()] -= 1);
        skipping.args.iter().for_each(|arg| uses[arg.index()] += 1);
        body.blocks[block].term = skipping;
    }
}

/// Matching arguments to parameters is quadratic.
const MAX_SKIPPED_PARAMS: usize = 16;

/// A block is cold if it can only lead to failure, or if only cold ones lead to it.
fn spread_coldness(body: &mut Body, cfg: &Cfg) {
    let mut doomed = vec![false; body.blocks.len()];
    for &block in cfg.order.iter().rev() {
        let data = &mut body.blocks[block];
        doomed[block.index()] = match data.term.op {
            Op::Fail | Op::Unreachable => true,
            op => {
                !op.is_suspend()
                    && !data.term.targets.is_empty()
                    && data.term.targets.iter().all(|next| doomed[next.index()])
            }
        };
        data.cold |= doomed[block.index()];
    }
    // The entry runs whatever follows it, and says nothing about that.
    body.blocks[cfg.order[0]].cold = false;
    for &block in &cfg.order[1..] {
        if cfg.preds(block).iter().all(|&pred| body.blocks[pred].cold) {
            body.blocks[block].cold = true;
        }
    }
}

/// Removes instructions and parameters whose values are never used, and makes a `ref` parameter
/// that is never consumed a `ptr`. Every block must be reachable or empty.
pub fn remove_dead_code(module: &Module, body: &mut Body) {
    #[derive(Clone, Copy)]
    enum Def {
        Fixed,
        Inst(Block, u32),
        Param(Block, u32),
    }
    let cfg = Cfg::new(body);
    let is_join = |body: &Body, block| {
        cfg.preds(block).first().is_some_and(|&pred| body.blocks[pred].term.op == Op::Jump)
    };
    let mut defs = vec![Def::Fixed; body.value_count()];
    let (mut needed, mut consumed) = (Vec::new(), Vec::new());
    for &block in &cfg.order {
        let data = &body.blocks[block];
        if is_join(body, block) {
            for (index, param) in data.params.iter().enumerate() {
                defs[param.index()] = Def::Param(block, index as u32);
            }
        }
        for (index, inst) in data.all().enumerate().filter(|(_, inst)| inst.op != Op::Jump) {
            if inst.op.is_removable() {
                defs[inst.results[0].index()] = Def::Inst(block, index as u32);
            } else {
                needed.extend_from_slice(&inst.args);
                consumed.extend(module.consumed(body, inst));
            }
        }
    }
    let close = |mut pending: Vec<Value>, through_insts: bool| {
        let mut marked = vec![false; defs.len()];
        while let Some(value) = pending.pop() {
            match defs[value.index()] {
                _ if std::mem::replace(&mut marked[value.index()], true) => {}
                Def::Inst(block, index) if through_insts => {
                    pending.extend_from_slice(&body.blocks[block].insts[index as usize].args);
                }
                Def::Param(block, index) => {
                    pending.extend(
                        cfg.preds(block)
                            .iter()
                            .map(|&pred| body.blocks[pred].term.args[index as usize]),
                    );
                }
                _ => {}
            }
        }
        marked
    };
    let (needed, consumed) = (close(needed, true), close(consumed, false));

    for &block in &cfg.order {
        body.blocks[block]
            .insts
            .retain(|inst| !inst.op.is_removable() || needed[inst.results[0].index()]);
        if body.blocks[block].params.is_empty() || !is_join(body, block) {
            continue;
        }
        let params = body.blocks[block].params.clone();
        for &param in &params {
            if body.ty(param) == Type::Ref && !consumed[param.index()] {
                body.set_ty(param, Type::Ptr);
            }
        }
        if params.iter().all(|param| needed[param.index()]) {
            continue;
        }
        for &pred in cfg.preds(block) {
            let mut params = params.iter();
            body.blocks[pred]
                .term
                .args
                .retain(|_| params.next().is_some_and(|param| needed[param.index()]));
        }
        body.blocks[block].params.retain(|param| needed[param.index()]);
    }
}
