use coroj::frames::{Fate, report};
use coroj::{Lowering, Options, Source};

use crate::{frames, named, unfused};

const UPTO: &str = "fn upto(n: int) yields int { for i in 0..n { yield i; } }\n";

/// What becomes of `upto` in a program that defines it on its first line.
fn fates(text: &str, options: Options) -> Vec<String> {
    let frames = frames(&format!("{UPTO}{text}"), options);
    let origins = named(&frames, "upto").created.iter();
    origins.map(|origin| format!("{:?}: {}", origin.fate, origin.reason)).collect()
}

#[test]
fn the_drawing() {
    let text = r#"enum Tree { Leaf, Node(Tree, int, Tree) }

fn walk(tree: Tree) yields int {
    if let Tree::Node(left, value, right) = tree {
        yield from walk(left);
        yield value;
        yield from walk(right);
    }
}

async fn mean(samples: [float; 4], mut rounds: u8, at: int) -> float {
    await yield_now();
    let sum = samples[at] + rounds as float;
    await yield_now();
    sum / 2.0
}

let kept = [walk(Tree::Leaf)];
print(kept[0].count());
"#;
    let report = report(&Source::new("drawing.coro", text), &Options::default()).unwrap();
    insta::assert_snapshot!(report);
}

#[test]
fn every_coroutine_is_listed_in_source_order() {
    let text = "
        fn unused() yields int { yield 1; }
        fn once<T>(x: T) yields T { yield x; }
        fn later() -> Future<int> { async { 1 } }
        print(once(1).count() + once((1, 2, 3)).count());";
    let frames = frames(text, Options::default());
    let listed = Vec::from_iter(frames.iter().map(|frame| (&frame.name[..], frame.size)));
    assert_eq!(
        listed,
        [("unused", 16), ("once<int>", 16), ("once<(int, int, int)>", 32), ("later::{async}", 16)]
    );
    assert_eq!(frames[0].created, []);
}

#[test]
fn each_fate_has_its_reason() {
    let cases = [
        ("print(upto(3).sum());", "Fused: its code is part of the function that uses it"),
        ("if 1 > 2 { print(upto(3).sum()); }", "Removed: this never runs"),
        ("let all = [upto(3)]; print(all);", "Heap: its handle is stored"),
        (
            "fn f(n: int) -> Gen<int> { if n > 0 { f(n - 1) } else { upto(3) } } print(f(1).sum());",
            "Heap: its handle is returned",
        ),
        (
            "fn f(g: Gen<int>) { if g.next().is_some() { f(g); } } f(upto(3));",
            "Elided: its handle does not escape",
        ),
        (
            "let all = [];
             all.push(0..1);
             fn f(g: Gen<int>) { if g.next().is_some() { f(g); } else { all.push(g); } }
             f(upto(3));",
            "Heap: its handle is passed to `f`, which may keep it",
        ),
        (
            "let mut g = 0..1; for n in 0..3 { let h = upto(n); g.next(); g = h; }",
            "Heap: an earlier one made here may still be in use",
        ),
    ];
    for (text, expected) in cases {
        let fates = fates(text, Options::default());
        assert!(matches!(&fates[..], [only] if only.starts_with(expected)), "{text}: {fates:?}");
    }
}

#[test]
fn fates_follow_the_options() {
    let text = "print(upto(3).sum());";
    assert_eq!(fates(text, unfused()), ["Elided: its handle does not escape"]);
    let unoptimised = Options { optimize: false, ..Options::default() };
    assert_eq!(fates(text, unoptimised), ["Heap: optimisation is off"]);
}

#[test]
fn an_inlined_place_has_a_fate_for_each_caller() {
    let text = "
        fn make() -> Gen<int> { upto(3) }
        fn drain(g: Gen<int>) { if g.next().is_some() { drain(g); } }
        drain(make());
        print([make()]);";
    let frames = frames(&format!("{UPTO}{text}"), Options::default());
    let [elided, heap] = &frames[0].created[..] else { panic!("{}", frames[0]) };
    assert_eq!((elided.fate, heap.fate), (Fate::Elided, Fate::Heap));
    assert_eq!(elided.location, heap.location);
}

#[test]
fn an_unused_coroutine_changes_no_fate() {
    // Something this large is fused only if one place makes it.
    let steps = "x = x * 3 % 1001;".repeat(400);
    let text = format!(
        "fn large(mut x: int) yields int {{ loop {{ {steps} yield x; }} }}
         fn unused() yields int {{ yield from large(2); }}
         print(large(args().len()).next());"
    );
    let fates = |text: &str| {
        let frames = frames(text, Options::default());
        Vec::from_iter(frames[0].created.iter().map(|origin| origin.fate))
    };
    assert_eq!(fates(&text), [Fate::Fused]);
    assert_eq!(fates(&(text + "print([unused()]);")), [Fate::Elided, Fate::Elided]);
}

#[test]
fn the_lowering_is_the_one_chosen_or_forced() {
    let text = format!(
        "{UPTO} fn scope() yields int {{ yield 1; }}
         fn stored() yields int {{ loop {{ yield 1; }} }}
         fn many() yields int {{ yield 1; yield 2; yield 3; yield 4; yield 5; }}
         with x = scope() {{ print(upto(x).sum()); print([stored()]); for n in many() {{ print(n); }} }}"
    );
    let lowerings = |options| Vec::from_iter(frames(&text, options).iter().map(|f| f.lowering));
    assert_eq!(
        lowerings(unfused()),
        [Lowering::Continuation, Lowering::Once, Lowering::Continuation, Lowering::Switch]
    );
    let forced = Options { lowering: Some(Lowering::Switch), ..unfused() };
    assert_eq!(lowerings(forced), [Lowering::Switch; 4]);
}
