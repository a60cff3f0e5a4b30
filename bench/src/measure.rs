//! Running programs and measuring them.
//!
//! Noise only ever adds to CPU time, so the least of several runs is kept. Contestants take turns
//! so that a slow spell of the machine falls on all of them.

use std::io::Read;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::contestant::CommandLine;
use crate::workload::Case;

/// One contestant's run of one workload, ready to go.
pub struct Entry {
    pub command: CommandLine,
    pub case: Case,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Measurement {
    /// User and system time of the whole process.
    pub seconds: f64,
    pub peak_bytes: u64,
    /// Whether `seconds` is scaled up from a shorter run.
    pub scaled: bool,
}

#[derive(Debug)]
pub enum Outcome {
    /// The workload is not written in this contestant's language.
    Absent,
    Failed(anyhow::Error),
    Measured(Measurement),
}

/// Runs each entry once a round. One that fails, in its build or in any round, is not run again.
pub fn interleave(entries: Vec<Option<Result<Entry>>>, rounds: u32) -> Vec<Outcome> {
    let mut lanes: Vec<_> = entries
        .into_iter()
        .map(|entry| match entry.transpose() {
            Ok(entry) => (entry, Outcome::Absent),
            Err(error) => (None, Outcome::Failed(error)),
        })
        .collect();
    for _ in 0..rounds {
        for (entry, outcome) in &mut lanes {
            let Some(entry) = entry else { continue };
            *outcome = match &*outcome {
                Outcome::Failed(_) => continue,
                Outcome::Absent => run(entry),
                Outcome::Measured(best) => run(entry).map(|latest| best.least(latest)),
            }
            .map_or_else(Outcome::Failed, Outcome::Measured);
        }
    }
    lanes.into_iter().map(|(_, outcome)| outcome).collect()
}

impl Measurement {
    fn least(self, other: Measurement) -> Measurement {
        Measurement {
            seconds: self.seconds.min(other.seconds),
            peak_bytes: self.peak_bytes.min(other.peak_bytes),
            ..self
        }
    }
}

fn run(Entry { command, case }: &Entry) -> Result<Measurement> {
    let (program, arguments) = command.split_first().context("the command is empty")?;
    let mut child = Command::new(program)
        .args(arguments)
        .arg(case.n.to_string())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {}", program.display()))?;
    let mut output = Vec::new();
    child.stdout.take().context("the output is not piped")?.read_to_end(&mut output)?;
    let finished = child.wait4()?;
    ensure!(finished.status.success(), "ended with {}", finished.status);
    let output = String::from_utf8_lossy(&output);
    ensure!(output == case.output, "printed {output:?} instead of {:?}", case.output);
    let usage = finished.rusage;
    Ok(Measurement {
        seconds: (usage.utime + usage.stime).as_secs_f64() * case.scale.unwrap_or(1.0),
        peak_bytes: usage.maxrss,
        scaled: case.scale.is_some(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An entry that runs a shell script, with the size as `$0`, and must print 7.
    fn script(text: &str) -> Option<Result<Entry>> {
        let case = Case { n: 7, output: "7\n".into(), scale: Some(2.0) };
        Some(Ok(Entry { command: vec!["sh".into(), "-c".into(), text.into()], case }))
    }

    #[test]
    fn only_a_run_that_succeeds_with_the_right_output_is_measured() {
        let entries = vec![script("echo $0"), script("echo 8"), script("echo $0; exit 3"), None];
        let outcomes = interleave(entries, 2);
        let [
            Outcome::Measured(good),
            Outcome::Failed(wrong),
            Outcome::Failed(crashed),
            Outcome::Absent,
        ] = &outcomes[..]
        else {
            panic!("{outcomes:?}");
        };
        assert!(good.scaled && good.peak_bytes > 0);
        assert_eq!(wrong.to_string(), r#"printed "8\n" instead of "7\n""#);
        assert_eq!(crashed.to_string(), "ended with exit status: 3");
    }

    #[test]
    fn time_and_memory_each_keep_their_least() {
        let run = |seconds, peak_bytes| Measurement { seconds, peak_bytes, scaled: false };
        assert_eq!(run(1.0, 20).least(run(2.0, 10)), run(1.0, 10));
    }
}
