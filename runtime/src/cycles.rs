//! Reclaiming garbage cycles by trial deletion, over the objects whose shape may lead to one.
//!
//! Subtracting the references that such objects hold to each other leaves a count only on those
//! that something else refers to: a stack, a global, a task. What those cannot reach is garbage.
//! The method needs no roots and no write barrier, so running code pays nothing for it. A running
//! frame is not scanned, which only makes what it holds look reachable.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::phase;
use crate::context::Context;
use crate::error::Error;
use crate::list::List;
use crate::object::Object;
use crate::shape::{Cleanup, FrameState, Shape, ShapeKind, visit_items, visit_places};

/// Collections start once the heap has passed this size.
const FIRST_COLLECTION_SIZE: usize = 1 << 20;

pub(crate) struct Collector {
    /// Whether the program has any shape that could close a cycle.
    enabled: bool,
    running: bool,
    /// The heap size at which to collect next.
    threshold: usize,
    /// Garbage with pending cleanups is waiting for a point where script code may run.
    pub cleanups_due: bool,
    /// Whether that has ever been so.
    has_found_cleanups: bool,
}

impl Collector {
    pub fn new(shapes: &[Shape]) -> Self {
        let enabled = shapes.iter().any(|shape| shape.may_cycle && shape.kind != ShapeKind::Task);
        Self {
            enabled,
            running: false,
            threshold: FIRST_COLLECTION_SIZE,
            cleanups_due: false,
            has_found_cleanups: false,
        }
    }

    fn start(&mut self) -> bool {
        self.enabled && !std::mem::replace(&mut self.running, true)
    }
}

impl Context {
    fn may_cycle(&self, object: Object) -> bool {
        object.phase() != phase::RUNNING
            && self.shape(object.state()).may_cycle
            && !self.is_unfinished_task(object)
    }

    fn is_embedded(&self, object: Object) -> bool {
        self.shape(object.state()).is_embedded_frame()
    }

    /// Calls `visit` with the place of each reference that `object` owns.
    fn visit_refs(&self, object: Object, visit: &mut impl FnMut(*mut Option<Object>)) {
        let shape = self.shape(object.state());
        // SAFETY: the object is not running, so its shape describes it.
        unsafe {
            match shape.kind {
                ShapeKind::List { stride } => {
                    let list = List::of(object);
                    return visit_items(list.items(), list.len(), stride, &shape.refs, visit);
                }
                ShapeKind::Suspended(_) if is_delegating(object) => {
                    visit(object.address().offset(crate::abi::CHILD as isize).cast());
                }
                _ => {}
            }
            visit_places(object.address(), &shape.refs, visit);
        }
    }

    fn visit_children(&self, object: Object, mut visit: impl FnMut(Object)) {
        self.visit_refs(object, &mut |place| {
            // SAFETY: the place holds null or an owned reference.
            if let Some(child) = unsafe { *place }.filter(|&child| self.may_cycle(child)) {
                visit(child);
            }
        });
    }

    /// The objects that nothing outside them refers to, and whether freeing them would run script
    /// code or report an error. Embedded frames come last. Counts end up unchanged.
    fn find_garbage(&mut self) -> (Vec<Object>, bool) {
        self.heap.mark_free_cells();
        let mut objects: Vec<Object> =
            self.heap.objects().filter(|&object| self.may_cycle(object)).collect();
        // A frame inside another is not a cell of the heap, and is found through its handles.
        let (mut embedded, mut next) = (FxHashSet::default(), 0);
        while let Some(&object) = objects.get(next) {
            next += 1;
            self.visit_children(object, |child| {
                child.set_count(child.count() - 1);
                if self.is_embedded(child) && embedded.insert(child) {
                    objects.push(child);
                }
            });
        }
        self.restore_reachable(
            objects.iter().copied().filter(|object| object.count() > 0).collect(),
        );
        objects.retain(|object| object.count() == 0);
        for &object in &objects {
            self.visit_children(object, Object::retain);
        }
        let has_cleanups = objects.iter().any(|&object| self.has_cleanup(object));
        (objects, has_cleanups)
    }

    /// Adds back the references held by `pending` and by everything they lead to.
    fn restore_reachable(&self, mut pending: Vec<Object>) {
        while let Some(object) = pending.pop() {
            self.visit_children(object, |child| {
                if child.count() == 0 {
                    pending.push(child);
                }
                child.retain();
            });
        }
    }

    fn has_cleanup(&self, object: Object) -> bool {
        match self.shape(object.state()).kind {
            ShapeKind::Suspended(FrameState { cleanup, .. }) => cleanup == Cleanup::Code,
            ShapeKind::Task => self.has_unawaited_error(object),
            _ => false,
        }
    }

    /// Frees garbage that has no cleanup to run.
    fn free_garbage(&mut self, garbage: Vec<Object>) -> Option<Error> {
        garbage.iter().for_each(|object| object.retain());
        let mut children = Vec::new();
        for &object in &garbage {
            // SAFETY: the place is initialised, and nothing will read this object again.
            self.visit_refs(object, &mut |place| children.extend(unsafe { (*place).take() }));
            if let ShapeKind::Suspended(state) = self.shape(object.state()).kind {
                object.set_state(crate::abi::state(state.returned + 1, phase::FINISHED));
            }
        }
        // An embedded frame must go before the one that it is in.
        self.release_all(children.into_iter().chain(garbage.into_iter().rev()))
    }

    /// The garbage that may be kept alive while `defer`s run. An embedded frame may not, nor anything
    /// that holds one from outside: the frame that it is in counts on them going when it lets them go.
    fn independent(&self, garbage: &[Object]) -> Vec<Object> {
        let embedded = || garbage.iter().copied().filter(|&object| self.is_embedded(object));
        let mut holders = FxHashMap::<Object, Vec<Object>>::default();
        if embedded().next().is_some() {
            for &object in garbage {
                self.visit_children(object, |child| holders.entry(child).or_default().push(object));
            }
        }
        let mut dependent = FxHashSet::default();
        for frame in embedded() {
            let is_outside = |holder: &&Object| {
                let offset = frame.address().addr().wrapping_sub(holder.address().addr());
                offset >= self.shape(holder.state()).size as usize
            };
            let (mut seen, mut pending) = (FxHashSet::from_iter([frame]), vec![frame]);
            while let Some(object) = pending.pop() {
                let outside = holders.get(&object).into_iter().flatten().filter(is_outside);
                pending.extend(outside.filter(|&&holder| seen.insert(holder)));
            }
            dependent.extend(seen);
        }
        garbage.iter().copied().filter(|object| !dependent.contains(object)).collect()
    }

    fn release_all(&mut self, objects: impl IntoIterator<Item = Object>) -> Option<Error> {
        objects.into_iter().filter_map(|object| self.release(object)).last()
    }

    /// Reclaims every garbage cycle, first running the `defer`s pending in it.
    pub fn collect_cycles(&mut self) -> Option<Error> {
        if !self.collector.start() {
            return None;
        }
        let mut error = None;
        loop {
            let (garbage, has_cleanups) = self.find_garbage();
            let is_open_root = |cx: &Self, object: Object| {
                matches!(cx.shape(object.state()).kind, ShapeKind::Suspended(_))
                    && object.is_resumable()
            };
            let kept = if has_cleanups { self.independent(&garbage) } else { Vec::new() };
            if !kept.iter().any(|&object| is_open_root(self, object)) {
                error = self.free_garbage(garbage).or(error);
                break;
            }
            // A `defer` may revive garbage or start other coroutines, so look again afterwards.
            kept.iter().for_each(|object| object.retain());
            for &object in &kept {
                if is_open_root(self, object) {
                    error = self.close(object).map(Error::fatal).or(error);
                }
            }
            error = self.release_all(kept).or(error);
        }
        self.collector.cleanups_due = false;
        self.finish_collection(true);
        error
    }

    /// Called before the heap grows.
    pub fn collect_if_due(&mut self) {
        if self.heap.bytes() >= self.collector.threshold {
            self.free_inert_garbage();
        }
    }

    /// Collects where no script code may run, so garbage with cleanups has to wait.
    pub fn free_inert_garbage(&mut self) {
        if !self.collector.start() {
            return;
        }
        let (garbage, has_cleanups) = self.find_garbage();
        let was_fruitful = !garbage.is_empty();
        if has_cleanups {
            (self.collector.cleanups_due, self.collector.has_found_cleanups) = (true, true);
            self.unsettle();
        } else {
            let error = self.free_garbage(garbage);
            self.postpone(error);
        }
        self.finish_collection(was_fruitful);
    }

    /// A program that is only building its data is looked at less often.
    fn finish_collection(&mut self, was_fruitful: bool) {
        if was_fruitful {
            self.heap.sweep();
        }
        let growth = if was_fruitful { 2 } else { 4 };
        self.collector.threshold = FIRST_COLLECTION_SIZE.max(self.heap.bytes() * growth);
        self.collector.running = false;
    }
}

fn is_delegating(frame: Object) -> bool {
    frame.phase() & !phase::HELD == phase::DELEGATING
}

builtins! {
    /// Before the top level unwinds, so that the `defer`s of garbage that automatic collections have
    /// been leaving behind still find its variables.
    @reentrant fn collect_leftovers(cx) -> Result<(), Error> {
        if cx.collector.has_found_cleanups { collect_cycles(cx) } else { Ok(()) }
    }

    @reentrant fn settle(cx) -> Result<(), Error> {
        cx.settle().map_or(Ok(()), Err)
    }

    @reentrant fn collect_cycles(cx) -> Result<(), Error> {
        cx.collect_cycles().map_or(Ok(()), Err)
    }
}
