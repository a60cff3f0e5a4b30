//! One function, from the coro IR to Cranelift's: values, calls and control flow.

use coroj_ir::analysis::Cfg;
use coroj_ir::{
    Block, Body, Builtin, FuncId, Inst, Limit, Op, SigId, Slot, Type, Value, ValueKind, Word, abi,
};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{
    self, BlockArg, ExtFuncData, ExternalName, Function, InstBuilder, MemFlagsData, StackSlotData,
    StackSlotKind, TrapCode, UserExternalName, UserFuncName, types,
};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Unit;
use crate::target::{MAX_RARE_ARGUMENTS, clif_type, rare_call_signature, script_signature};

const MAX_COMPARED_CASES: usize = 5;

pub type ClifValues = SmallVec<[ir::Value; 8]>;

pub struct Translator<'a> {
    pub unit: &'a Unit<'a>,
    pub body: &'a Body,
    pub b: FunctionBuilder<'a>,
    /// Whether the block being translated is cold.
    pub cold: bool,
    signature: &'a coroj_ir::Signature,
    in_loops: SecondaryMap<Block, bool>,
    values: SecondaryMap<Value, PackedOption<ir::Value>>,
    blocks: SecondaryMap<Block, PackedOption<ir::Block>>,
    slots: SecondaryMap<Slot, PackedOption<ir::StackSlot>>,
    callees: FxHashMap<FuncId, ir::FuncRef>,
    dispatches: FxHashMap<SigId, ir::SigRef>,
    builtins: FxHashMap<&'static str, ir::SigRef>,
    /// By the number of arguments.
    rare_calls: [Option<ir::FuncRef>; MAX_RARE_ARGUMENTS + 1],
    pub is_loan: SecondaryMap<Value, bool>,
}

pub fn function(unit: &Unit, scratch: &mut FunctionBuilderContext, func: FuncId) -> Function {
    let (signature, body) = (&unit.module.decls[func].signature, &unit.module.bodies[func]);
    let mut function = Function::with_name_signature(
        UserFuncName::user(0, func.as_u32()),
        script_signature(signature),
    );
    let cfg = Cfg::new(body);
    let mut this = Translator {
        in_loops: cfg.in_loops(),
        unit,
        body,
        b: FunctionBuilder::new(&mut function, scratch),
        cold: false,
        signature,
        values: SecondaryMap::with_capacity(body.value_count()),
        blocks: SecondaryMap::with_capacity(body.blocks.len()),
        slots: SecondaryMap::new(),
        callees: FxHashMap::default(),
        dispatches: FxHashMap::default(),
        builtins: FxHashMap::default(),
        rare_calls: Default::default(),
        is_loan: body.loans(),
    };
    for &block in &cfg.order {
        this.declare_block(
            block,
            cfg.preds(block).first().is_none_or(|&pred| body.blocks[pred].term.op == Op::Jump),
        );
    }
    for &block in &cfg.order {
        let data = &body.blocks[block];
        this.cold = data.cold;
        this.b.switch_to_block(this.block(block));
        data.insts.iter().for_each(|inst| this.instruction(inst));
        this.terminator(&data.term);
    }
    this.b.seal_all_blocks();
    this.b.finalize(unit.target.isa.frontend_config());
    function
}

impl Translator<'_> {
    /// What any other edge produces dominates its block, and needs no parameter.
    fn declare_block(&mut self, block: Block, takes_arguments: bool) {
        let (data, clif) = (&self.body.blocks[block], self.b.create_block());
        self.blocks[block] = clif.into();
        if data.cold && block != self.body.entry() {
            self.b.set_cold_block(clif);
        }
        for &param in data.params.iter().filter(|_| takes_arguments) {
            self.values[param] =
                self.b.append_block_param(clif, clif_type(self.body.ty(param))).into();
        }
    }

    fn block(&self, block: Block) -> ir::Block {
        self.blocks[block].expect("a target is reachable")
    }

    /// A block for a part of one instruction.
    pub fn new_block(&mut self, cold: bool) -> ir::Block {
        let block = self.b.create_block();
        if cold || self.cold {
            self.b.set_cold_block(block);
        }
        block
    }

    pub fn context(&mut self) -> ir::Value {
        self.b.ins().get_pinned_reg(types::I64)
    }

    pub fn load_context(&mut self, offset: i32) -> ir::Value {
        let context = self.context();
        self.b.ins().load(types::I64, MemFlagsData::trusted(), context, offset)
    }

    pub fn constant(&mut self, ty: Type, n: i64) -> ir::Value {
        match ty {
            Type::F32 => self.b.ins().f32const(Ieee32::with_bits(n as u32)),
            Type::F64 => self.b.ins().f64const(Ieee64::with_bits(n as u64)),
            _ => self.b.ins().iconst(clif_type(ty), ty.unsigned(n) as i64),
        }
    }

    pub fn value(&mut self, value: Value) -> ir::Value {
        match self.body.kind(value) {
            ValueKind::Computed | ValueKind::Alias(_) => {
                self.values[value].expect("a definition dominates its uses")
            }
            ValueKind::Const(n) => self.constant(self.body.ty(value), n),
            ValueKind::Undef => self.constant(self.body.ty(value), 0),
            ValueKind::Context => self.context(),
            ValueKind::Static(id) => {
                let context = self.context();
                self.b.ins().iadd_imm_s(context, i64::from(self.unit.data.offsets[id]))
            }
            ValueKind::Slot(slot) => self.slot_address(slot),
        }
    }

    /// The stack itself is aligned to 16 bytes; a slot that needs more is aligned within its room.
    fn slot_address(&mut self, slot: Slot) -> ir::Value {
        let coroj_ir::SlotData { size, align, .. } = self.body.slots[slot];
        let slack = align.saturating_sub(16);
        let data = StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            size + slack,
            align.min(16).ilog2() as u8,
        );
        let clif =
            self.slots[slot].expand().unwrap_or_else(|| self.b.create_sized_stack_slot(data));
        self.slots[slot] = clif.into();
        let address = self.b.ins().stack_addr(types::I64, clif, 0);
        if slack == 0 {
            return address;
        }
        let past = self.b.ins().iadd_imm_s(address, i64::from(slack));
        self.b.ins().band_imm_s(past, -i64::from(align))
    }

    pub fn values(&mut self, values: &[Value]) -> ClifValues {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn define(&mut self, values: &[Value], clif: &[ir::Value]) {
        for (&value, &clif) in values.iter().zip(clif) {
            // A builtin gives a whole word.
            let ty = clif_type(self.body.ty(value));
            let is_wider = self.b.func.dfg.value_type(clif) != ty;
            self.values[value] =
                if is_wider { self.b.ins().ireduce(ty, clif) } else { clif }.into();
        }
    }

    fn instruction(&mut self, inst: &Inst) {
        if inst.op.is_pure() {
            let result = self.pure(inst);
            return self.define(&inst.results, &[result]);
        }
        let results = match inst.op {
            Op::Call(_) | Op::Dispatch(_) | Op::Builtin(_) => self.call(inst),
            Op::Trace | Op::Postpone => {
                let args = self.values(&inst.args);
                self.call_named(
                    if inst.op == Op::Trace { "trace" } else { "postpone_error" },
                    &args,
                )
            }
            _ => self.memory_instruction(inst).into_iter().collect(),
        };
        self.define(&inst.results, &results);
    }

    fn import(&mut self, id: usize, signature: ir::Signature) -> ir::FuncRef {
        let name = ExternalName::user(
            self.b.func.declare_imported_user_function(UserExternalName::new(0, id as u32)),
        );
        let signature = self.b.import_signature(signature);
        self.b.import_function(ExtFuncData { name, signature, colocated: true, patchable: false })
    }

    fn callee(&mut self, func: FuncId) -> ir::FuncRef {
        if !self.callees.contains_key(&func) {
            let callee = self
                .import(func.index(), script_signature(&self.unit.module.decls[func].signature));
            self.callees.insert(func, callee);
        }
        self.callees[&func]
    }

    /// The code that the table has for `state`.
    fn dispatch_target(&mut self, id: SigId, state: ir::Value) -> (ir::SigRef, ir::Value) {
        let import = || self.b.import_signature(script_signature(&self.unit.module.signatures[id]));
        let signature = *self.dispatches.entry(id).or_insert_with(import);
        let table = self.load_context(abi::context::CODE_TABLE);
        let index = self.b.ins().uextend(types::I64, state);
        let offset = self.b.ins().ishl_imm_u(index, 3);
        let entry = self.b.ins().iadd(table, offset);
        (signature, self.b.ins().load(types::I64, MemFlagsData::trusted(), entry, 0))
    }

    pub fn call_named(&mut self, name: &str, args: &[ir::Value]) -> ClifValues {
        self.call_builtin(Builtin::named(name), args, self.cold)
    }

    /// The error word, if it can fail, and then the result.
    pub fn call_builtin(
        &mut self,
        builtin: &'static Builtin,
        args: &[ir::Value],
        is_rare: bool,
    ) -> ClifValues {
        let is_float = |word: &Word| matches!(word, Word::F32 | Word::F64);
        let mut words = ClifValues::new();
        for (&arg, word) in args.iter().zip(builtin.params) {
            words.push(if is_float(word) { arg } else { self.resize(arg, types::I64, false) });
        }
        let address = self.b.ins().iconst(types::I64, builtin.address as i64);
        let fits_stub = args.len() <= MAX_RARE_ARGUMENTS
            && !builtin.params.iter().chain(&builtin.result).any(is_float);
        let result = if is_rare && fits_stub {
            let stub = self.rare_calls[args.len()].unwrap_or_else(|| {
                self.import(self.unit.rare_call_id(), rare_call_signature(args.len()))
            });
            self.rare_calls[args.len()] = Some(stub);
            words.insert(0, address);
            self.b.ins().call(stub, &words);
            builtin.result.map(|_| self.load_context(abi::context::SCRATCH))
        } else {
            let import = || self.b.import_signature(self.unit.target.builtin_signature(builtin));
            let signature = *self.builtins.entry(builtin.name).or_insert_with(import);
            words.insert(0, self.context());
            let call = self.b.ins().call_indirect(signature, address, &words);
            self.b.inst_results(call).first().copied()
        };
        builtin
            .can_fail
            .then(|| self.load_context(abi::context::RAISED))
            .into_iter()
            .chain(result)
            .collect()
    }

    /// The error word, if it can fail, and then the results.
    fn call(&mut self, inst: &Inst) -> ClifValues {
        let args = self.values(&inst.args);
        let call = match inst.op {
            Op::Builtin(builtin) => return self.call_builtin(builtin, &args, self.cold),
            Op::Call(func) => {
                let callee = self.callee(func);
                self.b.ins().call(callee, &args)
            }
            Op::Dispatch(id) => {
                let (signature, code) = self.dispatch_target(id, args[0]);
                self.b.ins().call_indirect(signature, code, &args[1..])
            }
            op => unreachable!("{op:?} is not a call"),
        };
        self.b.inst_results(call).into()
    }

    /// Takes the second edge of `term` if `failed` is not zero.
    fn unless(&mut self, term: &Inst, failed: ir::Value) {
        let [ok, other] = [0, 1].map(|edge| self.block(term.targets[edge]));
        self.b.ins().brif(failed, other, &[], ok, &[]);
    }

    /// Other threads write the limits, so each check must read memory. It does: Cranelift reuses a
    /// load only from the same address value, and each read of the pinned register is a new one. An
    /// atomic load would say so, but cannot be folded into the comparison.
    fn stack_limit(&mut self, limit: Limit) -> ir::Value {
        self.load_context(if limit == Limit::Calls {
            abi::context::STACK_LIMIT
        } else {
            abi::context::DELEGATION_LIMIT
        })
    }

    /// A way that stays in a loop comes before one that leaves it, and one with code before one that
    /// only skips that code.
    fn falls_through_to_first(&self, branch: &Inst) -> bool {
        let [then, otherwise] = [0, 1].map(|edge| branch.targets[edge]);
        let only_jumps = |block: Block| {
            self.body.blocks[block].insts.is_empty() && self.body.blocks[block].term.op == Op::Jump
        };
        let (then_loops, otherwise_loops) = (self.in_loops[then], self.in_loops[otherwise]);
        !only_jumps(then)
            && if then_loops == otherwise_loops { only_jumps(otherwise) } else { then_loops }
    }

    fn terminator(&mut self, term: &Inst) {
        let edge_params = |edge: usize| &self.body.blocks[term.targets[edge]].params;
        match term.op {
            Op::Jump => {
                let args: SmallVec<[BlockArg; 8]> =
                    self.values(&term.args).into_iter().map(BlockArg::Value).collect();
                let target = self.block(term.targets[0]);
                self.b.ins().jump(target, &args);
            }
            Op::Branch => {
                let condition = self.value(term.args[0]);
                let [then, otherwise] = [0, 1].map(|edge| self.block(term.targets[edge]));
                // Cranelift lays out the second target next.
                if self.falls_through_to_first(term) {
                    let negated = self.b.ins().icmp_imm_s(IntCC::Equal, condition, 0);
                    self.b.ins().brif(negated, otherwise, &[], then, &[]);
                } else {
                    self.b.ins().brif(condition, then, &[], otherwise, &[]);
                }
            }
            Op::Switch => self.switch(term),
            Op::Checked { op, signed } => {
                let params = edge_params(0);
                let (result, overflowed) = self.checked(op, signed, &term.args);
                self.define(params, &[result]);
                self.unless(term, overflowed);
            }
            Op::CheckStack(limit) => {
                let (pointer, limit) =
                    (self.b.ins().get_stack_pointer(types::I64), self.stack_limit(limit));
                let exceeded = self.b.ins().icmp(IntCC::UnsignedLessThan, pointer, limit);
                self.unless(term, exceeded);
            }
            Op::Poll { .. } => {
                let limit = self.stack_limit(Limit::Calls);
                let halted = self.b.ins().icmp_imm_s(IntCC::Equal, limit, -1);
                self.unless(term, halted);
            }
            Op::Settle => {
                let unsettled = self.load_context(abi::context::UNSETTLED);
                self.unless(term, unsettled);
            }
            Op::Call(_) | Op::Dispatch(_) | Op::Builtin(_) => {
                let (results, error) = (edge_params(0), edge_params(1));
                let outcome = self.call(term);
                self.define(error, &outcome);
                self.define(results, &outcome[1..]);
                self.unless(term, outcome[0]);
            }
            Op::Return => {
                let mut results = ClifValues::from_iter(
                    self.signature.can_fail.then(|| self.constant(Type::I64, 0)),
                );
                results.extend(self.values(&term.args));
                self.b.ins().return_(&results);
            }
            Op::Fail => {
                let mut results = self.values(&term.args);
                results.extend(self.signature.results.iter().map(|&ty| self.constant(ty, 0)));
                self.b.ins().return_(&results);
            }
            Op::TailCall(func) => {
                let (callee, args) = (self.callee(func), self.values(&term.args));
                self.b.ins().return_call(callee, &args);
            }
            Op::TailDispatch(id) => {
                let args = self.values(&term.args);
                let (signature, code) = self.dispatch_target(id, args[0]);
                self.b.ins().return_call_indirect(signature, code, &args[1..]);
            }
            Op::Unreachable => drop(self.b.ins().trap(TrapCode::unwrap_user(1))),
            op => unreachable!("{op:?} does not end a block of a split function"),
        }
    }

    fn switch(&mut self, term: &Inst) {
        let (value, ty) = (self.value(term.args[0]), self.body.ty(term.args[0]));
        // A few comparisons cost less than a table, and are predicted better.
        if term.args.len() <= MAX_COMPARED_CASES + 1 {
            for (&case, &target) in term.args.iter().zip(&term.targets).skip(1) {
                let (case, target, next) =
                    (self.value(case), self.block(target), self.new_block(false));
                let is_this = self.b.ins().icmp(IntCC::Equal, value, case);
                self.b.ins().brif(is_this, target, &[], next, &[]);
                self.b.switch_to_block(next);
            }
            let otherwise = self.block(term.targets[0]);
            self.b.ins().jump(otherwise, &[]);
            return;
        }
        let mut switch = Switch::new();
        for (&case, &target) in term.args.iter().zip(&term.targets).skip(1) {
            let case = self.body.as_const(case).expect("cases are constants");
            switch.set_entry(ty.unsigned(case).into(), self.block(target));
        }
        let otherwise = self.block(term.targets[0]);
        switch.emit(&mut self.b, value, otherwise);
    }
}
