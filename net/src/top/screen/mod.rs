//! Lays the tables out on a terminal of any size. All fit on 80 by 24.

use ratatui::Frame;
use ratatui::layout::Constraint::{self, Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, RenderDirection, Sparkline};

use super::tables::{self, Table};
use super::trends::{HISTORY_LEN, Trends};

const FIGURE_WIDTH: usize = 6;
/// What a sparkline leaves for a name, and for a figure, each with the space after it.
const LEAST_WIDTHS: [usize; 2] = [12, FIGURE_WIDTH + 1];
/// A table's title, and the heads of its columns.
const HEAD_HEIGHT: u16 = 2;
/// A cell has eight levels. The top one stays free, so that rows do not merge.
const SPARK_LEVELS: u64 = 8;

pub struct View {
    pub address: String,
    pub trends: Trends,
    /// The one table that fills the screen.
    pub zoom: Option<usize>,
    /// Why the figures are stale.
    pub trouble: Option<String>,
}

pub fn draw(frame: &mut Frame, view: &View) {
    let [head, body, foot] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(frame.area());
    let summary = Line::from(tables::summary(&view.trends));
    let summary = match tables::alarm(&view.trends).is_some() {
        true => summary.red().bold(),
        false => summary,
    };
    let [left, right] = beside([Fill(1), Length(summary.width() as u16)], head);
    let name = Line::from(vec![
        "ringtide ".bold().cyan(),
        view.address.as_str().into(),
    ]);
    frame.render_widget(name, left);
    frame.render_widget(summary, right);

    let mut tables = tables::all(&view.trends);
    let zoom = view.zoom.filter(|&index| index < tables.len());
    let areas = arrange(body, &tables, zoom);
    if tables[0].rows.len() > usize::from(areas[0].height.saturating_sub(HEAD_HEIGHT)) {
        let load = |row: &tables::Row| row.history.last().copied().unwrap_or(0.0);
        tables[0].rows.sort_by(|a, b| load(b).total_cmp(&load(a)));
    }
    for (number, (table, area)) in (1..).zip(tables.iter().zip(areas)) {
        draw_table(frame, number, table, area);
    }

    let last = tables.len();
    let hint = match (&view.trouble, zoom) {
        (Some(trouble), _) => format!("stale: {trouble}").red().bold(),
        (None, Some(_)) => format!("0 all tables  1-{last} another table  q quit").dim(),
        (None, None) => format!("1-{last} one table  q quit").dim(),
    };
    frame.render_widget(hint, foot);
}

fn beside(widths: [Constraint; 2], area: Rect) -> [Rect; 2] {
    Layout::horizontal(widths).spacing(2).areas(area)
}

/// The place of each table, which may be empty.
fn arrange(body: Rect, tables: &[Table], zoom: Option<usize>) -> [Rect; 9] {
    if let Some(only) = zoom {
        return std::array::from_fn(|index| if index == only { body } else { Rect::ZERO });
    }
    let height =
        |table: &Table| table.rows.len().min((body.height / 5).into()) as u16 + HEAD_HEIGHT;
    let [cores, hosts] = [0, 8].map(|index| Length(tables.get(index).map_or(0, height)));
    // Tables without rows keep only their titles.
    let band = |indices: &[usize]| match indices.iter().all(|&it| tables[it].rows.is_empty()) {
        true => Length(1),
        false => Fill(1),
    };
    let heights = [
        cores,
        band(&[1, 2]),
        band(&[3]),
        band(&[4, 5]),
        band(&[6, 7]),
        hosts,
    ];
    let [cores, traffic, groups, laggards, backlogs, hosts] = Layout::vertical(heights).areas(body);
    let [queues, feeds] = beside([Fill(1); 2], backlogs);
    let [streams, channels] = beside([Fill(1); 2], traffic);
    let [consumers, subscribers] = beside([Fill(1); 2], laggards);
    [
        cores,
        streams,
        channels,
        groups,
        consumers,
        subscribers,
        queues,
        feeds,
        hosts,
    ]
}

fn draw_table(frame: &mut Frame, number: usize, table: &Table, area: Rect) {
    let title = format!("{number} {} ", table.title).bold().not_dim().cyan();
    let mut block = Block::new().borders(Borders::TOP).title(title);
    let room = usize::from(area.height.saturating_sub(HEAD_HEIGHT));
    if table.rows.len() > room {
        block = block.title(Line::from(format!(" top {room}")).right_aligned());
    }
    let mut lines = block.inner(area).rows();
    frame.render_widget(block.border_style(Style::new().dim()), area);
    let Some(head) = lines.next() else { return };
    let (columns, trend) = columns(table, head);
    let draw_cells = |frame: &mut Frame, cells: &[String], y, style| {
        for (index, (cell, column)) in cells.iter().zip(&columns).enumerate() {
            let line = Line::styled(shorten(cell, column.width.into()), style);
            let line = match index < table.names.len() {
                true => line,
                false => line.right_aligned(),
            };
            frame.render_widget(line, Rect { y, ..*column });
        }
    };
    draw_cells(frame, &table.heads(), head.y, Style::new().dim());
    let trend_head = Line::from(table.trend.unwrap_or_default());
    frame.render_widget(trend_head.dim().right_aligned(), trend);
    for (row, Rect { y, .. }) in table.rows.iter().zip(lines) {
        draw_cells(frame, &row.cells, y, Style::new());
        frame.render_widget(sparkline(row.history, trend.width), Rect { y, ..trend });
    }
}

/// The places of a line's cells, and of its sparkline.
fn columns(table: &Table, line: Rect) -> (Vec<Rect>, Rect) {
    let cells_width = table.names.len() * LEAST_WIDTHS[0] + table.figures.len() * LEAST_WIDTHS[1];
    let spare_width = line.width.saturating_sub(cells_width as u16);
    let trend_width = match table.trend {
        Some(_) => (line.width / 4).min(HISTORY_LEN as u16).min(spare_width),
        None => 0,
    };
    let width_of = |(column, head): (usize, &String)| {
        let cells = table.rows.iter().map(|row| &row.cells[column]);
        let widest = cells.chain([head]).map(|cell| Span::raw(cell).width());
        let widest = widest.max().unwrap_or(0);
        match column < table.names.len() {
            true => Fill(widest.clamp(8, 40) as u16),
            false => Length(widest.max(FIGURE_WIDTH) as u16),
        }
    };
    let heads = table.heads();
    let widths = heads.iter().enumerate().map(width_of);
    let layout = Layout::horizontal(widths.chain(table.trend.map(|_| Length(trend_width))));
    let mut cells = layout.spacing(1).split(line).to_vec();
    let trend = table.trend.and_then(|_| cells.pop());
    (cells, trend.unwrap_or_default())
}

/// Names often differ only at one end, so the middle goes.
fn shorten(text: &str, width: usize) -> String {
    if Span::raw(text).width() <= width {
        return text.to_owned();
    }
    let fitting = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<char> {
        let fits = |char: &char| {
            let left = room.checked_sub(Span::raw(char.to_string()).width());
            left.map(|left| room = left).is_some()
        };
        chars.take_while(fits).collect()
    };
    let start = fitting(&mut text.chars(), width / 2);
    let end = fitting(&mut text.chars().rev(), width.saturating_sub(1) / 2);
    start.iter().chain(&['…']).chain(end.iter().rev()).collect()
}

/// Scaled to its own peak, with the newest reading on the right.
fn sparkline(history: &[f64], width: u16) -> Sparkline<'static> {
    let shown = history.iter().rev().take(width.into());
    let peak = shown.clone().copied().fold(f64::MIN_POSITIVE, f64::max);
    let level = |reading: &f64| 1 + (reading / peak * (SPARK_LEVELS - 2) as f64).round() as u64;
    Sparkline::default()
        .data(shown.map(level))
        .max(SPARK_LEVELS)
        .direction(RenderDirection::RightToLeft)
        .green()
}

#[cfg(test)]
mod tests;
