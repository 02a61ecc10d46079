//! What saving and loading need of the idempotency records.
//!
//! Records that have expired are kept, and so are the times of the checks. A loaded stream then
//! frees them just when the live one did, which shows if the clock is set back.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{History, Idempotency, IdempotencyLimits, Name, Producer, RECORD_BYTES, Record};
use crate::value::stream::id::StreamId;

/// A producer's message, and the entry that it became.
pub struct Remembered<'a> {
    pub message: &'a [u8],
    pub id: StreamId,
    pub expires_ms: u64,
}

impl Idempotency {
    /// How many messages were ever remembered, and how many were sent again.
    pub fn totals(&self) -> (u64, u64) {
        let history = self.history.as_ref();
        history.map_or((0, 0), |history| (history.added, history.duplicates))
    }

    /// A producer's name, and when it is next checked for expiry. The order means nothing.
    pub fn producer_at(&self, index: usize) -> Option<(&[u8], u64)> {
        let Reverse((check_ms, name)) = self.history.as_ref()?.checks.as_slice().get(index)?;
        Some((name, *check_ms))
    }

    /// One of a producer's messages, counted from its oldest.
    pub fn message_at(&self, producer: &[u8], index: usize) -> Option<Remembered<'_>> {
        let producer = self.history.as_ref()?.producers.get(producer)?;
        let (_, message) = producer.queue.get(index)?;
        let Record { id, expires_ms } = producer.records[message];
        Some(Remembered {
            message,
            id,
            expires_ms,
        })
    }

    pub fn restore(limits: IdempotencyLimits, (added, duplicates): (u64, u64)) -> Self {
        let history = || History {
            added,
            duplicates,
            ..History::default()
        };
        Self {
            limits,
            history: (added > 0 || duplicates > 0).then(history).map(Arc::new),
        }
    }

    /// Returns whether the producer is new, as it must be.
    pub fn restore_producer(&mut self, name: &[u8], check_ms: u64) -> bool {
        let history = Arc::make_mut(self.history.get_or_insert_default());
        if history.producers.contains_key(name) {
            return false;
        }
        let name = Name::from(name);
        history.bytes += size_of::<Producer>() + name.len();
        history.checks.push(Reverse((check_ms, name.clone())));
        history.producers.insert(name, Arc::default());
        true
    }

    /// Returns whether the message is new to a known producer, and expires no sooner than its last.
    pub fn restore_message(&mut self, producer: &[u8], remembered: Remembered) -> bool {
        let Remembered {
            message,
            id,
            expires_ms,
        } = remembered;
        let history = Arc::make_mut(self.history.get_or_insert_default());
        let Some(producer) = history.producers.get_mut(producer).map(Arc::make_mut) else {
            return false;
        };
        let is_early = producer
            .queue
            .back()
            .is_some_and(|last| last.0 > expires_ms);
        if is_early || producer.records.contains_key(message) {
            return false;
        }
        let message = Name::from(message);
        history.bytes += RECORD_BYTES + message.len();
        history.last_expiry_ms = history.last_expiry_ms.max(expires_ms);
        producer.queue.push_back((expires_ms, message.clone()));
        producer.records.insert(message, Record { id, expires_ms });
        true
    }
}
