//! Keeps spills out of registers, and from being stored again while the frame's copy is current.
//!
//! Spills are written only by the block that ends a function, so a value loaded on entry stays in
//! the frame until then. It can be loaded again wherever it is used, which frees a register across
//! calls, and storing it back where it came from does nothing.

use coroj_ir::analysis::Cfg;
use coroj_ir::{Access, Body, Op, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    /// Not known yet, so assumed to agree with everything.
    Open,
    Frame(Access),
    #[default]
    Elsewhere,
}

/// `loaded` are the values read from `frame` on entry, whose bytes no slot shares.
pub fn use_frame_copies(body: &mut Body, frame: Value, loaded: &[(Value, Access)]) {
    let cfg = Cfg::new(body);
    let origins = origins(body, &cfg, loaded);
    for &block in &cfg.order {
        let mut reloaded = FxHashMap::default();
        let mut data = std::mem::take(&mut body.blocks[block]);
        data.insts.retain(|inst| match inst.op {
            Op::Store(access) => {
                inst.args[0] != frame || origins[inst.args[1]] != Origin::Frame(borrowing(access))
            }
            _ => true,
        });
        // Each is loaded at its first use, or else before anything is stored over it.
        let old = std::mem::take(&mut data.insts);
        let first_store =
            old.iter().position(|inst| matches!(inst.op, Op::Store(_)) && inst.args[0] == frame);
        let mut late = Vec::new();
        for (index, mut inst) in old.into_iter().chain([std::mem::take(&mut data.term)]).enumerate()
        {
            for arg in &mut inst.args {
                let Origin::Frame(access) = origins[*arg] else { continue };
                *arg = *reloaded.entry(*arg).or_insert_with(|| {
                    let value = body.add_value(access.ty);
                    data.insts.push(coroj_ir::Inst::new(
                        Op::Load(access),
                        &[frame],
                        &[value],
                        inst.site,
                    ));
                    value
                });
            }
            if inst.op.runs_script() && first_store.is_none_or(|first| index < first) {
                reloaded.clear();
            }
            if first_store.is_some_and(|first| index >= first) {
                &mut late
            } else {
                &mut data.insts
            }
            .push(inst);
        }
        data.insts.append(&mut late);
        data.term = data.insts.pop().expect("the terminator was added last");
        body.blocks[block] = data;
    }
}

fn borrowing(access: Access) -> Access {
    Access { ty: access.ty.borrowed(), ..access }
}

fn origins(body: &Body, cfg: &Cfg, loaded: &[(Value, Access)]) -> SecondaryMap<Value, Origin> {
    let mut origins = SecondaryMap::new();
    let jumps = || {
        cfg.order.iter().map(|&block| &body.blocks[block].term).filter(|term| term.op == Op::Jump)
    };
    for jump in jumps() {
        body.blocks[jump.targets[0]].params.iter().for_each(|&param| origins[param] = Origin::Open);
    }
    loaded.iter().for_each(|&(value, access)| origins[value] = Origin::Frame(borrowing(access)));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for jump in jumps() {
            for (&param, &arg) in body.blocks[jump.targets[0]].params.iter().zip(&jump.args) {
                let merged = match (origins[param], origins[arg]) {
                    (Origin::Open, origin) | (origin, Origin::Open) => origin,
                    (a, b) if a == b => a,
                    _ => Origin::Elsewhere,
                };
                changed |= std::mem::replace(&mut origins[param], merged) != merged;
            }
        }
    }
    origins
}
