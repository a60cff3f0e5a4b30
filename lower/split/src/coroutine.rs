//! One coroutine made ready to split: its plan, its shapes, and the functions it will become.

use coroj_frame::{FramePlan, result_offsets};
use coroj_ir::abi::{self, phase};
use coroj_ir::analysis::{Cfg, Defs, Uses, only_releases};
use coroj_ir::edit::demote;
use coroj_ir::{
    Block, Body, Cleanup, Descriptor, FrameState, FuncId, Inst, LiveField, Module, Name, Op,
    Protocol, Refs, Shape, ShapeKind, Signature, Slot, Type, Value, ValueKind, Var,
};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;

use crate::chain::{Shared, resume_signature};
use crate::declare;
use crate::lowering::{Lowering, Usage, created_last};

pub struct Coroutine {
    pub func: FuncId,
    pub protocol: Protocol,
    /// With every value that crosses a suspend in a variable.
    pub body: Body,
    pub vars: SecondaryMap<Value, PackedOption<Var>>,
    /// The definitions of the values that some state recomputes.
    pub recipes: FxHashMap<Value, Inst>,
    pub plan: FramePlan,
    /// The address of each slot that is in the frame, and its offset.
    pub slot_addresses: Vec<(Value, Slot, u32)>,
    /// In the order of the plan's.
    pub states: Vec<State>,
    pub state_at: SecondaryMap<Block, usize>,
    /// The first of its shapes.
    pub returned: u32,
    pub lowering: Lowering,
    /// Each with the states that it resumes.
    pub resumers: Vec<(FuncId, Vec<usize>)>,
    pub destroy: FuncId,
    /// `None` if it needs its frame from the outset.
    pub start: Option<FuncId>,
    /// The ramp that goes on to the yield, for [`Lowering::Once`].
    pub first: Option<FuncId>,
    /// If its frame is not on the heap: which parameter of the ramp gives the memory, and the
    /// function that destroys it in place.
    pub placed: Option<(usize, FuncId)>,
}

pub struct State {
    pub op: Op,
    /// The state word while it is suspended here.
    pub word: u32,
    pub has_destroy_code: bool,
    /// The coroutine that it delegates to, if that is created on the spot and has no other handle.
    pub fresh_child: Option<FuncId>,
}

impl State {
    /// The state word with which its own code is entered.
    pub fn entry_word(&self) -> u32 {
        if self.word & phase::MASK == phase::DELEGATING {
            self.word & !phase::MASK
        } else {
            self.word
        }
    }
}

impl Coroutine {
    /// Takes the body out of the module.
    pub fn prepare(
        module: &mut Module,
        shared: &mut Shared,
        func: FuncId,
        forced: Option<Lowering>,
        usage: Usage,
    ) -> Self {
        let body = std::mem::take(&mut module.bodies[func]);
        let (mut body, plan) = crate::plan(module, func, body);
        let protocol = module.protocol_of(func).clone();
        let memory = body.blocks[plan.states[0].suspend].term.args.first().copied();
        let memory =
            body.blocks[body.entry()].params.iter().position(|&param| Some(param) == memory);
        let heap_size = if memory.is_some() { 0 } else { plan.size };
        let returned = add_finished_shapes(module, shared, &protocol, heap_size);

        let (defs, uses) = (Defs::new(&body), Uses::new(module, &body, &Cfg::new(&body)));
        let mut states = Vec::new();
        let mut state_at = SecondaryMap::new();
        let mut recipes = FxHashMap::default();
        for planned in &plan.states {
            state_at[planned.suspend] = states.len();
            let mut state = add_state(module, &body, planned, returned, heap_size);
            state.fresh_child = fresh_child(module, &body, &uses, planned.suspend);
            let descriptor = describe(module, &body, &plan, planned);
            module.descriptors.insert(state.word >> phase::BITS, descriptor);
            states.push(state);
            let recipe = |&value| {
                (value, defs.inst(&body, value).expect("only an instruction is recomputed").clone())
            };
            recipes.extend(planned.recomputed.iter().map(recipe));
        }

        let resumable: Vec<usize> =
            (0..states.len()).filter(|&state| !matches!(states[state].op, Op::Stage(_))).collect();
        let lowering = Lowering::choose(&body, forced, usage);
        let name = module.decls[func].name.clone();
        let resumers = match lowering {
            Lowering::Switch => vec![(format!("{name}.resume"), resumable)],
            Lowering::Continuation | Lowering::Once => resumable
                .into_iter()
                .map(|state| (format!("{name}.resume{state}"), vec![state]))
                .collect(),
        };
        let resumers = resumers
            .into_iter()
            .map(|(name, states)| (declare(module, name, resume_signature(&protocol)), states))
            .collect();
        let destroy = Signature {
            params: vec![Type::Ptr, Type::I32, Type::I64],
            results: vec![Type::I64],
            can_fail: false,
        };
        let destroy = declare(module, format!("{name}.destroy"), destroy);
        let ramp = &module.decls[func].signature;
        let can_start = can_start_without_frame(ramp, &body, &plan);
        let results = [&[Type::I64, Type::Ptr], &protocol.yielded[..], &protocol.result].concat();
        let start = Signature { params: ramp.params.clone(), results, can_fail: false };
        let first = Signature {
            results: start.results[..2 + protocol.yielded.len()].to_vec(),
            ..start.clone()
        };
        let first = (lowering == Lowering::Once && !ramp.can_fail)
            .then(|| declare(module, format!("{name}.first"), first));
        let cleanup = Signature { params: vec![Type::Ptr], ..Signature::default() };
        let placed =
            memory.map(|memory| (memory, declare(module, format!("{name}.cleanup"), cleanup)));
        let start = can_start.then(|| declare(module, format!("{name}.start"), start));

        let address = |placed: &coroj_frame::PlacedSlot| {
            (body.intern(Type::Ptr, ValueKind::Slot(placed.slot)), placed.slot, placed.offset)
        };
        let slot_addresses = plan.slots.iter().map(address).collect();
        let crossing = plan.states.iter().flat_map(|state| {
            state.spills.iter().map(|spill| spill.value).chain(state.recomputed.iter().copied())
        });
        let vars = demote(&mut body, crossing);
        let coroutine = Self {
            func,
            protocol,
            body,
            vars,
            recipes,
            plan,
            slot_addresses,
            states,
            state_at,
            returned,
            lowering,
            resumers,
            destroy,
            start,
            first,
            placed,
        };
        coroutine.fill_code_table(module, shared);
        coroutine
    }

    fn fill_code_table(&self, module: &mut Module, shared: &mut Shared) {
        for (func, states) in &self.resumers {
            for state in states.iter().map(|&state| &self.states[state]) {
                module.code.insert(state.entry_word(), *func);
                module.code.insert(state.word | phase::HELD, shared.busy);
                if state.word != state.entry_word() {
                    let driver = shared.driver(module, &self.protocol);
                    module.code.insert(state.word, driver);
                }
            }
        }
        for state in &self.states {
            if state.has_destroy_code {
                module.code.insert(state.word & !phase::MASK | phase::DESTROY_ENTRY, self.destroy);
            }
            if matches!(state.op, Op::Stage(_)) {
                module.code.insert(state.word, shared.busy);
            }
        }
    }

    /// The function that resumes a state.
    pub fn resumer(&self, state: usize) -> FuncId {
        let (func, _) = self
            .resumers
            .iter()
            .find(|(_, states)| states.contains(&state))
            .expect("it can be resumed");
        *func
    }

    pub fn var(&self, value: Value) -> Var {
        self.vars[value].expect("a value that crosses a suspend has a variable")
    }
}

/// Returns the index of the first; see [`abi::ENDED_BIT`].
fn add_finished_shapes(
    module: &mut Module,
    shared: &Shared,
    protocol: &Protocol,
    size: u32,
) -> u32 {
    let ended = Shape { kind: ShapeKind::Ended, size, refs: Vec::new(), may_cycle: false };
    if module.shapes.len() % 2 == 1 {
        module.add_shape(ended.clone());
    }
    let results = protocol.result.iter().zip(result_offsets(protocol).0);
    let refs: Vec<Refs> =
        results.filter(|(ty, _)| **ty == Type::Ref).map(|(_, offset)| Refs::At(offset)).collect();
    let returned = module.add_shape(Shape {
        kind: ShapeKind::Returned,
        size,
        may_cycle: !refs.is_empty(),
        refs,
    });
    module.add_shape(ended);
    module.code.extend([
        (abi::state(returned, phase::FINISHED), shared.returned),
        (abi::state(returned, phase::CLAIMED), shared.ended),
        (abi::state(returned, phase::RUNNING), shared.busy),
        (abi::state(returned + 1, phase::FINISHED), shared.ended),
        (abi::state(returned + 1, phase::RUNNING), shared.busy),
    ]);
    returned
}

fn add_state(
    module: &mut Module,
    body: &Body,
    planned: &coroj_frame::State,
    returned: u32,
    size: u32,
) -> State {
    let op = body.blocks[planned.suspend].term.op;
    let owned = planned.spills.iter().filter(|spill| spill.owned);
    let (cleanup, refs): (_, Vec<_>) = match only_releases(body, planned.suspend) {
        Some(released) => {
            let offsets: FxHashMap<Value, u32> =
                owned.map(|spill| (spill.value, spill.offset)).collect();
            let is_nested = matches!(op, Op::Delegate(_))
                || planned.slots.iter().any(|&slot| body.slots[slot].holds_frame);
            (
                if is_nested { Cleanup::Nested } else { Cleanup::Release },
                released.iter().map(|(value, _)| Refs::At(offsets[value])).collect(),
            )
        }
        None => (Cleanup::Code, owned.map(|spill| Refs::At(spill.offset)).collect()),
    };
    let phase = match op {
        Op::Begin => phase::UNSTARTED,
        Op::Delegate(_) => phase::DELEGATING,
        Op::Stage(_) => phase::RUNNING,
        _ => phase::SUSPENDED,
    };
    let kind = ShapeKind::Suspended(FrameState { returned, cleanup });
    // Whatever has to be closed when it is garbage must be seen by the collector.
    let may_cycle = !refs.is_empty() || phase == phase::DELEGATING || cleanup == Cleanup::Code;
    let shape = module.add_shape(Shape { kind, size, refs, may_cycle });
    State {
        op,
        word: abi::state(shape, phase),
        has_destroy_code: cleanup == Cleanup::Code,
        fresh_child: None,
    }
}

fn describe(
    module: &Module,
    body: &Body,
    plan: &FramePlan,
    state: &coroj_frame::State,
) -> Descriptor {
    let field = |name: Option<Name>, bare: String, offset| LiveField {
        name: name.map_or(String::new(), |name| module.names[name].clone()),
        ty: name
            .map(|name| module.source_types[name].clone())
            .filter(|ty| !ty.is_empty())
            .unwrap_or(bare),
        offset,
    };
    let spills = state.spills.iter().map(|spill| {
        field(
            body.name(spill.value),
            format!("{:?}", body.ty(spill.value)).to_lowercase(),
            spill.offset,
        )
    });
    let slots = plan.slots.iter().filter(|placed| state.slots.contains(&placed.slot));
    let slots = slots.map(|placed| {
        field(body.slots[placed.slot].name, format!("[u8; {}]", placed.size), placed.offset)
    });
    let suspend = &body.blocks[state.suspend].term;
    let sites = [suspend.site].into_iter().chain(suspend.inlined_at.iter().copied());
    Descriptor {
        sites: sites.map(|site| site.0).filter(|&site| site != 0).collect(),
        live: spills.chain(slots).collect(),
    }
}

pub fn can_start_without_frame(ramp: &Signature, body: &Body, plan: &FramePlan) -> bool {
    let is_given_memory = !body.blocks[plan.states[0].suspend].term.args.is_empty();
    plan.slots.is_empty() && !ramp.can_fail && !is_given_memory
}

pub fn fresh_child(module: &Module, body: &Body, uses: &Uses, suspend: Block) -> Option<FuncId> {
    let data = &body.blocks[suspend];
    let is_only_use =
        || matches!(data.term.op, Op::Delegate(_)) && uses.blocks(data.term.args[0]) == [suspend];
    created_last(module, data).filter(|_| is_only_use())
}
