//! Scalar replacement: a closure, captured variable or struct that does not escape becomes plain
//! values. A closure that does escape is still called directly where it is known.

use coroj_ir::edit::Builder;
use coroj_ir::{
    Access, Body, Counted, Inst, IntCmp, Module, Op, Refs, Region, ShapeKind, Type, Value, Var, abi,
};
use rustc_hash::FxHashMap;

use crate::webs::{Overlaps, Web, Webs, inst_at};

/// The count of an object that has become variables. Its web's values are left as pointers that are
/// one or null, so tests for null still work.
#[derive(Clone, Copy)]
pub struct LocalCount(Option<Var>);

impl LocalCount {
    pub fn new(body: &mut Body, web: &Web) -> Self {
        let is_shared =
            web.uses.iter().any(|&(place, _)| matches!(inst_at(body, place).op, Op::Retain(_)));
        web.members.iter().for_each(|&member| body.set_ty(member, Type::Ptr));
        Self(is_shared.then(|| body.add_var(Type::I32)))
    }

    pub fn create(&self, b: &mut Builder, object: Value) {
        let present = b.int(Type::Ptr, 1);
        b.body.replace(object, present);
        self.0.inspect(|&count| b.set_const(count, 1));
    }

    fn if_present(
        b: &mut Builder,
        counted: Counted,
        object: Value,
        then: impl FnOnce(&mut Builder),
    ) {
        if counted.nullable { b.when(object, then) } else { then(b) }
    }

    fn add(b: &mut Builder, count: Var, amount: i64) -> Value {
        let old = b.get(count);
        let new = b.binary_const(Op::Add, old, amount);
        b.set(count, new);
        new
    }

    pub fn retain(&self, b: &mut Builder, counted: Counted, retain: &Inst) {
        let count = self.0.expect("a web with a retain has a count");
        Self::if_present(b, counted, retain.args[0], |b| _ = Self::add(b, count, 1));
        b.body.replace(retain.results[0], retain.args[0]);
    }

    pub fn release(
        self,
        b: &mut Builder,
        counted: Counted,
        object: Value,
        destroy: impl FnOnce(&mut Builder),
    ) {
        Self::if_present(b, counted, object, |b| {
            let Some(count) = self.0 else { return destroy(b) };
            let left = Self::add(b, count, -1);
            let was_last = b.cmp_const(IntCmp::Eq, left, 0);
            b.when(was_last, destroy);
        });
    }
}

struct LocalObject {
    count: LocalCount,
    fields: FxHashMap<i32, Var>,
    /// In the order they are released.
    references: Vec<Var>,
}

fn is_state_load(inst: &Inst) -> bool {
    inst.op == Op::Load(Access::new(Type::I32, abi::STATE, Region::Fixed))
}

pub fn dissolve(module: &Module, body: &mut Body) -> bool {
    if !body.all_insts().any(|inst| matches!(inst.op, Op::Alloc(_)) || is_state_load(inst)) {
        return false;
    }
    let webs = Webs::new(module, body);
    let states: Vec<Option<u32>> = webs.all.iter().map(|web| web.state(body)).collect();
    let mut overlaps = None;
    let mut offsets = FxHashMap::default();
    for (index, state) in states.iter().enumerate() {
        let Some(shape) = state
            .map(|state| module.shape_of(state))
            .filter(|shape| shape.kind == ShapeKind::Record)
        else {
            continue;
        };
        let references: Option<Vec<i32>> = shape
            .refs
            .iter()
            .map(|refs| if let Refs::At(offset) = refs { Some(*offset as i32) } else { None })
            .collect();
        if let Some(references) = references
            && webs.is_local(body, index, |inst| matches!(inst.op, Op::Load(_) | Op::Store(_)))
            && !overlaps
                .get_or_insert_with(|| Overlaps::new(module, body))
                .exist_in(body, &webs.all[index])
        {
            offsets.insert(index, references);
        }
    }
    let mut locals = FxHashMap::default();
    for (index, offsets) in offsets {
        let references: Vec<Var> = offsets.iter().map(|_| body.add_var(Type::Ref)).collect();
        let fields = offsets.into_iter().zip(references.iter().copied()).collect();
        locals.insert(
            index,
            LocalObject { count: LocalCount::new(body, &webs.all[index]), fields, references },
        );
    }

    let subject = |inst: &Inst| {
        webs.index_of(*if let Op::Alloc(_) = inst.op {
            inst.results.first()
        } else {
            inst.args.first()
        }?)
    };
    let is_local: Vec<bool> = (0..webs.all.len()).map(|web| locals.contains_key(&web)).collect();
    let is_affected = |inst: &Inst| {
        subject(inst)
            .is_some_and(|web| is_local[web] || states[web].is_some() && is_state_load(inst))
    };
    let mut changed = false;
    body.rewrite(is_affected, |b, inst| {
        let web = subject(&inst)?;
        changed = true;
        if let Some(state) = states[web].filter(|_| is_state_load(&inst)) {
            let state = b.int(Type::I32, state.into());
            b.body.replace(inst.results[0], state);
            return None;
        }
        locals.get_mut(&web)?.rewrite(b, inst)
    });
    changed
}

impl LocalObject {
    fn field(&mut self, b: &mut Builder, access: Access) -> Var {
        *self.fields.entry(access.offset).or_insert_with(|| b.body.add_var(access.ty))
    }

    fn rewrite(&mut self, b: &mut Builder, inst: Inst) -> Option<Inst> {
        match inst.op {
            Op::Alloc(_) => self.count.create(b, inst.results[0]),
            Op::Load(access) => {
                let field = self.field(b, access);
                let value = if access.ty == Type::Ref { b.take(field) } else { b.get(field) };
                b.body.replace(inst.results[0], value);
            }
            Op::Store(access) => {
                let field = self.field(b, access);
                b.set(field, inst.args[1]);
            }
            Op::Retain(counted) => self.count.retain(b, counted, &inst),
            Op::Release(counted) => self.count.release(b, counted, inst.args[0], |b| {
                for &field in &self.references {
                    let held = b.take(field);
                    b.release(Counted { nullable: true, ..counted }, held);
                }
            }),
            _ => return Some(inst),
        }
        None
    }
}
