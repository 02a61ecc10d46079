//! The work that the follower gives to the cores.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::group::Address;
use crate::keyspace::{Bookmark, Db, StreamPlace, Value};
use crate::rdb_value::Settings;

/// More than a bookmark takes in a log, and than a record adds to a key.
const OVERHEAD_BYTES: usize = 512;

pub enum Job {
    /// Makes the server a follower of this master, unless it has keys of its own.
    Follow(Address),
    /// Finds the bookmark. Data that has none gets one for the setting `replicaof`, as by `Follow`.
    Attach,
    /// Removes all keys, to make way for a dump.
    Clear,
    /// Adds a part of the dump.
    Load(Vec<Piece>),
    /// Says that the keys are the master's as of this place.
    Resume(StreamPlace),
    /// Runs the whole commands and transactions in these bytes, which follow the bookmark.
    Apply(Vec<u8>),
    /// Ends the following. A dump that is only partly loaded is removed.
    TakeOver,
}

pub enum Piece {
    Key(Box<DumpedKey>),
    /// In RESP.
    Commands(Db, Vec<u8>),
}

pub struct DumpedKey {
    pub(crate) db: Db,
    pub(crate) name: Vec<u8>,
    pub(crate) expires_at_ms: Option<u64>,
    pub(crate) value: Value,
    /// The value as `DUMP` gives it, and the settings by which it was read.
    pub(crate) payload: Vec<u8>,
    pub(crate) settings: Settings,
}

impl Piece {
    pub(super) fn write_bytes(&self) -> usize {
        match self {
            Self::Key(key) => key.name.len() + key.payload.len() + OVERHEAD_BYTES / 8,
            Self::Commands(_, bytes) => bytes.len(),
        }
    }
}

impl Job {
    /// About how much it will log.
    fn write_bytes(&self) -> usize {
        OVERHEAD_BYTES
            + match self {
                Self::Load(pieces) => pieces.iter().map(Piece::write_bytes).sum(),
                Self::Apply(bytes) => bytes.len(),
                _ => 0,
            }
    }
}

/// Why a job was not done, or not all of it.
pub enum Refusal {
    /// Another host of the group leads.
    NotLeading,
    /// It may be given again later.
    NoRoom(Job),
    /// It would fail again. The text names the cause.
    Failed(String),
}

/// How things stand after a job.
pub struct Report {
    pub bookmark: Option<Arc<Bookmark>>,
    pub has_keys: bool,
    pub refusal: Option<Refusal>,
}

/// What one connection of the follower carries beside its bytes. A byte from the follower says that
/// a job waits here, and a byte from the core that its report does, and is committed.
#[derive(Default)]
pub struct Conduit(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    job: Option<(Job, usize)>,
    report: Option<Report>,
}

impl Conduit {
    fn slots(&self) -> MutexGuard<'_, Slots> {
        self.0.lock().expect("a panic stops the process")
    }

    pub fn offer(&self, job: Job) {
        let write_bytes = job.write_bytes();
        self.slots().job = Some((job, write_bytes));
    }

    /// After this the job has either begun, or never will.
    pub fn take_job(&self) -> Option<Job> {
        self.slots().job.take().map(|(job, _)| job)
    }

    pub fn take_report(&self) -> Option<Report> {
        self.slots().report.take()
    }

    pub(crate) fn write_bytes(&self) -> usize {
        self.slots().job.as_ref().map_or(0, |(_, bytes)| *bytes)
    }

    pub(crate) fn report(&self, report: Report) {
        self.slots().report = Some(report);
    }
}
