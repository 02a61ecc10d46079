//! A run of neighbouring entries: the unit that is copied on a write, and stored by a checkpoint.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Key, OrderOf};
use crate::disk::bulk::{Home, Place};
use crate::disk::wire::{Input, Malformed};
use crate::value::codec::require;
use crate::value::members::Entry;

const MAX_LEN: usize = 64;
/// The entries take no more than this, unless there is only one.
const MAX_BYTES: usize = 8 << 10;

#[derive(Clone)]
pub struct Leaf {
    /// Where these entries are on disk. Every change forgets it.
    home: Home,
    len: usize,
    /// What the entries take of `heap`. The rest is left by those that have gone.
    live_bytes: usize,
    heap: Vec<u8>,
    starts: [u16; MAX_LEN],
    orders: [u64; MAX_LEN],
}

impl Default for Leaf {
    fn default() -> Self {
        Self {
            home: Home::default(),
            len: 0,
            live_bytes: 0,
            heap: Vec::new(),
            starts: [0; MAX_LEN],
            orders: [0; MAX_LEN],
        }
    }
}

impl Leaf {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn live_bytes(&self) -> usize {
        self.live_bytes
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    #[inline]
    pub fn entry(&self, index: usize) -> Entry<'_> {
        Entry::take(&mut &self.heap[self.starts[index].into()..])
    }

    #[inline]
    pub fn key(&self, index: usize) -> Key<'_> {
        (self.orders[index], self.entry(index).name)
    }

    #[inline]
    fn place(&self, index: usize) -> Range<usize> {
        let start = usize::from(self.starts[index]);
        start..start + self.entry(index).packed_bytes()
    }

    #[inline]
    pub fn bytes_of(&self, indices: Range<usize>) -> usize {
        indices.map(|index| self.place(index).len()).sum()
    }

    #[inline]
    pub fn order(&self, index: usize) -> u64 {
        self.orders[index]
    }

    /// Whether the key comes after all of its own, as those do that are added in order.
    #[inline]
    pub fn is_below(&self, key: Key) -> bool {
        let is_below = |last| self.orders[last] <= key.0 && self.key(last) < key;
        self.len.checked_sub(1).is_none_or(is_below)
    }

    /// The index of the key, or else where it would go.
    #[inline]
    pub fn search(&self, (order, name): Key) -> Result<usize, usize> {
        let orders = &self.orders[..self.len];
        let end = orders.partition_point(|&it| it <= order);
        if end == 0 || orders[end - 1] < order {
            return Err(end);
        }
        let name_at = |&start: &u16| Entry::take(&mut &self.heap[start.into()..]).name;
        // Most orders are unique, and names that share one tend to rise.
        match name_at(&self.starts[end - 1]).cmp(name) {
            Ordering::Less => return Err(end),
            Ordering::Equal => return Ok(end - 1),
            Ordering::Greater => {}
        }
        let first = orders[..end].partition_point(|&it| it < order);
        let found = self.starts[first..end - 1].binary_search_by_key(&name, name_at);
        found.map(|tie| first + tie).map_err(|tie| first + tie)
    }

    /// Whether the entry fits at what [`Self::search`] gave for it.
    #[inline]
    pub fn admits(&self, found: Result<usize, usize>, entry: Entry) -> bool {
        let (others, other_bytes) = match found {
            Ok(index) => (self.len - 1, self.live_bytes - self.place(index).len()),
            Err(_) => (self.len, self.live_bytes),
        };
        others == 0 || (others < MAX_LEN && other_bytes + entry.packed_bytes() <= MAX_BYTES)
    }

    /// Where to split a leaf that does not admit the entry. At either end, the new leaf is empty.
    pub fn split_point(&self, found: Result<usize, usize>, entry: Entry, is_last: bool) -> usize {
        let is_long = entry.packed_bytes() > MAX_BYTES / 2 || self.len == 1;
        match found {
            // What is added in order leaves full leaves behind.
            Err(index) if is_long || (is_last && index == self.len) => index,
            Ok(index) if is_long => index.max(1),
            _ => self.len / 2,
        }
    }

    #[inline]
    pub fn insert(&mut self, index: usize, order: u64, entry: Entry) {
        let size = entry.packed_bytes();
        if self.heap.len() + size > self.heap.capacity() {
            self.grow(size);
        }
        let start = self.heap.len();
        self.heap.resize(start + size, 0);
        entry.pack(&mut self.heap[start..]);
        self.orders.copy_within(index..self.len, index + 1);
        self.starts.copy_within(index..self.len, index + 1);
        self.orders[index] = order;
        self.starts[index] = u16::try_from(start).expect("a leaf of several entries is short");
        (self.len, self.live_bytes) = (self.len + 1, self.live_bytes + size);
        self.home = Home::default();
    }

    #[inline]
    pub fn replace(&mut self, index: usize, entry: Entry) {
        let place = self.place(index);
        if place.len() == entry.packed_bytes() {
            entry.pack(&mut self.heap[place]);
            self.home = Home::default();
        } else {
            let order = self.orders[index];
            self.remove(index..index + 1);
            self.insert(index, order, entry);
        }
    }

    #[inline]
    pub fn remove(&mut self, indices: Range<usize>) {
        self.live_bytes -= self.bytes_of(indices.clone());
        (self.orders).copy_within(indices.end..self.len, indices.start);
        (self.starts).copy_within(indices.end..self.len, indices.start);
        self.len -= indices.len();
        if self.len == 0 {
            self.heap = Vec::new();
        }
        self.home = Home::default();
    }

    /// Drops the dead bytes, and makes room for `size` more and then some.
    #[inline(never)]
    fn grow(&mut self, size: usize) {
        let needed = self.live_bytes + size;
        let capacity = if needed > MAX_BYTES {
            needed
        } else {
            needed + needed / 4 + 64
        };
        if self.live_bytes == self.heap.len() {
            return self.heap.reserve_exact(capacity - self.live_bytes);
        }
        let mut heap = Vec::with_capacity(capacity);
        for index in 0..self.len {
            let (start, place) = (heap.len(), self.place(index));
            heap.extend_from_slice(&self.heap[place]);
            self.starts[index] = start as u16;
        }
        self.heap = heap;
    }

    /// Keeps the entries before `index`, and returns the others.
    pub fn split_off(&mut self, index: usize) -> Self {
        if index == 0 {
            return std::mem::take(self);
        }
        let (mut left, mut right) = (Self::default(), Self::default());
        left.extend(self, 0..index);
        right.extend(self, index..self.len);
        *self = left;
        right
    }

    /// Adds entries that come after all of its own.
    pub fn extend(&mut self, from: &Self, indices: Range<usize>) {
        let added_bytes = from.bytes_of(indices.clone());
        self.grow(added_bytes);
        for index in indices {
            let start = u16::try_from(self.heap.len()).expect("a leaf of several entries is short");
            (self.orders[self.len], self.starts[self.len]) = (from.orders[index], start);
            self.heap.extend_from_slice(&from.heap[from.place(index)]);
            self.len += 1;
        }
        self.live_bytes += added_bytes;
        self.home = Home::default();
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.len < MAX_LEN / 4 && self.live_bytes < MAX_BYTES / 4
    }

    /// Whether the two make a leaf that is not about to split again.
    pub fn can_join(&self, other: &Self) -> bool {
        self.len + other.len <= MAX_LEN * 3 / 4
            && self.live_bytes + other.live_bytes <= MAX_BYTES * 3 / 4
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        (0..self.len).map(|index| self.entry(index))
    }

    /// Enough to tell almost any two leaves apart.
    pub fn outline(&self) -> (Option<Place>, &[u64]) {
        (self.home.get(), &self.orders[..self.len])
    }

    pub fn equals(&self, other: &Self) -> bool {
        self.outline() == other.outline()
            && (0..self.len).all(|it| self.heap[self.place(it)] == other.heap[other.place(it)])
    }

    /// The stored form: the packed entries in order.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.live_bytes);
        (0..self.len).for_each(|index| bytes.extend_from_slice(&self.heap[self.place(index)]));
        bytes
    }

    pub fn restore(bytes: &[u8], order_of: OrderOf) -> Result<Self, Malformed> {
        let (mut leaf, mut input) = (Self::default(), Input(bytes));
        leaf.heap.reserve_exact(bytes.len());
        loop {
            let entry = Entry::read(&mut input)?;
            let order = order_of(entry).ok_or(Malformed("a member is malformed"))?;
            require(
                leaf.admits(Err(leaf.len), entry),
                "a leaf of members is too long",
            )?;
            let rises = leaf.len == 0 || leaf.key(leaf.len - 1) < (order, entry.name);
            require(rises, "members are out of order")?;
            leaf.insert(leaf.len, order, entry);
            if input.is_empty() {
                return Ok(leaf);
            }
        }
    }
}
