//! Asserts what the documentation of the typed tree promises, of every program that a test accepts.

use std::collections::HashSet;

use coroj_lang::tree::*;

pub fn program(program: &Program) {
    for function in program.functions.values() {
        let mut verifier = Verifier {
            program,
            function,
            seen: HashSet::new(),
            bound: function.params.iter().chain(&function.captures).copied().collect(),
            labels: Vec::new(),
        };
        assert!(function.captures.iter().all(|&local| function.locals[local].captured));
        verifier.expect(function.body, verifier.returns());
    }
}

struct Verifier<'a> {
    program: &'a Program,
    function: &'a Function,
    seen: HashSet<ExprId>,
    bound: HashSet<LocalId>,
    /// The labels in scope, each with the type that `break` gives it.
    labels: Vec<(Label, Ty)>,
}

impl<'a> Verifier<'a> {
    fn kind(&self, ty: Ty) -> &'a TyKind {
        &self.program.types[ty]
    }

    fn coroutine(&self, ty: Ty) -> CoroutineTy {
        match self.kind(ty) {
            TyKind::Coroutine(coroutine) => *coroutine,
            other => panic!("{other:?} is not a coroutine"),
        }
    }

    fn returns(&self) -> Ty {
        let returns = self.function.returns;
        if self.function.is_coroutine { self.coroutine(returns).returns } else { returns }
    }

    fn fields(&self, ty: Ty, variant: u32) -> Vec<Ty> {
        match self.kind(ty) {
            TyKind::Tuple(parts) => parts.clone(),
            TyKind::Adt(adt) => {
                adt.variants[variant as usize].fields.iter().map(|field| field.ty).collect()
            }
            other => panic!("{other:?} has no fields"),
        }
    }

    fn item(&self, ty: Ty) -> Ty {
        match *self.kind(ty) {
            TyKind::List(item) | TyKind::Array(item, _) => item,
            ref other => panic!("{other:?} has no items"),
        }
    }

    fn is_scalar(&self, ty: Ty) -> bool {
        matches!(
            self.kind(ty),
            TyKind::Int { .. } | TyKind::Float { .. } | TyKind::Bool | TyKind::Char
        )
    }

    fn var(&self, var: Var) -> Ty {
        match var {
            Var::Global(global) => self.program.globals[global].ty,
            Var::Local(local) => {
                assert!(
                    self.bound.contains(&local),
                    "{local} is unbound in {}",
                    self.function.name
                );
                self.function.locals[local].ty
            }
        }
    }

    fn declare(&mut self, var: Var) -> Ty {
        if let Var::Local(local) = var {
            self.bound.insert(local);
        }
        self.var(var)
    }

    fn pat(&mut self, id: PatId, ty: Ty) {
        let pat = &self.function.pats[id];
        assert_eq!(pat.ty, ty);
        match &pat.kind {
            PatKind::Wildcard => {}
            PatKind::Bind(var, inner) => {
                assert_eq!(self.declare(*var), ty);
                inner.iter().for_each(|&inner| self.pat(inner, ty));
            }
            PatKind::Range(..) | PatKind::FloatRange(..) => assert!(self.is_scalar(ty)),
            PatKind::Str(_) => assert_eq!(*self.kind(ty), TyKind::Str),
            PatKind::Construct { variant, fields } => {
                let types = self.fields(ty, *variant);
                fields.iter().for_each(|&(at, field)| self.pat(field, types[at as usize]));
            }
            PatKind::Or(alternatives) => alternatives.iter().for_each(|&pat| self.pat(pat, ty)),
        }
    }

    fn expect(&mut self, id: ExprId, ty: Ty) {
        let found = self.expr(id);
        assert_eq!(found, ty, "{:?} in {}", self.function.exprs[id], self.function.name);
    }

    fn expect_kind(&mut self, id: ExprId, kind: TyKind) {
        let found = self.expr(id);
        assert_eq!(*self.kind(found), kind);
    }

    fn expect_or_unit(&mut self, id: Option<ExprId>, ty: Ty) {
        match id {
            Some(id) => self.expect(id, ty),
            None => assert_eq!(*self.kind(ty), TyKind::Tuple(Vec::new())),
        }
    }

    fn expect_all(&mut self, ids: &[ExprId], types: &[Ty]) {
        assert_eq!(ids.len(), types.len());
        ids.iter().zip(types).for_each(|(&id, &ty)| self.expect(id, ty));
    }

    fn params(function: &Function) -> Vec<Ty> {
        function.params.iter().map(|&param| function.locals[param].ty).collect()
    }

    fn labelled(&mut self, label: Option<Label>, ty: Ty, inside: impl FnOnce(&mut Self)) {
        let outer = self.labels.len();
        self.labels.extend(label.map(|label| (label, ty)));
        inside(self);
        self.labels.truncate(outer);
    }

    fn label(&self, label: Label) -> Ty {
        self.labels.iter().find(|entry| entry.0 == label).expect("the label is in scope").1
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let { pat, value, otherwise } => {
                let ty = self.expr(value);
                otherwise.iter().for_each(|&otherwise| _ = self.expr(otherwise));
                self.pat(pat, ty);
            }
            Stmt::Declare(var) => _ = self.declare(var),
            Stmt::Defer(expr) | Stmt::Expr(expr) => _ = self.expr(expr),
        }
    }

    fn expr(&mut self, id: ExprId) -> Ty {
        assert!(self.seen.insert(id), "{id} has two parents");
        let Expr { kind, ty, .. } = &self.function.exprs[id];
        stacker::maybe_grow(1 << 17, 1 << 22, || self.operands(kind, *ty));
        *ty
    }

    fn operands(&mut self, kind: &ExprKind, ty: Ty) {
        use BinaryOp::{Eq, Ge, Gt, Le, Lt, Ne, Shl, Shr};
        const INT: TyKind = TyKind::Int { bits: 64, signed: true };
        match *kind {
            ExprKind::Int(_) => {
                assert!(matches!(self.kind(ty), TyKind::Int { .. } | TyKind::Bool | TyKind::Char))
            }
            ExprKind::Float(_) => assert!(matches!(self.kind(ty), TyKind::Float { .. })),
            ExprKind::Str(_) => assert_eq!(*self.kind(ty), TyKind::Str),
            ExprKind::Var(var) => assert_eq!(self.var(var), ty),
            ExprKind::Func(id) => {
                let function = &self.program.functions[id];
                assert_eq!(*self.kind(ty), TyKind::Fn(Self::params(function), function.returns));
            }
            ExprKind::Closure(id, ref captures) => {
                let function = &self.program.functions[id];
                assert_eq!(captures.len(), function.captures.len());
                for (&outer, &inner) in captures.iter().zip(&function.captures) {
                    assert_eq!(self.var(Var::Local(outer)), function.locals[inner].ty);
                    let outer = &self.function.locals[outer];
                    assert!(outer.captured && outer.mutable == function.locals[inner].mutable);
                }
                if function.is_coroutine {
                    assert_eq!(function.returns, ty);
                } else {
                    assert_eq!(
                        *self.kind(ty),
                        TyKind::Fn(Self::params(function), function.returns)
                    );
                }
            }
            ExprKind::Construct { variant, ref fields } => {
                let types = self.fields(ty, variant);
                let positions: HashSet<u32> = fields.iter().map(|field| field.0).collect();
                assert!(positions.len() == types.len() && fields.len() == types.len());
                fields.iter().for_each(|&(at, field)| self.expect(field, types[at as usize]));
            }
            ExprKind::Sequence(ref items) => {
                items.iter().for_each(|&item| self.expect(item, self.item(ty)))
            }
            ExprKind::Repeat { count, item } => {
                self.expect_kind(count, INT);
                self.expect(item, self.item(ty));
            }
            ExprKind::Field(base, at) => {
                let base = self.expr(base);
                assert_eq!(self.fields(base, 0)[at as usize], ty);
            }
            ExprKind::Index(base, index) => {
                let base = self.expr(base);
                assert_eq!(self.item(base), ty);
                self.expect_kind(index, INT);
            }
            ExprKind::Unary(_, operand) => self.expect(operand, ty),
            ExprKind::Binary(Shl | Shr, left, right) => {
                self.expect(left, ty);
                self.expr(right);
            }
            ExprKind::Binary(Eq | Ne | Lt | Le | Gt | Ge, left, right) => {
                let operand = self.expr(left);
                assert!(self.is_scalar(operand) && *self.kind(ty) == TyKind::Bool);
                self.expect(right, operand);
            }
            ExprKind::Binary(_, left, right)
            | ExprKind::And(left, right)
            | ExprKind::Or(left, right) => {
                self.expect_all(&[left, right], &[ty, ty]);
            }
            ExprKind::Cast(value) => {
                let source = self.expr(value);
                assert!(self.is_scalar(source) && self.is_scalar(ty));
            }
            ExprKind::Assign { place, op, value } => {
                let kind = &self.function.exprs[place].kind;
                assert!(matches!(
                    kind,
                    ExprKind::Var(_) | ExprKind::Field(..) | ExprKind::Index(..)
                ));
                let (place, value) = (self.expr(place), self.expr(value));
                assert!(place == value || matches!(op, Some(Shl | Shr)));
            }
            ExprKind::Call(id, ref args) => {
                let function = &self.program.functions[id];
                self.expect_all(args, &Self::params(function));
                assert_eq!(function.returns, ty);
            }
            ExprKind::CallValue(callee, ref args) => {
                let callee = self.expr(callee);
                let params = args.iter().map(|&arg| self.expr(arg)).collect();
                assert_eq!(*self.kind(callee), TyKind::Fn(params, ty));
            }
            ExprKind::Intrinsic(_, ref args) => args.iter().for_each(|&arg| _ = self.expr(arg)),
            ExprKind::Block { label, ref stmts, tail } => self.labelled(label, ty, |this| {
                stmts.iter().for_each(|stmt| this.stmt(stmt));
                tail.iter().for_each(|&tail| this.expect(tail, ty));
            }),
            ExprKind::If { condition, then, otherwise } => {
                self.expect_kind(condition, TyKind::Bool);
                self.expect(then, ty);
                self.expect_or_unit(otherwise, ty);
            }
            ExprKind::IfLet { pat, value, then, otherwise } => {
                let value = self.expr(value);
                self.expect_or_unit(otherwise, ty);
                self.pat(pat, value);
                self.expect(then, ty);
            }
            ExprKind::Match(value, ref arms) => {
                let value = self.expr(value);
                for arm in arms {
                    self.pat(arm.pat, value);
                    arm.guard.iter().for_each(|&guard| self.expect_kind(guard, TyKind::Bool));
                    self.expect(arm.body, ty);
                }
            }
            ExprKind::Loop(label, body) => {
                self.labelled(Some(label), ty, |this| _ = this.expr(body))
            }
            ExprKind::For { label, pat, source, body } => {
                self.consume(pat, source);
                self.labelled(Some(label), ty, |this| this.expect(body, ty));
            }
            ExprKind::With { pat, source, body } => {
                self.consume(pat, source);
                self.expect(body, ty);
            }
            ExprKind::Break(label, value) => self.expect_or_unit(value, self.label(label)),
            ExprKind::Continue(label) => _ = self.label(label),
            ExprKind::Return(value) => self.expect_or_unit(value, self.returns()),
            ExprKind::Try { body, message, handler } => {
                self.expect(body, ty);
                self.pat(message, self.function.pats[message].ty);
                self.expect(handler, ty);
            }
            ExprKind::Yield(value) => {
                let own = self.coroutine(self.function.returns);
                self.expect(value, own.yields);
                assert_eq!(own.takes, ty);
            }
            ExprKind::YieldFrom(source) => {
                let source = self.expr(source);
                let (own, source) = (self.coroutine(self.function.returns), self.coroutine(source));
                assert_eq!((source.yields, source.returns), (own.yields, ty));
            }
            ExprKind::Await(future) => {
                let future = self.expr(future);
                let future = self.coroutine(future);
                assert!(self.function.is_coroutine);
                assert_eq!((future.kind, future.returns), (CoroutineKind::Future, ty));
            }
        }
    }

    /// `pat` takes the items of the generator `source`.
    fn consume(&mut self, pat: PatId, source: ExprId) {
        let source = self.expr(source);
        let source = self.coroutine(source);
        assert_eq!(source.kind, CoroutineKind::Gen);
        self.expect_or_unit(None, source.takes);
        self.pat(pat, source.yields);
    }
}
