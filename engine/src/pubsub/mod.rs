//! Pub/sub: the index that all cores share, and each core's own subscribers.

mod batch;
mod channel_counts;
mod hub;
pub mod index;
mod monitors;
mod publication;
mod relay;
mod topics;

pub use batch::{PublishBatch, Timing};
pub use channel_counts::ChannelCounts;
pub use hub::Hub;
pub use publication::Publication;
pub use relay::Relay;
pub use topics::Departure;
