//! Mistakes: each is reported once, where it is, and the parser goes on.

use coroj_parser::dump;

use crate::{run, snapshot};

snapshot!(missing_parts:
    "let a = 1\nlet b = ;\nlet = 3;\nprint(a +);\nf(1 2, *);\n",
    "let a =\nlet b = 2;",
    "fn f(a, b: int) {\n    let x: = 1;\n}\nfn (a: int) {}\nfn g -> int { 1 + }",
    "struct P {\n    x: int\n    y: int\n}",
    "match x {\n    1 => a\n    2 -> b,\n    _ => ,\n}",
    "if x print(x);\nfor x xs {}\ndefer close();\ntry { a }\nconst N = 1;",
    "let loop = 1;\nfn match(a: int) {}\nx.;",
    "impl P {\n    x: int,\n    fn f(self) { + }\n}",
    "else { a }\n=> 1;",
);

snapshot!(misplaced_parts:
    "if a < b < c {}\n1..2..3;\nlet x = f<int>(1);",
    "if p == P { x: 1 } { a }",
    "if let A = a || b {}\nlet x = (let y = 1);",
    "let (.., a, ..) = t;\nlet [a, b] = xs;\nP { ..base, x: 1 };\nlet self = 1;",
);

snapshot!(brackets:
    "fn a() {\n    if x {\n        f();\n    g();\n}\n\nfn b() { 1 + }\n",
    "print(f(1);\nlet y = ;\n",
    "let xs = [1, 2;\nprint(xs);\n",
    "print(1));\nprint(2];\n",
    "fn a() {\n    if x\n        f();\n    }\n    g();\n}\n",
    "fn a() {\n    f(g([1",
    "xs.map(|x| {\n    x\n};\nprint(1);",
);

snapshot!(literals:
    "print(\"abc);\nprint(\"def\");\nlet y = ;",
    "fn f() {\n    print(\"abc);\n}\n",
    "/* a /* b */",
    r#"["\q", "\u{d800}", "\xff", '', 'ab', b'é', b"ab"]"#,
    "[99999999999999999999, 0b12, 0x, 1.5u8, 3px, 1e999]",
    "print(f\"{x\");\nprint(\"next\");",
    r#"[f"{}", f"a}b", f"{x:q}", f"{x:{w}}", f"{a b}", f"{x=}"]"#,
    r#"print(f"{m[\"k\"]}");"#,
    "let a\u{a0}= 1 $$ 2;\nprint(“hi”);",
);

snapshot!(habits:
    "fn f<T: Ord + Copy>(&mut self, s: &str) { g(&x, &mut y, *z); x.await; }",
    "println!(\"{}\", x);\nlet v = vec![1];\nlet c = async move { x };",
    "#[derive(Debug)]\npub struct P { x: int }\nimpl Show for P {}\nuse std::io;",
    "def f(x):\n    if x:\n        return 1\n    return 2\n# note\nprint('hello world');",
    "if x > 1:\n    print(x)\nelse:\n    print(0)\n",
    "if a and b {}\nif not a {}\nif a {} elif b {}\nlet p = 2 ** 3;",
    "function f(x) {\n    return x;\n}\nvar a = 1;\na++;\na--;\nif a === 1 {}",
    "let f = (x) => x;\nlet m = {\"a\": 1};\nlet c = a ? 1 : 2;\nfor (let i = 0; i < 3; i++) {}",
    "local x = 1\nfunction f(a)\n    return a\nend\nif x then\n    f(x)\nend\n",
    "x := 1;\nxs[..2];\nfn f(): int { 1 }\nfn* g() {}\nasync function g() {}",
);

#[test]
fn the_tree_keeps_what_surrounds_a_mistake() {
    let run = run("let a: = f(1, , 3);\nlet 1 + = 2;\nprint(a);");
    insta::assert_snapshot!(dump(&run.ast, &run.parsed.block));
}

#[test]
fn input_that_more_text_could_finish_is_incomplete() {
    for text in ["fn f() {", "f(1,\n", "\"abc\n", "/* a", "f\"{a"] {
        assert!(run(text).parsed.incomplete, "{text}");
    }
    for text in ["", "f(1)", "f(1))", "f(1]", "let = 1;"] {
        assert!(!run(text).parsed.incomplete, "{text}");
    }
}
