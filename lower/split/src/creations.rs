//! When the code that splitting makes will allocate each frame, for reports.

use std::collections::BTreeSet;

use coroj_ir::analysis::{Cfg, Uses};
use coroj_ir::{FuncId, Module, Site};
use cranelift_entity::SecondaryMap;

use crate::coroutine::{can_start_without_frame, fresh_child};

/// Each place that makes a coroutine, with whether that one starts on the native stack and has no
/// frame until it suspends.
pub fn creations(module: &Module) -> BTreeSet<(Site, FuncId, bool)> {
    let mut starts = SecondaryMap::<FuncId, Option<bool>>::new();
    let mut can_start = |func: FuncId| {
        *starts[func].get_or_insert_with(|| {
            let (body, plan) = crate::plan(module, func, module.bodies[func].clone());
            can_start_without_frame(&module.decls[func].signature, &body, &plan)
        })
    };
    let mut creations = BTreeSet::new();
    for body in module.defined().map(|func| &module.bodies[func]) {
        let uses = Uses::new(module, body, &Cfg::new(body));
        for (block, data) in &body.blocks {
            let ends_with_child = fresh_child(module, body, &uses, block).is_some();
            for (index, inst) in data.all().enumerate() {
                let Some(created) = module.created_by(inst) else { continue };
                let is_child = ends_with_child && index + 1 == data.insts.len();
                creations.insert((inst.site, created, is_child && can_start(created)));
            }
        }
    }
    creations
}
