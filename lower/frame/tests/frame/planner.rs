//! What the planner keeps, and what it shares.

use crate::Planned;

fn generator(params: &str, body: &str) -> Planned {
    Planned::new(&format!(
        "protocol p = generator sent(i64) yields(i64)\n\
         func fallible() -> i64 fails\n\
         func f({params}) -> ref fails coroutine p {{{body}}}"
    ))
}

impl Planned {
    fn spilled(&self, state: usize) -> Vec<&str> {
        let spills = self.plan.states[state].spills.iter();
        let mut names =
            Vec::from_iter(spills.map(|spill| self.name(self.body().name(spill.value))));
        names.sort();
        names
    }

    /// The size, which must also be the lower bound.
    fn least_size(&self) -> u32 {
        assert_eq!(self.check(), Ok(self.plan.size));
        self.plan.size
    }
}

#[test]
fn every_kind_of_definition_is_spilled_where_it_is_live() {
    let planned = generator(
        "i64",
        "
entry(%argument: i64):
    call fallible() [made, failed]
made(%early: i64):
    begin [started, !]
started:
    jump again(%argument)
again(%parameter: i64):
    yield %early [resumed, !]
resumed(%sent: i64):
    yield %parameter [later, !]
later(%unused: i64):
    jump again(%sent)
failed(%error: i64):
    fail %error
",
    );
    assert_eq!(planned.spilled(0), ["argument", "early"]);
    assert_eq!(planned.spilled(1), ["early", "parameter"]);
    assert_eq!(planned.spilled(2), ["early", "sent"]);
    assert_eq!(planned.least_size(), 24);
}

#[test]
fn a_slot_written_before_begin_is_kept_through_a_derived_pointer() {
    let planned = generator(
        "i64",
        "
    slot $early size 32
entry(%index: i64):
    zero 32, $early
    %item: ptr = add $early, %index
    begin [started, !]
started:
    %x: i64 = load i64, %item
    yield %x [done, !]
done(%sent: i64):
    return
",
    );
    assert_eq!(planned.plan.states[0].slots, [planned.slot("early")]);
    assert_eq!(planned.plan.states[1].slots, []);
    assert_eq!(planned.least_size(), 48);
}

#[test]
fn a_kept_pointer_takes_its_slot_off_the_stack_before_anything_is_written() {
    let planned = generator(
        "i64",
        "
    slot $late size 32
entry(%index: i64):
    %item: ptr = add $late, %index
    begin [started, !]
started:
    store i64, %item, 7
    %x: i64 = load i64, $late
    yield %x [done, !]
done(%sent: i64):
    return
",
    );
    assert_eq!(planned.plan.states[0].slots, [planned.slot("late")]);
}

#[test]
fn a_start_is_sunk_past_a_suspend() {
    let planned = generator(
        "",
        "
    slot $scratch size 512
entry:
    slot_start $scratch
    begin [started, !]
started:
    store i64, $scratch, 7
    %x: i64 = load i64, $scratch
    yield %x [done, !]
done(%sent: i64):
    return
",
    );
    assert_eq!(planned.plan.slots, []);
    assert_eq!(planned.least_size(), 8);
}

#[test]
fn an_over_aligned_slot_has_room_to_be_aligned() {
    let mut planned = generator(
        "",
        "
    slot $vector size 64 align 64
entry:
    zero 64, $vector
    begin [started, !]
started:
    %x: i64 = load i64, $vector
    return
",
    );
    assert_eq!(planned.placed("vector").size, 64 + 56);
    assert_eq!(planned.least_size(), 128);
}

#[test]
fn values_of_any_type_share_bytes_with_a_slot() {
    let planned = generator(
        "i8, f64, i16, f32, i8",
        "
    slot $bytes size 16
entry(%a: i8, %b: f64, %c: i16, %d: f32, %e: i8):
    begin [started, !]
started:
    store i8, $bytes, %a
    store i8 any+1, $bytes, %e
    store i16 any+2, $bytes, %c
    store f32 any+4, $bytes, %d
    store f64 any+8, $bytes, %b
    yield 0 [resumed, !]
resumed(%sent: i64):
    %x: i64 = load i64, $bytes
    return
",
    );
    assert_eq!(planned.least_size(), 24);
}

#[test]
fn an_array_that_is_moved_stays_in_the_same_bytes() {
    let planned = generator(
        "",
        "
    slot $from size 256
    slot $to size 256
entry:
    zero 256, $from
    begin [started, !]
started:
    copy 256, $to, $from
    yield 0 [resumed, !]
resumed(%sent: i64):
    %x: i64 = load i64, $to
    return
",
    );
    assert_eq!(planned.least_size(), 264);
}

#[test]
fn a_value_is_recomputed_only_to_shrink_the_frame() {
    let with_arguments = |types: &str, params: &str, sum: &str| {
        let body = format!(
            "
entry({params}):
    begin [started, !]
started:
    %x: i64 = {sum}
    %near: i64 = xor %x, 5
    yield %x [resumed, !]
resumed(%sent: i64):
    %both: i64 = add %x, %near
    return
"
        );
        generator(types, &body)
    };
    let tight = with_arguments("i64", "%a: i64", "add %a, %a");
    assert_eq!((tight.spilled(1), tight.least_size()), (vec!["x"], 16));
    let roomy = with_arguments("i64, i64", "%a: i64, %b: i64", "add %a, %b");
    assert_eq!((roomy.spilled(1), roomy.least_size()), (vec!["near", "x"], 24));
}
