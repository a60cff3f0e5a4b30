//! What any analysis takes for granted: references that lead somewhere, the rules for edges, and
//! single definitions that dominate their uses.

use cranelift_entity::EntityRef;

use super::{Function, Verdict, VerifyError, require};
use crate::analysis::{Cfg, DomTree};
use crate::{Block, Op, Type, Value, ValueKind, abi};

/// Covers unreachable blocks too, since finding which those are means following edges.
pub(super) fn check_targets(function: &Function) -> Verdict {
    let blocks = &function.body.blocks;
    if blocks.is_empty() {
        return Err(function.error("the body has no blocks"));
    }
    for (block, data) in blocks {
        if !data.term.targets.iter().all(|&target| blocks.is_valid(target)) {
            return Err(function.inst_error(block, &data.term, "a target does not exist"));
        }
    }
    Ok(())
}

/// An offset into a frame, or into the stack, has to fit an `i32` whatever else is there.
const MAX_SLOT_BYTES: u64 = 1 << 30;

pub(super) fn check_slots(function: &Function) -> Verdict {
    let slots = || function.body.slots.values();
    if !slots().all(|slot| slot.align.is_power_of_two()) {
        return Err(function.error("the alignment of a slot is not a power of two"));
    }
    let bytes: u64 = slots().map(|slot| u64::from(slot.size) + u64::from(slot.align)).sum();
    if bytes > MAX_SLOT_BYTES {
        return Err(function.error(format!("its slots take more than {MAX_SLOT_BYTES} bytes")));
    }
    Ok(())
}

pub(super) fn check_references(function: &Function, cfg: &Cfg) -> Verdict {
    function.check_insts(cfg, |_, inst| {
        require(attributes_exist(function, inst.op), "it refers to something that does not exist")?;
        inst.args.iter().try_for_each(|&arg| check_argument(function, arg))
    })
}

fn attributes_exist(&Function { module, body, .. }: &Function, op: Op) -> bool {
    match op {
        Op::GetVar(var) | Op::SetVar(var) => body.vars.is_valid(var),
        Op::SlotStart(slot) => body.slots.is_valid(slot),
        Op::Alloc(state) => ((state >> abi::phase::BITS) as usize) < module.shapes.len(),
        Op::Call(callee) | Op::TailCall(callee) | Op::Cleanup(callee) => {
            module.decls.is_valid(callee)
        }
        Op::Dispatch(id) | Op::TailDispatch(id) => module.signatures.is_valid(id),
        Op::Result { protocol, .. } | Op::Delegate(protocol) => module.protocols.is_valid(protocol),
        Op::Resume { protocol, known } => {
            module.protocols.is_valid(protocol) && known.is_none_or(|f| module.decls.is_valid(f))
        }
        _ => true,
    }
}

fn check_argument(&Function { module, body, .. }: &Function, arg: Value) -> Result<(), String> {
    require(arg.index() < body.value_count(), "an argument does not exist")?;
    match body.kind(arg) {
        ValueKind::Computed => return Ok(()),
        ValueKind::Alias(_) => return Err("an argument is an unresolved alias".into()),
        ValueKind::Slot(slot) => require(body.slots.is_valid(slot), "a slot does not exist")?,
        ValueKind::Static(id) => require(module.statics.is_valid(id), "a static does not exist")?,
        ValueKind::Const(_) | ValueKind::Undef | ValueKind::Context => {}
    }
    require(body.ty(arg) != Type::Ref, "a constant is a `ptr`, never a `ref`")
}

pub(super) fn check_edges(function: &Function, cfg: &Cfg) -> Verdict {
    let body = function.body;
    for &block in &cfg.order {
        let preds = cfg.preds(block);
        if let (true, Some(pred)) = (block == body.entry(), preds.first()) {
            return Err(function.block_error(block, format!("{pred} leads to the entry block")));
        }
        if preds.len() > 1
            && let Some(pred) = preds.iter().find(|&&pred| body.blocks[pred].term.op != Op::Jump)
        {
            let message = format!("the edge from {pred} is not a jump, so it must be the only one");
            return Err(function.block_error(block, message));
        }
    }
    Ok(())
}

/// A block, and a position in it: zero for its parameters, and then each instruction.
type Place = (Block, usize);

pub(super) fn check_definitions(function: &Function, cfg: &Cfg, tree: &DomTree) -> Verdict {
    let body = function.body;
    let places = find_definitions(function, cfg)?;
    for &block in &cfg.order {
        for (inst, position) in body.blocks[block].all().zip(1..) {
            for &arg in inst.args.iter().filter(|&&arg| body.is_computed(arg)) {
                let fault = match places[arg.index()] {
                    None => "is not defined in any reachable block",
                    Some((def, at)) if def == block && at >= position => {
                        "is used before it is defined"
                    }
                    Some((def, _)) if !tree.dominates(def, block) => {
                        "is not defined on every path here"
                    }
                    Some(_) => continue,
                };
                let message = format!("{} {fault}", function.show(arg));
                return Err(function.inst_error(block, inst, message));
            }
        }
    }
    Ok(())
}

fn find_definitions(function: &Function, cfg: &Cfg) -> Result<Vec<Option<Place>>, VerifyError> {
    let body = function.body;
    let mut places = vec![None; body.value_count()];
    for &block in &cfg.order {
        let data = &body.blocks[block];
        let groups = [&data.params].into_iter().chain(data.all().map(|inst| &inst.results));
        for (position, values) in groups.enumerate() {
            for &value in values {
                let fault = match places.get_mut(value.index()) {
                    None => "does not exist",
                    Some(_) if !body.is_computed(value) => "has a definition but is not computed",
                    Some(Some(_)) => "is defined twice",
                    Some(place) => {
                        *place = Some((block, position));
                        continue;
                    }
                };
                return Err(
                    function.block_error(block, format!("{} {fault}", function.show(value)))
                );
            }
        }
    }
    Ok(places)
}
