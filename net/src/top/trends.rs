//! The latest report, and what follows from those before it: rates, and the history of each row.

use std::collections::HashMap;

use super::report::Report;

/// No sparkline is wider.
pub const HISTORY_LEN: usize = 60;

/// What a history is of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Core(usize),
    Stream(String),
    Channel(String),
    Group(String, String),
    Subscriber(u64),
    Queue(String),
}

#[derive(Clone, Copy, Default)]
pub struct CoreRates {
    /// From 0 to 1.
    pub load: f64,
    pub commands_per_second: f64,
}

pub struct Trends {
    pub report: Report,
    /// By core. Empty until there are two reports of one run of the server.
    pub rates: Vec<CoreRates>,
    /// Only of the rows in the latest report.
    histories: HashMap<Subject, Vec<f64>>,
}

impl Trends {
    pub fn new(report: Report) -> Self {
        Self {
            report,
            rates: Vec::new(),
            histories: HashMap::new(),
        }
    }

    /// `report` has to come from the same connection as the last.
    pub fn add(&mut self, report: Report) {
        let elapsed_us = report.uptime_us.saturating_sub(self.report.uptime_us);
        let per_us =
            |now: u64, then: u64| now.saturating_sub(then) as f64 / elapsed_us.max(1) as f64;
        let pairs = report.cores.iter().zip(&self.report.cores);
        let rates = pairs.map(|(now, then)| CoreRates {
            load: per_us(now.busy_us, then.busy_us).min(1.0),
            commands_per_second: per_us(now.commands, then.commands) * 1e6,
        });
        self.rates = rates.collect();
        self.report = report;
        let mut earlier = std::mem::take(&mut self.histories);
        for (subject, reading) in self.readings() {
            let mut history = earlier.remove(&subject).unwrap_or_default();
            history.drain(..history.len().saturating_sub(HISTORY_LEN - 1));
            history.push(reading);
            self.histories.insert(subject, history);
        }
    }

    /// The oldest reading first.
    pub fn history(&self, subject: &Subject) -> &[f64] {
        self.histories.get(subject).map_or(&[], Vec::as_slice)
    }

    fn readings(&self) -> Vec<(Subject, f64)> {
        let mut readings = Vec::new();
        for (core, rates) in self.rates.iter().enumerate() {
            readings.push((Subject::Core(core), rates.load));
        }
        for row in &self.report.streams {
            readings.push((Subject::Stream(row.name.clone()), row.per_second));
        }
        for row in &self.report.channels {
            readings.push((Subject::Channel(row.name.clone()), row.per_second));
        }
        for row in &self.report.groups {
            let group = Subject::Group(row.stream.clone(), row.name.clone());
            readings.push((group, row.lag as f64));
        }
        for row in &self.report.subscribers {
            readings.push((Subject::Subscriber(row.id), row.unsent_bytes as f64));
        }
        for row in &self.report.queues {
            readings.push((Subject::Queue(row.name.clone()), row.waiting as f64));
        }
        readings
    }
}
