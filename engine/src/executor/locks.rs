//! Bringing shards to one core, for work in which one shard's result decides another's.
//!
//! A lock has a stamp like any other work on several shards. Each of its shards stops at that stamp
//! and is lent to the lock's core, which runs the work when all are there and gives them back. A
//! shard waits only for lower stamps, so locks cannot deadlock. A core whose shard is away goes on
//! serving its sockets, and keeps the batches for the shard in their order.

use super::clock::TurnTime;
use super::message::LentShard;
use super::round::{Claimant, LockRequest};
use super::{Executor, Message};
use crate::base::{Commit, CoreId, ShardId, ShardSet};
use crate::keyspace::Shard;

/// What timers and woken clients are taken to log under a lock.
const UPKEEP_WRITE_BYTES: usize = 1024;

pub struct Lock {
    pub stamp: u64,
    pub request: LockRequest,
    /// Those that have come. In ascending order once it is entered.
    pub shards: Vec<Box<Shard>>,
    /// For each of them, the last batch of its log that was committed.
    committed: Vec<(ShardId, u64)>,
    /// If so, its round waits for one more confirmation, which comes when it is left.
    pub was_suspended: bool,
}

/// What this core's shard has to do when it comes back.
struct Lent {
    stamp: u64,
    borrower: CoreId,
    members: ShardSet,
}

#[derive(Default)]
pub struct Locks {
    /// This core's locks that wait for shards. There is at most one for each client, and for upkeep.
    open: Vec<Lock>,
    complete: Vec<Lock>,
    pub entered: Option<Box<Lock>>,
    /// Kept while a lock is entered.
    turn_time: Option<TurnTime>,
    lent: Option<Lent>,
    /// Whether the shard has come back since [`Executor::take_has_returned`].
    has_returned: bool,
}

impl Locks {
    pub fn open(&mut self, stamp: u64, request: LockRequest) {
        self.open.push(Lock {
            stamp,
            request,
            shards: Vec::new(),
            committed: Vec::new(),
            was_suspended: false,
        });
    }

    pub fn accept(&mut self, lent: LentShard) {
        let place = self.open.binary_search_by_key(&lent.stamp, |it| it.stamp);
        let place = place.expect("the lock was asked for here");
        let lock = &mut self.open[place];
        lock.committed.push((lent.shard.id, lent.committed));
        lock.shards.push(lent.shard);
        if lock.shards.len() == lock.request.shards.len() {
            self.complete.push(self.open.remove(place));
        }
    }
}

impl Executor {
    /// Asks for a lock under which this core's shard is looked after, if that needs other shards.
    #[inline]
    pub(super) fn lock_for_upkeep(&mut self, mut missing: ShardSet) {
        if !missing.is_empty() {
            missing.insert(self.id.shard());
            self.round.lock(missing, UPKEEP_WRITE_BYTES).is_for_upkeep = true;
        }
    }

    pub(super) fn lend(&mut self, stamp: u64, borrower: CoreId, members: ShardSet) {
        self.locks.lent = Some(Lent {
            stamp,
            borrower,
            members,
        });
        let lent = LentShard {
            stamp,
            shard: self.shard.take().expect("the shard is here"),
            committed: self.gate.committed(),
        };
        match borrower == self.id {
            true => self.locks.accept(lent),
            false => self.gate.outbox.push((borrower, Message::Lend(lent))),
        }
    }

    #[inline]
    pub fn is_locked(&self) -> bool {
        self.locks.entered.is_some()
    }

    /// Puts the shards of a lock at hand, if one has all of them, until [`Self::leave_lock`].
    /// Returns the clients that asked for it.
    #[inline]
    pub fn enter_lock(&mut self) -> Option<Vec<Claimant>> {
        let mut lock = self.locks.complete.pop()?;
        self.has_worked = true;
        // Earlier outcomes wait for this core's log alone, and those from here on for the lock's.
        self.send_outcomes();
        lock.shards.sort_unstable_by_key(|shard| shard.id);
        lock.committed.sort_unstable();
        self.set_clock_for_lock(&mut lock);
        let clients = std::mem::take(&mut lock.request.clients);
        let (is_for_upkeep, is_for_group) = (lock.request.is_for_upkeep, lock.request.is_for_group);
        self.locks.entered = Some(Box::new(lock));
        if is_for_group {
            self.carry_out_orders();
        }
        self.runner.start_clock();
        if is_for_upkeep {
            self.keep_up_under_lock();
        }
        Some(clients)
    }

    pub(super) fn set_clock_for_lock(&mut self, lock: &mut Lock) {
        let unix_us = lock.shards.iter().map(|it| it.clock_us).fold(0, u64::max);
        self.locks.turn_time = Some(self.runner.set_clock(&mut lock.shards, unix_us));
    }

    pub(super) fn restore_clock_after_lock(&mut self) {
        let turn_time = self.locks.turn_time.take().expect("a lock was entered");
        self.runner.restore_clock(turn_time);
    }

    pub(super) fn finish_locked_command(&mut self) -> Option<Commit> {
        let lock = self.locks.entered.as_mut().expect("a lock is entered");
        // Serving a client writes. Under a lock that only reads, the owners do it afterwards.
        if lock.request.writes && lock.shards.iter().any(|it| it.waiters.has_signals()) {
            self.runner.serve_waiters(&mut lock.shards);
        }
        self.awaited_commit()
    }

    pub fn leave_lock(&mut self) {
        let lock = self.locks.entered.as_ref().expect("a lock is entered");
        let (stamp, pairs) = (lock.stamp, lock.shards.iter().zip(&lock.committed));
        let is_marked = lock.request.writes && self.storage.is_some();
        let unsafe_shards =
            pairs.filter(|(it, known)| is_marked || it.journal.position() > known.1);
        let confirming: ShardSet = unsafe_shards.map(|(shard, _)| shard.id).collect();
        self.gate.expect(stamp, confirming.len());
        self.send_outcomes();
        let lock = self.locks.entered.take().expect("a lock is entered");
        if lock.was_suspended {
            self.gate.confirm(stamp);
        }
        self.restore_clock_after_lock();
        for shard in lock.shards {
            let (owner, confirms) = (shard.id.owner(), confirming.contains(shard.id));
            match owner == self.id {
                true => self.take_back(shard, confirms),
                false => (self.gate.outbox).push((owner, Message::Return { shard, confirms })),
            }
        }
    }

    pub(super) fn take_back(&mut self, mut shard: Box<Shard>, confirms: bool) {
        let lent = self.locks.lent.take().expect("the shard was lent");
        if !lent.members.is_empty() {
            shard.journal.mark(lent.stamp, lent.members);
        }
        self.gate.position = shard.journal.position();
        if confirms {
            let (commit, confirm) = (self.gate.latest(), Message::Confirm(lent.stamp));
            self.gate.send_after(commit, lent.borrower, confirm);
        }
        // What the borrower could not serve is tried again, and asks for the shards that it needs.
        shard.waiters.resume();
        self.shard = Some(shard);
        self.catch_up();
    }

    /// Does what could not be done while this core's shard was away.
    pub fn catch_up(&mut self) {
        self.locks.has_returned = true;
        // The batches that wait were sent before now, so the shard stays at the time that it has.
        let unix_us = self.shard.as_ref().map_or(0, |shard| shard.clock_us);
        let turn_time = (self.runner).set_clock(self.shard.as_mut_slice(), unix_us);
        if self.resets_counts {
            self.reset_counts();
        }
        self.runner.start_clock();
        self.finish_work();
        // The shard may be lent again before the turn ends.
        self.keep_up();
        self.runner.restore_clock(turn_time);
        self.send_snapshots();
        self.collect_effects();
    }

    #[inline]
    pub fn take_has_returned(&mut self) -> bool {
        std::mem::take(&mut self.locks.has_returned)
    }
}
