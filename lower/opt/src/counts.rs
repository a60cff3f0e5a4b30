//! Removes retains and releases that cannot change when anything is freed.
//!
//! A *loan* is a count taken by a retain and only ever given back by releases, perhaps after passing
//! through block parameters. It can go if something else keeps the object alive all that time, or if
//! nothing at all is released meanwhile. A retain that is followed by a release of its own argument
//! is a move.

use coroj_ir::analysis::{Cfg, Defs, LiveRange, Uses};
use coroj_ir::{Block, Body, Inst, Module, Op, Region, Type, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::webs::{Partition, Place, inst_at};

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
    /// Retains and releases that are to go.
    removed: FxHashSet<Place>,
    /// The values of removed loans, which keep nothing alive any more.
    returned: FxHashSet<Value>,
}

pub fn remove_counts(module: &Module, body: &mut Body) -> bool {
    if !body.all_insts().any(|inst| matches!(inst.op, Op::Retain(_))) {
        return false;
    }
    let mut changed = remove_loans(module, body);
    if changed {
        // A parameter that no longer carries a count must not look as if it did.
        crate::tidy(module, body);
        remove_loans(module, body);
        body.resolve_aliases();
    }
    changed |=
        body.blocks.keys().fold(false, |moved, block| make_moves(module, body, block) | moved);
    changed
}

fn remove_loans(module: &Module, body: &mut Body) -> bool {
    let cfg = Cfg::new(body);
    let mut counts = Counts {
        module,
        body,
        uses: Uses::new(module, body, &cfg),
        defs: Defs::new(body),
        live: LiveRange::new(body),
        cfg,
        removed: FxHashSet::default(),
        returned: FxHashSet::default(),
    };
    // Last first: an inner loan's releases would otherwise count against an outer one.
    for loan in loans(module, body).into_iter().rev() {
        if counts.is_kept_alive(&loan) || counts.sees_no_release(&loan) {
            counts.removed.extend(loan.retains.iter().chain(&loan.releases));
            counts.returned.extend(&loan.members);
        }
    }
    let removed = counts.removed;
    for block in removed.iter().map(|&(block, _)| block).collect::<FxHashSet<_>>() {
        for (index, inst) in std::mem::take(&mut body.blocks[block].insts).into_iter().enumerate() {
            match inst.results.first() {
                _ if !removed.contains(&(block, index)) => body.blocks[block].insts.push(inst),
                Some(&retained) => body.replace(retained, inst.args[0]),
                None => {}
            }
        }
    }
    !removed.is_empty()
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
        self.live.compute_value(&self.cfg, def, self.uses.consuming(owner));
        places.iter().all(|&(block, index)| {
            let mut later = body.blocks[block].all().skip(index + 1);
            let is_defined = self.live.contains(block)
                || def == block && !later.clone().any(|inst| inst.results.contains(&owner));
            is_defined
                && (self.live.is_live_out(body, block)
                    || later
                        .any(|inst| self.module.consumed(body, inst).any(|value| value == owner)))
        })
    }

    fn sees_no_release(&mut self, loan: &Loan) -> bool {
        let body = self.body;
        loan.members.iter().all(|&member| {
            let def = self.uses.def(member);
            self.live.compute_value(&self.cfg, def, self.uses.consuming(member));
            let is_quiet = |block: Block| {
                let data = &body.blocks[block];
                let start = data
                    .insts
                    .iter()
                    .position(|inst| block == def && inst.results.contains(&member))
                    .unwrap_or(0);
                let held = data.all().enumerate().skip(start);
                let mut held = held.take_while(|(_, inst)| {
                    !self.module.consumed(body, inst).any(|value| value == member)
                });
                held.all(|(index, inst)| {
                    !may_release(self.module, body, inst) || self.removed.contains(&(block, index))
                })
            };
            is_quiet(def) && self.live.blocks().iter().all(|&block| is_quiet(block))
        })
    }
}

/// Whether `inst` may lower a count, or rely on one being exact.
fn may_release(module: &Module, body: &Body, inst: &Inst) -> bool {
    match inst.op {
        Op::Release(_) => true,
        Op::Builtin(builtin) => builtin.reenters || module.consumed(body, inst).next().is_some(),
        op => op.runs_script(),
    }
}

/// Makes a move of each retain whose argument is released before anything else can be.
fn make_moves(module: &Module, body: &mut Body, block: Block) -> bool {
    let mut insts = std::mem::take(&mut body.blocks[block].insts);
    let mut retained = FxHashMap::<Value, usize>::default();
    let mut removed = Vec::new();
    for (index, inst) in insts.iter().enumerate() {
        match inst.op {
            Op::Retain(_) => _ = retained.insert(body.resolve(inst.args[0]), index),
            Op::Release(_) if let Some(retain) = retained.remove(&body.resolve(inst.args[0])) => {
                body.replace(insts[retain].results[0], inst.args[0]);
                removed.extend([retain, index]);
            }
            // Making a coroutine only stores its arguments.
            Op::Call(_) if module.created_by(inst).is_some() => {}
            _ if may_release(module, body, inst) => retained.clear(),
            _ => {}
        }
    }
    removed.sort_unstable();
    let mut index = 0..;
    insts.retain(|_| index.next().is_some_and(|index| removed.binary_search(&index).is_err()));
    body.blocks[block].insts = insts;
    !removed.is_empty()
}
