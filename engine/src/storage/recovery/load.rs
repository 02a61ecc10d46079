//! From files to shards, as the writer had them. Nothing here changes the folder.

use super::files::Files;
use super::log_scan::{LogScan, cut_unfinished};
use super::problem::StorageError;
use super::replay::{Parcels, Replay};
use super::shared::Shared;
use super::snapshot;
use crate::disk::cold::Start;
use crate::disk::manifest::Manifest;
use crate::disk::{FileName, Folder};
use crate::keyspace::Shard;
use crate::storage::checkpoint::Footprint;

/// A server counts generations and batches on from what it reads. No real folder gets this far.
const MAX_COUNTER: u64 = u64::MAX / 2;

pub struct Loaded {
    pub shards: Vec<Shard>,
    pub footprints: Vec<Footprint>,
    /// Empty in a group.
    pub scans: Vec<LogScan>,
}

/// Does something for each item, side by side. The first error counts.
pub fn for_each<T: Send, R: Send>(
    folder: &dyn Folder,
    items: impl Iterator<Item = T>,
    job: impl Fn(T) -> Result<R, StorageError> + Sync,
) -> Result<Vec<R>, StorageError> {
    let mut slots: Vec<_> = items.map(|item| (Some(item), None)).collect();
    let job = &job;
    let jobs = slots
        .iter_mut()
        .map(|(item, outcome)| -> Box<dyn FnOnce() + Send> {
            Box::new(move || *outcome = item.take().map(job))
        });
    folder.run_all(jobs.collect());
    let outcomes = slots
        .into_iter()
        .map(|(_, outcome)| outcome.expect("every job has run"));
    outcomes.collect()
}

pub fn load(files: &Files, manifest: &Manifest, start: &Start) -> Result<Loaded, StorageError> {
    check_numbers(files, manifest)?;
    for &number in manifest.segments.keys() {
        files.check_header(FileName::Segment(number), manifest.id)?;
    }
    let shared = Shared::default();
    let loaded = for_each(files.folder, manifest.shards(), |id| {
        let mut shard = Shard::new(id);
        let file = manifest.snapshot(id);
        let (saved, footprint) =
            snapshot::load(files, manifest.id, file, start, &shared, &mut shard)?;
        if saved > MAX_COUNTER {
            let what = "its last batch is higher than any log has given out";
            files.verdicts.report(file, 0, what)?;
        }
        let has_log = manifest.progress.is_none();
        let scan = has_log.then(|| LogScan::take(files, manifest, id, saved));
        Ok((shard, footprint, scan.transpose()?))
    })?;
    drop(shared);
    let (mut shards, footprints, scans): (Vec<_>, Vec<_>, Vec<_>) = loaded.into_iter().collect();
    let mut scans: Vec<_> = scans.into_iter().flatten().collect();
    cut_unfinished(&mut scans);

    let parcels = Parcels::default();
    let replay = |log_scan| Replay::new(files, manifest.id, log_scan, &parcels);
    let mut replays: Vec<_> = scans.iter().map(replay).collect();
    let pairs = replays.iter_mut().zip(&mut shards);
    for_each(files.folder, pairs, |(replay, shard)| replay.run(shard))?;
    finish(&mut replays, &mut shards)?;
    Ok(Loaded {
        shards,
        footprints,
        scans,
    })
}

/// New files are numbered on from the highest in the folder, which must leave room for that.
fn check_numbers(files: &Files, manifest: &Manifest) -> Result<(), StorageError> {
    for &file in files.lens.keys() {
        let is_too_high = match file {
            FileName::Log { generation, .. } | FileName::Snapshot { generation, .. } => {
                generation.saturating_sub(manifest.generation) > u32::MAX.into()
            }
            FileName::Segment(number) => number > u32::MAX - (1 << 24) && !manifest.needs(file),
            FileName::Manifest => manifest.generation > MAX_COUNTER,
            FileName::NextManifest => false,
        };
        if is_too_high {
            let what = "its number is higher than any checkpoint has given out";
            files.verdicts.report(file, 0, what)?;
        }
    }
    Ok(())
}

/// Takes turns among the replays that wait for each other.
fn finish(replays: &mut [Replay], shards: &mut [Shard]) -> Result<(), StorageError> {
    let progress = |replays: &[Replay]| replays.iter().map(|replay| replay.progress).sum::<u64>();
    loop {
        let before = progress(replays);
        for (replay, shard) in replays.iter_mut().zip(&mut *shards) {
            replay.run(shard)?;
        }
        let is_stuck = progress(replays) == before;
        match replays.iter_mut().find(|replay| replay.is_stopped()) {
            None => return Ok(()),
            Some(replay) if is_stuck => replay.give_up_import()?,
            Some(_) => {}
        }
    }
}
