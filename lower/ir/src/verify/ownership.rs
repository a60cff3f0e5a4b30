//! Nothing is given away that is not there to give: a count, or stack memory that is about to go.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::types::{Form, OWNED};
use super::{Function, Verdict};
use crate::analysis::{Cfg, LiveRange, Uses};
use crate::{Block, Body, Op, Type, Value, ValueKind};

pub(super) fn check_counts(function: &Function, cfg: &Cfg) -> Verdict {
    check_borrowed(function, cfg)?;
    check_consumed_once_in_each_block(function, cfg)?;
    check_consumed_once_across_blocks(function, cfg)
}

fn check_borrowed(function: &Function, cfg: &Cfg) -> Verdict {
    let body = function.body;
    function.check_insts(cfg, |_, inst| {
        for (&arg, expected) in inst.args.iter().zip(Form::of(function, inst).args) {
            if expected == OWNED && body.ty(arg) == Type::Ptr && body.is_computed(arg) {
                return Err(format!(
                    "{} is borrowed, so it has no count to give",
                    function.show(arg)
                ));
            }
        }
        Ok(())
    })
}

fn check_consumed_once_in_each_block(function: &Function, cfg: &Cfg) -> Verdict {
    let mut last_consumer = SecondaryMap::<Value, Option<Block>>::new();
    function.check_insts(cfg, |block, inst| {
        for value in function.module.consumed(function.body, inst) {
            if last_consumer[value].replace(block) == Some(block) {
                return Err(format!("{} is consumed twice", function.show(value)));
            }
        }
        Ok(())
    })
}

/// A value is consumed twice if it is still owned on leaving a block that consumes it.
fn check_consumed_once_across_blocks(function: &Function, cfg: &Cfg) -> Verdict {
    let body = function.body;
    let uses = Uses::new(function.module, body, cfg);
    let mut owned = LiveRange::new(body);
    for value in uses.non_local() {
        let consumers = uses.consuming(value);
        owned.compute_value(cfg, uses.def(value), consumers);
        if let Some(&block) = consumers.iter().find(|&&block| owned.is_live_out(body, block)) {
            let message = format!("{} is consumed here and again later", function.show(value));
            return Err(function.block_error(block, message));
        }
    }
    Ok(())
}

pub(super) fn check_tail_calls(function: &Function, cfg: &Cfg) -> Verdict {
    let body = function.body;
    if body.slots.is_empty() {
        return Ok(());
    }
    let in_slot = slot_addresses(body, cfg);
    function.check_insts(cfg, |_, inst| {
        if matches!(inst.op, Op::TailCall(_) | Op::TailDispatch(_))
            && let Some(&arg) = inst.args.iter().find(|&&arg| in_slot[arg])
        {
            return Err(format!(
                "{} may point into a slot, which a tail call frees",
                function.show(arg)
            ));
        }
        Ok(())
    })
}

/// The values that may point into a slot, short of following them through memory.
fn slot_addresses(body: &Body, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let mut derived = SecondaryMap::<Value, SmallVec<[Value; 4]>>::new();
    for inst in cfg.order.iter().flat_map(|&block| body.blocks[block].all()) {
        let (from, to) = match inst.op {
            Op::Add => (&inst.args[..1], &inst.results[..]),
            Op::Select => (&inst.args[1..], &[inst.results[0]; 2][..]),
            Op::Jump => (&inst.args[..], &body.blocks[inst.targets[0]].params[..]),
            _ => continue,
        };
        from.iter().zip(to).for_each(|(&from, &to)| derived[from].push(to));
    }
    let values = (0..body.value_count()).map(Value::new);
    let mut pending: Vec<Value> =
        values.filter(|&value| matches!(body.kind(value), ValueKind::Slot(_))).collect();
    let mut in_slot = SecondaryMap::new();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut in_slot[value], true) {
            pending.extend_from_slice(&derived[value]);
        }
    }
    in_slot
}
