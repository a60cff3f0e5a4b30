//! Tokens, and a cursor that reads the small things that they spell.

use std::fmt;
use std::ops::Range;

use logos::{Lexer, Logos};

use super::names::Keyword;

/// Why a text is not a module. Lines and columns count from one, columns in characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for ParseError {}

pub(super) type Parsed<T> = Result<T, ParseError>;

// Free text is skipped by callbacks: an unoptimised automaton would recurse for each character.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r]+")]
#[logos(skip(";", callback = skip_comment))]
pub(super) enum Kind {
    #[regex(r"[A-Za-z_][A-Za-z0-9_.]*")]
    Word,
    #[regex(r"[+-]?[0-9][0-9A-Za-z]*(\.[0-9]+)?(e[+-]?[0-9]+)?")]
    #[token("-inf")]
    Number,
    #[token("\"", finish_string)]
    String,
    /// A sigil, and then a name, a number, or both.
    #[regex(r"[%$#&][A-Za-z0-9_.]+")]
    #[regex(r#"[%$#&]""#, finish_quoted_label)]
    Label,
    #[regex(r"[(){}\[\],:=@]|->")]
    Punctuation,
    #[token("\n")]
    Newline,
    End,
}

fn skip_comment(lexer: &mut Lexer<Kind>) {
    let rest = lexer.remainder();
    lexer.bump(rest.find('\n').unwrap_or(rest.len()));
}

fn finish_string(lexer: &mut Lexer<Kind>) -> bool {
    let mut escaped = false;
    let end = lexer.remainder().bytes().take_while(|&byte| byte != b'\n').position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    });
    end.map(|end| lexer.bump(end + 1)).is_some()
}

fn finish_quoted_label(lexer: &mut Lexer<Kind>) -> bool {
    let is_closed = finish_string(lexer);
    let suffix = lexer.remainder().bytes().take_while(|&b| b == b'.' || b.is_ascii_digit());
    lexer.bump(suffix.count());
    is_closed
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    offset: usize,
}

pub(super) struct Tokens<'a> {
    source: &'a str,
    /// With no blank lines. Each line has its `Newline`, and the last token is `End`.
    tokens: Vec<Token<'a>>,
    next: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Parsed<Self> {
        let token =
            |kind, span: Range<usize>| Token { kind, offset: span.start, text: &source[span] };
        let mut this = Self { source, tokens: Vec::new(), next: 0 };
        let end = source.len()..source.len();
        for (kind, span) in Kind::lexer(source).spanned().chain([(Ok(Kind::Newline), end.clone())])
        {
            let Ok(kind) = kind else {
                let is_string = source.as_bytes()[span.clone()].contains(&b'"');
                let message =
                    if is_string { "the string is not closed" } else { "unexpected character" };
                return Err(this.error_at(span.start, message.into()));
            };
            if kind != Kind::Newline || this.tokens.last().is_some_and(|last| last.kind != kind) {
                this.tokens.push(token(kind, span));
            }
        }
        this.tokens.push(token(Kind::End, end));
        Ok(this)
    }

    /// The lines that are left, for finding names that are used before they are defined.
    pub fn lines(&self) -> impl Iterator<Item = &[Token<'a>]> {
        self.tokens[self.next..].split(|token| token.kind == Kind::Newline)
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.next]
    }

    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next += usize::from(token.kind != Kind::End);
        token
    }

    pub fn at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Parsed<Token<'a>> {
        if self.peek().kind == kind { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    pub fn end_line(&mut self) -> Parsed<()> {
        self.take(Kind::Newline, "the end of the line").map(drop)
    }

    /// What `parse` reads after `word`, or nothing if `word` does not come next.
    pub fn after<T>(
        &mut self,
        word: &str,
        parse: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.eat(word).then(|| parse(self)).transpose()
    }

    /// Items with commas between them, inside brackets.
    pub fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn eat_keyword<K: Keyword>(&mut self) -> Option<K> {
        K::from_word(self.peek().text).inspect(|_| self.next += 1)
    }

    pub fn keyword<K: Keyword>(&mut self) -> Parsed<K> {
        self.eat_keyword().ok_or_else(|| self.expected(K::DESCRIPTION))
    }

    pub fn integer<N: TryFrom<i128>>(&mut self) -> Parsed<N> {
        let token = self.take(Kind::Number, "a number")?;
        let number = integer_value(token.text).and_then(|n| N::try_from(n).ok());
        number.ok_or_else(|| {
            self.error(token, format!("`{}` is not a number that fits here", token.text))
        })
    }

    /// `word` and then a number.
    pub fn field(&mut self, word: &str) -> Parsed<u32> {
        self.expect(word)?;
        self.integer()
    }

    pub fn label(&mut self, sigil: char, what: &str) -> Parsed<Token<'a>> {
        if self.peek().text.starts_with(sigil) {
            Ok(self.advance())
        } else {
            Err(self.expected(what))
        }
    }

    /// The name that `text`, which is all or part of `token`, spells with or without quotes.
    pub fn unquote(&self, token: Token, text: &str) -> Parsed<String> {
        match text.strip_prefix('"').and_then(|rest| rest.rsplit_once('"')) {
            Some((quoted, _)) => {
                unescape(quoted).ok_or_else(|| self.error(token, "unknown escape"))
            }
            None => Ok(text.into()),
        }
    }

    pub fn expected(&self, what: &str) -> ParseError {
        let token = self.peek();
        let found = match token.kind {
            Kind::Newline => "the end of the line".into(),
            Kind::End => "the end of the text".into(),
            _ => format!("`{}`", token.text),
        };
        self.error(token, format!("expected {what}, found {found}"))
    }

    pub fn unknown(&self, token: Token, what: &str) -> ParseError {
        self.error(token, format!("there is no {what} `{}`", token.text))
    }

    pub fn repeated(&self, token: Token) -> ParseError {
        self.error(token, format!("`{}` is already defined", token.text))
    }

    pub fn error(&self, token: Token, message: impl Into<String>) -> ParseError {
        self.error_at(token.offset, message.into())
    }

    fn error_at(&self, offset: usize, message: String) -> ParseError {
        let lines = self.source[..offset].split('\n');
        let column = lines.clone().next_back().map_or(0, |line| line.chars().count()) + 1;
        ParseError { line: lines.count(), column, message }
    }
}

/// Decimal or hexadecimal, and wide enough for both signed and unsigned words.
pub(super) fn integer_value(text: &str) -> Option<i128> {
    let digits = text.trim_start_matches(['+', '-']);
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    magnitude.ok().map(i128::from).map(|n| if text.starts_with('-') { -n } else { n })
}

/// Undoes what `{:?}` does to a string.
fn unescape(text: &str) -> Option<String> {
    let mut plain = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        plain.push(match chars.next()? {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            '0' => '\0',
            c @ ('\\' | '"' | '\'') => c,
            'u' => {
                let (hex, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
                chars = rest.chars();
                char::from_u32(u32::from_str_radix(hex, 16).ok()?)?
            }
            _ => return None,
        });
    }
    Some(plain)
}
