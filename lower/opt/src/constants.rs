//! Optimistic propagation of constants and copies, along the edges that can be taken.
//!
//! Like Wegman and Zadeck's sparse conditional constant propagation it assumes that a parameter has
//! one value, and an edge is dead, until shown otherwise. That is what proves that the state or the
//! count of a fused coroutine is the same on every round of a loop.

use coroj_ir::analysis::Cfg;
use coroj_ir::{Block, Body, Inst, Module, Op, Value, ValueKind, Values};
use cranelift_entity::EntityRef;

use crate::fold;

struct Propagation {
    /// What each value is equal to: itself if nothing simpler.
    equal: Vec<Value>,
    /// How often a parameter has been revised, which keeps the iteration finite.
    revisions: Vec<u8>,
    /// For each block that can run, the only edge it takes if there is one.
    taken: Vec<Option<Option<Block>>>,
    reached: Vec<bool>,
}

const MAX_REVISIONS: u8 = 3;

pub fn propagate(module: &Module, body: &mut Body) -> bool {
    let cfg = Cfg::new(body);
    let mut this = Propagation {
        equal: (0..body.value_count()).map(Value::new).collect(),
        revisions: vec![0; body.value_count()],
        taken: vec![None; body.blocks.len()],
        reached: vec![false; body.blocks.len()],
    };
    this.reached[0] = true;
    let has_loops = cfg.order.iter().any(|&block| cfg.is_loop_header(block));
    while cfg
        .order
        .iter()
        .fold(false, |changed, &block| this.visit(module, body, &cfg, block) | changed)
        && has_loops
    {}
    this.rewrite(module, body, &cfg)
}

impl Propagation {
    fn get(&self, value: Value) -> Value {
        self.equal.get(value.index()).copied().unwrap_or(value)
    }

    fn set(&mut self, value: Value, equal: Value) -> bool {
        std::mem::replace(&mut self.equal[value.index()], equal) != equal
    }

    /// The one value that every live edge brings to a parameter.
    fn merge(&self, body: &Body, preds: &[Block], index: usize, param: Value) -> Value {
        let live = preds.iter().filter(|pred| self.taken[pred.index()].is_some());
        let (mut only, mut undefined) = (None, None);
        for arg in live.map(|&pred| body.blocks[pred].term.args[index]).filter(|&arg| arg != param)
        {
            let arg = self.get(arg);
            if body.kind(arg) == ValueKind::Undef {
                undefined = Some(arg);
            } else if arg != param && only.replace(arg).is_some_and(|other| other != arg) {
                return param;
            }
        }
        match (only, undefined) {
            // A computed value need not dominate the edges that bring nothing.
            (Some(only), Some(_)) if body.is_computed(only) => param,
            _ => only.or(undefined).unwrap_or(param),
        }
    }

    fn visit(&mut self, module: &Module, body: &mut Body, cfg: &Cfg, block: Block) -> bool {
        if !self.reached[block.index()] {
            return false;
        }
        let mut changed = false;
        let preds = cfg.preds(block);
        if preds.first().is_some_and(|&pred| body.blocks[pred].term.op == Op::Jump) {
            // All at once, as parameters may be passed to each other.
            let params = body.blocks[block].params.iter().copied().enumerate();
            let open = params.filter(|(_, param)| self.revisions[param.index()] < MAX_REVISIONS);
            let merged: Vec<_> =
                open.map(|(index, param)| (param, self.merge(body, preds, index, param))).collect();
            for (param, equal) in merged {
                if self.set(param, equal) {
                    changed = true;
                    self.revisions[param.index()] += 1;
                }
                if equal == param && self.revisions[param.index()] > 0
                    || self.revisions[param.index()] == MAX_REVISIONS
                {
                    self.revisions[param.index()] = MAX_REVISIONS;
                    changed |= self.set(param, param);
                }
            }
        }
        for index in 0..body.blocks[block].insts.len() {
            let inst = &body.blocks[block].insts[index];
            if let (op, &[result]) = (inst.op, &inst.results[..]) {
                let args: Values = inst.args.iter().map(|&arg| self.get(arg)).collect();
                let equal = fold::instruction(module, body, op, &args, body.ty(result));
                changed |= self.set(result, equal.unwrap_or(result));
            }
        }

        let mut decided = None;
        if matches!(body.blocks[block].term.op, Op::Branch | Op::Switch | Op::Checked { .. }) {
            let term = std::mem::take(&mut body.blocks[block].term);
            let args: Values = term.args.iter().map(|&arg| self.get(arg)).collect();
            decided = fold::terminator(body, &term, &args);
            if let Some(&result) = body.blocks[term.targets[0]].params.first() {
                changed |=
                    self.set(result, decided.and_then(|(_, produced)| produced).unwrap_or(result));
            }
            body.blocks[block].term = term;
        }
        let only = decided.map(|(target, _)| target);
        let only = only.filter(|_| self.taken[block.index()].is_none_or(|before| before == only));
        changed |= self.taken[block.index()].replace(only) != Some(only);
        for next in
            body.successors(block).iter().filter(|&&next| only.is_none_or(|only| only == next))
        {
            self.reached[next.index()] = true;
        }
        changed
    }

    fn rewrite(&self, module: &Module, body: &mut Body, cfg: &Cfg) -> bool {
        let mut changed = false;
        for &block in cfg.order.iter().filter(|block| self.reached[block.index()]) {
            let mut data = std::mem::take(&mut body.blocks[block]);
            for arg in data.all_mut().flat_map(|inst| &mut inst.args) {
                let equal = self.get(*arg);
                body.suggest_name(equal, body.name(*arg));
                changed |= std::mem::replace(arg, equal) != equal;
            }
            let count = data.insts.len();
            data.insts.retain(|inst| {
                !fold::is_idle(body, inst)
                    && inst.results.iter().all(|&result| self.get(result) == result)
            });
            changed |= data.insts.len() != count;
            if let Some(Some(target)) = self.taken[block.index()] {
                let produced: Values =
                    body.blocks[target].params.iter().map(|&param| self.get(param)).collect();
                data.term = Inst::jump(target, &produced);
                changed = true;
            }
            changed |= call_directly(module, body, &mut data.term);
            body.blocks[block] = data;
        }
        changed | skip_pointless_branches(body, cfg)
    }
}

fn call_directly(module: &Module, body: &Body, call: &mut Inst) -> bool {
    let Op::Dispatch(signature) = call.op else { return false };
    let known = body.as_const(call.args[0]).and_then(|state| module.code.get(&(state as u32)));
    let Some(&callee) =
        known.filter(|&&callee| module.decls[callee].signature == module.signatures[signature])
    else {
        return false;
    };
    call.op = Op::Call(callee);
    call.args.remove(0);
    true
}

/// Makes a jump of a branch whose edges all do nothing but go on to one place, or cannot be taken.
fn skip_pointless_branches(body: &mut Body, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        let term = &body.blocks[block].term;
        if !matches!(term.op, Op::Branch | Op::Switch) {
            continue;
        }
        let edges = term.targets.iter().map(|&target| (target, &body.blocks[target]));
        let mut possible =
            edges.filter(|(_, edge)| !edge.insts.is_empty() || edge.term.op != Op::Unreachable);
        let Some((target, first)) = possible.next() else { continue };
        let same = |(_, other): (_, &coroj_ir::BlockData)| {
            first.insts.is_empty()
                && other.insts.is_empty()
                && first.term.op == Op::Jump
                && (other.term.op, &other.term.targets, &other.term.args)
                    == (Op::Jump, &first.term.targets, &first.term.args)
        };
        if possible.all(same) {
            let is_passing = first.insts.is_empty() && first.term.op == Op::Jump;
            body.blocks[block].term =
                if is_passing { first.term.clone() } else { Inst::jump(target, &[]) };
            changed = true;
        }
    }
    changed
}
