//! The elision rule of `docs/frames.md`, which must hold whether or not anything is fused.

use coroj::Options;

use crate::{frames, named, run, unfused};

const LIBRARY: &str = r#"
fn upto(n: int) yields int { for i in 0..n { yield i; } }
fn noisy(name: str) yields int { defer { print(f"{name} ends"); } yield 1; yield 2; }
"#;

/// Checks the output, and returns the frames allocated with fusion and without.
fn allocations(text: &str, expected: &str) -> [u64; 2] {
    [Options::default(), unfused()].map(|options| {
        let (output, stats) = run(&format!("{LIBRARY}{text}"), options);
        assert_eq!(output, expected, "{options:?}");
        stats.frames_allocated - run("", options).1.frames_allocated
    })
}

#[track_caller]
fn allocates_nothing(text: &str, expected: &str) {
    assert_eq!(allocations(text, expected), [0, 0]);
}

#[test]
fn made_afresh_in_each_round_of_a_loop() {
    allocates_nothing(
        "let mut total = 0;
         for n in 0..100 { for i in upto(n) { total += i; } }
         print(total);",
        "161700\n",
    );
}

#[test]
fn resumed_by_hand_and_abandoned() {
    allocates_nothing(
        r#"{ let g = noisy("g"); print(g.next()); print(g.done()); }  print("after");"#,
        "Some(1)\nfalse\ng ends\nafter\n",
    );
}

#[test]
fn one_of_two_chosen_at_run_time() {
    allocates_nothing(
        r#"for n in 0..2 { let g = if n == 0 { upto(5) } else { noisy("g") }; print(g.sum()); }"#,
        "10\ng ends\n3\n",
    );
}

#[test]
fn passed_to_a_function_too_large_to_inline() {
    let steps = "total += g.next().unwrap_or(0);".repeat(100);
    allocates_nothing(
        &format!(
            "fn drain(g: Gen<int>) -> int {{ let mut total = 0; {steps} total }}
             print(drain(upto(10)) + drain(upto(200)));"
        ),
        "4995\n",
    );
}

#[test]
fn passed_to_recursive_functions() {
    allocates_nothing(
        "fn even(g: Gen<int>) -> int { match g.next() { Some(x) => x + odd(g), None => 0 } }
         fn odd(g: Gen<int>) -> int { match g.next() { Some(x) => even(g) - x, None => 0 } }
         print(even(upto(9)));",
        "4\n",
    );
}

#[test]
fn made_in_a_recursive_function() {
    allocates_nothing(
        "fn leaves(depth: int) -> int {
             if depth == 0 { return 1; }
             let mut total = 0;
             for _ in upto(3) { total += leaves(depth - 1); }
             total
         }
         print(leaves(4));",
        "81\n",
    );
}

#[test]
fn passed_through_adapters() {
    allocates_nothing(
        "fn doubled(source: Gen<int>) yields int { for x in source { yield 2 * x; } }
         let pairs = doubled(upto(100)).filter(|x| x % 3 == 0).zip(upto(4).chain(upto(2)));
         print(pairs.map(|(a, b)| a + b).take(5).sum());",
        "66\n",
    );
}

#[test]
fn passed_to_a_function_that_gives_it_back() {
    allocates_nothing(
        "fn advanced(g: Gen<int>, n: int) -> Gen<int> {
             if n == 0 { g } else { g.next(); advanced(g, n - 1) }
         }
         print(advanced(upto(6), 4).sum());",
        "9\n",
    );
}

#[test]
fn delegated_to_awaited_and_used_by_with() {
    allocates_nothing(
        r#"fn both() yields int { yield from upto(3); yield from noisy("inner"); }
           fn scope() yields int { yield 7; print("left"); }
           async fn ticks() yields int { for x in both() { await yield_now(); yield x; } }
           async fn total() -> int { let mut t = 0; for await x in ticks() { t += x; } t }
           with x = scope() { print(x + await total()); }"#,
        "inner ends\n13\nleft\n",
    );
}

#[test]
fn destroyed_by_an_error_passing_through() {
    allocates_nothing(
        r#"fn fail() { let g = noisy("g"); g.next(); panic("boom"); }
           try { fail(); } catch e { print(e); }"#,
        "g ends\nboom\n",
    );
}

#[test]
fn children_awaited_in_turn_share_space() {
    let text = "
        async fn child(n: int) -> int { let t: [int; 64] = [n; 64]; await yield_now(); t[n & 63] }
        async fn one(n: int) -> int { await child(n) }
        async fn three(n: int) -> int { await child(await child(await child(n))) }
        print(await one(1) + await three(2));";
    allocates_nothing(text, "3\n");
    for options in [Options::default(), unfused()] {
        let frames = frames(text, options);
        assert!(named(&frames, "one").size > 512);
        assert_eq!(named(&frames, "three").size, named(&frames, "one").size);
    }
}

#[test]
fn the_limit_is_4096_bytes() {
    let with_words = |words: usize| {
        // The header and `n` take the other sixteen bytes.
        format!(
            "fn table(n: int) yields int {{ let t: [int; {words}] = [n; {words}]; yield 0; yield t[n]; }}
             fn drain(g: Gen<int>) -> int {{ g.next().map(|x| x + drain(g)).unwrap_or(0) }}
             print(drain(table(3)));"
        )
    };
    assert_eq!(frames(&with_words(510), Options::default())[0].size, 4096);
    allocates_nothing(&with_words(510), "3\n");
    assert_eq!(allocations(&with_words(511), "3\n"), [1, 1]);
}

#[test]
fn instances_in_use_together_get_a_frame_each() {
    let text = "
        let mut previous = upto(0);
        for n in 1..=3 {
            let g = upto(n + 1);
            g.next();
            print(previous.sum());
            previous = g;
        }";
    assert!(allocations(text, "0\n1\n3\n").iter().all(|&frames| frames >= 3));
}

/// The body of `make` lets `g` get into `kept`. Its stack is overwritten before `g` is resumed.
#[track_caller]
fn survives_escaping(body: &str) {
    let text = format!(
        r#"let kept: List<Gen<int>> = [];
           fn keep(g: Gen<int>, depth: int) {{ if depth == 0 {{ kept.push(g); }} else {{ keep(g, depth - 1); }} }}
           fn make(n: int) {{ let g = noisy("g"); g.next(); {body} }}
           fn scribble(n: int) -> int {{ let t: [int; 64] = [-1; 64]; if n == 0 {{ 0 }} else {{ scribble(n - 1) + t[n] }} }}
           fn deep(n: int) {{ if n == 0 {{ make(kept.len()); }} else {{ deep(n - 1); }} }}
           try {{ deep(2); }} catch e {{ }}
           print(scribble(9));
           print(kept[0].next());"#
    );
    assert!(allocations(&text, "-9\nSome(2)\ng ends\n").iter().all(|&frames| frames >= 1));
}

#[test]
fn escaping_on_one_branch() {
    survives_escaping("if n == 0 { kept.push(g); }");
}

#[test]
fn escaping_only_when_an_error_is_caught() {
    survives_escaping("try { print(1 / n); } catch e { kept.push(g); }");
}

#[test]
fn escaping_in_a_defer_while_an_error_leaves() {
    survives_escaping("defer { kept.push(g); } print(1 / n);");
}

#[test]
fn escaping_at_the_bottom_of_a_recursion() {
    survives_escaping("keep(g, 5);");
}

#[test]
fn escaping_inside_an_adapter() {
    survives_escaping("kept.push(g.map(|x| x + n));");
}

#[test]
fn escaping_from_a_closure() {
    survives_escaping("let actions = [|| kept.push(g)]; actions[n]();");
}

#[test]
fn a_recursive_child_is_allocated_only_if_it_suspends() {
    let tree = |leaf: &str| {
        format!(
            "async fn tree(depth: int) -> int {{
                 if depth == 0 {{ {leaf} return 1; }}
                 await tree(depth - 1) + await tree(depth - 1)
             }}
             print(await tree(4));"
        )
    };
    allocates_nothing(&tree(""), "16\n");
    assert_eq!(allocations(&tree("await yield_now();"), "16\n"), [31, 31]);
}
