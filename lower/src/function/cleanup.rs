//! The cleanup stack: what must be released or run when control leaves the current point.
//!
//! Each entry remembers the block that undoes it and everything below it on the way to a target, so
//! every edge to that target shares one chain of blocks, and code grows with entries plus edges.
//! Unwinding blocks take the error and the position it came from as parameters.

use coroj_ir::{Block, Counted, Op, Type, Value, Var, abi};
use coroj_lang::tree::{ExprId, GlobalId, Label};
use smallvec::SmallVec;

use super::Lowerer;

pub type Counts = SmallVec<[(Value, Counted); 2]>;

const UNWINDING: [Type; 2] = [Type::I64; 2];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Return,
    Break(Label),
    Continue(Label),
    /// The nearest `catch`, or else the caller.
    Error,
    /// Out of the function, past every `catch`.
    Destroy,
}

#[derive(Clone)]
pub enum Action {
    Release(Counts),
    ReleaseVars(SmallVec<[(Var, Counted); 2]>),
    /// The value on its way to a `break` or `return`, which only a failing cleanup abandons.
    Pending(SmallVec<[(Var, Counted); 2]>),
    ReleaseGlobal(GlobalId),
    Defer(ExprId),
    /// The generator of a `with`, and the expression it came from.
    With(Value, ExprId),
    /// Errors stop here, and go to this unwinding block.
    Catch(Block),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct EntryId(u32);

#[derive(Clone)]
pub struct Entry {
    id: EntryId,
    action: Action,
    exits: SmallVec<[(Target, Block); 2]>,
    /// Whether an error from here up can go anywhere that destruction does not.
    diverts_errors: bool,
    /// A variable or `defer` of the top level, which outlives the program's tasks.
    outlives_tasks: bool,
}

impl Lowerer<'_, '_> {
    pub fn push(&mut self, action: Action) -> EntryId {
        self.entries_made += 1;
        let id = EntryId(self.entries_made);
        let diverts_errors = matches!(action, Action::Catch(_))
            || self.stack.last().is_some_and(|top| top.diverts_errors);
        self.stack.push(Entry {
            id,
            action,
            exits: SmallVec::new(),
            diverts_errors,
            outlives_tasks: false,
        });
        id
    }

    pub fn push_release(&mut self, counts: impl IntoIterator<Item = (Value, Counted)>) -> EntryId {
        self.push(Action::Release(counts.into_iter().collect()))
    }

    /// Removes a temporary's entry, handing its counts to the caller.
    pub fn remove_entry(&mut self, id: EntryId) -> Counts {
        let index =
            self.stack.iter().rposition(|entry| entry.id == id).expect("a temporary is moved once");
        self.forget_exits(index);
        match self.stack.remove(index).action {
            Action::Release(counts) => counts,
            _ => unreachable!("a temporary's entry releases it"),
        }
    }

    fn forget_exits(&mut self, from: usize) {
        self.stack[from..].iter_mut().for_each(|entry| entry.exits.clear());
    }

    /// Marks the entries from `from` up as the top level's own.
    pub fn outlive_tasks(&mut self, from: usize) {
        self.forget_exits(from);
        for entry in &mut self.stack[from..] {
            (entry.outlives_tasks, entry.diverts_errors) = (true, true);
        }
    }

    /// Runs and pops every entry above `depth`.
    pub fn close_scope(&mut self, depth: usize) {
        self.close_beneath(depth, self.stack.len());
    }

    /// Runs and removes the entries in `depth..kept`. Those above stay, and are released if one of
    /// these fails.
    pub fn close_beneath(&mut self, depth: usize, kept: usize) {
        if depth == kept {
            return;
        }
        let staying = self.stack.len() - kept;
        if staying > 0 {
            let diverts_errors = depth > 0 && self.stack[depth - 1].diverts_errors;
            self.stack[depth..].rotate_right(staying);
            self.stack[depth..depth + staying]
                .iter_mut()
                .for_each(|entry| entry.diverts_errors = diverts_errors);
            self.forget_exits(depth);
        }
        while self.stack.len() > depth + staying
            && let Some(entry) = self.stack.pop()
        {
            self.run(&entry.action);
        }
    }

    /// Undoes an entry, which is no longer on the stack, when nothing has failed.
    fn run(&mut self, action: &Action) {
        match *action {
            Action::Defer(body) => self.deferred(body),
            Action::With(generator, source) => self.finish_with(generator, source),
            Action::Pending(_) | Action::Catch(_) => {}
            _ => {
                if self.release_entry(action) {
                    self.settle();
                }
            }
        }
    }

    fn deferred(&mut self, body: ExprId) {
        let outer = std::mem::replace(&mut self.defer_depth, self.stack.len());
        self.statement(body);
        self.defer_depth = outer;
    }

    /// A caught error may have come from the cleanup on the way to a `break` or `return`.
    pub fn abandon_pending_values(&mut self) {
        for index in self.defer_depth..self.stack.len() {
            if let Action::Pending(vars) = &self.stack[index].action {
                for &(var, counted) in vars {
                    let value = self.b.take(var);
                    self.b.release(counted, value);
                }
            }
        }
    }

    /// Returns whether that may have run a `defer`.
    fn release_entry(&mut self, action: &Action) -> bool {
        let counts = match action {
            Action::Release(counts) => counts.clone(),
            Action::ReleaseVars(vars) | Action::Pending(vars) => {
                vars.iter().map(|&(var, counted)| (self.b.get(var), counted)).collect()
            }
            Action::ReleaseGlobal(global) => self.take_global(*global),
            _ => return false,
        };
        self.release_counts(&counts)
    }

    /// Returns whether that may have run a `defer`.
    pub fn release_counts(&mut self, counts: &[(Value, Counted)]) -> bool {
        counts.iter().for_each(|&(value, counted)| self.b.release(counted, value));
        counts.iter().any(|(_, counted)| !counted.inert)
    }

    /// Raises the error of a `defer` that a release has just run, if there was one. As any `defer`
    /// could have run here, those of garbage cycles may too.
    pub fn settle(&mut self) {
        if self.unit.has_failing_releases {
            let (_, unsettled) = self.b.attempt(Op::Settle, &[], &[], &[]);
            let settled = self.b.block(&[]);
            self.b.jump(settled, &[]);
            self.b.enter(unsettled);
            self.call_builtin("settle", &[], &[]);
            self.b.jump(settled, &[]);
            self.b.enter(settled);
        }
    }

    /// Fills `block` with code that makes an error and unwinds with it; lowering goes on where it was.
    pub fn raise_in(&mut self, block: Block, error: impl FnOnce(&mut Self) -> Value) {
        self.unwind_in(block, Target::Error, error);
    }

    pub fn raise_fixed_in(&mut self, block: Block, code: u64) {
        self.raise_in(block, |this| this.b.word(code));
    }

    /// For a block whose parameter is the error.
    pub fn propagate_in(&mut self, block: Block, target: Target) {
        self.unwind_in(block, target, |this| this.b.body.blocks[block].params[0]);
    }

    pub fn unwind_in(
        &mut self,
        block: Block,
        target: Target,
        error: impl FnOnce(&mut Self) -> Value,
    ) {
        let resumed = std::mem::replace(&mut self.b.block, block);
        self.b.body.blocks[block].cold = true;
        let error = error(self);
        let site = self.b.word(self.b.site.0.into());
        let chain = self.exit(target);
        self.b.jump(chain, &[error, site]);
        self.b.block = resumed;
    }

    /// Continues only if `condition` holds, and otherwise raises one of the fixed errors.
    pub fn require(&mut self, condition: Value, code: u64) {
        let failed = self.b.expect(condition);
        self.raise_fixed_in(failed, code);
    }

    pub fn poll(&mut self) {
        let (_, stopped) = self.b.attempt(Op::Poll { optional: true }, &[], &[], &[]);
        self.raise_fixed_in(stopped, abi::error::HALTED);
    }

    pub fn unwinding_block(&mut self) -> Block {
        self.b.cold_block(&UNWINDING)
    }

    /// The block that undoes the stack as far as `target`, and then goes there.
    pub fn exit(&mut self, target: Target) -> Block {
        let (block, site) = (self.b.block, self.b.site);
        let floor = self.destinations.get(&target).map_or(0, |destination| destination.depth);
        // Walk down to what exists, then build upwards, so that a tall stack needs no recursion.
        let (mut target, mut missing) = (target, Vec::new());
        let mut depth = self.stack.len();
        let mut next = loop {
            if depth == floor {
                break self
                    .destinations
                    .get(&target)
                    .map(|to| to.block)
                    .unwrap_or_else(|| self.failure_block());
            }
            let entry = &self.stack[depth - 1];
            if target == Target::Error && !entry.diverts_errors {
                target = Target::Destroy;
            }
            if let Some(&(_, known)) = entry.exits.iter().find(|&&(to, _)| to == target) {
                break known;
            }
            match (&entry.action, target) {
                (&Action::Catch(handler), Target::Error) => break handler,
                (_, Target::Error) if entry.outlives_tasks => {
                    missing.push((depth, target));
                    target = Target::Destroy;
                }
                _ => {
                    missing.push((depth, target));
                    depth -= 1;
                }
            }
        };
        for (depth, target) in missing.into_iter().rev() {
            next = self.exit_step(depth - 1, target, next);
            self.stack[depth - 1].exits.push((target, next));
        }
        (self.b.block, self.b.site) = (block, site);
        next
    }

    /// A block that undoes the entry at `index` and goes on to `next`.
    fn exit_step(&mut self, index: usize, target: Target, next: Block) -> Block {
        let Entry { ref action, outlives_tasks, .. } = self.stack[index];
        let (action, cancels_tasks) = (action.clone(), outlives_tasks && target == Target::Error);
        let is_empty = matches!(&action, Action::Catch(_))
            || matches!(&action, Action::Release(counts) if counts.is_empty());
        if is_empty && !cancels_tasks {
            return next;
        }
        if !matches!(target, Target::Error | Target::Destroy) {
            let start = self.b.block(&[]);
            self.b.enter(start);
            self.beneath(index, |this| this.run(&action));
            self.b.jump(next, &[]);
            return start;
        }
        let start = self.unwinding_block();
        let params = self.b.enter(start);
        let (error, site) = (params[0], params[1]);
        match action {
            _ if cancels_tasks => {
                let (_, failed) = self.b.attempt(
                    Op::Builtin(coroj_ir::Builtin::named("cancel_other_tasks")),
                    &[],
                    &[],
                    &[Type::I64],
                );
                self.replace_error_in(failed, error, site, next);
            }
            Action::With(generator, _) => {
                let (_, failed) = self.b.attempt(Op::Close, &[generator], &[], &[Type::I64]);
                self.replace_error_in(failed, error, site, next);
            }
            Action::Defer(body) => {
                let (_, stopping) = self.b.attempt(Op::Poll { optional: false }, &[], &[], &[]);
                let running = std::mem::replace(&mut self.b.block, stopping);
                self.b.jump(next, &[error, site]);
                let error = self.b.at(running).builtin("take_postponed", &[error])[0];
                let failed = self.unwinding_block();
                self.beneath(index, |this| {
                    this.push(Action::Catch(failed));
                    this.deferred(body);
                    this.stack.pop();
                });
                // Its line goes into the trace at once, so destruction need not carry a position.
                let (resumed, replacing) = (self.b.block, self.b.cold_block(&[Type::I64]));
                let raised = self.b.enter(failed);
                let traced = self.b.value(Op::Trace, &raised, Type::I64);
                self.b.jump(replacing, &[traced]);
                let nowhere = self.b.at(resumed).word(0);
                self.replace_error_in(replacing, error, nowhere, next);
                self.b.jump(next, &[error, site]);
                return start;
            }
            _ => drop(self.release_entry(&action)),
        }
        self.b.jump(next, &[error, site]);
        start
    }

    /// Fills `block`, whose first parameter is a new error, to unwind with that in place of `earlier`.
    fn replace_error_in(&mut self, block: Block, earlier: Value, site: Value, next: Block) {
        let resumed = self.b.block;
        let later = self.b.enter(block)[0];
        let error = self.b.builtin("replace_error", &[earlier, later])[0];
        self.b.jump(next, &[error, site]);
        self.b.block = resumed;
    }

    /// Lowers code that runs once the entries from `index` up are gone.
    fn beneath(&mut self, index: usize, lower: impl FnOnce(&mut Self)) {
        let above = self.stack.split_off(index);
        lower(self);
        self.stack.extend(above);
    }

    fn failure_block(&mut self) -> Block {
        if let Some(block) = self.failure {
            return block;
        }
        let block = self.unwinding_block();
        let params = self.b.enter(block);
        let error = if self.function.user {
            self.b.value(Op::Trace, &params, Type::I64)
        } else {
            params[0]
        };
        self.b.terminate(Op::Fail, &[error], &[]);
        *self.failure.insert(block)
    }
}
