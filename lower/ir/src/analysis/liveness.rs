//! Liveness, one thing at a time, by walking back from its uses to its definitions. The cost is the
//! size of the live ranges asked about, where a dataflow over bit sets costs blocks times values.

use std::collections::{BTreeSet, BinaryHeap};

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::Cfg;
use crate::{Block, Body, Module, Value};

/// The blocks on entry to which one thing is live. Reusing it for the next costs nothing.
pub struct LiveRange {
    stamps: Vec<u32>,
    stamp: u32,
    blocks: Vec<Block>,
}

impl LiveRange {
    pub fn new(body: &Body) -> Self {
        Self { stamps: vec![0; body.blocks.len()], stamp: 0, blocks: Vec::new() }
    }

    /// `uses` are the blocks that need it on entry, and `defines` picks those that overwrite it.
    pub fn compute(
        &mut self,
        cfg: &Cfg,
        uses: impl IntoIterator<Item = Block>,
        defines: impl Fn(Block) -> bool,
    ) {
        self.stamp += 1;
        self.blocks.clear();
        uses.into_iter().for_each(|block| self.insert(block));
        let mut next = 0;
        while let Some(&block) = self.blocks.get(next) {
            next += 1;
            for &pred in cfg.preds(block) {
                if !defines(pred) {
                    self.insert(pred);
                }
            }
        }
    }

    /// For an SSA value that is defined in `def` and used in `uses`.
    pub fn compute_value(&mut self, cfg: &Cfg, def: Block, uses: &[Block]) {
        self.compute(cfg, uses.iter().copied().filter(|&block| block != def), |block| block == def);
    }

    fn insert(&mut self, block: Block) {
        if std::mem::replace(&mut self.stamps[block.index()], self.stamp) != self.stamp {
            self.blocks.push(block);
        }
    }

    pub fn contains(&self, block: Block) -> bool {
        self.stamps[block.index()] == self.stamp
    }

    pub fn is_live_out(&self, body: &Body, block: Block) -> bool {
        body.successors(block).iter().any(|&next| self.contains(next))
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }
}

/// For each computed value, the block that defines it and the blocks that use it.
pub struct Uses {
    defs: Vec<Block>,
    all: Vec<SmallVec<[Block; 4]>>,
    consuming: SecondaryMap<Value, SmallVec<[Block; 4]>>,
}

impl Uses {
    pub fn new(module: &Module, body: &Body, cfg: &Cfg) -> Self {
        let count = body.value_count();
        let mut uses = Self {
            defs: vec![body.entry(); count],
            all: vec![SmallVec::new(); count],
            consuming: SecondaryMap::new(),
        };
        let note = |blocks: &mut SmallVec<[Block; 4]>, block| {
            if blocks.last() != Some(&block) {
                blocks.push(block);
            }
        };
        for &block in &cfg.order {
            let data = &body.blocks[block];
            data.defs().for_each(|value| uses.defs[value.index()] = block);
            for inst in data.all() {
                for &arg in inst.args.iter().filter(|&&arg| body.is_computed(arg)) {
                    note(&mut uses.all[arg.index()], block);
                }
                module.consumed(body, inst).for_each(|arg| note(&mut uses.consuming[arg], block));
            }
        }
        uses
    }

    pub fn def(&self, value: Value) -> Block {
        self.defs[value.index()]
    }

    pub fn blocks(&self, value: Value) -> &[Block] {
        &self.all[value.index()]
    }

    pub fn consuming(&self, value: Value) -> &[Block] {
        &self.consuming[value]
    }

    /// The values that are used outside the block that defines them.
    pub fn non_local(&self) -> impl Iterator<Item = Value> {
        let values = (0..self.all.len()).map(Value::new);
        values.filter(|&value| self.blocks(value).iter().any(|&block| block != self.def(value)))
    }
}

/// [`LiveRange`] for 64 values at once, which share the cost of the blocks they are all live in.
struct LiveMasks {
    live_in: Vec<u64>,
    defined: Vec<u64>,
    touched: Vec<Block>,
}

impl LiveMasks {
    fn new(body: &Body) -> Self {
        Self {
            live_in: vec![0; body.blocks.len()],
            defined: vec![0; body.blocks.len()],
            touched: Vec::new(),
        }
    }

    /// Each value is given as the block that defines it and those that use it.
    fn compute<'a>(
        &mut self,
        cfg: &Cfg,
        values: impl Iterator<Item = (Block, &'a [Block])> + Clone,
    ) {
        self.touched.drain(..).for_each(|block| self.live_in[block.index()] = 0);
        // Last block first, so that most are visited once.
        let mut pending = BinaryHeap::new();
        for (bit, (def, _)) in values.clone().enumerate() {
            self.defined[def.index()] |= 1 << bit;
        }
        for (bit, (_, uses)) in values.clone().enumerate() {
            pending.extend(
                uses.iter()
                    .filter(|&&block| self.add(block, 1 << bit))
                    .map(|&block| cfg.position(block)),
            );
        }
        while let Some(position) = pending.pop() {
            if pending.peek() != Some(&position) {
                let block = cfg.order[position as usize];
                let live = self.live_in[block.index()];
                pending.extend(
                    cfg.preds(block)
                        .iter()
                        .filter(|&&pred| self.add(pred, live))
                        .map(|&pred| cfg.position(pred)),
                );
            }
        }
        values.for_each(|(def, _)| self.defined[def.index()] = 0);
    }

    /// Returns whether that made more live on entry.
    fn add(&mut self, block: Block, needed: u64) -> bool {
        let live = &mut self.live_in[block.index()];
        let new = needed & !self.defined[block.index()] & !*live;
        if new != 0 && *live == 0 {
            self.touched.push(block);
        }
        *live |= new;
        new != 0
    }

    fn live_out(&self, body: &Body, block: Block) -> u64 {
        body.successors(block).iter().fold(0, |live, next| live | self.live_in[next.index()])
    }
}

/// What each suspend has to keep: the values needed on any of its edges.
pub struct LiveAtSuspends {
    /// By the block that the suspend ends; in order of value, each with whether it is owned there.
    live: SecondaryMap<Block, Vec<(Value, bool)>>,
}

impl LiveAtSuspends {
    pub fn new(module: &Module, body: &Body, cfg: &Cfg) -> Self {
        let uses = Uses::new(module, body, cfg);
        let mut live = SecondaryMap::<Block, Vec<(Value, bool)>>::new();
        let (mut needed, mut owned) = (LiveMasks::new(body), LiveMasks::new(body));
        for values in uses.non_local().collect::<Vec<_>>().chunks(u64::BITS as usize) {
            needed.compute(cfg, values.iter().map(|&value| (uses.def(value), uses.blocks(value))));
            owned
                .compute(cfg, values.iter().map(|&value| (uses.def(value), uses.consuming(value))));
            let before =
                needed.touched.iter().filter_map(|&block| cfg.preds(block).first().copied());
            for suspend in before
                .filter(|&pred| body.blocks[pred].term.op.is_suspend())
                .collect::<BTreeSet<_>>()
            {
                let (needed, owned) =
                    (needed.live_out(body, suspend), owned.live_out(body, suspend));
                let kept = values.iter().enumerate().filter(|&(bit, _)| needed >> bit & 1 != 0);
                live[suspend].extend(kept.map(|(bit, &value)| (value, owned >> bit & 1 != 0)));
            }
        }
        Self { live }
    }

    pub fn at(&self, suspend: Block) -> &[(Value, bool)] {
        &self.live[suspend]
    }

    /// Every value that crosses some suspend; some more than once.
    pub fn crossing(&self) -> impl Iterator<Item = Value> {
        self.live.values().flatten().map(|&(value, _)| value)
    }
}
