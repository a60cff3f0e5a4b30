//! Blocks, statements, branches, loops and `try`.

use coroj_ir::{Block, Counted, Op, Type, Value};
use coroj_lang::tree::{ExprId, ExprKind, Label, PatId, Stmt, Ty};

use super::Lowerer;
use super::cleanup::{Action, Target};
use super::place::Vars;
use super::value::{Hold, Val};

/// Where a `break`, `continue` or `return` goes once the stack is down to `depth`. Many of them
/// share the cleanup on the way, so the value travels in variables.
#[derive(Clone)]
pub struct Destination {
    pub block: Block,
    pub depth: usize,
    vars: Vars,
}

/// Where the branches of an expression meet, each bringing its value.
#[derive(Clone, Copy)]
pub struct Join {
    ty: Ty,
    block: Block,
    /// The height of the cleanup stack before the branches.
    depth: usize,
}

impl Lowerer<'_, '_> {
    pub fn open_join(&mut self, ty: Ty) -> Join {
        let params = self.unit.wire_types(ty, usize::MAX);
        Join { ty, block: self.b.block(&params), depth: self.stack.len() }
    }

    /// Ends a branch: releases what it left on the stack, and takes its value to the join.
    pub fn arrive(&mut self, join: Join, val: Val) {
        let val = if val.ty == join.ty { val } else { self.impossible(join.ty) };
        let val = self.close_keeping(join.depth, val);
        let wire = self.hand_over(val, usize::MAX);
        self.close_scope(join.depth);
        self.b.jump(join.block, &wire);
    }

    pub fn close_join(&mut self, join: Join) -> Val {
        let wire = self.b.enter(join.block);
        self.receive(join.ty, wire, usize::MAX)
    }

    /// Closes the scope above `depth`, which `val` outlives.
    pub fn close_keeping(&mut self, depth: usize, val: Val) -> Val {
        if self.stack.len() == depth {
            return val;
        }
        let val = self.adopt(val);
        let kept = self.stack.len() - usize::from(val.hold != Hold::Lasting);
        self.close_beneath(depth, kept);
        val
    }

    fn open_destination(&mut self, target: Target, ty: Option<Ty>) -> Destination {
        let types = ty.map_or(Vec::new(), |ty| self.unit.wire_types(ty, usize::MAX));
        let vars: Vars = types.into_iter().map(|ty| self.b.body.add_var(ty)).collect();
        let counted =
            Counted { nullable: true, inert: ty.is_none_or(|ty| self.unit.layouts.is_inert(ty)) };
        let references: Vars =
            vars.iter().copied().filter(|&var| self.b.body.vars[var].0 == Type::Ref).collect();
        references.iter().for_each(|&var| self.b.set_const(var, 0));
        self.push(Action::Pending(references.into_iter().map(|var| (var, counted)).collect()));
        let destination = Destination { block: self.b.block(&[]), depth: self.stack.len(), vars };
        self.destinations.insert(target, destination.clone());
        destination
    }

    /// Continues at the destination, with the value that was brought there.
    fn close_destination(&mut self, destination: Destination, ty: Ty) -> Val {
        self.stack.pop();
        self.b.enter(destination.block);
        let wire = self.b.get_all(&destination.vars);
        self.receive(ty, wire, usize::MAX)
    }

    pub fn open_return(&mut self, ty: Ty) {
        let (destination, resumed) =
            (self.open_destination(Target::Return, Some(ty)), self.b.block);
        let results = self.b.at(destination.block).get_all(&destination.vars);
        self.b.terminate(Op::Return, &results, &[]);
        self.b.block = resumed;
    }

    /// Ends the current block by going to `target`.
    pub fn leave(&mut self, target: Target, val: Option<Val>) {
        if let Some(val) = val {
            let wire = self.hand_over(val, usize::MAX);
            self.b.set_all(&self.destinations[&target].vars, &wire);
        }
        let chain = self.exit(target);
        self.b.jump(chain, &[]);
    }

    pub fn return_value(&mut self, value: Option<ExprId>) {
        let value = value.map(|value| self.expr(value));
        self.leave(Target::Return, value);
    }

    /// Evaluates an expression for its effects, and releases its temporaries.
    pub fn statement(&mut self, expr: ExprId) {
        let depth = self.stack.len();
        self.expr(expr);
        self.close_scope(depth);
    }

    /// Evaluates a `bool`, and releases its temporaries.
    pub fn condition(&mut self, expr: ExprId) -> Value {
        let depth = self.stack.len();
        let value = self.scalar(expr);
        self.close_scope(depth);
        value
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let { pat, value, otherwise } => {
                let mismatch = self.test_and_bind(pat, value, otherwise.is_some());
                if let Some(otherwise) = otherwise {
                    let resumed = std::mem::replace(&mut self.b.block, mismatch.block);
                    let bindings = self.stack.split_off(mismatch.depth);
                    self.statement(otherwise);
                    self.stack.extend(bindings);
                    self.b.block = resumed;
                }
            }
            Stmt::Declare(var) => self.declare(var),
            Stmt::Defer(body) => drop(self.push(Action::Defer(body))),
            Stmt::Expr(expr) => self.statement(expr),
        }
    }

    pub fn block(
        &mut self,
        ty: Ty,
        label: Option<Label>,
        stmts: &[Stmt],
        tail: Option<ExprId>,
    ) -> Val {
        let destination =
            label.map(|label| (label, self.open_destination(Target::Break(label), Some(ty))));
        let depth = self.stack.len();
        stmts.iter().for_each(|stmt| self.stmt(stmt));
        let val = match tail {
            Some(tail) => self.expr(tail),
            None => self.impossible(ty),
        };
        let val = self.close_keeping(depth, val);
        let Some((label, destination)) = destination else { return val };
        self.leave(Target::Break(label), Some(val));
        self.stack.truncate(depth);
        self.close_destination(destination, ty)
    }

    /// The program ends when its tasks have, and only then does the top level unwind.
    pub fn top_level(&mut self) {
        let ExprKind::Block { ref stmts, tail, .. } = self.function.exprs[self.function.body].kind
        else {
            unreachable!("the top level is a block")
        };
        for stmt in stmts.iter().chain(&tail.map(Stmt::Expr)) {
            let depth = self.stack.len();
            self.stmt(stmt);
            if self.unit.has_tasks {
                self.outlive_tasks(depth);
            }
        }
        if self.unit.has_tasks {
            self.b.site = Default::default();
            self.b.builtin("park_until_idle", &[]);
            self.suspend(Op::Wait, &[], &[]);
            self.call_builtin("cancel_other_tasks", &[], &[]);
        }
        if self.unit.has_failing_releases && !self.set_globals.is_empty() {
            self.call_builtin("collect_leftovers", &[], &[]);
        }
        self.leave(Target::Return, None);
    }

    /// An `if` or `if let`, with any `else if`s after it.
    pub fn conditional(&mut self, first: ExprId) -> Val {
        let ty = self.function.exprs[first].ty;
        let join = self.open_join(ty);
        let mut next = Some(first);
        let last = loop {
            let Some(id) = next else { break self.impossible(ty) };
            let (failed, then, otherwise) = match self.function.exprs[id].kind {
                ExprKind::If { condition, then, otherwise } => {
                    let holds = self.condition(condition);
                    (self.b.branch(holds), then, otherwise)
                }
                ExprKind::IfLet { pat, value, then, otherwise } => {
                    (self.test_and_bind(pat, value, true).block, then, otherwise)
                }
                _ => break self.expr(id),
            };
            let val = self.expr(then);
            self.arrive(join, val);
            self.b.enter(failed);
            next = otherwise;
        };
        self.arrive(join, last);
        self.close_join(join)
    }

    /// Lowers a loop. `round` lowers its body, and is given the block that ends the loop.
    pub fn repeatedly(
        &mut self,
        id: ExprId,
        label: Label,
        round: impl FnOnce(&mut Self, Block),
    ) -> Val {
        let ty = self.function.exprs[id].ty;
        let end = self.open_destination(Target::Break(label), Some(ty));
        let latch = self.open_destination(Target::Continue(label), None);
        let header = self.b.block(&[]);
        self.b.jump(header, &[]);
        self.b.enter(header);
        round(self, end.block);
        self.close_scope(latch.depth);
        self.b.jump(latch.block, &[]);
        self.stack.pop();
        self.b.enter(latch.block);
        self.locate(self.function.exprs[id].span);
        self.poll();
        self.b.jump(header, &[]);
        self.close_destination(end, ty)
    }

    pub fn endless_loop(&mut self, id: ExprId, label: Label, body: ExprId) -> Val {
        self.repeatedly(id, label, |this, _| drop(this.expr(body)))
    }

    pub fn try_catch(&mut self, ty: Ty, body: ExprId, message: PatId, handler: ExprId) -> Val {
        let (join, caught) = (self.open_join(ty), self.unwinding_block());
        self.push(Action::Catch(caught));
        let val = self.expr(body);
        self.arrive(join, val);

        let unwinding = self.b.enter(caught);
        self.abandon_pending_values();
        let catch = Op::Builtin(coroj_ir::Builtin::named("catch_error"));
        let (text, uncatchable) =
            self.b.attempt(catch, &unwinding[..1], &[Type::Ref], &[Type::I64]);
        let (resumed, error) = (self.b.block, self.b.enter(uncatchable)[0]);
        let chain = self.exit(Target::Error);
        self.b.jump(chain, &[error, unwinding[1]]);
        self.b.block = resumed;
        let text = self.temporary(self.function.pats[message].ty, text);
        self.bind_pattern(message, text);
        let val = self.expr(handler);
        self.arrive(join, val);
        self.close_join(join)
    }
}
