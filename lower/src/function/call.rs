//! Calls and closures. A function borrows its arguments, and a coroutine takes them over.

use coroj_ir::{Access, Builtin, Counted, Op, Region, Static, Type, Value, Values};
use coroj_lang::tree::{self, ExprId, ExprKind, LocalId, Ty};

use super::Lowerer;
use super::cleanup::Target;
use super::place::{Address, Binding};
use super::value::{Hold, Val};
use crate::unit::Role;

impl Lowerer<'_, '_> {
    pub fn arguments(&mut self, args: &[ExprId]) -> Vec<Val> {
        args.iter()
            .enumerate()
            .map(|(index, &arg)| self.argument_before(arg, &args[index + 1..]))
            .collect()
    }

    /// A mutable array is lent rather than copied where nothing can change it meanwhile.
    fn argument_before(&mut self, arg: ExprId, later: &[ExprId]) -> Val {
        let tree::Expr { ref kind, ty, .. } = self.function.exprs[arg];
        if let ExprKind::Var(var @ tree::Var::Local(local)) = *kind
            && let Binding::Items(items) = self.binding(local)
            && self.is_untouched_by(var, later)
        {
            return Val { hold: Hold::Borrowed, ..Val::scalar(ty, items) };
        }
        self.expr(arg)
    }

    /// A call with an error edge.
    pub fn invoke(&mut self, op: Op, args: &[Value], results: &[Type]) -> Values {
        let (results, failed) = self.b.attempt(op, args, results, &[Type::I64]);
        self.propagate_in(failed, Target::Error);
        results
    }

    pub fn call_builtin(&mut self, name: &str, args: &[Value], results: &[Type]) -> Values {
        let builtin = Builtin::named(name);
        let op = Op::Builtin(builtin);
        if builtin.can_fail {
            self.invoke(op, args, results)
        } else {
            self.b.inst(op, args, results)
        }
    }

    pub fn call(&mut self, source: tree::FuncId, args: Vec<Val>) -> Val {
        let callee = &self.unit.program.functions[source];
        if callee.is_coroutine {
            return self.create(source, Values::new(), args);
        }
        let op = Op::Call(self.unit.function(source, Role::Direct));
        self.call_borrowing(op, Values::new(), callee.returns, &args)
    }

    pub fn call_value(&mut self, returns: Ty, callee: Val, mut args: Vec<Val>) -> Val {
        let op = Op::Dispatch(self.unit.dispatch_signature(callee.ty));
        let state = self.state_of(callee.parts[0]);
        args.insert(0, callee.view());
        self.call_borrowing(op, Values::from_slice(&[state]), returns, &args)
    }

    fn call_borrowing(&mut self, op: Op, mut parts: Values, returns: Ty, args: &[Val]) -> Val {
        parts.extend(args.iter().flat_map(|arg| arg.parts.clone()));
        let types = self.unit.wire_types(returns, usize::MAX);
        let wire = self.invoke(op, &parts, &types);
        let result = self.receive(returns, wire, usize::MAX);
        self.release_now(args);
        result
    }

    /// `parts` come before the arguments, and carry their own counts.
    fn create(&mut self, source: tree::FuncId, mut parts: Values, args: Vec<Val>) -> Val {
        let mut arrays = Vec::new();
        for arg in args {
            if self.layout(arg.ty).is_array() {
                parts.push(arg.parts[0]);
                arrays.push(arg);
            } else {
                parts.extend(self.consume(arg));
            }
        }
        let ramp = self.unit.function(source, Role::Direct);
        let handle = self.b.inst(Op::Call(ramp), &parts, &[Type::Ref]);
        let handle = self.temporary(self.unit.program.functions[source].returns, handle);
        self.release_now(&arrays);
        handle
    }

    fn retain_cell(&mut self, local: LocalId, cell: Value) -> Value {
        let inert = self.unit.layouts.is_inert(self.function.locals[local].ty);
        self.b.retain(Counted { nullable: false, inert }, cell)
    }

    pub fn async_block(&mut self, source: tree::FuncId, captures: &[LocalId]) -> Val {
        let mut parts = Values::new();
        for &local in captures {
            match self.binding(local) {
                Binding::Cell(cell) => parts.push(self.retain_cell(local, cell)),
                Binding::Value(val) => parts.extend(self.consume(val)),
                _ => unreachable!("a captured variable is immutable or in a cell"),
            }
        }
        self.create(source, parts, Vec::new())
    }

    pub fn closure(
        &mut self,
        ty: Ty,
        source: tree::FuncId,
        role: Role,
        captures: &[LocalId],
    ) -> Val {
        let record = self.unit.closure_record(source, role);
        if captures.is_empty() {
            return Val::scalar(ty, self.static_address(Static::Object(record.state)));
        }
        let closure = self.b.inst(Op::Alloc(record.state), &[], &[Type::Ref]);
        for (&local, &offset) in captures.iter().zip(&record.offsets) {
            match self.binding(local) {
                Binding::Cell(cell) => {
                    let cell = self.retain_cell(local, cell);
                    self.b.store(Access::new(Type::Ref, offset, Region::Fixed), closure[0], cell);
                }
                Binding::Value(val) => {
                    self.store(Address { base: closure[0], offset, region: Region::Fixed }, val)
                }
                _ => unreachable!("a captured variable is immutable or in a cell"),
            }
        }
        self.temporary(ty, closure)
    }
}
