//! The chunks between a list's two ends. They never change, so clones share them.
//!
//! A chunk's key says only where it stands among the others. Keys are spread out, so that a chunk
//! can be split without renumbering many.

use super::End;
use super::chunk::{CHUNK_BYTES, Chunk};
use crate::disk::blob::Blob;
use crate::lazy_free::{Garbage, LazyFree};
use crate::tree::{RadixTree, Weight};

const FIRST_KEY: u128 = 1 << 127;
const KEY_STEP: u128 = 1 << 32;

/// How many chunks are freed in one go.
const FREED_AT_ONCE: usize = 128;

/// Packed items, at least one.
#[derive(Clone)]
pub struct Sealed {
    pub bytes: Blob,
    pub len: usize,
}

impl From<&Chunk> for Sealed {
    fn from(chunk: &Chunk) -> Self {
        Self {
            bytes: chunk.bytes().into(),
            len: chunk.len(),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Size {
    items: usize,
    bytes: usize,
}

/// The tree finds a chunk by its weight, and the chunk has to tell its key.
#[derive(Clone)]
struct Keyed(u128, Sealed);

impl Weight<Keyed> for Size {
    fn of(Keyed(_, chunk): &Keyed) -> Self {
        Self {
            items: chunk.len,
            bytes: chunk.bytes.len(),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            items: self.items + other.items,
            bytes: self.bytes + other.bytes,
        }
    }

    fn minus(self, other: Self) -> Self {
        Self {
            items: self.items - other.items,
            bytes: self.bytes - other.bytes,
        }
    }
}

#[derive(Clone, Default)]
pub struct Middle(RadixTree<Keyed, Size>);

impl Middle {
    /// The number of items.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.weight().items
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.memory_bytes() + self.0.weight().bytes + self.0.len() * Blob::OVERHEAD_BYTES
    }

    /// The key of the chunk that holds an item, the index of its first item, and the chunk.
    pub fn locate(&self, index: usize) -> Option<(u128, usize, &Sealed)> {
        let (before, Keyed(key, chunk)) = self.0.find_by_weight(|sum| sum.items > index)?;
        Some((*key, before.items, chunk))
    }

    /// The first chunk at or after `key`, with its own key.
    pub fn ceiling(&self, key: u128) -> Option<(u128, &Sealed)> {
        self.0.ceiling(key).map(|(key, keyed)| (key, &keyed.1))
    }

    pub fn chunks_from(&self, key: u128) -> impl Iterator<Item = &[u8]> {
        self.0.iter_from(key).map(|(_, keyed)| &*keyed.1.bytes)
    }

    pub fn chunks_backwards(&self) -> impl Iterator<Item = &[u8]> {
        let chunks = self.0.iter_back_from(u128::MAX);
        chunks.map(|(_, keyed)| &*keyed.1.bytes)
    }

    fn key_at(&self, end: End) -> Option<u128> {
        let outermost = match end {
            End::Left => self.0.first(),
            End::Right => self.0.last(),
        };
        outermost.map(|(key, _)| key)
    }

    fn insert(&mut self, key: u128, chunk: Sealed) {
        self.0.insert(key, Keyed(key, chunk));
    }

    pub fn push(&mut self, end: End, chunk: Sealed) {
        let key = self.key_at(end).map_or(FIRST_KEY, |key| match end {
            End::Left => key - KEY_STEP,
            End::Right => key + KEY_STEP,
        });
        self.insert(key, chunk);
        self.join_at(key);
        self.join_at(key + 1);
    }

    pub fn pop(&mut self, end: End) -> Option<Sealed> {
        self.0.remove(self.key_at(end)?).map(|keyed| keyed.1)
    }

    /// Removes the whole chunks that lie within `count` items of an end. Returns their items' number.
    pub fn cut(&mut self, end: End, count: usize, lazy_free: &mut LazyFree) -> usize {
        let len = self.len();
        let gone = if count >= len {
            std::mem::take(&mut self.0)
        } else if end == End::Left {
            let (first_kept, ..) = self.locate(count).expect("an item is kept");
            self.0.split_below(first_kept)
        } else {
            let (last_kept, ..) = self.locate(len - count - 1).expect("an item is kept");
            let kept = self.0.split_below(last_kept + 1);
            std::mem::replace(&mut self.0, kept)
        };
        Self(gone).discard(lazy_free);
        len - self.len()
    }

    /// Puts any number of chunks in the place of one.
    pub fn replace(&mut self, key: u128, chunks: &[Chunk]) {
        self.0.remove(key);
        let mut chunks: Vec<Sealed> = chunks.iter().map(Sealed::from).collect();
        // Takes in the chunks that follow until the keys have room to spare.
        let step = loop {
            let Some((next, _)) = self.0.ceiling(key) else {
                break KEY_STEP;
            };
            let count = chunks.len().max(1) as u128;
            if (next - key) / count >= count {
                break (next - key) / count;
            }
            chunks.extend(self.0.remove(next).map(|keyed| keyed.1));
        };
        let mut next = key;
        for chunk in chunks {
            self.insert(next, chunk);
            next += step;
        }
        self.join_at(next);
        self.join_at(key);
    }

    /// Makes one chunk of the last below `key` and the next, if they fit.
    fn join_at(&mut self, key: u128) {
        if let Some((_, Keyed(left_key, left))) = self.0.floor(key - 1)
            && let Some((right_key, Keyed(_, right))) = self.0.ceiling(key)
            && left.bytes.len() + right.bytes.len() <= CHUNK_BYTES
        {
            let joined = Sealed {
                bytes: [&*left.bytes, &*right.bytes].concat().into(),
                len: left.len + right.len,
            };
            self.insert(*left_key, joined);
            self.0.remove(right_key);
        }
    }

    pub fn discard(self, lazy_free: &mut LazyFree) {
        if self.0.len() > FREED_AT_ONCE {
            lazy_free.defer(self);
        }
    }
}

impl Garbage for Middle {
    fn free_some(&mut self) -> bool {
        let first_kept = self.0.iter_from(0).nth(FREED_AT_ONCE).map(|(key, _)| key);
        first_kept.map(|key| self.0.split_below(key)).is_none()
    }
}
