//! Lowers one function of the typed tree.
//!
//! Lifetimes follow the contract to the letter here, with every count spelt out; making them cheap
//! is left to the optimiser. Code that follows a `return` or the like goes into a block that nothing
//! leads to, and is dropped at the end.

mod arithmetic;
mod call;
mod cleanup;
mod control;
mod coroutine;
mod data;
mod expr;
mod intrinsic;
mod pattern;
mod place;
mod value;

use std::rc::Rc;

use coroj_ir::edit::{Builder, promote_vars, remove_dead_code, tidy_blocks};
use coroj_ir::{
    Access, Block, Body, Builtin, Counted, FuncId, Limit, Name, Op, Region, Type, Value, abi,
};
use coroj_lang::Span;
use coroj_lang::tree::{self, Function, GlobalId, LocalId, Ty, TyKind};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::layout::Layout;
use crate::unit::{Member, Role, Unit};
use cleanup::{Entry, Target};
use control::Destination;
use place::{Address, Binding};
use value::{Hold, Val};

struct Lowerer<'a, 'p> {
    unit: &'a mut Unit<'p>,
    source: tree::FuncId,
    function: &'p Function,
    b: Builder<'a>,
    bindings: SecondaryMap<LocalId, Option<Binding>>,
    /// What leaving the current point has to undo, innermost last.
    stack: Vec<Entry>,
    entries_made: u32,
    /// The height of the stack where the innermost `defer` being lowered starts.
    defer_depth: usize,
    destinations: FxHashMap<Target, Destination>,
    /// Where an error leaves the function.
    failure: Option<Block>,
    /// The globals whose `let` this function has already passed.
    set_globals: FxHashSet<GlobalId>,
}

pub fn lower(unit: &mut Unit, source: tree::FuncId, role: Role, func: FuncId) -> Body {
    let mut body = Body::default();
    let entry = body.add_block(&unit.module.decls[func].signature.params);
    let function = &unit.program.functions[source];
    let mut this = Lowerer {
        unit,
        source,
        function,
        b: Builder::new(&mut body, entry),
        bindings: SecondaryMap::new(),
        stack: Vec::new(),
        entries_made: 0,
        defer_depth: 0,
        destinations: FxHashMap::default(),
        failure: None,
        set_globals: FxHashSet::default(),
    };
    this.locate(function.span);
    let params = this.b.enter(entry);
    match role {
        Role::Direct if function.is_coroutine => this.coroutine(&params),
        Role::Direct => this.plain(&params),
        Role::Closure => {
            this.bind_captures(params[0]);
            this.plain(&params[1..]);
        }
        Role::Wrapper => this.wrapper(&params[1..]),
    }
    promote_vars(&mut body);
    tidy_blocks(&mut body);
    remove_dead_code(&unit.module, &mut body);
    body
}

/// The function that the runtime calls first.
pub fn start_top_level(top: FuncId) -> Body {
    let mut body = Body::default();
    let entry = body.add_block(&[]);
    let mut b = Builder::new(&mut body, entry);
    let future = b.value(Op::Call(top), &[], Type::Ref);
    b.effect(Op::Builtin(Builtin::named("spawn_top")), &[future]);
    b.terminate(Op::Return, &[], &[]);
    body
}

impl<'p> Lowerer<'_, 'p> {
    fn layout(&mut self, ty: Ty) -> Rc<Layout> {
        self.unit.layouts.of(ty)
    }

    fn kind(&self, ty: Ty) -> &'p TyKind {
        &self.unit.program.types[ty]
    }

    fn name(&mut self, text: &str, ty: Ty) -> Name {
        let name = self.unit.module.names.push(text.into());
        // Only what is in a frame is ever described.
        if self.function.is_coroutine {
            self.unit.module.source_types[name] = self.unit.program.type_name(ty);
        }
        name
    }

    /// Gives the code that follows this position.
    fn locate(&mut self, span: Span) {
        self.b.site = self.unit.site(self.source, span);
    }

    /// Takes the next argument from `params`, as borrowed.
    fn argument(&mut self, ty: Ty, params: &mut &[Value]) -> Val {
        let parts =
            params.split_off(..self.layout(ty).parts.len()).expect("the signature has its parts");
        Val { ty, parts: parts.into(), hold: Hold::Lasting }
    }

    fn check_stack(&mut self) {
        let (_, exceeded) = self.b.attempt(Op::CheckStack(Limit::Calls), &[], &[], &[]);
        self.raise_fixed_in(exceeded, abi::error::STACK_OVERFLOW);
    }

    fn plain(&mut self, mut params: &[Value]) {
        self.check_stack();
        self.open_return(self.function.returns);
        for &param in &self.function.params {
            let argument = self.argument(self.function.locals[param].ty, &mut params);
            self.bind(tree::Var::Local(param), argument);
        }
        self.return_value(Some(self.function.body));
    }

    fn wrapper(&mut self, mut params: &[Value]) {
        self.check_stack();
        self.open_return(self.function.returns);
        let function = self.function;
        let args = function
            .params
            .iter()
            .map(|&param| self.argument(function.locals[param].ty, &mut params))
            .collect();
        // The caller's line is the one that belongs in a trace.
        self.b.site = Default::default();
        let result = self.call(self.source, args);
        self.leave(Target::Return, Some(result));
    }

    /// The closure is kept alive by its caller, and never changes.
    fn bind_captures(&mut self, closure: Value) {
        let record = self.unit.closure_record(self.source, Role::Closure);
        let members = self.unit.captures(self.source);
        for ((&local, member), &offset) in
            self.function.captures.iter().zip(members).zip(&record.offsets)
        {
            self.bindings[local] = Some(match member {
                Member::Value(ty) => {
                    let address = Address { base: closure, offset, region: Region::Fixed };
                    Binding::Value(self.load(ty, address, Hold::Lasting))
                }
                Member::Cell(_) => Binding::Cell(
                    self.b.load(Access::new(Type::Ptr, offset, Region::Fixed), closure),
                ),
            });
        }
    }

    /// A coroutine owns its arguments. Its ramp only copies arrays, so that creating one is cheap.
    fn coroutine(&mut self, mut params: &[Value]) {
        let function = self.function;
        self.open_return(self.unit.coroutine_ty(function.returns).returns);
        let mut arguments = Vec::new();
        for (index, &local) in function.captures.iter().chain(&function.params).enumerate() {
            let tree::Local { ty, mutable, ref name, .. } = function.locals[local];
            let name = Some(self.name(name, ty));
            if mutable && index < function.captures.len() {
                let cell = *params.split_off_first().expect("the signature has the cell");
                self.b.body.suggest_name(cell, name);
                let inert = self.unit.layouts.is_inert(ty);
                self.push_release([(cell, Counted { nullable: false, inert })]);
                self.bindings[local] = Some(Binding::Cell(cell));
            } else {
                let argument = self.argument(ty, &mut params);
                let is_array = self.layout(ty).is_array();
                let argument = if is_array {
                    self.adopt(argument)
                } else {
                    self.temporary(ty, argument.parts)
                };
                self.name_parts(&argument.parts, name);
                arguments.push((local, argument));
            }
        }
        self.suspend(Op::Begin, &[], &[]);
        for (local, argument) in arguments {
            self.bind(tree::Var::Local(local), argument);
        }
        if self.source == self.unit.program.entry {
            self.top_level();
        } else {
            self.return_value(Some(function.body));
        }
    }
}
