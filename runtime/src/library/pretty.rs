//! The layout of `{:#?}`.
//!
//! It is made from the one-line form, so that the code which prints a value has one path and pays
//! nothing for this. That is sound because all such text is derived: outside quotes, a bracket or a
//! comma is always structure.

use std::fmt::{self, Write};

/// Writes `one_line` with each item of each bracket on a line of its own.
pub(super) fn spread(one_line: &str, out: &mut impl Write) -> fmt::Result {
    let mut chars = one_line.chars().peekable();
    let mut depth = 0;
    while let Some(next) = chars.next() {
        match next {
            '"' | '\'' => copy_quoted(next, &mut chars, out)?,
            '(' | '[' | '{' => {
                out.write_char(next)?;
                if let Some(closer) = chars.next_if(is_closer) {
                    out.write_char(closer)?;
                } else {
                    chars.next_if_eq(&' ');
                    depth += 1;
                    start_line(depth, out)?;
                }
            }
            // The comma of `(1,)` and the space of `P { x: 1 }`.
            ',' | ' ' if chars.peek().is_some_and(is_closer) => {}
            ',' => {
                chars.next_if_eq(&' ');
                out.write_char(',')?;
                start_line(depth, out)?;
            }
            _ if is_closer(&next) => {
                depth -= 1;
                out.write_char(',')?;
                start_line(depth, out)?;
                out.write_char(next)?;
            }
            _ => out.write_char(next)?,
        }
    }
    Ok(())
}

fn is_closer(character: &char) -> bool {
    matches!(character, ')' | ']' | '}')
}

fn start_line(depth: isize, out: &mut impl Write) -> fmt::Result {
    out.write_char('\n')?;
    (0..depth).try_for_each(|_| out.write_str("    "))
}

fn copy_quoted(
    quote: char,
    rest: &mut impl Iterator<Item = char>,
    out: &mut impl Write,
) -> fmt::Result {
    out.write_char(quote)?;
    let mut escaped = false;
    for next in rest {
        out.write_char(next)?;
        if next == quote && !escaped {
            break;
        }
        escaped = next == '\\' && !escaped;
    }
    Ok(())
}
