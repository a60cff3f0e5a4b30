//! Suspending this coroutine, and resuming others.

use coroj_ir::abi::{self, MAX_SENT_WORDS, MAX_YIELDED_WORDS};
use coroj_ir::{Block, IntCmp, Op, Phase, ProtocolId, Region, Type, Value, Values};
use coroj_lang::tree::{CoroutineKind, ExprId, Label, PatId, Ty, TyKind};

use super::Lowerer;
use super::cleanup::{Action, Target};
use super::place::Address;
use super::value::{Hold, Val};

/// The edges of a resume, other than failure.
struct Outcomes {
    yielded: Block,
    waiting: Block,
    finished: Block,
}

impl Lowerer<'_, '_> {
    pub fn suspend(&mut self, op: Op, args: &[Value], sent: &[Type]) -> Values {
        let (sent, destroyed) = self.b.attempt(op, args, sent, &[Type::I64]);
        self.propagate_in(destroyed, Target::Destroy);
        sent
    }

    pub fn yield_item(&mut self, item: Val) -> Val {
        let takes = self.unit.coroutine_ty(self.function.returns).takes;
        let protocol = self.unit.protocol(self.function.returns);
        let types = self.unit.module.protocols[protocol].sent.clone();
        let is_array = self.layout(item.ty).is_array();
        let copied = Vec::from_iter(is_array.then(|| item.clone()));
        let wire = self.hand_over(item, MAX_YIELDED_WORDS);
        self.release_now(&copied);
        let parts = self.suspend(Op::Yield, &wire, &types);
        let sent = if self.unit.travels_in_cell(takes, MAX_SENT_WORDS) {
            self.load(takes, Address::in_cell(parts[0], Region::Item), Hold::Borrowed)
        } else {
            Val { ty: takes, parts, hold: Hold::Borrowed }
        };
        self.adopt(sent)
    }

    pub fn is(&mut self, phase: Phase, handle: Value) -> Value {
        self.b.value(Op::Is(phase), &[handle], Type::I8)
    }

    /// A generator that takes values can be resumed without one only to start it.
    fn check_needs_no_value(&mut self, generator: &Val) {
        if !matches!(self.kind(self.unit.coroutine_ty(generator.ty).takes), TyKind::Tuple(items) if items.is_empty())
        {
            let paused = self.is(Phase::Paused, generator.parts[0]);
            let needs_none = self.b.cmp_const(IntCmp::Eq, paused, 0);
            self.require(needs_none, abi::error::NEEDS_SEND);
        }
    }

    /// `yield from` and `await`.
    pub fn delegate(&mut self, child: Val) -> Val {
        self.check_needs_no_value(&child);
        let (returns, protocol) =
            (self.unit.coroutine_ty(child.ty).returns, self.unit.protocol(child.ty));
        let handle = self.consume(child);
        let returned = self.b.block(&self.unit.module.protocols[protocol].result);
        let [failed, destroyed] = [(); 2].map(|()| self.b.cold_block(&[Type::I64]));
        self.b.terminate(Op::Delegate(protocol), &handle, &[returned, failed, destroyed]);
        self.propagate_in(failed, Target::Error);
        self.propagate_in(destroyed, Target::Destroy);
        let wire = self.b.enter(returned);
        self.receive(returns, wire, usize::MAX)
    }

    /// With nothing `sent`, the coroutine is one that takes nothing or has not started.
    fn resume(&mut self, handle: Value, ty: Ty, sent: Option<&[Value]>) -> Outcomes {
        let protocol = self.unit.protocol(ty);
        let types = &self.unit.module.protocols[protocol];
        let mut args = Values::from_slice(&[handle]);
        match sent {
            Some(sent) => args.extend_from_slice(sent),
            None => args.extend(types.sent.iter().map(|&ty| self.b.body.undef(ty))),
        }
        let [yielded, waiting, finished] =
            [&types.yielded[..], &[], &[]].map(|params| self.b.block(params));
        let failed = self.b.cold_block(&[Type::I64]);
        self.b.terminate(
            Op::Resume { protocol, known: None },
            &args,
            &[yielded, waiting, finished, failed],
        );
        self.propagate_in(failed, Target::Error);
        Outcomes { yielded, waiting, finished }
    }

    /// Continues on the edge where a coroutine of type `ty` has yielded, with its item.
    fn enter_yielded(&mut self, outcomes: &Outcomes, ty: Ty) -> Val {
        let wire = self.b.enter(outcomes.yielded);
        self.receive(self.unit.coroutine_ty(ty).yields, wire, MAX_YIELDED_WORDS)
    }

    pub fn result_of(
        &mut self,
        handle: Value,
        protocol: ProtocolId,
        returns: Ty,
        take: bool,
    ) -> Val {
        let wire = self.b.inst(
            Op::Result { protocol, take },
            &[handle],
            &self.unit.module.protocols[protocol].result,
        );
        self.receive(returns, wire, usize::MAX)
    }

    /// Resumes a generator or stream for its next item, or a future for its result, as an `Option`.
    fn advance(&mut self, option: Ty, coroutine: &Val, sent: Option<&[Value]>) -> Val {
        let (handle, ty) = (coroutine.parts[0], coroutine.ty);
        let outcomes = self.resume(handle, ty, sent);
        let join = self.open_join(option);
        let kind = self.unit.coroutine_ty(ty).kind;
        let (value, empty): (_, &[_]) = if kind == CoroutineKind::Future {
            self.b.enter(outcomes.finished);
            let has_result = self.is(Phase::Returned, handle);
            self.require(has_result, abi::error::ENDED);
            let (protocol, returns) = (self.unit.protocol(ty), self.unit.coroutine_ty(ty).returns);
            (self.result_of(handle, protocol, returns, true), &[outcomes.waiting])
        } else if kind == CoroutineKind::Stream {
            (self.enter_yielded(&outcomes, ty), &[outcomes.waiting, outcomes.finished])
        } else {
            (self.enter_yielded(&outcomes, ty), &[outcomes.finished])
        };
        let some = self.option(option, Some(value));
        self.arrive(join, some);
        for &block in empty {
            self.b.enter(block);
            let none = self.option(option, None);
            self.arrive(join, none);
        }
        self.close_join(join)
    }

    pub fn next(&mut self, option: Ty, coroutine: &Val) -> Val {
        self.check_needs_no_value(coroutine);
        self.advance(option, coroutine, None)
    }

    pub fn send(&mut self, option: Ty, generator: &Val, value: &Val) -> Val {
        let unstarted = self.is(Phase::Unstarted, generator.parts[0]);
        let started = self.b.cmp_const(IntCmp::Eq, unstarted, 0);
        self.require(started, abi::error::NOT_STARTED);
        let mut sent = value.parts.clone();
        if self.unit.travels_in_cell(value.ty, MAX_SENT_WORDS) {
            sent = self.hand_over(value.view(), MAX_SENT_WORDS);
            self.push_release([self.cell_count(value.ty, sent[0])]);
        }
        self.advance(option, generator, Some(&sent))
    }

    /// Waits on behalf of `child`, which this coroutine resumes by hand.
    pub fn wait_for(&mut self, child: Value) {
        self.b.effect(Op::Hold(true), &[child]);
        let (_, destroyed) = self.b.attempt(Op::Wait, &[], &[], &[Type::I64]);
        self.b.effect(Op::Hold(false), &[child]);
        let resumed = self.b.block;
        let error = self.b.enter(destroyed)[0];
        self.b.effect(Op::Hold(false), &[child]);
        let (_, failed) = self.b.attempt(Op::Close, &[child], &[], &[Type::I64]);
        self.unwind_in(self.b.block, Target::Destroy, |_| error);
        self.propagate_in(failed, Target::Destroy);
        self.b.block = resumed;
    }

    pub fn for_loop(
        &mut self,
        id: ExprId,
        label: Label,
        pat: PatId,
        source: ExprId,
        body: ExprId,
    ) -> Val {
        let depth = self.stack.len();
        let generator = self.expr(source);
        let val = self.repeatedly(id, label, |this, end| {
            this.locate(this.function.exprs[source].span);
            let outcomes = this.resume(generator.parts[0], generator.ty, None);
            this.b.at(outcomes.finished).jump(end, &[]);
            let item = this.enter_yielded(&outcomes, generator.ty);
            this.bind_pattern(pat, item);
            this.expr(body);
        });
        self.close_scope(depth);
        val
    }

    pub fn with(&mut self, pat: PatId, source: ExprId, body: ExprId) -> Val {
        let depth = self.stack.len();
        let generator = self.expr(source);
        let handle = generator.parts[0];
        self.locate(self.function.exprs[source].span);
        let outcomes = self.resume(handle, generator.ty, None);
        self.raise_fixed_in(outcomes.finished, abi::error::WITH_NEVER_YIELDED);
        self.push(Action::With(handle, source));
        let item = self.enter_yielded(&outcomes, generator.ty);
        self.bind_pattern(pat, item);
        let val = self.expr(body);
        self.close_keeping(depth, val)
    }

    /// Runs the generator of a `with` to its end.
    pub fn finish_with(&mut self, handle: Value, source: ExprId) {
        let coroj_lang::tree::Expr { ty, span, .. } = self.function.exprs[source];
        self.locate(span);
        let outcomes = self.resume(handle, ty, None);
        let wire = self.b.enter(outcomes.yielded);
        self.b.body.blocks[outcomes.yielded].cold = true;
        let counts = self.wire_counts(self.unit.coroutine_ty(ty).yields, &wire, MAX_YIELDED_WORDS);
        self.release_counts(&counts);
        self.invoke(Op::Close, &[handle], &[]);
        self.raise_fixed_in(self.b.block, abi::error::WITH_YIELDED_TWICE);
        self.b.enter(outcomes.finished);
    }
}
