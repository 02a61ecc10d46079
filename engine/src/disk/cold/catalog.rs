//! The segments that the latest checkpoint has committed, and how old each part of them is.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::blob::Move;
use super::tier::Figures;
use crate::disk::FileName;
use crate::disk::bulk::Place;
use crate::disk::frame::Salt;
use crate::disk::manifest::Manifest;

/// A segment remembers this many of the checkpoints that added to it.
const MAX_LAYERS: usize = 64;

/// When a blob was written. The lower, the colder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age(pub(super) u64);

impl Age {
    pub const ANY: Self = Self(u64::MAX);
}

/// A segment's file is not removed while anything holds this.
#[derive(Debug)]
pub struct Segment {
    pub number: u32,
    pub(super) salt: Salt,
    pub(super) figures: Arc<Figures>,
    pub(super) has_failed: AtomicBool,
}

impl Segment {
    pub fn file(&self) -> FileName {
        FileName::Segment(self.number)
    }
}

#[derive(Clone)]
struct Listing {
    segment: Arc<Segment>,
    /// Where each checkpoint's blobs end.
    layers: Vec<(u64, Age)>,
}

#[derive(Default)]
pub struct Catalog {
    pub generation: u64,
    pub(super) figures: Arc<Figures>,
    listings: BTreeMap<u32, Listing>,
}

impl Catalog {
    /// At a start, only their numbers tell the age of segments.
    pub fn recovered(manifest: &Manifest) -> Self {
        Self::default().list(manifest, |number| Age(number.into()))
    }

    /// The catalog once `manifest` is committed, and with it the `moves`.
    pub fn followed_by(&self, manifest: &Manifest, moves: impl Iterator<Item = Move>) -> Self {
        let next = self.list(manifest, |_| Age(manifest.generation << 32));
        moves.for_each(|moved| moved.settle(&next));
        next
    }

    fn list(&self, manifest: &Manifest, age_of: impl Fn(u32) -> Age) -> Self {
        let mut listings = BTreeMap::new();
        for (&number, used) in &manifest.segments {
            let known = self.listings.get(&number).cloned();
            let Listing {
                segment,
                mut layers,
            } = known.unwrap_or_else(|| Listing {
                segment: Arc::new(Segment {
                    number,
                    salt: Salt::new(manifest.id, FileName::Segment(number)),
                    figures: self.figures.clone(),
                    has_failed: AtomicBool::new(false),
                }),
                layers: Vec::new(),
            });
            if layers.last().is_none_or(|&(end, _)| end < used.len) {
                layers.push((used.len, age_of(number)));
                layers.drain(..layers.len().saturating_sub(MAX_LAYERS));
            }
            listings.insert(number, Listing { segment, layers });
        }
        Self {
            generation: manifest.generation,
            figures: self.figures.clone(),
            listings,
        }
    }

    pub fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        self.listings.values().map(|listing| &listing.segment)
    }

    /// The segments from which a read has failed.
    pub fn failed_segments(&self) -> impl Iterator<Item = u32> {
        self.segments()
            .filter(|segment| segment.has_failed.load(Ordering::Relaxed))
            .map(|segment| segment.number)
    }

    /// `None` for a place that no checkpoint has committed, or that has been given up.
    pub fn find(&self, place: Place) -> Option<(&Arc<Segment>, Age)> {
        let Listing { segment, layers } = self.listings.get(&place.segment)?;
        let layer = layers.partition_point(|&(end, _)| end <= place.offset.into());
        Some((segment, layers.get(layer)?.1))
    }
}
