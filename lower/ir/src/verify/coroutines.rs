//! Where a function may suspend, return and fail, and what splitting must have removed.

use super::{Function, Stage, Verdict, require};
use crate::analysis::{Cfg, DomTree, region};
use crate::{Inst, Op, Protocol, Type, abi};

pub(super) fn check(function: &Function, cfg: &Cfg, tree: &DomTree) -> Verdict {
    if function.stage == Stage::Split {
        check_split(function, cfg)?;
    }
    function.check_insts(cfg, |_, inst| check_use_of_protocol(function, inst.op))?;
    function.check_insts(cfg, |_, inst| check_placement(function, inst))?;
    let Some(protocol) = function.decl().coroutine else {
        return function.check_insts(cfg, |_, inst| {
            require(!inst.op.is_suspend(), "only a coroutine can suspend")?;
            check_failure(function, inst.op)
        });
    };
    let protocol = function.module.protocols.get(protocol);
    let protocol = protocol.ok_or_else(|| function.error("its protocol does not exist"))?;
    check_protocol(protocol).map_err(|message| function.error(message))?;
    if function.decl().signature.results != [Type::Ref] {
        return Err(function.error("the ramp of a coroutine must give one `ref`"));
    }
    check_coroutine(function, cfg, tree, protocol)?;
    check_destruction(function, cfg)
}

fn check_split(function: &Function, cfg: &Cfg) -> Verdict {
    if function.decl().coroutine.is_some() {
        return Err(function.error("a coroutine is left after splitting"));
    }
    if !function.body.vars.is_empty() {
        return Err(function.error("variables are left after splitting"));
    }
    function.check_insts(cfg, |_, inst| match inst.op {
        Op::Is(_)
        | Op::Result { .. }
        | Op::Hold(_)
        | Op::Resume { .. }
        | Op::Close
        | Op::Cleanup(_) => Err("an operation on a handle is left after splitting".into()),
        op => require(!op.is_suspend(), "a suspend is left after splitting"),
    })
}

fn check_use_of_protocol(&Function { module, .. }: &Function, op: Op) -> Result<(), String> {
    let (Op::Resume { protocol, .. } | Op::Delegate(protocol)) = op else { return Ok(()) };
    let protocol = &module.protocols[protocol];
    if let Op::Resume { known: Some(known), .. } = op {
        let actual = module.decls[known].coroutine.and_then(|id| module.protocols.get(id));
        require(
            actual == Some(protocol),
            "the known function is not a coroutine of this protocol",
        )?;
    }
    check_protocol(protocol)
}

/// The rules for a frame that is given its memory.
fn check_placement(&Function { module, body, .. }: &Function, inst: &Inst) -> Result<(), String> {
    match inst.op {
        Op::Begin => require(
            inst.args.iter().all(|memory| body.blocks[body.entry()].params.contains(memory)),
            "the memory of a frame must be a parameter of its ramp",
        ),
        Op::Cleanup(func) => require(
            module.decls[func].coroutine.is_some()
                && module.bodies[func].begin().is_none_or(|begin| !begin.args.is_empty()),
            "the function is not a coroutine that is given its memory",
        ),
        _ => Ok(()),
    }
}

fn check_protocol(protocol: &Protocol) -> Result<(), String> {
    for (verb, words, limit) in [
        ("is sent", protocol.sent.len(), abi::MAX_SENT_WORDS),
        ("yields", protocol.yielded.len(), abi::MAX_YIELDED_WORDS),
    ] {
        if words > limit {
            return Err(format!("the coroutine {verb} {words} words, and the limit is {limit}"));
        }
    }
    require(!protocol.sent.contains(&Type::Ref), "a sent value is borrowed, so never a `ref`")
}

/// For code whose failure goes to the function's caller.
fn check_failure(function: &Function, op: Op) -> Result<(), String> {
    require(op != Op::Fail || function.decl().signature.can_fail, "the signature cannot fail")
}

fn check_coroutine(function: &Function, cfg: &Cfg, tree: &DomTree, protocol: &Protocol) -> Verdict {
    let body = function.body;
    let begin = cfg.order.iter().copied().find(|&block| body.blocks[block].term.op == Op::Begin);
    if let Some(begin) = begin
        && cfg.in_loops()[begin]
    {
        return Err(function.block_error(begin, "`begin` is in a loop"));
    }
    function.check_insts(cfg, |block, inst| {
        let has_begun = begin.is_some_and(|begin| begin != block && tree.dominates(begin, block));
        match inst.op {
            Op::Begin => require(begin == Some(block), "a coroutine has only one `begin`"),
            Op::TailCall(_) | Op::TailDispatch(_) => Err("a coroutine cannot tail call".into()),
            op if has_begun => check_suspend(function, protocol, op),
            op => {
                let needs_frame = op.is_suspend() || op == Op::Return;
                require(!needs_frame, "it can be reached without passing `begin`")?;
                check_failure(function, op)
            }
        }
    })
}

fn check_suspend(function: &Function, protocol: &Protocol, op: Op) -> Result<(), String> {
    let (yields, waits) = match op {
        Op::Delegate(child) => {
            let child = &function.module.protocols[child];
            if child.kind.can_yield() && protocol.kind.can_yield() {
                require(child.yielded == protocol.yielded, "the child yields other types")?;
            }
            (child.kind.can_yield(), child.kind.can_wait())
        }
        _ => (op == Op::Yield, op == Op::Wait),
    };
    require(!yields || protocol.kind.can_yield(), "a future cannot yield")?;
    require(!waits || protocol.kind.can_wait(), "a generator cannot wait")
}

fn check_destruction(function: &Function, cfg: &Cfg) -> Verdict {
    let body = function.body;
    let terms = cfg.order.iter().map(|&block| &body.blocks[block].term);
    let destroyed =
        terms.filter(|term| term.op.is_suspend()).filter_map(|term| term.targets.last());
    for block in region(body, destroyed.copied(), |term| &term.targets) {
        let term = &body.blocks[block].term;
        if term.op == Op::Return || term.op.is_suspend() && !matches!(term.op, Op::Stage(_)) {
            return Err(function.inst_error(block, term, "it can be reached from a destroy edge"));
        }
    }
    Ok(())
}
