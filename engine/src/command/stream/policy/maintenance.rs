//! One look at a stream whose timer is due: doing a slice of what its policies and its delayed
//! entries ask for, and deciding when to look again. Redelivery needs no look, since a read does it.

use super::retain;
use crate::acl::Users;
use crate::command::stream::target::Target;
use crate::config::Config;
use crate::disk::cold::BlockCache;
use crate::keyspace::{Clock, Keyspace, Seat, Timers};
use crate::routing::ShardSet;
use crate::stats::PolicyCounts;
use crate::value::stream::StreamEffect;

/// In steps, each of which is about the work of finding one entry.
const LOOK_STEPS: usize = 8;
/// What a look logs beside dead letters and names, at most.
const LOG_BYTES: usize = 32 << 10;
/// Entries that come of age within one such span go together.
const AGEING_GRAIN_MS: u64 = 100;

/// How a look has ended. If it could not do everything, its timer stays due.
#[derive(Default)]
pub struct Progress {
    pub steps: usize,
    /// The shards of dead letters that were not at hand.
    pub missing: ShardSet,
    pub waits_for_disk: bool,
    /// When to look again, on each clock.
    next_ms: [Option<u64>; 2],
}

impl Progress {
    pub(super) fn look_again(&mut self, clock: Clock, at_ms: Option<u64>) {
        let next_ms = &mut self.next_ms[clock as usize];
        *next_ms = earlier(*next_ms, at_ms);
    }
}

pub struct Maintenance<'a> {
    /// Must be partial: dead letters may belong on any shard.
    pub keys: Keyspace<'a>,
    /// Which of its shards has the timers.
    pub own: usize,
    pub monotonic_ms: u64,
    pub config: &'a Config,
    pub users: &'a Users,
    pub counts: &'a mut PolicyCounts,
    pub block_cache: &'a mut BlockCache,
    pub is_out_of_memory: bool,
    pub awaits_memory: bool,
}

impl Maintenance<'_> {
    pub fn timers(&mut self) -> &mut Timers {
        &mut self.keys.shards[self.own].timers
    }

    pub fn look_at(&mut self, seat @ (db, position): Seat) -> Progress {
        let mut progress = Progress {
            steps: LOOK_STEPS,
            ..Progress::default()
        };
        let shard = &mut self.keys.shards[self.own];
        let Some(name) = shard.database(db).at(position).map(|it| it.name.clone()) else {
            shard.timers.forget(seat);
            return progress;
        };
        // Retention goes on while the disk is full, since it may be what frees it.
        let log_bytes = LOG_BYTES + name.len();
        if shard.journal.defers(log_bytes) || !shard.journal.admits_draining(log_bytes) {
            shard.timers.plan(seat, Clock::Monotonic, Some(0));
            shard.timers.plan(seat, Clock::Wall, None);
            progress.waits_for_disk = true;
            return progress;
        }
        self.keys.db = db;
        let target = Target::find(&mut self.keys, &name).ok().flatten();
        if let Some(target) = target {
            self.forget_expired_records(target, &mut progress);
        }
        let Some(target) = target.filter(|it| it.stream(&self.keys).needs_maintenance()) else {
            self.timers().forget(seat);
            return progress;
        };
        self.tend_groups(seat, target, &mut progress);
        self.retain(target, &mut progress);
        // After retention, so that blocked readers get these entries as they would after `XADD`.
        self.append_due(target, &mut progress);
        if !target.stream(&self.keys).needs_maintenance() {
            self.timers().forget(seat);
            return progress;
        }
        if !progress.missing.is_empty() {
            progress.look_again(Clock::Monotonic, Some(0));
        }
        for clock in [Clock::Wall, Clock::Monotonic] {
            let due_ms = progress.next_ms[clock as usize];
            self.timers().plan(seat, clock, due_ms);
        }
        progress
    }

    /// It is logged, since a clock that is set back would make the records count again.
    fn forget_expired_records(&mut self, target: Target, progress: &mut Progress) {
        let idempotency = target.stream(&self.keys).idempotency();
        match idempotency.last_expiry_ms() {
            Some(at_ms) if at_ms <= self.keys.now_ms => {
                let forget_all = StreamEffect::LimitIdempotency(idempotency.limits());
                target.apply(&mut self.keys, forget_all);
            }
            at_ms => progress.look_again(Clock::Wall, at_ms),
        }
    }

    fn retain(&mut self, target: Target, progress: &mut Progress) {
        let plan = retain::enforce(&mut self.keys, target, self.counts);
        progress.steps += plan.steps;
        if plan.is_partial {
            progress.look_again(Clock::Monotonic, Some(self.monotonic_ms));
        }
        let at_ms = target.stream(&self.keys).next_ageing_ms(self.keys.now_ms);
        let at_ms = at_ms.and_then(|it| it.checked_next_multiple_of(AGEING_GRAIN_MS));
        progress.look_again(Clock::Wall, at_ms);
    }
}

pub(super) fn earlier(one_ms: Option<u64>, other_ms: Option<u64>) -> Option<u64> {
    one_ms.into_iter().chain(other_ms).min()
}
