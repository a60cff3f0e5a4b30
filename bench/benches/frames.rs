//! Frame size as a criterion measurement, for coroj and the peers that are installed.
//!
//! Criterion plans its samples by the clock, so each iteration really asks its compiler or program
//! for the size. It heads every measurement "time"; these are bytes.

use std::time::Duration;

use anyhow::{Context, Result};
use comfy_table::{CellAlignment, Table, presets};
use coroj::{Options, Source};
use coroj_bench::contestant::target_folder;
use coroj_bench::frames::{self, Builds, Sizes};
use criterion::measurement::{Measurement, ValueFormatter};
use criterion::{Criterion, SamplingMode, Throughput};

type Contestant = (&'static str, Box<dyn Fn() -> Result<Sizes>>);

fn main() -> Result<()> {
    let cache = target_folder()?.join("race");
    let mut contestants: Vec<Contestant> = vec![("coroj", Box::new(coroj_sizes))];
    for (name, builds) in [("clang", Builds::clang(&cache)?), ("rustc", Builds::rustc(&cache)?)] {
        match builds {
            Some(builds) => contestants.push((name, Box::new(move || builds.sizes()))),
            None => eprintln!("{name} is not installed"),
        }
    }
    let columns = contestants.iter().map(|(name, sizes)| Ok((*name, sizes()?)));
    let columns: Vec<(&str, Sizes)> = columns.collect::<Result<_>>()?;
    // coroj also reports the children, which a peer counts as part of their parents.
    let names = Vec::from_iter(columns[columns.len() - 1].1.iter().map(|(name, _)| &name[..]));

    let mut criterion = Criterion::default()
        .with_measurement(Bytes)
        .sample_size(10)
        .nresamples(1001)
        .warm_up_time(Duration::from_millis(1))
        .measurement_time(Duration::from_millis(500))
        .configure_from_args();
    for name in &names {
        let mut group = criterion.benchmark_group(format!("frame_size/{name}"));
        group.sampling_mode(SamplingMode::Flat);
        for (contestant, sizes) in &contestants {
            let measure = |_| sizes().and_then(|sizes| size_of(&sizes, name)).unwrap();
            group.bench_function(*contestant, |bencher| {
                bencher.iter_custom(|iterations| (0..iterations).map(measure).sum());
            });
        }
    }
    println!("{}", table(&names, &columns)?);
    Ok(())
}

fn coroj_sizes() -> Result<Sizes> {
    let source = Source::read(&frames::source("coro"))?;
    let report = coroj::frames::report(&source, &Options::default())?;
    Ok(report.frames.into_iter().map(|frame| (frame.name, frame.size)).collect())
}

fn size_of(sizes: &Sizes, name: &str) -> Result<f64> {
    let found = sizes.iter().find(|(known, _)| known == name);
    found.map(|&(_, size)| size.into()).with_context(|| format!("no size for `{name}`"))
}

fn table(names: &[&str], columns: &[(&str, Sizes)]) -> Result<Table> {
    let mut rows = Vec::from_iter(names.iter().map(|&name| vec![name.to_owned()]));
    let mut means = vec!["geometric mean".to_owned()];
    for (_, sizes) in columns {
        let mut product = 1.0;
        for (row, name) in rows.iter_mut().zip(names) {
            let size = size_of(sizes, name)?;
            row.push(size.to_string());
            product *= size;
        }
        means.push(format!("{:.1}", product.powf(1.0 / names.len() as f64)));
    }
    let mut table = Table::new();
    let header = ["bytes"].into_iter().chain(columns.iter().map(|(name, _)| *name));
    table.load_preset(presets::ASCII_MARKDOWN).set_header(header).add_rows(rows).add_row(means);
    let numbers = table.column_iter_mut().skip(1);
    numbers.for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    Ok(table)
}

/// A size does not accumulate between two moments, so it is only ever given to `iter_custom`.
struct Bytes;

impl Measurement for Bytes {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!("a size is given to `iter_custom`")
    }

    fn add(&self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, bytes: &f64) -> f64 {
        *bytes
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Bytes {
    fn scale_values(&self, _: f64, _: &mut [f64]) -> &'static str {
        "B"
    }

    fn scale_throughputs(&self, _: f64, _: &Throughput, _: &mut [f64]) -> &'static str {
        "B"
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        "B"
    }
}
