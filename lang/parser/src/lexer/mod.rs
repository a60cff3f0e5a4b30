//! Text to tokens.
//!
//! An f-string becomes a bracketed run of ordinary tokens, with each hole in braces, so the grammar
//! parses holes like any other expression.

mod format;
mod number;
mod quoted;

use std::ops::Range;

use logos::Logos;
use unicode_ident::{is_xid_continue, is_xid_start};

use crate::ast::Ast;
use crate::diagnostic::Diagnostic;
use crate::source::{BYTE_ORDER_MARK, FileId, Span};
use crate::token::{Kind, Token, Value};

pub struct Lexer<'a> {
    file: FileId,
    text: &'a str,
    position: usize,
    ast: &'a mut Ast,
    starts_line: bool,
    indent: u16,
    /// How many f-strings enclose the position.
    format_depth: usize,
    pub tokens: Vec<Token>,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> Lexer<'a> {
    /// A lexer for `text` from the offset `start` on, which interns names in `ast`.
    pub fn new(ast: &'a mut Ast, file: FileId, text: &'a str, start: usize) -> Lexer<'a> {
        let mut lexer = Lexer {
            file,
            text,
            position: start,
            ast,
            starts_line: true,
            indent: 0,
            format_depth: 0,
            tokens: Vec::new(),
            diagnostics: Vec::new(),
        };
        if start == 0 {
            lexer.eat(BYTE_ORDER_MARK);
            if lexer.rest().starts_with("#!") {
                lexer.skip_line();
            }
        }
        lexer.measure_indent();
        lexer
    }

    /// Reads all the text. The last token is [`Kind::End`].
    pub fn run(mut self) -> (Vec<Token>, Vec<Diagnostic>) {
        loop {
            let (kind, bytes) = self.scan();
            self.finish(kind, bytes.start);
            if kind == Kind::End {
                return (self.tokens, self.diagnostics);
            }
        }
    }

    /// Finds the next token, or just the start of it if it is a literal. Allocates nothing.
    pub fn scan(&mut self) -> (Kind, Range<usize>) {
        loop {
            let mut automaton = Kind::lexer(self.rest());
            let kind = automaton.next().map_or(Kind::End, |kind| kind.unwrap_or(Kind::Error));
            let start = self.position + automaton.span().start;
            self.position += automaton.span().end;
            match kind {
                Kind::Newline => self.measure_indent(),
                Kind::LineComment => self.skip_line(),
                Kind::BlockComment if self.skip_block_comment() => {}
                _ => return (kind, start..self.position),
            }
        }
    }

    /// Reads the rest of what [`scan`](Self::scan) found at `start`, and adds it to the tokens.
    pub fn finish(&mut self, kind: Kind, start: usize) {
        match kind {
            Kind::Name | Kind::SelfValue => self.name(kind, start),
            Kind::Number => self.number(start),
            Kind::Char => self.char_or_label(start),
            Kind::Str => self.string(start),
            Kind::RawStr => self.raw_string(start),
            Kind::OpenFormat => self.format_string(start),
            Kind::BlockComment => {
                let hint = "end it with `*/`; comments nest, so every `/*` needs its own";
                self.report(start..start + 2, "this comment is never closed", hint);
                self.push(Kind::Unclosed, start, Value::None);
            }
            Kind::Error => self.stray_character(start),
            _ => self.push(kind, start, Value::None),
        }
    }

    fn name(&mut self, kind: Kind, start: usize) {
        let text = &self.text[start..self.position];
        if !text.is_ascii() {
            if !text.starts_with(starts_name) {
                return self.stray_character(start);
            }
            self.position = start;
            self.eat_while(is_xid_continue);
        }
        let name = self.ast.intern(&self.text[start..self.position]);
        self.push(kind, start, Value::Name(name));
    }

    fn stray_character(&mut self, start: usize) {
        self.position = start;
        let Some(stray) = self.bump() else { return };
        let bytes = start..self.position;
        let hint = match stray {
            '#' if self.rest().starts_with('[') => {
                self.skip_line();
                "remove the attribute: every type can already be compared and printed"
            }
            '#' => {
                self.skip_line();
                "start a comment with `//`"
            }
            '`' | '“' | '‘' => {
                self.eat_while(|c| !matches!(c, '`' | '”' | '’' | '\n'));
                let _ = self.eat('`') || self.eat('”') || self.eat('’');
                "write text in straight double quotes: \"text\", or f\"{value}\" to insert values"
            }
            '~' => "write `!x` to flip bits, and `a != b` to compare",
            '\\' => "remove it: a statement can go on over lines, and a hole can hold plain quotes",
            _ if stray.is_whitespace() => "replace it with a plain space",
            _ => "remove it, or put it inside a string",
        };
        let shown = match stray {
            '\\' => stray.to_string(),
            _ => stray.escape_debug().to_string(),
        };
        let continues_run = self
            .tokens
            .last()
            .is_some_and(|last| last.kind == Kind::Error && last.span.end as usize == start);
        if !continues_run {
            self.report(bytes, format!("unexpected character `{shown}`"), hint);
        }
        self.push(Kind::Error, start, Value::None);
    }

    /// Skips to after the `*/` that matches the `/*` just read, and says whether there was one.
    fn skip_block_comment(&mut self) -> bool {
        let mut depth = 1usize;
        while depth > 0 {
            match self.bump() {
                Some('/') if self.eat('*') => depth += 1,
                Some('*') if self.eat('/') => depth -= 1,
                Some(_) => {}
                None => return false,
            }
        }
        true
    }

    fn skip_line(&mut self) {
        self.position += self.rest().find('\n').unwrap_or(self.rest().len());
    }

    fn measure_indent(&mut self) {
        let width = self.eat_while(|c| c == ' ' || c == '\t').len();
        self.indent = u16::try_from(width).unwrap_or(u16::MAX);
        self.starts_line = true;
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn bump(&mut self) -> Option<char> {
        let next = self.rest().chars().next()?;
        self.position += next.len_utf8();
        Some(next)
    }

    fn eat(&mut self, expected: char) -> bool {
        self.rest().starts_with(expected) && self.bump().is_some()
    }

    fn eat_while(&mut self, accept: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !accept(c)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    /// Adds the token that runs from `start` to the position.
    fn push(&mut self, kind: Kind, start: usize, value: Value) {
        let span = Span::new(self.file, start..self.position);
        let starts_line = std::mem::take(&mut self.starts_line);
        self.tokens.push(Token { kind, span, value, starts_line, indent: self.indent });
    }

    fn report(&mut self, bytes: Range<usize>, message: impl Into<String>, hint: impl Into<String>) {
        let span = Span::new(self.file, bytes);
        self.diagnostics.push(Diagnostic::new(span, message).with_hint(hint));
    }

    /// Reports the text from `start` to the position, and stands an error token in for it.
    fn reject(&mut self, start: usize, message: impl Into<String>, hint: impl Into<String>) {
        self.report(start..self.position, message, hint);
        self.push(Kind::Error, start, Value::None);
    }
}

fn starts_name(c: char) -> bool {
    c == '_' || is_xid_start(c)
}
