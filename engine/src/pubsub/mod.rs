//! Pub/sub: the index that all cores share, and each core's own subscribers.

mod batch;
mod channel_counts;
mod hub;
pub mod index;
mod monitors;
mod topics;

pub use batch::{PublishBatch, StampOrder};
pub use channel_counts::ChannelCounts;
pub use hub::Hub;
pub use topics::Departure;

#[cfg(all(test, loom))]
mod models;
