//! Removes what a dominating instruction has already computed, or a dominating branch decided.

use coroj_ir::analysis::{Cfg, DomTree, Visit};
use coroj_ir::{Block, Body, Inst, IntCmp, Module, Op, Region, Type, Value, Values};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::fold;

type Expression = (Op, Values, Type);

#[derive(Default)]
struct Scope {
    /// Each value with the number of suspends above it. One is not reused across a suspend, which
    /// would trade an instruction for bytes of frame.
    available: FxHashMap<Expression, (Value, u32)>,
    undo: Vec<(Expression, Option<(Value, u32)>)>,
    suspends: u32,
    comparisons: SecondaryMap<Value, Option<(IntCmp, Value, Value)>>,
    changed: bool,
}

pub fn remove(module: &Module, body: &mut Body) -> bool {
    let cfg = Cfg::new(body);
    let mut scope = Scope::default();
    let mut marks = Vec::new();
    for &visit in DomTree::new(&cfg).walk() {
        let Visit::Enter(block) = visit else {
            let (mark, suspends) = marks.pop().unwrap_or_default();
            scope.suspends = suspends;
            for (expression, before) in scope.undo.drain(mark..).rev() {
                match before {
                    Some(before) => scope.available.insert(expression, before),
                    None => scope.available.remove(&expression),
                };
            }
            continue;
        };
        marks.push((scope.undo.len(), scope.suspends));
        if let &[pred] = cfg.preds(block) {
            scope.learn_from_edge(body, pred, block);
        }
        let mut data = std::mem::take(&mut body.blocks[block]);
        data.insts.retain_mut(|inst| scope.keep(module, body, inst));
        scope.decide(body, &mut data.term);
        body.blocks[block] = data;
    }
    scope.changed
}

fn expression(op: Op, args: &[Value], ty: Type) -> Expression {
    let mut args = Values::from_slice(args);
    if matches!(op, Op::Cmp(IntCmp::Eq | IntCmp::Ne)) {
        args.sort_unstable();
    }
    (op, args, ty)
}

impl Scope {
    fn define(&mut self, expression: Expression, value: Value) {
        let before = self.available.insert(expression.clone(), (value, self.suspends));
        self.undo.push((expression, before));
    }

    fn find(&self, body: &Body, expression: &Expression) -> Option<Value> {
        let &(value, suspends) = self.available.get(expression)?;
        (suspends == self.suspends || !body.is_computed(value)).then_some(value)
    }

    /// What a branch on `condition` tests.
    fn test(&self, body: &mut Body, condition: Value) -> (IntCmp, Value, Value) {
        self.comparisons[condition]
            .unwrap_or_else(|| (IntCmp::Ne, condition, body.constant(body.ty(condition), 0)))
    }

    fn assume(&mut self, body: &mut Body, cmp: IntCmp, a: Value, b: Value) {
        let [no, yes] = [0, 1].map(|truth| body.constant(Type::I8, truth));
        self.define(expression(Op::Cmp(cmp), &[a, b], Type::I8), yes);
        self.define(expression(Op::Cmp(cmp.negated()), &[b, a], Type::I8), no);
    }

    fn learn_from_edge(&mut self, body: &mut Body, pred: Block, block: Block) {
        let term = &body.blocks[pred].term;
        let is_first = term.targets[0] == block;
        match term.op {
            Op::Branch => {
                let (cmp, a, b) = self.test(body, term.args[0]);
                if is_first {
                    self.assume(body, cmp, a, b)
                } else {
                    self.assume(body, cmp.negated(), b, a)
                }
            }
            Op::Checked { .. } if is_first => {
                self.define(
                    expression(term.op, &term.args, body.ty(term.args[0])),
                    body.blocks[block].params[0],
                );
            }
            op if op.is_suspend() => self.suspends += 1,
            _ => {}
        }
    }

    fn keep(&mut self, module: &Module, body: &mut Body, inst: &mut Inst) -> bool {
        inst.args.iter_mut().for_each(|arg| *arg = body.resolve(*arg));
        let is_fixed = matches!(inst.op, Op::Load(access) if access.region == Region::Fixed && access.ty != Type::Ref);
        if !inst.op.is_pure() && !is_fixed {
            return true;
        }
        self.compare_directly(body, inst);
        let (result, ty) = (inst.results[0], body.ty(inst.results[0]));
        let key = expression(inst.op, &inst.args, ty);
        if let Some(known) = fold::instruction(module, body, inst.op, &inst.args, ty)
            .or_else(|| self.find(body, &key))
        {
            body.replace(result, known);
            self.changed = true;
            return false;
        }
        if let Op::Cmp(cmp) = inst.op {
            self.comparisons[result] = Some((cmp, inst.args[0], inst.args[1]));
        }
        self.define(key, result);
        true
    }

    /// Turns a test of a comparison's result into a comparison.
    fn compare_directly(&mut self, body: &Body, inst: &mut Inst) {
        if let Op::Cmp(outer @ (IntCmp::Eq | IntCmp::Ne)) = inst.op
            && let Some((cmp, a, b)) = self.comparisons[inst.args[0]]
            && let Some(truth @ (0 | 1)) = body.as_const(inst.args[1])
        {
            let is_same = (outer == IntCmp::Eq) == (truth == 1);
            let is_symmetric = matches!(cmp, IntCmp::Eq | IntCmp::Ne);
            inst.op = Op::Cmp(if is_same { cmp } else { cmp.negated() });
            inst.args = Values::from_slice(&if is_same || is_symmetric { [a, b] } else { [b, a] });
            self.changed = true;
        }
    }

    fn decide(&mut self, body: &mut Body, term: &mut Inst) {
        term.args.iter_mut().for_each(|arg| *arg = body.resolve(*arg));
        let decided = match term.op {
            Op::Branch => {
                let (cmp, a, b) = self.test(body, term.args[0]);
                let known = self.find(body, &expression(Op::Cmp(cmp), &[a, b], Type::I8));
                let condition =
                    known.filter(|&known| !body.is_computed(known)).unwrap_or(term.args[0]);
                fold::terminator(body, term, &[condition])
            }
            Op::Checked { .. } => {
                let earlier =
                    self.find(body, &expression(term.op, &term.args, body.ty(term.args[0])));
                earlier.map(|result| (term.targets[0], Some(result)))
            }
            _ => None,
        };
        if let Some((target, produced)) = decided {
            *term = Inst::jump(target, produced.as_slice());
            self.changed = true;
        }
    }
}
