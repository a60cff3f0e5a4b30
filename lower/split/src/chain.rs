//! Chains of `yield from` and `await`, and the other code that all coroutines share.
//!
//! A delegating frame first calls its child natively. Only if the child suspends are they linked:
//! each delegating frame then knows its child and its parent, except that the root keeps the
//! innermost delegating frame in place of a parent. Resuming the root runs the *driver*, which goes
//! straight to the innermost child, so an item costs the same at any depth.

use coroj_ir::abi::{self, phase, status};
use coroj_ir::edit::Builder;
use coroj_ir::{
    Access, Body, FuncId, IntCmp, Limit, Module, Op, Protocol, SigId, Signature, Type, Value,
    Values,
};
use rustc_hash::FxHashMap;

use crate::declare;

pub const STATE: Access =
    Access { ty: Type::I32, offset: abi::STATE, region: coroj_ir::Region::Any };
pub const LINK: Access = Access { ty: Type::Ptr, offset: abi::LINK, ..STATE };
pub const CHILD: Access = Access { offset: abi::CHILD, ..LINK };
pub const CHILD_STATUS: Access =
    Access { ty: Type::I64, offset: abi::context::CHILD_STATUS, ..STATE };

pub struct Shared {
    /// The code for the phases in which there is nothing to resume.
    pub returned: FuncId,
    pub ended: FuncId,
    pub busy: FuncId,
    drivers: FxHashMap<Signature, FuncId>,
}

/// `frame, sent -> status, yielded`.
pub fn resume_signature(protocol: &Protocol) -> Signature {
    Signature {
        params: [&[Type::Ptr], &protocol.sent[..]].concat(),
        results: [&[Type::I64], &protocol.yielded[..]].concat(),
        can_fail: false,
    }
}

impl Shared {
    pub fn new(module: &mut Module) -> Self {
        let mut stub = |name: &str, outcome| {
            let func = declare(
                module,
                name.into(),
                Signature { results: vec![Type::I64], ..Signature::default() },
            );
            let body = &mut module.bodies[func];
            let entry = body.add_block(&[]);
            let mut b = Builder::new(body, entry);
            let outcome = b.word(outcome);
            b.terminate(Op::Return, &[outcome], &[]);
            func
        };
        Self {
            returned: stub("{returned}", status::RETURNED),
            ended: stub("{ended}", status::ENDED),
            busy: stub("{busy}", abi::error::ALREADY_RUNNING),
            drivers: FxHashMap::default(),
        }
    }

    pub fn driver(&mut self, module: &mut Module, protocol: &Protocol) -> FuncId {
        *self.drivers.entry(resume_signature(protocol)).or_insert_with_key(|signature| {
            let func = declare(module, "{driver}".into(), signature.clone());
            module.bodies[func] = driver(module.intern_signature(signature.clone()), signature);
            func
        })
    }
}

/// Returns `first`, and anything for the rest of `results`.
pub fn return_padded(b: &mut Builder, first: &[Value], results: &[Type]) {
    let mut values = Values::from_slice(first);
    values.extend(results[first.len()..].iter().map(|&ty| b.body.undef(ty)));
    b.terminate(Op::Return, &values, &[]);
}

pub fn set_held(b: &mut Builder, frame: Value, held: bool) -> Value {
    let state = b.load(STATE, frame);
    let changed = match held {
        true => b.binary_const(Op::Or, state, phase::HELD.into()),
        false => b.binary_const(Op::And, state, !i64::from(phase::HELD)),
    };
    b.store(STATE, frame, changed);
    state
}

/// Makes `child`, which is suspended, the child of `parent`. Returns the innermost delegating frame.
pub fn link(b: &mut Builder, parent: Value, child: Value) -> Value {
    let state = set_held(b, child, true);
    let is_root = b.binary_const(Op::And, state, phase::DELEGATING.into());
    let (is_leaf, linked) = (b.branch(is_root), b.block(&[Type::Ptr]));
    let innermost = b.load(LINK, child);
    b.store(LINK, child, parent);
    b.jump(linked, &[innermost]);
    b.at(is_leaf).jump(linked, &[parent]);
    b.enter(linked)[0]
}

/// Whether a resume left the coroutine suspended.
pub fn is_suspended(b: &mut Builder, outcome: Value) -> Value {
    b.cmp_const(IntCmp::Le { signed: false }, outcome, status::AGAIN as i64)
}

fn driver(id: SigId, signature: &Signature) -> Body {
    let mut body = Body::default();
    let entry = body.add_block(&signature.params);
    let b = &mut Builder::new(&mut body, entry);
    let params = b.enter(entry);
    let root = params[0];
    // Enters a frame's own code, past its being held or delegating.
    let enter = |b: &mut Builder, frame: Value| {
        let state = b.load(STATE, frame);
        let state = b.binary_const(Op::And, state, !i64::from(phase::HELD | phase::DELEGATING));
        b.store(STATE, frame, state);
        [&[state, frame], &params[1..]].concat()
    };
    let (descend, run) = (b.block(&[]), b.block(&[Type::Ptr; 2]));

    let (_, too_deep) = b.attempt(Op::CheckStack(Limit::Calls), &[], &[], &[]);
    set_held(b, root, true);
    b.jump(descend, &[]);
    let overflow = b.at(too_deep).word(abi::error::STACK_OVERFLOW);
    return_padded(b, &[overflow], &signature.results);

    let parent = b.at(descend).load(LINK, root);
    let child = b.load(CHILD, parent);
    b.jump(run, &[parent, child]);

    let [parent, child] = b.enter(run)[..] else { unreachable!("it has two parameters") };
    let args = enter(b, child);
    let outcome = b.inst(Op::Dispatch(id), &args, &signature.results);
    let suspended = is_suspended(b, outcome[0]);
    let finished = b.branch(suspended);
    let innermost = link(b, parent, child);
    b.store(LINK, root, innermost);
    let has_run = b.cmp_const(IntCmp::Ne, outcome[0], status::AGAIN as i64);
    let again = b.expect(has_run);
    set_held(b, root, false);
    b.terminate(Op::Return, &outcome, &[]);
    b.at(again).jump(descend, &[]);

    let context = b.at(finished).context();
    b.store(CHILD_STATUS, context, outcome[0]);
    let is_inner = b.cmp(IntCmp::Ne, parent, root);
    let is_root = b.branch(is_inner);
    let grandparent = b.load(LINK, parent);
    b.store(LINK, root, grandparent);
    b.jump(run, &[grandparent, parent]);
    let args = enter(b.at(is_root), root);
    b.terminate(Op::TailDispatch(id), &args, &[]);
    body
}
