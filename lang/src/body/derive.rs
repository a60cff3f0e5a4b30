//! Structural equality, ordering, hashing and printing.
//!
//! Scalars, strings and collections are handled where they are met, by an operator or a function
//! of the prelude. A tuple, struct or enum gets a function for each job, which visits its fields.

use coroj_parser::Span;

use super::Body;
use super::draft::Role;
use crate::checker::Checker;
use crate::items::ScopeId;
use crate::signatures::{Env, Shape};
use crate::tree::{
    Arm, BinaryOp, CoroutineKind, ExprId, ExprKind, LocalId, PatKind, Stmt, UnaryOp,
};
use crate::types::{Head, IntType, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Derived {
    /// `(a, b) -> bool`
    Equal,
    /// `(a, b, total: bool) -> int`
    Compare,
    /// `(h: u64, key) -> u64`
    Hash,
    /// `(x)`
    Display,
    Debug,
}

impl Derived {
    /// What the prelude's bodiless function `name` does.
    pub fn declared_as(name: &str) -> Option<Derived> {
        match name {
            "__compare" => Some(Derived::Compare),
            "__hash" => Some(Derived::Hash),
            "__display" => Some(Derived::Display),
            "__debug" => Some(Derived::Debug),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Derived::Equal => "{equal}",
            Derived::Compare => "{compare}",
            Derived::Hash => "{hash}",
            Derived::Display | Derived::Debug => "{print}",
        }
    }

    fn params_and_result(self, ty: Type) -> (Vec<Type>, Type) {
        match self {
            Derived::Equal => (vec![ty, ty], Type::BOOL),
            Derived::Compare => (vec![ty, ty, Type::BOOL], Type::INT),
            Derived::Hash => (vec![Type::U64, ty], Type::U64),
            Derived::Display | Derived::Debug => (vec![ty], Type::UNIT),
        }
    }
}

/// How a type takes part in the derived operations.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Structure {
    /// A scalar or a `str`.
    Leaf(Head),
    /// A list or an array.
    Items,
    Map,
    Fields,
    /// It cannot be compared, and prints as this.
    Opaque(&'static str),
    Invalid,
}

impl<'a> Body<'a> {
    /// Builds the function that does `derived` for `ty`, which is first needed at `span`.
    pub fn derived(cx: &'a mut Checker, derived: Derived, ty: Type, span: Span) -> Body<'a> {
        let name = format!("{}::{}", cx.show(ty), derived.name());
        let mut body = Body::new(cx, Env::new(ScopeId::PRELUDE), Role::Derived, name, span);
        let (params, result) = derived.params_and_result(ty);
        let params: Vec<LocalId> =
            params.into_iter().map(|ty| body.new_param("operand", ty)).collect();
        body.draft.returns = result;
        body.draft.body = Some(match (derived, body.structure(ty)) {
            (Derived::Equal, Structure::Fields) => body.equal_fields(params[0], params[1]),
            (Derived::Compare, Structure::Fields) => {
                body.compare_fields(ty, params[0], params[1], params[2])
            }
            (Derived::Compare, Structure::Leaf(head)) if head.bounds().is_some() => {
                body.compare_scalars(params[0], params[1])
            }
            (Derived::Hash, Structure::Fields) if !body.is_shared(ty) => {
                body.hash_fields(ty, params[0], params[1])
            }
            (Derived::Debug, Structure::Fields) => body.print_fields(ty, params[0]),
            _ => {
                let args: Vec<ExprId> = params.iter().map(|&param| body.read(param)).collect();
                body.derived_call(derived, ty, &args)
            }
        });
        body
    }

    fn structure(&mut self, ty: Type) -> Structure {
        let head = self.head(ty);
        match (head, self.cx.prelude_name(head)) {
            _ if self.cx.types.has_error(ty) => Structure::Invalid,
            (Head::List | Head::Array(_), _) => Structure::Items,
            (_, Some("Map")) => Structure::Map,
            (_, Some("Channel")) => Structure::Opaque("<channel>"),
            (Head::Tuple | Head::Adt(_), _) => Structure::Fields,
            (Head::Fn, _) => Structure::Opaque("<fn>"),
            (Head::Task, _) => Structure::Opaque("<task>"),
            (Head::Coroutine(CoroutineKind::Gen), _) => Structure::Opaque("<gen>"),
            (Head::Coroutine(CoroutineKind::Future), _) => Structure::Opaque("<future>"),
            (Head::Coroutine(CoroutineKind::Stream), _) => Structure::Opaque("<stream>"),
            _ => Structure::Leaf(head),
        }
    }

    fn is_shared(&mut self, ty: Type) -> bool {
        match self.head(ty) {
            Head::Adt(adt) => self.cx.is_shared(adt),
            head => head == Head::List,
        }
    }

    /// `left op right`, for operands whose type is decided.
    pub(super) fn finish_comparison(
        &mut self,
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
    ) -> ExprId {
        let ty = self.cx.types.settle(self.ty(left));
        if self.head(ty).is_scalar() {
            return self.test(op, left, right);
        }
        if matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
            let equal = self
                .test_variant(ty, left, right)
                .unwrap_or_else(|| self.derived_call(Derived::Equal, ty, &[left, right]));
            return if op == BinaryOp::Eq {
                equal
            } else {
                self.emit(ExprKind::Unary(UnaryOp::Not, equal), Type::BOOL)
            };
        }
        let total = self.bool(false);
        let order = self.derived_call(Derived::Compare, ty, &[left, right, total]);
        // The order is -1, 0 or 1, or else 2, for which every test fails.
        let (order, op, bound) = match op {
            BinaryOp::Gt => (order, BinaryOp::Eq, 1),
            BinaryOp::Ge => (self.cast(order, Type::U64), BinaryOp::Le, 1),
            _ => (order, op, 0),
        };
        let bound = self.int(bound, self.ty(order));
        self.test(op, order, bound)
    }

    /// `value == other` as a `match`, if `other` is a variant without fields, such as `None`.
    fn test_variant(&mut self, ty: Type, value: ExprId, other: ExprId) -> Option<ExprId> {
        let variant = match self.draft.kind(other)? {
            ExprKind::Construct { variant, fields } if fields.is_empty() => *variant,
            _ => return None,
        };
        // Unused, but it reports a type that cannot be compared.
        self.cx.derived_instance(Derived::Equal, ty, self.at);
        let pats = [self.destructure(ty, variant, &[]), self.new_pat(PatKind::Wildcard, ty)];
        let arms = pats
            .into_iter()
            .zip([true, false])
            .map(|(pat, equal)| Arm { pat, guard: None, body: self.bool(equal) })
            .collect();
        Some(self.emit(ExprKind::Match(value, arms), Type::BOOL))
    }

    /// Does `derived` for operands of the settled type `ty`.
    pub(super) fn derived_call(&mut self, derived: Derived, ty: Type, args: &[ExprId]) -> ExprId {
        use Structure::{Invalid, Items, Leaf, Map, Opaque};
        let function = match (derived, self.structure(ty)) {
            (_, Invalid) => return self.invalid(),
            (Derived::Equal | Derived::Compare, Opaque(_)) => {
                let message = format!("values of type `{}` cannot be compared", self.show(ty));
                let hint = "compare other data instead, or test identity with `same(a, b)`";
                self.cx.error_about_type(self.at, message, hint);
                return self.invalid();
            }
            (Derived::Hash, structure)
                if matches!(structure, Opaque(_) | Leaf(Head::Float(_))) || self.is_shared(ty) =>
            {
                let message =
                    format!("a map key cannot be or hold a value of type `{}`", self.show(ty));
                let hint = "a key holds no float and nothing mutable; use integers, strings, or tuples and arrays of them";
                self.cx.error_about_type(self.at, message, hint);
                return self.invalid();
            }
            (Derived::Equal, Leaf(Head::Str)) => "__str_equal",
            (Derived::Equal, Leaf(_)) => return self.test(BinaryOp::Eq, args[0], args[1]),
            (Derived::Equal, Items) => "__items_equal",
            (Derived::Equal, Map) => "__map_equal",
            (Derived::Compare, Leaf(Head::Str)) => {
                return self.library_call("__str_compare", &args[..2]);
            }
            (Derived::Compare, Leaf(Head::Float(_))) => {
                let args =
                    [self.cast(args[0], Type::FLOAT), self.cast(args[1], Type::FLOAT), args[2]];
                return self.library_call("__float_compare", &args);
            }
            (Derived::Compare, Items) => "__items_compare",
            (Derived::Compare, Map) => "__map_compare",
            (Derived::Hash, Leaf(Head::Str)) => "__hash_str",
            (Derived::Hash, Leaf(_)) => return self.hash_scalar(args[0], args[1]),
            (Derived::Hash, Items) => "__hash_items",
            (Derived::Display, Leaf(Head::Str)) => "__fmt_str",
            (Derived::Display, Leaf(Head::Char)) => "__fmt_char",
            (Derived::Display, _) => return self.derived_call(Derived::Debug, ty, args),
            (Derived::Debug, Leaf(head)) => return self.print_leaf(head, args[0]),
            (Derived::Debug, Items) => "__fmt_items",
            (Derived::Debug, Map) => "__fmt_map",
            (Derived::Debug, Opaque(text)) => {
                let write = self.write_text(text);
                return self.sequence([args[0], write], None);
            }
            _ => {
                let instance = self.cx.derived_instance(derived, ty, self.at);
                return self.emit(
                    ExprKind::Call(instance, args.to_vec()),
                    derived.params_and_result(ty).1,
                );
            }
        };
        self.library_call(function, args)
    }

    fn variant_count(&mut self, ty: Type) -> u32 {
        match self.head(ty) {
            Head::Adt(adt) => self.cx.items.adts[adt].declared.len() as u32,
            _ => 1,
        }
    }

    fn field_locals(&mut self, ty: Type, variant: u32) -> Vec<LocalId> {
        self.cx.field_types(ty, variant).into_iter().map(|ty| self.temporary("field", ty)).collect()
    }

    /// A `match` on `value` with an arm for each variant, which `arm` builds from its fields.
    fn each_variant(
        &mut self,
        value: LocalId,
        result: Type,
        mut arm: impl FnMut(&mut Self, u32, &[LocalId]) -> ExprId,
    ) -> ExprId {
        let ty = self.draft.locals[value].ty;
        let arms = (0..self.variant_count(ty)).map(|variant| {
            let fields = self.field_locals(ty, variant);
            Arm {
                pat: self.destructure(ty, variant, &fields),
                guard: None,
                body: arm(self, variant, &fields),
            }
        });
        let arms = arms.collect();
        let value = self.read(value);
        self.emit(ExprKind::Match(value, arms), result)
    }

    /// The position of the variant of `value`, as a `u64`.
    fn tag(&mut self, value: LocalId) -> ExprId {
        let ty = self.draft.locals[value].ty;
        let arms = (0..self.variant_count(ty))
            .map(|variant| Arm {
                pat: self.destructure(ty, variant, &[]),
                guard: None,
                body: self.int(variant.into(), Type::U64),
            })
            .collect();
        let value = self.read(value);
        self.emit(ExprKind::Match(value, arms), Type::U64)
    }

    /// Like [`Self::each_variant`], with the fields of `a` and `b` in pairs if their variants are
    /// the same, and what `differ` builds if not.
    fn each_pair(
        &mut self,
        (a, b): (LocalId, LocalId),
        result: Type,
        mut same: impl FnMut(&mut Self, Vec<(Type, [ExprId; 2])>) -> ExprId,
        mut differ: impl FnMut(&mut Self) -> ExprId,
    ) -> ExprId {
        let ty = self.draft.locals[a].ty;
        self.each_variant(a, result, |body, variant, left| {
            let right = body.field_locals(ty, variant);
            let pair = |(&left, &right): (&LocalId, &LocalId)| {
                (body.draft.locals[left].ty, [body.read(left), body.read(right)])
            };
            let pairs = left.iter().zip(&right).map(pair).collect();
            let then = same(body, pairs);
            let (pat, value) = (body.destructure(ty, variant, &right), body.read(b));
            let otherwise = Some(differ(body));
            body.emit(ExprKind::IfLet { pat, value, then, otherwise }, result)
        })
    }

    fn equal_fields(&mut self, a: LocalId, b: LocalId) -> ExprId {
        let same = |body: &mut Self, pairs: Vec<(Type, [ExprId; 2])>| {
            let tests: Vec<ExprId> = pairs
                .iter()
                .map(|(ty, pair)| body.derived_call(Derived::Equal, *ty, pair))
                .collect();
            let all = tests
                .into_iter()
                .reduce(|left, right| body.emit(ExprKind::And(left, right), Type::BOOL));
            all.unwrap_or_else(|| body.bool(true))
        };
        self.each_pair((a, b), Type::BOOL, same, |body| body.bool(false))
    }

    fn compare_fields(&mut self, ty: Type, a: LocalId, b: LocalId, total: LocalId) -> ExprId {
        let same = |body: &mut Self, pairs: Vec<(Type, [ExprId; 2])>| {
            let mut stmts = Vec::new();
            for (ty, [left, right]) in pairs {
                let total = body.read(total);
                let order = body.derived_call(Derived::Compare, ty, &[left, right, total]);
                body.return_unless_zero(order, &mut stmts);
            }
            let equal = body.int(0, Type::INT);
            body.block(stmts, Some(equal))
        };
        let mut stmts = Vec::new();
        if self.variant_count(ty) > 1 {
            let tags = [self.tag(a), self.tag(b)];
            let order =
                self.with_values(&tags, |body, tags| body.compare_scalars(tags[0], tags[1]));
            self.return_unless_zero(order, &mut stmts);
        }
        let fields = self.each_pair((a, b), Type::INT, same, |body| body.unreachable(Type::INT));
        self.block(stmts, Some(fields))
    }

    fn return_unless_zero(&mut self, order: ExprId, stmts: &mut Vec<Stmt>) {
        let (hold, local) = self.hold("order", order);
        let (tested, zero, result) = (self.read(local), self.int(0, Type::INT), self.read(local));
        let condition = self.test(BinaryOp::Ne, tested, zero);
        let then = self.emit(ExprKind::Return(Some(result)), Type::UNIT);
        stmts.extend([
            hold,
            Stmt::Expr(self.emit(ExprKind::If { condition, then, otherwise: None }, Type::UNIT)),
        ]);
    }

    /// `if a < b { -1 } else { (a > b) as int }`
    fn compare_scalars(&mut self, a: LocalId, b: LocalId) -> ExprId {
        let [condition, greater] = [BinaryOp::Lt, BinaryOp::Gt].map(|op| {
            let (a, b) = (self.read(a), self.read(b));
            self.test(op, a, b)
        });
        let (then, otherwise) = (self.int(-1, Type::INT), Some(self.cast(greater, Type::INT)));
        self.emit(ExprKind::If { condition, then, otherwise }, Type::INT)
    }

    fn hash_scalar(&mut self, hash: ExprId, value: ExprId) -> ExprId {
        let value = self.cast(value, Type::U64);
        self.library_call("__hash_int", &[hash, value])
    }

    fn hash_fields(&mut self, ty: Type, seed: LocalId, key: LocalId) -> ExprId {
        let is_tagged = self.variant_count(ty) > 1;
        self.each_variant(key, Type::U64, |body, variant, fields| {
            let mut hash = body.read(seed);
            if is_tagged {
                let tag = body.int(variant.into(), Type::U64);
                hash = body.hash_scalar(hash, tag);
            }
            fields.iter().fold(hash, |hash, &field| {
                let value = body.read(field);
                body.derived_call(Derived::Hash, body.ty(value), &[hash, value])
            })
        })
    }

    fn print_leaf(&mut self, head: Head, value: ExprId) -> ExprId {
        let (function, args) = match head {
            Head::Int(IntType { signed: true, bits }) => {
                ("__fmt_int", vec![self.cast(value, Type::INT), self.int(bits.into(), Type::INT)])
            }
            Head::Int(_) => ("__fmt_uint", vec![self.cast(value, Type::U64)]),
            Head::Float(32) => ("__fmt_f32", vec![value]),
            Head::Float(_) => ("__fmt_float", vec![value]),
            Head::Char => ("__fmt_quoted_char", vec![value]),
            Head::Bool => {
                let (then, otherwise) = (self.string("true"), Some(self.string("false")));
                (
                    "__fmt_str",
                    vec![self.emit(ExprKind::If { condition: value, then, otherwise }, Type::STR)],
                )
            }
            _ => ("__fmt_quoted_str", vec![value]),
        };
        self.library_call(function, &args)
    }

    fn print_fields(&mut self, ty: Type, value: LocalId) -> ExprId {
        self.each_variant(value, Type::UNIT, |body, variant, fields| {
            let mut texts = body.punctuation(ty, variant, fields.len()).into_iter();
            let mut steps = Vec::new();
            for (&field, text) in fields.iter().zip(&mut texts) {
                let value = body.read(field);
                steps.extend([
                    body.write_text(&text),
                    body.derived_call(Derived::Debug, body.ty(value), &[value]),
                ]);
            }
            steps.extend(texts.map(|text| body.write_text(&text)));
            body.sequence(steps, None)
        })
    }

    /// The text before each field of a variant, and then the text after the last.
    fn punctuation(&mut self, ty: Type, variant: u32, fields: usize) -> Vec<String> {
        let mut labels = vec![String::new(); fields];
        let (open, close) = match self.head(ty) {
            Head::Adt(adt) => {
                let variants = self.cx.variants(adt);
                let definition = &variants[variant as usize];
                let name = self.text(definition.name);
                match definition.shape {
                    _ if fields == 0 => return vec![name.into()],
                    Shape::Named => {
                        labels = definition
                            .fields
                            .iter()
                            .map(|field| format!("{}: ", self.text(field.name.name)))
                            .collect();
                        (format!("{name} {{ "), " }")
                    }
                    Shape::Tuple | Shape::Unit => (format!("{name}("), ")"),
                }
            }
            _ if fields == 0 => return vec!["()".into()],
            _ => ("(".into(), if fields == 1 { ",)" } else { ")" }),
        };
        let before = |(index, label): (usize, &String)| {
            format!("{}{label}", if index == 0 { &open } else { ", " })
        };
        labels.iter().enumerate().map(before).chain([close.into()]).collect()
    }
}
