//! An ordered map in small shared chunks, for keys that mostly arrive and leave in order.
//!
//! A sealed chunk is never empty, and is filed under a bound: its keys are at or below that bound
//! and above the previous chunk's. Keys above every bound are in the tail, which keeps its
//! allocation when it empties, so a queue that is drained as fast as it fills allocates nothing.

use std::collections::VecDeque;

use triomphe::Arc;

use crate::tree::RadixTree;

/// About what a change has to copy when a snapshot shares its chunk.
const CHUNK_BYTES: usize = 4096;

type Chunk<V> = VecDeque<(u128, V)>;

#[derive(Clone, Debug)]
pub struct ChunkMap<V> {
    sealed: RadixTree<Arc<Chunk<V>>>,
    tail: Arc<Chunk<V>>,
}

impl<V> Default for ChunkMap<V> {
    fn default() -> Self {
        Self {
            sealed: RadixTree::default(),
            tail: Arc::default(),
        }
    }
}

/// Where `key` is, or would go.
#[inline]
fn position<V>(chunk: &Chunk<V>, key: u128) -> usize {
    let (front, back) = chunk.as_slices();
    let (skipped, items) = match front {
        [.., last] if last.0 < key => (front.len(), back),
        _ => (0, front),
    };
    skipped
        + match items {
            [first, ..] if key <= first.0 => 0,
            [.., last] if key > last.0 => items.len(),
            _ => items.partition_point(|(other, _)| *other < key),
        }
}

impl<V: Clone> ChunkMap<V> {
    pub const CHUNK_LEN: usize = 1 << (CHUNK_BYTES / size_of::<(u128, V)>()).ilog2();

    pub fn last(&self) -> Option<&V> {
        let (_, value) = self.tail.back().or_else(|| self.sealed.last()?.1.back())?;
        Some(value)
    }

    /// The smallest key at or above `key`.
    pub fn ceiling(&self, key: u128) -> Option<(u128, &V)> {
        let mut from = key;
        while !self.is_in_tail(from)
            && let Some((bound, chunk)) = self.sealed.ceiling(from)
        {
            if let Some((key, value)) = chunk.get(position(chunk, key)) {
                return Some((*key, value));
            }
            from = bound.checked_add(1)?;
        }
        let (key, value) = self.tail.get(position(&self.tail, key))?;
        Some((*key, value))
    }

    /// The keys at or above `key`, ascending.
    pub fn iter_from(&self, key: u128) -> impl Iterator<Item = (u128, &V)> {
        let sealed = self.sealed.iter_from(key).map(|(_, chunk)| chunk);
        sealed
            .chain([&self.tail])
            .flat_map(move |chunk| chunk.range(position(chunk, key)..))
            .map(|(key, value)| (*key, value))
    }

    pub fn get_mut(&mut self, key: u128) -> Option<&mut V> {
        let (_, chunk) = self.chunk_mut(key);
        let (found, value) = chunk.get_mut(position(chunk, key))?;
        (*found == key).then_some(value)
    }

    /// Adds `key`, or replaces its value.
    pub fn insert(&mut self, key: u128, value: V) {
        let (_, chunk) = self.chunk_mut(key);
        let index = position(chunk, key);
        if let Some(item) = chunk.get_mut(index).filter(|item| item.0 == key) {
            item.1 = value;
        } else if chunk.len() < Self::CHUNK_LEN {
            chunk.insert(index, (key, value));
        } else {
            // Keys that arrive in order leave full chunks behind.
            let cut = if index == Self::CHUNK_LEN {
                index
            } else {
                Self::CHUNK_LEN / 2
            };
            let lower: Chunk<V> = chunk.drain(..cut).collect();
            self.sealed.insert(lower[cut - 1].0, Arc::new(lower));
            self.insert(key, value);
        }
    }

    pub fn remove(&mut self, key: u128) -> Option<V> {
        let (bound, chunk) = self.chunk_mut(key);
        let index = position(chunk, key);
        chunk.get(index).filter(|item| item.0 == key)?;
        let (_, value) = chunk.remove(index)?;
        match bound {
            Some(bound) if chunk.is_empty() => drop(self.sealed.remove(bound)),
            Some(_) if chunk.len() * 8 <= chunk.capacity() => chunk.shrink_to_fit(),
            _ => {}
        }
        Some(value)
    }

    /// Frees one sealed chunk. Returns whether there was one.
    pub fn free_chunk(&mut self) -> bool {
        let bound = self.sealed.first().map(|(bound, _)| bound);
        bound.and_then(|bound| self.sealed.remove(bound)).is_some()
    }

    /// If so, the tree need not be asked. It may be false for a key that would go first in the tail.
    #[inline]
    fn is_in_tail(&self, key: u128) -> bool {
        self.tail.front().is_some_and(|first| first.0 <= key)
    }

    /// The chunk that `key` belongs in, with its bound unless it is the tail.
    fn chunk_mut(&mut self, key: u128) -> (Option<u128>, &mut Chunk<V>) {
        if self.is_in_tail(key) {
            return (None, Arc::make_mut(&mut self.tail));
        }
        let bound = self.sealed.ceiling(key).map(|(bound, _)| bound);
        let sealed = bound.and_then(|bound| self.sealed.get_mut(bound));
        (bound, Arc::make_mut(sealed.unwrap_or(&mut self.tail)))
    }
}
