//! The part of a look at a stream that deals with its groups' overdue entries.

use super::letters::{Obstacle, Route};
use super::maintenance::{Maintenance, Progress, earlier};
use crate::command::stream::ids::Ids;
use crate::command::stream::target::{GroupTarget, Target};
use crate::keyspace::{Backoff, Clock, GroupTimer, Seat, Wait};
use crate::value::stream::{Fate, GroupEffect, Lane, RetryCounts};

const GROUP_STEPS: usize = 8;
const LETTER_STEPS: usize = 8;
/// A look begins on no further group after this many.
const SLICE_STEPS: usize = 512;
const DROPPED_AT_ONCE: usize = 256;
/// How soon letters that only have to wait are tried again.
const DELAY_MS: u64 = 2;
const FIRST_PAUSE_MS: u64 = 100;
const LONGEST_PAUSE_MS: u64 = 1000;
/// How much of a name goes into the server's log.
const LOGGED_NAME_BYTES: usize = 128;
const NO_RIGHTS: &str = "the user who set the policy has lost its rights to these keys; set the policy again as another";

/// How a look at one group has ended.
enum Outcome {
    /// There may be more to do.
    Worked,
    /// The shard of its dead letters is not at hand.
    LacksShard,
    Waits(Wait),
}

impl Maintenance<'_> {
    pub(super) fn tend_groups(&mut self, seat: Seat, target: Target, progress: &mut Progress) {
        let timers = self.timers().groups(seat).take();
        let stream = target.stream(&self.keys);
        if !stream.has_retry_policies() {
            return;
        }
        let (mut timers, mut lacking) = (timers.unwrap_or_default(), Vec::new());
        timers.queue_due(stream, [self.keys.now_ms, self.monotonic_ms]);
        while progress.steps < SLICE_STEPS
            && let Some((name, mut timer)) = timers.pop()
        {
            progress.steps += GROUP_STEPS;
            let group = target.with_group(&self.keys, &name);
            let Some(group) = group.filter(|it| it.group(&self.keys).retry().is_some()) else {
                continue;
            };
            match self.tend_group(group, &mut timer, progress) {
                Outcome::Worked => timers.put_last(name, timer),
                Outcome::LacksShard => lacking.push((name, timer)),
                Outcome::Waits(wait) => timers.put_waiting(name, timer, wait),
            }
        }
        // They come first when the shards are here.
        for (name, timer) in lacking.into_iter().rev() {
            timers.put_first(name, timer);
        }
        for clock in [Clock::Wall, Clock::Monotonic] {
            let at_ms = timers.next_ms(target.stream(&self.keys), clock);
            // Work that is left takes its turn behind that of other streams.
            let least_ms = [0, self.monotonic_ms][clock as usize];
            progress.look_again(clock, at_ms.map(|at_ms| at_ms.max(least_ms)));
        }
        *self.timers().groups(seat) = Some(timers);
    }

    /// Goes by the first entry of each lane.
    fn tend_group(
        &mut self,
        target: GroupTarget,
        timer: &mut GroupTimer,
        progress: &mut Progress,
    ) -> Outcome {
        let (mut wait, mut lane_of_letters) = (Wait::default(), None);
        for lane in Lane::BOTH {
            let (stream, group) = target.get(&self.keys);
            let Some((at_ms, id)) = group.first_timeout(lane) else {
                continue;
            };
            let is_present = stream.entries().contains(id);
            wait.fronts[lane as usize] = is_present.then_some(id);
            match group.fate(stream, lane, id, is_present) {
                Fate::Stays => {}
                _ if at_ms > self.keys.now_ms => {
                    let due_ms = &mut wait.due_ms[Clock::Wall as usize];
                    *due_ms = earlier(*due_ms, Some(at_ms));
                }
                Fate::Letter => lane_of_letters = Some(lane),
                Fate::Discarded => {
                    progress.steps += self.discard_spent(target);
                    return Outcome::Worked;
                }
                Fate::Dropped => {
                    progress.steps += self.drop_vanished(target, lane, timer);
                    return Outcome::Worked;
                }
            }
        }
        match lane_of_letters {
            Some(lane) if timer.backoff.until_ms <= self.monotonic_ms => {
                return self.send_letters(target, lane, &mut timer.backoff, progress);
            }
            Some(_) => wait.due_ms[Clock::Monotonic as usize] = Some(timer.backoff.until_ms),
            // A backoff ends with the letters that met it, however they went.
            None => timer.backoff = Backoff::default(),
        }
        Outcome::Waits(wait)
    }

    /// A slice of the overdue entries at the front of a lane that share a fate.
    fn leading(&self, target: GroupTarget, lane: Lane, fate: Fate) -> Ids {
        let (stream, group) = target.get(&self.keys);
        let mut reader = stream.entries().reader();
        let overdue = group.overdue(lane, self.keys.now_ms).map(|(id, _)| id);
        let shares = |id: &_| group.fate(stream, lane, *id, reader.contains(*id)) == fate;
        overdue.take_while(shares).take(DROPPED_AT_ONCE).collect()
    }

    /// Returns how many entries there were.
    fn discard_spent(&mut self, target: GroupTarget) -> usize {
        let ids = self.leading(target, Lane::Spent, Fate::Discarded);
        let counts = RetryCounts {
            discards: ids.len() as u64,
            ..RetryCounts::default()
        };
        self.counts.discards += counts.discards;
        target.apply(&mut self.keys, GroupEffect::Acknowledge { ids: &ids });
        target.apply(&mut self.keys, GroupEffect::Count(counts));
        ids.len()
    }

    /// Ends the wait for overdue entries that have left the stream, from the front of a lane.
    /// Returns how many there were.
    fn drop_vanished(&mut self, target: GroupTarget, lane: Lane, timer: &mut GroupTimer) -> usize {
        let ids = self.leading(target, lane, Fate::Dropped);
        let stream = target.key.stream(&self.keys);
        if ids.iter().any(|id| *id <= stream.last_trimmed())
            && !std::mem::replace(&mut timer.has_logged_loss, true)
        {
            tracing::warn!(
                db = self.keys.db.index(),
                stream = %shown(target.key.name),
                group = %shown(target.name),
                "entries were trimmed before they were acknowledged, and cannot be retried: trim with ACKED"
            );
        }
        self.counts.vanished_pending += ids.len() as u64;
        target.apply(&mut self.keys, GroupEffect::Acknowledge { ids: &ids });
        ids.len()
    }

    fn send_letters(
        &mut self,
        source: GroupTarget,
        lane: Lane,
        backoff: &mut Backoff,
        progress: &mut Progress,
    ) -> Outcome {
        let retry = source.group(&self.keys).retry();
        let dead_letter = retry.and_then(|retry| retry.dead_letter);
        let dead_letter = dead_letter.expect("a letter is due");
        let key = &dead_letter.key.to_vec();
        // A user that is gone or off gains nothing from its policy, so that goes on.
        let user = dead_letter.user.and_then(|name| self.users.find(name));
        let is_denied =
            user.is_some_and(|it| it.is_enabled() && !it.may_copy(source.key.name, key));
        let route = Route { source, lane, key };
        let is_reading = (backoff.pin.as_ref()).is_some_and(|it| it.outcome().is_none());
        let outcome = match self.keys.holder(key) {
            _ if is_denied => Err(Obstacle::Refusal(NO_RIGHTS.into())),
            _ if self.is_out_of_memory => Err(Obstacle::Refusal("maxmemory is reached".into())),
            _ if self.awaits_memory || is_reading => Err(Obstacle::Delay),
            Some(_) => route.send(
                &mut self.keys,
                self.config,
                self.block_cache,
                &mut backoff.pin,
            ),
            None => {
                progress.missing.insert(self.keys.router.shard_of(key));
                return Outcome::LacksShard;
            }
        };
        let pause_ms = match outcome {
            Ok(sent) => {
                progress.steps += sent.letters * LETTER_STEPS;
                self.counts.dead_letters += sent.letters as u64;
                self.counts.vanished_pending += sent.vanished as u64;
                *backoff = Backoff::default();
                return Outcome::Worked;
            }
            Err(Obstacle::Delay) => DELAY_MS,
            Err(Obstacle::Refusal(reason)) => self.note_fault(&route, &reason, backoff),
        };
        backoff.until_ms = self.monotonic_ms + pause_ms;
        Outcome::Worked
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

fn shown(name: &[u8]) -> impl std::fmt::Display {
    name[..name.len().min(LOGGED_NAME_BYTES)].escape_ascii()
}
