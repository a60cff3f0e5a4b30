//! Plans and checks coroutines written in the IR's text form.

mod checker;
mod planner;
mod random;

use coroj_frame::{Fault, FramePlan, PlacedSlot, Spill, check, plan};
use coroj_ir::edit::{promote_vars, tidy_blocks};
use coroj_ir::{Body, FuncId, Module, Name, Slot, Stage, Value, parse, verify};

/// The last function of a module, with a plan that a test may damage.
struct Planned {
    module: Module,
    func: FuncId,
    plan: FramePlan,
}

impl Planned {
    /// A suspend written with `!` as its last edge gets a destroy edge that does nothing.
    fn new(text: &str) -> Self {
        let (mut source, mut cleanups) = (String::new(), String::new());
        for (index, part) in text.split_inclusive("!]").enumerate() {
            source += &part.replace("!]", &format!("gone{index}]"));
            if part.ends_with("!]") {
                cleanups += &format!("gone{index}(%e{index}: i64):\n fail %e{index}\n");
            }
        }
        source.insert_str(source.rfind('}').unwrap(), &cleanups);
        let mut module = parse(&source).unwrap_or_else(|error| panic!("{error}\n{source}"));
        let func = module.defined().last().unwrap();
        if !module.bodies[func].vars.is_empty() {
            tidy_blocks(&mut module.bodies[func]);
            promote_vars(&mut module.bodies[func]);
        }
        verify(&module, Stage::Coroutines).unwrap_or_else(|error| panic!("{error}\n{module}"));
        let plan = plan(&module, module.protocol_of(func), &module.bodies[func]);
        let planned = Self { module, func, plan };
        planned.check().unwrap_or_else(|fault| panic!("{fault}\n{}", planned.module));
        planned
    }

    fn check(&self) -> Result<u32, Fault> {
        check(&self.module, self.module.protocol_of(self.func), self.body(), &self.plan)
    }

    fn body(&self) -> &Body {
        &self.module.bodies[self.func]
    }

    fn name(&self, name: Option<Name>) -> &str {
        name.map_or("", |name| &self.module.names[name])
    }

    fn value(&self, name: &str) -> Value {
        let mut values = self.body().blocks.values().flat_map(|block| block.defs());
        values.find(|&value| self.name(self.body().name(value)) == name).unwrap()
    }

    fn slot(&self, name: &str) -> Slot {
        self.body().slots.iter().find(|(_, slot)| self.name(slot.name) == name).unwrap().0
    }

    fn spill(&mut self, state: usize, name: &str) -> &mut Spill {
        let value = self.value(name);
        self.plan.states[state].spills.iter_mut().find(|spill| spill.value == value).unwrap()
    }

    fn placed(&mut self, name: &str) -> &mut PlacedSlot {
        let slot = self.slot(name);
        self.plan.slots.iter_mut().find(|placed| placed.slot == slot).unwrap()
    }
}
