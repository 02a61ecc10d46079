//! The files of one log, and the room that is reserved in them.
//!
//! Room is reserved before a write is admitted. So a full disk refuses writes that have not
//! happened, and no reply waits for a batch that cannot be written.
//!
//! Only a checkpoint gives room back, and it needs some first. So a reservation leaves headroom for
//! one, and the disk counts as full when that is all there is. A checkpoint is asked for when twice
//! as much is left, so that the log can go on while it runs.

use std::io;

use tracing::{info, warn};

use super::head::{self, HEAD_LEN};
use crate::disk::frame::{FolderId, Salt};
use crate::disk::op_queue::OpQueue;
use crate::disk::{DiskError, DiskOp, DiskRequest, FileName, Lane};
use crate::driver::ShardId;
use crate::storage::status::Status;

/// Kept for what no admitted request accounts for: headers, expiry, and blocked clients.
/// While the disk is full, deletions may use half of it.
const MARGIN_BYTES: u64 = 128 << 10;
const LEAST_STEP_BYTES: u64 = 128 << 10;
const GREATEST_STEP_BYTES: u64 = 8 << 20;
/// A shortage of room starts no early checkpoint for logs below this part of what it would write.
const LEAST_GAIN: u64 = 8;
/// For a longer write, the zeros would cost more than they save.
const LONGEST_FILLING_WRITE_BYTES: u64 = 96 << 10;
const FILLED_WRITES: u64 = 32;
const LEAST_FILL_BYTES: u64 = 64 << 10;
const GREATEST_FILL_BYTES: u64 = 256 << 10;
pub const RETRY_NS: u64 = 100_000_000;

#[derive(Clone, Copy)]
pub struct LogFile {
    pub name: FileName,
    pub generation: u64,
    pub salt: Salt,
    /// Where the next batch goes.
    pub end: u64,
    reserved: u64,
    /// The file has been written up to here, with batches or with zeros.
    filled: u64,
    /// The last batch that it, or a file before it, was given.
    pub last_batch: u64,
    pub has_sync_record: bool,
}

impl LogFile {
    pub fn new(id: FolderId, shard: ShardId, generation: u64, end: u64) -> Self {
        let name = FileName::Log { generation, shard };
        Self {
            name,
            generation,
            salt: Salt::new(id, name),
            end,
            reserved: end,
            filled: end,
            last_batch: 0,
            has_sync_record: true,
        }
    }

    /// How many zeros are to follow a synced write of `len` bytes, which ends at `self.end`.
    ///
    /// A sync in room that is only reserved has to wait for the file system's journal too, and takes
    /// twice as long. So one short write pays that for the many that follow.
    pub fn zeros_after(&mut self, len: u64) -> u64 {
        if self.end <= self.filled || len > LONGEST_FILLING_WRITE_BYTES {
            return 0;
        }
        let wanted = (FILLED_WRITES * len).clamp(LEAST_FILL_BYTES, GREATEST_FILL_BYTES);
        self.filled = (self.end + wanted).min(self.reserved).max(self.end);
        self.filled - self.end
    }
}

/// What it means if a reservation fails.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shortage {
    CheckpointIsDue,
    StepIsTooLong,
    DiskIsFull,
}

enum Task {
    Reserve { through: u64, shortage: Shortage },
    RestoreMargin { through: u64 },
    Rotate(LogFile),
    Tidy,
}

pub struct LogSpace {
    id: FolderId,
    shard: ShardId,
    pub current: LogFile,
    /// The file before, until a checkpoint has made it needless.
    pub previous: Option<LogFile>,
    is_previous_needless: bool,
    /// The generation of a new file that is asked for.
    rotation: Option<u64>,
    ops: OpQueue,
    task: Task,
    /// How much is reserved at a time. It follows the rate of writing.
    step_bytes: u64,
    /// When to try again, while the disk is full.
    pub full_until_ns: Option<u64>,
    /// Whether a reservation in the current file has failed.
    pub is_short: bool,
    /// Whether not even the margin could be renewed.
    pub is_exhausted: bool,
}

impl LogSpace {
    pub fn new(id: FolderId, shard: ShardId, current: LogFile, previous: Option<LogFile>) -> Self {
        Self {
            id,
            shard,
            current,
            previous,
            is_previous_needless: false,
            rotation: None,
            ops: OpQueue::default(),
            task: Task::Tidy,
            step_bytes: LEAST_STEP_BYTES,
            full_until_ns: None,
            is_short: false,
            is_exhausted: false,
        }
    }

    /// `None` while the disk is full.
    pub fn free_bytes(&self) -> Option<u64> {
        let used = self.current.end + MARGIN_BYTES;
        let free_bytes = self.current.reserved.saturating_sub(used);
        self.full_until_ns.is_none().then_some(free_bytes)
    }

    fn unused_bytes(&self) -> u64 {
        self.current.reserved.saturating_sub(self.current.end)
    }

    /// What deletions may take while the disk is full.
    pub fn draining_bytes(&self) -> u64 {
        self.unused_bytes().saturating_sub(MARGIN_BYTES / 2)
    }

    /// What a new file reserves: whatever has been admitted may land in either file.
    fn rotation_bytes(&self) -> u64 {
        self.unused_bytes().max(MARGIN_BYTES + LEAST_STEP_BYTES)
    }

    /// What the other shards must leave free: for a new file, and for a reservation that is under
    /// way, together with its headroom.
    pub fn claimed_bytes(&self) -> u64 {
        let pending_bytes = match self.task {
            Task::Reserve { through, .. } if !self.is_idle() => through - self.current.reserved,
            _ => 0,
        };
        self.rotation_bytes() + 2 * pending_bytes
    }

    /// Moves on to a new file, unless there are two already or none can be made. The log then goes
    /// on in its current file, and recovery skips what the checkpoint holds.
    pub fn rotate(&mut self, generation: u64) {
        if self.previous.is_none() || self.is_previous_needless {
            self.rotation = Some(generation);
        }
    }

    pub fn is_rotating(&self) -> bool {
        self.rotation.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.ops.is_done()
    }

    pub fn retire_previous(&mut self) {
        self.is_previous_needless = self.previous.is_some();
    }

    /// The first file that a start would read, so that it misses a later one which has gone.
    pub fn file_with_sync_record(&self) -> Option<LogFile> {
        let previous = self.previous.filter(|_| !self.is_previous_needless);
        let mut files = previous.into_iter().chain([self.current]);
        files.find(|file| file.has_sync_record)
    }

    /// Whether a needless file is still in the folder.
    pub fn is_tidying(&self) -> bool {
        self.is_previous_needless || (matches!(self.task, Task::Tidy) && !self.is_idle())
    }

    /// Starts what is most pressing. `is_previous_in_use` says whether another lane has that file.
    pub fn tend(
        &mut self,
        now_ns: u64,
        wanted_bytes: u64,
        is_previous_in_use: bool,
        status: &Status,
    ) {
        if !self.ops.is_done() {
            return;
        }
        if self.is_previous_needless && !is_previous_in_use {
            self.is_previous_needless = false;
            self.task = Task::Tidy;
            let previous = self.previous.take().expect("a file is needless");
            self.ops.remove(previous.name);
        } else if let (Some(generation), None) = (self.rotation, self.previous) {
            self.create(generation);
        } else {
            let is_due = match self.free_bytes() {
                Some(free_bytes) => free_bytes < wanted_bytes.max(self.step_bytes / 2),
                None => self.full_until_ns <= Some(now_ns),
            };
            if is_due {
                self.reserve(wanted_bytes, status);
            }
        }
    }

    fn reserve(&mut self, wanted_bytes: u64, status: &Status) {
        let file = self.current;
        let through = file.end + MARGIN_BYTES + wanted_bytes + self.step_bytes;
        let offset = file.reserved.max(file.end);
        let len = through.saturating_sub(offset).max(LEAST_STEP_BYTES);
        // The checkpoint has to save what fills this reservation too.
        let needed_bytes = status.headroom_bytes(len);
        let is_worth_saving = status.log_bytes() >= needed_bytes / LEAST_GAIN
            && !status.checkpoints().is_in_progress();
        let (headroom, shortage) = match self.step_bytes {
            _ if is_worth_saving && !self.is_short => (2 * needed_bytes, Shortage::CheckpointIsDue),
            LEAST_STEP_BYTES => (needed_bytes, Shortage::DiskIsFull),
            _ => (needed_bytes, Shortage::StepIsTooLong),
        };
        let (file, through) = (file.name, offset + len);
        self.task = Task::Reserve { through, shortage };
        self.ops.push(DiskOp::Reserve {
            file,
            offset,
            len,
            headroom,
        });
    }

    /// Takes from the headroom what deletions have used, or a restart has cut off.
    fn restore_margin(&mut self) {
        if self.unused_bytes() < MARGIN_BYTES {
            let (file, offset, len) = (self.current.name, self.current.end, MARGIN_BYTES);
            self.task = Task::RestoreMargin {
                through: offset + len,
            };
            self.ops.push(DiskOp::Reserve {
                file,
                offset,
                len,
                headroom: 0,
            });
        }
    }

    fn create(&mut self, generation: u64) {
        let mut next = LogFile::new(self.id, self.shard, generation, HEAD_LEN);
        next.reserved += self.rotation_bytes();
        let (file, offset, len) = (next.name, 0, next.reserved);
        self.ops.push(DiskOp::Create(file));
        self.ops.write(file, 0, head::new(self.id, file));
        self.ops.push(DiskOp::Reserve {
            file,
            offset,
            len,
            headroom: 0,
        });
        self.ops.push(DiskOp::Sync(file));
        self.ops.push(DiskOp::SyncFolder);
        self.task = Task::Rotate(next);
    }

    pub(super) fn poll(&mut self) -> Option<DiskRequest> {
        self.ops.poll(Lane::Room)
    }

    fn handle_shortage(&mut self, shortage: Shortage, error: &DiskError, now_ns: u64) {
        self.is_short = true;
        if shortage == Shortage::CheckpointIsDue {
            return;
        }
        self.step_bytes = LEAST_STEP_BYTES;
        if shortage == Shortage::DiskIsFull
            && self.full_until_ns.replace(now_ns + RETRY_NS).is_none()
        {
            warn!("{error}; writes are refused until there is room");
        }
        self.restore_margin();
    }

    /// Fails only if the server must stop.
    pub fn complete(
        &mut self,
        op: &DiskOp,
        outcome: io::Result<()>,
        now_ns: u64,
    ) -> Result<(), DiskError> {
        match (self.ops.complete(op, outcome), &self.task) {
            (Err(error), _) if error.is_fatal() => return Err(error),
            (Ok(()), _) if !self.ops.is_done() => {}
            (Ok(()), &Task::Reserve { through, .. }) => {
                (self.current.reserved, self.is_exhausted) = (through, false);
                self.step_bytes = (self.current.end / 2).clamp(
                    self.step_bytes,
                    (2 * self.step_bytes).min(GREATEST_STEP_BYTES),
                );
                if self.full_until_ns.take().is_some() {
                    info!("{} has room again", self.current.name);
                }
            }
            (Err(error), &Task::Reserve { shortage, .. }) if error.lacks_room() => {
                self.handle_shortage(shortage, &error, now_ns);
            }
            (Ok(()), &Task::RestoreMargin { through }) => {
                (self.current.reserved, self.is_exhausted) = (through, false);
            }
            (Err(error), Task::RestoreMargin { .. }) if error.lacks_room() => {
                self.is_exhausted = true;
            }
            (Ok(()), &Task::Rotate(next)) => {
                let last_batch = self.current.last_batch;
                self.step_bytes = (self.current.end / 2).clamp(LEAST_STEP_BYTES, self.step_bytes);
                self.previous = Some(self.current);
                self.current = LogFile { last_batch, ..next };
                (self.rotation, self.is_short, self.is_exhausted) = (None, false, false);
            }
            (Err(error), &Task::Rotate(next)) => {
                warn!("{error}; the log goes on in {}", self.current.name);
                self.ops.remove(next.name);
                (self.task, self.rotation) = (Task::Tidy, None);
            }
            (outcome, _) => return outcome,
        }
        Ok(())
    }
}
