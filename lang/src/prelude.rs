//! The library's source, and the parsing of just those items that a program reaches.
//!
//! Files are outlined in turn until a name is found, so a script that only prints reads one.

use coroj_parser::ast::{ItemId, ItemKind, Name};
use coroj_parser::{FileId, OutlineKind, Sources, Span};
use rustc_hash::FxHashMap;

use crate::checker::Checker;
use crate::items::{AdtId, DefId, ImplId, ScopeId, Value};
use crate::types::Head;

/// No file that a user can name is in this folder.
const FOLDER: &str = "<prelude>/";

macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../prelude/", $name)))),*]
    };
}

/// Those that a short script is likeliest to need come first.
const FILES: &[(&str, &str)] = files![
    "core.coro",
    "text.coro",
    "gen.coro",
    "list.coro",
    "number.coro",
    "map.coro",
    "task.coro"
];

/// Whether `file` is part of the prelude.
pub fn is_prelude(sources: &Sources, file: FileId) -> bool {
    sources.name(file).starts_with(FOLDER)
}

/// Whether a name declared in the prelude is for the prelude alone.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with("__")
}

/// The types that an `impl` of `__Integer<T>`, `__Float<T>`, `__Number<T>` or `__Array<T>` is for.
#[derive(Clone, Copy)]
pub enum Family {
    Integer,
    Float,
    Number,
    Array,
}

impl Family {
    pub fn named(name: &str) -> Option<Family> {
        match name {
            "__Integer" => Some(Family::Integer),
            "__Float" => Some(Family::Float),
            "__Number" => Some(Family::Number),
            "__Array" => Some(Family::Array),
            _ => None,
        }
    }

    fn includes(self, head: Head) -> bool {
        match self {
            Family::Integer => matches!(head, Head::Int(_)),
            Family::Float => matches!(head, Head::Float(_)),
            Family::Number => head.is_number(),
            Family::Array => matches!(head, Head::Array(_)),
        }
    }
}

#[derive(Clone, Copy)]
struct Member {
    /// The first token of the type of its `impl`.
    target: &'static str,
    header: Span,
    span: Span,
}

#[derive(Default)]
pub struct Prelude {
    outlined_files: usize,
    /// The items that have not been parsed yet.
    unparsed: FxHashMap<&'static str, Span>,
    members: FxHashMap<&'static str, Vec<Member>>,
    impls: FxHashMap<Span, ImplId>,
    member_defs: FxHashMap<Span, DefId>,
}

impl Checker {
    /// The prelude's function, constant or variant called `name`.
    pub fn prelude_value(&mut self, name: Name) -> Option<Value> {
        let (owner, variant) = match &self.ast[name] {
            "None" => ("Option", 0),
            "Some" => ("Option", 1),
            "Ok" => ("Result", 0),
            "Err" => ("Result", 1),
            _ => {
                self.declare_from_prelude(name);
                return self.items.scopes[ScopeId::PRELUDE].values.get(&name).copied();
            }
        };
        let owner = self.ast.intern(owner);
        Some(Value::Variant(self.prelude_adt(owner)?, variant))
    }

    pub fn prelude_adt(&mut self, name: Name) -> Option<AdtId> {
        self.declare_from_prelude(name);
        self.items.scopes[ScopeId::PRELUDE].types.get(&name).copied()
    }

    /// The name of the prelude's struct or enum that `head` stands for.
    pub fn prelude_name(&self, head: Head) -> Option<&str> {
        let Head::Adt(adt) = head else { return None };
        let adt = &self.items.adts[adt];
        (adt.scope == ScopeId::PRELUDE).then(|| &self.ast[adt.name.name])
    }

    /// The prelude's methods and associated items called `name` that could be for `head`.
    pub fn prelude_members(&mut self, head: Head, name: Name) -> Vec<DefId> {
        self.outline_prelude();
        let members = self.prelude.members.get(&self.ast[name]).into_iter().flatten();
        let members: Vec<Member> =
            members.filter(|member| self.is_for(member, head)).copied().collect();
        members.into_iter().filter_map(|member| self.member_def(member)).collect()
    }

    /// The names of the prelude's members for `head`. The prelude must be outlined.
    pub fn prelude_member_names(&self, head: Head) -> impl Iterator<Item = &str> {
        let members = self.prelude.members.iter();
        members
            .filter(move |(_, members)| members.iter().any(|member| self.is_for(member, head)))
            .map(|(&name, _)| name)
    }

    /// The names of the items that have been outlined but not yet declared.
    pub fn unparsed_prelude_names(&self) -> impl Iterator<Item = &str> {
        self.prelude.unparsed.keys().copied()
    }

    fn is_for(&self, member: &Member, head: Head) -> bool {
        match member.target {
            "T" => true,
            "(" => head == Head::Tuple,
            "[" => matches!(head, Head::Array(_)),
            name => {
                Head::builtin(name) == Some(head)
                    || self.prelude_name(head) == Some(name)
                    || Family::named(name).is_some_and(|family| family.includes(head))
            }
        }
    }

    fn member_def(&mut self, member: Member) -> Option<DefId> {
        if let Some(&def) = self.prelude.member_defs.get(&member.span) {
            return Some(def);
        }
        let owner = match self.prelude.impls.get(&member.header) {
            Some(&owner) => owner,
            None => {
                let header = self.parse_prelude_item(member.header)?;
                let ItemKind::Impl(header) = self.ast[header].kind.clone() else {
                    return None;
                };
                let owner = self.new_impl(ScopeId::PRELUDE, &header);
                self.prelude.impls.insert(member.header, owner);
                owner
            }
        };
        let item = self.parse_prelude_item(member.span)?;
        let def = self.new_def(ScopeId::PRELUDE, item, Some(owner))?;
        self.prelude.member_defs.insert(member.span, def);
        Some(def)
    }

    fn declare_from_prelude(&mut self, name: Name) {
        let scope = &self.items.scopes[ScopeId::PRELUDE];
        if scope.values.contains_key(&name) || scope.types.contains_key(&name) {
            return;
        }
        while !self.prelude.unparsed.contains_key(&self.ast[name]) && self.outline_next_file() {}
        if let Some(span) = self.prelude.unparsed.remove(&self.ast[name])
            && let Some(item) = self.parse_prelude_item(span)
        {
            self.declare_name(ScopeId::PRELUDE, item);
        }
    }

    fn parse_prelude_item(&mut self, span: Span) -> Option<ItemId> {
        coroj_parser::parse_item(&mut self.ast, &self.sources, span)
            .map_err(|errors| errors.into_iter().for_each(|error| self.report(error)))
            .ok()
    }

    pub fn outline_prelude(&mut self) {
        while self.outline_next_file() {}
    }

    fn outline_next_file(&mut self) -> bool {
        let prelude = &mut self.prelude;
        let Some(&(name, text)) = FILES.get(prelude.outlined_files) else {
            return false;
        };
        prelude.outlined_files += 1;
        let file = self.sources.add(format!("{FOLDER}{name}"), text);
        for item in coroj_parser::outline(file, text) {
            if item.kind != OutlineKind::Impl {
                prelude.unparsed.insert(item.name, item.span);
            }
            for member in item.members {
                prelude.members.entry(member.name).or_default().push(Member {
                    target: item.name,
                    header: item.span,
                    span: member.span,
                });
            }
        }
        true
    }
}
