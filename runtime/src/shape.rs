//! Descriptors: what the runtime needs to know to free, destroy and scan each kind of object.

use crate::object::Object;
use crate::tasks::Task;

/// One kind of object, or one state of a coroutine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub kind: ShapeKind,
    /// Bytes, header included. Text and buffers know their own size. A frame that is part of a
    /// stack or of another frame has none, and is never freed.
    pub size: u32,
    /// The counted references that it owns, in the order they are released. Any may be null. For a
    /// list, those of one item.
    pub refs: Vec<Refs>,
    /// Whether it might lead to a cycle. The collector ignores everything else.
    pub may_cycle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShapeKind {
    /// A struct, variant, closure or captured variable.
    Record,
    Text,
    /// The storage of a list.
    Buffer,
    List {
        stride: u32,
    },
    Task,
    /// A coroutine that has returned; its references are its result.
    Returned,
    /// A coroutine that has ended without a result.
    Ended,
    Suspended(FrameState),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameState {
    /// The index of this coroutine's [`ShapeKind::Returned`] shape.
    pub returned: u32,
    pub cleanup: Cleanup,
}

/// What a person would want to know of a coroutine that is suspended in some state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Descriptor {
    /// The source position of the suspend, and then of each `await` or `yield from` that its code
    /// was inlined at.
    pub sites: Vec<u32>,
    pub live: Vec<LiveField>,
}

/// A variable or a temporary, or one scalar of it, in a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveField {
    /// Empty for a temporary.
    pub name: String,
    pub ty: String,
    pub offset: u32,
}

/// By the index of a state's shape.
pub type Descriptors = std::collections::BTreeMap<u32, Descriptor>;

/// How a suspended coroutine is destroyed, once any child has been.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    /// By releasing the shape's references.
    Release,
    /// The same, but it must outlast that: it has a child to close first, or frames inside it.
    Nested,
    /// By its destroy function.
    Code,
}

/// Where references sit, relative to an object or an item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refs {
    At(u32),
    /// An inline array.
    Repeat {
        offset: u32,
        count: u32,
        stride: u32,
        item: Vec<Refs>,
    },
}

impl Shape {
    pub(crate) fn is_embedded_frame(&self) -> bool {
        self.size == 0 && matches!(self.kind, ShapeKind::Suspended(_) | ShapeKind::Returned)
    }

    /// The shapes named in [`crate::abi::shape`], with which every table starts.
    pub fn predefined() -> [Shape; 3] {
        let plain = |kind| Shape { kind, size: 0, refs: Vec::new(), may_cycle: false };
        let task = Shape {
            kind: ShapeKind::Task,
            size: size_of::<Task>() as u32,
            refs: vec![Refs::At(crate::abi::TASK_FUTURE as u32)],
            may_cycle: true,
        };
        [plain(ShapeKind::Text), plain(ShapeKind::Buffer), task]
    }
}

/// A shape whose objects are disposed of by releasing a few references and freeing a cell, in a form
/// that is quick to read.
#[derive(Clone, Copy, Default)]
pub(crate) struct PlainShape {
    /// Zero if the shape is not plain.
    pub size: u16,
    count: u16,
    /// Last first.
    offsets: [u16; 6],
}

impl PlainShape {
    pub fn new(shape: &Shape) -> Self {
        let mut plain =
            Self { size: shape.size as u16, count: shape.refs.len() as u16, ..Self::default() };
        let is_passive = matches!(
            shape.kind,
            ShapeKind::Record
                | ShapeKind::Returned
                | ShapeKind::Ended
                | ShapeKind::Suspended(FrameState { cleanup: Cleanup::Release, .. })
        );
        if !is_passive
            || shape.size > crate::abi::MAX_SMALL_SIZE
            || shape.refs.len() > plain.offsets.len()
        {
            return Self::default();
        }
        for (offset, refs) in plain.offsets.iter_mut().zip(shape.refs.iter().rev()) {
            let Refs::At(at) = *refs else { return Self::default() };
            *offset = at as u16;
        }
        plain
    }

    #[inline(always)]
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        self.offsets.iter().take(self.count.into()).map(|&offset| offset.into())
    }
}

/// Calls `visit` with the place of each reference, last first, as a work list wants them.
///
/// # Safety
/// `refs` describes the memory at `base`.
#[inline(always)]
pub(crate) unsafe fn visit_places(
    base: *mut u8,
    refs: &[Refs],
    visit: &mut impl FnMut(*mut Option<Object>),
) {
    for entry in refs.iter().rev() {
        match entry {
            // SAFETY: the offset is inside the memory that `refs` describes.
            Refs::At(offset) => visit(unsafe { base.add(*offset as usize) }.cast()),
            // SAFETY: so is the whole array.
            Refs::Repeat { offset, count, stride, item } => unsafe {
                visit_items(base.add(*offset as usize), *count as usize, *stride, item, visit);
            },
        }
    }
}

/// [`visit_places`] for `count` items, `stride` bytes apart.
///
/// # Safety
/// `item` describes each of them.
#[inline(never)]
pub(crate) unsafe fn visit_items(
    first: *mut u8,
    count: usize,
    stride: u32,
    item: &[Refs],
    visit: &mut impl FnMut(*mut Option<Object>),
) {
    if item.is_empty() {
        return;
    }
    for index in (0..count).rev() {
        // SAFETY: the caller vouches for each of the `count` items.
        unsafe { visit_places(first.add(index * stride as usize), item, visit) };
    }
}
