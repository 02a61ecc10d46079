//! What one core has published for the subscribers of the other hosts in its group.
//!
//! Like a local message, each waits for the writes that it follows.

use std::collections::VecDeque;

use tracing::warn;

use crate::base::Commit;
use crate::replication::Published;

/// While this much waits for commits, further messages stay on this host.
const WAITING_BYTES: usize = 32 << 20;

#[derive(Default)]
struct Parcel {
    messages: Vec<u8>,
    commits: Vec<Commit>,
}

#[derive(Default)]
pub struct Relay {
    open: Parcel,
    waiting: VecDeque<Parcel>,
    waiting_bytes: usize,
    /// Whether that has been logged since nothing last waited.
    has_dropped: bool,
    /// How many messages have stayed here, since that was last reported.
    pub dropped: u64,
}

impl Relay {
    pub(super) fn add(&mut self, message: &Published) {
        if self.waiting_bytes < WAITING_BYTES {
            return message.write(&mut self.open.messages);
        }
        self.dropped += 1;
        if !std::mem::replace(&mut self.has_dropped, true) {
            warn!("too many published messages wait for a commit; the other hosts miss some");
        }
    }

    pub(super) fn gate_by(&mut self, commit: Commit) {
        if !self.open.messages.is_empty() {
            self.open.commits.retain(|&known| !commit.implies(known));
            self.open.commits.push(commit);
        }
    }

    /// The next messages that wait for nothing any more.
    pub fn poll(&mut self, has_committed: impl Fn(Commit) -> bool) -> Option<Vec<u8>> {
        if !self.open.messages.is_empty() {
            self.waiting_bytes += self.open.messages.len();
            self.waiting.push_back(std::mem::take(&mut self.open));
        }
        let is_due = |it: &mut Parcel| it.commits.iter().all(|&commit| has_committed(commit));
        let parcel = self.waiting.pop_front_if(is_due)?;
        self.waiting_bytes -= parcel.messages.len();
        self.has_dropped &= !self.waiting.is_empty();
        Some(parcel.messages)
    }
}
