//! What passes between a core and the driver that gives it sockets and time.
//!
//! A driver runs each core in turns:
//!
//! 1. It collects what the kernel has completed.
//! 2. `Core::begin_turn` drains the rings from other cores and fires timers.
//! 3. `Core::connect` and `Core::handle_*` feed in what step 1 collected.
//! 4. `Core::end_turn` flushes the rings, and `Core::poll_action` is drained.
//!
//! Bytes fed in step 3 must have been received before step 2. The order of publishes and of
//! changes to settings rests on that. A connection may be newer.

use std::io;
use std::path::Path;

pub use crate::base::{ClientId, CoreId, ShardId, Time};
use crate::disk::cold::ReadRequest;
use crate::disk::{DiskError, DiskRequest, FileName};

/// The two ends of a new connection.
#[derive(Clone, Debug)]
pub struct Peer {
    /// The client's address, as `CLIENT LIST` shows it.
    pub address: String,
    pub local_address: String,
    pub descriptor: i32,
    /// Whether it came through the Unix socket. Both addresses are then its path and `:0`.
    pub is_unix: bool,
}

/// What a core asks of its driver.
#[derive(Debug)]
pub enum Action {
    /// Send all of `bytes`, then return the buffer through `Core::handle_sent`. A client has one
    /// send at a time.
    Send {
        client: ClientId,
        bytes: Vec<u8>,
    },
    /// Stop receiving from the client. Bytes that are already on their way are still taken.
    PauseReading(ClientId),
    ResumeReading(ClientId),
    /// Drop the connection and any send in progress, then call `Core::handle_closed`.
    Close(ClientId),
    /// That core sleeps, and has messages: end its wait.
    Wake(CoreId),
    /// Stop receiving from the client, feed in what has been received, and call `Core::detach`.
    /// If that gives the connection up, pass it to `Core::attach` of the other core. If not, go on.
    Move {
        client: ClientId,
        to: CoreId,
    },
    /// Start this without waiting for it, and give it back through `Core::handle_disk`.
    Disk(DiskRequest),
    /// Start this without waiting for it, and give it back through `Core::handle_read`.
    Read(ReadRequest),
    /// The disk can no longer be trusted: end the process now, and send nothing more.
    Fail(DiskError),
    /// This core has finished its part of a shutdown, and takes no more turns.
    Exit,
}

/// Whether a core may sleep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Idle {
    /// Take another turn at once.
    Busy,
    /// Sleep until a completion, a wake, or this reading of the monotonic clock.
    Until { monotonic_ns: u64 },
}

/// What the process uses, for `INFO`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProcessUsage {
    pub process_id: u32,
    /// The most that [`Host::allocated_bytes`] has been.
    pub peak_allocated_bytes: u64,
    /// What it was when the server became ready, without the data that was loaded.
    pub startup_allocated_bytes: u64,
    pub resident_bytes: u64,
    pub peak_resident_bytes: u64,
    pub system_memory_bytes: u64,
    pub user_cpu_us: u64,
    pub system_cpu_us: u64,
}

/// The few facts that a core must ask for in the middle of a turn. Any core may call these.
pub trait Host: Send + Sync {
    /// A cheap clock that all cores agree on. It times commands.
    fn monotonic_ns(&self) -> u64;

    /// The wall clock of [`Time::unix_us`]. It dates work on several shards.
    fn unix_us(&self) -> u64;

    /// Whether the client has closed its end, even if its own core has yet to hear of it. Asked
    /// before a blocked client is handed a job.
    fn has_hung_up(&self, descriptor: i32) -> bool;

    /// Has a TCP connection's socket take no more while about this much in it has yet to leave.
    /// Zero lifts the limit. A driver whose sockets queue little has nothing to do.
    fn limit_unsent(&self, _descriptor: i32, _bytes: u32) {}

    /// What all threads hold on the heap. Cheap enough to ask in every turn.
    fn allocated_bytes(&self) -> u64;

    /// What `df` shows as free for the data folder, if that is known.
    fn free_disk_bytes(&self) -> Option<u64> {
        None
    }

    /// Fills `bytes` from a segment, for a command whose outcome depends on the fields of a cold block.
    fn read_segment(&self, _file: FileName, _offset: u64, _bytes: &mut [u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Fills `bytes` from a source that is fit for passwords.
    fn fill_random(&self, bytes: &mut [u8]) -> io::Result<()>;

    /// The whole of a small file, such as that of the users.
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// Gives a small file new contents. After a failure or a crash it has the old ones or the new.
    fn replace_file(&self, path: &Path, contents: &[u8]) -> io::Result<()>;

    fn usage(&self) -> ProcessUsage;

    /// The kernel's name, release and machine, as `INFO` shows them.
    fn operating_system(&self) -> String;
}
