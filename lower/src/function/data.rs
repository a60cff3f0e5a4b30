//! Making and taking apart tuples, structs, enums, lists and arrays.

use coroj_ir::{Access, IntCmp, Op, Region, Static, Type, Value, Values, abi};
use coroj_lang::tree::{Expr, ExprId, ExprKind, Function, Ty, TyKind};

use super::Lowerer;
use super::place::Address;
use super::value::{Hold, Val};
use crate::layout::Form;

/// More numbers than this in a list are copied from the program's data.
const MAX_STORED_LITERALS: usize = 8;

impl Lowerer<'_, '_> {
    pub fn field_ty(&self, ty: Ty, variant: u32, index: u32) -> Ty {
        match self.kind(ty) {
            TyKind::Tuple(items) => items[index as usize],
            TyKind::Adt(adt) => adt.variants[variant as usize].fields[index as usize].ty,
            _ => unreachable!("only tuples, structs and enums have fields"),
        }
    }

    pub fn is_mutable_field(&self, ty: Ty, index: u32) -> bool {
        matches!(self.kind(ty), TyKind::Adt(adt) if matches!(&adt.variants[..], [only] if only.fields[index as usize].mutable))
    }

    fn variant_count(&self, ty: Ty) -> usize {
        if let TyKind::Adt(adt) = self.kind(ty) { adt.variants.len() } else { 1 }
    }

    /// The variant of a boxed type that null stands for.
    fn null_variant(&self, ty: Ty) -> Option<u32> {
        let TyKind::Adt(adt) = self.kind(ty) else { return None };
        adt.variants.iter().position(|variant| variant.fields.is_empty()).map(|index| index as u32)
    }

    /// For a boxed type.
    pub fn field_address(&mut self, object: &Val, variant: u32, index: u32) -> Address {
        let offset = self.unit.variant_records(object.ty)[variant as usize].offsets[index as usize];
        let region =
            if self.is_mutable_field(object.ty, index) { Region::Field } else { Region::Fixed };
        Address { base: object.parts[0], offset, region }
    }

    /// A field of a value that is known to be `variant`. A mutable one is valid until it changes.
    pub fn field(&mut self, val: &Val, variant: u32, index: u32) -> Val {
        let ty = self.field_ty(val.ty, variant, index);
        if let Form::Flat(variants) = &self.layout(val.ty).form {
            let parts = variants[variant as usize][index as usize]
                .iter()
                .map(|&part| val.parts[part])
                .collect();
            return Val { ty, parts, hold: val.hold.inner() };
        }
        let address = self.field_address(val, variant, index);
        self.load(
            ty,
            address,
            if address.region == Region::Fixed { val.hold.inner() } else { Hold::Borrowed },
        )
    }

    /// Continues if `val` is `variant`, and returns the blocks where it is not.
    pub fn test_variant(&mut self, val: &Val, variant: u32) -> Vec<coroj_ir::Block> {
        let count = self.variant_count(val.ty);
        if count == 1 {
            return Vec::new();
        }
        let first = val.parts[0];
        let mut otherwise = Vec::new();
        let mut test = |this: &mut Self, cmp, value, constant: u32| {
            let holds = this.b.cmp_const(cmp, value, constant.into());
            otherwise.push(this.b.branch(holds));
        };
        match (&self.layout(val.ty).form, self.null_variant(val.ty)) {
            (Form::Flat(_), _) => test(self, IntCmp::Eq, first, variant),
            (_, Some(null)) if null == variant => test(self, IntCmp::Eq, first, 0),
            (_, null) => {
                if null.is_some() {
                    test(self, IntCmp::Ne, first, 0);
                }
                if null.is_none() || count > 2 {
                    let (state, wanted) = (
                        self.state_of(first),
                        self.unit.variant_records(val.ty)[variant as usize].state,
                    );
                    test(self, IntCmp::Eq, state, wanted);
                }
            }
        }
        otherwise
    }

    /// `fields` are in the order of their declaration.
    pub fn construct(&mut self, ty: Ty, variant: u32, fields: Vec<Val>) -> Val {
        let layout = self.layout(ty);
        if let Form::Flat(variants) = &layout.form {
            let mut whole = self.impossible(ty);
            if variants.len() > 1 {
                whole.parts[0] = self.b.int(layout.parts[0].ty, variant.into());
            }
            let lasts = fields.iter().all(|field| field.hold == Hold::Lasting);
            // Last first, as that is how their entries lie on the stack.
            for (field, positions) in fields.into_iter().zip(&variants[variant as usize]).rev() {
                let parts = if lasts { field.parts } else { self.consume(field) };
                positions
                    .iter()
                    .zip(parts)
                    .for_each(|(&position, part)| whole.parts[position] = part);
            }
            return if lasts { whole } else { self.temporary(ty, whole.parts) };
        }
        let state = self.unit.variant_records(ty)[variant as usize].state;
        if fields.is_empty() {
            let is_null = self.null_variant(ty) == Some(variant);
            return Val::scalar(
                ty,
                if is_null { self.b.null() } else { self.static_address(Static::Object(state)) },
            );
        }
        let object = Val::scalar(ty, self.b.value(Op::Alloc(state), &[], Type::Ref));
        for (index, field) in fields.into_iter().enumerate().rev() {
            let address = self.field_address(&object, variant, index as u32);
            self.store(address, field);
        }
        self.temporary(ty, object.parts)
    }

    pub fn option(&mut self, ty: Ty, content: Option<Val>) -> Val {
        self.construct(ty, content.is_some().into(), content.into_iter().collect())
    }

    /// An array, or an empty list with room for `count` items. Also gives the address of the items,
    /// which stays valid as nothing else has the list yet.
    fn new_sequence(&mut self, ty: Ty, count: Value) -> (Val, Value, Ty) {
        match *self.kind(ty) {
            TyKind::Array(item, _) => {
                let array = self.new_array(ty);
                let items = array.parts[0];
                (array, items, item)
            }
            TyKind::List(item) => {
                let state = self.unit.list_state(item);
                let list = self.b.value(Op::Alloc(state), &[], Type::Ref);
                for (ty, offset) in [
                    (Type::I64, abi::LIST_LEN),
                    (Type::I64, abi::LIST_CAPACITY),
                    (Type::Ptr, abi::LIST_ITEMS),
                ] {
                    let zero = self.b.int(ty, 0);
                    self.b.store(Access::new(ty, offset, Region::List), list, zero);
                }
                let val = self.temporary(ty, Values::from_slice(&[list]));
                if self.b.body.as_const(count) != Some(0) {
                    self.call_builtin("list_reserve", &[list, count], &[]);
                }
                (val, self.list_field(list, abi::LIST_ITEMS), item)
            }
            _ => unreachable!("a bracket literal is a list or an array"),
        }
    }

    /// Records that the first `count` items of a new list are there.
    fn set_filled(&mut self, sequence: &Val, count: Value) {
        if !self.layout(sequence.ty).is_array() {
            self.set_list_len(sequence.parts[0], count);
        }
    }

    /// The items as they lie in memory, if they are all numbers, or arrays of such, written out.
    fn literal_bytes(&mut self, function: &Function, items: &[ExprId]) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for expr in items.iter().map(|&item| &function.exprs[item]) {
            let layout = self.layout(expr.ty);
            match (&expr.kind, layout.size) {
                (ExprKind::Int(n), size) => bytes.extend(&n.to_le_bytes()[..size as usize]),
                (ExprKind::Float(x), 4) => bytes.extend((*x as f32).to_le_bytes()),
                (ExprKind::Float(x), _) => bytes.extend(x.to_le_bytes()),
                (ExprKind::Sequence(row), _) if layout.is_array() => {
                    bytes.extend(self.literal_bytes(function, row)?)
                }
                _ => return None,
            }
        }
        Some(bytes)
    }

    /// An array that is written out, in `function`, is read in place: a table costs nothing to use.
    pub fn constant_array(&mut self, function: &Function, id: ExprId) -> Option<Val> {
        let Expr { kind: ExprKind::Sequence(items), ty, .. } = &function.exprs[id] else {
            return None;
        };
        let bytes = self.layout(*ty).is_array().then(|| self.literal_bytes(function, items))??;
        Some(Val::scalar(*ty, self.static_address(Static::Bytes(bytes))))
    }

    pub fn sequence(&mut self, ty: Ty, exprs: &[ExprId]) -> Val {
        let count = self.b.word(exprs.len() as u64);
        let (sequence, items, item) = self.new_sequence(ty, count);
        if exprs.len() > MAX_STORED_LITERALS
            && let Some(bytes) = self.literal_bytes(self.function, exprs)
        {
            let (size, source) = (bytes.len() as u32, self.static_address(Static::Bytes(bytes)));
            self.b.effect(Op::Copy(size), &[items, source]);
            self.set_filled(&sequence, count);
            return sequence;
        }
        let layout = self.layout(item);
        for (index, &expr) in exprs.iter().enumerate() {
            let val = self.expr(expr);
            let position = self.b.word(index as u64);
            let address = match i32::try_from((index as u64 + 1) * u64::from(layout.size)) {
                Ok(end) => Address { offset: end - layout.size as i32, ..Address::items(items) },
                Err(_) => self.item(items, position, item),
            };
            self.store(address, val);
            // If a later item fails, the list releases those it has.
            if !layout.refs.is_empty() || index + 1 == exprs.len() {
                let filled = self.b.word(index as u64 + 1);
                self.set_filled(&sequence, filled);
            }
        }
        sequence
    }

    pub fn repeat(&mut self, ty: Ty, count: ExprId, expr: ExprId) -> Val {
        let site = self.b.site;
        let count = self.scalar(count);
        self.b.site = site;
        let (sequence, items, item) = self.new_sequence(ty, count);
        let is_zero = match self.function.exprs[expr].kind {
            ExprKind::Int(n) => n == 0,
            ExprKind::Float(x) => x.to_bits() == 0,
            _ => false,
        };
        if is_zero {
            let layout = self.layout(ty);
            if layout.is_array() {
                self.b.effect(Op::Zero(layout.size), &[items]);
            } else {
                let stride = self.layout(item).size;
                let size = self.b.binary_const(Op::Mul, count, stride.into());
                self.b.builtin("zero_bytes", &[items, size]);
                self.set_filled(&sequence, count);
            }
            return sequence;
        }
        let (header, first) = (self.b.block(&[Type::I64]), self.b.word(0));
        self.b.jump(header, &[first]);
        let index = self.b.enter(header)[0];
        let has_more = self.b.cmp(IntCmp::Lt { signed: true }, index, count);
        let done = self.b.branch(has_more);
        let depth = self.stack.len();
        let val = self.expr(expr);
        let address = self.item(items, index, item);
        self.store(address, val);
        let next = self.b.binary_const(Op::Add, index, 1);
        self.set_filled(&sequence, next);
        self.close_scope(depth);
        self.poll();
        self.b.jump(header, &[next]);
        self.b.enter(done);
        sequence
    }
}
