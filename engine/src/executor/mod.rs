//! The shard's side of a core: it runs batches in the one order, lends its shard to locks, holds
//! replies back until the log has their writes, and looks after the shard in between.
//!
//! It knows a connection only as an address. Its own core's clients may also run commands directly,
//! on whatever shards are [at hand](Executor::holds).

mod backlog;
mod batch;
mod clock;
mod commit;
mod exports;
mod following;
mod key_lists;
mod locks;
mod memory;
mod message;
mod parts;
mod replication;
mod round;
mod runner;
mod series;
mod snapshots;
mod spares;
mod storage;
mod suspension;
mod timers;
mod wakes;

use std::collections::VecDeque;
use std::sync::Arc;

pub use self::batch::{Answers, Batch, Form, Head, Place, Summary, Wait};
use self::commit::CommitGate;
use self::locks::Locks;
pub use self::memory::MemoryGauge;
pub use self::message::{Message, Outcome, Outcomes, Reply};
use self::replication::Orders;
pub use self::round::{Claimant, Round};
pub use self::runner::{Mode, Origin, Runner, split_stored};
use self::snapshots::SnapshotRounds;
pub use self::storage::Storage;
pub use self::suspension::Suspended;
use self::timers::Timers;
use crate::acl::Users;
use crate::base::{Commit, CoreId, CoreSet, ShardId, ShardSet, prefetch};
use crate::disk::cold::BlockCache;
use crate::keyspace::Shard;

pub struct Executor {
    pub runner: Runner,
    /// The cold blocks that this core has read back.
    pub block_cache: BlockCache,
    id: CoreId,
    config_generation: u64,
    /// `None` while it is lent.
    shard: Option<Box<Shard>>,
    /// Batches that have their place in the order and have yet to run, each with its stamp.
    backlog: VecDeque<(u64, Box<Batch>)>,
    round: Round,
    locks: Locks,
    gate: CommitGate,
    /// `None` without a log.
    storage: Option<Storage>,
    memory: MemoryGauge,
    timers: Timers,
    orders: Orders,
    snapshots: SnapshotRounds,
    /// Set while the shard is away.
    resets_counts: bool,
    has_worked: bool,
}

impl Executor {
    pub fn new(runner: Runner, shard: Shard, storage: Option<Storage>) -> Self {
        let (id, core_count) = (shard.id.owner(), runner.router.shard_count());
        let mut block_cache = match &runner.shared.storage {
            Some(status) => BlockCache::new(status.cold.clone()),
            None => BlockCache::default(),
        };
        block_cache.fit_into(runner.config.memory_per_core());
        Self {
            runner,
            block_cache,
            id,
            config_generation: 0,
            gate: CommitGate::new(shard.journal.position()),
            shard: Some(Box::new(shard)),
            backlog: VecDeque::new(),
            round: Round::new(id, core_count, storage.is_some()),
            locks: Locks::default(),
            storage,
            memory: MemoryGauge::default(),
            timers: Timers::default(),
            orders: Orders::default(),
            snapshots: SnapshotRounds::new(core_count),
            resets_counts: false,
            has_worked: false,
        }
    }

    /// Gives a core without a log its first keys, before its first turn.
    pub fn start_with(&mut self, shard: Shard) {
        assert!(self.storage.is_none(), "a log would not hold these keys");
        self.shard = Some(Box::new(shard));
    }

    /// Takes up new settings and users, if there are any. It then returns the users from before.
    #[inline]
    pub fn refresh_config(&mut self) -> Option<Arc<Users>> {
        let generation = self.runner.shared.config_generation();
        if std::mem::replace(&mut self.config_generation, generation) == generation {
            return None;
        }
        let (config, users) = self.runner.shared.settings();
        self.block_cache.fit_into(config.memory_per_core());
        self.runner.notable_ns = config.notable_ns();
        self.runner.config = config;
        self.measure_memory();
        Some(std::mem::replace(&mut self.runner.users, users))
    }

    /// Decides, for one turn, whether commands may take more memory.
    #[inline]
    pub fn measure_memory(&mut self) {
        self.memory.measure(&self.runner);
    }

    #[inline]
    pub fn memory(&self) -> &MemoryGauge {
        &self.memory
    }

    /// This core's own shard, unless it is lent.
    pub fn shard(&self) -> Option<&Shard> {
        self.shard.as_deref()
    }

    /// What this core will send to the shards when its turn ends.
    #[inline]
    pub fn round(&mut self) -> &mut Round {
        &mut self.round
    }

    #[inline]
    pub fn round_and_runner(&mut self) -> (&mut Round, &Runner) {
        (&mut self.round, &self.runner)
    }

    /// Whether a command may run on this shard right now, on this core.
    #[inline]
    pub fn holds(&self, shard: ShardId) -> bool {
        match &self.locks.entered {
            None => shard == self.id.shard() && self.shard.is_some() && self.backlog.is_empty(),
            Some(lock) => lock.request.shards.contains(shard),
        }
    }

    /// Whether a series may run on this core's own shard right now.
    #[inline]
    pub fn may_run_series(&self) -> bool {
        let is_fit = |shard: &Shard| self.runner.may_run_series(shard);
        !self.is_locked() && self.holds(self.id.shard()) && self.shard().is_some_and(is_fit)
    }

    /// Comes before that series. Returns what its replies have to wait for, until one interrupts it.
    #[inline]
    pub fn begin_series(&mut self) -> Option<Commit> {
        let journal = &mut self.shard.as_mut()?.journal;
        journal.note_read();
        self.gate.position = journal.position();
        self.gate.latest()
    }

    pub fn holds_all(&self, shards: ShardSet) -> bool {
        shards.into_iter().all(|shard| self.holds(shard))
    }

    /// The runner, and the shards of the lock that is entered, or else this core's own.
    #[inline]
    pub fn at_hand(&mut self) -> (&mut Runner, &mut [Box<Shard>]) {
        let shards = match &mut self.locks.entered {
            None => self.shard.as_mut_slice(),
            Some(lock) => &mut lock.shards[..],
        };
        (&mut self.runner, shards)
    }

    /// Whether a request that writes about this much has to wait for the disk.
    #[inline]
    pub fn defers(&mut self, request_bytes: usize) -> bool {
        let (_, shards) = self.at_hand();
        shards.iter_mut().any(|it| it.journal.defers(request_bytes))
    }

    /// Follows each command or transaction that has used the shards at hand: it serves the blocked
    /// clients whose keys are ready. Returns what a reply has to wait for.
    #[inline]
    pub fn finish_command(&mut self) -> Option<Commit> {
        if let (None, Some(shard)) = (&self.locks.entered, &mut self.shard) {
            shard.journal.note_read();
        }
        self.finish_work()
    }

    /// The same, for work that shows no client what it has read.
    #[inline]
    fn finish_work(&mut self) -> Option<Commit> {
        if self.locks.entered.is_some() {
            return self.finish_locked_command();
        }
        let shard = self.shard.as_mut()?;
        if shard.waiters.has_signals() {
            let missing = self.runner.serve_waiters(std::slice::from_mut(shard));
            self.lock_for_upkeep(missing);
        }
        self.gate.position = self.shard.as_ref()?.journal.position();
        self.gate.latest()
    }

    /// What has to come before anything may show the shards at hand as they are now.
    #[inline]
    pub fn awaited_commit(&self) -> Option<Commit> {
        match &self.locks.entered {
            None => self.gate.latest(),
            Some(lock) => self.storage.as_ref().map(|_| Commit::Round(lock.stamp)),
        }
    }

    #[inline]
    pub fn has_committed(&self, commit: Commit) -> bool {
        self.gate.is_open(commit)
    }

    /// Whether some commit has come since the last call.
    #[inline]
    pub fn take_has_committed(&mut self) -> bool {
        std::mem::take(&mut self.gate.has_news)
    }

    /// The round with this stamp holds messages that its sender will confirm.
    pub fn expect_confirmation(&mut self, stamp: u64) {
        self.gate.expect(stamp, 1);
    }

    /// Confirms this core's round to these cores, once all of `commits` have come.
    pub fn confirm_after(&mut self, stamp: u64, cores: CoreSet, commits: Vec<Commit>) {
        self.gate.promise(stamp, cores, commits);
    }

    /// Takes a message whose turn has come. `stamp` is that of its round, or the last before it.
    /// Returns it if it is for the frontend.
    #[inline]
    pub fn receive(&mut self, stamp: u64, message: Message) -> Option<Reply> {
        self.has_worked = true;
        if let Message::Batch(batch) | Message::Reply(Reply::Answers(batch)) = &message {
            prefetch::before_writing(std::slice::from_ref(&**batch));
        }
        match message {
            Message::Batch(batch) => self.backlog.push_back((stamp, batch)),
            Message::Lend(lent) => self.locks.accept(lent),
            Message::Return { shard, confirms } => self.take_back(shard, confirms),
            Message::Confirm(stamp) => self.gate.confirm(stamp),
            Message::Storage(from, message) => self.accept_storage_message(from, *message),
            Message::Wake => {}
            Message::Reply(reply) => return Some(reply),
        }
        None
    }

    /// Whether the next round has to take a stamp.
    #[inline]
    pub fn needs_stamp(&self) -> bool {
        self.round.needs_stamp()
    }

    #[inline]
    pub fn has_messages(&self) -> bool {
        self.round.is_open() || self.runner.has_outcomes() || !self.gate.outbox.is_empty()
    }

    /// Ends the round, which has a stamp if it needed one, and sends all that may go.
    pub fn send(&mut self, stamp: Option<u64>, mut send: impl FnMut(CoreId, Message)) {
        self.send_outcomes();
        for (to, message) in self.gate.outbox.drain(..) {
            send(to, message);
        }
        if !self.round.is_open() {
            return;
        }
        // A stamp follows all that any shard has done by now, and other rounds what this turn found.
        let mut unix_us = self.runner.now.unix_us;
        if stamp.is_some() {
            unix_us = unix_us.max(self.runner.shared.host.unix_us());
        }
        let (members, lock) = self.round.close(|to, mut batch| {
            batch.unix_us = unix_us;
            send(to, Message::Batch(batch))
        });
        if let (Some(status), Some(stamp)) = (&self.runner.shared.storage, stamp) {
            status.board.expect(members, stamp);
        }
        if let Some(request) = lock {
            self.locks.open(stamp.expect("a lock has a stamp"), request);
        }
    }

    /// What became of blocked requests waits for the shards that it came from.
    fn send_outcomes(&mut self) {
        let commit = self.awaited_commit();
        while let Some((core, outcomes)) = self.runner.pop_outcomes() {
            let message = Message::Reply(Reply::Outcomes(outcomes));
            self.gate.send_after(commit, core, message);
        }
    }

    pub fn reset_counts(&mut self) {
        self.resets_counts = self.shard.is_none();
        if let Some(shard) = &mut self.shard {
            shard.counts = Default::default();
        }
    }

    /// Whether anything was done since the last call.
    #[inline]
    pub fn take_has_worked(&mut self) -> bool {
        std::mem::take(&mut self.has_worked)
    }

    /// When it next needs a turn, on the monotonic clock.
    pub fn deadline_ns(&self) -> u64 {
        if self.has_messages()
            || self.has_snapshots_to_send()
            || self.memory.is_busy
            || self.has_export_work()
        {
            return 0;
        }
        (self.next_timer_ns().min(self.next_storage_ns())).min(self.orders.deadline_ns())
    }
}
