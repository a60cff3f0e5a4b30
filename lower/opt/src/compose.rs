//! Makes one coroutine of a pipeline that escapes, so that it has one frame and one resume.
//!
//! Where a coroutine is made only to be given to another, or is given a closure that is a constant,
//! the outer one gets a copy that makes the inner one, or names the closure, itself. In that copy
//! neither escapes, and the usual passes fuse and inline them.

use coroj_ir::analysis::{Cfg, Uses};
use coroj_ir::edit::Builder;
use coroj_ir::{Body, FuncId, Module, Op, Type, ValueKind, Values};
use rustc_hash::FxHashMap;

use crate::Callees;

const MAX_COMPOSED_SIZE: usize = 400;
/// For a whole program, since each composition is more code.
const MAX_COMPOSITIONS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Argument {
    Passed,
    Closure(ValueKind),
    Coroutine(FuncId),
}

#[derive(Default)]
pub struct Compositions {
    made: FxHashMap<(FuncId, Vec<Argument>), FuncId>,
    /// The total size of the coroutines in each.
    sizes: FxHashMap<FuncId, usize>,
}

impl Compositions {
    /// The size of a coroutine that can be part of a composition: one whose ramp only stores its
    /// arguments, so that running it later changes nothing.
    fn size(&self, module: &Module, callees: &Callees, func: FuncId) -> Option<usize> {
        self.sizes.get(&func).copied().or_else(|| {
            let body = Some(&module.bodies[func]).filter(|_| callees[func].can_be_copied)?;
            let entry = &body.blocks[body.entry()];
            (entry.insts.is_empty() && entry.term.op == Op::Begin && entry.term.args.is_empty())
                .then(|| body.size())
        })
    }

    /// The new coroutines are not optimised yet.
    pub fn compose(&mut self, module: &mut Module, callees: &Callees, body: &mut Body) -> bool {
        if !body.all_insts().any(|inst| module.created_by(inst).is_some()) {
            return false;
        }
        let uses = Uses::new(module, body, &Cfg::new(body));
        let mut changed = false;
        for block in
            body.blocks.keys().filter(|&block| !body.blocks[block].cold).collect::<Vec<_>>()
        {
            for index in (0..body.blocks[block].insts.len()).rev() {
                let data = &body.blocks[block];
                // Counting from the end, as earlier instructions go.
                let index = data.insts.len() - 1 - index;
                let Some(outer) = module.created_by(&data.insts[index]) else { continue };
                let Some(mut size) = self.size(module, callees, outer) else { continue };
                let (mut kinds, mut args, mut absorbed) = (Vec::new(), Values::new(), Vec::new());
                for &arg in &data.insts[index].args {
                    let mentions = || {
                        data.all()
                            .flat_map(|inst| &inst.args)
                            .filter(|&&other| other == arg)
                            .count()
                    };
                    let maker =
                        data.insts[..index].iter().rposition(|inst| inst.results[..] == [arg]);
                    let maker = maker
                        .filter(|_| uses.blocks(arg) == [block] && mentions() == 1)
                        .map(|at| (at, &data.insts[at]));
                    let inner = maker.and_then(|(_, inst)| module.created_by(inst));
                    let closure = maker.filter(|(_, inst)| {
                        matches!(inst.op, Op::Retain(_))
                            && module.static_state(body, inst.args[0]).is_some()
                    });
                    if let (Some((at, inst)), Some(inner)) = (maker, inner)
                        && let Some(added) = self
                            .size(module, callees, inner)
                            .filter(|added| size + added <= MAX_COMPOSED_SIZE)
                    {
                        size += added;
                        kinds.push(Argument::Coroutine(inner));
                        args.extend_from_slice(&inst.args);
                        absorbed.push(at);
                    } else if let Some((at, inst)) = closure.filter(|_| size <= MAX_COMPOSED_SIZE) {
                        kinds.push(Argument::Closure(body.kind(inst.args[0])));
                        absorbed.push(at);
                    } else {
                        kinds.push(Argument::Passed);
                        args.push(arg);
                    }
                }
                if absorbed.is_empty() || self.made.len() >= MAX_COMPOSITIONS {
                    continue;
                }
                let composed = *self
                    .made
                    .entry((outer, kinds))
                    .or_insert_with_key(|(_, kinds)| composition(module, outer, kinds));
                self.sizes.insert(composed, size);
                let insts = &mut body.blocks[block].insts;
                (insts[index].op, insts[index].args) = (Op::Call(composed), args);
                absorbed.sort_unstable();
                absorbed.into_iter().rev().for_each(|at| _ = insts.remove(at));
                changed = true;
            }
        }
        changed
    }
}

fn composition(module: &mut Module, outer: FuncId, kinds: &[Argument]) -> FuncId {
    let (mut decl, mut body) = (module.decls[outer].clone(), module.bodies[outer].clone());
    let entry = body.entry();
    let original = std::mem::take(&mut body.blocks[entry].params);
    let b = &mut Builder::new(&mut body, entry);
    let mut params = Values::new();
    for (&kind, param) in kinds.iter().zip(original) {
        let made = match kind {
            Argument::Passed => {
                params.push(param);
                continue;
            }
            Argument::Closure(address) => {
                let address = b.body.intern(Type::Ptr, address);
                b.retain(coroj_ir::Counted::HANDLE, address)
            }
            Argument::Coroutine(inner) => {
                let args: Values = module.decls[inner]
                    .signature
                    .params
                    .iter()
                    .map(|&ty| b.body.add_value(ty))
                    .collect();
                params.extend_from_slice(&args);
                b.value(Op::Call(inner), &args, Type::Ref)
            }
        };
        b.body.replace(param, made);
    }
    body.resolve_aliases();
    decl.signature.params = body.types(&params).into_vec();
    body.blocks[entry].params = params;
    let composed = module.decls.push(decl);
    module.bodies[composed] = body;
    composed
}
