//! Types as inference sees them, and unification.
//!
//! A type is a head applied to arguments, which lets every walk treat all types alike. Types are
//! interned and may share parts, so a walk can be exponentially longer than the program: each
//! one spends fuel, and sets [`Types::overflowed`] when that runs out.

use std::sync::Arc;

use ena::unify::{InPlaceUnificationTable, NoError, UnifyKey, UnifyValue};
use rustc_hash::FxHashMap;

use crate::items::AdtId;
use crate::limits::{MAX_TYPE_DEPTH, MAX_TYPE_SIZE};
use crate::tree::CoroutineKind;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Type(u32);

impl Type {
    /// The type of something already reported. It agrees with every type.
    pub const ERROR: Type = Type(0);
    pub const UNIT: Type = Type(1);
    pub const BOOL: Type = Type(2);
    pub const CHAR: Type = Type(3);
    pub const STR: Type = Type(4);
    pub const INT: Type = Type(5);
    pub const U64: Type = Type(6);
    pub const FLOAT: Type = Type(7);
}

/// The heads of the constants of [`Type`], in order.
const COMMON: [Head; 8] = [
    Head::Error,
    Head::Tuple,
    Head::Bool,
    Head::Char,
    Head::Str,
    Head::Int(IntType::INT),
    Head::Int(IntType::U64),
    Head::Float(64),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Head {
    Int(IntType),
    /// Of this many bits.
    Float(u8),
    Bool,
    Char,
    Str,
    Tuple,
    Array(u32),
    List,
    Adt(AdtId),
    /// The arguments are the parameters, then the result.
    Fn,
    /// The arguments are what it yields, takes and returns.
    Coroutine(CoroutineKind),
    Task,
    /// A generic parameter in a declaration, by position. Bodies never see one.
    Param(u32),
    Var(TypeVar),
    Error,
}

impl Head {
    /// The built-in type without arguments that is called `name`.
    pub fn primitive(name: &str) -> Option<Head> {
        let int = |bits, signed| Head::Int(IntType { bits, signed });
        Some(match name {
            "int" | "i64" => int(64, true),
            "i32" => int(32, true),
            "i16" => int(16, true),
            "i8" => int(8, true),
            "u64" => int(64, false),
            "u32" => int(32, false),
            "u16" => int(16, false),
            "u8" => int(8, false),
            "float" | "f64" => Head::Float(64),
            "f32" => Head::Float(32),
            "bool" => Head::Bool,
            "char" => Head::Char,
            "str" => Head::Str,
            _ => return None,
        })
    }

    /// The built-in type that is called `name`.
    pub fn builtin(name: &str) -> Option<Head> {
        Some(match name {
            "List" => Head::List,
            "Task" => Head::Task,
            "Gen" => Head::Coroutine(CoroutineKind::Gen),
            "Future" => Head::Coroutine(CoroutineKind::Future),
            "Stream" => Head::Coroutine(CoroutineKind::Stream),
            _ => return Head::primitive(name),
        })
    }

    pub fn is_number(self) -> bool {
        matches!(self, Head::Int(_) | Head::Float(_))
    }

    pub fn is_scalar(self) -> bool {
        self.is_number() || matches!(self, Head::Bool | Head::Char)
    }

    /// The least and greatest value of an integer, a `bool` or a `char`.
    pub fn bounds(self) -> Option<(i128, i128)> {
        match self {
            Head::Int(int) => Some((int.min(), int.max())),
            Head::Bool => Some((0, 1)),
            Head::Char => Some((0, char::MAX as i128)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct IntType {
    pub bits: u8,
    pub signed: bool,
}

impl IntType {
    pub const INT: IntType = IntType { bits: 64, signed: true };
    pub const U64: IntType = IntType { bits: 64, signed: false };
    pub const U8: IntType = IntType { bits: 8, signed: false };

    pub fn min(self) -> i128 {
        if self.signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits) - 1
    }

    pub fn holds(self, value: i128) -> bool {
        (self.min()..=self.max()).contains(&value)
    }

    /// The value of this type that has the low bits of `value`.
    pub fn wrap(self, value: i128) -> i128 {
        (value - self.min()).rem_euclid(1 << self.bits) + self.min()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct TypeVar(u32);

/// What an undecided type may become, and what it becomes if nothing decides. A later class
/// says more than an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Class {
    /// Anything; `()` by default.
    Any,
    /// Anything; `int` by default, because an operator is applied to it.
    Operand,
    Integer,
    Float,
}

impl Class {
    fn admits(self, head: Head) -> bool {
        match self {
            Class::Any | Class::Operand => true,
            Class::Integer => matches!(head, Head::Int(_) | Head::Error),
            Class::Float => matches!(head, Head::Float(_) | Head::Error),
        }
    }

    fn fallback(self) -> Type {
        match self {
            Class::Any => Type::UNIT,
            Class::Operand | Class::Integer => Type::INT,
            Class::Float => Type::FLOAT,
        }
    }

    pub fn is_number(self) -> bool {
        self >= Class::Integer
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Binding {
    Undecided(Class),
    Known(Type),
}

impl UnifyValue for Binding {
    type Error = NoError;

    fn unify_values(a: &Binding, b: &Binding) -> Result<Binding, NoError> {
        Ok(match (*a, *b) {
            (Binding::Undecided(a), Binding::Undecided(b)) => Binding::Undecided(a.max(b)),
            (known @ Binding::Known(_), _) | (_, known) => known,
        })
    }
}

impl UnifyKey for TypeVar {
    type Value = Binding;

    fn index(&self) -> u32 {
        self.0
    }

    fn from_index(index: u32) -> TypeVar {
        TypeVar(index)
    }

    fn tag() -> &'static str {
        "TypeVar"
    }
}

pub type Args = Arc<[Type]>;

struct Entry {
    head: Head,
    args: Args,
    has_vars: bool,
    has_params: bool,
    has_error: bool,
    size: u32,
    depth: u32,
}

pub struct Types {
    entries: Vec<Entry>,
    interned: FxHashMap<(Head, Args), Type>,
    vars: InPlaceUnificationTable<TypeVar>,
    var_types: Vec<Type>,
    fuel: u32,
    /// Whether a type has been too large or too deep.
    pub overflowed: bool,
}

impl Types {
    pub fn new() -> Types {
        let mut types = Types {
            entries: Vec::new(),
            interned: FxHashMap::default(),
            vars: InPlaceUnificationTable::new(),
            var_types: Vec::new(),
            fuel: 0,
            overflowed: false,
        };
        for head in COMMON {
            types.make(head, &[]);
        }
        types
    }

    pub fn make(&mut self, head: Head, args: &[Type]) -> Type {
        let key = (head, Args::from(args));
        if let Some(&ty) = self.interned.get(&key) {
            return ty;
        }
        let ty = self.push(head, key.1.clone());
        self.interned.insert(key, ty);
        ty
    }

    fn push(&mut self, head: Head, args: Args) -> Type {
        let parts = || args.iter().map(|&arg| self.entry(arg));
        let entry = Entry {
            head,
            has_vars: matches!(head, Head::Var(_)) || parts().any(|part| part.has_vars),
            has_params: matches!(head, Head::Param(_)) || parts().any(|part| part.has_params),
            has_error: head == Head::Error || parts().any(|part| part.has_error),
            size: parts().fold(1, |size, part| part.size.saturating_add(size)),
            depth: 1 + parts().map(|part| part.depth).max().unwrap_or(0),
            args,
        };
        if entry.size > MAX_TYPE_SIZE || entry.depth > MAX_TYPE_DEPTH {
            self.overflowed = true;
            return Type::ERROR;
        }
        self.entries.push(entry);
        Type(self.entries.len() as u32 - 1)
    }

    fn entry(&self, ty: Type) -> &Entry {
        &self.entries[ty.0 as usize]
    }

    pub fn function(&mut self, params: &[Type], result: Type) -> Type {
        self.make(Head::Fn, &[params, &[result]].concat())
    }

    pub fn future(&mut self, result: Type) -> Type {
        self.make(Head::Coroutine(CoroutineKind::Future), &[Type::UNIT, Type::UNIT, result])
    }

    pub fn fresh(&mut self) -> Type {
        self.fresh_of(Class::Any)
    }

    pub fn fresh_of(&mut self, class: Class) -> Type {
        let var = self.vars.new_key(Binding::Undecided(class));
        let ty = self.push(Head::Var(var), Args::default());
        self.var_types.push(ty);
        ty
    }

    pub fn fresh_list(&mut self, count: usize) -> Vec<Type> {
        (0..count).map(|_| self.fresh()).collect()
    }

    /// The first `count` generic parameters.
    pub fn params(&mut self, count: usize) -> Vec<Type> {
        (0..count as u32).map(|index| self.make(Head::Param(index), &[])).collect()
    }

    /// Looks through a decided variable; an undecided one becomes the representative of its set.
    fn shallow(&mut self, ty: Type) -> Type {
        let Head::Var(var) = self.entry(ty).head else {
            return ty;
        };
        match self.vars.probe_value(var) {
            Binding::Known(known) => known,
            Binding::Undecided(_) => self.var_types[self.vars.find(var).0 as usize],
        }
    }

    /// What is known so far of the outermost part of `ty`.
    pub fn head(&mut self, ty: Type) -> Head {
        let ty = self.shallow(ty);
        self.entry(ty).head
    }

    pub fn args(&mut self, ty: Type) -> Args {
        let ty = self.shallow(ty);
        self.entry(ty).args.clone()
    }

    /// The class of `ty`, if it is undecided.
    pub fn class(&mut self, ty: Type) -> Option<Class> {
        let Head::Var(var) = self.entry(ty).head else {
            return None;
        };
        match self.vars.probe_value(var) {
            Binding::Undecided(class) => Some(class),
            Binding::Known(_) => None,
        }
    }

    /// Whether nothing is known of `ty`, not even that it is a number.
    pub fn is_open(&mut self, ty: Type) -> bool {
        self.class(ty).is_some_and(|class| !class.is_number())
    }

    /// Whether a settled type has a part that was reported.
    pub fn has_error(&self, ty: Type) -> bool {
        self.entry(ty).has_error
    }

    /// Replaces each generic parameter with the argument at its position.
    pub fn substitute(&mut self, ty: Type, arguments: &[Type]) -> Type {
        let entry = self.entry(ty);
        match entry.head {
            _ if !entry.has_params => ty,
            Head::Param(index) => arguments[index as usize],
            head => {
                let args = entry.args.clone();
                let args = self.substitute_all(&args, arguments);
                self.make(head, &args)
            }
        }
    }

    pub fn substitute_all(&mut self, types: &[Type], arguments: &[Type]) -> Vec<Type> {
        types.iter().map(|&ty| self.substitute(ty, arguments)).collect()
    }

    /// Makes `a` and `b` the same type, or else changes nothing.
    pub fn unify(&mut self, a: Type, b: Type) -> bool {
        a == b || self.attempt(a, b, true)
    }

    pub fn could_unify(&mut self, a: Type, b: Type) -> bool {
        self.attempt(a, b, false)
    }

    fn attempt(&mut self, a: Type, b: Type, keep: bool) -> bool {
        self.refuel();
        let snapshot = self.vars.snapshot();
        let agreed = self.unify_at(a, b, 0);
        if agreed && keep {
            self.vars.commit(snapshot);
        } else {
            self.vars.rollback_to(snapshot);
        }
        agreed
    }

    fn unify_at(&mut self, a: Type, b: Type, depth: u32) -> bool {
        let (a, b) = (self.shallow(a), self.shallow(b));
        if a == b || !self.spend(depth) {
            return true;
        }
        match (self.entry(a).head, self.entry(b).head) {
            (Head::Var(x), Head::Var(y)) => {
                let classes = [self.class(a), self.class(b)];
                self.vars.union(x, y);
                !(classes.contains(&Some(Class::Integer)) && classes.contains(&Some(Class::Float)))
            }
            (Head::Var(var), head) => {
                let fits = self.class(a).is_some_and(|class| class.admits(head));
                let fits = fits && !self.occurs(a, b, depth);
                if fits {
                    self.vars.union_value(var, Binding::Known(b));
                }
                fits
            }
            (_, Head::Var(_)) => self.unify_at(b, a, depth),
            (Head::Error, _) => {
                let args = self.args(b);
                args.iter().all(|&arg| self.unify_at(a, arg, depth + 1))
            }
            (_, Head::Error) => self.unify_at(b, a, depth),
            (left, right) => {
                let (xs, ys) = (self.args(a), self.args(b));
                left == right
                    && xs.len() == ys.len()
                    && xs.iter().zip(&*ys).all(|(&x, &y)| self.unify_at(x, y, depth + 1))
            }
        }
    }

    fn occurs(&mut self, var: Type, within: Type, depth: u32) -> bool {
        let within = self.shallow(within);
        if !self.entry(within).has_vars {
            return false;
        }
        within == var
            || !self.spend(depth)
            || self.args(within).iter().any(|&arg| self.occurs(var, arg, depth + 1))
    }

    /// Decides every undecided part of `ty` by its class, and returns it free of variables.
    pub fn settle(&mut self, ty: Type) -> Type {
        self.refuel();
        self.decide(ty, Class::Any, 0)
    }

    /// Decides the undecided numbers in `ty`. Returns whether that decides all of it.
    pub fn settle_numbers(&mut self, ty: Type) -> bool {
        self.refuel();
        let ty = self.decide(ty, Class::Integer, 0);
        !self.entry(ty).has_vars
    }

    fn decide(&mut self, ty: Type, from: Class, depth: u32) -> Type {
        let ty = self.shallow(ty);
        if !self.entry(ty).has_vars {
            return ty;
        }
        if !self.spend(depth) {
            return Type::ERROR;
        }
        match (self.entry(ty).head, self.class(ty)) {
            (Head::Var(var), Some(class)) if class >= from => {
                self.vars.union_value(var, Binding::Known(class.fallback()));
                class.fallback()
            }
            (Head::Var(_), _) => ty,
            (head, _) => {
                let args = self.args(ty);
                let args: Vec<_> =
                    args.iter().map(|&arg| self.decide(arg, from, depth + 1)).collect();
                self.make(head, &args)
            }
        }
    }

    fn refuel(&mut self) {
        // Unification may visit a part twice: to compare it, and to look for a variable in it.
        self.fuel = if self.overflowed { 0 } else { 4 * MAX_TYPE_SIZE };
    }

    fn spend(&mut self, depth: u32) -> bool {
        if self.fuel == 0 || depth > MAX_TYPE_DEPTH {
            self.overflowed = true;
            self.fuel = 0;
            return false;
        }
        self.fuel -= 1;
        true
    }
}
