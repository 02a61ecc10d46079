//! Writes and syncs one shard's batches.
//!
//! There is one write at a time, and it takes all that has gathered meanwhile. That is the group
//! commit. Invariant: `claimed <= synced`, and no batch after `written` is committed.

use std::{io, mem};

use tracing::warn;

use super::head;
use super::space::{LogFile, LogSpace, RETRY_NS};
use crate::config::SyncPolicy;
use crate::disk::frame::{FRAME_HEADER_LEN, FolderId, FrameHeader};
use crate::disk::op_queue::OpQueue;
use crate::disk::{DiskError, DiskOp, DiskRequest, FileName, Lane};
use crate::driver::ShardId;
use crate::keyspace::journal::{Batches, Journal};
use crate::storage::status::Status;

const SYNC_PERIOD_NS: u64 = 1_000_000_000;
const SYNC_RECORD_PERIOD_NS: u64 = 10_000_000;
const KEPT_BUFFER_BYTES: u64 = 8 << 20;
/// A kept buffer takes no more than this part of its core's share of `maxmemory`.
const SHARE_OF_MEMORY: u64 = 32;

/// Where recovery left a log, all of it synced.
#[derive(Clone, Copy, Debug)]
pub struct LogEnd {
    pub generation: u64,
    pub offset: u64,
    /// The generation of an earlier file that is still needed.
    pub previous: Option<u64>,
    /// The files before this generation are of a format that has no sync record.
    pub first_with_sync_record: u64,
    pub batch: u64,
    /// How much of the log a restart replays.
    pub replayed_bytes: u64,
}

struct Write {
    file: FileName,
    last_batch: u64,
    /// Without the zeros that may follow the batches.
    len: usize,
    /// The operation, unless the disk has it.
    op: Option<DiskOp>,
    /// When to try again, while it finds no room.
    retry_at_ns: Option<u64>,
}

pub struct Appender {
    pub space: LogSpace,
    /// Empty, and kept for their memory.
    spare: Batches,
    kept_buffer_bytes: usize,
    write: Option<Write>,
    /// Opens the files, syncs, writes the sync record, and in the end cuts off the reserve.
    syncs: OpQueue,
    /// The batch that `syncs` covers.
    syncing: u64,
    /// When the oldest write that no sync covers was made.
    unsynced_since_ns: Option<u64>,
    written: u64,
    synced: u64,
    /// What the log itself says is synced.
    claimed: u64,
    /// The generation of the file whose sync record was written last, and what that says.
    recorded: (u64, u64),
    next_sync_record_ns: u64,
    is_open: bool,
    is_closing: bool,
    is_trimmed: bool,
    /// All that the log has taken, with what recovery replayed.
    pub taken_bytes: u64,
}

impl Appender {
    pub fn new(id: FolderId, shard: ShardId, end: LogEnd) -> Self {
        let file = |generation, offset| {
            let mut file = LogFile::new(id, shard, generation, offset);
            file.has_sync_record = generation >= end.first_with_sync_record;
            file
        };
        let mut current = file(end.generation, end.offset);
        current.last_batch = end.batch;
        let previous = end.previous.map(|older| file(older, 0));
        let mut syncs = OpQueue::default();
        for file in previous.iter().chain([&current]) {
            syncs.push(DiskOp::Open(file.name));
        }
        Self {
            space: LogSpace::new(id, shard, current, previous),
            spare: Batches::default(),
            kept_buffer_bytes: KEPT_BUFFER_BYTES as usize,
            write: None,
            syncs,
            syncing: end.batch,
            unsynced_since_ns: None,
            written: end.batch,
            synced: end.batch,
            claimed: 0,
            recorded: (end.generation, 0),
            next_sync_record_ns: 0,
            is_open: false,
            is_closing: false,
            is_trimmed: false,
            taken_bytes: end.replayed_bytes,
        }
    }

    /// The last batch that is as safe as `policy` asks.
    pub fn stored(&self, policy: SyncPolicy) -> u64 {
        match policy {
            SyncPolicy::Always => self.synced,
            SyncPolicy::EverySecond | SyncPolicy::No => self.written,
        }
    }

    pub fn is_full(&self) -> bool {
        self.is_stuck() || self.space.free_bytes().is_none()
    }

    fn is_stuck(&self) -> bool {
        let write = self.write.as_ref();
        write.is_some_and(|write| write.retry_at_ns.is_some())
    }

    /// A checkpoint holds everything through `batch`.
    pub fn handle_checkpoint(&mut self, batch: u64) {
        self.synced = self.synced.max(batch);
        self.space.retire_previous();
    }

    pub fn fit_into(&mut self, memory_bytes: Option<u64>) {
        let share_bytes = memory_bytes.unwrap_or(u64::MAX) / SHARE_OF_MEMORY;
        self.kept_buffer_bytes = share_bytes.min(KEPT_BUFFER_BYTES) as usize;
    }

    /// Whether the file that a checkpoint has made needless is about to be removed.
    pub fn is_tidying(&self) -> bool {
        self.space.is_tidying() && !self.is_stuck() && !self.is_closing
    }

    /// Takes what the journal has, if the last write is over, and tells it how much more it may get.
    pub fn collect(
        &mut self,
        journal: &mut Journal,
        policy: SyncPolicy,
        now_ns: u64,
        status: &Status,
    ) {
        if !self.is_open {
            return;
        }
        if self.write.is_none() && !self.is_trimmed {
            if journal.unwritten_bytes() > 0 {
                journal.take(&mut self.spare);
                self.start_write(policy == SyncPolicy::Always && self.synced >= self.written);
            } else if self.claimed < self.synced {
                self.write_claim();
            }
        }
        let previous = self.space.previous.map(|previous| previous.name);
        let is_previous_in_use =
            !self.syncs.is_done() || self.write.as_ref().map(|write| write.file) == previous;
        if !self.is_closing {
            let wanted_bytes = mem::take(&mut journal.wanted_bytes) as u64;
            self.space
                .tend(now_ns, wanted_bytes, is_previous_in_use, status);
        }
        let free_bytes = self.space.free_bytes().filter(|_| !self.is_closing);
        journal.room_bytes = free_bytes.unwrap_or(0) as usize;
        journal.is_full = self.is_full();
        if journal.is_full {
            let can_write = !self.is_stuck() && !self.is_closing;
            journal.is_room_renewed = can_write && !self.space.is_exhausted;
            journal.room_bytes = if can_write {
                self.space.draining_bytes() as usize
            } else {
                0
            };
        }
    }

    /// An empty frame, so that damage to the last batches is not taken for a torn tail.
    fn write_claim(&mut self) {
        FrameHeader::reserve(&mut self.spare.bytes);
        self.spare.headers.push(FrameHeader {
            number: self.written,
            ..FrameHeader::default()
        });
        self.start_write(false);
    }

    fn start_write(&mut self, syncs: bool) {
        let file = &mut self.space.current;
        let (offset, mut bytes) = (file.end, mem::take(&mut self.spare.bytes));
        for mut header in self.spare.headers.drain(..) {
            header.synced = self.synced;
            header.write(
                file.salt,
                file.end,
                &mut bytes[(file.end - offset) as usize..],
            );
            file.end += FRAME_HEADER_LEN as u64 + header.len;
            file.last_batch = header.number;
        }
        self.claimed = self.synced;
        let len = bytes.len();
        self.taken_bytes += len as u64;
        if syncs {
            bytes.resize(len + file.zeros_after(len as u64) as usize, 0);
        }
        self.write = Some(Write {
            file: file.name,
            last_batch: file.last_batch,
            len,
            op: Some(DiskOp::Write {
                file: file.name,
                offset,
                bytes,
                syncs,
            }),
            retry_at_ns: None,
        });
    }

    fn sync_due_ns(&self, policy: SyncPolicy) -> Option<u64> {
        let is_needed = self.syncs.is_done() && self.synced < self.written;
        let since_ns = self.unsynced_since_ns.filter(|_| is_needed)?;
        match policy {
            SyncPolicy::Always => Some(since_ns),
            SyncPolicy::EverySecond => Some(since_ns + SYNC_PERIOD_NS),
            SyncPolicy::No => None,
        }
    }

    fn start_sync(&mut self) {
        let previous = self.space.previous;
        if let Some(previous) = previous.filter(|previous| previous.last_batch > self.synced) {
            self.syncs.push(DiskOp::Sync(previous.name));
        }
        self.syncs.push(DiskOp::Sync(self.space.current.name));
        (self.syncing, self.unsynced_since_ns) = (self.written, None);
    }

    /// The file whose sync record is behind, if it could be written now.
    fn stale_sync_record(&self) -> Option<LogFile> {
        let file = self.space.file_with_sync_record()?;
        let is_stale = self.recorded != (file.generation, self.synced);
        (is_stale && self.syncs.is_done() && !self.is_closing).then_some(file)
    }

    /// Takes a step towards a log that is synced to its end. Returns whether it is. What a lent
    /// shard holds, or finds no room, is given up: no reply has shown it.
    pub fn close(&mut self) -> bool {
        self.is_closing = true;
        let (is_stuck, is_writing) = (self.is_stuck(), self.write.is_some());
        if !self.syncs.is_done() || !self.space.is_idle() || (is_writing && !is_stuck) {
            return false;
        }
        if self.synced < self.written {
            self.start_sync();
        } else if is_stuck || self.is_trimmed {
            return true;
        } else if self.claimed < self.synced {
            self.write_claim();
        } else {
            let file = self.space.current;
            self.syncs.push(DiskOp::Truncate(file.name, file.end));
            self.syncs.push(DiskOp::Sync(file.name));
            self.is_trimmed = true;
        }
        false
    }

    pub fn deadline_ns(&self, policy: SyncPolicy) -> Option<u64> {
        let write = self.write.as_ref().filter(|write| write.op.is_some());
        let retry_ns = write.and_then(|write| write.retry_at_ns);
        let reserve_ns = self.space.full_until_ns.filter(|_| self.space.is_idle());
        let record_ns = self.stale_sync_record().map(|_| self.next_sync_record_ns);
        let deadlines = [self.sync_due_ns(policy), retry_ns, reserve_ns, record_ns];
        deadlines.into_iter().flatten().min()
    }

    pub(in crate::storage) fn poll(
        &mut self,
        policy: SyncPolicy,
        now_ns: u64,
    ) -> Option<DiskRequest> {
        if let Some(write) = &mut self.write
            && write.retry_at_ns <= Some(now_ns)
            && let Some(op) = write.op.take()
        {
            let lane = Lane::Append;
            return Some(DiskRequest { lane, op });
        }
        if self
            .sync_due_ns(policy)
            .is_some_and(|due_ns| due_ns <= now_ns)
        {
            self.start_sync();
        }
        if self.next_sync_record_ns <= now_ns
            && let Some(file) = self.stale_sync_record()
        {
            self.syncs
                .push(head::write_sync_record(file.name, file.salt, self.synced));
            self.recorded = (file.generation, self.synced);
            self.next_sync_record_ns = now_ns + SYNC_RECORD_PERIOD_NS;
        }
        self.syncs.poll(Lane::Sync).or_else(|| self.space.poll())
    }

    pub fn complete_sync(&mut self, op: &DiskOp, outcome: io::Result<()>) -> Result<(), DiskError> {
        match self.syncs.complete(op, outcome) {
            // A file system that copies on write may have no room for the sync record. It can be late.
            Err(error) if error.lacks_room() && matches!(op, DiskOp::Write { .. }) => {}
            outcome => outcome?,
        }
        if self.syncs.is_done() {
            self.synced = self.synced.max(self.syncing);
            self.is_open = true;
        }
        Ok(())
    }

    /// Fails only if the server must stop.
    pub fn complete_write(
        &mut self,
        mut op: DiskOp,
        outcome: io::Result<()>,
        now_ns: u64,
    ) -> Result<(), DiskError> {
        let mut write = self.write.take().expect("a write is in progress");
        if let Err(cause) = outcome {
            let error = DiskError::new(&op, cause);
            if !error.lacks_room() {
                return Err(error);
            }
            if write.retry_at_ns.replace(now_ns + RETRY_NS).is_none() {
                warn!("{error}; this shard's replies wait until there is room");
            }
            if let DiskOp::Write { bytes, .. } = &mut op {
                bytes.truncate(write.len);
            }
            write.op = Some(op);
            self.write = Some(write);
            return Ok(());
        }
        let DiskOp::Write { bytes, syncs, .. } = op else {
            unreachable!("this lane only writes");
        };
        if syncs {
            self.synced = self.synced.max(write.last_batch);
        }
        if self.synced >= self.written {
            self.unsynced_since_ns = None;
        }
        self.written = write.last_batch;
        self.unsynced_since_ns.get_or_insert(now_ns);
        if bytes.capacity() <= self.kept_buffer_bytes {
            self.spare.bytes = bytes;
            self.spare.bytes.clear();
        }
        Ok(())
    }
}
