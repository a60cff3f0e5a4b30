//! One test for each conformance program, example and workload, optimised and not. The README
//! describes their files.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use coroj::{Options, Settings, Source, System};
use coroj_bench::workload::{self, Size};
use libtest_mimic::{Arguments, Failed, Trial};
use similar::TextDiff;

#[derive(Clone)]
struct Case {
    name: String,
    path: PathBuf,
    arguments: Vec<String>,
    /// `None` if the program has no `.out` file.
    stdout: Option<String>,
}

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this is in the workspace");
    let conformance = programs_in(&root.join("tests"), "conformance/**/*.coro");
    let examples = programs_in(root, "examples/*.coro").filter(|case| case.stdout.is_some());
    let trials = conformance.chain(examples).chain(workloads()).flat_map(|case| {
        [("optimised", true), ("O0", false)].map(|(mode, optimize)| {
            let case = case.clone();
            Trial::test(format!("{}::{mode}", case.name), move || check(case, optimize))
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn programs_in(folder: &Path, pattern: &str) -> impl Iterator<Item = Case> + use<> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    let paths = glob::glob(&pattern).expect("the pattern is valid").map(Result::unwrap);
    let is_module = |path: &Path| path.file_name().unwrap().to_string_lossy().starts_with("mod_");
    let folder = folder.to_owned();
    paths.filter(move |path| !is_module(path)).map(move |path| Case {
        name: path.strip_prefix(&folder).unwrap().with_extension("").display().to_string(),
        stdout: fs::read_to_string(path.with_extension("out")).ok(),
        arguments: Vec::new(),
        path,
    })
}

fn workloads() -> impl Iterator<Item = Case> {
    workload::select(&[]).expect("the manifest is valid").into_iter().map(|workload| {
        let small = workload.case(Size::Small);
        Case {
            name: format!("workloads/{}", workload.name),
            path: workload.source("coro").expect("every workload is written in Coro"),
            arguments: vec![small.n.to_string()],
            stdout: Some(small.output),
        }
    })
}

fn check(case: Case, optimize: bool) -> Result<(), Failed> {
    let source = Source::read(&case.path)?;
    let status = headers(&source, "exit").next().map_or(Ok(0), str::parse)?;
    let stdout = case.stdout.or((status == 2).then(String::new)).ok_or("there is no .out file")?;
    let options = Options { optimize, verify: true, ..Options::default() };

    let outcome = coroj_tests::run(&source, &options, settings(&source, case.arguments)?);

    let mut faults = Vec::new();
    if outcome.status != status {
        faults.push(format!("the exit status is {}, not {status}", outcome.status));
    }
    if outcome.stdout != stdout && outcome.status != 2 {
        let diff = TextDiff::from_lines(&stdout, &outcome.stdout);
        faults.push(diff.unified_diff().header("expected", "actual").to_string());
    }
    for text in headers(&source, "stderr").filter(|text| !mentions(&outcome.stderr, text)) {
        faults.push(format!("standard error lacks {text:?}"));
    }
    if let Some(count @ 1..) = outcome.live_objects {
        faults.push(format!("{count} objects were never freed"));
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err((faults.join("\n") + "\n" + &outcome.stderr).into())
    }
}

fn settings(source: &Source, arguments: Vec<String>) -> Result<Settings, Failed> {
    let system = System { input: Some(Box::new(io::empty())), ..System::unrestricted(arguments) };
    let mut settings = Settings { system, ..Settings::default() };
    let mut flags = headers(source, "flags").flat_map(str::split_whitespace);
    while let Some(flag) = flags.next() {
        match flag {
            "--virtual-time" => settings.virtual_time = true,
            "--max-memory" => settings.max_memory = flags.next().unwrap_or_default().parse()?,
            _ => return Err(format!("the harness does not know the flag `{flag}`").into()),
        }
    }
    Ok(settings)
}

/// The text of each line `// key: text`.
fn headers<'a>(source: &'a Source, key: &'a str) -> impl Iterator<Item = &'a str> {
    let value = move |line: &'a str| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(':');
    source.text.lines().filter_map(value).map(str::trim)
}

/// `a.coro:12` does not mention `a.coro:1`.
fn mentions(stderr: &str, text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut rests = stderr.match_indices(text).map(|(start, _)| &stderr[start + text.len()..]);
    rests.any(|rest| !(text.ends_with(is_digit) && rest.starts_with(is_digit)))
}
