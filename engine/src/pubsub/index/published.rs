//! A value that every core reads without a lock, and that writers replace whole.
//!
//! Versions are numbered. A writer announces the next number *before* it swaps the pointer, so the
//! announced number is never behind the current version's. If it equals the number of a version
//! that a reader saw earlier, then no newer version exists, and nobody can have seen one.

use std::sync::Arc;

use crossbeam_epoch::{self as epoch, Atomic, Owned};
use crossbeam_utils::CachePadded;

use crate::sync::primitive::{AtomicU64, Ordering, UnsafeCell};

/// How often one call of `collect_garbage` asks the collector, which frees a few versions a time.
const COLLECTION_ROUNDS: usize = 64;

/// The number of a version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Generation(u64);

struct Version<T> {
    generation: Generation,
    /// Never changed. The cell lets loom check each read against publication and destruction.
    value: UnsafeCell<T>,
    _references: Arc<()>,
}

// SAFETY: the value is only read while it is shared, and any thread may drop it.
unsafe impl<T: Send + Sync> Sync for Version<T> {}

impl<T> Version<T> {
    fn read<R>(&self, reader: impl FnOnce(&T) -> R) -> R {
        // SAFETY: nothing writes to the value before the version is dropped.
        self.value.with(|value| reader(unsafe { &*value }))
    }
}

impl<T> Drop for Version<T> {
    fn drop(&mut self) {
        // Tells loom that destruction is a write.
        self.value.with_mut(|_| ());
    }
}

pub struct Published<T> {
    current: CachePadded<Atomic<Version<T>>>,
    announced: CachePadded<AtomicU64>,
    /// Every version holds a clone, so the count tells whether old ones still wait to be freed.
    references: Arc<()>,
}

impl<T: Default> Default for Published<T> {
    fn default() -> Self {
        let references = Arc::new(());
        let first = Version {
            generation: Generation(0),
            value: UnsafeCell::new(T::default()),
            _references: Arc::clone(&references),
        };
        Self {
            current: CachePadded::new(Atomic::new(first)),
            announced: CachePadded::new(AtomicU64::new(0)),
            references,
        }
    }
}

impl<T: Send + Sync + 'static> Published<T> {
    /// Whether no version has followed `generation`. One load, and no epoch guard.
    pub fn is_current(&self, generation: Generation) -> bool {
        self.announced.load(Ordering::Acquire) == generation.0
    }

    pub fn read<R>(&self, reader: impl FnOnce(&T, Generation) -> R) -> R {
        let guard = epoch::pin();
        // SAFETY: the pointer is never null, and the guard keeps its target alive.
        let version = unsafe { self.current.load(Ordering::Acquire, &guard).deref() };
        version.read(|value| reader(value, version.generation))
    }

    /// Replaces the value with what `change` makes of it, unless that is `None`. Calls `change`
    /// again each time that another writer gets in first. Returns the version that it leaves.
    pub fn update(&self, mut change: impl FnMut(&T) -> Option<T>) -> Generation {
        let guard = epoch::pin();
        loop {
            let old = self.current.load(Ordering::Acquire, &guard);
            // SAFETY: the pointer is never null, and the guard keeps its target alive.
            let version = unsafe { old.deref() };
            let Some(value) = version.read(&mut change) else {
                return version.generation;
            };
            let number = version.generation.0 + 1;
            let new = Owned::new(Version {
                generation: Generation(number),
                value: UnsafeCell::new(value),
                _references: Arc::clone(&self.references),
            });
            self.announced.fetch_max(number, Ordering::Relaxed);
            let (success, failure) = (Ordering::Release, Ordering::Relaxed);
            let swap = (self.current).compare_exchange(old, new, success, failure, &guard);
            if swap.is_ok() {
                // SAFETY: this swap alone unlinked `old`, so no later guard can reach it.
                unsafe { guard.defer_destroy(old) };
                // Otherwise only this thread could free it, and this thread may go to sleep.
                guard.flush();
                return Generation(number);
            }
        }
    }

    /// Frees a bounded number of old versions. Returns whether some remain.
    pub fn collect_garbage(&self) -> bool {
        // One count is `self.references`, and one the current version.
        let has_garbage = || Arc::strong_count(&self.references) > 2;
        for _ in 0..COLLECTION_ROUNDS {
            if !has_garbage() {
                return false;
            }
            epoch::pin().flush();
        }
        has_garbage()
    }
}

impl<T> Drop for Published<T> {
    fn drop(&mut self) {
        let last = std::mem::take(&mut *self.current);
        // SAFETY: the pointer is never null, and readers borrow `self`, so none is left.
        drop(unsafe { last.into_owned() });
    }
}
