//! Frame plans as text, in the IR's own terms. Each line is a comment, so IR may follow.

use coroj_frame::{FramePlan, State};
use coroj_ir::{Body, Module, Name, Op, Slot, Value};

pub fn describe_frames(module: &Module) -> String {
    let mut lines = Vec::new();
    for func in module.defined().filter(|&func| module.decls[func].coroutine.is_some()) {
        let (body, plan) = coroj_split::plan(module, func, module.bodies[func].clone());
        let name = &module.decls[func].name;
        lines.push(format!("{name}: {} bytes, lower bound {}", plan.size, plan.lower_bound));
        let frame = Frame { module, body: &body, plan: &plan };
        lines.extend(plan.states.iter().map(|state| frame.state(state)));
        lines.extend(frame.stack());
    }
    lines.iter().map(|line| format!("; {line}\n")).collect()
}

struct Frame<'a> {
    module: &'a Module,
    body: &'a Body,
    plan: &'a FramePlan,
}

impl Frame<'_> {
    fn state(&self, state: &State) -> String {
        let spills = state.spills.iter().map(|spill| (spill.offset, self.value(spill.value)));
        let slots = self.plan.slots.iter().filter(|placed| state.slots.contains(&placed.slot));
        let slots = slots
            .map(|placed| (placed.offset, format!("{}[{}]", self.slot(placed.slot), placed.size)));
        let mut fields: Vec<(u32, String)> = spills.chain(slots).collect();
        fields.sort();
        let stored = fields.iter().map(|(offset, field)| format!("{field} at {offset}"));
        let recomputed = state.recomputed.iter().map(|&value| self.value(value) + " recomputed");
        let content: Vec<String> = stored.chain(recomputed).collect();
        let suspend = match self.body.blocks[state.suspend].term.op {
            Op::Begin => "begin",
            Op::Yield => "yield",
            Op::Wait => "wait",
            Op::Delegate(_) => "delegate",
            _ => "stage",
        };
        let content = if content.is_empty() { "nothing".into() } else { content.join(", ") };
        format!("  {suspend:<9}{content}")
    }

    fn stack(&self) -> Option<String> {
        let is_on_stack = |slot: &Slot| self.plan.slots.iter().all(|placed| placed.slot != *slot);
        let slots: Vec<String> =
            self.body.slots.keys().filter(is_on_stack).map(|slot| self.slot(slot)).collect();
        (!slots.is_empty()).then(|| format!("  on the stack: {}", slots.join(", ")))
    }

    fn value(&self, value: Value) -> String {
        format!("%{}: {}", self.name(self.body.name(value)), self.body.ty(value))
    }

    fn slot(&self, slot: Slot) -> String {
        format!("${}", self.name(self.body.slots[slot].name))
    }

    fn name(&self, name: Option<Name>) -> &str {
        name.map_or("_", |name| &self.module.names[name])
    }
}
