//! What a path in an expression or a pattern names.
//!
//! A plain name is a variable in scope, else an item of the file, else (inside a function) a
//! top-level variable, else an item of the prelude.

use coroj_parser::ast::{Ident, Name, Path, Segment};

use super::Body;
use super::calls::Callee;
use super::draft::Role;
use super::finish::Deferred;
use super::variables::Variable;
use crate::items::{AdtId, DefId, DefKind, ScopeId, Value};
use crate::report::foreign_name_hint;
use crate::signatures::Shape;
use crate::top_level::TopVariable;
use crate::tree::{ExprId, ExprKind, Var};
use crate::types::{Head, Type};

/// How many declarations are searched for a hint, so that many errors take linear time.
const HINT_SEARCH: usize = 1000;

pub enum Resolved {
    Variable(ExprId),
    Constant(DefId, Vec<Type>),
    /// A variant or a struct, of any shape.
    Variant(Type, AdtId, u32),
    Function(Callee),
}

impl Body<'_> {
    pub(super) fn path_value(&mut self, path: &Path) -> ExprId {
        match self.resolve(path) {
            Some(resolved) => self.value_of(resolved),
            None => self.invalid(),
        }
    }

    pub(super) fn value_of(&mut self, resolved: Resolved) -> ExprId {
        match resolved {
            Resolved::Variable(variable) => variable,
            Resolved::Constant(def, arguments) => {
                let ty = self.constant_type(def, &arguments);
                self.defer(Deferred::Constant(def, arguments), ty)
            }
            Resolved::Function(callee) => self.function_value(callee),
            Resolved::Variant(ty, adt, variant) => match self.shape(adt, variant) {
                Shape::Unit => self.construct(ty, variant, &[]),
                Shape::Tuple => self.function_value(Callee::Constructor(ty, variant)),
                Shape::Named => {
                    self.wrong_shape(adt, variant);
                    self.invalid()
                }
            },
        }
    }

    pub(super) fn constant_type(&mut self, def: DefId, arguments: &[Type]) -> Type {
        let declared = self.cx.signature(def).result;
        self.cx.types.substitute(declared, arguments)
    }

    pub(super) fn shape(&mut self, adt: AdtId, variant: u32) -> Shape {
        self.cx.variants(adt)[variant as usize].shape
    }

    /// Reports that a variant or a struct is written with the wrong brackets.
    pub(super) fn wrong_shape(&mut self, adt: AdtId, variant: u32) {
        let name = self.cx.variant_name(adt, variant);
        let (fields, brackets) = match self.shape(adt, variant) {
            Shape::Unit => ("no fields", ""),
            Shape::Tuple => ("unnamed fields", "(...)"),
            Shape::Named => ("named fields", " { ... }"),
        };
        self.cx.error(
            self.at,
            format!("`{name}` has {fields}"),
            format!("write `{name}{brackets}`"),
        );
    }

    /// What `path` names, or `None` after an error.
    pub(super) fn resolve(&mut self, path: &Path) -> Option<Resolved> {
        match self.cx.split_modules(self.env.scope, &path.segments) {
            (module, [segment]) => self.resolve_name(module, segment),
            _ => {
                let (last, owner) = path.segments.split_last()?;
                let ty = self.cx.named_type(&self.env, owner);
                self.resolve_member(ty, last)
            }
        }
    }

    fn resolve_name(&mut self, module: Option<ScopeId>, segment: &Segment) -> Option<Resolved> {
        let (ident, name) = (segment.ident, segment.ident.name);
        if let (None, Some(variable)) = (module, self.variables.get(name)) {
            self.cx.type_arguments(&self.env, segment, 0);
            let local = self.reach(variable);
            return Some(Resolved::Variable(self.read(local)));
        }
        let scope = module.unwrap_or(self.env.scope);
        if let Some(value) = self.cx.items.value(scope, name) {
            return Some(self.resolve_item(value, segment));
        }
        let file = self.cx.items.scopes[scope].file;
        if let Some(&variable) = self.cx.top_level.variables.get(&(file, name)) {
            return self.top_variable(ident, variable).map(Resolved::Variable);
        }
        if module.is_none()
            && self.cx.may_name(scope, name)
            && let Some(value) = self.cx.prelude_value(name)
        {
            return Some(self.resolve_item(value, segment));
        }
        if let Some(adt) =
            self.cx.items.adt(scope, name).filter(|&adt| !self.cx.items.adts[adt].is_enum)
        {
            return Some(self.resolve_item(Value::Variant(adt, 0), segment));
        }
        if let Some(ty) = self.env.self_type.filter(|_| self.text(name) == "Self")
            && let Some(adt) = self.open_struct(ty)
        {
            return Some(Resolved::Variant(ty, adt, 0));
        }
        self.unknown_name(module, ident);
        None
    }

    pub(super) fn resolve_item(&mut self, value: Value, segment: &Segment) -> Resolved {
        match value {
            Value::Def(def) => self.resolve_def(def, Vec::new(), segment),
            Value::Variant(adt, variant) => Resolved::Variant(
                self.cx.applied_type(&self.env, Head::Adt(adt), segment),
                adt,
                variant,
            ),
        }
    }

    /// `arguments` are those of the `impl`, and `segment` may have the function's own.
    pub(super) fn resolve_def(
        &mut self,
        def: DefId,
        mut arguments: Vec<Type>,
        segment: &Segment,
    ) -> Resolved {
        let own = self.cx.signature(def).own_generics;
        arguments.extend(self.cx.type_arguments(&self.env, segment, own));
        let declared = &self.cx.items.defs[def];
        if self.cx.top_level.uncalled_main == Some(def)
            && declared.name.span.file == segment.ident.span.file
        {
            self.cx.top_level.uncalled_main = None;
        }
        match declared.kind {
            DefKind::Function(_) => Resolved::Function(Callee::Def(def, arguments)),
            DefKind::Const(_) => Resolved::Constant(def, arguments),
        }
    }

    fn top_variable(&mut self, name: Ident, variable: TopVariable) -> Option<ExprId> {
        match self.enclosing.first().unwrap_or(&self.draft).role {
            Role::TopLevel => {
                let local = self.reach(Variable { depth: 0, local: variable.local });
                Some(self.read(local))
            }
            Role::Constant => {
                self.unknown_name(None, name);
                None
            }
            _ => {
                let global = self.cx.global(name, variable);
                Some(self.emit(ExprKind::Var(Var::Global(global)), variable.ty))
            }
        }
    }

    fn resolve_member(&mut self, ty: Type, segment: &Segment) -> Option<Resolved> {
        let name = segment.ident.name;
        let mut variant_names = Vec::new();
        match self.head(ty) {
            Head::Error => return None,
            Head::Adt(adt) if self.cx.items.adts[adt].is_enum => {
                if let Some(&variant) = self.cx.items.adts[adt].variant_positions.get(&name) {
                    if !segment.generics.is_empty() {
                        let written = self.cx.applied_type(&self.env, Head::Adt(adt), segment);
                        self.require(self.at, ty, written);
                    }
                    return Some(Resolved::Variant(ty, adt, variant));
                }
                if self.cx.find_member(self.env.scope, ty, name).is_none() {
                    variant_names.extend(self.cx.items.adts[adt].variant_positions.keys());
                }
            }
            _ => {}
        }
        let found = self.member(ty, segment);
        if found.is_none() {
            let is_variant =
                !variant_names.is_empty() && self.text(name).starts_with(char::is_uppercase);
            let what = if is_variant { "variant" } else { "function or constant" };
            self.cx.no_such_member(ty, segment.ident, what, &variant_names);
        }
        found
    }

    /// The struct or variant that `path` names before `{`, or `None` after an error.
    pub(super) fn struct_path(&mut self, path: &Path) -> Option<(Type, AdtId, u32)> {
        let (shown, hint) = if self.cx.split_modules(self.env.scope, &path.segments).1.len() == 1 {
            let ty = self.cx.named_type(&self.env, &path.segments);
            if let Some(adt) = self.open_struct(ty) {
                return Some((ty, adt, 0));
            }
            let hint = match self.head(ty) {
                Head::Error => return None,
                Head::Adt(adt) if self.cx.items.adts[adt].is_enum => "name one of its variants",
                _ => "use its functions and methods instead",
            };
            (self.show(ty), hint)
        } else if let Resolved::Variant(ty, adt, variant) = self.resolve(path)? {
            return Some((ty, adt, variant));
        } else {
            (self.cx.sources.snippet(path.span).into(), "name a struct or a variant")
        };
        self.cx.error(path.span, format!("`{shown}` has no fields that can be named"), hint);
        None
    }

    fn unknown_name(&mut self, module: Option<ScopeId>, name: Ident) {
        self.cx.outline_prelude();
        let scope = module.unwrap_or(self.env.scope);
        let text = self.text(name.name);
        let hint = if let Some(path) = self.full_name(scope, name.name) {
            format!("write `{path}`")
        } else if self.cx.items.adt(scope, name.name).is_some() {
            format!("it is an enum: name a variant, as in `{text}::Name`")
        } else if text == "self" {
            "make `self` the first parameter of a function in an `impl`".into()
        } else if let Some(similar) =
            foreign_name_hint(text).or_else(|| self.similar_name(scope, text))
        {
            similar
        } else if self.draft.role == Role::Constant {
            "a constant or an array's length can use constants, but not variables".into()
        } else if self
            .draft
            .locals
            .values()
            .rev()
            .take(HINT_SEARCH)
            .any(|local| local.name == name.name)
        {
            "a variable ends with its block; declare it in an outer one".into()
        } else if self.draft.role == Role::Function && self.cx.items.scopes[scope].parent.is_some()
        {
            "declare it before this; a nested `fn` cannot see the variables around it, but a closure can".into()
        } else {
            "declare it before this, with `let`, or anywhere in the file with `fn` or `const`"
                .into()
        };
        let prefix = module.map_or("", |module| &self.cx.items.scopes[module].prefix);
        self.cx.error(name.span, format!("cannot find `{prefix}{text}`"), hint);
    }

    /// The path of a variant, or of an item of a used file, that is called `name`.
    fn full_name(&self, scope: ScopeId, name: Name) -> Option<String> {
        let items = &self.cx.items;
        let adts = items.enclosing(scope).flat_map(|scope| scope.types.values());
        let variant = adts.take(HINT_SEARCH).find_map(|&adt| {
            Some(self.cx.variant_name(adt, *items.adts[adt].variant_positions.get(&name)?))
        });
        variant.or_else(|| {
            let used = items.enclosing(scope).flat_map(|scope| scope.modules.values());
            let mut used = used.take(HINT_SEARCH).map(|&module| &items.scopes[module]);
            let module = used.find(|module| module.values.contains_key(&name))?;
            Some(format!("{}{}", module.prefix, self.text(name)))
        })
    }

    fn similar_name(&self, scope: ScopeId, text: &str) -> Option<String> {
        let items = &self.cx.items;
        let file = items.scopes[scope].file;
        let scopes = items.enclosing(scope).chain([&items.scopes[ScopeId::PRELUDE]]);
        let names = scopes
            .flat_map(|scope| scope.values.keys().copied())
            .chain(self.variables.names())
            .chain(self.cx.top_level.variables.keys().filter(|key| key.0 == file).map(|key| key.1))
            .map(|name| self.text(name));
        let library = self.cx.unparsed_prelude_names().chain(["Some", "None", "Ok", "Err"]);
        self.cx.did_you_mean(text, names.chain(library))
    }
}
