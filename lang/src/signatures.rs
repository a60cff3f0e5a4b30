//! What written types mean, and the declarations that are made of them.
//!
//! A declaration is read once, with [`Head::Param`] for its generic parameters, and substituted
//! at each use.

use std::sync::Arc;

use coroj_parser::Span;
use coroj_parser::ast::{self, Fields, Ident, Name, Segment, TypeId, TypeKind};
use rustc_hash::FxHashMap;

use crate::checker::Checker;
use crate::items::{AdtId, DefId, DefKind, ScopeId};
use crate::limits::with_stack;
use crate::report::{count, foreign_name_hint};
use crate::tree::CoroutineKind;
use crate::types::{Head, Type};

const BUILTIN_NAMES: [&str; 20] = [
    "int", "float", "bool", "char", "str", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64",
    "f32", "f64", "List", "Gen", "Future", "Stream", "Task",
];

/// What the names in a type or a body refer to.
#[derive(Clone)]
pub struct Env {
    pub scope: ScopeId,
    pub generics: Vec<(Name, Type)>,
    pub self_type: Option<Type>,
    /// Whether parts of a type may be left to inference, as they may in a body.
    pub infers: bool,
}

impl Env {
    pub fn new(scope: ScopeId) -> Env {
        Env { scope, generics: Vec::new(), self_type: None, infers: false }
    }

    pub fn with_generics(mut self, names: &[Ident], types: &[Type]) -> Env {
        self.generics.extend(names.iter().map(|name| name.name).zip(types.iter().copied()));
        self
    }
}

/// The type of a function, or of a constant seen as a function without parameters.
pub struct Signature {
    /// How many generic parameters it has: those of its `impl`, then its own.
    pub generics: usize,
    pub own_generics: usize,
    pub has_self: bool,
    pub params: Vec<Type>,
    /// What a call evaluates to.
    pub result: Type,
    pub is_coroutine: bool,
    /// Whether a call never returns. The result is then `()`, or a generic parameter.
    pub diverges: bool,
    /// The prelude's bounds `__Items<S, T>`: `S` is anything that `for` takes, with items of `T`.
    pub iterables: Vec<[Type; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Unit,
    Tuple,
    Named,
}

pub struct VariantDef {
    pub name: Name,
    pub shape: Shape,
    pub fields: Vec<FieldDef>,
    pub positions: FxHashMap<Name, u32>,
}

pub struct FieldDef {
    pub name: Ident,
    pub ty: Type,
    pub mutable: bool,
}

impl Checker {
    pub fn written_type(&mut self, env: &Env, id: TypeId) -> Type {
        let ast::Type { kind, span } = self.ast[id].clone();
        let ty = with_stack(|| match kind {
            TypeKind::Error => Type::ERROR,
            TypeKind::Infer if env.infers => self.types.fresh(),
            TypeKind::Infer => {
                self.error(
                    span,
                    "a declaration cannot leave a type to inference",
                    "write the type in full",
                );
                Type::ERROR
            }
            TypeKind::Never => {
                let message = "`!` can only be the result of a plain function";
                self.error(span, message, "write `()`, or the type that the context needs");
                Type::ERROR
            }
            TypeKind::Path(path) => match self.iterable_bound(env, id) {
                Some([source, _]) => source,
                None => self.named_type(env, &path.segments),
            },
            TypeKind::Tuple(parts) => {
                let parts = self.written_types(env, &parts);
                self.types.make(Head::Tuple, &parts)
            }
            TypeKind::Array { element, length } => {
                let element = self.written_type(env, element);
                let length = self.array_length(env, length);
                length
                    .map_or(Type::ERROR, |length| self.types.make(Head::Array(length), &[element]))
            }
            TypeKind::Function { params, returns } => {
                let params = self.written_types(env, &params);
                let result = self.type_or_unit(env, returns);
                self.types.function(&params, result)
            }
        });
        self.check_type_limits(span);
        ty
    }

    /// The arguments of the `__Items` that `id` is, or that a function of that type returns.
    fn iterable_bound(&mut self, env: &Env, id: TypeId) -> Option<[Type; 2]> {
        match &self.ast[id].kind {
            _ if env.scope != ScopeId::PRELUDE => None,
            &TypeKind::Function { returns, .. } => self.iterable_bound(env, returns?),
            TypeKind::Path(path) if &self.ast[path.segments[0].ident.name] == "__Items" => {
                let arguments = path.segments[0].generics.clone();
                self.written_types(env, &arguments).try_into().ok()
            }
            _ => None,
        }
    }

    pub fn written_types(&mut self, env: &Env, ids: &[TypeId]) -> Vec<Type> {
        ids.iter().map(|&id| self.written_type(env, id)).collect()
    }

    fn type_or_unit(&mut self, env: &Env, id: Option<TypeId>) -> Type {
        id.map_or(Type::UNIT, |id| self.written_type(env, id))
    }

    /// Follows the modules at the start of a path. Returns the last, and what is left of the path.
    pub fn split_modules<'p>(
        &self,
        scope: ScopeId,
        mut path: &'p [Segment],
    ) -> (Option<ScopeId>, &'p [Segment]) {
        let mut module = None;
        while let [first, rest @ ..] = path
            && !rest.is_empty()
            && let Some(next) = self.items.module(module.unwrap_or(scope), first.ident.name)
        {
            (module, path) = (Some(next), rest);
        }
        (module, path)
    }

    pub fn named_type(&mut self, env: &Env, path: &[Segment]) -> Type {
        let (module, path) = self.split_modules(env.scope, path);
        let segment = &path[0];
        let name = segment.ident.name;
        if path.len() > 1 {
            let text = &self.ast[name];
            let hint = format!("to use the items of `{text}.coro`, write `use {text};`");
            self.error(segment.ident.span, format!("cannot find the module `{text}`"), hint);
            return Type::ERROR;
        }
        let generic =
            env.generics.iter().rev().find(|generic| generic.0 == name).map(|generic| generic.1);
        let alias = generic.or(env.self_type.filter(|_| &self.ast[name] == "Self"));
        if let (Some(ty), None) = (alias, module) {
            self.type_arguments(env, segment, 0);
            return ty;
        }
        let mut head = self.items.adt(module.unwrap_or(env.scope), name).map(Head::Adt);
        if module.is_none() && self.may_name(env.scope, name) {
            head = head
                .or_else(|| Head::builtin(&self.ast[name]))
                .or_else(|| self.prelude_adt(name).map(Head::Adt));
        }
        match head {
            Some(head) => self.applied_type(env, head, segment),
            None => {
                self.unknown_type(env, module, segment.ident);
                Type::ERROR
            }
        }
    }

    pub fn applied_type(&mut self, env: &Env, head: Head, segment: &Segment) -> Type {
        let written = segment.generics.len();
        let arity = match head {
            Head::Adt(adt) => self.items.adts[adt].generics.len(),
            Head::Coroutine(CoroutineKind::Gen) if written == 0 && env.infers => 3,
            Head::Coroutine(CoroutineKind::Gen) => written.clamp(1, 3),
            Head::List | Head::Task | Head::Coroutine(_) => 1,
            _ => 0,
        };
        let mut args = self.type_arguments(env, segment, arity);
        match head {
            Head::Coroutine(CoroutineKind::Future) => return self.types.future(args[0]),
            Head::Coroutine(_) => args.resize(3, Type::UNIT),
            _ => {}
        }
        self.types.make(head, &args)
    }

    /// The `arity` type arguments of `segment`, which a body may leave out.
    pub fn type_arguments(&mut self, env: &Env, segment: &Segment, arity: usize) -> Vec<Type> {
        let written = self.written_types(env, &segment.generics);
        if written.len() == arity {
            return written;
        }
        if written.is_empty() && env.infers {
            return self.types.fresh_list(arity);
        }
        let name = &self.ast[segment.ident.name];
        let message =
            format!("`{name}` takes {}, not {}", count(arity, "type argument"), written.len());
        let hint = match arity {
            0 => format!("write just `{name}`"),
            _ => format!("write them as in `{name}<{}>`", vec!["int"; arity].join(", ")),
        };
        self.error(segment.ident.span, message, hint);
        vec![Type::ERROR; arity]
    }

    fn unknown_type(&mut self, env: &Env, module: Option<ScopeId>, name: Ident) {
        self.outline_prelude();
        let text = &self.ast[name.name];
        let scopes = self.items.enclosing(module.unwrap_or(env.scope));
        let declared = scopes
            .chain([&self.items.scopes[ScopeId::PRELUDE]])
            .flat_map(|scope| scope.types.keys().chain(scope.modules.keys()))
            .chain(env.generics.iter().map(|generic| &generic.0))
            .map(|&name| &self.ast[name]);
        let library =
            self.unparsed_prelude_names().filter(|name| name.starts_with(char::is_uppercase));
        let hint = foreign_name_hint(text)
            .or_else(|| {
                (text == "Self").then(|| "`Self` only has a meaning inside an `impl`".into())
            })
            .or_else(|| self.did_you_mean(text, declared.chain(library).chain(BUILTIN_NAMES)))
            .unwrap_or_else(|| {
                "declare it with `struct` or `enum`, or load its file with `use`".into()
            });
        let prefix = module.map_or("", |module| &self.items.scopes[module].prefix);
        self.error(name.span, format!("cannot find the type `{prefix}{text}`"), hint);
    }

    /// The variants of an enum, or the one of a struct.
    pub fn variants(&mut self, id: AdtId) -> Arc<[VariantDef]> {
        let adt = &self.items.adts[id];
        if let Some(variants) = &adt.variants {
            return variants.clone();
        }
        let params = self.types.params(adt.generics.len());
        let mut env = Env::new(adt.scope).with_generics(&adt.generics, &params);
        env.self_type = Some(self.types.make(Head::Adt(id), &params));
        let (declared, is_enum) = (adt.declared.clone(), adt.is_enum);
        let variants: Arc<[VariantDef]> =
            declared.iter().map(|variant| self.variant(&env, variant, is_enum)).collect();
        self.items.adts[id].variants = Some(variants.clone());
        variants
    }

    fn variant(&mut self, env: &Env, variant: &ast::Variant, in_enum: bool) -> VariantDef {
        let (shape, declared) = match &variant.fields {
            Fields::Unit => (Shape::Unit, Vec::new()),
            Fields::Named(fields) => (Shape::Named, fields.to_vec()),
            Fields::Tuple(types) => {
                let field = |(position, &ty): (usize, &TypeId)| {
                    let name = self.ast.intern(&position.to_string());
                    ast::Field { name: Ident { name, span: self.ast[ty].span }, mutable: false, ty }
                };
                (Shape::Tuple, types.iter().enumerate().map(field).collect())
            }
        };
        let positions = self.positions(declared.iter().map(|field| field.name));
        let mut fields = Vec::new();
        for ast::Field { name, mutable, ty } in declared {
            if mutable && in_enum {
                let hint = "put it in a struct, and let the variant hold that";
                self.error(name.span, "a field of a variant cannot be `mut`", hint);
            }
            fields.push(FieldDef {
                name,
                ty: self.written_type(env, ty),
                mutable: mutable && !in_enum,
            });
        }
        VariantDef { name: variant.name.name, shape, fields, positions }
    }

    /// The types of the fields of a tuple, a struct or a variant.
    pub fn field_types(&mut self, ty: Type, variant: u32) -> Vec<Type> {
        let args = self.types.args(ty);
        let Head::Adt(adt) = self.types.head(ty) else {
            return args.to_vec();
        };
        let variants = self.variants(adt);
        let fields = variants[variant as usize].fields.iter();
        fields.map(|field| self.types.substitute(field.ty, &args)).collect()
    }

    /// Whether `adt` has a `mut` field.
    pub fn is_shared(&mut self, adt: AdtId) -> bool {
        !self.items.adts[adt].is_enum
            && self.variants(adt)[0].fields.iter().any(|field| field.mutable)
    }

    fn generic_names(&self, def: DefId) -> (&[Ident], &[Ident]) {
        let def = &self.items.defs[def];
        let inherited = def.owner.map_or(&[][..], |owner| &self.items.impls[owner].generics);
        match &def.kind {
            DefKind::Function(function) => (inherited, &function.generics),
            DefKind::Const(_) => (inherited, &[]),
        }
    }

    /// What the names in `def` mean when its generic parameters are `arguments`.
    pub fn env_of(&mut self, def: DefId, arguments: &[Type]) -> Env {
        let (inherited, own) = self.generic_names(def);
        let names = [inherited, own].concat();
        let def = &self.items.defs[def];
        let mut env = Env::new(def.scope).with_generics(&names, arguments);
        env.self_type =
            def.owner.map(|owner| self.types.substitute(self.items.impls[owner].target, arguments));
        env
    }

    pub fn signature(&mut self, def: DefId) -> Arc<Signature> {
        if let Some(signature) = &self.items.defs[def].signature {
            return signature.clone();
        }
        let (inherited, own) = self.generic_names(def);
        let (names, own_generics) = ([inherited, own].concat(), own.len());
        self.positions(names.iter().copied());
        let params = self.types.params(names.len());
        let env = self.env_of(def, &params);
        let mut signature = Signature {
            generics: names.len(),
            own_generics,
            has_self: false,
            params: Vec::new(),
            result: Type::UNIT,
            is_coroutine: false,
            diverges: false,
            iterables: Vec::new(),
        };
        match self.items.defs[def].kind.clone() {
            DefKind::Const(constant) => signature.result = self.written_type(&env, constant.ty),
            DefKind::Function(function) => self.read_function(&env, &function, &mut signature),
        }
        self.items.defs[def].signature.insert(Arc::new(signature)).clone()
    }

    fn read_function(&mut self, env: &Env, function: &ast::Function, signature: &mut Signature) {
        signature.has_self = function.has_self;
        for param in function.params.iter() {
            signature.params.push(self.written_type(env, param.ty));
            signature.iterables.extend(self.iterable_bound(env, param.ty));
        }
        signature.is_coroutine = function.is_async || function.yields.is_some();
        let is_never = |id: TypeId| matches!(self.ast[id].kind, TypeKind::Never);
        if !signature.is_coroutine && function.returns.is_some_and(is_never) {
            signature.diverges = true;
            return;
        }
        signature.diverges = env.scope == ScopeId::PRELUDE
            && matches!(
                &self.ast[function.name.name],
                "panic" | "exit" | "__panic" | "__unreachable"
            );
        let parts = [function.yields, function.takes, function.returns]
            .map(|part| self.type_or_unit(env, part));
        let kind = match (function.is_async, function.yields.is_some()) {
            (false, false) => return signature.result = parts[2],
            (false, true) => CoroutineKind::Gen,
            (true, false) => CoroutineKind::Future,
            (true, true) => CoroutineKind::Stream,
        };
        if kind == CoroutineKind::Stream && parts[1..] != [Type::UNIT; 2] {
            let span: Span = function
                .takes
                .or(function.returns)
                .map_or(function.name.span, |id| self.ast[id].span);
            let hint = "declare it with `yields` alone; a channel can carry values in";
            self.error(span, "a stream cannot take or return values", hint);
            signature.result =
                self.types.make(Head::Coroutine(kind), &[parts[0], Type::ERROR, Type::ERROR]);
            return;
        }
        signature.result = self.types.make(Head::Coroutine(kind), &parts);
    }
}
