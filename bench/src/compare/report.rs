//! The results, reduced over rounds. This is also the shape of the JSON.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::machine::Machine;
use crate::catalog::Row;
use crate::figure::{Figure, Summary, Unit};
use crate::session::Usage;

pub struct Measurement {
    pub figures: Vec<Figure>,
    pub usage: Usage,
}

/// One contender's rounds on one row. A single failed round voids them all.
pub struct Side {
    pub label: &'static str,
    pub rounds: Result<Vec<Measurement>>,
}

#[derive(Serialize)]
pub struct Report {
    pub machine: Machine,
    pub seconds: f64,
    pub lines: Vec<Line>,
    pub failures: Vec<String>,
}

/// One figure of one workload, for all contenders.
#[derive(Serialize)]
pub struct Line {
    pub suite: &'static str,
    pub workload: &'static str,
    pub title: String,
    pub figure: String,
    pub unit: Unit,
    pub cells: Vec<Cell>,
    /// How many times better the first cell is than the best of the others.
    pub ratio: Option<f64>,
    pub target: Option<f64>,
    /// The machine had too few CPUs to give the load one to itself.
    pub load_shares_cpu: bool,
    /// The highest share of CPU time that the host took away, in any of the measurements.
    pub steal: f64,
}

#[derive(Serialize)]
pub struct Cell {
    pub contender: &'static str,
    /// None if it failed or was left out.
    pub result: Option<Summary>,
    /// Medians, as shares of one core.
    pub server_cpu: Option<f64>,
    pub load_cpu: Option<f64>,
    /// Beside a rate: the median of the server's CPU time for one operation.
    pub server_ns_each: Option<f64>,
}

impl Report {
    pub fn new(machine: Machine, duration: Duration) -> Self {
        Self {
            machine,
            seconds: duration.as_secs_f64(),
            lines: Vec::new(),
            failures: Vec::new(),
        }
    }

    pub fn add(&mut self, row: &Row, sides: &[Side], load_shares_cpu: bool) {
        for side in sides {
            if let Err(error) = &side.rounds {
                self.failures
                    .push(format!("{}, {}: {error:#}", row.name, side.label));
            }
        }
        let Some(sample) = sides.iter().find_map(|side| side.measured().first()) else {
            return;
        };
        let rounds = sides.iter().flat_map(Side::measured);
        let steal = rounds.map(|round| round.usage.steal).fold(0.0, f64::max);
        for figure in &sample.figures {
            let cells: Vec<_> = sides.iter().map(|side| side.cell(&figure.name)).collect();
            // Without a failed peer's result, the ratio could be against the weaker one.
            let complete = sides.iter().all(|side| side.rounds.is_ok());
            self.lines.push(Line {
                suite: row.suite,
                workload: row.name,
                title: match sample.figures.len() {
                    1 => row.title.to_owned(),
                    _ => format!("{}: {}", row.title, figure.name),
                },
                figure: figure.name.clone(),
                unit: figure.unit,
                ratio: ratio(figure.unit, &cells).filter(|_| complete),
                cells,
                target: row.target,
                load_shares_cpu,
                steal,
            });
        }
    }
}

impl Side {
    fn measured(&self) -> &[Measurement] {
        self.rounds.as_deref().unwrap_or_default()
    }

    fn cell(&self, name: &str) -> Cell {
        let figures = self.measured().iter().flat_map(|round| &round.figures);
        let share = |cpu: fn(&Usage) -> Option<Duration>| {
            let usages = self.measured().iter().map(|round| round.usage);
            Some(Summary::of(usages.filter_map(|usage| Some(usage.share(cpu(&usage)?))))?.median)
        };
        let ns_each = |round: &Measurement| {
            let is_rate = |it: &&Figure| it.name == name && it.unit == Unit::PerSecond;
            let rate = round.figures.iter().find(is_rate)?.value;
            Some(round.usage.share(round.usage.server_cpu?) * 1e9 / rate)
        };
        Cell {
            server_ns_each: Summary::of(self.measured().iter().filter_map(ns_each))
                .map(|it| it.median),
            contender: self.label,
            result: Summary::of(
                figures
                    .filter(|figure| figure.name == name)
                    .map(|figure| figure.value),
            ),
            server_cpu: share(|usage| usage.server_cpu),
            load_cpu: share(|usage| Some(usage.load_cpu)),
        }
    }
}

impl Line {
    pub fn misses_target(&self) -> bool {
        self.ratio
            .zip(self.target)
            .is_some_and(|(ratio, target)| ratio < target)
    }

    /// Rounded down, so that a near miss never looks like the target.
    pub fn shown_ratio(&self) -> Option<String> {
        let decimals = self
            .ratio
            .map(|ratio| usize::from(ratio < 100.0) + usize::from(ratio < 10.0))?;
        let scale = 10_f64.powi(decimals as i32);
        Some(format!(
            "{:.decimals$}×",
            (self.ratio? * scale).floor() / scale
        ))
    }
}

fn ratio(unit: Unit, cells: &[Cell]) -> Option<f64> {
    let subject = cells[0].result.as_ref()?.median;
    let others = cells[1..].iter().filter_map(|cell| cell.result.as_ref());
    let ratios = others.map(|other| unit.advantage(subject, other.median));
    ratios
        .min_by(f64::total_cmp)
        .filter(|ratio| ratio.is_finite())
}

#[cfg(test)]
mod tests {
    use super::super::{chart, text};
    use super::*;

    /// A report on the first row, whose target is 8×. A side with no rounds has failed.
    fn report(unit: Unit, values: [&[f64]; 3]) -> Report {
        let row = Row {
            title: "a<b & c",
            ..crate::catalog::rows().remove(0)
        };
        let usage = Usage {
            elapsed: Duration::from_secs(1),
            ..Usage::default()
        };
        let round = |&value: &f64| Measurement {
            figures: vec![Figure::new("x", unit, value)],
            usage,
        };
        let sides = row
            .contenders
            .iter()
            .zip(values)
            .map(|(contender, values)| Side {
                label: contender.label,
                rounds: match values {
                    [] => Err(anyhow::anyhow!("broken")),
                    values => Ok(values.iter().map(round).collect()),
                },
            });
        let mut report = Report::new(Machine::default(), usage.elapsed);
        report.add(&row, &sides.collect::<Vec<_>>(), false);
        report
    }

    #[test]
    fn the_ratio_is_of_medians_against_the_better_peer() {
        let ratio = |unit, values| report(unit, values).lines[0].ratio;
        assert_eq!(
            ratio(Unit::PerSecond, [&[1.0, 60.0, 99.0], &[10.0], &[20.0]]),
            Some(3.0)
        );
        assert_eq!(
            ratio(Unit::Nanoseconds, [&[5.0], &[10.0], &[20.0]]),
            Some(2.0)
        );
    }

    #[test]
    fn a_failed_peer_leaves_no_ratio() {
        let report = report(Unit::PerSecond, [&[60.0], &[10.0], &[]]);
        assert_eq!(report.lines[0].ratio, None);
        assert!(text::render(&report).contains("xadd, Valkey: broken"));
    }

    #[test]
    fn a_near_miss_shows_as_a_miss() {
        let text = text::render(&report(Unit::PerSecond, [&[7999.0], &[1000.0], &[900.0]]));
        assert!(
            text.contains("7.99×") && text.contains("8× missed"),
            "{text}"
        );
    }

    #[test]
    fn the_chart_escapes_its_text() {
        let svg = chart::render(&report(Unit::Bytes, [&[1.0], &[2.0], &[3.0]]));
        assert!(
            svg.contains(">a&lt;b &amp; c<") && svg.contains(">2.00×<"),
            "{svg}"
        );
    }
}
