//! Tokens: the logos automaton that finds them, and what the lexer attaches to each.

use logos::Logos;

use crate::ast::{FormatSpec, Literal, Name};
use crate::source::Span;

macro_rules! kinds {
    (fixed { $($fixed:ident $text:tt)* } other { $($(#[$meta:meta])* $other:ident $what:literal)* }) => {
        /// `>` and `|` are always tokens of their own, because `List<List<T>>` and `|a||b| a` need
        /// them apart. The grammar joins them into `>>`, `>=`, `||` and the like.
        #[derive(Logos, Clone, Copy, PartialEq, Eq, Debug)]
        #[logos(skip r"[ \t\r\x0b\x0c]+")]
        pub enum Kind {
            $(#[token($text)] $fixed,)*
            $($(#[$meta])* $other,)*
        }

        impl Kind {
            /// How a message refers to a token of this kind.
            pub fn describe(self) -> &'static str {
                match self {
                    $(Kind::$fixed => concat!("`", $text, "`"),)*
                    $(Kind::$other => $what,)*
                }
            }
        }
    };
}

kinds! {
    fixed {
        As "as" Async "async" Await "await" Break "break" Catch "catch" Const "const"
        Continue "continue" Defer "defer" Else "else" Enum "enum" False "false" Fn "fn" For "for"
        If "if" Impl "impl" In "in" Let "let" Loop "loop" Match "match" Mut "mut" Return "return"
        SelfValue "self" Struct "struct" True "true" Try "try" Use "use" While "while" With "with"
        Yield "yield"

        OpenParen "(" CloseParen ")" OpenBracket "[" CloseBracket "]" OpenBrace "{" CloseBrace "}"
        Comma "," Semicolon ";" Colon ":" PathSeparator "::" Dot "." DotDot ".." DotDotEq "..="
        Arrow "->" FatArrow "=>" Question "?" At "@" Bang "!" Eq "="
        Plus "+" Minus "-" Star "*" Slash "/" Percent "%" Amp "&" Pipe "|" Caret "^" Shl "<<"
        PlusEq "+=" MinusEq "-=" StarEq "*=" SlashEq "/=" PercentEq "%=" AmpEq "&=" CaretEq "^="
        ShlEq "<<=" EqEq "==" BangEq "!=" Lt "<" LtEq "<=" Gt ">" AmpAmp "&&"
    }
    other {
        /// Non-ASCII names are checked afterwards, which keeps the automaton small.
        #[regex(r"[a-zA-Z_\u{80}-\u{10ffff}][a-zA-Z0-9_\u{80}-\u{10ffff}]*", priority = 1)]
        Name "a name"
        #[token("_")] Underscore "`_`"

        // The automaton finds only the start of these; the lexer reads the rest.
        #[token("\n")] Newline "the end of the line"
        #[token("//")] LineComment "a comment"
        #[token("/*")] BlockComment "a comment"
        #[regex("[0-9]")] Number "a number"
        #[regex("b?'")] Char "a character"
        #[regex("b?\"")] Str "a string"
        #[regex("r#*\"")] RawStr "a string"
        #[token("f\"")] OpenFormat "an f-string"

        Label "a label"
        FormatText "text"
        FormatSpec "a format"
        CloseFormat "the end of the f-string"
        /// Text that the lexer has reported.
        Error "an invalid token"
        /// A reported string or comment without an end, which may have swallowed brackets.
        Unclosed "an unclosed string"
        End "the end of the input"
    }
}

impl Kind {
    /// The kind that closes this one, if it is an opening bracket.
    pub fn closer(self) -> Option<Kind> {
        match self {
            Kind::OpenParen => Some(Kind::CloseParen),
            Kind::OpenBracket => Some(Kind::CloseBracket),
            Kind::OpenBrace => Some(Kind::CloseBrace),
            Kind::OpenFormat => Some(Kind::CloseFormat),
            _ => None,
        }
    }

    /// Whether this ends a bracketed group or the input.
    pub fn is_closer(self) -> bool {
        use Kind::*;
        matches!(self, CloseParen | CloseBracket | CloseBrace | CloseFormat | End)
    }

    pub fn is_keyword(self) -> bool {
        self as u8 <= Kind::Yield as u8
    }

    pub fn is_error(self) -> bool {
        matches!(self, Kind::Error | Kind::Unclosed)
    }
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    pub value: Value,
    /// Whether this is the first token of its line. Layout only guides error recovery.
    pub starts_line: bool,
    /// The indentation of the token's line, in bytes.
    pub indent: u16,
}

#[derive(Clone, Debug)]
pub enum Value {
    None,
    Name(Name),
    Literal(Literal),
    Spec(FormatSpec),
}

impl Token {
    /// A token that is not in the text, placed directly after this one.
    pub fn followed_by(&self, kind: Kind) -> Token {
        let span = Span { start: self.span.end, ..self.span };
        Token { kind, span, value: Value::None, starts_line: false, indent: self.indent }
    }

    /// Whether `next` follows with no space between.
    pub fn touches(&self, next: &Token) -> bool {
        self.span.end == next.span.start
    }
}
