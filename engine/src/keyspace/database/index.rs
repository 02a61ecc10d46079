//! From the hash of a name to the key's position, by extendible hashing.
//!
//! A directory picks one of many small tables by some bits of the hash. A table that is full splits
//! in two, so no insertion moves more than a few thousand entries, however many there are.

use hashbrown::HashTable;

/// A full table of at least this many entries splits instead of growing.
const SPLIT_LEN: usize = 1024;
/// A table takes its bucket from the lowest bits of a hash, and its tag from the highest seven.
const DIRECTORY_SHIFT: u32 = 24;

#[derive(Default)]
struct Segment {
    positions: HashTable<u32>,
    /// How many of the directory's bits its entries have in common.
    depth: u32,
}

#[derive(Default)]
pub struct Index {
    /// The number of a segment for each value of the bits. Its length is zero or a power of two.
    directory: Vec<u32>,
    segments: Vec<Segment>,
}

fn directory_bits(hash: u64) -> usize {
    (hash >> DIRECTORY_SHIFT) as usize
}

impl Index {
    #[inline]
    fn segment_of(&self, hash: u64) -> Option<usize> {
        let mask = self.directory.len().wrapping_sub(1);
        Some(*self.directory.get(directory_bits(hash) & mask)? as usize)
    }

    #[inline]
    pub fn find(&self, hash: u64, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        let positions = &self.segments[self.segment_of(hash)?].positions;
        positions.find(hash, |it| is_it(*it)).copied()
    }

    /// `hash_at` gives the hash of a position that was inserted before.
    pub fn insert(&mut self, hash: u64, position: u32, hash_at: impl Fn(u32) -> u64) {
        if self.segments.is_empty() {
            self.segments.push(Segment::default());
            self.directory.push(0);
        }
        let mut number = self.segment_of(hash).expect("there is a segment");
        let positions = &self.segments[number].positions;
        if positions.len() >= SPLIT_LEN && positions.len() == positions.capacity() {
            self.split(number, hash, &hash_at);
            number = self.segment_of(hash).expect("there is a segment");
        }
        let positions = &mut self.segments[number].positions;
        positions.insert_unique(hash, position, |it| hash_at(*it));
    }

    /// `hash` is one that belongs to the segment.
    #[cold]
    fn split(&mut self, number: usize, hash: u64, hash_at: &impl Fn(u32) -> u64) {
        let Segment { positions, depth } = std::mem::take(&mut self.segments[number]);
        let bit = 1 << depth;
        if bit == self.directory.len() {
            self.directory.extend_from_within(..);
        }
        let mut halves = [(); 2].map(|()| Segment {
            positions: HashTable::with_capacity(SPLIT_LEN),
            depth: depth + 1,
        });
        // All hashes come first, so that the reads of the names overlap.
        let hashed: Vec<_> = positions.into_iter().map(|it| (hash_at(it), it)).collect();
        for (hash, position) in hashed {
            let half = &mut halves[usize::from(directory_bits(hash) & bit != 0)];
            (half.positions).insert_unique(hash, position, |it| hash_at(*it));
        }
        let [low, high] = halves;
        let first = directory_bits(hash) & (bit - 1) | bit;
        for entry in self.directory[first..].iter_mut().step_by(2 * bit) {
            *entry = self.segments.len() as u32;
        }
        self.segments[number] = low;
        self.segments.push(high);
    }

    pub fn remove(&mut self, hash: u64, position: u32) {
        let number = self.segment_of(hash).expect("the position was inserted");
        let positions = &mut self.segments[number].positions;
        let entry = positions.find_entry(hash, |it| *it == position);
        entry.ok().expect("the position was inserted").remove();
        if positions.is_empty() && positions.capacity() >= SPLIT_LEN / 2 {
            *positions = HashTable::new();
        }
    }

    /// Frees one table of an index that will not be used again. Returns whether none is left.
    pub fn free_some(&mut self) -> bool {
        self.segments.pop();
        self.segments.is_empty()
    }
}
