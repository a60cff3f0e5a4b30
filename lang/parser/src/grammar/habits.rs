//! Messages for what people write when they come from another language.
//!
//! These are consulted only once a syntax error is certain, so words such as `def` and `local` stay
//! free to use as names and a correct program pays nothing.

use super::state::State;
use crate::diagnostic::Diagnostic;
use crate::token::Kind;

/// A better account of the syntax error at the token `at`, if it looks like a known habit.
pub fn explain(state: &State, at: usize) -> Option<Diagnostic> {
    foreign_keyword(state, at).or_else(|| foreign_symbol(state, at))
}

/// Looks for another language's keyword at the start of the statement and next to the fault.
fn foreign_keyword(state: &State, at: usize) -> Option<Diagnostic> {
    let start = state.statement_start;
    let same_line = |at| !state.token(at).starts_line;
    let leads = same_line(start + 1)
        && match state.kind(start + 1) {
            Kind::OpenParen => matches!(state.kind(at), Kind::OpenBrace),
            _ => at <= start + 1 || state.kind(start + 1) == Kind::OpenBrace,
        };
    let candidates =
        [(start, leads), (at.wrapping_sub(1), same_line(at) && state.kind(at) != Kind::Semicolon)];
    // After `yield`, `from` is Coro's own keyword.
    let mut candidates = candidates.into_iter().filter(|&(at, _)| {
        state.word(at) != "from" || state.kind(at.wrapping_sub(1)) != Kind::Yield
    });
    let prefix = candidates.find_map(|(at, applies)| {
        Some((at, leading_word_hint(state.word(at)).filter(|_| applies)?))
    });
    let (at, hint) = prefix
        .or_else(|| Some((at, joining_word_hint(state.word(at)).filter(|_| same_line(at))?)))?;
    let message = format!("`{}` is not a keyword in Coro", state.word(at));
    Some(Diagnostic::new(state.token(at).span, message).with_hint(hint))
}

fn leading_word_hint(word: &str) -> Option<&'static str> {
    Some(match word {
        "def" | "function" | "func" | "fun" => {
            "declare a function with `fn name(a: int) -> int { ... }`, or a closure with `|a| a + 1`"
        }
        "lambda" => "write a closure as `|a, b| a + b`",
        "local" | "var" | "val" | "auto" | "static" => {
            "declare a variable with `let name = value;`, or `let mut` if it changes"
        }
        "class" => {
            "declare the fields with `struct Name { ... }` and the methods with `impl Name { ... }`"
        }
        "trait" | "interface" => {
            "there are no traits: a generic function may call any method that its argument has"
        }
        "import" | "require" | "mod" | "from" => "write `use geometry;` to load `geometry.coro`",
        "pub" | "export" => "remove it: everything is public",
        "elif" | "elseif" | "elsif" => "write `else if`",
        "switch" => "write `match value { pattern => result, _ => other }`",
        "throw" | "raise" => "raise an error with `panic(\"message\")`",
        "finally" => "put cleanup in `defer { ... }`, before the code that it follows",
        "do" => "write `loop { ... }` and leave it with `break`",
        "not" => "write `!condition`",
        "new" => "write `Point { x: 1, y: 2 }` or `Point::new(1, 2)`",

        "ref" | "dyn" => "remove it: there are no references or trait objects",
        _ => return None,
    })
}

fn joining_word_hint(word: &str) -> Option<&'static str> {
    Some(match word {
        "and" => "write `a && b`",
        "or" => "write `a || b`",
        "then" | "do" => "put the body in braces: `{ ... }`",
        "move" => "remove it: closures and `async` blocks share the variables that they capture",
        "of" => "write `for item in items { ... }`",
        "where" => "remove the clause: type parameters have no bounds",
        "function" => "write `async fn name() { ... }`",
        _ => return None,
    })
}

fn foreign_symbol(state: &State, at: usize) -> Option<Diagnostic> {
    use Kind::*;
    let before = |distance| state.kind(at.wrapping_sub(distance));
    let joined = state.token(at.wrapping_sub(1)).touches(state.token(at));
    let start = state.statement_start;
    let (tokens, message, hint) = match (before(2), before(1), state.kind(at), state.kind(at + 1)) {
        (_, Name, Bang, OpenParen | OpenBracket | OpenBrace) => {
            let hint = match state.word(at - 1) {
                "println" => "write `print(f\"x = {x}\")`",
                "print" => "write `write(f\"x = {x}\")`, or `print` to end the line",
                "eprintln" => "write `eprint(f\"x = {x}\")`",
                "format" => "write an f-string: `f\"x = {x}\"`",
                "vec" => "write a list: `[1, 2, 3]`",
                _ => "call it as a function, without the `!`",
            };
            (at - 1..at + 1, "Coro has no macros", hint)
        }
        (_, Plus, Plus, _) if joined => (at - 1..at + 1, "there is no `++`", "write `x += 1`"),
        (_, _, Plus, Plus) => (at..at + 2, "there is no `++`", "write `x += 1`"),
        (Minus, Minus, _, _) => {
            (at - 2..at, "there is no `--`", "write `x -= 1`, or start a comment with `//`")
        }
        (_, Star, Star, _) if joined => {
            (at - 1..at + 1, "there is no `**`", "write `base.pow(exponent)`")
        }
        (_, EqEq | BangEq, Eq, _) if joined => {
            (at - 1..at + 1, "this comparison has one `=` too many", "write `==` or `!=`")
        }
        (_, Fn, Star, _) => (
            at - 1..at + 1,
            "generators are not marked with `*`",
            "declare one with `fn name() yields T`, and delegate with `yield from`",
        ),
        (_, _, Star, Name | SelfValue | OpenParen) if !joined || before(1) == OpenParen => {
            (at..at + 1, "Coro has no references to follow", "remove the `*`")
        }
        (_, _, Colon, Eq) => (at..at + 2, "there is no `:=`", "write `let name = value;`"),
        (_, _, DotDot | DotDotEq, _) if before(1) == OpenBracket => (
            at..at + 1,
            "a range needs a start",
            "write `0..n`; for part of a list or a string, use `.slice(a, b)`",
        ),
        (_, _, FatArrow, _) if matches!(before(1), Name | CloseParen) => {
            (at..at + 1, "`=>` belongs in a `match`", "write a closure as `|a, b| a + b`")
        }
        (_, Question, Name | Number | Str | True | False, _) if !state.token(at).starts_line => {
            (at - 1..at, "there is no `? :` operator", "write `if condition { a } else { b }`")
        }
        (OpenBrace, Str | Number, Colon, _) => (
            at..at + 1,
            "there are no map literals",
            "write `let m = Map::new();` and then `m[key] = value;`",
        ),
        (_, _, PathSeparator, _) if state.kind(start) == Use => (
            at..at + 1,
            "`use` names a whole file",
            "write `use geometry;` and refer to its items as `geometry::area`",
        ),
        (_, CloseParen, Colon, Name)
            if state.kind(start) == Fn && !state.token(at + 1).starts_line =>
        {
            (at..at + 1, "a return type follows `->`", "write `fn name() -> int { ... }`")
        }
        (_, For, OpenParen, _) => {
            (at - 1..at + 1, "`for` has no three-part form", "write `for i in 0..n { ... }`")
        }
        _ => return None,
    };
    Some(Diagnostic::new(state.span(tokens), message).with_hint(hint))
}
