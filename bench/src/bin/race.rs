//! The command that builds coroj and its peers, races them and prints the results.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use coroj_bench::contestant::{self, Contestant, Peer};
use coroj_bench::measure::{Entry, Outcome, interleave};
use coroj_bench::report::{Metric, Results, Row};
use coroj_bench::workload::{self, Size, Workload};

/// Race coroj against its peers, checking every output
#[derive(Parser)]
struct Options {
    /// Workloads or groups (coroutine, plain) to run [default: all]
    names: Vec<String>,
    /// Run at the small size, as a quick check
    #[arg(long)]
    small: bool,
    /// How many times to run each program; the least time counts
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Time this executable instead of building one
    #[arg(long, value_name = "PATH")]
    coroj: Option<PathBuf>,
    /// Time only the peers
    #[arg(long, conflicts_with = "coroj")]
    no_coroj: bool,
    /// The peers to race, separated by commas; none if the list is empty
    #[arg(long, value_delimiter = ',', num_args = 0..=1, default_value = "clang,clang-pool,gcc-pool,luajit,node")]
    peers: Vec<Peer>,
}

fn main() -> ExitCode {
    race(&Options::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn race(options: &Options) -> Result<ExitCode> {
    let workloads = workload::select(&options.names)?;
    let contestants = contestants(options)?;
    let cache = contestant::target_folder()?.join("race");
    let entry = |workload: &Workload, contestant: &Contestant| {
        let case = workload.case(size(options, contestant));
        Some(contestant.prepare(workload, &cache)?.map(|command| Entry { command, case }))
    };
    // Everything is built first, so that no compiler runs between timings.
    let entries: Vec<Vec<_>> = (workloads.iter())
        .map(|workload| contestants.iter().map(|contestant| entry(workload, contestant)).collect())
        .collect();

    let mut status = ExitCode::SUCCESS;
    let mut results = Results {
        contestants: contestants.iter().map(Contestant::name).collect(),
        has_coroj: !options.no_coroj,
        rows: Vec::new(),
    };
    for (Workload { name, group, .. }, entries) in workloads.into_iter().zip(entries) {
        eprintln!("running {name}");
        let outcomes = interleave(entries, options.runs);
        for (contestant, outcome) in results.contestants.iter().zip(&outcomes) {
            if let Outcome::Failed(error) = outcome {
                eprintln!("error: {name} with {contestant}: {error:#}");
                status = ExitCode::FAILURE;
            }
        }
        results.rows.push(Row { workload: name, group, outcomes });
    }
    println!("\n{}\n\n{}\n", results.table(Metric::Time), results.table(Metric::Memory));
    println!("Least of {} runs; ~ is scaled up from a shorter run.", options.runs);
    if results.has_coroj {
        println!("A ratio is peer / coroj, so above 1 coroj is ahead. Means are geometric.");
    }
    Ok(status)
}

/// coroj, if it is wanted, and then the chosen peers that are installed.
fn contestants(options: &Options) -> Result<Vec<Contestant>> {
    let mut contestants = Vec::new();
    if !options.no_coroj {
        let path = options.coroj.clone().map_or_else(contestant::build_coroj, Ok)?;
        ensure!(path.is_file(), "there is no executable at {}", path.display());
        contestants.push(Contestant::Coroj(std::path::absolute(path)?));
    }
    for &peer in &options.peers {
        match peer.version() {
            Some(version) => {
                println!("{}: {version}", peer.name());
                contestants.push(Contestant::Peer(peer, version));
            }
            None => println!("{}: skipped, as {} is not installed", peer.name(), peer.tool()),
        }
    }
    ensure!(!contestants.is_empty(), "there is nothing to race");
    Ok(contestants)
}

fn size(options: &Options, contestant: &Contestant) -> Size {
    match (options.small, contestant.is_scripting_peer()) {
        (true, _) => Size::Small,
        (false, true) => Size::Script,
        (false, false) => Size::Full,
    }
}
