//! Statements, blocks, branches and loops, and whether the code after them can run.

use coroj_parser::Span;
use coroj_parser::ast::{self, Branch, ExprKind as Syntax, Ident, Name, PatternId, StmtKind};

use super::Body;
use super::exhaustive::Site;
use super::finish::Obligation;
use crate::tree::{Arm, ExprId, ExprKind, Label, PatId, Stmt, Var};
use crate::types::{Head, Type};

/// Something that `break` can leave.
pub struct Target {
    label: Label,
    name: Option<Name>,
    is_loop: bool,
    /// What `break` takes, unless this is a `while` or a `for`.
    value: Option<Type>,
    is_left: bool,
}

/// One operand of a condition.
#[derive(Clone, Copy)]
pub enum Test {
    Bool(ExprId),
    Let(PatId, ExprId),
}

impl Body<'_> {
    /// Checks code that may not run. Also says whether its end is out of reach.
    pub(super) fn conditionally<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> (R, bool) {
        let before = self.diverges;
        let result = work(self);
        (result, std::mem::replace(&mut self.diverges, before))
    }

    pub(super) fn statement(&mut self, stmt: ast::Stmt, out: &mut Vec<Stmt>) {
        self.at_span(stmt.span, |body| match stmt.kind {
            StmtKind::Item(_) => {}
            StmtKind::Let { pattern, ty, value, otherwise } => {
                let ty = body.type_or_fresh(ty);
                match value {
                    Some(value) => out.push(body.let_value(pattern, ty, value, otherwise)),
                    None => body.let_empty(pattern, ty, out),
                }
            }
            StmtKind::Expr { expr, .. } => {
                let expr = body.infer(expr);
                body.oblige(Obligation::Discard(expr));
                out.push(Stmt::Expr(expr));
            }
            StmtKind::Defer(code) => {
                let floor = body.draft.defer_floor.replace(body.draft.targets.len());
                let (code, _) = body.conditionally(|body| body.check(code, Type::UNIT));
                body.draft.defer_floor = floor;
                out.push(Stmt::Defer(code));
            }
        });
    }

    fn let_value(
        &mut self,
        pattern: PatternId,
        ty: Type,
        value: ast::ExprId,
        otherwise: Option<ast::ExprId>,
    ) -> Stmt {
        let value = self.check(value, ty);
        let Some(otherwise) = otherwise else {
            return Stmt::Let {
                pat: self.bind_irrefutable(pattern, ty, Site::Let),
                value,
                otherwise: None,
            };
        };
        let faults = self.cx.reports.faults;
        let (otherwise, diverges) = self.conditionally(|body| body.infer(otherwise));
        if !diverges && faults == self.cx.reports.faults {
            let hint = "end it with `return`, `break`, `continue` or `panic(...)`";
            self.cx.error(
                self.span(otherwise),
                "the `else` of a `let` must not reach its end",
                hint,
            );
        }
        Stmt::Let { pat: self.bind(pattern, ty), value, otherwise: Some(otherwise) }
    }

    fn let_empty(&mut self, pattern: PatternId, ty: Type, out: &mut Vec<Stmt>) {
        let count = self.variables.count();
        self.bind_irrefutable(pattern, ty, Site::Let);
        for local in self.variables.since(count) {
            self.draft.locals[local].starts_empty = true;
            out.push(Stmt::Declare(Var::Local(local)));
        }
    }

    pub(super) fn written_block(
        &mut self,
        id: ast::ExprId,
        name: Option<Ident>,
        block: &ast::Block,
        expected: Type,
    ) -> ExprId {
        let outer_scope = self.env.scope;
        self.env.scope = self.cx.block_scope(id, block, outer_scope);
        let before = self.diverges;
        let label = name.map(|_| self.open_target(name, false, Some(expected)));
        let mut stmts = Vec::new();
        let tail = self.scoped(|body| {
            block.stmts.iter().for_each(|&stmt| body.statement(stmt, &mut stmts));
            block.tail.map(|tail| body.check(tail, expected))
        });
        self.env.scope = outer_scope;
        if tail.is_none() && !self.diverges {
            let span = block.stmts.last().map_or(self.at, |last| last.span);
            let is_reported = matches!(stmts.last(), Some(&Stmt::Expr(last)) if self.head(self.ty(last)) == Head::Error);
            if !self.cx.types.unify(expected, Type::UNIT) && !is_reported {
                self.require(span, expected, Type::UNIT);
            }
        }
        if label.is_some() && self.close_target() {
            self.diverges = before;
        }
        self.emit(ExprKind::Block { label, stmts, tail }, expected)
    }

    /// Checks a condition, and declares the variables of its `let`s.
    fn condition(&mut self, condition: ast::ExprId) -> Vec<Test> {
        let mut operands = Vec::new();
        let mut pending = vec![condition];
        while let Some(operand) = pending.pop() {
            match self.cx.ast[operand].kind {
                Syntax::Binary { op: ast::BinaryOp::And, left, right } => {
                    pending.extend([right, left])
                }
                _ => operands.push(operand),
            }
        }
        if !operands.iter().any(|&operand| matches!(self.cx.ast[operand].kind, Syntax::Let { .. }))
        {
            operands = vec![condition];
        }
        let first = self.operand_test(operands[0]);
        let rest = |body: &mut Self| {
            operands[1..].iter().map(|&operand| body.operand_test(operand)).collect()
        };
        [vec![first], self.conditionally(rest).0].concat()
    }

    fn operand_test(&mut self, operand: ast::ExprId) -> Test {
        match self.cx.ast[operand].kind {
            Syntax::Let { pattern, value } => {
                let value = self.infer(value);
                Test::Let(self.bind(pattern, self.ty(value)), value)
            }
            _ => Test::Bool(self.check(operand, Type::BOOL)),
        }
    }

    /// `then` if all of `tests` pass, and `otherwise` if not.
    pub(super) fn branch(
        &mut self,
        tests: &[Test],
        then: ExprId,
        otherwise: Option<ExprId>,
        ty: Type,
    ) -> ExprId {
        let kind = match *tests {
            [Test::Bool(condition)] => ExprKind::If { condition, then, otherwise },
            [Test::Let(pat, value)] => ExprKind::IfLet { pat, value, then, otherwise },
            _ => {
                let label = self.draft.new_label();
                let stmts = vec![Stmt::Expr(self.leave_if(tests, label, then))];
                ExprKind::Block { label: Some(label), stmts, tail: otherwise }
            }
        };
        self.emit(kind, ty)
    }

    /// Leaves the block `label` with `value` if all of `tests` pass.
    fn leave_if(&mut self, tests: &[Test], label: Label, value: ExprId) -> ExprId {
        let leave = self.emit(ExprKind::Break(label, Some(value)), Type::UNIT);
        tests.iter().rev().fold(leave, |then, &test| self.branch(&[test], then, None, Type::UNIT))
    }

    pub(super) fn if_chain(
        &mut self,
        branches: &[Branch],
        otherwise: Option<ast::ExprId>,
        mut expected: Type,
    ) -> ExprId {
        if otherwise.is_none() && !self.cx.types.unify(expected, Type::UNIT) {
            let message = format!(
                "expected `{}`, but an `if` without `else` has no value",
                self.show(expected)
            );
            self.fail(message, "add an `else` that gives one");
            expected = Type::ERROR;
        }
        let mut all_diverge = true;
        let mut checked = Vec::new();
        for branch in branches {
            self.scoped(|body| {
                let tests = body.condition(branch.condition);
                let (then, diverges) = body.conditionally(|body| body.check(branch.body, expected));
                all_diverge &= diverges;
                checked.push((tests, then));
            });
        }
        let otherwise = otherwise.map(|otherwise| self.check(otherwise, expected));
        self.diverges &= all_diverge;
        let chain = checked
            .iter()
            .rev()
            .fold(otherwise, |rest, (tests, then)| Some(self.branch(tests, *then, rest, expected)));
        chain.unwrap_or_else(|| self.invalid())
    }

    pub(super) fn match_arms(
        &mut self,
        value: ast::ExprId,
        written: &[ast::Arm],
        expected: Type,
    ) -> ExprId {
        let value = self.infer(value);
        let mut all_diverge = true;
        let mut exit = None;
        let mut arms = Vec::new();
        for &arm in written {
            let (arm, diverges) = self.conditionally(|body| {
                body.scoped(|body| body.arm(arm, body.ty(value), expected, &mut exit))
            });
            all_diverge &= diverges;
            arms.push(arm);
        }
        self.diverges |= all_diverge;
        let pats = arms.iter().filter(|arm| arm.guard.is_none()).map(|arm| arm.pat).collect();
        let head = Span { end: self.span(value).end, ..self.at };
        self.draft
            .obligations
            .push((head, Obligation::Exhaustive(Site::Match, self.ty(value), pats)));
        let tail = self.emit(ExprKind::Match(value, arms), expected);
        match exit {
            None => tail,
            label => {
                self.emit(ExprKind::Block { label, stmts: Vec::new(), tail: Some(tail) }, expected)
            }
        }
    }

    /// If the guard has a `let`, the body moves inside the guard, where it sees the variables, and
    /// leaves through `exit`, a block around the `match`.
    fn arm(&mut self, arm: ast::Arm, ty: Type, expected: Type, exit: &mut Option<Label>) -> Arm {
        let pat = self.bind(arm.pattern, ty);
        let tests = arm.guard.map(|guard| self.condition(guard)).unwrap_or_default();
        let body = self.check(arm.body, expected);
        match tests[..] {
            [] => Arm { pat, guard: None, body },
            [Test::Bool(guard)] => Arm { pat, guard: Some(guard), body },
            _ => {
                let label = *exit.get_or_insert_with(|| self.draft.new_label());
                let (attempt, failed) = (self.leave_if(&tests, label, body), self.bool(false));
                Arm {
                    pat,
                    guard: Some(self.sequence([attempt], Some(failed))),
                    body: self.unreachable(expected),
                }
            }
        }
    }

    pub(super) fn try_catch(
        &mut self,
        code: ast::ExprId,
        pattern: PatternId,
        handler: ast::ExprId,
        expected: Type,
    ) -> ExprId {
        let (body, diverges) = self.conditionally(|body| body.check(code, expected));
        let (message, handler) = self.scoped(|body| {
            (body.bind_irrefutable(pattern, Type::STR, Site::Other), body.check(handler, expected))
        });
        self.diverges &= diverges;
        self.emit(ExprKind::Try { body, message, handler }, expected)
    }

    fn open_target(&mut self, name: Option<Ident>, is_loop: bool, value: Option<Type>) -> Label {
        let label = self.draft.new_label();
        self.draft.targets.push(Target {
            label,
            name: name.map(|name| name.name),
            is_loop,
            value,
            is_left: false,
        });
        label
    }

    /// Returns whether anything breaks out of the innermost target.
    fn close_target(&mut self) -> bool {
        self.draft.targets.pop().is_some_and(|target| target.is_left)
    }

    /// Checks a round of a `while` or a `for`, which is a scope and may never run.
    pub(super) fn round<R>(
        &mut self,
        name: Option<Ident>,
        work: impl FnOnce(&mut Self, Label) -> R,
    ) -> R {
        let label = self.open_target(name, true, None);
        let (result, _) = self.conditionally(|body| body.scoped(|body| work(body, label)));
        self.close_target();
        result
    }

    /// A loop that runs `code` for as long as `tests` pass.
    pub(super) fn loop_while(&mut self, label: Label, tests: &[Test], code: ExprId) -> ExprId {
        let leave = self.emit(ExprKind::Break(label, None), Type::UNIT);
        let round = self.branch(tests, code, Some(leave), Type::UNIT);
        self.emit(ExprKind::Loop(label, round), Type::UNIT)
    }

    pub(super) fn plain_loop(
        &mut self,
        name: Option<Ident>,
        code: ast::ExprId,
        expected: Type,
    ) -> ExprId {
        let label = self.open_target(name, true, Some(expected));
        let (code, _) = self.conditionally(|body| body.check(code, Type::UNIT));
        self.diverges |= !self.close_target();
        self.emit(ExprKind::Loop(label, code), expected)
    }

    pub(super) fn while_loop(
        &mut self,
        name: Option<Ident>,
        condition: ast::ExprId,
        code: ast::ExprId,
    ) -> ExprId {
        self.round(name, |body, label| {
            let tests = body.condition(condition);
            let code = body.check(code, Type::UNIT);
            body.loop_while(label, &tests, code)
        })
    }

    /// An expression that goes elsewhere, and so has whatever type is expected.
    pub(super) fn jump(&mut self, kind: ExprKind, expected: Type) -> ExprId {
        self.diverges = true;
        self.emit(kind, expected)
    }

    fn target(&mut self, keyword: &str, name: Option<Ident>) -> Option<&mut Target> {
        let position = self.draft.targets.iter().rposition(|target| match name {
            Some(name) => target.name == Some(name.name),
            None => target.is_loop,
        });
        let is_nested = self.enclosing.iter().any(|draft| !draft.targets.is_empty());
        let (message, hint) = match (position, name) {
            (Some(position), _) if position < self.draft.defer_floor.unwrap_or(0) => (
                format!("`{keyword}` cannot jump out of a `defer`"),
                "use `if` to skip the rest of the `defer`",
            ),
            (Some(position), _)
                if keyword == "continue" && !self.draft.targets[position].is_loop =>
            {
                (
                    "`continue` needs a loop, and this label is on a block".into(),
                    "write `break` to leave the block",
                )
            }
            (Some(position), _) => return Some(&mut self.draft.targets[position]),
            (None, _) if is_nested => (
                format!("`{keyword}` cannot jump out of a closure or an `async` block"),
                "`return` a value that tells the loop what to do",
            ),
            (None, Some(name)) => (
                format!("cannot find the label `{}`", self.cx.sources.snippet(name.span)),
                "write it before a loop around this, as in `'outer: for`",
            ),
            (None, None) => {
                (format!("`{keyword}` is not inside a loop"), "write `return` to leave a function")
            }
        };
        self.cx.error(self.at, message, hint);
        None
    }

    pub(super) fn break_out(
        &mut self,
        name: Option<Ident>,
        value: Option<ast::ExprId>,
        expected: Type,
    ) -> ExprId {
        let Some(target) = self.target("break", name) else {
            return self.check_strays(value.as_slice());
        };
        target.is_left = true;
        let (label, takes) = (target.label, target.value);
        match (value, takes) {
            (Some(_), None) => self.cx.error(
                self.at,
                "`break` cannot give a value to a `while` or a `for`",
                "use `loop`, or assign to a variable",
            ),
            (None, Some(ty)) => _ = self.require(self.at, ty, Type::UNIT),
            _ => {}
        }
        let value = value.map(|value| self.check(value, takes.unwrap_or(Type::ERROR)));
        self.jump(ExprKind::Break(label, value), expected)
    }

    pub(super) fn continue_loop(&mut self, name: Option<Ident>, expected: Type) -> ExprId {
        match self.target("continue", name).map(|target| target.label) {
            Some(label) => self.jump(ExprKind::Continue(label), expected),
            None => self.invalid(),
        }
    }
}
