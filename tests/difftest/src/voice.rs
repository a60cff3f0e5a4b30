//! The ways to run a program, and what is compared between them.

use std::fmt;

use coroj::{Lowering, Options, Settings, Source};
use serde::{Deserialize, Serialize};

use crate::reference;

const LOWERINGS: [Lowering; 3] = [Lowering::Switch, Lowering::Continuation, Lowering::Once];
/// Low enough that no run takes long to reach it.
const MAX_MEMORY: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Voice {
    Reference,
    /// `lowering` is an index into [`LOWERINGS`].
    Compiled {
        level: Level,
        lowering: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    Unoptimized,
    /// Leaves to elision the coroutines that fusion would take.
    Unfused,
    Full,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Behaviour {
    pub output: String,
    pub ending: Ending,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Finished,
    /// With this error message.
    Failed(String),
    /// It finished with objects still alive.
    Leaked,
    /// It did not compile.
    Refused(String),
    /// A panic, a signal or a hang.
    Crashed(String),
    /// From the reference: the program must fail, but its cleanup on the way is not laid down.
    Doomed,
    /// From the reference: what follows depends on an order that the compiler may choose.
    Ambiguous,
    /// From the reference: the language does not say what follows this output.
    Unspecified,
    /// From the reference: the program does too much to be worth running.
    TooLong,
}

impl Voice {
    /// The ways to compile the program of `seed`. Compiling is nearly all of the cost, so each
    /// lowering is forced at only one level, which goes round with the seed.
    pub fn compiled(seed: u64) -> impl Iterator<Item = Voice> {
        let levels = [Level::Unoptimized, Level::Unfused, Level::Full];
        let levels = levels.into_iter().cycle().skip((seed % levels.len() as u64) as usize);
        let usual = [(Level::Unoptimized, None), (Level::Full, None)];
        let all = usual.into_iter().chain(levels.zip((0..LOWERINGS.len()).map(Some)));
        all.map(|(level, lowering)| Voice::Compiled { level, lowering })
    }

    /// Runs the program in this process, which a fault in the compiler may therefore end.
    pub fn run(self, program: &str) -> Behaviour {
        let Voice::Compiled { level, lowering } = self else { return reference::run(program) };
        let lowering = lowering.map(|index| LOWERINGS[index]);
        let (optimize, fuse) = (level != Level::Unoptimized, level == Level::Full);
        let options = Options {
            optimize,
            fuse,
            lowering,
            verify: true,
            check_heap: true,
            ..Options::default()
        };
        let settings =
            Settings { virtual_time: true, max_memory: MAX_MEMORY, ..Settings::default() };
        let outcome = coroj_tests::run(&Source::new("generated.coro", program), &options, settings);
        let headline = outcome.stderr.lines().next().unwrap_or_default();
        let ending = match outcome.status {
            0 if outcome.stats.is_some_and(|stats| stats.live_objects == 0) => Ending::Finished,
            0 => Ending::Leaked,
            1 => Ending::Failed(headline.trim_start_matches("error: ").to_owned()),
            _ => Ending::Refused(outcome.stderr),
        };
        Behaviour { output: outcome.stdout, ending }
    }
}

/// As options of `coroj run`.
impl fmt::Display for Voice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Voice::Compiled { level, lowering } = *self else {
            return f.write_str("the reference evaluator");
        };
        f.write_str(match level {
            Level::Unoptimized => "coroj run -O0",
            Level::Unfused => "coroj run --no-fusion",
            Level::Full => "coroj run",
        })?;
        lowering.map_or(Ok(()), |index| {
            write!(f, " --lowering {}", format!("{:?}", LOWERINGS[index]).to_lowercase())
        })
    }
}

impl fmt::Display for Behaviour {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}({})", self.output, self.ending)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ending::Finished => f.write_str("finished"),
            Ending::Failed(message) => write!(f, "failed: {message}"),
            Ending::Leaked => f.write_str("left objects alive"),
            Ending::Refused(errors) => write!(f, "did not compile:\n{errors}"),
            Ending::Crashed(cause) => write!(f, "crashed: {cause}"),
            Ending::Doomed => f.write_str("failed"),
            Ending::Ambiguous => f.write_str("reached an order that the compiler may choose"),
            Ending::Unspecified => f.write_str("reached unspecified behaviour"),
            Ending::TooLong => f.write_str("skipped as too long"),
        }
    }
}
