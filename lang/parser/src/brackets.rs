//! Makes brackets match before parsing, so that recovery can skip whole groups.
//!
//! Nesting alone blames a missing `}` on the outermost brace and finds out at the end of the file.
//! Indentation usually knows better, but it is consulted only for a kind of bracket whose counts
//! differ, so the layout of a correct program never matters.

use std::ops::Range;

use crate::diagnostic::Diagnostic;
use crate::token::{Kind, Token};

#[derive(Default)]
pub struct Balanced {
    pub tokens: Vec<Token>,
    pub diagnostics: Vec<Diagnostic>,
    /// Bytes around each repair, where a syntax error is probably the same mistake again.
    pub doubtful: Vec<Range<u32>>,
    /// Whether more text could close everything that is open.
    pub incomplete: bool,
}

pub fn balance(tokens: Vec<Token>) -> Balanced {
    let mut expected = Vec::new();
    let mismatch = tokens.iter().find(|token| {
        expected.extend(token.kind.closer());
        token.kind.is_closer() && expected.pop().unwrap_or(Kind::End) != token.kind
    });
    let ends_unclosed =
        matches!(&tokens[..], [.., last, end] if last.kind == Kind::Unclosed && last.touches(end));
    let incomplete = mismatch.map_or(ends_unclosed, |token| token.kind == Kind::End);
    let balanced = match mismatch {
        None => Balanced { tokens, ..Balanced::default() },
        Some(_) => repair(tokens),
    };
    Balanced { incomplete, ..balanced }
}

/// An index for each kind of bracket.
fn family(kind: Kind) -> usize {
    match kind.closer().unwrap_or(kind) {
        Kind::CloseParen => 0,
        Kind::CloseBracket => 1,
        Kind::CloseBrace => 2,
        Kind::CloseFormat => 3,
        _ => 4,
    }
}

#[derive(Default)]
struct Repair {
    result: Balanced,
    open: Vec<Token>,
    /// For each family, how many are in `open`.
    open_count: [usize; 5],
    /// For each family, how many more open than close in the file, less the repairs so far.
    surplus: [isize; 5],
    /// Where the latest unindented statement starts.
    statement_start: u32,
}

fn repair(tokens: Vec<Token>) -> Balanced {
    let mut repair = Repair::default();
    for token in &tokens {
        let change =
            isize::from(token.kind.closer().is_some()) - isize::from(token.kind.is_closer());
        repair.surplus[family(token.kind)] += change;
    }
    for token in tokens {
        repair.add(token);
    }
    repair.result
}

impl Repair {
    fn add(&mut self, mut token: Token) {
        if token.kind.is_closer() && token.kind != Kind::End && self.is_stray(&token) {
            match self.open.last().map(|open| open.kind) {
                Some(open) if self.surplus[family(open)] > 0 => self.replace(&mut token, open),
                _ => return self.discard(&token),
            }
        }
        while self.open.last().is_some_and(|open| self.must_close_before(open, &token)) {
            self.insert_closer(&token);
        }
        if token.kind.closer().is_some() {
            self.open_count[family(token.kind)] += 1;
            self.open.push(token.clone());
        } else if token.kind.is_closer() {
            if self.open.last().is_none() && token.kind != Kind::End {
                return self.discard(&token);
            }
            self.pop();
        } else if token.starts_line && token.indent == 0 {
            self.statement_start = token.span.start;
        }
        self.result.tokens.push(token);
    }

    fn is_stray(&self, closer: &Token) -> bool {
        let own = family(closer.kind);
        let misplaced = self.open.last().is_some_and(|open| {
            family(open.kind) != own || (closer.starts_line && closer.indent > open.indent)
        });
        self.open_count[own] == 0 || (self.surplus[own] < 0 && misplaced)
    }

    fn must_close_before(&self, open: &Token, next: &Token) -> bool {
        if next.kind.is_closer() && open.kind.closer() != Some(next.kind) {
            return true;
        }
        let continues = next.kind.is_closer() || next.kind == Kind::OpenBrace;
        let dedents = next.starts_line
            && (next.indent < open.indent || (next.indent == open.indent && !continues));
        let ends_statement = open.kind == Kind::OpenParen && next.kind == Kind::Semicolon;
        self.surplus[family(open.kind)] > 0 && (dedents || ends_statement)
    }

    fn pop(&mut self) -> Option<Token> {
        self.open.pop().inspect(|open| self.open_count[family(open.kind)] -= 1)
    }

    fn insert_closer(&mut self, next: &Token) {
        let Some(open) = self.pop() else { return };
        let (Some(kind), Some(last)) = (open.kind.closer(), self.result.tokens.last()) else {
            return;
        };
        self.surplus[family(kind)] -= 1;
        let closer = last.followed_by(kind);
        // One message covers all the brackets that end at one place.
        let explained = last.kind == Kind::Unclosed || last.span.range().is_empty();
        if !explained {
            let message = format!("this {} is never closed", open.kind.describe());
            self.result.diagnostics.push(
                Diagnostic::new(open.span, message)
                    .with_label(closer.span, "it seems to end here")
                    .with_hint(format!("add the missing {}", kind.describe())),
            );
        }
        let from = if kind == Kind::CloseBrace { closer.span } else { open.span };
        self.result.doubtful.push(from.start..next.span.end + 1);
        self.result.tokens.push(closer);
    }

    /// Turns a closer of the wrong kind into the one that `open` needs.
    fn replace(&mut self, closer: &mut Token, open: Kind) {
        let Some(kind) = open.closer() else { return };
        let message = format!(
            "this {} does not match the {} before it",
            closer.kind.describe(),
            open.describe()
        );
        let hint = format!("write {} instead", kind.describe());
        self.result.diagnostics.push(Diagnostic::new(closer.span, message).with_hint(hint));
        self.surplus[family(closer.kind)] += 1;
        self.surplus[family(kind)] -= 1;
        closer.kind = kind;
    }

    fn discard(&mut self, closer: &Token) {
        self.surplus[family(closer.kind)] += 1;
        let explained =
            self.result.doubtful.last().is_some_and(|bytes| bytes.contains(&closer.span.start));
        if !explained {
            let message = format!("this {} closes nothing", closer.kind.describe());
            let hint = "remove it, or add the opening bracket that it was meant for";
            self.result.diagnostics.push(Diagnostic::new(closer.span, message).with_hint(hint));
        }
        self.result.doubtful.push(self.statement_start..closer.span.end + 1);
    }
}
