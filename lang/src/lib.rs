//! Names, types and instances of a Coro program.
//!
//! [`check`] turns source files into a [`tree::Program`]. Generics have no bounds, so the unit of
//! work is an *instance*: a function together with its type arguments. The top level is checked
//! first, and checking a body queues the instances that it calls.
//!
//! | modules | job |
//! | --- | --- |
//! | `modules`, `items`, `prelude`, `members` | what is declared, and finding it by name |
//! | `types`, `signatures` | types, unification, and what a written type means |
//! | `top_level`, `instances`, `constants` | which bodies are checked, and when |
//! | `body` | inference and elaboration of one body |
//! | `export` | the types of the finished tree |
//! | `report`, `recovery`, `limits` | errors, and what is refused for its size |

#![forbid(unsafe_code)]

mod body;
mod checker;
mod constants;
mod export;
mod instances;
mod items;
pub mod limits;
mod members;
mod modules;
mod prelude;
mod recovery;
mod report;
mod signatures;
mod top_level;
pub mod tree;
mod types;

use std::io;
use std::path::Path;

pub use coroj_parser::{Diagnostic, FileId, Label, Location, Sources, Span};
pub use prelude::is_prelude;

/// Reads the file that a `use` names. The path is beside the name of the file that uses it.
pub type Loader<'a> = dyn FnMut(&Path) -> io::Result<String> + 'a;

/// Checks the program whose main file is `main`, adding the files it needs to `sources`.
///
/// The errors are in source order.
pub fn check(
    sources: &mut Sources,
    main: FileId,
    load: &mut Loader<'_>,
) -> Result<tree::Program, Vec<Diagnostic>> {
    let mut checker = checker::Checker::new(std::mem::take(sources));
    let result = limits::with_stack(|| checker.check_program(main, load));
    *sources = checker.sources;
    result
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
