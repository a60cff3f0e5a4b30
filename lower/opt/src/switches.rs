//! Turns a run of tests of one value against constants into a switch, which can use a jump table.

use coroj_ir::analysis::Cfg;
use coroj_ir::{Block, Body, Inst, IntCmp, Module, Op, Value};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

/// Fewer tests are faster one after another, and easier to predict.
const MIN_CASES: usize = 8;

/// The value and the constant, if `block` ends by branching on whether they are equal.
fn test(body: &Body, block: Block) -> Option<(Value, Value)> {
    let data = &body.blocks[block];
    let compare = data.insts.last().filter(|inst| inst.op == Op::Cmp(IntCmp::Eq))?;
    let is_test = data.term.op == Op::Branch
        && data.term.args == compare.results
        && !body.ty(compare.args[0]).is_pointer();
    (is_test && body.as_const(compare.args[1]).is_some())
        .then(|| (compare.args[0], compare.args[1]))
}

pub fn form(_: &Module, body: &mut Body) -> bool {
    let mut uses = vec![0u32; body.value_count()];
    body.all_insts().flat_map(|inst| &inst.args).for_each(|arg| uses[arg.index()] += 1);
    let mut changed = false;
    let mut absorbed = FxHashSet::default();
    for first in Cfg::new(body).order {
        let Some((value, _)) = test(body, first).filter(|_| !absorbed.contains(&first)) else {
            continue;
        };
        let mut switch =
            Inst::terminator(Op::Switch, &[value], &[first], body.blocks[first].term.site);
        let (mut block, mut cases) = (first, FxHashSet::default());
        while let Some((tested, case)) = test(body, block)
            && tested == value
            && (block == first
                || body.blocks[block].insts.len() == 1
                    && uses[body.blocks[block].term.args[0].index()] == 1)
            && cases.insert(case)
        {
            absorbed.insert(block);
            switch.args.push(case);
            switch.targets.push(body.successors(block)[0]);
            block = body.successors(block)[1];
        }
        if cases.len() >= MIN_CASES {
            switch.targets[0] = block;
            body.blocks[first].term = switch;
            changed = true;
        }
    }
    changed
}
