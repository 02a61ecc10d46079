//! What is done to several shards at once recovers whole or not at all.

use crate::keyspace::Shard;
use crate::keyspace::journal::Parts;

/// Brackets a use of several shards, during which their logs take nothing.
#[must_use]
pub struct CrossShardWrite {
    unwritten_bytes: usize,
}

fn unwritten_bytes(shards: &[Box<Shard>]) -> usize {
    let each = shards.iter().map(|shard| shard.journal.unwritten_bytes());
    each.sum()
}

impl CrossShardWrite {
    /// If a checkpoint has cut one of the shards, it cuts them all now. So a transaction lies
    /// wholly on one side of every checkpoint, and no moment need hold all shards.
    pub fn begin(shards: &mut [Box<Shard>]) -> Self {
        let latest = shards.iter().map(|shard| shard.cut.generation()).max();
        for shard in shards.iter_mut() {
            shard.cut_for(latest.unwrap_or(0));
        }
        Self {
            unwritten_bytes: unwritten_bytes(shards),
        }
    }

    /// A shard that was only read takes part too, since what was written may rest on it.
    pub fn end(self, shards: &mut [Box<Shard>]) {
        if shards.len() < 2 || unwritten_bytes(shards) == self.unwritten_bytes {
            return;
        }
        let mut parts = Parts::default();
        for shard in shards.iter_mut() {
            shard.journal.batch();
            parts.0.push((shard.id, shard.journal.position()));
        }
        for shard in shards {
            shard.journal.close_as_part(&parts);
        }
    }
}
