//! The variables in scope, and their capture by closures.

use coroj_parser::ast::Name;
use rustc_hash::FxHashMap;

use super::Body;
use super::draft::{Draft, Local};
use crate::tree::LocalId;

/// A local of the function that is `depth` closures deep.
#[derive(Clone, Copy)]
pub struct Variable {
    pub depth: usize,
    pub local: LocalId,
}

#[derive(Default)]
pub struct Variables {
    visible: FxHashMap<Name, Variable>,
    /// Each declaration in scope, with the variable that it hides.
    declared: Vec<(Name, Option<Variable>)>,
}

impl Variables {
    pub fn get(&self, name: Name) -> Option<Variable> {
        self.visible.get(&name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.visible.keys().copied()
    }

    /// How many declarations are in scope.
    pub fn count(&self) -> usize {
        self.declared.len()
    }

    /// The variables that have been declared since there were `count`.
    pub fn since(&self, count: usize) -> Vec<LocalId> {
        self.declared[count..].iter().map(|(name, _)| self.visible[name].local).collect()
    }
}

impl Body<'_> {
    pub(super) fn declare(&mut self, local: LocalId) {
        let name = self.draft.locals[local].name;
        let variable = Variable { depth: self.enclosing.len(), local };
        let hidden = self.variables.visible.insert(name, variable);
        self.variables.declared.push((name, hidden));
    }

    /// Runs `work`, and then ends the scope of the variables that it declared.
    pub(super) fn scoped<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let count = self.variables.count();
        let result = work(self);
        let Variables { visible, declared } = &mut self.variables;
        for (name, hidden) in declared.drain(count..).rev() {
            match hidden {
                Some(hidden) => visible.insert(name, hidden),
                None => visible.remove(&name),
            };
        }
        result
    }

    /// The local that stands for `variable` here, captured through every closure on the way.
    pub(super) fn reach(&mut self, variable: Variable) -> LocalId {
        let mut drafts = self.enclosing[variable.depth..].iter_mut().chain([&mut self.draft]);
        let mut outer: &mut Draft = drafts.next().expect("the chain ends in the current draft");
        let mut local = variable.local;
        for inner in drafts {
            let original = &mut outer.locals[local];
            original.captured = true;
            let stand_in = || inner.locals.push(Local::clone(original));
            local = *inner.captures.entry(local).or_insert_with(stand_in);
            outer = inner;
        }
        local
    }

    /// Whether `local` stands for a variable of an enclosing function.
    pub(super) fn is_capture(&self, local: LocalId) -> bool {
        self.draft.locals[local].captured
            && self.draft.captures.values().any(|&inner| inner == local)
    }
}
