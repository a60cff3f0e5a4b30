//! `read_lines`, `read_file` and `write_file`.

use std::fs;

use predicates::str::{contains, starts_with};

use crate::Folder;

#[test]
fn lines_are_the_same_however_the_file_was_saved() {
    for text in ["é\n\nb\n", "é\r\n\r\nb\r\n", "\u{feff}é\r\n\nb", "é\n\nb"] {
        let folder = Folder::with(&[("in", text.as_bytes())]);
        folder
            .run(r#"print(read_lines("in").collect());"#)
            .success()
            .stdout("[\"é\", \"\", \"b\"]\n");
    }
    for text in ["", "\u{feff}"] {
        let folder = Folder::with(&[("in", text.as_bytes())]);
        folder.run(r#"print(read_lines("in").count());"#).success().stdout("0\n");
    }
}

#[test]
fn a_line_may_be_longer_than_the_read_buffer() {
    let text = format!("x{}\r\nend", "é".repeat(100_000));
    let code = r#"print(read_lines("in").map(|line| line.len()).collect());"#;
    Folder::with(&[("in", text.as_bytes())]).run(code).success().stdout("[200001, 3]\n");
}

#[test]
fn a_copy_keeps_every_byte() {
    let text = format!("\u{feff}a\r\nb\rc\n{}", "é".repeat(100_000));
    let folder = Folder::with(&[("in", text.as_bytes())]);
    folder.run(r#"write_file("out", read_file("in"));"#).success();
    assert_eq!(folder.read("out"), text);
}

#[test]
fn a_failure_can_be_caught_and_names_the_file_and_the_cause() {
    let folder = Folder::with(&[("latin1", b"ok\ncaf\xe9\n"), ("folder/file", b"")]);
    let failures = [
        (r#"read_file("gone")"#, "cannot read `gone`: No such file"),
        (r#"let _lines = read_lines("gone")"#, "cannot read `gone`: No such file"),
        (r#"read_file("folder")"#, "cannot read `folder`: is a directory"),
        (r#"read_lines("folder").count()"#, "cannot read `folder`: is a directory"),
        (r#"read_file("latin1")"#, "cannot read `latin1`: line 2 is not valid UTF-8"),
        (r#"read_lines("latin1").count()"#, "cannot read `latin1`: line 2 is not valid UTF-8"),
        (r#"write_file("folder", "")"#, "cannot write `folder`: Is a directory"),
        (r#"write_file("gone/file", "")"#, "cannot write `gone/file`: No such file"),
    ];
    for (call, message) in failures {
        let code = format!("try {{ {call}; }} catch e {{ print(e); }}");
        folder.run(&code).success().stdout(starts_with(message));
    }
}

#[cfg(unix)]
#[test]
fn a_file_is_closed_when_its_generator_goes() {
    let code = r#"
        for _ in 0..200 {
            let _unread = read_lines("in");
            read_lines("in").next();
            read_lines("in").count();
        }
    "#;
    Folder::with(&[("in", b"a\nb\n")]).shell("ulimit -n 32; run", code).success();
}

#[cfg(unix)]
#[test]
fn writing_keeps_links_and_permissions() {
    let folder = Folder::with(&[("script", b"the old text"), ("shared", b"the old text")]);
    let code = r#"for name in ["link", "dangling", "shared"] { write_file(name, "new "); }"#;
    let script = "chmod 751 script; ln -s script link; ln -s fresh dangling; ln shared twin
                  umask 027; run && test -L link && test -L dangling && cat script fresh twin
                  ls -l fresh script | cut -c 1-10";
    folder.shell(script, code).success().stdout("new new new -rw-r-----\n-rwxr-x--x\n");
}

#[cfg(unix)]
#[test]
fn devices_and_named_pipes_are_written_to_and_not_replaced() {
    let code = r#"write_file("/dev/null", "lost"); write_file("pipe", "through");"#;
    let script = "mkfifo pipe; cat pipe & run && wait && test -p pipe";
    Folder::with(&[]).shell(script, code).success().stdout("through");
}

#[cfg(unix)]
#[test]
fn a_failed_write_leaves_the_folder_as_it_was() {
    let folder = Folder::with(&[("plain", b"old"), ("linked", b"old")]);
    fs::hard_link(folder.path("linked"), folder.path("twin")).unwrap();
    for name in ["plain", "linked", "fresh"] {
        let code = format!(r#"write_file("{name}", "x".repeat(100_000));"#);
        let assert = folder.shell("trap '' XFSZ; ulimit -f 8; run", &code);
        assert.code(1).stderr(contains(format!("cannot write `{name}`: File too large")));
    }
    assert_eq!([folder.read("plain"), folder.read("linked")], ["old", "old"]);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3);
}
