//! What `yield from` and `await` become, from the side of the frame that delegates.

use coroj_ir::abi::{self, phase, status};
use coroj_ir::edit::{Builder, Copier};
use coroj_ir::{
    Block, CoroutineKind, Counted, FuncId, Inst, IntCmp, Limit, Op, Protocol, Type, Value, Values,
};

use super::Emitter;
use crate::chain::{self, CHILD, LINK, STATE, resume_signature};
use crate::handles;

impl Emitter<'_> {
    /// Runs the child on the native stack, and links it to this frame only if it suspends.
    pub(super) fn delegate(
        &mut self,
        b: &mut Builder,
        copier: &mut Copier,
        block: Block,
        term: &Inst,
        child: &Protocol,
    ) {
        let fresh = self.coroutine.states[self.coroutine.state_at[block]].fresh_child;
        let suspended = b.block(&[&[Type::I64, Type::Ptr], &child.yielded[..]].concat());
        if let Some(start) = fresh.and_then(|child| self.all[&child].start) {
            let creation = b.body.blocks[b.block].insts.pop().expect("the child is created last");
            let outcome = b.inst(
                Op::Call(start),
                &creation.args,
                &self.module.decls[start].signature.results,
            );
            let (on_suspend, results) = outcome.split_at(2 + child.yielded.len());
            let has_returned = b.cmp_const(IntCmp::Eq, outcome[0], status::RETURNED as i64);
            let (other, returned) = (b.branch(has_returned), copier.block(b.body, term.targets[0]));
            b.jump(returned, results);
            let is_suspended = chain::is_suspended(b.at(other), outcome[0]);
            let (has_failed, failed) =
                (b.expect(is_suspended), copier.block(b.body, term.targets[1]));
            b.jump(suspended, on_suspend);
            b.at(has_failed).jump(failed, &outcome[..1]);
        } else {
            let (handle, call) = (term.args[0], b.block(&[]));
            let (_, stack_is_low) = b.attempt(Op::CheckStack(Limit::Delegation), &[], &[], &[]);
            b.jump(call, &[]);
            self.link_without_running(b.at(stack_is_low), child, handle, suspended, call);
            let nothing: Values = child.sent.iter().map(|&ty| b.body.undef(ty)).collect();
            let outcome = match fresh {
                Some(fresh) => {
                    let args = [&[handle], &nothing[..]].concat();
                    b.at(call).inst(
                        Op::Call(self.all[&fresh].resumer(0)),
                        &args,
                        &resume_signature(child).results,
                    )
                }
                None => handles::dispatch(b.at(call), self.module, child, handle, &nothing),
            };
            let is_suspended = chain::is_suspended(b, outcome[0]);
            let finished = b.branch(is_suspended);
            b.jump(suspended, &[&[outcome[0], handle], &outcome[1..]].concat());
            self.child_finished(b.at(finished), copier, term, child, fresh, handle, outcome[0]);
        }

        let params = b.enter(suspended);
        let frame = self.frame_for(b, block);
        let innermost = chain::link(b, frame, params[1]);
        self.save(b, copier, block, frame);
        b.store(LINK, frame, innermost);
        b.store(CHILD, frame, params[1]);
        self.return_to_resumer(b, params[0], frame, &params[2..]);
    }

    /// A child that cannot be resumed goes to `call` after all, to be told why.
    fn link_without_running(
        &self,
        b: &mut Builder,
        child: &Protocol,
        handle: Value,
        suspended: Block,
        call: Block,
    ) {
        let state = b.load(STATE, handle);
        let current = b.binary_const(Op::And, state, phase::MASK.into());
        let (unresumable, resumable) = b.switch(
            current,
            [phase::SUSPENDED, phase::DELEGATING, phase::UNSTARTED].map(i64::from),
        );
        b.at(unresumable).jump(call, &[]);
        let mut args = Values::from_slice(&[b.word(status::AGAIN), handle]);
        args.extend(child.yielded.iter().map(|&ty| b.body.undef(ty)));
        resumable.into_iter().for_each(|block| b.at(block).jump(suspended, &args));
    }

    /// Takes the result or the error of a child that is not suspended, and lets the child go.
    #[expect(clippy::too_many_arguments, reason = "each is one fact about the delegation")]
    pub(super) fn child_finished(
        &self,
        b: &mut Builder,
        copier: &mut Copier,
        term: &Inst,
        child: &Protocol,
        fresh: Option<FuncId>,
        handle: Value,
        outcome: Value,
    ) {
        let has_returned = b.cmp_const(IntCmp::Eq, outcome, status::RETURNED as i64);
        let has_failed = b.expect(has_returned);
        let results = if let Some(fresh) = fresh {
            let results = handles::load_results(b, child, handle);
            self.free(b, &self.all[&fresh], handle);
            results
        } else {
            let results = handles::result(b, child, handle, child.kind == CoroutineKind::Future);
            // What it still holds, the results hold too.
            b.release(Counted { nullable: false, inert: true }, handle);
            results
        };
        let [returned, failed] = [0, 1].map(|edge| copier.block(b.body, term.targets[edge]));
        b.jump(returned, &results);

        let had_ended = b.at(has_failed).cmp_const(IntCmp::Eq, outcome, status::ENDED as i64);
        let ended = b.word(abi::error::ENDED);
        let error = b.value(Op::Select, &[had_ended, ended, outcome], Type::I64);
        b.release(Counted::HANDLE, handle);
        b.jump(failed, &[error]);
    }
}
