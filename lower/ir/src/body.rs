//! The code of one function: blocks, instructions and values.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::module::ids;
use crate::{Name, Op, Site, StaticId};

ids! {
    Block "b",
    Value "v",
    /// Memory with an address, on the stack or, if it is needed across a suspend, in the frame.
    Slot "slot",
    Var "var",
}

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// An address, or a borrowed object.
    Ptr,
    /// An object or null, with a count of its own.
    Ref,
}

impl Type {
    /// In bytes; also its alignment.
    pub fn size(self) -> u32 {
        match self {
            Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 | Self::Ptr | Self::Ref => 8,
        }
    }

    pub fn bits(self) -> u32 {
        self.size() * 8
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Ptr | Self::Ref)
    }

    pub fn borrowed(self) -> Self {
        if self == Self::Ref { Self::Ptr } else { self }
    }

    /// `n` cut to this width and sign-extended, as constants are kept.
    pub fn wrap(self, n: i64) -> i64 {
        let unused = 64 - self.bits();
        n << unused >> unused
    }

    /// The constant `n` of this type, read as unsigned.
    pub fn unsigned(self, n: i64) -> u64 {
        n as u64 & u64::MAX >> (64 - self.bits())
    }
}

/// Only a computed value has a definition. The others can be used anywhere, so they are never live
/// and never spilled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueKind {
    /// A block parameter or the result of an instruction.
    Computed,
    /// An integer, the bits of a float, or an address, as [`Type::wrap`] leaves it.
    Const(i64),
    /// Never looked at. A `ref` is null instead.
    Undef,
    Slot(Slot),
    Static(StaticId),
    /// The runtime's context; see [`crate::abi::context`].
    Context,
    /// Replaced by another, until [`Body::resolve_aliases`] has updated its uses.
    Alias(Value),
}

#[derive(Clone, Copy, Debug)]
struct ValueData {
    ty: Type,
    kind: ValueKind,
    name: PackedOption<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotData {
    pub size: u32,
    pub align: u32,
    pub name: Option<Name>,
    /// It is the frame of another coroutine, so it is in use for as long as any handle of that is.
    pub holds_frame: bool,
}

/// An instruction, which has no targets, or a terminator, which has no results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    pub targets: SmallVec<[Block; 4]>,
    pub site: Site,
    /// For a suspend, the delegations that it was inlined at, innermost first. An error needs no
    /// such list, as inlining keeps each `trace`.
    pub inlined_at: Box<[Site]>,
}

impl Inst {
    pub fn new(op: Op, args: &[Value], results: &[Value], site: Site) -> Self {
        Self {
            op,
            args: args.into(),
            results: results.into(),
            targets: SmallVec::new(),
            site,
            inlined_at: Box::default(),
        }
    }

    pub fn terminator(op: Op, args: &[Value], targets: &[Block], site: Site) -> Self {
        Self {
            op,
            args: args.into(),
            results: SmallVec::new(),
            targets: targets.into(),
            site,
            inlined_at: Box::default(),
        }
    }

    pub fn jump(target: Block, args: &[Value]) -> Self {
        Self::terminator(Op::Jump, args, &[target], Site::default())
    }

    /// The destroy edge of a suspend.
    pub fn destroyed(&self) -> Block {
        self.targets[self.targets.len() - 1]
    }
}

impl Default for Inst {
    fn default() -> Self {
        Self::terminator(Op::Unreachable, &[], &[], Site::default())
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Values,
    pub insts: Vec<Inst>,
    pub term: Inst,
    /// Reached only when something fails or is destroyed.
    pub cold: bool,
}

impl BlockData {
    /// The instructions and then the terminator.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Inst> + Clone {
        self.insts.iter().chain([&self.term])
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Inst> {
        self.insts.iter_mut().chain([&mut self.term])
    }

    /// The values that it defines.
    pub fn defs(&self) -> impl Iterator<Item = Value> {
        self.params.iter().chain(self.insts.iter().flat_map(|inst| &inst.results)).copied()
    }
}

/// The first block is the entry, and its parameters are the function's.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub blocks: PrimaryMap<Block, BlockData>,
    pub slots: PrimaryMap<Slot, SlotData>,
    pub vars: PrimaryMap<Var, (Type, Option<Name>)>,
    values: PrimaryMap<Value, ValueData>,
    /// Equal constants are the same value.
    constants: FxHashMap<(Type, ValueKind), Value>,
    has_aliases: bool,
}

impl Body {
    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    pub fn add_block(&mut self, params: &[Type]) -> Block {
        let params = params.iter().map(|&ty| self.add_value(ty)).collect();
        self.blocks.push(BlockData { params, ..BlockData::default() })
    }

    pub fn add_value(&mut self, ty: Type) -> Value {
        self.values.push(ValueData { ty, kind: ValueKind::Computed, name: None.into() })
    }

    pub fn add_var(&mut self, ty: Type) -> Var {
        self.vars.push((ty, None))
    }

    /// One more than the highest index of any value.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// The value of a kind that needs no definition.
    pub fn intern(&mut self, ty: Type, kind: ValueKind) -> Value {
        // A constant carries no count, and null must be one value however it is spelt.
        let kind =
            if ty == Type::Ref && kind == ValueKind::Undef { ValueKind::Const(0) } else { kind };
        let ty = ty.borrowed();
        *self
            .constants
            .entry((ty, kind))
            .or_insert_with(|| self.values.push(ValueData { ty, kind, name: None.into() }))
    }

    pub fn constant(&mut self, ty: Type, n: i64) -> Value {
        self.intern(ty, ValueKind::Const(ty.wrap(n)))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern(ty, ValueKind::Undef)
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn set_ty(&mut self, value: Value, ty: Type) {
        self.values[value].ty = ty;
    }

    pub fn types(&self, values: &[Value]) -> SmallVec<[Type; 8]> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    pub fn kind(&self, value: Value) -> ValueKind {
        self.values[value].kind
    }

    pub fn is_computed(&self, value: Value) -> bool {
        self.kind(value) == ValueKind::Computed
    }

    pub fn as_const(&self, value: Value) -> Option<i64> {
        match self.kind(value) {
            ValueKind::Const(n) => Some(n),
            _ => None,
        }
    }

    pub fn name(&self, value: Value) -> Option<Name> {
        self.values[value].name.expand()
    }

    /// Names a computed value that has no name yet.
    pub fn suggest_name(&mut self, value: Value, name: Option<Name>) {
        let data = &mut self.values[value];
        if data.name.is_none() && data.kind == ValueKind::Computed {
            data.name = name.into();
        }
    }

    /// Makes every use of `old` a use of `new`, once [`Self::resolve_aliases`] has run. The caller
    /// removes the definition of `old`.
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old != new {
            self.suggest_name(new, self.name(old));
            self.values[old].kind = ValueKind::Alias(new);
            self.has_aliases = true;
        }
    }

    pub fn resolve(&self, value: Value) -> Value {
        resolve(&self.values, value)
    }

    pub fn resolve_aliases(&mut self) {
        if std::mem::take(&mut self.has_aliases) {
            for arg in self
                .blocks
                .values_mut()
                .flat_map(BlockData::all_mut)
                .flat_map(|inst| &mut inst.args)
            {
                let resolved = resolve(&self.values, *arg);
                if resolved != *arg {
                    // Later uses then skip the chain.
                    self.values[*arg].kind = ValueKind::Alias(resolved);
                    *arg = resolved;
                }
            }
        }
    }

    /// Renumbers the values if most are no longer mentioned, as analyses keep a table of them all.
    /// There must be no aliases, and the old numbers mean nothing afterwards.
    pub fn compact_values(&mut self) {
        let defined: usize =
            self.blocks.values().map(|block| block.params.len() + block.insts.len()).sum();
        if self.values.len() <= 2 * (defined + self.constants.len()) {
            return;
        }
        let old = std::mem::take(&mut self.values);
        let mut renumbered = vec![PackedOption::<Value>::default(); old.len()];
        self.constants.clear();
        let mut renumber = |value: &mut Value| {
            let data = old[*value];
            let new = renumbered[value.index()].expand().unwrap_or_else(|| {
                let new = self.values.push(data);
                self.constants.extend(
                    (data.kind != ValueKind::Computed).then_some(((data.ty, data.kind), new)),
                );
                new
            });
            renumbered[value.index()] = new.into();
            *value = new;
        };
        for block in self.blocks.values_mut() {
            block.params.iter_mut().for_each(&mut renumber);
            block
                .all_mut()
                .flat_map(|inst| inst.args.iter_mut().chain(&mut inst.results))
                .for_each(&mut renumber);
        }
    }

    pub fn all_insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(BlockData::all)
    }

    pub fn slot_bytes(&self) -> u32 {
        self.slots.values().map(|slot| slot.size).sum()
    }

    /// How many more bytes of slots it should be given. Slots on the native stack share nothing, and
    /// a plain function has to recurse 10,000 deep.
    pub fn slot_room(&self, is_coroutine: bool) -> u32 {
        let budget: u32 = if is_coroutine { 256 << 10 } else { 16 << 10 };
        budget.saturating_sub(self.slot_bytes())
    }

    /// Instructions and terminators other than jumps: a rough measure of machine code.
    pub fn size(&self) -> usize {
        self.blocks
            .values()
            .map(|block| block.insts.len() + usize::from(block.term.op != Op::Jump))
            .sum()
    }

    pub fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block].term.targets
    }

    /// The values whose count may have come from a retain, so that releasing one is seldom the end of
    /// the object.
    pub fn loans(&self) -> SecondaryMap<Value, bool> {
        let mut loans = SecondaryMap::new();
        // Twice, for those that a cold block brings back.
        for inst in self.all_insts().chain(self.all_insts()) {
            match inst.op {
                Op::Retain(_) => loans[inst.results[0]] = true,
                Op::Opaque => loans[inst.results[0]] = loans[inst.args[0]],
                Op::Jump => {
                    let params = &self.blocks[inst.targets[0]].params;
                    params
                        .iter()
                        .zip(&inst.args)
                        .for_each(|(&param, &arg)| loans[param] |= loans[arg]);
                }
                _ => {}
            }
        }
        loans
    }

    /// The `begin` of a coroutine. One whose ramp always fails has none.
    pub fn begin(&self) -> Option<&Inst> {
        self.blocks.values().map(|data| &data.term).find(|term| term.op == Op::Begin)
    }

    /// The blocks that end in a suspend.
    pub fn suspends(&self) -> impl Iterator<Item = Block> {
        self.blocks.iter().filter(|(_, data)| data.term.op.is_suspend()).map(|(block, _)| block)
    }
}

fn resolve(values: &PrimaryMap<Value, ValueData>, mut value: Value) -> Value {
    while let ValueKind::Alias(other) = values[value].kind {
        value = other;
    }
    value
}
