//! Prefix, postfix and infix operators, by Pratt parsing.
//!
//! There are two tables because the value of `let pattern = value` in a condition stops at `&&`.

use chumsky::pratt::{Associativity, Operator, infix, left, postfix, prefix, right};
use chumsky::prelude::*;

use super::Rules;
use super::combinators::*;
use super::expr::starts_expr;
use super::state::{Expected, State};
use super::types::{borrow, cast_target, turbofish};
use crate::ast::{BinaryOp, ExprId, ExprKind, Ident, List, Literal, TypeId, UnaryOp};
use crate::source::Span;
use crate::token::Kind;

/// Binding powers, loosest first. `?` is looser than `await` so that `await f()?` awaits first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Power {
    Assign,
    Range,
    Or,
    And,
    Compare,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Cast,
    Unary,
    Propagate,
    Await,
    Access,
}

/// A whole expression.
pub fn expr(rules: &Rules) -> Rule<ExprId> {
    let open_range =
        when(|state, at| state.kind(at) == Kind::DotDot && !starts_expr(state, at + 1))
            .ignore_then(token(Kind::DotDot))
            .to(Postfix::OpenRange)
            .boxed();
    let mut table = vec![postfix_level(Power::Range, open_range)];
    table.extend([Power::Assign, Power::Range, Power::Or, Power::And].map(infix_level));
    rules.comparison.clone().pratt(table).boxed()
}

/// An expression with no operator looser than a comparison.
pub fn comparison(rules: &Rules, atom: Rule<ExprId>) -> Rule<ExprId> {
    use Power::*;
    let unary = choice([
        token(Kind::Minus).to(Prefix::Unary(UnaryOp::Neg)).boxed(),
        token(Kind::Bang).to(Prefix::Unary(UnaryOp::Not)).boxed(),
        borrow().to(Prefix::Mistake).boxed(),
    ]);
    let cast = token(Kind::As).ignore_then(cast_target(&rules.ty)).map(Postfix::Cast);
    let mut table = vec![
        prefix_level(Unary, unary.boxed()),
        prefix_level(Await, token(Kind::Await).to(Prefix::Await).boxed()),
        postfix_level(Access, access(rules)),
        postfix_level(Propagate, token(Kind::Question).to(Postfix::Propagate).boxed()),
        postfix_level(Cast, cast.boxed()),
    ];
    table.extend([Sum, Product, Compare, Shift, BitAnd, BitXor, BitOr].map(infix_level));
    atom.pratt(table).boxed()
}

type Level = chumsky::pratt::Boxed<'static, 'static, Tokens, ExprId, Extra>;

#[derive(Clone, Copy)]
enum Prefix {
    Unary(UnaryOp),
    Await,
    /// Reported already.
    Mistake,
}

fn prefix_level(power: Power, operator: Rule<Prefix>) -> Level {
    let operator = step(move |input| input.parse(&operator).ok().inspect(|_| descend(input)));
    prefix(power as u16, operator, |operator, operand: ExprId, matched: &mut Matched| {
        let span = span_of(matched);
        let state = matched.state();
        state.ascend();
        let negative = match &state.ast[operand].kind {
            ExprKind::Literal(literal) => negated(literal).map(ExprKind::Literal),
            _ => None,
        };
        let kind = match (operator, negative) {
            (Prefix::Unary(UnaryOp::Neg), Some(negative)) => negative,
            (Prefix::Unary(op), _) => ExprKind::Unary { op, operand },
            (Prefix::Await, _) => ExprKind::Await(operand),
            (Prefix::Mistake, _) => return operand,
        };
        state.expr(kind, span)
    })
    .boxed()
}

/// The negative of a positive number.
pub fn negated(literal: &Literal) -> Option<Literal> {
    match *literal {
        Literal::Int { value, suffix } if value > 0 => Some(Literal::Int { value: -value, suffix }),
        Literal::Float { value, suffix } if value > 0.0 => {
            Some(Literal::Float { value: -value, suffix })
        }
        _ => None,
    }
}

#[derive(Clone)]
enum Postfix {
    Call(List<ExprId>),
    Index(ExprId),
    Field(Ident),
    TupleField(u32),
    Method(Ident, List<TypeId>, List<ExprId>),
    Cast(TypeId),
    Propagate,
    Await,
    OpenRange,
}

/// A call, an index, or something after a dot.
fn access(rules: &Rules) -> Rule<Postfix> {
    let arguments = list(Kind::OpenParen, rules.expr.clone()).map(List::from).boxed();
    let index =
        enclosed(Kind::OpenBracket, rules.expr.clone(), "write one index, as in `grid[y][x]`");
    let tuple_field = read(|state, at| match state.literal(at)? {
        Literal::Int { value, suffix: None } => u32::try_from(value).ok().map(Postfix::TupleField),
        _ => None,
    });
    let dot_await = token(Kind::Await).build(|(), state, span| {
        state.report(
            span,
            "`await` goes before what it waits for",
            "write `await future`, not `future.await`",
        );
        Postfix::Await
    });
    let call =
        Expected { what: "`(`", hint: "only a method takes type arguments: `value.method::<T>()`" };
    let call = choice([
        arguments.clone().map(|args| (List::default(), args)).boxed(),
        turbofish(&rules.ty)
            .then(arguments.clone().or_report(call, |_, _| List::default()))
            .boxed(),
    ]);
    let member =
        name("write a field or a method after the dot").then(call.or_not()).map(|(name, call)| {
            match call {
                Some((generics, args)) => Postfix::Method(name, generics, args),
                None => Postfix::Field(name),
            }
        });
    choice([
        token(Kind::Dot).ignore_then(choice([tuple_field, dot_await, member.boxed()])).boxed(),
        arguments.map(Postfix::Call).boxed(),
        index.map(Postfix::Index).boxed(),
    ])
    .boxed()
}

fn postfix_level(power: Power, operator: Rule<Postfix>) -> Level {
    postfix(power as u16, operator, |base: ExprId, operator, matched: &mut Matched| {
        let span = span_of(matched);
        let state = matched.state();
        let kind = match operator {
            Postfix::Call(args) => ExprKind::Call { callee: base, args },
            Postfix::Index(index) => ExprKind::Index { base, index },
            Postfix::Field(name) => ExprKind::Field { base, name },
            Postfix::TupleField(index) => ExprKind::TupleField { base, index },
            Postfix::Method(method, generics, args) => {
                ExprKind::MethodCall { receiver: base, method, generics, args }
            }
            Postfix::Cast(ty) => ExprKind::Cast { value: base, ty },
            Postfix::Propagate => ExprKind::Propagate(base),
            Postfix::Await => ExprKind::Await(base),
            Postfix::OpenRange => ExprKind::Range { start: base, end: None, inclusive: false },
        };
        state.expr(kind, span.to(state.ast[base].span))
    })
    .boxed()
}

#[derive(Clone, Copy)]
enum Infix {
    Binary(BinaryOp),
    Assign(Option<BinaryOp>),
    Range { inclusive: bool },
}

impl Infix {
    fn power(self) -> Power {
        use BinaryOp::*;
        match self {
            Infix::Assign(_) => Power::Assign,
            Infix::Range { .. } => Power::Range,
            Infix::Binary(Or) => Power::Or,
            Infix::Binary(And) => Power::And,
            Infix::Binary(Eq | Ne | Lt | Le | Gt | Ge) => Power::Compare,
            Infix::Binary(BitOr) => Power::BitOr,
            Infix::Binary(BitXor) => Power::BitXor,
            Infix::Binary(BitAnd) => Power::BitAnd,
            Infix::Binary(Shl | Shr) => Power::Shift,
            Infix::Binary(Add | Sub) => Power::Sum,
            Infix::Binary(Mul | Div | Rem) => Power::Product,
        }
    }
}

/// The infix operator that starts at the token `at`, and how many tokens it takes.
fn infix_at(state: &State, at: usize) -> Option<(Infix, usize)> {
    use BinaryOp::*;
    use Infix::{Assign, Binary, Range};
    let joined = |offset: usize, kind| {
        state.kind(at + offset) == kind
            && state.token(at + offset - 1).touches(state.token(at + offset))
    };
    let single = match state.kind(at) {
        Kind::Gt if joined(1, Kind::Gt) && joined(2, Kind::Eq) => {
            return Some((Assign(Some(Shr)), 3));
        }
        Kind::Gt if joined(1, Kind::Gt) => return Some((Binary(Shr), 2)),
        Kind::Gt if joined(1, Kind::Eq) => return Some((Binary(Ge), 2)),
        Kind::Pipe if joined(1, Kind::Pipe) => return Some((Binary(Or), 2)),
        Kind::Pipe if joined(1, Kind::Eq) => return Some((Assign(Some(BitOr)), 2)),
        Kind::Plus => Binary(Add),
        Kind::Minus => Binary(Sub),
        Kind::Star => Binary(Mul),
        Kind::Slash => Binary(Div),
        Kind::Percent => Binary(Rem),
        Kind::Amp => Binary(BitAnd),
        Kind::Pipe => Binary(BitOr),
        Kind::Caret => Binary(BitXor),
        Kind::Shl => Binary(Shl),
        Kind::EqEq => Binary(Eq),
        Kind::BangEq => Binary(Ne),
        Kind::Lt => Binary(Lt),
        Kind::LtEq => Binary(Le),
        Kind::Gt => Binary(Gt),
        Kind::AmpAmp => Binary(And),
        Kind::Eq => Assign(None),
        Kind::PlusEq => Assign(Some(Add)),
        Kind::MinusEq => Assign(Some(Sub)),
        Kind::StarEq => Assign(Some(Mul)),
        Kind::SlashEq => Assign(Some(Div)),
        Kind::PercentEq => Assign(Some(Rem)),
        Kind::AmpEq => Assign(Some(BitAnd)),
        Kind::CaretEq => Assign(Some(BitXor)),
        Kind::ShlEq => Assign(Some(Shl)),
        Kind::DotDot => Range { inclusive: false },
        Kind::DotDotEq => Range { inclusive: true },
        _ => return None,
    };
    Some((single, 1))
}

fn infix_level(power: Power) -> Level {
    let leans_right = power == Power::Assign;
    let associativity: Associativity =
        if leans_right { right(power as u16) } else { left(power as u16) };
    let operator = step(move |input| {
        let at = position(input);
        let (operator, length) =
            infix_at(input.state(), at).filter(|(operator, _)| operator.power() == power)?;
        skip_to(input, at + length);
        if leans_right {
            descend(input);
        }
        Some((operator, input.state().span(at..at + length)))
    });
    infix(
        associativity,
        operator,
        move |left: ExprId, (operator, at), right, matched: &mut Matched| {
            let span = span_of(matched);
            let state = matched.state();
            if leans_right {
                state.ascend();
            }
            // An operand in parentheses starts later than the whole does.
            if state.ast[left].span.start == span.start {
                refuse_chain(state, left, power, at);
            }
            let kind = match operator {
                Infix::Binary(op) => ExprKind::Binary { op, left, right },
                Infix::Assign(op) => ExprKind::Assign { op, target: left, value: right },
                Infix::Range { inclusive } => {
                    ExprKind::Range { start: left, end: Some(right), inclusive }
                }
            };
            state.expr(kind, span.to(state.ast[left].span))
        },
    )
    .boxed()
}

/// Reports `a < b < c` and `a..b..c`, given the left operand of the second operator.
fn refuse_chain(state: &mut State, left: ExprId, power: Power, operator: Span) {
    let (message, hint) = match state.ast[left].kind {
        ExprKind::Binary { op, .. }
            if power == Power::Compare && Infix::Binary(op).power() == power =>
        {
            (
                "comparisons cannot be chained",
                "write `a < b && b < c`; type arguments in an expression need `::<T>`",
            )
        }
        ExprKind::Range { .. } if power == Power::Range => {
            ("ranges cannot be chained", "for a step, write `(a..b).step_by(n)`")
        }
        _ => return,
    };
    state.report(operator, message, hint);
    state.recovering = true;
}
