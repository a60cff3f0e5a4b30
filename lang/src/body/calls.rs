//! Calls of functions, methods, constructors and closures, and the checker's own calls of the
//! prelude.

use coroj_parser::Span;
use coroj_parser::ast::{self, ExprKind as Syntax, Segment};

use super::Body;
use super::derive::Derived;
use super::draft::Role;
use super::finish::Deferred;
use super::paths::Resolved;
use crate::items::{DefId, DefKind, ScopeId, Value};
use crate::report::count;
use crate::signatures::Shape;
use crate::tree::{CoroutineKind, ExprId, ExprKind};
use crate::types::{Head, Type};

#[derive(Clone)]
pub enum Callee {
    /// A function, with its type arguments.
    Def(DefId, Vec<Type>),
    /// A variant or a struct with unnamed fields.
    Constructor(Type, u32),
    /// A value of a function type.
    Value(ExprId),
    /// The methods that the checker supplies, each with the type of its receiver.
    ToString(Type),
    ArrayLen(Type, u32),
    ArrayIter(Type),
}

impl Body<'_> {
    pub(super) fn call(
        &mut self,
        callee: ast::ExprId,
        args: &[ast::ExprId],
        expected: Type,
    ) -> ExprId {
        let span = self.cx.ast[callee].span;
        let resolved = match self.cx.ast[callee].kind.clone() {
            Syntax::Path(path) => self.at_span(span, |body| body.resolve(&path)),
            _ => Some(Resolved::Variable(self.infer(callee))),
        };
        let callee = match resolved {
            None => None,
            Some(Resolved::Function(callee)) => Some(callee),
            Some(Resolved::Variant(ty, adt, variant))
                if self.shape(adt, variant) == Shape::Tuple =>
            {
                Some(Callee::Constructor(ty, variant))
            }
            Some(Resolved::Variant(_, adt, variant)) => {
                self.wrong_shape(adt, variant);
                None
            }
            Some(value) => {
                let value = self.at_span(span, |body| body.value_of(value));
                self.callable(value, args.len())
            }
        };
        match callee {
            Some(callee) => self.call_with(&callee, None, args, expected),
            None => self.check_strays(args),
        }
    }

    fn callable(&mut self, value: ExprId, arity: usize) -> Option<Callee> {
        let ty = self.ty(value);
        if self.cx.types.class(ty).is_some() {
            let parts = self.cx.types.fresh_list(arity + 1);
            let function = self.cx.types.make(Head::Fn, &parts);
            self.cx.types.unify(ty, function);
        }
        match self.head(ty) {
            Head::Fn => return Some(Callee::Value(value)),
            Head::Error => {}
            _ => {
                let message = format!("a value of type `{}` cannot be called", self.show(ty));
                self.cx.error(
                    self.span(value),
                    message,
                    "remove the parentheses, or rename the variable if it hides a function",
                );
            }
        }
        None
    }

    pub(super) fn method_call(
        &mut self,
        receiver: ast::ExprId,
        method: &Segment,
        args: &[ast::ExprId],
        expected: Type,
    ) -> ExprId {
        let name = method.ident;
        if let Syntax::Range { start, end: end @ Some(_), inclusive } = self.cx.ast[receiver].kind
            && self.text(name.name) == "rev"
            && args.is_empty()
            && !self
                .cx
                .items
                .members
                .contains_key(&(Head::Coroutine(CoroutineKind::Gen), name.name))
        {
            return self.range(start, end, inclusive, "_rev");
        }
        let receiver = self.infer(receiver);
        if self.known_head(receiver) == Head::Error {
            return self.check_strays(args);
        }
        // In a chain over several lines, an error belongs to the line of its method.
        let span = Span { start: name.span.start, ..self.at };
        self.at_span(span, |body| match body.method(receiver, method, args.len()) {
            Some(callee @ Callee::Value(_)) => body.call_with(&callee, None, args, expected),
            Some(callee) => body.call_with(&callee, Some(receiver), args, expected),
            None => body.check_strays(args),
        })
    }

    /// A method of `receiver`, or else the function in its field of that name.
    fn method(&mut self, receiver: ExprId, method: &Segment, arity: usize) -> Option<Callee> {
        let (ty, name) = (self.ty(receiver), method.ident);
        let member = self.member(ty, method);
        if let Some(Resolved::Function(callee)) = &member
            && !matches!(*callee, Callee::Def(def, _) if !self.cx.signature(def).has_self)
        {
            return Some(callee.clone());
        }
        if let Some(field) = self.try_field(receiver, name.name) {
            return self.callable(field, arity);
        }
        if member.is_some() {
            let (shown, text) = (self.show(ty), self.text(name.name));
            let owner = shown.split('<').next().unwrap_or_default();
            self.cx.error(
                name.span,
                format!("`{text}` takes no `self`, so it is not a method"),
                format!("write `{owner}::{text}`"),
            );
        } else {
            self.cx.no_such_member(ty, name, "method", &[]);
        }
        None
    }

    /// What an `impl`, or else the checker, provides for `ty` under this name.
    pub(super) fn member(&mut self, ty: Type, segment: &Segment) -> Option<Resolved> {
        if let Some((def, arguments)) = self.cx.find_member(self.env.scope, ty, segment.ident.name)
        {
            return Some(self.resolve_def(def, arguments, segment));
        }
        Some(Resolved::Function(match (self.head(ty), self.text(segment.ident.name)) {
            (_, "to_string") => Callee::ToString(ty),
            (Head::Array(length), "len") => Callee::ArrayLen(ty, length),
            (Head::Array(_), "iter") => Callee::ArrayIter(ty),
            _ => return None,
        }))
    }

    fn params_and_result(&mut self, callee: &Callee) -> (Vec<Type>, Type) {
        match *callee {
            Callee::Def(def, ref arguments) => {
                let signature = self.cx.signature(def);
                let params = self.cx.types.substitute_all(&signature.params, arguments);
                let result = self.cx.types.substitute(signature.result, arguments);
                (params, if signature.diverges { self.cx.types.fresh() } else { result })
            }
            Callee::Constructor(ty, variant) => (self.cx.field_types(ty, variant), ty),
            Callee::Value(value) => {
                let parts = self.cx.types.args(self.ty(value));
                (parts[..parts.len() - 1].to_vec(), parts[parts.len() - 1])
            }
            Callee::ToString(ty) => (vec![ty], Type::STR),
            Callee::ArrayLen(ty, _) => (vec![ty], Type::INT),
            Callee::ArrayIter(ty) => (vec![ty], self.adapted_type(ty, CoroutineKind::Gen)),
        }
    }

    fn call_with(
        &mut self,
        callee: &Callee,
        receiver: Option<ExprId>,
        args: &[ast::ExprId],
        expected: Type,
    ) -> ExprId {
        let (params, result) = self.params_and_result(callee);
        let mut params = &params[..];
        if let Some(receiver) = receiver {
            self.require(self.span(receiver), params[0], self.ty(receiver));
            params = &params[1..];
        }
        if params.len() != args.len() {
            self.wrong_arity(callee, params, args.len());
            return self.check_strays(args);
        }
        if self.head(expected) != Head::Error {
            self.cx.types.unify(result, expected);
        }
        let iterables = self.iterables(callee);
        if let (&[[source, item]], &[param], &[arg]) = (&iterables[..], params, args)
            && param == source
            && matches!(self.cx.ast[arg].kind, Syntax::List(_) | Syntax::Repeat { .. })
        {
            // The items of a literal are then checked one by one, so that they can be arrays.
            let list = self.cx.types.make(Head::List, &[item]);
            self.cx.types.unify(source, list);
        }
        // Closures go last, so that the other arguments have decided their parameters.
        let mut values = vec![None; args.len()];
        for closures in [false, true] {
            for ((&arg, &param), value) in args.iter().zip(params).zip(&mut values) {
                if matches!(self.cx.ast[arg].kind, Syntax::Closure { .. }) == closures {
                    *value = Some(self.check(arg, param));
                }
            }
        }
        if !iterables.into_iter().all(|bound| self.require_items(bound)) {
            return self.invalid();
        }
        self.apply(
            callee,
            receiver.into_iter().chain(values.into_iter().flatten()).collect(),
            result,
        )
    }

    /// The bounds of `callee` that [`Self::require_items`] checks.
    fn iterables(&mut self, callee: &Callee) -> Vec<[Type; 2]> {
        let Callee::Def(def, arguments) = callee else { return Vec::new() };
        let signature = self.cx.signature(*def);
        let bounds = signature.iterables.iter();
        bounds.map(|bound| bound.map(|ty| self.cx.types.substitute(ty, arguments))).collect()
    }

    fn wrong_arity(&mut self, callee: &Callee, params: &[Type], given: usize) {
        let name = match *callee {
            Callee::Def(def, _) => format!("`{}`", self.text(self.cx.items.defs[def].name.name)),
            _ => "this".into(),
        };
        let message = format!("{name} takes {}, not {given}", count(params.len(), "argument"));
        let types = self.cx.types.make(Head::Tuple, params);
        let hint = match params {
            [] => "leave the parentheses empty".into(),
            [only] if self.cx.types.is_open(*only) => {
                "pass one value, such as a tuple or an f-string".into()
            }
            [only] => format!("pass one value, of type `{}`", self.show(*only)),
            _ => format!("pass values of the types `{}`", self.show(types)),
        };
        self.cx.error(self.at, message, hint);
    }

    /// The call of `callee` with arguments that have been checked.
    pub(super) fn apply(&mut self, callee: &Callee, args: Vec<ExprId>, result: Type) -> ExprId {
        match *callee {
            Callee::Def(def, ref arguments) => {
                let call = Deferred::Call(def, arguments.clone(), args);
                let signature = self.cx.signature(def);
                if !signature.diverges {
                    return self.defer(call, result);
                }
                let declared = self.cx.types.substitute(signature.result, arguments);
                let call = self.defer(call, declared);
                let end = self.unreachable(result);
                self.diverges = true;
                self.sequence([call], Some(end))
            }
            Callee::Constructor(ty, variant) => self.construct(ty, variant, &args),
            Callee::Value(value) => self.emit(ExprKind::CallValue(value, args), result),
            Callee::ToString(_) => self.text_of(args[0]),
            Callee::ArrayLen(_, length) => {
                let length = self.int(length.into(), Type::INT);
                self.sequence(args, Some(length))
            }
            Callee::ArrayIter(_) => {
                let call = self.library_call("__array_iter", &args);
                self.cx.types.unify(self.ty(call), result);
                call
            }
        }
    }

    /// `callee` as a value. What has no function of its own is wrapped in a closure.
    pub(super) fn function_value(&mut self, callee: Callee) -> ExprId {
        let (params, result) = self.params_and_result(&callee);
        let ty = self.cx.types.function(&params, result);
        if !self.iterables(&callee).into_iter().all(|bound| self.require_items(bound)) {
            return self.invalid();
        }
        if let Callee::Def(def, arguments) = &callee
            && self.has_body(*def)
            && !self.cx.signature(*def).diverges
        {
            return self.defer(Deferred::Function(*def, arguments.clone()), ty);
        }
        self.nested(Role::Closure, ty, result, |body| {
            let locals: Vec<_> =
                params.iter().map(|&param| body.new_param("argument", param)).collect();
            let args = locals.into_iter().map(|local| body.read(local)).collect();
            body.draft.body = Some(body.apply(&callee, args, result));
        })
    }

    fn has_body(&self, def: DefId) -> bool {
        matches!(&self.cx.items.defs[def].kind, DefKind::Function(function) if function.body.is_some())
    }

    /// The call of `def`, now that its type arguments are settled.
    pub(super) fn finish_call(
        &mut self,
        def: DefId,
        arguments: Vec<Type>,
        args: Vec<ExprId>,
        result: Type,
    ) -> ExprId {
        if self.has_body(def) {
            let instance = self.cx.instance(def, arguments, self.at);
            return self.emit(ExprKind::Call(instance, args), result);
        }
        let name = self.text(self.cx.items.defs[def].name.name);
        match (Derived::declared_as(name), arguments.first()) {
            (Some(derived), Some(&ty)) => self.derived_call(derived, ty, &args),
            _ => self.emit(ExprKind::Intrinsic(name.trim_start_matches("__").into(), args), result),
        }
    }

    /// Runs `work` with names looked up as the prelude sees them.
    pub(super) fn as_prelude<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let scope = std::mem::replace(&mut self.env.scope, ScopeId::PRELUDE);
        let result = work(self);
        self.env.scope = scope;
        result
    }

    /// A call of the prelude's function `name`.
    pub(super) fn library_call(&mut self, name: &str, args: &[ExprId]) -> ExprId {
        let interned = self.cx.ast.intern(name);
        match self.cx.prelude_value(interned) {
            Some(Value::Def(def)) => self.call_library_def(def, Vec::new(), args),
            _ => self.missing_from_library(name),
        }
    }

    /// A call of the prelude's method `name`, whatever the user has defined.
    pub(super) fn library_method(
        &mut self,
        receiver: ExprId,
        name: &str,
        args: &[ExprId],
    ) -> ExprId {
        let interned = self.cx.ast.intern(name);
        match self.cx.find_member(ScopeId::PRELUDE, self.ty(receiver), interned) {
            Some((def, arguments)) => {
                self.call_library_def(def, arguments, &[&[receiver], args].concat())
            }
            None => self.missing_from_library(name),
        }
    }

    fn call_library_def(
        &mut self,
        def: DefId,
        mut arguments: Vec<Type>,
        args: &[ExprId],
    ) -> ExprId {
        let own = self.cx.signature(def).own_generics;
        arguments.extend(self.cx.types.fresh_list(own));
        let callee = Callee::Def(def, arguments);
        let (params, result) = self.params_and_result(&callee);
        for (&param, &arg) in params.iter().zip(args) {
            // The caller has required the types, and reported any that differ.
            self.cx.types.unify(param, self.ty(arg));
        }
        self.apply(&callee, args.to_vec(), result)
    }

    fn missing_from_library(&mut self, name: &str) -> ExprId {
        self.fail(format!("the prelude lacks `{name}`"), "this is a bug in coroj; please report it")
    }
}
