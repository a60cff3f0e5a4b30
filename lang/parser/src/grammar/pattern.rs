//! Patterns.

use chumsky::prelude::*;

use super::combinators::*;
use super::operator::negated;
use super::state::{Expected, State};
use super::types::{borrow, value_path};
use crate::ast::{
    Elements, ExprId, ExprKind, FieldPattern, Ident, Literal, Path, PatternId, PatternKind, TypeId,
};
use crate::source::Span;
use crate::token::Kind;

const PATTERN: Expected = Expected {
    what: "a pattern",
    hint: "write a name that is not a keyword, `_`, a literal, or a shape such as `(a, b)` or `Some(x)`",
};

/// Any pattern, and a pattern with no `|` at the top.
pub fn patterns(ty: &Rule<TypeId>) -> (Rule<PatternId>, Rule<PatternId>) {
    let single = recursive(|single| single_pattern(single.boxed(), value_path(ty))).boxed();
    (alternatives(&single), single)
}

pub fn binding(name: Ident, mutable: bool) -> PatternKind {
    PatternKind::Binding { name, mutable, subpattern: None }
}

/// A pattern that is implied where none is written.
pub fn implied_wildcard() -> Rule<PatternId> {
    empty().build(|(), state, span| state.pattern(PatternKind::Wildcard, span))
}

fn alternatives(single: &Rule<PatternId>) -> Rule<PatternId> {
    let later = token(Kind::Pipe).ignore_then(single.clone()).repeated().collect::<Vec<_>>();
    flag(Kind::Pipe).ignore_then(single.clone()).then(later).build(|(first, later), state, span| {
        if later.is_empty() {
            return first;
        }
        state.pattern(PatternKind::Or([first].into_iter().chain(later).collect()), span)
    })
}

fn single_pattern(single: Rule<PatternId>, path: Rule<Path>) -> Rule<PatternId> {
    use Kind::*;
    let pattern = alternatives(&single);
    let element = choice([
        when(|state, at| matches!(state.kind(at + 1), Comma | CloseParen))
            .then(token(DotDot))
            .build(|_, _, span| Err(span)),
        pattern.clone().map(Ok).boxed(),
    ])
    .boxed();

    let bare_name = when(|state, at| {
        !matches!(state.kind(at + 1), PathSeparator | OpenParen | DotDot | DotDotEq)
            && !starts_fields(state, at + 1)
    });
    let bound_name = choice([
        token(Mut).ignore_then(name("write `mut name`")).map(|name| (name, true)).boxed(),
        bare_name.ignore_then(ident(Name)).map(|name| (name, false)).boxed(),
    ])
    .then(token(At).ignore_then(single.clone().deeper()).or_not())
    .map(|((name, mutable), subpattern)| PatternKind::Binding { name, mutable, subpattern });

    let slice = enclosed(OpenBracket, skip_group(), "").build(|(), state, span| {
        let hint = "bind the whole value and index it, or use a tuple: `(a, b)`";
        state.report(span, "a pattern cannot take a list or an array apart", hint);
        PatternKind::Error
    });

    let simple = choice([
        bound_name.boxed(),
        token(Underscore).to(PatternKind::Wildcard).boxed(),
        path_or_range(path, &pattern, &element),
        slice,
    ])
    .build(|kind, state, span| state.pattern(kind, span));

    let tuple = tuple_or_single(element).build(|tuple, state, span| {
        let parts = match tuple {
            Err(Ok(single)) => return single,
            Err(rest) => vec![rest],
            Ok(parts) => parts,
        };
        let kind = PatternKind::Tuple(elements(state, parts));
        state.pattern(kind, span)
    });

    choice([simple, tuple, borrow().ignore_then(single.deeper()).boxed()])
        .or_report(PATTERN, |state, span| state.pattern(PatternKind::Error, span))
}

/// Whether a struct pattern's fields start at `at`, as opposed to the block in `catch e {`.
fn starts_fields(state: &State, at: usize) -> bool {
    state.kind(at) == Kind::OpenBrace && state.kind(at.wrapping_sub(2)) != Kind::Catch
}

fn skip_group() -> Rule<()> {
    step(|input| {
        let at = position(input);
        let closer = input.state().find(at, |_| false);
        skip_to(input, closer);
        Some(())
    })
}

/// A pattern between parentheses, or the span of a `..`.
type Element = Result<PatternId, Span>;

fn elements(state: &mut State, parts: Vec<Element>) -> Elements {
    let rest = parts.iter().position(Result::is_err);
    if let Some(second) = parts.iter().filter_map(|part| part.err()).nth(1) {
        state.report(
            second,
            "a pattern can have only one `..`",
            "write `_` for each element to skip",
        );
    }
    Elements { patterns: parts.into_iter().flatten().collect(), rest }
}

/// What follows the path or literal that a pattern starts with.
#[derive(Clone)]
enum Tail {
    Range(bool, Option<ExprId>),
    Elements(Vec<Element>),
    Fields(Vec<Option<FieldPattern>>),
}

fn path_or_range(
    path: Rule<Path>,
    pattern: &Rule<PatternId>,
    element: &Rule<Element>,
) -> Rule<PatternKind> {
    let negative = token(Kind::Minus).ignore_then(literal()).build(|literal, state, span| {
        if !matches!(literal, Literal::Int { .. } | Literal::Float { .. }) {
            state.report(span, "only a number can be negative", "remove the `-`");
        }
        negated(&literal).unwrap_or(literal)
    });
    let constant = choice([literal(), negative]).map(ExprKind::Literal).boxed();
    let bound =
        choice([constant.clone(), path.clone().map(ExprKind::Path).boxed()]).expr(|kind| kind);
    let end = Expected {
        what: "the end of the range",
        hint: "write a literal or a constant, as in `1..=9`",
    };
    let required_bound =
        bound.clone().or_report(end, |state, span| state.expr(ExprKind::Error, span));
    let range = choice([
        token(Kind::DotDotEq)
            .ignore_then(required_bound.clone())
            .map(|end| Tail::Range(true, Some(end)))
            .boxed(),
        token(Kind::DotDot).ignore_then(bound.or_not()).map(|end| Tail::Range(false, end)).boxed(),
    ])
    .boxed();
    let after_path = choice([
        list(Kind::OpenParen, element.clone()).map(Tail::Elements).boxed(),
        list(Kind::OpenBrace, field(pattern)).map(Tail::Fields).boxed(),
        range.clone(),
    ]);

    let from_literal = constant.build(|kind, _, span| (kind, span)).then(range.or_not()).boxed();
    let from_path =
        path.build(|path, _, span| (ExprKind::Path(path), span)).then(after_path.or_not()).boxed();
    let started =
        choice([from_path, from_literal]).build(|((head, span), tail), state, _| {
            match (head, tail) {
                (head, Some(Tail::Range(inclusive, end))) => {
                    PatternKind::Range { start: Some(state.expr(head, span)), end, inclusive }
                }
                (ExprKind::Path(path), Some(Tail::Elements(parts))) => {
                    PatternKind::Variant { path, elements: elements(state, parts) }
                }
                (ExprKind::Path(path), Some(Tail::Fields(fields))) => {
                    let has_rest = fields.iter().any(Option::is_none);
                    PatternKind::Struct {
                        path,
                        fields: fields.into_iter().flatten().collect(),
                        has_rest,
                    }
                }
                (ExprKind::Path(path), None) if path.as_ident().is_some() => {
                    state.report(
                        span,
                        "`self` cannot be bound here",
                        "choose another name; `self` is a method's first parameter",
                    );
                    PatternKind::Error
                }
                (ExprKind::Path(path), None) => PatternKind::Path(path),
                (ExprKind::Literal(literal), _) => PatternKind::Literal(literal),
                _ => PatternKind::Error,
            }
        });
    let unstarted =
        one_of([Kind::DotDot, Kind::DotDotEq]).then(required_bound).map(|(dots, end)| {
            PatternKind::Range { start: None, end: Some(end), inclusive: dots == Kind::DotDotEq }
        });
    choice([started, unstarted.boxed()]).boxed()
}

/// One entry of a struct pattern; `None` is `..`.
fn field(pattern: &Rule<PatternId>) -> Rule<Option<FieldPattern>> {
    let explicit = ident(Kind::Name)
        .then_ignore(token(Kind::Colon))
        .then(pattern.clone())
        .map(|(name, pattern)| Some(FieldPattern { name, pattern }));
    let shorthand = flag(Kind::Mut).then(name("write `field`, `field: pattern` or `..`")).build(
        |(mutable, name), state, span| {
            Some(FieldPattern { name, pattern: state.pattern(binding(name, mutable), span) })
        },
    );
    choice([explicit.boxed(), token(Kind::DotDot).to(None).boxed(), shorthand]).boxed()
}
