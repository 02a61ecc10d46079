//! The walks that are under way in a shard: that of a checkpoint, and one for each export.

use std::sync::Arc;

use super::export::Export;
use super::rules::Rules;
use super::walk::{Step, Walk, release};
use super::{Bookmark, Database, Db, Shard};
use crate::lazy_free::LazyFree;

#[derive(Default)]
pub struct Cut {
    /// Of the last checkpoint that has cut the shard.
    generation: u64,
    /// The last batch before that cut.
    batch: u64,
    /// As of that cut, until it is saved.
    pub bookmark: Option<Arc<Bookmark>>,
    checkpoint: Walk,
    pub(super) exports: Vec<Export>,
    /// As of that cut, until they are saved. `None` if there have never been any.
    pub rules: Option<Arc<Rules>>,
}

impl Cut {
    /// Of a shard whose snapshot holds everything through `batch`.
    pub fn after(batch: u64) -> Self {
        Self {
            batch,
            ..Self::default()
        }
    }

    pub fn batch(&self) -> u64 {
        self.batch
    }

    #[inline]
    fn each_walk(&mut self, mut visit: impl FnMut(&mut Walk)) {
        visit(&mut self.checkpoint);
        self.exports.iter_mut().for_each(|it| visit(&mut it.walk));
    }

    /// Comes before a key changes or goes.
    #[inline(always)]
    pub fn preserve(&mut self, db: Db, position: u32, database: &Database) {
        self.checkpoint.preserve(db, position, database);
        if !self.exports.is_empty() {
            self.preserve_for_exports(db, position, database);
        }
    }

    #[cold]
    fn preserve_for_exports(&mut self, db: Db, position: u32, database: &Database) {
        for export in &mut self.exports {
            export.walk.preserve(db, position, database);
        }
    }

    /// Comes after a key is made, and keeps the cursors off its position.
    pub fn pass(&mut self, db: Db, position: u32) {
        self.each_walk(|walk| {
            walk.pass(db, position);
        });
    }

    /// Follows two databases that trade their numbers.
    pub fn swap(&mut self, a: Db, b: Db) {
        self.each_walk(|walk| walk.swap(a, b));
    }

    /// Takes a flushed database, and frees it when it is no longer needed.
    pub fn discard(&mut self, db: Db, database: Database, lazy_free: &mut LazyFree) {
        let database = Arc::new(database);
        self.each_walk(|walk| walk.follow_flush(db, &database));
        release(database, lazy_free);
    }
}

impl Shard {
    /// Does nothing if the shard has had this cut.
    pub fn cut_for(&mut self, generation: u64) {
        if self.cut.generation < generation {
            self.journal.close_batch();
            self.cut.checkpoint = Walk::over(self);
            self.cut.bookmark = self.bookmark.clone();
            (self.cut.generation, self.cut.batch) = (generation, self.journal.position());
            self.cut.rules = (self.rules.version > 0).then(|| self.rules.clone());
        }
    }

    pub fn step_through_cut(&mut self) -> Step {
        (self.cut.checkpoint).step(&self.databases, &mut self.lazy_free)
    }
}
