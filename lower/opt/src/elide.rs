//! Elision: a coroutine that was not fused, but whose handle does not escape, gets its frame from a
//! slot of the function that makes it. The frame builder then puts that on the stack or in the
//! maker's own frame, sharing bytes with whatever is not needed at the same time.
//!
//! The handle is counted and destroyed as ever; only the allocation and the free go. So the one thing
//! to prove is that no count of it outlives the slot, on any path.

use coroj_ir::analysis::region;
use coroj_ir::{Body, FuncId, Inst, Module, Op, Site, SlotData, Type, ValueKind};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::escape::{Escape, Escapes};
use crate::webs::{Overlaps, Place, Web, Webs, inst_at};

/// A larger frame is left on the heap.
pub const MAX_ELIDED_FRAME: u32 = 4096;

/// Where the frame of a coroutine made at one place is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Elided,
    Escapes(Escape),
    /// It makes, directly or not, another of itself.
    Recursive,
    /// With the size of its frame.
    TooLarge(u32),
    /// One made here earlier is still in use.
    Overlaps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Creation {
    pub site: Site,
    pub coroutine: FuncId,
    pub fate: Fate,
}

struct Elision<'a> {
    module: &'a mut Module,
    frame_size: &'a dyn Fn(&Module, FuncId) -> u32,
    /// The creations in each function that are still to be decided, with their fate so far.
    pending: SecondaryMap<FuncId, Vec<(Place, Fate)>>,
    active: FxHashSet<FuncId>,
    recursive: FxHashSet<FuncId>,
    /// The frame size of each coroutine, and its copy that is given its memory.
    sizes: SecondaryMap<FuncId, Option<u32>>,
    placed: SecondaryMap<FuncId, Option<FuncId>>,
    creations: Vec<Creation>,
}

/// Returns what became of every creation that is left in the module.
pub fn elide_frames(
    module: &mut Module,
    frame_size: &dyn Fn(&Module, FuncId) -> u32,
) -> Vec<Creation> {
    let funcs: Vec<FuncId> = module.defined().collect();
    let mut pending = SecondaryMap::new();
    let mut escapes = Escapes::new(module);
    for &func in &funcs {
        pending[func] = judge(module, &mut escapes, func);
    }
    let (active, recursive, sizes, placed) = Default::default();
    let mut elision = Elision {
        module,
        frame_size,
        pending,
        active,
        recursive,
        sizes,
        placed,
        creations: Vec::new(),
    };
    funcs.into_iter().for_each(|func| elision.visit(func));
    elision.creations
}

fn judge(module: &Module, escapes: &mut Escapes, func: FuncId) -> Vec<(Place, Fate)> {
    let body = &module.bodies[func];
    let allocates = |inst: &Inst| {
        let begin = module.created_by(inst).and_then(|made| module.bodies[made].begin());
        begin.is_some_and(|begin| begin.args.is_empty())
    };
    let mut overlaps = None;
    let mut fates = Vec::new();
    for (block, data) in &body.blocks {
        for (index, inst) in data.insts.iter().enumerate().filter(|(_, inst)| allocates(inst)) {
            let fate = match escapes.holders(func, inst.results[0]) {
                Err(escape) => Fate::Escapes(escape),
                Ok(members) => {
                    let web = Web { members, sources: vec![(block, index)], ..Web::default() };
                    let overlaps = overlaps.get_or_insert_with(|| Overlaps::new(module, body));
                    if overlaps.exist_in(body, &web) { Fate::Overlaps } else { Fate::Elided }
                }
            };
            fates.push(((block, index), fate));
        }
    }
    fates
}

impl Elision<'_> {
    /// A frame's size depends on those inside it, so they are decided first.
    fn visit(&mut self, func: FuncId) {
        if self.active.contains(&func) {
            self.recursive.insert(func);
            return;
        }
        let mut creations = std::mem::take(&mut self.pending[func]);
        self.active.insert(func);
        let mut elided = Vec::new();
        for (place, fate) in &mut creations {
            let inst = inst_at(&self.module.bodies[func], *place);
            let (site, coroutine) =
                (inst.site, self.module.created_by(inst).expect("it is a creation"));
            if *fate == Fate::Elided {
                stacker::maybe_grow(128 << 10, 4 << 20, || self.visit(coroutine));
                *fate = match self.recursive.contains(&coroutine) {
                    true => Fate::Recursive,
                    false => match *self.sizes[coroutine]
                        .get_or_insert_with(|| (self.frame_size)(self.module, coroutine))
                    {
                        size if size > MAX_ELIDED_FRAME => Fate::TooLarge(size),
                        size => {
                            elided.push((*place, self.placed_copy(coroutine), size));
                            Fate::Elided
                        }
                    },
                };
            }
            self.creations.push(Creation { site, coroutine, fate: *fate });
        }
        self.active.remove(&func);
        if elided.is_empty() {
            return;
        }
        let mut body = std::mem::take(&mut self.module.bodies[func]);
        let placed: FxHashSet<FuncId> = elided.iter().map(|&(_, placed, _)| placed).collect();
        // Last first, as each gains an instruction before it.
        for ((block, index), placed, size) in elided.into_iter().rev() {
            let name = body.name(body.blocks[block].insts[index].results[0]);
            let name = name
                .unwrap_or_else(|| self.module.names.push(self.module.decls[placed].name.clone()));
            let slot =
                body.slots.push(SlotData { size, align: 8, name: Some(name), holds_frame: true });
            let memory = body.intern(Type::Ptr, ValueKind::Slot(slot));
            let insts = &mut body.blocks[block].insts;
            insts[index].op = Op::Call(placed);
            insts[index].args.push(memory);
            insts.insert(index, Inst::new(Op::SlotStart(slot), &[], &[], Site::default()));
        }
        clean_up_directly(self.module, &placed, &mut body);
        crate::webs::mark_known_resumes(self.module, &mut body);
        self.module.bodies[func] = body;
    }

    /// The coroutine again, with its frame in memory that is passed last.
    fn placed_copy(&mut self, coroutine: FuncId) -> FuncId {
        *self.placed[coroutine].get_or_insert_with(|| {
            let (mut decl, mut body) =
                (self.module.decls[coroutine].clone(), self.module.bodies[coroutine].clone());
            decl.signature.params.push(Type::Ptr);
            let (entry, memory) = (body.entry(), body.add_value(Type::Ptr));
            body.blocks[entry].params.push(memory);
            body.blocks
                .values_mut()
                .filter(|data| data.term.op == Op::Begin)
                .for_each(|data| data.term.args.push(memory));
            let copy = self.module.decls.push(decl);
            self.module.bodies[copy] = body;
            copy
        })
    }
}

/// Where a release is certainly the last, of a known coroutine, it can call that one's cleanup. On
/// a destroy edge it stays a release, for the runtime's work list.
fn clean_up_directly(module: &Module, placed: &FxHashSet<FuncId>, body: &mut Body) {
    let destroy_edges = body.suspends().map(|suspend| body.blocks[suspend].term.destroyed());
    let destroying: FxHashSet<_> =
        region(body, destroy_edges, |term| &term.targets).into_iter().collect();
    for web in Webs::new(module, body).all {
        let Some(&[only]) = web.coroutines(module, body).as_deref() else { continue };
        let ops = || web.uses.iter().map(|&(place, _)| inst_at(body, place).op);
        if !placed.contains(&only) || ops().any(|op| matches!(op, Op::Retain(_) | Op::Call(_))) {
            continue;
        }
        for &((block, index), _) in
            web.uses.iter().filter(|((block, _), _)| !destroying.contains(block))
        {
            if let Some(inst @ Inst { op: Op::Release(_), .. }) =
                body.blocks[block].insts.get_mut(index)
            {
                inst.op = Op::Cleanup(only);
            }
        }
    }
}
