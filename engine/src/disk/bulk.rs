//! Immutable blobs of a value, which go to a segment file once and are named by place after that.

use std::sync::atomic::{AtomicU64, Ordering};

use super::FileName;
use super::blob::Blob;
use super::cold::{Catalog, ColdBlob};
use super::frame::Salt;
use super::unread::UnreadBlob;
use super::wire::{Input, Malformed, put_number};

/// In a segment, a checksum of this length comes before each blob.
pub const CHECKSUM_LEN: u64 = 4;

/// The blob in `stored`, which was read from `offset` of a segment, or what is wrong with it.
pub fn checked_blob(
    stored: &[u8],
    (file, salt): (FileName, Salt),
    offset: u64,
) -> Result<Blob, String> {
    let (checksum, bytes) = stored.split_at(CHECKSUM_LEN as usize);
    if salt.checksum(offset, bytes) != checksum {
        return Err(format!(
            "{file} is damaged at offset {offset}: a block of {} bytes is not intact",
            bytes.len()
        ));
    }
    Ok(bytes.into())
}

/// Where a blob lies on disk. Segments are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub segment: u32,
    pub offset: u32,
    pub len: u64,
}

impl Place {
    /// The offset after the blob.
    pub fn end(self) -> u64 {
        (u64::from(self.offset) + CHECKSUM_LEN).saturating_add(self.len)
    }

    pub fn write(self, out: &mut Vec<u8>) {
        put_number(out, self.segment.into());
        put_number(out, self.offset.into());
        put_number(out, self.len);
    }

    pub fn read(input: &mut Input) -> Result<Self, Malformed> {
        Ok(Self {
            segment: input.narrow()?,
            offset: input.narrow()?,
            len: input.number()?,
        })
    }
}

/// A blob's memory of its place. It sits behind the blob's `Arc`, so every snapshot shares it.
#[derive(Debug, Default)]
pub struct Home {
    /// The segment and the offset, or zero.
    at: AtomicU64,
    len: AtomicU64,
}

impl Home {
    pub fn get(&self) -> Option<Place> {
        let at = self.at.load(Ordering::Acquire);
        (at != 0).then(|| Place {
            segment: (at >> 32) as u32,
            offset: at as u32,
            len: self.len.load(Ordering::Relaxed),
        })
    }

    pub fn set(&self, place: Place) {
        self.len.store(place.len, Ordering::Relaxed);
        self.at.store(pack(Some(place)), Ordering::Release);
    }

    /// Sets the place if it is still `old`. Of two cores that would store one blob, one succeeds.
    pub fn claim(&self, old: Option<Place>, new: Place) -> bool {
        self.len.store(new.len, Ordering::Relaxed);
        let (old, new) = (pack(old), pack(Some(new)));
        let outcome = (self.at).compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire);
        outcome.is_ok()
    }
}

fn pack(place: Option<Place>) -> u64 {
    place.map_or(0, |it| u64::from(it.segment) << 32 | u64::from(it.offset))
}

/// A blob is copied in order to be changed, so the copy has no place.
impl Clone for Home {
    fn clone(&self) -> Self {
        Self::default()
    }
}

pub trait Sink {
    /// The place of a blob that need not be written again.
    fn keep(&mut self, home: &Home) -> Option<Place>;

    /// Writes a blob, and notes its place in `home`.
    fn store(&mut self, home: &Home, bytes: &[u8]) -> Place;

    /// The core is about to wait for the disk.
    fn count_blocking_read(&mut self) {}

    /// The place of a blob that is on disk alone. `None` while it is read in order to be moved.
    /// `following` are the blobs that come next.
    fn place_cold(
        &mut self,
        blob: &ColdBlob,
        _following: &mut dyn Iterator<Item = &ColdBlob>,
    ) -> Option<Place> {
        Some(blob.place())
    }
}

pub trait Source {
    /// The bytes of a blob, which have passed their checksum. `None` if a repair gives them up:
    /// the value then goes on without them.
    fn load(&mut self, place: Place) -> Result<Option<&[u8]>, Malformed>;

    /// A stand-in for a block that need not be loaded yet.
    fn defer(&mut self, _: Place) -> Option<UnreadBlob> {
        None
    }

    /// The blob to keep for one that was just loaded. Copies of a value get the same one.
    fn share(&self, _: Place, blob: Blob) -> Blob {
        blob
    }

    /// The catalog, if the block at this place is not to stay in memory.
    fn cools(&self, _: Place) -> Option<&Catalog> {
        None
    }

    /// Whether each block is to be decoded. A start trusts its checksum.
    fn verifies(&self) -> bool {
        false
    }
}
