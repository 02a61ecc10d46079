//! Which blocks a start leaves on disk.

use super::catalog::Catalog;
use crate::disk::bulk::Place;
use crate::disk::manifest::Manifest;
use crate::disk::unread::Unread;

/// A start fills this part of the memory that is left with saved blocks.
const SHARE_OF_MEMORY: u64 = 4;
/// Small keys take about this many times their size on disk.
const EXPANSION: u64 = 3;

pub struct Start {
    pub catalog: Catalog,
    /// Takes the blocks that are to be in memory, if those may be read later.
    pub unread: Option<Unread>,
    /// The segment and the offset from which blocks are taken into memory.
    warm_from: (u32, u64),
}

impl Start {
    /// Takes in what was written last, or everything if the limit is 0 or has room for it.
    /// `other_bytes` is the length of the snapshots and logs, whose contents cannot stay on disk.
    pub fn within(limit_bytes: u64, other_bytes: u64, manifest: &Manifest) -> Self {
        let room_bytes = limit_bytes.saturating_sub(other_bytes.saturating_mul(EXPANSION));
        let segments = manifest.segments.iter();
        let live_bytes =
            segments.fold(0u64, |sum, (_, it)| sum.saturating_add(it.distinct_bytes()));
        if limit_bytes == 0 || live_bytes <= room_bytes / 2 {
            let (catalog, warm_from) = (Catalog::recovered(manifest), (0, 0));
            return Self {
                catalog,
                unread: None,
                warm_from,
            };
        }
        Self::with_room(room_bytes / SHARE_OF_MEMORY, manifest)
    }

    pub fn with_room(mut room_bytes: u64, manifest: &Manifest) -> Self {
        let mut warm_from = (0, 0);
        for (&number, used) in manifest.segments.iter().rev() {
            if used.distinct_bytes() > room_bytes {
                warm_from = (number, used.len.saturating_sub(room_bytes));
                break;
            }
            room_bytes -= used.distinct_bytes();
        }
        let catalog = Catalog::recovered(manifest);
        Self {
            catalog,
            unread: None,
            warm_from,
        }
    }

    pub fn leaves_on_disk(&self, place: Place) -> bool {
        (place.segment, place.offset.into()) < self.warm_from
    }
}
