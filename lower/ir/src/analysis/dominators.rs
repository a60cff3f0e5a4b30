//! The dominator tree, by Cooper, Harvey and Kennedy's "A Simple, Fast Dominance Algorithm".

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::Cfg;
use crate::Block;

pub struct DomTree {
    parents: Vec<Block>,
    /// When a walk of the tree enters and leaves each block.
    spans: Vec<(u32, u32)>,
    walk: Vec<Visit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visit {
    Enter(Block),
    Leave(Block),
}

impl DomTree {
    pub fn new(cfg: &Cfg) -> Self {
        const UNKNOWN: u32 = u32::MAX;
        // Blocks are named by their position here, so that an ancestor is a smaller number.
        let mut parent = vec![UNKNOWN; cfg.order.len()];
        parent[0] = 0;
        // Marks what is already known to lie below the common ancestor so far, so that many edges
        // to one cleanup climb the tree once between them.
        let (mut climbed, mut stamp) = (vec![0; parent.len()], 0u32);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, &block) in cfg.order.iter().enumerate().skip(1) {
                stamp += 1;
                let known = cfg.preds(block).iter().map(|&pred| cfg.position(pred));
                let common = known.filter(|&pred| parent[pred as usize] != UNKNOWN).reduce(
                    |mut a, mut b| {
                        while a != b {
                            if a > b {
                                climbed[a as usize] = stamp;
                                a = parent[a as usize];
                            } else if std::mem::replace(&mut climbed[b as usize], stamp) == stamp {
                                break;
                            } else {
                                b = parent[b as usize];
                            }
                        }
                        a
                    },
                );
                let common = common.expect("a reachable block has an earlier predecessor");
                changed |= std::mem::replace(&mut parent[index], common) != common;
            }
        }

        let mut sizes = vec![2; parent.len()];
        for index in (1..parent.len()).rev() {
            sizes[parent[index] as usize] += sizes[index];
        }
        let count = cfg.order.iter().map(|block| block.index() + 1).max().unwrap_or(0);
        let mut tree = Self {
            parents: vec![cfg.order[0]; count],
            spans: vec![(0, 0); count],
            walk: vec![Visit::Enter(cfg.order[0]); parent.len() * 2],
        };
        let mut next_child = vec![0; parent.len()];
        for (index, &block) in cfg.order.iter().enumerate() {
            let enter = next_child[parent[index] as usize];
            let leave = enter + sizes[index] - 1;
            next_child[parent[index] as usize] = leave + 1;
            next_child[index] = enter + 1;
            tree.parents[block.index()] = cfg.order[parent[index] as usize];
            tree.spans[block.index()] = (enter, leave);
            tree.walk[enter as usize] = Visit::Enter(block);
            tree.walk[leave as usize] = Visit::Leave(block);
        }
        tree
    }

    /// The immediate dominator; the entry is its own.
    pub fn parent(&self, block: Block) -> Block {
        self.parents[block.index()]
    }

    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let ((enter, leave), (inner, _)) = (self.spans[a.index()], self.spans[b.index()]);
        (enter..leave).contains(&inner)
    }

    /// A depth-first walk, with siblings in reverse postorder.
    pub fn walk(&self) -> &[Visit] {
        &self.walk
    }

    pub fn frontiers(&self, cfg: &Cfg) -> SecondaryMap<Block, SmallVec<[Block; 4]>> {
        let mut frontiers =
            SecondaryMap::<Block, SmallVec<[Block; 4]>>::with_capacity(self.parents.len());
        for &join in cfg.order.iter().filter(|&&block| cfg.preds(block).len() > 1) {
            for &pred in cfg.preds(join) {
                let mut block = pred;
                while block != self.parent(join) && frontiers[block].last() != Some(&join) {
                    frontiers[block].push(join);
                    block = self.parent(block);
                }
            }
        }
        frontiers
    }
}
