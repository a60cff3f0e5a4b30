//! F-strings: text, holes of ordinary tokens, and the format at the end of a hole.

use unicode_ident::is_xid_continue;

use super::{Lexer, starts_name};
use crate::ast::{Align, Count, FormatSpec, FormatStyle, Ident, Literal};
use crate::source::Span;
use crate::token::{Kind, Value};
use crate::{MAX_NESTING, grow_stack, too_deep};

/// Why an f-string could not be read.
enum Fault {
    NoQuote,
    /// The hole that opens at this offset has no end.
    NoBrace(usize),
    TooDeep,
}

impl Lexer<'_> {
    pub(super) fn format_string(&mut self, start: usize) {
        let (tokens, reported, starts_line) =
            (self.tokens.len(), self.diagnostics.len(), self.starts_line);
        let Err(fault) = self.format_parts(start) else {
            return;
        };
        self.tokens.truncate(tokens);
        self.diagnostics.truncate(reported);
        self.starts_line = starts_line;
        let resume = !self.rest().is_empty();
        match fault {
            Fault::NoQuote => self.unclosed_string(start, resume),
            Fault::NoBrace(brace) => {
                let hint = "end the hole with `}`, or write `{{` for a brace; quotes inside a hole take no backslash";
                self.report(brace..brace + 1, "this hole in the f-string is never closed", hint);
                self.abandon_string(start, resume);
            }
            Fault::TooDeep => {
                self.diagnostics.push(too_deep(Span::new(self.file, start..start + 2)));
                self.abandon_string(start, true);
            }
        }
    }

    fn format_parts(&mut self, start: usize) -> Result<(), Fault> {
        self.push(Kind::OpenFormat, start, Value::None);
        loop {
            self.format_text();
            let here = self.position;
            match self.bump() {
                Some('{') if self.format_depth >= MAX_NESTING => return Err(Fault::TooDeep),
                Some('{') => {
                    self.format_depth += 1;
                    let hole = grow_stack(|| self.hole(here));
                    self.format_depth -= 1;
                    hole?;
                }
                Some(_) if !self.ended_at_an_opening_quote(start) => {
                    self.push(Kind::CloseFormat, here, Value::None);
                    return Ok(());
                }
                _ => return Err(Fault::NoQuote),
            }
        }
    }

    /// Reads up to a hole, the closing quote or the end of the input.
    fn format_text(&mut self) {
        let start = self.position;
        let mut text = String::new();
        loop {
            let here = self.position;
            match self.bump() {
                Some(brace @ ('{' | '}')) if self.eat(brace) => text.push(brace),
                Some('}') => {
                    self.report(here..here + 1, "this `}` closes no hole", "write `}}` for a brace")
                }
                Some('{' | '"') | None => break self.position = here,
                Some(next) => self.append(next, &mut text),
            }
        }
        if !text.is_empty() {
            self.push(Kind::FormatText, start, Value::Literal(Literal::Str(text.into())));
        }
    }

    fn hole(&mut self, brace: usize) -> Result<(), Fault> {
        self.push(Kind::OpenBrace, brace, Value::None);
        let mut depth = 0usize;
        loop {
            let (kind, bytes) = self.scan();
            match kind {
                Kind::CloseBrace if depth == 0 => {
                    self.push(kind, bytes.start, Value::None);
                    return Ok(());
                }
                Kind::Colon if depth == 0 => {
                    self.format_spec(bytes.start).ok_or(Fault::NoBrace(brace))?
                }
                Kind::End => return Err(Fault::NoBrace(brace)),
                _ if depth == 0 && (kind.is_closer() || kind == Kind::Semicolon) => {
                    return Err(Fault::NoBrace(brace));
                }
                Kind::OpenFormat => self.format_parts(bytes.start)?,
                _ => {
                    depth += usize::from(kind.closer().is_some());
                    depth -= usize::from(kind.is_closer());
                    self.finish(kind, bytes.start);
                    if self.tokens.last().is_some_and(|last| last.kind == Kind::Unclosed) {
                        return Err(Fault::NoBrace(brace));
                    }
                }
            }
        }
    }

    /// Reads from after the colon up to the hole's closing brace, if there is one.
    fn format_spec(&mut self, colon: usize) -> Option<()> {
        let mut depth = 0usize;
        let length = self.rest().find(|c| {
            let ends = matches!(c, '"' | '\n') || (c == '}' && depth == 0);
            depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
            ends
        })?;
        let text = &self.rest()[..length];
        self.position += length;
        self.rest().starts_with('}').then_some(())?;
        let spec = self.parse_spec(text).unwrap_or_else(|| {
            let hint = "write `[[fill]<^>][+][#][0][width][.precision][?xXboeE]` as in `{x:>8.2}`; a width or precision is a number up to 65535, or a variable as in `{x:>width$}`";
            self.report(colon + 1..self.position, format!("`{text}` is not a format"), hint);
            FormatSpec::default()
        });
        self.push(Kind::FormatSpec, colon, Value::Spec(spec));
        Some(())
    }

    /// `text` ends at the position.
    fn parse_spec(&mut self, mut text: &str) -> Option<FormatSpec> {
        let mut spec = FormatSpec::default();
        let align_at = |offset: usize| text.get(offset..offset + 1).and_then(Align::from_spelling);
        let first = text.chars().next().unwrap_or(spec.fill);
        if let Some(align) = align_at(first.len_utf8()) {
            (spec.fill, spec.align) = (first, Some(align));
            text = &text[first.len_utf8() + 1..];
        } else if let Some(align) = align_at(0) {
            spec.align = Some(align);
            text = &text[1..];
        }
        spec.plus_sign = take(&mut text, '+');
        if !spec.plus_sign {
            // Rust accepts `-` and gives it no meaning.
            take(&mut text, '-');
        }
        spec.alternate = take(&mut text, '#');
        spec.zero_pad = take(&mut text, '0');
        spec.width = self.take_count(&mut text);
        if take(&mut text, '.') {
            spec.precision = Some(self.take_count(&mut text)?);
        }
        spec.style = FormatStyle::from_spelling(text.trim_end())?;
        Some(spec)
    }

    fn take_count(&mut self, text: &mut &str) -> Option<Count> {
        if !text.starts_with(starts_name) {
            return take_number(text).map(Count::Fixed);
        }
        let (name, rest) =
            text.split_once('$').filter(|(name, _)| name.chars().all(is_xid_continue))?;
        let start = self.position - text.len();
        *text = rest;
        let span = Span::new(self.file, start..start + name.len());
        Some(Count::Named(Ident { name: self.ast.intern(name), span }))
    }
}

fn take(text: &mut &str, flag: char) -> bool {
    text.strip_prefix(flag).inspect(|rest| *text = rest).is_some()
}

fn take_number(text: &mut &str) -> Option<u16> {
    let (digits, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    digits.parse().ok().inspect(|_| *text = rest)
}
