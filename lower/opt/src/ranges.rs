//! Interval analysis, which removes the overflow, bounds and null checks that cannot fail.
//!
//! Each walk of the dominator tree computes an interval for every value under the branches that
//! dominate it. Parameters of loop headers are widened until a walk changes nothing.

use coroj_ir::analysis::{Cfg, Defs, DomTree, Visit};
use coroj_ir::{
    Arith, Block, Body, Convert, Counted, Inst, IntCmp, Module, Op, Region, Type, Value, ValueKind,
    abi,
};
use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};

/// After this many walks, a loop's parameters are given up on at once.
const PATIENT_WALKS: u32 = 6;

/// Inclusive, of the value read as signed. Wide enough to hold any exact sum or product.
#[derive(Clone, Copy, PartialEq)]
struct Range(i128, i128);

impl Range {
    const NOT_NULL: Self = Self(1, i64::MAX as i128);

    fn full(ty: Type) -> Self {
        let limit = 1 << (ty.bits() - 1);
        Self(if ty.is_pointer() { 0 } else { -limit }, limit - 1)
    }

    fn within(self, other: Self) -> bool {
        other.0 <= self.0 && self.1 <= other.1
    }

    fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// On an edge that cannot be taken there is no overlap, and anything will do.
    fn intersect(self, other: Self) -> Self {
        Some(Self(self.0.max(other.0), self.1.min(other.1)))
            .filter(|both| both.0 <= both.1)
            .unwrap_or(self)
    }

    fn len(self) -> i128 {
        self.1 - self.0 + 1
    }

    fn holds(self, body: &Body, constant: Value) -> bool {
        body.as_const(constant).is_some_and(|n| (self.0..=self.1).contains(&n.into()))
    }

    fn is_natural(self) -> bool {
        self.0 >= 0
    }

    fn exact(op: Arith, a: Self, b: Self) -> Self {
        match op {
            Arith::Add => Self(a.0 + b.0, a.1 + b.1),
            Arith::Sub => Self(a.0 - b.1, a.1 - b.0),
            Arith::Mul => [a.0 * b.1, a.1 * b.0, a.1 * b.1]
                .into_iter()
                .fold(Self(a.0 * b.0, a.0 * b.0), |all, one| all.union(Self(one, one))),
        }
    }

    /// Everything that needs no more bits than either does.
    fn bits_of(a: Self, b: Self) -> Self {
        let both = a.union(b);
        let limit = (both.1.max(!both.0).max(0) as u128 + 1).next_power_of_two() as i128;
        Self(if both.is_natural() { 0 } else { -limit }, limit - 1)
    }
}

/// Whether a comparison is always true, or always false.
fn compare(cmp: IntCmp, a: Range, b: Range) -> Option<bool> {
    let always = |cmp, a: Range, b: Range| match cmp {
        IntCmp::Lt { signed: false } | IntCmp::Le { signed: false }
            if !a.is_natural() || !b.is_natural() =>
        {
            false
        }
        IntCmp::Eq => a.0 == a.1 && a == b,
        IntCmp::Ne => a.1 < b.0 || b.1 < a.0,
        IntCmp::Lt { .. } => a.1 < b.0,
        IntCmp::Le { .. } => a.1 <= b.0,
    };
    always(cmp, a, b).then_some(true).or(always(cmp.negated(), b, a).then_some(false))
}

struct Analysis {
    defs: Defs,
    /// As narrowed by the branches above the current block.
    ranges: Vec<Option<Range>>,
    /// What the jumps so far have brought to each parameter, and how often a loop has widened that.
    incoming: Vec<Option<(Range, u8)>>,
    /// The part of that which the edges that close loops bring.
    recurring: FxHashMap<Value, Range>,
    undo: Vec<(Value, Option<Range>)>,
    walks: u32,
}

type Edits = Vec<(Block, usize, Edit)>;

fn analyse(module: &Module, body: &Body) -> (Analysis, Edits) {
    let cfg = Cfg::new(body);
    let tree = DomTree::new(&cfg);
    let count = body.value_count();
    let mut analysis = Analysis {
        defs: Defs::new(body),
        ranges: vec![None; count],
        incoming: vec![None; count],
        recurring: FxHashMap::default(),
        undo: Vec::new(),
        walks: 0,
    };
    loop {
        if let Some(edits) = analysis.walk(module, body, &cfg, &tree) {
            return (analysis, edits);
        }
    }
}

pub fn narrow(module: &Module, body: &mut Body) -> bool {
    let (_, edits) = analyse(module, body);
    let changed = !edits.is_empty();
    edits.into_iter().for_each(|(block, index, edit)| apply(body, block, index, edit));
    changed
}

/// The headers of the loops with a parameter that could be anything at first, but is small after.
pub(crate) fn narrowing_loops(module: &Module, body: &Body) -> FxHashSet<Block> {
    const SMALL: i128 = 1 << 48;
    let (analysis, _) = analyse(module, body);
    let narrows = |param: &Value| {
        let recurring = analysis.recurring.get(param).filter(|range| range.len() < SMALL);
        recurring.is_some()
            && analysis.incoming[param.index()]
                .is_some_and(|(range, _)| range.len() > i64::MAX.into())
    };
    body.blocks
        .iter()
        .filter(|(_, data)| data.params.iter().any(narrows))
        .map(|(block, _)| block)
        .collect()
}

enum Edit {
    Become(Op),
    Constant(bool),
    Unchecked(Arith),
    /// Of a switch whose value is in this range.
    Prune(Range),
}

fn apply(body: &mut Body, block: Block, index: usize, edit: Edit) {
    match edit {
        Edit::Become(op) => body.blocks[block].insts[index].op = op,
        Edit::Constant(truth) => {
            // The comparison of two constants is left for them to be propagated.
            let args = [0, i64::from(!truth)].map(|n| body.constant(Type::I8, n));
            let inst = &mut body.blocks[block].insts[index];
            (inst.op, inst.args) = (Op::Cmp(IntCmp::Eq), args[..].into());
        }
        Edit::Prune(range) => {
            let mut switch = std::mem::take(&mut body.blocks[block].term);
            let cases = switch.args.iter().copied().zip(switch.targets.iter().copied()).skip(1);
            let mut cases: Vec<_> = cases.filter(|&(case, _)| range.holds(body, case)).collect();
            if cases.len() as i128 == range.len() {
                switch.targets[0] = cases.pop().expect("a range is not empty").1;
            }
            switch.args.truncate(1);
            switch.targets.truncate(1);
            switch.args.extend(cases.iter().map(|&(case, _)| case));
            switch.targets.extend(cases.iter().map(|&(_, target)| target));
            body.blocks[block].term = switch;
        }
        Edit::Unchecked(op) => {
            let term = std::mem::take(&mut body.blocks[block].term);
            let result = body.add_value(body.ty(term.args[0]));
            body.blocks[block].insts.push(Inst::new(
                op.wrapping(),
                &term.args,
                &[result],
                term.site,
            ));
            body.blocks[block].term = Inst::jump(term.targets[0], &[result]);
        }
    }
}

impl Analysis {
    fn get(&self, body: &Body, value: Value) -> Range {
        match body.kind(value) {
            ValueKind::Const(n) => Range(n.into(), n.into()),
            ValueKind::Static(_) | ValueKind::Slot(_) => Range::NOT_NULL,
            _ => self.ranges[value.index()].unwrap_or_else(|| Range::full(body.ty(value))),
        }
    }

    fn restrict(&mut self, body: &Body, value: Value, to: Range) {
        let narrowed = self.get(body, value).intersect(to);
        self.undo.push((value, self.ranges[value.index()].replace(narrowed)));
    }

    /// The edits that the ranges justify, or `None` if a loop has widened one.
    fn walk(&mut self, module: &Module, body: &Body, cfg: &Cfg, tree: &DomTree) -> Option<Edits> {
        self.walks += 1;
        let (mut edits, mut marks, mut stable) = (Vec::new(), Vec::new(), true);
        for &visit in tree.walk() {
            let Visit::Enter(block) = visit else {
                for (value, range) in self.undo.drain(marks.pop().unwrap_or(0)..).rev() {
                    self.ranges[value.index()] = range;
                }
                continue;
            };
            marks.push(self.undo.len());
            let data = &body.blocks[block];
            for param in &data.params {
                self.ranges[param.index()] = self.incoming[param.index()].map(|(range, _)| range);
            }
            if let &[pred] = cfg.preds(block) {
                self.learn_from_edge(body, &body.blocks[pred].term, block);
            }
            for (index, inst) in data.all().enumerate() {
                edits.extend(self.edit(body, inst).map(|edit| (block, index, edit)));
                if let &[result] = &inst.results[..] {
                    let range = self.evaluate(module, body, inst);
                    self.ranges[result.index()] =
                        range.filter(|range| range.within(Range::full(body.ty(result))));
                }
            }
            if data.term.op == Op::Jump {
                let closes_loop = cfg.position(data.term.targets[0]) <= cfg.position(block);
                stable &= !(self.pass_arguments(body, &data.term, closes_loop) && closes_loop);
            }
        }
        stable.then_some(edits)
    }

    /// Returns whether a parameter's range has grown.
    fn pass_arguments(&mut self, body: &Body, jump: &Inst, closes_loop: bool) -> bool {
        let mut grew = false;
        for (&param, &arg) in body.blocks[jump.targets[0]].params.iter().zip(&jump.args) {
            // Nothing that matters is computed from it.
            if body.kind(arg) == ValueKind::Undef || body.ty(param).is_float() {
                continue;
            }
            let (range, full) = (self.get(body, arg), Range::full(body.ty(param)));
            if closes_loop {
                self.recurring
                    .entry(param)
                    .and_modify(|all| *all = all.union(range))
                    .or_insert(range);
            }
            let (merged, widenings) = match self.incoming[param.index()] {
                Some((old, _)) if range.within(old) => continue,
                Some(_) if closes_loop && self.walks > PATIENT_WALKS => (full, 0),
                Some((old, widenings)) if closes_loop && widenings > 0 => {
                    // Stopping one short lets a counter below some limit be stepped once more.
                    let low = if range.0 >= old.0 {
                        old.0
                    } else if range.0 >= 0 {
                        0
                    } else if range.0 > full.0 {
                        full.0 + 1
                    } else {
                        full.0
                    };
                    let high = if range.1 <= old.1 {
                        old.1
                    } else if range.1 < full.1 {
                        full.1 - 1
                    } else {
                        full.1
                    };
                    (Range(low, high), widenings)
                }
                Some((old, widenings)) => (old.union(range), widenings + u8::from(closes_loop)),
                None => (range, 0),
            };
            self.incoming[param.index()] = Some((merged, widenings));
            grew = true;
        }
        grew
    }

    fn learn_from_edge(&mut self, body: &Body, term: &Inst, block: Block) {
        let is_first = term.targets[0] == block;
        match term.op {
            Op::Branch => match self.defs.inst(body, term.args[0]) {
                Some(Inst { op: Op::Cmp(cmp), args, .. }) if is_first => {
                    self.assume(body, *cmp, args[0], args[1])
                }
                Some(Inst { op: Op::Cmp(cmp), args, .. }) => {
                    self.assume(body, cmp.negated(), args[1], args[0])
                }
                _ => {}
            },
            Op::Checked { op, signed } if is_first => {
                let (a, b) = (self.get(body, term.args[0]), self.get(body, term.args[1]));
                let (result, exact) = (body.blocks[block].params[0], Range::exact(op, a, b));
                // An unsigned result past the signed maximum reads as negative.
                if signed
                    || a.is_natural() && b.is_natural() && exact.1 <= Range::full(body.ty(result)).1
                {
                    self.restrict(
                        body,
                        result,
                        if signed { exact } else { Range(exact.0.max(0), exact.1) },
                    );
                }
            }
            _ => {}
        }
    }

    fn assume(&mut self, body: &Body, cmp: IntCmp, left: Value, right: Value) {
        let (a, b) = (self.get(body, left), self.get(body, right));
        let without = |range: Range, other: Range| match other {
            Range(low, high) if low == high => {
                Range(range.0 + i128::from(range.0 == low), range.1 - i128::from(range.1 == low))
            }
            _ => range,
        };
        let gap = i128::from(matches!(cmp, IntCmp::Lt { .. }));
        let (for_left, for_right) = match cmp {
            IntCmp::Eq => (b, a),
            IntCmp::Ne => (without(a, b), without(b, a)),
            IntCmp::Lt { signed: true } | IntCmp::Le { signed: true } => {
                (Range(a.0, b.1 - gap), Range(a.0 + gap, b.1))
            }
            _ if b.is_natural() => (Range(0, b.1 - gap), Range(a.0.max(0) + gap, b.1)),
            _ => return,
        };
        self.restrict(body, left, for_left);
        self.restrict(body, right, for_right);
    }

    /// A range that does not fit the type means that the result may wrap.
    fn evaluate(&self, module: &Module, body: &Body, inst: &Inst) -> Option<Range> {
        let arg = |index: usize| self.get(body, inst.args[index]);
        let ty = body.ty(inst.results[0]);
        let shift = || body.as_const(inst.args[1]).map(|amount| amount as u32 % ty.bits());
        Some(match inst.op {
            Op::Alloc(_) | Op::Retain(Counted { nullable: false, .. }) => Range::NOT_NULL,
            Op::Call(_) if module.created_by(inst).is_some() => Range::NOT_NULL,
            Op::Retain(_) => arg(0),
            _ if ty.is_pointer() || ty.is_float() => return None,
            Op::Add => Range::exact(Arith::Add, arg(0), arg(1)),
            Op::Sub => Range::exact(Arith::Sub, arg(0), arg(1)),
            Op::Mul => Range::exact(Arith::Mul, arg(0), arg(1)),
            Op::And => match (arg(0), arg(1)) {
                (a, b) if a.is_natural() && b.is_natural() => Range(0, a.1.min(b.1)),
                (mask, _) | (_, mask) if mask.is_natural() => Range(0, mask.1),
                (a, b) => Range::bits_of(a, b),
            },
            Op::Or | Op::Xor => Range::bits_of(arg(0), arg(1)),
            Op::Shl => Range(arg(0).0 << shift()?, arg(0).1 << shift()?),
            Op::Shr { signed } if signed || arg(0).is_natural() => match shift() {
                Some(amount) => Range(arg(0).0 >> amount, arg(0).1 >> amount),
                None => arg(0).union(Range(0, 0)),
            },
            Op::Shr { .. } => Range(0, i128::from(ty.unsigned(-1)) >> shift()?),
            Op::Div { signed } if arg(1).0 > 0 && (signed || arg(0).is_natural()) => {
                Range((arg(0).0 / arg(1).0).min(0), (arg(0).1 / arg(1).0).max(0))
            }
            Op::Rem { signed } if arg(1).is_natural() && arg(1).1 > 0 => {
                Range(if signed && !arg(0).is_natural() { 1 - arg(1).1 } else { 0 }, arg(1).1 - 1)
            }
            Op::Cmp(_) | Op::FCmp(_) | Op::Is(_) => Range(0, 1),
            Op::Select => self.select(body, inst),
            Op::Convert(Convert::Int { signed }) if signed || arg(0).is_natural() => arg(0),
            Op::Convert(Convert::Int { .. }) => Range(0, body.ty(inst.args[0]).unsigned(-1).into()),
            Op::Load(access) if access.region == Region::List => {
                Range(0, 2 * i128::from(abi::MAX_LIST_LEN))
            }
            _ => return None,
        })
    }

    /// Sees a minimum or a maximum for what it is.
    fn select(&self, body: &Body, inst: &Inst) -> Range {
        let (a, b) = (self.get(body, inst.args[1]), self.get(body, inst.args[2]));
        match self.defs.inst(body, inst.args[0]) {
            Some(Inst {
                op: Op::Cmp(IntCmp::Lt { signed: true } | IntCmp::Le { signed: true }),
                args,
                ..
            }) => match (args[..] == inst.args[1..], [args[1], args[0]] == inst.args[1..]) {
                (true, _) => Range(a.0.min(b.0), a.1.min(b.1)),
                (_, true) => Range(a.0.max(b.0), a.1.max(b.1)),
                _ => a.union(b),
            },
            _ => a.union(b),
        }
    }

    fn edit(&self, body: &Body, inst: &Inst) -> Option<Edit> {
        let arg = |index: usize| self.get(body, inst.args[index]);
        let are_natural = || arg(0).is_natural() && arg(1).is_natural();
        let not_null = |counted: Counted| {
            (counted.nullable && arg(0).0 > 0).then_some(Counted { nullable: false, ..counted })
        };
        Some(Edit::Become(match inst.op {
            Op::Checked { op, signed } => {
                let full = Range::full(body.ty(inst.args[0]));
                let allowed = if signed { full } else { Range(0, 2 * full.1 + 1) };
                let fits =
                    (signed || are_natural()) && Range::exact(op, arg(0), arg(1)).within(allowed);
                return fits.then_some(Edit::Unchecked(op));
            }
            Op::Switch => {
                let possible =
                    inst.args[1..].iter().filter(|&&case| arg(0).holds(body, case)).count();
                return (possible < inst.args.len() - 1 || possible as i128 == arg(0).len())
                    .then_some(Edit::Prune(arg(0)));
            }
            Op::Cmp(cmp) => match (compare(cmp, arg(0), arg(1)), cmp) {
                (Some(truth), _) => return Some(Edit::Constant(truth)),
                // A bounds check then matches the test of the loop around it.
                (None, IntCmp::Lt { signed: false }) if are_natural() => {
                    Op::Cmp(IntCmp::Lt { signed: true })
                }
                _ => return None,
            },
            Op::Div { signed: true } if are_natural() => Op::Div { signed: false },
            Op::Rem { signed: true } if are_natural() => Op::Rem { signed: false },
            Op::Retain(counted) => Op::Retain(not_null(counted)?),
            Op::Release(counted) => Op::Release(not_null(counted)?),
            _ => return None,
        }))
    }
}
