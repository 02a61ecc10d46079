//! What each producer sent lately, so that a message which is sent again is added only once.
//!
//! A producer's records expire in the order in which they were made. Readers pass over expired
//! records, and each new record frees some, so no answer depends on when they are freed.
//! If no new record comes, the shard's timers free them all once the last has expired.

mod stored;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use ahash::AHashMap;

pub use stored::Remembered;

use super::MAX_COUNT;
use super::id::StreamId;
use crate::lazy_free::{Garbage, LazyFree};

/// A record of an old entry still lasts this long.
const MIN_LIFETIME_MS: u64 = 1000;
/// How many producers a new record checks for expiry. Above one, so that freeing outruns growth.
const SWEEP_LEN: usize = 4;
/// About this many records are freed in one step.
const FREED_AT_ONCE_LEN: usize = 512;
const RECORD_BYTES: usize = size_of::<(u64, Name)>() + size_of::<(Name, Record)>();

type Name = Arc<[u8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdempotencyLimits {
    /// How long a message is remembered, counted from the time in its entry's ID.
    pub duration_s: u32,
    /// How many messages are remembered for each producer.
    pub max_messages: u32,
}

impl Default for IdempotencyLimits {
    fn default() -> Self {
        Self {
            duration_s: 100,
            max_messages: 100,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IdempotencyStats {
    pub producers: u64,
    pub messages: u64,
    pub added: u64,
    pub duplicates: u64,
}

#[derive(Clone, Copy, Debug)]
struct Record {
    id: StreamId,
    expires_ms: u64,
}

#[derive(Clone, Debug, Default)]
struct Producer {
    records: AHashMap<Name, Record>,
    /// Each message with its expiry, oldest first.
    queue: VecDeque<(u64, Name)>,
}

impl Producer {
    /// Forgets what has expired, and the oldest beyond `keep`. Returns the bytes freed.
    fn forget(&mut self, now_ms: u64, keep: usize) -> usize {
        let excess = self.queue.len().saturating_sub(keep);
        let mut bytes = 0;
        for (_, message) in self.queue.drain(..self.expired(now_ms).max(excess)) {
            self.records.remove(&message);
            bytes += RECORD_BYTES + message.len();
        }
        bytes
    }

    fn expired(&self, now_ms: u64) -> usize {
        self.queue.partition_point(|(expiry, _)| *expiry <= now_ms)
    }
}

#[derive(Clone, Debug, Default)]
struct History {
    producers: AHashMap<Name, Arc<Producer>>,
    /// For each producer, a time at or before its first expiry.
    checks: BinaryHeap<Reverse<(u64, Name)>>,
    /// No record expires later.
    last_expiry_ms: u64,
    added: u64,
    duplicates: u64,
    bytes: usize,
}

impl History {
    fn sweep(&mut self, now_ms: u64) {
        for _ in 0..SWEEP_LEN {
            if self.checks.peek().is_none_or(|check| check.0.0 > now_ms) {
                return;
            }
            let Reverse((_, name)) = self.checks.pop().expect("a check is due");
            let producer = self.producers.get_mut(&name).expect("it has a check");
            self.bytes -= Arc::make_mut(producer).forget(now_ms, usize::MAX);
            if let Some((expires_ms, _)) = producer.queue.front() {
                self.checks.push(Reverse((*expires_ms, name)));
            } else {
                self.producers.remove(&name);
                self.bytes -= size_of::<Producer>() + name.len();
            }
        }
    }
}

impl Garbage for History {
    fn free_some(&mut self) -> bool {
        let mut freed_len = 0;
        while freed_len < FREED_AT_ONCE_LEN
            && let Some(Reverse((_, name))) = self.checks.pop()
        {
            freed_len += 1 + self.producers.remove(&name).map_or(0, |it| it.queue.len());
        }
        self.checks.is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Idempotency {
    limits: IdempotencyLimits,
    history: Option<Arc<History>>,
}

impl Idempotency {
    pub fn limits(&self) -> IdempotencyLimits {
        self.limits
    }

    /// The entry that `message` became, if it is still remembered.
    pub fn find(&self, producer: &[u8], message: &[u8], now_ms: u64) -> Option<StreamId> {
        let producer = self.history.as_ref()?.producers.get(producer)?;
        let record = producer.records.get(message)?;
        (record.expires_ms > now_ms).then_some(record.id)
    }

    pub fn stats(&self, now_ms: u64) -> IdempotencyStats {
        let mut stats = IdempotencyStats::default();
        if let Some(history) = &self.history {
            (stats.added, stats.duplicates) = (history.added, history.duplicates);
            for producer in history.producers.values() {
                let live = producer.queue.len() - producer.expired(now_ms);
                stats.producers += u64::from(live > 0);
                stats.messages += live as u64;
            }
        }
        stats
    }

    /// When all records have expired, if any are held.
    pub fn last_expiry_ms(&self) -> Option<u64> {
        let history = self.history.as_ref()?;
        (!history.producers.is_empty()).then_some(history.last_expiry_ms)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.history.as_ref().map_or(0, |history| history.bytes)
    }

    pub(super) fn set_limits(&mut self, limits: IdempotencyLimits, lazy_free: &mut LazyFree) {
        let emptied = Self::restore(limits, self.totals());
        std::mem::replace(self, emptied).discard(lazy_free);
    }

    /// Frees a few records at once, and leaves many in the lazy-free queue.
    pub(super) fn discard(self, lazy_free: &mut LazyFree) {
        if let Some(history) = self.history.and_then(Arc::into_inner)
            && history.bytes > FREED_AT_ONCE_LEN * RECORD_BYTES
        {
            lazy_free.defer(history);
        }
    }

    pub(super) fn count_duplicate(&mut self) {
        let history = Arc::make_mut(self.history.get_or_insert_default());
        history.duplicates = (history.duplicates + 1).min(MAX_COUNT);
    }

    /// Records a message that is not remembered at `now_ms`.
    pub(super) fn remember(&mut self, name: &[u8], message: &[u8], id: StreamId, now_ms: u64) {
        let lifetime_ms = u64::from(self.limits.duration_s) * 1000;
        let expires_ms = id.ms.saturating_add(lifetime_ms);
        let expires_ms = expires_ms.max(now_ms + MIN_LIFETIME_MS);

        let history = Arc::make_mut(self.history.get_or_insert_default());
        history.sweep(now_ms);
        if !history.producers.contains_key(name) {
            let name = Name::from(name);
            history.bytes += size_of::<Producer>() + name.len();
            history.checks.push(Reverse((expires_ms, name.clone())));
            history.producers.insert(name, Arc::default());
        }
        let producer = Arc::make_mut(history.producers.get_mut(name).expect("it was added"));
        history.bytes -= producer.forget(now_ms, self.limits.max_messages as usize - 1);

        let expires_ms = expires_ms.max(producer.queue.back().map_or(0, |last| last.0));
        let message = Name::from(message);
        history.bytes += RECORD_BYTES + message.len();
        history.added = (history.added + 1).min(MAX_COUNT);
        history.last_expiry_ms = history.last_expiry_ms.max(expires_ms);
        producer.queue.push_back((expires_ms, message.clone()));
        producer.records.insert(message, Record { id, expires_ms });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limited(duration_s: u32, max_messages: u32) -> Idempotency {
        let limits = IdempotencyLimits {
            duration_s,
            max_messages,
        };
        Idempotency::restore(limits, (0, 0))
    }

    #[test]
    fn a_message_is_remembered_until_its_time_is_up() {
        let (mut idempotency, id) = (limited(5, 10), StreamId::new(1000, 0));
        idempotency.remember(b"p", b"m", id, 1000);
        assert_eq!(idempotency.find(b"p", b"m", 5999), Some(id));
        assert_eq!(idempotency.find(b"q", b"m", 5999), None);
        assert_eq!(idempotency.find(b"p", b"m", 6000), None);
        assert_eq!(idempotency.stats(5999).messages, 1);
        assert_eq!(idempotency.stats(6000).producers, 0);
    }

    #[test]
    fn totals_stop_at_the_highest_count_that_can_be_stored() {
        let highest = (MAX_COUNT, MAX_COUNT);
        let mut idempotency = Idempotency::restore(limited(5, 10).limits(), highest);
        idempotency.remember(b"p", b"m", StreamId::new(1, 0), 1);
        idempotency.count_duplicate();
        assert_eq!(idempotency.totals(), highest);
    }

    #[test]
    fn a_full_producer_forgets_its_oldest_message() {
        let mut idempotency = limited(5, 2);
        for number in 0..3 {
            idempotency.remember(b"p", &[number], StreamId::new(1, number.into()), 1);
        }
        let found = [0, 1, 2].map(|number| idempotency.find(b"p", &[number], 1).is_some());
        assert_eq!(found, [false, true, true]);
    }

    #[test]
    fn producers_that_come_and_go_leave_nothing_behind() {
        let mut idempotency = limited(1, 10);
        for now_ms in (0..100_000_u64).step_by(100) {
            let id = StreamId::new(now_ms, 0);
            idempotency.remember(&now_ms.to_be_bytes(), b"m", id, now_ms);
        }
        let each = size_of::<Producer>() + 8 + RECORD_BYTES + 1;
        assert_eq!(idempotency.memory_bytes(), 10 * each);
    }
}
