//! "May" dataflow over bit sets, by visiting every block until nothing changes.

use coroj_ir::analysis::Cfg;
use coroj_ir::{Block, Body};
use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;

pub type Sets = SecondaryMap<Block, FixedBitSet>;

/// The set at the end of each block. `transfer` turns that into the set at its start.
pub fn backward(body: &Body, bits: usize, transfer: impl Fn(Block, &mut FixedBitSet)) -> Sets {
    let cfg = Cfg::new(body);
    solve(cfg.order.iter().rev().copied(), |block| cfg.preds(block), bits, transfer)
}

/// The set at the start of each block. `transfer` turns that into the set at its end.
pub fn forward(body: &Body, bits: usize, transfer: impl Fn(Block, &mut FixedBitSet)) -> Sets {
    solve(Cfg::new(body).order.iter().copied(), |block| body.successors(block), bits, transfer)
}

fn solve<'a>(
    order: impl Iterator<Item = Block> + Clone,
    downstream: impl Fn(Block) -> &'a [Block],
    bits: usize,
    transfer: impl Fn(Block, &mut FixedBitSet),
) -> Sets {
    let mut sets = Sets::with_default(FixedBitSet::with_capacity(bits));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in order.clone() {
            let mut set = sets[block].clone();
            transfer(block, &mut set);
            for &next in downstream(block) {
                changed |= !set.is_subset(&sets[next]);
                sets[next].union_with(&set);
            }
        }
    }
    sets
}
