//! A blob whose bytes are in a segment alone.

use std::borrow::Cow;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard};

use super::catalog::{Catalog, Segment};
use crate::disk::bulk::Place;

#[derive(Clone, Debug)]
pub(super) struct Spot {
    pub segment: Arc<Segment>,
    pub offset: u32,
}

#[derive(Debug)]
struct Shared {
    spot: Mutex<Spot>,
    len: u64,
    summary: Cow<'static, [u8]>,
}

impl Shared {
    fn spot(&self) -> MutexGuard<'_, Spot> {
        self.spot.lock().expect("a panic stops the process")
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let figures = &self.spot().segment.figures;
        figures.blocks.fetch_sub(1, Ordering::Relaxed);
        figures.bytes.fetch_sub(self.len, Ordering::Relaxed);
    }
}

/// It keeps its segment on disk. Clones share its place, so snapshots follow a compaction.
#[derive(Clone, Debug)]
pub struct ColdBlob(Arc<Shared>);

impl ColdBlob {
    /// `summary` is what its owner keeps of it in memory.
    pub fn new(segment: Arc<Segment>, place: Place, summary: Cow<'static, [u8]>) -> Self {
        let (figures, offset) = (&segment.figures, place.offset);
        figures.blocks.fetch_add(1, Ordering::Relaxed);
        figures.bytes.fetch_add(place.len, Ordering::Relaxed);
        Self(Arc::new(Shared {
            spot: Mutex::new(Spot { segment, offset }),
            len: place.len,
            summary,
        }))
    }

    pub fn stored_bytes(&self) -> u64 {
        self.0.len
    }

    pub fn summary(&self) -> &[u8] {
        &self.0.summary
    }

    pub fn memory_bytes(&self) -> usize {
        let summary_bytes = match &self.0.summary {
            Cow::Borrowed(_) => 0,
            Cow::Owned(bytes) => bytes.capacity(),
        };
        2 * size_of::<usize>() + size_of::<Shared>() + summary_bytes
    }

    pub fn place(&self) -> Place {
        let spot = self.0.spot();
        Place {
            segment: spot.segment.number,
            offset: spot.offset,
            len: self.0.len,
        }
    }

    pub(super) fn spot(&self) -> Spot {
        self.0.spot().clone()
    }
}

/// A checkpoint has copied a blob to another place, which counts once that is committed.
#[derive(Clone, Debug)]
pub struct Move(pub ColdBlob, pub Place);

impl Move {
    /// `catalog` is that checkpoint's.
    pub fn settle(self, catalog: &Catalog) {
        let Self(blob, place) = self;
        let (segment, _) = catalog.find(place).expect("the copy is committed");
        *blob.0.spot() = Spot {
            segment: segment.clone(),
            offset: place.offset,
        };
    }
}
