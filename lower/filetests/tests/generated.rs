//! Cases that are too long to write out.

use std::fmt::Write;

use coroj_filetests::outcome;

/// A generator of running totals that yields `count` times, each from a state of its own.
fn many_suspends(count: usize) -> String {
    let mut ir = "func many(i64, i64) -> ref coroutine generator yields(i64) {
        start(%value0: i64, %total0: i64):
            begin [resumed0, closed0]\n"
        .to_owned();
    for (state, next) in (0..count).zip(1..) {
        let state = format!(
            "closed{state}(%error{state}: i64) cold:
                fail %error{state}
            resumed{state}:
                %total{next}: i64 = add %total{state}, %value{state}
                %value{next}: i64 = add %value{state}, 1
                yield %total{next} [resumed{next}, closed{next}]"
        );
        writeln!(ir, "{state}").unwrap();
    }
    ir + &format!(
        "closed{count}(%error: i64) cold:
            fail %error
        resumed{count}:
            return
        }}\n"
    )
}

const SUSPENDS: usize = 2000;

#[test]
fn thousands_of_suspends_run_in_order() {
    let main = "func main() fails {
        start:
            %items: ref = call many(1, 0)
            tail_call consume(%items)
        }";
    let printed = outcome(&format!("; test: run\n{}{main}", many_suspends(SUSPENDS))).unwrap();
    let totals: String = (1..=SUSPENDS).map(|n| format!("{}\n", n * (n + 1) / 2)).collect();
    assert!(printed == totals, "{printed}");
}

#[test]
fn thousands_of_suspends_share_two_fields() {
    let plan = outcome(&format!("; test: frames\n{}", many_suspends(SUSPENDS))).unwrap();
    assert_eq!(plan.lines().next(), Some("; many: 24 bytes, lower bound 24"));
}
