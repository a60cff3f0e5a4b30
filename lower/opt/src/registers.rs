//! Keeps what a loop works on in registers.
//!
//! Cranelift gives a value, and all that share a block parameter with it, one home for its whole
//! life if it can. If it is live across any call, however cold or far from the loop, that home is one
//! of the few registers that calls preserve, or else the stack. These passes cut such lives short.

use std::collections::{BTreeMap, BTreeSet};

use coroj_ir::analysis::{Cfg, DomTree, LiveRange, Uses, natural_loop};
use coroj_ir::edit::{Builder, demote, store_vars};
use coroj_ir::{Access, Block, Body, Inst, Module, Op, SlotData, Type, Value, ValueKind};
use cranelift_entity::SecondaryMap;

/// More would not fit in registers anyway.
const MAX_SAVED: usize = 12;
const MAX_LOOP_BLOCKS: usize = 400;
/// Both in blocks.
const MIN_LONG_FUNCTION: usize = 1500;
const MIN_LONG_LIFE: u32 = 300;

/// Stores and reloads what is live across a rare call that a loop comes back from.
pub fn save_around_detours(module: &Module, body: &mut Body) -> bool {
    let is_detour = |block: &Block| {
        let data = &body.blocks[*block];
        data.cold
            && matches!(data.insts.last(), Some(last) if matches!(last.op, Op::Call(_) | Op::Dispatch(_)))
    };
    let mut detours: Vec<(Block, Vec<Value>)> =
        body.blocks.keys().filter(is_detour).map(|block| (block, Vec::new())).collect();
    if detours.is_empty() {
        return false;
    }
    let cfg = Cfg::new(body);
    let (in_loops, uses, mut live) =
        (cfg.in_loops(), Uses::new(module, body, &cfg), LiveRange::new(body));
    detours.retain(|&(block, _)| in_loops[block]);
    for value in uses.non_local() {
        live.compute_value(&cfg, uses.def(value), uses.blocks(value));
        for (block, saved) in &mut detours {
            if live.contains(*block) && live.is_live_out(body, *block) {
                saved.push(value);
            }
        }
    }
    detours.retain(|(_, saved)| (1..=MAX_SAVED).contains(&saved.len()));
    if detours.is_empty() {
        return false;
    }

    let vars = demote(body, detours.iter().flat_map(|(_, saved)| saved.iter().copied()));
    let slot = body.slots.push(SlotData {
        size: 8 * MAX_SAVED as u32,
        align: 8,
        name: None,
        holds_frame: false,
    });
    let area = body.intern(Type::Ptr, ValueKind::Slot(slot));
    for (block, saved) in detours {
        let places: Vec<_> = (0..)
            .step_by(8)
            .zip(saved)
            .filter_map(|(offset, value)| {
                Some((Access::any(body.ty(value), offset), vars[value].expand()?))
            })
            .collect();
        let rest = std::mem::take(&mut body.blocks[block].insts);
        let b = &mut Builder::new(body, block);
        for &(access, var) in &places {
            let value = b.get(var);
            b.store(access, area, value);
        }
        rest.into_iter().for_each(|inst| b.push(inst));
        for (access, var) in places {
            let value = b.load(access, area);
            b.set(var, value);
        }
    }
    true
}

/// Whether `inst`, in code that usually runs, makes a call that clobbers registers.
fn clobbers(inst: &Inst, is_loan: impl Fn(Value) -> bool) -> bool {
    match inst.op {
        Op::Call(_) | Op::Dispatch(_) | Op::Builtin(_) | Op::Copy(_) | Op::Zero(_) => true,
        Op::Release(_) => !is_loan(inst.args[0]),
        _ => false,
    }
}

/// Gives each outermost loop that makes no calls its own copies of the values that it works on.
pub fn isolate_loops(module: &Module, body: &mut Body) -> bool {
    let cfg = Cfg::new(body);
    if !cfg.order.iter().any(|&block| cfg.is_loop_header(block)) {
        return false;
    }
    let loans = body.loans();
    let makes_calls = |block: Block| {
        !body.blocks[block].cold
            && body.blocks[block].all().any(|inst| clobbers(inst, |value| loans[value]))
    };
    if !cfg.order.iter().any(|&block| makes_calls(block)) {
        return false;
    }
    let (tree, uses, mut live) =
        (DomTree::new(&cfg), Uses::new(module, body, &cfg), LiveRange::new(body));
    let mut isolated = SecondaryMap::<Block, bool>::new();
    // What to copy at the end of a block that enters a loop, and at the start of one that leaves it.
    let (mut entering, mut leaving) =
        (BTreeMap::<Block, Vec<Value>>::new(), BTreeMap::<Block, Vec<Value>>::new());
    for &header in &cfg.order {
        if isolated[header] || body.blocks[header].cold {
            continue;
        }
        let Some(blocks) = natural_loop(&cfg, &tree, header, MAX_LOOP_BLOCKS) else { continue };
        if blocks.iter().any(|&block| makes_calls(block)) {
            continue;
        }
        blocks.iter().for_each(|&block| isolated[block] = true);
        let hot = || blocks.iter().filter(|&&block| !body.blocks[block].cold);
        let entries: Vec<Block> =
            cfg.preds(header).iter().copied().filter(|pred| !blocks.contains(pred)).collect();
        let exits = hot()
            .flat_map(|&block| body.successors(block))
            .filter(|&exit| !blocks.contains(exit) && !body.blocks[*exit].cold);
        let exits: Vec<Block> = exits.copied().collect();
        entries.iter().for_each(|&entry| _ = entering.insert(entry, Vec::new()));
        let mentioned = hot().map(|&block| &body.blocks[block]).flat_map(|data| {
            data.defs().chain(data.all().flat_map(|inst| inst.args.iter().copied()))
        });
        for value in mentioned.filter(|&value| body.is_computed(value)).collect::<BTreeSet<_>>() {
            live.compute_value(&cfg, uses.def(value), uses.blocks(value));
            for &entry in entries.iter().filter(|_| live.contains(header)) {
                entering.entry(entry).or_default().push(value);
            }
            for &exit in exits.iter().filter(|&&exit| live.contains(exit)) {
                leaving.entry(exit).or_default().push(value);
            }
        }
    }
    if entering.is_empty() {
        return false;
    }

    let vars = demote(body, entering.values().chain(leaving.values()).flatten().copied());
    let copy = |b: &mut Builder, value| {
        if b.body.is_computed(value) {
            b.value(Op::Opaque, &[value], b.body.ty(value).borrowed())
        } else {
            value
        }
    };
    let copy_vars = |b: &mut Builder, values: Vec<Value>| {
        for var in values.into_iter().filter_map(|value| vars[value].expand()) {
            let value = b.get(var);
            let value = copy(b, value);
            b.set(var, value);
        }
    };
    for (exit, values) in leaving {
        let rest = std::mem::take(&mut body.blocks[exit].insts);
        copy_vars(&mut Builder::new(body, exit), values);
        body.blocks[exit].insts.extend(rest);
    }
    for (entry, values) in entering {
        let b = &mut Builder::new(body, entry);
        copy_vars(b, values);
        b.body.blocks[entry].term.args =
            b.body.blocks[entry].term.args.clone().into_iter().map(|arg| copy(b, arg)).collect();
    }
    true
}

/// In a very long function, keeps in memory each value that is live for very long. Allocating
/// registers takes time in proportion to values times the blocks they are live in.
pub fn store_long_lives(module: &Module, body: &mut Body) -> bool {
    if body.blocks.len() < MIN_LONG_FUNCTION {
        return false;
    }
    let cfg = Cfg::new(body);
    let uses = Uses::new(module, body, &cfg);
    let is_long = |&value: &Value| {
        uses.blocks(value)
            .iter()
            .any(|&block| cfg.position(block) > cfg.position(uses.def(value)) + MIN_LONG_LIFE)
    };
    let long: Vec<Value> = uses.non_local().filter(is_long).collect();
    if long.len() <= MAX_SAVED {
        return false;
    }
    demote(body, long);
    store_vars(body);
    true
}
