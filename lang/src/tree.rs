//! The typed tree: a checked program as a small, monomorphic core language.
//!
//! Everything that is only convenience is gone by now: generics, methods, modules, constants,
//! `while`, `?`, tuple assignment, f-strings, maps, ranges and structural comparison have become
//! calls and the few forms below. What is left is what decides evaluation order and lifetimes.

use coroj_parser::{Span, ids};
use cranelift_entity::PrimaryMap;

ids! {
    /// An interned type: two types are the same exactly when their ids are.
    Ty "ty",
    FuncId "fn",
    GlobalId "global",
    LocalId "local",
    ExprId "expr",
    PatId "pat",
    /// Names a loop or a labelled block within its function.
    Label "label",
}

#[derive(Debug)]
pub struct Program {
    pub types: PrimaryMap<Ty, TyKind>,
    pub functions: PrimaryMap<FuncId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    /// The top level: a future with no parameters, whose body is a [`ExprKind::Block`] holding the
    /// `let`s of used files, then the statements of the main file, then the call of `main`.
    pub entry: FuncId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TyKind {
    Int {
        bits: u8,
        signed: bool,
    },
    Float {
        bits: u8,
    },
    Bool,
    Char,
    Str,
    /// `()` is the empty tuple.
    Tuple(Vec<Ty>),
    Array(Ty, u32),
    List(Ty),
    Adt(Adt),
    Fn(Vec<Ty>, Ty),
    Coroutine(CoroutineTy),
    Task(Ty),
}

/// One instance of a struct or an enum. A struct has a single variant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Adt {
    /// As the user would write it, such as `Tree<int>`.
    pub name: String,
    pub kind: AdtKind,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AdtKind {
    /// An enum, or a struct with no `mut` field.
    Value,
    /// `Option` (`None`, then `Some`) or `Result`: recursion through one is broken elsewhere.
    Wrapper,
    /// A struct with a `mut` field.
    Shared,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub name: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// The position, as text, for a field of a tuple-like variant.
    pub name: String,
    pub ty: Ty,
    pub mutable: bool,
}

/// The parts that a kind does not have are `()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CoroutineTy {
    pub kind: CoroutineKind,
    pub yields: Ty,
    pub takes: Ty,
    pub returns: Ty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CoroutineKind {
    Gen,
    Future,
    Stream,
}

/// A top-level variable that a function uses. The others are plain locals of the entry function.
#[derive(Debug)]
pub struct Global {
    pub name: String,
    pub ty: Ty,
    pub mutable: bool,
}

/// One instance of a function, method, closure, `async` block or constant.
#[derive(Debug)]
pub struct Function {
    /// For traces and reports: `walk`, `Tree<int>::walk`, `shapes::area`, `main::{closure}`.
    pub name: String,
    pub span: Span,
    /// Written by the user, rather than part of the prelude or derived by the compiler.
    pub user: bool,
    /// For a closure or `async` block, the locals that stand for the variables it captures.
    pub captures: Vec<LocalId>,
    /// A parameter that is a pattern becomes a plain one and a `let`.
    pub params: Vec<LocalId>,
    /// What a call evaluates to; for a coroutine, its [`TyKind::Coroutine`].
    pub returns: Ty,
    pub is_coroutine: bool,
    pub body: ExprId,
    pub locals: PrimaryMap<LocalId, Local>,
    pub exprs: PrimaryMap<ExprId, Expr>,
    pub pats: PrimaryMap<PatId, Pat>,
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: String,
    pub ty: Ty,
    /// Declared `mut`, or declared without a value. The same on both sides of a capture.
    pub mutable: bool,
    /// Captured by a closure or `async` block, or itself in [`Function::captures`].
    pub captured: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Var {
    Local(LocalId),
    Global(GlobalId),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    /// An expression that never finishes, such as `return`, may have any type.
    pub ty: Ty,
    pub span: Span,
}

/// Operands are evaluated in the order they are listed.
#[derive(Clone, Debug)]
pub enum ExprKind {
    /// An integer (sign-extended if its type is signed), a `bool` or a `char`.
    Int(i64),
    Float(f64),
    Str(String),
    Var(Var),
    /// A function's name used as a value.
    Func(FuncId),
    /// A closure or, when the function is a coroutine, an `async` block. The captures are locals
    /// of this function, in the order of [`Function::captures`].
    Closure(FuncId, Vec<LocalId>),

    /// A tuple, struct or enum value. Every field appears once, with its position.
    Construct {
        variant: u32,
        fields: Vec<(u32, ExprId)>,
    },
    /// A list or an array, as the type says.
    Sequence(Vec<ExprId>),
    /// `[item; count]`, a list or an array. The count comes first; the item, that many times.
    Repeat {
        count: ExprId,
        item: ExprId,
    },
    /// A field of a tuple or struct.
    Field(ExprId, u32),
    /// A checked element of a list or an array.
    Index(ExprId, ExprId),

    Unary(UnaryOp, ExprId),
    /// On two numbers, `bool`s or `char`s of one type (a shift takes any two integers), or
    /// [`BinaryOp::Add`] on two strings.
    Binary(BinaryOp, ExprId, ExprId),
    And(ExprId, ExprId),
    Or(ExprId, ExprId),
    /// `as`, to this expression's type.
    Cast(ExprId),
    /// The place is a [`Var`](Self::Var), a `mut` [`Field`](Self::Field), an
    /// [`Index`](Self::Index) of a list, or an `Index` of an array that is itself a place.
    Assign {
        place: ExprId,
        op: Option<BinaryOp>,
        value: ExprId,
    },

    Call(FuncId, Vec<ExprId>),
    CallValue(ExprId, Vec<ExprId>),
    /// A call of a prelude function that has no body, by its name without the leading `__`.
    Intrinsic(String, Vec<ExprId>),

    /// With a label, a block that `break` can leave.
    Block {
        label: Option<Label>,
        stmts: Vec<Stmt>,
        tail: Option<ExprId>,
    },
    If {
        condition: ExprId,
        then: ExprId,
        otherwise: Option<ExprId>,
    },
    /// `if let`. Unlike a `match`, it releases the temporaries of `value` before either branch.
    IfLet {
        pat: PatId,
        value: ExprId,
        then: ExprId,
        otherwise: Option<ExprId>,
    },
    /// The arms are exhaustive.
    Match(ExprId, Vec<Arm>),
    Loop(Label, ExprId),
    /// The source is a generator that takes `()`, and the pattern cannot fail.
    For {
        label: Label,
        pat: PatId,
        source: ExprId,
        body: ExprId,
    },
    Break(Label, Option<ExprId>),
    Continue(Label),
    Return(Option<ExprId>),
    /// The handler sees the error's message through a pattern that cannot fail.
    Try {
        body: ExprId,
        message: PatId,
        handler: ExprId,
    },

    Yield(ExprId),
    /// The operand is a generator or, in a stream, a generator or a stream.
    YieldFrom(ExprId),
    /// The operand is a future.
    Await(ExprId),
    With {
        pat: PatId,
        source: ExprId,
        body: ExprId,
    },
}

#[derive(Clone, Debug)]
pub enum Stmt {
    /// `otherwise` is the block of a `let ... else`, which never finishes.
    Let {
        pat: PatId,
        value: ExprId,
        otherwise: Option<ExprId>,
    },
    /// `let x;`. The checker has proved that it is assigned before it is read.
    Declare(Var),
    Defer(ExprId),
    Expr(ExprId),
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pat: PatId,
    pub guard: Option<ExprId>,
    pub body: ExprId,
}

#[derive(Clone, Debug)]
pub struct Pat {
    pub kind: PatKind,
    pub ty: Ty,
}

#[derive(Clone, Debug)]
pub enum PatKind {
    Wildcard,
    /// `name`, or `name @ pattern`.
    Bind(Var, Option<PatId>),
    /// An inclusive range of integers, `bool`s or `char`s, encoded as in [`ExprKind::Int`].
    Range(i64, i64),
    /// An inclusive range of floats.
    FloatRange(f64, f64),
    Str(String),
    /// A tuple, struct or enum value, with the fields that matter in the order they are written.
    Construct {
        variant: u32,
        fields: Vec<(u32, PatId)>,
    },
    /// Every alternative binds the same variables.
    Or(Vec<PatId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Neg,
    /// Logical on a `bool`, bitwise on an integer.
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Program {
    /// As the user would write it.
    pub fn type_name(&self, ty: Ty) -> String {
        let list = |types: &[Ty]| {
            types.iter().map(|&ty| self.type_name(ty)).collect::<Vec<_>>().join(", ")
        };
        match &self.types[ty] {
            TyKind::Int { bits: 64, signed: true } => "int".into(),
            TyKind::Int { bits, signed } => format!("{}{bits}", if *signed { 'i' } else { 'u' }),
            TyKind::Float { bits } => if *bits == 64 { "float" } else { "f32" }.into(),
            TyKind::Bool => "bool".into(),
            TyKind::Char => "char".into(),
            TyKind::Str => "str".into(),
            TyKind::Tuple(items) => format!("({})", list(items)),
            TyKind::Array(item, len) => format!("[{}; {len}]", self.type_name(*item)),
            TyKind::List(item) => format!("List<{}>", self.type_name(*item)),
            TyKind::Adt(adt) => adt.name.clone(),
            TyKind::Fn(params, returns) => {
                format!("fn({}) -> {}", list(params), self.type_name(*returns))
            }
            TyKind::Task(result) => format!("Task<{}>", self.type_name(*result)),
            &TyKind::Coroutine(CoroutineTy { kind, yields, takes, returns }) => {
                let mut arguments = if kind == CoroutineKind::Future {
                    vec![returns]
                } else {
                    vec![yields, takes, returns]
                };
                while arguments.len() > 1
                    && self.types[arguments[arguments.len() - 1]] == TyKind::Tuple(Vec::new())
                {
                    arguments.pop();
                }
                format!("{kind:?}<{}>", list(&arguments))
            }
        }
    }
}
