//! Tasks on a virtual clock, and the intrinsics that `task.coro` builds on.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use coroj_lang::tree::ExprKind;

use super::coroutine::{Coroutine, Step};
use super::frame::Frame;
use super::value::Value;
use super::{Exit, Flow, Machine};
use crate::voice::Ending;

/// Names a task, a queue or a wait. A later one is larger.
type Id = usize;

#[derive(Default)]
pub struct Scheduler<'p> {
    /// The tasks that have not ended.
    live: RefCell<BTreeMap<Id, Rc<Task<'p>>>>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    last_id: Id,
    now: i128,
    running: Option<Id>,
    ready: VecDeque<Id>,
    /// The task of each sleep and timeout, by deadline and then by starting order.
    timers: BTreeMap<(i128, Id), Id>,
    /// The task of each wait, by queue and then by place. A task's id names its waiters' queue.
    parked: BTreeMap<(Id, Id), Id>,
    fired_timers: BTreeSet<Id>,
    /// What the coming `__wait` is for.
    announced: Option<Wait>,
    /// The place that each task had when it last parked.
    places: BTreeMap<Id, Id>,
}

#[derive(Clone, Copy)]
enum Wait {
    Turn,
    Timer(Id),
    Queue { queue: Id, place: Id },
}

pub struct Task<'p> {
    machine: Rc<Machine<'p>>,
    id: Id,
    future: RefCell<Option<Rc<Coroutine<'p>>>>,
    is_cancelled: Cell<bool>,
    outcome: RefCell<Option<Result<Value<'p>, Rc<str>>>>,
    has_unawaited_error: Cell<bool>,
}

pub fn run_program<'p>(machine: &Rc<Machine<'p>>) {
    let top_level = Coroutine::new(Frame::new(machine, machine.program.entry), async |frame| {
        let function = frame.function;
        let ExprKind::Block { stmts, tail, .. } = &function.exprs[function.body].kind else {
            panic!("the top level is a block")
        };
        if frame.open_block(stmts, *tail).await.is_err() {
            frame.machine.stop(Ending::Doomed);
        }
        // Its variables outlast the other tasks.
        frame.suspend(Step::Yielded(Value::unit())).await
    });
    let scheduler = &machine.scheduler;
    let top_task = spawn(machine, top_level.clone());
    while machine.verdict.get().is_none() {
        let next = scheduler.state.borrow_mut().next_ready();
        let Some(next) = next else { break };
        let task = scheduler.live.borrow()[&next].clone();
        task.run();
    }
    if !top_task.is_done() {
        machine.stop(Ending::Doomed);
    }
    scheduler.cancel_all();
    if top_level.close().is_err() {
        machine.stop(Ending::Doomed);
    }
    if !scheduler.live.borrow().is_empty() {
        machine.unspecified();
        scheduler.cancel_all();
    }
}

fn spawn<'p>(machine: &Rc<Machine<'p>>, future: Rc<Coroutine<'p>>) -> Rc<Task<'p>> {
    future.claim(true);
    let mut state = machine.scheduler.state.borrow_mut();
    let task = Rc::new(Task {
        machine: machine.clone(),
        id: state.new_id(),
        future: RefCell::new(Some(future)),
        is_cancelled: Cell::new(false),
        outcome: RefCell::default(),
        has_unawaited_error: Cell::new(false),
    });
    state.wake(task.id);
    machine.scheduler.live.borrow_mut().insert(task.id, task.clone());
    task
}

impl Scheduler<'_> {
    fn cancel_all(&self) {
        loop {
            let Some(task) = self.live.borrow().values().next().cloned() else { break };
            task.cancel();
        }
    }
}

impl State {
    fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    fn current(&self) -> Id {
        self.running.expect("only a task can wait")
    }

    fn wake(&mut self, task: Id) {
        if !self.ready.contains(&task) {
            self.ready.push_back(task);
        }
    }

    fn next_ready(&mut self) -> Option<Id> {
        if self.ready.is_empty() {
            self.now = self.timers.first_key_value()?.0.0;
            while let Some(due) = self.timers.first_entry().filter(|due| due.key().0 == self.now) {
                let ((_, timer), task) = due.remove_entry();
                self.fired_timers.insert(timer);
                self.wake(task);
            }
        }
        self.ready.pop_front()
    }

    fn start_timer(&mut self, ms: i128) -> Id {
        let timer = self.new_id();
        self.timers.insert((self.now + ms, timer), self.current());
        timer
    }

    fn stop_timer(&mut self, timer: Id) {
        self.timers.retain(|&(_, other), _| other != timer);
    }

    fn park(&mut self, queue: Id, keeps_place: bool) {
        let task = self.current();
        let place = if keeps_place { self.places[&task] } else { self.new_id() };
        self.places.insert(task, place);
        self.parked.insert((queue, place), task);
        self.announced = Some(Wait::Queue { queue, place });
    }

    fn wake_one(&mut self, queue: Id) -> bool {
        let Some((&key, &task)) = self.parked.range((queue, 0)..(queue + 1, 0)).next() else {
            return false;
        };
        self.parked.remove(&key);
        self.wake(task);
        true
    }

    fn wake_all(&mut self, queue: Id) {
        while self.wake_one(queue) {}
    }

    fn withdraw(&mut self, wait: Wait) {
        match wait {
            Wait::Turn => {}
            Wait::Timer(timer) => self.stop_timer(timer),
            Wait::Queue { queue, place } => {
                if self.parked.remove(&(queue, place)).is_none() {
                    self.wake_one(queue);
                }
            }
        }
    }

    /// The id of a `__Queue`, which is kept in its one field.
    fn queue(&mut self, queue: &Value) -> Id {
        let field = &mut queue.shared().borrow_mut()[0];
        if field.index() == 0 {
            *field = self.new_id().into();
        }
        field.index()
    }
}

impl<'p> Task<'p> {
    fn is_done(&self) -> bool {
        self.outcome.borrow().is_some()
    }

    fn future(&self) -> Rc<Coroutine<'p>> {
        let future = self.future.borrow().clone().expect("the task has not ended");
        future.claim(false);
        future
    }

    fn run(&self) {
        let state = &self.machine.scheduler.state;
        let future = self.future();
        state.borrow_mut().running = Some(self.id);
        let step = future.resume(None);
        state.borrow_mut().running = None;
        match step {
            Ok(Step::Waiting) if self.is_cancelled.get() => self.destroy(),
            Ok(Step::Waiting) => future.claim(true),
            // Only the top level yields.
            Ok(Step::Yielded(value)) => self.end(Some(Ok(value))),
            Ok(Step::Ended) => self.end(Some(future.outcome())),
            Err(exit) => self.end(Some(Err(exit))),
        }
    }

    fn cancel(&self) {
        let is_running = self.machine.scheduler.state.borrow().running == Some(self.id);
        if !self.is_done() && !self.is_cancelled.replace(true) && !is_running {
            self.destroy();
        }
    }

    fn destroy(&self) {
        let failure = self.future().close().err();
        self.end(failure.map(Err));
    }

    /// Without a result, it has been cancelled.
    fn end(&self, result: Option<Flow<'p>>) {
        let outcome = match result {
            Some(Ok(value)) => Ok(value),
            Some(Err(Exit::Error(message))) => {
                self.has_unawaited_error.set(true);
                self.machine.unfinished.update(|count| count + 1);
                Err(message)
            }
            _ => Err("task cancelled".into()),
        };
        *self.outcome.borrow_mut() = Some(outcome);
        let scheduler = &self.machine.scheduler;
        let mut state = scheduler.state.borrow_mut();
        state.ready.retain(|&task| task != self.id);
        state.wake_all(self.id);
        drop(state);
        scheduler.live.borrow_mut().remove(&self.id);
        self.future.take();
    }

    fn result(&self) -> Flow<'p> {
        if self.has_unawaited_error.take() {
            self.machine.unfinished.update(|count| count - 1);
        }
        self.outcome.borrow().clone().expect("the task has ended").map_err(Exit::Error)
    }
}

impl Drop for Task<'_> {
    fn drop(&mut self) {
        if self.has_unawaited_error.get() {
            self.machine.stop(Ending::Doomed);
        }
    }
}

impl<'p> Frame<'p> {
    pub async fn task_intrinsic(&mut self, name: &str, args: &[Value<'p>]) -> Flow<'p> {
        let machine = self.machine.clone();
        let state = || machine.scheduler.state.borrow_mut();
        match name {
            "wait" => {
                let wait = state().announced.take().expect("a wait is announced first");
                return self.suspend(Step::Waiting).await.inspect_err(|_| state().withdraw(wait));
            }
            "wait_for" => return self.suspend_for(args[0].coroutine(), Step::Waiting).await,
            "poll" => return args[0].coroutine().poll().map(Value::from),
            "spawn" if !args[0].coroutine().is_unused() => return Err(machine.unspecified()),
            "spawn" => return Ok(Value::Task(spawn(&machine, args[0].coroutine().clone()))),
            "task_done" => return Ok(args[0].task().is_done().into()),
            "task_result" => return args[0].task().result(),
            "task_check" => drop(args[0].task().result()?),
            "task_cancel" => args[0].task().cancel(),
            _ => return Ok(state().intrinsic(name, args)),
        }
        Ok(Value::unit())
    }
}

impl State {
    /// The intrinsics that run no script code.
    fn intrinsic<'p>(&mut self, name: &str, args: &[Value<'p>]) -> Value<'p> {
        match name {
            "now_ms" => return Value::Int(self.now),
            "start_timeout" => return self.start_timer(*args[0].int()).into(),
            "timeout_expired" | "timeout_is_late" => {
                return self.fired_timers.contains(&args[0].index()).into();
            }
            "stop_timeout" => self.stop_timer(args[0].index()),
            "start_sleep" => self.announced = Some(Wait::Timer(self.start_timer(*args[0].int()))),
            "requeue" => {
                self.wake(self.current());
                self.announced = Some(Wait::Turn);
            }
            "park_on_task" => self.park(args[0].task().id, false),
            "park" | "wake_one" | "wake_all" => {
                let queue = self.queue(&args[0]);
                match name {
                    "park" => self.park(queue, args[1].is_true()),
                    "wake_one" => drop(self.wake_one(queue)),
                    _ => self.wake_all(queue),
                }
            }
            _ => panic!("the reference evaluator has no intrinsic `__{name}`"),
        }
        Value::unit()
    }
}
