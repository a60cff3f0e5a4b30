//! The verifier judges any IR that parses, and valid IR prints as text that is valid too.

#![no_main]

use coroj_ir::{Stage, parse, verify};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(module) = parse(text) else { return };
    for stage in [Stage::Coroutines, Stage::Split] {
        if verify(&module, stage).is_ok() {
            let reread = parse(&module.to_string()).expect("printed IR parses");
            verify(&reread, stage).expect("printing keeps IR valid");
        }
    }
});
