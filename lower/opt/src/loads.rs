//! Reuses what was last loaded from a place, or stored there, while nothing may have changed it.
//!
//! Places fall into classes that cannot overlap. Each class has a version, which a store or a call
//! advances, and a load is available for as long as its class stays at one version.

use coroj_ir::analysis::{Cfg, DomTree, Visit};
use coroj_ir::{Access, Block, Body, Inst, Module, Op, Region, Type, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

const CLASSES: usize = 32;
/// A set of classes.
type Classes = u32;
const ITEMS: Classes = 0xff;
/// How far to look back from a join for what may have been written.
const MAX_BLOCKS_BETWEEN: usize = 256;

fn class(access: Access) -> Option<usize> {
    match access.region {
        Region::Item => Some(access.ty.borrowed() as usize),
        Region::List => Some(8 + access.offset as usize / 8 % 4),
        Region::Field => Some(12 + access.offset as usize / 8 % (CLASSES - 12)),
        Region::Fixed | Region::Any => None,
    }
}

fn written_by(inst: &Inst) -> Classes {
    match inst.op {
        Op::Store(access) if access.region == Region::Fixed => 0,
        Op::Store(access) => class(access).map_or(Classes::MAX, |class| 1 << class),
        Op::SlotStart(_) => ITEMS,
        // An array may be part of any object, and a builtin may write through any argument.
        Op::Copy(_) | Op::Zero(_) | Op::Builtin(_) => Classes::MAX,
        op if op.runs_script() => Classes::MAX,
        _ => 0,
    }
}

pub fn forward(_: &Module, body: &mut Body) -> bool {
    let cfg = Cfg::new(body);
    let tree = DomTree::new(&cfg);
    let mut writes = SecondaryMap::<Block, Classes>::new();
    for &block in &cfg.order {
        writes[block] = body.blocks[block].all().fold(0, |all, inst| all | written_by(inst));
    }
    let mut available = FxHashMap::<(Value, Access, u32), (Value, Block)>::default();
    let (mut versions, mut saved, mut clock) = ([0u32; CLASSES], Vec::new(), 0);
    let mut advance = |versions: &mut [u32; CLASSES], classes: Classes| {
        if classes != 0 {
            clock += 1;
            (0..CLASSES)
                .filter(|class| classes >> class & 1 != 0)
                .for_each(|class| versions[class] = clock);
        }
    };
    let mut changed = false;
    for &visit in tree.walk() {
        let Visit::Enter(block) = visit else {
            versions = saved.pop().unwrap_or(versions);
            continue;
        };
        saved.push(versions);
        if cfg.preds(block).len() > 1 {
            let unknown = body.blocks[block].cold;
            advance(
                &mut versions,
                if unknown {
                    Classes::MAX
                } else {
                    written_between(&cfg, &writes, tree.parent(block), block)
                },
            );
        }
        let mut insts = std::mem::take(&mut body.blocks[block].insts);
        insts.retain(|inst| {
            advance(&mut versions, written_by(inst));
            let (Op::Load(access) | Op::Store(access)) = inst.op else { return true };
            let Some(class) = class(access) else { return true };
            let key = (
                body.resolve(inst.args[0]),
                Access { ty: access.ty.borrowed(), ..access },
                versions[class],
            );
            match (&inst.results[..], available.get(&key)) {
                // Loading a `ref` moves a count, which an earlier value does not have.
                (_, _) if inst.op == Op::Load(access) && access.ty == Type::Ref => {}
                (&[result], Some(&(known, at))) if tree.dominates(at, block) => {
                    body.replace(result, known);
                    changed = true;
                    return false;
                }
                (results, _) => {
                    _ = available.insert(
                        key,
                        (results.first().copied().unwrap_or_else(|| inst.args[1]), block),
                    )
                }
            }
            true
        });
        body.blocks[block].insts = insts;
        advance(&mut versions, written_by(&body.blocks[block].term));
    }
    changed
}

/// What may be written on the way from the end of `dominator` to `join`.
fn written_between(
    cfg: &Cfg,
    writes: &SecondaryMap<Block, Classes>,
    dominator: Block,
    join: Block,
) -> Classes {
    let (mut seen, mut pending, mut written) = (FxHashSet::default(), vec![join], 0);
    while let Some(block) = pending.pop() {
        for &pred in cfg.preds(block).iter().filter(|&&pred| pred != dominator && seen.insert(pred))
        {
            written |= writes[pred];
            pending.push(pred);
        }
        if written == Classes::MAX || seen.len() > MAX_BLOCKS_BETWEEN {
            return Classes::MAX;
        }
    }
    written
}
