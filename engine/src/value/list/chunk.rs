//! Items packed into one run of bytes that can be read from either end.
//!
//! An item stands between two copies of its length, the second one mirrored. A length is one byte,
//! or a marker and then 2 or 8 bytes. Checkpoints hold this form.

use super::End;

/// A chunk is no longer than this, unless it holds a single item.
pub const CHUNK_BYTES: usize = 4096;

const MEDIUM: u8 = 254;
const LONG: u8 = 255;

/// The bytes that one copy of a length takes.
#[inline]
fn length_bytes(len: usize) -> usize {
    match len {
        0..254 => 1,
        254..=0xffff => 3,
        _ => 9,
    }
}

#[inline]
pub fn packed_bytes(item: &[u8]) -> usize {
    item.len() + 2 * length_bytes(item.len())
}

/// Fills `place`, which has the size that [`packed_bytes`] gives.
#[inline]
fn pack(item: &[u8], place: &mut [u8]) {
    let width = length_bytes(item.len());
    let last = place.len() - 1;
    let first = match width {
        1 => item.len() as u8,
        3 => MEDIUM,
        _ => LONG,
    };
    (place[0], place[last]) = (first, first);
    for (at, byte) in (1..width).zip((item.len() as u64).to_le_bytes()) {
        (place[at], place[last - at]) = (byte, byte);
    }
    place[width..width + item.len()].copy_from_slice(item);
}

/// Reads a length from its outer side. Returns it with the bytes that it took.
#[inline]
fn read_length<'a>(mut bytes: impl Iterator<Item = &'a u8>) -> Option<(usize, usize)> {
    let digits = match *bytes.next()? {
        MEDIUM => 2,
        LONG => 8,
        len => return Some((usize::from(len), 1)),
    };
    let mut len = [0; 8];
    for digit in &mut len[..digits] {
        *digit = *bytes.next()?;
    }
    Some((usize::try_from(u64::from_le_bytes(len)).ok()?, 1 + digits))
}

/// The items in packed bytes.
pub struct Items<'a>(pub &'a [u8]);

impl<'a> Iterator for Items<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (len, width) = read_length(self.0.iter())?;
        let (item, rest) = self.0[width..].split_at_checked(len)?;
        self.0 = rest.get(width..)?;
        Some(item)
    }
}

impl DoubleEndedIterator for Items<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let (len, width) = read_length(self.0.iter().rev())?;
        let (rest, last) = self.0.split_at(self.0.len() - len - 2 * width);
        self.0 = rest;
        Some(&last[width..width + len])
    }
}

/// The number of items in bytes from outside, if they are exactly what a chunk would hold.
pub fn checked_len(bytes: &[u8]) -> Option<usize> {
    let mut items = Items(bytes);
    let mut len = 0;
    while !items.0.is_empty() {
        let before = items.0;
        let item = items.next()?;
        let packed = &before[..before.len() - items.0.len()];
        let expected = (item.len(), length_bytes(item.len()));
        if packed.len() != packed_bytes(item) || read_length(packed.iter().rev())? != expected {
            return None;
        }
        len += 1;
    }
    (len == 1 || (len > 1 && bytes.len() <= CHUNK_BYTES)).then_some(len)
}

/// A chunk that can grow and shrink at both ends.
#[derive(Clone, Default)]
pub struct Chunk {
    buffer: Vec<u8>,
    /// The room before the first item.
    start: u32,
    len: u32,
}

impl Chunk {
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start as usize..]
    }

    pub fn heap_bytes(&self) -> usize {
        self.buffer.capacity()
    }

    #[inline]
    pub fn has_room_for(&self, item: &[u8]) -> bool {
        self.bytes().len() + packed_bytes(item) <= CHUNK_BYTES
    }

    /// Replaces the content by `len` packed items, and keeps the buffer.
    pub fn refill(&mut self, bytes: &[u8], len: usize) {
        self.buffer.clear();
        self.buffer.extend_from_slice(bytes);
        (self.start, self.len) = (0, len as u32);
    }

    /// Items are moved only to gain as much room as they fill, so the cost is constant on average.
    #[inline]
    pub fn push(&mut self, end: End, item: &[u8]) {
        let (size, used) = (packed_bytes(item), self.bytes().len());
        let at = if end == End::Left && used > 0 {
            if (self.start as usize) < size {
                self.move_to(size + used);
            }
            self.start -= size as u32;
            self.start as usize
        } else {
            let is_full = self.buffer.len() + size > self.buffer.capacity();
            if is_full && self.start > 0 && self.start as usize >= used {
                self.move_to(0);
            }
            let at = self.buffer.len();
            self.buffer.resize(at + size, 0);
            at
        };
        pack(item, &mut self.buffer[at..at + size]);
        self.len += 1;
    }

    fn move_to(&mut self, start: usize) {
        let old = self.start as usize..self.buffer.len();
        let end = start + old.len();
        self.buffer.resize(end.max(old.end), 0);
        self.buffer.copy_within(old, start);
        self.buffer.truncate(end);
        self.start = start as u32;
    }

    /// Removes up to `count` items, and returns how many that were.
    #[inline]
    pub fn pop(&mut self, end: End, count: usize) -> usize {
        let len = self.len();
        if count >= len {
            self.refill(&[], 0);
            return len;
        }
        let mut kept = Items(self.bytes());
        for _ in 0..count {
            match end {
                End::Left => kept.next(),
                End::Right => kept.next_back(),
            };
        }
        let gone = self.bytes().len() - kept.0.len();
        match end {
            End::Left => self.start += gone as u32,
            End::Right => self.buffer.truncate(self.buffer.len() - gone),
        }
        self.len -= count as u32;
        count
    }
}

/// Packs items, in order, into as many chunks as they need.
#[derive(Default)]
pub struct Packer(pub smallvec::SmallVec<[Chunk; 2]>);

impl Packer {
    pub fn push(&mut self, item: &[u8]) {
        if !self.0.last().is_some_and(|last| last.has_room_for(item)) {
            self.0.push(Chunk::default());
        }
        let last = self.0.len() - 1;
        self.0[last].push(End::Right, item);
    }
}
