//! Finding and deleting entries within one block.

use super::codec::Entry;
use super::outline::{Outline, Position};
use super::packed;
use crate::disk::blob::Blob;
use crate::disk::cold::ColdBlob;
use crate::disk::unread::UnreadBlob;
use crate::tree::Weight;
use crate::value::stream::id::StreamId;

/// A closed block. Its bytes never change, and at least one of its entries is live.
#[derive(Clone, Debug)]
pub struct SealedBlock {
    pub outline: Outline,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub enum Body {
    Warm(Blob),
    /// Counts as warm. The first look at its bytes may have to wait for the disk.
    Late(UnreadBlob),
    /// On disk alone.
    Cold(ColdBlob),
}

impl Body {
    /// The bytes, or for a cold block their skeleton.
    #[inline]
    pub fn scannable(&self) -> &[u8] {
        match self {
            Self::Warm(blob) => blob,
            Self::Late(unread) => unread.blob(),
            Self::Cold(blob) => blob.summary(),
        }
    }

    pub fn warm(&self) -> Option<&Blob> {
        match self {
            Self::Warm(blob) => Some(blob),
            Self::Late(unread) => Some(unread.blob()),
            Self::Cold(_) => None,
        }
    }

    #[inline]
    pub fn cold(&self) -> Option<&ColdBlob> {
        match self {
            Self::Warm(_) | Self::Late(_) => None,
            Self::Cold(blob) => Some(blob),
        }
    }
}

impl SealedBlock {
    pub fn new(outline: Outline, bytes: Blob) -> Self {
        let body = Body::Warm(bytes);
        Self { outline, body }
    }

    #[inline]
    pub(super) fn view(&self) -> View<'_> {
        View {
            outline: &self.outline,
            bytes: self.body.scannable(),
            newest: None,
            cold: self.body.cold(),
        }
    }

    /// An offset in a skeleton means nothing in the block's own bytes, so none is kept.
    pub(super) fn change(&mut self, change: impl FnOnce(&mut Outline, &[u8])) {
        change(&mut self.outline, self.body.scannable());
        if self.body.cold().is_some() {
            self.outline.forget_start();
        }
    }
}

/// What the tree sums over sealed blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub live: u64,
    /// In memory.
    pub bytes: usize,
    /// The packed entries, by where they are.
    pub warm_bytes: u64,
    pub cold_bytes: u64,
}

impl Load {
    pub fn packed_bytes(&self) -> u64 {
        self.warm_bytes + self.cold_bytes
    }
}

impl Weight<SealedBlock> for Load {
    #[inline]
    fn of(block: &SealedBlock) -> Self {
        let (bytes, warm_bytes, cold_bytes) = match &block.body {
            Body::Warm(blob) => (Blob::OVERHEAD_BYTES + blob.len(), blob.len() as u64, 0),
            Body::Late(unread) => {
                let (len, overhead) = (
                    unread.place().len,
                    Blob::OVERHEAD_BYTES + UnreadBlob::OVERHEAD_BYTES,
                );
                (overhead + len as usize, len, 0)
            }
            Body::Cold(blob) => (blob.memory_bytes(), 0, blob.stored_bytes()),
        };
        Self {
            live: block.outline.live(),
            bytes: bytes + block.outline.memory_bytes(),
            warm_bytes,
            cold_bytes,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            live: self.live + other.live,
            bytes: self.bytes + other.bytes,
            warm_bytes: self.warm_bytes + other.warm_bytes,
            cold_bytes: self.cold_bytes + other.cold_bytes,
        }
    }

    fn minus(self, other: Self) -> Self {
        Self {
            live: self.live - other.live,
            bytes: self.bytes - other.bytes,
            warm_bytes: self.warm_bytes - other.warm_bytes,
            cold_bytes: self.cold_bytes - other.cold_bytes,
        }
    }
}

/// A sealed block or the tail, for reading.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub outline: &'a Outline,
    pub bytes: &'a [u8],
    /// Before the last entry, where that is known: readers that keep up want only that one.
    pub newest: Option<&'a Position>,
    /// If there is one, `bytes` is a skeleton.
    pub cold: Option<&'a ColdBlob>,
}

impl<'a> View<'a> {
    /// The live entries.
    pub fn scan(self) -> Scan<'a> {
        Scan {
            outline: self.outline,
            bytes: self.bytes,
            at: self.outline.start(),
        }
    }

    /// The live entries from `id` on.
    pub fn scan_from(self, id: StreamId) -> Scan<'a> {
        let mut scan = self.scan();
        if id > self.outline.first() {
            if let Some(newest) = self.newest.filter(|newest| newest.previous < id) {
                scan.at = *newest;
            }
            if packed::is_packed(self.bytes) {
                packed::skip_rows(self.bytes, self.outline.count(), &mut scan.at, id);
            }
            scan.seek(id);
        }
        scan
    }

    /// The number of live entries from `first` to `last`.
    pub fn count(self, first: StreamId, last: StreamId) -> u64 {
        if first <= self.outline.first() && last >= self.outline.last() {
            return self.outline.live();
        }
        let scan = self.scan_from(first);
        if last >= self.outline.last() && self.outline.live() == u64::from(self.outline.count()) {
            return (self.outline.count() - scan.at.index).into();
        }
        scan.take_while(|entry| entry.id <= last).count() as u64
    }

    /// The place before the live entry `id`.
    pub fn find(self, id: StreamId) -> Option<Position> {
        let mut scan = self.scan_from(id);
        (scan.seek(id)?.id == id).then_some(scan.at)
    }
}

/// A walk over a block's live entries. Malformed bytes end it.
#[derive(Clone)]
pub struct Scan<'a> {
    pub outline: &'a Outline,
    pub bytes: &'a [u8],
    pub at: Position,
}

impl Scan<'_> {
    /// The next entry, deleted or not.
    #[inline(always)]
    pub fn peek(&self) -> Option<Entry> {
        if self.at.index >= self.outline.count() {
            return None;
        }
        let (offset, previous) = (self.at.offset as usize, self.at.previous);
        match packed::is_packed(self.bytes) {
            true => packed::read_row(self.bytes, offset, previous),
            false => Entry::read(self.bytes, offset, previous),
        }
    }

    /// Only a block's last entry can end past 32 bits, and no offset is used after it.
    #[inline(always)]
    pub fn pass(&mut self, entry: &Entry) {
        self.at = Position {
            previous: entry.id,
            index: self.at.index + 1,
            offset: entry.end as u32,
        };
    }

    /// Stops before the first live entry at or above `id`, and returns it.
    #[inline]
    pub fn seek(&mut self, id: StreamId) -> Option<Entry> {
        loop {
            let entry = self.peek()?;
            if entry.id.to_u128() >= id.to_u128() && !self.outline.is_deleted(self.at.index) {
                return Some(entry);
            }
            self.pass(&entry);
        }
    }
}

impl Iterator for Scan<'_> {
    type Item = Entry;

    #[inline(always)]
    fn next(&mut self) -> Option<Entry> {
        loop {
            let entry = self.peek()?;
            let deleted = self.outline.is_deleted(self.at.index);
            self.pass(&entry);
            if !deleted {
                return Some(entry);
            }
        }
    }
}

/// Deletes the live entry `id`, which is at `at` and is not the block's only one.
pub fn delete(outline: &mut Outline, bytes: &[u8], at: Position, id: StreamId) {
    outline.mark(at.index);
    let mut scan = Scan {
        outline,
        bytes,
        at: outline.start(),
    };
    if id == outline.first() {
        if let Some(first) = scan.seek(id) {
            outline.set_first(scan.at, first.id);
        }
    } else if id == outline.last()
        && let Some(last) = scan.last()
    {
        outline.set_last(last.id);
    }
}

/// Deletes the entries up to `through`, which is below the block's last live ID.
pub fn trim_through(outline: &mut Outline, bytes: &[u8], through: StreamId) {
    let mut at = outline.start();
    loop {
        let mut scan = Scan { outline, bytes, at };
        let Some(entry) = scan.peek() else {
            return;
        };
        let (place, live) = (at, !outline.is_deleted(at.index));
        if live && entry.id > through {
            return outline.set_first(place, entry.id);
        }
        scan.pass(&entry);
        at = scan.at;
        if live {
            outline.mark(place.index);
        }
    }
}
