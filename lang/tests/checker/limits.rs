//! Large programs check on a small stack, and those beyond a limit are refused with one error.

use coroj_lang::limits::MAX_INSTANCE_DEPTH;

use crate::{accept, reject};

const LONG: usize = 5000;

fn repeated(count: usize, part: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|index| part(index, index + 1)).collect()
}

#[track_caller]
fn refused(source: &str, reason: &str) {
    let errors = reject(source);
    let messages: Vec<&str> = errors.lines().filter(|line| !line.starts_with(' ')).collect();
    assert!(messages.len() == 1 && messages[0].contains(reason), "{errors}");
}

#[test]
fn long_chains_do_not_overflow_the_stack() {
    accept(&format!("print(1{});", " + 1".repeat(LONG)));
    accept(&format!("print(1{});", ".abs()".repeat(LONG)));
    accept(&format!("let x; {} {{ x = 0; }}", "if true { x = 1; } else ".repeat(LONG)));
    let constants = repeated(LONG, |this, next| format!("const C{this}: int = C{next} + 1;"));
    accept(&format!("{constants} const C{LONG}: int = 0;"));
    let structs = repeated(LONG, |this, next| format!("struct S{this}(S{next});"));
    accept(&format!("{structs} struct S{LONG}; fn show(s: S0) {{ print(s); }}"));
}

#[test]
fn a_match_may_list_every_value() {
    let arms = repeated(1 << 16, |value, _| format!("{value} => 0,"));
    accept(&format!("fn f(n: u16) -> int {{ match n {{ {arms} }} }}"));
}

#[test]
fn ever_larger_types_are_refused() {
    let doubling = repeated(60, |this, next| format!("let a{next} = (a{this}, a{this});"));
    for source in [
        "fn f<T>(x: T) { f([x]); f(Some(x)); } f(1);",
        "fn f<T>(x: T) { f((x, x)); } f(1);",
        "enum Nest<T> { Leaf(T), Deep(Nest<List<T>>) } let n = Nest::Leaf(1);",
        &format!("let a0 = 1; {doubling}"),
    ] {
        refused(source, "parts or nests more than");
    }
}

#[test]
fn too_many_instances_are_refused() {
    let depth = MAX_INSTANCE_DEPTH as usize;
    let chain = repeated(depth, |this, next| format!("fn f{this}<T>(x: T) {{ f{next}(x); }}"));
    refused(&format!("{chain} fn f{depth}<T>(x: T) {{}} f0(1);"), "instantiated more than");
    let calls = repeated(20, |this, next| {
        format!("fn f{this}<T>(x: T) {{ f{next}([x]); f{next}((x,)); }}")
    });
    refused(&format!("{calls} fn f20<T>(x: T) {{}} f0(1);"), "instances of generic functions");
    let types =
        repeated(20, |this, next| format!("struct S{this}<T>(S{next}<List<T>>, S{next}<(T,)>);"));
    refused(&format!("{types} struct S20<T>; fn f(s: S0<int>) {{}}"), "instances of generic types");
}

#[test]
fn a_match_that_is_too_hard_to_prove_is_refused() {
    // Each arm names two pigeons in one hole, or a pigeon in none; together they are exhaustive.
    let (pigeons, holes) = (11, 10);
    let arm = |value: &str, is_set: &dyn Fn(usize, usize) -> bool| {
        let cell = |at, _| format!("{},", if is_set(at / holes, at % holes) { value } else { "_" });
        format!("({}) => {{}}", repeated(pigeons * holes, cell))
    };
    let homeless = repeated(pigeons, |pigeon, _| arm("false", &|p, _| p == pigeon));
    let crowded = repeated(holes, |hole, _| {
        repeated(pigeons, |a, _| {
            repeated(a, |b, _| arm("true", &|p, h| h == hole && (p == a || p == b)))
        })
    });
    let ty = "bool,".repeat(pigeons * holes);
    refused(&format!("fn f(t: ({ty})) {{ match t {{ {homeless} {crowded} }} }}"), "too complex");
}
