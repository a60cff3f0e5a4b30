//! Declarations, and the scopes that hold their names.

use std::sync::Arc;

use coroj_parser::ast::{self, Block, Fields, Ident, ItemId, ItemKind, List, Name, StmtKind};
use coroj_parser::{Diagnostic, Span, ids};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use crate::checker::Checker;
use crate::prelude::is_hidden;
use crate::signatures::{Signature, VariantDef};
use crate::types::{Head, Type};

ids! {
    ScopeId "scope",
    /// A function or a constant.
    DefId "def",
    /// A struct or an enum.
    AdtId "adt",
    ImplId "impl",
}

impl ScopeId {
    pub const PRELUDE: ScopeId = ScopeId(0);
}

/// The items of a file, or of a block that has some.
pub struct Scope {
    pub parent: Option<ScopeId>,
    /// The scope of the whole file.
    pub file: ScopeId,
    /// What the main file writes before the name of an item: `shapes::`, or nothing.
    pub prefix: String,
    pub values: FxHashMap<Name, Value>,
    pub types: FxHashMap<Name, AdtId>,
    pub modules: FxHashMap<Name, ScopeId>,
}

/// An item that an expression can name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Def(DefId),
    /// A variant, or a struct that has no named fields.
    Variant(AdtId, u32),
}

pub struct Def {
    pub name: Ident,
    pub kind: DefKind,
    pub scope: ScopeId,
    pub owner: Option<ImplId>,
    pub signature: Option<Arc<Signature>>,
    pub has_instance: bool,
}

#[derive(Clone)]
pub enum DefKind {
    Function(ast::Function),
    Const(ast::Const),
}

pub struct Adt {
    pub name: Ident,
    pub generics: List<Ident>,
    pub scope: ScopeId,
    pub is_enum: bool,
    /// As written. A struct has one, with the struct's name.
    pub declared: List<ast::Variant>,
    pub variant_positions: FxHashMap<Name, u32>,
    pub variants: Option<Arc<[VariantDef]>>,
}

pub struct Impl {
    pub generics: List<Ident>,
    /// In terms of the generic parameters.
    pub target: Type,
}

pub struct Items {
    pub scopes: PrimaryMap<ScopeId, Scope>,
    pub defs: PrimaryMap<DefId, Def>,
    pub adts: PrimaryMap<AdtId, Adt>,
    pub impls: PrimaryMap<ImplId, Impl>,
    /// What the user's `impl`s add, by the head of their type.
    pub members: FxHashMap<(Head, Name), Vec<DefId>>,
    /// A block's items are declared once, however many instances its function has.
    block_scopes: FxHashMap<ast::ExprId, ScopeId>,
}

impl Items {
    pub fn new() -> Items {
        let mut items = Items {
            scopes: PrimaryMap::new(),
            defs: PrimaryMap::new(),
            adts: PrimaryMap::new(),
            impls: PrimaryMap::new(),
            members: FxHashMap::default(),
            block_scopes: FxHashMap::default(),
        };
        items.new_file_scope(String::new());
        items
    }

    pub fn new_file_scope(&mut self, prefix: String) -> ScopeId {
        self.new_scope(None, self.scopes.next_key(), prefix)
    }

    fn new_scope(&mut self, parent: Option<ScopeId>, file: ScopeId, prefix: String) -> ScopeId {
        self.scopes.push(Scope {
            parent,
            file,
            prefix,
            values: FxHashMap::default(),
            types: FxHashMap::default(),
            modules: FxHashMap::default(),
        })
    }

    /// `scope` and those around it, innermost first.
    pub fn enclosing(&self, scope: ScopeId) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(&self.scopes[scope]), |scope| Some(&self.scopes[scope.parent?]))
    }

    pub fn in_prelude(&self, scope: ScopeId) -> bool {
        self.scopes[scope].file == ScopeId::PRELUDE
    }

    pub fn value(&self, scope: ScopeId, name: Name) -> Option<Value> {
        self.enclosing(scope).find_map(|scope| scope.values.get(&name).copied())
    }

    pub fn adt(&self, scope: ScopeId, name: Name) -> Option<AdtId> {
        self.enclosing(scope).find_map(|scope| scope.types.get(&name).copied())
    }

    pub fn module(&self, scope: ScopeId, name: Name) -> Option<ScopeId> {
        self.enclosing(scope).find_map(|scope| scope.modules.get(&name).copied())
    }
}

impl Checker {
    /// Declares and validates the items of some blocks, which may refer to each other.
    pub fn declare<'a>(&mut self, blocks: impl Iterator<Item = (ScopeId, &'a Block)>) {
        let items: Vec<(ScopeId, ItemId)> = blocks
            .flat_map(|(scope, block)| items_of(block).map(move |item| (scope, item)))
            .collect();
        let (first_def, first_adt) = (self.items.defs.len(), self.items.adts.len());
        for &(scope, item) in &items {
            self.declare_name(scope, item);
        }
        for &(scope, item) in &items {
            if let ItemKind::Impl(block) = self.ast[item].kind.clone() {
                self.declare_members(scope, &block);
            }
        }
        for adt in (first_adt..self.items.adts.len()).map(|index| AdtId(index as u32)) {
            self.variants(adt);
        }
        for def in (first_def..self.items.defs.len()).map(|index| DefId(index as u32)) {
            if self.items.defs[def].scope != ScopeId::PRELUDE {
                self.require_definition(def);
            }
        }
    }

    /// The scope in which to check the block `id`, which stands in `parent`.
    pub fn block_scope(&mut self, id: ast::ExprId, block: &Block, parent: ScopeId) -> ScopeId {
        if items_of(block).next().is_none() {
            return parent;
        }
        if let Some(&scope) = self.items.block_scopes.get(&id) {
            return scope;
        }
        let Scope { file, prefix, .. } = &self.items.scopes[parent];
        let scope = self.items.new_scope(Some(parent), *file, prefix.clone());
        self.items.block_scopes.insert(id, scope);
        self.with_origin(None, |checker| checker.declare([(scope, block)].into_iter()));
        scope
    }

    pub fn declare_name(&mut self, scope: ScopeId, item: ItemId) {
        match self.ast[item].kind.clone() {
            ItemKind::Struct(ast::Struct { name, generics, fields }) => {
                let is_value = !matches!(fields, Fields::Named(_));
                let variants = Arc::new([ast::Variant { name, fields }]);
                if let Some(adt) = self.declare_adt(scope, name, generics, variants, false)
                    && is_value
                {
                    self.declare_value(scope, name, Value::Variant(adt, 0));
                }
            }
            ItemKind::Enum(ast::Enum { name, generics, variants }) => {
                self.declare_adt(scope, name, generics, variants, true);
            }
            _ => {
                if let Some(def) = self.new_def(scope, item, None) {
                    self.declare_value(scope, self.items.defs[def].name, Value::Def(def));
                }
            }
        }
    }

    fn declare_value(&mut self, scope: ScopeId, name: Ident, value: Value) {
        let first = match *self.items.scopes[scope].values.entry(name.name).or_insert(value) {
            first if first == value => return,
            Value::Def(def) => self.items.defs[def].name,
            Value::Variant(adt, _) => self.items.adts[adt].name,
        };
        self.defined_twice(name, first.span);
    }

    /// Returns the struct or enum unless its name is taken.
    fn declare_adt(
        &mut self,
        scope: ScopeId,
        name: Ident,
        generics: List<Ident>,
        declared: List<ast::Variant>,
        is_enum: bool,
    ) -> Option<AdtId> {
        self.positions(generics.iter().copied());
        let variant_positions = self.positions(declared.iter().map(|variant| variant.name));
        let adt = self.items.adts.push(Adt {
            name,
            generics,
            scope,
            is_enum,
            declared,
            variant_positions,
            variants: None,
        });
        let first = *self.items.scopes[scope].types.entry(name.name).or_insert(adt);
        if first != adt {
            self.defined_twice(name, self.items.adts[first].name.span);
        }
        (first == adt).then_some(adt)
    }

    /// Records `item` if it is a function or a constant.
    pub fn new_def(
        &mut self,
        scope: ScopeId,
        item: ItemId,
        owner: Option<ImplId>,
    ) -> Option<DefId> {
        let (name, kind) = match &self.ast[item].kind {
            ItemKind::Function(function) => (function.name, DefKind::Function(function.clone())),
            ItemKind::Const(constant) => (constant.name, DefKind::Const(*constant)),
            _ => return None,
        };
        Some(self.items.defs.push(Def {
            name,
            kind,
            scope,
            owner,
            signature: None,
            has_instance: false,
        }))
    }

    /// Where each of `names` first comes. A name that comes again is an error.
    pub fn positions(&mut self, names: impl Iterator<Item = Ident>) -> FxHashMap<Name, u32> {
        let names: Vec<Ident> = names.collect();
        let mut positions = FxHashMap::default();
        for (position, &name) in (0..).zip(&names) {
            let first = *positions.entry(name.name).or_insert(position);
            if first != position {
                self.defined_twice(name, names[first as usize].span);
            }
        }
        positions
    }

    pub fn defined_twice(&mut self, name: Ident, first: Span) {
        let message = format!("`{}` is defined twice", &self.ast[name.name]);
        let diagnostic =
            Diagnostic::new(name.span, message).with_label(first, "it is first defined here");
        self.report(diagnostic.with_hint("rename or remove one of them"));
    }

    /// Whether code in `scope` may use `name` for something that the prelude declares.
    pub fn may_name(&self, scope: ScopeId, name: Name) -> bool {
        self.items.in_prelude(scope) || !is_hidden(&self.ast[name])
    }

    pub fn adt_name(&self, adt: AdtId) -> String {
        let Adt { name, scope, .. } = &self.items.adts[adt];
        format!("{}{}", self.items.scopes[*scope].prefix, &self.ast[name.name])
    }

    /// A variant as a pattern or an expression names it: `Point`, `Tree::Leaf`, `Some`.
    pub fn variant_name(&self, adt: AdtId, variant: u32) -> String {
        let definition = &self.items.adts[adt];
        let name = &self.ast[definition.declared[variant as usize].name.name];
        match (definition.is_enum, definition.scope) {
            (false, _) => self.adt_name(adt),
            (true, ScopeId::PRELUDE) => name.into(),
            (true, _) => format!("{}::{name}", self.adt_name(adt)),
        }
    }
}

fn items_of(block: &Block) -> impl Iterator<Item = ItemId> {
    block.stmts.iter().filter_map(|stmt| match stmt.kind {
        StmtKind::Item(item) => Some(item),
        _ => None,
    })
}
