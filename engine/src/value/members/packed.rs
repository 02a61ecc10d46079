//! Entries side by side in one allocation.

use std::ops::Range;

use smallvec::SmallVec;

use super::Entry;
use crate::base::SlimBytes;
use crate::disk::wire::{Input, Malformed};
use crate::value::codec::require;

/// The bytes in use (3), the encoding (1) and the number of entries (2).
const HEADER_BYTES: usize = 6;

/// What `OBJECT ENCODING` reports. It never goes back to an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// A set of integers, in ascending order.
    Integers = 1,
    Listpack = 0,
    /// Beyond the limits of the settings. A few entries stay packed even so.
    Large = 2,
}

impl Encoding {
    pub(super) fn from_byte(byte: u8) -> Option<Self> {
        [Self::Listpack, Self::Integers, Self::Large]
            .get(usize::from(byte))
            .copied()
    }

    /// The most entries and bytes that stay packed, whatever the settings say.
    fn capacity(self) -> (usize, usize) {
        match self {
            Self::Integers | Self::Listpack => (u16::MAX.into(), 1 << 20),
            Self::Large => (32, 8 << 10),
        }
    }
}

/// A header, the entries, and spare room. Or nothing at all.
#[derive(Clone, Default)]
pub struct Packed(SlimBytes);

/// The sizes that the allocator hands out anyway: steps of 16, and then four to each doubling.
#[inline]
fn size_class(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(16))
}

impl Packed {
    #[inline]
    fn header(&self) -> [u8; HEADER_BYTES] {
        self.0.first_chunk().copied().unwrap_or_default()
    }

    #[inline]
    pub fn len(&self) -> usize {
        let [.., low, high] = self.header();
        u16::from_le_bytes([low, high]).into()
    }

    #[inline]
    pub fn encoding(&self) -> Encoding {
        Encoding::from_byte(self.header()[3]).expect("the header is sound")
    }

    pub fn set_encoding(&mut self, encoding: Encoding) {
        if self.0.is_empty() {
            self.resize(size_class(HEADER_BYTES));
        }
        self.0[3] = encoding as u8;
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        let [a, b, c, ..] = self.header();
        let used = u32::from_le_bytes([a, b, c, 0]) as usize;
        self.0
            .get(HEADER_BYTES..HEADER_BYTES + used)
            .unwrap_or_default()
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.len()
    }

    /// Whether it may stay packed with so many more entries and bytes.
    #[inline]
    pub(super) fn has_room(&self, more_entries: usize, more_bytes: usize) -> bool {
        let (entries, bytes) = self.encoding().capacity();
        self.len() + more_entries <= entries && self.bytes().len() + more_bytes <= bytes
    }

    #[inline]
    pub fn entries(&self) -> Entries<'_> {
        Entries(self.bytes())
    }

    /// The first entry that is wanted, and where it lies.
    #[inline]
    pub fn position(
        &self,
        mut is_wanted: impl FnMut(Entry) -> bool,
    ) -> Option<(Range<usize>, Entry<'_>)> {
        let (mut rest, end) = (self.bytes(), self.bytes().len());
        while !rest.is_empty() {
            let start = end - rest.len();
            let entry = Entry::take(&mut rest);
            if is_wanted(entry) {
                return Some((start..end - rest.len(), entry));
            }
        }
        None
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<(Range<usize>, Entry<'_>)> {
        // Names of one length mostly differ at the end, which spares the call that compares them.
        let (len, last) = (name.len(), name.last());
        self.position(|it| it.name.len() == len && it.name.last() == last && it.name == name)
    }

    /// Adds an entry before the first that `follows` it.
    #[inline]
    pub fn insert(&mut self, entry: Entry, follows: impl FnMut(Entry) -> bool) {
        let at = self
            .position(follows)
            .map_or(self.bytes().len(), |(place, _)| place.start);
        self.replace(at..at, entry);
    }

    /// `place` is that of an entry, or is empty and lies between two.
    #[inline]
    pub fn replace(&mut self, place: Range<usize>, entry: Entry) {
        let len = self.len() + usize::from(place.is_empty());
        entry.pack(self.splice(place, entry.packed_bytes(), len));
    }

    #[inline]
    pub fn remove(&mut self, place: Range<usize>) {
        self.splice(place, 0, self.len() - 1);
    }

    pub fn remove_ranks(&mut self, ranks: Range<usize>) {
        let (mut entries, end) = (self.entries(), self.bytes().len());
        let mut pass = |count| {
            entries.by_ref().take(count).for_each(drop);
            end - entries.0.len()
        };
        let place = pass(ranks.start)..pass(ranks.len());
        self.splice(place, 0, self.len() - ranks.len());
    }

    /// Makes `place` into `size` bytes, which are to be filled. There are `len` entries then.
    #[inline]
    fn splice(&mut self, place: Range<usize>, size: usize, len: usize) -> &mut [u8] {
        let old_end = HEADER_BYTES + self.bytes().len();
        let (start, new_end) = (HEADER_BYTES + place.start, old_end + size - place.len());
        if new_end > self.0.len() {
            self.resize(size_class(new_end));
        }
        if size != place.len() {
            self.0
                .copy_within(HEADER_BYTES + place.end..old_end, start + size);
            self.0[..3].copy_from_slice(&(new_end - HEADER_BYTES).to_le_bytes()[..3]);
            self.0[4..HEADER_BYTES].copy_from_slice(&(len as u16).to_le_bytes());
            if 2 * new_end + 16 < self.0.len() {
                self.resize(size_class(new_end));
            }
        }
        &mut self.0[start..start + size]
    }

    fn resize(&mut self, size: usize) {
        let mut bytes = Vec::from(std::mem::take(&mut self.0));
        bytes.reserve_exact(size.saturating_sub(bytes.len()));
        bytes.resize(size, 0);
        self.0 = bytes.into();
    }

    /// Takes back what [`Self::bytes`] gave.
    pub(super) fn restore(encoding: Encoding, bytes: &[u8]) -> Result<Self, Malformed> {
        let (most_entries, most_bytes) = Encoding::Listpack.capacity();
        require(bytes.len() <= most_bytes, "packed members are too long")?;
        let (mut input, mut names) = (Input(bytes), SmallVec::<[&[u8]; 32]>::new());
        while !input.is_empty() {
            names.push(Entry::read(&mut input)?.name);
        }
        require(names.len() <= most_entries, "packed members are too many")?;
        names.sort_unstable();
        require(names.is_sorted_by(|a, b| a < b), "a member comes twice")?;
        let mut packed = Self::default();
        packed
            .splice(0..0, bytes.len(), names.len())
            .copy_from_slice(bytes);
        packed.set_encoding(encoding);
        Ok(packed)
    }
}

pub struct Entries<'a>(&'a [u8]);

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        (!self.0.is_empty()).then(|| Entry::take(&mut self.0))
    }
}
