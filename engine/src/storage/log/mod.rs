//! A shard's log: from effects in memory to batches on disk, and when replies may show them.

mod appender;
pub mod head;
mod space;
mod transaction;
mod watermark;

pub use appender::{Appender, LogEnd};
pub use transaction::CrossShardWrite;
pub use watermark::Watermark;
