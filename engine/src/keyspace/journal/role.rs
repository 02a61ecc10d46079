//! What a journal does for a server in a replicated group, or one that follows a Redis.

use super::{Journal, record};
use crate::keyspace::{Bookmark, Phase};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Alone,
    /// Its batches become entries of the group's log.
    Leader,
    /// It records nothing, and counts as full for good: only committed entries change its shard.
    Replica,
}

impl Journal {
    #[inline]
    pub fn role(&self) -> Role {
        self.role
    }

    #[inline]
    pub fn is_following(&self) -> bool {
        self.is_following
    }

    /// Whether another server decides on every change, so that no timer may make one.
    #[inline]
    pub fn is_passive(&self) -> bool {
        self.role == Role::Replica || self.is_following
    }

    pub fn set_bookmark(&mut self, bookmark: &Bookmark) {
        self.is_following = bookmark.phase != Phase::Ended;
        if self.is_on {
            record::encode_bookmark(self.batch(), bookmark);
        }
    }

    /// `clock_ms` is the latest time that an earlier leader has logged.
    pub fn lead(&mut self, clock_ms: u64) {
        (self.role, self.is_on, self.is_full) = (Role::Leader, true, false);
        (self.room_bytes, self.least_id_ms) = (usize::MAX, clock_ms);
    }

    /// What it has recorded stays, to be taken.
    pub fn follow(&mut self) {
        self.close_batch();
        (self.role, self.is_on, self.is_full) = (Role::Replica, false, true);
        self.room_bytes = 0;
    }

    /// A leader's reply must wait until a majority has confirmed that it still led when it looked at
    /// the shard. An empty batch stands for that.
    #[inline]
    pub fn note_read(&mut self) {
        if self.role == Role::Leader {
            self.batch();
        }
    }
}
