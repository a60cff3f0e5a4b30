//! Patterns. A pattern is tested in full, borrowing what it looks at, before anything is bound.

use coroj_ir::{Block, Static, Type, Value, Values};
use coroj_lang::tree::{Arm, BinaryOp, ExprId, PatId, PatKind, Ty, Var};

use super::Lowerer;
use super::control::Join;
use super::value::{Hold, Val};
use crate::with_stack;

type Bindings = Vec<(Var, Val)>;

/// Where control goes if a pattern does not match, with the cleanup stack at this depth.
pub struct Mismatch {
    pub block: Block,
    pub depth: usize,
}

impl Lowerer<'_, '_> {
    /// Binds a pattern that cannot fail.
    pub fn bind_pattern(&mut self, pat: PatId, val: Val) {
        if let PatKind::Bind(var, None) = self.function.pats[pat].kind {
            return self.bind(var, val);
        }
        let never = self.b.block(&[]);
        self.try_bind(pat, &val, never);
    }

    fn try_bind(&mut self, pat: PatId, val: &Val, mismatch: Block) {
        let mut bindings = Vec::new();
        self.test(pat, val.view(), mismatch, &mut bindings);
        bindings.into_iter().for_each(|(var, val)| self.bind(var, val));
    }

    /// `let` and `if let`: continues with the pattern bound, and the temporaries of `value` released.
    pub fn test_and_bind(&mut self, pat: PatId, value: ExprId, can_fail: bool) -> Mismatch {
        let depth = self.stack.len();
        let val = self.expr(value);
        let ty = self.function.pats[pat].ty;
        let val = if val.ty == ty { val } else { self.impossible(ty) };
        if let PatKind::Bind(var, None) = self.function.pats[pat].kind {
            let val = self.close_keeping(depth, val);
            self.bind(var, val);
            // An array that was copied into a cell or a global is left beneath its variable.
            let has_entry = self.stack.len() > depth;
            self.close_beneath(depth, self.stack.len() - usize::from(has_entry));
            return Mismatch { block: self.b.block(&[]), depth };
        }
        let mut block = self.b.block(&[]);
        let failed = block;
        if can_fail {
            let resumed = std::mem::replace(&mut self.b.block, failed);
            let temporaries = self.stack[depth..].to_vec();
            self.close_scope(depth);
            self.stack.extend(temporaries);
            block = std::mem::replace(&mut self.b.block, resumed);
        }
        let temporaries_end = self.stack.len();
        self.try_bind(pat, &val, failed);
        self.close_beneath(depth, temporaries_end);
        Mismatch { block, depth }
    }

    pub fn match_arms(&mut self, ty: Ty, scrutinee: ExprId, arms: &[Arm]) -> Val {
        let val = self.expr(scrutinee);
        let join = self.open_join(ty);
        for arm in arms {
            match &self.function.pats[arm.pat].kind {
                // A guard that fails is tried again with the bindings of the next alternative.
                PatKind::Or(alternatives) if arm.guard.is_some() => {
                    alternatives.iter().for_each(|&pat| self.arm(&val, pat, arm, join));
                }
                _ => self.arm(&val, arm.pat, arm, join),
            }
        }
        self.close_join(join)
    }

    /// Continues where the arm is not taken.
    fn arm(&mut self, val: &Val, pat: PatId, arm: &Arm, join: Join) {
        let (depth, next) = (self.stack.len(), self.b.block(&[]));
        self.try_bind(pat, val, next);
        if let Some(guard) = arm.guard {
            let holds = self.condition(guard);
            let refused = self.b.branch(holds);
            let taken = std::mem::replace(&mut self.b.block, refused);
            let bindings = self.stack[depth..].to_vec();
            self.close_scope(depth);
            self.stack.extend(bindings);
            self.b.jump(next, &[]);
            self.b.block = taken;
        }
        let result = self.expr(arm.body);
        self.arrive(join, result);
        self.b.enter(next);
    }

    /// Continues if `condition` holds.
    fn expect_match(&mut self, condition: Value, mismatch: Block) {
        let otherwise = self.b.branch(condition);
        self.send_to(otherwise, mismatch);
    }

    fn send_to(&mut self, from: Block, to: Block) {
        self.b.body.blocks[from].term = coroj_ir::Inst::jump(to, &[]);
    }

    /// Continues if `val` matches, and otherwise jumps to `mismatch`.
    fn test(&mut self, pat: PatId, val: Val, mismatch: Block, bindings: &mut Bindings) {
        match self.function.pats[pat].kind {
            PatKind::Wildcard => {}
            PatKind::Bind(var, inner) => {
                bindings.push((var, val.clone()));
                if let Some(inner) = inner {
                    self.test(inner, val, mismatch, bindings);
                }
            }
            PatKind::Range(low, high) => {
                let part = self.b.body.ty(val.parts[0]);
                let bounds = [low, high].map(|bound| self.b.int(part, bound));
                self.test_range(&val, bounds, mismatch);
            }
            PatKind::FloatRange(low, high) => {
                let bounds = [low, high].map(|bound| self.float(val.ty, bound));
                self.test_range(&val, bounds, mismatch);
            }
            PatKind::Str(ref text) => {
                let text = self.static_address(Static::Text(text.clone()));
                let equal =
                    self.call_builtin("str_same_bytes", &[val.parts[0], text], &[Type::I8])[0];
                self.expect_match(equal, mismatch);
            }
            PatKind::Construct { variant, ref fields } => {
                self.test_variant(&val, variant)
                    .into_iter()
                    .for_each(|otherwise| self.send_to(otherwise, mismatch));
                for &(index, pat) in fields {
                    let field = self.field(&val, variant, index);
                    with_stack(|| self.test(pat, field, mismatch, bindings));
                }
            }
            PatKind::Or(ref alternatives) => {
                self.test_alternatives(alternatives, val, mismatch, bindings)
            }
        }
    }

    fn test_range(&mut self, val: &Val, [low, high]: [Value; 2], mismatch: Block) {
        let tests: &[_] = if low == high {
            &[(BinaryOp::Eq, low)]
        } else {
            &[(BinaryOp::Ge, low), (BinaryOp::Le, high)]
        };
        for &(op, bound) in tests {
            let holds = self.arithmetic(op, val.ty, val.parts[0], bound);
            self.expect_match(holds, mismatch);
        }
    }

    fn test_alternatives(
        &mut self,
        alternatives: &[PatId],
        val: Val,
        mismatch: Block,
        bindings: &mut Bindings,
    ) {
        let matched = self.b.block(&[]);
        let mut merged: Option<Bindings> = None;
        for &alternative in alternatives {
            let (next, mut found) = (self.b.block(&[]), Vec::new());
            with_stack(|| self.test(alternative, val.clone(), next, &mut found));
            let merged = merged.get_or_insert_with(|| {
                let merge = |(var, val): &(Var, Val)| {
                    let types = self.b.body.types(&val.parts);
                    let parts: Values =
                        types.into_iter().map(|ty| self.b.body.add_value(ty.borrowed())).collect();
                    self.b.body.blocks[matched].params.extend_from_slice(&parts);
                    (*var, Val { ty: val.ty, parts, hold: Hold::Borrowed })
                };
                found.iter().map(merge).collect()
            });
            let own = |(var, _): &(Var, Val)| {
                found.iter().find(|(other, _)| other == var).map(|(_, val)| val.parts.clone())
            };
            let args: Values = merged.iter().filter_map(own).flatten().collect();
            self.b.jump(matched, &args);
            self.b.enter(next);
        }
        self.b.jump(mismatch, &[]);
        self.b.enter(matched);
        bindings.extend(merged.into_iter().flatten());
    }
}
