//! Suspending, and consuming coroutines: `yield`, `await`, `for` and `with`.

use coroj_parser::Span;
use coroj_parser::ast::{self, Ident, PatternId};

use super::Body;

use super::control::Test;
use super::draft::{Node, Role};
use super::exhaustive::Site;
use super::finish::{Deferred, Obligation};
use crate::tree::CoroutineKind::{self, Future, Gen, Stream};
use crate::tree::{ExprId, ExprKind, PatKind};
use crate::types::{Head, Type};

/// The position of `Some` in `Option`.
const SOME: u32 = 1;

/// What a coroutine yields, takes and returns.
type Parts = [Type; 3];

impl Body<'_> {
    /// The parts of a coroutine type; errors, for any other type.
    pub(super) fn parts(&mut self, ty: Type) -> Parts {
        match (self.head(ty), &*self.cx.types.args(ty)) {
            (Head::Coroutine(_), &[yields, takes, returns]) => [yields, takes, returns],
            _ => [Type::ERROR; 3],
        }
    }

    /// The type of the coroutine being built, if it is of kind `plain` or a stream and may
    /// suspend here. Otherwise reports `keyword`.
    fn suspending(&mut self, keyword: &str, plain: CoroutineKind) -> Type {
        let coroutine = self.draft.coroutine.unwrap_or(Type::UNIT);
        let fits = [Head::Coroutine(plain), Head::Coroutine(Stream), Head::Error]
            .contains(&self.head(coroutine));
        let (place, hint) = match (self.draft.role, plain) {
            _ if self.draft.defer_floor.is_some() => {
                ("in a `defer`", "a `defer` cannot suspend; do this before the block ends")
            }
            _ if fits => return coroutine,
            (Role::Closure, Future) => {
                ("in a closure", "make the closure's body an `async { ... }` block")
            }
            (Role::Closure, _) => {
                ("in a closure", "use a `for` loop, or a function declared with `yields`")
            }
            (Role::Function, Future) => {
                ("in a function that is not `async`", "declare the function with `async fn`")
            }
            (Role::Function, _) => (
                "in a function without `yields`",
                "declare what the function yields, as in `fn f() yields int`",
            ),
            (_, Future) => ("in a constant", "use a top-level `let`"),
            _ => ("outside a generator", "move this into a function declared with `yields`"),
        };
        self.cx.error(self.at, format!("`{keyword}` cannot be used {place}"), hint);
        Type::ERROR
    }

    pub(super) fn yield_item(&mut self, value: Option<ast::ExprId>) -> ExprId {
        let coroutine = self.suspending("yield", Gen);
        let [yields, takes, _] = self.parts(coroutine);
        let value = match value {
            Some(value) => self.check(value, yields),
            None => {
                self.require(self.at, yields, Type::UNIT);
                self.unit()
            }
        };
        self.emit(ExprKind::Yield(value), takes)
    }

    pub(super) fn yield_from(&mut self, source: ast::ExprId) -> ExprId {
        let coroutine = self.suspending("yield", Gen);
        let [yields, takes, _] = self.parts(coroutine);
        // A literal's items are checked one by one, so that they can be arrays.
        let mut source = if matches!(self.cx.ast[source].kind, ast::ExprKind::List(_)) {
            let list = self.cx.types.make(Head::List, &[yields]);
            self.check(source, list)
        } else {
            self.infer(source)
        };
        if self.head(self.ty(source)) != Head::Coroutine(Stream)
            || self.head(coroutine) == Head::Coroutine(Gen)
        {
            source = self.adapt(source, Gen);
        }
        let [item, delegate_takes, result] = self.parts(self.ty(source));
        self.require(self.span(source), yields, item);
        self.oblige(Obligation::Delegate { takes, delegate_takes });
        self.emit(ExprKind::YieldFrom(source), result)
    }

    pub(super) fn check_delegate(&mut self, takes: Type, delegate_takes: Type) {
        if !self.cx.types.unify(delegate_takes, takes)
            && !self.cx.types.unify(delegate_takes, Type::UNIT)
        {
            let (own, other) = (self.show(takes), self.show(delegate_takes));
            let message = format!(
                "a generator that takes `{own}` cannot delegate to one that takes `{other}`"
            );
            self.cx.error(self.at, message, format!("declare this one with `takes {other}`"));
        }
    }

    pub(super) fn unsuitable(&mut self, value: ExprId, fault: &str, hint: &str) -> ExprId {
        if self.head(self.ty(value)) != Head::Error {
            let message = format!("`{}` {fault}", self.show(self.ty(value)));
            self.cx.error(self.span(value), message, hint);
        }
        self.invalid()
    }

    /// What the generator `source` yields to `consumer`, which sends it nothing.
    fn item_type(&mut self, source: ExprId, consumer: &str) -> Type {
        let [item, takes, _] = self.parts(self.ty(source));
        self.require_no_input(self.span(source), self.ty(source), takes, &format!("`{consumer}`"));
        item
    }

    pub(super) fn require_no_input(
        &mut self,
        span: Span,
        source: Type,
        takes: Type,
        consumer: &str,
    ) {
        if !self.cx.types.unify(takes, Type::UNIT) {
            let message =
                format!("`{}` takes values, which {consumer} does not send", self.show(source));
            self.cx.error(span, message, "drive it with `next()` and `send(value)`");
        }
    }

    pub(super) fn for_loop(
        &mut self,
        name: Option<Ident>,
        pattern: PatternId,
        source: ast::ExprId,
        code: ast::ExprId,
    ) -> ExprId {
        let source = self.infer(source);
        let source = self.adapt(source, Gen);
        let item = self.item_type(source, "for");
        self.round(name, |this, label| {
            let pat = this.bind_irrefutable(pattern, item, Site::Other);
            let body = this.check(code, Type::UNIT);
            this.emit(ExprKind::For { label, pat, source, body }, Type::UNIT)
        })
    }

    pub(super) fn for_await(
        &mut self,
        name: Option<Ident>,
        pattern: PatternId,
        source: ast::ExprId,
        code: ast::ExprId,
    ) -> ExprId {
        self.suspending("for await", Future);
        let source = self.infer(source);
        let (head, ty) = (self.known_head(source), self.ty(source));
        let (hold, local) = self.hold("source", source);
        let receiver = self.read(local);
        let step = match head {
            Head::Coroutine(Stream) => self.library_method(receiver, "next", &[]),
            _ if self.library_name(ty) == Some("Channel") => {
                self.library_method(receiver, "recv", &[])
            }
            _ => {
                self.unsuitable(source, "is not a stream or a channel", "use `for` without `await`")
            }
        };
        let step = self.await_value(step);
        let item = self.cx.types.args(self.ty(step)).first().copied().unwrap_or(Type::ERROR);
        let rounds = self.round(name, |body, label| {
            let fields = vec![(0, body.bind_irrefutable(pattern, item, Site::Other))];
            let pat = body.new_pat(PatKind::Construct { variant: SOME, fields }, body.ty(step));
            let code = body.check(code, Type::UNIT);
            body.loop_while(label, &[Test::Let(pat, step)], code)
        });
        self.block(vec![hold], Some(rounds))
    }

    pub(super) fn with(
        &mut self,
        pattern: PatternId,
        source: ast::ExprId,
        code: ast::ExprId,
        expected: Type,
    ) -> ExprId {
        let mut source = self.infer(source);
        let parts = self.cx.types.fresh_list(3);
        let generator = self.cx.types.make(Head::Coroutine(Gen), &parts);
        if !self.cx.types.unify(self.ty(source), generator) {
            source = self.unsuitable(
                source,
                "is not a generator",
                "`with` needs a generator that yields once",
            );
        }
        let item = self.item_type(source, "with");
        let (pat, body) = self.scoped(|body| {
            (body.bind_irrefutable(pattern, item, Site::Other), body.check(code, expected))
        });
        self.emit(ExprKind::With { pat, source, body }, expected)
    }

    pub(super) fn written_await(&mut self, value: ast::ExprId) -> ExprId {
        self.suspending("await", Future);
        let value = self.infer(value);
        self.await_value(value)
    }

    pub(super) fn await_value(&mut self, value: ExprId) -> ExprId {
        let future = self.adapt(value, Future);
        let [_, _, result] = self.parts(self.ty(future));
        self.emit(ExprKind::Await(future), result)
    }

    /// Reports a statement whose value is a coroutine that it has just made.
    pub(super) fn check_discard(&mut self, value: ExprId) {
        let (kind, hint) = match self.head(self.ty(value)) {
            Head::Coroutine(Future) => ("future", "write `await` before it, or pass it to `spawn`"),
            Head::Coroutine(Stream) => {
                ("stream", "read it with `for await`, or keep it in a variable")
            }
            Head::Coroutine(Gen) => {
                ("generator", "run it with `for` or `yield from`, or keep it in a variable")
            }
            _ => return,
        };
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            let is_made = match &self.draft.expr(value).node {
                // A generic result, as of `xs.remove(0)`, is one that existed already.
                &Node::Deferred(Deferred::Call(def, ..)) => {
                    let declared = self.cx.signature(def).result;
                    matches!(self.head(declared), Head::Coroutine(_))
                }
                Node::Deferred(Deferred::Closure(..)) | Node::Ready(ExprKind::CallValue(..)) => {
                    true
                }
                Node::Deferred(_) => false,
                Node::Ready(kind) => {
                    match kind {
                        ExprKind::Block { tail, .. } => pending.extend(tail),
                        ExprKind::If { then, otherwise, .. }
                        | ExprKind::IfLet { then, otherwise, .. } => {
                            pending.extend(otherwise.iter().chain([then]));
                        }
                        ExprKind::Match(_, arms) => pending.extend(arms.iter().map(|arm| arm.body)),
                        ExprKind::Try { body, handler, .. } => pending.extend([body, handler]),
                        ExprKind::With { body, .. } => pending.push(*body),
                        _ => {}
                    }
                    false
                }
            };
            if is_made {
                self.cx.error(
                    self.span(value),
                    format!("this makes a {kind} and discards it, so it never runs"),
                    hint,
                );
            }
        }
    }
}
