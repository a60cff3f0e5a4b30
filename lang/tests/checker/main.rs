//! The checker, through its public interface.
//!
//! Each program in `accepted` must check, and each in `rejected` has a snapshot of its errors.

mod limits;
mod tree;
mod verify;

use std::fmt::Write;
use std::path::Path;
use std::{fs, io};

use coroj_lang::tree::Program;
use coroj_lang::{Sources, Span, is_prelude};

/// Checks a program whose main file comes first. An error is a line, with its notes and hint below.
fn check_files(files: &[(&str, &str)]) -> Result<Program, String> {
    let mut sources = Sources::new();
    let main = sources.add(files[0].0, files[0].1.to_owned());
    let mut load = |path: &Path| match files.iter().find(|file| Path::new(file.0) == path) {
        Some(file) => Ok(file.1.to_owned()),
        None => Err(io::Error::from(io::ErrorKind::NotFound)),
    };
    let checked = coroj_lang::check(&mut sources, main, &mut load);
    let place = |span: Span| {
        assert!(!is_prelude(&sources, span.file), "an error points into the prelude");
        let location = sources.location(span);
        format!("{}:{}:{}", sources.name(span.file), location.line, location.column)
    };
    checked.inspect(verify::program).map_err(|errors| {
        let mut text = String::new();
        for error in errors {
            writeln!(text, "{}: {}", place(error.span), error.message).unwrap();
            for label in error.labels {
                writeln!(text, "    {}: {}", place(label.span), label.message).unwrap();
            }
            writeln!(text, "    hint: {}", error.hint.expect("every error has a hint")).unwrap();
        }
        text
    })
}

fn check(source: &str) -> Result<Program, String> {
    check_files(&[("main.coro", source)])
}

fn accept(source: &str) -> Program {
    check(source).unwrap_or_else(|errors| panic!("{errors}"))
}

fn reject(source: &str) -> String {
    check(source).map(drop).expect_err("the program has errors")
}

/// The name and the text of each program in `folder`.
fn programs(folder: &str) -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checker").join(folder);
    let read = |entry: io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        (path.file_stem().unwrap().to_str().unwrap().to_owned(), fs::read_to_string(&path).unwrap())
    };
    let programs: Vec<_> = fs::read_dir(folder).unwrap().map(read).collect();
    assert!(!programs.is_empty());
    programs
}

#[test]
fn accepted_programs_give_well_formed_trees() {
    for (name, source) in programs("accepted") {
        assert_eq!(check(&source).err(), None, "in {name}");
    }
}

#[test]
fn rejected_programs_report_every_error() {
    for (name, source) in programs("rejected") {
        insta::assert_snapshot!(name, reject(&source));
    }
}

#[test]
fn modules_load_once_and_may_use_each_other() {
    let program = check_files(&[
        (
            "app/main.coro",
            "use a; use b; let own = a::Kind::One(b::Pair { n: a::first }); print(b::count(own));",
        ),
        ("app/a.coro", "use b; enum Kind { One(b::Pair) } let first = b::base + 1;"),
        (
            "app/b.coro",
            "use a; struct Pair { n: int } let base = 1;
            fn count(kind: a::Kind) -> int { let a::Kind::One(Pair { n }) = kind; n + a::first }",
        ),
    ]);
    let program = program.unwrap();
    let entry = &program.functions[program.entry];
    let variables: Vec<&str> = entry.locals.values().map(|local| &*local.name).collect();
    assert_eq!(variables, ["base", "first", "own"]);
    assert!(program.functions.values().any(|function| function.name == "b::count"));
}

#[test]
fn module_errors_name_their_file() {
    let errors = check_files(&[
        ("main.coro", "use shapes;\nuse absent;\nabsent::run();\nshapes::aera(1);\narea(1);"),
        ("shapes.coro", "fn area(side: int) -> int { true }\nprint(1);"),
    ]);
    insta::assert_snapshot!(errors.unwrap_err());
}
