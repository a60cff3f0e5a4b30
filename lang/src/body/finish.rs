//! From a draft to a function of the tree, once inference has seen the whole body.

use coroj_parser::ast::Literal;
use cranelift_entity::EntityRef;

use super::draft::{Draft, Node, Role};
use super::exhaustive::Site;
use super::format::Piece;
use super::operators::Operation;
use super::patterns::Bounds;
use super::{Body, assigned};
use crate::constants::{Constant, Known};
use crate::items::DefId;
use crate::tree::{
    self, BinaryOp, CoroutineKind, ExprId, ExprKind, FuncId, Function, LocalId, PatId,
};
use crate::types::{Head, Type};

/// An expression whose form depends on types that may not be decided yet.
pub enum Deferred {
    Literal(Known),
    /// These three name a declaration, with its type arguments.
    Constant(DefId, Vec<Type>),
    Function(DefId, Vec<Type>),
    Call(DefId, Vec<Type>, Vec<ExprId>),
    /// The position of its draft in [`Body::closures`], and what it captures.
    Closure(usize, Vec<LocalId>),
    /// What `await` or `for` takes, as the kind of coroutine that it needs.
    Adapter(ExprId, CoroutineKind),
    Cast(ExprId),
    Comparison(BinaryOp, ExprId, ExprId),
    Format(Vec<Piece>),
    /// `map[key]`, which an assignment treats as a place.
    MapEntry(ExprId, ExprId),
}

/// A check that needs decided types.
pub enum Obligation {
    Operation(Operation, Type),
    Bounds(PatId, Bounds),
    Exhaustive(Site, Type, Vec<PatId>),
    Delegate {
        takes: Type,
        delegate_takes: Type,
    },
    /// The value of a statement is thrown away.
    Discard(ExprId),
}

impl From<&Literal> for Known {
    fn from(literal: &Literal) -> Known {
        match *literal {
            Literal::Int { value, .. } => Known::Int(value),
            Literal::Float { value, .. } => Known::Float(value),
            Literal::Bool(value) => Known::Int(value.into()),
            Literal::Char(value) => Known::Int(value as i128),
            Literal::Str(ref text) => Known::Str(text.to_string()),
        }
    }
}

impl Body<'_> {
    /// Completes the body and its closures, and queues the instances that they need.
    pub fn finish(mut self) -> Function {
        self.decide_postponed();
        let mut closures = Vec::new();
        for mut draft in std::mem::take(&mut self.closures) {
            std::mem::swap(&mut self.draft, &mut draft);
            let function = self.finish_draft(&closures);
            closures.push(self.cx.instances.functions.push(Some(function)));
            self.draft = draft;
        }
        self.finish_draft(&closures)
    }

    /// Reports what it can of a body that is not wanted in the tree.
    pub fn discard(mut self) {
        self.decide_postponed();
        self.meet_obligations();
        for draft in std::mem::take(&mut self.closures) {
            self.draft = draft;
            self.meet_obligations();
        }
    }

    fn finish_draft(&mut self, closures: &[FuncId]) -> Function {
        self.meet_obligations();
        // An expansion may add nodes, and may itself be deferred.
        let mut next = 0;
        while let Some(expr) = self.draft.exprs.get_mut(next) {
            match std::mem::replace(&mut expr.node, Node::Ready(ExprKind::Int(0))) {
                Node::Deferred(deferred) => {
                    let ty = self.cx.types.settle(expr.ty);
                    self.at = expr.span;
                    let expanded =
                        self.expand(deferred, ty, closures).unwrap_or_else(|| self.invalid());
                    self.replace(ExprId::new(next), expanded);
                }
                ready => {
                    expr.node = ready;
                    next += 1;
                }
            }
        }
        assigned::check(self.cx, &self.draft);
        self.export()
    }

    fn meet_obligations(&mut self) {
        for (span, obligation) in std::mem::take(&mut self.draft.obligations) {
            self.at = span;
            self.cx.check_type_limits(span);
            match obligation {
                _ if self.cx.reports.halted => return,
                Obligation::Operation(operation, ty) => self.check_operation(operation, ty),
                Obligation::Bounds(pat, bounds) => self.finish_bounds(pat, bounds),
                Obligation::Exhaustive(site, ty, pats) => self.check_exhaustive(site, ty, &pats),
                Obligation::Delegate { takes, delegate_takes } => {
                    self.check_delegate(takes, delegate_takes)
                }
                Obligation::Discard(value) => self.check_discard(value),
            }
        }
    }

    /// `None` after an error.
    fn expand(&mut self, deferred: Deferred, ty: Type, closures: &[FuncId]) -> Option<ExprId> {
        let kind = match deferred {
            _ if self.cx.reports.halted => return None,
            Deferred::Literal(value) => match self.fit_literal(value, ty)? {
                Known::Int(value) => ExprKind::Int(value as i64),
                Known::Float(value) => ExprKind::Float(value),
                Known::Str(text) => ExprKind::Str(text),
                Known::Construct(..) => return None,
            },
            Deferred::Constant(def, arguments) => {
                let arguments = self.settle_all(&arguments)?;
                match self.cx.constant(def, arguments, self.at) {
                    Constant::Literal(value) => {
                        return Some(self.defer(Deferred::Literal(value), ty));
                    }
                    Constant::Computed(function, _) => ExprKind::Call(function, Vec::new()),
                    Constant::Invalid => return None,
                }
            }
            Deferred::Function(def, arguments) => {
                let arguments = self.settle_all(&arguments)?;
                ExprKind::Func(self.cx.instance(def, arguments, self.at))
            }
            Deferred::Call(def, arguments, args) => {
                let arguments = self.settle_all(&arguments)?;
                return Some(self.finish_call(def, arguments, args, ty));
            }
            Deferred::Closure(index, captures) => ExprKind::Closure(closures[index], captures),
            Deferred::Adapter(operand, kind) => return Some(self.adapt_known(operand, kind)),
            Deferred::Cast(value) => return Some(self.finish_cast(value, ty)),
            Deferred::Comparison(op, left, right) => {
                return Some(self.finish_comparison(op, left, right));
            }
            Deferred::Format(pieces) => return Some(self.finish_format(pieces)),
            Deferred::MapEntry(map, key) => {
                return Some(self.with_values(&[map, key], |body, locals| {
                    body.map_entry(locals[0], locals[1])
                }));
            }
        };
        Some(self.emit(kind, ty))
    }

    /// Settles type arguments, unless one has an error: an instance for those would only repeat it.
    pub(super) fn settle_all(&mut self, types: &[Type]) -> Option<Vec<Type>> {
        let settled: Vec<Type> = types.iter().map(|&ty| self.cx.types.settle(ty)).collect();
        self.cx.check_type_limits(self.at);
        (!settled.iter().any(|&ty| self.cx.types.has_error(ty))).then_some(settled)
    }

    /// A literal as a value of the settled type `ty`, if it is in range.
    pub(super) fn fit_literal(&mut self, value: Known, ty: Type) -> Option<Known> {
        let (text, hint) = match (value, self.head(ty)) {
            (_, Head::Error) => return None,
            (Known::Int(value), Head::Int(int)) if !int.holds(value) => (
                format!("`{value}`"),
                format!(
                    "it holds {} to {}; use another type, or convert with `as`",
                    int.min(),
                    int.max()
                ),
            ),
            (Known::Float(value), Head::Float(bits)) => {
                let rounded = if bits == 32 { f64::from(value as f32) } else { value };
                if rounded.is_finite() {
                    return Some(Known::Float(rounded));
                }
                ("this number".into(), "write `1.0 / 0.0` for infinity".into())
            }
            (value, _) => return Some(value),
        };
        let message = format!("{text} is out of range for `{}`", self.show(ty));
        self.cx.error(self.at, message, hint);
        None
    }

    fn export(&mut self) -> Function {
        let span = self.draft.span;
        let draft =
            std::mem::replace(&mut self.draft, Draft::new(Role::Derived, String::new(), span));
        let cx = &mut *self.cx;
        let exprs = draft.exprs.into_iter().map(|expr| match expr.node {
            Node::Ready(kind) => {
                tree::Expr { kind, ty: cx.export(expr.ty, expr.span), span: expr.span }
            }
            Node::Deferred(_) => unreachable!("every node has been expanded"),
        });
        let exprs = exprs.collect();
        let locals = draft.locals.values().map(|local| tree::Local {
            name: cx.ast[local.name].into(),
            ty: cx.export(local.ty, local.span),
            mutable: local.mutable || local.starts_empty,
            captured: local.captured,
        });
        let locals = locals.collect();
        let pats = draft
            .pats
            .into_iter()
            .map(|(_, pat)| tree::Pat { kind: pat.kind, ty: cx.export(pat.ty, span) });
        let pats = pats.collect();
        Function {
            name: draft.name,
            span,
            user: !cx.items.in_prelude(self.env.scope),
            captures: draft.captures.into_values().collect(),
            params: draft.params,
            returns: cx.export(draft.coroutine.unwrap_or(draft.returns), span),
            is_coroutine: draft.coroutine.is_some(),
            body: draft.body.expect("a draft gets its body before it is finished"),
            locals,
            exprs,
            pats,
        }
    }
}
