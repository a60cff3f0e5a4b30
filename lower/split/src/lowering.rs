//! The three ways of splitting a coroutine, and which suits each.

use coroj_ir::analysis::{Cfg, region};
use coroj_ir::{Block, Body, FuncId, Module, Op};
use cranelift_entity::SecondaryMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lowering {
    /// One resume function that switches on the state. It can be called directly.
    Switch,
    /// A resume function for each state, found through the code table.
    Continuation,
    /// For a coroutine that yields exactly once, as for a `with`: where it is started on being made,
    /// one call makes it and runs it to its yield, and one more finishes it. Any other coroutine gets
    /// continuations.
    Once,
}

/// A known coroutine with at most this many continuations has them called directly, each after a
/// comparison with its state.
pub const MAX_COMPARED_STATES: usize = 5;
/// Continuations repeat the code that several states can reach. This much is tolerated.
const MAX_CONTINUATION_GROWTH: usize = 2;
const FREE_CONTINUATION_GROWTH: usize = 40;

/// How a program uses a coroutine.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Some resume is known to be of it.
    is_resumed_directly: bool,
    is_started_on_creation: bool,
}

pub fn usages(module: &Module) -> SecondaryMap<FuncId, Usage> {
    let mut usages = SecondaryMap::<FuncId, Usage>::new();
    for data in module.defined().flat_map(|func| module.bodies[func].blocks.values()) {
        if let Op::Resume { known, .. } = data.term.op {
            known.inspect(|&known| usages[known].is_resumed_directly = true);
            created_last(module, data)
                .inspect(|&created| usages[created].is_started_on_creation = true);
        }
    }
    usages
}

/// The coroutine that a block makes just before its terminator takes the handle.
pub fn created_last(module: &Module, block: &coroj_ir::BlockData) -> Option<FuncId> {
    let creation = block.insts.last()?;
    module.created_by(creation).filter(|_| block.term.args.first() == creation.results.first())
}

impl Lowering {
    pub fn choose(body: &Body, forced: Option<Self>, usage: Usage) -> Self {
        let suspends: Vec<Block> = body
            .suspends()
            .filter(|&block| !matches!(body.blocks[block].term.op, Op::Stage(_)))
            .collect();
        let yields_once = matches!(suspends[..], [_, only] if body.blocks[only].term.op == Op::Yield && !Cfg::new(body).in_loops()[only]);
        let delegates =
            suspends.iter().any(|&block| matches!(body.blocks[block].term.op, Op::Delegate(_)));
        match forced {
            Some(Self::Once) if !yields_once => Self::Continuation,
            Some(forced) => forced,
            None if yields_once && usage.is_started_on_creation => Self::Once,
            // A chain's driver finds its frames through the table whatever is known of the root.
            None if usage.is_resumed_directly
                && !delegates
                && suspends.len() > MAX_COMPARED_STATES
                || repeats_too_much(body, &suspends) =>
            {
                Self::Switch
            }
            None => Self::Continuation,
        }
    }
}

fn repeats_too_much(body: &Body, suspends: &[Block]) -> bool {
    let budget = MAX_CONTINUATION_GROWTH * body.size() + FREE_CONTINUATION_GROWTH;
    let spend = |left: usize, &suspend: &Block| {
        let resumed =
            body.blocks[suspend].term.targets.split_last().map_or(&[][..], |(_, resumed)| resumed);
        let reached = region(body, resumed.iter().copied(), |term| match term.op {
            Op::Delegate(_) => &term.targets[..2],
            op if op.is_suspend() => &[],
            _ => &term.targets,
        });
        left.checked_sub(reached.iter().map(|&block| body.blocks[block].insts.len() + 1).sum())
    };
    suspends.iter().try_fold(budget, spend).is_none()
}
