//! Coro source text to a syntax tree.
//!
//! Text passes through three stages, each of which reports its own errors and hands on something
//! the next can use: the lexer, the repair of unmatched brackets, and the grammar.
//!
//! ```
//! use coroj_parser::{Ast, Sources, dump, parse};
//!
//! let (mut ast, mut sources) = (Ast::new(), Sources::new());
//! let file = sources.add("sum.coro", "let x = 1 + 2;");
//! let parsed = parse(&mut ast, &sources, file);
//! assert!(parsed.diagnostics.is_empty());
//! assert_eq!(dump(&ast, &parsed.block), "let x\n  +\n    1\n    2\n");
//! ```

#![forbid(unsafe_code)]

pub mod ast;
mod brackets;
pub mod diagnostic;
mod dump;
mod grammar;
mod ids;
mod lexer;
mod outline;
pub mod source;
mod token;

use std::ops::Range;

pub use ast::Ast;
use ast::{Block, ItemId, Stmt, StmtKind};
pub use diagnostic::{Diagnostic, Label};
pub use dump::dump;
use lexer::Lexer;
pub use outline::{OutlineItem, OutlineKind, outline};
pub use source::{FileId, Location, Sources, Span};
use token::{Kind, Token};

/// How deep brackets, prefix operators and the like may nest.
pub const MAX_NESTING: usize = 500;

/// Far enough below `u32::MAX` that arithmetic on offsets cannot overflow.
const MAX_FILE_BYTES: usize = 1 << 30;

/// A file's syntax and what is wrong with it.
#[derive(Clone, Debug)]
pub struct Parsed {
    /// The file's items and statements, in order.
    pub block: Block,
    /// In source order. If there are any, `block` has placeholders or gaps at the faults.
    pub diagnostics: Vec<Diagnostic>,
    /// Whether the text stops inside a bracket, string or comment, so that a REPL should read on.
    pub incomplete: bool,
}

/// Parses a whole file into `ast`.
pub fn parse(ast: &mut Ast, sources: &Sources, file: FileId) -> Parsed {
    let text = sources.text(file);
    if text.len() > MAX_FILE_BYTES {
        let error = Diagnostic::new(Span::new(file, 0..0), "this file is larger than 1 GiB")
            .with_hint("split it, and load the parts with `use`");
        return Parsed { block: Block::default(), diagnostics: vec![error], incomplete: false };
    }
    let (tokens, diagnostics) = Lexer::new(ast, file, text, 0).run();
    parse_tokens(ast, tokens, diagnostics)
}

/// Parses the one item at `span`, which comes from an [`OutlineItem`], into `ast`.
pub fn parse_item(ast: &mut Ast, sources: &Sources, span: Span) -> Result<ItemId, Vec<Diagnostic>> {
    let Range { start, end } = span.range();
    let text = &sources.text(span.file)[..end];
    let (mut tokens, diagnostics) = Lexer::new(ast, span.file, text, start).run();
    if let [first, .., last, _] = &tokens[..]
        && first.kind == Kind::Impl
        && last.kind != Kind::CloseBrace
    {
        let empty_body = [Kind::OpenBrace, Kind::CloseBrace].map(|kind| last.followed_by(kind));
        let end = tokens.len() - 1;
        tokens.splice(end..end, empty_body);
    }
    let Parsed { block, diagnostics, .. } = parse_tokens(ast, tokens, diagnostics);
    match *block.stmts {
        _ if !diagnostics.is_empty() => Err(diagnostics),
        [Stmt { kind: StmtKind::Item(item), .. }] => Ok(item),
        _ => Err(vec![Diagnostic::new(span, "expected exactly one item")]),
    }
}

fn parse_tokens(ast: &mut Ast, tokens: Vec<Token>, mut diagnostics: Vec<Diagnostic>) -> Parsed {
    let balanced = brackets::balance(tokens);
    let (block, syntax_errors) = grammar::parse(ast, balanced.tokens);
    diagnostics.extend(balanced.diagnostics);
    diagnostics.extend(outside(balanced.doubtful, syntax_errors));
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
    Parsed { block, diagnostics, incomplete: balanced.incomplete }
}

/// The diagnostics that start in none of the `ranges`.
fn outside(mut ranges: Vec<Range<u32>>, mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    ranges.sort_by_key(|range| range.start);
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
    let mut ranges = ranges.into_iter().peekable();
    diagnostics.retain(|Diagnostic { span, .. }| {
        while ranges.next_if(|range| range.end <= span.start).is_some() {}
        !ranges.peek().is_some_and(|range| range.contains(&span.start))
    });
    diagnostics
}

fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::new(span, format!("this is nested more than {MAX_NESTING} deep"))
        .with_hint("move the inner parts into variables or functions")
}

/// Runs one level of a recursion, on a new piece of stack if little is left.
fn grow_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, level)
}
