//! The verifier: the rules of the crate root and of [`Op`](crate::Op), for reachable blocks.
//!
//! Each check relies on those before it, so it stops at the first fault. Leaks are not among the
//! faults: a fused state machine drops nulls on paths that cannot happen, which looks the same.

mod coroutines;
mod ownership;
mod structure;
mod types;

use std::fmt;

use crate::analysis::{Cfg, DomTree};
use crate::text::BodyPrinter;
use crate::{Block, Body, Decl, FuncId, Inst, Module, Signature, Value};

/// How far lowering has got, which decides what the IR may contain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Before splitting. Ownership is checked, once a body has no variables.
    Coroutines,
    /// Only plain functions are left, and they move counts through memory as they like.
    Split,
}

/// A broken rule. Values and blocks are named as [`display_body`](crate::display_body) shows them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError {
    pub func: FuncId,
    pub function_name: String,
    pub block: Option<Block>,
    /// The text of the instruction at fault.
    pub inst: Option<String>,
    pub message: String,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "in {}", self.function_name)?;
        if let Some(block) = self.block {
            write!(f, ", {block}")?;
        }
        if let Some(inst) = &self.inst {
            write!(f, ", `{inst}`")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for VerifyError {}

/// Verifies the entry's signature and each function that has a body.
pub fn verify(module: &Module, stage: Stage) -> Result<(), VerifyError> {
    if let Some(func) = module.entry {
        let entry = Function { module, func, body: &module.bodies[func], stage };
        if entry.decl().signature != (Signature { can_fail: true, ..Signature::default() }) {
            return Err(
                entry.error("the entry must take nothing, give nothing and be able to fail")
            );
        }
    }
    module.defined().try_for_each(|func| verify_function(module, func, &module.bodies[func], stage))
}

/// Verifies `body` as the code of `func`. It need not be in the module.
pub fn verify_function(
    module: &Module,
    func: FuncId,
    body: &Body,
    stage: Stage,
) -> Result<(), VerifyError> {
    let function = &Function { module, func, body, stage };
    structure::check_targets(function)?;
    structure::check_slots(function)?;
    let cfg = &Cfg::new(body);
    structure::check_references(function, cfg)?;
    structure::check_edges(function, cfg)?;
    let tree = &DomTree::new(cfg);
    structure::check_definitions(function, cfg, tree)?;
    coroutines::check(function, cfg, tree)?;
    types::check(function, cfg)?;
    ownership::check_tail_calls(function, cfg)?;
    if stage == Stage::Coroutines && body.vars.is_empty() {
        ownership::check_counts(function, cfg)?;
    }
    Ok(())
}

type Verdict = Result<(), VerifyError>;

/// The function being verified.
struct Function<'a> {
    module: &'a Module,
    func: FuncId,
    body: &'a Body,
    stage: Stage,
}

impl Function<'_> {
    fn decl(&self) -> &Decl {
        &self.module.decls[self.func]
    }

    /// Runs `check` on each reachable instruction and terminator, and says where it failed.
    fn check_insts(
        &self,
        cfg: &Cfg,
        mut check: impl FnMut(Block, &Inst) -> Result<(), String>,
    ) -> Verdict {
        for &block in &cfg.order {
            for inst in self.body.blocks[block].all() {
                check(block, inst).map_err(|message| self.inst_error(block, inst, message))?;
            }
        }
        Ok(())
    }

    /// Slow, as it numbers every value: only for a message.
    fn show(&self, value: Value) -> String {
        BodyPrinter::with(self.module, self.body, |printer| printer.value(value))
    }

    fn error(&self, message: impl Into<String>) -> VerifyError {
        let function_name =
            BodyPrinter::with(self.module, self.body, |p| p.function_name(self.func));
        VerifyError {
            func: self.func,
            function_name,
            block: None,
            inst: None,
            message: message.into(),
        }
    }

    fn block_error(&self, block: Block, message: impl Into<String>) -> VerifyError {
        VerifyError { block: Some(block), ..self.error(message) }
    }

    fn inst_error(&self, block: Block, inst: &Inst, message: impl Into<String>) -> VerifyError {
        let inst = BodyPrinter::with(self.module, self.body, |printer| printer.inst(inst));
        VerifyError { inst: Some(inst), ..self.block_error(block, message) }
    }
}

fn require(holds: bool, message: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message.into()) }
}
