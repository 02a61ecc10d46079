//! The small types that every layer names.

mod ids;
mod slim;
mod time;

pub use ids::{ClientId, ShardId, UserId};
pub use slim::{SlimBox, SlimBytes};
pub use time::Time;
