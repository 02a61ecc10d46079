//! What one core hands in, and how the rows of all cores are joined.

use std::cmp::Reverse;
use std::hash::Hash;

use ahash::{AHashMap, AHashSet};

use super::{CoreReport, DiskMeter, Ranking, ShardReport, TOP_ROWS};
use crate::keyspace::Db;
use crate::label::Label;
use crate::value::stream::RetryCounts;

pub struct Part {
    pub core: CoreReport,
    pub shard: ShardReport,
    pub busy_ns: u64,
    pub rings: Rings,
    /// `None` without a log.
    pub disk: Option<DiskMeter>,
    pub keys: Keys,
    /// The streams that its clients subscribe to.
    pub feeds: Ranking<FeedRow>,
    pub gaps: u64,
    pub skipped_messages: u64,
    /// These two are empty except for `TOP`.
    pub channels: Vec<ChannelRow>,
    pub subscribers: Ranking<SubscriberRow>,
}

/// In batches.
#[derive(Clone, Copy)]
pub struct Rings {
    /// The most that the core has found in one ring, in the last second or two.
    pub depth: u64,
    /// What it has to send, and has found no room for.
    pub overflow: u64,
}

/// What a walk has found in a shard.
pub struct Keys {
    pub streams: Ranking<StreamRow>,
    pub groups: Ranking<GroupRow>,
    pub consumers: Ranking<ConsumerRow>,
    pub lists: Ranking<QueueRow>,
    /// Over all lists, kept or not.
    pub list_items: u64,
    /// The streams that have delayed entries.
    pub delays: Ranking<QueueRow>,
    /// Over all of those, kept or not.
    pub delayed_entries: u64,
    /// How long ago the earliest delayed entry that still waits was due.
    pub longest_overdue_ms: u64,
    /// Over all groups, kept or not.
    pub longest_idle_ms: u64,
}

pub struct StreamRow {
    pub db: Db,
    pub name: Label,
    pub length: u64,
    pub entries_added: u64,
    pub memory_bytes: u64,
    pub per_second: f64,
}

/// A key in which work waits.
pub struct QueueRow {
    pub db: Db,
    pub name: Label,
    pub waiting: u64,
}

/// The subscribers of one stream.
#[derive(Clone)]
pub struct FeedRow {
    pub db: Db,
    pub stream: Label,
    pub subscribers: u64,
    /// In entries, of the one that is furthest behind.
    pub lag: u64,
    pub gaps: u64,
}

pub struct GroupRow {
    pub db: Db,
    pub stream: Label,
    pub name: Label,
    pub lag: u64,
    pub pending: u64,
    pub consumers: u64,
    pub retries: RetryCounts,
    /// Since the time in the lowest pending ID.
    pub oldest_pending_ms: u64,
    /// Since the earliest delivery that is still pending.
    pub longest_idle_ms: u64,
}

pub struct ConsumerRow {
    pub db: Db,
    pub stream: Label,
    pub group: Label,
    pub name: Label,
    pub pending: u64,
    pub idle_ms: u64,
}

#[derive(Clone)]
pub struct ChannelRow {
    pub name: Label,
    pub receivers: u64,
    pub per_second: f64,
}

pub struct SubscriberRow {
    pub id: u64,
    pub address: Label,
    pub name: Label,
    pub unsent_bytes: u64,
    pub skipped: u64,
}

pub trait Row {
    /// What tells it from the others of its kind.
    fn identity(&self) -> impl Hash + Eq;
}

impl Row for StreamRow {
    fn identity(&self) -> impl Hash + Eq {
        (self.db, &self.name)
    }
}

impl Row for QueueRow {
    fn identity(&self) -> impl Hash + Eq {
        (self.db, &self.name)
    }
}

impl Row for GroupRow {
    fn identity(&self) -> impl Hash + Eq {
        (self.db, &self.stream, &self.name)
    }
}

impl Row for ConsumerRow {
    fn identity(&self) -> impl Hash + Eq {
        (self.db, &self.stream, &self.group, &self.name)
    }
}

impl Row for SubscriberRow {
    fn identity(&self) -> impl Hash + Eq {
        self.id
    }
}

/// The highest rows of all cores. A key that was made anew during a walk can have been met twice.
pub fn highest<'a, T: Row>(
    parts: &[&'a Part],
    ranking: impl Fn(&Part) -> &Ranking<T>,
    limit: usize,
) -> Vec<&'a T> {
    let mut rows: Vec<_> = parts.iter().flat_map(|part| ranking(part).rows()).collect();
    rows.sort_by_key(|(score, _)| Reverse(*score));
    let (rows, mut seen) = (rows.into_iter().map(|(_, row)| row), AHashSet::new());
    let distinct = rows.filter(|&row| seen.insert(T::identity(row)));
    distinct.take(limit).collect()
}

/// A message counts on the core of its publisher, so a channel's rates are added up.
pub fn busiest_channels(parts: &[&Part]) -> Vec<ChannelRow> {
    let mut sums = AHashMap::<&Label, ChannelRow>::new();
    for row in parts.iter().flat_map(|part| &part.channels) {
        sums.entry(&row.name)
            .and_modify(|sum| sum.per_second += row.per_second)
            .or_insert_with(|| row.clone());
    }
    let mut rows: Vec<_> = sums.into_values().collect();
    rows.sort_by(|one, other| {
        let by_rate = other.per_second.total_cmp(&one.per_second);
        by_rate.then_with(|| one.name.cmp(&other.name))
    });
    rows.truncate(TOP_ROWS);
    rows
}

/// A stream may have subscribers on every core, so its rows are joined.
pub fn furthest_behind(parts: &[&Part], limit: usize) -> Vec<FeedRow> {
    let mut joined = AHashMap::<_, FeedRow>::new();
    for (_, row) in parts.iter().flat_map(|part| part.feeds.rows()) {
        let join = |all: &mut FeedRow| {
            all.subscribers += row.subscribers;
            all.lag = all.lag.max(row.lag);
            all.gaps += row.gaps;
        };
        let entry = joined.entry((row.db, &row.stream));
        entry.and_modify(join).or_insert_with(|| row.clone());
    }
    let mut rows: Vec<_> = joined.into_values().collect();
    rows.sort_by_cached_key(|it| (Reverse((it.lag, it.gaps)), it.db, it.stream.clone()));
    rows.truncate(limit);
    rows
}
