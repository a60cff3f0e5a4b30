//! `coroj frames`.

use predicates::str::contains;
use serde_json::{Value, json};

use crate::{Folder, coroj};

const GENERIC: &str = "fn once<T>(é: T) yields T { yield é; }\nprint([once(Some(1))]);";

fn output(arguments: &[&str], name: &str) -> String {
    let folder = Folder::with(&[(name, GENERIC.as_bytes())]);
    let assert = folder.coroj(&[&["frames", name], arguments].concat()).success();
    String::from_utf8(assert.get_output().stdout.clone()).unwrap()
}

#[test]
fn json_has_the_documented_shape() {
    let program = "fn one(x: int) yields int { yield x; }\nprint(one(1).sum());";
    let assert = coroj(&["frames", "--json", "-e", program]).assert().success();
    let at = |line, column| json!({ "file": "<code>", "line": line, "column": column });
    let expected = json!([{
        "name": "one",
        "location": at(1, 4),
        "size": 16,
        "lower_bound": 16,
        "lowering": "continuation",
        "states": [
            { "kind": "start", "location": at(1, 4), "recomputed": [] },
            { "kind": "yield", "location": at(1, 29), "recomputed": [] },
        ],
        "fields": [
            { "name": "(header)", "kind": "header", "offset": 0, "size": 8, "states": [0, 1] },
            { "name": "x", "kind": "value", "offset": 8, "size": 8, "states": [0] },
        ],
        "created": [{
            "location": at(2, 7),
            "fate": "fused",
            "reason": "its code is part of the function that uses it",
        }],
    }]);
    assert_eq!(serde_json::from_slice::<Value>(&assert.get_output().stdout).unwrap(), expected);
}

#[test]
#[cfg(unix)]
fn names_are_escaped() {
    let name = "a&b\"<\u{1}.coro";
    let json: Value = serde_json::from_str(&output(&["--json"], name)).unwrap();
    assert_eq!(json[0]["location"]["file"], name);

    let svg = output(&["--svg"], name);
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let texts = Vec::from_iter(svg.descendants().filter_map(|node| node.text()));
    assert!(texts.contains(&"once<Option<int>>") && texts.contains(&"é"), "{texts:?}");
    assert!(texts.iter().any(|text| text.starts_with("(a&b\"<")), "{texts:?}");
}

#[test]
fn a_program_without_coroutines_says_so() {
    coroj(&["frames", "-e", "print(1);"]).assert().success().stdout(contains("no coroutines"));
    coroj(&["frames", "--json", "-e", "print(1);"]).assert().success().stdout("[]\n");
}

#[test]
fn mistakes_are_reported_with_status_2() {
    coroj(&["frames", "-e", "print(x);"]).assert().code(2).stdout("").stderr(contains("`x`"));
    coroj(&["frames", "--json", "--svg", "-e", ""]).assert().code(2).stderr(contains("--svg"));
}
