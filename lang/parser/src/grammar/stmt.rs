//! Statements and blocks, and finding the next statement after a mistake.

use chumsky::prelude::*;

use super::Rules;
use super::combinators::*;
use super::control::leading_expr;
use super::item::item;
use super::state::{Expected, State};
use super::types::annotation;
use crate::ast::{Block, ExprId, ExprKind, Stmt, StmtKind};
use crate::token::Kind;

const SEMICOLON: Expected = Expected { what: "`;`", hint: "end the statement with `;`" };

/// The statements up to the end of the enclosing braces or of the file.
pub fn statements(rules: &Rules, block_like: &Rule<ExprId>) -> Rule<Block> {
    let binding = token(Kind::Let)
        .ignore_then(rules.pattern.clone())
        .then(annotation(&rules.ty))
        .then(token(Kind::Eq).ignore_then(rules.expr.clone()).or_not())
        .then(token(Kind::Else).ignore_then(rules.body.clone()).or_not())
        .then_ignore(semicolon())
        .build(|(((pattern, ty), value), otherwise), state, span| {
            if value.is_none() && otherwise.is_some() {
                state.report(
                    span,
                    "this `let` has no value to test",
                    "write `let pattern = value else { ... };`",
                );
            }
            StmtKind::Let { pattern, ty, value, otherwise }
        });
    let leading = leading_expr(rules, block_like);
    let expression = step(move |input| {
        let (expr, needs_semicolon) = input.parse(&leading).ok()?;
        let semicolon = eat(input, Kind::Semicolon);
        if needs_semicolon && !semicolon && !peek(input).is_closer() {
            let at = position(input);
            input.state().unexpected(at, SEMICOLON);
        }
        Some(StmtKind::Expr { expr, semicolon })
    });
    let statement = choice([
        binding,
        token(Kind::Defer).ignore_then(rules.body.clone()).map(StmtKind::Defer).boxed(),
        item(rules).map(StmtKind::Item).boxed(),
        expression,
    ])
    .build(|kind, _, span| Stmt { kind, span });

    sequence(statement)
        .map(|mut stmts| {
            let tail = match stmts.last() {
                Some(&Stmt { kind: StmtKind::Expr { expr, semicolon: false }, .. }) => {
                    stmts.pop().map(|_| expr)
                }
                _ => None,
            };
            Block { stmts: stmts.into(), tail }
        })
        .boxed()
}

/// The `;` that ends a statement, which the last one of a file may leave out.
pub fn semicolon() -> Rule<()> {
    choice([token(Kind::Semicolon), when(|state, at| state.kind(at) == Kind::End)])
        .or_report(SEMICOLON, |_, _| ())
}

/// Statements or items up to the end of the enclosing group, each starting with a clean slate.
pub fn sequence<T: 'static>(statement: Rule<T>) -> Rule<Vec<T>> {
    step(move |input| {
        let mut parsed = Vec::new();
        loop {
            while eat(input, Kind::Semicolon) {}
            if peek(input).is_closer() {
                return Some(parsed);
            }
            let start = position(input);
            let state = input.state();
            (state.recovering, state.statement_start) = (false, start);
            parsed.push(input.parse(&statement).ok()?);
            let at = position(input);
            if input.state().recovering {
                let next = next_statement(input.state(), start, at);
                skip_to(input, next);
            }
        }
    })
}

/// Where the statement that began at `start`, and lost its way before `at`, most likely ends.
fn next_statement(state: &State, start: usize, mut at: usize) -> usize {
    if at == start {
        at = state.after_group(at);
    }
    let indent = state.token(start).indent;
    loop {
        let token = state.token(at);
        let continues =
            matches!(token.kind, Kind::Else | Kind::Catch | Kind::OpenBrace | Kind::Dot)
                || matches!(state.word(at), "end" | "elif" | "elseif");
        let starts_statement = token.starts_line && token.indent <= indent && !continues;
        if starts_statement || token.kind.is_closer() || state.kind(at - 1) == Kind::Semicolon {
            return at;
        }
        at = state.after_group(at);
    }
}

pub fn braced(statements: Rule<Block>) -> Rule<Block> {
    enclosed(Kind::OpenBrace, statements, "")
}

/// A block that must be there. If something else is, a block later on the line is still checked.
pub fn body(statements: Rule<Block>) -> Rule<ExprId> {
    let block = braced(statements).expr(|block| ExprKind::Block { label: None, block });
    let later = step(|input| {
        let at = position(input);
        let state = input.state();
        state.unexpected(at, Expected { what: "`{`", hint: "put the body in braces: `{ ... }`" });
        let stop = state.find(at, |token| {
            token.starts_line
                || matches!(token.kind, Kind::OpenBrace | Kind::Semicolon | Kind::Comma)
        });
        skip_to(input, stop);
        Some(())
    });
    choice([
        block.clone(),
        later.ignore_then(choice([block, empty().expr(|()| ExprKind::Error)])).boxed(),
    ])
    .boxed()
}
