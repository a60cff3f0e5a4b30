//! Recognises the cleanups that need no code.

use rustc_hash::FxHashMap;

use crate::{Block, Body, Counted, Op, Value};

/// What destroying the state releases, in order, if it does nothing else.
pub fn only_releases(body: &Body, suspend: Block) -> Option<Vec<(Value, Counted)>> {
    if matches!(body.blocks[suspend].term.op, Op::Stage(_)) {
        return None;
    }
    let mut arguments = FxHashMap::<Value, Value>::default();
    let mut released = Vec::new();
    let mut block = body.blocks[suspend].term.destroyed();
    for _ in 0..body.blocks.len() {
        let data = &body.blocks[block];
        let resolve = |value: &Value| arguments.get(value).copied().unwrap_or(*value);
        for inst in &data.insts {
            match inst.op {
                Op::Release(counted) if body.is_computed(resolve(&inst.args[0])) => {
                    released.push((resolve(&inst.args[0]), counted))
                }
                Op::Release(_) | Op::Trace => {}
                _ => return None,
            }
        }
        match data.term.op {
            Op::Fail => return Some(released),
            Op::Jump => block = data.term.targets[0],
            _ => return None,
        }
        let args: Vec<Value> = data.term.args.iter().map(resolve).collect();
        arguments.extend(body.blocks[block].params.iter().copied().zip(args));
    }
    None
}
