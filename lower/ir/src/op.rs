//! The operations. Each is written `arguments -> results`, or with its edges in brackets.

use crate::{Builtin, FuncId, ProtocolId, SigId, Slot, Type, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // Pure instructions. Integers wrap, and a `bool` is an `i8` of 0 or 1.
    /// Also adds an `i64` to an address.
    Add,
    Sub,
    Mul,
    /// The upper half of an unsigned product.
    MulHigh,
    /// The divisor is not zero, and the quotient fits.
    Div {
        signed: bool,
    },
    /// The divisor is not zero.
    Rem {
        signed: bool,
    },
    And,
    Or,
    Xor,
    /// The amount has any integer type, and is taken modulo the width.
    Shl,
    Shr {
        signed: bool,
    },
    Cmp(IntCmp),
    FAdd,
    FSub,
    FMul,
    FDiv,
    FNeg,
    FAbs,
    Sqrt,
    Floor,
    Ceil,
    FCmp(FloatCmp),
    /// To the type of the result.
    Convert(Convert),
    /// `condition, if_true, if_false -> value`, on anything but a `ref`.
    Select,
    /// `value -> value`: a copy that the back end cannot see through.
    Opaque,

    // Variables, which exist only until `edit::promote_vars`.
    GetVar(Var),
    SetVar(Var),

    // Memory.
    /// `address -> value`. Loading a `ref` moves the count out; loading a `ptr` borrows.
    Load(Access),
    /// `address, value`.
    Store(Access),
    /// `to, from`, for this many bytes that may overlap. No count changes.
    Copy(u32),
    /// `address`, for this many bytes.
    Zero(u32),
    /// Whatever the slot held is no longer needed.
    SlotStart(Slot),
    /// `-> ref`: an object with this state word and a count of one. Its references must be stored
    /// before anything else allocates.
    Alloc(u32),
    /// `object`, of this size, which holds nothing that needs releasing.
    Free(u32),
    /// `object -> ref`.
    Retain(Counted),
    /// `ref`. An error from a `defer` that this runs is postponed until the next [`Op::Settle`].
    Release(Counted),

    // Errors, which are `i64` words; zero is none.
    /// `error, site -> error`: adds a line to the trace.
    Trace,
    /// `error`: makes it fatal and leaves it for the next [`Op::Settle`].
    Postpone,

    // Calls: `arguments -> results`, or `arguments [returned(results), failed(error)]`.
    /// Calling a coroutine runs its ramp, and gives its handle.
    Call(FuncId),
    /// The first argument is a state word, which selects the function from the module's code table.
    Dispatch(SigId),
    Builtin(&'static Builtin),

    // Operations on the handle of a coroutine, which splitting replaces.
    /// `handle -> bool`.
    Is(Phase),
    /// `handle -> results` of one that has returned: taken, which ends it, or else retained.
    Result {
        protocol: ProtocolId,
        take: bool,
    },
    /// `handle`: from now on, or no longer, resuming or closing it is an error.
    Hold(bool),
    /// `handle, sent [yielded(values), waiting, finished, failed(error)]`. Where the coroutine is
    /// known, the call is direct.
    Resume {
        protocol: ProtocolId,
        known: Option<FuncId>,
    },
    /// `handle [closed, failed(error)]`.
    Close,

    /// `ref`, which is null or the last handle of this coroutine, whose frame is not on the heap.
    Cleanup(FuncId),

    // Terminators.
    Jump,
    /// `condition [not zero, zero]`.
    Branch,
    /// `value, constants [otherwise, one for each constant]`.
    Switch,
    /// `a, b [fits(result), overflows]`.
    Checked {
        op: Arith,
        signed: bool,
    },
    /// `[within, exceeded]`. Both limits count as exceeded once the run has been told to stop.
    CheckStack(Limit),
    /// `[running, told to stop]`. An optional one is only there so that a loop can be stopped.
    Poll {
        optional: bool,
    },
    /// `[settled, unsettled]`: whether a release may have postponed an error, or garbage has cleanups
    /// to run. The builtin `settle` deals with both.
    Settle,
    /// `results`.
    Return,
    /// `error`. It also ends the destruction of a coroutine, and then may be zero.
    Fail,
    /// `arguments`, in place of a return with the same results.
    TailCall(FuncId),
    TailDispatch(SigId),
    Unreachable,

    // Suspends. The last edge is `destroyed(error)`: the cleanup that ends in `Fail`, where the
    // error is that of a child's cleanup, or zero.
    /// `[started, destroyed]`: the frame comes to exist, and the ramp returns its handle. Given
    /// a parameter of the ramp as its argument, the frame is made at that address and never freed.
    Begin,
    /// `values [resumed(sent), destroyed]`.
    Yield,
    /// `[resumed, destroyed]`: the task waits.
    Wait,
    /// `ref [returned(results), failed(error), destroyed]`: runs a child with this protocol to its
    /// end, yielding and waiting as it does, and then releases it.
    Delegate(ProtocolId),
    /// `object [destroyed]`: during destruction, has the runtime's work list do this, so that the
    /// native stack does not grow.
    Stage(Staged),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntCmp {
    Eq,
    Ne,
    Lt { signed: bool },
    Le { signed: bool },
}

/// False if either side is NaN, except for `Ne`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatCmp {
    Eq,
    Ne,
    Lt,
    Le,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arith {
    Add,
    Sub,
    Mul,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Convert {
    /// From an address, or between integers of any two widths; the flag says how to widen.
    Int {
        signed: bool,
    },
    IntToFloat {
        signed: bool,
    },
    /// Saturating, and zero for NaN.
    FloatToInt {
        signed: bool,
    },
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub ty: Type,
    pub offset: i32,
    pub region: Region,
}

/// Accesses in different regions never touch the same bytes, except for [`Region::Any`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// Part of an object that is written once, before it is read.
    Fixed,
    /// A field of an object or a global. Different offsets do not overlap.
    Field,
    /// The length, capacity or storage of a list. Different offsets do not overlap.
    List,
    /// An item of a list or an array.
    Item,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counted {
    pub nullable: bool,
    /// The object leads to no coroutine or task, so freeing it cannot be observed.
    pub inert: bool,
}

impl Counted {
    pub const UNKNOWN: Self = Self { nullable: true, inert: false };
    pub const HANDLE: Self = Self { nullable: false, inert: false };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Unstarted,
    /// It has started, and could be resumed now.
    Paused,
    Finished,
    /// Finished, with a result.
    Returned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Limit {
    Calls,
    /// The lower one that leaves plain calls a reserve.
    Delegation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Staged {
    Release,
    Close,
}

impl IntCmp {
    /// The comparison that is true, of the operands swapped, exactly when this one is false.
    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt { signed } => Self::Le { signed },
            Self::Le { signed } => Self::Lt { signed },
        }
    }
}

impl Arith {
    pub fn wrapping(self) -> Op {
        match self {
            Self::Add => Op::Add,
            Self::Sub => Op::Sub,
            Self::Mul => Op::Mul,
        }
    }
}

impl Access {
    pub fn new(ty: Type, offset: i32, region: Region) -> Self {
        Self { ty, offset, region }
    }

    pub fn any(ty: Type, offset: i32) -> Self {
        Self::new(ty, offset, Region::Any)
    }
}

impl Op {
    /// Whether its one result depends on its arguments alone.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(
            self,
            Add | Sub
                | Mul
                | MulHigh
                | Div { .. }
                | Rem { .. }
                | And
                | Or
                | Xor
                | Shl
                | Shr { .. }
                | Cmp(_)
                | FAdd
                | FSub
                | FMul
                | FDiv
                | FNeg
                | FAbs
                | Sqrt
                | Floor
                | Ceil
                | FCmp(_)
                | Convert(_)
                | Select
                | Opaque
        )
    }

    /// Whether it can go if its results are not used.
    pub fn is_removable(self) -> bool {
        self.is_pure() || matches!(self, Op::Load(_) | Op::GetVar(_) | Op::Is(_))
    }

    pub fn is_suspend(self) -> bool {
        matches!(self, Op::Begin | Op::Yield | Op::Wait | Op::Delegate(_) | Op::Stage(_))
    }

    /// Whether other script code may run during it, changing or freeing anything it can reach.
    pub fn runs_script(self) -> bool {
        match self {
            Op::Call(_)
            | Op::Dispatch(_)
            | Op::TailCall(_)
            | Op::TailDispatch(_)
            | Op::Resume { .. }
            | Op::Cleanup(_)
            | Op::Close => true,
            Op::Builtin(builtin) => builtin.reenters,
            Op::Release(counted) => !counted.inert,
            _ => self.is_suspend(),
        }
    }
}
