//! How each type is represented in IR values and in memory.
//!
//! A tuple, struct or enum is flattened into scalars, so it lives in registers and needs no scalar
//! replacement. An enum's variants share those scalars, and a reference that the current variant
//! does not use is null. Copying or releasing any value is therefore straight-line code. What cannot
//! be flattened (it is shared, recursive, holds an array, or is large) is one reference to an object.

use std::cmp::Reverse;
use std::rc::Rc;

use coroj_ir::{Counted, Refs, Type};
use coroj_lang::tree::{AdtKind, Program, Ty, TyKind};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::with_stack;

/// An immutable value with more scalars than this is cheaper to share than to copy.
const MAX_FLAT_PARTS: usize = 16;

/// One scalar of a value.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub ty: Type,
    /// Meaningful for a `ref`.
    pub counted: Counted,
    pub stored: Stored,
}

#[derive(Clone, Copy, Debug)]
pub enum Stored {
    At(u32),
    /// A tag that takes no memory: it is `if_null` exactly when that other part is null.
    Implied {
        by: usize,
        if_null: u8,
    },
}

#[derive(Debug)]
pub enum Form {
    Scalar,
    /// For each variant and field, which parts it has. With several variants, part 0 is the tag.
    Flat(Vec<Vec<Vec<usize>>>),
    /// One reference to an object, or null for the first variant with no fields.
    Boxed,
    /// The one part is the address of the items.
    Array {
        item: Ty,
        len: u32,
    },
}

#[derive(Debug)]
pub struct Layout {
    pub form: Form,
    pub parts: Vec<Part>,
    /// In memory; a multiple of `align`.
    pub size: u32,
    pub align: u32,
    /// Where its references are in memory, first to last.
    pub refs: Vec<Refs>,
}

impl Layout {
    pub fn is_array(&self) -> bool {
        matches!(self.form, Form::Array { .. })
    }

    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.parts.iter().map(|part| part.ty)
    }

    /// [`Self::refs`] for a value at `offset`.
    pub fn refs_at(&self, offset: u32) -> impl Iterator<Item = Refs> {
        self.refs.iter().cloned().map(move |mut refs| {
            let (Refs::At(at) | Refs::Repeat { offset: at, .. }) = &mut refs;
            *at += offset;
            refs
        })
    }

    fn of_parts(form: Form, mut parts: Vec<Part>) -> Self {
        let in_memory = |part: &Part| matches!(part.stored, Stored::At(_));
        let sizes: Vec<_> =
            parts.iter().map(|part| if in_memory(part) { part.ty.size() } else { 0 }).collect();
        let (offsets, end) = pack(0, sizes.iter().map(|&size| (size, size.max(1))));
        let mut refs = Vec::new();
        for (part, offset) in parts.iter_mut().zip(offsets).filter(|(part, _)| in_memory(part)) {
            part.stored = Stored::At(offset);
            if part.ty == Type::Ref {
                refs.push(Refs::At(offset));
            }
        }
        let align = sizes.into_iter().fold(1, u32::max);
        Self { form, parts, size: end.next_multiple_of(align), align, refs }
    }
}

/// Places things of the given sizes and alignments from `start`, most aligned first so that there is
/// no padding. Returns their offsets, and the end.
pub fn pack(start: u32, items: impl Iterator<Item = (u32, u32)>) -> (Vec<u32>, u32) {
    let mut items: Vec<_> = items.enumerate().collect();
    items.sort_by_key(|&(_, (_, align))| Reverse(align));
    let (mut offsets, mut end) = (vec![0; items.len()], start);
    for (index, (size, _)) in items {
        offsets[index] = end;
        end += size;
    }
    (offsets, end)
}

impl Part {
    fn scalar(ty: Type) -> Self {
        Self { ty, counted: Counted::UNKNOWN, stored: Stored::At(0) }
    }

    fn reference(counted: Counted) -> Self {
        Self { counted, ..Self::scalar(Type::Ref) }
    }
}

/// The types of the fields of each variant; a tuple or struct has one.
pub fn variants(kind: &TyKind) -> Vec<Vec<Ty>> {
    match kind {
        TyKind::Tuple(items) => vec![items.clone()],
        TyKind::Adt(adt) => adt
            .variants
            .iter()
            .map(|variant| variant.fields.iter().map(|field| field.ty).collect())
            .collect(),
        _ => Vec::new(),
    }
}

/// The types of the values that a value holds directly, as far as its type tells.
fn contents(kind: &TyKind) -> Vec<Ty> {
    match kind {
        TyKind::Array(item, _) | TyKind::List(item) => vec![*item],
        _ => variants(kind).concat(),
    }
}

fn is_mutable(kind: &TyKind) -> bool {
    matches!(kind, TyKind::List(_))
        || matches!(kind, TyKind::Adt(adt) if adt.kind == AdtKind::Shared)
}

/// It may hold anything, a `defer` included.
fn is_opaque(kind: &TyKind) -> bool {
    matches!(kind, TyKind::Fn(..) | TyKind::Coroutine(_) | TyKind::Task(_))
}

pub struct Layouts<'a> {
    program: &'a Program,
    layouts: SecondaryMap<Ty, Option<Rc<Layout>>>,
    /// For each type, the types that hold it directly.
    holders: SecondaryMap<Ty, Vec<Ty>>,
    leads_to_opaque: SecondaryMap<Ty, bool>,
    may_cycle: SecondaryMap<Ty, bool>,
}

impl<'a> Layouts<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut holders = SecondaryMap::<Ty, Vec<Ty>>::new();
        for (ty, kind) in &program.types {
            contents(kind).into_iter().for_each(|content| holders[content].push(ty));
        }
        let (layouts, leads_to_opaque, may_cycle) = Default::default();
        let mut this = Self { program, layouts, holders, leads_to_opaque, may_cycle };
        let types = || program.types.iter();
        this.leads_to_opaque =
            this.leading_to(types().filter(|(_, kind)| is_opaque(kind)).map(|(ty, _)| ty));
        // A cycle can only be closed by an assignment.
        let closes_cycle = |&(ty, kind): &(Ty, &TyKind)| {
            is_opaque(kind) || is_mutable(kind) && this.holds_itself(ty, |_| true)
        };
        this.may_cycle = this.leading_to(types().filter(closes_cycle).map(|(ty, _)| ty));
        this
    }

    fn leading_to(&self, targets: impl Iterator<Item = Ty>) -> SecondaryMap<Ty, bool> {
        let (mut leads, mut pending) = (SecondaryMap::new(), targets.collect::<Vec<_>>());
        while let Some(ty) = pending.pop() {
            if !std::mem::replace(&mut leads[ty], true) {
                pending.extend(&self.holders[ty]);
            }
        }
        leads
    }

    fn holds_itself(&self, ty: Ty, through: impl Fn(&TyKind) -> bool) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![ty]);
        while let Some(inner) = pending.pop() {
            let holders =
                self.holders[inner].iter().filter(|&&holder| through(&self.program.types[holder]));
            pending.extend(holders.filter(|&&holder| seen.insert(holder)));
        }
        seen.contains(&ty)
    }

    pub fn is_inert(&self, ty: Ty) -> bool {
        !self.leads_to_opaque[ty]
    }

    pub fn may_cycle(&self, ty: Ty) -> bool {
        self.may_cycle[ty]
    }

    pub fn of(&mut self, ty: Ty) -> Rc<Layout> {
        if let Some(layout) = &self.layouts[ty] {
            return layout.clone();
        }
        let layout = Rc::new(with_stack(|| self.compute(ty)));
        self.layouts[ty] = Some(layout.clone());
        layout
    }

    fn compute(&mut self, ty: Ty) -> Layout {
        let kind = &self.program.types[ty];
        let inert = self.is_inert(ty);
        let part = match *kind {
            TyKind::Int { bits: 8, .. } | TyKind::Bool => Part::scalar(Type::I8),
            TyKind::Int { bits: 16, .. } => Part::scalar(Type::I16),
            TyKind::Int { bits: 32, .. } | TyKind::Char => Part::scalar(Type::I32),
            TyKind::Int { .. } => Part::scalar(Type::I64),
            TyKind::Float { bits: 32 } => Part::scalar(Type::F32),
            TyKind::Float { .. } => Part::scalar(Type::F64),
            TyKind::Str
            | TyKind::List(_)
            | TyKind::Fn(..)
            | TyKind::Coroutine(_)
            | TyKind::Task(_) => Part::reference(Counted { nullable: false, inert }),
            TyKind::Array(item, len) => return self.array(item, len),
            TyKind::Tuple(_) | TyKind::Adt(_) => {
                let variants = variants(kind);
                return self.flatten(ty, &variants).unwrap_or_else(|| {
                    let nullable = variants.iter().any(Vec::is_empty);
                    Layout::of_parts(
                        Form::Boxed,
                        vec![Part::reference(Counted { nullable, inert })],
                    )
                });
            }
        };
        Layout::of_parts(Form::Scalar, vec![part])
    }

    fn array(&mut self, item: Ty, len: u32) -> Layout {
        let Layout { size: stride, align, ref refs, .. } = *self.of(item);
        let repeat = Refs::Repeat { offset: 0, count: len, stride, item: refs.clone() };
        let refs = if refs.is_empty() { Vec::new() } else { vec![repeat] };
        Layout {
            form: Form::Array { item, len },
            parts: vec![Part::scalar(Type::Ptr)],
            size: stride * len,
            align,
            refs,
        }
    }

    fn flatten(&mut self, ty: Ty, variants: &[Vec<Ty>]) -> Option<Layout> {
        let types = &self.program.types;
        let is_recursive = |this: &Self| this.holds_itself(ty, |kind| !is_mutable(kind));
        let boxed = match &types[ty] {
            TyKind::Adt(adt) => {
                adt.kind == AdtKind::Shared || adt.kind == AdtKind::Value && is_recursive(self)
            }
            _ => false,
        };
        if boxed
            || variants.iter().flatten().any(|&field| matches!(types[field], TyKind::Array(..)))
        {
            return None;
        }
        let mut parts = Vec::new();
        if variants.len() > 1 {
            parts.push(Part::scalar(if variants.len() <= 128 { Type::I8 } else { Type::I32 }));
        }
        let tags = parts.len();
        let mut witness = None;
        let mut shapes = Vec::new();
        for fields in variants {
            let mut taken: Vec<usize> = Vec::new();
            let mut positions = Vec::new();
            for &field in fields {
                let first = taken.len();
                for part in &self.of(field).parts {
                    let is_free =
                        |&index: &usize| parts[index].ty == part.ty && !taken.contains(&index);
                    let index = (tags..parts.len()).find(is_free).unwrap_or(parts.len());
                    if index == parts.len() {
                        parts.push(*part);
                    }
                    if part.ty == Type::Ref && !part.counted.nullable {
                        witness.get_or_insert(index);
                    }
                    let merged = &mut parts[index];
                    merged.counted.inert &= part.counted.inert;
                    merged.counted.nullable |= tags > 0;
                    merged.stored = match part.stored {
                        Stored::Implied { by, if_null } if tags == 0 => {
                            Stored::Implied { by: first + by, if_null }
                        }
                        _ => Stored::At(0),
                    };
                    taken.push(index);
                }
                if parts.len() > MAX_FLAT_PARTS {
                    return None;
                }
                positions.push(taken[first..].to_vec());
            }
            shapes.push(positions);
        }
        if let (2, Some(empty), Some(by)) =
            (variants.len(), variants.iter().position(Vec::is_empty), witness)
        {
            parts[0].stored = Stored::Implied { by, if_null: empty as u8 };
        }
        Some(Layout::of_parts(Form::Flat(shapes), parts))
    }
}
