//! Copying blocks within a body, once the values that they define have been demoted to variables.

use coroj_ir::{Block, BlockData, Body, Inst, Value};
use rustc_hash::FxHashMap;

/// Gives an edge of a copy a block of its own, which jumps to the original's.
pub fn leave(body: &mut Body, copy: Block, edge: usize) -> Block {
    let target = body.successors(copy)[edge];
    let exit = body.blocks.push(BlockData {
        term: Inst::jump(target, &[]),
        cold: body.blocks[target].cold,
        ..BlockData::default()
    });
    body.blocks[copy].term.targets[edge] = exit;
    exit
}

/// What the block defines is used elsewhere only through variables.
pub fn duplicate(body: &mut Body, original: &BlockData) -> BlockData {
    let mut fresh = |value| {
        let copy = body.add_value(body.ty(value));
        body.suggest_name(copy, body.name(value));
        (value, copy)
    };
    let copies: FxHashMap<Value, Value> = original.defs().map(&mut fresh).collect();
    let mut copy = original.clone();
    let mut params = std::mem::take(&mut copy.params);
    for value in copy
        .all_mut()
        .flat_map(|inst| inst.args.iter_mut().chain(&mut inst.results))
        .chain(&mut params)
    {
        *value = copies.get(value).copied().unwrap_or(*value);
    }
    BlockData { params, ..copy }
}

/// Lets the blocks made by [`leave`] jump where only one edge could lead before.
pub fn rejoin(body: &mut Body, exits: Vec<Block>) {
    let mut joinable = FxHashMap::default();
    for exit in exits {
        let target = body.successors(exit)[0];
        body.blocks[exit].term.targets[0] =
            *joinable.entry(target).or_insert_with(|| body.make_joinable(target));
    }
}
