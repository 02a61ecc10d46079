//! Writing the blocks of streams ahead of a folder's first checkpoint, so that they can leave memory.

use std::sync::Arc;

use super::plan::Plan;
use super::segments::Segments;
use crate::disk::cold::{Age, Catalog};
use crate::disk::manifest::Manifest;
use crate::disk::{DiskError, Folder};
use crate::value::stream::entries::Entries;

const WRITE_BYTES: usize = 512 << 10;

/// Nothing may read a block that it has taken until [`Self::finish`].
pub struct Spill {
    /// That of the blank folder, with the segments so far. Their lengths are not known yet.
    manifest: Manifest,
    catalog: Catalog,
    segments: Segments,
}

impl Spill {
    pub fn new(blank: Manifest) -> Self {
        let mut segments = Segments::new(Arc::new(Plan::first(&blank)), None);
        segments.write_bytes = WRITE_BYTES;
        Self {
            manifest: blank,
            catalog: Catalog::default(),
            segments,
        }
    }

    /// Moves all the sealed blocks to the disk.
    pub fn take(&mut self, entries: &mut Entries, folder: &dyn Folder) -> Result<(), DiskError> {
        while let Some(place) = entries.store_first_warm(&mut self.segments) {
            if self.catalog.find(place).is_none() {
                self.manifest.segments.entry(place.segment).or_default().len = u64::MAX;
                self.catalog = Catalog::recovered(&self.manifest);
            }
            entries.cool(&self.catalog, Age::ANY, &mut 1);
        }
        self.segments.ops.run(folder)
    }

    /// Syncs the blocks, and returns the plan of the checkpoint that keeps them.
    pub fn finish(mut self, folder: &dyn Folder) -> Result<Plan, DiskError> {
        self.segments.close();
        self.segments.ops.run(folder)?;
        self.manifest.segments = self.segments.used;
        Ok(Plan::first(&self.manifest))
    }
}
