//! When each slot's content matters, and so which slots go in the frame and which can share bytes.
//!
//! A slot is live from the first time it is touched after a start until the last time it is touched.
//! That sinks each start to the first use, whatever the front end wrote.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use coroj_ir::analysis::{Cfg, LiveAtSuspends, LiveRange};
use coroj_ir::{Block, Body, Inst, Op, Slot, Value, ValueKind};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::space::Space;
use crate::{FRAME_ALIGN, PlacedSlot, State, header_size, slot_size};

#[derive(Clone, Copy, PartialEq)]
enum Event {
    /// The old content is no longer needed.
    Start,
    Touch,
}

/// For each block, the moments that concern one slot. An instruction has two: the later is when a
/// copy writes, so an array that is moved to another slot can stay in the same bytes.
type Events = BTreeMap<Block, Vec<(usize, Event)>>;

#[derive(Default)]
pub struct SlotLifetimes {
    at_suspends: SecondaryMap<Block, Vec<Slot>>,
    /// For each slot that crosses a suspend, the moments of each block that it is live during.
    spans: BTreeMap<Slot, FxHashMap<Block, RangeInclusive<usize>>>,
}

impl SlotLifetimes {
    pub fn new(body: &Body, cfg: &Cfg, live: &LiveAtSuspends) -> Self {
        let mut lifetimes = Self::default();
        if body.slots.is_empty() {
            return lifetimes;
        }
        let mut needed = LiveRange::new(body);
        for (slot, events) in events(body, cfg, live) {
            let has = |block: Block, wanted| {
                events
                    .get(&block)
                    .is_some_and(|events| events.iter().any(|&(_, event)| event == wanted))
            };
            let reads = events
                .iter()
                .filter(|(_, events)| events[0].1 == Event::Touch)
                .map(|(&block, _)| block);
            needed.compute(cfg, reads, |block| has(block, Event::Start));

            let mut live_in = FxHashSet::default();
            let written =
                events.iter().filter(|(_, events)| events[events.len() - 1].1 == Event::Touch);
            let mut pending: Vec<Block> = written.map(|(&block, _)| block).collect();
            while let Some(block) = pending.pop() {
                let entered = body
                    .successors(block)
                    .iter()
                    .filter(|&&next| needed.contains(next) && live_in.insert(next));
                pending.extend(entered.filter(|next| !events.contains_key(next)));
            }

            let is_live_out =
                |block: Block| body.successors(block).iter().any(|next| live_in.contains(next));
            let blocks: FxHashSet<Block> = live_in.iter().chain(events.keys()).copied().collect();
            let mut crosses = false;
            let mut spans = FxHashMap::default();
            for block in blocks {
                let mut touches = events
                    .get(&block)
                    .into_iter()
                    .flatten()
                    .filter(|(_, event)| *event == Event::Touch);
                let first = touches.clone().next().map(|&(index, _)| index);
                let Some(from) = live_in.contains(&block).then_some(0).or(first) else { continue };
                let to = if is_live_out(block) {
                    usize::MAX
                } else {
                    touches.next_back().map_or(0, |&(index, _)| index)
                };
                spans.insert(block, from..=to);
                if is_live_out(block) && body.blocks[block].term.op.is_suspend() {
                    lifetimes.at_suspends[block].push(slot);
                    crosses = true;
                }
            }
            if crosses {
                lifetimes.spans.insert(slot, spans);
            }
        }
        lifetimes
    }

    pub fn live_at(&self, suspend: Block) -> &[Slot] {
        &self.at_suspends[suspend]
    }

    fn overlap(&self, a: Slot, b: Slot) -> bool {
        let others = &self.spans[&b];
        self.spans[&a].iter().any(|(block, span)| {
            others
                .get(block)
                .is_some_and(|other| span.start() <= other.end() && other.start() <= span.end())
        })
    }

    /// First fit, the most aligned and then the largest first.
    pub fn place(&self, body: &Body, states: &[State]) -> Vec<PlacedSlot> {
        let align = |slot: Slot| body.slots[slot].align.min(FRAME_ALIGN);
        let mut order: Vec<Slot> = self.spans.keys().copied().collect();
        order.sort_by_key(|&slot| Reverse((align(slot), slot_size(body, slot))));
        let mut placed: Vec<PlacedSlot> = Vec::new();
        for slot in order {
            let holding = states.iter().filter(|state| state.slots.contains(&slot));
            let mut free = Space::from(
                holding.map(|state| header_size(body, state.suspend)).max().unwrap_or(0),
            );
            for other in placed.iter().filter(|other| self.overlap(slot, other.slot)) {
                free.exclude(other.offset, other.size);
            }
            let size = slot_size(body, slot);
            placed.push(PlacedSlot { slot, offset: free.take_first(size, align(slot)), size });
        }
        placed
    }
}

/// Whether the result of `inst` may point where its arguments do, without it touching that memory.
fn derives_pointer(inst: &Inst) -> bool {
    matches!(inst.op, Op::Add | Op::Select | Op::Jump)
}

/// The slots that each value may point into.
fn pointees(body: &Body, cfg: &Cfg) -> SecondaryMap<Value, Vec<Slot>> {
    let mut pointees = SecondaryMap::<Value, Vec<Slot>>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for inst in cfg.order.iter().flat_map(|&block| body.blocks[block].all()) {
            for (index, &arg) in
                inst.args.iter().enumerate().filter(|(_, arg)| body.ty(**arg).is_pointer())
            {
                if let ValueKind::Slot(slot) = body.kind(arg) {
                    pointees[arg] = vec![slot];
                }
                let derived = match (inst.op, inst.targets.first()) {
                    (Op::Jump, Some(&target)) => &body.blocks[target].params[index..=index],
                    (Op::Call(_), Some(&returned)) => &body.blocks[returned].params[..],
                    (Op::Add | Op::Select | Op::Retain(_) | Op::Call(_), _) => &inst.results[..],
                    _ => continue,
                };
                for slot in pointees[arg].clone() {
                    // A handle, unlike the address of an array, can be kept by what it is passed to.
                    let can_point = |&&value: &&Value| {
                        derives_pointer(inst)
                            || body.slots[slot].holds_frame && body.ty(value).is_pointer()
                    };
                    for &derived in derived.iter().filter(can_point) {
                        if !pointees[derived].contains(&slot) {
                            pointees[derived].push(slot);
                            changed = true;
                        }
                    }
                }
            }
        }
    }
    pointees
}

fn events(body: &Body, cfg: &Cfg, live: &LiveAtSuspends) -> BTreeMap<Slot, Events> {
    let pointees = pointees(body, cfg);
    let mut events = BTreeMap::<Slot, Events>::new();
    let mut escaped = FxHashSet::default();
    let mut note = |slot, block, index, event| {
        events.entry(slot).or_default().entry(block).or_default().push((index, event))
    };
    for &block in &cfg.order {
        for (index, inst) in
            body.blocks[block].all().enumerate().filter(|(_, inst)| !derives_pointer(inst))
        {
            if let Op::SlotStart(slot) = inst.op {
                note(slot, block, 2 * index, Event::Start);
            }
            // Backwards, so that a copy reads its source before it overwrites its destination.
            for (position, &arg) in inst.args.iter().enumerate().rev() {
                for &slot in &pointees[arg] {
                    let is_whole = position == 0 && body.kind(arg) == ValueKind::Slot(slot);
                    let mut moment = 2 * index;
                    match inst.op {
                        Op::Copy(size) | Op::Zero(size)
                            if is_whole && size == body.slots[slot].size =>
                        {
                            moment += 1;
                            note(slot, block, moment, Event::Start);
                        }
                        Op::Store(_) if position == 1 => drop(escaped.insert(slot)),
                        Op::Yield => drop(escaped.insert(slot)),
                        _ => {}
                    }
                    note(slot, block, moment, Event::Touch);
                    // The child is in use until the suspend is over.
                    if let Op::Delegate(_) | Op::Stage(_) = inst.op {
                        inst.targets.iter().for_each(|&next| note(slot, next, 0, Event::Touch));
                    }
                }
            }
        }
        // A pointer that is kept must stay valid, even if nothing has been written through it yet.
        let data = &body.blocks[block];
        for &slot in live.at(block).iter().flat_map(|&(value, _)| &pointees[value]) {
            note(slot, block, 2 * data.insts.len(), Event::Touch);
            data.term.targets.iter().for_each(|&next| note(slot, next, 0, Event::Touch));
        }
    }
    // Anything may use a slot whose address has got out, for as long as the coroutine lasts.
    for slot in escaped {
        let events = events.entry(slot).or_default();
        events.clear();
        for &block in &cfg.order {
            events.insert(block, vec![(0, Event::Touch), (usize::MAX, Event::Touch)]);
        }
    }
    events
}
