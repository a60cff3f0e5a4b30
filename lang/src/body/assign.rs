//! Assignment: what is a place, tuples as targets, and entries of maps.

use coroj_parser::Diagnostic;
use coroj_parser::ast::{self, ExprKind as Syntax};

use super::Body;
use super::draft::Node;
use super::finish::Deferred;
use super::operators::tree_operator;
use crate::limits::with_stack;
use crate::tree::{BinaryOp, ExprId, ExprKind, LocalId, PatId, PatKind, Stmt, Var};
use crate::types::{Head, Type};

impl Body<'_> {
    pub(super) fn assign(
        &mut self,
        op: Option<ast::BinaryOp>,
        target: ast::ExprId,
        value: ast::ExprId,
    ) -> ExprId {
        if op.is_none() && matches!(self.cx.ast[target].kind, Syntax::Tuple(_) | Syntax::Wildcard) {
            let mut stmts = Vec::new();
            let pat = self.assignment_pattern(target, &mut stmts);
            let value = self.check(value, self.draft.pats[pat].ty);
            stmts.insert(0, Stmt::Let { pat, value, otherwise: None });
            return self.block(stmts, None);
        }
        let place = self.infer(target);
        let value = match op {
            None => Some(self.check(value, self.ty(place))),
            Some(op) => self.right_operand(op, self.ty(place), value),
        };
        let value = value.unwrap_or_else(|| self.invalid());
        self.store(place, op.map(tree_operator), value)
    }

    /// A pattern that takes a value apart as `target` does. Adds the assignments of the parts.
    fn assignment_pattern(&mut self, target: ast::ExprId, stmts: &mut Vec<Stmt>) -> PatId {
        match self.cx.ast[target].kind.clone() {
            Syntax::Wildcard => {
                let ty = self.cx.types.fresh();
                self.new_pat(PatKind::Wildcard, ty)
            }
            Syntax::Tuple(parts) => {
                let pats: Vec<PatId> = parts
                    .iter()
                    .map(|&part| with_stack(|| self.assignment_pattern(part, stmts)))
                    .collect();
                let types: Vec<Type> = pats.iter().map(|&pat| self.draft.pats[pat].ty).collect();
                let ty = self.cx.types.make(Head::Tuple, &types);
                self.new_pat(
                    PatKind::Construct { variant: 0, fields: (0..).zip(pats).collect() },
                    ty,
                )
            }
            _ => {
                let place = self.infer(target);
                let local = self.temporary("part", self.ty(place));
                let value = self.read(local);
                stmts.push(Stmt::Expr(
                    self.at_span(self.span(place), |body| body.store(place, None, value)),
                ));
                self.binding(local)
            }
        }
    }

    fn store(&mut self, place: ExprId, op: Option<BinaryOp>, value: ExprId) -> ExprId {
        // An element of an array is part of the place that holds the array.
        let mut root = place;
        let mut indexes = Vec::new();
        while let Some(&ExprKind::Index(base, index)) = self.draft.kind(root)
            && matches!(self.head(self.ty(base)), Head::Array(_))
        {
            indexes.push((index, self.ty(root)));
            root = base;
        }
        indexes.reverse();
        match self.draft.expr(root).node {
            Node::Deferred(Deferred::MapEntry(map, key)) => {
                let store = if op.is_none() && root == place {
                    self.library_method(map, "__set", &[key, value])
                } else {
                    self.update_entry(map, key, &indexes, op, value)
                };
                self.replace(root, store);
                root
            }
            _ => {
                self.require_assignable(root, root == place && op.is_none());
                self.emit(ExprKind::Assign { place, op, value }, Type::UNIT)
            }
        }
    }

    /// `map[key][index]... op= value`. The key is looked up last, as the value may change the map.
    fn update_entry(
        &mut self,
        map: ExprId,
        key: ExprId,
        indexes: &[(ExprId, Type)],
        op: Option<BinaryOp>,
        value: ExprId,
    ) -> ExprId {
        let operands: Vec<ExprId> = [map, key]
            .into_iter()
            .chain(indexes.iter().map(|index| index.0))
            .chain([value])
            .collect();
        self.with_values(&operands, |body, locals| {
            let mut place = body.map_entry(locals[0], locals[1]);
            for (&local, &(_, ty)) in locals[2..].iter().zip(indexes) {
                let index = body.read(local);
                place = body.emit(ExprKind::Index(place, index), ty);
            }
            let value = body.read(locals[locals.len() - 1]);
            body.emit(ExprKind::Assign { place, op, value }, Type::UNIT)
        })
    }

    /// `map.__values[map.__slot(key)]`
    pub(super) fn map_entry(&mut self, map: LocalId, key: LocalId) -> ExprId {
        let [holder, receiver, key] = [map, map, key].map(|local| self.read(local));
        let name = self.cx.ast.intern("__values");
        let Some(values) = self.as_prelude(|body| body.try_field(holder, name)) else {
            return self.invalid();
        };
        let slot = self.library_method(receiver, "__slot", &[key]);
        let ty = self.cx.types.args(self.ty(holder))[1];
        self.emit(ExprKind::Index(values, slot), ty)
    }

    /// `overwrites` says that the whole place gets a value without being read.
    fn require_assignable(&mut self, place: ExprId, overwrites: bool) {
        let span = self.span(place);
        let (name, declared_at) = match self.draft.kind(place) {
            Some(ExprKind::Index(..)) => return,
            Some(&ExprKind::Field(base, position)) => {
                return self.require_mutable_field(place, base, position);
            }
            Some(&ExprKind::Var(Var::Local(id))) => {
                let local = &self.draft.locals[id];
                if local.mutable || (local.starts_empty && overwrites && !self.is_capture(id)) {
                    return;
                }
                (self.text(local.name), Some(local.span))
            }
            Some(&ExprKind::Var(Var::Global(id))) => match &self.cx.top_level.globals[id] {
                global if global.mutable => return,
                global => (global.name.as_str(), None),
            },
            _ => {
                if self.head(self.ty(place)) != Head::Error {
                    let hint = "assign to a variable, a `mut` field, or an element of a list, array or map";
                    self.cx.error(span, "this cannot be assigned to", hint);
                }
                return;
            }
        };
        let mut diagnostic =
            Diagnostic::new(span, format!("cannot assign to `{name}`, which is not `mut`"))
                .with_hint(format!("declare it as `mut {name}`"));
        if let Some(declared_at) = declared_at {
            diagnostic = diagnostic.with_label(declared_at, "it is declared here");
        }
        self.cx.report(diagnostic);
    }

    fn require_mutable_field(&mut self, place: ExprId, base: ExprId, position: u32) {
        let span = self.span(place);
        let Head::Adt(adt) = self.head(self.ty(base)) else {
            return self.cx.error(
                span,
                "a field of a tuple cannot be assigned to",
                "assign a whole new tuple",
            );
        };
        let variants = self.cx.variants(adt);
        let field = &variants[0].fields[position as usize];
        if !field.mutable {
            let (name, owner) = (self.text(field.name.name), self.cx.adt_name(adt));
            let diagnostic = Diagnostic::new(span, format!("cannot assign to the field `{name}` of `{owner}`, which is not `mut`"))
                .with_label(field.name.span, "it is declared here")
                .with_hint(format!("declare it as a `mut` field, which makes `{owner}` shared, or assign a whole new `{owner}`"));
            self.cx.report(diagnostic);
        }
    }
}
