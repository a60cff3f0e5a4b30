//! How large frames are, when they are allocated, and what the report says about both.

mod elision;
mod report;
mod sizes;

use coroj::frames::Frame;
use coroj::{Options, Settings, Source, Stats};

/// Runs a program that must succeed, and returns its output.
fn run(text: &str, options: Options) -> (String, Stats) {
    let options = Options { verify: true, count_frames: true, ..options };
    let outcome = coroj_tests::run(&Source::new("test.coro", text), &options, Settings::default());
    let stats = outcome.stats.unwrap_or_else(|| panic!("{}", outcome.stderr));
    assert_eq!(stats.live_objects, 0);
    (outcome.stdout, stats)
}

fn frames(text: &str, options: Options) -> Vec<Frame> {
    coroj::frames::report(&Source::new("test.coro", text), &options).unwrap().frames
}

fn named<'a>(frames: &'a [Frame], name: &str) -> &'a Frame {
    frames.iter().find(|frame| frame.name == name).unwrap_or_else(|| panic!("no `{name}`"))
}

fn unfused() -> Options {
    Options { fuse: false, ..Options::default() }
}
