//! What a connection's recent commands say about where its next ones should run.

use crate::base::{ShardId, ShardSet};

/// How many commands in a row on one shard make a connection move there for the first time.
const FIRST_MOVE_SCORE: u32 = 64;
/// A command elsewhere undoes so many, which leaves a connection alone unless 4 in 5 agree.
const MISS_SCORE: u32 = 4;
/// For how many commands a pipeline keeps to locks, after one that needed its own core.
const LOCKED_COMMANDS: u64 = 64;

#[derive(Default)]
pub struct Affinity {
    favourite: ShardId,
    score: u32,
    /// Each move doubles the score that the next needs, so no connection goes back and forth.
    moves: u32,
    /// The count of commands up to which it asks for locks, and the shards that those have needed.
    locks_until: u64,
    locked: ShardSet,
}

impl Affinity {
    /// The shard that is scored, which may become its favourite.
    #[inline]
    pub fn candidate(&self) -> ShardId {
        self.favourite
    }

    /// Counts commands in a row on one shard.
    #[inline]
    pub fn count(&mut self, shard: ShardId, mut count: u32) {
        while count > 0 && self.favourite != shard {
            self.count_mixed(0, 1, shard);
            count -= 1;
        }
        self.score = (self.score + count).min(2 * self.needed_score());
    }

    /// Counts commands on the candidate and elsewhere. If it loses, the shard of one of them takes over.
    #[inline]
    pub fn count_mixed(&mut self, hits: u32, misses: u32, sample: ShardId) {
        match (self.score + hits).saturating_sub(misses * MISS_SCORE) {
            0 => (self.favourite, self.score) = (sample, 1),
            score => self.score = score.min(2 * self.needed_score()),
        }
    }

    #[inline]
    fn needed_score(&self) -> u32 {
        FIRST_MOVE_SCORE << self.moves.min(16)
    }

    /// The shard that most of its commands have gone to for a while, if there is one.
    #[inline]
    pub fn favourite(&self) -> Option<ShardId> {
        (self.score >= self.needed_score()).then_some(self.favourite)
    }

    pub fn start_over(&mut self) {
        self.score = 0;
    }

    pub fn count_move(&mut self) {
        self.moves += 1;
    }

    /// A pipeline that goes back and forth between shards and its own core would wait for the log at
    /// each turn. With the shards locked it runs through, so for a while it asks for that.
    pub fn prefer_locks(&mut self, command_count: u64) {
        if !self.prefers_locks(command_count) {
            self.locked = ShardSet::default();
        }
        self.locks_until = command_count + LOCKED_COMMANDS;
    }

    #[inline]
    pub fn prefers_locks(&self, command_count: u64) -> bool {
        command_count < self.locks_until
    }

    /// The shards to lock for a command that needs `needed`.
    pub fn widen(&mut self, needed: ShardSet, command_count: u64) -> ShardSet {
        if !self.prefers_locks(command_count) {
            return needed;
        }
        self.locked = self.locked.union(needed);
        self.locked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn favourite_after(shards: impl Iterator<Item = u16>) -> Option<ShardId> {
        let mut affinity = Affinity::default();
        shards.for_each(|shard| affinity.count(ShardId(shard), 1));
        affinity.favourite()
    }

    #[test]
    fn only_a_clear_majority_makes_a_favourite() {
        let with_a_miss_in = |period| (1..1000).map(move |count| u16::from(count % period != 0));
        assert_eq!(favourite_after(with_a_miss_in(10)), Some(ShardId(1)));
        assert_eq!(favourite_after(with_a_miss_in(3)), None);
    }
}
