//! One call: its variables, its temporaries and its `defer`s, and when each of them ends.

use std::collections::HashMap;
use std::mem;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use coroj_lang::tree::{ExprId, FuncId, Function, LocalId, PatId, PatKind, Stmt, Var};

use super::coroutine::{Coroutine, Port};
use super::value::{Value, Variable};
use super::{Exit, Flow, Liberty, Machine, numbers};

pub struct Frame<'p> {
    pub machine: Rc<Machine<'p>>,
    pub function: &'p Function,
    pub port: Rc<Port<'p>>,
    /// Its coroutine has been told to end.
    pub is_destroyed: bool,
    locals: HashMap<LocalId, Variable<'p>>,
    cleanups: Vec<Cleanup<'p>>,
    temporaries: Vec<Value<'p>>,
    abandoned: Vec<Flow<'p>>,
}

enum Cleanup<'p> {
    Variable(Var),
    /// It lives on even if its parameter is reassigned.
    Argument(Value<'p>),
    Defer(ExprId),
    /// The variables of the running closure.
    Captures(Rc<Vec<Variable<'p>>>),
}

/// How much had been declared and made at some point.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    cleanups: usize,
    temporaries: usize,
}

/// Calls a function, or makes a coroutine.
pub fn call<'p>(
    machine: &Rc<Machine<'p>>,
    func: FuncId,
    captures: Rc<Vec<Variable<'p>>>,
    arguments: Vec<Value<'p>>,
) -> Flow<'p> {
    let mut frame = Frame::new(machine, func);
    let function = frame.function;
    let captured = machine.in_release_order(&function.captures);
    frame.locals.extend(captured.into_iter().zip(captures.iter().cloned()));
    frame.cleanups.push(Cleanup::Captures(captures));
    let mut params: Vec<_> = function.params.iter().zip(arguments).collect();
    if machine.takes(Liberty::ArgumentsGoFirstToLast) {
        params.reverse();
    }
    for (&param, argument) in params {
        if !machine.takes(Liberty::ReassigningReleasesArgument) {
            frame.cleanups.push(Cleanup::Argument(argument.clone()));
        }
        frame.declare(Var::Local(param), argument);
    }
    if function.is_coroutine {
        return Ok(Value::Coroutine(Coroutine::new(frame, async |frame| frame.body().await)));
    }
    machine.nested(|| {
        let result = complete(frame.body());
        frame.leave(Mark::default(), result)
    })
}

pub fn poll<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

fn complete<T>(future: impl Future<Output = T>) -> T {
    let Poll::Ready(result) = poll(future) else { panic!("only a coroutine can suspend") };
    result
}

impl<'p> Frame<'p> {
    pub fn new(machine: &Rc<Machine<'p>>, func: FuncId) -> Self {
        Frame {
            machine: machine.clone(),
            function: &machine.program.functions[func],
            port: Rc::default(),
            is_destroyed: false,
            locals: HashMap::new(),
            cleanups: Vec::new(),
            temporaries: Vec::new(),
            abandoned: Vec::new(),
        }
    }

    async fn body(&mut self) -> Flow<'p> {
        match self.evaluate(self.function.body).await {
            Err(Exit::Return(value)) => Ok(value),
            result => result,
        }
    }

    pub fn variable(&self, var: Var) -> Variable<'p> {
        match var {
            Var::Local(local) => self.locals[&local].clone(),
            Var::Global(global) => self.machine.globals[global.as_u32() as usize].clone(),
        }
    }

    fn declare(&mut self, var: Var, value: Value<'p>) {
        if let Var::Local(local) = var {
            self.locals.insert(local, Variable::default());
        }
        self.variable(var).replace(value);
        self.cleanups.push(Cleanup::Variable(var));
    }

    /// Makes `value` a temporary.
    pub fn keep(&mut self, value: Value<'p>) {
        self.temporaries.push(value);
    }

    pub fn mark(&self) -> Mark {
        Mark { cleanups: self.cleanups.len(), temporaries: self.temporaries.len() }
    }

    /// Evaluates the operands of something that consumes them.
    pub async fn arguments(
        &mut self,
        exprs: impl IntoIterator<Item = ExprId>,
    ) -> Flow<'p, Vec<Value<'p>>> {
        let positions = self.stage(exprs).await?;
        Ok(self.unstage(&positions))
    }

    /// Evaluates the arguments of a call, and makes it.
    pub async fn call_with(
        &mut self,
        exprs: impl IntoIterator<Item = ExprId>,
        call: impl FnOnce(&Rc<Machine<'p>>, Vec<Value<'p>>) -> Flow<'p>,
    ) -> Flow<'p> {
        let positions = self.stage(exprs).await?;
        let arguments = match self.machine.liberty {
            // Each of these needs the callee to hold the only copy.
            Some(
                Liberty::FailedCallReleasesArguments
                | Liberty::ArgumentsGoFirstToLast
                | Liberty::ReassigningReleasesArgument,
            ) => self.unstage(&positions),
            _ => positions.iter().map(|&at| self.temporaries[at].clone()).collect(),
        };
        let result = call(&self.machine, arguments)?;
        self.unstage(&positions).into_iter().rev().for_each(drop);
        Ok(result)
    }

    /// Operands wait as temporaries, in case their expression is abandoned.
    async fn stage(&mut self, exprs: impl IntoIterator<Item = ExprId>) -> Flow<'p, Vec<usize>> {
        let mut positions = Vec::new();
        for expr in exprs {
            let value = self.consumed(expr).await?;
            positions.push(self.temporaries.len());
            self.keep(value);
        }
        Ok(positions)
    }

    fn unstage(&mut self, positions: &[usize]) -> Vec<Value<'p>> {
        positions.iter().map(|&at| mem::take(&mut self.temporaries[at])).collect()
    }

    pub fn release_temporaries(&mut self, mark: Mark) {
        let mut released = self.temporaries.split_off(mark.temporaries.min(self.temporaries.len()));
        if !self.machine.takes(Liberty::TemporariesGoFirstToLast) {
            released.reverse();
        }
    }

    /// Ends everything since `mark`. An error in a `defer` takes the place of `result`.
    pub fn leave(&mut self, mark: Mark, mut result: Flow<'p>) -> Flow<'p> {
        self.release_temporaries(mark);
        while self.cleanups.len() > mark.cleanups {
            match self.cleanups.pop().expect("there are more than the mark's") {
                Cleanup::Variable(Var::Local(local)) => drop(self.locals.remove(&local)),
                Cleanup::Variable(global) => drop(self.variable(global).take()),
                Cleanup::Argument(argument) => drop(argument),
                Cleanup::Captures(captures) => {
                    self.locals.clear();
                    drop(captures);
                }
                Cleanup::Defer(body) => {
                    if let Err(exit) = complete(self.full_expression(body)) {
                        let abandoned = mem::replace(&mut result, Err(exit));
                        if self.machine.takes(Liberty::AbandonedValueLingers) {
                            self.abandoned.push(abandoned);
                        }
                    }
                }
            }
        }
        result
    }

    /// Evaluates `expr`, and then releases its temporaries.
    pub async fn full_expression(&mut self, expr: ExprId) -> Flow<'p> {
        let mark = self.mark();
        let result = self.evaluate(expr).await;
        self.release_temporaries(mark);
        result
    }

    /// Leaves the block's variables and `defer`s for the caller to end.
    pub async fn open_block(&mut self, stmts: &[Stmt], tail: Option<ExprId>) -> Flow<'p> {
        for stmt in stmts {
            let mark = self.mark();
            self.statement(stmt).await?;
            self.release_temporaries(mark);
        }
        match tail {
            Some(tail) => self.evaluate(tail).await,
            None => Ok(Value::unit()),
        }
    }

    async fn statement(&mut self, stmt: &Stmt) -> Flow<'p, ()> {
        match *stmt {
            Stmt::Let { pat, value, otherwise } => {
                let mark = self.mark();
                let value = self.operand(value).await?;
                if !self.bind(pat, value) {
                    self.release_temporaries(mark);
                    self.evaluate(otherwise.expect("a pattern that can fail has an `else`"))
                        .await?;
                }
            }
            Stmt::Declare(var) => self.declare(var, Value::Vacant),
            Stmt::Defer(body) => self.cleanups.push(Cleanup::Defer(body)),
            Stmt::Expr(expr) => drop(self.operand(expr).await?),
        }
        Ok(())
    }

    /// Declares the variables of `pat`, if it matches.
    pub fn bind(&mut self, pat: PatId, value: Value<'p>) -> bool {
        let Some(bindings) = self.bindings(pat, &value) else { return false };
        for (var, part) in bindings {
            self.declare(var, part);
        }
        true
    }

    fn bindings(&self, pat: PatId, value: &Value<'p>) -> Option<Vec<(Var, Value<'p>)>> {
        let pat = &self.function.pats[pat];
        match &pat.kind {
            PatKind::Wildcard => Some(Vec::new()),
            PatKind::Bind(var, inner) => {
                let inner = inner.map_or(Some(Vec::new()), |inner| self.bindings(inner, value))?;
                Some([vec![(*var, value.clone())], inner].concat())
            }
            PatKind::Range(low, high) => {
                let decode = |bound| numbers::wrap(bound, &self.machine.program.types[pat.ty]);
                (decode((*low).into())..=decode((*high).into()))
                    .contains(value.int())
                    .then(Vec::new)
            }
            PatKind::FloatRange(low, high) => (low..=high).contains(&value.float()).then(Vec::new),
            PatKind::Str(text) => (text == value.text()).then(Vec::new),
            PatKind::Construct { variant, .. } if *variant != value.variant() => None,
            PatKind::Construct { fields, .. } => {
                let each =
                    fields.iter().map(|&(field, pat)| self.bindings(pat, &value.part(field)));
                Some(each.collect::<Option<Vec<_>>>()?.concat())
            }
            PatKind::Or(choices) => choices.iter().find_map(|&pat| self.bindings(pat, value)),
        }
    }
}
