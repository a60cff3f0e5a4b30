use coroj::frames::report;
use coroj::{Options, Source};
use coroj_tests::{CONFORMANCE_AND_EXAMPLES, paths, workspace};

use crate::{frames, named, run};

/// The least that each could take, worked out from its source.
const IDEAL: [(&str, u32); 12] = [
    ("counter", 24),
    ("fibs", 24),
    ("narrow", 32),
    ("dead_args", 40),
    ("disjoint_scalars", 32),
    ("disjoint_arrays", 528),
    ("scratch_array", 16),
    ("recompute", 16),
    ("yielded_value", 16),
    ("two_awaits", 280),
    ("nested_array", 272),
    ("twenty_awaits", 16),
];

const TWELVE: &str = include_str!("../../bench/workloads/frames/frames.coro");

#[test]
fn the_twelve_frames_are_ideal() {
    let frames = frames(TWELVE, Options::default());
    assert_eq!(IDEAL.map(|(name, _)| (name, named(&frames, name).size)), IDEAL);
}

#[test]
fn the_twelve_have_no_children_on_the_heap() {
    let program = TWELVE.replace("args().last().unwrap()", "\"37\"");
    let allocated = |text| run(text, Options::default()).1.frames_allocated;
    let spawned = 3;
    assert_eq!(allocated(&program), allocated("") + spawned);
}

#[test]
fn nineteen_frames_in_twenty_equal_their_lower_bound() {
    let paths =
        CONFORMANCE_AND_EXAMPLES.into_iter().flat_map(paths).map(|path| workspace().join(path));
    // Some of the programs are there to be rejected.
    let reports = paths.map(|path| report(&Source::read(&path).unwrap(), &Options::default()));
    let frames = Vec::from_iter(reports.flatten().flat_map(|report| report.frames));
    let loose = frames.iter().filter(|frame| frame.size != frame.lower_bound);
    let loose = Vec::from_iter(loose.map(ToString::to_string));
    assert!(frames.len() >= 100, "only {} frames were found", frames.len());
    assert!(loose.len() * 20 <= frames.len(), "{}", loose.join("\n"));
}

#[test]
fn two_million_suspended_counters_take_at_most_forty_bytes_each() {
    let program = include_str!("../../bench/workloads/frames/counter.coro");
    let (output, stats) = run(program, Options::default());
    assert_eq!(output, "2000000\n");
    assert!((32..=40).contains(&stats.peak_bytes.div_ceil(2_000_000)), "{stats:?}");
}
