//! A host can supply the memory behind an instance's heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use coroj::{Halt, Options, Settings, Source};

/// Counts what it has handed out, and refuses to go past a budget.
struct Metered {
    budget: usize,
    held: AtomicUsize,
    peak: AtomicUsize,
}

// SAFETY: every block comes from the system's allocator, and goes back to it.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if self.held.load(Relaxed) + layout.size() > self.budget {
            return std::ptr::null_mut();
        }
        self.peak.fetch_max(self.held.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        self.held.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(start, layout) }
    }
}

/// Gives why the run was halted, and the most that it held. Checks that it gave everything back.
fn run(script: &str, budget: usize) -> (Option<Halt>, usize) {
    let meter = Arc::new(Metered { budget, held: 0.into(), peak: 0.into() });
    let program = coroj::compile(&Source::new("script", script), &Options::default()).unwrap();
    let settings = Settings { allocator: Some(meter.clone()), ..Settings::default() };
    let result = program.instantiate(settings).run();
    assert_eq!(meter.held.load(Relaxed), 0);
    (
        result.err().map(|error| error.halt().expect("the script has no error")),
        meter.peak.load(Relaxed),
    )
}

#[test]
fn frames_and_lists_come_from_the_host() {
    let (halt, peak) = run("let all = []; for i in 0..10_000 { all.push(0..i); }", usize::MAX);
    assert_eq!(halt, None);
    assert!(peak >= 10_000 * (24 + 8), "{peak}");
}

#[test]
fn a_refusal_stops_the_run() {
    for script in [
        "enum Chain { End, Link(Chain) } let mut c = Chain::End; loop { c = Chain::Link(c); }",
        "let xs = []; loop { xs.push(1); }",
        "print(\"x\".repeat(10_000_000).len());",
    ] {
        assert_eq!(run(script, 100_000).0, Some(Halt::OutOfMemory), "{script}");
    }
}
