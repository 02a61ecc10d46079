//! What a server knows of its replicated group, and what operators ask of that group.
//!
//! The thread that runs consensus writes the status and takes the requests. Commands, the Sentinel
//! port and the metrics read the one and make the other. A lone server has none of this.

mod address;
mod request;
mod status;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

pub use address::{Address, BadAddress, is_name};
pub use request::{GroupChange, GroupRequest, Outcome};
pub use status::{CatchUp, GroupStatus, Member, MemberId, Role};

type Watcher = Box<dyn Fn() + Send + Sync>;

/// The meeting place of consensus and the rest of a server. It lasts as long as the process.
#[derive(Default)]
pub struct GroupView {
    status: Mutex<GroupStatus>,
    generation: AtomicU64,
    dropped_publishes: AtomicU64,
    watchers: Mutex<Vec<Watcher>>,
    taker: OnceLock<Box<dyn Fn(GroupRequest) + Send + Sync>>,
}

impl GroupView {
    /// The latest status. Consensus waits while this is held.
    pub fn status(&self) -> MutexGuard<'_, GroupStatus> {
        self.status.lock().expect("a panic stops the process")
    }

    /// Rises with each change that bears on where clients belong, and not as indices move on.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    /// Replaces the status.
    pub fn publish(&self, status: GroupStatus) {
        let mut held = self.status();
        let is_news = !held.has_topology_of(&status);
        *held = status;
        if is_news {
            self.generation.fetch_add(1, Ordering::SeqCst);
            drop(held);
            self.lock_watchers().iter().for_each(|watcher| watcher());
        }
    }

    /// Has `watcher` called, on the publisher's thread, whenever the generation has risen.
    pub fn watch(&self, watcher: impl Fn() + Send + Sync + 'static) {
        self.lock_watchers().push(Box::new(watcher));
    }

    fn lock_watchers(&self) -> MutexGuard<'_, Vec<Watcher>> {
        self.watchers.lock().expect("a panic stops the process")
    }

    /// Counts published messages that this host has dropped on their way to or from another.
    pub fn count_dropped_publishes(&self, count: u64) {
        self.dropped_publishes.fetch_add(count, Ordering::Relaxed);
    }

    pub fn dropped_publishes(&self) -> u64 {
        self.dropped_publishes.load(Ordering::Relaxed)
    }

    /// Says where requests go. `taker` is called on the asker's thread, and must not wait.
    pub fn take_requests(&self, taker: impl Fn(GroupRequest) + Send + Sync + 'static) {
        let is_first = self.taker.set(Box::new(taker)).is_ok();
        assert!(is_first, "a server is in one group");
    }

    pub fn request(&self, change: GroupChange) -> Outcome {
        let (request, outcome) = GroupRequest::new(change);
        match self.taker.get() {
            Some(take) => take(request),
            None => request.finish(Err("this host is still starting".to_owned())),
        }
        outcome
    }
}

impl fmt::Debug for GroupView {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.status().fmt(out)
    }
}
