//! Patterns, and the variables that they bind.

use coroj_parser::ast::{
    self, Elements, FieldPattern, Ident, Name, Path, PatternId, PatternKind as Syntax, Segment,
};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Body;
use super::draft::Local;
use super::exhaustive::Site;
use super::finish::Obligation;
use super::paths::Resolved;
use crate::constants::{Constant, Known};
use crate::items::{DefId, DefKind, Value};
use crate::limits::with_stack;
use crate::report::count;
use crate::signatures::Shape;
use crate::tree::{LocalId, PatId, PatKind, Var};
use crate::types::{Head, Type};

/// The variables of a pattern, or of a list of parameters.
#[derive(Default)]
pub struct Binder {
    /// The alternatives of an or-pattern share their locals.
    locals: FxHashMap<Name, LocalId>,
    /// The names that the alternatives being checked have bound.
    bound: IndexSet<Name, FxBuildHasher>,
}

/// A literal or a range. Its encoding depends on its type, which may be decided later.
pub struct Bounds {
    start: Option<Known>,
    end: Option<Known>,
    inclusive: bool,
}

impl Body<'_> {
    /// Checks a pattern and declares its variables.
    pub(super) fn bind(&mut self, pattern: PatternId, ty: Type) -> PatId {
        let mut binder = Binder::default();
        let pat = self.pattern(pattern, ty, &mut binder);
        self.declare_bound(binder);
        pat
    }

    pub(super) fn declare_bound(&mut self, binder: Binder) {
        for name in binder.bound {
            self.declare(binder.locals[&name]);
        }
    }

    pub(super) fn bind_irrefutable(&mut self, pattern: PatternId, ty: Type, site: Site) -> PatId {
        let pat = self.bind(pattern, ty);
        self.require_irrefutable(pattern, pat, site);
        pat
    }

    pub(super) fn require_irrefutable(&mut self, pattern: PatternId, pat: PatId, site: Site) {
        if !matches!(self.draft.pats[pat].kind, PatKind::Wildcard | PatKind::Bind(_, None)) {
            let obligation = Obligation::Exhaustive(site, self.draft.pats[pat].ty, vec![pat]);
            self.draft.obligations.push((self.cx.ast[pattern].span, obligation));
        }
    }

    /// A pattern with an error becomes a wildcard, which is never the cause of a second error.
    pub(super) fn pattern(&mut self, id: PatternId, ty: Type, binder: &mut Binder) -> PatId {
        let ast::Pattern { kind, span } = self.cx.ast[id].clone();
        let pat = self.at_span(span, |body| {
            with_stack(|| match kind {
                Syntax::Error | Syntax::Wildcard => None,
                Syntax::Binding { name, mutable, subpattern } => {
                    body.name_pattern(name, mutable, subpattern, ty, binder)
                }
                Syntax::Literal(literal) => {
                    let found = body.literal_type(&literal);
                    body.require(span, ty, found).then(|| body.known_pattern((&literal).into(), ty))
                }
                Syntax::Range { start, end, inclusive } => {
                    body.range_pattern(start, end, inclusive, ty)
                }
                Syntax::Path(path) => {
                    body.resolve(&path).and_then(|resolved| body.item_pattern(resolved, ty))
                }
                Syntax::Tuple(elements) => body.tuple_pattern(&elements, ty, binder),
                Syntax::Variant { path, elements } => {
                    body.variant_pattern(&path, &elements, ty, binder)
                }
                Syntax::Struct { path, fields, has_rest } => {
                    body.struct_pattern(&path, &fields, has_rest, ty, binder)
                }
                Syntax::Or(alternatives) => Some(body.or_pattern(&alternatives, ty, binder)),
            })
        });
        pat.unwrap_or_else(|| self.new_pat(PatKind::Wildcard, ty))
    }

    /// The constant, or the variant or struct without fields, that a bare name stands for.
    fn item_in_pattern(&mut self, name: Name) -> Option<Value> {
        let value = self.cx.items.value(self.env.scope, name).or_else(|| {
            // Most names are new variables, and are not worth a search of the prelude.
            let is_capitalised =
                self.text(name).trim_start_matches('_').starts_with(char::is_uppercase);
            (is_capitalised && self.cx.may_name(self.env.scope, name))
                .then(|| self.cx.prelude_value(name))?
        })?;
        let is_function = matches!(value, Value::Def(def) if matches!(self.cx.items.defs[def].kind, DefKind::Function(_)));
        (!is_function).then_some(value)
    }

    fn name_pattern(
        &mut self,
        name: Ident,
        mutable: bool,
        subpattern: Option<PatternId>,
        ty: Type,
        binder: &mut Binder,
    ) -> Option<PatId> {
        if !mutable && subpattern.is_none() {
            if let Some(value) = self.item_in_pattern(name.name) {
                let resolved = self
                    .resolve_item(value, &Segment { ident: name, generics: ast::List::default() });
                return self.item_pattern(resolved, ty);
            }
            if let Head::Adt(adt) = self.head(ty)
                && self.cx.items.adts[adt].is_enum
                && let Some(&variant) = self.cx.items.adts[adt].variant_positions.get(&name.name)
            {
                let message = format!(
                    "`{}` alone would be a new variable that matches everything",
                    self.text(name.name)
                );
                self.cx.error(
                    name.span,
                    message,
                    format!("write `{}`", self.cx.variant_name(adt, variant)),
                );
                return None;
            }
        }
        let new = Local {
            name: name.name,
            span: name.span,
            ty,
            mutable,
            starts_empty: false,
            captured: false,
        };
        let local = *binder.locals.entry(name.name).or_insert_with(|| self.draft.locals.push(new));
        if binder.bound.insert(name.name) {
            self.require(name.span, self.draft.locals[local].ty, ty);
            self.draft.locals[local].mutable |= mutable;
        } else {
            self.cx.defined_twice(name, self.draft.locals[local].span);
        }
        let subpattern = subpattern.map(|subpattern| self.pattern(subpattern, ty, binder));
        Some(self.new_pat(PatKind::Bind(Var::Local(local), subpattern), ty))
    }

    fn item_pattern(&mut self, resolved: Resolved, ty: Type) -> Option<PatId> {
        match resolved {
            Resolved::Variant(found, adt, variant) => {
                if self.shape(adt, variant) != Shape::Unit {
                    self.wrong_shape(adt, variant);
                    return None;
                }
                self.require(self.at, ty, found).then(|| self.destructure(ty, variant, &[]))
            }
            resolved => {
                self.constant_in_pattern(resolved, ty).map(|value| self.known_pattern(value, ty))
            }
        }
    }

    fn constant_in_pattern(&mut self, resolved: Resolved, ty: Type) -> Option<Known> {
        let value = match resolved {
            Resolved::Constant(def, arguments) => self.constant_value(def, arguments, ty)?,
            _ => None,
        };
        if value.is_none() {
            let message = "a pattern can only use a value that is known before the program runs";
            self.cx.error(self.at, message, "compare in a guard, as in `x if x == value`");
        }
        value
    }

    /// The value of a constant of type `ty` if it folds, or the outer `None` after an error.
    fn constant_value(
        &mut self,
        def: DefId,
        arguments: Vec<Type>,
        ty: Type,
    ) -> Option<Option<Known>> {
        let found = self.constant_type(def, &arguments);
        self.require(self.at, ty, found).then_some(())?;
        let arguments = self.settle_all(&arguments)?;
        match self.cx.constant(def, arguments, self.at) {
            Constant::Literal(value) => Some(Some(value)),
            Constant::Computed(_, value) => Some(value),
            Constant::Invalid => None,
        }
    }

    /// A pattern that matches just `value`.
    fn known_pattern(&mut self, value: Known, ty: Type) -> PatId {
        match value {
            Known::Str(text) => self.new_pat(PatKind::Str(text), ty),
            Known::Construct(variant, fields) => {
                let types = self.cx.field_types(ty, variant);
                let field = |(at, value): (u32, Known)| {
                    let ty = types.get(at as usize).copied().unwrap_or(Type::ERROR);
                    (at, with_stack(|| self.known_pattern(value, ty)))
                };
                let fields = fields.into_iter().map(field).collect();
                self.new_pat(PatKind::Construct { variant, fields }, ty)
            }
            scalar => self.bounded(
                Bounds { start: Some(scalar.clone()), end: Some(scalar), inclusive: true },
                ty,
            ),
        }
    }

    /// A literal or a range, whose bounds are filled in when the body is finished.
    fn bounded(&mut self, bounds: Bounds, ty: Type) -> PatId {
        let pat = self.new_pat(PatKind::Range(0, 0), ty);
        self.oblige(Obligation::Bounds(pat, bounds));
        pat
    }

    fn range_pattern(
        &mut self,
        start: Option<ast::ExprId>,
        end: Option<ast::ExprId>,
        inclusive: bool,
        ty: Type,
    ) -> Option<PatId> {
        let mut bound = |id: Option<ast::ExprId>| match id {
            Some(id) => self.range_bound(id, ty).map(Some),
            None => Some(None),
        };
        let bounds = Bounds {
            start: bound(start)?,
            end: bound(end)?,
            inclusive: inclusive || end.is_none(),
        };
        Some(self.bounded(bounds, ty))
    }

    fn range_bound(&mut self, id: ast::ExprId, ty: Type) -> Option<Known> {
        match self.cx.ast[id].kind.clone() {
            ast::ExprKind::Literal(literal) => {
                let found = self.literal_type(&literal);
                self.require(self.at, ty, found).then(|| (&literal).into())
            }
            ast::ExprKind::Path(path) => {
                self.resolve(&path).and_then(|resolved| self.constant_in_pattern(resolved, ty))
            }
            _ => None,
        }
    }

    /// Encodes a literal or a range, now that its type is decided.
    pub(super) fn finish_bounds(&mut self, pat: PatId, bounds: Bounds) {
        let ty = self.cx.types.settle(self.draft.pats[pat].ty);
        self.draft.pats[pat].kind = self.encode_bounds(bounds, ty).unwrap_or(PatKind::Wildcard);
    }

    fn encode_bounds(&mut self, bounds: Bounds, ty: Type) -> Option<PatKind> {
        let mut fit = |bound: Option<Known>| match bound {
            Some(bound) => self.fit_literal(bound, ty).map(Some),
            None => Some(None),
        };
        let start = fit(bounds.start)?;
        let end = fit(bounds.end)?;
        let head = self.head(ty);
        let kind = if let Some((min, max)) = head.bounds() {
            let int = |bound, open| if let Some(Known::Int(value)) = bound { value } else { open };
            let (start, end) = (int(start, min), int(end, max) - i128::from(!bounds.inclusive));
            (start <= end).then_some(PatKind::Range(start as i64, end as i64))
        } else if let Head::Float(bits) = head {
            let float =
                |bound, open| if let Some(Known::Float(value)) = bound { value } else { open };
            let (start, end) = (float(start, f64::NEG_INFINITY), float(end, f64::INFINITY));
            let below = if bits == 32 { (end as f32).next_down().into() } else { end.next_down() };
            let end = if bounds.inclusive { end } else { below };
            (start <= end).then_some(PatKind::FloatRange(start, end))
        } else {
            let message = format!("a range pattern cannot match `{}`", self.show(ty));
            self.cx.error(
                self.at,
                message,
                "ranges match numbers and `char`s; compare anything else in a guard",
            );
            return None;
        };
        if kind.is_none() {
            self.cx.error(self.at, "this range is empty", "write the smaller bound first");
        }
        kind
    }

    fn tuple_pattern(
        &mut self,
        elements: &Elements,
        ty: Type,
        binder: &mut Binder,
    ) -> Option<PatId> {
        if self.head(ty) != Head::Tuple {
            let parts = self.expected_args(ty, Head::Tuple, elements.patterns.len());
            let found = self.cx.types.make(Head::Tuple, &parts);
            if elements.rest.is_some() && self.cx.types.class(ty).is_some() {
                self.cx.error(
                    self.at,
                    "the type of this tuple must be known here",
                    "write its type, or a pattern for every field",
                );
                self.cx.types.unify(ty, Type::ERROR);
            }
            if !self.require(self.at, ty, found) || self.head(ty) == Head::Error {
                return self.stray_patterns(&elements.patterns, binder);
            }
        }
        self.positional_fields(elements, ty, 0, binder)
    }

    fn variant_pattern(
        &mut self,
        path: &Path,
        elements: &Elements,
        ty: Type,
        binder: &mut Binder,
    ) -> Option<PatId> {
        match self.resolve(path) {
            Some(Resolved::Variant(_, adt, variant))
                if self.shape(adt, variant) != Shape::Tuple =>
            {
                self.wrong_shape(adt, variant)
            }
            Some(Resolved::Variant(found, _, variant)) if self.require(self.at, ty, found) => {
                return self.positional_fields(elements, found, variant, binder);
            }
            Some(Resolved::Variant(..)) | None => {}
            Some(_) => self.cx.error(
                path.span,
                "this is not a variant or a struct",
                "to test with a function, use a guard: `x if f(x)`",
            ),
        }
        self.stray_patterns(&elements.patterns, binder)
    }

    fn positional_fields(
        &mut self,
        elements: &Elements,
        ty: Type,
        variant: u32,
        binder: &mut Binder,
    ) -> Option<PatId> {
        let types = self.cx.field_types(ty, variant);
        let written = elements.patterns.len();
        if written > types.len() || (written < types.len() && elements.rest.is_none()) {
            let owner = match self.head(ty) {
                Head::Adt(adt) => self.cx.variant_name(adt, variant),
                _ => self.show(ty),
            };
            let message = format!(
                "`{owner}` has {}, but this pattern has {written}",
                count(types.len(), "field")
            );
            self.cx.error(
                self.at,
                message,
                "write a pattern for each field; `_` skips one, and `..` the rest",
            );
            return self.stray_patterns(&elements.patterns, binder);
        }
        let mut fields = Vec::new();
        for (index, &pattern) in elements.patterns.iter().enumerate() {
            let skipped = if elements.rest.is_some_and(|rest| index >= rest) {
                types.len() - written
            } else {
                0
            };
            fields.push((
                (index + skipped) as u32,
                self.pattern(pattern, types[index + skipped], binder),
            ));
        }
        Some(self.new_pat(PatKind::Construct { variant, fields }, ty))
    }

    fn struct_pattern(
        &mut self,
        path: &Path,
        written: &[FieldPattern],
        has_rest: bool,
        ty: Type,
        binder: &mut Binder,
    ) -> Option<PatId> {
        let Some((ty, adt, variant)) =
            self.struct_path(path).filter(|found| self.require(self.at, ty, found.0))
        else {
            return self.stray_patterns(
                &written.iter().map(|field| field.pattern).collect::<Vec<_>>(),
                binder,
            );
        };
        let types = self.cx.field_types(ty, variant);
        let names: Vec<Ident> = written.iter().map(|field| field.name).collect();
        let (positions, missing) = self.match_fields(adt, variant, &names);
        if !has_rest {
            self.forbid_missing_fields(
                adt,
                variant,
                &missing,
                "name every field, or end the pattern with `..`",
            );
        }
        let mut fields = Vec::new();
        for (field, position) in written.iter().zip(positions) {
            let pat = self.pattern(
                field.pattern,
                position.map_or(Type::ERROR, |at| types[at as usize]),
                binder,
            );
            fields.extend(position.map(|position| (position, pat)));
        }
        Some(self.new_pat(PatKind::Construct { variant, fields }, ty))
    }

    /// Binds the variables in the parts of a pattern that has been reported.
    fn stray_patterns(&mut self, patterns: &[PatternId], binder: &mut Binder) -> Option<PatId> {
        for &pattern in patterns {
            self.pattern(pattern, Type::ERROR, binder);
        }
        None
    }

    fn or_pattern(&mut self, alternatives: &[PatternId], ty: Type, binder: &mut Binder) -> PatId {
        let outside = binder.bound.len();
        let (pats, names): (Vec<PatId>, Vec<_>) = alternatives
            .iter()
            .map(|&alternative| {
                (self.pattern(alternative, ty, binder), binder.bound.split_off(outside))
            })
            .unzip();
        binder.bound.extend(names.iter().flatten());
        for (&alternative, names) in alternatives.iter().zip(&names) {
            if let Some(&name) = binder.bound[outside..].iter().find(|name| !names.contains(*name))
            {
                let message = format!(
                    "this alternative does not bind `{}`, and another does",
                    self.text(name)
                );
                self.cx.error(
                    self.cx.ast[alternative].span,
                    message,
                    "bind the same variables in each, or write separate arms",
                );
            }
        }
        self.new_pat(PatKind::Or(pats), ty)
    }
}
