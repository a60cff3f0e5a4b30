//! The state that lowering shares between functions: the module, and what is already in it.

use std::rc::Rc;

use coroj_ir::{
    CoroutineKind, Decl, FuncId, Module, Protocol, ProtocolId, Refs, Shape, ShapeKind, SigId,
    Signature, Site, Static, StaticId, Type, abi,
};
use coroj_lang::Span;
use coroj_lang::tree::{self, CoroutineTy, ExprKind, GlobalId, Program, Stmt, Ty, TyKind};
use rustc_hash::FxHashMap;

use crate::function;
use crate::layout::{Layouts, pack, variants};
use crate::{Lowered, Position};

/// A global is this flag, which says that it has a value, and then the value.
pub const GLOBAL_VALUE: i32 = 8;

/// The fields of one kind of heap object.
pub struct Record {
    pub state: u32,
    pub offsets: Vec<i32>,
}

/// What a record has to make room for.
#[derive(Clone, Copy)]
pub enum Member {
    Value(Ty),
    /// A reference to the cell of a mutable variable of this type.
    Cell(Ty),
}

/// Which of the IR functions made from one source function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Direct,
    /// The code of a closure, which takes the closure first.
    Closure,
    /// The code of a named function used as a value.
    Wrapper,
}

pub struct Unit<'a> {
    pub program: &'a Program,
    pub module: Module,
    pub layouts: Layouts<'a>,
    /// Whether anything spawns a task.
    pub has_tasks: bool,
    /// Whether releasing something could fail.
    pub has_failing_releases: bool,
    positions: Vec<Option<Position>>,
    functions: FxHashMap<(tree::FuncId, Role), FuncId>,
    pending: Vec<(tree::FuncId, Role, FuncId)>,
    variants: FxHashMap<Ty, Rc<[Record]>>,
    cells: FxHashMap<Ty, u32>,
    lists: FxHashMap<Ty, u32>,
    closures: FxHashMap<tree::FuncId, Rc<Record>>,
    protocols: FxHashMap<Protocol, ProtocolId>,
    statics: FxHashMap<Static, StaticId>,
    globals: FxHashMap<GlobalId, StaticId>,
}

/// Lowers the top level and all that it can reach, and with `all_coroutines` the user's others too.
pub fn lower_program(program: &Program, all_coroutines: bool) -> Lowered {
    let exprs = || program.functions.values().flat_map(|function| function.exprs.values());
    let has_tasks =
        exprs().any(|expr| matches!(&expr.kind, ExprKind::Intrinsic(name, _) if name == "spawn"));
    let is_defer = |stmt: &Stmt| matches!(stmt, Stmt::Defer(_));
    let has_defers = exprs().any(|expr| match &expr.kind {
        ExprKind::Block { stmts, .. } => stmts.iter().any(is_defer),
        // Closing its generator fails if that is running.
        ExprKind::With { .. } => true,
        _ => false,
    });
    let mut unit = Unit {
        program,
        module: Module::default(),
        layouts: Layouts::new(program),
        has_tasks,
        has_failing_releases: has_tasks || has_defers,
        positions: vec![None],
        functions: FxHashMap::default(),
        pending: Vec::new(),
        variants: FxHashMap::default(),
        cells: FxHashMap::default(),
        lists: FxHashMap::default(),
        closures: FxHashMap::default(),
        protocols: FxHashMap::default(),
        statics: FxHashMap::default(),
        globals: FxHashMap::default(),
    };
    let top = unit.function(program.entry, Role::Direct);
    let signature = Signature { can_fail: true, ..Signature::default() };
    let entry = unit.module.decls.push(Decl {
        name: "{start}".into(),
        site: Site::default(),
        signature,
        coroutine: None,
    });
    unit.module.bodies[entry] = function::start_top_level(top);
    unit.module.entry = Some(entry);
    let is_reported = |(id, function): &(_, &tree::Function)| {
        all_coroutines && function.user && function.is_coroutine && *id != program.entry
    };
    let coroutines = program
        .functions
        .iter()
        .filter(is_reported)
        .map(|(id, _)| unit.function(id, Role::Direct))
        .collect();
    while let Some((source, role, func)) = unit.pending.pop() {
        unit.module.bodies[func] = function::lower(&mut unit, source, role, func);
    }
    Lowered { module: unit.module, positions: unit.positions, coroutines }
}

impl Unit<'_> {
    /// Only the user's own code has positions, so traces leave the library out.
    pub fn site(&mut self, function: tree::FuncId, span: Span) -> Site {
        if !self.program.functions[function].user {
            return Site::default();
        }
        let position = Some(Position { span, function });
        if self.positions.last() != Some(&position) {
            self.positions.push(position);
        }
        Site(self.positions.len() as u32 - 1)
    }

    /// The IR function, which will be lowered later if it is new.
    pub fn function(&mut self, source: tree::FuncId, role: Role) -> FuncId {
        if let Some(&func) = self.functions.get(&(source, role)) {
            return func;
        }
        let function = &self.program.functions[source];
        let params: Vec<Ty> =
            function.params.iter().map(|&param| function.locals[param].ty).collect();
        let (signature, coroutine) = if role != Role::Direct {
            (self.closure_signature(&params, function.returns), None)
        } else if function.is_coroutine {
            let mut owned = Vec::new();
            for member in
                self.captures(source).into_iter().chain(params.into_iter().map(Member::Value))
            {
                match member {
                    Member::Value(ty) => owned.extend(self.layouts.of(ty).types()),
                    Member::Cell(_) => owned.push(Type::Ref),
                }
            }
            let ramp = Signature { params: owned, results: vec![Type::Ref], can_fail: false };
            (ramp, Some(self.protocol(function.returns)))
        } else {
            (self.plain_signature(&params, function.returns), None)
        };
        let name = function.name.clone() + if role == Role::Wrapper { "::{value}" } else { "" };
        let site = self.site(source, function.span);
        let func = self.module.decls.push(Decl { name, site, signature, coroutine });
        self.functions.insert((source, role), func);
        self.pending.push((source, role, func));
        func
    }

    /// Arguments are borrowed, and results owned.
    fn plain_signature(&mut self, params: &[Ty], returns: Ty) -> Signature {
        let mut borrowed = Vec::new();
        for &param in params {
            borrowed.extend(self.layouts.of(param).types().map(Type::borrowed));
        }
        Signature {
            params: borrowed,
            results: self.wire_types(returns, usize::MAX),
            can_fail: true,
        }
    }

    fn closure_signature(&mut self, params: &[Ty], returns: Ty) -> Signature {
        let mut signature = self.plain_signature(params, returns);
        signature.params.insert(0, Type::Ptr);
        signature
    }

    pub fn dispatch_signature(&mut self, function_ty: Ty) -> SigId {
        let TyKind::Fn(params, returns) = &self.program.types[function_ty] else {
            unreachable!("only functions are called")
        };
        let signature = self.closure_signature(params, *returns);
        self.module.intern_signature(signature)
    }

    /// Whether a value has to go in a cell to be handed over in at most `limit` registers.
    pub fn travels_in_cell(&mut self, ty: Ty, limit: usize) -> bool {
        let layout = self.layouts.of(ty);
        layout.is_array() || layout.parts.len() > limit
    }

    /// The registers in which a value is handed over with its ownership.
    pub fn wire_types(&mut self, ty: Ty, limit: usize) -> Vec<Type> {
        if self.travels_in_cell(ty, limit) {
            vec![Type::Ref]
        } else {
            self.layouts.of(ty).types().collect()
        }
    }

    pub fn coroutine_ty(&self, ty: Ty) -> CoroutineTy {
        match self.program.types[ty] {
            TyKind::Coroutine(coroutine) => coroutine,
            _ => unreachable!("only coroutines are resumed"),
        }
    }

    pub fn protocol(&mut self, ty: Ty) -> ProtocolId {
        let CoroutineTy { kind, yields, takes, returns } = self.coroutine_ty(ty);
        let sent =
            self.wire_types(takes, abi::MAX_SENT_WORDS).into_iter().map(Type::borrowed).collect();
        let yielded = self.wire_types(yields, abi::MAX_YIELDED_WORDS);
        self.intern_protocol(kind, sent, yielded, returns)
    }

    pub fn intern_protocol(
        &mut self,
        kind: tree::CoroutineKind,
        sent: Vec<Type>,
        yielded: Vec<Type>,
        returns: Ty,
    ) -> ProtocolId {
        let protocol = Protocol {
            kind: match kind {
                tree::CoroutineKind::Gen => CoroutineKind::Generator,
                tree::CoroutineKind::Future => CoroutineKind::Future,
                tree::CoroutineKind::Stream => CoroutineKind::Stream,
            },
            sent,
            yielded,
            result: self.wire_types(returns, usize::MAX),
        };
        *self
            .protocols
            .entry(protocol)
            .or_insert_with_key(|protocol| self.module.protocols.push(protocol.clone()))
    }

    pub fn captures(&self, source: tree::FuncId) -> Vec<Member> {
        let function = &self.program.functions[source];
        let member = |local: &tree::Local| {
            if local.mutable { Member::Cell(local.ty) } else { Member::Value(local.ty) }
        };
        function.captures.iter().map(|&local| member(&function.locals[local])).collect()
    }

    fn record(&mut self, members: &[Member]) -> Record {
        let layouts: Vec<_> = members
            .iter()
            .map(|&member| match member {
                Member::Value(ty) => Some(self.layouts.of(ty)),
                Member::Cell(_) => None,
            })
            .collect();
        let extents = layouts
            .iter()
            .map(|layout| layout.as_ref().map_or((8, 8), |layout| (layout.size, layout.align)));
        let (offsets, size) = pack(abi::HEADER_SIZE, extents);
        let mut refs = Vec::new();
        for (layout, &offset) in layouts.iter().zip(&offsets) {
            match layout {
                Some(layout) => refs.extend(layout.refs_at(offset)),
                None => refs.push(Refs::At(offset)),
            }
        }
        let may_cycle = members
            .iter()
            .any(|&(Member::Value(ty) | Member::Cell(ty))| self.layouts.may_cycle(ty));
        let shape = self.module.add_shape(Shape { kind: ShapeKind::Record, size, refs, may_cycle });
        Record {
            state: abi::state(shape, 0),
            offsets: offsets.into_iter().map(|offset| offset as i32).collect(),
        }
    }

    /// The object for each variant of a boxed type.
    pub fn variant_records(&mut self, ty: Ty) -> Rc<[Record]> {
        if !self.variants.contains_key(&ty) {
            let members =
                |fields: Vec<Ty>| fields.into_iter().map(Member::Value).collect::<Vec<_>>();
            let records = variants(&self.program.types[ty])
                .into_iter()
                .map(|fields| self.record(&members(fields)));
            let records = records.collect();
            self.variants.insert(ty, records);
        }
        self.variants[&ty].clone()
    }

    /// The state word of an object that holds one value, just after its header.
    pub fn cell_state(&mut self, ty: Ty) -> u32 {
        if !self.cells.contains_key(&ty) {
            let state = self.record(&[Member::Value(ty)]).state;
            self.cells.insert(ty, state);
        }
        self.cells[&ty]
    }

    pub fn list_state(&mut self, item: Ty) -> u32 {
        *self.lists.entry(item).or_insert_with(|| {
            let layout = self.layouts.of(item);
            let shape = Shape {
                kind: ShapeKind::List { stride: layout.size },
                size: abi::LIST_SIZE,
                refs: layout.refs.clone(),
                may_cycle: self.layouts.may_cycle(item),
            };
            abi::state(self.module.add_shape(shape), 0)
        })
    }

    /// The object that stands for a function: its shape finds the code, and it holds the captures.
    pub fn closure_record(&mut self, source: tree::FuncId, role: Role) -> Rc<Record> {
        if !self.closures.contains_key(&source) {
            let record = self.record(&self.captures(source));
            let code = self.function(source, role);
            self.module.code.insert(record.state, code);
            self.closures.insert(source, Rc::new(record));
        }
        self.closures[&source].clone()
    }

    pub fn intern_static(&mut self, data: Static) -> StaticId {
        *self.statics.entry(data).or_insert_with_key(|data| self.module.statics.push(data.clone()))
    }

    pub fn global(&mut self, global: GlobalId) -> StaticId {
        *self.globals.entry(global).or_insert_with(|| {
            let size = self.layouts.of(self.program.globals[global].ty).size;
            self.module.statics.push(Static::Zeroed(GLOBAL_VALUE as u32 + size))
        })
    }
}
