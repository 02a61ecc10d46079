//! From the hash of a name to the key's position, by extendible hashing.
//!
//! A directory picks one of many small tables by the hash. A table that is full splits, so no
//! insertion moves more than a few thousand entries, however many there are.

use std::iter::repeat_n;
use std::ops::Range;

use super::table::Table;

/// A full table of at least this many entries splits instead of growing.
const SPLIT_LEN: usize = 1024;
/// The first table splits five ways, and later ones in two. The index then doubles only after the
/// table of Redis has, at each power of two, and so is the smaller of them for any number of keys.
const FIRST_WAYS: usize = 5;

#[derive(Default)]
struct Segment {
    table: Table,
    /// It has the `rank`th of `peers` equal parts of the directory.
    rank: u32,
    peers: u32,
}

#[derive(Default)]
pub struct Index {
    /// The number of a segment for each equal range of hashes.
    directory: Vec<u32>,
    segments: Vec<Segment>,
}

/// Which of so many equal ranges the hash lies in. A table takes its bucket from the lowest bits of
/// a hash and its tag from the highest seven, so this takes those between.
#[inline]
fn range_of(hash: u64, ranges: usize) -> usize {
    ((u64::from((hash >> 24) as u32) * ranges as u64) >> 32) as usize
}

impl Index {
    #[inline]
    fn segment_of(&self, hash: u64) -> Option<usize> {
        Some(*self.directory.get(range_of(hash, self.directory.len()))? as usize)
    }

    fn cells_of(&self, segment: &Segment) -> Range<usize> {
        let width = self.directory.len() / segment.peers as usize;
        segment.rank as usize * width..(segment.rank as usize + 1) * width
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        let segment = match &self.segments[..] {
            [only] => only,
            segments => &segments[self.segment_of(hash)?],
        };
        segment.table.find(hash, is_it)
    }

    /// `hash_at` gives the hash of a position that was inserted before.
    pub fn insert(&mut self, hash: u64, position: u32, hash_at: impl Fn(u32) -> u64) {
        if self.segments.is_empty() {
            self.segments.push(Segment {
                peers: 1,
                ..Segment::default()
            });
            self.directory.push(0);
        }
        let mut number = self.segment_of(hash).expect("there is a segment");
        let (len, capacity) = self.segments[number].table.load();
        if len >= SPLIT_LEN && len == capacity {
            self.split(number, &hash_at);
            number = self.segment_of(hash).expect("there is a segment");
        }
        self.segments[number].table.insert(hash, position, &hash_at);
    }

    #[cold]
    fn split(&mut self, number: usize, hash_at: &impl Fn(u32) -> u64) {
        let old = std::mem::take(&mut self.segments[number]);
        let ways = if old.peers == 1 { FIRST_WAYS } else { 2 };
        let (first, peers) = (old.rank as usize * ways, old.peers as usize * ways);
        if peers > self.directory.len() {
            let finer = self.directory.iter().flat_map(|&it| repeat_n(it, ways));
            self.directory = finer.collect();
        }
        let positions = old.table.positions();
        let mut parts = Vec::from_iter((first..first + ways).map(|rank| Segment {
            table: Table::with_capacity(positions.len() / ways + SPLIT_LEN / 16),
            rank: rank as u32,
            peers: peers as u32,
        }));
        // All hashes come first, so that the reads of the names overlap.
        let hashed = Vec::from_iter(positions.into_iter().map(|it| (hash_at(it), it)));
        for (hash, position) in hashed {
            let part = &mut parts[range_of(hash, peers) - first];
            part.table.insert(hash, position, hash_at);
        }
        let mut parts = parts.into_iter();
        self.segments[number] = parts.next().expect("there are several");
        for part in parts {
            let cells = self.cells_of(&part);
            self.directory[cells].fill(self.segments.len() as u32);
            self.segments.push(part);
        }
    }

    pub fn remove(&mut self, hash: u64, position: u32) {
        let number = self.segment_of(hash).expect("the position was inserted");
        let table = &mut self.segments[number].table;
        assert!(table.remove(hash, position), "the position was inserted");
        if matches!(table.load(), (0, capacity) if capacity >= SPLIT_LEN / 2) {
            *table = Table::default();
        }
    }

    /// Frees one table of an index that will not be used again. Returns whether none is left.
    pub fn free_some(&mut self) -> bool {
        self.segments.pop();
        self.segments.is_empty()
    }
}
