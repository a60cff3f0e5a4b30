//! A whole program: its functions, and the tables that their instructions refer to.

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use crate::{Body, Descriptors, Inst, Op, Shape, Type, Value, Word, abi};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}
pub(crate) use ids;

ids! {
    FuncId "fn",
    SigId "sig",
    ProtocolId "protocol",
    StaticId "static",
    /// A source-level name, for reports only.
    Name "name",
}

/// A source position, numbered by the front end. Zero is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub u32);

#[derive(Clone, Debug)]
pub struct Module {
    pub decls: PrimaryMap<FuncId, Decl>,
    /// Apart from the declarations, so that a pass can change one while it reads the rest. A body
    /// with no blocks has been dropped, or taken out.
    pub bodies: SecondaryMap<FuncId, Body>,
    pub signatures: PrimaryMap<SigId, Signature>,
    pub protocols: PrimaryMap<ProtocolId, Protocol>,
    pub statics: PrimaryMap<StaticId, Static>,
    pub names: PrimaryMap<Name, String>,
    /// Starts with [`Shape::predefined`].
    pub shapes: Vec<Shape>,
    /// Filled by splitting.
    pub descriptors: Descriptors,
    /// The front end's type for the variable that has a name, where it has said.
    pub source_types: SecondaryMap<Name, String>,
    /// The function that `dispatch` finds for a state word, such as a closure's code.
    pub code: BTreeMap<u32, FuncId>,
    /// Takes nothing, gives nothing, and can fail.
    pub entry: Option<FuncId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decl {
    pub name: String,
    pub site: Site,
    /// For a coroutine, that of its ramp: the one result is its handle.
    pub signature: Signature,
    pub coroutine: Option<ProtocolId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: Vec<Type>,
    pub results: Vec<Type>,
    /// A call that can fail is a terminator; any other is an instruction.
    pub can_fail: bool,
}

/// What passes between a coroutine and whoever resumes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Protocol {
    pub kind: CoroutineKind,
    /// Borrowed for the length of the resume, so never [`Type::Ref`].
    pub sent: Vec<Type>,
    pub yielded: Vec<Type>,
    pub result: Vec<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CoroutineKind {
    Generator,
    Future,
    Stream,
}

impl CoroutineKind {
    pub fn can_yield(self) -> bool {
        self != Self::Future
    }

    pub fn can_wait(self) -> bool {
        self != Self::Generator
    }
}

/// Memory of which each instance has its own copy. An object here is never freed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Static {
    Text(String),
    /// An object that is only a header, with this state word.
    Object(u32),
    /// Never written to.
    Bytes(Vec<u8>),
    /// This many zero bytes.
    Zeroed(u32),
}

/// A module of plain functions: the only kind that can become machine code.
#[derive(Clone, Debug)]
pub struct SplitModule(Module);

impl SplitModule {
    /// # Panics
    /// If it still has a coroutine.
    pub fn new(module: Module) -> Self {
        assert!(module.defined().all(|func| module.decls[func].coroutine.is_none()));
        Self(module)
    }
}

impl std::ops::Deref for SplitModule {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}

impl Default for Module {
    fn default() -> Self {
        Self {
            decls: PrimaryMap::new(),
            bodies: SecondaryMap::new(),
            signatures: PrimaryMap::new(),
            protocols: PrimaryMap::new(),
            statics: PrimaryMap::new(),
            names: PrimaryMap::new(),
            shapes: Shape::predefined().into(),
            descriptors: Descriptors::new(),
            source_types: SecondaryMap::new(),
            code: BTreeMap::new(),
            entry: None,
        }
    }
}

impl Module {
    /// Returns the shape's index.
    pub fn add_shape(&mut self, shape: Shape) -> u32 {
        self.shapes.push(shape);
        self.shapes.len() as u32 - 1
    }

    pub fn shape_of(&self, state: u32) -> &Shape {
        &self.shapes[(state >> abi::phase::BITS) as usize]
    }

    pub fn intern_signature(&mut self, signature: Signature) -> SigId {
        let known =
            self.signatures.iter().find(|(_, known)| **known == signature).map(|(id, _)| id);
        known.unwrap_or_else(|| self.signatures.push(signature))
    }

    pub fn protocol_of(&self, coroutine: FuncId) -> &Protocol {
        &self.protocols[self.decls[coroutine].coroutine.expect("the function is a coroutine")]
    }

    /// The coroutine that `inst` makes an instance of, if it does.
    pub fn created_by(&self, inst: &Inst) -> Option<FuncId> {
        match inst.op {
            Op::Call(callee) if self.decls[callee].coroutine.is_some() => Some(callee),
            _ => None,
        }
    }

    /// The arguments that `inst`, which is in `body`, consumes.
    pub fn consumed<'a>(
        &'a self,
        body: &'a Body,
        inst: &'a Inst,
    ) -> impl Iterator<Item = Value> + 'a {
        let consumes = move |index: usize| match inst.op {
            Op::Release(_)
            | Op::Cleanup(_)
            | Op::Delegate(_)
            | Op::Stage(crate::Staged::Release) => true,
            Op::SetVar(var) => body.vars[var].0 == Type::Ref,
            Op::Store(access) => index == 1 && access.ty == Type::Ref,
            Op::Call(callee) | Op::TailCall(callee) => {
                self.decls[callee].signature.params[index] == Type::Ref
            }
            Op::Dispatch(signature) | Op::TailDispatch(signature) => {
                index > 0 && self.signatures[signature].params[index - 1] == Type::Ref
            }
            Op::Builtin(builtin) => builtin.params[index] == Word::Owned,
            Op::Jump => body.ty(body.blocks[inst.targets[0]].params[index]) == Type::Ref,
            // No function or coroutine hands out a borrowed pointer.
            Op::Return | Op::Yield => true,
            _ => false,
        };
        let is_counted = move |&(index, value): &(usize, Value)| {
            body.ty(value) == Type::Ref && body.is_computed(value) && consumes(index)
        };
        inst.args.iter().copied().enumerate().filter(is_counted).map(|(_, value)| value)
    }

    /// Calls `visit` with each function that running `body` may lead to directly.
    pub fn visit_references(&self, body: &Body, mut visit: impl FnMut(FuncId)) {
        for inst in body.all_insts() {
            let allocated = match inst.op {
                Op::Call(callee) | Op::TailCall(callee) => {
                    visit(callee);
                    None
                }
                Op::Alloc(state) => Some(state),
                _ => None,
            };
            let statics = inst.args.iter().filter_map(|&arg| self.static_state(body, arg));
            allocated
                .into_iter()
                .chain(statics)
                .filter_map(|state| self.code.get(&state).copied())
                .for_each(&mut visit);
        }
    }

    /// The state word of `value`, if it is the address of a [`Static::Object`].
    pub fn static_state(&self, body: &Body, value: Value) -> Option<u32> {
        match body.kind(value) {
            crate::ValueKind::Static(id) => match self.statics[id] {
                Static::Object(state) => Some(state),
                _ => None,
            },
            _ => None,
        }
    }

    /// The functions that can be reached from `roots`, each once, in the order they are found.
    pub fn reachable(&self, roots: impl IntoIterator<Item = FuncId>) -> Vec<FuncId> {
        let mut seen = SecondaryMap::<FuncId, bool>::new();
        let mut found: Vec<FuncId> =
            roots.into_iter().filter(|&root| !std::mem::replace(&mut seen[root], true)).collect();
        let mut next = 0;
        while let Some(&func) = found.get(next) {
            next += 1;
            self.visit_references(&self.bodies[func], |other| {
                if !std::mem::replace(&mut seen[other], true) {
                    found.push(other);
                }
            });
        }
        found
    }

    /// The functions that have a body.
    pub fn defined(&self) -> impl Iterator<Item = FuncId> {
        self.decls.keys().filter(|&func| !self.bodies[func].blocks.is_empty())
    }

    /// The functions that are used from outside: the entry or, in a module that has none, all.
    pub fn roots(&self) -> Vec<FuncId> {
        self.entry.map_or_else(|| self.defined().collect(), |entry| vec![entry])
    }

    /// Gives `edit` each body in turn, taken out of the module so that it can read the rest.
    pub fn edit_bodies(&mut self, mut edit: impl FnMut(&Module, FuncId, &mut Body)) {
        for func in self.defined().collect::<Vec<_>>() {
            let mut body = std::mem::take(&mut self.bodies[func]);
            edit(self, func, &mut body);
            self.bodies[func] = body;
        }
    }

    /// Drops the bodies that `roots` cannot reach.
    pub fn keep_reachable(&mut self, roots: impl IntoIterator<Item = FuncId>) {
        let mut kept = SecondaryMap::new();
        for func in self.reachable(roots) {
            kept[func] = std::mem::take(&mut self.bodies[func]);
        }
        self.bodies = kept;
        self.code.retain(|_, func| !self.bodies[*func].blocks.is_empty());
    }
}
