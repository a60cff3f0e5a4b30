//! Which instruction computes each value.

use cranelift_entity::EntityRef;

use crate::{Block, Body, Inst, Value};

/// Valid until an instruction is added or removed.
pub struct Defs(Vec<Option<(Block, u32)>>);

impl Defs {
    pub fn new(body: &Body) -> Self {
        let mut defs = vec![None; body.value_count()];
        for (block, data) in &body.blocks {
            for (index, inst) in data.insts.iter().enumerate() {
                inst.results
                    .iter()
                    .for_each(|result| defs[result.index()] = Some((block, index as u32)));
            }
        }
        Self(defs)
    }

    /// `None` for a parameter or a constant.
    pub fn inst<'a>(&self, body: &'a Body, value: Value) -> Option<&'a Inst> {
        let (block, index) = (*self.0.get(value.index())?)?;
        Some(&body.blocks[block].insts[index as usize])
    }
}
