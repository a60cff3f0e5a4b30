//! A running copy of a program: its own heap, globals and tasks over shared code.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use crate::backing::Allocator;
use crate::context::{Context, Trampoline};
use crate::cycles::Collector;
use crate::error::{Error, Failure};
use crate::heap::Heap;
use crate::interrupt::{Interrupter, StackLimits};
use crate::library::{Library, System};
use crate::shape::{Cleanup, Descriptors, FrameState, PlainShape, Shape, ShapeKind};
use crate::tasks::Scheduler;

/// Left below the stack limit for builtins, which do not check it.
pub(crate) const STACK_RESERVE: usize = 128 << 10;
/// How much native stack directly run awaits and delegations may take; the rest is for plain calls.
const DELEGATION_STACK: usize = 256 << 10;

/// A compiled program, as the runtime sees it.
pub struct Image {
    shapes: Vec<Shape>,
    plain_shapes: Vec<PlainShape>,
    descriptors: Descriptors,
    data: Vec<u8>,
    code: Vec<*const u8>,
    trampoline: Trampoline,
    entry: *const u8,
    largest_stack_frame: usize,
    checks_heap: bool,
    /// Frees the machine code when dropped.
    _owner: Box<dyn Send>,
}

// SAFETY: the pointers lead to code that never changes, and the owner is only ever dropped.
unsafe impl Send for Image {}
// SAFETY: as above.
unsafe impl Sync for Image {}

impl Image {
    /// `code` has an entry for each state word, and `data` is the first content of each instance's
    /// literals and globals. `trampoline` is a C function that takes a context, a code address and
    /// three arguments for it. `entry` takes nothing and returns an error word.
    ///
    /// # Safety
    /// The code follows [`crate::abi`], agrees with `shapes` and `data`, lives as long as `owner`,
    /// and has no stack frame larger than `largest_stack_frame`.
    pub unsafe fn new(
        shapes: Vec<Shape>,
        descriptors: Descriptors,
        data: Vec<u8>,
        code: Vec<*const u8>,
        [trampoline, entry]: [*const u8; 2],
        largest_stack_frame: usize,
        owner: Box<dyn Send>,
    ) -> Self {
        // SAFETY: the caller vouches for its signature.
        let trampoline = unsafe { std::mem::transmute::<*const u8, Trampoline>(trampoline) };
        let plain_shapes = shapes.iter().map(PlainShape::new).collect();
        Self {
            shapes,
            plain_shapes,
            descriptors,
            data,
            code,
            trampoline,
            entry,
            largest_stack_frame,
            checks_heap: false,
            _owner: owner,
        }
    }

    /// Gives its instances a checking heap, which panics on finding memory misused.
    ///
    /// # Safety
    /// The code frees objects only through the runtime.
    pub unsafe fn check_heap(&mut self) {
        self.checks_heap = true;
    }

    fn has_cleanup_code(&self) -> bool {
        let has_code = |shape: &Shape| {
            matches!(shape.kind, ShapeKind::Suspended(FrameState { cleanup: Cleanup::Code, .. }))
        };
        self.shapes.iter().any(has_code)
    }
}

pub struct Settings {
    /// When every task waits, the clock jumps to the next timer.
    pub virtual_time: bool,
    /// In bytes; at most [`crate::MAX_MEMORY_LIMIT`].
    pub max_memory: usize,
    /// In bytes. Less is used if the calling thread has less.
    pub max_stack: usize,
    /// What the heap's memory comes from, in place of the process's allocator.
    pub allocator: Option<Allocator>,
    pub system: System,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            virtual_time: false,
            max_memory: 2 << 30,
            max_stack: 64 << 20,
            allocator: None,
            system: System::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stats {
    /// Counted only by code that was compiled to do so.
    pub frames_allocated: u64,
    pub peak_bytes: usize,
    pub live_objects: usize,
}

/// Followed by the program's data. The limits are outside the context because other threads write
/// them while the context is borrowed.
#[repr(C, align(16))]
pub(crate) struct Allocation {
    pub limits: StackLimits,
    pub context: Context,
}

pub struct Instance {
    allocation: NonNull<Allocation>,
    image: Arc<Image>,
    max_stack: usize,
    has_run: bool,
}

impl Instance {
    fn layout(image: &Image) -> Layout {
        Layout::from_size_align(
            size_of::<Allocation>() + image.data.len(),
            align_of::<Allocation>(),
        )
        .expect("the data is already in memory")
    }

    pub fn new(image: Arc<Image>, settings: Settings) -> Self {
        let layout = Self::layout(&image);
        // SAFETY: the layout is not empty.
        let allocation = NonNull::new(unsafe { alloc::alloc(layout) }.cast::<Allocation>())
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        let limits = allocation.cast::<StackLimits>();
        let context = Context {
            code: image.code.as_ptr(),
            raised: 0,
            child_status: 0,
            staged: ptr::null_mut(),
            scratch: 0,
            unsettled: 0,
            frames_allocated: 0,
            scheduler: Scheduler::new(settings.virtual_time),
            heap: Heap::new(settings.max_memory, settings.allocator, image.checks_heap),
            shapes: NonNull::from(image.shapes.as_slice()),
            descriptors: NonNull::from(&image.descriptors),
            plain_shapes: image.plain_shapes.as_ptr(),
            trampoline: image.trampoline,
            limits,
            interrupter: Interrupter::new(limits),
            work: Default::default(),
            postponed: None,
            collector: Collector::new(&image.shapes),
            library: Library::new(settings.system),
        };
        // SAFETY: the allocation has room for an `Allocation` and then the data.
        unsafe {
            allocation.write(Allocation { limits: StackLimits::default(), context });
            ptr::copy_nonoverlapping(
                image.data.as_ptr(),
                allocation.add(1).as_ptr().cast(),
                image.data.len(),
            );
        }
        Self { allocation, image, max_stack: settings.max_stack, has_run: false }
    }

    fn context(&mut self) -> &mut Context {
        // SAFETY: the instance owns the allocation, and no code is running in it.
        unsafe { &mut (*self.allocation.as_ptr()).context }
    }

    pub fn interrupter(&mut self) -> Interrupter {
        self.context().interrupter.clone()
    }

    /// Runs the top level and its tasks to the end. Later calls do nothing.
    pub fn run(&mut self) -> Result<(), Failure> {
        if std::mem::replace(&mut self.has_run, true) {
            return Ok(());
        }
        let result = self.set_stack_limits().and_then(|()| self.run_entry());
        let cx = self.context();
        let flushed = cx.flush_output();
        cx.heap.check();
        match (cx.interrupter.reason(), result) {
            (Some(halt), Err(Failure::Error(error))) => Err(Failure::Halted(halt, error.trace)),
            (Some(halt), _) => Err(Failure::Halted(halt, Vec::new())),
            (None, Ok(())) => flushed.map_err(|error| Failure::Error(error.into_inner())),
            (None, failure) => failure,
        }
    }

    fn set_stack_limits(&mut self) -> Result<(), Failure> {
        let marker = 0u8;
        let top = (&raw const marker).addr();
        // A frame is laid out before its check, and one that calls nothing has no check.
        let reserve = STACK_RESERVE + 2 * self.image.largest_stack_frame;
        let Some(available) = stacker::remaining_stack().and_then(|left| left.checked_sub(reserve))
        else {
            return Err(Failure::Error(
                Error::fixed(crate::abi::error::STACK_OVERFLOW).into_inner(),
            ));
        };
        let usable = available.min(self.max_stack);
        self.context()
            .interrupter
            .set_stack_limits(top - usable, top - DELEGATION_STACK.min(usable / 2));
        Ok(())
    }

    fn run_entry(&mut self) -> Result<(), Failure> {
        let (entry, has_cleanup_code) = (self.image.entry, self.image.has_cleanup_code());
        let cx = self.context();
        // SAFETY: the entry takes nothing and returns an error word.
        let error = unsafe { Error::from_word((cx.trampoline)(cx, entry, 0, 0, 0)) };
        let result =
            error.map_or_else(|| cx.run_tasks(), |error| Err(Failure::Error(error.into_inner())));
        // Otherwise nobody can tell cycles being collected from the heap being dropped.
        let (mut collects, mut late_error) =
            (has_cleanup_code || cx.scheduler.errors_kept > 0, None);
        while collects {
            late_error = cx.collect_cycles().or(late_error);
            // A task that a `defer` has spawned may hold more cycles.
            collects = cx.has_ready_tasks();
            late_error = cx.abandon_tasks().or(late_error);
        }
        result?;
        late_error.map_or(Ok(()), |error| Err(Failure::Error(error.into_inner())))
    }

    /// Takes time in proportion to the heap.
    pub fn stats(&mut self) -> Stats {
        let cx = self.context();
        cx.free_inert_garbage();
        cx.heap.mark_free_cells();
        Stats {
            frames_allocated: cx.frames_allocated,
            peak_bytes: cx.heap.peak_bytes,
            live_objects: cx.heap.objects().count(),
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.context().interrupter.detach();
        // SAFETY: `new` made and initialised the allocation with this layout.
        unsafe {
            self.allocation.drop_in_place();
            alloc::dealloc(self.allocation.as_ptr().cast(), Self::layout(&self.image));
        }
    }
}
