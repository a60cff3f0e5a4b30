//! The planner against the checker, on control flow that nobody would write.

use proptest::collection::vec;
use proptest::prelude::*;

use crate::Planned;

const TYPES: [&str; 6] = ["i8", "i16", "i32", "i64", "i64", "f64"];
/// Size and alignment.
const SLOTS: [(u32, u32); 5] = [(16, 8), (16, 8), (40, 8), (20, 4), (32, 32)];

/// Which instruction or terminator, and two numbers that pick its operands.
type Choice = (u8, usize, usize);

fn instruction((kind, a, b): Choice, id: &str) -> String {
    let (var, slot, other) = (a % TYPES.len(), b % SLOTS.len(), a % SLOTS.len());
    let ty = TYPES[var];
    let get = format!("%{id}: {ty} = get #v{var}");
    match kind {
        0 | 1 => format!("%{id}: {ty} = load {ty}, $s{slot}\n set #v{var}, %{id}"),
        2 | 3 => format!("{get}\n store {ty}, $s{slot}, %{id}"),
        4 => format!("%{id}: i64 = get #v3\n %{id}x: i64 = xor %{id}, 5\n set #v4, %{id}x"),
        5 => format!("slot_start $s{slot}"),
        6 => format!("zero {}, $s{slot}", SLOTS[slot].0),
        7 => format!("copy 16, $s{slot}, $s{other}"),
        8 => format!("%{id}: ptr = add $s{slot}, 8\n set #pointer, %{id}"),
        _ => format!("{get}\n %{id}p: ptr = get #pointer\n store {ty}, %{id}p, %{id}"),
    }
}

fn terminator((kind, a, b): Choice, id: usize, blocks: usize) -> String {
    let (next, a, b) = ((id + 1) % blocks, a % blocks, b % blocks);
    let onward = format!("on{id}:\n jump b{next}");
    match kind {
        0..=3 => format!("yield [on{id}, !]\n{onward}"),
        4 => format!(
            "delegate p, null [on{id}, bad{id}, !]\n{onward}\nbad{id}(%x{id}: i64):\n jump b{a}"
        ),
        5..=8 => format!(
            "%c{id}: i8 = get #v0\n branch %c{id} [on{id}, or{id}]\n{onward}\nor{id}:\n jump b{b}"
        ),
        _ => "return".to_owned(),
    }
}

fn coroutine(blocks: &[(Vec<Choice>, Choice)]) -> String {
    let mut lines = vec!["protocol p = generator\nfunc f() -> ref coroutine p {".to_owned()];
    let slot = |(n, (size, align))| format!("slot $s{n} size {size} align {align}");
    lines.extend(SLOTS.into_iter().enumerate().map(slot));
    lines.extend(TYPES.iter().enumerate().map(|(n, ty)| format!("var #v{n}: {ty}")));
    lines.push("var #pointer: ptr\nentry:\n begin [started, !]\nstarted:\n jump b0".to_owned());
    for (block, (insts, last)) in blocks.iter().enumerate() {
        lines.push(format!("b{block}:"));
        let inst = |(n, &choice)| instruction(choice, &format!("t{block}_{n}"));
        lines.extend(insts.iter().enumerate().map(inst));
        lines.push(terminator(*last, block, blocks.len()));
    }
    lines.join("\n") + "\n}"
}

fn choice() -> impl Strategy<Value = Choice> {
    (0..10u8, 0..30usize, 0..30usize)
}

proptest! {
    #[test]
    fn every_plan_is_safe(blocks in vec((vec(choice(), 0..5), choice()), 1..10)) {
        let planned = Planned::new(&coroutine(&blocks));
        prop_assert!(planned.check().is_ok_and(|bound| bound <= planned.plan.lower_bound));
    }
}
