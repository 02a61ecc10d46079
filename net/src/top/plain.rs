//! One report as plain text, with every row and whole names.

use super::tables::{self, Table};
use super::trends::Trends;
use crate::remote::columns;

pub fn text(address: &str, trends: &Trends) -> String {
    let (version, summary) = (&trends.report.version, tables::summary(trends));
    let tables = tables::all(trends)
        .into_iter()
        .map(|table| format!("\n{}\n{}", table.title, lines(&table)));
    format!(
        "ringtide {version}  {address}  {summary}\n{}",
        String::from_iter(tables)
    )
}

fn lines(table: &Table) -> String {
    if table.rows.is_empty() {
        return "  none\n".to_owned();
    }
    let mut rows = vec![table.heads()];
    rows.extend(table.rows.iter().map(|row| row.cells.clone()));
    columns(&rows, table.names.len(), "  ")
}
