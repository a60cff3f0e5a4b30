//! What became of each place that makes a coroutine, and why.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use coroj_ir::{FuncId, Module, Site};
use coroj_lang::tree;
use coroj_lower::Options;
use coroj_opt::elide::{self, MAX_ELIDED_FRAME};
use coroj_opt::escape::Escape;

use super::{Build, Fate, Origin};

/// Each instruction that makes a coroutine.
pub(super) fn in_module(module: &Module) -> impl Iterator<Item = (Site, FuncId)> {
    let insts = module.defined().flat_map(|func| module.bodies[func].all_insts());
    insts.filter_map(|inst| Some((inst.site, module.created_by(inst)?)))
}

pub(super) fn origins(build: &Build) -> BTreeSet<(tree::FuncId, Origin)> {
    let mut origins = BTreeSet::new();
    let mut add = |site, coroutine, fate, reason: String| {
        let origin = Origin { location: build.locate(site), fate, reason };
        origins.extend(build.source_of(coroutine).map(|id| (id, origin)));
    };

    let starts = coroj_split::creations(&build.module);
    let heap_fates = |site: Site, coroutine: FuncId| {
        let fates = [(true, Fate::HeapIfSuspended), (false, Fate::Heap)];
        fates.map(|(is_lazy, fate)| starts.contains(&(site, coroutine, is_lazy)).then_some(fate))
    };
    if !build.options.optimize {
        for &(site, coroutine) in &build.written {
            for fate in heap_fates(site, coroutine).into_iter().flatten() {
                add(site, coroutine, fate, "optimisation is off".into());
            }
        }
        return origins;
    }

    for &elide::Creation { site, coroutine, fate, .. } in &build.left {
        match obstacle(&build.module, fate) {
            None => add(site, coroutine, Fate::Elided, "its handle does not escape".into()),
            Some(reason) => (heap_fates(site, coroutine).into_iter().flatten())
                .for_each(|fate| add(site, coroutine, fate, reason.clone())),
        }
    }

    // A place that is gone even without fusion was dead code.
    let left = places_left(build);
    let left_unfused = LazyCell::new(|| {
        places_left(&Build::new(
            build.sources,
            build.tree,
            false,
            &Options { fuse: false, ..build.options },
        ))
    });
    for &(site, coroutine) in &build.written {
        let Some(place) = build.source_of(coroutine).map(|id| (site, id)) else { continue };
        if left.contains(&place) {
            continue;
        }
        let (fate, reason) = match left_unfused.contains(&place) {
            true => (Fate::Fused, "its code is part of the function that uses it"),
            false => (Fate::Removed, "this never runs"),
        };
        add(site, coroutine, fate, reason.into());
    }
    origins
}

fn places_left(build: &Build) -> BTreeSet<(Site, tree::FuncId)> {
    let place = |(site, coroutine)| Some((site, build.source_of(coroutine)?));
    in_module(&build.module).filter_map(place).collect()
}

/// Why a frame was not elided.
fn obstacle(module: &Module, fate: elide::Fate) -> Option<String> {
    Some(match fate {
        elide::Fate::Elided => return None,
        elide::Fate::Recursive => "it is recursive".into(),
        elide::Fate::Overlaps => "an earlier one made here may still be in use".into(),
        elide::Fate::TooLarge(size) => {
            format!("its {size} bytes are over the limit of {MAX_ELIDED_FRAME}")
        }
        elide::Fate::Escapes(escape) => match escape {
            Escape::Returned => "its handle is returned".into(),
            Escape::Yielded => "its handle is yielded".into(),
            Escape::Stored => "its handle is stored in an object, a closure or a global".into(),
            Escape::Spawned => "it is spawned".into(),
            Escape::Passed(to) => {
                format!("its handle is passed to `{}`, which may keep it", module.decls[to].name)
            }
            Escape::PassedToUnknown => "its handle is passed to code that may keep it".into(),
        },
    })
}
