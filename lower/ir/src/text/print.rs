//! Printing. It shows verifier failures too, so it assumes nothing about a body: a reference to
//! something that does not exist is marked with `?`.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use super::names::{Keyword, function_names, label, quoted_if_needed};
use super::ops::{has_comma, is_call, print_op};
use crate::{
    Block, Body, Descriptor, FuncId, Inst, LiveField, Module, Name, Op, Protocol, ProtocolId, Refs,
    Shape, ShapeKind, SigId, Signature, Site, Slot, Static, StaticId, Type, Value, ValueKind, Var,
};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let used = Used::by(self);
        let tables = Tables::new(self, &used);
        let mut paragraphs = tables.declarations(&used);
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        for func in self.defined() {
            let printer = BodyPrinter::with_tables(&tables, &self.bodies[func]);
            paragraphs.push(fmt::from_fn(|f| printer.function(f, func)).to_string());
        }
        f.write_str(&paragraphs.join("\n"))
    }
}

impl Module {
    /// One function without the module's tables, so with protocols and signatures written in place.
    pub fn display_function(&self, func: FuncId) -> impl Display {
        display_body(self, func, &self.bodies[func])
    }
}

/// [`Module::display_function`] for a body that has been taken out of the module.
pub fn display_body(module: &Module, func: FuncId, body: &Body) -> impl Display {
    fmt::from_fn(move |f| BodyPrinter::with(module, body, |printer| printer.function(f, func)))
}

/// The entries of a module's tables that its text has to declare.
#[derive(Default)]
struct Used {
    functions: BTreeSet<FuncId>,
    protocols: BTreeSet<ProtocolId>,
    signatures: BTreeSet<SigId>,
    statics: BTreeSet<StaticId>,
}

impl Used {
    fn by(module: &Module) -> Self {
        let mut used = Self::default();
        used.functions.extend(module.defined().chain(module.code.values().copied()));
        used.functions.extend(module.entry);
        for body in module.bodies.values() {
            body.all_insts().for_each(|inst| used.note(body, inst));
        }
        used.functions.retain(|&func| module.decls.is_valid(func));
        used.protocols.extend(used.functions.iter().filter_map(|&f| module.decls[f].coroutine));
        used.protocols.retain(|&id| module.protocols.is_valid(id));
        used.signatures.retain(|&id| module.signatures.is_valid(id));
        used.statics.retain(|&id| module.statics.is_valid(id));
        used
    }

    fn note(&mut self, body: &Body, inst: &Inst) {
        match inst.op {
            Op::Call(func) | Op::TailCall(func) => self.functions.extend([func]),
            Op::Dispatch(id) | Op::TailDispatch(id) => self.signatures.extend([id]),
            Op::Result { protocol, .. } | Op::Delegate(protocol) => {
                self.protocols.extend([protocol]);
            }
            Op::Resume { protocol, known } => {
                self.protocols.insert(protocol);
                self.functions.extend(known);
            }
            _ => {}
        }
        for &arg in inst.args.iter().filter(|arg| arg.index() < body.value_count()) {
            if let ValueKind::Static(id) = body.kind(body.resolve(arg)) {
                self.statics.insert(id);
            }
        }
    }
}

/// What the text calls the entries of a module's tables. Those that it declares are numbered
/// densely, as parsing will number them.
pub(super) struct Tables<'a> {
    module: &'a Module,
    functions: PrimaryMap<FuncId, String>,
    protocols: FxHashMap<ProtocolId, usize>,
    signatures: FxHashMap<SigId, usize>,
    statics: FxHashMap<StaticId, usize>,
}

impl<'a> Tables<'a> {
    fn new(module: &'a Module, used: &Used) -> Self {
        Self {
            module,
            functions: function_names(module),
            protocols: used.protocols.iter().copied().zip(0..).collect(),
            signatures: used.signatures.iter().copied().zip(0..).collect(),
            statics: used.statics.iter().copied().zip(0..).collect(),
        }
    }

    pub fn protocol(&self, id: ProtocolId) -> String {
        match (self.protocols.get(&id), self.module.protocols.get(id)) {
            (Some(number), _) => format!("p{number}"),
            (None, Some(protocol)) => protocol_text(protocol),
            (None, None) => format!("?{id}"),
        }
    }

    pub fn signature(&self, id: SigId) -> String {
        match (self.signatures.get(&id), self.module.signatures.get(id)) {
            (Some(number), _) => format!("sig{number}"),
            (None, Some(signature)) => signature_text(signature),
            (None, None) => format!("?{id}"),
        }
    }

    fn static_address(&self, id: StaticId) -> String {
        if !self.module.statics.is_valid(id) {
            return format!("?{id}");
        }
        label('&', None, self.statics.get(&id).copied().unwrap_or(id.index()))
    }

    pub fn function(&self, func: FuncId) -> String {
        self.functions.get(func).cloned().unwrap_or_else(|| format!("?{func}"))
    }

    fn header(&self, func: FuncId) -> String {
        let decl = &self.module.decls[func];
        let mut text = format!("func {}{}", self.function(func), signature_text(&decl.signature));
        if let Some(protocol) = decl.coroutine {
            text += &format!(" coroutine {}", self.protocol(protocol));
        }
        text + &site_text(decl.site)
    }

    /// Everything but the defined functions, with a paragraph for each table.
    fn declarations(&self, used: &Used) -> Vec<String> {
        let module = self.module;
        let protocols = used.protocols.iter().map(|&id| {
            format!("protocol {} = {}\n", self.protocol(id), protocol_text(&module.protocols[id]))
        });
        let signatures = used.signatures.iter().map(|&id| {
            let signature = signature_text(&module.signatures[id]);
            format!("signature {} = {signature}\n", self.signature(id))
        });
        // All of them, since any constant might be a state word.
        let shapes = module.shapes.iter().enumerate().skip(Shape::predefined().len());
        let shapes =
            shapes.map(|(index, shape)| format!("shape {index} = {}\n", shape_text(shape)));
        let statics = used.statics.iter().map(|&id| {
            format!("static {} = {}\n", self.static_address(id), static_text(&module.statics[id]))
        });
        let code = module.code.iter();
        let code = code.map(|(state, &func)| format!("code {state} = {}\n", self.function(func)));
        let entry = module.entry.map(|func| format!("entry {}\n", self.function(func)));
        let declared = used.functions.iter().filter(|&&func| module.bodies[func].blocks.is_empty());
        vec![
            protocols.chain(signatures).collect(),
            shapes.collect(),
            module
                .descriptors
                .iter()
                .map(|(shape, state)| format!("state {shape} = {}\n", descriptor_text(state)))
                .collect(),
            statics.collect(),
            code.chain(entry).collect(),
            declared.map(|&func| self.header(func) + "\n").collect(),
        ]
    }
}

/// Prints the parts of one body.
pub(crate) struct BodyPrinter<'a> {
    pub(super) tables: &'a Tables<'a>,
    body: &'a Body,
    /// Values are numbered in the order their definitions are printed.
    numbers: FxHashMap<Value, usize>,
}

impl<'a> BodyPrinter<'a> {
    /// Lends `print` the printer that [`display_body`] uses.
    pub fn with<T>(module: &Module, body: &Body, print: impl FnOnce(&BodyPrinter) -> T) -> T {
        print(&BodyPrinter::with_tables(&Tables::new(module, &Used::default()), body))
    }

    fn with_tables(tables: &'a Tables<'a>, body: &'a Body) -> Self {
        let defined =
            body.blocks.values().flat_map(|data| data.defs().chain(data.term.results.clone()));
        let mut numbers = FxHashMap::default();
        for value in defined {
            let next = numbers.len();
            numbers.entry(value).or_insert(next);
        }
        Self { tables, body, numbers }
    }

    fn function(&self, f: &mut Formatter, func: FuncId) -> fmt::Result {
        let header = self.tables.header(func);
        if self.body.blocks.is_empty() {
            return writeln!(f, "{header}");
        }
        writeln!(f, "{header} {{")?;
        for (slot, data) in &self.body.slots {
            let role = if data.holds_frame { " holds_frame" } else { "" };
            writeln!(
                f,
                "    slot {} size {} align {}{role}",
                self.slot(slot),
                data.size,
                data.align
            )?;
        }
        for (var, (ty, _)) in &self.body.vars {
            writeln!(f, "    var {}: {ty}", self.var(var))?;
        }
        for (block, data) in &self.body.blocks {
            let params = parenthesised_unless_empty(self.definitions(&data.params));
            writeln!(f, "{block}{params}{}:", if data.cold { " cold" } else { "" })?;
            data.all().try_for_each(|inst| writeln!(f, "    {}", self.inst(inst)))?;
        }
        writeln!(f, "}}")
    }

    pub fn function_name(&self, func: FuncId) -> String {
        self.tables.function(func)
    }

    pub fn inst(&self, inst: &Inst) -> String {
        let mut text = print_op(inst.op, self).join(" ");
        if !inst.results.is_empty() {
            text = format!("{} = {text}", self.definitions(&inst.results));
        }
        let args = comma_list(inst.args.iter().map(|&arg| self.value(arg)));
        if let (Op::Jump, &[target]) = (inst.op, &inst.targets[..]) {
            text += &format!(" {}{}", self.block(target), parenthesised_unless_empty(args));
        } else {
            if is_call(inst.op) {
                text += &format!("({args})");
            } else if !args.is_empty() {
                text += &format!("{} {args}", if has_comma(inst.op) { "," } else { "" });
            }
            if !inst.targets.is_empty() {
                let targets = inst.targets.iter().map(|&target| self.block(target));
                text += &format!(" [{}]", comma_list(targets));
            }
        }
        inst.inlined_at
            .iter()
            .fold(text + &site_text(inst.site), |text, &site| text + &site_text(site))
    }

    fn definitions(&self, values: &[Value]) -> String {
        comma_list(values.iter().map(|&value| match self.exists(value) {
            true => format!("{}: {}", self.value(value), self.body.ty(value)),
            false => self.value(value),
        }))
    }

    fn exists(&self, value: Value) -> bool {
        value.index() < self.body.value_count()
    }

    pub fn value(&self, value: Value) -> String {
        if !self.exists(value) {
            return format!("?{value}");
        }
        let ty = self.body.ty(value);
        let (text, usual_type) = match self.body.kind(value) {
            ValueKind::Computed => {
                return match self.numbers.get(&value) {
                    Some(&number) => self.label('%', self.body.name(value), number),
                    None => format!("?{value}"),
                };
            }
            ValueKind::Alias(_) => {
                return format!("alias({})", self.value(self.body.resolve(value)));
            }
            ValueKind::Const(0) if ty.is_pointer() => ("null".into(), Type::Ptr),
            ValueKind::Const(bits) if ty.is_float() => float_text(ty, bits),
            ValueKind::Const(n) => (n.to_string(), Type::I64),
            ValueKind::Undef => ("undef".into(), Type::I64),
            ValueKind::Slot(slot) => (self.slot(slot), Type::Ptr),
            ValueKind::Static(id) => (self.tables.static_address(id), Type::Ptr),
            ValueKind::Context => ("context".into(), Type::Ptr),
        };
        if ty == usual_type { text } else { format!("{text}:{ty}") }
    }

    fn block(&self, block: Block) -> String {
        if self.body.blocks.is_valid(block) { block.to_string() } else { format!("?{block}") }
    }

    pub(super) fn slot(&self, slot: Slot) -> String {
        let data = self.body.slots.get(slot);
        data.map_or_else(|| format!("?{slot}"), |data| self.label('$', data.name, slot.index()))
    }

    pub(super) fn var(&self, var: Var) -> String {
        let data = self.body.vars.get(var);
        data.map_or_else(|| format!("?{var}"), |&(_, name)| self.label('#', name, var.index()))
    }

    fn label(&self, sigil: char, name: Option<Name>, number: usize) -> String {
        let name = name.and_then(|name| self.tables.module.names.get(name));
        label(sigil, name.map(String::as_str), number)
    }
}

/// The text of a float, and the type that this text has if none is written.
fn float_text(ty: Type, bits: i64) -> (String, Type) {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    match ty {
        Type::F32 if !single.is_nan() => (format!("{single:?}"), Type::F64),
        Type::F64 if !double.is_nan() => (format!("{double:?}"), Type::F64),
        // Only the bits tell one NaN from another.
        _ => (format!("{:#x}", ty.unsigned(bits)), Type::I64),
    }
}

fn comma_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn parenthesised_unless_empty(text: String) -> String {
    if text.is_empty() { text } else { format!("({text})") }
}

pub(crate) fn type_list(types: impl IntoIterator<Item = impl ToString>) -> String {
    format!("({})", comma_list(types))
}

fn site_text(site: Site) -> String {
    if site == Site::default() { String::new() } else { format!(" @{}", site.0) }
}

fn signature_text(signature: &Signature) -> String {
    let results = match &signature.results[..] {
        [] => String::new(),
        [result] => format!(" -> {result}"),
        results => format!(" -> {}", type_list(results)),
    };
    type_list(&signature.params) + &results + if signature.can_fail { " fails" } else { "" }
}

fn protocol_text(protocol: &Protocol) -> String {
    let mut text = protocol.kind.word().to_string();
    for (word, types) in
        [("sent", &protocol.sent), ("yields", &protocol.yielded), ("returns", &protocol.result)]
    {
        if !types.is_empty() {
            text += &format!(" {word}{}", type_list(types));
        }
    }
    text
}

fn static_text(data: &Static) -> String {
    match data {
        Static::Text(text) => format!("text {text:?}"),
        Static::Bytes(bytes) => format!("bytes {bytes:?}"),
        Static::Object(state) => format!("object {state}"),
        Static::Zeroed(size) => format!("zeroed {size}"),
    }
}

fn descriptor_text(descriptor: &Descriptor) -> String {
    let field = |LiveField { name, ty, offset }: &LiveField| {
        format!("{}: {} at {offset}", quoted_if_needed(name), quoted_if_needed(ty))
    };
    let live = format!("[{}]", descriptor.live.iter().map(field).collect::<Vec<_>>().join(", "));
    descriptor.sites.iter().fold(live, |text, &site| text + &site_text(Site(site)))
}

fn shape_text(shape: &Shape) -> String {
    let mut text = match shape.kind {
        ShapeKind::Record => "record".into(),
        ShapeKind::Text => "text".into(),
        ShapeKind::Buffer => "buffer".into(),
        ShapeKind::List { stride } => format!("list stride {stride}"),
        ShapeKind::Task => "task".into(),
        ShapeKind::Returned => "returned".into(),
        ShapeKind::Ended => "ended".into(),
        ShapeKind::Suspended(state) => {
            format!("suspended returned {} cleanup {}", state.returned, state.cleanup.word())
        }
    };
    text += &format!(" size {}", shape.size);
    if !shape.refs.is_empty() {
        text += &format!(" refs {}", refs_text(&shape.refs));
    }
    text + if shape.may_cycle { " may_cycle" } else { "" }
}

fn refs_text(refs: &[Refs]) -> String {
    let entries = refs.iter().map(|entry| match entry {
        Refs::At(offset) => offset.to_string(),
        Refs::Repeat { offset, count, stride, item } => {
            format!("{offset} repeat {count} stride {stride} {}", refs_text(item))
        }
    });
    format!("[{}]", comma_list(entries))
}
