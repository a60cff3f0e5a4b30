//! Natural loops.

use rustc_hash::FxHashSet;

use super::{Cfg, DomTree};
use crate::Block;

/// The blocks of the loop at `header`, if it is one that can only be entered there and has at most
/// `limit` blocks.
pub fn natural_loop(
    cfg: &Cfg,
    tree: &DomTree,
    header: Block,
    limit: usize,
) -> Option<FxHashSet<Block>> {
    let mut pending: Vec<Block> = cfg
        .preds(header)
        .iter()
        .copied()
        .filter(|&pred| cfg.position(pred) >= cfg.position(header))
        .collect();
    if pending.is_empty() || pending.iter().any(|&latch| !tree.dominates(header, latch)) {
        return None;
    }
    let mut blocks = FxHashSet::from_iter([header]);
    while let Some(block) = pending.pop() {
        if blocks.insert(block) {
            pending.extend(cfg.preds(block));
        }
        if blocks.len() > limit {
            return None;
        }
    }
    Some(blocks)
}
