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

use std::cell::OnceCell;
use std::rc::Rc;

use chumsky::input::Stream;
use chumsky::prelude::*;

use self::combinators::{Rule, Tokens, step};
use self::state::State;
use crate::ast::{Ast, Block, ExprId, PatternId, TypeId};
use crate::diagnostic::Diagnostic;
use crate::token::{Kind, Token};

thread_local! {
    /// The rules never change and hold no state. They are kept because building them costs more
    /// than parsing a function does, and for each thread because chumsky shares them with `Rc`.
    static GRAMMAR: Grammar = grammar();
}

/// Parses `tokens`, whose brackets match and whose last is [`Kind::End`].
pub fn parse(ast: &mut Ast, tokens: Vec<Token>) -> (Block, Vec<Diagnostic>) {
    let kinds: Vec<Kind> = tokens.iter().map(|token| token.kind).collect();
    let input: Tokens = Stream::from_iter(kinds);
    let mut state = State::new(std::mem::take(ast), tokens);
    let block =
        GRAMMAR.with(|grammar| grammar.file.parse_with_state(input, &mut state).into_output());
    *ast = state.ast;
    (block.expect("the file rule accepts any tokens"), state.diagnostics)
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

/// A rule that is used before it is defined.
///
/// Uses of it are weak, unlike those of chumsky's `Recursive::declare`, whose cycle would leak the
/// grammar when a thread ends.
struct Forward<T: 'static>(Rc<OnceCell<Rule<T>>>);

impl<T> Forward<T> {
    fn new() -> Forward<T> {
        Forward(Rc::default())
    }

    fn rule(&self) -> Rule<T> {
        let definition = Rc::downgrade(&self.0);
        step(move |input| input.parse(definition.upgrade()?.get()?).ok())
    }

    fn define(&self, rule: Rule<T>) {
        self.0.get_or_init(|| rule);
    }
}

struct Grammar {
    file: Rule<Block>,
    _definitions: (Forward<ExprId>, Forward<ExprId>, Forward<Block>),
}

fn grammar() -> Grammar {
    let (expr, comparison, statements) = (Forward::new(), Forward::new(), Forward::new());
    let ty = types::ty(expr.rule());
    let (pattern, single_pattern) = pattern::patterns(&ty);
    let rules = Rules {
        expr: expr.rule(),
        body: stmt::body(statements.rule()),
        ty,
        pattern,
        single_pattern,
        comparison: comparison.rule(),
    };

    let block_like = control::block_like(&rules, statements.rule());
    comparison.define(operator::comparison(&rules, expr::atom(&rules, &block_like)));
    expr.define(operator::expr(&rules));
    statements.define(stmt::statements(&rules, &block_like));
    Grammar {
        file: statements.rule().then_ignore(any().repeated()).boxed(),
        _definitions: (expr, comparison, statements),
    }
}
