//! Predecessors, block order and loops.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashSet;

use crate::{Block, Body, Inst};

/// The blocks that the entry can reach.
pub struct Cfg {
    /// Reverse postorder: a block comes before its successors, except along the edges that close
    /// loops.
    pub order: Vec<Block>,
    position: Vec<u32>,
    /// The predecessors of block `n` are `preds[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    preds: Vec<Block>,
}

const UNREACHABLE: u32 = u32::MAX;

impl Cfg {
    pub fn new(body: &Body) -> Self {
        let count = body.blocks.len();
        let mut position = vec![UNREACHABLE; count];
        let mut starts = vec![0; count + 2];
        let mut order = Vec::with_capacity(count);
        let mut stack = vec![(body.entry(), body.successors(body.entry()))];
        position[0] = 0;
        // Taking the last edge first puts the first, which is the usual one, next in the order.
        while let Some((block, rest)) = stack.last_mut() {
            if let Some(&next) = rest.split_off_last() {
                starts[next.index() + 2] += 1;
                if std::mem::replace(&mut position[next.index()], 0) == UNREACHABLE {
                    stack.push((next, body.successors(next)));
                }
            } else {
                order.push(*block);
                stack.pop();
            }
        }
        order.reverse();
        for index in 2..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut preds = vec![body.entry(); starts[count + 1] as usize];
        for (index, &block) in order.iter().enumerate() {
            position[block.index()] = index as u32;
            for next in body.successors(block) {
                let free = &mut starts[next.index() + 1];
                preds[*free as usize] = block;
                *free += 1;
            }
        }
        Self { order, position, starts, preds }
    }

    /// In the order of [`Self::order`].
    pub fn preds(&self, block: Block) -> &[Block] {
        &self.preds[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position[block.index()] != UNREACHABLE
    }

    /// Its index in [`Self::order`].
    pub fn position(&self, block: Block) -> u32 {
        self.position[block.index()]
    }

    /// Whether an edge closes a loop at `block`. Every cycle has such a block.
    pub fn is_loop_header(&self, block: Block) -> bool {
        self.preds(block).last().is_some_and(|&pred| self.position(pred) >= self.position(block))
    }

    /// Which blocks lie on a cycle: the second pass of Kosaraju's algorithm.
    pub fn in_loops(&self) -> SecondaryMap<Block, bool> {
        let mut in_loop = SecondaryMap::new();
        let mut stack = Vec::new();
        for &header in &self.order {
            if in_loop[header] || !self.is_loop_header(header) {
                continue;
            }
            stack.push(header);
            while let Some(block) = stack.pop() {
                for &pred in self.preds(block) {
                    if self.position(pred) >= self.position(header)
                        && !std::mem::replace(&mut in_loop[pred], true)
                    {
                        stack.push(pred);
                    }
                }
            }
        }
        in_loop
    }
}

/// The blocks reachable from `starts` along the edges that `follow` picks from each terminator.
pub fn region(
    body: &Body,
    starts: impl IntoIterator<Item = Block>,
    follow: impl Fn(&Inst) -> &[Block],
) -> Vec<Block> {
    let mut seen = FxHashSet::default();
    let mut blocks: Vec<Block> = starts.into_iter().filter(|&start| seen.insert(start)).collect();
    let mut next = 0;
    while let Some(&block) = blocks.get(next) {
        next += 1;
        blocks
            .extend(follow(&body.blocks[block].term).iter().filter(|&&target| seen.insert(target)));
    }
    blocks
}
