//! All that the engine asks of a disk: a few operations on the files of one flat folder.

use std::{fmt, io};

use super::unread::LateReader;
use crate::base::ShardId;

/// A checkpoint writes multiples of this, but for the ends of a file, so that it can use direct I/O.
pub const DISK_BLOCK_BYTES: u64 = 4096;

/// A file of the data folder. A generation is the number of the checkpoint that made the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FileName {
    /// Names the files of the latest checkpoint.
    Manifest,
    /// A manifest that is still being written.
    NextManifest,
    /// What one shard did.
    Log { generation: u64, shard: ShardId },
    /// One shard's keys.
    Snapshot { generation: u64, shard: ShardId },
    /// The bulk of values, to which snapshots refer.
    Segment(u32),
}

impl FileName {
    /// `None` for a file that is not the engine's.
    pub fn parse(text: &str) -> Option<Self> {
        let (stem, extension) = text.split_once('.').unwrap_or((text, ""));
        let numbers = || {
            let (generation, shard) = stem.split_once('-')?;
            Some((generation.parse().ok()?, ShardId(shard.parse().ok()?)))
        };
        let name = match extension {
            "log" => numbers().map(|(generation, shard)| Self::Log { generation, shard })?,
            "keys" => numbers().map(|(generation, shard)| Self::Snapshot { generation, shard })?,
            "segment" => Self::Segment(stem.parse().ok()?),
            "next" => Self::NextManifest,
            _ => Self::Manifest,
        };
        (name.to_string() == text).then_some(name)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Manifest => write!(out, "manifest"),
            Self::NextManifest => write!(out, "manifest.next"),
            Self::Log { generation, shard } => write!(out, "{generation:08}-{:03}.log", shard.0),
            Self::Snapshot { generation, shard } => {
                write!(out, "{generation:08}-{:03}.keys", shard.0)
            }
            Self::Segment(number) => write!(out, "{number:08}.segment"),
        }
    }
}

/// A core opens a file before it writes, reserves, truncates or syncs, and closes it again.
///
/// A power cut may undo any part of what has not been synced. A file's name is synced with the
/// folder, and its length and contents with the file.
#[derive(Debug)]
pub enum DiskOp {
    /// Opens an empty file, in place of any by that name.
    Create(FileName),
    /// Opens a file that exists.
    Open(FileName),
    /// Does nothing to a file that is not open.
    Close(FileName),
    /// Succeeds only if it writes all of the bytes.
    Write {
        /// The file.
        file: FileName,
        /// Where the bytes go.
        offset: u64,
        /// The bytes.
        bytes: Vec<u8>,
        /// Whether these bytes, though not others of the file, are synced as well.
        syncs: bool,
    },
    /// Lengthens the file with zeros if need be, so that a write to this range finds room.
    Reserve {
        /// The file.
        file: FileName,
        /// The start of the range.
        offset: u64,
        /// Its length.
        len: u64,
        /// It fails as on a full disk unless this much would be left free.
        headroom: u64,
    },
    /// Sets the file's length. Asked only while no client is served.
    Truncate(FileName, u64),
    /// Covers the writes that have completed.
    Sync(FileName),
    /// Covers the creations, renamings and removals that have completed.
    SyncFolder,
    /// Atomically puts [`FileName::NextManifest`] in the place of [`FileName::Manifest`].
    SwitchManifest,
    /// Does nothing to a file that does not exist.
    Remove(FileName),
}

impl fmt::Display for DiskOp {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Create(file) => write!(out, "create {file}"),
            Self::Open(file) => write!(out, "open {file}"),
            Self::Close(file) => write!(out, "close {file}"),
            Self::Write { file, syncs, .. } if *syncs => write!(out, "write and sync {file}"),
            Self::Write { file, .. } => write!(out, "write {file}"),
            Self::Reserve { file, .. } => write!(out, "extend {file}"),
            Self::Truncate(file, _) => write!(out, "truncate {file}"),
            Self::Sync(file) => write!(out, "sync {file}"),
            Self::SyncFolder => write!(out, "sync the data folder"),
            Self::SwitchManifest => write!(out, "rename {}", FileName::NextManifest),
            Self::Remove(file) => write!(out, "remove {file}"),
        }
    }
}

/// A core has one request at a time in each lane. Lanes may overtake each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Append,
    Sync,
    Room,
    Snapshot,
    Manifest,
}

/// An operation of a running core. It goes back to that core with its outcome.
#[derive(Debug)]
pub struct DiskRequest {
    pub(crate) lane: Lane,
    /// What to do.
    pub op: DiskOp,
}

/// An operation that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct DiskError {
    action: String,
    cause: io::Error,
    /// What the disk holds is no longer known.
    is_fatal: bool,
}

impl DiskError {
    pub(crate) fn new(op: &DiskOp, cause: io::Error) -> Self {
        let is_fatal = match op {
            DiskOp::Sync(_) | DiskOp::SyncFolder => true,
            DiskOp::SwitchManifest => !lacks_room(&cause),
            _ => false,
        };
        Self {
            action: op.to_string(),
            cause,
            is_fatal,
        }
    }

    pub(crate) fn reading(what: impl fmt::Display, cause: io::Error) -> Self {
        Self {
            action: format!("read {what}"),
            cause,
            is_fatal: false,
        }
    }

    pub(crate) fn is_fatal(&self) -> bool {
        self.is_fatal
    }

    pub(crate) fn lacks_room(&self) -> bool {
        lacks_room(&self.cause)
    }
}

fn lacks_room(error: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}

/// The data folder while no core runs. Every call blocks.
pub trait Folder: Sync {
    /// The engine's files, with their lengths.
    fn list(&self) -> io::Result<Vec<(FileName, u64)>>;

    /// Fills all of `buffer`. The file need not be open.
    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Carries out one operation.
    fn perform(&self, op: &DiskOp) -> io::Result<()>;

    /// If there is one for segments of this size, a start leaves their sealed blocks unread.
    fn late_reader(&self, _segment_bytes: u64) -> Option<Box<dyn LateReader>> {
        None
    }

    /// Runs every job, side by side if it can.
    fn run_all(&self, jobs: Vec<Box<dyn FnOnce() + Send + '_>>) {
        jobs.into_iter().for_each(|job| job());
    }
}
