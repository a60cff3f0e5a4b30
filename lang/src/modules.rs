//! Reading and parsing the files of a program.

use std::path::Path;

use coroj_parser::ast::{Block, Ident, ItemKind, Name, StmtKind};
use coroj_parser::{FileId, Span};
use rustc_hash::FxHashMap;

use crate::Loader;
use crate::checker::Checker;
use crate::items::ScopeId;
use crate::limits::with_stack;

pub struct Module {
    pub file: FileId,
    pub scope: ScopeId,
    pub block: Block,
    /// Where the file could not be parsed, or uses one that could not be read.
    pub faults: Vec<Span>,
}

struct ModuleLoader<'a, 'load> {
    checker: &'a mut Checker,
    load: &'a mut Loader<'load>,
    /// A used file is beside its user, so all are in one folder and a name identifies a file.
    scopes: FxHashMap<Name, ScopeId>,
    modules: Vec<Module>,
}

impl Checker {
    /// Every file that `main` needs, each after those it uses (cycles aside), and `main` last.
    pub fn load_modules(&mut self, main: FileId, load: &mut Loader<'_>) -> Vec<Module> {
        let scope = self.items.new_file_scope(String::new());
        let mut scopes = FxHashMap::default();
        let file_name = Path::new(self.sources.name(main)).file_name();
        if let Some(stem) = file_name.and_then(|name| name.to_str()?.strip_suffix(".coro")) {
            scopes.insert(self.ast.intern(stem), scope);
        }
        let mut loader = ModuleLoader { checker: self, load, scopes, modules: Vec::new() };
        loader.parse(main, scope);
        loader.modules
    }
}

impl ModuleLoader<'_, '_> {
    fn parse(&mut self, file: FileId, scope: ScopeId) -> Block {
        let checker = &mut *self.checker;
        let first_item = checker.ast.items.len();
        let parsed = coroj_parser::parse(&mut checker.ast, &checker.sources, file);
        let mut faults: Vec<Span> = parsed.diagnostics.iter().map(|error| error.span).collect();
        for diagnostic in parsed.diagnostics {
            checker.report(diagnostic);
        }
        // A `use` inside a block also counts for the whole file.
        let uses: Vec<Ident> = checker.ast.items.values().as_slice()[first_item..]
            .iter()
            .filter_map(|item| match item.kind {
                ItemKind::Use(name) => Some(name),
                _ => None,
            })
            .collect();
        for name in uses {
            match with_stack(|| self.module(name)) {
                Some(used) => _ = self.checker.items.scopes[scope].modules.insert(name.name, used),
                None => faults.push(name.span),
            }
        }
        self.modules.push(Module { file, scope, block: parsed.block.clone(), faults });
        parsed.block
    }

    /// The scope of the file that `use name;` means, unless it cannot be read.
    fn module(&mut self, name: Ident) -> Option<ScopeId> {
        if let Some(&scope) = self.scopes.get(&name.name) {
            return Some(scope);
        }
        let stem = &self.checker.ast[name.name];
        let user = Path::new(self.checker.sources.name(name.span.file));
        let path = user.with_file_name(format!("{stem}.coro"));
        let text = match (self.load)(&path) {
            Ok(text) => text,
            Err(error) => {
                let message = format!("cannot read `{}`: {error}", path.display());
                let hint = "`use name;` loads `name.coro` from the folder of this file";
                self.checker.error(name.span, message, hint);
                return None;
            }
        };
        let scope = self.checker.items.new_file_scope(format!("{stem}::"));
        self.scopes.insert(name.name, scope);
        let file = self.checker.sources.add(path.display().to_string(), text);
        let block = self.parse(file, scope);
        self.forbid_statements(&block);
        Some(scope)
    }

    fn forbid_statements(&mut self, block: &Block) {
        let statements = block.stmts.iter().filter_map(|stmt| match stmt.kind {
            StmtKind::Item(_) | StmtKind::Let { .. } => None,
            StmtKind::Expr { .. } | StmtKind::Defer(_) => Some(stmt.span),
        });
        let tail: Option<Span> = block.tail.map(|tail| self.checker.ast[tail].span);
        for span in statements.chain(tail) {
            self.checker.error(
                span,
                "the top level of a used file holds only items and `let`s",
                "move this into a function, and call that from the main file",
            );
        }
    }
}
