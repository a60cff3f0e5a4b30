//! One test for each conformance program, example, workload and listing in the manual, optimised
//! and not. The README describes their files.

use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs, io};

use coroj::{Lowering, Options, Settings, Source, System};
use coroj_bench::workload::{self, Size};
use coroj_tests::{CONFORMANCE_AND_EXAMPLES, paths};
use libtest_mimic::{Arguments, Failed, Trial};
use similar::TextDiff;

#[derive(Clone)]
struct Case {
    name: String,
    source: Source,
    arguments: Vec<String>,
    /// `None` if the program comes with no expected output.
    stdout: Option<String>,
}

fn main() -> ExitCode {
    env::set_current_dir(coroj_tests::workspace()).expect("the workspace is a folder");
    let programs = CONFORMANCE_AND_EXAMPLES.into_iter().flat_map(paths).map(program);
    let pages = paths("README.md").chain(paths("docs/*.md"));
    let cases = programs.chain(pages.flat_map(listings)).chain(workloads());
    let trials = cases.flat_map(|case| {
        modes(&case).into_iter().map(move |(mode, options)| {
            let case = case.clone();
            Trial::test(format!("{}::{mode}", case.name), move || check(case, &options))
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn modes(case: &Case) -> Vec<(&'static str, Options)> {
    let optimised = Options { verify: true, ..Options::default() };
    let checked = Options { check_heap: true, ..optimised };
    let mut modes = vec![
        ("optimised", optimised),
        ("checked", checked),
        ("O0", Options { optimize: false, ..checked }),
    ];
    if case.name.starts_with("conformance") {
        // Fusion would leave few coroutines to lower.
        let unfused = |lowering| Options { lowering: Some(lowering), fuse: false, ..optimised };
        modes.extend([
            ("unfused", Options { fuse: false, ..checked }),
            ("switch", unfused(Lowering::Switch)),
            ("continuation", unfused(Lowering::Continuation)),
            ("once", unfused(Lowering::Once)),
        ]);
    }
    modes
}

fn program(path: PathBuf) -> Case {
    let source = Source::read(&path).expect("a program is text");
    Case {
        name: path.strip_prefix("tests").unwrap_or(&path).with_extension("").display().to_string(),
        stdout: fs::read_to_string(path.with_extension("out")).ok(),
        arguments: headers(&source, "args")
            .flat_map(str::split_whitespace)
            .map(Into::into)
            .collect(),
        source,
    }
}

/// Each `coro` block of a page, which prints the `output` block that follows it, or else nothing.
fn listings(page: PathBuf) -> Vec<Case> {
    let text = fs::read_to_string(&page).expect("a page is text");
    let blocks: Vec<&str> = text.split("```").skip(1).step_by(2).collect();
    let listing = |(index, block): (usize, &&str)| {
        let name = format!("{}/block_{}", page.display(), index + 1);
        let output = blocks.get(index + 1).and_then(|next| next.strip_prefix("output\n"));
        Some(Case {
            source: Source::new(&name, block.strip_prefix("coro\n")?),
            stdout: Some(output.unwrap_or_default().into()),
            arguments: Vec::new(),
            name,
        })
    };
    blocks.iter().enumerate().filter_map(listing).collect()
}

fn workloads() -> impl Iterator<Item = Case> {
    workload::select(&[]).expect("the manifest is valid").into_iter().map(|workload| {
        let small = workload.case(Size::Small);
        let path = workload.source("coro").expect("every workload is written in Coro");
        Case {
            name: format!("workloads/{}", workload.name),
            source: Source::read(&path).expect("a workload is text"),
            arguments: vec![small.n.to_string()],
            stdout: Some(small.output),
        }
    })
}

fn check(case: Case, options: &Options) -> Result<(), Failed> {
    let source = case.source;
    let status = headers(&source, "exit").next().map_or(Ok(0), str::parse)?;
    let stdout = case.stdout.or((status == 2).then(String::new)).ok_or("there is no .out file")?;

    let outcome = coroj_tests::run(&source, options, settings(&source, case.arguments)?);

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
    if let Some(count @ 1..) = outcome.stats.map(|stats| stats.live_objects) {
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
