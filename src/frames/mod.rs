//! The report on coroutine frames: what each holds in each state, and where its instances live.

mod creations;
mod layout;
mod svg;
mod text;

use std::collections::BTreeMap;
use std::fmt;

use coroj_ir::{FuncId, Module, Site};
use coroj_lang::{Sources, tree};
use coroj_lower::{Lowered, Lowering, Options, Position};
use coroj_opt::elide::Creation;

use crate::pipeline::type_check;
use crate::{CompileError, Source};

/// Every coroutine that a program's author wrote, in source order. `Display` draws them as text.
#[derive(Clone, Debug)]
pub struct Report {
    pub frames: Vec<Frame>,
}

/// One coroutine, or one instance of a generic one.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
pub struct Frame {
    pub name: String,
    pub location: Location,
    /// Every byte of a heap frame.
    pub size: u32,
    /// The header and the most that any one state needs, rounded as the heap rounds.
    pub lower_bound: u32,
    #[cfg_attr(feature = "json", serde(serialize_with = "serialize_lowering"))]
    pub lowering: Lowering,
    pub states: Vec<State>,
    /// In order of offset.
    pub fields: Vec<Field>,
    /// Empty if nothing that the top level can reach makes it.
    pub created: Vec<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
pub struct State {
    pub kind: StateKind,
    /// `None` in the library's code.
    pub location: Option<Location>,
    /// The values that it needs and does not store.
    pub recomputed: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum StateKind {
    Start,
    Yield,
    /// Its task waits.
    Await,
    /// In an `await` or `yield from` of a child that has its own frame.
    Delegate,
    /// Being destroyed, and waiting for something that it held to be destroyed first.
    Cleanup,
    Returned,
}

/// Some bytes, and what they hold in some states.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
pub struct Field {
    pub name: String,
    pub kind: FieldKind,
    pub offset: u32,
    pub size: u32,
    /// Indexes into [`Frame::states`], in order.
    pub states: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "json", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum FieldKind {
    /// The count and the state, or the links of a delegating frame.
    Header,
    Value,
    /// A value of which the frame owns a count.
    Reference,
    Array,
    /// The elided frame of another coroutine.
    Frame,
    Result,
}

/// A place that makes a coroutine, and what became of it. A place that was inlined into several
/// callers appears once for each different fate.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
pub struct Origin {
    /// `None` for a call through a function value.
    pub location: Option<Location>,
    pub fate: Fate,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "json", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum Fate {
    /// It has no frame.
    Fused,
    /// Its frame is on its maker's stack, or in its maker's frame.
    Elided,
    /// It starts on the native stack.
    HeapIfSuspended,
    Heap,
    /// The optimiser showed that the place never runs.
    Removed,
}

/// Reports on the frames that [`crate::compile`] makes with these options.
///
/// ```
/// use coroj::frames::{Fate, report};
///
/// let text = "fn upto(n: int) yields int { for i in 0..n { yield i; } }  print(upto(9).sum());";
/// let report = report(&coroj::Source::new("upto.coro", text), &coroj::Options::default())?;
/// assert_eq!(report.frames[0].size, 24);
/// assert_eq!(report.frames[0].created[0].fate, Fate::Fused);
/// # Ok::<(), coroj::CompileError>(())
/// ```
pub fn report(source: &Source, options: &Options) -> Result<Report, CompileError> {
    let (sources, tree) = type_check(source)?;
    let real = Build::new(&sources, &tree, false, options);
    let mut frames = BTreeMap::new();
    layout::add_frames(&real, &mut frames);
    // Keeping more code alive changes what is inlined and fused, so it gets a build of its own.
    if tree.functions.keys().any(|id| real.is_reported(id) && !frames.contains_key(&id)) {
        layout::add_frames(&Build::new(&sources, &tree, true, options), &mut frames);
    }
    for (id, origin) in creations::origins(&real) {
        frames.get_mut(&id).expect("every coroutine has been laid out").created.push(origin);
    }
    let mut frames = Vec::from_iter(frames.into_values());
    frames.sort_by_cached_key(|frame| (frame.location.file != source.name, frame.location.clone()));
    Ok(Report { frames })
}

impl Report {
    /// An array with an object for each frame.
    #[cfg(feature = "json")]
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.frames).expect("it is plain data") + "\n"
    }
}

impl Frame {
    /// For each state, what it holds in order of offset.
    pub fn fields_by_state(&self) -> Vec<Vec<&Field>> {
        let mut rows = vec![Vec::new(); self.states.len()];
        for field in &self.fields {
            field.states.iter().for_each(|&state| rows[state].push(field));
        }
        rows
    }
}

/// A program, optimised and ready to be split.
struct Build<'a> {
    sources: &'a Sources,
    tree: &'a tree::Program,
    options: Options,
    module: Module,
    positions: Vec<Option<Position>>,
    /// The places that made a coroutine before optimisation.
    written: Vec<(Site, FuncId)>,
    left: Vec<Creation>,
}

impl<'a> Build<'a> {
    fn new(sources: &'a Sources, tree: &'a tree::Program, all: bool, options: &Options) -> Self {
        let Lowered { mut module, positions, coroutines, .. } =
            coroj_lower::lower_program(tree, all);
        let written = creations::in_module(&module).collect();
        let left = coroj_lower::optimize(&mut module, &coroutines, options);
        Self { sources, tree, options: *options, module, positions, written, left }
    }

    fn is_reported(&self, id: tree::FuncId) -> bool {
        let function = &self.tree.functions[id];
        function.user && function.is_coroutine && id != self.tree.entry
    }

    /// The coroutine that `func` was lowered or copied from, if it is one to report.
    fn source_of(&self, func: FuncId) -> Option<tree::FuncId> {
        let decl = &self.module.decls[func];
        let id = self.positions[decl.site.0 as usize]?.function;
        (decl.coroutine.is_some() && self.is_reported(id)).then_some(id)
    }

    fn locate(&self, site: Site) -> Option<Location> {
        let span = self.positions[site.0 as usize]?.span;
        let at = self.sources.location(span);
        let file = self.sources.name(span.file).to_owned();
        Some(Location { file, line: at.line, column: at.column })
    }
}

fn lowering_name(lowering: Lowering) -> &'static str {
    match lowering {
        Lowering::Switch => "switch",
        Lowering::Continuation => "continuation",
        Lowering::Once => "once",
    }
}

#[cfg(feature = "json")]
fn serialize_lowering<S: serde::Serializer>(lowering: &Lowering, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(lowering_name(*lowering))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
