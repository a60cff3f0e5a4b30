//! Proves that a plan is safe, and finds the least that any plan could take.
//!
//! A wrong plan corrupts memory silently, so nothing here trusts the planner or shares its analyses.
//! Those follow one thing at a time, to be fast; these are textbook dataflow, to be obviously right.

mod dataflow;
mod slots;
mod values;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use coroj_ir::analysis::Defs;
use coroj_ir::{Block, Body, Module, Op, Protocol, Region, Slot, Type, Value, abi};

use crate::{FRAME_ALIGN, FramePlan, State, header_size, recompute, result_offsets, slot_size};
use slots::SlotNeeds;
use values::{Needed, ValueNeeds};

/// Something that takes bytes of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupant {
    Header,
    Result,
    Value(Value),
    Slot(Slot),
}

/// What is wrong with a plan. Each block is the one where it matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The states are not one for each suspend, in order.
    WrongStates,
    Missing(Occupant, Block),
    Overlap(Occupant, Occupant, Block),
    Misaligned(Occupant),
    OutsideFrame(Occupant),
    /// The slot is given fewer bytes than it has.
    Truncated(Slot),
    /// Destroying the frame would leak the value, or release a count that it does not have.
    WrongOwnership(Value, Block),
    CannotRecompute(Value, Block),
}

type Extent = (Occupant, Range<u32>);

/// Checks a plan for a coroutine with this body and protocol. Returns the lower bound on its size:
/// the most that any one state needs, leaving out what is cheap to recompute.
pub fn check(
    module: &Module,
    protocol: &Protocol,
    body: &Body,
    plan: &FramePlan,
) -> Result<u32, Fault> {
    if !plan.states.iter().map(|state| state.suspend).eq(body.suspends()) {
        return Err(Fault::WrongStates);
    }
    let values = ValueNeeds::new(module, body);
    let slots = SlotNeeds::new(body, &values);
    let checker = Checker { body, plan, defs: Defs::new(body) };

    let mut most = result_offsets(protocol).1;
    checker.fit(Occupant::Result, 0, most, 1)?;
    checker.check_slots(&slots)?;
    for state in &plan.states {
        let needed = values.across(state.suspend);
        let bytes = checker.check_state(state, &needed, &slots.across(state.suspend))?;
        most = most.max(bytes);
    }
    Ok(most.next_multiple_of(FRAME_ALIGN))
}

struct Checker<'a> {
    body: &'a Body,
    plan: &'a FramePlan,
    defs: Defs,
}

impl Checker<'_> {
    fn fit(&self, occupant: Occupant, offset: u32, size: u32, align: u32) -> Result<Extent, Fault> {
        if !offset.is_multiple_of(align) {
            return Err(Fault::Misaligned(occupant));
        }
        let end = offset.checked_add(size).filter(|&end| end <= self.plan.size);
        Ok((occupant, offset..end.ok_or(Fault::OutsideFrame(occupant))?))
    }

    /// `None` if it is on the stack.
    fn slot_extent(&self, slot: Slot) -> Option<Result<Extent, Fault>> {
        let placed = self.plan.slots.iter().find(|placed| placed.slot == slot)?;
        if placed.size < slot_size(self.body, slot) {
            return Some(Err(Fault::Truncated(slot)));
        }
        let align = self.body.slots[slot].align.min(FRAME_ALIGN);
        Some(self.fit(Occupant::Slot(slot), placed.offset, placed.size, align))
    }

    /// Running code uses slots in place, so they can also meet between suspends.
    fn check_slots(&self, needs: &SlotNeeds) -> Result<(), Fault> {
        for (together, &block) in needs.combinations() {
            let in_frame = together.iter().filter_map(|&slot| self.slot_extent(slot));
            let header = self.fit(Occupant::Header, 0, abi::HEADER_SIZE, 1);
            disjoint(in_frame.chain([header]).collect::<Result<_, _>>()?, block)?;
        }
        Ok(())
    }

    /// Returns the fewest bytes that the state could take.
    fn check_state(&self, state: &State, values: &Needed, slots: &[Slot]) -> Result<u32, Fault> {
        let (body, suspend) = (self.body, state.suspend);
        let mut least = header_size(body, suspend);
        let mut extents = vec![self.fit(Occupant::Header, 0, least, 1)?];

        for &slot in slots {
            let extent = self.slot_extent(slot).filter(|_| state.slots.contains(&slot));
            extents.push(extent.ok_or(Fault::Missing(Occupant::Slot(slot), suspend))??);
            least += slot_size(body, slot);
        }
        let mut kept = BTreeSet::new();
        for spill in &state.spills {
            let size = body.ty(spill.value).size();
            extents.push(self.fit(Occupant::Value(spill.value), spill.offset, size, size)?);
            if spill.owned != (values.get(&spill.value) == Some(&true)) {
                return Err(Fault::WrongOwnership(spill.value, suspend));
            }
            kept.insert(spill.value);
        }
        for &value in &state.recomputed {
            self.recipe(value, values).ok_or(Fault::CannotRecompute(value, suspend))?;
            kept.insert(value);
        }
        for &value in values.keys() {
            if !kept.contains(&value) {
                return Err(Fault::Missing(Occupant::Value(value), suspend));
            }
            if !self.recipe(value, values).is_some_and(recompute::is_cheap) {
                least += body.ty(value).size();
            }
        }
        disjoint(extents, suspend).map(|()| least)
    }

    /// The operation that gives `value` again from `available`. In SSA, recipes form no cycle.
    fn recipe(&self, value: Value, available: &Needed) -> Option<Op> {
        let inst = self.defs.inst(self.body, value)?;
        let is_at_hand = |arg: &Value| !self.body.is_computed(*arg) || available.contains_key(arg);
        let is_repeatable = match inst.op {
            // Only a count keeps the object alive, and loading a `ref` would move one out of it.
            Op::Load(access) if access.region == Region::Fixed && access.ty != Type::Ref => {
                available.get(&inst.args[0]) == Some(&true)
            }
            op => op.is_pure() && inst.args.iter().all(is_at_hand),
        };
        is_repeatable.then_some(inst.op)
    }
}

fn disjoint(mut extents: Vec<Extent>, block: Block) -> Result<(), Fault> {
    extents.retain(|(_, bytes)| !bytes.is_empty());
    extents.sort_by_key(|(_, bytes)| bytes.start);
    match extents.windows(2).find(|pair| pair[1].1.start < pair[0].1.end) {
        Some(pair) => Err(Fault::Overlap(pair[0].0, pair[1].0, block)),
        None => Ok(()),
    }
}

impl fmt::Display for Occupant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Header => f.write_str("the header"),
            Self::Result => f.write_str("the result"),
            Self::Value(value) => write!(f, "{value}"),
            Self::Slot(slot) => write!(f, "{slot}"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::WrongStates => f.write_str("the states are not the suspends"),
            Self::Missing(what, at) => write!(f, "{what} is needed after {at} but is not kept"),
            Self::Overlap(a, b, at) => write!(f, "{a} and {b} share bytes in {at}"),
            Self::Misaligned(what) => write!(f, "{what} is not aligned"),
            Self::OutsideFrame(what) => write!(f, "{what} is not inside the frame"),
            Self::Truncated(slot) => write!(f, "{slot} has too few bytes"),
            Self::WrongOwnership(value, at) => write!(f, "{value} has the wrong owner at {at}"),
            Self::CannotRecompute(value, at) => write!(f, "{value} cannot be recomputed at {at}"),
        }
    }
}

impl std::error::Error for Fault {}
