//! Expressions, in the order that the tree lists their operands.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;

use coroj_lang::tree::{AdtKind, Arm, ExprId, ExprKind, Label, PatId, TyKind, Var};

use super::coroutine::Step;
use super::frame::{self, Frame};
use super::value::Value;
use super::{Exit, Flow, Liberty, Machine, numbers, place};

impl<'p> Frame<'p> {
    pub fn evaluate(&mut self, expr: ExprId) -> Pin<Box<dyn Future<Output = Flow<'p>> + '_>> {
        Box::pin(self.evaluate_unboxed(expr))
    }

    pub fn type_of(&self, expr: ExprId) -> &'p TyKind {
        &self.machine.program.types[self.function.exprs[expr].ty]
    }

    /// Evaluates something that is looked at rather than consumed. Unless it is a variable or a
    /// part of something else, that makes it a temporary.
    pub async fn operand(&mut self, expr: ExprId) -> Flow<'p> {
        let value = self.evaluate(expr).await?;
        let kind = &self.function.exprs[expr].kind;
        if !matches!(kind, ExprKind::Var(_) | ExprKind::Field(..) | ExprKind::Index(..)) {
            self.keep(value.clone());
        }
        Ok(value)
    }

    /// Evaluates something that is about to be stored or passed on.
    pub async fn consumed(&mut self, expr: ExprId) -> Flow<'p> {
        match (self.machine.liberty, self.type_of(expr)) {
            (Some(Liberty::ArraysLinger), TyKind::Array(..)) => self.operand(expr).await,
            _ => self.evaluate(expr).await,
        }
    }

    async fn test(&mut self, condition: ExprId) -> Flow<'p, bool> {
        Ok(self.full_expression(condition).await?.is_true())
    }

    async fn optional(&mut self, expr: Option<ExprId>) -> Flow<'p> {
        match expr {
            Some(expr) => self.evaluate(expr).await,
            None => Ok(Value::unit()),
        }
    }

    async fn evaluate_unboxed(&mut self, expr: ExprId) -> Flow<'p> {
        self.machine.spend(1)?;
        let (function, ty) = (self.function, self.type_of(expr));
        match function.exprs[expr].kind {
            ExprKind::Int(number) => Ok(Value::Int(numbers::wrap(number.into(), ty))),
            ExprKind::Float(number) => Ok(Value::Float(number)),
            ExprKind::Str(ref text) => Ok(Value::Str(text.as_str().into())),
            ExprKind::Var(var) => self.read(var),
            ExprKind::Func(func) => Ok(Value::Function(func, Rc::default())),
            ExprKind::Closure(func, ref captures) => {
                let captures = self.machine.in_release_order(captures).into_iter();
                let captures = captures.map(|local| self.variable(Var::Local(local)));
                let captures = Rc::new(captures.collect());
                if self.machine.program.functions[func].is_coroutine {
                    frame::call(&self.machine, func, captures, Vec::new())
                } else {
                    Ok(Value::Function(func, captures))
                }
            }

            ExprKind::Construct { variant, ref fields } => {
                let values = self.arguments(fields.iter().map(|&(_, value)| value)).await?;
                let mut parts = vec![Value::Vacant; fields.len()];
                for (&(position, _), value) in fields.iter().zip(values) {
                    parts[position as usize] = value;
                }
                Ok(aggregate(ty, variant, parts))
            }
            ExprKind::Sequence(ref items) => {
                Ok(aggregate(ty, 0, self.arguments(items.iter().copied()).await?))
            }
            ExprKind::Repeat { count, item } => {
                let count = self.evaluate(count).await?.index();
                let mut items = Vec::new();
                for _ in 0..count {
                    items.push(match self.machine.liberty {
                        Some(Liberty::EachItemReleasesTemporaries) => {
                            self.full_expression(item).await?
                        }
                        _ => self.operand(item).await?,
                    });
                }
                Ok(aggregate(ty, 0, items))
            }
            ExprKind::Field(whole, field) => Ok(self.operand(whole).await?.part(field)),
            ExprKind::Index(whole, index) => {
                let whole = self.operand(whole).await?;
                let index = *self.evaluate(index).await?.int();
                whole.with_parts(|items| Ok(items[place::check_index(index, items.len())?].clone()))
            }

            ExprKind::Unary(op, operand) => numbers::unary(op, &self.evaluate(operand).await?, ty),
            ExprKind::Binary(op, left, right) => {
                let (a, b) = (self.evaluate(left).await?, self.evaluate(right).await?);
                self.binary(op, &a, &b, left)
            }
            ExprKind::And(left, right) => {
                Ok((self.test(left).await? && self.test(right).await?).into())
            }
            ExprKind::Or(left, right) => {
                Ok((self.test(left).await? || self.test(right).await?).into())
            }
            ExprKind::Cast(operand) => Ok(numbers::cast(&self.evaluate(operand).await?, ty)),
            ExprKind::Assign { place, op, value } => self.assign(place, op, value).await,

            ExprKind::Call(func, ref arguments) => {
                let call = |machine: &_, values| frame::call(machine, func, Rc::default(), values);
                self.call_with(arguments.iter().copied(), call).await
            }
            ExprKind::CallValue(callee, ref arguments) => {
                self.call_with([&[callee], &arguments[..]].concat(), call_first).await
            }
            ExprKind::Intrinsic(ref name, ref arguments) => {
                let arguments = self.arguments(arguments.iter().copied()).await?;
                self.intrinsic(name, &arguments, ty).await
            }

            ExprKind::Block { label, ref stmts, tail } => {
                let mark = self.mark();
                let result = self.open_block(stmts, tail).await;
                match self.leave(mark, result) {
                    Err(Exit::Break(target, value)) if Some(target) == label => Ok(value),
                    result => result,
                }
            }
            ExprKind::If { condition, then, otherwise } => {
                let branch = if self.test(condition).await? { Some(then) } else { otherwise };
                self.optional(branch).await
            }
            ExprKind::IfLet { pat, value, then, otherwise } => {
                let mark = self.mark();
                let value = self.operand(value).await?;
                let branch = if self.bind(pat, value) { Some(then) } else { otherwise };
                self.release_temporaries(mark);
                let result = self.optional(branch).await;
                self.leave(mark, result)
            }
            ExprKind::Match(value, ref arms) => self.choose_arm(value, arms).await,
            ExprKind::Loop(label, body) => loop {
                if let Some(value) = after_round(label, self.full_expression(body).await)? {
                    return Ok(value);
                }
            },
            ExprKind::For { label, pat, source, body } => {
                let source = self.evaluate(source).await?;
                while let Step::Yielded(item) = source.coroutine().resume(None)? {
                    if after_round(label, self.with_bound(pat, item, body).await)?.is_some() {
                        break;
                    }
                }
                Ok(Value::unit())
            }
            ExprKind::Break(label, value) => Err(Exit::Break(label, self.optional(value).await?)),
            ExprKind::Continue(label) => Err(Exit::Continue(label)),
            ExprKind::Return(value) => Err(Exit::Return(self.optional(value).await?)),
            ExprKind::Try { body, message, handler } => {
                // One that starts during the destruction is in a `defer`, and works as usual.
                let was_destroyed = self.is_destroyed;
                match self.full_expression(body).await {
                    Err(Exit::Error(text)) if self.is_destroyed == was_destroyed => {
                        self.with_bound(message, Value::Str(text), handler).await
                    }
                    result => result,
                }
            }

            ExprKind::Yield(item) => {
                let item = self.evaluate(item).await?;
                self.suspend(Step::Yielded(item)).await
            }
            ExprKind::YieldFrom(child) | ExprKind::Await(child) => {
                let delegate = self.evaluate(child).await?;
                self.delegate(delegate.coroutine()).await
            }
            ExprKind::With { pat, source, body } => {
                let source = self.evaluate(source).await?;
                self.with(pat, source.coroutine(), body).await
            }
        }
    }

    /// Evaluates `body` with `value` bound to a pattern that cannot fail.
    pub async fn with_bound(&mut self, pat: PatId, value: Value<'p>, body: ExprId) -> Flow<'p> {
        let mark = self.mark();
        self.bind(pat, value);
        let result = self.evaluate(body).await;
        self.leave(mark, result)
    }

    async fn choose_arm(&mut self, value: ExprId, arms: &[Arm]) -> Flow<'p> {
        let value = self.operand(value).await?;
        for arm in arms {
            let mark = self.mark();
            if !self.bind(arm.pat, value.clone()) {
                continue;
            }
            let accepted = match arm.guard {
                Some(guard) => self.test(guard).await,
                None => Ok(true),
            };
            if !matches!(accepted, Ok(true)) {
                self.leave(mark, accepted.map(Value::from))?;
                continue;
            }
            drop(value);
            let result = self.evaluate(arm.body).await;
            return self.leave(mark, result);
        }
        panic!("the arms of a `match` are exhaustive")
    }
}

fn call_first<'p>(machine: &Rc<Machine<'p>>, mut values: Vec<Value<'p>>) -> Flow<'p> {
    let Value::Function(func, captures) = values.remove(0) else {
        panic!("only a function can be called")
    };
    frame::call(machine, func, captures, values)
}

fn aggregate<'p>(ty: &TyKind, variant: u32, parts: Vec<Value<'p>>) -> Value<'p> {
    let is_shared = match ty {
        TyKind::Adt(adt) => adt.kind == AdtKind::Shared,
        _ => matches!(ty, TyKind::List(_)),
    };
    if is_shared {
        Value::Shared(Rc::new(RefCell::new(parts)))
    } else {
        Value::Record(variant, Rc::new(parts))
    }
}

/// The value of the loop, if this round of it has ended it.
fn after_round<'p>(label: Label, round: Flow<'p>) -> Flow<'p, Option<Value<'p>>> {
    match round {
        Err(Exit::Break(target, value)) if target == label => Ok(Some(value)),
        Err(Exit::Continue(target)) if target == label => Ok(None),
        round => round.map(|_| None),
    }
}
