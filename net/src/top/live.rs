//! The live view. Another thread asks the server, so that keys work while it is slow or away.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;
use std::{io, thread};

use anyhow::Context;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::report::Report;
use super::screen::{self, View};
use super::trends::Trends;
use crate::remote::{Connection, Target};

/// How long news or a signal may wait while the view listens for keys.
const TICK: Duration = Duration::from_millis(50);

pub fn run(
    target: Target,
    connection: Connection,
    trends: Trends,
    interval: Duration,
) -> anyhow::Result<()> {
    let view = View {
        address: target.to_string(),
        trends,
        zoom: None,
        trouble: None,
    };
    let is_ended = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register(signal, is_ended.clone()).context("cannot handle signals")?;
    }
    let (sender, news) = mpsc::sync_channel(1);
    thread::spawn(move || watch(&target, connection, interval, &sender));
    let mut terminal = ratatui::try_init().context("cannot use the terminal; try --once")?;
    let outcome = show(&mut terminal, view, &news, &is_ended);
    ratatui::try_restore()
        .and(outcome)
        .context("lost the terminal")
}

/// Sends a report or a failure after each interval, and connects again after a failure.
fn watch(
    target: &Target,
    connection: Connection,
    interval: Duration,
    news: &SyncSender<anyhow::Result<Report>>,
) {
    let mut kept = Some(connection);
    loop {
        thread::sleep(interval);
        let connection = kept.take().map_or_else(|| Connection::open(target), Ok);
        let report = connection.and_then(|mut connection| {
            let report = Report::fetch(&mut connection)?;
            kept = Some(connection);
            Ok(report)
        });
        if news.send(report).is_err() {
            return;
        }
    }
}

fn show(
    terminal: &mut DefaultTerminal,
    mut view: View,
    news: &Receiver<anyhow::Result<Report>>,
    is_ended: &AtomicBool,
) -> io::Result<()> {
    let mut has_changed = true;
    while !is_ended.load(Ordering::Relaxed) {
        for report in news.try_iter() {
            has_changed = true;
            match (report, view.trouble.take()) {
                (Ok(report), None) => view.trends.add(report),
                (Ok(report), Some(_)) => view.trends = Trends::new(report),
                (Err(error), _) => view.trouble = Some(format!("{error:#}")),
            }
        }
        if has_changed {
            terminal.draw(|frame| screen::draw(frame, &view))?;
        }
        has_changed = event::poll(TICK)?;
        if has_changed && let Event::Key(key) = event::read()? {
            match key.code {
                KeyCode::Char('q') => break,
                KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => break,
                KeyCode::Char(digit @ '1'..='9') => view.zoom = Some(digit as usize - '1' as usize),
                KeyCode::Char('0') | KeyCode::Esc => view.zoom = None,
                _ => {}
            }
        }
    }
    Ok(())
}
