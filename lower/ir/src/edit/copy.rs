//! Copying blocks from one body into another: the basis of inlining, fusion and splitting.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;

use crate::{Block, Body, Inst, Op, Slot, Value, ValueKind, Var};

/// Slots and variables are mapped once and shared by every copy. Values and blocks are mapped
/// afresh by each [`Copier::copy`].
pub struct Copier<'a> {
    from: &'a Body,
    slots: SecondaryMap<Slot, PackedOption<Slot>>,
    vars: SecondaryMap<Var, PackedOption<Var>>,
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
    /// Mapped, but not yet filled.
    pending: Vec<Block>,
}

impl<'a> Copier<'a> {
    pub fn new(from: &'a Body) -> Self {
        let (values, blocks) = Default::default();
        Self {
            from,
            slots: SecondaryMap::new(),
            vars: SecondaryMap::new(),
            values,
            blocks,
            pending: Vec::new(),
        }
    }

    /// For copying into the body that `from` is a clone of: slots and variables stay the same, and
    /// so do the values that `blocks` use without defining them.
    pub fn within(from: &'a Body, blocks: &[Block]) -> Self {
        let mut copier = Self::new(from);
        from.slots.keys().for_each(|slot| copier.slots[slot] = slot.into());
        from.vars.keys().for_each(|var| copier.vars[var] = var.into());
        let blocks = || blocks.iter().map(|&block| &from.blocks[block]);
        let args = blocks().flat_map(|data| data.all()).flat_map(|inst| &inst.args);
        copier.values.extend(args.map(|&arg| (arg, arg)));
        for value in blocks().flat_map(|data| data.defs()) {
            copier.values.remove(&value);
        }
        copier
    }

    pub fn var(&mut self, to: &mut Body, var: Var) -> Var {
        let copy = self.vars[var].expand().unwrap_or_else(|| to.vars.push(self.from.vars[var]));
        self.vars[var] = copy.into();
        copy
    }

    pub fn slot(&mut self, to: &mut Body, slot: Slot) -> Slot {
        let copy = self.slots[slot]
            .expand()
            .unwrap_or_else(|| to.slots.push(self.from.slots[slot].clone()));
        self.slots[slot] = copy.into();
        copy
    }

    /// Makes the current copy use `copy` wherever the original uses `value`.
    pub fn map_value(&mut self, value: Value, copy: Value) {
        self.values.insert(value, copy);
    }

    pub fn value(&mut self, to: &mut Body, value: Value) -> Value {
        if let Some(&copy) = self.values.get(&value) {
            return copy;
        }
        let ty = self.from.ty(value);
        let copy = match self.from.kind(value) {
            ValueKind::Computed => to.add_value(ty),
            ValueKind::Slot(slot) => {
                let slot = self.slot(to, slot);
                to.intern(ty, ValueKind::Slot(slot))
            }
            kind => to.intern(ty, kind),
        };
        to.suggest_name(copy, self.from.name(value));
        self.values.insert(value, copy);
        copy
    }

    /// The copy of `block`, which [`Self::copy`] will fill.
    pub fn block(&mut self, to: &mut Body, block: Block) -> Block {
        if let Some(&copy) = self.blocks.get(&block) {
            return copy;
        }
        let copy = to.add_block(&[]);
        let original = &self.from.blocks[block];
        to.blocks[copy].params =
            original.params.iter().map(|&param| self.value(to, param)).collect();
        to.blocks[copy].cold = original.cold;
        self.blocks.insert(block, copy);
        self.pending.push(block);
        copy
    }

    /// A copy of `inst` whose targets are still those of the original.
    pub fn inst(&mut self, to: &mut Body, inst: &Inst) -> Inst {
        let op = match inst.op {
            Op::GetVar(var) => Op::GetVar(self.var(to, var)),
            Op::SetVar(var) => Op::SetVar(self.var(to, var)),
            Op::SlotStart(slot) => Op::SlotStart(self.slot(to, slot)),
            op => op,
        };
        let args = inst.args.iter().map(|&arg| self.value(to, arg)).collect();
        let results = inst.results.iter().map(|&result| self.value(to, result)).collect();
        Inst {
            op,
            args,
            results,
            targets: inst.targets.clone(),
            site: inst.site,
            inlined_at: inst.inlined_at.clone(),
        }
    }

    /// Fills the blocks asked for with [`Self::block`], and those they lead to, and ends the copy.
    ///
    /// `finish` sees each terminator first, with its arguments copied and its targets not, along
    /// with the original block and a builder at the end of its copy. It ends the copy itself, asking
    /// for any further blocks it wants, or gives the terminator back to be copied as it is.
    pub fn copy(
        &mut self,
        to: &mut Body,
        mut finish: impl FnMut(&mut Self, &mut super::Builder, Block, Inst) -> Option<Inst>,
    ) {
        while let Some(block) = self.pending.pop() {
            let (original, copy) = (&self.from.blocks[block], self.blocks[&block]);
            to.blocks[copy].insts = original.insts.iter().map(|inst| self.inst(to, inst)).collect();
            let term = self.inst(to, &original.term);
            let mut builder = super::Builder { body: to, block: copy, site: term.site };
            if let Some(mut term) = finish(self, &mut builder, block, term) {
                let end = builder.block;
                term.targets.iter_mut().for_each(|target| *target = self.block(to, *target));
                to.blocks[end].term = term;
            }
        }
        self.values.clear();
        self.blocks.clear();
    }
}
