//! Items: functions, types, `impl`, `const` and `use`.

use chumsky::prelude::*;

use super::Rules;
use super::combinators::*;
use super::pattern::binding;
use super::state::{Expected, path_of};
use super::stmt::{semicolon, sequence};
use super::types::{borrow, returns};
use crate::ast::{
    Const, Enum, Field, Fields, Function, Ident, Impl, Item, ItemId, ItemKind, List, Param, Struct,
    TypeKind, Variant,
};
use crate::token::Kind;

pub fn item(rules: &Rules) -> Rule<ItemId> {
    let member = add_item(choice([function(rules), constant(rules)]).boxed());
    let module = token(Kind::Use)
        .ignore_then(name("write `use geometry;` to load `geometry.coro`"))
        .then_ignore(semicolon())
        .map(ItemKind::Use);
    let other = choice([
        structure(rules),
        enumeration(rules),
        implementation(rules, &member),
        module.boxed(),
    ]);
    choice([member, add_item(other.boxed())]).boxed()
}

fn add_item(kind: Rule<ItemKind>) -> Rule<ItemId> {
    kind.build(|kind, state, span| state.ast.items.push(Item { kind, span }))
}

/// An optional `<T, U>`.
fn generics() -> Rule<List<Ident>> {
    let hint = "write type parameters as `<T, U>`; they have no bounds or lifetimes";
    let bound = step(move |input| {
        let at = position(input);
        (peek(input) == Kind::Colon).then_some(())?;
        let state = input.state();
        state.report(
            state.token(at).span,
            "type parameters have no bounds",
            "remove the bound: the body is checked for each type it is used with",
        );
        let end = state.find(at, |token| {
            matches!(token.kind, Kind::Comma | Kind::Gt | Kind::OpenBrace | Kind::Semicolon)
        });
        skip_to(input, end);
        Some(())
    });
    fenced(Kind::Lt, name(hint).then_ignore(bound.or_not()).boxed(), Kind::Gt, hint)
        .or_not()
        .map(|names| names.map(List::from).unwrap_or_default())
        .boxed()
}

fn function(rules: &Rules) -> Rule<ItemKind> {
    let hint = "write `fn name(a: int, b: str) -> int { ... }`";
    let params = list(Kind::OpenParen, parameter(rules))
        .or_report(Expected { what: "`(`", hint }, |_, _| Vec::new());
    let coroutine = word("yields")
        .ignore_then(rules.ty.clone())
        .then(word("takes").ignore_then(rules.ty.clone()).or_not())
        .or_not();
    let body =
        choice([token(Kind::Semicolon).to(None).boxed(), rules.body.clone().map(Some).boxed()]);
    let header =
        flag(Kind::Async).then_ignore(token(Kind::Fn)).then(name(hint)).then(generics()).boxed();
    let signature = params.then(coroutine).then(returns(&rules.ty)).boxed();
    header
        .then(signature)
        .then(body)
        .map(|((((is_async, name), generics), ((params, coroutine), returns)), body)| {
            ItemKind::Function(Function {
                name,
                is_async,
                generics,
                has_self: params.first().is_some_and(|&(_, is_self)| is_self),
                params: params.into_iter().map(|(param, _)| param).collect(),
                yields: coroutine.map(|(yields, _)| yields),
                takes: coroutine.and_then(|(_, takes)| takes),
                returns,
                body,
            })
        })
        .boxed()
}

/// A parameter, and whether it is `self`.
fn parameter(rules: &Rules) -> Rule<(Param, bool)> {
    let is_receiver = when(|state, at| {
        let name = state.find(at, |token| !matches!(token.kind, Kind::Amp | Kind::Mut));
        state.kind(at - 1) == Kind::OpenParen && state.kind(name) == Kind::SelfValue
    });
    let receiver = is_receiver
        .ignore_then(borrow().repeated())
        .ignore_then(flag(Kind::Mut))
        .then(ident(Kind::SelfValue))
        .build(|(mutable, name), state, span| {
            let pattern = state.pattern(binding(name, mutable), span);
            let self_type = path_of(state.implied("Self", span));
            (Param { pattern, ty: state.ty(TypeKind::Path(self_type), span) }, true)
        });
    let typed = rules
        .single_pattern
        .clone()
        .then_ignore(expect(Kind::Colon, "give the parameter a type, as in `count: int`"))
        .then(rules.ty.clone())
        .map(|(pattern, ty)| (Param { pattern, ty }, false));
    choice([receiver, typed.boxed()]).boxed()
}

fn named_fields(rules: &Rules) -> Rule<Fields> {
    let hint = "write a field as `name: Type` or `mut name: Type`";
    let field = flag(Kind::Mut)
        .then(name(hint))
        .then_ignore(expect(Kind::Colon, hint))
        .then(rules.ty.clone())
        .map(|((mutable, name), ty)| Field { name, mutable, ty });
    list(Kind::OpenBrace, field.boxed()).map(|fields| Fields::Named(fields.into())).boxed()
}

fn tuple_fields(rules: &Rules) -> Rule<Fields> {
    list(Kind::OpenParen, rules.ty.clone()).map(|types| Fields::Tuple(types.into())).boxed()
}

fn structure(rules: &Rules) -> Rule<ItemKind> {
    let hint = "write `struct Point { x: float, y: float }`";
    let fields = choice([
        named_fields(rules),
        tuple_fields(rules).then_ignore(semicolon()).boxed(),
        token(Kind::Semicolon).to(Fields::Unit).boxed(),
    ])
    .or_report(Expected { what: "`{`", hint }, |_, _| Fields::Unit);
    token(Kind::Struct)
        .ignore_then(name(hint))
        .then(generics())
        .then(fields)
        .map(|((name, generics), fields)| ItemKind::Struct(Struct { name, generics, fields }))
        .boxed()
}

fn enumeration(rules: &Rules) -> Rule<ItemKind> {
    let hint = "write `enum Shape { Empty, Circle(float), Square { side: float } }`";
    let variant = name(hint)
        .then(choice([tuple_fields(rules), named_fields(rules)]).or_not())
        .map(|(name, fields)| Variant { name, fields: fields.unwrap_or(Fields::Unit) });
    let variants = list(Kind::OpenBrace, variant.boxed())
        .or_report(Expected { what: "`{`", hint }, |_, _| Vec::new());
    token(Kind::Enum)
        .ignore_then(name(hint))
        .then(generics())
        .then(variants)
        .map(|((name, generics), variants)| {
            ItemKind::Enum(Enum { name, generics, variants: variants.into() })
        })
        .boxed()
}

fn implementation(rules: &Rules, member: &Rule<ItemId>) -> Rule<ItemKind> {
    let hint = "write `impl Point { fn length(self) -> float { ... } }`; there are no traits";
    let member = member.clone().map(Some).or_report(
        Expected {
            what: "`fn` or `const`",
            hint: "an `impl` holds functions and constants; fields go in the `struct`",
        },
        |_, _| None,
    );
    let members = enclosed(Kind::OpenBrace, sequence(member), hint)
        .or_report(Expected { what: "`{`", hint }, |_, _| Vec::new());
    token(Kind::Impl)
        .ignore_then(generics())
        .then(rules.ty.clone())
        .then(members)
        .map(|((generics, target), members)| {
            ItemKind::Impl(Impl {
                generics,
                target,
                items: members.into_iter().flatten().collect(),
            })
        })
        .boxed()
}

fn constant(rules: &Rules) -> Rule<ItemKind> {
    let hint = "write `const LIMIT: int = 10;`, or use `let` to have the type inferred";
    token(Kind::Const)
        .ignore_then(name(hint))
        .then_ignore(expect(Kind::Colon, hint))
        .then(rules.ty.clone())
        .then_ignore(expect(Kind::Eq, hint))
        .then(rules.expr.clone())
        .then_ignore(semicolon())
        .map(|((name, ty), value)| ItemKind::Const(Const { name, ty, value }))
        .boxed()
}
