//! How far a group has read, and how far it has to go.
//!
//! These figures come from counters, not from counting. Once an entry ahead of a group has been
//! deleted, the counters no longer tell, and the figures are unknown until the group catches up.

use super::Stream;
use super::id::StreamId;

/// What a stream remembers of entries that may be gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub last_id: StreamId,
    pub entries_added: u64,
    /// The highest ID that was deleted rather than trimmed.
    pub max_deleted_id: StreamId,
}

/// A group's place in its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub last_delivered: StreamId,
    /// How many entries were ever added up to that place, if that is known.
    pub entries_read: Option<u64>,
}

impl Stream {
    /// Where a group at `from` stands after reading the next `count` entries, which end at `last`.
    pub fn advance(&self, from: Position, last: StreamId, count: u64) -> Position {
        let entries_read = if self.is_intact_and_all_after(from.last_delivered) {
            Some(self.removed() + count)
        } else if let Some(read) = from.entries_read
            && from.last_delivered >= self.first_id()
            && !self.has_deletions_from(from.last_delivered)
        {
            Some(read.saturating_add(count))
        } else {
            self.entries_added_through(last)
        };
        Position {
            last_delivered: last,
            entries_read,
        }
    }

    /// How many entries a group at `position` has yet to read. Counters that were set by hand can
    /// make this negative.
    pub fn lag(&self, position: Position) -> Option<i64> {
        let id = position.last_delivered;
        if self.entries.is_empty() || self.is_intact_and_all_after(id) {
            return Some(self.entries.len() as i64);
        }
        let counted = position
            .entries_read
            .filter(|_| !self.has_deletions_from(id));
        let read = counted.or_else(|| self.entries_added_through(id))?;
        Some(self.counters.entries_added.wrapping_sub(read) as i64)
    }

    /// The first entry's ID, or the lowest ID if there is none.
    pub fn first_id(&self) -> StreamId {
        self.entries.first_id().unwrap_or(StreamId::MIN)
    }

    fn removed(&self) -> u64 {
        self.counters.entries_added - self.entries.len()
    }

    /// Whether no entry was deleted from among those that are left, and they all come after `id`.
    fn is_intact_and_all_after(&self, id: StreamId) -> bool {
        id.max(self.counters.max_deleted_id) < self.first_id()
    }

    fn has_deletions_from(&self, id: StreamId) -> bool {
        let deleted = self.counters.max_deleted_id;
        deleted != StreamId::MIN && id <= deleted
    }

    /// Known only at the two ends of a stream that has entries.
    fn entries_added_through(&self, id: StreamId) -> Option<u64> {
        if id == self.counters.last_id {
            Some(self.counters.entries_added)
        } else if id == self.first_id() && self.counters.max_deleted_id < id {
            Some(self.removed() + 1)
        } else {
            None
        }
    }
}
