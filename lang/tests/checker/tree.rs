//! What the checker decides about a program, as the typed tree shows it.

use coroj_lang::tree::{AdtKind, ExprKind, Function, Program, Stmt, TyKind};

use crate::accept;

fn function<'a>(program: &'a Program, name: &str) -> &'a Function {
    program.functions.values().find(|function| function.name == name).expect(name)
}

/// The functions that `function` calls, in the order the calls are written.
fn callees<'a>(program: &'a Program, function: &Function) -> Vec<&'a str> {
    let callee = |kind: &ExprKind| match *kind {
        ExprKind::Call(callee, _) => Some(&*program.functions[callee].name),
        _ => None,
    };
    function.exprs.values().filter_map(|expr| callee(&expr.kind)).collect()
}

fn top_level_statements(source: &str) -> Vec<Stmt> {
    let program = accept(source);
    let entry = &program.functions[program.entry];
    let ExprKind::Block { stmts, .. } = &entry.exprs[entry.body].kind else {
        panic!("not a block")
    };
    stmts.clone()
}

#[test]
fn main_runs_last_unless_something_calls_it() {
    assert_eq!(top_level_statements("fn main() {} print(1);").len(), 2);
    assert_eq!(top_level_statements("async fn main() {}").len(), 1);
    assert_eq!(top_level_statements("fn main() {} main();").len(), 1);
    assert_eq!(top_level_statements("fn main() {} fn unused() { main(); }").len(), 0);
    assert_eq!(top_level_statements("fn main(n: int) {} main(1);").len(), 1);
}

#[test]
fn only_variables_that_a_function_uses_are_globals() {
    let program = accept(
        "let (shared, private) = (1, 2); let late; late = 3; let plain = 4;
         let both = || || shared + private;
         fn read() -> int { shared + late }",
    );
    let globals: Vec<_> =
        program.globals.values().map(|global| (&*global.name, global.mutable)).collect();
    assert_eq!(globals, [("shared", false), ("late", true)]);
    for name in ["<top level>", "<top level>::{closure}", "<top level>::{closure}::{closure}"] {
        let locals = function(&program, name).locals.values();
        let captured: Vec<_> =
            locals.filter(|local| local.captured).map(|local| &local.name).collect();
        assert_eq!(captured, ["private"], "in {name}");
    }
}

#[test]
fn a_defer_captures_nothing() {
    let program = accept("fn f(n: int) { defer { print(n); } }");
    assert!(function(&program, "f").locals.values().all(|local| !local.captured));
}

#[test]
fn each_instance_exists_once() {
    let program = accept("fn id<T>(x: T) -> T { x } id(1); id(2); id(\"a\"); fn unused<T>() {}");
    let names: Vec<_> = program.functions.values().map(|function| &function.name).collect();
    assert_eq!(names, ["id<int>", "id<str>", "<top level>"]);
}

#[test]
fn constants_are_literals_where_they_can_be() {
    let program = accept(
        "const MASK: u64 = !0 >> (SHIFT as u8); const SHIFT: int = 64 - 4; const NAMES: List<str> = [];
         fn mask() -> u64 { MASK } fn names() -> List<str> { NAMES }",
    );
    assert!(
        function(&program, "mask")
            .exprs
            .values()
            .any(|expr| matches!(expr.kind, ExprKind::Int(15)))
    );
    assert_eq!(callees(&program, function(&program, "names")), ["NAMES"]);
}

#[test]
fn a_literal_range_reverses_without_a_buffer() {
    let program = accept(
        "fn literal() -> Gen<int> { (0..3).rev() } fn other(g: Gen<int>) -> Gen<int> { g.rev() }",
    );
    assert_eq!(callees(&program, function(&program, "literal")), ["range_rev"]);
    assert_eq!(callees(&program, function(&program, "other")), ["Gen<int>::rev"]);
}

#[test]
fn a_hole_becomes_text_early_only_if_a_later_one_has_effects() {
    let texts_built = |holes: &str| {
        let program = accept(&format!("fn f(xs: List<int>, n: int) -> str {{ f\"{holes}\" }}"));
        let is_finish =
            |kind: &ExprKind| matches!(kind, ExprKind::Intrinsic(name, _) if name == "fmt_finish");
        function(&program, "f").exprs.values().filter(|expr| is_finish(&expr.kind)).count()
    };
    assert_eq!(texts_built("{xs} {n}"), 1);
    assert_eq!(texts_built("{n} {xs.pop()}"), 1);
    assert_eq!(texts_built("{xs} {xs.pop()}"), 2);
}

#[test]
fn a_mut_field_makes_a_struct_shared() {
    let program = accept(
        "struct Plain { n: int } struct Node<T> { mut next: Option<Node<T>> } fn f(a: Plain, b: Node<u8>) {}",
    );
    let adts = program.types.values().filter_map(|ty| match ty {
        TyKind::Adt(adt) => Some((&*adt.name, adt.kind)),
        _ => None,
    });
    let expected = [
        ("Plain", AdtKind::Value),
        ("Node<u8>", AdtKind::Shared),
        ("Option<Node<u8>>", AdtKind::Wrapper),
    ];
    assert_eq!(adts.collect::<Vec<_>>(), expected);
}
