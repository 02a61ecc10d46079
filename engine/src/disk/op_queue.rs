//! Disk operations that run one after another.

use std::collections::VecDeque;
use std::io;

use super::op::{DISK_BLOCK_BYTES, DiskError, DiskOp, DiskRequest, FileName, Folder, Lane};

#[derive(Default)]
pub struct OpQueue {
    ops: VecDeque<DiskOp>,
    is_waiting: bool,
}

impl OpQueue {
    pub fn push(&mut self, op: DiskOp) {
        self.ops.push_back(op);
    }

    pub fn write(&mut self, file: FileName, offset: u64, bytes: Vec<u8>) {
        self.push(DiskOp::Write {
            file,
            offset,
            bytes,
            syncs: false,
        });
    }

    /// Writes as much of `unwritten` as ends at a block's end, and moves `offset` past that.
    pub fn write_blocks(&mut self, file: FileName, offset: &mut u64, unwritten: &mut Vec<u8>) {
        let end = *offset + unwritten.len() as u64;
        let Some(len @ 1..) = (end - end % DISK_BLOCK_BYTES).checked_sub(*offset) else {
            return;
        };
        let rest = unwritten.split_off(len as usize);
        self.write(file, *offset, std::mem::replace(unwritten, rest));
        *offset += len;
    }

    pub fn sync_and_close(&mut self, file: FileName) {
        self.ops.extend([DiskOp::Sync(file), DiskOp::Close(file)]);
    }

    /// Closing comes first, so that the file's pages are freed by the removal, off the core.
    pub fn remove(&mut self, file: FileName) {
        self.ops.extend([DiskOp::Close(file), DiskOp::Remove(file)]);
    }

    /// The operations that have yet to complete.
    pub fn len(&self) -> usize {
        self.ops.len() + usize::from(self.is_waiting)
    }

    pub fn is_done(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn poll(&mut self, lane: Lane) -> Option<DiskRequest> {
        if self.is_waiting {
            return None;
        }
        let op = self.ops.pop_front()?;
        self.is_waiting = true;
        Some(DiskRequest { lane, op })
    }

    /// A failure drops what was to follow, except for closing files. A file that cannot be removed
    /// is left to the next start.
    pub fn complete(&mut self, op: &DiskOp, outcome: io::Result<()>) -> Result<(), DiskError> {
        self.is_waiting = false;
        let Err(cause) = outcome else {
            return Ok(());
        };
        let error = DiskError::new(op, cause);
        if matches!(op, DiskOp::Remove(_) | DiskOp::Close(_)) {
            tracing::warn!("{error}");
            return Ok(());
        }
        self.ops.retain(|op| matches!(op, DiskOp::Close(_)));
        Err(error)
    }

    /// Carries everything out at once, and stops at any failure.
    pub fn run(&mut self, folder: &dyn Folder) -> Result<(), DiskError> {
        let perform = |op| {
            folder
                .perform(&op)
                .map_err(|cause| DiskError::new(&op, cause))
        };
        self.ops.drain(..).try_for_each(perform)
    }
}
