//! Code for other machines, which is compiled and not run.

use coroj::{CROSS_TARGETS, Options, Source, Stage, emit_for};
use coroj_tests::{paths, workspace};

#[test]
fn every_conformance_program_compiles_for_every_target() {
    let sources = paths("tests/conformance/**/*.coro")
        .map(|path| Source::read(&workspace().join(path)).unwrap());
    // The rest are there to be refused.
    let valid: Vec<_> = sources.filter(|source| coroj::check(source).is_ok()).collect();
    assert!(!valid.is_empty());
    for source in &valid {
        for target in CROSS_TARGETS {
            if let Err(error) = emit_for(target, source, Stage::Asm, &Options::default()) {
                panic!("{} for {target}: {error}", source.name);
            }
        }
    }
}
