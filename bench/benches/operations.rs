//! The cost of each basic operation on coroutines, as a script pays it, and of compiling.
//!
//! Each script does its operation [`OPERATIONS`] times, so criterion's throughput is per operation.

use coroj::{Lowering, Options, Settings, Source};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const OPERATIONS: u64 = 1_000_000;

/// Resumes `g(1)` where nothing is known of it: it comes from a list, through a closure.
const PULL_UNKNOWN: &str = "
    let (kept, pulls) = ([g(1)], [|g: Gen<int>| g.next().unwrap()]);
    let mut total = 0;
    for _ in 0..N { total ^= pulls[0](kept[0]); }";
/// The same where it is known which coroutine it is, but it escapes and so is not fused.
const PULL_KNOWN: &str = "
    let h = g(1);
    let kept = [h];
    let mut total = 0;
    for _ in 0..N { total ^= h.next().unwrap(); }";
const PULL_FUSED: &str = "let total = g(1).take(N).fold(0, |a, x| a ^ x);";

/// A generator `g` that goes through its states in turn.
fn states_in_turn(states: usize) -> String {
    let step = |state| format!("yield s; s = (s + {state}) & 0xffff;");
    format!(
        "fn g(mut s: int) yields int {{ loop {{ {} }} }}",
        (1..=states).map(step).collect::<String>()
    )
}

/// A generator `g` that goes through its states in an order that cannot be predicted.
fn states_at_random(states: usize) -> String {
    let arm = |state| format!("{state} => {{ yield s + {state}; s ^= {state} + 1; }}");
    format!(
        "fn g(mut s: int) yields int {{
            loop {{ s = (s * 69069 + 1) & 0x3fffffff; match (s >> 20) % {states} {{ {} _ => {{}} }} }}
        }}",
        (0..states).map(arm).collect::<String>()
    )
}

/// Times a script that leaves its result in `total`.
fn time(criterion: &mut Criterion, group: &str, name: &str, script: &str, options: &Options) {
    let text = format!("const N: int = {OPERATIONS};\n{script}\nassert(total != -1);");
    let program = coroj::compile(&Source::new(name, text), options).expect("the script compiles");
    let run = || program.instantiate(Settings::default()).run().expect("the script runs");
    let mut group = criterion.benchmark_group(group);
    group
        .throughput(Throughput::Elements(OPERATIONS))
        .bench_function(name, |bencher| bencher.iter(run));
}

fn resumes(criterion: &mut Criterion) {
    let options = Options::default();
    for (name, pull) in [("fused", PULL_FUSED), ("known", PULL_KNOWN), ("unknown", PULL_UNKNOWN)] {
        time(criterion, "resume", name, &(states_in_turn(1) + pull), &options);
    }
    for depth in [1, 100, 10_000] {
        let script = format!(
            "fn under(depth: int) yields int {{ if depth == 0 {{ yield from 0..N; }} else {{ yield from under(depth - 1); }} }}
             let total = under({depth}).sum();"
        );
        time(criterion, "resume", &format!("delegated {depth} deep"), &script, &options);
    }
}

fn lives_and_tasks(criterion: &mut Criterion) {
    let scripts = [
        (
            "create, resume and destroy",
            "fn g(x: int) yields int { yield x; yield x + 1; }
             let kept = [g(0)];
             let mut total = 0;
             for i in 0..N { kept[0] = g(i); total += kept[0].next().unwrap(); }",
        ),
        (
            "recursive await",
            "async fn down(n: int) -> int { if n == 0 { 0 } else { 1 + await down(n - 1) } }
             let mut total = 0;
             for _ in 0..N / 20 { total += await down(19); }",
        ),
        (
            "task switch",
            "async fn idle() { for _ in 0..N / 2 { await yield_now(); } }
             let total = (await join_all([idle(), idle()])).len();",
        ),
        (
            "spawn and await",
            "async fn same(x: int) -> int { x }
             let mut total = 0;
             for i in 0..N { total += await spawn(same(i)); }",
        ),
        (
            "send and receive",
            "let channel = Channel::new(16);
             spawn(async { for i in 0..N { await channel.send(i); } channel.close(); });
             let mut total = 0;
             for await x in channel { total += x; }",
        ),
    ];
    for (name, script) in scripts {
        time(criterion, "operation", name, script, &Options::default());
    }
}

/// The measurements behind the choice of a lowering.
fn lowerings(criterion: &mut Criterion) {
    let mut compare = |case: &str, script: &str, lowerings: &[Lowering], fuse| {
        for &lowering in lowerings {
            let options = Options { lowering: Some(lowering), fuse, ..Options::default() };
            time(criterion, "lowering", &format!("{case}/{lowering:?}"), script, &options);
        }
    };
    let both = [Lowering::Switch, Lowering::Continuation];
    for states in [1, 4, 16] {
        compare(
            &format!("known, {states} in turn"),
            &(states_in_turn(states) + PULL_KNOWN),
            &both,
            true,
        );
        compare(
            &format!("unknown, {states} in turn"),
            &(states_in_turn(states) + PULL_UNKNOWN),
            &both,
            true,
        );
        compare(
            &format!("unknown, {states} at random"),
            &(states_at_random(states) + PULL_UNKNOWN),
            &both,
            true,
        );
    }
    let with = "
        let mut held = 0;
        fn lock(i: int) yields int { held += 1; yield i; held -= 1; }
        let mut total = 0;
        for i in 0..N { with x = lock(i) { total += x; } }";
    compare("with", with, &[Lowering::Switch, Lowering::Continuation, Lowering::Once], false);
}

fn compiling(criterion: &mut Criterion) {
    let programs = [
        ("one line", "print(1);"),
        ("job_queue", include_str!("../../examples/job_queue.coro")),
        ("json", include_str!("../../examples/json.coro")),
    ];
    for (name, text) in programs {
        let source = Source::new(name, text);
        let compile =
            || coroj::compile(&source, &Options::default()).expect("the program compiles");
        criterion.benchmark_group("compile").bench_function(name, |bencher| bencher.iter(compile));
    }
}

criterion_group!(benches, resumes, lives_and_tasks, lowerings, compiling);
criterion_main!(benches);
