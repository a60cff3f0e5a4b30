//! Appending code to a block.

use smallvec::SmallVec;

use crate::{
    Access, Block, BlockData, Body, Builtin, Counted, Inst, IntCmp, Op, Site, Type, Value,
    ValueKind, Values, Var, Word,
};

/// Appends to `block`. After a terminator with an obvious way on, it continues there.
pub struct Builder<'a> {
    pub body: &'a mut Body,
    pub block: Block,
    pub site: Site,
}

impl<'a> Builder<'a> {
    pub fn new(body: &'a mut Body, block: Block) -> Self {
        Self { body, block, site: Site::default() }
    }

    pub fn at(&mut self, block: Block) -> &mut Self {
        self.block = block;
        self
    }

    pub fn block(&mut self, params: &[Type]) -> Block {
        self.body.add_block(params)
    }

    pub fn cold_block(&mut self, params: &[Type]) -> Block {
        let block = self.block(params);
        self.body.blocks[block].cold = true;
        block
    }

    /// Continues in `block`, and returns its parameters.
    pub fn enter(&mut self, block: Block) -> Values {
        self.block = block;
        self.body.blocks[block].params.clone()
    }

    pub fn int(&mut self, ty: Type, n: i64) -> Value {
        self.body.constant(ty, n)
    }

    /// An `i64`, such as a status or an error.
    pub fn word(&mut self, n: u64) -> Value {
        self.int(Type::I64, n as i64)
    }

    pub fn null(&mut self) -> Value {
        self.int(Type::Ptr, 0)
    }

    pub fn context(&mut self) -> Value {
        self.body.intern(Type::Ptr, ValueKind::Context)
    }

    pub fn push(&mut self, inst: Inst) {
        self.body.blocks[self.block].insts.push(inst);
    }

    pub fn inst(&mut self, op: Op, args: &[Value], results: &[Type]) -> Values {
        let results: Values = results.iter().map(|&ty| self.body.add_value(ty)).collect();
        self.push(Inst::new(op, args, &results, self.site));
        results
    }

    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.inst(op, args, &[]);
    }

    pub fn value(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        self.inst(op, args, &[ty])[0]
    }

    /// An operation whose result has the type of `a`.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.value(op, &[a, b], self.body.ty(a).borrowed())
    }

    pub fn binary_const(&mut self, op: Op, a: Value, n: i64) -> Value {
        let ty = self.body.ty(a);
        let b = self.int(if ty.is_pointer() { Type::I64 } else { ty }, n);
        self.binary(op, a, b)
    }

    pub fn cmp(&mut self, cmp: IntCmp, a: Value, b: Value) -> Value {
        self.value(Op::Cmp(cmp), &[a, b], Type::I8)
    }

    pub fn cmp_const(&mut self, cmp: IntCmp, a: Value, n: i64) -> Value {
        let b = self.int(self.body.ty(a), n);
        self.cmp(cmp, a, b)
    }

    pub fn load(&mut self, access: Access, address: Value) -> Value {
        self.value(Op::Load(access), &[address], access.ty)
    }

    pub fn store(&mut self, access: Access, address: Value, value: Value) {
        self.effect(Op::Store(access), &[address, value]);
    }

    pub fn get(&mut self, var: Var) -> Value {
        self.value(Op::GetVar(var), &[], self.body.vars[var].0)
    }

    pub fn set(&mut self, var: Var, value: Value) {
        self.effect(Op::SetVar(var), &[value]);
    }

    pub fn set_const(&mut self, var: Var, n: i64) {
        let value = self.int(self.body.vars[var].0, n);
        self.set(var, value);
    }

    /// Reads a variable and, if it holds a `ref`, leaves null, so that it never holds a stale count.
    pub fn take(&mut self, var: Var) -> Value {
        let value = self.get(var);
        if self.body.vars[var].0 == Type::Ref {
            self.set_const(var, 0);
        }
        value
    }

    pub fn get_all(&mut self, vars: &[Var]) -> Values {
        vars.iter().map(|&var| self.get(var)).collect()
    }

    pub fn set_all(&mut self, vars: &[Var], values: &[Value]) {
        vars.iter().zip(values).for_each(|(&var, &value)| self.set(var, value));
    }

    pub fn retain(&mut self, counted: Counted, object: Value) -> Value {
        self.value(Op::Retain(counted), &[object], Type::Ref)
    }

    pub fn release(&mut self, counted: Counted, object: Value) {
        self.effect(Op::Release(counted), &[object]);
    }

    /// Calls a builtin that cannot fail and takes and gives only words.
    pub fn builtin(&mut self, name: &str, args: &[Value]) -> Values {
        let builtin = Builtin::named(name);
        debug_assert!(!builtin.can_fail && matches!(builtin.result, None | Some(Word::Int)));
        self.inst(Op::Builtin(builtin), args, builtin.result.map(|_| Type::I64).as_slice())
    }

    pub fn terminate(&mut self, op: Op, args: &[Value], targets: &[Block]) {
        self.body.blocks[self.block].term = Inst::terminator(op, args, targets, self.site);
    }

    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.terminate(Op::Jump, args, &[target]);
    }

    /// Ends the block with a terminator of two edges and continues on the first. Returns what that
    /// edge produces, and the second edge, which is cold.
    pub fn attempt(
        &mut self,
        op: Op,
        args: &[Value],
        results: &[Type],
        on_failure: &[Type],
    ) -> (Values, Block) {
        let (ok, failed) = (self.block(results), self.cold_block(on_failure));
        self.terminate(op, args, &[ok, failed]);
        (self.enter(ok), failed)
    }

    /// Continues where `condition` is not zero, and returns the block for where it is.
    pub fn branch(&mut self, condition: Value) -> Block {
        let (then, otherwise) = (self.block(&[]), self.block(&[]));
        self.terminate(Op::Branch, &[condition], &[then, otherwise]);
        self.block = then;
        otherwise
    }

    /// Like [`Self::branch`], where the other way is cold.
    pub fn expect(&mut self, condition: Value) -> Block {
        self.attempt(Op::Branch, &[condition], &[], &[]).1
    }

    /// Runs `then` if `condition` is not zero, and continues after it either way.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (otherwise, join) = (self.branch(condition), self.block(&[]));
        then(self);
        self.jump(join, &[]);
        self.at(otherwise).jump(join, &[]);
        self.block = join;
    }

    /// Ends the block with a switch. Returns the block for other values, and one for each case.
    pub fn switch(
        &mut self,
        value: Value,
        cases: impl IntoIterator<Item = i64>,
    ) -> (Block, Vec<Block>) {
        let ty = self.body.ty(value);
        let mut args = Values::from_slice(&[value]);
        args.extend(cases.into_iter().map(|case| self.body.constant(ty, case)));
        let targets: Vec<Block> = args.iter().map(|_| self.body.add_block(&[])).collect();
        self.terminate(Op::Switch, &args, &targets);
        (targets[0], targets[1..].to_vec())
    }
}

impl Body {
    /// Rebuilds `block`, letting `rewrite` replace each instruction, and lastly its terminator, with
    /// any code. It gives back those that are to stay as they are.
    pub fn rewrite_block(
        &mut self,
        block: Block,
        mut rewrite: impl FnMut(&mut Builder, Inst) -> Option<Inst>,
    ) {
        let data = &mut self.blocks[block];
        let (insts, term) = (std::mem::take(&mut data.insts), std::mem::take(&mut data.term));
        data.insts.reserve(insts.len());
        let mut builder = Builder::new(self, block);
        for inst in insts {
            builder.site = inst.site;
            if let Some(kept) = rewrite(&mut builder, inst) {
                builder.push(kept);
            }
        }
        builder.site = term.site;
        if let Some(kept) = rewrite(&mut builder, term) {
            builder.body.blocks[builder.block].term = kept;
        }
    }

    /// [`Self::rewrite_block`] for each block there is now that has an instruction `wanted` accepts.
    pub fn rewrite(
        &mut self,
        wanted: impl Fn(&Inst) -> bool,
        mut rewrite: impl FnMut(&mut Builder, Inst) -> Option<Inst>,
    ) {
        for block in self.blocks.keys() {
            if self.blocks[block].all().any(&wanted) {
                self.rewrite_block(block, |b, inst| {
                    if wanted(&inst) { rewrite(b, inst) } else { Some(inst) }
                });
            }
        }
    }

    /// Moves the content of `block` to a new block, which any `jump` may lead to, and returns that.
    pub fn make_joinable(&mut self, block: Block) -> Block {
        let types: SmallVec<[Type; 8]> = self.types(&self.blocks[block].params);
        let params: Values = types.iter().map(|&ty| self.add_value(ty)).collect();
        let cold = self.blocks[block].cold;
        let content = std::mem::take(&mut self.blocks[block]);
        let joinable = self.blocks.push(content);
        self.blocks[block] =
            BlockData { term: Inst::jump(joinable, &params), params, insts: Vec::new(), cold };
        joinable
    }
}
