//! The types of the finished tree, made from settled types as bodies come to need them.

use coroj_parser::Span;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::body::Derived;
use crate::checker::Checker;
use crate::items::AdtId;
use crate::limits::{MAX_TYPE_INSTANCES, MAX_VALUE_BYTES, with_stack};
use crate::tree::{self, AdtKind, CoroutineTy, Ty, TyKind};
use crate::types::{Head, IntType, Type};

const POINTER_BYTES: u64 = 8;

#[derive(Default)]
pub struct Exports {
    pub types: PrimaryMap<Ty, TyKind>,
    ids: FxHashMap<Type, Ty>,
    /// About how many bytes a value takes inline. The layout is not decided here.
    bytes: SecondaryMap<Ty, u64>,
    generic_adts: usize,
}

impl Checker {
    /// The tree's type for `ty`, which is settled first. It is needed at `span`.
    pub fn export(&mut self, ty: Type, span: Span) -> Ty {
        let ty = self.types.settle(ty);
        if let Some(&id) = self.exports.ids.get(&ty) {
            return id;
        }
        self.check_type_limits(span);
        // The id comes first, so that a recursive type finds itself, as if behind a pointer.
        let id = self.exports.types.push(TyKind::Tuple(Vec::new()));
        self.exports.ids.insert(ty, id);
        self.exports.bytes[id] = POINTER_BYTES;
        if !self.reports.halted {
            let kind = with_stack(|| self.export_kind(ty, span));
            // Even an empty value counts, or a type could have any number of parts.
            let bytes = self.inline_bytes(&kind).max(1);
            self.exports.types[id] = kind;
            if bytes <= MAX_VALUE_BYTES {
                self.exports.bytes[id] = bytes;
            } else {
                let message = format!(
                    "a value of type `{}` takes more than {} MB",
                    self.show(ty),
                    MAX_VALUE_BYTES >> 20
                );
                self.error_about_type(
                    span,
                    message,
                    "use a `List`, whose items are not stored inline",
                );
            }
        }
        id
    }

    fn export_kind(&mut self, ty: Type, span: Span) -> TyKind {
        let head = self.types.head(ty);
        if let Head::Adt(adt) = head {
            return TyKind::Adt(self.export_adt(ty, adt, span));
        }
        let mut args: Vec<Ty> =
            self.types.args(ty).iter().map(|&arg| self.export(arg, span)).collect();
        match head {
            Head::Int(IntType { bits, signed }) => TyKind::Int { bits, signed },
            Head::Float(bits) => TyKind::Float { bits },
            Head::Bool => TyKind::Bool,
            Head::Char => TyKind::Char,
            Head::Str => TyKind::Str,
            Head::Array(length) => TyKind::Array(args[0], length),
            Head::List => TyKind::List(args[0]),
            Head::Task => TyKind::Task(args[0]),
            Head::Fn => {
                let result = args.remove(args.len() - 1);
                TyKind::Fn(args, result)
            }
            Head::Coroutine(kind) => TyKind::Coroutine(CoroutineTy {
                kind,
                yields: args[0],
                takes: args[1],
                returns: args[2],
            }),
            // Anything but a tuple is here only in a program that has errors.
            _ => TyKind::Tuple(args),
        }
    }

    fn export_adt(&mut self, ty: Type, adt: AdtId, span: Span) -> tree::Adt {
        let args = self.types.args(ty);
        self.exports.generic_adts += usize::from(!args.is_empty());
        if self.exports.generic_adts > MAX_TYPE_INSTANCES {
            let message = format!(
                "the program needs more than {MAX_TYPE_INSTANCES} instances of generic types"
            );
            self.halt(span, message, "use generic types with fewer different arguments");
        }
        let library_name = self.prelude_name(Head::Adt(adt));
        let is_wrapper = matches!(library_name, Some("Option" | "Result"));
        if library_name == Some("Map") {
            // This refuses a bad key type where the map first appears, used or not.
            self.derived_instance(Derived::Hash, args[0], span);
        }
        let kind = match self.is_shared(adt) {
            true => AdtKind::Shared,
            false if is_wrapper => AdtKind::Wrapper,
            false => AdtKind::Value,
        };
        let mut variants = Vec::new();
        for variant in self.variants(adt).iter() {
            let fields = variant.fields.iter().map(|field| {
                let ty = self.types.substitute(field.ty, &args);
                tree::Field {
                    name: self.ast[field.name.name].into(),
                    ty: self.export(ty, span),
                    mutable: field.mutable,
                }
            });
            variants.push(tree::Variant {
                fields: fields.collect(),
                name: self.ast[variant.name].into(),
            });
        }
        tree::Adt { name: self.show(ty), kind, variants }
    }

    fn inline_bytes(&self, kind: &TyKind) -> u64 {
        let bytes = |ty: &Ty| self.exports.bytes[*ty];
        match kind {
            TyKind::Int { bits, .. } | TyKind::Float { bits } => u64::from(bits / 8),
            TyKind::Bool => 1,
            TyKind::Char => 4,
            TyKind::Tuple(parts) => parts.iter().map(bytes).sum(),
            TyKind::Array(item, length) => bytes(item) * u64::from(*length),
            TyKind::Adt(adt) if adt.kind != AdtKind::Shared => {
                let variants = adt.variants.iter();
                variants
                    .map(|variant| variant.fields.iter().map(|field| bytes(&field.ty)).sum())
                    .max()
                    .unwrap_or(0)
            }
            _ => POINTER_BYTES,
        }
    }
}
