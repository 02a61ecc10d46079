//! The report as text.

use super::report::{Cell, Line, Report};
use crate::figure::Unit;

const LEGEND: &str = "\
Each figure is the median of its rounds, ± half their range. The ratio says how many times better
the first column is than the best of the others. CPU is server/load, in percent of a core: the
load's leaves out idle polling, the server's does not. A load near 100 may be the limit. After
a rate comes the server's CPU time for one operation. Steal is the most CPU time that the host took
away in any one measurement; one above 5% is repeated up to three times.
";

pub fn render(report: &Report) -> String {
    let mut out = format!("{}\n", report.machine.summary());
    let columns = |line: &Line| (line.suite, line.cells[0].contender);
    for lines in report.lines.chunk_by(|a, b| columns(a) == columns(b)) {
        let mut head = vec![lines[0].suite.to_owned()];
        head.extend(
            lines[0]
                .cells
                .iter()
                .flat_map(|cell| [cell.contender, "CPU"])
                .map(str::to_owned),
        );
        head.extend(["steal", "ratio", "target"].map(str::to_owned));
        out += "\n";
        out += &align(
            &std::iter::once(head)
                .chain(lines.iter().map(fields))
                .collect::<Vec<_>>(),
        );
        if lines.iter().any(|line| line.load_shares_cpu) {
            out += "The load shared a CPU with the server: this machine has too few.\n";
        }
    }
    out += "\n";
    out += LEGEND;
    out.extend(
        report
            .failures
            .iter()
            .map(|failure| format!("FAILED {failure}\n")),
    );
    out
}

fn fields(line: &Line) -> Vec<String> {
    let result = |cell: &Cell| match &cell.result {
        None => "-".to_owned(),
        Some(result) if result.rounds.len() == 1 => line.unit.show(result.median),
        Some(result) => format!(
            "{} ±{:>2.0}%",
            line.unit.show(result.median),
            result.spread() * 100.0
        ),
    };
    let cpu = |cell: &Cell| match cell.server_cpu.zip(cell.load_cpu) {
        None => "-".to_owned(),
        Some((server, load)) => {
            let each = cell
                .server_ns_each
                .map(|ns| Unit::Nanoseconds.show(ns) + " ");
            let each = each.unwrap_or_default();
            format!("{each}{:.0}/{:.0}", server * 100.0, load * 100.0)
        }
    };
    let verdict = if line.misses_target() { " missed" } else { "" };
    let mut fields = vec![line.title.clone()];
    fields.extend(line.cells.iter().flat_map(|cell| [result(cell), cpu(cell)]));
    fields.push(format!("{:.0}%", line.steal * 100.0));
    fields.push(line.shown_ratio().unwrap_or("-".to_owned()));
    fields.push(
        line.target
            .map_or("-".to_owned(), |target| format!("{target}×{verdict}")),
    );
    fields
}

/// The first and last columns align left, the others right.
fn align(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let line = |row: &Vec<String>| {
        let padded = row.iter().enumerate().map(|(column, field)| match column {
            0 => format!("{field:<0$}", width(column)),
            _ if column + 1 == row.len() => field.clone(),
            _ => format!("{field:>0$}", width(column)),
        });
        padded.collect::<Vec<_>>().join("  ") + "\n"
    };
    rows.iter().map(line).collect()
}
