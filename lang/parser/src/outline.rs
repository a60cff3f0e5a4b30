//! The items of a trusted file, found without parsing it.
//!
//! The prelude is long and a script uses little of it. Its outline costs one pass of the lexer;
//! [`parse_item`](crate::parse_item) then parses what is used.

use crate::source::{FileId, Span};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum OutlineKind {
    Function,
    Struct,
    Enum,
    Impl,
    Const,
    Use,
}

#[derive(Clone, Debug)]
pub struct OutlineItem<'text> {
    pub kind: OutlineKind,
    /// For an `impl`, the first token of its type: `List`, `int`, `T`, `[` or `(`.
    pub name: &'text str,
    /// What to give to [`parse_item`](crate::parse_item). For an `impl` this is only the header,
    /// which parses as an `impl` without items.
    pub span: Span,
    /// The functions and constants of an `impl`.
    pub members: Vec<OutlineItem<'text>>,
}

/// Lists the items of `text`, which is the text of `file` and holds only well-formed items.
pub fn outline(file: FileId, text: &str) -> Vec<OutlineItem<'_>> {
    unimplemented!("{file} {text}")
}
