//! The syntax tree.
//!
//! One [`Ast`] holds the nodes of every file, and nodes refer to each other by index, so dropping a
//! tree never recurses. Every node is cheap to clone, which lets a reader keep one while more of
//! the prelude is parsed into the same arena.
//!
//! Brackets nest at most [`MAX_NESTING`](crate::MAX_NESTING) deep, but a chain such as `a + b + c`
//! or `a.f().g()` leans left and is as deep as it is long: a recursive reader must grow its stack.
//! Parentheses leave no node. An `Error` node has been reported and needs no second message.

use std::ops::Index;
use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::source::Span;

/// The children of a node; a clone shares them.
pub type List<T> = Arc<[T]>;

/// The nodes and names of a whole program. Index it with any id, or with a [`Name`] for its text.
#[derive(Clone, Default, Debug)]
pub struct Ast {
    pub items: PrimaryMap<ItemId, Item>,
    pub exprs: PrimaryMap<ExprId, Expr>,
    pub patterns: PrimaryMap<PatternId, Pattern>,
    pub types: PrimaryMap<TypeId, Type>,
    names: IndexSet<Box<str>, FxBuildHasher>,
}

impl Ast {
    pub fn new() -> Ast {
        Ast::default()
    }

    pub fn intern(&mut self, text: &str) -> Name {
        self.find_name(text).unwrap_or_else(|| Name::new(self.names.insert_full(text.into()).0))
    }

    /// The name spelled `text`, if it has been interned.
    pub fn find_name(&self, text: &str) -> Option<Name> {
        self.names.get_index_of(text).map(Name::new)
    }
}

crate::ids! {
    /// An interned identifier or label. `self` and `Self` are ordinary names.
    Name "name",
    ItemId "item",
    ExprId "expr",
    PatternId "pattern",
    TypeId "type",
}

macro_rules! index_by {
    ($($id:ident => $table:ident: $node:ty),*) => {$(
        impl Index<$id> for Ast {
            type Output = $node;
            fn index(&self, id: $id) -> &$node {
                &self.$table[id]
            }
        }
    )*};
}

index_by!(ItemId => items: Item, ExprId => exprs: Expr, PatternId => patterns: Pattern, TypeId => types: Type);

impl Index<Name> for Ast {
    type Output = str;
    fn index(&self, name: Name) -> &str {
        &self.names[name.index()]
    }
}

/// A name where it was written.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Ident {
    pub name: Name,
    pub span: Span,
}

/// `x`, `Tree::Leaf`, `List<int>` or `Channel::<int>::new`.
#[derive(Clone, Debug)]
pub struct Path {
    /// Never empty.
    pub segments: List<Segment>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub ident: Ident,
    pub generics: List<TypeId>,
}

impl Path {
    /// The name, if the path is nothing more.
    pub fn as_ident(&self) -> Option<Ident> {
        match &*self.segments {
            [only] if only.generics.is_empty() => Some(only.ident),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Item {
    pub kind: ItemKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    Function(Function),
    Struct(Struct),
    Enum(Enum),
    Impl(Impl),
    Const(Const),
    /// `use geometry;`
    Use(Ident),
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Ident,
    pub is_async: bool,
    pub generics: List<Ident>,
    /// Whether the first parameter is `self`. It is in `params` like any other: a binding named
    /// `self` whose type is the path `Self`. The parser allows it outside an `impl` too.
    pub has_self: bool,
    pub params: List<Param>,
    pub yields: Option<TypeId>,
    /// Only present with `yields`.
    pub takes: Option<TypeId>,
    pub returns: Option<TypeId>,
    /// A block, or `None` where the signature ends in `;`.
    pub body: Option<ExprId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub pattern: PatternId,
    pub ty: TypeId,
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub name: Ident,
    pub generics: List<Ident>,
    pub fields: Fields,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: Ident,
    pub generics: List<Ident>,
    pub variants: List<Variant>,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: Ident,
    pub fields: Fields,
}

/// What a struct or a variant holds.
#[derive(Clone, Debug)]
pub enum Fields {
    Unit,
    Tuple(List<TypeId>),
    Named(List<Field>),
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: Ident,
    pub mutable: bool,
    pub ty: TypeId,
}

#[derive(Clone, Debug)]
pub struct Impl {
    pub generics: List<Ident>,
    pub target: TypeId,
    /// Functions and constants only.
    pub items: List<ItemId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Const {
    pub name: Ident,
    pub ty: TypeId,
    pub value: ExprId,
}

/// The inside of `{ }`, or a whole file.
#[derive(Clone, Default, Debug)]
pub struct Block {
    pub stmts: List<Stmt>,
    /// A last expression with no `;` after it.
    pub tail: Option<ExprId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum StmtKind {
    /// `let pattern: ty = value else { otherwise };`
    Let {
        pattern: PatternId,
        ty: Option<TypeId>,
        value: Option<ExprId>,
        otherwise: Option<ExprId>,
    },
    /// Only a block-like expression, such as `if` or `for`, can go without its semicolon.
    Expr {
        expr: ExprId,
        semicolon: bool,
    },
    Defer(ExprId),
    Item(ItemId),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

/// Every `body` but a closure's or an arm's is an [`ExprKind::Block`] without a label.
#[derive(Clone, Debug)]
pub enum ExprKind {
    Error,
    Literal(Literal),
    /// `f"..."`
    Format(List<FormatPart>),
    Path(Path),
    /// `_`, which only means something in the target of an assignment.
    Wildcard,
    /// `()` when empty.
    Tuple(List<ExprId>),
    /// `[a, b]`: a list or an array.
    List(List<ExprId>),
    /// `[value; count]`
    Repeat {
        value: ExprId,
        count: ExprId,
    },
    /// `Point { x: 1, y, ..base }`; the shorthand `y` is stored as `y: y`.
    Struct {
        path: Path,
        fields: List<FieldValue>,
        base: Option<ExprId>,
    },
    Unary {
        op: UnaryOp,
        operand: ExprId,
    },
    Binary {
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
    },
    /// `target = value`, or `target op= value`. The target may be any expression.
    Assign {
        op: Option<BinaryOp>,
        target: ExprId,
        value: ExprId,
    },
    /// `start..end`, `start..=end` or `start..`
    Range {
        start: ExprId,
        end: Option<ExprId>,
        inclusive: bool,
    },
    Cast {
        value: ExprId,
        ty: TypeId,
    },
    Call {
        callee: ExprId,
        args: List<ExprId>,
    },
    MethodCall {
        receiver: ExprId,
        method: Ident,
        generics: List<TypeId>,
        args: List<ExprId>,
    },
    Field {
        base: ExprId,
        name: Ident,
    },
    /// `base.0`
    TupleField {
        base: ExprId,
        index: u32,
    },
    Index {
        base: ExprId,
        index: ExprId,
    },
    /// `value?`
    Propagate(ExprId),
    Closure {
        params: List<ClosureParam>,
        returns: Option<TypeId>,
        body: ExprId,
    },
    Block {
        label: Option<Ident>,
        block: Block,
    },
    /// `async { }`
    Async(ExprId),
    /// `if` and all of its `else if`s, so that a long chain is not a deep tree.
    If {
        branches: List<Branch>,
        otherwise: Option<ExprId>,
    },
    /// `let pattern = value`. It is only ever the condition of an `if` or `while`, a guard, or an
    /// operand in a chain of `&&` that is one of those.
    Let {
        pattern: PatternId,
        value: ExprId,
    },
    Match {
        value: ExprId,
        arms: List<Arm>,
    },
    Loop {
        label: Option<Ident>,
        body: ExprId,
    },
    While {
        label: Option<Ident>,
        condition: ExprId,
        body: ExprId,
    },
    For {
        label: Option<Ident>,
        is_await: bool,
        pattern: PatternId,
        source: ExprId,
        body: ExprId,
    },
    /// `with pattern = generator { body }`; a left-out `pattern =` is stored as `_`.
    With {
        pattern: PatternId,
        generator: ExprId,
        body: ExprId,
    },
    /// `try { body } catch pattern { handler }`; a left-out pattern is stored as `_`.
    Try {
        body: ExprId,
        pattern: PatternId,
        handler: ExprId,
    },
    Break {
        label: Option<Ident>,
        value: Option<ExprId>,
    },
    Continue {
        label: Option<Ident>,
    },
    Return(Option<ExprId>),
    Yield(Option<ExprId>),
    YieldFrom(ExprId),
    Await(ExprId),
}

#[derive(Clone, Copy, Debug)]
pub struct FieldValue {
    pub name: Ident,
    pub value: ExprId,
}

#[derive(Clone, Copy, Debug)]
pub struct ClosureParam {
    pub pattern: PatternId,
    pub ty: Option<TypeId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub condition: ExprId,
    pub body: ExprId,
}

#[derive(Clone, Copy, Debug)]
pub struct Arm {
    pub pattern: PatternId,
    pub guard: Option<ExprId>,
    pub body: ExprId,
}

/// A minus sign before a nonzero number is part of it, so that `-128i8` is in range.
#[derive(Clone, PartialEq, Debug)]
pub enum Literal {
    /// The magnitude fits a `u64`, and the suffix is an integer type. `b'a'` is `97u8`.
    Int {
        value: i128,
        suffix: Option<Suffix>,
    },
    /// The suffix is a float type.
    Float {
        value: f64,
        suffix: Option<Suffix>,
    },
    Bool(bool),
    Char(char),
    Str(Arc<str>),
}

/// Declares an enum whose variants each have one spelling in source text.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $($name::$variant => $text,)*
                }
            }

            pub fn from_spelling(text: &str) -> Option<$name> {
                match text {
                    $($text => Some($name::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

spelled! {
    /// The type named at the end of a number, as in `1u8`.
    Suffix {
        I8 "i8" I16 "i16" I32 "i32" I64 "i64" U8 "u8" U16 "u16" U32 "u32" U64 "u64"
        F32 "f32" F64 "f64"
    }
}

spelled! {
    UnaryOp { Neg "-" Not "!" }
}

spelled! {
    BinaryOp {
        Add "+" Sub "-" Mul "*" Div "/" Rem "%"
        BitAnd "&" BitOr "|" BitXor "^" Shl "<<" Shr ">>"
        Eq "==" Ne "!=" Lt "<" Le "<=" Gt ">" Ge ">="
        And "&&" Or "||"
    }
}

#[derive(Clone, Debug)]
pub enum FormatPart {
    Text(Arc<str>),
    Hole { value: ExprId, spec: FormatSpec },
}

/// What follows the `:` in a hole: `[[fill]align][+][#][0][width][.precision][style]`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct FormatSpec {
    pub fill: char,
    pub align: Option<Align>,
    /// `+`
    pub plus_sign: bool,
    /// `#`
    pub alternate: bool,
    /// `0`
    pub zero_pad: bool,
    pub width: Option<Count>,
    pub precision: Option<Count>,
    pub style: FormatStyle,
}

/// A width or a precision.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Count {
    Fixed(u16),
    /// `name$`
    Named(Ident),
}

impl Default for FormatSpec {
    fn default() -> FormatSpec {
        FormatSpec {
            fill: ' ',
            align: None,
            plus_sign: false,
            alternate: false,
            zero_pad: false,
            width: None,
            precision: None,
            style: FormatStyle::Display,
        }
    }
}

spelled! {
    Align { Left "<" Center "^" Right ">" }
}

spelled! {
    FormatStyle {
        Display "" Debug "?" LowerHex "x" UpperHex "X" Binary "b" Octal "o" LowerExp "e" UpperExp "E"
        DebugLowerHex "x?" DebugUpperHex "X?"
    }
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Error,
    Wildcard,
    /// `x`, `mut x` or `x @ subpattern`. A bare name may turn out to be a constant or `None`.
    Binding {
        name: Ident,
        mutable: bool,
        subpattern: Option<PatternId>,
    },
    Literal(Literal),
    /// `a..=b`, `a..b`, `a..` or `..=b`; a bound is an [`ExprKind::Literal`] or [`ExprKind::Path`].
    Range {
        start: Option<ExprId>,
        end: Option<ExprId>,
        inclusive: bool,
    },
    /// `Tree::Leaf` or `int::MAX`; never a bare name.
    Path(Path),
    Tuple(Elements),
    /// `Some(x)`
    Variant {
        path: Path,
        elements: Elements,
    },
    /// `Point { x: 0, y, .. }`; the shorthand `y` is stored as `y: y`.
    Struct {
        path: Path,
        fields: List<FieldPattern>,
        has_rest: bool,
    },
    Or(List<PatternId>),
}

/// The patterns between parentheses.
#[derive(Clone, Debug)]
pub struct Elements {
    pub patterns: List<PatternId>,
    /// If there is a `..`, how many of `patterns` come before it.
    pub rest: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct FieldPattern {
    pub name: Ident,
    pub pattern: PatternId,
}

#[derive(Clone, Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    Error,
    /// `_`
    Infer,
    /// `!`
    Never,
    Path(Path),
    /// `()` when empty.
    Tuple(List<TypeId>),
    /// `[element; length]`, where the length should be a constant expression.
    Array {
        element: TypeId,
        length: ExprId,
    },
    Function {
        params: List<TypeId>,
        returns: Option<TypeId>,
    },
}
