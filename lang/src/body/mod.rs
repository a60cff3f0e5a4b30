//! Checking one body: inference and elaboration in a single walk over its syntax.
//!
//! The walk builds a [`Draft`], which is a typed tree whose types may be undecided. What cannot be
//! done before they are decided is left as a deferred node or an obligation for `finish`. The
//! closures of a body share its inference, each with a draft of its own.
//!
//! Every expression is checked against an expected type, which is a new variable where nothing is
//! expected. As nothing converts implicitly, an expectation is always a requirement, and may be
//! pushed inward as early as is useful.

mod adapt;
mod assign;
mod assigned;
mod calls;
mod control;
mod coroutines;
mod derive;
mod draft;
mod exhaustive;
mod expr;
mod finish;
mod format;
mod functions;
mod operators;
mod paths;
mod patterns;
mod variables;

use coroj_parser::Span;
use coroj_parser::ast::{self, Name};

use adapt::Postponed;
pub use derive::Derived;
use draft::{Draft, Role};
use variables::Variables;

use crate::checker::Checker;
use crate::limits::with_stack;
use crate::signatures::Env;
use crate::tree::{CoroutineKind, ExprId};
use crate::types::{Class, Head, Type};

pub struct Body<'a> {
    cx: &'a mut Checker,
    env: Env,
    /// The function being built.
    draft: Draft,
    /// The functions around it, outermost first.
    enclosing: Vec<Draft>,
    /// The closures and `async` blocks that are complete, inner ones first.
    closures: Vec<Draft>,
    variables: Variables,
    postponed: Vec<Postponed>,
    /// The span of what is being checked, which new nodes get.
    at: Span,
    /// Whether the innermost expression, as far as it has been checked, never finishes.
    diverges: bool,
}

impl<'a> Body<'a> {
    fn new(cx: &'a mut Checker, env: Env, role: Role, name: String, span: Span) -> Body<'a> {
        Body {
            cx,
            env: Env { infers: true, ..env },
            draft: Draft::new(role, name, span),
            enclosing: Vec::new(),
            closures: Vec::new(),
            variables: Variables::default(),
            postponed: Vec::new(),
            at: span,
            diverges: false,
        }
    }

    fn check(&mut self, id: ast::ExprId, expected: Type) -> ExprId {
        if self.cx.reports.halted {
            return self.invalid();
        }
        self.at_span(self.cx.ast[id].span, |body| {
            let diverged = std::mem::take(&mut body.diverges);
            let expr = with_stack(|| body.expression(id, expected));
            body.diverges |= diverged;
            body.require(body.at, expected, body.ty(expr));
            body.cx.check_type_limits(body.at);
            expr
        })
    }

    fn infer(&mut self, id: ast::ExprId) -> ExprId {
        let expected = self.cx.types.fresh();
        self.check(id, expected)
    }

    /// Checks expressions that have no place, for the errors in them.
    fn check_strays(&mut self, ids: &[ast::ExprId]) -> ExprId {
        for &id in ids {
            self.check(id, Type::ERROR);
        }
        self.invalid()
    }

    fn at_span<R>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.at, span);
        let result = work(self);
        self.at = outer;
        result
    }

    /// Reports an error in what is being checked, and returns a stand-in for it.
    fn fail(&mut self, message: impl Into<String>, hint: impl Into<String>) -> ExprId {
        self.cx.error(self.at, message, hint);
        self.invalid()
    }

    fn text(&self, name: Name) -> &str {
        &self.cx.ast[name]
    }

    fn head(&mut self, ty: Type) -> Head {
        self.cx.types.head(ty)
    }

    fn show(&mut self, ty: Type) -> String {
        self.cx.show(ty)
    }

    fn written_type(&mut self, id: ast::TypeId) -> Type {
        self.cx.written_type(&self.env, id)
    }

    fn type_or_fresh(&mut self, id: Option<ast::TypeId>) -> Type {
        match id {
            Some(id) => self.written_type(id),
            None => self.cx.types.fresh(),
        }
    }

    /// The name of the prelude's struct or enum that `ty` is an instance of.
    fn library_name(&mut self, ty: Type) -> Option<&str> {
        let head = self.head(ty);
        self.cx.prelude_name(head)
    }

    /// The head of the type of `expr`, which must be known by now. A number is decided here.
    fn known_head(&mut self, expr: ExprId) -> Head {
        let ty = self.ty(expr);
        if self.is_unknown(ty) {
            let hint = "write the type where the variable is declared, as in `|x: int|` or \
                        `let xs: List<int> = []`";
            self.cx.error(self.span(expr), "the type of this must be known here", hint);
            self.cx.types.unify(ty, Type::ERROR);
        } else if self.cx.types.class(ty).is_some() {
            self.cx.types.settle_numbers(ty);
        }
        self.head(ty)
    }

    /// The arguments of `expected`, if it has this head and this many; otherwise new variables.
    fn expected_args(&mut self, expected: Type, head: Head, arity: usize) -> Vec<Type> {
        let args = self.cx.types.args(expected);
        match self.head(expected) {
            found if found == head && args.len() == arity => args.to_vec(),
            Head::Error => vec![Type::ERROR; arity],
            _ => self.cx.types.fresh_list(arity),
        }
    }

    /// Requires that `found`, the type of what is at `span`, is `expected`.
    fn require(&mut self, span: Span, expected: Type, found: Type) -> bool {
        if self.cx.types.unify(expected, found) {
            return true;
        }
        let (wanted, got) = (self.show(expected), self.show(found));
        if self.cx.types.is_open(expected) || self.cx.types.is_open(found) {
            self.cx.error(
                span,
                "this needs a type that contains itself",
                "declare a recursive struct or enum",
            );
        } else {
            let hint = self.conversion_hint(expected, found);
            self.cx.error(span, format!("expected `{wanted}`, found `{got}`"), hint);
        }
        // What this should have decided would otherwise be reported as unknown.
        for ty in [expected, found] {
            if !self.cx.types.class(ty).is_some_and(Class::is_number) {
                self.cx.types.unify(ty, Type::ERROR);
            }
        }
        false
    }

    /// What to write to make a `found` into an `expected`.
    fn conversion_hint(&mut self, expected: Type, found: Type) -> String {
        let wanted = self.show(expected);
        let is_number =
            |body: &mut Self, ty| body.head(ty).is_number() || body.cx.types.class(ty).is_some();
        let wraps = |body: &mut Self, outer, inner| {
            let content = body.cx.types.args(outer).first().copied();
            content.is_some_and(|content| body.cx.types.could_unify(content, inner))
        };
        let hint = match (self.head(expected), self.head(found)) {
            (_, Head::Coroutine(CoroutineKind::Future)) if !wanted.starts_with("Future") => {
                "write `await` before it"
            }
            _ if self.cx.is_unit(expected) => {
                "end the statement with `;`, or declare the result's type with `->`"
            }
            _ if self.cx.is_unit(found) => {
                "this has no value; the last expression of a block needs no `;`"
            }
            _ if wanted.starts_with('f')
                && is_number(self, expected)
                && self.cx.types.class(found) == Some(Class::Integer) =>
            {
                return format!(
                    "an integer is never a float: write a literal as `1.0`, or convert with `as {wanted}`"
                );
            }
            _ if is_number(self, expected) && is_number(self, found) => {
                return format!("convert it with `as {wanted}`");
            }
            _ if self.library_name(expected) == Some("Option") && wraps(self, expected, found) => {
                "wrap it in `Some(...)`"
            }
            _ if self.library_name(expected) == Some("Result") && wraps(self, expected, found) => {
                "wrap it in `Ok(...)`"
            }
            _ if matches!(self.library_name(found), Some("Option" | "Result"))
                && wraps(self, found, expected) =>
            {
                "take the value out with `match`, `?` or `unwrap()`"
            }
            (Head::Coroutine(CoroutineKind::Future), Head::Task) => {
                "make a future of it with `async { await task }`"
            }
            (Head::Str, _) => "convert it with `to_string()`",
            (Head::Bool, _) => "write a comparison, such as `x != 0`",
            (Head::Char, Head::Str) => "a `char` is written in single quotes",
            (Head::Int(_), Head::Str) => "convert it with `parse_int()`",
            (Head::Float(_), Head::Str) => "convert it with `parse_float()`",
            (Head::List, Head::Coroutine(_)) => "gather the items with `collect()`",
            (Head::List, Head::Array(_)) => "copy the items with `iter().collect()`",
            (Head::Array(_), Head::List) => {
                "give the variable that holds the literal an array type"
            }
            (Head::Coroutine(CoroutineKind::Gen), Head::List | Head::Array(_)) => {
                "call `iter()` on it"
            }
            _ => {
                return format!(
                    "write a value of type `{wanted}` here, or change the type that is expected"
                );
            }
        };
        hint.into()
    }
}
