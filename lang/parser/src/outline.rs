//! The items of a trusted file, found without parsing it.
//!
//! The prelude is long and a script uses little of it. Its outline costs one pass of the lexer;
//! [`parse_item`](crate::parse_item) then parses what is used.

use std::ops::Range;

use crate::ast::Ast;
use crate::lexer::Lexer;
use crate::source::{FileId, Span};
use crate::token::Kind;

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
    let mut scratch = Ast::new();
    let lexer = Lexer::new(&mut scratch, file, text, 0);
    Outliner { lexer, file, text, token: 0..0 }.items()
}

struct Outliner<'lexer, 'text> {
    lexer: Lexer<'lexer>,
    file: FileId,
    text: &'text str,
    /// The bytes of the latest token.
    token: Range<usize>,
}

impl<'text> Outliner<'_, 'text> {
    /// The items up to a closing brace or the end of the text.
    fn items(&mut self) -> Vec<OutlineItem<'text>> {
        let mut items = Vec::new();
        loop {
            let first = self.next();
            let start = self.token.start;
            let kind = match if first == Kind::Async { self.next() } else { first } {
                Kind::Fn => OutlineKind::Function,
                Kind::Struct => OutlineKind::Struct,
                Kind::Enum => OutlineKind::Enum,
                Kind::Impl => OutlineKind::Impl,
                Kind::Const => OutlineKind::Const,
                Kind::Use => OutlineKind::Use,
                Kind::CloseBrace | Kind::End => return items,
                _ => continue,
            };
            items.push(self.item(kind, start));
        }
    }

    fn item(&mut self, kind: OutlineKind, start: usize) -> OutlineItem<'text> {
        let mut token = self.next();
        if token == Kind::Lt {
            while !matches!(self.next(), Kind::Gt | Kind::End) {}
            token = self.next();
        }
        let name = &self.text[self.token.clone()];
        let mut depth = 0usize;
        let (end, members) = loop {
            match token {
                Kind::OpenBrace if depth == 0 && kind == OutlineKind::Impl => {
                    break (self.token.start, self.items());
                }
                Kind::CloseBrace if depth == 1 && kind != OutlineKind::Const => {
                    break (self.token.end, Vec::new());
                }
                Kind::Semicolon if depth == 0 => break (self.token.end, Vec::new()),
                Kind::End => break (self.token.end, Vec::new()),
                Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace => depth += 1,
                _ if token.is_closer() => depth = depth.saturating_sub(1),
                _ => {}
            }
            token = self.next();
        };
        OutlineItem { kind, name, span: Span::new(self.file, start..end), members }
    }

    fn next(&mut self) -> Kind {
        let kind;
        (kind, self.token) = self.lexer.scan();
        // Quotes may hide brackets, so they are read in full. Whether `'` starts a label depends on
        // the token before it.
        if matches!(kind, Kind::Char | Kind::Str | Kind::RawStr | Kind::OpenFormat) {
            self.lexer.finish(kind, self.token.start);
        }
        self.lexer.tokens.clear();
        if matches!(kind, Kind::Break | Kind::Continue) {
            self.lexer.finish(kind, self.token.start);
        }
        kind
    }
}
