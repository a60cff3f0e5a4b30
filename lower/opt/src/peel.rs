//! Peels the first round off a small loop that only starts with values of unknown size.
//!
//! A hash or a generator of random numbers masks its state on each round, but its seed could be
//! anything. With that round out of the way, range analysis removes the loop's overflow checks.

use coroj_ir::analysis::{Cfg, DomTree, natural_loop};
use coroj_ir::edit::demote;
use coroj_ir::{Block, Body, Module, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::duplicate::{duplicate, leave, rejoin};
use crate::ranges;

/// In instructions and terminators.
const MAX_PEELED_SIZE: usize = 40;

pub fn peel_loops(module: &Module, body: &mut Body) -> bool {
    let cfg = Cfg::new(body);
    if !cfg.order.iter().any(|&block| cfg.is_loop_header(block)) {
        return false;
    }
    let tree = DomTree::new(&cfg);
    let mut narrowing = None;
    let mut peeled = FxHashSet::<Block>::default();
    let mut loops = Vec::new();
    for &header in &cfg.order {
        let Some(blocks) = natural_loop(&cfg, &tree, header, MAX_PEELED_SIZE)
            .filter(|_| !peeled.contains(&header))
        else {
            continue;
        };
        let insts = || blocks.iter().flat_map(|&block| body.blocks[block].all());
        let is_simple = |op: Op| {
            op.is_removable()
                || matches!(
                    op,
                    Op::Store(_) | Op::Jump | Op::Branch | Op::Poll { .. } | Op::Checked { .. }
                )
        };
        if insts().count() <= MAX_PEELED_SIZE
            && insts().all(|inst| is_simple(inst.op))
            && insts().any(|inst| matches!(inst.op, Op::Checked { .. }))
            && narrowing
                .get_or_insert_with(|| ranges::narrowing_loops(module, body))
                .contains(&header)
        {
            peeled.extend(&blocks);
            loops.push((
                header,
                cfg.order
                    .iter()
                    .copied()
                    .skip(cfg.position(header) as usize)
                    .filter(|block| blocks.contains(block))
                    .take(blocks.len())
                    .collect::<Vec<_>>(),
            ));
        }
    }
    let redefined: Vec<Value> = loops
        .iter()
        .flat_map(|(_, blocks)| blocks)
        .flat_map(|&block| body.blocks[block].defs())
        .collect();
    demote(body, redefined);
    let mut exits = Vec::new();
    for (header, blocks) in &loops {
        let copy = |&block: &Block| {
            let copy = duplicate(body, &body.blocks[block].clone());
            (block, body.blocks.push(copy))
        };
        let copies: FxHashMap<Block, Block> = blocks.iter().map(copy).collect();
        for copy in blocks.iter().map(|block| copies[block]) {
            for (edge, target) in body
                .successors(copy)
                .to_vec()
                .into_iter()
                .enumerate()
                .filter(|(_, target)| target != header)
            {
                match copies.get(&target) {
                    Some(&inside) => body.blocks[copy].term.targets[edge] = inside,
                    None => exits.push(leave(body, copy, edge)),
                }
            }
        }
        for entry in cfg.preds(*header).iter().filter(|pred| !copies.contains_key(pred)) {
            body.blocks[*entry].term.targets[0] = copies[header];
        }
    }
    rejoin(body, exits);
    !loops.is_empty()
}
