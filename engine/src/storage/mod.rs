//! Durability: a log for each shard, checkpoints, and recovery. `docs/durability.md` has the plan.

mod checkpoint;
mod codec;
mod evictor;
mod log;
mod message;
mod recovery;
mod status;
mod store;
#[cfg(test)]
pub mod tests;

pub use checkpoint::{Plan, Spill};
pub use evictor::Pressure;
pub use message::StorageMessage;
pub use recovery::{Backup, clear_blank, fill_blank, is_blank};
pub use recovery::{Damage, Findings, Recovered, StorageError, record_stop, recover, recover_as};
pub use status::Status;
pub use store::Store;
