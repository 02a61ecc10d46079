//! Checkpoints: every shard's keys as of one cut, so that the logs before it can go.

mod coordinator;
mod plan;
mod saver;
mod segments;
mod spill;

pub use coordinator::Coordinator;
pub use plan::{COMPACTED_BYTES, Footprint, Plan, Report};
pub use saver::{CONTINUES_VALUE, HOLDS_BOOKMARK, HOLDS_RULES, Saver};
pub use spill::Spill;
