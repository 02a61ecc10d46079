//! What the cores tell each other about their logs and checkpoints.

use std::collections::VecDeque;
use std::sync::Arc;

use super::checkpoint::{Plan, Report};
use crate::disk::DiskError;
use crate::driver::ShardId;

/// The core that coordinates checkpoints.
pub const COORDINATOR: ShardId = ShardId(0);

/// Messages from one core to another arrive in order.
pub enum StorageMessage {
    /// The rounds through this stamp are stored on all of their shards.
    Committed(u64),
    /// The receiver has blocks to move out of memory, or to look for.
    MemoryIsShort,

    // To the coordinator.
    /// The sender's shard has changed since its last cut.
    Changed,
    /// The sender's log has grown enough for a checkpoint, or is running out of room.
    LongLog,
    /// Memory is short, and all that the checkpoint with this number saved has left it.
    Unsaved(u64),
    Prepared,
    Saved(Box<Result<Report, DiskError>>),
    Tidied,

    // From the coordinator.
    Prepare(Arc<Plan>),
    /// To its own core, which gives the cut a place in the order of all shards.
    Cut,
    Finished {
        is_committed: bool,
    },
    /// The status has the outcome, for the clients that wait for it.
    Reported,
}

/// Messages on their way out, some to the sender itself.
pub struct Outbox {
    shard_count: usize,
    messages: VecDeque<(ShardId, StorageMessage)>,
}

impl Outbox {
    pub fn new(shard_count: usize) -> Self {
        Self {
            shard_count,
            messages: VecDeque::new(),
        }
    }

    pub fn send(&mut self, to: ShardId, message: StorageMessage) {
        self.messages.push_back((to, message));
    }

    pub fn broadcast(&mut self, message: impl Fn() -> StorageMessage) {
        (0..self.shard_count as u16).for_each(|to| self.send(ShardId(to), message()));
    }

    pub fn pop(&mut self) -> Option<(ShardId, StorageMessage)> {
        self.messages.pop_front()
    }
}
