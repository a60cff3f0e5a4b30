//! A coroutine's body, prepared so that copies of it can be entered at any suspend.

use std::collections::{BTreeMap, BTreeSet};

use coroj_ir::analysis::{Cfg, LiveAtSuspends, only_releases, region};
use coroj_ir::edit::{Builder, demote};
use coroj_ir::{
    Block, Body, CoroutineKind, Counted, FuncId, Inst, Module, Op, Phase, Type, Value, Values, Var,
    abi,
};
use rustc_hash::FxHashMap;

/// Everything that crosses a suspend is in a variable. A count that is held across one moves to a
/// variable of its own, which is null at all other times: so whichever state the coroutine turns out
/// to be in, the enclosing function owns exactly what the non-null ones hold.
pub struct Machine {
    pub body: Body,
    /// The first is the `begin`.
    pub suspends: Vec<Block>,
    /// If destroying it in any state comes to releasing these in this order.
    pub releases: Option<Vec<(Var, Counted)>>,
}

impl Machine {
    /// With `polled`, it is to be resumed by a plain loop, so it cannot link itself into a chain.
    pub fn new(module: &Module, func: FuncId, polled: bool) -> Self {
        let mut body = module.bodies[func].clone();
        if polled && has_delegation(&body) {
            let sent = &module.protocol_of(func).sent;
            body.rewrite(is_delegation, |b, delegation| {
                poll_instead(module, b, &delegation, sent);
                None
            });
            crate::tidy(module, &mut body);
        }
        if polled && merge_equal_yields(&mut body) {
            crate::tidy(module, &mut body);
        }
        let live = LiveAtSuspends::new(module, &body, &Cfg::new(&body));
        let suspends: Vec<Block> = body.suspends().collect();
        let released: Option<Vec<_>> =
            suspends.iter().map(|&suspend| only_releases(&body, suspend)).collect();
        let vars = demote(&mut body, live.crossing());

        let is_local = |value: &Value| {
            body.ty(*value) != Type::Ref && !body.blocks[body.entry()].params.contains(value)
        };
        let locals: BTreeSet<Value> = live.crossing().filter(is_local).collect();
        let mut stashes = FxHashMap::<(Value, bool), Var>::default();
        for &suspend in &suspends {
            let references =
                live.at(suspend).iter().filter(|(value, _)| body.ty(*value) == Type::Ref);
            let mut moves = Vec::new();
            for (value, owned) in references.copied().collect::<Vec<_>>() {
                let ty = if owned { Type::Ref } else { Type::Ptr };
                let stash = *stashes
                    .entry((value, owned))
                    .or_insert_with(|| body.vars.push((ty, body.name(value))));
                moves.push((vars[value].expect("it crosses a suspend"), stash));
            }
            // What this state does not need must not be carried round the caller's loop for another.
            let is_stale = |value: &&Value| {
                live.at(suspend).binary_search_by_key(*value, |&(live, _)| live).is_err()
            };
            let stale: Vec<Var> =
                locals.iter().filter(is_stale).filter_map(|&value| vars[value].expand()).collect();
            let b = &mut Builder::new(&mut body, suspend);
            for var in stale {
                let nothing = b.body.undef(b.body.vars[var].0);
                b.set(var, nothing);
            }
            for &(var, stash) in &moves {
                let value = b.get(var);
                b.set(stash, value);
            }
            for edge in b.body.successors(suspend).to_vec() {
                let rest = std::mem::take(&mut b.at(edge).body.blocks[edge].insts);
                for &(var, stash) in &moves {
                    let value = b.take(stash);
                    b.set(var, value);
                }
                b.body.blocks[edge].insts.extend(rest);
            }
        }
        let stashed = |(value, counted): (Value, Counted)| {
            (stashes[&(value, true)], Counted { nullable: true, ..counted })
        };
        let releases =
            released.and_then(common_order).map(|order| order.into_iter().map(stashed).collect());
        Self { body, suspends, releases }
    }

    /// The size of the code that destroys it.
    pub fn destruction_size(&self) -> usize {
        if let Some(releases) = &self.releases {
            return releases.len();
        }
        let edges = self.suspends.iter().map(|&suspend| self.body.blocks[suspend].term.destroyed());
        region(&self.body, edges, |term| &term.targets)
            .iter()
            .map(|&block| self.body.blocks[block].insts.len() + 1)
            .sum()
    }
}

/// Makes one yield of those that differ only in what they yield, so that they are one state.
fn merge_equal_yields(body: &mut Body) -> bool {
    let passing_on = |edge: Block| {
        let data = &body.blocks[edge];
        let arg = |arg: &Value| data.params.iter().position(|param| param == arg).ok_or(*arg);
        (data.insts.is_empty() && data.term.op == Op::Jump)
            .then(|| (data.term.targets[0], data.term.args.iter().map(arg).collect::<Vec<_>>()))
    };
    let mut groups = BTreeMap::<_, Vec<Block>>::new();
    for suspend in body.suspends().filter(|&suspend| body.blocks[suspend].term.op == Op::Yield) {
        // A cleanup that only releases has no use for the position of the yield.
        let released = only_releases(body, suspend)
            .map(|released| released.into_iter().map(|(value, _)| value).collect::<Vec<_>>());
        if let (Some(resumed), Some(released)) = (passing_on(body.successors(suspend)[0]), released)
        {
            groups.entry((resumed, released)).or_default().push(suspend);
        }
    }
    groups.retain(|_, yields| yields.len() > 1);
    for yields in groups.values() {
        let mut kept = body.blocks[yields[0]].term.clone();
        let types = yields
            .iter()
            .map(|&suspend| body.types(&body.blocks[suspend].term.args))
            .reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect());
        let merged = body.add_block(&types.unwrap_or_default());
        for &suspend in yields {
            body.blocks[suspend].term = Inst::jump(merged, &body.blocks[suspend].term.args);
        }
        kept.args = body.blocks[merged].params.clone();
        body.blocks[merged].term = kept;
    }
    !groups.is_empty()
}

/// One order that agrees with each state's on everything whose release can be observed.
fn common_order(states: Vec<Vec<(Value, Counted)>>) -> Option<Vec<(Value, Counted)>> {
    let mut order: Vec<(Value, Counted)> = Vec::new();
    for state in states {
        // Where the next one, going backwards, has to come before.
        let mut limit = order.len();
        for (value, counted) in state.into_iter().rev() {
            match order.iter().position(|&(known, _)| known == value) {
                Some(_) if counted.inert => {}
                Some(position) if position < limit => limit = position,
                Some(_) => return None,
                None => order.insert(limit, (value, counted)),
            }
        }
    }
    Some(order)
}

fn is_delegation(inst: &Inst) -> bool {
    matches!(inst.op, Op::Delegate(_))
}

pub fn has_delegation(body: &Body) -> bool {
    body.blocks.values().any(|block| is_delegation(&block.term))
}

/// Writes a delegation as a loop that resumes the child and suspends whenever it does. `sent` is
/// what the enclosing coroutine takes.
pub fn poll_instead(module: &Module, b: &mut Builder, delegation: &Inst, sent: &[Type]) {
    let (Op::Delegate(id), &[returned, failed, destroyed]) =
        (delegation.op, &delegation.targets[..])
    else {
        unreachable!("it is a delegation")
    };
    let (protocol, child) = (&module.protocols[id], delegation.args[0]);
    let leave = |b: &mut Builder, target, args: &[Value]| {
        b.release(Counted::HANDLE, child);
        b.jump(target, args);
    };
    let [resume, yielded, waiting, finished] =
        [&protocol.sent[..], &protocol.yielded, &[], &[]].map(|params| b.block(params));
    let [raised, closing] = [(); 2].map(|()| b.cold_block(&[Type::I64]));
    let nothing: Values = protocol.sent.iter().map(|&ty| b.body.undef(ty)).collect();
    b.jump(resume, &nothing);
    let args = [&[child], &b.enter(resume)[..]].concat();
    b.terminate(
        Op::Resume { protocol: id, known: None },
        &args,
        &[yielded, waiting, finished, raised],
    );

    for (block, op, takes, possible) in [
        (yielded, Op::Yield, sent, protocol.kind.can_yield()),
        (waiting, Op::Wait, &[], protocol.kind.can_wait()),
    ] {
        if possible {
            let values = b.enter(block);
            b.effect(Op::Hold(true), &[child]);
            let (taken, on_destroy) = b.attempt(op, &values, takes, &[Type::I64]);
            b.effect(Op::Hold(false), &[child]);
            b.jump(resume, if taken.len() == nothing.len() { &taken } else { &nothing });
            let error = b.enter(on_destroy);
            b.jump(closing, &error);
        }
    }
    let error = b.enter(closing);
    b.effect(Op::Hold(false), &[child]);
    let (_, not_closed) = b.attempt(Op::Close, &[child], &[], &[Type::I64]);
    leave(b, destroyed, &error);
    let error = b.enter(not_closed);
    leave(b, destroyed, &error);

    let has_result = b.at(finished).value(Op::Is(Phase::Returned), &[child], Type::I8);
    let had_ended = b.expect(has_result);
    let results = b.inst(
        Op::Result { protocol: id, take: protocol.kind == CoroutineKind::Future },
        &[child],
        &protocol.result,
    );
    leave(b, returned, &results);
    let ended = b.at(had_ended).word(abi::error::ENDED);
    leave(b, failed, &[ended]);
    let error = b.enter(raised);
    leave(b, failed, &error);
}
