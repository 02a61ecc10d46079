//! Passing a shard's keys, as they were at one moment, to a reader on any core.
//!
//! The shard's core walks only a little ahead of the reader. Beyond that, the queue between them
//! holds the clones of the keys that have changed since the cut.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use super::databases::Databases;
use super::walk::{Step, Walk};
use super::{Db, Record, Shard, Value};
use crate::base::CoreId;
use crate::disk::cold::{Age, Catalog};
use crate::lazy_free::LazyFree;

/// The shard walks on while the queue is no longer than this.
const LOW_LEN: usize = 512;
const STEPS_PER_TURN: usize = 512;
const SHED_STREAMS: usize = 1024;

pub struct ExportedKey {
    pub db: Db,
    pub record: Record,
    pub expires_at_ms: Option<u64>,
}

#[derive(Default)]
struct Queue {
    /// Streams come first, since their clones keep blocks in memory and segments on disk.
    keys: VecDeque<ExportedKey>,
    has_all: bool,
    has_lost_reader: bool,
}

#[derive(Clone, Default)]
struct SharedQueue(Arc<Mutex<Queue>>);

impl SharedQueue {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().expect("a panic stops the process")
    }
}

/// The shard's end. It stays until the reader has gone.
pub struct Export {
    pub(super) walk: Walk,
    queue: SharedQueue,
    reader: CoreId,
}

impl Export {
    fn has_work(&self) -> bool {
        let queue = self.queue.lock();
        let is_wanted = queue.keys.len() <= LOW_LEN || self.walk.preserved_len() > 0;
        queue.has_lost_reader || (is_wanted && !queue.has_all)
    }

    /// Returns whether the reader may be waiting for what was added.
    fn feed(&mut self, databases: &Databases, lazy_free: &mut LazyFree) -> bool {
        let is_low = self.queue.lock().keys.len() <= LOW_LEN;
        let step_count = self.walk.preserved_len() + if is_low { STEPS_PER_TURN } else { 0 };
        let (mut keys, mut has_all) = (Vec::new(), false);
        for _ in 0..step_count {
            match self.walk.step(databases, lazy_free) {
                Step::Key(db, record, expires_at_ms) => keys.push(ExportedKey {
                    db,
                    record,
                    expires_at_ms,
                }),
                Step::Vacant => {}
                Step::End => {
                    has_all = true;
                    break;
                }
            }
        }
        let mut queue = self.queue.lock();
        let is_awaited = queue.keys.is_empty() && (has_all || !keys.is_empty());
        queue.has_all = has_all;
        for key in keys {
            match key.record.value {
                Value::Stream(_) => queue.keys.push_front(key),
                _ => queue.keys.push_back(key),
            }
        }
        is_awaited
    }

    /// Frees a slice of what the reader has left. Returns whether that was all.
    fn discard_some(&mut self, databases: &Databases, lazy_free: &mut LazyFree) -> bool {
        self.walk.abandon(lazy_free);
        self.feed(databases, lazy_free);
        let keys = &mut self.queue.lock().keys;
        for key in keys.drain(..keys.len().min(STEPS_PER_TURN)) {
            key.record.value.discard(lazy_free);
        }
        keys.is_empty()
    }
}

/// The reader's end.
pub struct ExportReader {
    queue: SharedQueue,
    /// The core that walks the shard.
    pub owner: CoreId,
    /// Whether that core has to be told that the queue has run low. The caller resets it.
    pub wants_more: bool,
}

impl ExportReader {
    pub fn take(&mut self) -> Option<ExportedKey> {
        let mut queue = self.queue.lock();
        let key = queue.keys.pop_front()?;
        self.wants_more |= queue.keys.len() == LOW_LEN && !queue.has_all;
        Some(key)
    }

    pub fn has_key(&self) -> bool {
        !self.queue.lock().keys.is_empty()
    }

    pub fn has_ended(&self) -> bool {
        let queue = self.queue.lock();
        queue.has_all && queue.keys.is_empty()
    }

    /// Has the next streams let go of the blocks that can be read back.
    pub fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        for key in self.queue.lock().keys.iter_mut().take(SHED_STREAMS) {
            let Value::Stream(stream) = &mut key.record.value else {
                return;
            };
            stream.cool(catalog, Age::ANY, budget_bytes);
        }
    }
}

impl Drop for ExportReader {
    fn drop(&mut self) {
        self.queue.lock().has_lost_reader = true;
    }
}

impl Shard {
    /// Cuts the shard for a reader on this core.
    pub fn begin_export(&mut self, reader: CoreId) -> ExportReader {
        let (walk, queue) = (Walk::over(self), SharedQueue::default());
        self.cut.exports.push(Export {
            walk,
            queue: queue.clone(),
            reader,
        });
        ExportReader {
            queue,
            owner: self.id.owner(),
            wants_more: false,
        }
    }

    /// How many exports have a reader.
    pub fn export_count(&self) -> usize {
        let exports = self.cut.exports.iter();
        exports
            .filter(|it| !it.queue.lock().has_lost_reader)
            .count()
    }

    #[inline]
    pub fn has_export_work(&self) -> bool {
        self.cut.exports.iter().any(Export::has_work)
    }

    /// Does a slice of that work, and calls `wake` for each core whose reader may be waiting for it.
    pub fn feed_exports(&mut self, mut wake: impl FnMut(CoreId)) {
        let (databases, lazy_free) = (&self.databases, &mut self.lazy_free);
        self.cut.exports.retain_mut(|export| {
            let has_lost_reader = export.queue.lock().has_lost_reader;
            if has_lost_reader {
                return !export.discard_some(databases, lazy_free);
            }
            if export.has_work() && export.feed(databases, lazy_free) {
                wake(export.reader);
            }
            true
        });
    }
}
