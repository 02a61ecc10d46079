//! Pub/sub: the index that all cores share, and each core's own subscribers.

mod batch;
mod channel_counts;
mod delivery;
mod hub;
pub mod index;
mod last_values;
mod monitors;
mod policies;
mod publication;
mod relay;
mod topics;

pub use batch::{PublishBatch, Timing};
pub use channel_counts::ChannelCounts;
pub use hub::Hub;
pub use last_values::{LastValueCounts, LastValues};
pub use publication::Publication;
pub use topics::Departure;
