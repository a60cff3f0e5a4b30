//! Long, deep and damaged input. The sizes are such that quadratic time would hang a test.

use coroj_parser::{Location, MAX_NESTING, dump};

use crate::{run, workloads};

/// Ways to nest, as what comes first, what repeats, the innermost part and what closes each level.
const NESTINGS: [[&str; 4]; 17] = [
    ["", "(", "1", ")"],
    ["", "[", "1", "]"],
    ["", "{", "1", "}"],
    ["", "f(", "1", ")"],
    ["", "P { x: ", "1", "}"],
    ["", "!", "a", ""],
    ["", "await ", "a", ""],
    ["", "a = ", "1", ""],
    ["", "|a| ", "1", ""],
    ["", "return ", "1", ""],
    ["", "if ", "a", " {}"],
    ["", "fn f() {", "", "}"],
    ["", "match a { _ => ", "1", "}"],
    ["let a: ", "List<", "int", ">"],
    ["let a: ", "fn() -> ", "int", ""],
    ["let ", "a @ ", "_", ""],
    ["let ", "Some(", "_", ")"],
];

fn nest([first, open, innermost, close]: [&str; 4], depth: usize) -> String {
    [first, &open.repeat(depth), innermost, &close.repeat(depth)].concat()
}

fn messages(text: &str) -> Vec<String> {
    run(text).parsed.diagnostics.into_iter().map(|error| error.message).collect()
}

#[test]
fn nesting_up_to_the_limit_fits_a_small_stack() {
    let parse_all = || {
        for nesting in NESTINGS {
            let run = run(&nest(nesting, MAX_NESTING));
            assert_eq!(run.parsed.diagnostics, [], "{nesting:?}");
            assert!(!dump(&run.ast, &run.parsed.block).is_empty());
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(parse_all).unwrap().join().unwrap();
}

#[test]
fn nesting_past_the_limit_is_one_error() {
    for nesting in NESTINGS.into_iter().chain([["", "f\"{", "1", "}\""]]) {
        for depth in [MAX_NESTING + 1, 20_000] {
            assert_eq!(
                messages(&nest(nesting, depth)),
                ["this is nested more than 500 deep"],
                "{nesting:?}"
            );
        }
    }
}

#[test]
fn long_flat_programs_parse() {
    for shape in [
        ["", "a + ", "a", ""],
        ["a", ".f()", "", ""],
        ["", "if a { 1 } else ", "{ 2 }", ""],
        ["[", "1, ", "]", ""],
        ["match a {", "1 => {} ", "}", ""],
        ["f\"", "{a} ", "\"", ""],
        ["", "with a {} ", "", ""],
    ] {
        let run = run(&nest(shape, 20_000));
        assert_eq!(run.parsed.diagnostics, [], "{shape:?}");
        assert!(dump(&run.ast, &run.parsed.block).lines().count() >= 20_000);
    }
}

#[test]
fn thousands_of_errors_are_all_reported() {
    for mistake in ["let a = ;\n", "let a = ; ", "f(1;\n", "f(1));\n"] {
        let run = run(&mistake.repeat(5_000));
        assert_eq!(run.parsed.diagnostics.len(), 5_000, "{mistake}");
        for error in &run.parsed.diagnostics {
            assert!(error.render(&run.sources, false).len() < 1_000);
        }
    }
}

#[test]
fn damaged_programs_give_errors_that_render() {
    let insertions = [
        "", "(", ")", "{", "}", "]", "\"", "'", "f\"{", "\\", "é", "/*", "|", "<", " let ", ";",
        "\r",
    ];
    let mut insertions = insertions.iter().cycle();
    for (_, text) in workloads() {
        for (cut, _) in text.char_indices().step_by(23) {
            let rest = &text[text.ceil_char_boundary(cut + 2)..];
            for damaged in
                [&text[..cut], &[&text[..cut], insertions.next().unwrap(), rest].concat()]
            {
                let run = run(damaged);
                for error in &run.parsed.diagnostics {
                    assert!(error.hint.is_some());
                    let Location { line, column } = run.sources.location(error.span);
                    let rendered = error.render(&run.sources, false);
                    assert!(
                        rendered.contains(&format!("test.coro:{line}:{column}\n")),
                        "{rendered}"
                    );
                }
            }
        }
    }
}
