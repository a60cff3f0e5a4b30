//! Expressions: what each kind is lowered by.

use coroj_ir::{Op, Static, Type, Value, Values};
use coroj_lang::tree::{self, BinaryOp, ExprId, ExprKind, Stmt, TyKind};

use super::Lowerer;
use super::cleanup::Target;
use super::value::{Hold, Val};
use crate::unit::Role;
use crate::with_stack;

impl Lowerer<'_, '_> {
    /// Its temporaries stay on the cleanup stack, for the enclosing statement to release.
    pub fn expr(&mut self, id: ExprId) -> Val {
        let ty = self.function.exprs[id].ty;
        let val = with_stack(|| self.expr_kind(id));
        if val.ty == ty { val } else { self.impossible(ty) }
    }

    /// An expression that has exactly one part.
    pub fn scalar(&mut self, id: ExprId) -> Value {
        let val = self.expr(id);
        // Only an expression that never finishes can have a type that does not fit.
        val.parts.first().copied().unwrap_or_else(|| self.b.body.undef(Type::I64))
    }

    fn expr_kind(&mut self, id: ExprId) -> Val {
        let tree::Expr { ref kind, ty, span } = self.function.exprs[id];
        match *kind {
            ExprKind::Int(n) => {
                let part = self.layout(ty).parts[0].ty;
                Val::scalar(ty, self.b.int(part, n))
            }
            ExprKind::Float(x) => Val::scalar(ty, self.float(ty, x)),
            ExprKind::Str(ref text) => {
                Val::scalar(ty, self.static_address(Static::Text(text.clone())))
            }
            ExprKind::Var(var) => {
                if matches!(var, tree::Var::Global(_)) {
                    self.locate(span);
                }
                self.read_var(var, ty)
            }
            ExprKind::Func(source) => self.closure(ty, source, Role::Wrapper, &[]),
            ExprKind::Closure(source, ref captures)
                if self.unit.program.functions[source].is_coroutine =>
            {
                self.locate(span);
                self.async_block(source, captures)
            }
            ExprKind::Closure(source, ref captures) => {
                self.closure(ty, source, Role::Closure, captures)
            }

            ExprKind::Construct { variant, ref fields } => {
                let mut vals: Vec<_> =
                    fields.iter().map(|&(index, field)| (index, self.expr(field))).collect();
                vals.sort_by_key(|&(index, _)| index);
                self.construct(ty, variant, vals.into_iter().map(|(_, val)| val).collect())
            }
            ExprKind::Sequence(_) if let Some(array) = self.constant_array(self.function, id) => {
                array
            }
            ExprKind::Sequence(ref items) => {
                self.locate(span);
                self.sequence(ty, items)
            }
            ExprKind::Repeat { count, item } => {
                self.locate(span);
                self.repeat(ty, count, item)
            }
            ExprKind::Field(base, index)
                if !self.is_mutable_field(self.function.exprs[base].ty, index) =>
            {
                let whole = self.expr(base);
                self.field(&whole, 0, index)
            }
            ExprKind::Field(..) | ExprKind::Index(..) => self.read(id),

            ExprKind::Unary(op, operand) => {
                let operand = self.scalar(operand);
                self.locate(span);
                Val::scalar(ty, self.unary(op, ty, operand))
            }
            ExprKind::Binary(BinaryOp::Add, left, right) if *self.kind(ty) == TyKind::Str => {
                let (left, right) = (self.expr(left), self.expr(right));
                self.locate(span);
                let joined = self.concatenate(left, right.parts[0]);
                self.release_now(&[right]);
                joined
            }
            ExprKind::Binary(op, left, right) => {
                let (a, b) = (self.scalar(left), self.scalar(right));
                self.locate(span);
                Val::scalar(ty, self.arithmetic(op, self.function.exprs[left].ty, a, b))
            }
            ExprKind::And(left, right) => Val::scalar(ty, self.short_circuit(left, right, false)),
            ExprKind::Or(left, right) => Val::scalar(ty, self.short_circuit(left, right, true)),
            ExprKind::Cast(operand) => {
                let from = self.function.exprs[operand].ty;
                let val = self.expr(operand);
                if from == ty { val } else { Val::scalar(ty, self.cast(val.parts[0], from, ty)) }
            }
            ExprKind::Assign { place, op, value } => {
                self.assign(id, place, op, value);
                Val::unit(ty)
            }

            ExprKind::Call(callee, ref args) => {
                // The use of a `const`.
                let constant = &self.unit.program.functions[callee];
                if args.is_empty()
                    && !constant.is_coroutine
                    && let Some(array) = self.constant_array(constant, constant.body)
                {
                    return array;
                }
                let args = self.arguments(args);
                self.locate(span);
                self.call(callee, args)
            }
            ExprKind::CallValue(callee, ref args) => {
                let (callee, args) = (self.expr(callee), self.arguments(args));
                self.locate(span);
                self.call_value(ty, callee, args)
            }
            ExprKind::Intrinsic(ref name, ref args) => {
                let args = self.arguments(args);
                self.locate(span);
                self.intrinsic(name, ty, args)
            }

            ExprKind::Block { label, ref stmts, tail } => self.block(ty, label, stmts, tail),
            ExprKind::If { .. } | ExprKind::IfLet { .. } => self.conditional(id),
            ExprKind::Match(scrutinee, ref arms) => self.match_arms(ty, scrutinee, arms),
            ExprKind::Loop(label, body) => self.endless_loop(id, label, body),
            ExprKind::For { label, pat, source, body } => {
                self.for_loop(id, label, pat, source, body)
            }
            ExprKind::Break(label, value) => {
                let value = value.map(|value| self.expr(value));
                self.leave(Target::Break(label), value);
                self.diverge(ty)
            }
            ExprKind::Continue(label) => {
                self.leave(Target::Continue(label), None);
                self.diverge(ty)
            }
            ExprKind::Return(value) => {
                self.return_value(value);
                self.diverge(ty)
            }
            ExprKind::Try { body, message, handler } => self.try_catch(ty, body, message, handler),

            ExprKind::Yield(item) => {
                let item = self.expr(item);
                self.locate(span);
                self.yield_item(item)
            }
            ExprKind::YieldFrom(child) | ExprKind::Await(child) => {
                let child = self.expr(child);
                self.locate(span);
                self.delegate(child)
            }
            ExprKind::With { pat, source, body } => self.with(pat, source, body),
        }
    }

    /// A left side that is a temporary is grown in place, which keeps `a + b + c` linear.
    fn concatenate(&mut self, left: Val, right: Value) -> Val {
        let ty = left.ty;
        let (name, left) = match left.hold {
            Hold::Temporary(_) => ("str_append", self.consume(left)[0]),
            _ => ("str_concat", left.parts[0]),
        };
        let joined = self.call_builtin(name, &[left, right], &[Type::Ref]);
        self.temporary(ty, joined)
    }

    /// `decided` is the value of `left` that makes `right` unnecessary.
    fn short_circuit(&mut self, left: ExprId, right: ExprId, decided: bool) -> Value {
        let left = self.condition(left);
        let [then, otherwise, join] =
            [&[][..], &[], &[Type::I8]].map(|params| self.b.block(params));
        self.b.terminate(Op::Branch, &[left], &[then, otherwise]);
        let (skip, evaluate) = if decided { (then, otherwise) } else { (otherwise, then) };
        let known = self.b.int(Type::I8, decided.into());
        self.b.at(skip).jump(join, &[known]);
        self.b.enter(evaluate);
        let right = self.condition(right);
        self.b.jump(join, &Values::from_slice(&[right]));
        self.b.enter(join)[0]
    }

    /// Whether evaluating `exprs` certainly leaves `var` as it is.
    pub fn is_untouched_by(&self, var: tree::Var, exprs: &[ExprId]) -> bool {
        let function = self.function;
        if !matches!(var, tree::Var::Local(local) if !function.locals[local].captured) {
            return false;
        }
        let mut pending = exprs.to_vec();
        while let Some(expr) = pending.pop() {
            match &function.exprs[expr].kind {
                ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Str(_) | ExprKind::Var(_) => {}
                ExprKind::Func(_) | ExprKind::Closure(..) => {}
                ExprKind::Field(a, _) | ExprKind::Unary(_, a) | ExprKind::Cast(a) => {
                    pending.push(*a)
                }
                ExprKind::Index(a, b)
                | ExprKind::Binary(_, a, b)
                | ExprKind::And(a, b)
                | ExprKind::Or(a, b) => {
                    pending.extend([a, b]);
                }
                ExprKind::Call(_, args)
                | ExprKind::Intrinsic(_, args)
                | ExprKind::Sequence(args) => pending.extend(args),
                ExprKind::Construct { fields, .. } => {
                    pending.extend(fields.iter().map(|(_, field)| field))
                }
                ExprKind::If { condition, then, otherwise } => {
                    pending.extend([condition, then].into_iter().chain(otherwise))
                }
                ExprKind::Block { stmts, tail, .. } => {
                    pending.extend(tail);
                    for stmt in stmts {
                        match *stmt {
                            Stmt::Let { value, otherwise: None, .. } | Stmt::Expr(value) => {
                                pending.push(value)
                            }
                            _ => return false,
                        }
                    }
                }
                _ => return false,
            }
        }
        true
    }
}
