//! Values in the making: their scalars, and who keeps them alive.

use coroj_ir::{
    Access, Counted, IntCmp, Name, Op, Region, SlotData, Static, Type, Value, ValueKind, Values,
    abi,
};
use coroj_lang::tree::Ty;

use super::Lowerer;
use super::cleanup::{Counts, EntryId};
use super::place::Address;
use crate::layout::{Layout, Stored};

#[derive(Clone)]
pub struct Val {
    pub ty: Ty,
    pub parts: Values,
    pub hold: Hold,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// It needs no keeping, or an immutable variable in scope keeps it: a `let` can simply name it.
    Lasting,
    /// Something keeps it for now.
    Borrowed,
    /// A temporary that this entry of the cleanup stack owns. It can be moved.
    Temporary(EntryId),
}

impl Hold {
    /// That of something that the value holds immutably.
    pub fn inner(self) -> Self {
        if self == Self::Lasting { self } else { Self::Borrowed }
    }
}

impl Val {
    pub fn scalar(ty: Ty, value: Value) -> Self {
        Self { ty, parts: Values::from_slice(&[value]), hold: Hold::Lasting }
    }

    pub fn unit(ty: Ty) -> Self {
        Self { ty, parts: Values::new(), hold: Hold::Lasting }
    }

    /// The same value, which cannot be moved.
    pub fn view(&self) -> Self {
        Self { hold: self.hold.inner(), ..self.clone() }
    }
}

pub fn counts(layout: &Layout, parts: &[Value]) -> Counts {
    let references = layout.parts.iter().zip(parts).filter(|(part, _)| part.ty == Type::Ref);
    references.map(|(part, &value)| (value, part.counted)).collect()
}

impl Lowerer<'_, '_> {
    /// Stands for a value in code that never runs.
    pub fn impossible(&mut self, ty: Ty) -> Val {
        let parts = self.layout(ty).types().map(|part| self.b.body.undef(part)).collect();
        Val { ty, parts, hold: Hold::Lasting }
    }

    /// Goes on in a block that nothing leads to.
    pub fn diverge(&mut self, ty: Ty) -> Val {
        self.b.block = self.b.block(&[]);
        self.impossible(ty)
    }

    pub fn static_address(&mut self, data: Static) -> Value {
        let id = self.unit.intern_static(data);
        self.b.body.intern(Type::Ptr, ValueKind::Static(id))
    }

    pub fn name_parts(&mut self, parts: &[Value], name: Option<Name>) {
        for &part in parts {
            self.b.body.suggest_name(part, name);
            if let ValueKind::Slot(slot) = self.b.body.kind(part) {
                let slot = &mut self.b.body.slots[slot];
                slot.name = slot.name.or(name);
            }
        }
    }

    /// Takes charge of parts that carry their own counts.
    pub fn temporary(&mut self, ty: Ty, parts: Values) -> Val {
        let counts = counts(&self.layout(ty), &parts);
        let hold = if counts.is_empty() {
            Hold::Lasting
        } else {
            Hold::Temporary(self.push_release(counts))
        };
        Val { ty, parts, hold }
    }

    /// The parts of anything but an array, with counts that the caller must consume at once.
    pub fn consume(&mut self, val: Val) -> Values {
        if let Hold::Temporary(entry) = val.hold {
            self.remove_entry(entry);
            return val.parts;
        }
        let layout = self.layout(val.ty);
        let parts = layout.parts.iter().zip(val.parts);
        parts
            .map(
                |(part, value)| {
                    if part.ty == Type::Ref { self.b.retain(part.counted, value) } else { value }
                },
            )
            .collect()
    }

    /// The value as a temporary of its own, on top of the cleanup stack.
    pub fn adopt(&mut self, val: Val) -> Val {
        if let Hold::Temporary(entry) = val.hold {
            let counts = self.remove_entry(entry);
            return Val { hold: Hold::Temporary(self.push_release(counts)), ..val };
        }
        let ty = val.ty;
        if self.layout(ty).is_array() {
            let copy = self.new_array(ty);
            self.store(Address::items(copy.parts[0]), val);
            return copy;
        }
        let parts = self.consume(val);
        self.temporary(ty, parts)
    }

    /// Releases the values that are temporaries now, last first.
    pub fn release_now(&mut self, vals: &[Val]) {
        let mut ran_defers = false;
        for val in vals.iter().rev() {
            if let Hold::Temporary(entry) = val.hold {
                let counts = self.remove_entry(entry);
                ran_defers |= self.release_counts(&counts);
            }
        }
        if ran_defers {
            self.settle();
        }
    }

    /// Storage for an array, with any references null. One that holds references goes in a cell,
    /// whose shape then releases and scans them, so that a slot is only ever plain bytes. So does one
    /// for which the function has no room.
    pub fn new_array(&mut self, ty: Ty) -> Val {
        let layout = self.layout(ty);
        if layout.refs.is_empty()
            && layout.size <= self.b.body.slot_room(self.function.is_coroutine)
        {
            let slot = self.b.body.slots.push(SlotData {
                size: layout.size,
                align: layout.align,
                name: None,
                holds_frame: false,
            });
            self.b.effect(Op::SlotStart(slot), &[]);
            let items = self.b.body.intern(Type::Ptr, ValueKind::Slot(slot));
            return Val { hold: Hold::Temporary(self.push_release([])), ..Val::scalar(ty, items) };
        }
        let cell = self.allocate_cell(ty);
        let array = self.own_cell(ty, cell);
        if !layout.refs.is_empty() {
            self.b.effect(Op::Zero(layout.size), &array.parts);
        }
        array
    }

    /// The caller must initialise it before anything else allocates.
    pub fn allocate_cell(&mut self, ty: Ty) -> Value {
        let state = self.unit.cell_state(ty);
        self.b.value(Op::Alloc(state), &[], Type::Ref)
    }

    pub fn cell_count(&self, ty: Ty, cell: Value) -> (Value, Counted) {
        (cell, Counted { nullable: false, inert: self.unit.layouts.is_inert(ty) })
    }

    /// The content of a cell, which becomes a temporary.
    fn own_cell(&mut self, ty: Ty, cell: Value) -> Val {
        let entry = self.push_release([self.cell_count(ty, cell)]);
        let hold = if self.layout(ty).is_array() { Hold::Temporary(entry) } else { Hold::Borrowed };
        self.load(ty, Address::in_cell(cell, Region::Item), hold)
    }

    /// The value in the form [`crate::unit::Unit::wire_types`] gives, to be consumed at once.
    pub fn hand_over(&mut self, val: Val, limit: usize) -> Values {
        if !self.unit.travels_in_cell(val.ty, limit) {
            return self.consume(val);
        }
        let cell = self.allocate_cell(val.ty);
        self.store(Address::in_cell(cell, Region::Item), val);
        Values::from_slice(&[cell])
    }

    /// Takes charge of what [`Self::hand_over`] gave.
    pub fn receive(&mut self, ty: Ty, wire: Values, limit: usize) -> Val {
        if !self.unit.travels_in_cell(ty, limit) {
            return self.temporary(ty, wire);
        }
        // Others may have the cell too, as with a task's result, so its content is copied out.
        let content = self.own_cell(ty, wire[0]);
        let cell = self.stack.len() - 1;
        let copy = self.adopt(content.view());
        self.close_beneath(cell, cell + 1);
        copy
    }

    /// The counts in what [`Self::hand_over`] gave.
    pub fn wire_counts(&mut self, ty: Ty, wire: &[Value], limit: usize) -> Counts {
        if self.unit.travels_in_cell(ty, limit) {
            Counts::from_slice(&[self.cell_count(ty, wire[0])])
        } else {
            counts(&self.layout(ty), wire)
        }
    }

    /// Reads a value without a count; `hold` says what keeps it valid.
    pub fn load(&mut self, ty: Ty, from: Address, hold: Hold) -> Val {
        Val { ty, parts: self.load_parts(ty, from, Type::borrowed), hold }
    }

    fn load_parts(&mut self, ty: Ty, from: Address, load_as: fn(Type) -> Type) -> Values {
        let layout = self.layout(ty);
        if layout.is_array() {
            return Values::from_slice(&[self.pointer_to(from)]);
        }
        let mut parts: Values = layout
            .parts
            .iter()
            .map(|part| match part.stored {
                Stored::At(offset) => self.b.load(from.access(load_as(part.ty), offset), from.base),
                Stored::Implied { .. } => self.b.body.undef(part.ty),
            })
            .collect();
        for (index, part) in layout.parts.iter().enumerate() {
            if let Stored::Implied { by, if_null } = part.stored {
                parts[index] = self.b.cmp_const(
                    if if_null == 0 { IntCmp::Ne } else { IntCmp::Eq },
                    parts[by],
                    0,
                );
            }
        }
        parts
    }

    /// Moves a value out of memory, which the caller then overwrites or abandons.
    pub fn take(&mut self, ty: Ty, from: Address) -> Val {
        let layout = self.layout(ty);
        if !layout.is_array() {
            let parts = self.load_parts(ty, from, |ty| ty);
            return self.temporary(ty, parts);
        }
        let moved = self.new_array(ty);
        let from = self.pointer_to(from);
        self.b.effect(Op::Copy(layout.size), &[moved.parts[0], from]);
        moved
    }

    /// Moves just the counts out of memory that may be zeroed, as [`Self::take`] does.
    pub fn take_counts(&mut self, ty: Ty, from: Address) -> Counts {
        if self.layout(ty).refs.is_empty() {
            return Counts::new();
        }
        let Hold::Temporary(entry) = self.take(ty, from).hold else {
            unreachable!("it has references")
        };
        let counts = self.remove_entry(entry);
        counts
            .into_iter()
            .map(|(value, counted)| (value, Counted { nullable: true, ..counted }))
            .collect()
    }

    /// Initialises memory with a value, which it then owns.
    pub fn store(&mut self, to: Address, val: Val) {
        let (ty, layout) = (val.ty, self.layout(val.ty));
        if !layout.is_array() {
            let parts = self.consume(val);
            return self.store_parts(&layout, to, &parts);
        }
        let items = self.pointer_to(to);
        self.b.effect(Op::Copy(layout.size), &[items, val.parts[0]]);
        if !layout.refs.is_empty() {
            let as_cell = self.b.binary_const(Op::Add, items, -i64::from(abi::HEADER_SIZE));
            let state = self.unit.cell_state(ty);
            let state = self.b.word(state.into());
            self.b.builtin("retain_refs", &[as_cell, state]);
        }
    }

    fn store_parts(&mut self, layout: &Layout, to: Address, parts: &[Value]) {
        for (part, &value) in layout.parts.iter().zip(parts) {
            if let Stored::At(offset) = part.stored {
                self.b.store(to.access(part.ty, offset), to.base, value);
            }
        }
    }

    /// Makes the references of a value in memory null.
    pub fn clear(&mut self, ty: Ty, at: Address) {
        let layout = self.layout(ty);
        if layout.is_array() && !layout.refs.is_empty() {
            let items = self.pointer_to(at);
            return self.b.effect(Op::Zero(layout.size), &[items]);
        }
        let null = self.b.null();
        for part in layout.parts.iter().filter(|part| part.ty == Type::Ref) {
            if let Stored::At(offset) = part.stored {
                self.b.store(at.access(Type::Ref, offset), at.base, null);
            }
        }
    }

    /// Exchanges two values in memory, which may be the same.
    pub fn swap(&mut self, ty: Ty, a: Address, b: Address) {
        let layout = self.layout(ty);
        if !layout.is_array() {
            let (first, second) =
                (self.load_parts(ty, a, |ty| ty), self.load_parts(ty, b, |ty| ty));
            self.store_parts(&layout, a, &second);
            return self.store_parts(&layout, b, &first);
        }
        let first = self.take(ty, a);
        let (a, b) = (self.pointer_to(a), self.pointer_to(b));
        self.b.effect(Op::Copy(layout.size), &[a, b]);
        self.b.effect(Op::Copy(layout.size), &[b, first.parts[0]]);
        self.clear(ty, Address::items(first.parts[0]));
    }

    fn pointer_to(&mut self, address: Address) -> Value {
        if address.offset == 0 {
            address.base
        } else {
            self.b.binary_const(Op::Add, address.base, address.offset.into())
        }
    }

    pub fn state_of(&mut self, object: Value) -> Value {
        self.b.load(Access::new(Type::I32, abi::STATE, Region::Fixed), object)
    }
}
