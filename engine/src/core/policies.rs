//! Working through the timers of this core's shard: retention and dead letters.
//!
//! A dead letter for another shard is written under a lease, like a command on several shards. So
//! it and its acknowledgement are seen together, and recover together.

use super::Core;
use crate::command::Maintenance;
use crate::keyspace::{Clock, Db, Keyspace, Shard};
use crate::routing::ShardSet;

/// A busy stream is looked at this often, and not after each command.
const REVIEW_INTERVAL_NS: u64 = 10_000_000;
const DISK_PAUSE_NS: u64 = 5_000_000;
const NS_PER_MS: u64 = 1_000_000;
const STEPS_PER_TURN: usize = 2048;

#[derive(Default)]
pub struct Policies {
    /// How many changed streams the review in progress has yet to look at.
    unreviewed: usize,
    next_review_ns: u64,
    paused_until_ns: u64,
    /// Nothing is looked at until the lease is home.
    pub awaits_lease: bool,
}

impl Core {
    /// Does a slice of what is due. The shard is here.
    pub(super) fn tend_policies(&mut self) {
        let shard = self.shard.as_ref().expect("the shard is here");
        if self.next_policy_ns(shard) > self.runner.now.monotonic_ns {
            return;
        }
        let mut shards = [self.shard.take().expect("the shard is here")];
        let mut missing = self.follow_timers(&mut shards);
        self.shard = shards.into_iter().next();
        self.runner.start_clock();
        self.after_own_command();
        if !missing.is_empty() {
            missing.insert(self.id);
            self.policies.awaits_lease = true;
            self.send_for_dead_letters(missing);
        }
    }

    /// This core's shard is among `shards`. Returns those that the next stream needs beside them.
    pub(super) fn follow_timers(&mut self, shards: &mut [Box<Shard>]) -> ShardSet {
        let own = shards.iter().position(|shard| shard.id == self.id);
        let own = own.expect("the timers is at hand");
        self.has_worked = true;
        let (runner, state) = (&mut self.runner, &mut self.policies);
        let (now, config) = (runner.now, &*runner.config);
        let changed_len = shards[own].timers.changed_len();
        state.unreviewed = state.unreviewed.min(changed_len);
        if state.unreviewed == 0 && changed_len > 0 && state.next_review_ns <= now.monotonic_ns {
            state.unreviewed = changed_len;
            state.next_review_ns = now.monotonic_ns + REVIEW_INTERVAL_NS;
        }
        let (db, notifications) = (Db::default(), &mut runner.notifications);
        let monotonic_ms = now.monotonic_ns / NS_PER_MS;
        let mut maintenance = Maintenance {
            keys: Keyspace::new(shards, db, runner.router, config, now, notifications),
            own,
            monotonic_ms,
            config,
            counts: &mut runner.stats.policies,
            block_cache: &mut self.block_cache,
            is_out_of_memory: self.is_out_of_memory,
            awaits_memory: self.room.is_awaited,
        };
        maintenance.keys.is_partial = true;

        // Deadlines and changes take turns, so that neither starves the other.
        let (mut steps, mut missing) = (0, ShardSet::default());
        while steps < STEPS_PER_TURN && missing.is_empty() {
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

    /// When the timers next needs a turn, on the monotonic clock.
    pub(super) fn next_policy_ns(&self, shard: &Shard) -> u64 {
        let (state, now) = (&self.policies, self.runner.now);
        if shard.timers.is_empty() || state.awaits_lease || self.runner.shared.is_stopping() {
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
}
