//! Coroutines. Delegation is a plain loop in the parent, which passes each step on.

use std::cell::{Cell, RefCell};
use std::future;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;

use coroj_lang::tree::{CoroutineKind, CoroutineTy, ExprId, PatId, TyKind};

use super::frame::{self, Frame, Mark};
use super::value::Value;
use super::{Exit, Flow, Liberty, Machine};
use crate::voice::Ending;

const ALREADY_RUNNING: &str = "coroutine is already running";
const HAS_ENDED: &str = "coroutine has ended";
// The language leaves the wording of the rest open, but scripts print them.
const NOT_STARTED: &str = "cannot send to a generator that has not started: call `next` first";
const NEEDS_VALUE: &str = "this generator is waiting for a value: resume it with `send`";
const NEVER_YIELDED: &str = "the generator of a `with` ended without yielding";
const YIELDED_TWICE: &str = "the generator of a `with` yielded twice";

pub struct Coroutine<'p> {
    machine: Rc<Machine<'p>>,
    ty: CoroutineTy,
    state: Cell<State>,
    /// A parent or a task is suspended on it, and nobody else may resume or close it.
    is_claimed: Cell<bool>,
    port: Rc<Port<'p>>,
    body: RefCell<Pin<Box<dyn Future<Output = Flow<'p>> + 'p>>>,
    result: RefCell<Option<Value<'p>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Fresh,
    Suspended,
    Running,
    BeingDestroyed,
    Ended,
}

/// How far one resume got.
pub enum Step<'p> {
    Yielded(Value<'p>),
    /// Its task must wait.
    Waiting,
    Ended,
}

/// What passes between a body and whoever polls it.
#[derive(Default)]
pub struct Port<'p> {
    /// What the pending suspend evaluates to.
    input: Cell<Option<Flow<'p>>>,
    output: Cell<Option<Step<'p>>>,
}

impl<'p> Coroutine<'p> {
    pub fn new(
        mut frame: Frame<'p>,
        body: impl AsyncFnOnce(&mut Frame<'p>) -> Flow<'p> + 'p,
    ) -> Rc<Self> {
        let (machine, port) = (frame.machine.clone(), frame.port.clone());
        let TyKind::Coroutine(ty) = machine.program.types[frame.function.returns] else {
            panic!("a coroutine has a coroutine's type")
        };
        let body = async move {
            let result = match frame.resumed() {
                Ok(_) => body(&mut frame).await,
                destroyed => destroyed,
            };
            frame.leave(Mark::default(), result)
        };
        Rc::new(Coroutine {
            machine,
            ty,
            state: Cell::new(State::Fresh),
            is_claimed: Cell::new(false),
            port,
            body: RefCell::new(Box::pin(body)),
            result: RefCell::default(),
        })
    }

    pub fn is_done(&self) -> bool {
        self.state.get() == State::Ended
    }

    pub fn is_unused(&self) -> bool {
        self.state.get() == State::Fresh && !self.is_claimed.get()
    }

    pub fn claim(&self, claimed: bool) {
        self.is_claimed.set(claimed);
    }

    /// A future gives its result up; a generator keeps it.
    pub fn result(&self) -> Option<Value<'p>> {
        match self.ty.kind {
            CoroutineKind::Future => self.result.take(),
            _ => self.result.borrow().clone(),
        }
    }

    /// The value of delegating to it, once it has ended.
    pub fn outcome(&self) -> Flow<'p> {
        self.result().ok_or_else(|| Exit::error(HAS_ENDED))
    }

    fn takes_values(&self) -> bool {
        self.machine.program.types[self.ty.takes] != TyKind::Tuple(Vec::new())
    }

    fn check_idle(&self) -> Flow<'p, ()> {
        // It has been spawned, and its task has yet to start it.
        if self.state.get() == State::Fresh && self.is_claimed.get() {
            return Err(self.machine.unspecified());
        }
        let is_busy = matches!(self.state.get(), State::Running | State::BeingDestroyed);
        if is_busy || self.is_claimed.get() { Err(Exit::error(ALREADY_RUNNING)) } else { Ok(()) }
    }

    /// `next` or, with a value, `send`.
    pub fn resume(&self, sent: Option<Value<'p>>) -> Flow<'p, Step<'p>> {
        self.check_idle()?;
        match (self.state.get(), sent) {
            (State::Ended, _) => Ok(Step::Ended),
            (State::Fresh, Some(_)) => Err(Exit::error(NOT_STARTED)),
            (State::Suspended, None) if self.takes_values() => Err(Exit::error(NEEDS_VALUE)),
            (_, sent) => self.run(State::Running, Ok(sent.unwrap_or_else(Value::unit))),
        }
    }

    /// A stream's next item or a future's result, unless its task must wait first.
    pub fn poll(&self) -> Flow<'p, Option<Value<'p>>> {
        match self.resume(None)? {
            Step::Yielded(item) => Ok(Some(item)),
            Step::Ended if self.ty.kind == CoroutineKind::Future => self.outcome().map(Some),
            _ => Ok(None),
        }
    }

    pub fn close(&self) -> Flow<'p, ()> {
        if matches!(self.state.get(), State::BeingDestroyed | State::Ended) {
            return Ok(());
        }
        self.check_idle()?;
        self.run(State::BeingDestroyed, Err(Exit::Destroy)).map(drop)
    }

    fn run(&self, state: State, input: Flow<'p>) -> Flow<'p, Step<'p>> {
        if self.state.replace(state) == State::Suspended {
            self.machine.unfinished.update(|count| count - 1);
        }
        self.port.input.set(Some(input));
        let polled = self.machine.nested(|| frame::poll(self.body.borrow_mut().as_mut()));
        let Poll::Ready(result) = polled else {
            self.state.set(State::Suspended);
            self.machine.unfinished.update(|count| count + 1);
            return Ok(self.port.output.take().expect("a body says why it suspends"));
        };
        self.state.set(State::Ended);
        match result {
            Ok(value) => *self.result.borrow_mut() = Some(value),
            Err(Exit::Destroy) => {}
            Err(exit) => return Err(exit),
        }
        Ok(Step::Ended)
    }
}

impl Drop for Coroutine<'_> {
    fn drop(&mut self) {
        if self.close().is_err() {
            self.machine.stop(Ending::Doomed);
        }
    }
}

impl<'p> Frame<'p> {
    pub async fn suspend(&mut self, step: Step<'p>) -> Flow<'p> {
        self.port.output.set(Some(step));
        let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
        future::poll_fn(|_| polls.next().expect("it is ready the second time")).await;
        self.resumed()
    }

    fn resumed(&mut self) -> Flow<'p> {
        let input = self.port.input.take().expect("a resume passes something");
        self.is_destroyed |= input.is_err();
        input
    }

    /// Suspends on behalf of `child`, which is closed first if this coroutine is destroyed.
    pub async fn suspend_for(&mut self, child: &Coroutine<'p>, step: Step<'p>) -> Flow<'p> {
        child.claim(true);
        let input = self.suspend(step).await;
        child.claim(false);
        if input.is_err() {
            child.close()?;
        }
        input
    }

    /// `yield from` and `await`.
    pub async fn delegate(&mut self, child: &Coroutine<'p>) -> Flow<'p> {
        let mut sent = None;
        loop {
            match child.resume(sent)? {
                Step::Ended => return child.outcome(),
                step => {
                    let input = self.suspend_for(child, step).await?;
                    sent = child.takes_values().then_some(input);
                }
            }
        }
    }

    pub async fn with(&mut self, pat: PatId, source: &Coroutine<'p>, body: ExprId) -> Flow<'p> {
        let Step::Yielded(item) = source.resume(None)? else {
            return Err(Exit::error(NEVER_YIELDED));
        };
        let result = self.with_bound(pat, item, body).await;
        if matches!(result, Err(Exit::Error(_) | Exit::Destroy | Exit::Stop)) {
            source.close()?;
        } else if let Step::Yielded(item) = source.resume(None)? {
            let _lingering = self.machine.takes(Liberty::SecondItemLingers).then_some(item);
            source.close()?;
            return Err(Exit::error(YIELDED_TWICE));
        }
        result
    }
}
