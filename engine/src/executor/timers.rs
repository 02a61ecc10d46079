//! Work on the shard that no request asks for: expiry, lazy freeing, delayed entries, retention
//! and dead letters.
//!
//! A dead letter for another shard is written under a lock, like a command on several shards. So it
//! and its acknowledgement are seen together, and recover together.

use super::Executor;
use crate::base::ShardSet;
use crate::command::Maintenance;
use crate::keyspace::{Clock, Db, Keyspace, Shard};
use crate::lazy_free::Garbage;

/// A busy stream is looked at this often, and not after each command.
const REVIEW_INTERVAL_NS: u64 = 10_000_000;
const DISK_PAUSE_NS: u64 = 5_000_000;
const NS_PER_MS: u64 = 1_000_000;
const STEPS_PER_TURN: usize = 2048;
/// A turn does this many times the work that clients have delayed since the last, on top of its own
/// steps. So however fast they write, the entries that are due do not pile up.
const DELAY_PACE: usize = 2;
const MAX_PACED_STEPS: usize = 32 * STEPS_PER_TURN;
const EXPIRIES_PER_TURN: usize = 64;

#[derive(Default)]
pub struct Timers {
    /// The last millisecond for which nothing was left to expire.
    caught_up_ms: u64,
    /// How many changed streams the review in progress has yet to look at.
    unreviewed: usize,
    next_review_ns: u64,
    paused_until_ns: u64,
    /// No stream is looked at until the lock is entered.
    awaits_lock: bool,
}

impl Executor {
    /// Brings the shard to the present, if it is here, and does a slice of what is due.
    #[inline]
    pub fn keep_up(&mut self) {
        if self.has_export_work() {
            self.feed_exports();
        }
        let Some(shard) = &mut self.shard else {
            return;
        };
        shard.clock_us = self.runner.now.unix_us;
        if !shard.lazy_free.is_empty() {
            self.has_worked = true;
            shard.lazy_free.free_some();
        }
        if self.runner.config.pause.is_on(self.runner.now) {
            return;
        }
        let has_timers = !shard.timers.is_empty();
        if self.timers.caught_up_ms != self.runner.now.unix_ms() {
            self.expire_keys();
        }
        if has_timers {
            self.tend_policies();
        }
    }

    /// Comes about once a second.
    pub fn sweep(&mut self) {
        self.block_cache.clear_if_unused();
        self.round.spares.release();
        if let Some(shard) = &mut self.shard {
            shard.waiters.sweep();
            shard.watches.sweep();
            shard.subscribed.sweep();
        }
    }

    fn expire_keys(&mut self) {
        let now_ms = self.runner.now.unix_ms();
        let shard = self.shard.as_mut().expect("the shard is here");
        shard.waiters.ring_alarms(now_ms);
        let mut keys = (self.runner).keyspace(std::slice::from_mut(shard), Db::default());
        for _ in 0..EXPIRIES_PER_TURN {
            let next = keys.shards[0].next_expiry();
            let Some((_, db, position)) = next.filter(|&(at_ms, ..)| at_ms < now_ms) else {
                // Keys fall due as soon as a full disk has room.
                if keys.shards[0].journal.admits_expiry() {
                    self.timers.caught_up_ms = now_ms;
                }
                break;
            };
            keys.expire(0, db, position);
        }
        self.runner.start_clock();
        self.finish_work();
    }

    fn tend_policies(&mut self) {
        let now_ns = self.runner.now.monotonic_ns;
        let is_due = (self.shard.as_ref()).is_some_and(|it| self.next_policy_ns(it) <= now_ns);
        if !is_due {
            if let Some(shard) = &mut self.shard
                && self.timers.paused_until_ns <= now_ns
            {
                shard.timers.delayed_steps = 0;
            }
            return;
        }
        let missing = self.follow_policies();
        self.timers.awaits_lock = !missing.is_empty();
        self.lock_for_upkeep(missing);
        self.runner.start_clock();
        self.finish_work();
    }

    /// The lock that this core's shard has asked for is entered.
    pub(super) fn keep_up_under_lock(&mut self) {
        let (own, (_, shards)) = (self.id.shard(), self.at_hand());
        let shard = shards.iter_mut().find(|shard| shard.id == own);
        shard.expect("it asked for itself").waiters.resume();
        self.finish_work();
        let is_paused = self.runner.config.pause.is_on(self.runner.now);
        if std::mem::take(&mut self.timers.awaits_lock) && !is_paused {
            self.follow_policies();
            self.finish_work();
        }
    }

    /// This core's shard is at hand. Returns the shards that the next stream needs beside it.
    fn follow_policies(&mut self) -> ShardSet {
        let shards = match &mut self.locks.entered {
            None => self.shard.as_mut_slice(),
            Some(lock) => &mut lock.shards[..],
        };
        let own = shards.iter().position(|it| it.id == self.id.shard());
        let own = own.expect("the shard is at hand");
        if shards[own].journal.is_passive() {
            return ShardSet::default();
        }
        self.has_worked = true;
        let (runner, state) = (&mut self.runner, &mut self.timers);
        let (now, config) = (runner.now, &*runner.config);
        let paced_steps = DELAY_PACE * std::mem::take(&mut shards[own].timers.delayed_steps);
        let most_steps = STEPS_PER_TURN + paced_steps.min(MAX_PACED_STEPS);
        let changed_len = shards[own].timers.changed_len();
        state.unreviewed = state.unreviewed.min(changed_len);
        if state.unreviewed == 0 && changed_len > 0 && state.next_review_ns <= now.monotonic_ns {
            state.unreviewed = changed_len;
            state.next_review_ns = now.monotonic_ns + REVIEW_INTERVAL_NS;
        }
        let (db, notifications) = (Db::default(), &mut runner.notifications);
        let monotonic_ms = now.monotonic_ns / NS_PER_MS;
        let mut maintenance = Maintenance {
            keys: Keyspace::new(shards, db, &runner.router, config, now, notifications),
            own,
            monotonic_ms,
            config,
            users: &runner.users,
            counts: &mut runner.stats.policies,
            block_cache: &mut self.block_cache,
            is_out_of_memory: self.memory.is_exhausted,
            awaits_memory: self.memory.is_awaited,
        };
        maintenance.keys.is_partial = true;

        // Deadlines and changes take turns, so that neither starves the other.
        let (mut steps, mut missing) = (0, ShardSet::default());
        while steps < most_steps && missing.is_empty() {
            let timers = maintenance.timers();
            let due = |clock, now_ms| {
                timers
                    .first(clock)
                    .filter(|it| it.0 <= now_ms)
                    .map(|it| it.1)
            };
            let (resumed, due) = (
                due(Clock::Monotonic, monotonic_ms),
                due(Clock::Wall, now.unix_ms()),
            );
            let changed = (state.unreviewed > 0).then(|| timers.pop_changed());
            state.unreviewed = state.unreviewed.saturating_sub(1);
            let seats = [resumed, due, changed.flatten()];
            let mut waits_for_disk = false;
            for seat in seats.into_iter().flatten() {
                let progress = maintenance.look_at(seat);
                steps += progress.steps;
                missing = missing.union(progress.missing);
                waits_for_disk |= progress.waits_for_disk;
            }
            if waits_for_disk {
                state.paused_until_ns = now.monotonic_ns + DISK_PAUSE_NS;
            }
            if waits_for_disk || seats == [None; 3] {
                break;
            }
        }
        missing
    }

    /// When the policies next need a turn, on the monotonic clock.
    fn next_policy_ns(&self, shard: &Shard) -> u64 {
        let (state, now) = (&self.timers, self.runner.now);
        let is_idle = shard.timers.is_empty() || shard.journal.is_passive();
        if is_idle || state.awaits_lock || self.runner.shared.is_stopping() {
            return u64::MAX;
        }
        let review_ns = match (shard.timers.changed_len(), state.unreviewed) {
            (0, _) => u64::MAX,
            (_, 0) => state.next_review_ns,
            _ => now.monotonic_ns,
        };
        let first_ms = |clock| shard.timers.first(clock).map(|(at_ms, _)| at_ms);
        let due_ns = first_ms(Clock::Wall).map_or(u64::MAX, |at_ms| now.monotonic_ns_at(at_ms));
        let resume_ns = first_ms(Clock::Monotonic).map_or(u64::MAX, |at_ms| at_ms * NS_PER_MS);
        review_ns
            .min(due_ns)
            .min(resume_ns)
            .max(state.paused_until_ns)
    }

    /// When there is next something to do, on the monotonic clock.
    pub(super) fn next_timer_ns(&self) -> u64 {
        let (Some(shard), now) = (&self.shard, self.runner.now) else {
            return u64::MAX;
        };
        if !shard.lazy_free.is_empty() {
            return now.monotonic_ns;
        }
        let expiry_ms = shard.next_expiry().map(|it| it.0.saturating_add(1));
        let alarms_ms = [expiry_ms, shard.waiters.next_alarm_ms()];
        let due_ms = alarms_ms.into_iter().flatten().min();
        let due_ns = due_ms.map_or(u64::MAX, |due_ms| now.monotonic_ns_at(due_ms));
        (due_ns.min(self.next_policy_ns(shard))).max(self.runner.config.pause.end_ns)
    }
}
