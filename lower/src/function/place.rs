//! Variables, fields and items: reading them, assigning them, and binding new variables.
//!
//! A place is found in two steps. Its sub-expressions are evaluated first; indexes are checked and
//! addresses worked out only at the moment of access, since any code in between may move a list.

use coroj_ir::{
    Access, Builtin, Counted, IntCmp, Op, Region, Site, Static, Type, Value, ValueKind, Var, abi,
};
use coroj_lang::tree::{self, BinaryOp, ExprId, ExprKind, GlobalId, LocalId, Ty, TyKind};
use smallvec::SmallVec;

use super::Lowerer;
use super::cleanup::{Action, Counts};
use super::value::{Hold, Val};
use crate::layout::Form;
use crate::unit::GLOBAL_VALUE;

pub type Vars = SmallVec<[Var; 2]>;

#[derive(Clone, Copy)]
pub struct Address {
    pub base: Value,
    pub offset: i32,
    pub region: Region,
}

impl Address {
    pub fn items(base: Value) -> Self {
        Self { base, offset: 0, region: Region::Item }
    }

    pub fn in_cell(cell: Value, region: Region) -> Self {
        Self { base: cell, offset: abi::HEADER_SIZE as i32, region }
    }

    pub fn access(self, ty: Type, offset: u32) -> Access {
        Access::new(ty, self.offset + offset as i32, self.region)
    }
}

#[derive(Clone)]
pub enum Binding {
    /// An immutable variable.
    Value(Val),
    Vars(Vars),
    /// A mutable array.
    Items(Value),
    /// A mutable variable that closures share.
    Cell(Value),
}

enum Root {
    Vars(Vars),
    Memory(Address),
    Global(GlobalId),
    ListItem { list: Value, index: Value, item: Ty, site: Site },
}

struct Place {
    root: Root,
    /// Indexes into arrays, outermost first, each with the array's type.
    steps: Vec<(Ty, Value, Site)>,
}

enum Location {
    Vars(Vars),
    Memory(Address),
}

impl Lowerer<'_, '_> {
    pub fn binding(&self, local: LocalId) -> Binding {
        self.bindings[local].clone().expect("the checker puts every use after its variable")
    }

    pub fn read_var(&mut self, var: tree::Var, ty: Ty) -> Val {
        if let tree::Var::Local(local) = var
            && let Binding::Value(val) = self.binding(local)
        {
            return val;
        }
        let place = Place { root: self.var_root(var), steps: Vec::new() };
        self.read_place(place, ty)
    }

    /// A copy of what a mutable field or an item holds now.
    pub fn read(&mut self, expr: ExprId) -> Val {
        let place = self.place(expr);
        self.read_place(place, self.function.exprs[expr].ty)
    }

    fn read_place(&mut self, place: Place, ty: Ty) -> Val {
        let location = self.resolve(place);
        let current = self.peek(&location, ty);
        self.adopt(current)
    }

    /// Valid only until the location changes.
    fn peek(&mut self, location: &Location, ty: Ty) -> Val {
        match location {
            Location::Vars(vars) => Val { ty, parts: self.b.get_all(vars), hold: Hold::Borrowed },
            Location::Memory(address) => self.load(ty, *address, Hold::Borrowed),
        }
    }

    fn var_root(&mut self, var: tree::Var) -> Root {
        match var {
            tree::Var::Global(global) => Root::Global(global),
            tree::Var::Local(local) => match self.binding(local) {
                Binding::Value(array) => Root::Memory(Address::items(array.parts[0])),
                Binding::Items(items) => Root::Memory(Address::items(items)),
                Binding::Vars(vars) => Root::Vars(vars),
                Binding::Cell(cell) => Root::Memory(Address::in_cell(cell, Region::Field)),
            },
        }
    }

    fn place(&mut self, id: ExprId) -> Place {
        let expr = &self.function.exprs[id];
        let root = match expr.kind {
            ExprKind::Var(var) => self.var_root(var),
            ExprKind::Field(base, index)
                if self.is_mutable_field(self.function.exprs[base].ty, index) =>
            {
                let object = self.expr(base);
                Root::Memory(self.field_address(&object, 0, index))
            }
            ExprKind::Index(base, index) => {
                let base_ty = self.function.exprs[base].ty;
                if self.layout(base_ty).is_array() {
                    let mut place = self.place(base);
                    let index = self.scalar(index);
                    self.locate(expr.span);
                    place.steps.push((base_ty, index, self.b.site));
                    return place;
                }
                let (list, index) = (self.scalar(base), self.scalar(index));
                self.locate(expr.span);
                Root::ListItem { list, index, item: expr.ty, site: self.b.site }
            }
            _ => Root::Memory(Address::items(self.scalar(id))),
        };
        Place { root, steps: Vec::new() }
    }

    fn resolve(&mut self, place: Place) -> Location {
        let site = self.b.site;
        let mut address = match place.root {
            Root::Vars(vars) => return Location::Vars(vars),
            Root::Memory(address) => address,
            Root::Global(global) => self.checked_global(global),
            Root::ListItem { list, index, item, site } => {
                let len = self.list_field(list, abi::LIST_LEN);
                self.check_index(index, len, site);
                self.list_item(list, index, item)
            }
        };
        for (array, index, site) in place.steps {
            let Form::Array { item, len } = self.layout(array).form else {
                unreachable!("only arrays are stepped into")
            };
            let len = self.b.word(len.into());
            self.check_index(index, len, site);
            address = Address { offset: address.offset, ..self.item(address.base, index, item) };
        }
        self.b.site = site;
        Location::Memory(address)
    }

    fn check_index(&mut self, index: Value, len: Value, site: Site) {
        self.b.site = site;
        let in_range = self.b.cmp(IntCmp::Lt { signed: false }, index, len);
        let outside = self.b.expect(in_range);
        self.raise_in(outside, |this| this.b.builtin("index_error", &[index, len])[0]);
    }

    pub fn list_field(&mut self, list: Value, offset: i32) -> Value {
        let ty = if offset == abi::LIST_ITEMS { Type::Ptr } else { Type::I64 };
        self.b.load(Access::new(ty, offset, Region::List), list)
    }

    pub fn set_list_len(&mut self, list: Value, len: Value) {
        self.b.store(Access::new(Type::I64, abi::LIST_LEN, Region::List), list, len);
    }

    pub fn list_item(&mut self, list: Value, index: Value, item: Ty) -> Address {
        let items = self.list_field(list, abi::LIST_ITEMS);
        self.item(items, index, item)
    }

    pub fn item(&mut self, items: Value, index: Value, item: Ty) -> Address {
        let stride = self.layout(item).size;
        let distance = self.b.binary_const(Op::Mul, index, stride.into());
        Address::items(self.b.binary(Op::Add, items, distance))
    }

    fn global_address(&mut self, global: GlobalId) -> Address {
        let base = self.b.body.intern(Type::Ptr, ValueKind::Static(self.unit.global(global)));
        Address { base, offset: GLOBAL_VALUE, region: Region::Field }
    }

    fn mark_global(&mut self, global: GlobalId, has_value: bool) -> Address {
        let address = self.global_address(global);
        let flag = self.b.int(Type::I8, has_value.into());
        self.b.store(Access::new(Type::I8, 0, Region::Field), address.base, flag);
        address
    }

    fn checked_global(&mut self, global: GlobalId) -> Address {
        let address = self.global_address(global);
        if !self.set_globals.contains(&global) {
            let has_value = self.b.load(Access::new(Type::I8, 0, Region::Field), address.base);
            let unset = self.b.expect(has_value);
            self.raise_in(unset, |this| {
                let name = this
                    .static_address(Static::Text(this.unit.program.globals[global].name.clone()));
                this.b.builtin("unset_variable_error", &[name])[0]
            });
        }
        address
    }

    pub fn take_global(&mut self, global: GlobalId) -> Counts {
        let address = self.mark_global(global, false);
        self.take_counts(self.unit.program.globals[global].ty, address)
    }

    /// Makes `var` a new variable, which lives until its scope is closed.
    pub fn bind(&mut self, var: tree::Var, val: Val) {
        let local = match var {
            tree::Var::Local(local) => local,
            tree::Var::Global(global) => {
                let address = self.mark_global(global, true);
                self.store(address, val);
                self.push(Action::ReleaseGlobal(global));
                self.set_globals.insert(global);
                return;
            }
        };
        let tree::Local { ty, mutable, captured, ref name } = self.function.locals[local];
        let name = Some(self.name(name, ty));
        let layout = self.layout(ty);
        self.bindings[local] = Some(if mutable && captured {
            let cell = self.allocate_cell(ty);
            self.b.body.suggest_name(cell, name);
            self.store(Address::in_cell(cell, Region::Field), val);
            self.push_release([self.cell_count(ty, cell)]);
            Binding::Cell(cell)
        } else if mutable && !layout.is_array() {
            let vars: Vars = layout.types().map(|ty| self.b.body.vars.push((ty, name))).collect();
            let parts = self.consume(val);
            self.b.set_all(&vars, &parts);
            let counted = self.var_counts(ty, &vars);
            if !counted.is_empty() {
                self.push(Action::ReleaseVars(counted));
            }
            Binding::Vars(vars)
        } else {
            let val = if mutable || val.hold != Hold::Lasting { self.adopt(val) } else { val };
            self.name_parts(&val.parts, name);
            if mutable {
                Binding::Items(val.parts[0])
            } else {
                Binding::Value(Val { hold: Hold::Lasting, ..val })
            }
        });
    }

    /// `let x;`: the variable starts with null references.
    pub fn declare(&mut self, var: tree::Var) {
        let ty = match var {
            tree::Var::Local(local) => self.function.locals[local].ty,
            tree::Var::Global(global) => {
                // Until it is assigned, reading it from a function has to fail.
                self.push(Action::ReleaseGlobal(global));
                return;
            }
        };
        let empty = if self.layout(ty).is_array() {
            self.new_array(ty)
        } else {
            let parts = self.impossible(ty).parts;
            self.temporary(ty, parts)
        };
        self.bind(var, empty);
    }

    /// The variables that hold references, which may be null before the first assignment.
    fn var_counts(&mut self, ty: Ty, vars: &[Var]) -> SmallVec<[(Var, Counted); 2]> {
        let layout = self.layout(ty);
        let references = layout.parts.iter().zip(vars).filter(|(part, _)| part.ty == Type::Ref);
        references.map(|(part, &var)| (var, Counted { nullable: true, ..part.counted })).collect()
    }

    pub fn assign(&mut self, id: ExprId, target: ExprId, op: Option<BinaryOp>, value: ExprId) {
        let ty = self.function.exprs[target].ty;
        let place = self.place(target);
        let is_text = *self.kind(ty) == TyKind::Str;
        let appended = if op.is_some() { vec![value] } else { self.appended_to(target, value) };
        if is_text && !appended.is_empty() {
            let pieces: Vec<Value> = appended.into_iter().map(|piece| self.scalar(piece)).collect();
            self.locate(self.function.exprs[id].span);
            let location = self.resolve(place);
            return pieces.into_iter().for_each(|piece| self.append(&location, ty, piece));
        }
        let mut new = self.expr(value);
        self.locate(self.function.exprs[id].span);
        let location = match place {
            // The top level may give a declared global its first value.
            Place { root: Root::Global(global), ref steps }
                if steps.is_empty() && op.is_none() && self.source == self.unit.program.entry =>
            {
                Location::Memory(self.mark_global(global, true))
            }
            place => self.resolve(place),
        };
        if let Some(op) = op {
            let old = self.peek(&location, ty);
            new = Val::scalar(ty, self.arithmetic(op, ty, old.parts[0], new.parts[0]));
        }
        let displaced = self.displace(&location, ty);
        self.fill(&location, new);
        if self.release_counts(&displaced) {
            self.settle();
        }
    }

    fn displace(&mut self, location: &Location, ty: Ty) -> Counts {
        match location {
            Location::Vars(vars) => self
                .var_counts(ty, vars)
                .into_iter()
                .map(|(var, counted)| (self.b.get(var), counted))
                .collect(),
            Location::Memory(address) => self.take_counts(ty, *address),
        }
    }

    fn fill(&mut self, location: &Location, val: Val) {
        match location {
            Location::Vars(vars) => {
                let parts = self.consume(val);
                self.b.set_all(vars, &parts);
            }
            Location::Memory(address) => self.store(*address, val),
        }
    }

    /// For `s = s + a + b`, the pieces `a` and `b`, if nothing can tell that from `s += a + b`.
    fn appended_to(&self, target: ExprId, mut value: ExprId) -> Vec<ExprId> {
        let exprs = &self.function.exprs;
        let mut pieces = Vec::new();
        while let ExprKind::Binary(BinaryOp::Add, left, right) = exprs[value].kind {
            pieces.push(right);
            value = left;
        }
        pieces.reverse();
        match (&exprs[target].kind, &exprs[value].kind) {
            (&ExprKind::Var(assigned), &ExprKind::Var(read))
                if *self.kind(exprs[target].ty) == TyKind::Str
                    && assigned == read
                    && self.is_untouched_by(read, &pieces) =>
            {
                pieces
            }
            _ => Vec::new(),
        }
    }

    /// Hands the string's own count to the runtime, which can then grow it in place.
    fn append(&mut self, location: &Location, ty: Ty, piece: Value) {
        let old = self.displace(location, ty)[0].0;
        // The collector may look at the place meanwhile.
        if let Location::Memory(address) = location {
            self.clear(ty, *address);
        }
        let append = Op::Builtin(Builtin::named("str_append"));
        let (grown, halted) = self.b.attempt(append, &[old, piece], &[Type::Ref], &[Type::I64]);
        self.raise_in(halted, |this| {
            let empty = this.static_address(Static::Text(String::new()));
            this.fill(location, Val::scalar(ty, empty));
            this.b.body.blocks[halted].params[0]
        });
        let grown = self.temporary(ty, grown);
        self.fill(location, grown);
    }
}
