//! Verifying a folder, and saving what is sound in it.

use std::sync::{Arc, Mutex};

use super::files::Files;
use super::load::load;
use super::problem::{Damage, StorageError, Verdicts};
use super::sectors::Patched;
use super::{manifest, rewrite};
use crate::disk::cold::Start;
use crate::disk::frame::FolderId;
use crate::disk::manifest::{Manifest, SegmentUse};
use crate::disk::{FileName, Folder};
use crate::driver::Time;
use crate::keyspace::Shard;
use crate::storage::checkpoint::Plan;

/// What a folder holds, and what is wrong with it.
pub struct Findings {
    /// A server starts only if there is none.
    pub damage: Vec<Damage>,
    /// The unacknowledged or unsynced tails that a start would cut off.
    pub cuts: Vec<String>,
    shards: Vec<Shard>,
    /// Beyond the places that their blobs remember.
    next_segment: u32,
}

impl Findings {
    /// Reads everything that a start would, goes on past damage, and changes nothing.
    pub fn of(folder: &dyn Folder) -> Result<Self, StorageError> {
        let patched = Patched::new(folder);
        let files = Files::list(&patched, Verdicts::Salvage(Mutex::default()))?;
        let manifest = manifest::read(&files)?.unwrap_or(Manifest::empty(FolderId(0)));
        let loaded = load(&files, &manifest, &all_on_disk(&files, &manifest))?;
        let next_segment = first_of_unused_segments(&files);
        let mut damage = files.verdicts.into_damage();
        damage.extend(patched.damage());
        damage.sort_by_key(|damage| (damage.file, damage.offset));
        Ok(Self {
            damage,
            cuts: loaded
                .scans
                .iter()
                .filter_map(super::describe_cut)
                .collect(),
            shards: loaded.shards,
            next_segment,
        })
    }

    /// How many keys could be read.
    pub fn key_count(&self) -> usize {
        let keys = |shard: &Shard| shard.databases().map(|(_, it)| it.len()).sum::<usize>();
        self.shards.iter().map(keys).sum()
    }

    /// Whether the keys are only a part of the dump of a Redis that the server follows.
    pub fn is_partly_loaded(&self) -> bool {
        self.shards.iter().any(Shard::is_partly_loaded)
    }

    pub(crate) fn into_shards(self) -> Vec<Shard> {
        self.shards
    }

    /// Writes all that could be read from the `original` folder to an empty one. `seed` must be random.
    pub fn salvage(
        self,
        original: &dyn Folder,
        empty: &dyn Folder,
        now: Time,
        seed: u64,
    ) -> Result<(), StorageError> {
        let manifest = Manifest::empty(FolderId(seed));
        let plan = Arc::new(Plan::new(&manifest, 1, self.next_segment, &[]));
        // The slot table may have been lost with the manifest.
        let mut shards = match self.shards.len() {
            0 => self.shards,
            shard_count => rewrite::reshard(self.shards, shard_count),
        };
        rewrite::rewrite((original, empty), &plan, &mut shards, now.unix_ms(), None).map(drop)
    }
}

/// The start of the first long run of numbers that no segment has. A stray file may have any number.
fn first_of_unused_segments(files: &Files) -> u32 {
    const RUN: u32 = 1 << 24;
    files.lens.keys().fold(1, |next, &file| match file {
        FileName::Segment(number) if number.saturating_sub(next) < RUN => number.saturating_add(1),
        _ => next,
    })
}

/// Keeps no block in memory. It goes by the files, since the manifest may be a guess.
fn all_on_disk(files: &Files, manifest: &Manifest) -> Start {
    let mut listed = manifest.clone();
    for (&file, &len) in &files.lens {
        if let FileName::Segment(number) = file {
            listed
                .segments
                .insert(number, SegmentUse { len, live: len });
        }
    }
    Start::with_room(0, &listed)
}
