//! Turns the plan of a frame into states and fields with source names.

use std::collections::BTreeMap;

use coroj_frame::{FramePlan, result_offsets};
use coroj_ir::{Body, FuncId, Name, Op, abi};
use coroj_lang::tree;
use coroj_lower::Lowering;

use super::{Build, Field, FieldKind, Frame, State, StateKind};

/// What a value that no variable holds is called.
const UNNAMED: &str = "(temp)";

/// Adds the coroutines that `build` still has and `frames` does not.
pub(super) fn add_frames(build: &Build, frames: &mut BTreeMap<tree::FuncId, Frame>) {
    let module = &build.module;
    let usages = coroj_split::usages(module);
    for (func, id) in module.defined().filter_map(|func| Some((func, build.source_of(func)?))) {
        frames.entry(id).or_insert_with(|| {
            let (body, plan) = coroj_split::plan(module, func, module.bodies[func].clone());
            let lowering = Lowering::choose(&body, build.options.lowering, usages[func]);
            describe(build, func, &body, &plan, lowering)
        });
    }
}

fn describe(
    build: &Build,
    func: FuncId,
    body: &Body,
    plan: &FramePlan,
    lowering: Lowering,
) -> Frame {
    let (decl, protocol) = (&build.module.decls[func], build.module.protocol_of(func));
    let lower_bound = coroj_frame::check(&build.module, protocol, body, plan)
        .unwrap_or_else(|fault| panic!("invalid frame for `{}`: {fault}", decl.name));
    let name = |name: Option<Name>| name.map_or(UNNAMED, |name| &build.module.names[name]);

    // The optimiser leaves blocks in no order that a reader would recognise.
    let mut planned: Vec<_> = (plan.states.iter())
        .map(|state| {
            let term = &body.blocks[state.suspend].term;
            (state_kind(term.op), build.locate(term.site), state)
        })
        .collect();
    planned.sort_by_key(|(kind, location, _)| {
        (*kind != StateKind::Start, *kind == StateKind::Cleanup, location.clone())
    });

    let mut states = Vec::new();
    let mut fields = BTreeMap::<_, Vec<usize>>::new();
    let mut hold = |state, offset: u32, size: u32, kind, name| {
        fields.entry((offset, size, kind, name)).or_default().push(state)
    };
    for (index, (kind, location, state)) in planned.into_iter().enumerate() {
        if kind == StateKind::Delegate {
            hold(index, abi::LINK as u32, 8, FieldKind::Header, "(link)");
            hold(index, abi::CHILD as u32, 8, FieldKind::Header, "(child)");
        }
        for spill in &state.spills {
            let kind = if spill.owned { FieldKind::Reference } else { FieldKind::Value };
            let size = body.ty(spill.value).size();
            hold(index, spill.offset, size, kind, name(body.name(spill.value)));
        }
        for placed in plan.slots.iter().filter(|placed| state.slots.contains(&placed.slot)) {
            let slot = &body.slots[placed.slot];
            let kind = if slot.holds_frame { FieldKind::Frame } else { FieldKind::Array };
            hold(index, placed.offset, placed.size, kind, name(slot.name));
        }
        let recomputed = state.recomputed.iter().map(|&value| name(body.name(value)).to_owned());
        let mut recomputed = Vec::from_iter(recomputed);
        recomputed.sort();
        states.push(State { kind, location, recomputed });
    }
    if !protocol.result.is_empty() {
        let (start, end) = (abi::RESULT as u32, result_offsets(protocol).1);
        hold(states.len(), start, end - start, FieldKind::Result, "(result)");
        states.push(State { kind: StateKind::Returned, location: None, recomputed: Vec::new() });
    }
    (0..states.len())
        .for_each(|state| hold(state, 0, abi::HEADER_SIZE, FieldKind::Header, "(header)"));

    let field = |((offset, size, kind, name), states): ((_, _, _, &str), _)| Field {
        name: name.to_owned(),
        kind,
        offset,
        size,
        states,
    };
    Frame {
        name: decl.name.clone(),
        location: build.locate(decl.site).expect("the user wrote it"),
        size: abi::rounded_size(plan.size),
        lower_bound: abi::rounded_size(lower_bound),
        lowering,
        states,
        fields: fields.into_iter().map(field).collect(),
        created: Vec::new(),
    }
}

fn state_kind(suspend: Op) -> StateKind {
    match suspend {
        Op::Begin => StateKind::Start,
        Op::Yield => StateKind::Yield,
        Op::Wait => StateKind::Await,
        Op::Delegate(_) => StateKind::Delegate,
        Op::Stage(_) => StateKind::Cleanup,
        _ => unreachable!("a state is a suspend"),
    }
}
