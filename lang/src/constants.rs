//! Constants, and the values that patterns and array lengths need at compile time.
//!
//! A constant is checked like a function as soon as its value is wanted, and its typed tree is
//! then folded. One that does not fold is still good as an expression: it becomes a call.

use coroj_parser::Span;
use coroj_parser::ast::{self, Literal};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::Body;
use crate::checker::Checker;
use crate::items::DefId;
use crate::limits::{MAX_VALUE_BYTES, with_stack};
use crate::signatures::Env;
use crate::tree::{BinaryOp, ExprId, ExprKind, FuncId, Function, TyKind, UnaryOp};
use crate::types::{Head, IntType, Type};

#[derive(Clone)]
pub enum Known {
    /// An integer, a `bool` or a `char`.
    Int(i128),
    Float(f64),
    Str(String),
    /// A tuple, struct or variant, with its fields by position.
    Construct(u32, Vec<(u32, Known)>),
}

#[derive(Clone)]
pub enum Constant {
    /// A number, `bool`, `char` or `str`.
    Literal(Known),
    /// The function that computes it and, if that folds, its value.
    Computed(FuncId, Option<Known>),
    /// It has been reported.
    Invalid,
}

#[derive(Default)]
pub struct Constants {
    /// `None` while a constant is being evaluated.
    values: FxHashMap<(DefId, Vec<Type>), Option<Constant>>,
    open_lengths: FxHashSet<ast::ExprId>,
}

impl Checker {
    /// The constant `def`, for some settled type arguments of its `impl`.
    pub fn constant(&mut self, def: DefId, arguments: Vec<Type>, used_at: Span) -> Constant {
        if let Some(bound) = self.integer_bound(def, &arguments) {
            return Constant::Literal(Known::Int(bound));
        }
        let key = (def, arguments);
        match self.constants.values.get(&key) {
            Some(Some(constant)) => return constant.clone(),
            Some(None) => return self.cyclic_constant(used_at),
            None => self.constants.values.insert(key.clone(), None),
        };
        let origin = self.new_origin(def, &key.1, used_at);
        let constant = self.with_origin(origin, |checker| {
            let (function, value) =
                checker.evaluate(|checker| Body::of_def(checker, def, &key.1).finish());
            match value {
                Err(Unknown::Reported) => Constant::Invalid,
                Ok(value @ (Known::Int(_) | Known::Float(_) | Known::Str(_))) => {
                    Constant::Literal(value)
                }
                value => {
                    Constant::Computed(checker.instances.functions.push(Some(function)), value.ok())
                }
            }
        });
        self.constants.values.insert(key, Some(constant.clone()));
        constant
    }

    /// The prelude's `MIN` or `MAX` of an integer type, which it gets from an intrinsic.
    fn integer_bound(&mut self, def: DefId, arguments: &[Type]) -> Option<i128> {
        let result = self.signature(def).result;
        let result = self.types.substitute(result, arguments);
        let def = &self.items.defs[def];
        match (self.types.head(result), &self.ast[def.name.name]) {
            _ if !self.items.in_prelude(def.scope) => None,
            (Head::Int(int), "MIN") => Some(int.min()),
            (Head::Int(int), "MAX") => Some(int.max()),
            _ => None,
        }
    }

    fn cyclic_constant(&mut self, span: Span) -> Constant {
        self.error(span, "this constant depends on itself", "compute it from other constants");
        Constant::Invalid
    }

    /// The value of the length of an array, or `None` after an error.
    pub fn array_length(&mut self, env: &Env, length: ast::ExprId) -> Option<u32> {
        let span = self.ast[length].span;
        let value =
            if let ast::ExprKind::Literal(Literal::Int { value, .. }) = self.ast[length].kind {
                Ok(Known::Int(value))
            } else if self.constants.open_lengths.insert(length) {
                let (_, value) =
                    self.evaluate(|checker| Body::of_length(checker, env.clone(), length).finish());
                self.constants.open_lengths.remove(&length);
                value
            } else {
                self.cyclic_constant(span);
                return None;
            };
        let (message, hint) = match value {
            Err(Unknown::Reported) => return None,
            Ok(Known::Int(..0)) => {
                ("the length of an array cannot be negative".into(), "write 0 or more")
            }
            Ok(Known::Int(length)) if length <= MAX_VALUE_BYTES.into() => {
                return Some(length as u32);
            }
            Ok(Known::Int(_)) => (
                format!("an array cannot take more than {} MB", MAX_VALUE_BYTES >> 20),
                "use a `List`",
            ),
            _ => (
                "the length of an array must be known before the program runs".into(),
                "use integer literals, constants and operators, or else a `List`",
            ),
        };
        self.error(span, message, hint);
        None
    }

    fn evaluate(
        &mut self,
        check: impl FnOnce(&mut Checker) -> Function,
    ) -> (Function, Result<Known, Unknown>) {
        let faults = self.reports.faults;
        let function = with_stack(|| check(self));
        let is_sound = self.reports.faults == faults;
        let value =
            if is_sound { self.fold(&function, function.body) } else { Err(Unknown::Reported) };
        (function, value)
    }

    fn fold(&mut self, function: &Function, id: ExprId) -> Result<Known, Unknown> {
        let expr = &function.exprs[id];
        let int = match self.exports.types[expr.ty] {
            TyKind::Int { bits, signed } => Some(IntType { bits, signed }),
            _ => None,
        };
        let mut fold = |id| with_stack(|| self.fold(function, id));
        let value = match (&expr.kind, int) {
            (&ExprKind::Int(value), _) => {
                Ok(int.map_or(value.into(), |int| int.wrap(value.into())))
            }
            (&ExprKind::Float(value), _) => return Ok(Known::Float(value)),
            (ExprKind::Str(text), _) => return Ok(Known::Str(text.clone())),
            (ExprKind::Block { stmts, tail: Some(tail), .. }, _) if stmts.is_empty() => {
                return fold(*tail);
            }
            (ExprKind::Construct { variant, fields }, _) => {
                let fields = fields.iter().map(|&(position, value)| Ok((position, fold(value)?)));
                return Ok(Known::Construct(*variant, fields.collect::<Result<_, _>>()?));
            }
            (&ExprKind::Cast(value), Some(int)) => Ok(int.wrap(fold(value)?.int()?)),
            (&ExprKind::Unary(UnaryOp::Not, value), Some(int)) => {
                Ok(int.wrap(!fold(value)?.int()?))
            }
            (&ExprKind::Unary(UnaryOp::Neg, value), Some(int)) => {
                arithmetic(BinaryOp::Sub, 0, fold(value)?.int()?, int)
            }
            (&ExprKind::Binary(op, left, right), Some(int)) => {
                arithmetic(op, fold(left)?.int()?, fold(right)?.int()?, int)
            }
            _ => return Err(Unknown::NeedsRunning),
        };
        value.map(Known::Int).map_err(|fault| {
            self.error(
                expr.span,
                format!("{fault} in a constant"),
                "change the operands, or use a wider type",
            );
            Unknown::Reported
        })
    }
}

/// Why an expression has no value at compile time.
enum Unknown {
    NeedsRunning,
    Reported,
}

impl Known {
    fn int(self) -> Result<i128, Unknown> {
        match self {
            Known::Int(value) => Ok(value),
            _ => Err(Unknown::NeedsRunning),
        }
    }
}

/// The result of an operator that gives an `int`, or the error that it would raise.
fn arithmetic(op: BinaryOp, a: i128, b: i128, int: IntType) -> Result<i128, &'static str> {
    let can_shift = (0..int.bits.into()).contains(&b);
    let exact = match op {
        BinaryOp::Div | BinaryOp::Rem if b == 0 => return Err("division by zero"),
        BinaryOp::Add => Some(a + b),
        BinaryOp::Sub => Some(a - b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::Div => Some(a / b),
        BinaryOp::Rem => int.holds(a / b).then_some(a % b),
        BinaryOp::BitAnd => Some(a & b),
        BinaryOp::BitOr => Some(a | b),
        BinaryOp::BitXor => Some(a ^ b),
        BinaryOp::Shl if can_shift => Some(int.wrap(a << b)),
        BinaryOp::Shr if can_shift => Some(a >> b),
        _ => None,
    };
    exact.filter(|&value| int.holds(value)).ok_or("integer overflow")
}
