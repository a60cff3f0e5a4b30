//! Decides whether the voices agree about a program.

use std::fmt;
use std::mem::discriminant;

use similar::TextDiff;

use crate::voice::{Behaviour, Ending, Voice};
use crate::worker::Worker;

const MAX_DIFF_LINES: usize = 30;

pub struct Testimony {
    voice: Voice,
    behaviour: Behaviour,
}

pub struct Fault {
    expected: Option<Testimony>,
    actual: Testimony,
}

/// Runs `program` in the reference evaluator and then in each of `voices`. If all is well, the
/// result is how the reference ended.
pub fn compare(
    worker: &mut Worker,
    program: &str,
    voices: impl IntoIterator<Item = Voice>,
) -> Result<Ending, Box<Fault>> {
    let mut hear = |voice| {
        let actual = Testimony { voice, behaviour: worker.run(voice, program) };
        match actual.behaviour.ending {
            Ending::Leaked | Ending::Refused(_) | Ending::Crashed(_) => {
                Err(Box::new(Fault { expected: None, actual }))
            }
            _ => Ok(actual),
        }
    };
    let mut expected = hear(Voice::Reference)?;
    let ending = expected.behaviour.ending.clone();
    for voice in voices.into_iter().filter(|_| ending != Ending::TooLong) {
        let actual = hear(voice)?;
        if !allows(&expected.behaviour, &actual.behaviour) {
            return Err(Box::new(Fault { expected: Some(expected), actual }));
        }
        // What the compiler may choose, it must choose alike with any options.
        if matches!(expected.behaviour.ending, Ending::Doomed | Ending::Ambiguous) {
            expected = actual;
        }
    }
    Ok(ending)
}

fn allows(expected: &Behaviour, actual: &Behaviour) -> bool {
    let starts_alike = actual.output.starts_with(&expected.output);
    match expected.ending {
        Ending::Unspecified | Ending::Ambiguous => starts_alike,
        Ending::Doomed => starts_alike && matches!(actual.ending, Ending::Failed(_)),
        _ => expected == actual,
    }
}

impl Fault {
    /// The compiled voices that it takes to show it.
    pub fn voices(&self) -> Vec<Voice> {
        let voices = self.expected.iter().chain([&self.actual]).map(|testimony| testimony.voice);
        voices.filter(|&voice| voice != Voice::Reference).collect()
    }

    /// Keeps shrinking from drifting to another fault, such as a program that does not compile.
    pub fn resembles(&self, other: &Fault) -> bool {
        let kind = |fault: &Fault| {
            let ending = discriminant(&fault.actual.behaviour.ending);
            (fault.actual.voice, fault.expected.is_none().then_some(ending))
        };
        kind(self) == kind(other)
    }

    /// Any careless edit would have the same fault.
    pub fn is_refusal(&self) -> bool {
        matches!(self.actual.behaviour.ending, Ending::Refused(_))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Testimony { voice, behaviour } = &self.actual;
        let Some(expected) = &self.expected else {
            return writeln!(f, "{voice}: {}", behaviour.ending);
        };
        let (old, new) = (expected.behaviour.to_string(), behaviour.to_string());
        let diff = TextDiff::from_lines(&old, &new);
        let diff =
            diff.unified_diff().header(&expected.voice.to_string(), &voice.to_string()).to_string();
        diff.lines().take(MAX_DIFF_LINES).try_for_each(|line| writeln!(f, "{line}"))
    }
}
