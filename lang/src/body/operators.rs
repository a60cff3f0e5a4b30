//! Operators, casts and `?`.
//!
//! Whether a type supports an operator is an obligation, because the type of an operand may only
//! be decided by a later use.

use coroj_parser::ast::{self, Literal};

use super::Body;
use super::finish::{Deferred, Obligation};
use crate::tree::{Arm, BinaryOp, ExprId, ExprKind, UnaryOp};
use crate::types::{Class, Head, IntType, Type};

/// Something that only some types can be used for.
#[derive(Clone, Copy)]
pub enum Operation {
    Unary(ast::UnaryOp),
    Binary(ast::BinaryOp),
    /// Being the length of an array.
    Length,
}

/// The tree's operator for `op`. It has forms of its own for `&&` and `||`.
pub fn tree_operator(op: ast::BinaryOp) -> BinaryOp {
    use ast::BinaryOp as Written;
    match op {
        Written::Add => BinaryOp::Add,
        Written::Sub => BinaryOp::Sub,
        Written::Mul => BinaryOp::Mul,
        Written::Div => BinaryOp::Div,
        Written::Rem => BinaryOp::Rem,
        Written::BitAnd | Written::And => BinaryOp::BitAnd,
        Written::BitOr | Written::Or => BinaryOp::BitOr,
        Written::BitXor => BinaryOp::BitXor,
        Written::Shl => BinaryOp::Shl,
        Written::Shr => BinaryOp::Shr,
        Written::Eq => BinaryOp::Eq,
        Written::Ne => BinaryOp::Ne,
        Written::Lt => BinaryOp::Lt,
        Written::Le => BinaryOp::Le,
        Written::Gt => BinaryOp::Gt,
        Written::Ge => BinaryOp::Ge,
    }
}

impl Body<'_> {
    pub(super) fn unary(&mut self, op: ast::UnaryOp, operand: ast::ExprId) -> ExprId {
        let operand = self.infer(operand);
        self.require_operation(Operation::Unary(op), self.ty(operand));
        let op = if op == ast::UnaryOp::Neg { UnaryOp::Neg } else { UnaryOp::Not };
        self.emit(ExprKind::Unary(op, operand), self.ty(operand))
    }

    pub(super) fn binary(
        &mut self,
        op: ast::BinaryOp,
        left: ast::ExprId,
        right: ast::ExprId,
    ) -> ExprId {
        use ast::BinaryOp::{And, Eq, Ge, Gt, Le, Lt, Ne, Or};
        match op {
            And | Or => {
                let left = self.check(left, Type::BOOL);
                let (right, _) = self.conditionally(|body| body.check(right, Type::BOOL));
                self.emit(
                    if op == And { ExprKind::And(left, right) } else { ExprKind::Or(left, right) },
                    Type::BOOL,
                )
            }
            Eq | Ne | Lt | Le | Gt | Ge => {
                let left = self.infer(left);
                let right = self.check(right, self.ty(left));
                self.defer(Deferred::Comparison(tree_operator(op), left, right), Type::BOOL)
            }
            _ => {
                let left = self.infer(left);
                match self.right_operand(op, self.ty(left), right) {
                    Some(right) => {
                        self.emit(ExprKind::Binary(tree_operator(op), left, right), self.ty(left))
                    }
                    None => self.invalid(),
                }
            }
        }
    }

    /// Checks the right side of an arithmetic operator, and that the operator suits both sides.
    pub(super) fn right_operand(
        &mut self,
        op: ast::BinaryOp,
        left: Type,
        right: ast::ExprId,
    ) -> Option<ExprId> {
        let right = self.infer(right);
        let found = self.ty(right);
        if matches!(op, ast::BinaryOp::Shl | ast::BinaryOp::Shr) {
            self.require_operation(Operation::Binary(op), found);
        } else if !self.cx.types.unify(left, found) {
            let message = format!(
                "`{}` cannot be used on `{}` and `{}`",
                op.as_str(),
                self.show(left),
                self.show(found)
            );
            // Converting the integer loses less than converting the float.
            let is_integer = matches!(self.head(left), Head::Int(_))
                || self.cx.types.class(left) == Some(Class::Integer);
            let is_float = matches!(self.head(found), Head::Float(_))
                || self.cx.types.class(found) == Some(Class::Float);
            let (wanted, other) =
                if is_float && is_integer { (found, left) } else { (left, found) };
            let hint =
                format!("for the `{}`: {}", self.show(other), self.conversion_hint(wanted, other));
            self.fail(message, hint);
            return None;
        }
        self.require_operation(Operation::Binary(op), left);
        Some(right)
    }

    fn require_operation(&mut self, operation: Operation, ty: Type) {
        self.default_to_int(ty);
        self.oblige(Obligation::Operation(operation, ty));
    }

    fn default_to_int(&mut self, ty: Type) {
        if self.cx.types.class(ty) == Some(Class::Any) {
            let operand = self.cx.types.fresh_of(Class::Operand);
            self.cx.types.unify(ty, operand);
        }
    }

    pub(super) fn check_operation(&mut self, operation: Operation, ty: Type) {
        use ast::BinaryOp::{Add, BitAnd, BitOr, BitXor, Shl, Shr};
        let ty = self.cx.types.settle(ty);
        let head = self.head(ty);
        let is_int = matches!(head, Head::Int(_));
        let (allowed, operands) = match operation {
            Operation::Unary(ast::UnaryOp::Neg) => (
                matches!(head, Head::Float(_) | Head::Int(IntType { signed: true, .. })),
                "signed integers and floats",
            ),
            Operation::Unary(ast::UnaryOp::Not) | Operation::Binary(BitAnd | BitOr | BitXor) => {
                (is_int || head == Head::Bool, "integers and `bool`s")
            }
            Operation::Binary(Shl | Shr) | Operation::Length => (is_int, "integers"),
            Operation::Binary(Add) => {
                (head.is_number() || head == Head::Str, "numbers and strings")
            }
            Operation::Binary(_) => (head.is_number(), "numbers"),
        };
        if allowed || self.cx.types.has_error(ty) {
            return;
        }
        let shown = self.show(ty);
        let message = match operation {
            Operation::Unary(op) => format!("`{}` cannot be used on `{shown}`", op.as_str()),
            Operation::Binary(op) => format!("`{}` cannot be used on `{shown}`", op.as_str()),
            Operation::Length => format!("the length of an array cannot be a `{shown}`"),
        };
        self.cx.error(
            self.at,
            message,
            format!("this works on {operands}; convert the value, or call a method"),
        );
    }

    pub(super) fn written_cast(&mut self, value: ast::ExprId, ty: ast::TypeId) -> ExprId {
        let target = self.written_type(ty);
        // As in Rust, a literal takes the type that lets it be cast.
        let source = match (&self.cx.ast[value].kind, self.cx.types.head(target)) {
            (ast::ExprKind::Literal(Literal::Int { suffix: None, .. }), Head::Char) => {
                self.cx.types.make(Head::Int(IntType::U8), &[])
            }
            (ast::ExprKind::Literal(Literal::Int { suffix: None, value }), _)
                if *value > i64::MAX.into() =>
            {
                Type::U64
            }
            _ => self.cx.types.fresh(),
        };
        let value = self.check(value, source);
        self.default_to_int(source);
        self.defer(Deferred::Cast(value), target)
    }

    pub(super) fn finish_cast(&mut self, value: ExprId, target: Type) -> ExprId {
        let source = self.cx.types.settle(self.ty(value));
        let hint = match (self.head(source), self.head(target)) {
            (Head::Error, _) | (_, Head::Error) => return self.invalid(),
            _ if source == target => return value,
            (from, to) if from.is_number() && to.is_number() => return self.cast(value, target),
            (Head::Bool | Head::Char, Head::Int(_)) | (Head::Int(IntType::U8), Head::Char) => {
                return self.cast(value, target);
            }
            (Head::Int(_), Head::Char) => "use `char::from_int(n)`, or cast to `u8` first",
            (Head::Bool | Head::Char, Head::Float(_)) => "cast to `int` first",
            (from, Head::Bool) if from.is_number() => "compare it with zero",
            (_, Head::Str) => "use `to_string()`",
            (Head::Str, _) => "use `parse_int()` or `parse_float()`",
            _ => "`as` converts numbers, `bool` and `char`; use `match` for anything else",
        };
        let message = format!("`{}` cannot be cast to `{}`", self.show(source), self.show(target));
        self.fail(message, hint)
    }

    /// `value?`
    pub(super) fn propagate(&mut self, value: ast::ExprId) -> ExprId {
        let value = self.infer(value);
        let ty = self.ty(value);
        if self.is_unknown(ty)
            && matches!(self.library_name(self.draft.returns), Some("Option" | "Result"))
        {
            let (head, arity) =
                (self.head(self.draft.returns), self.cx.types.args(self.draft.returns).len());
            let args = self.cx.types.fresh_list(arity);
            let like_result = self.cx.types.make(head, &args);
            self.cx.types.unify(ty, like_result);
        }
        let head = self.known_head(value);
        let (success, failure) = match self.library_name(ty) {
            Some("Option") => (1, 0),
            Some("Result") => (0, 1),
            _ if head == Head::Error => return self.invalid(),
            _ => {
                let message =
                    format!("`?` needs an `Option` or a `Result`, not `{}`", self.show(ty));
                return self.fail(message, "remove the `?`");
            }
        };
        let mut args = self.cx.types.args(ty).to_vec();
        let content = std::mem::replace(&mut args[0], self.cx.types.fresh());
        let passed_on = self.cx.types.make(head, &args);
        if self.may_return("`?`") && !self.cx.types.unify(self.draft.returns, passed_on) {
            let (passed_on, returns) = (self.show(passed_on), self.show(self.draft.returns));
            self.fail(
                format!("this `?` would return `{passed_on}` from a function that returns `{returns}`"),
                "change the function's result, or convert the value with `ok_or`, `map_err` or `match`",
            );
        }
        let local = self.temporary("value", content);
        let kept = Arm {
            pat: self.destructure(ty, success, &[local]),
            guard: None,
            body: self.read(local),
        };
        let errors: Vec<_> =
            args[1..].iter().map(|&error| self.temporary("error", error)).collect();
        let fields: Vec<ExprId> = errors.iter().map(|&error| self.read(error)).collect();
        let result = self.construct(passed_on, failure, &fields);
        let body = self.emit(ExprKind::Return(Some(result)), content);
        let returned = Arm { pat: self.destructure(ty, failure, &errors), guard: None, body };
        self.emit(ExprKind::Match(value, vec![kept, returned]), content)
    }
}
