//! Expressions that end in a block, and so need no `;` to be a statement.

use chumsky::prelude::*;

use super::Rules;
use super::combinators::*;
use super::pattern::implied_wildcard;
use super::state::{Context, Expected, State};
use super::stmt::braced;
use crate::ast::{Arm, BinaryOp, Block, Branch, ExprId, ExprKind};
use crate::token::Kind;

pub fn block_like(rules: &Rules, statements: Rule<Block>) -> Rule<ExprId> {
    recursive(|block_like| {
        let head = rules.expr.clone().nested(|_| Context { before_block: true, allows_let: false });
        let condition = with_lets(
            rules.expr.clone().nested(|_| Context { before_block: true, allows_let: true }),
        );
        choice([
            if_chain(rules, &condition),
            match_arms(rules, &head, &block_like.boxed()),
            with_block(rules, &head),
            try_catch(rules),
            labelled(rules, &head, &condition, statements),
        ])
        .expr(|kind| kind)
    })
    .boxed()
}

/// An expression where a statement or a match arm starts, and whether it needs a separator. As in
/// Rust, a block-like one ends at its `}` unless a `.` or a `?` follows.
pub fn leading_expr(rules: &Rules, block_like: &Rule<ExprId>) -> Rule<(ExprId, bool)> {
    let (expr, block_like) = (rules.expr.clone(), block_like.clone());
    step(move |input| {
        let start = input.save();
        match input.parse(&block_like) {
            Ok(block) if !matches!(peek(input), Kind::Dot | Kind::Question) => {
                return Some((block, false));
            }
            Ok(block) => input.state().leading = Some(block),
            Err(_) => input.rewind(start),
        }
        Some((input.parse(&expr).ok()?, true))
    })
}

/// A condition, checked to have `let` only among the operands of its top-level `&&`s.
fn with_lets(condition: Rule<ExprId>) -> Rule<ExprId> {
    step(move |input| {
        let outer = std::mem::take(&mut input.state().lets);
        let condition = input.parse(&condition).ok();
        let state = input.state();
        let lets = std::mem::replace(&mut state.lets, outer);
        refuse_misplaced_lets(state, condition?, lets);
        condition
    })
}

fn refuse_misplaced_lets(state: &mut State, condition: ExprId, mut lets: Vec<ExprId>) {
    let mut rest = condition;
    while let ExprKind::Binary { op: BinaryOp::And, left, right } = state.ast[rest].kind {
        lets.pop_if(|last| *last == right);
        rest = left;
    }
    lets.pop_if(|last| *last == rest);
    if let Some(&last) = lets.last() {
        let hint = "join `let` to other tests only with `&&`, or use `match`";
        state.report(state.ast[last].span, "`let` cannot be the operand of this operator", hint);
    }
    for misplaced in lets {
        state.ast.exprs[misplaced].kind = ExprKind::Error;
    }
}

fn if_chain(rules: &Rules, condition: &Rule<ExprId>) -> Rule<ExprKind> {
    let branch = token(Kind::If)
        .ignore_then(condition.clone())
        .then(rules.body.clone())
        .map(|(condition, body)| Branch { condition, body });
    branch
        .separated_by(token(Kind::Else))
        .at_least(1)
        .collect::<Vec<_>>()
        .then(token(Kind::Else).ignore_then(rules.body.clone()).or_not())
        .map(|(branches, otherwise)| ExprKind::If { branches: branches.into(), otherwise })
        .boxed()
}

fn match_arms(rules: &Rules, head: &Rule<ExprId>, block_like: &Rule<ExprId>) -> Rule<ExprKind> {
    let hint = "write `match value { pattern => result, _ => other }`";
    let guard =
        with_lets(rules.expr.clone().nested(|_| Context { before_block: false, allows_let: true }));
    let arm = rules
        .pattern
        .clone()
        .then(token(Kind::If).ignore_then(guard).or_not())
        .then_ignore(expect(Kind::FatArrow, hint))
        .then(leading_expr(rules, block_like))
        .map(|((pattern, guard), (body, needs_comma))| (Arm { pattern, guard, body }, needs_comma));
    let arms = enclosed(Kind::OpenBrace, separated(arm.boxed()), hint)
        .map(|arms| Some(arms.elements))
        .or_report(Expected { what: "`{`", hint }, |_, _| None);
    token(Kind::Match)
        .ignore_then(head.clone())
        .then(arms)
        .map(|(value, arms)| {
            arms.map_or(ExprKind::Error, |arms| ExprKind::Match { value, arms: arms.into() })
        })
        .boxed()
}

fn with_block(rules: &Rules, head: &Rule<ExprId>) -> Rule<ExprKind> {
    let binds = when(|state, at| {
        let stop = state.find(at, |token| {
            matches!(token.kind, Kind::Eq | Kind::Semicolon | Kind::OpenBrace | Kind::With)
        });
        let is_struct_pattern = state.kind(stop) == Kind::OpenBrace
            && stop <= at + 3
            && state.kind(state.after_group(stop)) == Kind::Eq;
        state.kind(stop) == Kind::Eq || is_struct_pattern
    });
    let bound = binds
        .ignore_then(rules.pattern.clone())
        .then_ignore(expect(Kind::Eq, "write `with name = generator { ... }`"));
    token(Kind::With)
        .ignore_then(choice([bound.boxed(), implied_wildcard()]))
        .then(head.clone())
        .then(rules.body.clone())
        .map(|((pattern, generator), body)| ExprKind::With { pattern, generator, body })
        .boxed()
}

fn try_catch(rules: &Rules) -> Rule<ExprKind> {
    let unnamed =
        when(|state, at| state.kind(at) == Kind::OpenBrace).ignore_then(implied_wildcard());
    let handler = token(Kind::Catch)
        .ignore_then(choice([unnamed.boxed(), rules.single_pattern.clone()]))
        .then(rules.body.clone())
        .map(Some)
        .or_report(
            Expected {
                what: "`catch`",
                hint: "write `try { ... } catch e { ... }`; for cleanup, use `defer`",
            },
            |_, _| None,
        );
    token(Kind::Try)
        .ignore_then(rules.body.clone())
        .then(handler)
        .map(|(body, handler)| {
            handler.map_or(ExprKind::Error, |(pattern, handler)| ExprKind::Try {
                body,
                pattern,
                handler,
            })
        })
        .boxed()
}

/// Loops and plain blocks, which may have a label.
fn labelled(
    rules: &Rules,
    head: &Rule<ExprId>,
    condition: &Rule<ExprId>,
    statements: Rule<Block>,
) -> Rule<ExprKind> {
    let body = || rules.body.clone();
    let label = None;
    let in_keyword = Expected {
        what: "`in`",
        hint: "write `for item in items { ... }` or `for i in 0..n { ... }`",
    };
    let is_three_part = |state: &State, at| {
        state.kind(at) == Kind::OpenParen
            && state.kind(state.find(at + 1, |token| token.kind == Kind::Semicolon))
                == Kind::Semicolon
    };
    let for_loop = token(Kind::For)
        .then(when(move |state, at| !is_three_part(state, at)).or_report(in_keyword, |_, _| ()))
        .ignore_then(flag(Kind::Await))
        .then(rules.pattern.clone())
        .then_ignore(expect(Kind::In, in_keyword.hint))
        .then(head.clone())
        .then(body())
        .map(move |(((is_await, pattern), source), body)| ExprKind::For {
            label,
            is_await,
            pattern,
            source,
            body,
        });
    let while_loop = token(Kind::While)
        .ignore_then(condition.clone())
        .then(body())
        .map(move |(condition, body)| ExprKind::While { label, condition, body });
    let unlabelled = choice([
        for_loop.boxed(),
        while_loop.boxed(),
        token(Kind::Loop)
            .ignore_then(body())
            .map(move |body| ExprKind::Loop { label, body })
            .boxed(),
        braced(statements).map(move |block| ExprKind::Block { label, block }).boxed(),
    ])
    .boxed();
    let target = Expected { what: "a loop or a block", hint: "write `'name: loop { ... }`" };
    let with_label = ident(Kind::Label)
        .then_ignore(token(Kind::Colon))
        .then(unlabelled.clone().or_report(target, |_, _| ExprKind::Error))
        .map(|(name, mut kind)| {
            use ExprKind::*;
            if let For { label, .. }
            | While { label, .. }
            | Loop { label, .. }
            | Block { label, .. } = &mut kind
            {
                *label = Some(name);
            }
            kind
        });
    choice([unlabelled, with_label.boxed()]).boxed()
}
