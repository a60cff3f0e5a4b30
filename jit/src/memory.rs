//! Loads, stores, counts and allocation, with their fast paths in line.

use coroj_ir::{Builtin, Counted, Inst, Op, Value, ValueKind, abi};
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, MemFlagsData, types};

use crate::target::clif_type;
use crate::translate::Translator;

const TRUSTED: MemFlagsData = MemFlagsData::trusted();
/// An array's items are aligned only as their own type needs.
const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();
/// More than this many bytes are copied or zeroed by a call.
const MAX_INLINE_BYTES: u32 = 64;

impl Translator<'_> {
    pub fn memory_instruction(&mut self, inst: &Inst) -> Option<ir::Value> {
        match inst.op {
            Op::Load(access) => {
                let (base, offset) = self.address(inst.args[0], access.offset);
                return Some(self.b.ins().load(clif_type(access.ty), TRUSTED, base, offset));
            }
            Op::Store(access) => {
                let (value, (base, offset)) =
                    (self.value(inst.args[1]), self.address(inst.args[0], access.offset));
                self.b.ins().store(TRUSTED, value, base, offset);
            }
            Op::Copy(size) => self.fill(inst.args[0], Some(inst.args[1]), size),
            Op::Zero(size) => self.fill(inst.args[0], None, size),
            Op::SlotStart(_) => {}
            Op::Alloc(state) => return Some(self.allocate(state)),
            Op::Free(size) => self.free(inst.args[0], size),
            Op::Retain(counted) => return Some(self.retain(counted, inst.args[0])),
            Op::Release(counted) => self.release(counted, inst.args[0]),
            op => unreachable!("{op:?} is not an instruction of a split function"),
        }
        None
    }

    fn address(&mut self, base: Value, offset: i32) -> (ir::Value, i32) {
        match self.body.kind(base) {
            ValueKind::Static(id) => (self.context(), self.unit.data.offsets[id] + offset),
            _ => (self.value(base), offset),
        }
    }

    /// Copies `size` bytes from `source`, or zeroes them.
    fn fill(&mut self, to: Value, source: Option<Value>, size: u32) {
        let (to, source) = (self.value(to), source.map(|source| self.value(source)));
        if size > MAX_INLINE_BYTES {
            let size = self.b.ins().iconst(types::I64, i64::from(size));
            match source {
                Some(source) => self.call_named("copy_bytes", &[to, source, size]),
                None => self.call_named("zero_bytes", &[to, size]),
            };
            return;
        }
        // Everything is read before anything is written, as the two may overlap.
        let (mut pieces, mut offset) = (Vec::new(), 0);
        for ty in [types::I64, types::I32, types::I16, types::I8] {
            while offset + ty.bytes() <= size {
                let piece = match source {
                    Some(source) => self.b.ins().load(ty, UNALIGNED, source, offset as i32),
                    None => self.b.ins().iconst(ty, 0),
                };
                pieces.push((piece, offset as i32));
                offset += ty.bytes();
            }
        }
        for (piece, offset) in pieces {
            self.b.ins().store(UNALIGNED, piece, to, offset);
        }
    }

    fn allocate(&mut self, state: u32) -> ir::Value {
        let size = self.unit.module.shape_of(state).size;
        let slowly = |this: &mut Self| {
            let size = this.b.ins().iconst(types::I64, i64::from(size));
            this.call_builtin(Builtin::named("allocate"), &[size], true)[0]
        };
        let object = if size > abi::MAX_SMALL_SIZE || self.cold {
            slowly(self)
        } else {
            let [pop, empty, done] = [false, true, false].map(|cold| self.new_block(cold));
            let object = self.b.append_block_param(done, types::I64);
            let cell = self.load_context(abi::context::free_list(size));
            self.b.ins().brif(cell, pop, &[], empty, &[]);
            self.b.switch_to_block(pop);
            let (next, context) =
                (self.b.ins().load(types::I64, TRUSTED, cell, abi::NEXT_FREE), self.context());
            self.b.ins().store(TRUSTED, next, context, abi::context::free_list(size));
            self.b.ins().jump(done, &[BlockArg::Value(cell)]);
            self.b.switch_to_block(empty);
            let fresh = slowly(self);
            self.b.ins().jump(done, &[BlockArg::Value(fresh)]);
            self.b.switch_to_block(done);
            object
        };
        let header = self.b.ins().iconst(types::I64, abi::new_header(state) as i64);
        self.b.ins().store(TRUSTED, header, object, 0);
        object
    }

    fn free(&mut self, object: Value, size: u32) {
        let object = self.value(object);
        if size > abi::MAX_SMALL_SIZE || self.unit.options.check_heap {
            self.call_named("free_large", &[object]);
            return;
        }
        let (next, context) = (self.load_context(abi::context::free_list(size)), self.context());
        self.b.ins().store(TRUSTED, next, object, abi::NEXT_FREE);
        self.b.ins().store(TRUSTED, object, context, abi::context::free_list(size));
    }

    /// Continues only if `object` is not null. Returns the block where both ways meet.
    fn skip_if_null(&mut self, counted: Counted, object: ir::Value) -> ir::Block {
        let done = self.new_block(false);
        if counted.nullable {
            let present = self.new_block(false);
            self.b.ins().brif(object, present, &[], done, &[]);
            self.b.switch_to_block(present);
        }
        done
    }

    fn retain(&mut self, counted: Counted, object: Value) -> ir::Value {
        let object = self.value(object);
        let done = counted.nullable.then(|| self.skip_if_null(counted, object));
        let count = self.b.ins().load(types::I32, TRUSTED, object, abi::COUNT);
        let count = self.b.ins().iadd_imm_s(count, 1);
        self.b.ins().store(TRUSTED, count, object, abi::COUNT);
        if let Some(done) = done {
            self.b.ins().jump(done, &[]);
            self.b.switch_to_block(done);
        }
        object
    }

    fn release(&mut self, counted: Counted, object: Value) {
        let (is_loan, object) = (self.is_loan[object], self.value(object));
        if self.cold {
            self.call_named("release", &[object]);
            return;
        }
        let done = self.skip_if_null(counted, object);
        let [shared, last] = [false, true].map(|cold| self.new_block(cold));
        let count = self.b.ins().load(types::I32, TRUSTED, object, abi::COUNT);
        let count = self.b.ins().iadd_imm_s(count, -1);
        self.b.ins().brif(count, shared, &[], last, &[]);
        self.b.switch_to_block(shared);
        self.b.ins().store(TRUSTED, count, object, abi::COUNT);
        self.b.ins().jump(done, &[]);
        self.b.switch_to_block(last);
        self.call_builtin(Builtin::named("destroy"), &[object], is_loan);
        self.b.ins().jump(done, &[]);
        self.b.switch_to_block(done);
    }
}
