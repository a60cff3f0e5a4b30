//! `docs/library.md` lists exactly what the prelude offers.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use coroj_parser::{OutlineKind, Sources, outline};

/// These have no declaration in the prelude.
const SUPPLIED_BY_THE_CHECKER: [&str; 3] = ["array.iter", "array.len", "value.to_string"];

#[test]
fn the_library_page_and_the_prelude_name_the_same_functions() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut offered = BTreeSet::from(SUPPLIED_BY_THE_CHECKER.map(String::from));
    for entry in fs::read_dir(folder.join("prelude")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "coro") {
            offered.extend(public_names(&fs::read_to_string(path).unwrap()));
        }
    }
    let listed = listed_names(&fs::read_to_string(folder.join("../docs/library.md")).unwrap());

    let unlisted: Vec<_> = offered.difference(&listed).collect();
    let unknown: Vec<_> = listed.difference(&offered).collect();
    assert!(unlisted.is_empty(), "the page lacks {unlisted:?}");
    assert!(unknown.is_empty(), "the prelude lacks {unknown:?}");
}

/// A member is named after its type or family in lower case, as in `list.push` and `integer.abs`.
fn member_name(owner: &str, member: &str) -> String {
    format!("{}.{member}", owner.trim_start_matches('_').to_lowercase())
}

fn public_names(source: &str) -> Vec<String> {
    let items = outline(Sources::new().add("prelude", source.to_owned()), source);
    let is_public = |name: &str| !name.starts_with("__");
    let is_family = |name| ["__Number", "__Integer", "__Float", "__Array"].contains(&name);
    let mut names = Vec::new();
    for item in items.iter().filter(|item| is_public(item.name) || is_family(item.name)) {
        if matches!(item.kind, OutlineKind::Function | OutlineKind::Const) {
            names.push(item.name.to_owned());
        }
        let members = item.members.iter().filter(|member| is_public(member.name));
        names.extend(members.map(|member| member_name(item.name, member.name)));
    }
    names
}

/// What the code spans in the first column of each table call or name.
fn listed_names(page: &str) -> BTreeSet<String> {
    let first_cells = page.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let spans = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let name = |span: &str| {
        let path = span.trim_start_matches("await ").split(['(', ' ']).next().unwrap_or_default();
        match path.split_once("::").or(path.split_once('.')) {
            Some((owner, member)) => member_name(owner, member),
            None => path.to_owned(),
        }
    };
    spans.map(name).collect()
}
