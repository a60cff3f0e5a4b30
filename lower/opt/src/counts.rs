//! Removes retains and releases that cannot change when anything is freed.
//!
//! A *loan* is a count taken by a retain and only ever given back by releases, perhaps after passing
//! through block parameters. It can go if something else keeps the object alive all that time, or if
//! nothing at all is released meanwhile; if only rarely run code releases anything, that code takes
//! the count itself. A retain that is followed by a release of its own argument
//! is a move.
//!
//! Storing a count can close a cycle that nothing else holds, which the next allocation may collect.
//! So such a store, with an allocation after it, is as much a hazard as a release.

use std::collections::BTreeSet;

use coroj_ir::analysis::{Cfg, Defs, LiveRange, Uses};
use coroj_ir::{
    Access, Block, Body, Counted, FuncId, Inst, IntCmp, Module, Op, Region, ShapeKind, Type, Value,
    ValueKind, Var, Word,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::webs::{Partition, Place, inst_at};

/// Each needs code to take the count.
const MAX_RARE_HAZARDS: usize = 3;
const MAX_WORK_PER_BLOCK: usize = 200;

#[derive(Default)]
struct Loan {
    members: Vec<Value>,
    retains: Vec<Place>,
    releases: Vec<Place>,
    /// Some count comes from elsewhere, or is given away.
    is_foreign: bool,
}

struct Counts<'a> {
    module: &'a Module,
    body: &'a Body,
    cfg: Cfg,
    uses: Uses,
    defs: Defs,
    live: LiveRange,
    /// Where `live_owner` is owned; the next loan is often of the same.
    owner_live: LiveRange,
    live_owner: Option<Value>,
    /// In blocks. Many owners that each last long would make the pass quadratic.
    work_left: usize,
    has_cycles: bool,
    /// Retains and releases that are to go.
    removed: FxHashSet<Place>,
    /// The values of removed loans, which keep nothing alive any more.
    returned: FxHashSet<Value>,
}

pub fn remove_counts(module: &Module, body: &mut Body) -> bool {
    let changed = remove_loans(module, body, false);
    if changed {
        // A parameter that no longer carries a count must not look as if it did.
        crate::tidy(module, body);
        remove_loans(module, body, false);
        body.resolve_aliases();
    }
    let has_cycles = has_cycles(module);
    body.blocks
        .keys()
        .fold(changed, |moved, block| make_moves(module, body, block, has_cycles) | moved)
}

/// This hides a loan from the other passes, so it comes last, after splitting.
pub fn take_counts_late(module: &Module, body: &mut Body) -> bool {
    remove_loans(module, body, true)
}

fn remove_loans(module: &Module, body: &mut Body, takes_late: bool) -> bool {
    if !body.all_insts().any(|inst| matches!(inst.op, Op::Retain(_))) {
        return false;
    }
    let cfg = Cfg::new(body);
    let mut counts = Counts {
        module,
        body,
        uses: Uses::new(module, body, &cfg),
        defs: Defs::new(body),
        live: LiveRange::new(body),
        owner_live: LiveRange::new(body),
        live_owner: None,
        work_left: MAX_WORK_PER_BLOCK * body.blocks.len(),
        has_cycles: has_cycles(module),
        cfg,
        removed: FxHashSet::default(),
        returned: FxHashSet::default(),
    };
    let mut late = Vec::new();
    // Last first: an inner loan's releases would otherwise count against an outer one.
    for loan in loans(module, body).into_iter().rev() {
        let is_needless = !takes_late && counts.is_kept_alive(&loan);
        if takes_late && !counts.is_always_returned(&loan) {
            continue;
        }
        match if is_needless { Some(Vec::new()) } else { counts.rare_hazards(&loan) } {
            Some(hazards) if hazards.is_empty() => {
                counts.removed.extend(loan.retains.iter().chain(&loan.releases));
                counts.returned.extend(&loan.members);
            }
            Some(hazards) if takes_late => late.push((loan, hazards)),
            _ => {}
        }
    }
    let removed = counts.removed;
    // Each count that is taken late is in a variable, which is null until then.
    let (mut taken_before, mut held_in) =
        (FxHashMap::<Place, Vec<(Var, Inst)>>::default(), FxHashMap::default());
    for (loan, hazards) in late {
        let (var, retain) = (body.add_var(Type::Ref), inst_at(body, loan.retains[0]).clone());
        hazards
            .into_iter()
            .for_each(|hazard| taken_before.entry(hazard).or_default().push((var, retain.clone())));
        held_in.extend(loan.retains.iter().chain(&loan.releases).map(|&place| (place, var)));
    }
    let changed: BTreeSet<Block> = removed
        .iter()
        .chain(taken_before.keys())
        .chain(held_in.keys())
        .map(|&(block, _)| block)
        .collect();
    for &block in &changed {
        let mut places = (0..).map(|index| (block, index));
        body.rewrite_block(block, |b, inst| {
            let place = places.next()?;
            for (var, retain) in taken_before.remove(&place).into_iter().flatten() {
                let held = b.get(var);
                let is_missing = b.cmp_const(IntCmp::Eq, held, 0);
                b.when(is_missing, |b| {
                    let count = b.value(retain.op, &retain.args, Type::Ref);
                    b.set(var, count);
                });
            }
            match (inst.op, held_in.get(&place)) {
                (Op::Release(counted), Some(&var)) => {
                    let held = b.get(var);
                    b.release(Counted { nullable: true, ..counted }, held);
                }
                (_, Some(&var)) => b.set_const(var, 0),
                _ if !removed.contains(&place) => return Some(inst),
                _ => {}
            }
            inst.results.first().inspect(|&&retained| b.body.replace(retained, inst.args[0]));
            None
        });
    }
    !changed.is_empty()
}

/// In the order of their first retains.
fn loans(module: &Module, body: &Body) -> Vec<Loan> {
    let mut partition = Partition::new(body);
    let mut is_param = SecondaryMap::<Value, bool>::new();
    let passed = || {
        let jumps = body.blocks.values().map(|data| &data.term).filter(|term| term.op == Op::Jump);
        jumps
            .flat_map(|jump| body.blocks[jump.targets[0]].params.iter().zip(&jump.args))
            .filter(|(param, _)| body.ty(**param) == Type::Ref)
    };
    for (&param, &arg) in passed() {
        is_param[param] = true;
        if body.is_computed(arg) {
            partition.join(param, arg);
        }
    }
    let mut loans = FxHashMap::<Value, Loan>::default();
    // Splitting makes plain pointers that carry a count, such as the address of an elided frame.
    for (&param, &arg) in passed().filter(|(_, arg)| body.ty(**arg) != Type::Ref) {
        loans.entry(partition.find(param)).or_default().is_foreign |=
            body.is_computed(arg) || matches!(body.kind(arg), ValueKind::Slot(_));
    }
    for (block, data) in &body.blocks {
        for (index, inst) in data.all().enumerate().filter(|(_, inst)| inst.op != Op::Jump) {
            for consumed in module.consumed(body, inst) {
                let loan = loans.entry(partition.find(consumed)).or_default();
                loan.releases.push((block, index));
                loan.is_foreign |= !matches!(inst.op, Op::Release(_));
            }
            if let Op::Retain(_) = inst.op {
                loans
                    .entry(partition.find(inst.results[0]))
                    .or_default()
                    .retains
                    .push((block, index));
            }
        }
        for value in data.defs().filter(|&value| body.ty(value) == Type::Ref) {
            loans.entry(partition.find(value)).or_default().members.push(value);
        }
    }
    let is_loan = |loan: &Loan| {
        let made = loan.members.iter().filter(|&&member| !is_param[member]).count();
        !loan.is_foreign && made == loan.retains.len() && made > 0
    };
    let mut loans: Vec<Loan> = loans.into_values().filter(is_loan).collect();
    loans.sort_by_key(|loan| loan.retains[0]);
    loans
}

impl Counts<'_> {
    /// The object that holds `value` for as long as it lives itself.
    fn holder(&self, mut value: Value) -> Value {
        loop {
            value = match self.defs.inst(self.body, value) {
                Some(Inst { op: Op::Load(access), args, .. })
                    if access.region == Region::Fixed && access.ty == Type::Ptr =>
                {
                    args[0]
                }
                Some(Inst { op: Op::Retain(_), args, .. }) if self.returned.contains(&value) => {
                    args[0]
                }
                _ => return value,
            };
        }
    }

    /// A function's caller keeps its borrowed arguments alive; a coroutine outlives its caller's.
    fn lasts(&self, value: Value) -> bool {
        let is_argument = self.body.blocks[self.body.entry()].params.contains(&value)
            && self.body.ty(value) == Type::Ptr;
        !self.body.is_computed(value) || is_argument && self.body.suspends().next().is_none()
    }

    fn is_kept_alive(&mut self, loan: &Loan) -> bool {
        let holders: Vec<Value> = loan
            .retains
            .iter()
            .map(|&retain| self.holder(inst_at(self.body, retain).args[0]))
            .collect();
        holders.iter().all(|&holder| {
            self.lasts(holder)
                || self.body.ty(holder) == Type::Ref
                    && !self.returned.contains(&holder)
                    && !loan.members.contains(&holder)
                    && self.is_owned_after(holder, &loan.releases)
        })
    }

    fn is_owned_after(&mut self, owner: Value, places: &[Place]) -> bool {
        let (body, def) = (self.body, self.uses.def(owner));
        if self.live_owner != Some(owner) {
            if self.work_left == 0 {
                return false;
            }
            self.owner_live.compute_value(&self.cfg, def, self.uses.consuming(owner));
            self.work_left = self.work_left.saturating_sub(self.owner_live.blocks().len());
            self.live_owner = Some(owner);
        }
        places.iter().all(|&(block, index)| {
            let mut later = body.blocks[block].all().skip(index + 1);
            let is_defined = self.owner_live.contains(block)
                || def == block && !later.clone().any(|inst| inst.results.contains(&owner));
            is_defined
                && (self.owner_live.is_live_out(body, block)
                    || later
                        .any(|inst| self.module.consumed(body, inst).any(|value| value == owner)))
        })
    }

    /// Split code also hands counts on in ways that its types do not show, so there a loan is only
    /// believed if every path from its retain comes to a release.
    fn is_always_returned(&mut self, loan: &Loan) -> bool {
        let &[member] = &loan.members[..] else { return false };
        let (def, releasing) = (self.uses.def(member), self.uses.consuming(member));
        self.live.compute_value(&self.cfg, def, releasing);
        let keeps_it = |&block: &Block| {
            self.body.successors(block).iter().all(|&next| self.live.contains(next))
        };
        !releasing.is_empty()
            && [def]
                .iter()
                .chain(self.live.blocks())
                .filter(|block| !releasing.contains(block))
                .all(|block| keeps_it(block) && !self.body.successors(*block).is_empty())
    }

    /// Where something may be released during the loan, unless that is in code that usually runs.
    fn rare_hazards(&mut self, loan: &Loan) -> Option<Vec<Place>> {
        let (body, mut hazards) = (self.body, Vec::new());
        let mut add_hazard = |place: Place, def: Block| {
            hazards.push(place);
            let is_rare = body.blocks[place.0].cold && !body.blocks[def].cold;
            (is_rare && hazards.len() <= MAX_RARE_HAZARDS).then_some(())
        };
        let (mut links, mut last_need, mut loops) = (Vec::new(), None, false);
        for &member in &loan.members {
            let def = self.uses.def(member);
            self.live.compute_value(&self.cfg, def, self.uses.consuming(member));
            loops |= loan.members.len() > 1
                || self.live.blocks().iter().any(|&block| self.cfg.is_loop_header(block));
            for &block in [def].iter().chain(self.live.blocks()) {
                let data = &body.blocks[block];
                let start = data
                    .insts
                    .iter()
                    .position(|inst| block == def && inst.results.contains(&member))
                    .unwrap_or(0);
                let held = data.all().enumerate().skip(start);
                let held = held.take_while(|(_, inst)| {
                    !self.module.consumed(body, inst).any(|value| value == member)
                });
                for (index, inst) in held {
                    if may_release(inst) && !self.removed.contains(&(block, index)) {
                        add_hazard((block, index), def)?;
                    } else if self.has_cycles && may_close_cycle(inst) {
                        links.push(((block, index), def));
                    } else if needs_reachability(inst) {
                        last_need = last_need.max(Some((self.cfg.position(block), index)));
                    }
                }
            }
        }
        for ((block, index), def) in links {
            if last_need.is_some_and(|last| loops || last > (self.cfg.position(block), index)) {
                add_hazard((block, index), def)?;
            }
        }
        Some(hazards)
    }
}

/// Whether `inst` may lower a count, or rely on one being exact.
fn may_release(inst: &Inst) -> bool {
    match inst.op {
        Op::Release(_) | Op::Free(_) => true,
        Op::Builtin(builtin) => builtin.reenters || builtin.params.contains(&Word::Owned),
        op => op.runs_script(),
    }
}

/// Whether a store into some object of the program could close a cycle.
fn has_cycles(module: &Module) -> bool {
    let is_data = |kind| matches!(kind, ShapeKind::Record | ShapeKind::List { .. });
    module.shapes.iter().any(|shape| shape.may_cycle && is_data(shape.kind))
}

fn may_close_cycle(inst: &Inst) -> bool {
    matches!(inst.op, Op::Store(Access { ty: Type::Ref, region: Region::Field | Region::Item, .. }))
}

/// Whether `inst` may allocate, or start a loan, which takes for granted that its object is reachable.
fn needs_reachability(inst: &Inst) -> bool {
    matches!(inst.op, Op::Alloc(_) | Op::Builtin(_) | Op::Call(_) | Op::Retain(_))
}

/// Whether `func` is a coroutine that releases nothing on its way to `begin`.
fn is_quiet_ramp(module: &Module, func: FuncId) -> bool {
    let body = &module.bodies[func];
    body.blocks
        .get(body.entry())
        .is_some_and(|ramp| ramp.term.op == Op::Begin && !ramp.insts.iter().any(may_release))
}

/// Makes a move of each retain whose argument is released before anything else can be.
fn make_moves(module: &Module, body: &mut Body, block: Block, has_cycles: bool) -> bool {
    let mut insts = std::mem::take(&mut body.blocks[block].insts);
    let mut retained = FxHashMap::<Value, usize>::default();
    let (mut removed, mut last_link) = (Vec::new(), None);
    for (index, inst) in insts.iter().enumerate() {
        if has_cycles && may_close_cycle(inst) {
            last_link = Some(index);
        } else if let Some(link) = last_link.take_if(|_| needs_reachability(inst)) {
            retained.retain(|_, &mut retain| retain > link);
        }
        match inst.op {
            Op::Retain(_) => _ = retained.insert(body.resolve(inst.args[0]), index),
            Op::Release(_) if let Some(retain) = retained.remove(&body.resolve(inst.args[0])) => {
                body.replace(insts[retain].results[0], inst.args[0]);
                removed.extend([retain, index]);
            }
            Op::Call(callee) if is_quiet_ramp(module, callee) => {}
            _ if may_release(inst) => retained.clear(),
            _ => {}
        }
    }
    removed.sort_unstable();
    let mut index = 0..;
    insts.retain(|_| index.next().is_some_and(|index| removed.binary_search(&index).is_err()));
    body.blocks[block].insts = insts;
    !removed.is_empty()
}
