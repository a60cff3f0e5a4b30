//! Fusion: a coroutine whose handle does not escape becomes part of the function that uses it.
//!
//! Its frame becomes variables and its state a number. Each resume gets a copy of the body, entered
//! by a switch on that number and left at each suspend; threading then removes most of the switch.
//! A coroutine that is only awaited, or delegated to, is simply inlined, and its suspends become the
//! caller's own. A handle may be one of several coroutines, chosen at run time.

mod machine;

use coroj_ir::edit::{Builder, Copier};
use coroj_ir::{
    Block, Body, CoroutineKind, Counted, FuncId, Inst, IntCmp, Module, Op, Phase, Protocol, Site,
    Type, Value, Values, Var, abi,
};
use rustc_hash::FxHashMap;

use crate::Callees;
use crate::inline::MAX_GROWN_SIZE;
use crate::objects::LocalCount;
use crate::webs::{Overlaps, Web, Webs, inst_at};
use machine::{Machine, has_delegation, poll_instead};

/// How many instructions fusing one handle may add.
const MAX_GROWTH: usize = 600;
/// The same for a coroutine that is made nowhere else, whose own code then goes.
const MAX_GROWTH_IF_ONLY_USE: usize = 3000;

const ENDED: i64 = 0;
const RETURNED: i64 = 1;
const FIRST_SUSPEND: i64 = 2;

fn is_handle_operation(inst: &Inst) -> bool {
    matches!(
        inst.op,
        Op::Resume { .. }
            | Op::Delegate(_)
            | Op::Close
            | Op::Is(_)
            | Op::Result { .. }
            | Op::Hold(_)
    )
}

/// The handles that can be fused, each with its coroutines and whether it is ever resumed by hand.
fn candidates(
    module: &Module,
    callees: &Callees,
    body: &Body,
    webs: &Webs,
) -> Vec<(usize, Vec<FuncId>, bool)> {
    let mut overlaps = None;
    let candidate = |(index, web): (usize, &Web)| {
        let coroutines = web.coroutines(module, body)?;
        let has = |wanted: fn(Op) -> bool| {
            web.uses.iter().any(|&(place, _)| wanted(inst_at(body, place).op))
        };
        let polled = has(|op| matches!(op, Op::Resume { .. } | Op::Hold(_)));
        // Polling a chain from within another would nest them on the native stack.
        let would_nest = polled
            && has(|op| matches!(op, Op::Delegate(_)))
            && coroutines.iter().any(|&func| has_delegation(&module.bodies[func]));
        let can_fuse = coroutines.iter().all(|&func| callees[func].can_be_copied)
            && !would_nest
            && webs.is_local(body, index, is_handle_operation)
            && !overlaps.get_or_insert_with(|| Overlaps::new(module, body)).exist_in(body, web);
        can_fuse.then_some((index, coroutines, polled))
    };
    webs.all.iter().enumerate().filter_map(candidate).collect()
}

/// `body` is that of `func`.
pub fn fuse_coroutines(module: &Module, callees: &Callees, func: FuncId, body: &mut Body) -> bool {
    if !body.all_insts().any(|inst| module.created_by(inst).is_some()) {
        return false;
    }
    let webs = Webs::new(module, body);
    let mut machines = FxHashMap::<(FuncId, bool), Machine>::default();
    let (mut size, mut slot_room) =
        (body.size(), body.slot_room(module.decls[func].coroutine.is_some()));
    let mut chosen = candidates(module, callees, body, &webs);
    chosen.retain(|(web, coroutines, polled)| {
        let is_only_use = coroutines.iter().all(|&func| callees[func].calls <= 1);
        let limit = if is_only_use { MAX_GROWTH_IF_ONLY_USE } else { MAX_GROWTH };
        let whole: usize = coroutines.iter().map(|&func| module.bodies[func].size()).sum();
        let slots: u32 = coroutines.iter().map(|&func| module.bodies[func].slot_bytes()).sum();
        if whole > limit || slots > slot_room || size > MAX_GROWN_SIZE && whole > MAX_GROWTH / 10 {
            return false;
        }
        let mut machine = |&func: &FuncId| {
            machines
                .entry((func, *polled))
                .or_insert_with(|| Machine::new(module, func, *polled))
                .destruction_size()
        };
        let destruction: usize = coroutines.iter().map(&mut machine).sum();
        let cost = |&(place, _): &_| match inst_at(body, place).op {
            Op::Resume { .. } | Op::Delegate(_) => whole,
            Op::Release(_) | Op::Close => destruction,
            _ => 0,
        };
        let growth: usize = webs.all[*web].uses.iter().map(cost).sum();
        if growth <= limit {
            size += growth;
            slot_room -= slots;
        }
        growth <= limit
    });
    if chosen.is_empty() {
        return false;
    }

    // A delegation to a handle that is also resumed by hand has to see the same states.
    let is_polled: FxHashMap<usize, bool> =
        chosen.iter().map(|&(web, _, polled)| (web, polled)).collect();
    let subject = |inst: &Inst| {
        webs.index_of(*if module.created_by(inst).is_some() {
            inst.results.first()
        } else {
            inst.args.first()
        }?)
    };
    let sent =
        module.decls[func].coroutine.map_or(&[][..], |protocol| &module.protocols[protocol].sent);
    let mut fused: FxHashMap<usize, Fused> = chosen
        .iter()
        .map(|(web, coroutines, polled)| {
            let machines = coroutines.iter().map(|&func| (func, &machines[&(func, *polled)]));
            (*web, Fused::new(module, body, &webs.all[*web], machines, sent))
        })
        .collect();
    let is_polled_delegation = |inst: &Inst| {
        matches!(inst.op, Op::Delegate(_))
            && subject(inst).is_some_and(|web| is_polled.get(&web) == Some(&true))
    };
    body.rewrite(is_polled_delegation, |b, delegation| {
        poll_instead(module, b, &delegation, sent);
        None
    });
    body.rewrite(
        |inst| subject(inst).is_some_and(|web| is_polled.contains_key(&web)),
        |b, inst| fused.get_mut(&subject(&inst)?)?.rewrite(b, inst),
    );
    true
}

struct Instance<'a> {
    func: FuncId,
    machine: &'a Machine,
    copier: Copier<'a>,
    /// The state number of its `begin`; its other suspends follow.
    first_state: i64,
}

/// The variables that stand for one handle.
struct Fused<'a> {
    protocol: &'a Protocol,
    instances: Vec<Instance<'a>>,
    count: LocalCount,
    state: Var,
    held: Var,
    results: Vec<Var>,
    /// What the enclosing coroutine takes.
    outer_sent: &'a [Type],
}

impl Instance<'_> {
    fn state_of(&self, suspend: Block) -> i64 {
        self.first_state
            + self.machine.suspends.binary_search(&suspend).expect("it is a suspend") as i64
    }

    fn states(&self) -> impl Iterator<Item = (i64, &Inst)> {
        (self.first_state..).zip(
            self.machine.suspends.iter().map(|&suspend| &self.machine.body.blocks[suspend].term),
        )
    }
}

impl<'a> Fused<'a> {
    fn new(
        module: &'a Module,
        body: &mut Body,
        web: &Web,
        machines: impl Iterator<Item = (FuncId, &'a Machine)>,
        outer_sent: &'a [Type],
    ) -> Self {
        let mut states = FIRST_SUSPEND;
        let instance = |(func, machine): (FuncId, &'a Machine)| {
            let first_state = states;
            states += machine.suspends.len() as i64;
            Instance { func, machine, copier: Copier::new(&machine.body), first_state }
        };
        let instances: Vec<Instance> = machines.map(instance).collect();
        let protocol = module.protocol_of(instances[0].func);
        Self {
            protocol,
            instances,
            count: LocalCount::new(body, web),
            state: body.add_var(if states <= i8::MAX.into() { Type::I8 } else { Type::I32 }),
            held: body.add_var(Type::I8),
            results: protocol.result.iter().map(|&ty| body.add_var(ty)).collect(),
            outer_sent,
        }
    }

    fn rewrite(&mut self, b: &mut Builder, inst: Inst) -> Option<Inst> {
        let results = match inst.op {
            Op::Call(func) => {
                self.create(b, func, &inst.args);
                self.count.create(b, inst.results[0]);
                return None;
            }
            Op::Is(phase) => Values::from_slice(&[self.is(b, phase)]),
            Op::Result { take, .. } => self.result(b, take),
            _ => {
                match inst.op {
                    Op::Retain(counted) => self.count.retain(b, counted, &inst),
                    Op::Release(counted) => self.release(b, counted, inst.args[0]),
                    Op::Hold(held) => b.set_const(self.held, held.into()),
                    Op::Resume { .. } => self.resume(b, &inst),
                    Op::Delegate(_) => self.delegate(b, &inst),
                    Op::Close => self.close(b, &inst),
                    _ => return Some(inst),
                }
                return None;
            }
        };
        inst.results.iter().zip(results).for_each(|(&old, new)| b.body.replace(old, new));
        None
    }

    fn create(&mut self, b: &mut Builder, func: FuncId, args: &[Value]) {
        // Nothing of an earlier instance may look live.
        let mut vars = self.results.clone();
        for Instance { machine, copier, .. } in &mut self.instances {
            vars.extend(machine.body.vars.keys().map(|var| copier.var(b.body, var)));
            for slot in machine.body.slots.keys() {
                let slot = copier.slot(b.body, slot);
                b.effect(Op::SlotStart(slot), &[]);
            }
        }
        for var in vars {
            let nothing = b.body.undef(b.body.vars[var].0);
            b.set(var, nothing);
        }
        b.set_const(self.held, 0);

        let (state, made) = (self.state, b.block(&[]));
        let instance = self
            .instances
            .iter_mut()
            .find(|instance| instance.func == func)
            .expect("it is one of them");
        let ramp = instance.copier.block(b.body, instance.machine.body.entry());
        b.jump(ramp, args);
        instance.copier.copy(b.body, |_, b, _, term| {
            if term.op != Op::Begin {
                return Some(term);
            }
            b.set_const(state, instance.first_state);
            b.jump(made, &[]);
            None
        });
        b.enter(made);
    }

    fn is(&self, b: &mut Builder, phase: Phase) -> Value {
        let state = b.get(self.state);
        match phase {
            Phase::Returned => b.cmp_const(IntCmp::Eq, state, RETURNED),
            Phase::Finished => b.cmp_const(IntCmp::Le { signed: true }, state, RETURNED),
            Phase::Paused => {
                let [unstarted, finished] =
                    [Phase::Unstarted, Phase::Finished].map(|other| self.is(b, other));
                let (outside, held) = (b.binary(Op::Or, unstarted, finished), b.get(self.held));
                let unavailable = b.binary(Op::Or, outside, held);
                b.cmp_const(IntCmp::Eq, unavailable, 0)
            }
            Phase::Unstarted => {
                self.instances.iter().fold(b.int(Type::I8, 0), |earlier, instance| {
                    let is_this = b.cmp_const(IntCmp::Eq, state, instance.first_state);
                    b.binary(Op::Or, earlier, is_this)
                })
            }
        }
    }

    fn result(&self, b: &mut Builder, take: bool) -> Values {
        if take {
            b.set_const(self.state, ENDED);
            return self.results.iter().map(|&var| b.take(var)).collect();
        }
        let results = b.get_all(&self.results).into_iter();
        results
            .map(|value| {
                if b.body.ty(value) == Type::Ref {
                    b.retain(Counted::UNKNOWN, value)
                } else {
                    value
                }
            })
            .collect()
    }

    fn refuse_if_held(&self, b: &mut Builder, failed: Block) {
        let held = b.get(self.held);
        let is_free = b.cmp_const(IntCmp::Eq, held, 0);
        let (busy, error) = (b.expect(is_free), b.word(abi::error::ALREADY_RUNNING));
        b.body.blocks[busy].term = Inst::jump(failed, &[error]);
    }

    /// Ends the block with a switch that enters a copy of each instance, on the edge that `enter`
    /// picks for each suspend. Continues in the block for the other states.
    fn dispatch(&mut self, b: &mut Builder, enter: impl Fn(&Inst) -> Option<(Block, Values)>) {
        let entries = self.instances.iter().enumerate().flat_map(|(index, instance)| {
            let enter = &enter;
            instance
                .states()
                .filter_map(move |(state, suspend)| Some((state, index, enter(suspend)?)))
        });
        let entries: Vec<_> = entries.collect();
        let state = b.get(self.state);
        let (other, cases) = b.switch(state, entries.iter().map(|&(state, ..)| state));
        for ((_, index, (edge, args)), case) in entries.into_iter().zip(cases) {
            let edge = self.instances[index].copier.block(b.body, edge);
            b.at(case).jump(edge, &args);
        }
        b.enter(other);
    }

    /// Makes the copies that [`Self::dispatch`] has asked for. A return goes to `returned`, and a
    /// failure to `failed`; `suspend` is given each suspend with its state number.
    fn copy(
        &mut self,
        b: &mut Builder,
        [returned, failed]: [Block; 2],
        mut suspend: impl FnMut(&mut Copier, &mut Builder, i64, Inst) -> Option<Inst>,
    ) {
        for index in 0..self.instances.len() {
            let machine = self.instances[index].machine;
            let mut copier =
                std::mem::replace(&mut self.instances[index].copier, Copier::new(&machine.body));
            copier.copy(b.body, |copier, b, block, term| {
                match term.op {
                    Op::Return => {
                        b.set_all(&self.results, &term.args);
                        b.set_const(self.state, RETURNED);
                        b.jump(returned, &[]);
                    }
                    Op::Fail => {
                        b.set_const(self.state, ENDED);
                        b.jump(failed, &term.args);
                    }
                    op if op.is_suspend() => {
                        return suspend(copier, b, self.instances[index].state_of(block), term);
                    }
                    _ => return Some(term),
                }
                None
            });
            self.instances[index].copier = copier;
        }
    }

    fn resume(&mut self, b: &mut Builder, inst: &Inst) {
        let [yielded, waiting, finished, failed] = inst.targets[..] else {
            unreachable!("a resume has four edges")
        };
        self.refuse_if_held(b, failed);
        let sent = |suspend: &Inst| {
            if suspend.op == Op::Yield { inst.args[1..].into() } else { Values::new() }
        };
        self.dispatch(b, |suspend| Some((suspend.targets[0], sent(suspend))));
        b.jump(finished, &[]);
        let state = self.state;
        self.copy(b, [finished, failed], |_, b, number, term| {
            b.set_const(state, number);
            b.jump(if term.op == Op::Yield { yielded } else { waiting }, &term.args);
            None
        });
    }

    /// Runs the cleanup of the current state, and continues with its error or zero.
    fn destroy(&mut self, b: &mut Builder) -> Value {
        let none = b.word(0);
        if self.instances.iter().all(|instance| instance.machine.releases.is_some()) {
            for Instance { machine, copier, .. } in &mut self.instances {
                for &(var, counted) in machine.releases.iter().flatten() {
                    let var = copier.var(b.body, var);
                    let held = b.take(var);
                    b.release(counted, held);
                }
            }
            return none;
        }
        let (is_cold, first_copy) = (b.body.blocks[b.block].cold, b.body.blocks.len());
        let destroyed = b.block(&[Type::I64]);
        self.dispatch(b, |suspend| Some((suspend.destroyed(), Values::from_slice(&[none]))));
        b.jump(destroyed, &[none]);
        self.copy(b, [destroyed; 2], |_, _, _, _| unreachable!("a cleanup does not suspend"));
        // Here destruction is as likely as the release that causes it.
        b.body.blocks.values_mut().skip(first_copy).for_each(|block| block.cold = is_cold);
        b.enter(destroyed)[0]
    }

    fn close(&mut self, b: &mut Builder, inst: &Inst) {
        self.refuse_if_held(b, inst.targets[1]);
        let error = self.destroy(b);
        // One that has returned keeps its result.
        let (has_returned, [returned, ended]) = (
            self.is(b, Phase::Returned),
            [RETURNED, ENDED].map(|state| b.int(b.body.vars[self.state].0, state)),
        );
        let state = b.value(Op::Select, &[has_returned, returned, ended], b.body.ty(ended));
        b.set(self.state, state);
        let closed = b.branch(error);
        b.jump(inst.targets[1], &[error]);
        b.at(closed).jump(inst.targets[0], &[]);
    }

    fn release_results(results: &[Var], b: &mut Builder) {
        for &var in results {
            if b.body.vars[var].0 == Type::Ref {
                let result = b.take(var);
                b.release(Counted::UNKNOWN, result);
            }
        }
    }

    fn release(&mut self, b: &mut Builder, counted: Counted, handle: Value) {
        self.count.release(b, counted, handle, |b| {
            let error = self.destroy(b);
            b.effect(Op::Postpone, &[error]);
            Self::release_results(&self.results, b);
        });
    }

    /// The coroutine has not started, or has finished: nothing else resumes it.
    fn delegate(&mut self, b: &mut Builder, inst: &Inst) {
        let [returned, failed, destroyed] = inst.targets[..] else {
            unreachable!("a delegation has three edges")
        };
        let finished = b.block(&[]);
        let [raised, unwound] = [(); 2].map(|()| b.cold_block(&[Type::I64]));
        self.dispatch(b, |suspend| {
            (suspend.op == Op::Begin).then(|| (suspend.targets[0], Values::new()))
        });
        let has_result = self.is(b, Phase::Returned);
        let (had_ended, error) = (b.expect(has_result), b.word(abi::error::ENDED));
        b.jump(finished, &[]);
        b.at(had_ended).jump(raised, &[error]);

        // Its cleanups end differently when this coroutine is destroyed, so they get a second copy.
        let (outer_sent, mut destroy_edges) = (self.outer_sent, Vec::new());
        self.copy(b, [finished, raised], |copier, b, number, mut suspend| {
            let (on_destroy, resumed) =
                suspend.targets.split_last_mut().expect("a suspend has edges");
            resumed.iter_mut().for_each(|edge| *edge = copier.block(b.body, *edge));
            let original = std::mem::replace(on_destroy, b.cold_block(&[Type::I64]));
            destroy_edges.push((number, original, *on_destroy));
            if suspend.op == Op::Yield && b.body.blocks[suspend.targets[0]].params.is_empty() {
                let ignored = outer_sent.iter().map(|&ty| b.body.add_value(ty)).collect();
                b.body.blocks[suspend.targets[0]].params = ignored;
            }
            // The library's code has no positions of its own.
            let sites =
                [&[suspend.site], &*suspend.inlined_at, &[inst.site], &*inst.inlined_at].concat();
            let mut sites = sites.into_iter().filter(|&site| site != Site::default());
            (suspend.site, suspend.inlined_at) =
                (sites.next().unwrap_or_default(), sites.collect());
            b.body.blocks[b.block].term = suspend;
            None
        });
        for (number, original, edge) in destroy_edges {
            let instance = self
                .instances
                .iter_mut()
                .rfind(|instance| instance.first_state <= number)
                .expect("the state is of one");
            let (cleanup, error) = (instance.copier.block(b.body, original), b.enter(edge));
            b.jump(cleanup, &error);
        }
        self.copy(b, [unwound; 2], |_, _, _, _| unreachable!("a cleanup does not suspend"));

        for (block, target) in [(finished, returned), (raised, failed), (unwound, destroyed)] {
            let mut values = b.enter(block);
            if block == finished {
                values = self.result(b, self.protocol.kind == CoroutineKind::Future);
            }
            self.count.release(b, Counted::HANDLE, inst.args[0], |b| {
                Self::release_results(&self.results, b)
            });
            b.jump(target, &values);
        }
    }
}
