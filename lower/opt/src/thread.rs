//! Jump threading and loop rotation, which both give a jump its own copy of the blocks it leads to.
//!
//! Fusion leaves a state variable and a switch on it, and inlining an `Option` leaves a tag and a
//! test of it. Where a jump brings constants that decide such a branch, the path up to the branch
//! is copied and the branch goes. That is what turns a state machine back into a loop.

use coroj_ir::analysis::Cfg;
use coroj_ir::edit::demote;
use coroj_ir::{Block, BlockData, Body, Inst, Module, Op, Value, ValueKind, Values};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::duplicate::{duplicate, leave, rejoin};
use crate::fold;

const MAX_PATH_BLOCKS: usize = 16;
/// Instructions that one path may copy, not counting those that fold.
const MAX_PATH_COST: usize = 12;
const CHECK_COST: usize = 3;
const MAX_ROTATED_COST: usize = 6;

/// The jump that ends `from` is to run a copy of `blocks`.
struct Path {
    from: Block,
    blocks: Vec<Block>,
    /// Where the last of them is known to go; otherwise its terminator is copied too.
    then: Option<Block>,
}

pub fn thread_jumps(module: &Module, body: &mut Body) -> bool {
    let cfg = Cfg::new(body);
    let flags = flags(body, &cfg);
    let mut known = FxHashMap::default();
    let paths: Vec<Path> = cfg
        .order
        .iter()
        .filter_map(|&from| follow(module, body, &cfg, &flags, &mut known, from))
        .collect();
    copy_paths(body, paths)
}

/// The parameters that only ever hold one of a few constants. At a loop's header only these are
/// followed; following a counter would unroll the loop.
fn flags(body: &Body, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let jumps = || {
        cfg.order.iter().map(|&block| &body.blocks[block].term).filter(|term| term.op == Op::Jump)
    };
    let edges =
        || jumps().flat_map(|jump| body.blocks[jump.targets[0]].params.iter().zip(&jump.args));
    let mut flags = SecondaryMap::new();
    edges().for_each(|(&param, _)| flags[param] = true);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (&param, &arg) in edges() {
            if flags[param] && body.is_computed(arg) && !flags[arg] {
                (flags[param], changed) = (false, true);
            }
        }
    }
    flags
}

fn follow(
    module: &Module,
    body: &mut Body,
    cfg: &Cfg,
    flags: &SecondaryMap<Value, bool>,
    known: &mut FxHashMap<Value, Value>,
    from: Block,
) -> Option<Path> {
    let is_constant =
        |body: &Body, value| matches!(body.kind(value), ValueKind::Const(_) | ValueKind::Static(_));
    let jump = &body.blocks[from].term;
    if jump.op != Op::Jump || !jump.args.iter().any(|&arg| is_constant(body, arg)) {
        return None;
    }
    known.clear();
    let (mut block, mut args) = (jump.targets[0], jump.args.clone());
    let (mut blocks, mut cost, mut best) = (Vec::new(), 0, None);
    while blocks.len() < MAX_PATH_BLOCKS && block != from && !blocks.contains(&block) {
        let is_header = cfg.is_loop_header(block);
        if is_header {
            known.clear();
        }
        for (&param, &arg) in body.blocks[block].params.iter().zip(&args) {
            if is_constant(body, arg) && (!is_header || flags[param]) {
                known.insert(param, arg);
            }
        }
        blocks.push(block);
        let value_of = |known: &FxHashMap<_, _>, inst: &Inst| {
            inst.args.iter().map(|arg| *known.get(arg).unwrap_or(arg)).collect::<Values>()
        };
        for index in 0..body.blocks[block].insts.len() {
            let inst = &body.blocks[block].insts[index];
            let (op, operands, result) =
                (inst.op, value_of(known, inst), inst.results.first().copied());
            let folded = result.and_then(|result| {
                Some((result, fold::instruction(module, body, op, &operands, body.ty(result))?))
            });
            match folded.filter(|&(_, value)| is_constant(body, value)) {
                Some((result, value)) => _ = known.insert(result, value),
                None => cost += 1,
            }
            if cost > MAX_PATH_COST {
                break;
            }
        }
        if cost > MAX_PATH_COST || known.is_empty() {
            break;
        }
        let term = body.blocks[block].term.clone();
        args = value_of(known, &term);
        block = match term.op {
            Op::Jump => term.targets[0],
            Op::Branch | Op::Switch => {
                let Some((target, _)) = fold::terminator(body, &term, &args) else { break };
                best = Some((blocks.len(), target));
                target
            }
            // A check is copied along, and its failure joins the original's.
            Op::Poll { optional: true } | Op::Checked { .. } => {
                cost += CHECK_COST;
                args.clear();
                term.targets[0]
            }
            _ => break,
        };
    }
    let (len, then) = best?;
    blocks.truncate(len);
    Some(Path { from, blocks, then: Some(then) })
}

/// Moves the test at the top of a loop to its bottom, so that each round takes one branch.
pub fn rotate_loops(_: &Module, body: &mut Body) -> bool {
    let cfg = Cfg::new(body);
    let rotate = |&header: &Block| {
        let data = &body.blocks[header];
        let &[entering, _] = cfg.preds(header) else { return None };
        let is_cheap = data.insts.len() <= MAX_ROTATED_COST
            && data.insts.iter().all(|inst| inst.op.is_removable());
        (cfg.is_loop_header(header) && is_cheap && !data.cold && data.term.op == Op::Branch)
            .then(|| Path { from: entering, blocks: vec![header], then: None })
    };
    let paths = cfg.order.iter().filter_map(rotate).collect();
    copy_paths(body, paths)
}

fn copy_paths(body: &mut Body, paths: Vec<Path>) -> bool {
    if paths.is_empty() {
        return false;
    }
    let copied = || paths.iter().flat_map(|path| path.blocks.iter().copied());
    let redefined: Vec<Value> = copied().flat_map(|block| body.blocks[block].defs()).collect();
    demote(body, redefined);
    // A path may run through a block whose own jump another path is about to change.
    let originals: FxHashMap<Block, BlockData> =
        copied().map(|block| (block, body.blocks[block].clone())).collect();

    let mut exits = Vec::new();
    for Path { from, blocks, then } in paths {
        let mut previous = from;
        for block in blocks {
            let mut copy = duplicate(body, &originals[&block]);
            copy.cold |= body.blocks[from].cold;
            let copy = body.blocks.push(copy);
            match &mut body.blocks[previous].term {
                Inst { op: Op::Jump, targets, .. } => targets[0] = copy,
                Inst { op: Op::Poll { .. } | Op::Checked { .. }, targets, .. } => {
                    targets[0] = copy;
                    exits.push(leave(body, previous, 1));
                }
                decided => *decided = Inst::jump(copy, &[]),
            }
            previous = copy;
        }
        if let Some(then) = then {
            body.blocks[previous].term = Inst::jump(then, &[]);
            exits.push(previous);
            continue;
        }
        exits.extend((0..body.successors(previous).len()).map(|edge| leave(body, previous, edge)));
    }
    rejoin(body, exits);
    true
}
