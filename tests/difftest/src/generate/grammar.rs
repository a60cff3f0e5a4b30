//! Reads the rules in `grammar/`, whose notation `docs/testing.md` describes.

use std::sync::LazyLock;

use super::types::Ty;

pub static LITERALS: LazyLock<Vec<Rule>> =
    LazyLock::new(|| parse(include_str!("../../grammar/literals.txt")));
pub static EXPRESSIONS: LazyLock<Vec<Rule>> =
    LazyLock::new(|| parse(include_str!("../../grammar/expressions.txt")));
pub static STATEMENTS: LazyLock<Vec<Rule>> =
    LazyLock::new(|| parse(include_str!("../../grammar/statements.txt")));

/// The declarations that rules rely on, one on each line.
pub const SUPPORT: &str = include_str!("../../grammar/support.coro");

pub struct Rule {
    pub weight: u32,
    pub result: Ty,
    pub pieces: Vec<Piece>,
}

pub enum Piece {
    Text(&'static str),
    /// With the letter by which later pieces repeat it, if any.
    Hole(Option<&'static str>, Hole),
    Repeat(&'static str),
}

pub enum Hole {
    Expression(Ty),
    /// A call of a generated function, which is made now if need be.
    Call(Ty),
    /// A call of the enclosing function, one level down.
    Itself,
    Variable {
        ty: Ty,
        mutable: bool,
    },
    /// A new variable. It is in scope in the rule's next body or, with none, after the rule.
    Let {
        ty: Ty,
        mutable: bool,
    },
    Body(Body, Ty),
    TypeName(Ty),
    /// An integer at or near a place where its type, or a narrower one, overflows.
    Limit(Ty),
    Small,
    /// A number that nothing else in the program has.
    Id,
    /// A new name that only this rule uses.
    Name,
    /// A new label for the rule's next loop body.
    Label,
    /// The label of an enclosing loop.
    Target,
    OneOf(Vec<&'static str>),
}

/// What a block is the body of, which decides how control may leave it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Body {
    Block,
    Loop,
    Defer,
    Closure,
    Async,
}

impl Rule {
    pub fn has_text(&self, word: &str) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Text(text) if text.contains(word)))
    }
}

impl Hole {
    pub fn ty(&self) -> Option<&Ty> {
        match self {
            Hole::Expression(ty)
            | Hole::Call(ty)
            | Hole::Variable { ty, .. }
            | Hole::Let { ty, .. }
            | Hole::Body(_, ty)
            | Hole::TypeName(ty)
            | Hole::Limit(ty) => Some(ty),
            _ => None,
        }
    }
}

fn parse(text: &'static str) -> Vec<Rule> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(parse_rule).collect()
}

fn parse_rule(line: &'static str) -> Rule {
    let [weight, result, template] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        panic!("a rule needs a weight, a type and a template: {line}");
    };
    let pieces =
        template.split('`').enumerate().map(|(index, text)| match text.split_once(" = ") {
            _ if index % 2 == 0 => Piece::Text(text),
            Some((letter, hole)) => Piece::Hole(Some(letter), parse_hole(hole)),
            None if matches!(text.as_bytes(), [b'a'..=b'z']) => Piece::Repeat(text),
            None => Piece::Hole(None, parse_hole(text)),
        });
    Rule {
        weight: weight.parse().expect("a weight is a number"),
        result: Ty::parse(result),
        pieces: pieces.collect(),
    }
}

fn parse_hole(text: &'static str) -> Hole {
    let (word, rest) = text.split_once(' ').unwrap_or((text, "Unit"));
    let ty = || Ty::parse(rest);
    match word {
        "call" => Hole::Call(ty()),
        "itself" => Hole::Itself,
        "var" | "mut" => Hole::Variable { ty: ty(), mutable: word == "mut" },
        "let" | "letmut" => Hole::Let { ty: ty(), mutable: word == "letmut" },
        "block" => Hole::Body(Body::Block, ty()),
        "loop" => Hole::Body(Body::Loop, ty()),
        "defer" => Hole::Body(Body::Defer, ty()),
        "closure" => Hole::Body(Body::Closure, ty()),
        "async" => Hole::Body(Body::Async, ty()),
        "type" => Hole::TypeName(ty()),
        "limit" => Hole::Limit(ty()),
        "small" => Hole::Small,
        "id" => Hole::Id,
        "name" => Hole::Name,
        "label" => Hole::Label,
        "target" => Hole::Target,
        "one" => Hole::OneOf(rest.split(' ').collect()),
        _ => Hole::Expression(Ty::parse(text)),
    }
}
