//! The operands of expressions, other than those that end in a block.

use chumsky::prelude::*;

use super::Rules;
use super::combinators::*;
use super::state::{Expected, State, path_of};
use super::types::{annotation, value_path};
use crate::ast::{ClosureParam, ExprId, ExprKind, FieldValue, FormatPart, Literal};
use crate::token::{Kind, Value};

const EXPRESSION: Expected = Expected {
    what: "an expression",
    hint: "write a value here, such as a name, a literal or a call",
};

pub fn atom(rules: &Rules, block_like: &Rule<ExprId>) -> Rule<ExprId> {
    let parenthesised = tuple_or_single(rules.expr.clone()).build(|tuple, state, span| {
        tuple.map_or_else(|single| single, |parts| state.expr(ExprKind::Tuple(parts.into()), span))
    });
    choice([
        step(|input| input.state().leading.take()),
        path_or_struct(rules),
        literal().expr(ExprKind::Literal),
        parenthesised,
        bracketed(rules),
        format_string(rules),
        closure(rules),
        jump(rules),
        block_like.clone(),
        token(Kind::Async).ignore_then(rules.body.clone()).expr(ExprKind::Async),
        let_condition(rules),
        token(Kind::Underscore).expr(|()| ExprKind::Wildcard),
    ])
    .or_report(EXPRESSION, |state, span| state.expr(ExprKind::Error, span))
}

/// Whether the token at `at` starts an expression where one is optional, as after `return` or `..`.
pub fn starts_expr(state: &State, at: usize) -> bool {
    use Kind::*;
    match state.kind(at) {
        OpenBrace => !state.context.before_block,
        Name | SelfValue | Number | Char | Str | True | False | OpenFormat | OpenParen
        | OpenBracket | Minus | Bang | Amp | Pipe | Label | If | Match | Loop | While | For
        | With | Try | Async | Await | Yield | Return | Break | Continue | Underscore | Error
        | Unclosed => true,
        _ => false,
    }
}

fn path_or_struct(rules: &Rules) -> Rule<ExprId> {
    let field = name("write `field: value`, or just `field` for a variable of that name")
        .then(token(Kind::Colon).ignore_then(rules.expr.clone()).or_not())
        .build(|(name, value), state, _| {
            let value =
                value.unwrap_or_else(|| state.expr(ExprKind::Path(path_of(name)), name.span));
            Ok(FieldValue { name, value })
        });
    let base = token(Kind::DotDot).ignore_then(rules.expr.clone()).map(Err).boxed();
    // No block starts with `name:` or `name,`, so this is a struct even where none is allowed.
    let opens_struct = when(|state, at| {
        !state.context.before_block
            || (state.kind(at + 1) == Kind::Name
                && matches!(state.kind(at + 2), Kind::Colon | Kind::Comma)
                && !is_match_body(state, at))
    });
    let entries = opens_struct.ignore_then(list(Kind::OpenBrace, choice([base, field]).boxed()));
    value_path(&rules.ty).then(entries.or_not()).build(|(path, entries), state, span| {
        let Some(mut entries) = entries else {
            return state.expr(ExprKind::Path(path), span);
        };
        if state.context.before_block {
            let hint = "put the struct in parentheses, so that its `{` is not taken for the block";
            state.report(span, "a struct cannot be written directly before a block", hint);
        }
        let base = entries.pop_if(|last| last.is_err()).and_then(Result::err);
        if let Some(early) = entries.iter().find_map(|entry| entry.err()) {
            state.report(
                state.ast[early].span,
                "`..base` must come last",
                "move it after the fields",
            );
        }
        let fields = entries.into_iter().flatten().collect();
        state.expr(ExprKind::Struct { path, fields, base }, span)
    })
}

/// Whether the braces that open at `at` hold match arms.
fn is_match_body(state: &State, at: usize) -> bool {
    state.kind(state.find(at + 1, |token| token.kind == Kind::FatArrow)) == Kind::FatArrow
}

/// `[a, b]` or `[value; count]`.
fn bracketed(rules: &Rules) -> Rule<ExprId> {
    let has_count = when(|state, at| {
        let separator = state.find(at, |token| matches!(token.kind, Kind::Comma | Kind::Semicolon));
        state.kind(separator) == Kind::Semicolon
    });
    let hint = "write `[a, b, c]`, or `[value; count]` to repeat a value";
    let repeat = has_count
        .ignore_then(rules.expr.clone())
        .then_ignore(expect(Kind::Semicolon, hint))
        .then(rules.expr.clone())
        .map(|(value, count)| ExprKind::Repeat { value, count });
    let elements = commas(rules.expr.clone()).map(|list| ExprKind::List(list.elements.into()));
    enclosed(Kind::OpenBracket, choice([repeat.boxed(), elements.boxed()]).boxed(), hint)
        .expr(|kind| kind)
}

fn format_string(rules: &Rules) -> Rule<ExprId> {
    let text = read(|state, at| match state.literal(at)? {
        Literal::Str(text) => Some(FormatPart::Text(text)),
        _ => None,
    });
    let spec = read(|state, at| match state.token(at).value {
        Value::Spec(spec) => Some(spec),
        _ => None,
    });
    let hint =
        "a hole holds one expression, as in `{x}` or `{x:.2}`; write `{{` and `}}` for braces";
    let value = when(|state, at| !matches!(state.kind(at), Kind::CloseBrace | Kind::FormatSpec))
        .ignore_then(rules.expr.clone())
        .or_report(Expected { hint, ..EXPRESSION }, |state, span| {
            state.expr(ExprKind::Error, span)
        });
    let hole = value
        .then(spec.or_not())
        .map(|(value, spec)| FormatPart::Hole { value, spec: spec.unwrap_or_default() });
    let parts = choice([text, enclosed(Kind::OpenBrace, hole.boxed(), hint)])
        .repeated()
        .collect::<Vec<_>>();
    enclosed(Kind::OpenFormat, parts.boxed(), hint).expr(|parts| ExprKind::Format(parts.into()))
}

fn closure(rules: &Rules) -> Rule<ExprId> {
    let param = rules
        .single_pattern
        .clone()
        .then(annotation(&rules.ty))
        .map(|(pattern, ty)| ClosureParam { pattern, ty });
    let typed = token(Kind::Arrow).ignore_then(rules.ty.clone().map(Some)).then(rules.body.clone());
    let untyped = rules.expr.clone().deeper().map(|body| (None, body));
    fenced(Kind::Pipe, param.boxed(), Kind::Pipe, "write a closure as `|a, b| a + b`")
        .then(choice([typed.boxed(), untyped.boxed()]))
        .expr(|(params, (returns, body))| ExprKind::Closure {
            params: params.into(),
            returns,
            body,
        })
}

/// `return`, `break`, `continue` and `yield`, whose operand reaches as far as it can.
fn jump(rules: &Rules) -> Rule<ExprId> {
    let operand = rules.expr.clone().deeper();
    let value = when(starts_expr).ignore_then(operand.clone()).or_not().boxed();
    let label = ident(Kind::Label).or_not();
    let yielded = choice([
        word("from").ignore_then(operand).map(ExprKind::YieldFrom).boxed(),
        value.clone().map(ExprKind::Yield).boxed(),
    ]);
    choice([
        token(Kind::Yield).ignore_then(yielded).boxed(),
        token(Kind::Return).ignore_then(value.clone()).map(ExprKind::Return).boxed(),
        token(Kind::Break)
            .ignore_then(label.clone())
            .then(value)
            .map(|(label, value)| ExprKind::Break { label, value })
            .boxed(),
        token(Kind::Continue).ignore_then(label).map(|label| ExprKind::Continue { label }).boxed(),
    ])
    .expr(|kind| kind)
}

fn let_condition(rules: &Rules) -> Rule<ExprId> {
    when(|state, _| state.context.allows_let)
        .ignore_then(token(Kind::Let))
        .ignore_then(rules.pattern.clone())
        .then_ignore(expect(Kind::Eq, "write `let Some(x) = value`"))
        .then(rules.comparison.clone().deeper())
        .build(|(pattern, value), state, span| {
            let test = state.expr(ExprKind::Let { pattern, value }, span);
            state.lets.push(test);
            test
        })
}
