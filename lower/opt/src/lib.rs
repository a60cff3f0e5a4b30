//! x
use coroj_ir::{FuncId, Module};
pub fn optimize(_: &mut Module, _: &[FuncId], _: bool) {}
pub fn clean_up_split(_: &mut Module) {}
