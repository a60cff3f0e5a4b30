//! The chumsky grammar.
//!
//! Every rule keeps one promise: it either fails without consuming a token, or succeeds. Once its
//! first token is read, a missing part is reported and replaced by a placeholder. So nothing is
//! parsed twice, time is linear whatever the input, and rules can write nodes and diagnostics
//! straight into the [`State`] with nothing to undo.

mod combinators;
mod control;
mod expr;
mod habits;
mod item;
mod operator;
mod pattern;
mod state;
mod stmt;
mod types;

use chumsky::input::Stream;
use chumsky::prelude::*;

use self::combinators::{Rule, Tokens};
use self::state::State;
use crate::ast::{Ast, Block, ExprId, PatternId, TypeId};
use crate::diagnostic::Diagnostic;
use crate::token::{Kind, Token};

thread_local! {
    /// The rules never change and hold no state. They are kept because building them costs more
    /// than parsing a function does, and for each thread because chumsky shares them with `Rc`.
    static FILE: Rule<Block> = file();
}

/// Parses `tokens`, whose brackets match and whose last is [`Kind::End`].
pub fn parse(ast: &mut Ast, tokens: Vec<Token>) -> (Block, Vec<Diagnostic>) {
    let kinds: Vec<Kind> = tokens.iter().map(|token| token.kind).collect();
    let input: Tokens = Stream::from_iter(kinds);
    let mut state = State::new(std::mem::take(ast), tokens);
    let block = FILE.with(|file| file.parse_with_state(input, &mut state).into_output());
    *ast = state.ast;
    (
        block.expect("the file rule accepts any tokens"),
        state.diagnostics,
    )
}

/// The rules that many others refer to. None of them can fail.
struct Rules {
    expr: Rule<ExprId>,
    /// A block that must be there, such as the body of a loop.
    body: Rule<ExprId>,
    ty: Rule<TypeId>,
    pattern: Rule<PatternId>,
    /// A pattern with no `|` at the top, as a closure's parameter needs.
    single_pattern: Rule<PatternId>,
    /// An expression with no operator looser than a comparison.
    comparison: Rule<ExprId>,
}

fn file() -> Rule<Block> {
    let mut expr = Recursive::declare();
    let mut comparison = Recursive::declare();
    let mut statements = Recursive::declare();

    let ty = types::ty(expr.clone().boxed());
    let (pattern, single_pattern) = pattern::patterns(&ty);
    let rules = Rules {
        expr: expr.clone().boxed(),
        body: stmt::body(statements.clone().boxed()),
        ty,
        pattern,
        single_pattern,
        comparison: comparison.clone().boxed(),
    };

    let block_like = control::block_like(&rules, statements.clone().boxed());
    comparison.define(operator::comparison(
        &rules,
        expr::atom(&rules, &block_like),
    ));
    expr.define(operator::expr(&rules));
    statements.define(stmt::statements(&rules, &block_like));
    statements.then_ignore(any().repeated()).boxed()
}
