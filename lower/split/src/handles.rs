//! What the operations on a coroutine's handle become, once frames have a layout.

use coroj_frame::result_offsets;
use coroj_ir::abi::{self, phase, status};
use coroj_ir::edit::Builder;
use coroj_ir::{
    Access, Body, Builtin, Counted, Inst, IntCmp, Module, Op, Phase, Protocol, Type, Value, Values,
};

use crate::chain::{STATE, resume_signature, set_held};
use crate::coroutine::Coroutine;
use crate::lowering::MAX_COMPARED_STATES;
use crate::{Coroutines, Lowering};

pub fn expand(module: &mut Module, coroutines: &Coroutines, body: &mut Body) {
    let on_handle = |inst: &Inst| {
        matches!(
            inst.op,
            Op::Is(_)
                | Op::Result { .. }
                | Op::Hold(_)
                | Op::Resume { .. }
                | Op::Close
                | Op::Cleanup(_)
        )
    };
    body.rewrite(on_handle, |b, inst| {
        let handle = inst.args[0];
        let results = match inst.op {
            Op::Is(phase) => Values::from_slice(&[is(b, phase, handle)]),
            Op::Result { protocol, take } => result(b, &module.protocols[protocol], handle, take),
            Op::Hold(held) => {
                set_held(b, handle, held);
                Values::new()
            }
            Op::Resume { protocol, known } => {
                let protocol = module.protocols[protocol].clone();
                resume(
                    b,
                    module,
                    coroutines,
                    &protocol,
                    known.and_then(|func| coroutines.get(&func)),
                    &inst,
                );
                Values::new()
            }
            Op::Cleanup(func) => {
                // Of one that never begins, there is no handle but null.
                if let Some(coroutine) = coroutines.get(&func) {
                    let (_, cleanup) = coroutine.placed.expect("its frame is elided");
                    b.when(handle, |b| b.effect(Op::Call(cleanup), &[handle]));
                }
                Values::new()
            }
            _ => return Some(Inst { op: Op::Builtin(Builtin::named("close")), ..inst }),
        };
        inst.results.iter().zip(results).for_each(|(&old, new)| b.body.replace(old, new));
        None
    });
}

pub fn is(b: &mut Builder, wanted: Phase, handle: Value) -> Value {
    let (mask, bits) = match wanted {
        Phase::Unstarted => (phase::MASK, phase::UNSTARTED),
        Phase::Paused => (phase::MASK & !phase::DELEGATING, phase::SUSPENDED),
        Phase::Finished => (phase::MASK, phase::FINISHED),
        Phase::Returned => (phase::MASK | abi::ENDED_BIT, phase::FINISHED),
    };
    let state = b.load(STATE, handle);
    let masked = b.binary_const(Op::And, state, mask.into());
    b.cmp_const(IntCmp::Eq, masked, bits.into())
}

/// The results of a returned coroutine, with whatever counts its frame has.
pub fn load_results(b: &mut Builder, protocol: &Protocol, handle: Value) -> Values {
    let results = protocol.result.iter().zip(result_offsets(protocol).0);
    results.map(|(&ty, offset)| b.load(Access::any(ty, offset as i32), handle)).collect()
}

pub fn result(b: &mut Builder, protocol: &Protocol, handle: Value, take: bool) -> Values {
    let results = load_results(b, protocol, handle);
    if take {
        let state = b.load(STATE, handle);
        let ended = b.binary_const(Op::Or, state, abi::ENDED_BIT.into());
        b.store(STATE, handle, ended);
        return results;
    }
    results
        .into_iter()
        .map(
            |value| {
                if b.body.ty(value) == Type::Ref {
                    b.retain(Counted::UNKNOWN, value)
                } else {
                    value
                }
            },
        )
        .collect()
}

/// Calls whatever the state of `handle` selects. Gives the status, and then what it yielded.
pub fn dispatch(
    b: &mut Builder,
    module: &mut Module,
    protocol: &Protocol,
    handle: Value,
    sent: &[Value],
) -> Values {
    let signature = resume_signature(protocol);
    let args = [&[b.load(STATE, handle), handle], sent].concat();
    let results = signature.results.clone();
    b.inst(Op::Dispatch(module.intern_signature(signature)), &args, &results)
}

fn resume(
    b: &mut Builder,
    module: &mut Module,
    coroutines: &Coroutines,
    protocol: &Protocol,
    known: Option<&Coroutine>,
    inst: &Inst,
) {
    let [yielded, waiting, finished, failed] = inst.targets[..] else {
        unreachable!("a resume has four edges")
    };
    let results = resume_signature(protocol).results;
    let (mut handle, call, resumed) = (inst.args[0], b.block(&protocol.sent), b.block(&results));
    let creation = b.body.blocks[b.block].insts.last().filter(|last| last.results[..] == [handle]);
    if let Some(first) =
        creation.and_then(|creation| coroutines[&module.created_by(creation)?].first)
    {
        let creation = b.body.blocks[b.block].insts.pop().expect("it was just seen");
        let outcome =
            b.inst(Op::Call(first), &creation.args, &module.decls[first].signature.results);
        b.body.replace(handle, outcome[1]);
        handle = outcome[1];
        b.jump(resumed, &[&outcome[..1], &outcome[2..]].concat());
    } else {
        b.jump(call, &inst.args[1..]);
    }

    let sent = b.enter(call);
    let call_directly = |b: &mut Builder, func| {
        let outcome = b.inst(Op::Call(func), &[&[handle], &sent[..]].concat(), &results);
        b.jump(resumed, &outcome);
    };
    match known {
        Some(known) if known.lowering == Lowering::Switch => call_directly(b, known.resumer(0)),
        _ => {
            if let Some(known) = known.filter(|known| known.resumers.len() <= MAX_COMPARED_STATES) {
                let state = b.load(STATE, handle);
                // Last first, so that the start, which runs once, is tested last.
                for (func, states) in known.resumers.iter().rev().filter(|(_, states)| {
                    known.states[states[0]].entry_word() == known.states[states[0]].word
                }) {
                    let is_this =
                        b.cmp_const(IntCmp::Eq, state, known.states[states[0]].word.into());
                    let elsewhere = b.branch(is_this);
                    call_directly(b, *func);
                    b.enter(elsewhere);
                }
            }
            let outcome = dispatch(b, module, protocol, handle, &sent);
            b.jump(resumed, &outcome);
        }
    }

    let outcome = b.enter(resumed);
    let go_if = |b: &mut Builder, cmp, constant: u64, target, args: &[Value]| {
        let holds = b.cmp_const(cmp, outcome[0], constant as i64);
        let otherwise = b.branch(holds);
        b.jump(target, args);
        std::mem::replace(&mut b.block, otherwise)
    };
    if protocol.kind.can_yield() {
        go_if(b, IntCmp::Eq, status::YIELDED, yielded, &outcome[1..]);
    }
    if protocol.kind.can_wait() {
        go_if(b, IntCmp::Eq, status::WAITING, waiting, &[]);
    }
    // What is run again is a child that takes nothing, or has not started.
    let nothing: Values = protocol.sent.iter().map(|&ty| b.body.undef(ty)).collect();
    let again = go_if(b, IntCmp::Eq, status::AGAIN, call, &nothing);
    b.body.blocks[again].cold = true;
    go_if(b, IntCmp::Le { signed: false }, status::ENDED, finished, &[]);
    b.jump(failed, &outcome[..1]);
}
