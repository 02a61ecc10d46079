//! How far a shard's log is committed: sure to be recovered, so that replies may show it.
//!
//! A batch is committed when it is stored, and so is every round on several shards that has left a
//! mark in it or before it. The [`Board`] knows about the other shards.

use std::collections::VecDeque;

use super::Board;
use crate::base::{ShardId, ShardSet};
use crate::keyspace::journal::Journal;

pub struct Watermark {
    shard: ShardId,
    /// The batch and the stamp of each mark that is not yet stored here.
    unstored: VecDeque<(u64, u64)>,
    /// The same for those that are, and whose round is not yet committed.
    uncommitted: VecDeque<(u64, u64)>,
    committed_stamp: u64,
    committed: u64,
}

impl Watermark {
    pub fn new(shard: ShardId, committed: u64) -> Self {
        Self {
            shard,
            unstored: VecDeque::new(),
            uncommitted: VecDeque::new(),
            committed_stamp: 0,
            committed,
        }
    }

    pub fn committed(&self) -> u64 {
        self.committed
    }

    /// Must see a journal's batches no later than the log does.
    pub fn collect(&mut self, journal: &mut Journal) {
        self.unstored.extend(journal.take_marks());
    }

    pub fn handle_committed(&mut self, stamp: u64) {
        self.committed_stamp = self.committed_stamp.max(stamp);
    }

    /// `stored` is the last batch that is as safe as the policy asks. If that commits rounds,
    /// returns the last of them, and the other shards that have to hear of it.
    #[inline]
    pub fn advance(&mut self, stored: u64, board: &Board) -> Option<(u64, ShardSet)> {
        let mut last_stamp = None;
        while let Some(mark) = self.unstored.pop_front_if(|mark| mark.0 <= stored) {
            self.uncommitted.push_back(mark);
            last_stamp = Some(mark.1);
        }
        let mut news = last_stamp.and_then(|last| {
            let through = self.unstored.front().map_or(last, |next| next.1 - 1);
            board.store(self.shard, through)
        });
        if let Some((stamp, audience)) = &mut news {
            self.handle_committed(*stamp);
            audience.remove(self.shard);
        }
        let is_committed = |mark: &mut (u64, u64)| mark.1 <= self.committed_stamp;
        while self.uncommitted.pop_front_if(is_committed).is_some() {}
        let limit = self.uncommitted.front().map_or(stored, |mark| mark.0 - 1);
        self.committed = self.committed.max(stored.min(limit));
        news
    }
}
