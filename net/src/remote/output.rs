//! Plain text for a terminal or a pipe.

use std::io::{self, ErrorKind, Write};

use ratatui::text::Span;

/// The first `name_count` columns stand to the left, and the others to the right.
pub fn columns(rows: &[Vec<String>], name_count: usize, indent: &str) -> String {
    let width = |text: &str| Span::raw(text).width();
    let widest = |column: usize| rows.iter().map(|cells| width(&cells[column])).max();
    let line = |cells: &Vec<String>| {
        let padded = cells.iter().enumerate().map(|(column, cell)| {
            let padding = " ".repeat(widest(column).unwrap_or(0) - width(cell));
            match column < name_count {
                true => format!("{cell}{padding}"),
                false => format!("{padding}{cell}"),
            }
        });
        format!("{indent}{}\n", Vec::from_iter(padded).join("  "))
    };
    rows.iter().map(line).collect()
}

/// A reader that has seen enough, as `head` has, is no failure.
pub fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
