//! What all cores know of the cold blocks, and of what each shard could still give up.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use crossbeam_utils::CachePadded;

use super::blob::Move;
use super::catalog::{Age, Catalog, Segment};
use crate::base::ShardId;
use crate::disk::manifest::Manifest;

#[derive(Debug, Default)]
pub(super) struct Figures {
    pub bytes: AtomicU64,
    pub blocks: AtomicU64,
    pub reads: AtomicU64,
    pub read_bytes: AtomicU64,
    pub read_errors: AtomicU64,
    pub held_writes: AtomicU64,
}

/// What a shard has found among its keys.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Standing {
    /// Of the checkpoint that its search knew of.
    pub generation: u64,
    /// Of its coldest block that can leave memory at once.
    pub oldest: Option<Age>,
    /// Of the blocks that can leave after another checkpoint.
    pub unsaved_bytes: u64,
    /// It has changed enough for a search to find more.
    pub is_dated: bool,
}

#[derive(Default)]
pub struct ShardState {
    standing: Mutex<Standing>,
    /// It has been told to look, and has yet to.
    pub is_nudged: AtomicBool,
}

impl ShardState {
    pub fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock().expect("a panic stops the process")
    }
}

/// The standings of all shards together.
#[derive(Default)]
pub struct Outlook {
    /// Some shard has not looked since the last checkpoint.
    pub is_unknown: bool,
    pub is_dated: bool,
    pub oldest: Option<Age>,
    pub unsaved_bytes: u64,
}

pub struct Tier {
    catalog: Mutex<Arc<Catalog>>,
    /// Segments that a checkpoint has given up. It holds each once itself, until that is removed.
    given_up: Mutex<Vec<Weak<Segment>>>,
    generation: AtomicU64,
    /// One above the last checkpoint after which some shard has asked for another.
    asked: AtomicU64,
    figures: Arc<Figures>,
    pub shards: Box<[CachePadded<ShardState>]>,
}

impl Tier {
    pub fn new(catalog: Catalog, shard_count: usize) -> Self {
        Self {
            generation: AtomicU64::new(catalog.generation),
            asked: AtomicU64::new(0),
            given_up: Mutex::default(),
            figures: catalog.figures.clone(),
            catalog: Mutex::new(Arc::new(catalog)),
            shards: (0..shard_count).map(|_| CachePadded::default()).collect(),
        }
    }

    /// Holding it keeps all of its segments on disk.
    pub fn catalog(&self) -> Arc<Catalog> {
        let catalog = self.catalog.lock().expect("a panic stops the process");
        catalog.clone()
    }

    /// Takes up a checkpoint that is committed. Returns the segments that it has given up.
    pub fn commit(
        &self,
        manifest: &Manifest,
        moves: impl Iterator<Item = Move>,
    ) -> Vec<Arc<Segment>> {
        let old = self.catalog();
        let new = Arc::new(old.followed_by(manifest, moves));
        *self.catalog.lock().expect("a panic stops the process") = new;
        self.generation
            .store(manifest.generation, Ordering::Release);
        let is_given_up = |it: &&Arc<Segment>| !manifest.needs(it.file());
        let mut given_up = self.given_up.lock().expect("a panic stops the process");
        given_up.retain(|segment| segment.strong_count() > 0);
        given_up.extend(old.segments().filter(is_given_up).map(Arc::downgrade));
        old.segments().filter(is_given_up).cloned().collect()
    }

    /// Whether some segment stays on disk only for a snapshot.
    pub fn has_pinned_segments(&self) -> bool {
        let given_up = self.given_up.lock().expect("a panic stops the process");
        given_up.iter().any(|segment| segment.strong_count() > 1)
    }

    /// One request for the next checkpoint serves all shards.
    pub fn is_first_to_ask_after(&self, generation: u64) -> bool {
        self.asked.fetch_max(generation + 1, Ordering::Relaxed) <= generation
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub fn state(&self, shard: ShardId) -> &ShardState {
        &self.shards[shard.index()]
    }

    pub fn outlook(&self) -> Outlook {
        let (mut outlook, generation) = (Outlook::default(), self.generation());
        for state in &self.shards {
            let standing = *state.standing();
            outlook.is_unknown |= standing.generation != generation;
            outlook.is_dated |= standing.is_dated;
            outlook.oldest = outlook.oldest.into_iter().chain(standing.oldest).min();
            outlook.unsaved_bytes += standing.unsaved_bytes;
        }
        outlook
    }

    #[inline]
    pub fn cold_bytes(&self) -> u64 {
        self.figures.bytes.load(Ordering::Relaxed)
    }

    pub fn count_held_write(&self) {
        self.figures.held_writes.fetch_add(1, Ordering::Relaxed);
    }

    /// With their names in `INFO`.
    pub fn figures(&self) -> [(&'static str, u64); 6] {
        let figures = &self.figures;
        [
            ("cold_bytes", &figures.bytes),
            ("cold_blocks", &figures.blocks),
            ("cold_reads", &figures.reads),
            ("cold_read_bytes", &figures.read_bytes),
            ("cold_read_errors", &figures.read_errors),
            ("cold_held_writes", &figures.held_writes),
        ]
        .map(|(name, figure)| (name, figure.load(Ordering::Relaxed)))
    }
}
