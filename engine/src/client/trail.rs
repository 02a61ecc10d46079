//! Where a connection has work that is not yet known to be committed.
//!
//! Its next command must not be seen, or recovered, without that work. On the same shard the
//! shard's own order and log see to it. Anywhere else it takes a stamp, and a write also takes a
//! mark in the logs of the trail.
//!
//! Where a commit needs no sync, a power cut can still take a committed write. So the connection's
//! next write follows that one too, while its reads need not.

use crate::base::{ShardId, ShardSet};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Extent {
    #[default]
    Nowhere,
    One(ShardId),
    Several,
}

#[derive(Default)]
pub struct Trail {
    extent: Extent,
    shards: ShardSet,
    pub has_writes: bool,
    /// The shard of its last write, unless that is known to be synced.
    unsynced: Option<ShardId>,
    /// Whether some of it may wake a client that waits on other shards too.
    pub has_linked_key: bool,
}

impl Trail {
    /// All of the connection's work has been committed.
    #[inline]
    pub fn clear(&mut self, is_synced: bool) {
        *self = Self {
            unsynced: self.unsynced.filter(|_| !is_synced),
            ..Self::default()
        };
    }

    /// Comes before the way of a command is chosen.
    #[inline]
    pub fn prepare(&mut self, writes: bool) {
        if !self.has_writes
            && let Some(shard) = self.unsynced.filter(|_| writes)
        {
            self.add(shard, false);
        }
    }

    pub fn shards(&self) -> ShardSet {
        self.shards
    }

    /// Whether work on this shard follows the trail without a stamp.
    #[inline]
    pub fn stays_on(&self, shard: ShardId) -> bool {
        self.extent == Extent::One(shard) || self.extent == Extent::Nowhere
    }

    /// Whether that is so of writes as well as reads, without a call of [`Self::prepare`].
    #[inline]
    pub fn keeps_to(&self, shard: ShardId) -> bool {
        self.stays_on(shard) && (self.has_writes || self.unsynced.is_none_or(|it| it == shard))
    }

    /// A write has been tied to all that came before it, so from then on it stands for all of it.
    #[inline(always)]
    pub fn add(&mut self, shard: ShardId, writes: bool) {
        if writes {
            (self.has_writes, self.unsynced) = (true, Some(shard));
        }
        if self.extent == Extent::One(shard) {
            return;
        }
        if writes || self.extent == Extent::Nowhere {
            (self.extent, self.shards) = (Extent::One(shard), ShardSet::of(shard));
        } else {
            self.extent = Extent::Several;
            self.shards.insert(shard);
        }
    }

    /// The shards of a write are tied to each other, so one of them stands for all.
    pub fn add_all(&mut self, shards: ShardSet, writes: bool) {
        let count = if writes { 1 } else { usize::MAX };
        for shard in shards.into_iter().take(count) {
            self.add(shard, writes);
        }
    }
}
