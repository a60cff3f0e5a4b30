//! Monomorphisation: which instances exist, and the queue of those still to be checked.
//!
//! The queue is last in, first out, so a function that calls itself with ever larger types meets
//! a limit after a few hundred bodies, however much it branches.

use coroj_parser::Span;
use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::body::{Body, Derived};
use crate::checker::Checker;
use crate::items::{DefId, DefKind};
use crate::limits::{MAX_INSTANCE_DEPTH, MAX_INSTANCES};
use crate::report::{Origin, OriginId};
use crate::tree::{FuncId, Function};
use crate::types::Type;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Instance {
    Def(DefId, Vec<Type>),
    Derived(Derived, Type),
}

struct Job {
    instance: Instance,
    id: FuncId,
    needed_at: Span,
    origin: Option<OriginId>,
}

#[derive(Default)]
pub struct Instances {
    /// A function is `None` from when it is first needed until it has been checked.
    pub functions: PrimaryMap<FuncId, Option<Function>>,
    ids: FxHashMap<Instance, FuncId>,
    queue: Vec<Job>,
}

impl Instances {
    pub fn take_functions(&mut self) -> PrimaryMap<FuncId, Function> {
        let functions = std::mem::take(&mut self.functions).into_iter();
        functions.map(|(_, function)| function.expect("the queue is empty")).collect()
    }
}

impl Checker {
    /// Has a declaration checked even if nothing uses it.
    pub fn require_definition(&mut self, def: DefId) {
        let is_generic = self.signature(def).generics > 0;
        let span = self.items.defs[def].name.span;
        match &self.items.defs[def].kind {
            DefKind::Function(function) if function.body.is_none() => {
                self.error(span, "this function has no body", "write one between `{` and `}`");
            }
            _ if is_generic => {}
            DefKind::Function(_) => _ = self.instance(def, Vec::new(), span),
            DefKind::Const(_) => _ = self.constant(def, Vec::new(), span),
        }
    }

    /// The instance of a function for some settled type arguments.
    pub fn instance(&mut self, def: DefId, arguments: Vec<Type>, call: Span) -> FuncId {
        let instance = Instance::Def(def, arguments.clone());
        self.instances.ids.get(&instance).copied().unwrap_or_else(|| {
            let origin = self.new_origin(def, &arguments, call);
            self.enqueue(instance, call, origin)
        })
    }

    /// The function that does `derived` for the settled type `ty`.
    pub fn derived_instance(&mut self, derived: Derived, ty: Type, call: Span) -> FuncId {
        let instance = Instance::Derived(derived, ty);
        let known = self.instances.ids.get(&instance).copied();
        known.unwrap_or_else(|| self.enqueue(instance, call, self.reports.origin))
    }

    fn enqueue(&mut self, instance: Instance, needed_at: Span, origin: Option<OriginId>) -> FuncId {
        let id = self.instances.functions.push(None);
        self.instances.ids.insert(instance.clone(), id);
        self.instances.queue.push(Job { instance, id, needed_at, origin });
        id
    }

    /// Records that `call` needs a new instance of `def`.
    pub fn new_origin(&mut self, def: DefId, arguments: &[Type], call: Span) -> Option<OriginId> {
        self.items.defs[def].has_instance = true;
        if arguments.is_empty() {
            return None;
        }
        let caller = self.reports.origin;
        let depth = caller.map_or(1, |caller| self.reports.origins[caller].depth + 1);
        if depth > MAX_INSTANCE_DEPTH {
            let message =
                format!("generic functions are instantiated more than {MAX_INSTANCE_DEPTH} deep");
            self.halt(
                call,
                message,
                "shorten the chain of calls, or give some of them concrete types",
            );
        } else if self.reports.origins.len() >= MAX_INSTANCES {
            let message = format!(
                "the program needs more than {MAX_INSTANCES} instances of generic functions"
            );
            self.halt(call, message, "call generic functions with fewer different types");
        }
        let own = &arguments[arguments.len() - self.signature(def).own_generics..];
        let name = self.instance_name(def, arguments);
        let name = self.show_applied(&name, own);
        Some(self.reports.origins.push(Origin { call, name, caller, depth }))
    }

    /// `area`, `shapes::area` or `Tree<int>::walk`.
    pub fn instance_name(&mut self, id: DefId, arguments: &[Type]) -> String {
        let def = &self.items.defs[id];
        let name = def.name.name;
        let prefix = match def.owner {
            Some(owner) => {
                let target = self.types.substitute(self.items.impls[owner].target, arguments);
                self.show(target) + "::"
            }
            None => self.items.scopes[def.scope].prefix.clone(),
        };
        prefix + &self.ast[name]
    }

    pub fn check_queued_instances(&mut self) {
        while !self.reports.halted
            && let Some(job) = self.instances.queue.pop()
        {
            self.with_origin(job.origin, |checker| {
                let function = match job.instance {
                    Instance::Def(def, arguments) => {
                        Body::of_def(checker, def, &arguments).finish()
                    }
                    Instance::Derived(derived, ty) => {
                        Body::derived(checker, derived, ty, job.needed_at).finish()
                    }
                };
                checker.instances.functions[job.id] = Some(function);
            });
        }
    }

    /// Checks each generic function that has no instance, as far as that does not depend on its
    /// type arguments: the error type stands in for them, and it agrees with every use.
    pub fn check_unused_generics(&mut self) {
        // A body can declare more functions, so the table may grow meanwhile.
        let mut next = 0;
        while next < self.items.defs.len() && !self.reports.halted {
            let def = DefId::new(next);
            next += 1;
            if !self.items.defs[def].has_instance
                && !self.items.in_prelude(self.items.defs[def].scope)
            {
                let arguments = vec![Type::ERROR; self.signature(def).generics];
                self.with_origin(None, |checker| Body::of_def(checker, def, &arguments).discard());
                self.check_queued_instances();
            }
        }
    }
}
