//! How far a shard's log is committed: sure to be recovered, so that replies may show it.
//!
//! Recovery stops a log at the first transaction that it cannot finish on every shard. So a shard
//! *vouches* for its part once that is stored and nothing before it can stop the log, and a
//! transaction is committed when all of its shards have vouched.
//!
//! An earlier transaction that is not yet committed is no obstacle if all of its shards take part
//! in the later one: by vouching for the later they vouch for the earlier.

use std::collections::VecDeque;

use crate::driver::ShardId;
use crate::keyspace::journal::{Journal, Parts};
use crate::routing::ShardSet;

pub struct Watermark {
    shard: ShardId,
    /// The uncommitted transactions, by this shard's batch.
    open: VecDeque<(u64, Parts)>,
    /// How many of them this shard has vouched for.
    vouched_len: usize,
    /// By shard, the last batch that it has vouched for.
    vouched: Vec<u64>,
    committed: u64,
}

fn members(parts: &Parts) -> ShardSet {
    parts.0.iter().map(|&(shard, _)| shard).collect()
}

impl Watermark {
    pub fn new(shard: ShardId, shard_count: usize, committed: u64) -> Self {
        Self {
            shard,
            open: VecDeque::new(),
            vouched_len: 0,
            vouched: vec![0; shard_count],
            committed,
        }
    }

    pub fn committed(&self) -> u64 {
        self.committed
    }

    /// Must see a journal's batches no later than the log does.
    pub fn collect(&mut self, journal: &mut Journal) {
        self.open.extend(journal.take_transactions());
    }

    pub fn handle_vouched(&mut self, shard: ShardId, batch: u64) {
        self.vouched[shard.index()] = batch;
    }

    /// `stored` is the last batch that is as safe as the policy asks. Returns whom to tell that
    /// this shard now vouches for which batch.
    pub fn advance(&mut self, stored: u64) -> (ShardSet, u64) {
        let mut audience = ShardSet::default();
        while self.commit_first() || self.vouch_next(stored, &mut audience) {}
        let limit = self.open.front().map_or(u64::MAX, |(batch, _)| batch - 1);
        self.committed = self.committed.max(stored.min(limit));
        audience.remove(self.shard);
        (audience, self.vouched[self.shard.index()])
    }

    fn commit_first(&mut self) -> bool {
        let is_vouched = |&(shard, batch): &(ShardId, u64)| self.vouched[shard.index()] >= batch;
        let is_committed = self.vouched_len > 0 && self.open[0].1.0.iter().all(is_vouched);
        if is_committed {
            self.open.pop_front();
            self.vouched_len -= 1;
        }
        is_committed
    }

    fn vouch_next(&mut self, stored: u64, audience: &mut ShardSet) -> bool {
        let Some((batch, parts)) = self.open.get(self.vouched_len) else {
            return false;
        };
        // The last one that is vouched for covers all before it.
        let before = self
            .vouched_len
            .checked_sub(1)
            .map(|last| &self.open[last].1);
        if *batch > stored || before.is_some_and(|before| !members(parts).covers(members(before))) {
            return false;
        }
        *audience = audience.union(members(parts));
        self.vouched[self.shard.index()] = *batch;
        self.vouched_len += 1;
        true
    }
}
