//! The workloads, as `workloads/workloads.toml` describes them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
pub struct Workload {
    pub name: String,
    pub group: String,
    n: u64,
    output: String,
    small: u64,
    small_output: String,
    script_n: Option<u64>,
    script_output: Option<String>,
}

/// Which of a workload's sizes to run.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Size {
    Full,
    /// The full size, or less where a scripting peer would take too long.
    Script,
    Small,
}

/// The argument of one run and what it must print.
#[derive(Clone, PartialEq, Debug)]
pub struct Case {
    pub n: u64,
    pub output: String,
    /// What to multiply the time by, if the run stands in for a longer one.
    pub scale: Option<f64>,
}

impl Workload {
    pub fn case(&self, size: Size) -> Case {
        let (n, output, scale) = match (size, self.script_n, &self.script_output) {
            (Size::Small, ..) => (self.small, &self.small_output, None),
            (Size::Script, Some(n), Some(output)) => (n, output, Some(self.n as f64 / n as f64)),
            _ => (self.n, &self.output, None),
        };
        Case { n, output: output.clone(), scale }
    }

    /// Where this workload's program in the language of `extension` is, if it has one.
    pub fn source(&self, extension: &str) -> Option<PathBuf> {
        let path = folder().join(&self.name).join("main").with_extension(extension);
        path.exists().then_some(path)
    }
}

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads")
}

/// The workloads that `names` pick by name or by group; all of them if there are no names.
pub fn select(names: &[String]) -> Result<Vec<Workload>> {
    #[derive(Deserialize)]
    struct Manifest {
        workload: Vec<Workload>,
    }

    let path = folder().join("workloads.toml");
    let context = || format!("cannot read {}", path.display());
    let text = std::fs::read_to_string(&path).with_context(context)?;
    let mut all = toml::from_str::<Manifest>(&text).with_context(context)?.workload;

    let picks =
        |name: &String, workload: &Workload| [&workload.name, &workload.group].contains(&name);
    if let Some(unknown) =
        names.iter().find(|name| !all.iter().any(|workload| picks(name, workload)))
    {
        let mut known: Vec<_> = all.iter().map(|workload| workload.group.as_str()).collect();
        known.dedup();
        known.extend(all.iter().map(|workload| workload.name.as_str()));
        bail!("`{unknown}` is not a workload or a group; choose from {}", known.join(", "));
    }
    all.retain(|workload| names.is_empty() || names.iter().any(|name| picks(name, workload)));
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_groups_select_in_manifest_order() {
        let chosen = select(&["plain".into(), "sieve".into(), "nbody".into()]).unwrap();
        let names: Vec<_> = chosen.iter().map(|workload| &workload.name).collect();
        assert_eq!(names, ["sieve", "nbody", "fannkuch", "binary_trees", "word_count"]);
    }

    #[test]
    fn an_unknown_name_lists_the_choices() {
        let error = select(&["seive".into()]).unwrap_err().to_string();
        assert!(
            error.contains("`seive`") && error.contains("coroutine, plain, pipeline"),
            "{error}"
        );
    }

    #[test]
    fn only_a_shortened_run_is_scaled() {
        let [pipeline, sieve] = &select(&["pipeline".into(), "sieve".into()]).unwrap()[..] else {
            panic!("two workloads were named");
        };
        assert_eq!(pipeline.case(Size::Script).scale, Some(20.0));
        assert_eq!(pipeline.case(Size::Full).scale, None);
        assert_eq!(sieve.case(Size::Script), sieve.case(Size::Full));
    }

    #[test]
    fn every_workload_is_complete() {
        for workload in select(&[]).unwrap() {
            assert_eq!(workload.script_n.is_some(), workload.script_output.is_some());
            for extension in ["coro", "cpp", "lua", "js"] {
                assert!(workload.source(extension).is_some(), "{} in {extension}", workload.name);
            }
        }
    }
}
