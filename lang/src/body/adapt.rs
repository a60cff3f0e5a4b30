//! Turning what `await` takes into a future, and what `for` takes into a generator.
//!
//! Unlike a receiver, such an operand may get its type from a later use. Its adapter is therefore
//! a deferred node, and the adapter's type is tied to the operand's as soon as that is known.

use coroj_parser::Span;

use super::Body;
use super::calls::Callee;
use super::finish::Deferred;
use crate::tree::CoroutineKind::{self, Future, Gen, Stream};
use crate::tree::ExprId;
use crate::types::{Head, Type};

/// An adapter whose operand had no type yet.
#[derive(Clone, Copy)]
pub struct Postponed {
    span: Span,
    operand: Type,
    kind: CoroutineKind,
    adapted: Type,
}

impl Body<'_> {
    /// `operand` as a coroutine of `kind`, which is `Future` or `Gen`.
    pub(super) fn adapt(&mut self, operand: ExprId, kind: CoroutineKind) -> ExprId {
        let (span, ty) = (self.span(operand), self.ty(operand));
        if !self.cx.types.is_open(ty) {
            return self.adapt_known(operand, kind);
        }
        let parts = self.cx.types.fresh_list(3);
        let adapted = match kind {
            Future => self.cx.types.future(parts[0]),
            _ => self.cx.types.make(Head::Coroutine(kind), &parts),
        };
        self.postponed.push(Postponed { span, operand: ty, kind, adapted });
        self.defer(Deferred::Adapter(operand, kind), adapted)
    }

    pub(super) fn adapt_known(&mut self, operand: ExprId, kind: CoroutineKind) -> ExprId {
        let ty = self.ty(operand);
        let head = self.head(ty);
        match (kind, head, self.library_name(ty)) {
            _ if head == Head::Coroutine(kind) || head == Head::Error => operand,
            (Future, Head::Task, _) => self.library_call("__await_task", &[operand]),
            (Gen, Head::List, _) | (Gen, _, Some("Map")) => {
                self.at_span(self.span(operand), |body| body.library_method(operand, "iter", &[]))
            }
            (Gen, Head::Array(_), _) => {
                let generator = self.adapted_type(ty, Gen);
                self.apply(&Callee::ArrayIter(ty), vec![operand], generator)
            }
            _ => self.cannot_adapt(self.span(operand), ty, kind),
        }
    }

    fn cannot_adapt(&mut self, span: Span, ty: Type, kind: CoroutineKind) -> ExprId {
        let hint = match (kind, self.head(ty), self.library_name(ty)) {
            (Future, Head::Coroutine(Stream), _) => "write `await stream.next()`, or `for await`",
            (Future, ..) => "only futures and tasks can; remove the `await`",
            (_, Head::Coroutine(Stream), _) | (_, _, Some("Channel")) => {
                "read it with `for await`, in an `async` function"
            }
            (_, Head::Coroutine(Future), _) => "write `await` before it",
            (_, Head::Str, _) => "call `chars()`, `bytes()` or `lines()` on it",
            (_, Head::Int(_) | Head::Var(_), _) => "write a range, such as `0..n`",
            _ => "give a generator, a list, an array or a map",
        };
        let fault = if kind == Future { "cannot be awaited" } else { "cannot be iterated over" };
        let message = format!("`{}` {fault}", self.show(ty));
        self.cx.error(span, message, hint);
        self.invalid()
    }

    /// Requires `source` to be something that `for` takes, with items of type `item`. False if it
    /// is already known not to be.
    pub(super) fn require_items(&mut self, [source, item]: [Type; 2]) -> bool {
        let returns = self.cx.types.fresh();
        let adapted = self.cx.types.make(Head::Coroutine(Gen), &[item, Type::UNIT, returns]);
        if self.cx.types.is_open(source) {
            self.postponed.push(Postponed { span: self.at, operand: source, kind: Gen, adapted });
            return true;
        }
        let found = self.adapted_type(source, Gen);
        if found != Type::ERROR {
            let [found_item, takes, _] = self.parts(found);
            let fits = self.cx.types.could_unify(adapted, found);
            self.require(self.at, item, found_item);
            self.require_no_input(self.at, source, takes, "this method");
            return fits;
        }
        if self.head(source) != Head::Error {
            self.cannot_adapt(self.at, source, Gen);
        }
        false
    }

    /// The type of what [`Self::adapt_known`] makes of an operand of type `ty`.
    pub(super) fn adapted_type(&mut self, ty: Type, kind: CoroutineKind) -> Type {
        let (head, args) = (self.head(ty), self.cx.types.args(ty));
        let item = match (kind, head, self.library_name(ty)) {
            _ if head == Head::Coroutine(kind) => return ty,
            (Future, Head::Task, _) => return self.cx.types.future(args[0]),
            (Gen, Head::List | Head::Array(_), _) => args[0],
            (Gen, _, Some("Map")) => self.cx.types.make(Head::Tuple, &args),
            _ => return Type::ERROR,
        };
        self.cx.types.make(Head::Coroutine(Gen), &[item, Type::UNIT, Type::UNIT])
    }

    /// Whether `ty` is open, even after the postponed adapters have had their say.
    pub(super) fn is_unknown(&mut self, ty: Type) -> bool {
        if self.cx.types.is_open(ty) {
            self.resume_postponed();
        }
        self.cx.types.is_open(ty)
    }

    /// Gives their types to the adapters whose operands now have one, which may decide others.
    fn resume_postponed(&mut self) {
        let mut waiting = usize::MAX;
        while self.postponed.len() < waiting {
            waiting = self.postponed.len();
            for adapter in std::mem::take(&mut self.postponed) {
                if self.cx.types.is_open(adapter.operand) {
                    self.postponed.push(adapter);
                } else {
                    let found = self.adapted_type(adapter.operand, adapter.kind);
                    self.require(adapter.span, adapter.adapted, found);
                }
            }
        }
    }

    /// An operand that nothing has decided is taken to need no adapter.
    pub(super) fn decide_postponed(&mut self) {
        self.resume_postponed();
        for adapter in std::mem::take(&mut self.postponed) {
            let found = match self.head(adapter.operand) {
                Head::Var(_) => adapter.operand,
                _ => self.adapted_type(adapter.operand, adapter.kind),
            };
            self.require(adapter.span, adapter.adapted, found);
        }
    }
}
