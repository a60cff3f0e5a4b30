//! Any text parses to a tree that can be printed, and errors that can be shown.

#![no_main]

use coroj_parser::{Ast, Sources, dump, parse};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (mut ast, mut sources) = (Ast::new(), Sources::new());
    let file = sources.add("fuzz.coro", text.to_owned());
    let parsed = parse(&mut ast, &sources, file);
    dump(&ast, &parsed.block);
    for diagnostic in &parsed.diagnostics {
        diagnostic.render(&sources, false);
    }
});
