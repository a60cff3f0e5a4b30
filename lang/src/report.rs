//! Recording errors, and the words that they share.
//!
//! An error in an instance of a generic function also names the call that needed the instance. If
//! the function is the prelude's, the error moves to that call: it is all the user can change.

use std::fmt::Write;

use coroj_parser::{Diagnostic, Label, Span};
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::checker::Checker;
use crate::limits::{MAX_TYPE_DEPTH, MAX_TYPE_SIZE};
use crate::prelude::{is_hidden, is_prelude};
use crate::tree::CoroutineKind;
use crate::types::{Class, Head, IntType, Type};

/// Looking for a similar name reads every name, so only this many errors get a suggestion.
const MAX_SUGGESTIONS: usize = 100;
/// A type is cut short after about this many bytes.
const MAX_SHOWN_TYPE: usize = 200;
/// How many of the calls that led to an instance are shown, besides the outermost.
const MAX_SHOWN_CALLS: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct OriginId(u32);
entity_impl!(OriginId);

/// The call that first needed an instance of a generic function.
pub struct Origin {
    pub call: Span,
    /// The instance, as in `largest<int>`.
    pub name: String,
    /// The origin of the instance that holds the call.
    pub caller: Option<OriginId>,
    /// The length of the chain that ends here.
    pub depth: u32,
}

#[derive(Default)]
pub struct Reports {
    pub origins: PrimaryMap<OriginId, Origin>,
    /// The origin of the body being checked.
    pub origin: Option<OriginId>,
    /// The declaration of a global that this body uses, whose type the top level left open.
    pub vague_global: Option<Span>,
    /// Whether a limit has been passed, after which nothing more is checked or said.
    pub halted: bool,
    /// Grows with every fault that is met, also one that has been reported before.
    pub faults: usize,
    diagnostics: Vec<Diagnostic>,
    /// Several instances of a body can have the same fault.
    seen: FxHashSet<(Span, String)>,
    /// Where each error about a type is in `diagnostics`, by its message.
    about_types: FxHashMap<String, usize>,
}

impl Reports {
    /// The errors so far, in source order.
    pub fn take(&mut self) -> Vec<Diagnostic> {
        self.about_types.clear();
        let mut diagnostics = std::mem::take(&mut self.diagnostics);
        diagnostics.sort_by_key(|diagnostic| (diagnostic.span.file, diagnostic.span.start));
        diagnostics
    }
}

impl Checker {
    pub fn error(&mut self, span: Span, message: impl Into<String>, hint: impl Into<String>) {
        self.report(Diagnostic::new(span, message).with_hint(hint));
    }

    pub fn report(&mut self, mut diagnostic: Diagnostic) {
        // An overflow spoils the answers of unification, so it is the only thing worth saying.
        self.check_type_limits(diagnostic.span);
        if let Some(global) =
            self.reports.vague_global.filter(|_| diagnostic.message.contains("()"))
        {
            diagnostic = diagnostic
                .with_label(
                    global,
                    "the top level leaves this type open, and a function cannot decide it",
                )
                .with_hint("write its type, as in `let xs: List<int> = [];`");
        }
        self.record(diagnostic, false);
    }

    /// Reports an error that is worded well even if the fault is found inside the prelude.
    pub fn error_about_type(&mut self, span: Span, message: String, hint: &str) {
        self.record(Diagnostic::new(span, message).with_hint(hint), true);
    }

    /// Reports that a limit has been passed, and stops the checker.
    pub fn halt(&mut self, span: Span, message: String, hint: &str) {
        self.error_about_type(span, message, hint);
        self.reports.halted = true;
    }

    pub fn check_type_limits(&mut self, span: Span) {
        if self.types.overflowed && !self.reports.halted {
            let message = format!(
                "this needs a type that has more than {MAX_TYPE_SIZE} parts or nests more than \
                 {MAX_TYPE_DEPTH} deep"
            );
            let hint = "use a list or a recursive enum; a generic function or type must not use \
                        itself with ever larger types";
            self.halt(span, message, hint);
        }
    }

    fn record(&mut self, mut diagnostic: Diagnostic, is_about_type: bool) {
        self.reports.faults += 1;
        if self.reports.halted {
            return;
        }
        let origins = &self.reports.origins;
        let chain: Vec<&Origin> =
            std::iter::successors(self.reports.origin, |&origin| origins[origin].caller)
                .map(|origin| &origins[origin])
                .collect();
        let mut calls = &chain[..];
        let by_user = |span: Span| !is_prelude(&self.sources, span.file);
        let in_library = !by_user(diagnostic.span);
        if in_library && let Some(index) = calls.iter().position(|origin| by_user(origin.call)) {
            let Origin { call, name, .. } = calls[index];
            calls = &calls[index + 1..];
            diagnostic.span = *call;
            diagnostic.labels.clear();
            if !is_about_type {
                // The fault itself is in terms of code that the user has never seen.
                let subject = if name.contains("__") { "this".into() } else { format!("`{name}`") };
                diagnostic.message = format!("{subject} does not work on these types");
                diagnostic.hint = Some("convert the receiver or the arguments first".into());
            }
        }
        for (index, origin) in calls.iter().enumerate() {
            if index < MAX_SHOWN_CALLS || index + 1 == calls.len() {
                let message = format!("in `{}`, which is needed here", origin.name);
                diagnostic = diagnostic.with_label(origin.call, message);
            }
        }
        // However many faults one call of the library has, it is one error.
        let identity = if in_library { String::new() } else { diagnostic.message.clone() };
        let Reports { diagnostics, seen, about_types, .. } = &mut self.reports;
        if !seen.insert((diagnostic.span, identity)) {
            return;
        }
        if is_about_type {
            let first = *about_types.entry(diagnostic.message.clone()).or_insert(diagnostics.len());
            if let Some(first) = diagnostics.get_mut(first).filter(|_| in_library) {
                if first.labels.len() < MAX_SHOWN_CALLS && first.span != diagnostic.span {
                    first.labels.push(Label {
                        span: diagnostic.span,
                        message: "it is also needed here".into(),
                    });
                }
                return;
            }
        }
        diagnostics.push(diagnostic);
    }

    /// Runs `work`, which checks another body, with its errors blamed on `origin`.
    pub fn with_origin<R>(
        &mut self,
        origin: Option<OriginId>,
        work: impl FnOnce(&mut Checker) -> R,
    ) -> R {
        let outer = std::mem::replace(&mut self.reports.origin, origin);
        let vague_global = self.reports.vague_global.take();
        let result = work(self);
        self.reports.origin = outer;
        self.reports.vague_global = vague_global;
        result
    }

    /// A hint that names the candidate most like `name`, if one is close.
    pub fn did_you_mean<'a>(
        &self,
        name: &str,
        candidates: impl Iterator<Item = &'a str>,
    ) -> Option<String> {
        if self.reports.diagnostics.len() >= MAX_SUGGESTIONS || name.len() > 100 {
            return None;
        }
        let allowed = (name.chars().count() + 1) / 3;
        let folded = name.to_lowercase();
        candidates
            .filter(|other| {
                *other != name
                    && !is_hidden(other)
                    && other.len().abs_diff(name.len()) <= 2 * allowed
            })
            .map(|other| (strsim::osa_distance(&folded, &other.to_lowercase()), other))
            .filter(|&(distance, _)| distance <= allowed)
            .min()
            .map(|(_, other)| format!("did you mean `{other}`?"))
    }

    /// `ty` as the user would write it.
    pub fn show(&mut self, ty: Type) -> String {
        let mut text = String::new();
        self.write_type(&mut text, ty);
        text
    }

    /// `name<arguments>`, or just `name`.
    pub fn show_applied(&mut self, name: &str, arguments: &[Type]) -> String {
        let mut text = String::new();
        self.write_applied(&mut text, name, arguments);
        text
    }

    fn write_type(&mut self, out: &mut String, ty: Type) {
        let args = self.types.args(ty);
        match self.types.head(ty) {
            _ if out.len() > MAX_SHOWN_TYPE => out.push_str("..."),
            Head::Int(IntType::INT) => out.push_str("int"),
            Head::Int(IntType { bits, signed }) => {
                let _ = write!(out, "{}{bits}", if signed { 'i' } else { 'u' });
            }
            Head::Float(bits) => out.push_str(if bits == 64 { "float" } else { "f32" }),
            Head::Bool => out.push_str("bool"),
            Head::Char => out.push_str("char"),
            Head::Str => out.push_str("str"),
            Head::Tuple => {
                self.write_list(out, "(", &args, if args.len() == 1 { ",)" } else { ")" })
            }
            Head::Array(length) => self.write_list(out, "[", &args, &format!("; {length}]")),
            Head::List => self.write_applied(out, "List", &args),
            Head::Task => self.write_applied(out, "Task", &args),
            Head::Adt(adt) => self.write_applied(out, &self.adt_name(adt), &args),
            Head::Fn => {
                let (params, result) = (&args[..args.len() - 1], args[args.len() - 1]);
                self.write_list(out, "fn(", params, ")");
                if !self.is_unit(result) {
                    self.write_list(out, " -> ", &[result], "");
                }
            }
            Head::Coroutine(CoroutineKind::Future) => self.write_applied(out, "Future", &args[2..]),
            Head::Coroutine(kind) => {
                let defaults = args[1..].iter().rev().take_while(|&&arg| self.is_unit(arg)).count();
                let name = if kind == CoroutineKind::Gen { "Gen" } else { "Stream" };
                self.write_applied(out, name, &args[..args.len() - defaults]);
            }
            Head::Var(_) | Head::Param(_) | Head::Error => {
                out.push_str(match self.types.class(ty) {
                    Some(Class::Integer) => "int",
                    Some(Class::Float) => "float",
                    _ => "_",
                })
            }
        }
    }

    pub fn is_unit(&mut self, ty: Type) -> bool {
        self.types.head(ty) == Head::Tuple && self.types.args(ty).is_empty()
    }

    fn write_applied(&mut self, out: &mut String, name: &str, args: &[Type]) {
        out.push_str(name);
        if !args.is_empty() {
            self.write_list(out, "<", args, ">");
        }
    }

    fn write_list(&mut self, out: &mut String, open: &str, types: &[Type], close: &str) {
        out.push_str(open);
        for (index, &ty) in types.iter().enumerate() {
            out.push_str(if index > 0 { ", " } else { "" });
            let is_last = out.len() > MAX_SHOWN_TYPE;
            self.write_type(out, ty);
            if is_last {
                break;
            }
        }
        out.push_str(close);
    }
}

/// "1 field", "2 fields".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of `names`, quoted and joined by commas.
pub fn quoted_list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let quote = |(index, name)| if index < SHOWN { format!("`{name}`") } else { "...".into() };
    let names: Vec<String> = names.into_iter().take(SHOWN + 1).enumerate().map(quote).collect();
    names.join(", ")
}

/// What to write for a name that another language has.
pub fn foreign_name_hint(name: &str) -> Option<String> {
    let ours = match name {
        "String" | "string" => "str",
        "Vec" | "VecDeque" | "list" => "List",
        "HashMap" | "BTreeMap" | "dict" => "Map",
        "usize" | "isize" | "i128" | "u128" => "int",
        "double" => "float",
        "Iterator" | "Range" => "Gen",
        "Box" | "Rc" => return Some("leave it out: types may be recursive as they are".into()),
        "println" => "print",
        "eprintln" => "eprint",
        "null" | "nil" => "None",
        "True" => "true",
        "False" => "false",
        "length" | "size" => "len",
        "append" => "push",
        "into_iter" => "iter",
        "parse" => return Some("write `parse_int()` or `parse_float()`".into()),
        "flatten" => "flat_map(|items| items)",
        "unreachable" | "todo" => "panic(\"reason\")",
        "push_str" => "text += more",
        "entry" => "map[key] = map.get(key).unwrap_or(default)",
        "clone" | "cloned" | "copied" | "to_owned" | "as_str" | "as_ref" => {
            return Some(
                "leave it out: assignment copies a plain value and shares any other".into(),
            );
        }
        _ => return None,
    };
    Some(format!("write `{ours}`"))
}
