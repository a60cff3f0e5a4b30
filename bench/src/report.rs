//! The results as Markdown tables, which read well in a terminal and paste into the manual.

use comfy_table::{CellAlignment, Table, presets};

use crate::measure::{Measurement, Outcome};

pub struct Results {
    /// The name of each contestant.
    pub contestants: Vec<String>,
    /// Whether the first contestant is coroj, to which the others are then compared.
    pub has_coroj: bool,
    /// Those of a group are together.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub workload: String,
    pub group: String,
    /// One for each contestant.
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone, Copy)]
pub enum Metric {
    /// CPU time in milliseconds.
    Time,
    /// Peak resident memory in MiB.
    Memory,
}

impl Metric {
    fn of(self, outcome: &Outcome) -> Option<f64> {
        let Outcome::Measured(Measurement { seconds, peak_bytes, .. }) = *outcome else {
            return None;
        };
        Some(match self {
            Metric::Time => seconds * 1e3,
            Metric::Memory => peak_bytes as f64 / f64::from(1 << 20),
        })
    }

    fn show(self, outcome: &Outcome) -> String {
        let scaled =
            matches!((self, outcome), (Metric::Time, Outcome::Measured(run)) if run.scaled);
        match (self.of(outcome), outcome) {
            (Some(value), _) => format!("{}{value:.1}", if scaled { "~" } else { "" }),
            (None, Outcome::Failed(_)) => "FAILED".to_owned(),
            (None, _) => "-".to_owned(),
        }
    }
}

impl Results {
    pub fn table(&self, metric: Metric) -> String {
        let compares = self.has_coroj && self.contestants.len() > 1;
        let title = match metric {
            Metric::Time => "CPU ms",
            Metric::Memory => "peak MiB",
        };
        let names = self.contestants.iter().map(String::as_str);
        let mut table = Table::new();
        table.load_preset(presets::ASCII_MARKDOWN);
        table.set_header([title].into_iter().chain(names).chain(compares.then_some("best")));
        for group in self.rows.chunk_by(|a, b| a.group == b.group) {
            if compares {
                table.add_rows(compared(group, metric));
            } else {
                table.add_rows(group.iter().map(|row| cells(row, metric)));
            }
        }
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table.to_string()
    }
}

fn cells(row: &Row, metric: Metric) -> Vec<String> {
    let figures = row.outcomes.iter().map(|outcome| metric.show(outcome));
    [row.workload.clone()].into_iter().chain(figures).collect()
}

/// The rows of a group with their ratios, then a row of geometric means.
fn compared(group: &[Row], metric: Metric) -> Vec<Vec<String>> {
    let ratios: Vec<_> = group.iter().map(|row| ratios(row, metric)).collect();
    let mut lines = Vec::new();
    for (row, ratios) in group.iter().zip(&ratios) {
        let mut line = cells(row, metric);
        line.push(String::new());
        for (cell, ratio) in line[2..].iter_mut().zip(ratios) {
            if let Some(ratio) = ratio {
                *cell = format!("{cell} {ratio:6.2}x");
            }
        }
        lines.push(line);
    }
    let means = (0..ratios[0].len()).map(|column| {
        let known: Vec<f64> = ratios.iter().filter_map(|row| row[column]).collect();
        match known.len() {
            0 => "-".to_owned(),
            count if count < group.len() => {
                format!("({count} of {}) {:6.2}x", group.len(), geometric_mean(&known))
            }
            _ => format!("{:.2}x", geometric_mean(&known)),
        }
    });
    lines.push(
        [format!("{} mean", group[0].group), String::new()].into_iter().chain(means).collect(),
    );
    lines
}

/// Each peer's figure divided by coroj's, and then the least of those.
fn ratios(row: &Row, metric: Metric) -> Vec<Option<f64>> {
    // A run too short for the clock has no ratio.
    let figure = |outcome| metric.of(outcome).filter(|&value| value > 0.0);
    let coroj = figure(&row.outcomes[0]);
    let mut ratios: Vec<_> =
        row.outcomes[1..].iter().map(|peer| Some(figure(peer)? / coroj?)).collect();
    ratios.push(ratios.iter().flatten().copied().reduce(f64::min));
    ratios
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results(has_coroj: bool) -> Results {
        let ran = |seconds, scaled| {
            Outcome::Measured(Measurement { seconds, peak_bytes: 3 << 20, scaled })
        };
        let failed = || Outcome::Failed(anyhow::anyhow!("wrong output"));
        let row = |workload: &str, group: &str, outcomes: [Outcome; 3]| Row {
            workload: workload.into(),
            group: group.into(),
            outcomes: outcomes.into(),
        };
        Results {
            contestants: ["first", "second", "third"].map(String::from).into(),
            has_coroj,
            rows: vec![
                row("a", "coroutine", [ran(0.1, false), ran(0.2, false), ran(3.0, true)]),
                row("b", "coroutine", [ran(0.1, false), ran(0.8, false), ran(0.05, false)]),
                row("c", "plain", [ran(0.2, false), ran(0.1, false), Outcome::Absent]),
                row("d", "plain", [failed(), ran(0.1, false), ran(0.1, false)]),
            ],
        }
    }

    #[test]
    fn peers_are_compared_with_coroj_and_averaged_by_group() {
        insta::assert_snapshot!(results(true).table(Metric::Time));
    }

    #[test]
    fn without_coroj_there_are_no_ratios() {
        insta::assert_snapshot!(results(false).table(Metric::Memory));
    }
}
