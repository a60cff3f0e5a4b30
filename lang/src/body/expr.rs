//! The dispatch on kinds of expression; literals, and the making and reading of aggregates.

use coroj_parser::ast::{self, ExprKind as Syntax, FieldValue, Ident, Literal, Name, Path, Suffix};

use super::Body;
use super::finish::Deferred;
use crate::items::{AdtId, ScopeId};
use crate::report::{count, quoted_list};
use crate::signatures::VariantDef;
use crate::tree::{ExprId, ExprKind};
use crate::types::{Class, Head, Type};

impl Body<'_> {
    /// The caller requires the result to be `expected`, which is only a guide here.
    pub(super) fn expression(&mut self, id: ast::ExprId, expected: Type) -> ExprId {
        match self.cx.ast[id].kind.clone() {
            Syntax::Error | Syntax::Let { .. } => self.invalid(),
            Syntax::Wildcard => {
                self.fail("`_` is not a value", "use it in a pattern, or on the left of `=`")
            }
            Syntax::Literal(literal) => self.literal(&literal),
            Syntax::Format(parts) => self.format(&parts),
            Syntax::Path(path) => self.path_value(&path),
            Syntax::Tuple(parts) => self.tuple(&parts, expected),
            Syntax::List(items) => self.list(&items, expected),
            Syntax::Repeat { value, count } => self.repeat(value, count, expected),
            Syntax::Struct { path, fields, base } => {
                self.struct_literal(&path, &fields, base, expected)
            }
            Syntax::Unary { op, operand } => self.unary(op, operand),
            Syntax::Binary { op, left, right } => self.binary(op, left, right),
            Syntax::Assign { op, target, value } => self.assign(op, target, value),
            Syntax::Range { start, end, inclusive } => self.range(start, end, inclusive, ""),
            Syntax::Cast { value, ty } => self.written_cast(value, ty),
            Syntax::Call { callee, args } => self.call(callee, &args, expected),
            Syntax::MethodCall { receiver, method, generics, args } => self.method_call(
                receiver,
                &ast::Segment { ident: method, generics },
                &args,
                expected,
            ),
            Syntax::Field { base, name } => self.field(base, name),
            Syntax::TupleField { base, index } => {
                let name = self.cx.ast.intern(&index.to_string());
                self.field(base, Ident { name, span: self.at })
            }
            Syntax::Index { base, index } => self.index(base, index),
            Syntax::Propagate(value) => self.propagate(value),
            Syntax::Closure { params, returns, body } => {
                self.closure(&params, returns, body, expected)
            }
            Syntax::Block { label, block } => self.written_block(id, label, &block, expected),
            Syntax::Async(body) => self.async_block(body, expected),
            Syntax::If { branches, otherwise } => self.if_chain(&branches, otherwise, expected),
            Syntax::Match { value, arms } => self.match_arms(value, &arms, expected),
            Syntax::Loop { label, body } => self.plain_loop(label, body, expected),
            Syntax::While { label, condition, body } => self.while_loop(label, condition, body),
            Syntax::For { label, is_await: false, pattern, source, body } => {
                self.for_loop(label, pattern, source, body)
            }
            Syntax::For { label, is_await: true, pattern, source, body } => {
                self.for_await(label, pattern, source, body)
            }
            Syntax::With { pattern, generator, body } => {
                self.with(pattern, generator, body, expected)
            }
            Syntax::Try { body, pattern, handler } => {
                self.try_catch(body, pattern, handler, expected)
            }
            Syntax::Break { label, value } => self.break_out(label, value, expected),
            Syntax::Continue { label } => self.continue_loop(label, expected),
            Syntax::Return(value) => self.return_value(value, expected),
            Syntax::Yield(value) => self.yield_item(value),
            Syntax::YieldFrom(source) => self.yield_from(source),
            Syntax::Await(value) => self.written_await(value),
        }
    }

    pub(super) fn literal_type(&mut self, literal: &Literal) -> Type {
        let mut number = |suffix: Option<Suffix>, class| match suffix
            .and_then(|suffix| Head::primitive(suffix.as_str()))
        {
            Some(head) => self.cx.types.make(head, &[]),
            None => self.cx.types.fresh_of(class),
        };
        match *literal {
            Literal::Int { suffix, .. } => number(suffix, Class::Integer),
            Literal::Float { suffix, .. } => number(suffix, Class::Float),
            Literal::Bool(_) => Type::BOOL,
            Literal::Char(_) => Type::CHAR,
            Literal::Str(_) => Type::STR,
        }
    }

    fn literal(&mut self, literal: &Literal) -> ExprId {
        let ty = self.literal_type(literal);
        self.defer(Deferred::Literal(literal.into()), ty)
    }

    fn tuple(&mut self, parts: &[ast::ExprId], expected: Type) -> ExprId {
        let types = self.expected_args(expected, Head::Tuple, parts.len());
        let values: Vec<ExprId> =
            parts.iter().zip(&types).map(|(&part, &ty)| self.check(part, ty)).collect();
        let ty = self.cx.types.make(Head::Tuple, &types);
        self.construct(ty, 0, &values)
    }

    /// Whether a bracket literal makes an array, and the type of its items.
    fn bracket_kind(&mut self, expected: Type) -> (bool, Type) {
        let head = self.head(expected);
        let is_array = matches!(head, Head::Array(_));
        (is_array, self.expected_args(expected, if is_array { head } else { Head::List }, 1)[0])
    }

    fn list(&mut self, items: &[ast::ExprId], expected: Type) -> ExprId {
        let (is_array, item) = self.bracket_kind(expected);
        let values = items.iter().map(|&value| self.check(value, item)).collect();
        let head = if is_array { Head::Array(items.len() as u32) } else { Head::List };
        let ty = self.cx.types.make(head, &[item]);
        self.emit(ExprKind::Sequence(values), ty)
    }

    fn repeat(&mut self, value: ast::ExprId, count: ast::ExprId, expected: Type) -> ExprId {
        let (is_array, item_type) = self.bracket_kind(expected);
        let (head, count) = if is_array {
            let Some(length) = self.cx.array_length(&self.env, count) else {
                return self.check_strays(&[value]);
            };
            (Head::Array(length), self.int(length.into(), Type::INT))
        } else {
            (Head::List, self.check(count, Type::INT))
        };
        let item = self.conditionally(|body| body.check(value, item_type)).0;
        let ty = self.cx.types.make(head, &[item_type]);
        self.emit(ExprKind::Repeat { count, item }, ty)
    }

    fn struct_literal(
        &mut self,
        path: &Path,
        written: &[FieldValue],
        base: Option<ast::ExprId>,
        expected: Type,
    ) -> ExprId {
        let Some((ty, adt, variant)) = self.struct_path(path) else {
            return self.check_strays(
                &written.iter().map(|field| field.value).chain(base).collect::<Vec<_>>(),
            );
        };
        self.cx.types.unify(ty, expected);
        let types = self.cx.field_types(ty, variant);
        let names: Vec<Ident> = written.iter().map(|field| field.name).collect();
        let (positions, missing) = self.match_fields(adt, variant, &names);
        let mut fields = Vec::new();
        for (field, position) in written.iter().zip(positions) {
            let value =
                self.check(field.value, position.map_or(Type::ERROR, |at| types[at as usize]));
            fields.extend(position.map(|position| (position, value)));
        }
        let Some(base) = base else {
            self.forbid_missing_fields(adt, variant, &missing, "give every field a value");
            return self.emit(ExprKind::Construct { variant, fields }, ty);
        };
        let base = self.check(base, ty);
        if self.cx.items.adts[adt].is_enum {
            return self.fail(
                "only a struct can take fields from another with `..`",
                "give every field a value",
            );
        }
        let values: Vec<ExprId> = fields.iter().map(|field| field.1).chain([base]).collect();
        self.with_values(&values, |body, locals| {
            for (field, &local) in fields.iter_mut().zip(locals) {
                field.1 = body.read(local);
            }
            for position in missing {
                let base = body.read(locals[locals.len() - 1]);
                fields.push((
                    position,
                    body.emit(ExprKind::Field(base, position), types[position as usize]),
                ));
            }
            body.emit(ExprKind::Construct { variant, fields }, ty)
        })
    }

    /// The positions of the fields that a literal or a pattern names, and of those that it leaves
    /// out. After a misspelt name, none counts as left out.
    pub(super) fn match_fields(
        &mut self,
        adt: AdtId,
        variant: u32,
        names: &[Ident],
    ) -> (Vec<Option<u32>>, Vec<u32>) {
        let variants = self.cx.variants(adt);
        let definition = &variants[variant as usize];
        let written = self.cx.positions(names.iter().copied());
        let positions: Vec<Option<u32>> =
            names.iter().map(|name| definition.positions.get(&name.name).copied()).collect();
        for (&name, _) in names.iter().zip(&positions).filter(|(_, position)| position.is_none()) {
            self.no_such_field(&self.cx.variant_name(adt, variant), definition, name);
        }
        let is_missing = |&position: &u32| {
            !written.contains_key(&definition.fields[position as usize].name.name)
        };
        let total = if positions.contains(&None) { 0 } else { definition.fields.len() as u32 };
        (positions, (0..total).filter(is_missing).collect())
    }

    pub(super) fn forbid_missing_fields(
        &mut self,
        adt: AdtId,
        variant: u32,
        missing: &[u32],
        hint: &str,
    ) {
        if !missing.is_empty() {
            let variants = self.cx.variants(adt);
            let fields = &variants[variant as usize].fields;
            let names =
                quoted_list(missing.iter().map(|&at| self.text(fields[at as usize].name.name)));
            let owner = self.cx.variant_name(adt, variant);
            self.cx.error(
                self.at,
                format!("this leaves out {} of `{owner}`: {names}", count(missing.len(), "field")),
                hint,
            );
        }
    }

    fn no_such_field(&mut self, owner: &str, definition: &VariantDef, name: Ident) {
        let names = || definition.fields.iter().map(|field| self.text(field.name.name));
        let text = self.text(name.name);
        let hint =
            self.cx.did_you_mean(text, names()).unwrap_or_else(|| match definition.fields.len() {
                0 => "it has no fields".into(),
                _ => format!("it has {}", quoted_list(names())),
            });
        self.cx.error(name.span, format!("`{owner}` has no field `{text}`"), hint);
    }

    /// The struct that `ty` is an instance of, if its fields can be seen from here.
    pub(super) fn open_struct(&mut self, ty: Type) -> Option<AdtId> {
        let Head::Adt(id) = self.head(ty) else { return None };
        let adt = &self.cx.items.adts[id];
        let is_private = adt.scope == ScopeId::PRELUDE && !self.cx.items.in_prelude(self.env.scope);
        (!adt.is_enum && !is_private).then_some(id)
    }

    /// Reads the field `name` of a tuple or a struct, if there is one.
    pub(super) fn try_field(&mut self, base: ExprId, name: Name) -> Option<ExprId> {
        let ty = self.ty(base);
        let args = self.cx.types.args(ty);
        let (position, field_type) = if self.head(ty) == Head::Tuple {
            let position: u32 = self.text(name).parse().ok()?;
            (position, *args.get(position as usize)?)
        } else {
            let adt = self.open_struct(ty)?;
            let variants = self.cx.variants(adt);
            let position = *variants[0].positions.get(&name)?;
            (position, self.cx.types.substitute(variants[0].fields[position as usize].ty, &args))
        };
        Some(self.emit(ExprKind::Field(base, position), field_type))
    }

    fn field(&mut self, base: ast::ExprId, name: Ident) -> ExprId {
        let base = self.infer(base);
        let head = self.known_head(base);
        if let Some(field) = self.try_field(base, name.name) {
            return field;
        }
        if head == Head::Error {
            return self.invalid();
        }
        let (ty, text) = (self.ty(base), self.text(name.name).to_owned());
        let shown = self.show(ty);
        let hint = if self.cx.find_member(self.env.scope, ty, name.name).is_some() {
            format!("it is a method: write `{text}()`")
        } else if let Some(adt) = self.open_struct(ty) {
            let variants = self.cx.variants(adt);
            self.no_such_field(&shown, &variants[0], name);
            return self.invalid();
        } else {
            match head {
                Head::Tuple => format!(
                    "it has {}, numbered from 0",
                    count(self.cx.types.args(ty).len(), "field")
                ),
                Head::Adt(adt) if self.cx.items.adts[adt].is_enum => {
                    "take an enum apart with `match` or `if let`".into()
                }
                _ => "it has no fields; use its methods".into(),
            }
        };
        self.cx.error(name.span, format!("`{shown}` has no field `{text}`"), hint);
        self.invalid()
    }

    fn index(&mut self, base: ast::ExprId, index: ast::ExprId) -> ExprId {
        let base = self.infer(base);
        let (head, ty) = (self.known_head(base), self.ty(base));
        let args = self.cx.types.args(ty);
        let hint = match head {
            Head::List | Head::Array(_)
                if matches!(self.cx.ast[index].kind, Syntax::Range { .. }) =>
            {
                return self.fail("an index cannot be a range", "write `slice(start, end)`");
            }
            Head::List | Head::Array(_) => {
                let index = self.check(index, Type::INT);
                return self.emit(ExprKind::Index(base, index), args[0]);
            }
            _ if self.library_name(ty) == Some("Map") => {
                let key = self.check(index, args[0]);
                return self.defer(Deferred::MapEntry(base, key), args[1]);
            }
            Head::Error => return self.check_strays(&[index]),
            Head::Str => "use `slice(start, end)`, `chars()` or `bytes()`",
            Head::Tuple => "write the position after a dot, as in `pair.0`",
            _ => "only lists, arrays and maps can",
        };
        let message = format!("`{}` cannot be indexed", self.show(ty));
        self.fail(message, hint);
        self.check_strays(&[index])
    }

    /// A call of the prelude's function for this kind of range, whose name ends in `suffix`.
    pub(super) fn range(
        &mut self,
        start: ast::ExprId,
        end: Option<ast::ExprId>,
        inclusive: bool,
        suffix: &str,
    ) -> ExprId {
        let bounds: Vec<ExprId> =
            [start].into_iter().chain(end).map(|bound| self.check(bound, Type::INT)).collect();
        let kind = match end {
            None => "_from",
            Some(_) if inclusive => "_inclusive",
            Some(_) => "",
        };
        self.library_call(&format!("__range{kind}{suffix}"), &bounds)
    }
}
