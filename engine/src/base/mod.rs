//! The small types that every layer names.

mod commit;
mod id_set;
mod ids;
pub mod padded;
mod position;
pub mod prefetch;
pub mod short;
mod slim;
mod time;

pub use commit::Commit;
pub use id_set::{CoreSet, ShardSet};
pub use ids::{ClientId, CoreId, ShardId, UserId};
pub use position::{Position, Progress};
pub use slim::{SlimBox, SlimBytes};
pub use time::Time;
