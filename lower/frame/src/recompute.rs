//! Rematerialisation: leaving out of a frame what is one cheap step from something it keeps.

use coroj_ir::analysis::Defs;
use coroj_ir::{Body, Op, Region, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::State;

/// Whether doing it again on every resume costs about as little as a load.
pub fn is_cheap(op: Op) -> bool {
    !matches!(op, Op::Div { .. } | Op::Rem { .. } | Op::FDiv | Op::Sqrt)
}

/// The spills that could all be recomputed from the rest.
///
/// An operand that is live here has the value it had when it was used: had it been redefined since,
/// the result could not still be live, as its own definition comes after that of the operand.
pub fn candidates(body: &Body, defs: &Defs, state: &State) -> Vec<Value> {
    let is_owned: FxHashMap<Value, bool> =
        state.spills.iter().map(|spill| (spill.value, spill.owned)).collect();
    let can_recompute = |value: &Value| {
        defs.inst(body, *value).is_some_and(|inst| match inst.op {
            op if !is_cheap(op) => false,
            Op::Load(access) => {
                access.region == Region::Fixed
                    && access.ty != Type::Ref
                    && is_owned.get(&inst.args[0]) == Some(&true)
            }
            op => {
                op.is_pure()
                    && inst
                        .args
                        .iter()
                        .all(|arg| !body.is_computed(*arg) || is_owned.contains_key(arg))
            }
        })
    };
    state.spills.iter().map(|spill| spill.value).filter(can_recompute).collect()
}

/// Recomputes only as many of `candidates` as it takes to save `excess` bytes.
pub fn shed(body: &Body, state: &mut State, mut candidates: Vec<Value>, mut excess: u32) {
    while excess > 0
        && let Some(value) = candidates.pop()
    {
        excess = excess.saturating_sub(body.ty(value).size());
        state.recomputed.push(value);
    }
    let recomputed: FxHashSet<Value> = state.recomputed.iter().copied().collect();
    state.spills.retain(|spill| !recomputed.contains(&spill.value));
}
