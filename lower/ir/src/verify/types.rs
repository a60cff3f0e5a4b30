//! The arguments, results and edges of each operation.

use std::fmt;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Function, Stage, Verdict, require};
use crate::analysis::Cfg;
use crate::text::type_list;
use crate::{Body, Convert, Inst, Op, Signature, Staged, Type, Value, Word};

pub(super) fn check(function: &Function, cfg: &Cfg) -> Verdict {
    let body = function.body;
    let params = exactly(&function.decl().signature.params);
    check_defined(body, "the parameters", &body.blocks[body.entry()].params, &params)
        .map_err(|message| function.block_error(body.entry(), message))?;
    function.check_insts(cfg, |block, inst| {
        check_inst(function, inst, std::ptr::eq(inst, &body.blocks[block].term))
    })
}

fn check_inst(function: &Function, inst: &Inst, ends_block: bool) -> Result<(), String> {
    let body = function.body;
    let form = Form::of(function, inst);
    match &form.outcome {
        Outcome::Results(results) => {
            require(!ends_block, "an instruction cannot end a block")?;
            require(inst.targets.is_empty(), "an instruction has no targets")?;
            check_arguments(body, inst, &form.args)?;
            check_defined(body, "the results", &inst.results, results)
        }
        Outcome::Edges(edges) => {
            require(ends_block, "a terminator must end its block")?;
            require(inst.results.is_empty(), "a terminator has no results")?;
            if inst.targets.len() != edges.len() {
                let (expected, found) = (edges.len(), inst.targets.len());
                return Err(format!("the number of targets should be {expected}, but is {found}"));
            }
            check_arguments(body, inst, &form.args)?;
            for (&target, params) in inst.targets.iter().zip(edges) {
                let what = format_args!("the parameters of {target}");
                check_defined(body, what, &body.blocks[target].params, params)?;
            }
            match inst.op {
                Op::Switch => check_cases(body, &inst.args[1..]),
                Op::TailCall(callee) => {
                    check_tail(function, &function.module.decls[callee].signature)
                }
                Op::TailDispatch(id) => check_tail(function, &function.module.signatures[id]),
                _ => Ok(()),
            }
        }
    }
}

fn check_arguments(body: &Body, inst: &Inst, expected: &[Expected]) -> Result<(), String> {
    check_values(body, "the arguments", &inst.args, expected, Expected::accepts_argument)
}

fn check_defined(
    body: &Body,
    what: impl fmt::Display,
    values: &[Value],
    expected: &[Expected],
) -> Result<(), String> {
    check_values(body, what, values, expected, Expected::accepts)
}

fn check_values(
    body: &Body,
    what: impl fmt::Display,
    values: &[Value],
    expected: &[Expected],
    accepts: fn(Expected, Type) -> bool,
) -> Result<(), String> {
    let found = body.types(values);
    if found.len() == expected.len() && expected.iter().zip(&found).all(|(&e, &ty)| accepts(e, ty))
    {
        return Ok(());
    }
    Err(format!("{what} should be {}, but are {}", type_list(expected), type_list(found)))
}

fn check_cases(body: &Body, cases: &[Value]) -> Result<(), String> {
    let mut seen = FxHashSet::default();
    for &case in cases {
        let case = body.as_const(case).ok_or("a case is not a constant")?;
        if !seen.insert(case) {
            return Err(format!("the case {case} is repeated"));
        }
    }
    Ok(())
}

fn check_tail(function: &Function, callee: &Signature) -> Result<(), String> {
    // The frames of a chain have signatures that are prefixes of one another.
    if function.stage == Stage::Split {
        return Ok(());
    }
    let own = &function.decl().signature;
    require(callee.results == own.results, "the callee's results are not this function's")?;
    require(own.can_fail || !callee.can_fail, "the callee can fail, and this function cannot")
}

/// The types that one position allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expected {
    Exactly(Type),
    Integer,
    Float,
    IntegerOrPointer,
}

type List = SmallVec<[Expected; 8]>;

const BOOL: Expected = Expected::Exactly(Type::I8);
const ERROR: Expected = Expected::Exactly(Type::I64);
const OFFSET: Expected = Expected::Exactly(Type::I64);
const BORROWED: Expected = Expected::Exactly(Type::Ptr);
pub(super) const OWNED: Expected = Expected::Exactly(Type::Ref);

impl Expected {
    fn accepts(self, ty: Type) -> bool {
        match self {
            Self::Exactly(expected) => ty == expected,
            Self::Integer => !ty.is_float() && !ty.is_pointer(),
            Self::Float => ty.is_float(),
            Self::IntegerOrPointer => !ty.is_float(),
        }
    }

    /// Whether an argument brings a count is a question of ownership, not of types.
    fn accepts_argument(self, ty: Type) -> bool {
        self.accepts(ty) || ty.is_pointer() && (self == OWNED || self == BORROWED)
    }
}

impl From<Word> for Expected {
    fn from(word: Word) -> Self {
        match word {
            Word::Int => Self::IntegerOrPointer,
            Word::F32 => Self::Exactly(Type::F32),
            Word::F64 => Self::Exactly(Type::F64),
            Word::Owned => OWNED,
        }
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exactly(ty) => ty.fmt(f),
            Self::Integer => f.write_str("integer"),
            Self::Float => f.write_str("float"),
            Self::IntegerOrPointer => f.write_str("integer or pointer"),
        }
    }
}

fn exactly(types: &[Type]) -> List {
    types.iter().map(|&ty| Expected::Exactly(ty)).collect()
}

fn preceded(first: Expected, rest: &[Type]) -> List {
    [first].into_iter().chain(exactly(rest)).collect()
}

/// What an operation takes and gives.
pub(super) struct Form {
    pub args: List,
    outcome: Outcome,
}

enum Outcome {
    Results(List),
    /// The parameters of each target.
    Edges(Vec<List>),
}

fn instruction(args: &[Expected], results: &[Expected]) -> Form {
    Form { args: args.into(), outcome: Outcome::Results(results.into()) }
}

fn terminator(args: &[Expected], edges: &[&[Expected]]) -> Form {
    let edges = edges.iter().map(|&params| params.into()).collect();
    Form { args: args.into(), outcome: Outcome::Edges(edges) }
}

fn call(args: &[Expected], results: &[Expected], can_fail: bool) -> Form {
    if can_fail { terminator(args, &[results, &[ERROR]]) } else { instruction(args, results) }
}

impl Form {
    /// The form that `inst` should have. An operation that works on several types is taken to mean
    /// that of its first operand.
    pub fn of(function: &Function, inst: &Inst) -> Form {
        use Expected::{Exactly, Float, Integer, IntegerOrPointer};
        let &Function { module, body, .. } = function;
        let type_of = |index: usize| inst.args.get(index).map(|&arg| body.ty(arg).borrowed());
        let first_or =
            |class: Expected| type_of(0).filter(|&ty| class.accepts(ty)).map_or(class, Exactly);
        let (int, float) = (first_or(Integer), first_or(Float));
        let own_protocol = || module.protocol_of(function.func);
        match inst.op {
            Op::Add if type_of(0) == Some(Type::Ptr) => {
                instruction(&[BORROWED, OFFSET], &[BORROWED])
            }
            Op::Add
            | Op::Sub
            | Op::Mul
            | Op::MulHigh
            | Op::Div { .. }
            | Op::Rem { .. }
            | Op::And
            | Op::Or
            | Op::Xor => instruction(&[int, int], &[int]),
            Op::Shl | Op::Shr { .. } => instruction(&[int, Integer], &[int]),
            Op::Cmp(_) => instruction(&[first_or(IntegerOrPointer); 2], &[BOOL]),
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => instruction(&[float, float], &[float]),
            Op::FNeg | Op::FAbs | Op::Sqrt | Op::Floor | Op::Ceil => {
                instruction(&[float], &[float])
            }
            Op::FCmp(_) => instruction(&[float, float], &[BOOL]),
            Op::Convert(Convert::Int { .. }) => instruction(&[IntegerOrPointer], &[Integer]),
            Op::Convert(Convert::IntToFloat { .. }) => instruction(&[Integer], &[Float]),
            Op::Convert(Convert::FloatToInt { .. }) => instruction(&[Float], &[Integer]),
            Op::Convert(Convert::Float) => instruction(&[Float], &[Float]),
            Op::Opaque => {
                let copied = type_of(0).map_or(Integer, Exactly);
                instruction(&[copied], &[copied])
            }
            Op::Select => {
                let chosen = type_of(1).map_or(Integer, Exactly);
                instruction(&[IntegerOrPointer, chosen, chosen], &[chosen])
            }

            Op::GetVar(var) => instruction(&[], &[Exactly(body.vars[var].0)]),
            Op::SetVar(var) => instruction(&[Exactly(body.vars[var].0)], &[]),

            Op::Load(access) => instruction(&[BORROWED], &[Exactly(access.ty)]),
            Op::Store(access) => instruction(&[BORROWED, Exactly(access.ty)], &[]),
            Op::Copy(_) => instruction(&[BORROWED, BORROWED], &[]),
            Op::Zero(_) | Op::Free(_) | Op::Hold(_) => instruction(&[BORROWED], &[]),
            Op::SlotStart(_) => instruction(&[], &[]),
            Op::Alloc(_) => instruction(&[], &[OWNED]),
            Op::Retain(_) => instruction(&[BORROWED], &[OWNED]),
            Op::Release(_) => instruction(&[OWNED], &[]),

            Op::Trace => instruction(&[ERROR, Integer], &[ERROR]),
            Op::Postpone => instruction(&[ERROR], &[]),

            Op::Call(callee) => {
                let Signature { params, results, can_fail } = &module.decls[callee].signature;
                call(&exactly(params), &exactly(results), *can_fail)
            }
            Op::Dispatch(id) => {
                let Signature { params, results, can_fail } = &module.signatures[id];
                call(&preceded(Integer, params), &exactly(results), *can_fail)
            }
            Op::Builtin(builtin) => {
                let params: List = builtin.params.iter().map(|&word| word.into()).collect();
                call(&params, builtin.result.map(Expected::from).as_slice(), builtin.can_fail)
            }

            Op::Is(_) => instruction(&[BORROWED], &[BOOL]),
            Op::Result { protocol, .. } => {
                instruction(&[BORROWED], &exactly(&module.protocols[protocol].result))
            }
            Op::Resume { protocol, .. } => {
                let protocol = &module.protocols[protocol];
                let yielded = exactly(&protocol.yielded);
                terminator(&preceded(BORROWED, &protocol.sent), &[&yielded, &[], &[], &[ERROR]])
            }
            Op::Close => terminator(&[BORROWED], &[&[], &[ERROR]]),

            Op::Jump => {
                let target = inst.targets.first().and_then(|&target| body.blocks.get(target));
                let params =
                    target.map_or_else(List::new, |data| exactly(&body.types(&data.params)));
                terminator(&params, &[&params])
            }
            Op::Branch => terminator(&[IntegerOrPointer], &[&[], &[]]),
            Op::Switch => {
                let count = inst.args.len().max(1);
                terminator(&vec![int; count], &vec![&[][..]; count])
            }
            Op::Checked { .. } => terminator(&[int, int], &[&[int], &[]]),
            Op::CheckStack(_) | Op::Poll { .. } | Op::Settle => terminator(&[], &[&[], &[]]),
            Op::Return if function.decl().coroutine.is_some() => {
                terminator(&exactly(&own_protocol().result), &[])
            }
            Op::Return => terminator(&exactly(&function.decl().signature.results), &[]),
            Op::Fail => terminator(&[ERROR], &[]),
            Op::TailCall(callee) => {
                terminator(&exactly(&module.decls[callee].signature.params), &[])
            }
            Op::TailDispatch(id) => {
                terminator(&preceded(Integer, &module.signatures[id].params), &[])
            }
            Op::Unreachable => terminator(&[], &[]),

            Op::Begin if !inst.args.is_empty() => {
                terminator(&[Exactly(Type::Ptr)], &[&[], &[ERROR]])
            }
            Op::Cleanup(_) => instruction(&[Exactly(Type::Ref)], &[]),
            Op::Begin | Op::Wait => terminator(&[], &[&[], &[ERROR]]),
            Op::Yield => {
                let protocol = own_protocol();
                terminator(&exactly(&protocol.yielded), &[&exactly(&protocol.sent), &[ERROR]])
            }
            Op::Delegate(child) => terminator(
                &[OWNED],
                &[&exactly(&module.protocols[child].result), &[ERROR], &[ERROR]],
            ),
            Op::Stage(Staged::Release) => terminator(&[OWNED], &[&[ERROR]]),
            Op::Stage(Staged::Close) => terminator(&[BORROWED], &[&[ERROR]]),
        }
    }
}
