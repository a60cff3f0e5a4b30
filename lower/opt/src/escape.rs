//! Whether a handle can outlive the function that has it, following it into what it is passed to.
//!
//! A coroutine that is given the handle holds it from then on, so that coroutine's handle must not
//! escape either.

use coroj_ir::{Body, FuncId, Module, Op, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::webs::{Place, inst_at};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    Returned,
    Yielded,
    /// In an object, a closure or a global.
    Stored,
    Spawned,
    /// To this function, which may keep it.
    Passed(FuncId),
    /// To a closure or a coroutine that is not known, or to the runtime.
    PassedToUnknown,
}

/// What a function may do with an argument, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flow {
    Stays,
    Returned,
    Escapes,
}

type Users = SecondaryMap<Value, SmallVec<[(Place, usize); 2]>>;

pub struct Escapes<'a> {
    module: &'a Module,
    users: FxHashMap<FuncId, Users>,
    /// Assumed to stay until shown otherwise, which is what lets a recursive function keep nothing.
    flows: FxHashMap<(FuncId, usize), Flow>,
    /// The entries of `flows` that are not final yet.
    assumed: Vec<(FuncId, usize)>,
}

fn users(body: &Body) -> Users {
    let mut users = Users::new();
    for (block, data) in &body.blocks {
        for (index, inst) in data.all().enumerate() {
            for (position, &arg) in
                inst.args.iter().enumerate().filter(|(_, arg)| body.ty(**arg).is_pointer())
            {
                users[arg].push(((block, index), position));
            }
        }
    }
    users
}

impl<'a> Escapes<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self {
            module,
            users: FxHashMap::default(),
            flows: FxHashMap::default(),
            assumed: Vec::new(),
        }
    }

    /// The values of `func` that may be `handle`, or hold it.
    pub fn holders(&mut self, func: FuncId, handle: Value) -> Result<Vec<Value>, Escape> {
        loop {
            let traced = self.trace(func, handle);
            if self.assumed.is_empty() {
                return traced.and_then(|(holders, is_returned)| {
                    if is_returned { Err(Escape::Returned) } else { Ok(holders) }
                });
            }
            self.settle_assumptions();
        }
    }

    fn settle_assumptions(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            // Forwards finds what else is needed; backwards passes what is learnt up to the callers.
            let mut next = 0;
            while let Some(&param) = self.assumed.get(next) {
                changed |= self.revise(param);
                next += 1;
            }
            changed |= (0..next)
                .rev()
                .fold(false, |revised, index| self.revise(self.assumed[index]) | revised);
            changed |= self.assumed.len() > next;
        }
        self.assumed.clear();
    }

    fn revise(&mut self, (func, position): (FuncId, usize)) -> bool {
        let body = &self.module.bodies[func];
        let flow = match self.trace(func, body.blocks[body.entry()].params[position]) {
            Ok((_, false)) => Flow::Stays,
            Ok((_, true)) if self.module.decls[func].coroutine.is_none() => Flow::Returned,
            _ => Flow::Escapes,
        };
        self.flows.insert((func, position), flow) != Some(flow)
    }

    /// The holders of `start`, and whether one of them is returned.
    fn trace(&mut self, func: FuncId, start: Value) -> Result<(Vec<Value>, bool), Escape> {
        let (module, body) = (self.module, &self.module.bodies[func]);
        let users = self.users.entry(func).or_insert_with(|| users(body));
        let (mut holders, mut seen, mut is_returned) =
            (vec![start], FxHashSet::from_iter([start]), false);
        let mut next = 0;
        while let Some(&value) = holders.get(next) {
            next += 1;
            for &(place, position) in &users[value] {
                let inst = inst_at(body, place);
                let results = || {
                    inst.targets
                        .first()
                        .map_or(&inst.results, |&returned| &body.blocks[returned].params)
                };
                let holding: &[Value] = match inst.op {
                    Op::Jump => &body.blocks[inst.targets[0]].params[position..=position],
                    Op::Retain(_) => &inst.results,
                    Op::Call(callee) if !module.bodies[callee].blocks.is_empty() => {
                        let assume = || {
                            self.assumed.push((callee, position));
                            Flow::Stays
                        };
                        match *self.flows.entry((callee, position)).or_insert_with(assume) {
                            Flow::Escapes => return Err(Escape::Passed(callee)),
                            Flow::Stays if module.decls[callee].coroutine.is_none() => &[],
                            _ => results(),
                        }
                    }
                    Op::Return => {
                        is_returned = true;
                        &[]
                    }
                    Op::Release(_)
                    | Op::Cmp(_)
                    | Op::Branch
                    | Op::Delegate(_)
                    | Op::Close
                    | Op::Is(_)
                    | Op::Result { .. }
                    | Op::Hold(_) => &[],
                    Op::Resume { .. } if position == 0 => &[],
                    Op::Yield => return Err(Escape::Yielded),
                    Op::Store(_) => return Err(Escape::Stored),
                    Op::Builtin(builtin) if builtin.name.starts_with("spawn") => {
                        return Err(Escape::Spawned);
                    }
                    _ => return Err(Escape::PassedToUnknown),
                };
                holders.extend(
                    holding
                        .iter()
                        .filter(|&&holder| body.ty(holder).is_pointer() && seen.insert(holder)),
                );
            }
        }
        Ok((holders, is_returned))
    }
}
