//! The effects that a shard has undergone and its log has yet to take. It travels with the shard.

mod links;
mod record;
mod role;

use std::mem;

pub use links::{EXPORT, IMPORT, KeyHeader, Mark, Parcel};
pub use record::{Misfit, encode_effect, encode_flush, encode_put, key_of, replay};
pub use role::Role;

use crate::base::ShardSet;
use crate::disk::frame::{FRAME_HEADER_LEN, FrameHeader};
use crate::driver::ShardId;
use crate::keyspace::rules::Rules;
use crate::keyspace::{Content, Db, Effect};

/// With this much waiting for the log, writers wait too.
const MAX_UNWRITTEN_BYTES: usize = 4 << 20;
/// On a full disk, expiry waits when less room than this is left, and requests at half of it.
const LEAST_DRAINING_ROOM_BYTES: usize = 16 << 10;

/// Closed batches, each after room for its header.
#[derive(Default)]
pub struct Batches {
    pub bytes: Vec<u8>,
    pub headers: Vec<FrameHeader>,
}

/// How far a journal had come.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    position: u64,
    len: usize,
    open: Option<usize>,
    closed_batches: usize,
}

#[derive(Default)]
pub struct Journal {
    is_on: bool,
    role: Role,
    /// Whether only a master's commands may change the shard.
    is_following: bool,
    position: u64,
    batches: Batches,
    /// Where the open batch starts.
    open: Option<usize>,
    /// The batch and the stamp of each mark that the watermark has yet to hear of.
    marks: Vec<(u64, u64)>,
    exports: u64,
    /// How long `batches` may grow and be sure of room on disk. On a full disk, only by deletions.
    pub room_bytes: usize,
    pub is_full: bool,
    /// Whether, on a full disk, more room for deletions will come when this is used up.
    pub is_room_renewed: bool,
    /// The room that a deferred command waits for.
    pub wanted_bytes: usize,
    /// Whether a checkpoint has fallen behind the log. Without a wait, each would be longer than the last.
    pub awaits_checkpoint: bool,
    /// In a group: the length of the shard's records in all entries since the data was opened.
    pub logged_bytes: u64,
    /// In a group: no new stream ID is lower, so that IDs rise from one leader to the next.
    pub least_id_ms: u64,
}

impl Journal {
    /// Starts recording, after the batch `position`.
    pub fn resume(&mut self, position: u64) {
        (self.is_on, self.position) = (true, position);
    }

    /// The number of the batch that holds the latest effect.
    #[inline]
    pub fn position(&self) -> u64 {
        self.position
    }

    #[inline]
    pub fn unwritten_bytes(&self) -> usize {
        self.batches.bytes.len()
    }

    /// How much more may be recorded before the log has to reserve room again.
    #[inline]
    pub fn spare_bytes(&self) -> usize {
        self.room_bytes.saturating_sub(self.unwritten_bytes())
    }

    /// Whether the disk is full, so that commands that add data are refused.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Whether a request that drains or deletes may run, full disk or not.
    pub fn admits_draining(&self, request_bytes: usize) -> bool {
        self.is_room_renewed || self.has_room_for(request_bytes)
    }

    /// Whether such requests may run however long they are.
    pub fn admits_any_draining(&self) -> bool {
        !self.is_full || self.is_room_renewed
    }

    /// Whether a key may be removed for its age. That waits for no request's turn, so it needs room.
    #[inline]
    pub fn admits_expiry(&self) -> bool {
        !self.is_following && self.has_room_for(LEAST_DRAINING_ROOM_BYTES)
    }

    #[inline]
    fn has_room_for(&self, request_bytes: usize) -> bool {
        !self.is_full || self.unwritten_bytes() + request_bytes <= self.room_bytes
    }

    /// Whether a request that writes has to wait for the disk. Its records are about as long as it.
    #[inline]
    pub fn defers(&mut self, request_bytes: usize) -> bool {
        if !self.is_on {
            return false;
        }
        if self.is_full {
            return self.is_room_renewed && !self.has_room_for(LEAST_DRAINING_ROOM_BYTES / 2);
        }
        let needed_bytes = self.unwritten_bytes() + request_bytes;
        if needed_bytes > self.room_bytes {
            self.wanted_bytes = self.wanted_bytes.max(needed_bytes);
            return true;
        }
        self.unwritten_bytes() > MAX_UNWRITTEN_BYTES || self.awaits_checkpoint
    }

    /// A copy is recorded by [`Self::export`] and [`Self::import`] instead.
    pub fn put(&mut self, db: Db, name: &[u8], content: &Content, expires_at_ms: Option<u64>) {
        if self.is_on && !matches!(content, Content::Copy { .. }) {
            encode_put(self.batch(), db, name, content, expires_at_ms);
        }
    }

    #[inline]
    pub fn apply(&mut self, db: Db, name: &[u8], effect: &Effect) {
        if self.is_on {
            encode_effect(self.batch(), db, name, effect);
        }
    }

    pub fn flush(&mut self, db: Db) {
        if self.is_on {
            encode_flush(self.batch(), db);
        }
    }

    pub fn flush_all(&mut self) {
        if self.is_on {
            record::encode_flush_all(self.batch());
        }
    }

    pub fn swap(&mut self, a: Db, b: Db) {
        if self.is_on {
            record::encode_swap(self.batch(), a, b);
        }
    }

    pub fn change_rules(&mut self, change: &Rules) {
        if self.is_on {
            record::encode_rules(self.batch(), change);
        }
    }

    /// Notes that the value which this key has now is being copied.
    pub fn export(&mut self, source: ShardId, db: Db, name: &[u8]) -> Option<Parcel> {
        self.is_on.then(|| {
            self.batch().push(EXPORT);
            self.exports += 1;
            let parcel = Parcel {
                source,
                batch: self.position,
                serial: self.exports,
            };
            self.write_transfer(parcel, db, name, None);
            parcel
        })
    }

    /// Notes that the copy becomes this key.
    pub fn import(&mut self, parcel: Parcel, db: Db, name: &[u8], expires_at_ms: Option<u64>) {
        self.batch().push(IMPORT);
        self.write_transfer(parcel, db, name, expires_at_ms);
    }

    fn write_transfer(&mut self, parcel: Parcel, db: Db, name: &[u8], expires_at_ms: Option<u64>) {
        parcel.write(self.batch());
        let key_header = KeyHeader {
            db,
            name,
            expires_at_ms,
        };
        key_header.write(self.batch());
    }

    #[inline]
    pub(super) fn extent(&self) -> Extent {
        Extent {
            position: self.position,
            len: self.batches.bytes.len(),
            open: self.open,
            closed_batches: self.batches.headers.len(),
        }
    }

    /// Forgets all that was recorded beyond the extent. The log must have taken nothing since.
    pub(super) fn truncate(&mut self, extent: Extent) {
        assert_eq!(self.batches.headers.len(), extent.closed_batches);
        self.batches.bytes.truncate(extent.len);
        (self.position, self.open) = (extent.position, extent.open);
    }

    /// The open batch, which is begun if there is none.
    #[inline]
    pub fn batch(&mut self) -> &mut Vec<u8> {
        if self.open.is_none() {
            self.open = Some(FrameHeader::reserve(&mut self.batches.bytes));
            self.position += 1;
        }
        &mut self.batches.bytes
    }

    /// Later effects go to another batch.
    pub fn close_batch(&mut self) {
        self.close_with_trailer(0);
    }

    /// Ends this shard's part of a round that writes on all of `members`.
    pub fn mark(&mut self, stamp: u64, members: ShardSet) {
        if !self.is_on {
            return;
        }
        let records_end = self.batch().len();
        Mark::write_round(self.batch(), stamp, members);
        self.close_with_trailer(self.unwritten_bytes() - records_end);
        self.marks.push((self.position, stamp));
    }

    fn close_with_trailer(&mut self, trailer_len: usize) {
        if let Some(start) = self.open.take() {
            self.batches.headers.push(FrameHeader {
                number: self.position,
                synced: 0,
                len: (self.unwritten_bytes() - start - FRAME_HEADER_LEN) as u64,
                extra: trailer_len as u32,
            });
        }
    }

    /// Swaps everything that is recorded for `empty`.
    pub fn take(&mut self, empty: &mut Batches) {
        self.close_batch();
        mem::swap(&mut self.batches, empty);
    }

    pub fn take_marks(&mut self) -> impl Iterator<Item = (u64, u64)> {
        self.marks.drain(..)
    }
}
