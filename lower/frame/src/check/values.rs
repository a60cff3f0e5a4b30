//! The values that are live across each suspend.

use std::collections::{BTreeMap, BTreeSet};

use coroj_ir::{Block, Body, Inst, Module, Value};
use fixedbitset::FixedBitSet;

use super::dataflow::{self, Sets};

/// Live values, each with whether a use that consumes it lies ahead.
pub type Needed = BTreeMap<Value, bool>;

pub struct ValueNeeds {
    /// The values that leave the block that defines them, sorted. Each has a bit in the sets.
    tracked: Vec<Value>,
    used: Sets,
    consumed: Sets,
}

impl ValueNeeds {
    pub fn new(module: &Module, body: &Body) -> Self {
        let mut tracked = BTreeSet::new();
        for data in body.blocks.values() {
            let own: BTreeSet<Value> = data.defs().collect();
            let args = data.all().flat_map(|inst| &inst.args);
            tracked.extend(args.filter(|&arg| body.is_computed(*arg) && !own.contains(arg)));
        }
        let tracked = Vec::from_iter(tracked);
        let used = live_out(body, &tracked, |inst| inst.args.iter().copied());
        let consumed = live_out(body, &tracked, |inst| module.consumed(body, inst));
        Self { tracked, used, consumed }
    }

    pub fn across(&self, suspend: Block) -> Needed {
        let entry = |bit: usize| (self.tracked[bit], self.consumed[suspend].contains(bit));
        self.used[suspend].ones().map(entry).collect()
    }
}

fn live_out<'a, Uses: Iterator<Item = Value>>(
    body: &'a Body,
    tracked: &[Value],
    uses: impl Fn(&'a Inst) -> Uses,
) -> Sets {
    let bit = |value: Value| tracked.binary_search(&value).ok();
    dataflow::backward(body, tracked.len(), |block, live: &mut FixedBitSet| {
        let data = &body.blocks[block];
        live.extend(data.all().flat_map(&uses).filter_map(bit));
        data.defs().filter_map(bit).for_each(|bit| live.remove(bit));
    })
}
