//! Escape analysis. A *web* is a set of values that may name the same object: those joined by block
//! parameters and retains. If a web's objects are all made here, and never leave, and no two are in
//! use at once, one set of variables can stand for whichever is current.

use coroj_ir::analysis::{Cfg, LiveRange, Uses};
use coroj_ir::{Block, Body, FuncId, Inst, Module, Op, Value, ValueKind};
use cranelift_entity::EntityRef;

/// An instruction, or the terminator if the index is one past the last.
pub type Place = (Block, usize);

#[derive(Default)]
pub struct Web {
    pub members: Vec<Value>,
    /// The instructions that make its objects.
    pub sources: Vec<Place>,
    /// The state words of the static objects that it may name.
    pub statics: Vec<u32>,
    /// It may also name something that is not null and came from elsewhere.
    pub is_open: bool,
    /// Where members are arguments, other than of jumps, each with its position.
    pub uses: Vec<(Place, usize)>,
}

pub struct Webs {
    pub all: Vec<Web>,
    of_value: Vec<Option<u32>>,
}

pub fn inst_at(body: &Body, (block, index): Place) -> &Inst {
    body.blocks[block].insts.get(index).unwrap_or(&body.blocks[block].term)
}

/// Union-find over values.
pub struct Partition(Vec<Value>);

impl Partition {
    pub fn new(body: &Body) -> Self {
        Self((0..body.value_count()).map(Value::new).collect())
    }

    pub fn find(&mut self, mut value: Value) -> Value {
        while self.0[value.index()] != value {
            self.0[value.index()] = self.0[self.0[value.index()].index()];
            value = self.0[value.index()];
        }
        value
    }

    pub fn join(&mut self, a: Value, b: Value) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.index()] = b;
    }
}

/// Pairs of a value and another that it is a copy of.
fn copies<'a>(body: &'a Body, inst: &'a Inst) -> impl Iterator<Item = (Value, Value)> + 'a {
    let copies: &[Value] = match inst.op {
        Op::Jump => &body.blocks[inst.targets[0]].params,
        Op::Retain(_) => &inst.results,
        _ => &[],
    };
    copies
        .iter()
        .copied()
        .zip(inst.args.iter().copied())
        .filter(|&(copy, _)| body.ty(copy).is_pointer())
}

impl Webs {
    pub fn new(module: &Module, body: &Body) -> Self {
        let mut partition = Partition::new(body);
        let mut is_copy = vec![false; body.value_count()];
        for (copy, original) in body.all_insts().flat_map(|inst| copies(body, inst)) {
            is_copy[copy.index()] = true;
            if body.is_computed(original) {
                partition.join(copy, original);
            }
        }
        let mut webs = Self { all: Vec::new(), of_value: vec![None; body.value_count()] };
        for value in body
            .blocks
            .values()
            .flat_map(|data| data.defs())
            .filter(|&value| body.ty(value).is_pointer())
        {
            let web = *webs.of_value[partition.find(value).index()].get_or_insert_with(|| {
                webs.all.push(Web::default());
                webs.all.len() as u32 - 1
            });
            webs.of_value[value.index()] = Some(web);
            webs.all[web as usize].members.push(value);
        }
        for (block, data) in &body.blocks {
            for (index, inst) in data.all().enumerate() {
                webs.note(module, body, (block, index), inst);
            }
        }
        for web in &mut webs.all {
            web.is_open |= web.members.iter().filter(|member| !is_copy[member.index()]).count()
                > web.sources.len();
        }
        webs
    }

    fn note(&mut self, module: &Module, body: &Body, place: Place, inst: &Inst) {
        let mut web_of = |value: Value| self.of_value[value.index()].map(|web| web as usize);
        for (copy, constant) in
            copies(body, inst).filter(|&(_, original)| !body.is_computed(original))
        {
            let Some(web) = web_of(copy) else { continue };
            match (module.static_state(body, constant), body.kind(constant)) {
                (Some(state), _) => self.all[web].statics.push(state),
                (None, ValueKind::Const(0) | ValueKind::Undef) => {}
                _ => self.all[web].is_open = true,
            }
        }
        if (matches!(inst.op, Op::Alloc(_)) || module.created_by(inst).is_some())
            && let Some(web) = inst.results.first().copied().and_then(&mut web_of)
        {
            self.all[web].sources.push(place);
        }
        for (position, &arg) in inst.args.iter().enumerate().filter(|_| inst.op != Op::Jump) {
            if let Some(web) = web_of(arg) {
                self.all[web].uses.push((place, position));
            }
        }
    }

    pub fn index_of(&self, value: Value) -> Option<usize> {
        self.of_value.get(value.index()).copied().flatten().map(|web| web as usize)
    }

    /// Whether `value` is a coroutine or closure of which it is known which it is.
    pub fn is_new_handle(&self, module: &Module, body: &Body, value: Value) -> bool {
        let is_closure = |state: &u32| module.code.contains_key(state);
        let Some(web) = self.index_of(value).map(|web| &self.all[web]) else {
            return module.static_state(body, value).as_ref().is_some_and(is_closure);
        };
        let is_handle = |&source: &Place| !matches!(inst_at(body, source).op, Op::Alloc(state) if !is_closure(&state));
        !web.is_open && (web.sources.iter().any(is_handle) || web.statics.iter().any(is_closure))
    }

    /// Whether no object of the web escapes, given that `stays` accepts its other uses.
    pub fn is_local(&self, body: &Body, index: usize, stays: impl Fn(&Inst) -> bool) -> bool {
        let web = &self.all[index];
        let is_inside =
            |&value: &Value| self.index_of(value) == Some(index) || body.as_const(value) == Some(0);
        !web.is_open
            && web.statics.is_empty()
            && !web.sources.is_empty()
            && web.uses.iter().all(|&(place, position)| match inst_at(body, place) {
                Inst { op: Op::Retain(_) | Op::Release(_) | Op::Branch, .. } => true,
                Inst { op: Op::Cmp(_), args, .. } => args.iter().all(is_inside),
                inst => position == 0 && stays(inst),
            })
    }
}

/// Answers whether a web has one object at a time.
pub struct Overlaps {
    cfg: Cfg,
    uses: Uses,
    live: LiveRange,
}

impl Overlaps {
    pub fn new(module: &Module, body: &Body) -> Self {
        let cfg = Cfg::new(body);
        Self { uses: Uses::new(module, body, &cfg), live: LiveRange::new(body), cfg }
    }

    /// Whether some member is still needed where a new object is made.
    pub fn exist_in(&mut self, body: &Body, web: &Web) -> bool {
        web.members.len() > 1
            && web.members.iter().any(|&member| {
                self.live.compute_value(&self.cfg, self.uses.def(member), self.uses.blocks(member));
                web.sources.iter().any(|&(block, index)| {
                    let later = || body.blocks[block].all().skip(index);
                    let is_here = self.live.contains(block) || self.uses.def(member) == block;
                    is_here
                        && !later().any(|inst| inst.results.contains(&member))
                        && (self.live.is_live_out(body, block)
                            || later().any(|inst| inst.args.contains(&member)))
                })
            })
    }
}

impl Web {
    /// The coroutines that it is made from, if it is made from nothing else.
    pub fn coroutines(&self, module: &Module, body: &Body) -> Option<Vec<FuncId>> {
        let mut made: Vec<FuncId> = self
            .sources
            .iter()
            .map(|&source| module.created_by(inst_at(body, source)))
            .collect::<Option<_>>()?;
        made.sort_unstable();
        made.dedup();
        Some(made).filter(|made| !self.is_open && !made.is_empty())
    }

    /// The state word of its objects, if they are records that all have the same.
    pub fn state(&self, body: &Body) -> Option<u32> {
        let allocated = self.sources.iter().map(|&source| {
            if let Op::Alloc(state) = inst_at(body, source).op { Some(state) } else { None }
        });
        let mut states = allocated.chain(self.statics.iter().copied().map(Some));
        let first = states.next()?.filter(|_| !self.is_open)?;
        states.all(|state| state == Some(first)).then_some(first)
    }
}

/// Notes on each resume which coroutine it is of, where only one is possible.
pub fn mark_known_resumes(module: &Module, body: &mut Body) -> bool {
    if !body.blocks.values().any(|data| matches!(data.term.op, Op::Resume { .. })) {
        return false;
    }
    let mut changed = false;
    for web in Webs::new(module, body).all {
        let Some(&[only]) = web.coroutines(module, body).as_deref() else { continue };
        for ((block, index), position) in web.uses {
            let data = &mut body.blocks[block];
            if let Op::Resume { known, .. } = &mut data.term.op
                && index == data.insts.len()
                && position == 0
            {
                changed |= known.replace(only).is_none();
            }
        }
    }
    changed
}
