//! Number literals. Where one ends depends on what is around it: `1.5`, `1..5`, `1.max(5)`, `t.1.5`.

use unicode_ident::is_xid_continue;

use super::{Lexer, starts_name};
use crate::ast::{Literal, Suffix};
use crate::token::{Kind, Value};

impl Lexer<'_> {
    pub(super) fn number(&mut self, start: usize) {
        self.position = start;
        let radix = match self.rest().get(..2) {
            Some("0x") => 16,
            Some("0o") => 8,
            Some("0b") => 2,
            _ => 10,
        };
        if radix != 10 {
            self.position += 2;
        }
        let first_digit = self.position;
        self.digits(radix.max(10));
        let is_tuple_index = self.tokens.last().is_some_and(|last| last.kind == Kind::Dot);
        let is_float = radix == 10 && !is_tuple_index && (self.fraction() | self.exponent());
        let digits = self.text[first_digit..self.position].replace('_', "");
        let suffix = self.eat_while(is_xid_continue);
        match value(&digits, radix, is_float, suffix) {
            Ok(literal) => self.push(Kind::Number, start, Value::Literal(literal)),
            Err((message, hint)) => self.reject(start, message, hint),
        }
    }

    fn digits(&mut self, radix: u32) {
        self.eat_while(|c| c == '_' || c.is_digit(radix));
    }

    fn fraction(&mut self) -> bool {
        let Some(after) = self.rest().strip_prefix('.') else {
            return false;
        };
        if after.starts_with(|c| c == '.' || starts_name(c)) {
            return false;
        }
        self.position += 1;
        self.digits(10);
        true
    }

    fn exponent(&mut self) -> bool {
        let Some(after) = self.rest().strip_prefix(['e', 'E']) else {
            return false;
        };
        let unsigned = after.strip_prefix(['+', '-']).unwrap_or(after);
        if !unsigned.starts_with(|c: char| c.is_ascii_digit()) {
            return false;
        }
        self.position = self.text.len() - unsigned.len();
        self.digits(10);
        true
    }
}

/// The literal, or a message and a hint.
fn value(
    digits: &str,
    radix: u32,
    is_float: bool,
    suffix: &str,
) -> Result<Literal, (String, &'static str)> {
    let suffix = match Suffix::from_spelling(suffix) {
        None if !suffix.is_empty() => {
            let hint = "a number may end in a type such as `u8`, `i32` or `f32`; a name cannot start with a digit";
            return Err((format!("`{suffix}` is not a suffix for a number"), hint));
        }
        suffix => suffix,
    };
    let float_suffix = matches!(suffix, Some(Suffix::F32 | Suffix::F64));
    if is_float && suffix.is_some() && !float_suffix {
        return Err(("a float cannot have an integer suffix".into(), "convert it with `as`"));
    }
    if float_suffix && radix != 10 {
        return Err(("a float must be written in decimal".into(), "convert it with `as`"));
    }
    if is_float || float_suffix {
        let value = match suffix {
            Some(Suffix::F32) => digits.parse::<f32>().map(f64::from),
            _ => digits.parse(),
        };
        return match value {
            Ok(value) if value.is_finite() => Ok(Literal::Float { value, suffix }),
            _ => Err(("this float is too large".into(), "write `1.0 / 0.0` for infinity")),
        };
    }
    if digits.is_empty() || !digits.chars().all(|c| c.is_digit(radix)) {
        let hint = "write digits of that base, as in `0b101`, `0o17` or `0xff`";
        return Err((format!("this is not a number in base {radix}"), hint));
    }
    match u64::from_str_radix(digits, radix) {
        Ok(value) => Ok(Literal::Int { value: value.into(), suffix }),
        Err(_) => Err((
            "this integer does not fit in 64 bits".into(),
            "write it as a float, such as `1e20`",
        )),
    }
}
