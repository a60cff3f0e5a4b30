//! How each state is destroyed.
//!
//! Most cleanups only release what the frame holds; the state's shape lists that, and no code is
//! needed. The rest get their own copy of the cleanup, in which releasing or closing another
//! coroutine is a suspend: the runtime does it from its work list and then continues this one, so
//! chains of any length are destroyed in order without recursion.

use coroj_ir::analysis::{only_releases, region};
use coroj_ir::edit::{Builder, Copier, remove_dead_code, tidy_blocks};
use coroj_ir::{Access, Block, Body, Counted, Inst, IntCmp, Module, Op, Refs, Staged, Type, abi};

use crate::chain::STATE;
use crate::coroutine::Coroutine;

/// Gives the states that need code for their destruction a staged copy of it. The frame has to be
/// planned afterwards, as each stage is a state.
pub fn stage_destruction(module: &Module, body: &mut Body) {
    let suspends: Vec<Block> =
        body.suspends().filter(|&suspend| only_releases(body, suspend).is_none()).collect();
    if suspends.is_empty() {
        return;
    }
    let original = body.clone();
    let destroyed = |suspend: &Block| original.blocks[*suspend].term.destroyed();
    let cleanup = region(&original, suspends.iter().map(destroyed), |term| &term.targets);
    let first_copy = body.blocks.len();
    let mut copier = Copier::within(&original, &cleanup);
    for suspend in &suspends {
        let copy = copier.block(body, destroyed(suspend));
        let term = &mut body.blocks[*suspend].term;
        let has_child = matches!(term.op, Op::Delegate(_));
        *term.targets.last_mut().expect("a suspend has a destroy edge") = copy;
        if !has_child {
            copier.map_value(
                original.blocks[destroyed(suspend)].params[0],
                body.constant(Type::I64, 0),
            );
        }
    }
    copier.copy(body, |_, _, _, term| Some(term));

    for block in body.blocks.keys().skip(first_copy) {
        drop_trace_before_end(body, block);
        body.rewrite_block(block, |b, inst| {
            let staged = match inst.op {
                Op::Release(counted) if !counted.inert => Staged::Release,
                Op::Close => Staged::Close,
                _ => return Some(inst),
            };
            let stage = |b: &mut Builder| {
                let next = b.cold_block(&[Type::I64]);
                b.terminate(Op::Stage(staged), &inst.args, &[next]);
                b.enter(next)[0]
            };
            if let Op::Release(counted) = inst.op {
                if counted.nullable {
                    let is_object = b.cmp_const(IntCmp::Ne, inst.args[0], 0);
                    b.when(is_object, |b| _ = stage(b));
                } else {
                    stage(b);
                }
                return None;
            }
            let error = stage(b);
            let closed = b.branch(error);
            b.jump(inst.targets[1], &[error]);
            b.body.blocks[closed].term = Inst::jump(inst.targets[0], &[]);
            None
        });
    }
    tidy_blocks(body);
    remove_dead_code(module, body);
}

/// Where a coroutine was suspended is no part of the story of a cleanup that fails, and keeping it
/// across each stage would enlarge the frame.
fn drop_trace_before_end(body: &mut Body, block: Block) {
    let data = &mut body.blocks[block];
    if let Some(trace) = data.insts.pop_if(|last| {
        last.op == Op::Trace && data.term.op == Op::Fail && last.results == data.term.args
    }) {
        data.term.args[0] = trace.args[0];
    }
}

/// The function that destroys an elided frame whose last handle has gone.
pub fn cleanup(module: &Module, coroutine: &Coroutine) -> Body {
    let mut body = Body::default();
    let entry = body.add_block(&[Type::Ptr]);
    let b = &mut Builder::new(&mut body, entry);
    let frame = b.enter(entry)[0];
    let simple = coroutine
        .states
        .iter()
        .filter(|state| !state.has_destroy_code && !matches!(state.op, Op::Delegate(_)));
    let finished = [0, 1].map(|ended| abi::state(coroutine.returned + ended, abi::phase::FINISHED));
    let words: Vec<u32> = finished.into_iter().chain(simple.map(|state| state.word)).collect();
    let state = b.load(STATE, frame);
    let (other, cases) = b.switch(state, words.iter().map(|&word| word.into()));
    for (word, case) in words.into_iter().zip(cases) {
        b.enter(case);
        for refs in &module.shape_of(word).refs {
            let Refs::At(offset) = *refs else {
                unreachable!("a frame holds no array of references")
            };
            let held = b.load(Access::any(Type::Ref, offset as i32), frame);
            b.release(Counted::UNKNOWN, held);
        }
        b.terminate(Op::Return, &[], &[]);
    }
    b.at(other).builtin("destroy", &[frame]);
    b.terminate(Op::Return, &[], &[]);
    body
}
