//! Figures about every core, client, stream and group, for `INFO`, `TOP` and the metrics.
//!
//! An asker leaves a [`Scrape`] on each core's inbox. Each core walks its shard, a slice a turn,
//! keeps the rows that rank highest, and hands in a [`Part`]. So a scrape is not a snapshot: each
//! row is exact as of the turn in which it was read.

mod counters;
mod denials;
mod histogram;
mod latency;
mod meters;
mod metric;
mod metrics;
mod part;
mod ranking;
mod rates;
mod remark;
mod report;
mod roster;
mod scrape;
mod slowlog;
mod walk;

pub use counters::{CommandStats, PolicyCounts, Stats};
pub use denials::{DenialEntry, DenialLog};
pub use histogram::Histogram;
pub use latency::{LatencyLog, Sample};
pub use meters::{DiskMeter, LoadMeter};
pub use metric::{Metric, Reading};
pub use metrics::{Sources, metrics};
pub use part::{
    FeedRow, Part, QueueRow, Rings, Row, SubscriberRow, busiest_channels, furthest_behind, highest,
};
pub use ranking::Ranking;
pub use rates::{ChannelRates, StreamRates};
pub use remark::Remark;
pub use report::{CoreReport, ShardReport};
pub use roster::ClientReport;
pub use scrape::{Asker, Inbox, Scope, Scrape};
pub use slowlog::{SlowCommand, SlowLog};
pub use walk::{Limits, Walk};

/// How many rows of each kind `TOP` gives.
pub const TOP_ROWS: usize = 50;
