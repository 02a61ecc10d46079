//! The subscription index that all cores share: which cores want which channels and patterns.
//!
//! The index is an immutable snapshot behind one pointer. Readers follow it under an epoch guard.
//! A writer copies the path to one name and swaps the pointer. Nodes count their references, which
//! readers never touch, so freeing an old snapshot frees just the path that was replaced.

mod cache;
mod names;
mod outline;
mod patterns;
mod published;
mod search;
mod snapshot;
mod topic;

#[cfg(all(test, loom))]
mod models;
#[cfg(all(test, not(loom)))]
mod tests;

use std::sync::Arc;

pub use cache::{Match, MatchCache};
pub use published::Generation;
pub use topic::{Interest, TopicKind};

use published::Published;
use snapshot::{Key, Snapshot};
use topic::{Name, Topic};

/// Lock-free for readers and writers. Publishers read it through a [`MatchCache`].
#[derive(Default)]
pub struct Index {
    snapshot: Published<Snapshot>,
    hasher: ahash::RandomState,
}

impl Index {
    /// Replaces one core's interest in a name. An interest without subscribers is removed, and the
    /// name goes with its last interest. Returns the first generation that has the change.
    pub fn set(&self, kind: TopicKind, name: &Arc<[u8]>, interest: Interest) -> Generation {
        let hashed = self.name(name);
        let key = Key::new(kind, hashed);
        // Built at most once, however often the update is tried.
        let mut unwanted = None;
        self.snapshot.update(|snapshot| {
            let listed = snapshot.get(&key);
            let topic = match listed {
                Some(topic) => topic,
                None if interest.subscribers == 0 => return None,
                None => unwanted.get_or_insert_with(|| Topic::new(kind, hashed.hash, name)),
            };
            Some(snapshot.with(&key, listed.is_some(), topic.with(interest)))
        })
    }

    /// The subscribers to exactly this name, on all cores.
    pub fn subscribers(&self, kind: TopicKind, name: &[u8]) -> u64 {
        let key = Key::new(kind, self.name(name));
        self.snapshot.read(|snapshot, _| {
            let interests = snapshot.get(&key).into_iter().flat_map(|t| &t.interests);
            interests.map(|core| u64::from(core.subscribers)).sum()
        })
    }

    /// How many names have subscribers.
    pub fn name_count(&self, kind: TopicKind) -> u64 {
        self.snapshot.read(|snapshot, _| snapshot.count(kind)) as u64
    }

    /// Visits the names that had subscribers at one moment, in no particular order.
    pub fn for_each_name(&self, kind: TopicKind, mut visit: impl FnMut(&[u8])) {
        self.snapshot.read(|snapshot, _| {
            snapshot.for_each(kind, &mut |topic| visit(topic.name().bytes));
        });
    }

    /// For an idle core: frees some of what changes left behind, and returns whether more remains.
    /// With nothing to free, it is one load.
    pub fn collect_garbage(&self) -> bool {
        self.snapshot.collect_garbage()
    }

    fn name<'a>(&self, bytes: &'a [u8]) -> Name<'a> {
        let hash = self.hasher.hash_one(bytes);
        Name { hash, bytes }
    }
}
