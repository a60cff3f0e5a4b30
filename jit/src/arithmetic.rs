//! Pure instructions, and arithmetic that checks for overflow.

use coroj_ir::{Arith, Convert, FloatCmp, Inst, IntCmp, Op, Type, Value, abi};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};

use crate::target::clif_type;
use crate::translate::Translator;

impl Translator<'_> {
    pub fn pure(&mut self, inst: &Inst) -> ir::Value {
        let args = self.values(&inst.args);
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        let ins = self.b.ins();
        match inst.op {
            Op::Add => ins.iadd(a, b),
            Op::Sub => ins.isub(a, b),
            Op::Mul => ins.imul(a, b),
            Op::MulHigh => ins.umulhi(a, b),
            Op::Div { signed: true } => ins.sdiv(a, b),
            Op::Div { signed: false } => ins.udiv(a, b),
            Op::Rem { signed: true } => ins.srem(a, b),
            Op::Rem { signed: false } => ins.urem(a, b),
            Op::And => ins.band(a, b),
            Op::Or => ins.bor(a, b),
            Op::Xor => ins.bxor(a, b),
            Op::Shl => ins.ishl(a, b),
            Op::Shr { signed: true } => ins.sshr(a, b),
            Op::Shr { signed: false } => ins.ushr(a, b),
            Op::Cmp(IntCmp::Eq) => ins.icmp(IntCC::Equal, a, b),
            Op::Cmp(IntCmp::Ne) => ins.icmp(IntCC::NotEqual, a, b),
            Op::Cmp(IntCmp::Lt { signed: true }) => ins.icmp(IntCC::SignedLessThan, a, b),
            Op::Cmp(IntCmp::Lt { signed: false }) => ins.icmp(IntCC::UnsignedLessThan, a, b),
            Op::Cmp(IntCmp::Le { signed: true }) => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Op::Cmp(IntCmp::Le { signed: false }) => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            Op::FAdd => ins.fadd(a, b),
            Op::FSub => ins.fsub(a, b),
            Op::FMul => ins.fmul(a, b),
            Op::FDiv => ins.fdiv(a, b),
            Op::FNeg => ins.fneg(a),
            Op::FAbs => ins.fabs(a),
            Op::Sqrt => ins.sqrt(a),
            Op::Floor => ins.floor(a),
            Op::Ceil => ins.ceil(a),
            Op::FCmp(FloatCmp::Eq) => ins.fcmp(FloatCC::Equal, a, b),
            Op::FCmp(FloatCmp::Ne) => ins.fcmp(FloatCC::NotEqual, a, b),
            Op::FCmp(FloatCmp::Lt) => ins.fcmp(FloatCC::LessThan, a, b),
            Op::FCmp(FloatCmp::Le) => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            Op::Opaque => self.opaque(a),
            Op::Select => ins.select(a, b, args[2]),
            Op::Convert(how) => self.convert(how, a, clif_type(self.body.ty(inst.results[0]))),
            op => unreachable!("{op:?} is not pure"),
        }
    }

    /// Goes through memory, at two addresses that Cranelift cannot know to be the same.
    fn opaque(&mut self, value: ir::Value) -> ir::Value {
        let (ty, [to, from]) =
            (self.b.func.dfg.value_type(value), [self.context(), self.context()]);
        self.b.ins().store(MemFlagsData::trusted(), value, to, abi::context::SCRATCH);
        self.b.ins().load(ty, MemFlagsData::trusted(), from, abi::context::SCRATCH)
    }

    pub fn resize(&mut self, value: ir::Value, to: ir::Type, signed: bool) -> ir::Value {
        match self.b.func.dfg.value_type(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.b.ins().ireduce(to, value),
            std::cmp::Ordering::Less if signed => self.b.ins().sextend(to, value),
            std::cmp::Ordering::Less => self.b.ins().uextend(to, value),
        }
    }

    fn convert(&mut self, how: Convert, value: ir::Value, to: ir::Type) -> ir::Value {
        let from = self.b.func.dfg.value_type(value);
        match how {
            Convert::Int { signed } => self.resize(value, to, signed),
            Convert::IntToFloat { signed: false } if from == types::I64 => {
                self.b.ins().fcvt_from_uint(to, value)
            }
            Convert::IntToFloat { signed } => {
                let wide = self.resize(value, types::I64, signed);
                self.b.ins().fcvt_from_sint(to, wide)
            }
            Convert::FloatToInt { signed: true } if to.bits() >= 32 => {
                self.b.ins().fcvt_to_sint_sat(to, value)
            }
            Convert::FloatToInt { signed: false } if to.bits() >= 32 => {
                self.b.ins().fcvt_to_uint_sat(to, value)
            }
            Convert::FloatToInt { signed } => {
                let least = if signed { -1 << (to.bits() - 1) } else { 0 };
                let [least, greatest] =
                    [least, least + (1 << to.bits()) - 1].map(|n| self.constant(Type::I32, n));
                let wide = self.b.ins().fcvt_to_sint_sat(types::I32, value);
                let raised = self.b.ins().smax(wide, least);
                let clamped = self.b.ins().smin(raised, greatest);
                self.b.ins().ireduce(to, clamped)
            }
            Convert::Float if to == types::F64 => self.b.ins().fpromote(to, value),
            Convert::Float => self.b.ins().fdemote(to, value),
        }
    }

    /// Cranelift neither optimises its overflow instructions nor fuses them with a branch, so a
    /// comparison is used wherever one says the same.
    pub fn checked(&mut self, op: Arith, signed: bool, args: &[Value]) -> (ir::Value, ir::Value) {
        let swap = op != Arith::Sub && self.body.as_const(args[0]).is_some();
        let (left, right) = if swap { (args[1], args[0]) } else { (args[0], args[1]) };
        let (a, b, ty) = (self.value(left), self.value(right), self.body.ty(left));
        let overflowed = match (op, signed, self.body.as_const(right)) {
            (_, true, Some(n)) if op != Arith::Mul || n > 0 => {
                self.is_outside(a, ty, signed_domain(op, ty, n))
            }
            (Arith::Add, false, _) => {
                let sum = self.b.ins().iadd(a, b);
                self.b.ins().icmp(IntCC::UnsignedLessThan, sum, a)
            }
            (Arith::Sub, false, _) => self.b.ins().icmp(IntCC::UnsignedLessThan, a, b),
            (Arith::Add, true, _) => return self.b.ins().sadd_overflow(a, b),
            (Arith::Sub, true, _) => return self.b.ins().ssub_overflow(a, b),
            (Arith::Mul, true, _) => return self.b.ins().smul_overflow(a, b),
            (Arith::Mul, false, _) => return self.b.ins().umul_overflow(a, b),
        };
        let result = match op {
            Arith::Add => self.b.ins().iadd(a, b),
            Arith::Sub => self.b.ins().isub(a, b),
            Arith::Mul => self.b.ins().imul(a, b),
        };
        (result, overflowed)
    }

    fn is_outside(&mut self, value: ir::Value, ty: Type, (low, high): (i64, i64)) -> ir::Value {
        let (least, greatest) = signed_limits(ty);
        let (cmp, value, limit) = if low == least {
            (IntCC::SignedGreaterThan, value, high)
        } else if high == greatest {
            (IntCC::SignedLessThan, value, low)
        } else {
            let start = self.constant(ty, low);
            (IntCC::UnsignedGreaterThan, self.b.ins().isub(value, start), high.wrapping_sub(low))
        };
        let limit = self.constant(ty, limit);
        self.b.ins().icmp(cmp, value, limit)
    }
}

fn signed_limits(ty: Type) -> (i64, i64) {
    let least = -1 << (ty.bits() - 1);
    (least, !least)
}

/// The least and the greatest `a` for which `a op n` fits. A factor is positive.
fn signed_domain(op: Arith, ty: Type, n: i64) -> (i64, i64) {
    let (least, greatest) = signed_limits(ty);
    let (low, high) = match op {
        Arith::Add => (least.saturating_sub(n), greatest.saturating_sub(n)),
        Arith::Sub => (least.saturating_add(n), greatest.saturating_add(n)),
        Arith::Mul => (least / n, greatest / n),
    };
    (low.max(least), high.min(greatest))
}
