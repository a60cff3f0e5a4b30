//! Into SSA and out of it.
//!
//! A transformation that gives a value several definitions (threading, fusion, splitting) turns it
//! into a variable, works freely, and promotes the variables again. Promotion is Cytron et al.'s
//! algorithm, pruned by liveness.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::analysis::{Cfg, DomTree, LiveRange, Visit};
use crate::{Access, Block, Body, Inst, Op, Site, SlotData, Type, Value, ValueKind, Var};

/// Gives each of `values` a variable, which is set at its definition and read in other blocks.
pub fn demote(
    body: &mut Body,
    values: impl IntoIterator<Item = Value>,
) -> SecondaryMap<Value, PackedOption<Var>> {
    let mut vars = SecondaryMap::<Value, PackedOption<Var>>::new();
    for value in values {
        if vars[value].is_none() {
            vars[value] = body.vars.push((body.ty(value), body.name(value))).into();
        }
    }
    // What stands for each value, and in which block.
    let mut local = SecondaryMap::<Value, Option<(Block, Value)>>::new();
    for block in body.blocks.keys() {
        let data = &body.blocks[block];
        let mut mentioned =
            data.defs().chain(data.all().flat_map(|inst| inst.args.iter().copied()));
        if !mentioned.any(|value| vars[value].is_some()) {
            continue;
        }
        drop(mentioned);
        let data = &mut body.blocks[block];
        let (old, mut term) = (std::mem::take(&mut data.insts), std::mem::take(&mut data.term));
        let mut defined = data.params.clone();
        let mut insts = Vec::with_capacity(old.len() + 2);
        let mut visit = |inst: &mut Inst, insts: &mut Vec<Inst>| {
            for value in std::mem::replace(&mut defined, inst.results.clone()) {
                if let Some(var) = vars[value].expand() {
                    local[value] = Some((block, value));
                    insts.push(Inst::new(Op::SetVar(var), &[value], &[], Site::default()));
                }
            }
            for arg in &mut inst.args {
                let Some(var) = vars[*arg].expand() else { continue };
                let here = local[*arg].filter(|&(seen, _)| seen == block).map(|(_, value)| value);
                let value = here.unwrap_or_else(|| {
                    let value = body.add_value(body.vars[var].0);
                    insts.push(Inst::new(Op::GetVar(var), &[], &[value], Site::default()));
                    value
                });
                local[*arg] = Some((block, value));
                *arg = value;
            }
        };
        for mut inst in old {
            visit(&mut inst, &mut insts);
            insts.push(inst);
        }
        visit(&mut term, &mut insts);
        (body.blocks[block].insts, body.blocks[block].term) = (insts, term);
    }
    vars
}

/// Replaces every variable with values and block parameters. One that is read before it is set is
/// undefined, or null if it is a `ref`. Unreachable blocks are emptied.
pub fn promote_vars(body: &mut Body) {
    if body.vars.is_empty() {
        return;
    }
    let cfg = Cfg::new(body);
    let tree = DomTree::new(&cfg);
    for (block, data) in body.blocks.iter_mut() {
        if !cfg.is_reachable(block) {
            *data = Default::default();
        }
    }
    let merged = place_params(body, &cfg, &tree);
    rename(body, &tree, &merged);
    body.vars.clear();
    body.resolve_aliases();
}

/// For each block, the variables that need a parameter there.
fn place_params(body: &Body, cfg: &Cfg, tree: &DomTree) -> SecondaryMap<Block, SmallVec<[Var; 4]>> {
    #[derive(Clone, Default)]
    struct Mentions {
        sets: SmallVec<[Block; 4]>,
        /// Blocks that read it before they set it.
        reads: SmallVec<[Block; 4]>,
    }
    let mut mentions = vec![Mentions::default(); body.vars.len()];
    for &block in &cfg.order {
        for inst in &body.blocks[block].insts {
            let (Op::GetVar(var) | Op::SetVar(var)) = inst.op else { continue };
            let Mentions { sets, reads } = &mut mentions[var.index()];
            if sets.last() != Some(&block) {
                if inst.op == Op::SetVar(var) { sets } else { reads }.push(block);
            }
        }
    }

    let frontiers = tree.frontiers(cfg);
    let mut merged = SecondaryMap::<Block, SmallVec<[Var; 4]>>::new();
    let mut live = LiveRange::new(body);
    let mut last_set = vec![None; body.blocks.len()];
    for (var, Mentions { mut sets, reads }) in body.vars.keys().zip(mentions) {
        if reads.is_empty() {
            continue;
        }
        sets.iter().for_each(|block| last_set[block.index()] = Some(var));
        live.compute(cfg, reads, |block| last_set[block.index()] == Some(var));
        while let Some(block) = sets.pop() {
            for &join in &frontiers[block] {
                if live.contains(join) && merged[join].last() != Some(&var) {
                    merged[join].push(var);
                    sets.push(join);
                }
            }
        }
    }
    merged
}

fn rename(body: &mut Body, tree: &DomTree, merged: &SecondaryMap<Block, SmallVec<[Var; 4]>>) {
    let mut current: Vec<Option<Value>> = vec![None; body.vars.len()];
    let read = |body: &mut Body, current: &[Option<Value>], var: Var| {
        current[var.index()].unwrap_or_else(|| body.undef(body.vars[var].0))
    };
    let mut undo = Vec::new();
    let mut marks = Vec::new();
    for &visit in tree.walk() {
        let Visit::Enter(block) = visit else {
            for (var, value) in undo.drain(marks.pop().unwrap_or(0)..).rev() {
                current[Var::index(var)] = value;
            }
            continue;
        };
        marks.push(undo.len());
        for &var in &merged[block] {
            let (ty, name) = body.vars[var];
            let param = body.add_value(ty);
            body.suggest_name(param, name);
            body.blocks[block].params.push(param);
            undo.push((var, current[var.index()].replace(param)));
        }
        let mut insts = std::mem::take(&mut body.blocks[block].insts);
        insts.retain(|inst| {
            match inst.op {
                Op::GetVar(var) => {
                    let value = read(body, &current, var);
                    body.replace(inst.results[0], value);
                }
                Op::SetVar(var) => {
                    let value = body.resolve(inst.args[0]);
                    body.suggest_name(value, body.vars[var].1);
                    undo.push((var, current[var.index()].replace(value)));
                }
                _ => return true,
            }
            false
        });
        body.blocks[block].insts = insts;
        if body.blocks[block].term.op == Op::Jump {
            for &var in &merged[body.successors(block)[0]] {
                let value = read(body, &current, var);
                body.blocks[block].term.args.push(value);
            }
        }
    }
}

/// Keeps every variable in a stack slot instead of promoting it. The code is slower, but cannot be
/// larger, whereas many variables that meet at many joins need a parameter each at each.
pub fn store_vars(body: &mut Body) {
    let slot = body.slots.push(SlotData {
        size: 8 * body.vars.len() as u32,
        align: 8,
        name: None,
        holds_frame: false,
    });
    let area = body.intern(Type::Ptr, ValueKind::Slot(slot));
    let vars = std::mem::take(&mut body.vars);
    for inst in body.blocks.values_mut().flat_map(|data| &mut data.insts) {
        let (Op::GetVar(var) | Op::SetVar(var)) = inst.op else { continue };
        let access = Access::any(vars[var].0, 8 * var.as_u32() as i32);
        inst.op = if inst.op == Op::GetVar(var) { Op::Load(access) } else { Op::Store(access) };
        inst.args.insert(0, area);
    }
}
