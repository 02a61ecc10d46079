//! What one core gathers for the shards in one turn, and which place in the order that needs.

use super::Batch;
use super::spares::Spares;
use crate::base::{CoreId, ShardId, ShardSet};
use crate::keyspace::ReplyTo;

/// A client that has asked for a lock.
#[derive(Clone, Copy)]
pub struct Claimant {
    pub to: ReplyTo,
    pub writes: bool,
    /// How much it had sent by then. What came later may have begun after work with a later stamp
    /// was answered, and so must not run under this lock.
    pub received_bytes: u64,
}

/// Shards that all stop at the round's stamp, and are lent to its core together.
#[derive(Default)]
pub struct LockRequest {
    pub shards: ShardSet,
    pub writes: bool,
    /// The clients whose commands then run.
    pub clients: Vec<Claimant>,
    /// Whether the core's own shard has timers or blocked clients that need the others.
    pub is_for_upkeep: bool,
    /// Whether the server's group has entries to apply, or another role for it.
    pub is_for_group: bool,
}

pub struct Round {
    number: u64,
    has_logs: bool,
    batches: Vec<Option<Box<Batch>>>,
    open: Vec<ShardId>,
    pub spares: Spares,
    needs_stamp: bool,
    members: ShardSet,
    lock: Option<LockRequest>,
}

impl Round {
    pub fn new(home: CoreId, shard_count: usize, has_logs: bool) -> Self {
        Self {
            number: 0,
            has_logs,
            batches: (0..shard_count).map(|_| None).collect(),
            open: Vec::new(),
            spares: Spares::new(home, shard_count),
            needs_stamp: false,
            members: ShardSet::default(),
            lock: None,
        }
    }

    #[inline]
    pub fn number(&self) -> u64 {
        self.number
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    #[inline]
    pub fn needs_stamp(&self) -> bool {
        self.needs_stamp
    }

    #[inline(always)]
    pub fn batch(&mut self, shard: ShardId) -> &mut Batch {
        let place = &mut self.batches[shard.index()];
        place
            .get_or_insert_with(|| open_batch(&mut self.spares, &mut self.open, self.number, shard))
    }

    /// Some client's work spans these shards. It will be seen on all of them at one place in the
    /// order and, if it writes, be recovered on all of them or on none.
    #[inline]
    pub fn span(&mut self, shards: ShardSet, writes: bool) {
        self.needs_stamp = true;
        if writes && self.has_logs {
            self.members = self.members.union(shards);
        }
    }

    /// Adds shards to the round's lock. `write_bytes` is about how much will be logged under it.
    pub fn lock(&mut self, shards: ShardSet, write_bytes: usize) -> &mut LockRequest {
        self.needs_stamp = true;
        for shard in shards {
            let batch = self.batch(shard);
            batch.is_lock = true;
            batch.write_bytes += write_bytes;
        }
        let lock = self.lock.get_or_insert_default();
        lock.shards = lock.shards.union(shards);
        lock.writes |= write_bytes > 0;
        lock
    }

    /// Has a checkpoint cut every shard at the round's stamp.
    pub fn cut(&mut self) {
        self.needs_stamp = true;
        for shard in (0..self.batches.len() as u16).map(ShardId) {
            self.batch(shard).is_cut = true;
        }
    }

    /// Hands out the batches. Returns the shards whose logs get a mark, and the lock.
    pub fn close(
        &mut self,
        mut send: impl FnMut(CoreId, Box<Batch>),
    ) -> (ShardSet, Option<LockRequest>) {
        let lock = self.lock.take();
        if let Some(lock) = &lock {
            self.span(lock.shards, lock.writes);
        }
        let mut members = std::mem::take(&mut self.members);
        if members.sole().is_some() {
            members = ShardSet::default();
        }
        for shard in members {
            self.batch(shard).members = members;
        }
        for shard in self.open.drain(..) {
            let batch = self.batches[shard.index()].take();
            send(shard.owner(), batch.expect("it is open"));
        }
        (self.number, self.needs_stamp) = (self.number + 1, false);
        (members, lock)
    }
}

#[inline(never)]
fn open_batch(
    spares: &mut Spares,
    open: &mut Vec<ShardId>,
    round: u64,
    shard: ShardId,
) -> Box<Batch> {
    let mut batch = spares.take_batch();
    (batch.round, batch.shard) = (round, shard);
    open.push(shard);
    batch
}
