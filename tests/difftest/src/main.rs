//! The differential tester: generates programs, runs each in the reference evaluator and compiled
//! in several ways, and shrinks those on which they differ. See `docs/testing.md`.

#![forbid(unsafe_code)]

mod compare;
mod generate;
mod reference;
mod shrink;
mod voice;
mod worker;

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{fs, io};

use clap::Parser;

use compare::{Fault, compare};
use generate::Node;
use voice::Voice;
use worker::Worker;

/// Compares the ways of running generated Coro programs. Exits with 1 if they differ.
#[derive(Parser)]
struct Arguments {
    /// The programs to try
    #[arg(long, value_name = "A..B", default_value = "0..1000", value_parser = parse_range)]
    seeds: Range<u64>,
    /// Stop after this many faults
    #[arg(long, value_name = "N", default_value_t = 5)]
    max_faults: usize,
    /// Print the programs instead of running them
    #[arg(long)]
    print: bool,
    /// Compare on this program instead of generated ones
    #[arg(long, conflicts_with_all = ["seeds", "print"])]
    file: Option<PathBuf>,
    #[arg(long, hide = true)]
    worker: bool,
}

fn parse_range(text: &str) -> Result<Range<u64>, Box<dyn Error + Send + Sync>> {
    let (start, end) = text.split_once("..").ok_or("expected a range such as 0..1000")?;
    Ok(start.parse()?..end.parse()?)
}

fn main() -> io::Result<ExitCode> {
    let arguments = Arguments::parse();
    let mut faults = 0;
    if arguments.worker {
        worker::serve()?;
    } else if arguments.print {
        arguments.seeds.for_each(|seed| println!("// seed {seed}\n{}", generate::program(seed)));
    } else if let Some(path) = arguments.file {
        faults = check(1, [Node::text(fs::read_to_string(path)?)].into_iter().zip(0..));
    } else {
        let programs = arguments.seeds.map(|seed| (generate::program(seed), seed));
        faults = check(arguments.max_faults, programs);
    }
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints each fault and then a summary, and returns the number of faults.
fn check(max_faults: usize, programs: impl Iterator<Item = (Node, u64)>) -> usize {
    let mut worker = Worker::default();
    let mut endings = BTreeMap::<String, usize>::new();
    let mut faults = 0;
    for (program, seed) in programs {
        match compare(&mut worker, &program.to_string(), Voice::compiled(seed)) {
            Ok(ending) => *endings.entry(ending.to_string()).or_default() += 1,
            Err(fault) => {
                faults += 1;
                let (program, fault) = smallest(&mut worker, program, fault);
                println!("// seed {seed}");
                fault.to_string().lines().for_each(|line| println!("// {line}"));
                println!("{program}");
            }
        }
        if faults >= max_faults {
            break;
        }
    }
    println!("{} programs, {faults} faults", faults + endings.values().sum::<usize>());
    endings.iter().for_each(|(ending, count)| println!("{count:>8} {ending}"));
    faults
}

fn smallest(worker: &mut Worker, program: Node, mut fault: Box<Fault>) -> (Node, Box<Fault>) {
    if fault.is_refusal() {
        return (program, fault);
    }
    let program = shrink::shrink(program, |candidate| {
        let found = compare(worker, candidate, fault.voices()).err();
        found.filter(|found| found.resembles(&fault)).map(|found| fault = found).is_some()
    });
    (program, fault)
}
