//! Functions and coroutines, each made when an expression first wants to call one.

use std::mem;

use super::types::{Bindings, Ty};
use super::{Generator, Node, Role, Scope, Variable};

const BODY_DEPTH: u32 = 4;

#[derive(Clone)]
pub struct Signature {
    name: String,
    /// Its first parameter is then `depth`, which each call of itself lowers.
    is_recursive: bool,
    params: Vec<Ty>,
    pub result: Ty,
}

impl Generator {
    /// The function that the driver calls in each round.
    pub(super) fn scenario(&mut self) {
        let result = Ty::parse(if self.uses_tasks { "Future<Unit>" } else { "Unit" });
        let name = "scenario".to_owned();
        self.define(&Signature { name, is_recursive: false, params: Vec::new(), result }, true, 8);
    }

    pub(super) fn can_call(&self, result: &Ty) -> bool {
        self.may_define(result) || self.functions.iter().any(|known| known.result == *result)
    }

    /// The last function is saved for a coroutine.
    fn may_define(&self, result: &Ty) -> bool {
        self.functions_left > u32::from(!["Gen", "Future", "Stream"].contains(&result.name))
    }

    pub(super) fn call(&mut self, result: &Ty, depth: u32) -> Node {
        let known = self.functions.iter().filter(|known| known.result == *result);
        let callee = match self.pick(known.cloned().collect()) {
            Some(known) if !self.may_define(result) || self.one_in(2) => known,
            _ => self.new_function(result),
        };
        self.call_of(&callee, "2", depth)
    }

    pub(super) fn call_itself(&mut self, depth: u32) -> Node {
        let itself = self.scope.recursive.clone().expect("the function is recursive");
        self.call_of(&itself, "depth - 1", depth)
    }

    fn call_of(&mut self, callee: &Signature, levels: &str, depth: u32) -> Node {
        let mut parts = vec![Node::text(format!("{}(", callee.name))];
        if callee.is_recursive {
            parts.push(Node::text(format!("{levels}, ")));
        }
        for param in &callee.params {
            parts.extend([self.expression(param, depth), Node::text(", ")]);
        }
        parts.truncate((parts.len() - usize::from(!callee.params.is_empty())).max(1));
        parts.push(Node::text(")"));
        Node::new(Role::Group, parts)
    }

    fn new_function(&mut self, result: &Ty) -> Signature {
        self.functions_left = self.functions_left.saturating_sub(1);
        let params = (0..self.rng.u32(..4)).map(|_| self.favourite_type()).collect();
        let signature = Signature {
            name: self.name("f"),
            is_recursive: self.one_in(4),
            params,
            result: result.clone(),
        };
        let (is_coroutine, length) = (!self.one_in(8), self.rng.u32(2..6));
        self.define(&signature, is_coroutine, length);
        self.functions.push(signature.clone());
        signature
    }

    /// Without `is_coroutine`, a function whose result is a coroutine returns one made elsewhere.
    fn define(&mut self, signature: &Signature, is_coroutine: bool, length: u32) {
        let unit = Ty::parse("Unit");
        let result = &signature.result;
        let (can_await, yields, takes, returns) = match (result.name, &result.args[..]) {
            ("Gen", [yields, takes, returns]) if is_coroutine => {
                (false, Some(yields), takes, returns)
            }
            ("Stream", [yields]) if is_coroutine => (true, Some(yields), &unit, &unit),
            ("Future", [returns]) if is_coroutine => (true, None, &unit, returns),
            _ => (false, None, &unit, result),
        };
        let mut protocol = Bindings::from([("R", returns.clone())]);
        let mut clauses = String::new();
        if let Some(yields) = yields {
            protocol.extend([("Y", yields.clone()), ("I", takes.clone())]);
            protocol.extend(can_await.then(|| ("Z", yields.clone())));
            clauses += &format!(" yields {yields}");
        }
        for (word, ty) in [("takes", takes), ("->", returns)] {
            if *ty != unit {
                clauses += &format!(" {word} {ty}");
            }
        }

        let mut variables = self.globals.clone();
        let mut params = Vec::from_iter(signature.is_recursive.then(|| "depth: int".to_owned()));
        for ty in &signature.params {
            let (name, mutable) = (self.name("p"), self.one_in(3));
            params.push(format!("{}{name}: {ty}", if mutable { "mut " } else { "" }));
            variables.push(Variable { name, ty: ty.clone(), mutable });
        }
        let recursive = signature.is_recursive.then(|| signature.clone());
        let scope = Scope { variables, loops: Vec::new(), protocol, can_await, recursive };

        let outer = (mem::replace(&mut self.scope, scope), self.budget);
        self.budget = length * self.rng.u32(2..5);
        let mut body = self.block(returns, length, BODY_DEPTH);
        if let Some(yields) = yields {
            let [start, end] = ["yield ", ";"].map(Node::text);
            let line = Node::new(Role::Statement, vec![start, self.expression(yields, 0), end]);
            let statements = body.children.len() - usize::from(*returns != unit);
            body.children.insert(self.rng.usize(..=statements), line);
        }
        if self.one_in(2) {
            body.children.insert(0, Self::statement(format!("tick({});", self.id())));
        }
        (self.scope, self.budget) = outer;

        let keyword = if can_await { "async fn" } else { "fn" };
        let header = format!("{keyword} {}({}){clauses} ", signature.name, params.join(", "));
        self.item(vec![Node::text(header), body]);
    }
}
