//! The tables of `top` as text, the same for the screen and for print.

use super::trends::{Subject, Trends};
use crate::remote::units::{bytes, count, duration, rate};
use crate::remote::{Host, Roster};

pub struct Table<'a> {
    pub title: String,
    /// The heads of the columns of names, which come first.
    pub names: &'static [&'static str],
    pub figures: &'static [&'static str],
    /// The head of the sparklines, if it has any.
    pub trend: Option<&'static str>,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub cells: Vec<String>,
    pub history: &'a [f64],
}

impl Table<'_> {
    pub fn heads(&self) -> Vec<String> {
        let heads = self.names.iter().chain(self.figures);
        heads.map(ToString::to_string).collect()
    }
}

/// The server's figures, for one line.
pub fn summary(trends: &Trends) -> String {
    let report = &trends.report;
    let commands = trends.rates.iter().map(|core| core.commands_per_second);
    let clients = report.cores.iter().map(|core| core.clients);
    format!(
        "{}up {}  {} cmd/s  {} clients  {} used",
        alarm(trends).map_or(String::new(), |alarm| format!("{alarm}  ")),
        duration(report.uptime_us / 1000),
        rate(commands.sum()),
        count(clients.fold(0, u64::saturating_add)),
        bytes(report.used_memory_bytes),
    )
}

/// Why the server takes no writes, though it is meant to.
pub fn alarm(trends: &Trends) -> Option<&'static str> {
    match &trends.report.roster {
        _ if trends.report.is_disk_full => Some("DISK FULL"),
        Some(roster) if roster.trouble.is_some() => Some("NO MAJORITY"),
        _ => None,
    }
}

/// Eight, and a ninth for a host of a group.
pub fn all(trends: &Trends) -> Vec<Table<'_>> {
    let usual = [
        cores,
        streams,
        channels,
        groups,
        consumers,
        subscribers,
        queues,
        feeds,
    ];
    let usual = usual.iter().map(|table| table(trends));
    usual
        .chain(trends.report.roster.as_ref().map(hosts))
        .collect()
}

fn hosts(roster: &Roster) -> Table<'_> {
    let rows = roster.hosts.iter().map(|host| Row {
        cells: host.cells(),
        history: &[],
    });
    let (role, term, elections) = (&roster.role, roster.term, roster.elections);
    Table {
        title: format!("Hosts (this one: {role}, term: {term}, elections: {elections})"),
        names: Host::HEADS.0,
        figures: Host::HEADS.1,
        trend: None,
        rows: rows.collect(),
    }
}

fn cores(trends: &Trends) -> Table<'_> {
    let cores = trends.report.cores.iter().enumerate();
    let rows = cores.map(|(index, core)| {
        let rates = trends.rates.get(index).copied().unwrap_or_default();
        Row {
            cells: vec![
                index.to_string(),
                format!("{:.0}%", rates.load * 100.0),
                rate(rates.commands_per_second),
                count(core.clients),
                count(core.ring_depth),
            ],
            history: trends.history(&Subject::Core(index)),
        }
    });
    Table {
        title: "Cores".to_owned(),
        names: &["core"],
        figures: &["load", "cmd/s", "clients", "ring"],
        trend: Some("load"),
        rows: rows.collect(),
    }
}

fn streams(trends: &Trends) -> Table<'_> {
    let rows = trends.report.streams.iter().map(|row| Row {
        cells: vec![row.name.clone(), count(row.length), rate(row.per_second)],
        history: trends.history(&Subject::Stream(row.name.clone())),
    });
    Table {
        title: format!("Streams ({})", trends.report.stream_count),
        names: &["stream"],
        figures: &["length", "add/s"],
        trend: Some("add/s"),
        rows: rows.collect(),
    }
}

fn channels(trends: &Trends) -> Table<'_> {
    let rows = trends.report.channels.iter().map(|row| Row {
        cells: vec![row.name.clone(), count(row.receivers), rate(row.per_second)],
        history: trends.history(&Subject::Channel(row.name.clone())),
    });
    Table {
        title: format!(
            "Channels ({} skipped)",
            count(trends.report.skipped_messages)
        ),
        names: &["channel"],
        figures: &["subs", "msg/s"],
        trend: Some("msg/s"),
        rows: rows.collect(),
    }
}

fn groups(trends: &Trends) -> Table<'_> {
    let rows = trends.report.groups.iter().map(|row| Row {
        cells: vec![
            row.name.clone(),
            row.stream.clone(),
            count(row.lag),
            count(row.pending),
            match row.pending {
                0 => "-".to_owned(),
                _ => duration(row.oldest_pending_ms),
            },
            count(row.consumers),
            count(row.retries),
            count(row.dead),
        ],
        history: trends.history(&Subject::Group(row.stream.clone(), row.name.clone())),
    });
    Table {
        title: format!("Groups by lag ({})", trends.report.group_count),
        names: &["group", "stream"],
        figures: &["lag", "pending", "oldest", "consumers", "retries", "dead"],
        trend: Some("lag"),
        rows: rows.collect(),
    }
}

fn consumers(trends: &Trends) -> Table<'_> {
    let rows = trends.report.consumers.iter().map(|row| Row {
        cells: vec![
            row.name.clone(),
            row.group.clone(),
            row.stream.clone(),
            count(row.pending),
            duration(row.idle_ms),
        ],
        history: &[],
    });
    Table {
        title: "Idle consumers".to_owned(),
        names: &["consumer", "group", "stream"],
        figures: &["held", "idle"],
        trend: None,
        rows: rows.collect(),
    }
}

fn subscribers(trends: &Trends) -> Table<'_> {
    let rows = trends.report.subscribers.iter().map(|row| Row {
        cells: vec![
            row.name.clone(),
            row.id.to_string(),
            bytes(row.unsent_bytes),
            count(row.skipped),
        ],
        history: trends.history(&Subject::Subscriber(row.id)),
    });
    let dropped = count(trends.report.dropped_subscribers);
    Table {
        title: format!("Slow subscribers ({dropped} dropped)"),
        names: &["client"],
        figures: &["id", "unsent", "skipped"],
        trend: Some("unsent"),
        rows: rows.collect(),
    }
}

fn queues(trends: &Trends) -> Table<'_> {
    let rows = trends.report.queues.iter().map(|row| Row {
        cells: vec![row.name.clone(), row.kind.to_owned(), count(row.waiting)],
        history: trends.history(&Subject::Queue(row.name.clone())),
    });
    Table {
        title: format!("Queues ({} waiting)", count(trends.report.waiting)),
        names: &["key"],
        figures: &["kind", "waiting"],
        trend: Some("waiting"),
        rows: rows.collect(),
    }
}

fn feeds(trends: &Trends) -> Table<'_> {
    let rows = trends.report.feeds.iter().map(|row| Row {
        cells: vec![
            row.stream.clone(),
            count(row.subscribers),
            count(row.lag),
            count(row.gaps),
        ],
        history: &[],
    });
    Table {
        title: format!("Stream subscribers ({} gaps)", count(trends.report.gaps)),
        names: &["stream"],
        figures: &["subs", "lag", "gaps"],
        trend: None,
        rows: rows.collect(),
    }
}
