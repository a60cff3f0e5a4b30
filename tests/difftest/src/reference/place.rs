//! Reading variables, and assigning to places.

use std::mem;
use std::rc::Rc;

use coroj_lang::tree::{BinaryOp, ExprId, ExprKind, TyKind, Var};

use super::frame::Frame;
use super::value::{Value, Variable};
use super::{Exit, Flow, numbers};

/// A place whose sub-expressions have been evaluated, but whose indexes are not yet checked.
struct Place<'p> {
    /// For a place in a shared object, a fresh variable that holds the object.
    root: Variable<'p>,
    path: Vec<i128>,
}

pub fn check_index<'p>(index: i128, length: usize) -> Flow<'p, usize> {
    let checked = usize::try_from(index).ok().filter(|&index| index < length);
    checked.ok_or_else(|| Exit::error(&format!("index {index} out of range for length {length}")))
}

impl<'p> Frame<'p> {
    pub fn read(&self, var: Var) -> Flow<'p> {
        self.check_exists(var)?;
        Ok(self.variable(var).borrow().clone())
    }

    /// The message for using a global after its release is not fixed, and a script could print it.
    fn check_exists(&self, var: Var) -> Flow<'p, ()> {
        if matches!((var, &*self.variable(var).borrow()), (Var::Global(_), Value::Vacant)) {
            return Err(self.machine.unspecified());
        }
        Ok(())
    }

    /// `typed` is an expression with the type of `a`.
    pub fn binary(&self, op: BinaryOp, a: &Value, b: &Value, typed: ExprId) -> Flow<'p> {
        if let (Value::Str(a), Value::Str(b)) = (a, b) {
            self.machine.spend(a.len() + b.len())?;
        }
        numbers::binary(op, a, b, self.type_of(typed))
    }

    pub async fn assign(
        &mut self,
        target: ExprId,
        op: Option<BinaryOp>,
        value: ExprId,
    ) -> Flow<'p> {
        let place = self.place(target).await?;
        let value = self.consumed(value).await?;
        let displaced = update(&mut place.root.borrow_mut(), &place.path, &mut |old| match op {
            Some(op) => self.binary(op, old, &value, target),
            None => Ok(value.clone()),
        });
        drop(value);
        drop(displaced?);
        Ok(Value::unit())
    }

    async fn place(&mut self, expr: ExprId) -> Flow<'p, Place<'p>> {
        let (whole, index) = match self.function.exprs[expr].kind {
            ExprKind::Var(var) => {
                self.check_exists(var)?;
                return Ok(Place { root: self.variable(var), path: Vec::new() });
            }
            ExprKind::Field(whole, field) => (whole, Ok(field)),
            ExprKind::Index(whole, index) => (whole, Err(index)),
            ref other => panic!("{other:?} is not a place"),
        };
        let mut place = match self.type_of(whole) {
            TyKind::Array(..) => Box::pin(self.place(whole)).await?,
            _ => Place { root: Rc::new(self.operand(whole).await?.into()), path: Vec::new() },
        };
        place.path.push(match index {
            Ok(field) => field.into(),
            Err(index) => *self.evaluate(index).await?.int(),
        });
        Ok(place)
    }
}

/// Gives back what was displaced, to be released once nothing is borrowed.
fn update<'p>(
    whole: &mut Value<'p>,
    path: &[i128],
    new: &mut dyn FnMut(&Value<'p>) -> Flow<'p>,
) -> Flow<'p> {
    let Some((&index, rest)) = path.split_first() else {
        return new(whole).map(|value| mem::replace(whole, value));
    };
    let mut descend = |parts: &mut Vec<Value<'p>>| {
        let index = check_index(index, parts.len())?;
        update(&mut parts[index], rest, new)
    };
    match whole {
        Value::Record(_, parts) => descend(Rc::make_mut(parts)),
        _ => descend(&mut whole.shared().borrow_mut()),
    }
}
