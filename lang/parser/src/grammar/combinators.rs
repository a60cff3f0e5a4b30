//! The building blocks that let a rule go on after a mistake.
//!
//! chumsky's own `recover_with` rewinds and reads a construct again, which is quadratic when
//! constructs nest. These report the fault where it is and only ever move forwards.

use chumsky::input::{InputRef, MapExtra, Stream};
use chumsky::prelude::*;

use super::state::{Context, Expected, State};
use crate::ast::{ExprId, ExprKind, Ident, Literal};
use crate::grow_stack;
use crate::source::Span;
use crate::token::Kind;

/// The input owns its tokens so that the rules, whose type names it, can outlive one parse. A
/// chumsky span is a range of token indexes.
pub type Tokens = Stream<std::vec::IntoIter<Kind>>;
pub type Extra = extra::Full<EmptyErr, State, ()>;
/// Boxing every rule keeps types, and so the time rustc takes, small.
pub type Rule<T> = Boxed<'static, 'static, Tokens, T, Extra>;
pub type Cursor<'parse> = InputRef<'static, 'parse, Tokens, Extra>;
pub type Matched<'parse> = MapExtra<'static, 'parse, Tokens, Extra>;

pub trait RuleExt<T: 'static>: Parser<'static, Tokens, T, Extra> + Sized + 'static {
    /// Maps the output with access to the state and the bytes matched.
    fn build<U: 'static>(self, make: impl Fn(T, &mut State, Span) -> U + 'static) -> Rule<U> {
        self.map_with(move |output, matched| {
            let span = span_of(matched);
            make(output, matched.state(), span)
        })
        .boxed()
    }

    /// Adds the expression that `make` describes to the tree.
    fn expr(self, make: impl Fn(T) -> ExprKind + 'static) -> Rule<ExprId> {
        self.build(move |output, state, span| state.expr(make(output), span))
    }

    /// Where the rule does not match, reports that and gives a `placeholder`.
    fn or_report(self, expected: Expected, placeholder: fn(&mut State, Span) -> T) -> Rule<T> {
        let missing = step(move |input| {
            let at = position(input);
            let state = input.state();
            state.unexpected(at, expected);
            Some(placeholder(state, state.span(at..at)))
        });
        choice((self.boxed(), missing)).boxed()
    }

    /// Parses under `context`, one level deeper. Every cycle in the grammar passes through here.
    fn nested(self, context: fn(Context) -> Context) -> Rule<T> {
        let rule = self.boxed();
        step(move |input| {
            descend(input);
            let outer = input.state().context;
            input.state().context = context(outer);
            let output = grow_stack(|| input.parse(&rule).ok());
            input.state().context = outer;
            input.state().ascend();
            output
        })
    }

    /// Parses one level deeper in the same context.
    fn deeper(self) -> Rule<T> {
        self.nested(|same| same)
    }
}

impl<T: 'static, P: Parser<'static, Tokens, T, Extra> + 'static> RuleExt<T> for P {}

/// A rule written as a function, which must give `None` only before it has changed the state.
pub fn step<T: 'static>(run: impl Fn(&mut Cursor) -> Option<T> + 'static) -> Rule<T> {
    custom(move |input| run(input).ok_or_else(EmptyErr::default)).boxed()
}

/// The index of the next token.
pub fn position(input: &Cursor) -> usize {
    *input.cursor().inner()
}

pub fn peek(input: &mut Cursor) -> Kind {
    input.peek().unwrap_or(Kind::End)
}

pub fn eat(input: &mut Cursor, kind: Kind) -> bool {
    peek(input) == kind && input.next().is_some()
}

pub fn skip_to(input: &mut Cursor, index: usize) {
    (position(input)..index).for_each(|_| input.skip());
}

/// Counts one more level of nesting, and gives up on the input if that is too many.
pub fn descend(input: &mut Cursor) {
    let at = position(input);
    if let Some(end) = input.state().descend(at) {
        skip_to(input, end);
    }
}

pub fn span_of(matched: &mut Matched) -> Span {
    let tokens = matched.span().into_range();
    matched.state().span(tokens)
}

pub fn token(kind: Kind) -> Rule<()> {
    just(kind).ignored().boxed()
}

/// Whether a token of this kind was there to consume.
pub fn flag(kind: Kind) -> Rule<bool> {
    step(move |input| Some(eat(input, kind)))
}

/// A token that must be there.
pub fn expect(kind: Kind, hint: &'static str) -> Rule<()> {
    token(kind).or_report(Expected { what: kind.describe(), hint }, |_, _| ())
}

/// Matches nothing, and only where `test` accepts the index of the next token.
pub fn when(test: impl Fn(&State, usize) -> bool + 'static) -> Rule<()> {
    step(move |input| {
        let at = position(input);
        test(input.state(), at).then_some(())
    })
}

/// One token, if `read` makes something of it.
pub fn read<T: 'static>(read: impl Fn(&State, usize) -> Option<T> + 'static) -> Rule<T> {
    step(move |input| {
        let at = position(input);
        read(input.state(), at).inspect(|_| input.skip())
    })
}

/// A name that is a keyword only here.
pub fn word(text: &'static str) -> Rule<()> {
    read(move |state, at| (state.word(at) == text).then_some(()))
}

/// A token of a kind that carries a name.
pub fn ident(kind: Kind) -> Rule<Ident> {
    read(move |state, at| state.ident(at).filter(|_| state.kind(at) == kind))
}

/// A name that must be there.
pub fn name(hint: &'static str) -> Rule<Ident> {
    let missing = ident(Kind::Name).or_report(Expected { what: "a name", hint }, |state, span| {
        state.implied("<missing>", span)
    });
    // A keyword before `(`, `:` and the like was meant as the name, and must not start a statement.
    let keyword = when(|state, at| {
        use Kind::*;
        state.kind(at).is_keyword() && matches!(state.kind(at + 1), OpenParen | Colon | Eq | Comma)
    });
    choice((keyword.ignore_then(missing.clone()).then_ignore(any()), missing)).boxed()
}

pub fn literal() -> Rule<Literal> {
    read(State::literal)
}

/// `inside` between the bracket `open` and its closer. Whatever else is there is reported and
/// skipped, so a mistake within brackets has no effect outside them.
pub fn enclosed<T: 'static>(open: Kind, inside: Rule<T>, hint: &'static str) -> Rule<T> {
    let inside = inside.nested(|_| Context::default());
    let what = open.closer().map_or("", Kind::describe);
    step(move |input| {
        eat(input, open).then_some(())?;
        let state = input.state();
        let outer = (state.recovering, state.statement_start);
        let output = input.parse(&inside).ok();
        let at = position(input);
        let closer = input.state().find(at, |_| false);
        if closer > at {
            input.state().unexpected(at, Expected { what, hint });
        }
        skip_to(input, closer);
        if peek(input) != Kind::End {
            input.skip();
        }
        let state = input.state();
        (state.recovering, state.statement_start) = outer;
        output
    })
}

/// The elements of a comma-separated list.
pub struct Listed<T> {
    pub elements: Vec<T>,
    pub trailing_comma: bool,
}

/// Elements up to the end of the enclosing group. `element` says whether a comma must follow it.
pub fn separated<T: 'static>(element: Rule<(T, bool)>) -> Rule<Listed<T>> {
    step(move |input| {
        let mut list = Listed { elements: Vec::new(), trailing_comma: false };
        let recovering = input.state().recovering;
        while !peek(input).is_closer() {
            let start = position(input);
            let (parsed, needs_comma) = input.parse(&element).ok()?;
            list.elements.push(parsed);
            let at = position(input);
            if (needs_comma || at == start)
                && peek(input) != Kind::Comma
                && !peek(input).is_closer()
            {
                let state = input.state();
                let lost = state.recovering || at == start;
                state.unexpected(
                    at,
                    Expected { what: "`,`", hint: "separate the entries with commas" },
                );
                if lost || !state.token(at).starts_line {
                    let comma = state.find(at, |token| token.kind == Kind::Comma);
                    skip_to(input, comma);
                }
            }
            list.trailing_comma = eat(input, Kind::Comma);
            input.state().recovering = recovering;
        }
        Some(list)
    })
}

/// Comma-separated elements up to the end of the enclosing group. `element` cannot fail.
pub fn commas<T: 'static>(element: Rule<T>) -> Rule<Listed<T>> {
    separated(element.map(|element| (element, true)).boxed())
}

/// Comma-separated elements in brackets. `element` cannot fail.
pub fn list<T: 'static>(open: Kind, element: Rule<T>) -> Rule<Vec<T>> {
    enclosed(open, commas(element), "").map(|list| list.elements).boxed()
}

/// `(a, b)`, `(a,)` or `()`; or the lone element of `(a)` as an `Err`.
pub fn tuple_or_single<T: 'static>(element: Rule<T>) -> Rule<Result<Vec<T>, T>> {
    enclosed(Kind::OpenParen, commas(element), "")
        .map(|Listed { mut elements, trailing_comma }| match elements.len() {
            1 if !trailing_comma => Err(elements.remove(0)),
            _ => Ok(elements),
        })
        .boxed()
}

/// Comma-separated elements between `open` and `close`, which are not brackets: `<A, B>`, `|a, b|`.
pub fn fenced<T: 'static>(
    open: Kind,
    element: Rule<T>,
    close: Kind,
    hint: &'static str,
) -> Rule<Vec<T>> {
    let elements = step(move |input| {
        let mut elements = Vec::new();
        while peek(input) != close {
            elements.push(input.parse(&element).ok()?);
            if !eat(input, Kind::Comma) {
                break;
            }
        }
        Some(elements)
    });
    elements.deeper().delimited_by(token(open), expect(close, hint)).boxed()
}
