//! Writes the functions of one coroutine. Each is a copy of the blocks that its entries can reach
//! without suspending; they differ only in how they begin and in what a suspend becomes.

mod delegate;

use coroj_frame::{FRAME_ALIGN, result_offsets};
use coroj_ir::abi::{self, destroy_step, phase, status};
use coroj_ir::edit::{Builder, Copier, promote_vars, store_vars};
use coroj_ir::{
    Access, Block, Body, FuncId, Inst, IntCmp, Limit, Module, Op, Staged, Type, Value, Values,
};
use rustc_hash::FxHashSet;

use crate::chain::{CHILD, CHILD_STATUS, STATE, resume_signature, return_padded};
use crate::coroutine::Coroutine;
use crate::reloads::use_frame_copies;
use crate::{Coroutines, Lowering, Options};

const MAX_SPARSE_STATES: usize = 5;
/// Each would need a parameter at each block of a cleanup that both its definition and its reload reach.
const MAX_PROMOTED_SPILLS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Ramp,
    Start,
    /// The ramp of a coroutine that yields once, which goes on to that yield.
    First,
    Resume,
    Destroy,
}

struct Emitter<'a> {
    module: &'a mut Module,
    all: &'a Coroutines,
    coroutine: &'a Coroutine,
    options: Options,
    role: Role,
    results: Vec<Type>,
    /// A start function has none until it suspends.
    frame: Option<Value>,
    /// The spills read on entry that stay valid in the frame.
    loaded: Vec<(Value, Access)>,
}

pub fn all_but_start(
    module: &mut Module,
    all: &Coroutines,
    coroutine: &Coroutine,
    options: Options,
) {
    let mut emit =
        |func, role, states: &[usize]| emit(module, all, coroutine, options, func, role, states);
    emit(coroutine.func, Role::Ramp, &[]);
    coroutine.resumers.iter().for_each(|(func, states)| emit(*func, Role::Resume, states));
    coroutine.first.inspect(|&first| emit(first, Role::First, &[]));
    let with_code: Vec<usize> = (0..coroutine.states.len())
        .filter(|&state| coroutine.states[state].has_destroy_code)
        .collect();
    if !with_code.is_empty() {
        emit(coroutine.destroy, Role::Destroy, &with_code);
    }
    if let Some((_, cleanup)) = coroutine.placed {
        module.bodies[cleanup] = crate::destruction::cleanup(module, coroutine);
    }
}

pub fn start(module: &mut Module, all: &Coroutines, coroutine: &Coroutine, options: Options) {
    if let Some(func) = coroutine.start {
        emit(module, all, coroutine, options, func, Role::Start, &[]);
    }
}

fn emit(
    module: &mut Module,
    all: &Coroutines,
    coroutine: &Coroutine,
    options: Options,
    func: FuncId,
    role: Role,
    states: &[usize],
) {
    let signature = module.decls[func].signature.clone();
    let mut body = Body::default();
    let entry = body.add_block(&signature.params);
    let b = &mut Builder::new(&mut body, entry);
    let params = b.enter(entry);
    let copier = &mut Copier::new(&coroutine.body);
    let mut this = Emitter {
        module,
        all,
        coroutine,
        options,
        role,
        results: signature.results,
        frame: None,
        loaded: Vec::new(),
    };
    let entries = match role {
        Role::Ramp | Role::Start | Role::First => {
            let state = if role == Role::Ramp { this.state_before_begin() } else { this.running() };
            this.frame = (role != Role::Start).then(|| match coroutine.placed {
                Some((memory, _)) => {
                    let header = b.word(abi::new_header(state));
                    b.store(Access::any(Type::I64, 0), params[memory], header);
                    params[memory]
                }
                None => this.allocate(b, state),
            });
            this.locate_slots(b, copier);
            let first = copier.block(b.body, coroutine.body.entry());
            b.jump(first, &params);
            Vec::new()
        }
        Role::Resume | Role::Destroy => {
            this.frame = Some(params[0]);
            this.locate_slots(b, copier);
            this.enter_states(b, copier, states, &params)
        }
    };
    copier.copy(&mut body, |copier, b, block, term| this.finish_block(copier, b, block, term));
    if coroutine.plan.states.iter().any(|state| state.spills.len() > MAX_PROMOTED_SPILLS) {
        store_vars(&mut body);
    }
    promote_vars(&mut body);
    if let Role::Resume | Role::Destroy = role {
        use_frame_copies(&mut body, params[0], &this.loaded);
    }
    if role == Role::Resume {
        this.guard(&mut body, &entries);
    }
    module.bodies[func] = body;
}

impl Emitter<'_> {
    fn frame(&self) -> Value {
        self.frame.expect("only a start function has no frame")
    }

    fn allocate(&self, b: &mut Builder, state: u32) -> Value {
        if self.options.count_frames {
            let (counter, context) =
                (Access::any(Type::I64, abi::context::FRAMES_ALLOCATED), b.context());
            let count = b.load(counter, context);
            let count = b.binary_const(Op::Add, count, 1);
            b.store(counter, context, count);
        }
        b.value(Op::Alloc(state), &[], Type::Ref)
    }

    /// The collector must not scan a frame that code before `begin` has yet to fill.
    fn state_before_begin(&self) -> u32 {
        let entry = &self.coroutine.body.blocks[self.coroutine.body.entry()];
        let begins_at_once = entry.term.op == Op::Begin && !entry.insts.iter().any(may_be_observed);
        if begins_at_once { self.coroutine.states[0].word } else { self.running() }
    }

    fn free(&self, b: &mut Builder, coroutine: &Coroutine, frame: Value) {
        if coroutine.placed.is_none() {
            b.effect(Op::Free(coroutine.plan.size), &[frame]);
        }
    }

    fn running(&self) -> u32 {
        abi::state(self.coroutine.returned + 1, phase::RUNNING)
    }

    fn set_state(&self, b: &mut Builder, frame: Value, state: u32) {
        let state = b.int(Type::I32, state.into());
        b.store(STATE, frame, state);
    }

    fn locate_slots(&self, b: &mut Builder, copier: &mut Copier) {
        for &(address, slot, offset) in &self.coroutine.slot_addresses {
            let mut place = b.binary_const(Op::Add, self.frame(), offset.into());
            let align = self.coroutine.body.slots[slot].align;
            if align > FRAME_ALIGN {
                let number = b.value(
                    Op::Convert(coroj_ir::Convert::Int { signed: false }),
                    &[place],
                    Type::I64,
                );
                let zero = b.word(0);
                let negated = b.binary(Op::Sub, zero, number);
                let padding = b.binary_const(Op::And, negated, (align - 1).into());
                place = b.binary(Op::Add, place, padding);
            }
            copier.map_value(address, place);
        }
    }

    /// Fills the entry block. Returns an empty block that each state begins with, and whether that
    /// one continues a delegation.
    fn enter_states(
        &mut self,
        b: &mut Builder,
        copier: &mut Copier,
        states: &[usize],
        params: &[Value],
    ) -> Vec<(Block, bool)> {
        let (coroutine, frame) = (self.coroutine, self.frame());
        let words = states.iter().map(|&state| i64::from(coroutine.states[state].entry_word()));
        let blocks = if self.role == Role::Destroy {
            let (last, mut blocks) = b.switch(params[1], words.take(states.len() - 1));
            blocks.push(last);
            blocks
        } else if coroutine.lowering == Lowering::Switch {
            // A direct call may find it in any phase.
            let state = b.load(STATE, frame);
            let (other, blocks) = switch_on_state(b, state, words.collect());
            let signature = self.module.intern_signature(resume_signature(&coroutine.protocol));
            b.at(other).terminate(Op::TailDispatch(signature), &[&[state], params].concat(), &[]);
            blocks
        } else {
            vec![b.block]
        };
        let mut entries = Vec::new();
        for (&state, block) in states.iter().zip(blocks) {
            let (guard, restore) = (b.block(&[]), b.block(&[]));
            b.at(block).jump(guard, &[]);
            b.at(guard).jump(restore, &[]);
            self.restore(b.at(restore), copier, state);
            let term = &coroutine.body.blocks[coroutine.plan.states[state].suspend].term;
            entries.push((guard, matches!(term.op, Op::Delegate(_))));
            let (target, args) = match term.op {
                _ if self.role == Role::Destroy => (term.destroyed(), &params[2..]),
                Op::Delegate(child) => {
                    let context = b.context();
                    let (outcome, handle) = (b.load(CHILD_STATUS, context), b.load(CHILD, frame));
                    let protocol = self.module.protocols[child].clone();
                    self.child_finished(
                        b,
                        copier,
                        term,
                        &protocol,
                        coroutine.states[state].fresh_child,
                        handle,
                        outcome,
                    );
                    continue;
                }
                Op::Yield => (term.targets[0], &params[1..]),
                _ => (term.targets[0], &[][..]),
            };
            let target = copier.block(b.body, target);
            b.jump(target, args);
        }
        entries
    }

    fn restore(&mut self, b: &mut Builder, copier: &mut Copier, state: usize) {
        let (coroutine, planned) = (self.coroutine, &self.coroutine.plan.states[state]);
        for spill in &planned.spills {
            let access = Access::any(coroutine.body.ty(spill.value), spill.offset as i32);
            let value = b.load(access, self.frame());
            if !coroutine.plan.is_shared_with_slot(spill.offset, access.ty.size()) {
                self.loaded.push((value, access));
            }
            let var = copier.var(b.body, coroutine.var(spill.value));
            b.set(var, value);
        }
        // One may be made from another, which then goes first.
        let mut missing: FxHashSet<Value> = planned.recomputed.iter().copied().collect();
        let mut pending = planned.recomputed.clone();
        while let Some(&value) = pending.last() {
            let recipe = &coroutine.recipes[&value];
            if let Some(&operand) = recipe.args.iter().find(|arg| missing.contains(arg)) {
                pending.push(operand);
                continue;
            }
            pending.pop();
            if missing.remove(&value) {
                let args: Values =
                    recipe.args.iter().map(|&arg| self.current(b, copier, arg)).collect();
                let result = b.value(recipe.op, &args, coroutine.body.ty(value));
                let var = copier.var(b.body, coroutine.var(value));
                b.set(var, result);
            }
        }
    }

    /// What stands for a constant, or a value that crosses a suspend.
    fn current(&self, b: &mut Builder, copier: &mut Copier, value: Value) -> Value {
        if !self.coroutine.body.is_computed(value) {
            return copier.value(b.body, value);
        }
        let var = copier.var(b.body, self.coroutine.var(value));
        b.get(var)
    }

    /// The frame in which to suspend at the end of `block`.
    fn frame_for(&self, b: &mut Builder, block: Block) -> Value {
        self.frame.unwrap_or_else(|| {
            self.allocate(b, self.coroutine.states[self.coroutine.state_at[block]].word)
        })
    }

    fn save(&self, b: &mut Builder, copier: &mut Copier, block: Block, frame: Value) {
        let state = self.coroutine.state_at[block];
        for spill in &self.coroutine.plan.states[state].spills {
            let value = self.current(b, copier, spill.value);
            b.store(
                Access::any(self.coroutine.body.ty(spill.value), spill.offset as i32),
                frame,
                value,
            );
        }
        if self.role != Role::Start {
            self.set_state(b, frame, self.coroutine.states[state].word);
        }
    }

    /// Whoever called a function that makes the frame is also given that.
    fn return_to_resumer(&self, b: &mut Builder, outcome: Value, frame: Value, yielded: &[Value]) {
        let first: &[Value] = if matches!(self.role, Role::Start | Role::First) {
            &[outcome, frame]
        } else {
            &[outcome]
        };
        return_padded(b, &[first, yielded].concat(), &self.results);
    }

    fn suspend(
        &self,
        b: &mut Builder,
        copier: &mut Copier,
        block: Block,
        outcome: u64,
        yielded: &[Value],
    ) {
        let frame = self.frame_for(b, block);
        self.save(b, copier, block, frame);
        let outcome = b.word(outcome);
        self.return_to_resumer(b, outcome, frame, yielded);
    }

    fn finish_block(
        &mut self,
        copier: &mut Copier,
        b: &mut Builder,
        block: Block,
        term: Inst,
    ) -> Option<Inst> {
        let coroutine = self.coroutine;
        match (term.op, self.role) {
            (Op::Begin, Role::Ramp) => {
                self.save(b, copier, block, self.frame());
                b.terminate(Op::Return, &[self.frame()], &[]);
            }
            (Op::Begin, _) => {
                let (_, stack_is_low) = b.attempt(Op::CheckStack(Limit::Delegation), &[], &[], &[]);
                let started = copier.block(b.body, term.targets[0]);
                b.jump(started, &[]);
                self.suspend(b.at(stack_is_low), copier, block, status::AGAIN, &[]);
            }
            (Op::Yield, _) => self.suspend(b, copier, block, status::YIELDED, &term.args),
            (Op::Wait, _) => self.suspend(b, copier, block, status::WAITING, &[]),
            (Op::Stage(staged), _) => {
                let context = b.context();
                b.store(Access::any(Type::Ptr, abi::context::STAGED), context, term.args[0]);
                let step = if staged == Staged::Release {
                    destroy_step::RELEASE
                } else {
                    destroy_step::CLOSE
                };
                self.suspend(b, copier, block, step, &[]);
            }
            (Op::Delegate(child), _) => {
                self.delegate(b, copier, block, &term, &self.module.protocols[child].clone())
            }

            (Op::Return, Role::Start) => {
                let mut values = Values::from_slice(&[b.word(status::RETURNED), b.null()]);
                values.extend(coroutine.protocol.yielded.iter().map(|&ty| b.body.undef(ty)));
                b.terminate(Op::Return, &[&values[..], &term.args].concat(), &[]);
            }
            (Op::Return, _) => {
                let places =
                    coroutine.protocol.result.iter().zip(result_offsets(&coroutine.protocol).0);
                for ((&ty, offset), &value) in places.zip(&term.args) {
                    b.store(Access::any(ty, offset as i32), self.frame(), value);
                }
                self.set_state(b, self.frame(), abi::state(coroutine.returned, phase::FINISHED));
                let returned = b.word(status::RETURNED);
                self.return_to_resumer(b, returned, self.frame(), &[]);
            }
            (Op::Fail, Role::Ramp) => {
                self.free(b, coroutine, self.frame());
                return Some(term);
            }
            (Op::Fail, Role::Start | Role::Destroy) => return_padded(b, &term.args, &self.results),
            (Op::Fail, _) => {
                self.set_state(
                    b,
                    self.frame(),
                    abi::state(coroutine.returned + 1, phase::FINISHED),
                );
                self.return_to_resumer(b, term.args[0], self.frame(), &[]);
            }
            _ => return Some(term),
        }
        None
    }

    /// Adds the stack check and the "running" mark to a resume function, where it needs them.
    fn guard(&self, body: &mut Body, entries: &[(Block, bool)]) {
        let makes_calls = body.all_insts().any(|inst| {
            inst.op.runs_script() && !matches!(inst.op, Op::Release(_) | Op::TailDispatch(_))
        });
        let observable: Vec<Block> = body
            .blocks
            .keys()
            .filter(|&block| body.blocks[block].all().any(may_be_observed))
            .collect();
        let marks_on_entry = observable.iter().any(|&block| !body.blocks[block].cold);
        let running = body.constant(Type::I32, self.running().into());
        let mark = Inst::new(Op::Store(STATE), &[self.frame(), running], &[], Default::default());
        if !marks_on_entry {
            observable
                .into_iter()
                .for_each(|block| body.blocks[block].insts.insert(0, mark.clone()));
        }
        for &(entry, continues_delegation) in entries {
            let jump = std::mem::take(&mut body.blocks[entry].term);
            let b = &mut Builder::new(body, entry);
            // A failed check leaves the coroutine as it was. The driver has checked for a
            // continuation, which cannot be left as it was.
            if makes_calls && !continues_delegation {
                let (_, too_deep) = b.attempt(Op::CheckStack(Limit::Calls), &[], &[], &[]);
                let within = std::mem::replace(&mut b.block, too_deep);
                let overflow = b.word(abi::error::STACK_OVERFLOW);
                return_padded(b, &[overflow], &self.results);
                b.block = within;
            }
            if marks_on_entry {
                b.push(mark.clone());
            }
            b.body.blocks[b.block].term = jump;
        }
    }
}

/// Whether other code, the collector included, could look at the frame during `inst`.
fn may_be_observed(inst: &Inst) -> bool {
    !matches!(inst.op, Op::TailDispatch(_))
        && (inst.op.runs_script() || matches!(inst.op, Op::Builtin(_) | Op::Alloc(_)))
}

/// State words are sparse, so many of them are told apart by their shapes, which are dense.
fn switch_on_state(b: &mut Builder, state: Value, words: Vec<i64>) -> (Block, Vec<Block>) {
    if words.len() <= MAX_SPARSE_STATES {
        return b.switch(state, words);
    }
    let shape = b.binary_const(Op::Shr { signed: false }, state, phase::BITS.into());
    let (unknown, cases) = b.switch(shape, words.iter().map(|word| word >> phase::BITS));
    let other = b.block(&[]);
    b.at(unknown).jump(other, &[]);
    let confirm = |(case, word)| {
        let is_this = b.at(case).cmp_const(IntCmp::Eq, state, word);
        let in_other_phase = b.branch(is_this);
        b.body.blocks[in_other_phase].term = Inst::jump(other, &[]);
        b.block
    };
    (other, cases.into_iter().zip(words).map(confirm).collect())
}
