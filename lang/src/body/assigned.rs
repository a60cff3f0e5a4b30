//! Definite assignment: a variable declared without a value is assigned before it is read, and
//! only once unless it is `mut`.

use coroj_parser::Span;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::draft::{Draft, UNREACHABLE};
use crate::checker::Checker;
use crate::limits::with_stack;
use crate::tree::{self, Arm, ExprId, ExprKind, Label, LocalId, Stmt, Var};

/// What may be true of each tracked variable, by its slot. Both sets are empty at a point that
/// cannot be reached, so that joining two paths is a union.
#[derive(Clone, Default)]
struct Flow {
    is_reachable: bool,
    maybe_empty: FixedBitSet,
    maybe_assigned: FixedBitSet,
}

impl Flow {
    fn join(&mut self, other: Flow) {
        self.is_reachable |= other.is_reachable;
        self.maybe_empty.union_with(&other.maybe_empty);
        self.maybe_assigned.union_with(&other.maybe_assigned);
    }
}

struct Walk<'a> {
    cx: &'a mut Checker,
    draft: &'a Draft,
    flow: Flow,
    /// The tracked variables in scope, by slot, each with where it was last assigned.
    tracked: Vec<(LocalId, Span)>,
    slots: FxHashMap<LocalId, usize>,
    breaks: FxHashMap<Label, Flow>,
    continues: FxHashMap<Label, Flow>,
    /// What has been assigned in the innermost `try`, on any path.
    assigned_in_try: FixedBitSet,
}

pub fn check(cx: &mut Checker, draft: &Draft) {
    if let Some(body) = draft.body.filter(|_| draft.locals.values().any(|local| local.starts_empty))
    {
        let mut walk = Walk {
            cx,
            draft,
            flow: Flow { is_reachable: true, ..Flow::default() },
            tracked: Vec::new(),
            slots: FxHashMap::default(),
            breaks: FxHashMap::default(),
            continues: FxHashMap::default(),
            assigned_in_try: FixedBitSet::new(),
        };
        walk.expr(body);
    }
}

impl Walk<'_> {
    fn exprs(&mut self, ids: impl IntoIterator<Item = ExprId>) {
        ids.into_iter().for_each(|id| self.expr(id));
    }

    fn expr(&mut self, id: ExprId) {
        if let Some(kind) = self.draft.kind(id) {
            with_stack(|| self.kind(kind, self.draft.expr(id).span));
        }
    }

    fn kind(&mut self, kind: &ExprKind, span: Span) {
        use ExprKind::*;
        match *kind {
            Int(_) | Float(_) | Str(_) | Func(_) | Var(tree::Var::Global(_)) => {}
            Var(tree::Var::Local(local)) => self.read(local, span),
            Closure(_, ref captures) => captures.iter().for_each(|&local| self.read(local, span)),
            Construct { ref fields, .. } => self.exprs(fields.iter().map(|field| field.1)),
            Intrinsic(ref name, _) if name == UNREACHABLE => self.flow = Flow::default(),
            Sequence(ref operands) | Call(_, ref operands) | Intrinsic(_, ref operands) => {
                self.exprs(operands.iter().copied())
            }
            CallValue(callee, ref args) => {
                self.exprs([callee].into_iter().chain(args.iter().copied()))
            }
            Field(operand, _)
            | Unary(_, operand)
            | Cast(operand)
            | Yield(operand)
            | YieldFrom(operand)
            | Await(operand) => self.expr(operand),
            Index(first, second)
            | Binary(_, first, second)
            | With { source: first, body: second, .. } => self.exprs([first, second]),
            And(left, right) | Or(left, right) => self.branch(left, right, None),
            If { condition: test, then, otherwise }
            | IfLet { value: test, then, otherwise, .. } => self.branch(test, then, otherwise),
            Assign { place, op, value } => self.assignment(place, op.is_some(), value),
            Block { label, ref stmts, tail } => self.block(label, stmts, tail),
            Match(value, ref arms) => self.arms(value, arms),
            Loop(label, body) => self.rounds(Some(label), body),
            Repeat { count, item } => self.optional_rounds(None, count, item),
            For { label, source, body, .. } => self.optional_rounds(Some(label), source, body),
            Break(label, value) => {
                self.exprs(value);
                self.breaks.entry(label).or_default().join(std::mem::take(&mut self.flow));
            }
            Continue(label) => {
                self.continues.entry(label).or_default().join(std::mem::take(&mut self.flow))
            }
            Return(value) => {
                self.exprs(value);
                self.flow = Flow::default();
            }
            Try { body, handler, .. } => self.try_catch(body, handler),
        }
    }

    fn read(&mut self, local: LocalId, span: Span) {
        if let Some(&slot) = self.slots.get(&local)
            && self.flow.maybe_empty.contains(slot)
        {
            self.flow.maybe_empty.remove(slot);
            let message = format!(
                "`{}` may not have a value yet",
                &self.cx.ast[self.draft.locals[local].name]
            );
            self.cx.error(
                span,
                message,
                "give it one in its `let`, or assign to it on every path to here",
            );
        }
    }

    fn assignment(&mut self, place: ExprId, reads: bool, value: ExprId) {
        let slot = match self.draft.kind(place) {
            Some(ExprKind::Var(Var::Local(local))) if !reads => self.slots.get(local).copied(),
            _ => None,
        };
        let Some(slot) = slot else {
            return self.exprs([place, value]);
        };
        self.expr(value);
        self.tracked[slot].1 = self.draft.expr(place).span;
        if self.flow.maybe_assigned.contains(slot) {
            self.assigned_again(slot);
        }
        if self.flow.is_reachable {
            self.flow.maybe_empty.grow(slot + 1);
            self.flow.maybe_empty.remove(slot);
            self.flow.maybe_assigned.grow_and_insert(slot);
            self.assigned_in_try.grow_and_insert(slot);
        }
    }

    fn assigned_again(&mut self, slot: usize) {
        let (local, span) = self.tracked[slot];
        let local = &self.draft.locals[local];
        if !local.mutable {
            let name = &self.cx.ast[local.name];
            let message = format!("`{name}` is not `mut`, and may already have a value here");
            self.cx.error(span, message, format!("declare it as `mut {name}`"));
        }
    }

    fn block(&mut self, label: Option<Label>, stmts: &[Stmt], tail: Option<ExprId>) {
        let outer = self.tracked.len();
        for stmt in stmts {
            match *stmt {
                Stmt::Expr(value) | Stmt::Let { value, otherwise: None, .. } => self.expr(value),
                Stmt::Let { value, otherwise: Some(otherwise), .. } => {
                    self.branch(value, otherwise, None)
                }
                // It can run at any point from here on, or not before the next read.
                Stmt::Defer(code) => self.either(code, None),
                Stmt::Declare(Var::Local(local)) => self.declare(local),
                Stmt::Declare(Var::Global(_)) => {}
            }
        }
        self.exprs(tail);
        self.arrive(label);
        for (local, _) in self.tracked.drain(outer..) {
            self.slots.remove(&local);
        }
    }

    fn declare(&mut self, local: LocalId) {
        let slot = self.tracked.len();
        self.tracked.push((local, self.draft.locals[local].span));
        self.slots.insert(local, slot);
        // The slot may have been that of a variable whose block has ended.
        for set in [&mut self.flow.maybe_empty, &mut self.flow.maybe_assigned] {
            set.grow(slot + 1);
            set.remove(slot);
        }
        self.flow.maybe_empty.set(slot, self.flow.is_reachable);
    }

    /// Joins the paths that break out of `label`.
    fn arrive(&mut self, label: Option<Label>) {
        self.flow.join(label.and_then(|label| self.breaks.remove(&label)).unwrap_or_default());
    }

    fn branch(&mut self, test: ExprId, then: ExprId, otherwise: Option<ExprId>) {
        self.expr(test);
        self.either(then, otherwise);
    }

    fn either(&mut self, first: ExprId, second: Option<ExprId>) {
        let before = self.flow.clone();
        self.expr(first);
        let after_first = std::mem::replace(&mut self.flow, before);
        self.exprs(second);
        self.flow.join(after_first);
    }

    fn arms(&mut self, value: ExprId, arms: &[Arm]) {
        self.expr(value);
        let mut unmatched = std::mem::take(&mut self.flow);
        let mut after = Flow::default();
        for arm in arms {
            self.flow = unmatched.clone();
            self.exprs(arm.guard);
            unmatched.join(self.flow.clone());
            self.expr(arm.body);
            after.join(std::mem::take(&mut self.flow));
        }
        self.flow = after;
    }

    /// One pass is enough: a later round starts with no more variables empty than the first.
    fn rounds(&mut self, label: Option<Label>, body: ExprId) {
        let before = self.flow.maybe_assigned.clone();
        self.expr(body);
        let mut again = std::mem::take(&mut self.flow);
        again.join(label.and_then(|label| self.continues.remove(&label)).unwrap_or_default());
        let outer = self.tracked.len();
        for slot in again.maybe_assigned.difference(&before).filter(|&slot| slot < outer) {
            self.assigned_again(slot);
        }
        self.arrive(label);
    }

    fn optional_rounds(&mut self, label: Option<Label>, first: ExprId, body: ExprId) {
        self.expr(first);
        let skipped = self.flow.clone();
        self.rounds(label, body);
        self.flow.join(skipped);
    }

    fn try_catch(&mut self, body: ExprId, handler: ExprId) {
        let before = self.flow.clone();
        let outer = std::mem::take(&mut self.assigned_in_try);
        self.expr(body);
        let after_body = std::mem::replace(&mut self.flow, before);
        self.flow.maybe_assigned.union_with(&self.assigned_in_try);
        self.assigned_in_try.union_with(&outer);
        self.expr(handler);
        self.flow.join(after_body);
    }
}
