//! Programs that parse, and the trees that they give.

use coroj_parser::ast::ExprKind;

use crate::{run, snapshot, workloads};

snapshot!(numbers:
    "[1_000, 0xff, 0o17, 0b101, 1u8, 0xffi64, 1.5, 2e9, 1.5E-3, 1., 1f32, 0.1f32, -9223372036854775808]",
    "1.max(2); 1..2; 1.0.sqrt(); t.0.1; t.0.len(); -1.abs(); - -1",
);

snapshot!(text:
    r#"['a', 'é', '\'', '"', '\u{1F600}', b'a', b'\xff', "\n\r\t\0\\\"\x41\u{e9}", r"\n"]"#,
    "r#\"a \"quoted\" word\"#; \"one \\\n    line\"",
    "\u{feff}#!/usr/bin/env coroj\r\nlet größe = \"a\r\nb\"; /* a /* nested */ comment */ // rest",
);

snapshot!(format_strings:
    r#"f"{{{a}}}\n{m["k"]} {f"{b:?}"} {if c { "}" } else { "" }} {int::MAX} {P { x: 1 }.x}""#,
    r#"f"{a:>8}{a:é^+#010.3x}{a:.2}{a:08b}{a:*<3}{a:#?}{a:E}{a:}""#,
);

snapshot!(precedence:
    "a = b += c..d || e && f == g | h ^ i & j << k + l * -m as int",
    "a - b - c; (a < b) == c; n as int < 3",
    "a >>= b >> c >= d; a |= b || c",
    "await f()?; await f()?.len(); -await a.b + 1; !x?",
    "let x = yield a + b; yield from a..b; f(yield, yield); yield;",
    "(0..).take(1); for i in 0.. {} 1..=n + 1",
);

snapshot!(operands:
    "(); (a,); (a, _) = (b, a,); [0; n]; []; xs[i][j]",
    "Point { x: 1, y, ..base }; Shape::Square { side: 1.0, }",
    "Channel::<int>::new(1); xs.collect::<List<int>>(); Self::new(self)",
    "|| 1; |a, (b, c): (int, int)| a; |x: int| -> int { x }; |a||b| a",
    "spawn(async { 1 })",
);

snapshot!(control_flow:
    "if a { 1 } else if let Some(x) = b && x > 0 { 2 } else { 3 }",
    "'outer: loop { while let Some(x) = next { continue 'outer; } break 'outer 1; } 'b: { break 'b }",
    "for await (k, v) in s { return }",
    "if p == (P { x }) {} for x in xs { x }",
    "match x { 1 => a, n if n > 1 => { b } _ => if c { d } else { e } }",
    "with f = open(p) { f } with lock() {} try { a } catch e { b } try {} catch {}",
);

snapshot!(statements:
    "let x; let mut y: List<List<int>>= []; let Some(z) = y else { return; };",
    "defer { a } if a {} -1; match a {}.len(); {} (b);;",
    "fn outer() { fn inner() {} const N: int = 1; inner() }",
    "let last = 1",
    "let yields = takes + from + def + local;",
);

snapshot!(patterns:
    "let (a, mut b, .., _) = x; let (..) = x; let (a) = x; let (a,) = x;",
    "match x { | 1 | -2 | 'a'..='z' | \"s\" | true | -1.5 => 0, n @ (0..10 | 20.. | ..=-5 | MIN..=int::MAX) => 0 }",
    "match x { Tree::Leaf | None => 0, Tree::Node(.., r) => 0, P { x: 0, y, mut z, .. } => 0 }",
);

snapshot!(items:
    "use geometry; const N: int = 4; struct Unit; struct Pair(int, int);",
    "struct Account<T,> { id: T, mut balance: int, } enum E<T> { A, B(T, T), C { x: int }, }",
    "impl<T> Tree<T> { const DEPTH: int = 1; fn walk(self) yields T {} fn bump(mut self, by: int) -> Self; }",
    "async fn f<A>(g: fn(A) -> fn(), (a, b): (int, ()), c: [u8; N * 2]) yields int takes str -> geometry::Point;",
    "fn fail(xs: List<_>) -> !;",
);

#[test]
fn spans_cover_parenthesised_operands() {
    let run = run("(a + b) * c; match x {}.len()");
    let spans: Vec<_> = (run.ast.exprs.values())
        .filter(|expr| matches!(expr.kind, ExprKind::Binary { .. } | ExprKind::MethodCall { .. }))
        .map(|expr| run.sources.snippet(expr.span))
        .collect();
    assert_eq!(spans, ["a + b", "(a + b) * c", "match x {}.len()"]);
}

#[test]
fn every_workload_parses() {
    for (path, text) in workloads() {
        assert_eq!(run(&text).parsed.diagnostics, [], "{}", path.display());
    }
}
