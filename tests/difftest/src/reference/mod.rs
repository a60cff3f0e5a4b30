//! The reference evaluator: a plain walk over the typed tree, written from the language's rules.
//!
//! It shares the checker and the prelude with the compiler, and nothing after them. A script's
//! coroutine is a Rust future that is polled by hand, so its state needs no thought here.

mod coroutine;
mod expression;
mod frame;
mod intrinsics;
mod numbers;
mod place;
mod tasks;
mod value;

use std::cell::{Cell, OnceCell, RefCell};
use std::io;
use std::rc::Rc;

use coroj_lang::Sources;
use coroj_lang::tree::{Label, Program};

use crate::voice::{Behaviour, Ending};
use tasks::Scheduler;
use value::{Value, Variable};

/// Expressions evaluated, plus bytes of text made.
const MAX_WORK: usize = 2_000_000;
const MAX_CALL_DEPTH: usize = 100;
/// Enough for [`MAX_CALL_DEPTH`] calls with room to spare.
const STACK_SIZE: usize = 256 << 20;

pub fn run(text: &str) -> Behaviour {
    let mut sources = Sources::new();
    let main = sources.add("generated.coro".to_owned(), text.to_owned());
    match coroj_lang::check(&mut sources, main, &mut |_| Err(io::ErrorKind::NotFound.into())) {
        Ok(program) => stacker::grow(STACK_SIZE, || what_is_certain(&program)),
        Err(errors) => {
            let errors = errors.iter().map(|error| error.render(&sources, false)).collect();
            Behaviour { output: String::new(), ending: Ending::Refused(errors) }
        }
    }
}

/// The other way to settle a point that the language leaves open. A program is run once with none
/// of these and once with each, and the compiler is held only to what all the runs agree on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Liberty {
    TemporariesGoFirstToLast,
    ArgumentsGoFirstToLast,
    /// As an `async` block's do, being its arguments.
    CapturesGoLastToFirst,
    /// Rather than wait among the temporaries of the abandoned expression.
    FailedCallReleasesArguments,
    ReassigningReleasesArgument,
    /// In `[e; n]`.
    EachItemReleasesTemporaries,
    /// One that is stored or passed on is copied, and itself stays a temporary.
    ArraysLinger,
    /// That of a `with` whose generator yields twice.
    SecondItemLingers,
    /// A block's value, when one of its `defer`s fails.
    AbandonedValueLingers,
}

const LIBERTIES: [Liberty; 9] = [
    Liberty::TemporariesGoFirstToLast,
    Liberty::ArgumentsGoFirstToLast,
    Liberty::CapturesGoLastToFirst,
    Liberty::FailedCallReleasesArguments,
    Liberty::ReassigningReleasesArgument,
    Liberty::EachItemReleasesTemporaries,
    Liberty::ArraysLinger,
    Liberty::SecondItemLingers,
    Liberty::AbandonedValueLingers,
];

fn what_is_certain(program: &Program) -> Behaviour {
    let usual = evaluate(program, None);
    if usual.ending == Ending::TooLong {
        return usual;
    }
    LIBERTIES.into_iter().map(|liberty| evaluate(program, Some(liberty))).fold(usual, common_part)
}

fn common_part(mut first: Behaviour, second: Behaviour) -> Behaviour {
    if first == second {
        return first;
    }
    let pairs = first.output.split_inclusive('\n').zip(second.output.split_inclusive('\n'));
    let length = pairs.take_while(|(a, b)| a == b).map(|(line, _)| line.len()).sum();
    first.output.truncate(length);
    let overriding = [Ending::TooLong, Ending::Unspecified]
        .into_iter()
        .find(|ending| [&first.ending, &second.ending].contains(&ending));
    Behaviour { ending: overriding.unwrap_or(Ending::Ambiguous), ..first }
}

fn evaluate(program: &Program, liberty: Option<Liberty>) -> Behaviour {
    let machine = Rc::new(Machine {
        program,
        liberty,
        globals: program.globals.keys().map(|_| Variable::default()).collect(),
        scheduler: Scheduler::default(),
        output: RefCell::default(),
        text: RefCell::default(),
        work: Cell::new(0),
        depth: Cell::new(0),
        unfinished: Cell::new(0),
        verdict: OnceCell::new(),
    });
    tasks::run_program(&machine);
    let only_cycles_remain = machine.unfinished.get() > 0;
    machine.stop(if only_cycles_remain { Ending::Unspecified } else { Ending::Finished });
    machine.verdict.get().expect("it has just been stopped").clone()
}

/// Why an expression has no value.
enum Exit<'p> {
    Break(Label, Value<'p>),
    Continue(Label),
    Return(Value<'p>),
    Error(Rc<str>),
    /// The coroutine around it is being destroyed.
    Destroy,
    /// The machine has stopped.
    Stop,
}

type Flow<'p, T = Value<'p>> = Result<T, Exit<'p>>;

impl Exit<'_> {
    fn error(message: &str) -> Self {
        Exit::Error(message.into())
    }
}

struct Machine<'p> {
    program: &'p Program,
    liberty: Option<Liberty>,
    globals: Vec<Variable<'p>>,
    scheduler: Scheduler<'p>,
    output: RefCell<String>,
    /// What the prelude's formatting has built so far.
    text: RefCell<String>,
    work: Cell<usize>,
    depth: Cell<usize>,
    /// Suspended coroutines and unawaited errors: whatever would show if it were released.
    unfinished: Cell<usize>,
    verdict: OnceCell<Behaviour>,
}

impl<'p> Machine<'p> {
    fn takes(&self, liberty: Liberty) -> bool {
        self.liberty == Some(liberty)
    }

    /// The order in which a closure keeps its captures.
    fn in_release_order<T: Copy>(&self, captures: &[T]) -> Vec<T> {
        let mut ordered = captures.to_vec();
        if self.takes(Liberty::CapturesGoLastToFirst) {
            ordered.reverse();
        }
        ordered
    }

    /// Only the first call counts. No script code runs after it.
    fn stop(&self, ending: Ending) {
        self.verdict.get_or_init(|| Behaviour { output: self.output.take(), ending });
    }

    /// Stops, because the language does not say what comes next.
    fn unspecified(&self) -> Exit<'p> {
        self.stop(Ending::Unspecified);
        Exit::Stop
    }

    fn spend(&self, work: usize) -> Flow<'p, ()> {
        if self.work.replace(self.work.get() + work) > MAX_WORK || self.depth.get() > MAX_CALL_DEPTH
        {
            self.stop(Ending::TooLong);
        }
        if self.verdict.get().is_some() { Err(Exit::Stop) } else { Ok(()) }
    }

    /// Runs `call` one level deeper on the native stack.
    fn nested<T>(&self, call: impl FnOnce() -> T) -> T {
        self.depth.update(|depth| depth + 1);
        let result = call();
        self.depth.update(|depth| depth - 1);
        result
    }
}
