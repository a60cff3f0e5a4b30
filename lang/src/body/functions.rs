//! The kinds of body: functions, constants, the top level, closures and `async` blocks.

use coroj_parser::Span;
use coroj_parser::ast::{self, ClosureParam, PatternId};

use super::Body;
use super::calls::Callee;
use super::draft::{Draft, Role};
use super::exhaustive::Site;
use super::finish::{Deferred, Obligation};
use super::operators::Operation;
use super::patterns::Binder;
use crate::checker::Checker;
use crate::items::{DefId, DefKind};
use crate::modules::Module;
use crate::report::count;
use crate::signatures::Env;
use crate::top_level::TopVariable;
use crate::tree::{CoroutineKind, ExprId, ExprKind, PatKind, Stmt, Var};
use crate::types::{Head, Type};

impl<'a> Body<'a> {
    /// Checks the instance of a function or constant that has these type arguments.
    pub fn of_def(cx: &'a mut Checker, def: DefId, arguments: &[Type]) -> Body<'a> {
        let signature = cx.signature(def);
        let env = cx.env_of(def, arguments);
        let mut name = cx.instance_name(def, arguments);
        if cx.items.in_prelude(env.scope) {
            name = name.replace("__", "");
        } else {
            name = cx.show_applied(&name, &arguments[arguments.len() - signature.own_generics..]);
        }
        let params = cx.types.substitute_all(&signature.params, arguments);
        let result = cx.types.substitute(signature.result, arguments);
        let (span, kind) = (cx.items.defs[def].name.span, cx.items.defs[def].kind.clone());
        let role = if matches!(kind, DefKind::Const(_)) { Role::Constant } else { Role::Function };
        let mut body = Body::new(cx, env, role, name, span);
        body.draft.returns = result;
        if signature.is_coroutine {
            body.draft.coroutine = Some(result);
            body.draft.returns = body.cx.types.args(result).last().copied().unwrap_or(Type::ERROR);
        }
        match kind {
            DefKind::Const(constant) => body.function_body(&[], &[], constant.value),
            DefKind::Function(ast::Function { body: Some(code), params: patterns, .. }) => {
                let patterns: Vec<PatternId> = patterns.iter().map(|param| param.pattern).collect();
                body.function_body(&patterns, &params, code);
                if signature.diverges && !body.diverges && !body.cx.items.in_prelude(body.env.scope)
                {
                    body.fail(
                        "this function is declared never to return, but it can",
                        "end it with `panic(...)` or a `loop`",
                    );
                }
            }
            DefKind::Function(_) => body.draft.body = Some(body.invalid()),
        }
        body
    }

    /// Checks the length of an array.
    pub fn of_length(cx: &'a mut Checker, env: Env, length: ast::ExprId) -> Body<'a> {
        let span = cx.ast[length].span;
        let mut body = Body::new(cx, env, Role::Constant, String::new(), span);
        body.draft.returns = body.cx.types.fresh();
        body.function_body(&[], &[], length);
        body.oblige(Obligation::Operation(Operation::Length, body.draft.returns));
        body
    }

    /// Checks the statements of `modules`, in order, and then a call of `main`.
    pub fn of_top_level(cx: &'a mut Checker, modules: &[Module], main: Option<DefId>) -> Body<'a> {
        let last = modules.last().expect("there is a main file");
        let span = Span::new(last.file, 0..0);
        let mut body =
            Body::new(cx, Env::new(last.scope), Role::TopLevel, "<top level>".into(), span);
        body.draft.coroutine = Some(body.cx.types.future(Type::UNIT));
        let mut stmts = Vec::new();
        for module in modules {
            body.env.scope = module.scope;
            body.scoped(|body| body.top_level_statements(&module.block, &mut stmts));
        }
        stmts.extend(main.map(|main| Stmt::Expr(body.call_main(main))));
        body.draft.body = Some(body.block(stmts, None));
        body.decide_postponed();
        for variable in body.cx.top_level.variables.values_mut() {
            variable.is_vague = !body.cx.types.settle_numbers(variable.ty);
        }
        body
    }

    fn top_level_statements(&mut self, block: &ast::Block, stmts: &mut Vec<Stmt>) {
        let tail = block.tail.map(|expr| ast::Stmt {
            kind: ast::StmtKind::Expr { expr, semicolon: false },
            span: self.cx.ast[expr].span,
        });
        for stmt in block.stmts.iter().copied().chain(tail) {
            let count = self.variables.count();
            self.statement(stmt, stmts);
            for local in self.variables.since(count) {
                let declared = &self.draft.locals[local];
                let key = (self.env.scope, declared.name);
                let variables = &mut self.cx.top_level.variables;
                let variable = TopVariable {
                    declared_at: declared.span,
                    ty: declared.ty,
                    mutable: declared.mutable,
                    local,
                    is_vague: false,
                    redeclared_at: variables.contains_key(&key).then_some(declared.span),
                };
                variables.insert(key, variable);
            }
        }
    }

    fn call_main(&mut self, main: DefId) -> ExprId {
        self.at = self.cx.items.defs[main].name.span;
        let signature = self.cx.signature(main);
        let mut call = self.apply(&Callee::Def(main, Vec::new()), Vec::new(), signature.result);
        if matches!(self.head(signature.result), Head::Coroutine(CoroutineKind::Future)) {
            call = self.await_value(call);
        }
        // As in Rust, an `Err` from `main` fails the program.
        if self.library_name(self.ty(call)) == Some("Result") {
            call = self.library_method(call, "unwrap", &[]);
        }
        call
    }

    /// Binds the parameters, and checks `code` against what the draft returns.
    fn function_body(&mut self, patterns: &[PatternId], types: &[Type], code: ast::ExprId) {
        let mut binder = Binder::default();
        let mut stmts = Vec::new();
        for (&pattern, &ty) in patterns.iter().zip(types) {
            let pat = self.pattern(pattern, ty, &mut binder);
            match self.draft.pats[pat].kind {
                PatKind::Bind(Var::Local(local), None) => self.draft.params.push(local),
                _ => {
                    self.require_irrefutable(pattern, pat, Site::Other);
                    let param = self.new_param("argument", ty);
                    stmts.push(Stmt::Let { pat, value: self.read(param), otherwise: None });
                }
            }
        }
        self.declare_bound(binder);
        let value = self.check(code, self.draft.returns);
        self.draft.body =
            Some(if stmts.is_empty() { value } else { self.block(stmts, Some(value)) });
    }

    /// Builds a closure or an `async` block, whose draft `fill` completes.
    pub(super) fn nested(
        &mut self,
        role: Role,
        ty: Type,
        returns: Type,
        fill: impl FnOnce(&mut Self),
    ) -> ExprId {
        let is_async = role == Role::AsyncBlock;
        let name =
            format!("{}::{}", self.draft.name, if is_async { "{async}" } else { "{closure}" });
        let mut draft = Draft::new(role, name, self.at);
        draft.returns = returns;
        draft.coroutine = is_async.then_some(ty);
        self.enclosing.push(std::mem::replace(&mut self.draft, draft));
        let diverges = std::mem::take(&mut self.diverges);
        self.scoped(fill);
        self.diverges = diverges;
        let outer = self.enclosing.pop().expect("it was pushed above");
        let draft = std::mem::replace(&mut self.draft, outer);
        let closure =
            Deferred::Closure(self.closures.len(), draft.captures.keys().copied().collect());
        self.closures.push(draft);
        self.defer(closure, ty)
    }

    pub(super) fn closure(
        &mut self,
        params: &[ClosureParam],
        returns: Option<ast::TypeId>,
        code: ast::ExprId,
        expected: Type,
    ) -> ExprId {
        let wanted = self.cx.types.args(expected).len();
        if self.head(expected) == Head::Fn && wanted != params.len() + 1 {
            let message = format!(
                "expected a closure with {}, not {}",
                count(wanted - 1, "parameter"),
                params.len()
            );
            let hint = format!(
                "it must be a `{}`; a tuple is one parameter, as in `|(a, b)|`",
                self.show(expected)
            );
            self.cx.error(self.at, message, hint);
            return self.closure(params, returns, code, Type::ERROR);
        }
        let mut types = self.expected_args(expected, Head::Fn, params.len() + 1);
        let annotations = params.iter().map(|param| param.ty).chain([returns]);
        for (ty, annotation) in types.iter_mut().zip(annotations) {
            if let Some(annotation) = annotation {
                let written = self.written_type(annotation);
                self.cx.types.unify(*ty, written);
                *ty = written;
            }
        }
        let ty = self.cx.types.make(Head::Fn, &types);
        let patterns: Vec<PatternId> = params.iter().map(|param| param.pattern).collect();
        let closure = self.nested(Role::Closure, ty, types[params.len()], |body| {
            body.function_body(&patterns, &types, code)
        });
        if self.head(expected) == Head::Error { self.invalid() } else { closure }
    }

    pub(super) fn async_block(&mut self, code: ast::ExprId, expected: Type) -> ExprId {
        let result = self.cx.types.fresh();
        let ty = self.cx.types.future(result);
        self.cx.types.unify(ty, expected);
        self.nested(Role::AsyncBlock, ty, result, |body| body.function_body(&[], &[], code))
    }

    pub(super) fn return_value(&mut self, value: Option<ast::ExprId>, expected: Type) -> ExprId {
        let returns = if self.may_return("`return`") { self.draft.returns } else { Type::ERROR };
        let value = value.map(|value| self.check(value, returns));
        if value.is_none() {
            self.require(self.at, returns, Type::UNIT);
        }
        self.jump(ExprKind::Return(value), expected)
    }

    /// Whether `what`, which leaves the function, is allowed here.
    pub(super) fn may_return(&mut self, what: &str) -> bool {
        let (place, hint) = match self.draft.role {
            _ if self.draft.defer_floor.is_some() => {
                ("in a `defer`", "a `defer` cannot jump out; use `if` or `match` instead")
            }
            Role::TopLevel => (
                "at the top level",
                "move this code into `fn main()`, or use `match` or `exit(code)`",
            ),
            Role::Constant => ("in a constant", "move this code into a function"),
            _ => return true,
        };
        self.cx.error(self.at, format!("{what} cannot be used {place}"), hint);
        false
    }
}
