//! When each of a shard's streams with a policy or idempotency records has to be looked at.
//!
//! A stream is here if it has changed since it was last looked at, or has a deadline. Whoever looks
//! at it sets the next deadline. So nothing is ever searched for, and a needless look does no harm.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use ahash::AHashMap;

use super::Db;
use crate::disk::cold::BlockPin;
use crate::value::stream::{GroupEffect, Stream, StreamEffect, Sweep};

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

/// A group whose dead letters could not be sent.
#[derive(Default)]
pub struct Backoff {
    /// What followed the last refusal, if there was one.
    pub pause_ms: Option<u64>,
    /// On the monotonic clock.
    pub until_ms: u64,
    /// The block of the next letter, while that is read back from disk.
    pub pin: Option<BlockPin>,
}

/// What is kept from one look at a stream to the next. None of it has to survive a restart.
#[derive(Default)]
pub struct Notes {
    pub sweep: Sweep,
    /// By the name of the group.
    pub backoffs: BTreeMap<Box<[u8]>, Backoff>,
}

#[derive(Default)]
struct Item {
    due_ms: [Option<u64>; 2],
    has_changed: bool,
    notes: Notes,
}

#[derive(Default)]
pub struct Timers {
    items: AHashMap<Seat, Item>,
    deadlines: [BTreeSet<(u64, Seat)>; 2],
    /// Each item that has changed, once. Such an item stays until it has left this queue.
    changed: VecDeque<Seat>,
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

    pub fn notes(&mut self, seat: Seat) -> &mut Notes {
        &mut self.items.entry(seat).or_default().notes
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
        item.notes = Notes::default();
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
    pub(super) fn touch(&mut self, seat: Seat) -> &mut Notes {
        let item = self.items.entry(seat).or_default();
        if !std::mem::replace(&mut item.has_changed, true) {
            self.changed.push_back(seat);
        }
        &mut item.notes
    }

    /// Follows an effect that is about to be applied to `stream`. Returns whether it may bring a
    /// redelivery nearer, so that blocked readers should look again.
    #[inline(never)]
    pub(super) fn follow(&mut self, seat: Seat, stream: &Stream, effect: &StreamEffect) -> bool {
        let notes = self.touch(seat);
        notes.sweep.follow(stream, effect);
        let StreamEffect::Group { group, change } = *effect else {
            return false;
        };
        match change {
            GroupEffect::SetRetry(_) => {
                notes.backoffs.remove(group);
                true
            }
            GroupEffect::Deliver { .. } | GroupEffect::Claim { .. } => true,
            _ => false,
        }
    }
}
