//! A function under construction, and the ways to add to it.

use coroj_parser::Span;
use coroj_parser::ast::Name;
use cranelift_entity::{EntityRef, PrimaryMap};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::Body;
use super::control::Target;
use super::finish::{Deferred, Obligation};
use crate::tree::{Arm, BinaryOp, ExprId, ExprKind, Label, LocalId, PatId, PatKind, Stmt, Var};
use crate::types::{Head, Type};

/// The intrinsic that follows a call which never returns.
pub const UNREACHABLE: &str = "unreachable";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    TopLevel,
    Function,
    Constant,
    Closure,
    AsyncBlock,
    Derived,
}

pub struct Draft {
    pub role: Role,
    pub name: String,
    pub span: Span,
    pub params: Vec<LocalId>,
    /// Each captured local of the enclosing function, and the local that stands for it here.
    pub captures: IndexMap<LocalId, LocalId, FxBuildHasher>,
    /// What `return` takes.
    pub returns: Type,
    pub coroutine: Option<Type>,
    pub body: Option<ExprId>,
    pub locals: PrimaryMap<LocalId, Local>,
    pub exprs: Vec<Expr>,
    pub pats: PrimaryMap<PatId, Pat>,
    pub obligations: Vec<(Span, Obligation)>,
    /// The loops and labelled blocks around the point that has been reached.
    pub targets: Vec<Target>,
    /// Inside a `defer`, how many of the targets are outside it.
    pub defer_floor: Option<usize>,
    labels: u32,
}

#[derive(Clone)]
pub struct Local {
    pub name: Name,
    pub span: Span,
    pub ty: Type,
    pub mutable: bool,
    /// Declared without a value, so that it may be assigned once even if it is not `mut`.
    pub starts_empty: bool,
    pub captured: bool,
}

pub struct Expr {
    pub node: Node,
    pub ty: Type,
    pub span: Span,
}

pub enum Node {
    Ready(ExprKind),
    Deferred(Deferred),
}

pub struct Pat {
    pub kind: PatKind,
    pub ty: Type,
}

impl Draft {
    pub fn new(role: Role, name: String, span: Span) -> Draft {
        Draft {
            role,
            name,
            span,
            params: Vec::new(),
            captures: IndexMap::default(),
            returns: Type::UNIT,
            coroutine: None,
            body: None,
            locals: PrimaryMap::new(),
            exprs: Vec::new(),
            pats: PrimaryMap::new(),
            obligations: Vec::new(),
            targets: Vec::new(),
            defer_floor: None,
            labels: 0,
        }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label::from_u32(self.labels - 1)
    }

    pub fn expr(&self, id: ExprId) -> &Expr {
        &self.exprs[id.index()]
    }

    /// The kind of a node that is not deferred.
    pub fn kind(&self, id: ExprId) -> Option<&ExprKind> {
        match &self.expr(id).node {
            Node::Ready(kind) => Some(kind),
            Node::Deferred(_) => None,
        }
    }
}

impl Body<'_> {
    pub(super) fn ty(&self, id: ExprId) -> Type {
        self.draft.expr(id).ty
    }

    pub(super) fn span(&self, id: ExprId) -> Span {
        self.draft.expr(id).span
    }

    pub(super) fn emit(&mut self, kind: ExprKind, ty: Type) -> ExprId {
        self.push_node(Node::Ready(kind), ty)
    }

    pub(super) fn defer(&mut self, deferred: Deferred, ty: Type) -> ExprId {
        self.push_node(Node::Deferred(deferred), ty)
    }

    fn push_node(&mut self, node: Node, ty: Type) -> ExprId {
        self.draft.exprs.push(Expr { node, ty, span: self.at });
        ExprId::new(self.draft.exprs.len() - 1)
    }

    /// Moves `new` to where `old` is, so that whatever refers to `old` gets `new`.
    pub(super) fn replace(&mut self, old: ExprId, mut new: ExprId) {
        if new.index() + 1 != self.draft.exprs.len() {
            new = self.block(Vec::new(), Some(new));
        }
        self.draft.exprs.swap(old.index(), new.index());
        self.draft.exprs.pop();
    }

    pub(super) fn oblige(&mut self, obligation: Obligation) {
        self.draft.obligations.push((self.at, obligation));
    }

    /// A stand-in for an expression that has been reported.
    pub(super) fn invalid(&mut self) -> ExprId {
        self.cx.reports.faults += 1;
        self.construct(Type::ERROR, 0, &[])
    }

    pub(super) fn unit(&mut self) -> ExprId {
        self.construct(Type::UNIT, 0, &[])
    }

    pub(super) fn int(&mut self, value: i64, ty: Type) -> ExprId {
        self.emit(ExprKind::Int(value), ty)
    }

    pub(super) fn bool(&mut self, value: bool) -> ExprId {
        self.int(value.into(), Type::BOOL)
    }

    pub(super) fn string(&mut self, text: &str) -> ExprId {
        self.emit(ExprKind::Str(text.into()), Type::STR)
    }

    pub(super) fn construct(&mut self, ty: Type, variant: u32, fields: &[ExprId]) -> ExprId {
        self.emit(
            ExprKind::Construct { variant, fields: (0..).zip(fields.iter().copied()).collect() },
            ty,
        )
    }

    pub(super) fn cast(&mut self, value: ExprId, ty: Type) -> ExprId {
        if self.cx.types.settle(self.ty(value)) == ty {
            value
        } else {
            self.emit(ExprKind::Cast(value), ty)
        }
    }

    /// A comparison of two scalars.
    pub(super) fn test(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> ExprId {
        self.emit(ExprKind::Binary(op, left, right), Type::BOOL)
    }

    pub(super) fn block(&mut self, stmts: Vec<Stmt>, tail: Option<ExprId>) -> ExprId {
        let ty = tail.map_or(Type::UNIT, |tail| self.ty(tail));
        self.emit(ExprKind::Block { label: None, stmts, tail }, ty)
    }

    /// Evaluates each of `steps` for its effects, and then `tail`.
    pub(super) fn sequence(
        &mut self,
        steps: impl IntoIterator<Item = ExprId>,
        tail: Option<ExprId>,
    ) -> ExprId {
        self.block(steps.into_iter().map(Stmt::Expr).collect(), tail)
    }

    pub(super) fn unreachable(&mut self, ty: Type) -> ExprId {
        self.emit(ExprKind::Intrinsic(UNREACHABLE.into(), Vec::new()), ty)
    }

    /// A local that the source does not name.
    pub(super) fn temporary(&mut self, name: &str, ty: Type) -> LocalId {
        let name = self.cx.ast.intern(name);
        self.draft.locals.push(Local {
            name,
            span: self.at,
            ty,
            mutable: false,
            starts_empty: false,
            captured: false,
        })
    }

    pub(super) fn new_param(&mut self, name: &str, ty: Type) -> LocalId {
        let local = self.temporary(name, ty);
        self.draft.params.push(local);
        local
    }

    pub(super) fn read(&mut self, local: LocalId) -> ExprId {
        self.emit(ExprKind::Var(Var::Local(local)), self.draft.locals[local].ty)
    }

    pub(super) fn new_pat(&mut self, kind: PatKind, ty: Type) -> PatId {
        self.draft.pats.push(Pat { kind, ty })
    }

    pub(super) fn binding(&mut self, local: LocalId) -> PatId {
        self.new_pat(PatKind::Bind(Var::Local(local), None), self.draft.locals[local].ty)
    }

    /// A pattern for a tuple, struct or variant that binds its fields, in order, to `locals`.
    pub(super) fn destructure(&mut self, ty: Type, variant: u32, locals: &[LocalId]) -> PatId {
        let fields =
            (0..).zip(locals).map(|(position, &local)| (position, self.binding(local))).collect();
        self.new_pat(PatKind::Construct { variant, fields }, ty)
    }

    /// A `let` of a new temporary.
    pub(super) fn hold(&mut self, name: &str, value: ExprId) -> (Stmt, LocalId) {
        let local = self.temporary(name, self.ty(value));
        (Stmt::Let { pat: self.binding(local), value, otherwise: None }, local)
    }

    /// Evaluates `values` in order, and then what `rest` makes of their results.
    ///
    /// This is a `match` and not a run of `let`s, so that the temporaries of the values live as
    /// long as they would have in place.
    pub(super) fn with_values(
        &mut self,
        values: &[ExprId],
        rest: impl FnOnce(&mut Self, &[LocalId]) -> ExprId,
    ) -> ExprId {
        let locals: Vec<LocalId> =
            values.iter().map(|&value| self.temporary("operand", self.ty(value))).collect();
        let body = rest(self, &locals);
        let groups = values.chunks(GROUP).zip(locals.chunks(GROUP)).rev();
        groups.fold(body, |body, (values, locals)| {
            let (value, pat) = if let ([value], [local]) = (values, locals) {
                (*value, self.binding(*local))
            } else {
                let types: Vec<Type> = values.iter().map(|&value| self.ty(value)).collect();
                let ty = self.cx.types.make(Head::Tuple, &types);
                (self.construct(ty, 0, values), self.destructure(ty, 0, locals))
            };
            self.emit(ExprKind::Match(value, vec![Arm { pat, guard: None, body }]), self.ty(body))
        })
    }
}

/// How many values [`Body::with_values`] puts in one tuple, whose size is limited.
const GROUP: usize = 64;
