//! Inlining after splitting, where resumes and recursive awaits are plain calls.
//!
//! Where only a few small states could answer an indirect resume, the state is compared with each
//! and their code is put in line; any other still goes through the table. A recursive function is
//! inlined into itself once, which halves its calls and tests its base case without one.

use coroj_ir::abi::phase;
use coroj_ir::analysis::Cfg;
use coroj_ir::edit::Builder;
use coroj_ir::{Block, Body, FuncId, Inst, IntCmp, Module, Op, ShapeKind, SigId, Values};
use rustc_hash::FxHashMap;

use crate::inline::{has_tail_call, hot_size, inline_call};

const MAX_GUESSES: usize = 6;
/// For all the states guessed at one resume.
const MAX_GUESSED_SIZE: usize = 120;
const MAX_RECURSIVE_SIZE: usize = 90;
/// For all that is added to one function.
const MAX_GROWTH: usize = 300;

/// The bodies that may be inlined, as they were before any of this.
pub struct Speculation {
    guesses: FxHashMap<SigId, Vec<(u32, FuncId)>>,
    recursive: Vec<FuncId>,
    originals: FxHashMap<FuncId, Body>,
}

impl Speculation {
    pub fn new(module: &Module) -> Self {
        let size = |func: FuncId| hot_size(&module.bodies[func]);
        let is_running_state = |state: u32| {
            state & phase::MASK == phase::SUSPENDED
                && matches!(module.shape_of(state).kind, ShapeKind::Suspended(_))
        };
        let mut guesses = FxHashMap::default();
        for (id, signature) in &module.signatures {
            let fits = |&(state, func): &(u32, FuncId)| {
                is_running_state(state) && module.decls[func].signature == *signature
            };
            let states: Vec<_> = module
                .code
                .iter()
                .map(|(&state, &func)| (state, func))
                .filter(fits)
                .take(MAX_GUESSES + 1)
                .collect();
            // A function that switches on the state would bring all its states along.
            let is_shared = |func: FuncId| has_tail_call(&module.bodies[func]);
            if (1..=MAX_GUESSES).contains(&states.len())
                && !states.iter().any(|&(_, func)| is_shared(func))
                && states.iter().map(|&(_, func)| size(func)).sum::<usize>() <= MAX_GUESSED_SIZE
            {
                guesses.insert(id, states);
            }
        }
        let calls_itself =
            |func: FuncId| module.bodies[func].all_insts().any(|inst| inst.op == Op::Call(func));
        let recursive: Vec<FuncId> = module
            .defined()
            .filter(|&func| {
                calls_itself(func)
                    && size(func) <= MAX_RECURSIVE_SIZE
                    && !has_tail_call(&module.bodies[func])
            })
            .collect();
        let copied =
            guesses.values().flatten().map(|&(_, func)| func).chain(recursive.iter().copied());
        let originals = copied.map(|func| (func, module.bodies[func].clone())).collect();
        Self { guesses, recursive, originals }
    }

    /// `body` is that of `func`.
    pub fn apply(&self, module: &Module, func: FuncId, body: &mut Body) -> bool {
        if self.originals.is_empty() {
            return false;
        }
        // Only where it pays: in a loop, or in code that a table or a recursion runs over and over.
        let in_loops = Cfg::new(body).in_loops();
        let is_busy = self.recursive.contains(&func)
            || module.code.values().any(|&code| code == func)
                && hot_size(body) <= 2 * MAX_RECURSIVE_SIZE;
        let is_driver = module
            .code
            .iter()
            .any(|(state, &code)| code == func && state & phase::MASK == phase::DELEGATING);
        let mut room = MAX_GROWTH;
        let mut spend = |callee: FuncId| {
            room.checked_sub(hot_size(&self.originals[&callee])).map(|left| room = left).is_some()
        };
        let mut changed = false;
        for block in
            body.blocks.keys().filter(|&block| !body.blocks[block].cold).collect::<Vec<Block>>()
        {
            let in_loop = in_loops[block];
            let pays = |callee| {
                if self.recursive.contains(&callee) {
                    is_busy
                } else {
                    in_loop && self.originals.contains_key(&callee)
                }
            };
            body.rewrite_block(block, |b, inst| {
                match inst.op {
                    Op::Call(callee) if pays(callee) && spend(callee) => {
                        inline_call(b, &inst, &self.originals[&callee]);
                    }
                    Op::Dispatch(id) if in_loop && inst.targets.is_empty() => {
                        // A chain is entered through its driver, never at one of its states.
                        let is_chained = |&(state, _): &(u32, FuncId)| {
                            module.code.contains_key(&(state | phase::DELEGATING))
                        };
                        let suits = |all: &&Vec<_>| is_driver || !all.iter().any(is_chained);
                        let Some(guesses) = self
                            .guesses
                            .get(&id)
                            .filter(suits)
                            .filter(|all| all.iter().all(|&(_, guess)| spend(guess)))
                        else {
                            return Some(inst);
                        };
                        self.guess(b, &inst, guesses);
                    }
                    _ => return Some(inst),
                }
                changed = true;
                None
            });
        }
        changed
    }

    fn guess(&self, b: &mut Builder, dispatch: &Inst, guesses: &[(u32, FuncId)]) {
        let types = b.body.types(&dispatch.results);
        let done = b.block(&[]);
        b.body.blocks[done].params = dispatch.results.clone();
        for &(state, guess) in guesses {
            let is_this = b.cmp_const(IntCmp::Eq, dispatch.args[0], state.into());
            let otherwise = b.branch(is_this);
            let results: Values = types.iter().map(|&ty| b.body.add_value(ty)).collect();
            inline_call(
                b,
                &Inst::new(Op::Call(guess), &dispatch.args[1..], &results, b.site),
                &self.originals[&guess],
            );
            b.jump(done, &results);
            b.enter(otherwise);
        }
        b.body.blocks[b.block].cold = true;
        let results = b.inst(dispatch.op, &dispatch.args, &types);
        b.jump(done, &results);
        b.enter(done);
    }
}
