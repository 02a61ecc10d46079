//! The small types that every layer names.

mod ids;
mod time;

pub use ids::{ClientId, ShardId, UserId};
pub use time::Time;
