//! What one instruction comes to, judging by its arguments alone.

use coroj_ir::{
    Arith, Block, Body, Convert, FloatCmp, Inst, IntCmp, Module, Op, Region, Type, Value,
    ValueKind, abi,
};

/// A value that already exists and equals the result of `op`, which is of type `ty`.
pub fn instruction(
    module: &Module,
    body: &mut Body,
    op: Op,
    args: &[Value],
    ty: Type,
) -> Option<Value> {
    let constant = |index: usize| args.get(index).and_then(|&arg| body.as_const(arg));
    let (a, b) = (constant(0), constant(1));
    let folded = match op {
        Op::Trace | Op::Retain(_) if a == Some(0) => return Some(args[0]),
        Op::Load(access)
            if access.offset == abi::STATE && access.region == Region::Fixed && ty == Type::I32 =>
        {
            module.static_state(body, args[0])?.into()
        }
        Op::Select => {
            return a
                .map(|condition| args[if condition != 0 { 1 } else { 2 }])
                .or((args[1] == args[2]).then_some(args[1]));
        }
        _ if !op.is_pure() => return None,
        _ => match (a, if args.len() == 1 { Some(0) } else { b }) {
            (Some(a), Some(b)) if body.ty(args[0]).is_float() => {
                float(op, body.ty(args[0]), ty, a, b)?
            }
            (Some(a), Some(b)) => integer(op, body.ty(args[0]), ty, a, b)?,
            _ if args.len() == 2 => return identity(body, op, [args[0], args[1]], ty),
            _ => return None,
        },
    };
    Some(body.constant(ty, folded))
}

fn identity(body: &mut Body, op: Op, [a, b]: [Value; 2], ty: Type) -> Option<Value> {
    let is_address = |value| matches!(body.kind(value), ValueKind::Static(_) | ValueKind::Slot(_));
    let constant = match (op, body.as_const(a), body.as_const(b)) {
        (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Shr { .. }, _, Some(0))
        | (Op::Mul | Op::Div { .. }, _, Some(1))
        | (Op::And, _, Some(-1)) => return Some(a),
        (Op::Add | Op::Or | Op::Xor, Some(0), _)
        | (Op::Mul, Some(1), _)
        | (Op::And, Some(-1), _)
            if !ty.is_pointer() =>
        {
            return Some(b);
        }
        (Op::Mul | Op::And, Some(0), _) | (Op::Mul | Op::And, _, Some(0)) => 0,
        (Op::Cmp(cmp), _, _) if a == b => matches!(cmp, IntCmp::Eq | IntCmp::Le { .. }).into(),
        (Op::Cmp(cmp @ (IntCmp::Eq | IntCmp::Ne)), _, Some(0)) if is_address(a) => {
            (cmp == IntCmp::Ne).into()
        }
        _ => return None,
    };
    Some(body.constant(ty, constant))
}

/// The constant `n` of type `ty`, as a mathematical integer.
fn widen(ty: Type, n: i64, signed: bool) -> i128 {
    if signed { n.into() } else { ty.unsigned(n).into() }
}

fn integer(op: Op, from: Type, to: Type, a: i64, b: i64) -> Option<i64> {
    let wide = |signed| (widen(from, a, signed), widen(from, b, signed));
    let amount = b as u32 % from.bits();
    Some(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::MulHigh => {
            ((u128::from(from.unsigned(a)) * u128::from(from.unsigned(b))) >> from.bits()) as i64
        }
        Op::Div { signed } => wide(signed).0.checked_div(wide(signed).1)? as i64,
        Op::Rem { signed } => wide(signed).0.checked_rem(wide(signed).1)? as i64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << amount,
        Op::Shr { signed } => (wide(signed).0 >> amount) as i64,
        Op::Cmp(IntCmp::Eq) => (a == b).into(),
        Op::Cmp(IntCmp::Ne) => (a != b).into(),
        Op::Cmp(IntCmp::Lt { signed }) => (wide(signed).0 < wide(signed).1).into(),
        Op::Cmp(IntCmp::Le { signed }) => (wide(signed).0 <= wide(signed).1).into(),
        Op::Convert(Convert::Int { signed }) => wide(signed).0 as i64,
        Op::Convert(Convert::IntToFloat { signed }) if to == Type::F64 => {
            (wide(signed).0 as f64).to_bits() as i64
        }
        _ => return None,
    })
}

/// Only `f64`; the rest is left to Cranelift.
fn float(op: Op, from: Type, to: Type, a: i64, b: i64) -> Option<i64> {
    if from != Type::F64 || to == Type::F32 {
        return None;
    }
    let (a, b) = (f64::from_bits(a as u64), f64::from_bits(b as u64));
    let result = match op {
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        Op::FNeg => -a,
        Op::FCmp(FloatCmp::Eq) => return Some((a == b).into()),
        Op::FCmp(FloatCmp::Ne) => return Some((a != b).into()),
        Op::FCmp(FloatCmp::Lt) => return Some((a < b).into()),
        Op::FCmp(FloatCmp::Le) => return Some((a <= b).into()),
        _ => return None,
    };
    // Which NaN an operation gives is up to the machine.
    (!result.is_nan()).then_some(result.to_bits() as i64)
}

/// The edge that `term` must take given `args` in place of its own, and what it produces there.
pub fn terminator(body: &mut Body, term: &Inst, args: &[Value]) -> Option<(Block, Option<Value>)> {
    match term.op {
        Op::Branch => {
            let is_address = matches!(body.kind(args[0]), ValueKind::Static(_));
            Some((term.targets[usize::from(!is_address && body.as_const(args[0])? == 0)], None))
        }
        Op::Switch => {
            body.as_const(args[0])?;
            let case = args[1..].iter().position(|&case| case == args[0]);
            Some((term.targets[case.map_or(0, |case| case + 1)], None))
        }
        Op::Checked { op, signed } => {
            let ty = body.ty(args[0]);
            let (a, b) = match (op, body.as_const(args[0]), body.as_const(args[1])) {
                (_, Some(a), Some(b)) => (widen(ty, a, signed), widen(ty, b, signed)),
                (Arith::Add | Arith::Sub, _, Some(0)) | (Arith::Mul, _, Some(1)) => {
                    return Some((term.targets[0], Some(args[0])));
                }
                (Arith::Add, Some(0), _) | (Arith::Mul, Some(1), _) => {
                    return Some((term.targets[0], Some(args[1])));
                }
                _ => return None,
            };
            let exact = match op {
                Arith::Add => Some(a + b),
                Arith::Sub => Some(a - b),
                Arith::Mul => a.checked_mul(b),
            };
            Some(match exact.filter(|&exact| widen(ty, ty.wrap(exact as i64), signed) == exact) {
                Some(exact) => (term.targets[0], Some(body.constant(ty, exact as i64))),
                None => (term.targets[1], None),
            })
        }
        _ => None,
    }
}

/// Whether an instruction with no result does nothing.
pub fn is_idle(body: &Body, inst: &Inst) -> bool {
    matches!(inst.op, Op::Release(_) | Op::Postpone) && body.as_const(inst.args[0]) == Some(0)
}
