//! Applying one rule: first a plan, which may find that it does not fit, and then its text.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use super::grammar::{Body, Hole, Piece, Rule};
use super::types::{Bindings, Ty};
use super::{Generator, Node, Scope, Variable};

/// Keeps rules such as "a field of a struct that holds one" from nesting without end.
const MAX_TYPE_DEPTH: usize = 4;

pub struct Plan {
    bindings: Bindings,
    /// For each [`Hole::Variable`], in order.
    variables: VecDeque<String>,
}

/// What a rule has declared for its next body.
#[derive(Default)]
struct Pending {
    variables: Vec<Variable>,
    label: Option<String>,
}

impl Generator {
    /// A rule that is not `optional` is a literal, and is held to no limit.
    pub(super) fn plan(&mut self, rule: &Rule, bindings: Bindings, optional: bool) -> Option<Plan> {
        let allowed = [
            ("await ", self.scope.can_await),
            ("yield ", bindings.contains_key("Y")),
            ("return ", bindings.contains_key("R")),
            ("now_ms", self.uses_tasks),
        ];
        if allowed.iter().any(|&(word, allowed)| !allowed && rule.has_text(word)) {
            return None;
        }
        let holes = rule.pieces.iter().filter_map(|piece| match piece {
            Piece::Hole(_, hole) => Some(hole),
            _ => None,
        });
        let mut plan = Plan { bindings, variables: VecDeque::new() };
        for hole in holes.clone() {
            if let Hole::Variable { ty, mutable } = hole {
                let (name, bindings) = self.variable(ty, *mutable, &plan.bindings)?;
                plan.variables.push_back(name);
                plan.bindings = bindings;
            }
        }
        for hole in holes {
            let ty = match hole.ty() {
                Some(pattern) => Some(self.settle(pattern, &mut plan.bindings)?),
                None => None,
            };
            let fits = match (hole, ty) {
                (Hole::Target, _) => !self.scope.loops.is_empty(),
                (Hole::Itself, _) => self.scope.recursive.is_some(),
                (Hole::Call(_), Some(ty)) if !self.can_call(&ty) => false,
                (_, Some(ty)) if optional => {
                    ty.depth() <= MAX_TYPE_DEPTH && (self.uses_tasks || !ty.is_async())
                }
                _ => true,
            };
            if !fits {
                return None;
            }
        }
        Some(plan)
    }

    /// Chooses the variables of `pattern` that are still open, often so that a variable fits it.
    fn settle(&mut self, pattern: &Ty, bindings: &mut Bindings) -> Option<Ty> {
        if pattern.substitute(bindings).is_err()
            && !pattern.is_variable()
            && !self.one_in(3)
            && let Some((_, fitted)) = self.variable(pattern, false, bindings)
        {
            *bindings = fitted;
        }
        loop {
            let open = match pattern.substitute(bindings) {
                Ok(ty) => return Some(ty),
                Err(open) => open,
            };
            let mut choices = self.favourite_types.clone();
            match open.name {
                "Q" => choices.extend(vec![Ty::parse("Unit"); 6]),
                "M" => choices.extend(Ty::integers()),
                _ => {}
            }
            let fitting = choices.iter().filter_map(|ty| open.matching(ty, bindings));
            *bindings = self.pick(fitting.collect())?;
        }
    }

    pub(super) fn expand(&mut self, rule: &Rule, mut plan: Plan, depth: u32) -> Vec<Node> {
        let mut pending = Pending::default();
        let mut lettered: BTreeMap<&str, Node> = BTreeMap::new();
        let mut parts = Vec::new();
        for piece in &rule.pieces {
            parts.push(match piece {
                Piece::Text(text) => Node::text(text),
                Piece::Repeat(letter) => lettered[letter].clone(),
                Piece::Hole(letter, hole) => {
                    let node = self.fill(hole, &mut plan, &mut pending, depth);
                    lettered.extend(letter.map(|letter| (letter, node.clone())));
                    node
                }
            });
        }
        self.scope.variables.append(&mut pending.variables);
        parts
    }

    fn fill(&mut self, hole: &Hole, plan: &mut Plan, pending: &mut Pending, depth: u32) -> Node {
        let settled = |ty: &Ty| ty.substitute(&plan.bindings).expect("the plan settles all types");
        match hole {
            Hole::Expression(ty) => self.expression(&settled(ty), depth),
            Hole::Call(ty) => self.call(&settled(ty), depth),
            Hole::Itself => self.call_itself(depth),
            Hole::Variable { .. } => Node::text(plan.variables.pop_front().expect("it is planned")),
            Hole::Let { ty, mutable } => {
                let name = self.name("v");
                let variable = Variable { name: name.clone(), ty: settled(ty), mutable: *mutable };
                pending.variables.push(variable);
                Node::text(name)
            }
            Hole::Body(body, ty) => self.body(*body, &settled(ty), mem::take(pending), depth),
            Hole::TypeName(ty) => Node::text(settled(ty)),
            Hole::Limit(ty) => Node::text(self.near_limit(&settled(ty))),
            Hole::Small if self.simplest => Node::text(1),
            Hole::Small => Node::text(self.rng.u32(..6)),
            Hole::Id => Node::text(self.id()),
            Hole::Name => Node::text(self.name("t")),
            Hole::Label => Node::text(pending.label.insert(self.name("'l"))),
            Hole::Target => Node::text(self.pick(self.scope.loops.clone()).expect("it is planned")),
            Hole::OneOf(words) => Node::text(words[self.rng.usize(..words.len())]),
        }
    }

    fn body(&mut self, body: Body, ty: &Ty, pending: Pending, depth: u32) -> Node {
        let outer = self.scope.clone();
        if !matches!(body, Body::Block | Body::Loop) {
            // An `async` block has no written type that would check a `return`'s against its tail.
            let returns = (body == Body::Closure).then(|| ("R", ty.clone()));
            self.scope = Scope {
                variables: outer.variables.clone(),
                protocol: returns.into_iter().collect(),
                can_await: body == Body::Async,
                ..Scope::default()
            };
        }
        let shown = pending.variables.last().filter(|variable| variable.ty.is_data()).cloned();
        self.scope.variables.extend(pending.variables);
        self.scope.loops.extend(pending.label);
        let length = self.rng.u32(if ty.name == "Unit" { 1..4 } else { 0..3 });
        let mut block = self.block(ty, length, depth);
        if let Some(variable) = shown.filter(|_| !self.simplest && self.one_in(2)) {
            block.children.insert(0, Self::statement(format!("print({});", variable.name)));
        }
        self.scope = outer;
        block
    }

    fn near_limit(&mut self, ty: &Ty) -> String {
        let offset = self.rng.u32(..3);
        match self.rng.u32(..5) {
            0 => format!("({ty}::MAX - {offset})"),
            1 => format!("({ty}::MIN + {offset})"),
            2 => format!("({ty}::MAX / 2 + {offset})"),
            3 => format!("(pass(-{offset}) as {ty})"),
            _ => {
                let bits = [3, 4, 5, 6, 7, 8, 15, 16, 31, 32][self.rng.usize(..10)];
                format!("(pass({}) as {ty})", (1u64 << bits) + 1 - u64::from(offset))
            }
        }
    }
}
