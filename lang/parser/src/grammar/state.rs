//! What the rules read and write as they go: the tokens, the tree and the diagnostics.

use std::ops::Range;

use chumsky::input::{Checkpoint, Cursor};
use chumsky::inspector::Inspector;

use super::combinators::Tokens;
use super::habits;
use crate::ast::{
    Ast, Expr, ExprId, ExprKind, Ident, Literal, Path, Pattern, PatternId, PatternKind, Segment,
    Type, TypeId, TypeKind,
};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::token::{Kind, Token, Value};
use crate::{MAX_NESTING, too_deep};

/// What the expression being parsed may contain. Brackets lift any restriction.
#[derive(Clone, Copy, Default)]
pub struct Context {
    /// A block follows, so `name {` does not start a struct.
    pub before_block: bool,
    pub allows_let: bool,
}

/// A part that a rule needs, and what to tell someone who left it out.
#[derive(Clone, Copy)]
pub struct Expected {
    pub what: &'static str,
    pub hint: &'static str,
}

pub struct State {
    pub ast: Ast,
    pub diagnostics: Vec<Diagnostic>,
    tokens: Vec<Token>,
    pub context: Context,
    /// Set by a syntax error and cleared at the next statement or list element. Errors in between
    /// are most likely consequences, and are not reported.
    pub recovering: bool,
    /// The first token of the statement being parsed.
    pub statement_start: usize,
    /// A block-like expression, already parsed, that is the start of the expression to come.
    pub leading: Option<ExprId>,
    /// The `let` expressions of the conditions being parsed.
    pub lets: Vec<ExprId>,
    depth: usize,
    /// Set when nesting passes the limit; nothing more is parsed or reported.
    abandoned: bool,
}

/// Rules never backtrack over a change to the state, so there is nothing to save.
impl Inspector<'static, Tokens> for State {
    type Checkpoint = ();
    fn on_token(&mut self, _: &Kind) {}
    fn on_save(&self, _: &Cursor<'static, '_, Tokens>) {}
    fn on_rewind(&mut self, _: &Checkpoint<'static, '_, Tokens, ()>) {}
}

impl State {
    pub fn new(ast: Ast, tokens: Vec<Token>) -> State {
        State {
            ast,
            diagnostics: Vec::new(),
            tokens,
            context: Context::default(),
            recovering: false,
            statement_start: 0,
            leading: None,
            lets: Vec::new(),
            depth: 0,
            abandoned: false,
        }
    }

    /// The token at index `at`; any index out of range gives the end of the input.
    pub fn token(&self, at: usize) -> &Token {
        &self.tokens[at.min(self.tokens.len() - 1)]
    }

    pub fn kind(&self, at: usize) -> Kind {
        self.token(at).kind
    }

    /// The text of the token at `at` if it is a name, and otherwise nothing.
    pub fn word(&self, at: usize) -> &str {
        match self.token(at) {
            Token { kind: Kind::Name, value: Value::Name(name), .. } => &self.ast[*name],
            _ => "",
        }
    }

    pub fn ident(&self, at: usize) -> Option<Ident> {
        match self.token(at) {
            &Token { value: Value::Name(name), span, .. } => Some(Ident { name, span }),
            _ => None,
        }
    }

    pub fn literal(&self, at: usize) -> Option<Literal> {
        match (self.kind(at), &self.token(at).value) {
            (Kind::True, _) => Some(Literal::Bool(true)),
            (Kind::False, _) => Some(Literal::Bool(false)),
            (_, Value::Literal(literal)) => Some(literal.clone()),
            _ => None,
        }
    }

    /// The bytes of a run of tokens. An empty run lies at the end of the token before it.
    pub fn span(&self, tokens: Range<usize>) -> Span {
        let last = self.token(tokens.end.saturating_sub(1)).span;
        let start = if tokens.is_empty() { last.end } else { self.token(tokens.start).span.start };
        Span { start, ..last }
    }

    /// The index after the token at `at`, or after the whole group if it opens one.
    pub fn after_group(&self, mut at: usize) -> usize {
        let mut depth = 0usize;
        loop {
            depth += usize::from(self.kind(at).closer().is_some());
            depth = depth.saturating_sub(self.kind(at).is_closer().into());
            at += 1;
            if depth == 0 {
                return at;
            }
        }
    }

    /// The first index from `at` on that `stop` accepts or that ends the enclosing group.
    pub fn find(&self, mut at: usize, stop: impl Fn(&Token) -> bool) -> usize {
        while !self.kind(at).is_closer() && !stop(self.token(at)) {
            at = self.after_group(at);
        }
        at
    }

    pub fn expr(&mut self, kind: ExprKind, span: Span) -> ExprId {
        self.ast.exprs.push(Expr { kind, span })
    }

    pub fn pattern(&mut self, kind: PatternKind, span: Span) -> PatternId {
        self.ast.patterns.push(Pattern { kind, span })
    }

    pub fn ty(&mut self, kind: TypeKind, span: Span) -> TypeId {
        self.ast.types.push(Type { kind, span })
    }

    /// A name that is implied at `span` but not written there.
    pub fn implied(&mut self, text: &str, span: Span) -> Ident {
        Ident { name: self.ast.intern(text), span }
    }

    /// Reports a mistake after which the parser still knows where it is.
    pub fn report(&mut self, span: Span, message: impl Into<String>, hint: impl Into<String>) {
        self.emit(Diagnostic::new(span, message).with_hint(hint));
    }

    /// Reports that the token at `at` is not what was `expected`, and starts recovering.
    pub fn unexpected(&mut self, at: usize, expected: Expected) {
        let explained = self.kind(at).is_error() || self.kind(at.wrapping_sub(1)).is_error();
        if !explained && !self.recovering {
            let diagnostic =
                habits::explain(self, at).unwrap_or_else(|| self.mismatch(at, expected));
            self.emit(diagnostic);
        }
        self.recovering = true;
    }

    fn mismatch(&self, at: usize, Expected { what, hint }: Expected) -> Diagnostic {
        let token = self.token(at);
        let found = match self.word(at) {
            "" if token.kind.is_keyword() => format!("the keyword {}", token.kind.describe()),
            "" => token.kind.describe().to_owned(),
            word => format!("`{word}`"),
        };
        // What is missing at the end of a line is missing there, not on the line that follows.
        let after_gap = (token.starts_line || token.kind == Kind::End) && at > self.statement_start;
        let span = if after_gap { self.span(at..at) } else { token.span };
        Diagnostic::new(span, format!("expected {what}, found {found}")).with_hint(hint)
    }

    fn emit(&mut self, diagnostic: Diagnostic) {
        let repeated = self.diagnostics.last().is_some_and(|last| last.span == diagnostic.span);
        if !self.recovering && !self.abandoned && !repeated {
            self.diagnostics.push(diagnostic);
        }
    }

    /// Goes one level deeper at the token `at`. Past the limit, returns the index of the end of the
    /// input, where the caller must skip to.
    pub fn descend(&mut self, at: usize) -> Option<usize> {
        self.depth += 1;
        if self.depth <= MAX_NESTING {
            return None;
        }
        if !std::mem::replace(&mut self.abandoned, true) {
            self.diagnostics.push(too_deep(self.token(at).span));
        }
        Some(self.tokens.len() - 1)
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }
}

/// The path that is just `ident`.
pub fn path_of(ident: Ident) -> Path {
    Path { segments: [Segment { ident, generics: Default::default() }].into(), span: ident.span }
}
