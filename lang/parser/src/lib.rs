//! Coro source text to a syntax tree.

#![forbid(unsafe_code)]

pub mod ast;
pub mod diagnostic;
mod outline;
pub mod source;

pub use ast::Ast;
pub use diagnostic::{Diagnostic, Label};
pub use outline::{OutlineItem, OutlineKind, outline};
pub use source::{FileId, Location, Sources, Span};

/// How deep brackets, prefix operators and the like may nest.
pub const MAX_NESTING: usize = 500;

/// A file's syntax and what is wrong with it.
#[derive(Clone, Debug)]
pub struct Parsed {
    /// The file's items and statements, in order.
    pub block: ast::Block,
    /// In source order. If there are any, `block` has placeholders or gaps at the faults.
    pub diagnostics: Vec<Diagnostic>,
    /// Whether the text stops inside a bracket, string or comment, so that a REPL should read on.
    pub incomplete: bool,
}

/// Parses a whole file into `ast`.
pub fn parse(ast: &mut Ast, sources: &Sources, file: FileId) -> Parsed {
    unimplemented!("{ast:?} {sources:?} {file}")
}

/// Parses the one item at `span`, which comes from an [`OutlineItem`], into `ast`.
pub fn parse_item(
    ast: &mut Ast,
    sources: &Sources,
    span: Span,
) -> Result<ast::ItemId, Vec<Diagnostic>> {
    unimplemented!("{ast:?} {sources:?} {span:?}")
}

/// The tree under `block` as indented text, one node a line.
pub fn dump(ast: &Ast, block: &ast::Block) -> String {
    unimplemented!("{ast:?} {block:?}")
}
