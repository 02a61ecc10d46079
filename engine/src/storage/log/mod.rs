//! A shard's log: from effects in memory to batches on disk, and when replies may show them.

mod appender;
mod board;
pub mod head;
mod space;
mod watermark;

pub use appender::{Appender, LogEnd};
pub use board::Board;
pub use watermark::Watermark;
