//! F-strings and `to_string`.
//!
//! The runtime builds text in one buffer, so every hole is evaluated before any text is written.

use std::sync::Arc;

use coroj_parser::ast::{Align, FormatPart, FormatSpec, FormatStyle};

use super::Body;
use super::derive::Derived;
use super::draft::Node;
use super::finish::Deferred;
use crate::tree::{ExprId, ExprKind};
use crate::types::{Head, Type};

pub enum Piece {
    Text(Arc<str>),
    Hole(ExprId, FormatSpec),
}

impl Body<'_> {
    pub(super) fn format(&mut self, parts: &[FormatPart]) -> ExprId {
        let piece = |part: &FormatPart| match *part {
            FormatPart::Text(ref text) => Piece::Text(text.clone()),
            FormatPart::Hole { value, spec } => Piece::Hole(self.infer(value), spec),
        };
        let pieces = parts.iter().map(piece).collect();
        self.defer(Deferred::Format(pieces), Type::STR)
    }

    /// `value.to_string()`
    pub(super) fn text_of(&mut self, value: ExprId) -> ExprId {
        self.defer(Deferred::Format(vec![Piece::Hole(value, FormatSpec::default())]), Type::STR)
    }

    pub(super) fn finish_format(&mut self, mut pieces: Vec<Piece>) -> ExprId {
        match pieces[..] {
            [] => return self.string(""),
            [Piece::Text(ref text)] => return self.string(text),
            [Piece::Hole(value, spec)]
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
            let Piece::Hole(value, spec) = piece else { continue };
            let has_effects = !self.only_reads(*value);
            let head = self.settled_head(*value);
            if effects_follow && !head.is_scalar() && head != Head::Str {
                *value = self.defer(
                    Deferred::Format(vec![Piece::Hole(*value, std::mem::take(spec))]),
                    Type::STR,
                );
            }
            effects_follow |= has_effects;
            values.push(*value);
        }
        values.reverse();
        self.with_values(&values, |body, locals| {
            let mut steps = vec![body.library_call("__fmt_begin", &[])];
            let mut holes = locals.iter();
            for piece in pieces {
                match piece {
                    Piece::Text(text) => steps.push(body.write_text(&text)),
                    Piece::Hole(value, spec) => {
                        let local = *holes.next().expect("each hole has a local");
                        body.at_span(body.span(value), |body| {
                            let value = body.read(local);
                            body.write_hole(value, spec, &mut steps);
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

    fn write_hole(&mut self, value: ExprId, spec: FormatSpec, steps: &mut Vec<ExprId>) {
        let ty = self.cx.types.settle(self.ty(value));
        let derived =
            if spec.style == FormatStyle::Debug { Derived::Debug } else { Derived::Display };
        let is_plain = spec == FormatSpec::default()
            || spec == FormatSpec { style: FormatStyle::Debug, ..FormatSpec::default() };
        if !is_plain {
            steps.push(self.open_hole(ty, spec));
        }
        steps.push(self.derived_call(derived, ty, &[value]));
        if !is_plain {
            steps.push(self.library_call("__fmt_close", &[]));
        }
    }

    fn open_hole(&mut self, ty: Type, spec: FormatSpec) -> ExprId {
        let head = self.head(ty);
        let letter = |text: &str| text.chars().next().unwrap_or(' ');
        let kind = match (spec.style, head) {
            (FormatStyle::Display, Head::Str | Head::Char | Head::Bool) => 's',
            (FormatStyle::Display | FormatStyle::Debug, _) | (_, Head::Error) => ' ',
            (FormatStyle::LowerExp | FormatStyle::UpperExp, Head::Float(_)) | (_, Head::Int(_)) => {
                letter(spec.style.as_str())
            }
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
            + 4 * i64::from(spec.zero_pad);
        let args = [
            (spec.fill as i64, Type::CHAR),
            (letter(align.as_str()) as i64, Type::CHAR),
            (flags, Type::INT),
            (spec.width.map_or(0, i64::from), Type::INT),
            (spec.precision.map_or(-1, i64::from), Type::INT),
            (kind as i64, Type::CHAR),
        ];
        let args = args.map(|(value, ty)| self.int(value, ty));
        self.library_call("__fmt_open", &args)
    }
}
