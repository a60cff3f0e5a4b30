//! The name and attributes of each operation, stated once for printing and for parsing.

use super::names::Keyword;
use super::parse_body::BodyParser;
use super::print::BodyPrinter;
use super::tokens::{Kind, Parsed, Tokens};
use crate::{
    Access, Arith, Builtin, Convert, Counted, FloatCmp, FuncId, IntCmp, Limit, Op, Phase,
    ProtocolId, Region, SigId, Slot, Staged, Var,
};

/// Each row is `name [attributes] => (op)`. The op is a pattern that binds the attributes when
/// printing, and an expression that uses them when parsing.
macro_rules! operations {
    ($($name:literal $([$($attribute:ident),*])? => ($($op:tt)*),)*) => {
        /// The name of `op`, and then its attributes.
        pub(super) fn print_op(op: Op, printer: &BodyPrinter) -> Vec<String> {
            match op {
                $(Op::$($op)* => {
                    let words = [$name.into() $($(, $attribute.print(printer))*)?];
                    words.into_iter().filter(|word: &String| !word.is_empty()).collect()
                })*
            }
        }

        pub(super) fn parse_op(parser: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Op> {
            let name = tokens.take(Kind::Word, "an operation")?;
            match name.text {
                $($name => {
                    $($(let $attribute = Attribute::parse(parser, tokens)?;)*)?
                    Ok(Op::$($op)*)
                })*
                _ => Err(tokens.unknown(name, "operation")),
            }
        }
    };
}

operations! {
    "add" => (Add),
    "sub" => (Sub),
    "mul" => (Mul),
    "mul_high" => (MulHigh),
    "sdiv" => (Div { signed: true }),
    "udiv" => (Div { signed: false }),
    "srem" => (Rem { signed: true }),
    "urem" => (Rem { signed: false }),
    "and" => (And),
    "or" => (Or),
    "xor" => (Xor),
    "shl" => (Shl),
    "sshr" => (Shr { signed: true }),
    "ushr" => (Shr { signed: false }),
    "cmp.eq" => (Cmp(IntCmp::Eq)),
    "cmp.ne" => (Cmp(IntCmp::Ne)),
    "cmp.slt" => (Cmp(IntCmp::Lt { signed: true })),
    "cmp.ult" => (Cmp(IntCmp::Lt { signed: false })),
    "cmp.sle" => (Cmp(IntCmp::Le { signed: true })),
    "cmp.ule" => (Cmp(IntCmp::Le { signed: false })),
    "fadd" => (FAdd),
    "fsub" => (FSub),
    "fmul" => (FMul),
    "fdiv" => (FDiv),
    "fneg" => (FNeg),
    "fabs" => (FAbs),
    "sqrt" => (Sqrt),
    "floor" => (Floor),
    "ceil" => (Ceil),
    "fcmp.eq" => (FCmp(FloatCmp::Eq)),
    "fcmp.ne" => (FCmp(FloatCmp::Ne)),
    "fcmp.lt" => (FCmp(FloatCmp::Lt)),
    "fcmp.le" => (FCmp(FloatCmp::Le)),
    "sint_to_int" => (Convert(Convert::Int { signed: true })),
    "uint_to_int" => (Convert(Convert::Int { signed: false })),
    "sint_to_float" => (Convert(Convert::IntToFloat { signed: true })),
    "uint_to_float" => (Convert(Convert::IntToFloat { signed: false })),
    "float_to_sint" => (Convert(Convert::FloatToInt { signed: true })),
    "float_to_uint" => (Convert(Convert::FloatToInt { signed: false })),
    "float_to_float" => (Convert(Convert::Float)),
    "opaque" => (Opaque),
    "select" => (Select),

    "get" [var] => (GetVar(var)),
    "set" [var] => (SetVar(var)),

    "load" [access] => (Load(access)),
    "store" [access] => (Store(access)),
    "copy" [size] => (Copy(size)),
    "zero" [size] => (Zero(size)),
    "slot_start" [slot] => (SlotStart(slot)),
    "alloc" [state] => (Alloc(state)),
    "free" [size] => (Free(size)),
    "retain" [counted] => (Retain(counted)),
    "release" [counted] => (Release(counted)),

    "trace" => (Trace),
    "postpone" => (Postpone),

    "call" [callee] => (Call(callee)),
    "dispatch" [signature] => (Dispatch(signature)),
    "builtin" [builtin] => (Builtin(builtin)),

    "is.unstarted" => (Is(Phase::Unstarted)),
    "is.paused" => (Is(Phase::Paused)),
    "is.finished" => (Is(Phase::Finished)),
    "is.returned" => (Is(Phase::Returned)),
    "result.take" [protocol] => (Result { protocol, take: true }),
    "result.retain" [protocol] => (Result { protocol, take: false }),
    "hold" => (Hold(true)),
    "unhold" => (Hold(false)),
    "resume" [protocol, known] => (Resume { protocol, known }),
    "cleanup" [callee] => (Cleanup(callee)),
    "close" => (Close),

    "jump" => (Jump),
    "branch" => (Branch),
    "switch" => (Switch),
    "checked.sadd" => (Checked { op: Arith::Add, signed: true }),
    "checked.uadd" => (Checked { op: Arith::Add, signed: false }),
    "checked.ssub" => (Checked { op: Arith::Sub, signed: true }),
    "checked.usub" => (Checked { op: Arith::Sub, signed: false }),
    "checked.smul" => (Checked { op: Arith::Mul, signed: true }),
    "checked.umul" => (Checked { op: Arith::Mul, signed: false }),
    "check_stack.calls" => (CheckStack(Limit::Calls)),
    "check_stack.delegation" => (CheckStack(Limit::Delegation)),
    "poll" => (Poll { optional: true }),
    "unless_stopping" => (Poll { optional: false }),
    "settle" => (Settle),
    "return" => (Return),
    "fail" => (Fail),
    "tail_call" [callee] => (TailCall(callee)),
    "tail_dispatch" [signature] => (TailDispatch(signature)),
    "unreachable" => (Unreachable),

    "begin" => (Begin),
    "yield" => (Yield),
    "wait" => (Wait),
    "delegate" [protocol] => (Delegate(protocol)),
    "stage.release" => (Stage(Staged::Release)),
    "stage.close" => (Stage(Staged::Close)),
}

/// Whether the arguments of `op` go in parentheses.
pub(super) fn is_call(op: Op) -> bool {
    matches!(
        op,
        Op::Call(_) | Op::Dispatch(_) | Op::Builtin(_) | Op::TailCall(_) | Op::TailDispatch(_)
    )
}

/// Whether a comma separates the attributes of `op` from its arguments.
pub(super) fn has_comma(op: Op) -> bool {
    matches!(
        op,
        Op::SetVar(_)
            | Op::Load(_)
            | Op::Store(_)
            | Op::Copy(_)
            | Op::Zero(_)
            | Op::Free(_)
            | Op::Result { .. }
            | Op::Resume { .. }
            | Op::Delegate(_)
    )
}

/// Something written between the name of an operation and its arguments.
trait Attribute: Sized {
    fn print(self, printer: &BodyPrinter) -> String;
    fn parse(parser: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self>;
}

impl Attribute for u32 {
    fn print(self, _: &BodyPrinter) -> String {
        self.to_string()
    }

    fn parse(_: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self> {
        tokens.integer()
    }
}

impl Attribute for Var {
    fn print(self, printer: &BodyPrinter) -> String {
        printer.var(self)
    }

    fn parse(parser: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self> {
        parser.vars.read(tokens, Kind::Label, "variable")
    }
}

impl Attribute for Slot {
    fn print(self, printer: &BodyPrinter) -> String {
        printer.slot(self)
    }

    fn parse(parser: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self> {
        parser.slots.read(tokens, Kind::Label, "slot")
    }
}

impl Attribute for Access {
    fn print(self, _: &BodyPrinter) -> String {
        match self.offset {
            0 => format!("{} {}", self.ty, self.region.word()),
            offset => format!("{} {}{offset:+}", self.ty, self.region.word()),
        }
    }

    fn parse(_: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self> {
        let (ty, region) = (tokens.keyword()?, tokens.eat_keyword().unwrap_or(Region::Any));
        let offset = if tokens.peek().kind == Kind::Number { tokens.integer()? } else { 0 };
        Ok(Self { ty, offset, region })
    }
}

impl Attribute for Counted {
    fn print(self, _: &BodyPrinter) -> String {
        let flags = [self.nullable.then_some("nullable"), self.inert.then_some("inert")];
        flags.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn parse(_: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self> {
        Ok(Self { nullable: tokens.eat("nullable"), inert: tokens.eat("inert") })
    }
}

impl Attribute for FuncId {
    fn print(self, printer: &BodyPrinter) -> String {
        printer.tables.function(self)
    }

    fn parse(parser: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self> {
        parser.module.function(tokens)
    }
}

/// The coroutine that a `resume` is known to run.
impl Attribute for Option<FuncId> {
    fn print(self, printer: &BodyPrinter) -> String {
        self.map_or_else(String::new, |func| format!("known {}", func.print(printer)))
    }

    fn parse(parser: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self> {
        tokens.after("known", |tokens| parser.module.function(tokens))
    }
}

impl Attribute for SigId {
    fn print(self, printer: &BodyPrinter) -> String {
        printer.tables.signature(self)
    }

    fn parse(parser: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self> {
        parser.module.signature(tokens)
    }
}

impl Attribute for ProtocolId {
    fn print(self, printer: &BodyPrinter) -> String {
        printer.tables.protocol(self)
    }

    fn parse(parser: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self> {
        parser.module.protocol(tokens)
    }
}

impl Attribute for &'static Builtin {
    fn print(self, _: &BodyPrinter) -> String {
        self.name.into()
    }

    fn parse(_: &mut BodyParser, tokens: &mut Tokens) -> Parsed<Self> {
        let name = tokens.take(Kind::Word, "a builtin")?;
        Builtin::find(name.text).ok_or_else(|| tokens.unknown(name, "builtin"))
    }
}
