//! What operators ask of the follower, and what it shows them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use crate::group::{Address, Outcome};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LinkState {
    #[default]
    Connecting,
    /// The master is sending its dump.
    Receiving,
    Loading,
    /// The master's commands are applied as they come.
    Streaming,
    /// Only an operator can make it go on.
    Stopped,
}

impl LinkState {
    pub const ALL: [Self; 5] = [
        Self::Connecting,
        Self::Receiving,
        Self::Loading,
        Self::Streaming,
        Self::Stopped,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Connecting => "connecting",
            Self::Receiving => "receiving",
            Self::Loading => "loading",
            Self::Streaming => "streaming",
            Self::Stopped => "stopped",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct FollowStatus {
    pub state: LinkState,
    /// Why the follower does not get on. It is one line of printable text.
    pub trouble: Option<String>,
    pub replication_id: String,
    /// How far the master's stream has arrived, and how far it is applied and committed.
    pub received_offset: u64,
    pub committed_offset: u64,
    /// Of the latest dump. A master may not say its size beforehand.
    pub dump_size_bytes: Option<u64>,
    pub dump_received_bytes: u64,
    pub dump_loaded_bytes: u64,
    /// For how long the master has sent nothing.
    pub silent_s: u64,
    /// How often this process has loaded a dump, and how often it has gone on without one.
    pub full_syncs: u64,
    pub partial_syncs: u64,
}

impl FollowStatus {
    pub fn lag_bytes(&self) -> u64 {
        self.received_offset.saturating_sub(self.committed_offset)
    }
}

/// A `REPLICAOF` that waits for its reply.
pub struct FollowRequest {
    /// `None` for `NO ONE`.
    pub master: Option<Address>,
    outcome: Outcome,
}

impl FollowRequest {
    /// A failure is a clause in lower case that names the cause.
    pub fn finish(self, result: Result<(), String>) {
        self.outcome.set(result);
    }
}

/// It outlasts the data, which a host of a group may open again.
#[derive(Default)]
pub struct Following {
    status: Mutex<FollowStatus>,
    request: Mutex<Option<FollowRequest>>,
    /// Rises each time that the server becomes the one to write its data.
    term: AtomicU64,
    wake: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl Following {
    pub fn status(&self) -> MutexGuard<'_, FollowStatus> {
        self.status.lock().expect("a panic stops the process")
    }

    fn slot(&self) -> MutexGuard<'_, Option<FollowRequest>> {
        self.request.lock().expect("a panic stops the process")
    }

    /// `wake` is called after each request, and when [`Self::term`] rises. It must not wait.
    pub fn watch(&self, wake: impl Fn() + Send + Sync + 'static) {
        self.wake.get_or_init(|| Box::new(wake));
    }

    pub fn term(&self) -> u64 {
        self.term.load(Ordering::Acquire)
    }

    pub fn has_request(&self) -> bool {
        self.slot().is_some()
    }

    pub fn take_request(&self) -> Option<FollowRequest> {
        self.slot().take()
    }

    pub(crate) fn request(&self, master: Option<Address>) -> Result<Outcome, &'static str> {
        let wake = self.wake.get().ok_or("this server cannot follow")?;
        let (mut slot, outcome) = (self.slot(), Outcome::default());
        if slot.is_some() {
            return Err("another REPLICAOF is under way");
        }
        *slot = Some(FollowRequest {
            master,
            outcome: outcome.clone(),
        });
        wake();
        Ok(outcome)
    }

    pub(crate) fn begin_term(&self) {
        self.term.fetch_add(1, Ordering::Release);
        self.wake.get().inspect(|wake| wake());
    }
}
