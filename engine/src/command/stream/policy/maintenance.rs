//! One look at a stream whose timer is due: doing a slice of what its policies ask for, and deciding
//! when to look again. Redelivery needs no look, since a read does it.

use std::collections::BTreeMap;
use std::mem;

use super::letters::{Obstacle, Route};
use super::retain;
use crate::command::stream::ids::Ids;
use crate::command::stream::target::{GroupTarget, Target};
use crate::config::Config;
use crate::disk::cold::BlockCache;
use crate::keyspace::{Backoff, Clock, Keyspace, Seat, Timers};
use crate::routing::ShardSet;
use crate::stats::PolicyCounts;
use crate::value::stream::{Group, GroupEffect, Lane, Stream, StreamEffect};

/// In steps, each of which is about the work of finding one entry.
const LOOK_STEPS: usize = 8;
const LETTER_STEPS: usize = 8;
/// A look begins on no further group after this many.
const SLICE_STEPS: usize = 512;
/// What a look logs beside dead letters and names, at most.
const LOG_BYTES: usize = 32 << 10;
/// Entries that come of age within one such span go together.
const AGEING_GRAIN_MS: u64 = 100;
/// How soon letters that only have to wait are tried again.
const DELAY_MS: u64 = 2;
const FIRST_PAUSE_MS: u64 = 100;
const LONGEST_PAUSE_MS: u64 = 1000;
/// How much of a name goes into the server's log.
const LOGGED_NAME_BYTES: usize = 128;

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
    fn look_again(&mut self, clock: Clock, at_ms: Option<u64>) {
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
        if shard.journal.defers(log_bytes) || !shard.journal.admits_deletion(log_bytes) {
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
        self.retain(seat, target, &mut progress);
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

    fn retain(&mut self, seat: Seat, target: Target, progress: &mut Progress) {
        let mut sweep = mem::take(&mut self.timers().notes(seat).sweep);
        let plan = retain::enforce(&mut self.keys, target, &mut sweep, self.counts);
        self.timers().notes(seat).sweep = sweep;
        progress.steps += plan.steps;
        if plan.is_partial {
            progress.look_again(Clock::Monotonic, Some(self.monotonic_ms));
        }
        let at_ms = target.stream(&self.keys).next_ageing_ms(self.keys.now_ms);
        let at_ms = at_ms.and_then(|it| it.checked_next_multiple_of(AGEING_GRAIN_MS));
        progress.look_again(Clock::Wall, at_ms);
    }

    fn tend_groups(&mut self, seat: Seat, target: Target, progress: &mut Progress) {
        let mut backoffs = mem::take(&mut self.timers().notes(seat).backoffs);
        let (stream, now_ms) = (target.stream(&self.keys), self.keys.now_ms);
        // A backoff ends with the letters that met it, however they went.
        let has_letters = |it: &Group| it.overdue(Lane::Spent, now_ms).next().is_some();
        backoffs.retain(|name, _| stream.group(name).is_some_and(has_letters));
        let (mut due, mut group_count) = (Vec::new(), 0);
        for (name, group) in stream.groups() {
            group_count += 1;
            let until_ms = backoffs.get(name).map(|it| it.until_ms);
            let until_ms = until_ms.filter(|until_ms| *until_ms > self.monotonic_ms);
            progress.look_again(Clock::Monotonic, until_ms);
            match due_ms(stream, group, until_ms) {
                Some(at_ms) if at_ms <= now_ms => due.push(name.to_vec()),
                at_ms => progress.look_again(Clock::Wall, at_ms),
            }
        }
        for name in &due {
            let group = target.with_group(&self.keys, name).expect("it was seen");
            if progress.steps < SLICE_STEPS && !self.drop_vanished(group, progress) {
                self.send_letters(group, &mut backoffs, progress);
            }
            progress.look_again(Clock::Monotonic, Some(self.monotonic_ms));
        }
        progress.steps += group_count;
        self.timers().notes(seat).backoffs = backoffs;
    }

    /// Ends the wait for overdue entries that have left the stream, from the front of each lane.
    /// Returns whether there were any.
    fn drop_vanished(&mut self, target: GroupTarget, progress: &mut Progress) -> bool {
        let (stream, group) = target.get(&self.keys);
        let (mut ids, mut reader) = (Ids::new(), stream.entries().reader());
        for lane in [Lane::Fresh, Lane::Spent] {
            let overdue = group.overdue(lane, self.keys.now_ms).map(|(id, _)| id);
            let vanished = overdue.take_while(|id| !reader.contains(*id));
            ids.extend(vanished.take(SLICE_STEPS / 2));
        }
        if ids.is_empty() {
            return false;
        }
        progress.steps += ids.len();
        self.counts.vanished_pending += ids.len() as u64;
        target.apply(&mut self.keys, GroupEffect::Acknowledge { ids: &ids });
        true
    }

    fn send_letters(
        &mut self,
        source: GroupTarget,
        backoffs: &mut BTreeMap<Box<[u8]>, Backoff>,
        progress: &mut Progress,
    ) {
        let retry = source.group(&self.keys).retry();
        let dead_letter = retry.and_then(|retry| retry.dead_letter);
        let key = &dead_letter.expect("only letters are left").key.to_vec();
        let route = Route { source, key };
        let mut backoff = backoffs.remove(source.name).unwrap_or_default();
        let is_reading = (backoff.pin.as_ref()).is_some_and(|it| it.outcome().is_none());
        let outcome = match self.keys.holder(key) {
            _ if self.is_out_of_memory => Err(Obstacle::Refusal("maxmemory is reached".into())),
            _ if self.awaits_memory || is_reading => Err(Obstacle::Delay),
            Some(_) => route.send(
                &mut self.keys,
                self.config,
                self.block_cache,
                &mut backoff.pin,
            ),
            None => {
                backoffs.insert(source.name.into(), backoff);
                return progress.missing.insert(self.keys.router.shard_of(key));
            }
        };
        let pause_ms = match outcome {
            Ok(sent) => {
                progress.steps += sent * LETTER_STEPS;
                self.counts.dead_letters += sent as u64;
                return;
            }
            Err(Obstacle::Delay) => DELAY_MS,
            Err(Obstacle::Refusal(reason)) => self.note_fault(&route, &reason, &mut backoff),
        };
        backoff.until_ms = self.monotonic_ms + pause_ms;
        backoffs.insert(source.name.into(), backoff);
    }

    /// Counts each fault, and logs the first of a series. Returns how long to pause.
    fn note_fault(&mut self, route: &Route, reason: &str, backoff: &mut Backoff) -> u64 {
        self.counts.dead_letter_faults += 1;
        if backoff.pause_ms.is_none() {
            tracing::warn!(
                db = self.keys.db.index(),
                stream = %shown(route.source.key.name),
                group = %shown(route.source.name),
                deadletter = %shown(route.key),
                "a dead letter cannot be written, so its entry stays pending: {reason}"
            );
        }
        let longer_ms = backoff.pause_ms.map(|it| LONGEST_PAUSE_MS.min(2 * it));
        *backoff.pause_ms.insert(longer_ms.unwrap_or(FIRST_PAUSE_MS))
    }
}

/// When the first entry of a lane is to be dropped or to become a dead letter.
fn due_ms(stream: &Stream, group: &Group, paused_until_ms: Option<u64>) -> Option<u64> {
    let sends_letters = group.retry()?.dead_letter.is_some() && paused_until_ms.is_none();
    let of_lane = |lane| match group.first_timeout(lane)? {
        (at_ms, id) if !stream.entries().contains(id) => Some(at_ms),
        (at_ms, _) if lane == Lane::Spent && sends_letters => Some(at_ms),
        _ => None,
    };
    earlier(of_lane(Lane::Fresh), of_lane(Lane::Spent))
}

fn earlier(one_ms: Option<u64>, other_ms: Option<u64>) -> Option<u64> {
    one_ms.into_iter().chain(other_ms).min()
}

fn shown(name: &[u8]) -> impl std::fmt::Display {
    name[..name.len().min(LOGGED_NAME_BYTES)].escape_ascii()
}
