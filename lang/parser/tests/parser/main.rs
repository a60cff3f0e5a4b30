//! Tests through the public API. Refresh the snapshots with `INSTA_UPDATE=always cargo test`.

mod errors;
mod limits;
mod outline;
mod render;
mod syntax;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use coroj_parser::{Ast, Location, Parsed, Sources, dump, parse};

struct Run {
    ast: Ast,
    sources: Sources,
    parsed: Parsed,
}

fn run(text: &str) -> Run {
    let (mut ast, mut sources) = (Ast::new(), Sources::new());
    let file = sources.add("test.coro", text.to_owned());
    let parsed = parse(&mut ast, &sources, file);
    Run { ast, sources, parsed }
}

/// Each program, followed by its errors or, if it has none, by its tree.
fn outcomes(programs: &[&str]) -> String {
    let mut report = String::new();
    for program in programs {
        let Run { ast, sources, parsed } = run(program);
        program.lines().for_each(|line| writeln!(report, "> {line}").unwrap());
        if parsed.diagnostics.is_empty() {
            report += &dump(&ast, &parsed.block);
        }
        for error in &parsed.diagnostics {
            let Location { line, column } = sources.location(error.span);
            let hint = error.hint.as_ref().expect("every syntax error has a hint");
            writeln!(report, "error {line}:{column}: {}\n  hint: {hint}", error.message).unwrap();
        }
        report.push('\n');
    }
    report
}

/// Declares a test that snapshots the outcomes of some programs.
macro_rules! snapshot {
    ($name:ident: $($program:expr),+ $(,)?) => {
        #[test]
        fn $name() {
            let outcomes = crate::outcomes(&[$($program),+]);
            let rejects = module_path!().ends_with("errors");
            assert_eq!(outcomes.contains("\nerror "), rejects, "{outcomes}");
            insta::assert_snapshot!(outcomes);
        }
    };
}
pub(crate) use snapshot;

/// The path and text of each benchmark workload, as samples of real programs.
fn workloads() -> Vec<(PathBuf, String)> {
    let entries =
        |folder: &Path| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut programs: Vec<_> =
        entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench/workloads"))
            .flat_map(|folder| entries(&folder))
            .filter(|path| path.extension().is_some_and(|extension| extension == "coro"))
            .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
            .collect();
    assert!(!programs.is_empty());
    programs.sort();
    programs
}
