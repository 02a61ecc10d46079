//! What the copies of a value have in common, so that a start holds it in memory once.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use crate::disk::blob::Blob;
use crate::disk::bulk::Place;
use crate::keyspace::Value;
use crate::value::members::LeafPool;

/// Shorter strings are not worth a look.
const LEAST_SHARED_TEXT_BYTES: usize = 4 << 10;

/// For all shards. It must go before any log is replayed, or each change would copy what it holds.
#[derive(Default)]
pub struct Shared {
    blobs: Mutex<HashMap<Place, Blob, ahash::RandomState>>,
    /// A snapshot has each string in full, so they are matched by a hash of their bytes.
    strings: Mutex<HashMap<u64, Value, ahash::RandomState>>,
    hasher: ahash::RandomState,
    leaves: Mutex<LeafPool>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic stops the process")
}

impl Shared {
    /// The first blob that was loaded from this place.
    pub fn blob(&self, place: Place, blob: Blob) -> Blob {
        lock(&self.blobs).entry(place).or_insert(blob).clone()
    }

    /// The same value, made of what was loaded before where that is equal.
    pub fn value(&self, mut value: Value, has_blobs: bool) -> Value {
        match &mut value {
            Value::Hash(hash) if has_blobs => hash.share_leaves(&mut lock(&self.leaves)),
            Value::Set(set) if has_blobs => set.share_leaves(&mut lock(&self.leaves)),
            Value::SortedSet(set) if has_blobs => set.share_leaves(&mut lock(&self.leaves)),
            Value::Stream(it) if it.delayed_len() > 0 => it.share_leaves(&mut lock(&self.leaves)),
            _ => return self.string(value),
        }
        value
    }

    /// An equal value that was loaded before, if this is a long string.
    fn string(&self, value: Value) -> Value {
        let text = match &value {
            Value::String(text) if text.len() >= LEAST_SHARED_TEXT_BYTES => text,
            _ => return value,
        };
        let hash = self.hasher.hash_one(&text[..]);
        let first = lock(&self.strings)
            .entry(hash)
            .or_insert(value.clone())
            .clone();
        match &first {
            Value::String(earlier) if earlier[..] == text[..] => first,
            _ => value,
        }
    }
}
