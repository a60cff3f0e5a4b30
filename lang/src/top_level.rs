//! The entry function, the variables that it shares with other functions, and `main`.
//!
//! The top level is checked before any function, because it alone decides the types of its
//! variables. Which of them are globals, and whether anything calls `main`, is only known after
//! the last function, so the entry function is corrected then.

use coroj_parser::ast::{Ident, Name};
use coroj_parser::{Diagnostic, Span};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use crate::body::Body;
use crate::checker::Checker;
use crate::items::{DefId, DefKind, ScopeId, Value};
use crate::modules::Module;
use crate::tree::{ExprKind, FuncId, Function, Global, GlobalId, LocalId, PatKind, Stmt, Var};
use crate::types::Type;

/// A variable declared directly at the top level of a file.
#[derive(Clone, Copy)]
pub struct TopVariable {
    pub declared_at: Span,
    pub ty: Type,
    pub mutable: bool,
    /// In the entry function.
    pub local: LocalId,
    pub redeclared_at: Option<Span>,
    /// Whether the top level left a part of the type open, which then became `()`.
    pub is_vague: bool,
}

#[derive(Default)]
pub struct TopLevel {
    /// The latest declaration of each name in each file.
    pub variables: FxHashMap<(ScopeId, Name), TopVariable>,
    pub globals: PrimaryMap<GlobalId, Global>,
    global_ids: FxHashMap<LocalId, GlobalId>,
    /// The main file's `main`, until something in that file is found to use it.
    pub uncalled_main: Option<DefId>,
    /// Whether the last statement of the entry function is a call of `main`.
    ends_in_main: bool,
}

impl Checker {
    pub fn check_top_level(&mut self, modules: &[Module]) -> FuncId {
        let scope = modules.last().expect("there is a main file").scope;
        let main = match self.items.value(scope, self.ast.intern("main")) {
            Some(Value::Def(def)) if matches!(self.items.defs[def].kind, DefKind::Function(_)) => {
                Some(def)
            }
            _ => None,
        };
        self.top_level.uncalled_main = main;
        let runnable = main.filter(|&main| self.can_run_as_main(main));
        self.top_level.ends_in_main = runnable.is_some();
        let entry = Body::of_top_level(self, modules, runnable).finish();
        self.instances.functions.push(Some(entry))
    }

    fn can_run_as_main(&self, main: DefId) -> bool {
        matches!(&self.items.defs[main].kind, DefKind::Function(function)
            if function.params.is_empty() && function.generics.is_empty() && function.yields.is_none())
    }

    /// The global that holds `variable`, which a function uses as `name`.
    pub fn global(&mut self, name: Ident, variable: TopVariable) -> GlobalId {
        let text = self.ast[name.name].to_owned();
        if let Some(again) = variable.redeclared_at {
            let message =
                format!("this function uses `{text}`, which the top level declares more than once");
            let diagnostic =
                Diagnostic::new(name.span, message).with_label(again, "it is declared again here");
            self.report(diagnostic.with_hint(
                "rename one of them, or declare it once with `let mut` and assign to it",
            ));
        }
        if variable.is_vague {
            self.reports.vague_global = Some(variable.declared_at);
        }
        if let Some(&global) = self.top_level.global_ids.get(&variable.local) {
            return global;
        }
        let ty = self.export(variable.ty, variable.declared_at);
        let global =
            self.top_level.globals.push(Global { name: text, ty, mutable: variable.mutable });
        self.top_level.global_ids.insert(variable.local, global);
        global
    }

    /// Reports a `main` that nothing calls and that cannot run by itself.
    pub fn check_main(&mut self) {
        let TopLevel { uncalled_main, ends_in_main, .. } = self.top_level;
        if let (Some(main), false) = (uncalled_main, ends_in_main) {
            self.error(
                self.items.defs[main].name.span,
                "`main` cannot run by itself if it has parameters or yields",
                "declare it as `fn main()` or `async fn main()`; `args()` gives the program's arguments",
            );
        }
    }

    /// Corrects the entry function of a program that has no errors.
    pub fn complete_top_level(&mut self, entry: FuncId) {
        let TopLevel { uncalled_main, ends_in_main, .. } = self.top_level;
        let function = self.checked_function(entry);
        if let ExprKind::Block { stmts, .. } = &mut function.exprs[function.body].kind
            && ends_in_main
            && uncalled_main.is_none()
        {
            stmts.pop();
        }
        let globals = self.top_level.global_ids.clone();
        for (&local, &global) in &globals {
            // In the tree, a variable declared without a value counts as mutable.
            self.top_level.globals[global].mutable =
                self.checked_function(entry).locals[local].mutable;
        }
        let mut pending = vec![(entry, globals)];
        while let Some((id, globals)) = pending.pop() {
            for (closure, captured) in use_globals(self.checked_function(id), &globals) {
                let captures = &mut self.checked_function(closure).captures;
                let inner: FxHashMap<_, _> =
                    captured.into_iter().map(|(at, global)| (captures[at], global)).collect();
                captures.retain(|local| !inner.contains_key(local));
                pending.push((closure, inner));
            }
        }
    }

    fn checked_function(&mut self, id: FuncId) -> &mut Function {
        self.instances.functions[id].as_mut().expect("the queue is empty")
    }
}

/// Replaces some locals of `function` with globals. Returns the closures that captured any, each
/// with the positions of those captures.
fn use_globals(
    function: &mut Function,
    globals: &FxHashMap<LocalId, GlobalId>,
) -> Vec<(FuncId, Vec<(usize, GlobalId)>)> {
    let replace = |var: &mut Var| {
        if let Var::Local(local) = *var
            && let Some(&global) = globals.get(&local)
        {
            *var = Var::Global(global);
        }
    };
    for &local in globals.keys() {
        function.locals[local].captured = false;
    }
    for pat in function.pats.values_mut() {
        if let PatKind::Bind(var, _) = &mut pat.kind {
            replace(var);
        }
    }
    let mut closures = Vec::new();
    for expr in function.exprs.values_mut() {
        match &mut expr.kind {
            ExprKind::Var(var) => replace(var),
            ExprKind::Block { stmts, .. } => {
                for stmt in stmts {
                    if let Stmt::Declare(var) = stmt {
                        replace(var);
                    }
                }
            }
            ExprKind::Closure(closure, captures) => {
                let positions = captures.iter().enumerate();
                let captured: Vec<_> =
                    positions.filter_map(|(at, local)| Some((at, *globals.get(local)?))).collect();
                if !captured.is_empty() {
                    captures.retain(|local| !globals.contains_key(local));
                    closures.push((*closure, captured));
                }
            }
            _ => {}
        }
    }
    closures
}
