//! Positions, and diagnostics as the terminal shows them.

use coroj_parser::{Diagnostic, Location, Sources, Span};

/// Adds a file, and gives the span of the first `needle` in it.
fn find(sources: &mut Sources, name: &str, text: &str, needle: &str) -> Span {
    let start = text.find(needle).unwrap();
    Span::new(sources.add(name, text.to_owned()), start..start + needle.len())
}

#[test]
fn columns_count_characters_and_skip_a_byte_order_mark() {
    let mut sources = Sources::new();
    let first = find(&mut sources, "a.coro", "\u{feff}é = x;\r\n", "x");
    assert_eq!(sources.location(first), Location { line: 1, column: 5 });
    assert_eq!(sources.line(first), "é = x;");
    let later = find(&mut sources, "b.coro", "a\r\n\r\n\tx", "x");
    assert_eq!(sources.location(later), Location { line: 3, column: 2 });
}

#[test]
fn an_error_shows_its_line_its_labels_and_its_hint() {
    let mut sources = Sources::new();
    let call =
        find(&mut sources, "main.coro", "let é = 1;\nprint(area(é,\n  2));", "area(é,\n  2)");
    let definition = find(&mut sources, "shapes.coro", "fn area(side: int) {}", "area");
    let error = Diagnostic::new(call, "too many arguments")
        .with_label(definition, "defined here")
        .with_hint("pass only `side`");
    insta::assert_snapshot!(error.render(&sources, false));
    assert!(error.render(&sources, true).contains("\x1b["));
}

#[test]
fn a_long_line_is_cropped_and_keeps_its_column() {
    let mut sources = Sources::new();
    let padding = "é + ".repeat(1_000);
    let span = find(&mut sources, "long.coro", &format!("{padding}oops + {padding}1"), "oops");
    insta::assert_snapshot!(Diagnostic::new(span, "unknown name").render(&sources, false));

    let later = Span { start: span.start + 12, end: span.end + 12, ..span };
    let text = Diagnostic::new(span, "first").with_label(later, "second").render(&sources, true);
    assert!(text.contains("long.coro:1:4001") && text.contains("long.coro:1:4012"), "{text}");
}
