//! Liveness, one thing at a time, by walking back from its uses to its definitions. The cost is the
//! size of the live ranges asked about, where a dataflow over bit sets costs blocks times values.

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

/// What each suspend has to keep: the values needed on any of its edges.
pub struct LiveAtSuspends {
    /// By the block that the suspend ends; in order of value, each with whether it is owned there.
    live: SecondaryMap<Block, Vec<(Value, bool)>>,
}

impl LiveAtSuspends {
    pub fn new(module: &Module, body: &Body, cfg: &Cfg) -> Self {
        let uses = Uses::new(module, body, cfg);
        let mut live = SecondaryMap::<Block, Vec<(Value, bool)>>::new();
        let (mut needed, mut owned) = (LiveRange::new(body), LiveRange::new(body));
        for value in uses.non_local() {
            needed.compute_value(cfg, uses.def(value), uses.blocks(value));
            owned.compute_value(cfg, uses.def(value), uses.consuming(value));
            for &block in needed.blocks() {
                if let &[pred] = cfg.preds(block)
                    && body.blocks[pred].term.op.is_suspend()
                    && live[pred].last().is_none_or(|&(last, _)| last != value)
                {
                    live[pred].push((value, owned.is_live_out(body, pred)));
                }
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
