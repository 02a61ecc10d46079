//! The keys of one shard that clients `WATCH`.
//!
//! A client that stops watching only drops its flag. The entries are swept out here later, so no
//! message has to cross cores for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use ahash::AHashMap;
use smallvec::SmallVec;

use super::Db;
use super::PerDb;

/// Whether any key that one client watches has changed.
///
/// It is set and read only while the key's shard is held, and that orders the two.
#[derive(Default)]
pub struct Watch(AtomicBool);

impl Watch {
    pub fn is_broken(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

type Watchers = SmallVec<[Weak<Watch>; 1]>;
type Held = (Db, Box<[u8]>, Watchers);

#[derive(Default)]
pub struct Watches {
    keys: PerDb<AHashMap<Box<[u8]>, Watchers>>,
    /// Entries that outlived the last sweep, and those added since.
    kept: usize,
    added: usize,
    /// While changes may yet be undone: the watched keys that have changed.
    held: Option<Vec<Held>>,
}

impl Watches {
    pub fn add(&mut self, db: Db, name: &[u8], watch: &Arc<Watch>) {
        self.keys[db]
            .entry(name.into())
            .or_default()
            .push(Arc::downgrade(watch));
        self.added += 1;
        if self.added > self.kept.max(64) {
            self.sweep();
        }
    }

    #[inline(always)]
    pub(super) fn touch(&mut self, db: Db, name: &[u8]) {
        if !self.keys[db].is_empty() {
            self.break_watches(db, name);
        }
    }

    #[inline(never)]
    fn break_watches(&mut self, db: Db, name: &[u8]) {
        if let Some((name, watchers)) = self.keys[db].remove_entry(name) {
            match &mut self.held {
                Some(held) => held.push((db, name, watchers)),
                None => break_all(&watchers),
            }
        }
    }

    #[inline]
    pub(super) fn hold(&mut self) {
        self.held = Some(Vec::new());
    }

    #[inline]
    pub(super) fn release(&mut self) {
        for (_, _, watchers) in self.held.take().unwrap_or_default() {
            break_all(&watchers);
        }
    }

    pub(super) fn forget_held(&mut self) {
        for (db, name, watchers) in self.held.take().unwrap_or_default() {
            self.keys[db].insert(name, watchers);
        }
    }

    pub(super) fn touch_where(&mut self, db: Db, is_touched: impl Fn(&[u8]) -> bool) {
        let touched = self.keys[db].extract_if(|name, _| is_touched(name));
        touched.for_each(|(_, watchers)| break_all(&watchers));
    }

    /// How many keys a client watches whose transaction can still succeed.
    pub fn count_keys(&self) -> u64 {
        let is_live = |watch: &Weak<Watch>| watch.upgrade().is_some_and(|it| !it.is_broken());
        let all = self.keys.iter().flat_map(|(_, keys)| keys.values());
        all.filter(|watchers| watchers.iter().any(is_live)).count() as u64
    }

    /// Drops the entries of clients that no longer watch.
    pub fn sweep(&mut self) {
        (self.kept, self.added) = (0, 0);
        self.keys.retain(|_, keys| {
            keys.retain(|_, watchers| {
                watchers.retain(|watch| watch.strong_count() > 0);
                self.kept += watchers.len();
                !watchers.is_empty()
            });
            let room = 2 * keys.len();
            keys.shrink_to(room);
            !keys.is_empty()
        });
    }
}

fn break_all(watchers: &Watchers) {
    for watch in watchers.iter().filter_map(Weak::upgrade) {
        watch.0.store(true, Ordering::Relaxed);
    }
}
