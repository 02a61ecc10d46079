//! Figures about every core, stream and group, for the metrics and for `TOP`.
//!
//! An asker leaves a [`Scrape`] on each core's inbox. Each core walks its shard, a slice a turn,
//! keeps the rows that rank highest, and hands in a [`Part`]. So a scrape is not a snapshot: each
//! row is exact as of the turn in which it was read.

mod meters;
mod metric;
mod metrics;
mod part;
mod ranking;
mod rates;
mod scrape;
mod walk;

pub use meters::{DiskMeter, LoadMeter};
pub use metric::{Metric, Reading};
pub use metrics::metrics;
pub use part::{Part, Rings, Row, SubscriberRow, busiest_channels, highest};
pub use ranking::Ranking;
pub use rates::{ChannelRates, StreamRates};
pub use scrape::{Asker, Inbox, Scope, Scrape};
pub use walk::{Limits, Walk};

/// How many rows of each kind `TOP` gives.
pub const TOP_ROWS: usize = 50;
