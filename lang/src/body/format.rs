//! F-strings and `to_string`.
//!
//! The runtime builds text in one buffer, so every hole is evaluated before any text is written.

use std::sync::Arc;

use coroj_parser::ast::{self, Align, Count, FormatPart, FormatSpec, FormatStyle};

use super::Body;
use super::derive::Derived;
use super::draft::Node;
use super::finish::Deferred;
use crate::tree::{ExprId, ExprKind, LocalId};
use crate::types::{Head, Type};

pub enum Piece {
    Text(Arc<str>),
    Hole(Hole),
}

pub struct Hole {
    value: ExprId,
    spec: FormatSpec,
    /// The width and then the precision, of those that variables give.
    named_counts: Vec<ExprId>,
}

impl Hole {
    fn plain(value: ExprId) -> Hole {
        Hole { value, spec: FormatSpec::default(), named_counts: Vec::new() }
    }
}

impl Body<'_> {
    pub(super) fn format(&mut self, parts: &[FormatPart]) -> ExprId {
        let piece = |part: &FormatPart| match *part {
            FormatPart::Text(ref text) => Piece::Text(text.clone()),
            FormatPart::Hole { value, spec } => {
                let value = self.infer(value);
                let counts = [spec.width, spec.precision].into_iter().flatten();
                let named_counts = counts.filter_map(|count| self.named_count(count)).collect();
                Piece::Hole(Hole { value, spec, named_counts })
            }
        };
        let pieces = parts.iter().map(piece).collect();
        self.defer(Deferred::Format(pieces), Type::STR)
    }

    fn named_count(&mut self, count: Count) -> Option<ExprId> {
        let Count::Named(ident @ ast::Ident { span, .. }) = count else { return None };
        let segments = vec![ast::Segment { ident, generics: Vec::new().into() }].into();
        let kind = ast::ExprKind::Path(ast::Path { segments, span });
        let variable = self.cx.ast.exprs.push(ast::Expr { kind, span });
        let count = self.check(variable, Type::INT);
        Some(self.at_span(span, |body| body.library_call("__format_count", &[count])))
    }

    /// `value.to_string()`
    pub(super) fn text_of(&mut self, value: ExprId) -> ExprId {
        self.defer(Deferred::Format(vec![Piece::Hole(Hole::plain(value))]), Type::STR)
    }

    pub(super) fn finish_format(&mut self, mut pieces: Vec<Piece>) -> ExprId {
        match pieces[..] {
            [] => return self.string(""),
            [Piece::Text(ref text)] => return self.string(text),
            [Piece::Hole(Hole { value, spec, .. })]
                if spec == FormatSpec::default() && self.settled_head(value) == Head::Str =>
            {
                return value;
            }
            _ => {}
        }
        // A later hole with effects could change what an earlier one refers to.
        let mut effects_follow = false;
        let mut values = Vec::new();
        for piece in pieces.iter_mut().rev() {
            let Piece::Hole(hole) = piece else { continue };
            let has_effects = !self.only_reads(hole.value);
            let head = self.settled_head(hole.value);
            if effects_follow && !head.is_scalar() && head != Head::Str {
                let early = std::mem::replace(hole, Hole::plain(hole.value));
                hole.value = self.defer(Deferred::Format(vec![Piece::Hole(early)]), Type::STR);
            }
            effects_follow |= has_effects;
            values.extend(hole.named_counts.iter().rev().chain([&hole.value]));
        }
        values.reverse();
        self.with_values(&values, |body, mut locals| {
            let mut steps = vec![body.library_call("__fmt_begin", &[])];
            for piece in pieces {
                match piece {
                    Piece::Text(text) => steps.push(body.write_text(&text)),
                    Piece::Hole(hole) => {
                        let (own, later) = locals.split_at(1 + hole.named_counts.len());
                        locals = later;
                        body.at_span(body.span(hole.value), |body| {
                            body.write_hole(own, hole.spec, &mut steps);
                        });
                    }
                }
            }
            let text = body.library_call("__fmt_finish", &[]);
            body.sequence(steps, Some(text))
        })
    }

    fn settled_head(&mut self, value: ExprId) -> Head {
        let ty = self.cx.types.settle(self.ty(value));
        self.head(ty)
    }

    fn only_reads(&self, mut value: ExprId) -> bool {
        loop {
            match self.draft.expr(value).node {
                Node::Ready(ExprKind::Field(base, _)) => value = base,
                Node::Ready(
                    ExprKind::Var(_) | ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Str(_),
                ) => return true,
                _ => return false,
            }
        }
    }

    pub(super) fn write_text(&mut self, text: &str) -> ExprId {
        let text = self.string(text);
        self.library_call("__fmt_str", &[text])
    }

    /// `locals` hold the value and then the named counts.
    fn write_hole(&mut self, locals: &[LocalId], spec: FormatSpec, steps: &mut Vec<ExprId>) {
        let value = self.read(locals[0]);
        let ty = self.cx.types.settle(self.ty(value));
        let derived = if is_debug(spec.style) { Derived::Debug } else { Derived::Display };
        let is_plain = spec == FormatSpec::default()
            || spec == FormatSpec { style: FormatStyle::Debug, ..FormatSpec::default() };
        if !is_plain {
            steps.push(self.open_hole(ty, spec, &locals[1..]));
        }
        steps.push(self.derived_call(derived, ty, &[value]));
        if !is_plain {
            steps.push(self.library_call("__fmt_close", &[]));
        }
    }

    fn open_hole(&mut self, ty: Type, spec: FormatSpec, named_counts: &[LocalId]) -> ExprId {
        let head = self.head(ty);
        let letter = |text: &str| text.chars().next().unwrap_or(' ');
        let kind = match (spec.style, head) {
            (FormatStyle::Display, Head::Str | Head::Char | Head::Bool) => 's',
            (FormatStyle::Display | FormatStyle::Debug, _) | (_, Head::Error) => ' ',
            (FormatStyle::LowerExp | FormatStyle::UpperExp, Head::Float(_))
            | (FormatStyle::DebugLowerHex | FormatStyle::DebugUpperHex, _)
            | (_, Head::Int(_)) => letter(spec.style.as_str()),
            (style, _) => {
                let message =
                    format!("the format `{}` cannot show `{}`", style.as_str(), self.show(ty));
                return self.fail(
                    message,
                    "`x`, `X`, `b` and `o` are for integers, and `e` and `E` for numbers",
                );
            }
        };
        let align = spec.align.unwrap_or(if head.is_number() { Align::Right } else { Align::Left });
        let flags = i64::from(spec.plus_sign)
            + 2 * i64::from(spec.alternate)
            + 4 * i64::from(spec.zero_pad)
            + 8 * i64::from(spec.alternate && is_debug(spec.style));
        let mut named_counts = named_counts.iter();
        let [width, precision] =
            [(spec.width, 0), (spec.precision, -1)].map(|(count, absent)| match count {
                None => self.int(absent, Type::INT),
                Some(Count::Fixed(count)) => self.int(count.into(), Type::INT),
                Some(Count::Named(_)) => self.read(*named_counts.next().expect("each has a local")),
            });
        let [fill, align, kind] =
            [spec.fill, letter(align.as_str()), kind].map(|c| self.int(c as i64, Type::CHAR));
        let flags = self.int(flags, Type::INT);
        self.library_call("__fmt_open", &[fill, align, flags, width, precision, kind])
    }
}

fn is_debug(style: FormatStyle) -> bool {
    style.as_str().ends_with('?')
}
