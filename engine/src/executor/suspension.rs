//! Setting the shards at hand aside, for work that goes on in a later turn. Until then they look
//! lent, so nothing sees the work halfway, and the log takes none of it.

use super::Executor;
use super::locks::Lock;
use crate::base::{Commit, ShardSet};
use crate::keyspace::Shard;

#[must_use]
pub struct Suspended(Held);

enum Held {
    Own(Box<Shard>),
    Lock(Box<Lock>),
}

impl Executor {
    pub fn shards_at_hand(&self) -> ShardSet {
        match &self.locks.entered {
            None => ShardSet::of(self.id.shard()),
            Some(lock) => lock.request.shards,
        }
    }

    /// What has to come before anything may show what unfinished work has done so far.
    pub fn commit_of_work_so_far(&mut self) -> Option<Commit> {
        if let (None, Some(shard)) = (&self.locks.entered, &self.shard) {
            self.gate.position = shard.journal.position();
        }
        self.awaited_commit()
    }

    pub fn suspend(&mut self) -> Suspended {
        let Some(lock) = &mut self.locks.entered else {
            return Suspended(Held::Own(self.shard.take().expect("it is at hand")));
        };
        // Only when it is left will the lock know which logs its replies wait for.
        if !std::mem::replace(&mut lock.was_suspended, true) {
            self.gate.expect(lock.stamp, 1);
        }
        self.send_outcomes();
        self.restore_clock_after_lock();
        Suspended(Held::Lock(
            self.locks.entered.take().expect("it is entered"),
        ))
    }

    /// When the work has ended, [`Self::leave_lock`] or [`Self::catch_up`] has to follow.
    pub fn resume(&mut self, suspended: Suspended) {
        assert!(!self.is_locked());
        match suspended.0 {
            Held::Own(shard) => self.shard = Some(shard),
            Held::Lock(mut lock) => {
                self.send_outcomes();
                self.set_clock_for_lock(&mut lock);
                self.locks.entered = Some(lock);
            }
        }
    }
}
