//! Names, types and instances of a Coro program.

#![forbid(unsafe_code)]

pub mod tree;

use std::io;
use std::path::Path;

pub use coroj_parser::{Diagnostic, FileId, Label, Location, Sources, Span};

/// Reads the file that a `use` names.
pub type Loader<'a> = dyn FnMut(&Path) -> io::Result<String> + 'a;

/// Checks the program whose main file is `main`, adding the files it needs to `sources`.
pub fn check(
    _sources: &mut Sources,
    main: FileId,
    _load: &mut Loader<'_>,
) -> Result<tree::Program, Vec<Diagnostic>> {
    Err(vec![Diagnostic::new(Span::new(main, 0..0), "programs cannot be checked yet")])
}

/// The syntax tree of `file` as indented text.
pub fn dump_ast(sources: &Sources, file: FileId) -> Result<String, Vec<Diagnostic>> {
    let mut ast = coroj_parser::Ast::new();
    let parsed = coroj_parser::parse(&mut ast, sources, file);
    if parsed.diagnostics.is_empty() {
        Ok(coroj_parser::dump(&ast, &parsed.block))
    } else {
        Err(parsed.diagnostics)
    }
}

/// Whether `file` is part of the prelude.
pub fn is_prelude(sources: &Sources, file: FileId) -> bool {
    sources.name(file).starts_with("<prelude>/")
}
