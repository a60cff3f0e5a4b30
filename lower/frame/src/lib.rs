//! The frame builder: what a coroutine must keep at each suspend, and where.
//!
//! Each state has its own layout. A spilled value prefers the offset it has in other states, so that
//! it need not be stored again, but moves if that makes the frame smaller. Only slots, which have
//! addresses, stay put. The result is plain data; the splitter is what rewrites code.

#![forbid(unsafe_code)]

mod check;
mod recompute;
mod slots;
mod space;

use std::cmp::Reverse;

use coroj_ir::analysis::{Cfg, Defs, LiveAtSuspends};
use coroj_ir::{Block, Body, Module, Op, Protocol, Slot, Value, abi};
use cranelift_entity::SecondaryMap;

pub use check::{Fault, Occupant, check};

use slots::SlotLifetimes;
use space::Space;

/// The heap aligns an object to this. A slot that needs more gets room to be aligned at run time.
pub const FRAME_ALIGN: u32 = 8;

#[derive(Clone, Debug)]
pub struct FramePlan {
    /// In bytes, header included.
    pub size: u32,
    /// The header plus the most that any one state needs.
    pub lower_bound: u32,
    /// One for each suspend, in block order.
    pub states: Vec<State>,
    /// The slots that are in the frame rather than on the stack.
    pub slots: Vec<PlacedSlot>,
}

#[derive(Clone, Debug)]
pub struct State {
    /// The block that the suspend ends.
    pub suspend: Block,
    pub spills: Vec<Spill>,
    /// Needed too, but worked out again from the others on resuming.
    pub recomputed: Vec<Value>,
    /// The slots whose content is needed.
    pub slots: Vec<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spill {
    pub value: Value,
    pub offset: u32,
    /// Whether the frame has a count of it in this state.
    pub owned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlacedSlot {
    pub slot: Slot,
    pub offset: u32,
    /// With any room for alignment.
    pub size: u32,
}

impl FramePlan {
    /// Whether running code may overwrite these bytes, because a slot has them at other times.
    pub fn is_shared_with_slot(&self, offset: u32, size: u32) -> bool {
        self.slots
            .iter()
            .any(|slot| slot.offset < offset + size && offset < slot.offset + slot.size)
    }
}

/// Where a returned coroutine keeps each of its results, and where they end. This depends on the
/// protocol alone, so any holder of a handle can find them.
pub fn result_offsets(protocol: &Protocol) -> (Vec<u32>, u32) {
    let mut order: Vec<usize> = (0..protocol.result.len()).collect();
    order.sort_by_key(|&index| Reverse(protocol.result[index].size()));
    let (mut offsets, mut end) = (vec![0; order.len()], abi::RESULT as u32);
    for index in order {
        offsets[index] = end;
        end += protocol.result[index].size();
    }
    (offsets, end)
}

/// The bytes at the start of the frame that a suspend's own bookkeeping takes.
pub fn header_size(body: &Body, suspend: Block) -> u32 {
    match body.blocks[suspend].term.op {
        Op::Delegate(_) => abi::DELEGATING_HEADER_SIZE,
        _ => abi::HEADER_SIZE,
    }
}

/// The bytes that a slot takes in a frame.
pub fn slot_size(body: &Body, slot: Slot) -> u32 {
    body.slots[slot].size + body.slots[slot].align.saturating_sub(FRAME_ALIGN)
}

/// Plans the frame of a coroutine with this body and protocol. Every block must be reachable.
pub fn plan(module: &Module, protocol: &Protocol, body: &Body) -> FramePlan {
    let cfg = Cfg::new(body);
    let live = LiveAtSuspends::new(module, body, &cfg);
    let lifetimes = SlotLifetimes::new(body, &cfg, &live);
    let defs = Defs::new(body);

    let mut states: Vec<State> = body
        .suspends()
        .map(|suspend| State {
            suspend,
            spills: live
                .at(suspend)
                .iter()
                .map(|&(value, owned)| Spill { value, offset: 0, owned })
                .collect(),
            recomputed: Vec::new(),
            slots: lifetimes.live_at(suspend).to_vec(),
        })
        .collect();
    let candidates: Vec<Vec<Value>> =
        states.iter().map(|state| recompute::candidates(body, &defs, state)).collect();
    let least = |(state, candidates): (&State, &Vec<Value>)| {
        needed_bytes(body, state)
            - candidates.iter().map(|&value| body.ty(value).size()).sum::<u32>()
    };
    let result_end = result_offsets(protocol).1;
    let lower_bound = states
        .iter()
        .zip(&candidates)
        .map(least)
        .fold(result_end, u32::max)
        .next_multiple_of(FRAME_ALIGN);
    for (state, candidates) in states.iter_mut().zip(candidates) {
        let excess = needed_bytes(body, state).saturating_sub(lower_bound);
        recompute::shed(body, state, candidates, excess);
    }

    let slots = lifetimes.place(body, &states);
    let end = place_spills(body, &mut states, &slots, lower_bound);
    FramePlan { size: end.next_multiple_of(FRAME_ALIGN), lower_bound, states, slots }
}

fn needed_bytes(body: &Body, state: &State) -> u32 {
    let spills = state.spills.iter().map(|spill| body.ty(spill.value).size());
    let slots = state.slots.iter().map(|&slot| slot_size(body, slot));
    header_size(body, state.suspend) + spills.chain(slots).sum::<u32>()
}

/// Gives every spill an offset, the fullest states first, and returns where the frame ends.
fn place_spills(body: &Body, states: &mut [State], slots: &[PlacedSlot], lower_bound: u32) -> u32 {
    let mut end = slots.iter().map(|slot| slot.offset + slot.size).fold(lower_bound, u32::max);
    let mut preferred = SecondaryMap::<Value, Option<u32>>::new();
    let mut order: Vec<&mut State> = states.iter_mut().collect();
    order.sort_by_cached_key(|state| Reverse(needed_bytes(body, state)));
    for state in order {
        let mut free = Space::from(header_size(body, state.suspend));
        for slot in slots.iter().filter(|slot| state.slots.contains(&slot.slot)) {
            free.take(slot.offset, slot.size);
        }
        state.spills.sort_by_key(|spill| Reverse(body.ty(spill.value).size()));
        if fill(body, &mut state.spills, free.clone(), |value| preferred[value]) > end {
            end = end.max(fill(body, &mut state.spills, free, |_| None));
        }
        for spill in &state.spills {
            preferred[spill.value].get_or_insert(spill.offset);
        }
        state.spills.sort_by_key(|spill| spill.offset);
    }
    end
}

/// Returns where the last of them ends.
fn fill(
    body: &Body,
    spills: &mut [Spill],
    mut free: Space,
    preferred: impl Fn(Value) -> Option<u32>,
) -> u32 {
    let size = |spill: &Spill| body.ty(spill.value).size();
    let mut homeless = Vec::new();
    for spill in spills.iter_mut() {
        match preferred(spill.value) {
            Some(offset) if free.take(offset, size(spill)) => spill.offset = offset,
            _ => homeless.push(spill),
        }
    }
    for spill in homeless {
        spill.offset = free.take_first(size(spill), size(spill));
    }
    spills.iter().map(|spill| spill.offset + size(spill)).max().unwrap_or(0)
}
