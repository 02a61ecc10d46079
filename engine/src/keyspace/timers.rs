//! When to look at each of a shard's streams that has a policy, delayed entries or idempotency records.
//!
//! A stream is here if it has changed since it was last looked at, or has a deadline. Whoever looks
//! at it sets the next deadline. So nothing is ever searched for, and a needless look does no harm.

use std::collections::{BTreeSet, VecDeque};

use ahash::AHashMap;

use super::waiters::Wake;
use super::{Db, GroupTimers};
use crate::value::stream::{GroupEffect, OrderEffect, Stream, StreamEffect};

/// The work of appending a delayed entry, in steps, each of which is about that of finding one entry.
#[inline]
pub fn append_steps(fields: &[&[u8]]) -> usize {
    2 + fields.iter().map(|text| text.len() + 16).sum::<usize>() / 256
}

/// A database, and a key's position in it.
pub type Seat = (Db, u32);

/// A stream has at most one deadline on each, in milliseconds.
#[derive(Clone, Copy)]
pub enum Clock {
    /// For what entries and deliveries are stamped with.
    Wall,
    /// For pauses and unfinished work, which a wall clock that is set back must not hold up.
    Monotonic,
}

#[derive(Default)]
struct Item {
    due_ms: [Option<u64>; 2],
    has_changed: bool,
    /// From the first look at a stream with a retry policy on. None of it has to survive a restart.
    groups: Option<Box<GroupTimers>>,
}

#[derive(Default)]
pub struct Timers {
    items: AHashMap<Seat, Item>,
    deadlines: [BTreeSet<(u64, Seat)>; 2],
    /// Each item that has changed, once. Such an item stays until it has left this queue.
    changed: VecDeque<Seat>,
    /// What it will take to append the entries that were delayed since this was last reset.
    pub delayed_steps: usize,
}

impl Timers {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn changed_len(&self) -> usize {
        self.changed.len()
    }

    /// The earliest deadline.
    pub fn first(&self, clock: Clock) -> Option<(u64, Seat)> {
        self.deadlines[clock as usize].first().copied()
    }

    pub fn pop_changed(&mut self) -> Option<Seat> {
        let seat = self.changed.pop_front()?;
        self.items.entry(seat).or_default().has_changed = false;
        Some(seat)
    }

    pub fn groups(&mut self, seat: Seat) -> &mut Option<Box<GroupTimers>> {
        &mut self.items.entry(seat).or_default().groups
    }

    /// Replaces a deadline of a stream.
    pub fn plan(&mut self, seat: Seat, clock: Clock, due_ms: Option<u64>) {
        let item = self.items.entry(seat).or_default();
        let old_ms = std::mem::replace(&mut item.due_ms[clock as usize], due_ms);
        if old_ms != due_ms {
            let deadlines = &mut self.deadlines[clock as usize];
            if let Some(old_ms) = old_ms {
                deadlines.remove(&(old_ms, seat));
            }
            deadlines.extend(due_ms.map(|due_ms| (due_ms, seat)));
        }
    }

    /// The seat no longer holds the stream that it did, or that has no maintenance left.
    pub fn forget(&mut self, seat: Seat) {
        let Some(item) = self.items.get_mut(&seat) else {
            return;
        };
        for (due_ms, deadlines) in item.due_ms.iter_mut().zip(&mut self.deadlines) {
            if let Some(due_ms) = due_ms.take() {
                deadlines.remove(&(due_ms, seat));
            }
        }
        item.groups = None;
        if !item.has_changed {
            self.items.remove(&seat);
        }
    }

    pub(super) fn forget_database(&mut self, db: Db) {
        self.items.retain(|seat, _| seat.0 != db);
        for deadlines in &mut self.deadlines {
            deadlines.retain(|(_, seat)| seat.0 != db);
        }
        self.changed.retain(|seat| seat.0 != db);
    }

    pub(super) fn swap_databases(&mut self, a: Db, b: Db) {
        let moved = |(db, position): Seat| match db {
            _ if db == a => (b, position),
            _ if db == b => (a, position),
            _ => (db, position),
        };
        let items = std::mem::take(&mut self.items).into_iter();
        self.items = items.map(|(seat, item)| (moved(seat), item)).collect();
        for deadlines in &mut self.deadlines {
            let old = std::mem::take(deadlines).into_iter();
            *deadlines = old.map(|(due_ms, seat)| (due_ms, moved(seat))).collect();
        }
        (self.changed.iter_mut()).for_each(|seat| *seat = moved(*seat));
    }

    /// Notes that a stream is new here, or has changed.
    pub(super) fn touch(&mut self, seat: Seat) -> Option<&mut GroupTimers> {
        let item = self.items.entry(seat).or_default();
        if !std::mem::replace(&mut item.has_changed, true) {
            self.changed.push_back(seat);
        }
        item.groups.as_deref_mut()
    }

    /// Sets the deadline at once, since a review of changed streams could come too late for it.
    fn follow_delay(&mut self, seat: Seat, stream: &Stream, due_ms: u64) {
        if stream.first_due_ms().is_none_or(|first| due_ms < first) {
            let item = self.items.entry(seat).or_default();
            if item.due_ms[Clock::Wall as usize].is_none_or(|planned| due_ms < planned) {
                self.plan(seat, Clock::Wall, Some(due_ms));
            }
        }
    }

    /// Follows an effect that is about to be applied to `stream`. If it may bring a redelivery
    /// nearer, returns when blocked readers should look again.
    #[inline(never)]
    pub(super) fn follow(
        &mut self,
        seat: Seat,
        stream: &Stream,
        effect: &StreamEffect,
    ) -> Option<Wake> {
        if let StreamEffect::Delay { id, fields, .. } = *effect {
            self.delayed_steps += append_steps(fields);
            self.follow_delay(seat, stream, id.ms);
            return None;
        }
        if let Some(groups) = self.touch(seat) {
            groups.follow(stream, effect);
        }
        let StreamEffect::Group { group, change } = *effect else {
            return None;
        };
        let (delivered_ms, now_ms) = match change {
            GroupEffect::SetRetry(retry) => return retry.map(|_| Wake::Now),
            GroupEffect::Deliver { at_ms, .. }
            | GroupEffect::Order(OrderEffect::Take { at_ms, .. })
            | GroupEffect::Redeliver { at_ms, .. } => (at_ms, at_ms),
            GroupEffect::Claim {
                delivered_ms,
                at_ms,
                ..
            } => (delivered_ms, at_ms),
            _ => return None,
        };
        let due_ms = delivered_ms.saturating_add(stream.group(group)?.retry()?.after_ms);
        Some(if due_ms > now_ms {
            Wake::By(due_ms)
        } else {
            Wake::Now
        })
    }
}
