//! The prelude's functions that have no body. Those not expanded here are runtime builtins.

use coroj_ir::{Access, Builtin, Convert, IntCmp, Op, Phase, Region, Type, Values, abi};
use coroj_lang::tree::{AdtKind, CoroutineKind, Ty, TyKind};

use super::Lowerer;
use super::place::Address;
use super::value::{Hold, Val};

impl Lowerer<'_, '_> {
    /// `ty` is that of the result.
    pub fn intrinsic(&mut self, name: &str, ty: Ty, args: Vec<Val>) -> Val {
        let parts: Values = args.iter().flat_map(|arg| arg.parts.clone()).collect();
        if let Some(op) = self.pure_intrinsic(name, ty) {
            let part = self.layout(ty).parts[0].ty;
            return Val::scalar(ty, self.b.value(op, &parts, part));
        }
        let scalar = match name {
            "panic" => {
                self.raise_in(self.b.block, |this| this.b.builtin("new_error", &parts)[0]);
                return self.diverge(ty);
            }
            "rarely" => {
                self.b.body.blocks[self.b.block].cold = true;
                return Val::unit(ty);
            }
            "unreachable" => return self.diverge(ty),
            "same" if self.has_identity(args[0].ty) => self.b.cmp(IntCmp::Eq, parts[0], parts[1]),
            "same" => self.b.int(Type::I8, 0),
            "min_value" | "max_value" => self.extreme(ty, name == "max_value"),

            "str_len" => {
                let len =
                    self.b.load(Access::new(Type::I32, abi::TEXT_LEN, Region::Fixed), parts[0]);
                self.convert(Convert::Int { signed: false }, len, Type::I64)
            }
            "str_byte" => {
                let at = self.b.binary(Op::Add, parts[0], parts[1]);
                self.b.load(Access::new(Type::I8, abi::TEXT_BYTES, Region::Fixed), at)
            }

            "list_len" => self.list_field(parts[0], abi::LIST_LEN),
            "list_capacity" => self.list_field(parts[0], abi::LIST_CAPACITY),
            "list_holds_references" => {
                let holds = !self.layout(self.item_ty(&args[0])).refs.is_empty();
                self.b.int(Type::I8, holds.into())
            }
            "list_set_len" | "list_get" | "list_take" | "list_put" | "list_swap" => {
                return self.list_intrinsic(name, ty, args);
            }

            "done" => self.is(Phase::Finished, parts[0]),
            "next" | "poll" => return self.next(ty, &args[0]),
            "send" => return self.send(ty, &args[0], &args[1]),
            "result" => return self.optional_result(ty, &args[0]),
            "task_result" => return self.task_result(ty, &args[0]),
            "close" => {
                self.invoke(Op::Close, &parts, &[]);
                return Val::unit(ty);
            }
            "requeue" | "park" => {
                let request = match parts[..] {
                    [queue, again] => {
                        let again = self.convert(Convert::Int { signed: false }, again, Type::I64);
                        let offset = self.b.binary_const(Op::Mul, again, abi::wait::AGAIN as i64);
                        self.b.binary(Op::Add, queue, offset)
                    }
                    _ => self.b.int(Type::Ptr, abi::wait::REQUEUE as i64),
                };
                let context = self.b.context();
                self.b.store(Access::any(Type::Ptr, abi::context::WAIT), context, request);
                return Val::unit(ty);
            }
            "wait" => {
                self.suspend(Op::Wait, &[], &[]);
                return Val::unit(ty);
            }
            "wait_for" => {
                self.wait_for(parts[0]);
                return Val::unit(ty);
            }

            _ => {
                let has_result = Builtin::named(name).result.is_some();
                let types: Vec<Type> = self.layout(ty).types().filter(|_| has_result).collect();
                let results = self.call_builtin(name, &parts, &types);
                let result =
                    if has_result { self.temporary(ty, results) } else { self.impossible(ty) };
                self.release_now(&args);
                return result;
            }
        };
        Val::scalar(ty, scalar)
    }

    fn pure_intrinsic(&self, name: &str, ty: Ty) -> Option<Op> {
        Some(match name {
            "wrapping_add" => Op::Add,
            "wrapping_sub" => Op::Sub,
            "wrapping_mul" => Op::Mul,
            "wrapping_shl" => Op::Shl,
            "wrapping_shr" => Op::Shr { signed: self.is_signed(ty) },
            "mul_high" => Op::MulHigh,
            "select" => Op::Select,
            "sqrt" => Op::Sqrt,
            "floor" => Op::Floor,
            "ceil" => Op::Ceil,
            "float_abs" => Op::FAbs,
            "char_from_int" => Op::Convert(Convert::Int { signed: false }),
            _ => return None,
        })
    }

    fn has_identity(&self, ty: Ty) -> bool {
        match self.kind(ty) {
            TyKind::List(_) | TyKind::Fn(..) | TyKind::Coroutine(_) | TyKind::Task(_) => true,
            TyKind::Adt(adt) => adt.kind == AdtKind::Shared,
            _ => false,
        }
    }

    fn extreme(&mut self, ty: Ty, greatest: bool) -> coroj_ir::Value {
        let part = self.layout(ty).parts[0].ty;
        let least = match *self.kind(ty) {
            TyKind::Float { bits } => {
                let max = if bits == 32 { f32::MAX.into() } else { f64::MAX };
                return self.float(ty, if greatest { max } else { -max });
            }
            _ if self.is_signed(ty) => -1 << (part.bits() - 1),
            _ => 0,
        };
        self.b.int(part, if greatest { !least } else { least })
    }

    fn item_ty(&self, list: &Val) -> Ty {
        match *self.kind(list.ty) {
            TyKind::List(item) => item,
            _ => unreachable!("the prelude passes a list"),
        }
    }

    fn list_intrinsic(&mut self, name: &str, ty: Ty, mut args: Vec<Val>) -> Val {
        let (item, list, index) = (self.item_ty(&args[0]), args[0].parts[0], args[1].parts[0]);
        if name == "list_set_len" {
            self.set_list_len(list, index);
            return Val::unit(ty);
        }
        let address: Address = self.list_item(list, index, item);
        match name {
            "list_get" => {
                let current = self.load(item, address, Hold::Borrowed);
                return self.adopt(current);
            }
            "list_take" => {
                let taken = self.take(item, address);
                self.clear(item, address);
                return taken;
            }
            "list_put" => self.store(address, args.swap_remove(2)),
            _ => {
                let other = self.list_item(list, args[2].parts[0], item);
                self.swap(item, address, other);
            }
        }
        Val::unit(ty)
    }

    fn optional_result(&mut self, option: Ty, generator: &Val) -> Val {
        let join = self.open_join(option);
        let has_result = self.is(Phase::Returned, generator.parts[0]);
        let otherwise = self.b.branch(has_result);
        let (protocol, returns) =
            (self.unit.protocol(generator.ty), self.unit.coroutine_ty(generator.ty).returns);
        let result = self.result_of(generator.parts[0], protocol, returns, false);
        let some = self.option(option, Some(result));
        self.arrive(join, some);
        self.b.enter(otherwise);
        let none = self.option(option, None);
        self.arrive(join, none);
        self.close_join(join)
    }

    /// The result stays in the frame of the task's future.
    fn task_result(&mut self, ty: Ty, task: &Val) -> Val {
        let future =
            self.b.load(Access::new(Type::Ptr, abi::TASK_FUTURE, Region::Fixed), task.parts[0]);
        let protocol = self.unit.intern_protocol(CoroutineKind::Future, Vec::new(), Vec::new(), ty);
        self.result_of(future, protocol, ty, false)
    }
}
