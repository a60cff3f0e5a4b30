//! Each test breaks a good plan in one way.

use coroj_frame::{Fault, Occupant};

use crate::Planned;

/// Its states are the `begin`, the `yield` and the `delegate`.
const MIXED: &str = "
protocol p = generator yields(i64) returns(i64, i64)
func f(i64, i32, ref, ref) -> ref coroutine p {
    slot $table size 16
entry(%n: i64, %small: i32, %text: ref, %child: ref):
    begin [started, !]
started:
    %next: i64 = add %n, 1
    %read: i64 = load i64 field+8, %text
    store i64, $table, %n
    yield %n [resumed, !]
resumed:
    delegate generator yields(i64), %child [returned, failed, !]
returned:
    store i32 item+8, $table, %small
    store i64 field+8, %text, %read
    release %text
    return %n, %next
failed(%error: i64):
    fail %error
}";

/// The two slots cross different suspends, and are both in use only between them.
const HANDED_OVER: &str = "
protocol p = generator yields(i64)
func f() -> ref coroutine p {
    slot $old size 16
    slot $new size 16
entry:
    begin [started, !]
started:
    zero 16, $old
    yield 0 [middle, !]
middle:
    zero 16, $new
    %x: i64 = load i64, $old
    yield %x [last, !]
last:
    %y: i64 = load i64, $new
    yield %y [done, !]
done:
    return
}";

fn fault_after(text: &str, damage: impl FnOnce(&mut Planned)) -> Fault {
    let mut planned = Planned::new(text);
    damage(&mut planned);
    planned.check().unwrap_err()
}

macro_rules! catches {
    ($name:ident, $text:ident, $damage:expr, $fault:pat) => {
        #[test]
        fn $name() {
            let fault = fault_after($text, $damage);
            assert!(matches!(fault, $fault), "{fault}");
        }
    };
}

catches!(a_lost_state, MIXED, |p| drop(p.plan.states.pop()), Fault::WrongStates);
catches!(
    a_lost_value,
    MIXED,
    |p| _ = p.plan.states[0].spills.pop(),
    Fault::Missing(Occupant::Value(_), _)
);
catches!(
    a_slot_left_on_the_stack,
    MIXED,
    |p| p.plan.slots.clear(),
    Fault::Missing(Occupant::Slot(_), _)
);
catches!(
    a_slot_that_a_state_does_not_list,
    MIXED,
    |p| p.plan.states[1].slots.clear(),
    Fault::Missing(Occupant::Slot(_), _)
);
catches!(
    a_value_in_half_of_another,
    MIXED,
    |p| p.spill(1, "small").offset = p.spill(1, "n").offset + 4,
    Fault::Overlap(Occupant::Value(_), Occupant::Value(_), _)
);
catches!(
    a_value_in_a_slot,
    MIXED,
    |p| p.spill(1, "n").offset = p.placed("table").offset + 8,
    Fault::Overlap(Occupant::Slot(_), Occupant::Value(_), _)
);
catches!(
    a_value_in_the_header,
    MIXED,
    |p| p.spill(0, "small").offset = 4,
    Fault::Overlap(Occupant::Header, Occupant::Value(_), _)
);
catches!(
    a_value_in_the_links_of_a_delegation,
    MIXED,
    |p| p.spill(2, "n").offset = 16,
    Fault::Overlap(Occupant::Header, Occupant::Value(_), _)
);
catches!(
    slots_that_meet_only_between_suspends,
    HANDED_OVER,
    |p| p.placed("new").offset = p.placed("old").offset,
    Fault::Overlap(Occupant::Slot(_), Occupant::Slot(_), _)
);
catches!(
    a_misaligned_value,
    MIXED,
    |p| p.spill(0, "small").offset += 2,
    Fault::Misaligned(Occupant::Value(_))
);
catches!(
    a_misaligned_slot,
    MIXED,
    |p| p.placed("table").offset += 4,
    Fault::Misaligned(Occupant::Slot(_))
);
catches!(a_short_slot, MIXED, |p| p.placed("table").size -= 1, Fault::Truncated(_));
catches!(a_short_frame, MIXED, |p| p.plan.size -= 8, Fault::OutsideFrame(Occupant::Value(_)));
catches!(no_room_to_return, MIXED, |p| p.plan.size = 16, Fault::OutsideFrame(Occupant::Result));
catches!(a_leaked_count, MIXED, |p| p.spill(1, "text").owned = false, Fault::WrongOwnership(..));
catches!(
    recomputing_from_memory_that_may_change,
    MIXED,
    |p| {
        let read = p.value("read");
        p.plan.states[1].spills.retain(|spill| spill.value != read);
        p.plan.states[1].recomputed.push(read);
    },
    Fault::CannotRecompute(..)
);

#[test]
fn the_bound_does_not_depend_on_the_plan() {
    let mut planned = Planned::new(MIXED);
    // The links, the table, three words and an `i32`; `next` can be recomputed.
    assert_eq!(planned.check(), Ok(72));
    planned.plan.size += 64;
    planned.plan.lower_bound = 0;
    planned.spill(1, "n").offset = 128;
    assert_eq!(planned.check(), Ok(72));
}
