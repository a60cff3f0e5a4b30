//! Any text is accepted, or refused with at least one error that can be shown.

#![no_main]

use std::io::ErrorKind;

use coroj_lang::{Sources, check};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut sources = Sources::new();
    let main = sources.add("fuzz.coro", text.to_owned());
    if let Err(errors) = check(&mut sources, main, &mut |_| Err(ErrorKind::NotFound.into())) {
        assert!(!errors.is_empty());
        for error in &errors {
            error.render(&sources, false);
        }
    }
});
