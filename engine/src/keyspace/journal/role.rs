//! What a journal does for a server in a replicated group.

use super::Journal;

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
