//! The slots that are needed at each instruction: those that it touches, and those that may have
//! been touched before it and may be touched after it with no fresh start in between.

use std::collections::{BTreeMap, BTreeSet};

use coroj_ir::{Block, Body, Inst, Op, Slot, Value, ValueKind};
use cranelift_entity::{EntityRef, SecondaryMap};
use fixedbitset::FixedBitSet;

use super::dataflow;
use super::values::ValueNeeds;

#[derive(Default)]
pub struct SlotNeeds {
    across: SecondaryMap<Block, Vec<Slot>>,
    combinations: BTreeMap<Vec<Slot>, Block>,
}

/// What one instruction does to slots, in this order.
#[derive(Clone, Default)]
struct Effect {
    /// Touched in a way that may depend on what they held.
    reads: Vec<Slot>,
    starts: Option<Slot>,
    /// In use when it ends. That leaves out the source of a copy, which may overlap its destination.
    touches: Vec<Slot>,
}

impl Effect {
    /// From the slots that may hold something before it, to those after.
    fn forward(&self, written: &mut FixedBitSet) {
        self.starts.inspect(|slot| written.remove(slot.index()));
        written.extend(self.touches.iter().map(|slot| slot.index()));
    }

    /// From the slots whose content may be wanted after it, to those before.
    fn backward(&self, wanted: &mut FixedBitSet) {
        self.starts.inspect(|slot| wanted.remove(slot.index()));
        wanted.extend(self.reads.iter().map(|slot| slot.index()));
    }
}

impl SlotNeeds {
    pub fn new(body: &Body, values: &ValueNeeds) -> Self {
        let mut needs = Self::default();
        if body.slots.is_empty() {
            return needs;
        }
        let targets = Targets::new(body);
        let escaped = targets.escaped();
        let effects: Vec<Vec<Effect>> = (body.blocks.values())
            .map(|data| data.all().map(|inst| targets.effect(inst)).collect())
            .collect();
        let written = dataflow::forward(body, body.slots.len(), |block, written| {
            effects[block.index()].iter().for_each(|effect| effect.forward(written));
        });
        let wanted = dataflow::backward(body, body.slots.len(), |block, wanted| {
            effects[block.index()].iter().rev().for_each(|effect| effect.backward(wanted));
        });

        for (block, data) in &body.blocks {
            let effects = &effects[block.index()];
            let mut wanted_after = vec![wanted[block].clone(); effects.len()];
            for index in (1..effects.len()).rev() {
                wanted_after[index - 1] = wanted_after[index].clone();
                effects[index].backward(&mut wanted_after[index - 1]);
            }
            let mut written = written[block].clone();
            for (index, (effect, wanted)) in effects.iter().zip(&wanted_after).enumerate() {
                effect.forward(&mut written);
                let mut needed: BTreeSet<Slot> =
                    written.intersection(wanted).map(Slot::new).collect();
                needed.extend(effect.touches.iter().chain(&escaped));
                if index == data.insts.len() && data.term.op.is_suspend() {
                    // A pointer that is kept has to be valid on another stack.
                    let kept = values.across(block).into_keys();
                    needed.extend(kept.flat_map(|value| targets.of(value)));
                    needs.across[block] = needed.iter().copied().collect();
                }
                needs.combinations.entry(Vec::from_iter(needed)).or_insert(block);
            }
        }
        needs
    }

    pub fn across(&self, suspend: Block) -> Vec<Slot> {
        self.across[suspend].clone()
    }

    /// Each set of slots that is needed at once, with a block where it is.
    pub fn combinations(&self) -> &BTreeMap<Vec<Slot>, Block> {
        &self.combinations
    }
}

/// The slots that each value may point into, or keep in use.
struct Targets<'a> {
    body: &'a Body,
    computed: SecondaryMap<Value, BTreeSet<Slot>>,
}

impl<'a> Targets<'a> {
    fn new(body: &'a Body) -> Self {
        let mut targets = Self { body, computed: SecondaryMap::new() };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for inst in body.all_insts() {
                for (position, &arg) in inst.args.iter().enumerate() {
                    for slot in targets.of(arg) {
                        for &heir in targets.heirs(inst, position, slot) {
                            changed |=
                                body.ty(heir).is_pointer() && targets.computed[heir].insert(slot);
                        }
                    }
                }
            }
        }
        targets
    }

    fn of(&self, value: Value) -> Vec<Slot> {
        match self.body.kind(value) {
            ValueKind::Slot(slot) => vec![slot],
            _ => self.computed[value].iter().copied().collect(),
        }
    }

    /// The values that may point into `slot` because an argument of `inst` does. A callee copies an
    /// array that it keeps, but it can keep a handle.
    fn heirs(&self, inst: &'a Inst, position: usize, slot: Slot) -> &'a [Value] {
        let first_edge = inst.targets.first().map(|&edge| &self.body.blocks[edge].params[..]);
        let results = first_edge.unwrap_or(&inst.results);
        match inst.op {
            Op::Jump => &results[position..=position],
            Op::Add | Op::Select => results,
            Op::Retain(_) | Op::Call(_) if self.body.slots[slot].holds_frame => results,
            _ => &[],
        }
    }

    /// The slots whose address goes where it cannot be followed.
    fn escaped(&self) -> BTreeSet<Slot> {
        let lost = self.body.all_insts().flat_map(|inst| match inst.op {
            Op::Store(_) => &inst.args[1..],
            Op::Yield => &inst.args[..],
            _ => &[],
        });
        lost.flat_map(|&value| self.of(value)).collect()
    }

    fn effect(&self, inst: &Inst) -> Effect {
        let touched = |args: &[Value]| args.iter().flat_map(|&arg| self.of(arg)).collect();
        let overwritten = match (inst.op, inst.args.first().map(|&arg| self.body.kind(arg))) {
            (Op::Add | Op::Select | Op::Jump, _) => return Effect::default(),
            (Op::SlotStart(slot), _) => return Effect { starts: Some(slot), ..Effect::default() },
            (Op::Copy(size) | Op::Zero(size), Some(ValueKind::Slot(slot))) => {
                Some(slot).filter(|&slot| size == self.body.slots[slot].size)
            }
            _ => None,
        };
        let (reads, touches) = match overwritten {
            Some(slot) => (touched(&inst.args[1..]), vec![slot]),
            None => (touched(&inst.args), touched(&inst.args)),
        };
        Effect { reads, starts: overwritten, touches }
    }
}
