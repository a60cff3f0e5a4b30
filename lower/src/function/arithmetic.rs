//! Operators and casts on numbers, with their checks.

use coroj_ir::{Arith, Convert, FloatCmp, IntCmp, Op, Type, Value, abi};
use coroj_lang::tree::{BinaryOp, Ty, TyKind, UnaryOp};

use super::Lowerer;

impl Lowerer<'_, '_> {
    pub fn is_signed(&self, ty: Ty) -> bool {
        matches!(self.kind(ty), TyKind::Int { signed: true, .. })
    }

    pub fn float(&mut self, ty: Ty, x: f64) -> Value {
        match self.layout(ty).parts[0].ty {
            Type::F32 => self.b.int(Type::F32, (x as f32).to_bits().into()),
            _ => self.b.int(Type::F64, x.to_bits() as i64),
        }
    }

    fn checked(&mut self, op: Arith, signed: bool, a: Value, b: Value) -> Value {
        let ty = self.b.body.ty(a);
        let (result, overflow) = self.b.attempt(Op::Checked { op, signed }, &[a, b], &[ty], &[]);
        self.raise_fixed_in(overflow, abi::error::OVERFLOW);
        result[0]
    }

    pub fn unary(&mut self, op: UnaryOp, ty: Ty, operand: Value) -> Value {
        let part = self.b.body.ty(operand);
        match (op, self.kind(ty)) {
            (UnaryOp::Not, TyKind::Bool) => self.b.cmp_const(IntCmp::Eq, operand, 0),
            (UnaryOp::Not, _) => self.b.binary_const(Op::Xor, operand, -1),
            (UnaryOp::Neg, TyKind::Float { .. }) => self.b.value(Op::FNeg, &[operand], part),
            (UnaryOp::Neg, _) => {
                let zero = self.b.int(part, 0);
                self.checked(Arith::Sub, self.is_signed(ty), zero, operand)
            }
        }
    }

    /// `ty` is that of `a`.
    pub fn arithmetic(&mut self, op: BinaryOp, ty: Ty, a: Value, b: Value) -> Value {
        if matches!(self.kind(ty), TyKind::Float { .. }) {
            return self.float_arithmetic(op, a, b);
        }
        let signed = self.is_signed(ty);
        match op {
            BinaryOp::Add => self.checked(Arith::Add, signed, a, b),
            BinaryOp::Sub => self.checked(Arith::Sub, signed, a, b),
            BinaryOp::Mul => self.checked(Arith::Mul, signed, a, b),
            BinaryOp::Div => self.divide(Op::Div { signed }, signed, a, b),
            BinaryOp::Rem => self.divide(Op::Rem { signed }, signed, a, b),
            BinaryOp::BitAnd => self.b.binary(Op::And, a, b),
            BinaryOp::BitOr => self.b.binary(Op::Or, a, b),
            BinaryOp::BitXor => self.b.binary(Op::Xor, a, b),
            BinaryOp::Shl => self.shift(Op::Shl, a, b),
            BinaryOp::Shr => self.shift(Op::Shr { signed }, a, b),
            BinaryOp::Eq => self.b.cmp(IntCmp::Eq, a, b),
            BinaryOp::Ne => self.b.cmp(IntCmp::Ne, a, b),
            BinaryOp::Lt => self.b.cmp(IntCmp::Lt { signed }, a, b),
            BinaryOp::Le => self.b.cmp(IntCmp::Le { signed }, a, b),
            BinaryOp::Gt => self.b.cmp(IntCmp::Lt { signed }, b, a),
            BinaryOp::Ge => self.b.cmp(IntCmp::Le { signed }, b, a),
        }
    }

    fn divide(&mut self, op: Op, signed: bool, a: Value, b: Value) -> Value {
        let divisor = self.b.body.as_const(b);
        if divisor.is_none_or(|divisor| divisor == 0) {
            let is_possible = self.b.cmp_const(IntCmp::Ne, b, 0);
            self.require(is_possible, abi::error::DIVISION_BY_ZERO);
        }
        if signed && divisor.is_none_or(|divisor| divisor == -1) {
            let is_minus_one = self.b.cmp_const(IntCmp::Eq, b, -1);
            let (usual, join) = (self.b.branch(is_minus_one), self.b.block(&[]));
            let fits = self.b.cmp_const(IntCmp::Ne, a, -1 << (self.b.body.ty(a).bits() - 1));
            self.b.body.blocks[self.b.block].cold = true;
            self.require(fits, abi::error::OVERFLOW);
            self.b.jump(join, &[]);
            self.b.at(usual).jump(join, &[]);
            self.b.enter(join);
        }
        self.b.binary(op, a, b)
    }

    fn shift(&mut self, op: Op, value: Value, amount: Value) -> Value {
        let width = self.b.body.ty(value).bits();
        let fits = self.b.cmp_const(IntCmp::Lt { signed: false }, amount, width.into());
        self.require(fits, abi::error::OVERFLOW);
        self.b.binary(op, value, amount)
    }

    fn float_arithmetic(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let (cmp, operands) = match op {
            BinaryOp::Add => return self.b.binary(Op::FAdd, a, b),
            BinaryOp::Sub => return self.b.binary(Op::FSub, a, b),
            BinaryOp::Mul => return self.b.binary(Op::FMul, a, b),
            BinaryOp::Div => return self.b.binary(Op::FDiv, a, b),
            BinaryOp::Rem => {
                // A remainder is exact, so working in the wider type changes nothing.
                let ty = self.b.body.ty(a);
                let wide = [a, b].map(|x| self.convert(Convert::Float, x, Type::F64));
                let remainder = self.call_builtin("float_remainder", &wide, &[Type::F64])[0];
                return self.convert(Convert::Float, remainder, ty);
            }
            BinaryOp::Eq => (FloatCmp::Eq, [a, b]),
            BinaryOp::Ne => (FloatCmp::Ne, [a, b]),
            BinaryOp::Lt => (FloatCmp::Lt, [a, b]),
            BinaryOp::Le => (FloatCmp::Le, [a, b]),
            BinaryOp::Gt => (FloatCmp::Lt, [b, a]),
            BinaryOp::Ge => (FloatCmp::Le, [b, a]),
            _ => unreachable!("floats have no bitwise operators"),
        };
        self.b.value(Op::FCmp(cmp), &operands, Type::I8)
    }

    pub fn convert(&mut self, how: Convert, value: Value, to: Type) -> Value {
        if self.b.body.ty(value) == to {
            value
        } else {
            self.b.value(Op::Convert(how), &[value], to)
        }
    }

    pub fn cast(&mut self, value: Value, from: Ty, to: Ty) -> Value {
        let part = self.layout(to).parts[0].ty;
        let how = match (self.b.body.ty(value).is_float(), part.is_float()) {
            (false, false) => Convert::Int { signed: self.is_signed(from) },
            (false, true) => Convert::IntToFloat { signed: self.is_signed(from) },
            (true, false) => Convert::FloatToInt { signed: self.is_signed(to) },
            (true, true) => Convert::Float,
        };
        self.convert(how, value, part)
    }
}
