//! Makes well-typed programs from a seed, by expanding the rules in `grammar/`.
//!
//! Each program favours a few types, so that its variables and functions meet, and does without a
//! random part of the rules, so that the rest come up often (Groce et al., "Swarm Testing").

mod functions;
mod grammar;
mod node;
mod rules;
mod types;

use fastrand::Rng;

use functions::Signature;
use grammar::{EXPRESSIONS, LITERALS, Rule, STATEMENTS, SUPPORT};
pub use node::{Node, Role};
use types::Bindings;
pub use types::Ty;

/// Rounds in which nothing is made to fail. Each later one fails one `tick` further on.
const CALM_ROUNDS: u32 = 6;
const MAX_ROUNDS: u32 = 24;

pub fn program(seed: u64) -> Node {
    Generator::new(seed).program()
}

/// The least interesting expression of a type.
pub fn simplest(ty: &Ty) -> Node {
    Generator { simplest: true, ..Generator::new(0) }.expression(ty, 0)
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Ty,
    mutable: bool,
}

/// What code may refer to at some point.
#[derive(Clone, Default)]
struct Scope {
    variables: Vec<Variable>,
    loops: Vec<String>,
    /// `Y`, `I` and `R`: what the function yields, takes and returns. `Z` is `Y`, in a stream.
    protocol: Bindings,
    can_await: bool,
    /// The enclosing function, if it may call itself.
    recursive: Option<Signature>,
}

struct Generator {
    rng: Rng,
    /// Always takes the first literal.
    simplest: bool,
    uses_tasks: bool,
    favourite_types: Vec<Ty>,
    /// Decides which rules this program prefers, and which it does without.
    swarm: u64,
    /// How many more rules the current function may expand.
    budget: u32,
    functions_left: u32,
    /// Calls that may be made beyond the budget.
    spare_calls: u32,
    last_id: u32,
    scope: Scope,
    globals: Vec<Variable>,
    /// Only finished functions, so that calls cannot go round.
    functions: Vec<Signature>,
    items: Vec<Node>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Generator {
            simplest: false,
            uses_tasks: rng.u32(..5) < 2,
            favourite_types: Vec::new(),
            swarm: rng.u64(..),
            budget: 0,
            functions_left: 0,
            spare_calls: 0,
            last_id: 9,
            scope: Scope::default(),
            globals: Vec::new(),
            functions: Vec::new(),
            items: Vec::new(),
            rng,
        }
    }

    fn program(mut self) -> Node {
        self.choose_favourite_types();
        for line in SUPPORT.lines() {
            self.item(vec![Node::text(line)]);
        }
        for _ in 0..self.rng.u32(..3) {
            let ty = self.favourite_type();
            let global = Variable { name: self.name("global"), ty, mutable: true };
            let declaration = Node::text(format!("let mut {}: {} = ", global.name, global.ty));
            let value = self.expression(&global.ty, 0);
            self.item(vec![declaration, value, Node::text(";")]);
            self.globals.push(global);
        }
        self.functions_left = self.rng.u32(1..5);
        self.spare_calls = 8;
        self.scenario();
        self.driver();
        Node::new(Role::Group, self.items)
    }

    /// Runs the scenario again and again. Rules use `round` to pick paths and to stop coroutines
    /// after that many steps, and `countdown` makes each `tick` fail in its turn.
    fn driver(&mut self) {
        let call = match (self.uses_tasks, self.one_in(8)) {
            (true, true) => "await scenario();",
            (true, false) => "await timeout(100, scenario());",
            (false, _) => "scenario();",
        };
        self.item(vec![Node::text(format!(
            "for turn in 0..{MAX_ROUNDS} {{
    (round, countdown) = (turn, turn - {CALM_ROUNDS});
    print(f\"round {{turn}}\");
    try {{ {call} }} catch e {{ print(e); }}
    if countdown > 0 {{ break; }}
}}"
        ))]);
    }

    fn item(&mut self, mut parts: Vec<Node>) {
        parts.push(Node::text("\n"));
        self.items.push(Node::new(Role::Statement, parts));
    }

    fn choose_favourite_types(&mut self) {
        const SCALARS: [&str; 8] = ["int", "str", "str", "Res", "Res", "Res", "bool", "float"];
        const PLAIN: &str = "Pair<T,U> Array<T> Array<T> List<T> List<T> Option<T> Val<T> Obj<T> \
            Flat<T> Tree<T> Fn<T,U> Fn<int,T> Gen<T,Unit,Unit> Gen<T,Unit,Unit> Gen<T,Unit,int> \
            Gen<T,int,int>";
        const ASYNC: &str = "Future<T> Stream<T> Task<T> Channel<T> Channel<T>";
        let integer = self.pick(Ty::integers().collect()).expect("there are integer types");
        let scalars = [(); 2].map(|()| Ty::parse(SCALARS[self.rng.usize(..SCALARS.len())]));
        self.favourite_types = [Ty::parse("int"), integer].into_iter().chain(scalars).collect();
        for _ in 0..self.rng.u32(1..5) {
            let shapes = if self.uses_tasks && self.one_in(2) { ASYNC } else { PLAIN };
            let shape = self.pick(shapes.split(' ').collect()).expect("there are shapes");
            let parts = Bindings::from(["T", "U"].map(|name| (name, self.favourite_type())));
            let ty = Ty::parse(shape).substitute(&parts).expect("both variables are bound");
            if ty.depth() <= 3 {
                self.favourite_types.push(ty);
            }
        }
    }

    fn favourite_type(&mut self) -> Ty {
        self.favourite_types[self.rng.usize(..self.favourite_types.len())].clone()
    }

    fn expression(&mut self, ty: &Ty, depth: u32) -> Node {
        let parts = self.compound(ty, depth).or_else(|| self.variable_use(ty));
        let parts = parts.or_else(|| self.apply_any(&LITERALS, ty, depth));
        let parts = parts.unwrap_or_else(|| panic!("no literal has type {ty}"));
        Node::new(Role::Expression(ty.clone()), parts)
    }

    fn compound(&mut self, ty: &Ty, depth: u32) -> Option<Vec<Node>> {
        let is_coroutine = ["Gen", "Future", "Stream", "Task"].contains(&ty.name);
        if depth == 0 || self.budget == 0 || self.one_in(if is_coroutine { 4 } else { 2 }) {
            // A coroutine with a body of its own is worth more than any literal.
            let wanted = is_coroutine && ty.name != "Task" && self.spare_calls > 0;
            return (wanted && self.one_in(2) && self.can_call(ty)).then(|| {
                self.spare_calls -= 1;
                vec![self.call(ty, 0)]
            });
        }
        self.budget -= 1;
        if let Some(itself) = self.scope.recursive.clone()
            && itself.result == *ty
            && self.one_in(3)
        {
            let (call, otherwise) = (self.call_itself(depth - 1), self.expression(ty, 0));
            let [start, middle, end] = ["(if depth > 0 { ", " } else { ", " })"].map(Node::text);
            return Some(vec![start, call, middle, otherwise, end]);
        }
        self.apply_any(&EXPRESSIONS, ty, depth)
    }

    fn variable_use(&mut self, ty: &Ty) -> Option<Vec<Node>> {
        // A future can be awaited only once, so most should be fresh.
        if self.one_in(if ty.name == "Future" { 2 } else { 5 }) {
            return None;
        }
        let (variable, _) = self.variable(ty, false, &Bindings::new())?;
        Some(vec![Node::text(variable)])
    }

    /// A variable whose type fits `pattern`, by preference a recent one.
    fn variable(
        &mut self,
        pattern: &Ty,
        mutable: bool,
        bindings: &Bindings,
    ) -> Option<(String, Bindings)> {
        let usable = self.scope.variables.iter().filter(|variable| variable.mutable || !mutable);
        let mut fitting: Vec<_> = usable
            .filter_map(|found| Some((found.name.clone(), pattern.matching(&found.ty, bindings)?)))
            .collect();
        let indexes = 0..fitting.len();
        let index = self.rng.choice(indexes.clone()).max(self.rng.choice(indexes))?;
        Some(fitting.swap_remove(index))
    }

    /// Up to `length` statements, then a value of type `ty`.
    fn block(&mut self, ty: &Ty, length: u32, depth: u32) -> Node {
        let outer = self.scope.variables.len();
        let mut lines = Vec::new();
        for _ in 0..length {
            if depth == 0 || self.budget == 0 {
                break;
            }
            self.budget -= 1;
            let parts = self.apply_any(&STATEMENTS, &Ty::parse("Unit"), depth);
            lines.extend(parts.map(|parts| Node::new(Role::Statement, parts)));
        }
        // A wrong value is only found if it is printed, but one that dies early is worth having too.
        for variable in &self.scope.variables[outer..] {
            if variable.ty.is_data() && self.rng.bool() {
                lines.push(Self::statement(format!("print({});", variable.name)));
            }
        }
        if ty.name != "Unit" {
            lines.push(self.expression(ty, depth.saturating_sub(1)));
        }
        self.scope.variables.truncate(outer);
        Node::new(Role::Block, lines)
    }

    fn statement(text: String) -> Node {
        Node::new(Role::Statement, vec![Node::text(text)])
    }

    /// Expands one of the rules that can give a `ty` here.
    fn apply_any(&mut self, rules: &'static [Rule], ty: &Ty, depth: u32) -> Option<Vec<Node>> {
        let optional = !std::ptr::eq(rules, LITERALS.as_slice());
        let candidate = |(index, rule): (u64, &'static Rule)| {
            let weight = rule.weight * if optional { self.taste_for(index) } else { 1 };
            let bindings = rule.result.matching(ty, &self.scope.protocol)?;
            (weight > 0).then_some((weight, rule, bindings))
        };
        let mut candidates: Vec<_> = (0..).zip(rules).filter_map(candidate).collect();
        while !candidates.is_empty() {
            let index = self.weighted_index(candidates.iter().map(|&(weight, ..)| weight));
            let (_, rule, bindings) = candidates.remove(index);
            if let Some(plan) = self.plan(rule, bindings, optional) {
                return Some(self.expand(rule, plan, depth.saturating_sub(1)));
            }
        }
        None
    }

    /// What this program multiplies the weight of a rule by.
    fn taste_for(&self, rule: u64) -> u32 {
        const FACTORS: [u32; 12] = [0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 4, 12];
        FACTORS[Rng::with_seed(self.swarm.wrapping_add(rule)).usize(..FACTORS.len())]
    }

    fn weighted_index(&mut self, weights: impl Iterator<Item = u32> + Clone) -> usize {
        let chosen = if self.simplest { 0 } else { self.rng.u32(..weights.clone().sum::<u32>()) };
        let totals = weights.scan(0, |total, weight| {
            *total += weight;
            Some(*total)
        });
        totals.take_while(|&total| total <= chosen).count()
    }

    fn id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn name(&mut self, prefix: &str) -> String {
        format!("{prefix}_{}", self.id())
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn pick<T>(&mut self, choices: Vec<T>) -> Option<T> {
        self.rng.choice(choices)
    }
}
