//! Types, and the paths that types, expressions and patterns share.

use chumsky::prelude::*;

use super::combinators::*;
use super::state::{Expected, path_of};
use crate::ast::{ExprId, Ident, List, Path, Segment, TypeId, TypeKind};
use crate::token::Kind;

const TYPE: Expected = Expected {
    what: "a type",
    hint: "write a type such as `int`, `str`, `List<int>` or `(int, bool)`",
};

pub fn ty(expr: Rule<ExprId>) -> Rule<TypeId> {
    recursive(|ty| {
        let ty = ty.boxed();
        let arguments =
            token(Kind::PathSeparator).or_not().ignore_then(generic_arguments(&ty)).boxed();
        let length =
            expect(Kind::Semicolon, "write `[T; N]` for an array, or `List<T>` for a list")
                .ignore_then(expr);
        let array = enclosed(Kind::OpenBracket, ty.clone().then(length).boxed(), "write `[T; N]`");
        let parameters = list(Kind::OpenParen, ty.clone())
            .or_report(Expected { what: "`(`", hint: "write `fn(A, B) -> R`" }, |_, _| Vec::new());
        let function = token(Kind::Fn).ignore_then(parameters).then(returns(&ty));
        let simple = choice([
            path_with(ident(Kind::Name), arguments).map(TypeKind::Path).boxed(),
            array.map(|(element, length)| TypeKind::Array { element, length }).boxed(),
            function
                .map(|(params, returns)| TypeKind::Function { params: params.into(), returns })
                .boxed(),
            token(Kind::Underscore).to(TypeKind::Infer).boxed(),
            token(Kind::Bang).to(TypeKind::Never).boxed(),
        ])
        .build(|kind, state, span| state.ty(kind, span));
        let tuple = tuple_or_single(ty.clone()).build(|tuple, state, span| {
            tuple
                .map_or_else(|single| single, |types| state.ty(TypeKind::Tuple(types.into()), span))
        });
        choice([simple, tuple, borrow().ignore_then(ty.deeper()).boxed()])
            .or_report(TYPE, |state, span| state.ty(TypeKind::Error, span))
    })
    .boxed()
}

/// The type after `as`. It takes no arguments, so that `n as int < 3` is a comparison.
pub fn cast_target(ty: &Rule<TypeId>) -> Rule<TypeId> {
    let named =
        ident(Kind::Name).build(|name, state, span| state.ty(TypeKind::Path(path_of(name)), span));
    choice([named, ty.clone()]).boxed()
}

/// An optional `-> T`.
pub fn returns(ty: &Rule<TypeId>) -> Rule<Option<TypeId>> {
    token(Kind::Arrow).ignore_then(ty.clone().deeper()).or_not().boxed()
}

/// An optional `: T`.
pub fn annotation(ty: &Rule<TypeId>) -> Rule<Option<TypeId>> {
    token(Kind::Colon).ignore_then(ty.clone()).or_not().boxed()
}

/// `::<A, B>`
pub fn turbofish(ty: &Rule<TypeId>) -> Rule<List<TypeId>> {
    token(Kind::PathSeparator).ignore_then(generic_arguments(ty)).boxed()
}

/// A path in an expression or a pattern, where `<` alone would be a comparison.
pub fn value_path(ty: &Rule<TypeId>) -> Rule<Path> {
    path_with(choice([ident(Kind::Name), ident(Kind::SelfValue)]).boxed(), turbofish(ty))
}

/// Rust's `&`, `&mut` or `&'a`, which is reported and otherwise ignored.
pub fn borrow() -> Rule<()> {
    step(|input| {
        let start = position(input);
        (eat(input, Kind::Amp) || eat(input, Kind::AmpAmp)).then_some(())?;
        eat(input, Kind::Label);
        eat(input, Kind::Mut);
        let end = position(input);
        let state = input.state();
        let hint = "remove this: lists, maps and structs with a `mut` field are shared already";
        state.report(state.span(start..end), "Coro has no references", hint);
        Some(())
    })
}

fn generic_arguments(ty: &Rule<TypeId>) -> Rule<List<TypeId>> {
    fenced(Kind::Lt, ty.clone(), Kind::Gt, "write type arguments as in `Map<str, int>`")
        .map(List::from)
        .boxed()
}

fn path_with(first: Rule<Ident>, arguments: Rule<List<TypeId>>) -> Rule<Path> {
    let segment = |name: Rule<_>| {
        name.then(arguments.clone().or_not())
            .map(|(ident, generics)| Segment { ident, generics: generics.unwrap_or_default() })
    };
    let later =
        token(Kind::PathSeparator).ignore_then(segment(name("write a path as in `Shape::Circle`")));
    segment(first).then(later.repeated().collect::<Vec<_>>()).build(|(first, later), _, span| {
        Path { segments: [first].into_iter().chain(later).collect(), span }
    })
}
