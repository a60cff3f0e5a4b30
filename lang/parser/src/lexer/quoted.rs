//! Strings, characters and their escapes, and labels, which start like a character.

use unicode_ident::is_xid_continue;

use super::{Lexer, starts_name};
use crate::ast::{Literal, Suffix};
use crate::token::{Kind, Value};

impl Lexer<'_> {
    pub(super) fn string(&mut self, start: usize) {
        let reported = self.diagnostics.len();
        let mut text = String::new();
        let closed = loop {
            match self.bump() {
                Some('"') => break true,
                Some(next) => self.append(next, &mut text),
                None => break false,
            }
        };
        if !closed || self.ended_at_an_opening_quote(start) {
            self.diagnostics.truncate(reported);
            self.unclosed_string(start, closed);
        } else if self.text[start..].starts_with('b') {
            self.reject(start, "there are no byte strings", "write `\"text\".bytes()`");
        } else {
            self.push(Kind::Str, start, Value::Literal(Literal::Str(text.into())));
        }
    }

    pub(super) fn raw_string(&mut self, start: usize) {
        let ending = format!("\"{}", &self.text[start + 1..self.position - 1]);
        let Some((text, _)) = self.rest().split_once(&ending) else {
            self.position = self.text.len();
            self.report(
                start..start + 1,
                "this string is never closed",
                format!("end it with `{ending}`"),
            );
            return self.push(Kind::Unclosed, start, Value::None);
        };
        self.position += text.len() + ending.len();
        self.push(
            Kind::Str,
            start,
            Value::Literal(Literal::Str(text.replace("\r\n", "\n").into())),
        );
    }

    /// Strings may span lines, so one that lacks its quote runs on to the start of the next string.
    /// The sign of that is text directly after the quote that seemed to close it.
    pub(super) fn ended_at_an_opening_quote(&self, start: usize) -> bool {
        let rest = self.rest();
        let text = rest.strip_prefix('{').unwrap_or(rest);
        text.starts_with(|c: char| c.is_alphanumeric() || c == '\\')
            && self.text[start..self.position].contains('\n')
    }

    pub(super) fn unclosed_string(&mut self, start: usize, resume_on_next_line: bool) {
        self.report(start..start + 1, "this string is never closed", "end it with `\"`");
        self.abandon_string(start, resume_on_next_line);
    }

    pub(super) fn abandon_string(&mut self, start: usize, resume_on_next_line: bool) {
        if resume_on_next_line {
            self.position = start;
            self.skip_line();
        }
        self.push(Kind::Unclosed, start, Value::None);
    }

    /// Adds to `text` what the character `next`, just read inside a string, stands for.
    pub(super) fn append(&mut self, next: char, text: &mut String) {
        match next {
            '\r' if self.rest().starts_with('\n') => {}
            '\\' if self.rest().starts_with('\n') || self.rest().starts_with("\r\n") => {
                self.eat_while(|c| c.is_ascii_whitespace());
            }
            '\\' => text.extend(self.escape(false)),
            _ => text.push(next),
        }
    }

    /// Reads an escape after its backslash; a faulty one is reported.
    fn escape(&mut self, in_byte: bool) -> Option<char> {
        let start = self.position - 1;
        let (value, hint) = match self.bump()? {
            'n' => return Some('\n'),
            'r' => return Some('\r'),
            't' => return Some('\t'),
            '0' => return Some('\0'),
            same @ ('\\' | '\'' | '"') => return Some(same),
            'x' => (
                self.hex_escape().filter(|value| in_byte || value.is_ascii()),
                "write two hex digits, as in `\\x41`; past `\\x7f`, text needs `\\u{e9}`",
            ),
            'u' => (self.unicode_escape(), "write a Unicode scalar value in hex, as in `\\u{e9}`"),
            '{' | '}' => (None, "a brace needs no backslash; in an f-string, write it twice"),
            _ => (
                None,
                "write `\\\\` for a backslash; the escapes are \\n \\r \\t \\0 \\' \\\" \\x41 \\u{e9}",
            ),
        };
        if value.is_none() {
            let escape = self.text[start..self.position].trim_end();
            self.report(start..self.position, format!("`{escape}` is not a valid escape"), hint);
        }
        value
    }

    fn hex_escape(&mut self) -> Option<char> {
        let digits = self.rest().get(..2).filter(|digits| !digits.starts_with('+'))?;
        let value = u8::from_str_radix(digits, 16).ok()?;
        self.position += 2;
        Some(value.into())
    }

    fn unicode_escape(&mut self) -> Option<char> {
        self.eat('{').then_some(())?;
        let digits = self.eat_while(|c| c.is_ascii_alphanumeric() || c == '_').replace('_', "");
        self.eat('}').then_some(())?;
        char::from_u32(u32::from_str_radix(&digits, 16).ok()?)
    }

    pub(super) fn char_or_label(&mut self, start: usize) {
        let is_byte = self.text[start..].starts_with('b');
        let inside = self.position;
        let reported = self.diagnostics.len();
        let first = self.bump();
        let value = if first == Some('\\') { self.escape(is_byte) } else { first };
        if !matches!(first, Some('\'' | '\n')) && self.eat('\'') {
            let literal = match value {
                None => return self.push(Kind::Error, start, Value::None),
                Some(value) if !is_byte => Literal::Char(value),
                Some(value) if value.is_ascii() || self.text[inside..].starts_with("\\x") => {
                    Literal::Int { value: u32::from(value).into(), suffix: Some(Suffix::U8) }
                }
                Some(_) => {
                    return self.reject(
                        start,
                        "a byte must be ASCII",
                        "write its value, as in `b'\\xe9'`",
                    );
                }
            };
            return self.push(Kind::Char, start, Value::Literal(literal));
        }
        self.diagnostics.truncate(reported);
        self.position = inside;
        if !is_byte && first.is_some_and(starts_name) && self.label(start) {
            return;
        }
        self.position = inside;
        self.eat_while(|c| c != '\'' && c != '\n');
        let hint =
            "write one character, as in 'a' or '\\'', or a string in double quotes: \"text\"";
        if self.eat('\'') {
            self.eat('\'');
            self.reject(start, "single quotes hold exactly one character", hint);
        } else {
            self.report(start..inside, "this quote is never closed", hint);
            self.push(Kind::Unclosed, start, Value::None);
        }
    }

    /// Reads a label, unless what is there looks more like a string in single quotes.
    fn label(&mut self, start: usize) -> bool {
        self.eat_while(is_xid_continue);
        let after_jump = self
            .tokens
            .last()
            .is_some_and(|last| matches!(last.kind, Kind::Break | Kind::Continue));
        let labels_a_loop = self.rest().trim_start().strip_prefix(':').is_some_and(|after| {
            ["loop", "while", "for", "{", "/"]
                .iter()
                .any(|word| after.trim_start().starts_with(word))
        });
        let in_a_type =
            self.tokens.last().is_some_and(|last| matches!(last.kind, Kind::Lt | Kind::Amp));
        if self.rest().starts_with('\'') || !(after_jump || labels_a_loop || in_a_type) {
            return false;
        }
        let name = self.ast.intern(&self.text[start..self.position]);
        self.push(Kind::Label, start, Value::Name(name));
        true
    }
}
