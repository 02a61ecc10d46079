//! What a command may wait for that another thread brings about.

use crate::group::Outcome;

pub enum Awaited {
    Copies(Copies),
    /// An operator's change to the group, or to the master that the server follows.
    Change(Outcome),
    /// The end of a handover, after which the server stops.
    Shutdown(Outcome),
}

/// The request of `WAIT` or `WAITAOF`.
pub struct Copies {
    /// Whether this host's own disk has to have the writes. `None` if the reply does not say.
    pub needs_local: Option<bool>,
    pub replica_count: usize,
    /// On the monotonic clock.
    pub deadline_ns: u64,
    /// An entry that includes the client's writes, once those have committed.
    pub index: Option<u64>,
    /// On a lone server, a batch of each log that includes them.
    pub batches: Vec<u64>,
}
