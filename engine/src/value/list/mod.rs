//! Lists: packed chunks of items, with constant time at both ends.
//!
//! A short list is one chunk. A longer one has an open chunk at each end and sealed chunks between
//! them. An open chunk may be empty, and is never longer than [`CHUNK_BYTES`]. So a clone copies
//! a few kilobytes at most and shares the rest.

mod chunk;
mod codec;
mod middle;
mod stored;
#[cfg(test)]
mod tests;

use std::iter::once;
use std::ops::Range;

use crate::disk::blob::Blob;
use crate::lazy_free::LazyFree;
use chunk::{CHUNK_BYTES, Chunk, Items, Packer};
use middle::{Middle, Sealed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Left,
    Right,
}

/// A change to a list. Indices count from the left, and lie within the list.
#[derive(Debug)]
pub enum ListEffect<'a> {
    /// Adds the items one after another.
    Push {
        end: End,
        items: &'a [&'a [u8]],
    },
    /// Removes this many items.
    Pop {
        end: End,
        count: usize,
    },
    Set {
        index: usize,
        item: &'a [u8],
    },
    /// Adds an item before the one at `index`.
    Insert {
        index: usize,
        item: &'a [u8],
    },
    /// Removes every item in the range that equals `item`.
    Remove {
        item: &'a [u8],
        within: Range<usize>,
    },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a chunk of a list is malformed")]
pub struct MalformedChunk;

#[derive(Clone, Default)]
pub struct List {
    head: Chunk,
    rest: Option<Box<Rest>>,
}

#[derive(Clone, Default)]
struct Rest {
    middle: Middle,
    tail: Chunk,
}

/// Where a chunk is kept.
#[derive(Clone, Copy)]
enum Home {
    Open(End),
    Middle(u128),
}

impl List {
    #[inline]
    pub fn len(&self) -> usize {
        let rest = self.rest.as_ref();
        self.head.len() + rest.map_or(0, |rest| rest.middle.len() + rest.tail.len())
    }

    pub fn memory_bytes(&self) -> usize {
        let rest = self.rest.as_ref().map_or(0, |rest| {
            size_of::<Rest>() + rest.middle.heap_bytes() + rest.tail.heap_bytes()
        });
        size_of::<Self>() + self.head.heap_bytes() + rest
    }

    /// The item at one end.
    #[inline]
    pub fn peek(&self, end: End) -> Option<&[u8]> {
        let tail = self.rest.as_ref().map_or(&self.head, |rest| &rest.tail);
        let in_open_chunk = match end {
            End::Left => Items(self.head.bytes()).next(),
            End::Right => Items(tail.bytes()).next_back(),
        };
        in_open_chunk.or_else(|| self.items(end).next())
    }

    /// Every item, starting at one end.
    pub fn items(&self, from: End) -> impl Iterator<Item = &[u8]> {
        let rightwards = (from == End::Left).then(|| self.chunks().flat_map(Items));
        let leftwards = (from == End::Right).then(|| {
            let rest = self.rest.iter();
            rest.flat_map(|rest| once(rest.tail.bytes()).chain(rest.middle.chunks_backwards()))
                .chain(once(self.head.bytes()))
                .flat_map(|bytes| Items(bytes).rev())
        });
        let leftwards = leftwards.into_iter().flatten();
        rightwards.into_iter().flatten().chain(leftwards)
    }

    /// The item at `index` and those to its right.
    pub fn items_from(&self, index: usize) -> impl Iterator<Item = &[u8]> {
        let (home, first, bytes) = self.locate(index);
        once(bytes)
            .chain(self.chunks_after(home))
            .flat_map(Items)
            .skip(index - first)
    }

    /// An item that has a sealed chunk to itself, as that chunk and the item's place in it.
    pub fn shared_item(&self, index: usize) -> Option<(Blob, Range<usize>)> {
        let middle = &self.rest.as_ref()?.middle;
        let (.., chunk) = middle.locate(index.checked_sub(self.head.len())?)?;
        let item = Items(&chunk.bytes).next().filter(|_| chunk.len == 1)?;
        let start = (chunk.bytes.len() - item.len()) / 2;
        Some((chunk.bytes.clone(), start..start + item.len()))
    }

    /// The list as packed bytes, from the left. [`Self::push_chunk`] takes them back.
    pub fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        once(self.head.bytes())
            .chain(self.chunks_after(Home::Open(End::Left)))
            .filter(|bytes| !bytes.is_empty())
    }

    /// Adds at the right the items of one of [`Self::chunks`].
    pub fn push_chunk(&mut self, bytes: &[u8]) -> Result<(), MalformedChunk> {
        if self.len() > 0 || bytes.len() > CHUNK_BYTES {
            return self.push_sealed(bytes.into());
        }
        let len = chunk::checked_len(bytes).ok_or(MalformedChunk)?;
        self.head.refill(bytes, len);
        Ok(())
    }

    #[inline]
    pub fn apply(&mut self, effect: &ListEffect, lazy_free: &mut LazyFree) {
        match *effect {
            ListEffect::Push { end, items } => items.iter().for_each(|item| self.push(end, item)),
            ListEffect::Pop { end, count } => self.pop(end, count, lazy_free),
            ListEffect::Set { index, item } => {
                self.rewrite(index..index + 1, |_| true, |_, packer| packer.push(item));
            }
            ListEffect::Insert { index, item } => {
                let insert = |old: &[u8], packer: &mut Packer| {
                    packer.push(item);
                    packer.push(old);
                };
                self.rewrite(index..index + 1, |_| true, insert);
            }
            ListEffect::Remove { item, ref within } => {
                self.rewrite(within.clone(), |old| old == item, |_, _| {});
            }
        }
    }

    /// Frees a short list at once, and leaves the bulk of a long one in the lazy-free queue.
    pub fn discard(self, lazy_free: &mut LazyFree) {
        if let Some(rest) = self.rest {
            rest.middle.discard(lazy_free);
        }
    }

    /// The chunk that holds an item, with the index of its first. Past the end, the last chunk.
    fn locate(&self, index: usize) -> (Home, usize, &[u8]) {
        let head_len = self.head.len();
        let Some(rest) = self.rest.as_ref().filter(|_| index >= head_len) else {
            return (Home::Open(End::Left), 0, self.head.bytes());
        };
        match rest.middle.locate(index - head_len) {
            Some((key, first, chunk)) => (Home::Middle(key), head_len + first, &chunk.bytes),
            None => {
                let first = head_len + rest.middle.len();
                (Home::Open(End::Right), first, rest.tail.bytes())
            }
        }
    }

    fn chunks_after(&self, home: Home) -> impl Iterator<Item = &[u8]> {
        let first_key = match home {
            Home::Open(End::Left) => Some(0),
            Home::Middle(key) => Some(key + 1),
            Home::Open(End::Right) => None,
        };
        let rest = self.rest.as_ref().zip(first_key).into_iter();
        rest.flat_map(|(rest, key)| rest.middle.chunks_from(key).chain(once(rest.tail.bytes())))
    }

    #[inline]
    fn open_chunk(&mut self, end: End) -> &mut Chunk {
        match (end, &mut self.rest) {
            (End::Right, Some(rest)) => &mut rest.tail,
            _ => &mut self.head,
        }
    }

    /// Leaves the open chunk at one end empty, so that the middle reaches that end.
    #[cold]
    fn seal(&mut self, end: End) -> &mut Middle {
        let rest = self.rest.get_or_insert_default();
        let chunk = match end {
            End::Left => &mut self.head,
            End::Right => &mut rest.tail,
        };
        if !chunk.is_empty() {
            rest.middle.push(end, Sealed::from(&*chunk));
            chunk.refill(&[], 0);
        }
        &mut rest.middle
    }

    #[inline]
    fn push(&mut self, end: End, item: &[u8]) {
        if !self.open_chunk(end).has_room_for(item) {
            let middle = self.seal(end);
            if chunk::packed_bytes(item) > CHUNK_BYTES {
                let mut alone = Chunk::default();
                alone.push(end, item);
                return middle.push(end, Sealed::from(&alone));
            }
        }
        self.open_chunk(end).push(end, item);
    }

    #[inline]
    fn pop(&mut self, end: End, count: usize, lazy_free: &mut LazyFree) {
        let left = count - self.open_chunk(end).pop(end, count);
        if left > 0 {
            self.pop_inner(end, left, lazy_free);
        }
    }

    /// Goes on where the open chunk at that end has run out.
    #[cold]
    fn pop_inner(&mut self, end: End, mut count: usize, lazy_free: &mut LazyFree) {
        let rest = self.rest.as_mut().expect("the list has that many items");
        count -= rest.middle.cut(end, count, lazy_free);
        if count > 0
            && let Some(sealed) = rest.middle.pop(end)
        {
            // It was not cut whole, so it holds several items and is short enough to open.
            self.open_chunk(end).refill(&sealed.bytes, sealed.len);
        } else if rest.middle.len() == 0 {
            if end == End::Left {
                self.head = std::mem::take(&mut rest.tail);
            }
            self.rest = None;
        }
        let popped = self.open_chunk(end).pop(end, count);
        assert_eq!(popped, count, "the list has that many items");
    }

    /// Replaces each chosen item in `range` by what `edit` packs for it. A chunk without one is left
    /// as it is, so it stays shared with snapshots and need not be saved again.
    fn rewrite(
        &mut self,
        mut range: Range<usize>,
        is_chosen: impl Fn(&[u8]) -> bool,
        edit: impl Fn(&[u8], &mut Packer),
    ) {
        assert!(range.end <= self.len());
        // From the right, so that the indices still to come stay as they are.
        while !range.is_empty() {
            let (home, first, bytes) = self.locate(range.end - 1);
            let changes = |index, item| range.contains(&index) && is_chosen(item);
            let items = || (first..).zip(Items(bytes));
            if items().any(|(index, item)| changes(index, item)) {
                let mut packer = Packer::default();
                for (index, item) in items() {
                    match changes(index, item) {
                        true => edit(item, &mut packer),
                        false => packer.push(item),
                    }
                }
                self.replace(home, &mut packer.0);
            }
            range.end = first;
        }
    }

    fn replace(&mut self, home: Home, chunks: &mut [Chunk]) {
        match (home, chunks) {
            (Home::Open(end), []) => self.open_chunk(end).refill(&[], 0),
            (Home::Open(end), [only]) if only.bytes().len() <= CHUNK_BYTES => {
                std::mem::swap(self.open_chunk(end), only);
            }
            (Home::Open(end), chunks) => {
                self.open_chunk(end).refill(&[], 0);
                if end == End::Left {
                    chunks.reverse();
                }
                let middle = self.seal(end);
                chunks
                    .iter()
                    .for_each(|chunk| middle.push(end, chunk.into()));
            }
            (Home::Middle(key), chunks) => {
                let rest = self.rest.as_mut().expect("the list has a middle");
                rest.middle.replace(key, chunks);
            }
        }
    }
}
