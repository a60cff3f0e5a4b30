//! Operators and casts. Integers are worked out in 128 bits, and then checked against their type.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use coroj_lang::tree::{BinaryOp, TyKind, UnaryOp};

use super::value::Value;
use super::{Exit, Flow};

const OVERFLOW: &str = "integer overflow";

pub fn range(ty: &TyKind) -> RangeInclusive<i128> {
    match *ty {
        TyKind::Int { bits, signed: true } => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        TyKind::Int { bits, signed: false } => 0..=(1 << bits) - 1,
        TyKind::Bool => 0..=1,
        TyKind::Char => 0..=u32::MAX.into(),
        _ => panic!("{ty:?} has no range"),
    }
}

pub fn wrap(number: i128, ty: &TyKind) -> i128 {
    let (min, max) = range(ty).into_inner();
    number.wrapping_sub(min).rem_euclid(max - min + 1) + min
}

fn checked<'p>(number: Option<i128>, ty: &TyKind) -> Flow<'p> {
    let fitting = number.filter(|number| range(ty).contains(number));
    fitting.map(Value::Int).ok_or_else(|| Exit::error(OVERFLOW))
}

pub fn unary<'p>(op: UnaryOp, operand: &Value, ty: &TyKind) -> Flow<'p> {
    match (op, operand) {
        (UnaryOp::Neg, Value::Float(number)) => Ok(Value::Float(-number)),
        (UnaryOp::Neg, _) => checked(Some(-operand.int()), ty),
        (UnaryOp::Not, _) => Ok(Value::Int(wrap(!operand.int(), ty))),
    }
}

/// `ty` is the type of the left operand.
pub fn binary<'p>(op: BinaryOp, left: &Value, right: &Value, ty: &TyKind) -> Flow<'p> {
    match (left, right) {
        (Value::Str(left), _) => Ok(Value::Str(format!("{left}{}", right.text()).into())),
        (Value::Float(left), _) => Ok(on_floats(op, *left, *right.float())),
        _ => on_integers(op, *left.int(), *right.int(), ty),
    }
}

fn on_integers<'p>(op: BinaryOp, a: i128, b: i128, ty: &TyKind) -> Flow<'p> {
    let bits = || (range(ty).end() - range(ty).start()).count_ones().into();
    let result = match op {
        BinaryOp::Add => Some(a + b),
        BinaryOp::Sub => Some(a - b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::Div | BinaryOp::Rem if b == 0 => return Err(Exit::error("division by zero")),
        BinaryOp::Div => Some(a / b),
        // As in Rust, a remainder overflows if its quotient would.
        BinaryOp::Rem => range(ty).contains(&(a / b)).then_some(a % b),
        BinaryOp::BitAnd => Some(a & b),
        BinaryOp::BitOr => Some(a | b),
        BinaryOp::BitXor => Some(a ^ b),
        BinaryOp::Shl => (0..bits()).contains(&b).then(|| wrap(a << b, ty)),
        BinaryOp::Shr => (0..bits()).contains(&b).then(|| a >> b),
        _ => return Ok(compare(op, a.partial_cmp(&b))),
    };
    checked(result, ty)
}

fn on_floats<'p>(op: BinaryOp, a: f64, b: f64) -> Value<'p> {
    Value::Float(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Rem => a % b,
        _ => return compare(op, a.partial_cmp(&b)),
    })
}

fn compare<'p>(op: BinaryOp, order: Option<Ordering>) -> Value<'p> {
    Value::from(match op {
        BinaryOp::Eq => order.is_some_and(Ordering::is_eq),
        BinaryOp::Ne => !order.is_some_and(Ordering::is_eq),
        BinaryOp::Lt => order.is_some_and(Ordering::is_lt),
        BinaryOp::Le => order.is_some_and(Ordering::is_le),
        BinaryOp::Gt => order.is_some_and(Ordering::is_gt),
        BinaryOp::Ge => order.is_some_and(Ordering::is_ge),
        _ => panic!("{op:?} is not a comparison"),
    })
}

pub fn cast<'p>(value: &Value, to: &TyKind) -> Value<'p> {
    match (value, to) {
        (Value::Float(number), TyKind::Float { bits: 64 }) => Value::Float(*number),
        (Value::Float(number), _) => {
            Value::Int((*number as i128).clamp(*range(to).start(), *range(to).end()))
        }
        (_, TyKind::Float { bits: 64 }) => Value::Float(*value.int() as f64),
        _ => Value::Int(wrap(*value.int(), to)),
    }
}
