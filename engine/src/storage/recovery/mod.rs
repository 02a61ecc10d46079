//! Starting from a data folder.
//!
//! Nothing is changed until all has been read. Each change then leaves a folder from which the
//! same data is recovered, so a start can be killed at any point.

mod backup;
mod blank;
mod check;
mod files;
mod load;
mod log_scan;
mod manifest;
mod problem;
mod replay;
mod resume;
mod rewrite;
mod sectors;
mod shared;
mod snapshot;

use std::sync::Arc;

use tracing::{info, warn};

pub use self::backup::Backup;
pub use self::blank::{clear_blank, fill_blank, is_blank};
pub use self::check::Findings;
use self::files::Files;
use self::load::{Loaded, for_each, load};
use self::log_scan::LogScan;
use self::problem::Verdicts;
pub use self::problem::{Damage, StorageError};
use super::checkpoint::{Coordinator, Footprint, Plan};
use super::log::head::HEAD_LEN;
use super::log::{Appender, LogEnd};
use super::message::COORDINATOR;
use super::{Status, Store};
use crate::base::Position;
use crate::config::Config;
use crate::disk::cold::{Catalog, Start};
use crate::disk::frame::{FILE_HEADER_LEN, FORMAT, FolderId, file_header};
use crate::disk::manifest::Manifest;
use crate::disk::op_queue::OpQueue;
use crate::disk::unread::Unread;
use crate::disk::{DiskError, DiskOp, FileName, Folder};
use crate::driver::Time;
use crate::keyspace::{Cut, Shard};
use crate::replication::{Checkpoint, Member};
use crate::routing::Router;

pub struct Recovered {
    pub status: Arc<Status>,
    pub cores: Vec<(Shard, Store)>,
    pub router: Router,
    /// The highest stamp in any log.
    pub last_stamp: u64,
}

/// One shard, ready to go on.
struct Resumed {
    shard: Shard,
    /// `None` in a group.
    log: Option<LogEnd>,
    /// The last batch that its snapshot holds.
    saved: u64,
    footprint: Footprint,
}

/// Gives a core for each of `config.threads`, or for each of the folder's shards if there is no room
/// to move the keys. `seed` must be random.
pub fn recover(
    folder: &dyn Folder,
    config: &Config,
    now: Time,
    seed: u64,
) -> Result<Recovered, StorageError> {
    let error = match recover_as(folder, config, config.threads, now, seed) {
        Err(StorageError::Disk(error)) if error.lacks_room() => error,
        outcome => return outcome,
    };
    let manifest = manifest::read(&Files::list(folder, Verdicts::Strict)?)?;
    let (wanted, kept) = (config.threads, manifest.map_or(0, |it| it.logs.len()));
    if kept == 0 || kept == wanted {
        return Err(error.into());
    }
    warn!(
        "running {kept} threads as before, and not {wanted}, until a start has room \
         to move the keys: {error}"
    );
    recover_as(folder, config, kept, now, seed)
}

/// The same, for exactly so many shards.
pub fn recover_as(
    folder: &dyn Folder,
    config: &Config,
    shard_count: usize,
    now: Time,
    seed: u64,
) -> Result<Recovered, StorageError> {
    let files = Files::list(folder, Verdicts::Strict)?;
    let mut manifest = match manifest::read(&files)? {
        Some(manifest) => manifest,
        None => {
            // From here on, files without a manifest are damage and never a first start.
            let manifest = Manifest::empty(FolderId(seed));
            rewrite::commit(folder, &manifest)?;
            manifest
        }
    };
    let is_loaded_whole = |file| manifest.needs(file) && !matches!(file, FileName::Segment(_));
    let others = files
        .lens
        .iter()
        .filter(|(file, _)| is_loaded_whole(**file));
    let other_bytes = others.map(|(_, len)| len).sum();
    let mut start = Start::within(config.memory_limit(), other_bytes, &manifest);
    // Any other start rewrites the folder, or may have it replaced by a leader's.
    if manifest.logs.len() == shard_count && manifest.progress.is_none() && !config.is_in_group() {
        let lens = manifest.segments.values().map(|it| it.len);
        let reader = folder.late_reader(lens.fold(0, u64::saturating_add));
        start.unread = reader.map(|it| Unread::new(manifest.id, it, &start.catalog));
    }
    let Loaded {
        shards,
        footprints,
        scans,
    } = load(&files, &manifest, &start)?;
    let mut catalog = start.catalog;
    for cut in scans.iter().filter_map(describe_cut) {
        warn!("cutting off {cut}");
    }
    let (mut generation, mut next_segment) = highest_numbers(&files, &manifest);
    remove_needless(folder, &manifest)?;
    raise_format(folder, &manifest)?;

    let is_in_group = config.is_in_group();
    let fits = shards.len() == shard_count && manifest.progress.is_some() == is_in_group;
    let resumed = if fits && is_in_group {
        let resume = |(shard, footprint)| Resumed::afresh(shard, &manifest, footprint);
        shards.into_iter().zip(footprints).map(resume).collect()
    } else if fits {
        let pairs = shards.into_iter().zip(&scans);
        for_each(folder, pairs, |(shard, log_scan)| {
            Ok(Resumed {
                log: Some(resume::resume(&files, manifest.id, log_scan)?),
                saved: log_scan.saved,
                footprint: footprints[shard.id.index()],
                shard,
            })
        })?
    } else {
        if !shards.is_empty() && shards.len() != shard_count {
            info!(
                "moving the keys of {} shards to {shard_count}",
                shards.len()
            );
        }
        generation += 1;
        let plan = Arc::new(Plan::new(&manifest, generation, next_segment, &[]));
        let mut shards = rewrite::reshard(shards, shard_count);
        let progress = is_in_group.then(|| manifest.progress.clone().unwrap_or_default());
        let mut reports;
        (manifest, reports) = rewrite::rewrite(
            (folder, folder),
            &plan,
            &mut shards,
            now.unix_ms(),
            progress,
        )?;
        let moves = reports.iter_mut().flat_map(|it| it.moves.drain(..));
        catalog = catalog.followed_by(&manifest, moves);
        next_segment = plan.next_segment();
        remove_needless(folder, &manifest)?;
        let pairs = shards.into_iter().zip(reports);
        pairs
            .map(|(shard, report)| Resumed::afresh(shard, &manifest, report.footprint))
            .collect()
    };
    let last_stamp = scans.iter().map(LogScan::last_stamp).max().unwrap_or(0);
    let router = manifest.router.clone();
    let (status, cores) = equip(resumed, manifest, catalog, generation, next_segment);
    *status.unread() = start.unread;
    Ok(Recovered {
        status,
        cores,
        router,
        last_stamp,
    })
}

/// Notes in the manifest how far each log goes, so that one which loses its end does not pass for torn.
pub fn record_stop(folder: &dyn Folder, status: &Status) -> Result<(), StorageError> {
    let synced = status.closed_logs();
    // A checkpoint may have been left at any step, so only the folder knows which manifest counts.
    match manifest::read(&Files::list(folder, Verdicts::Strict)?)? {
        Some(manifest) if manifest.synced != synced && manifest.logs.len() == synced.len() => {
            rewrite::commit(folder, &Manifest { synced, ..manifest })
        }
        _ => Ok(()),
    }
}

impl Resumed {
    fn afresh(shard: Shard, manifest: &Manifest, footprint: Footprint) -> Self {
        let generation = manifest.generation;
        let log = LogEnd {
            generation,
            offset: HEAD_LEN,
            previous: None,
            first_with_sync_record: generation,
            batch: 0,
            replayed_bytes: 0,
        };
        Self {
            shard,
            log: manifest.progress.is_none().then_some(log),
            saved: 0,
            footprint,
        }
    }
}

fn describe_cut(log_scan: &LogScan) -> Option<String> {
    let (file, offset) = (log_scan.file(log_scan.end.generation), log_scan.end.offset);
    log_scan
        .cut
        .map(|why| format!("{why} in {file} at offset {offset}"))
}

/// The highest generation, and the first unused number of a segment.
fn highest_numbers(files: &Files, manifest: &Manifest) -> (u64, u32) {
    let (mut highest, mut next_segment) = (manifest.generation, 1);
    for &file in files.lens.keys() {
        match file {
            FileName::Log { generation, .. } | FileName::Snapshot { generation, .. } => {
                highest = highest.max(generation);
            }
            FileName::Segment(number) => next_segment = number.saturating_add(1),
            FileName::Manifest | FileName::NextManifest => {}
        }
    }
    (highest, next_segment)
}

/// The manifest's name is synced first: the process that renamed it may have been killed.
fn remove_needless(folder: &dyn Folder, manifest: &Manifest) -> Result<(), DiskError> {
    let mut ops = OpQueue::default();
    ops.push(DiskOp::SyncFolder);
    for file in Files::list(folder, Verdicts::Strict)?.lens.into_keys() {
        if !manifest.needs(file) {
            ops.remove(file);
        }
    }
    ops.run(folder)
}

/// Old logs and segments will be added to, so an earlier version must refuse the folder from now on.
fn raise_format(folder: &dyn Folder, manifest: &Manifest) -> Result<(), StorageError> {
    let mut window = Files::list(folder, Verdicts::Strict)?.window(FileName::Manifest);
    if window.get(0, FILE_HEADER_LEN)? != file_header(manifest.id) {
        info!("raising the data folder to format {FORMAT}");
        rewrite::commit(folder, manifest)?;
    }
    Ok(())
}

fn member_of(manifest: &Manifest, resumed: &[Resumed]) -> Option<Member> {
    let progress = manifest.progress.clone()?;
    let has_keys = |it: &Resumed| it.shard.databases().next().is_some();
    let has_data = |it: &Resumed| has_keys(it) || !it.shard.rules.is_empty();
    let is_blank = progress.position == Position::default() && !resumed.iter().any(has_data);
    let checkpoint = Checkpoint::of(
        manifest,
        resumed.iter().map(|it| it.footprint.snapshot_bytes),
    );
    let opened = checkpoint.filter(|_| !is_blank);
    Some(Member::new(resumed.len(), progress, opened))
}

fn equip(
    resumed: Vec<Resumed>,
    manifest: Manifest,
    catalog: Catalog,
    generation: u64,
    next_segment: u32,
) -> (Arc<Status>, Vec<(Shard, Store)>) {
    let (id, shard_count) = (manifest.id, resumed.len());
    let snapshot_bytes = resumed.iter().map(|it| it.footprint.snapshot_bytes).sum();
    let member = member_of(&manifest, &resumed);
    let status = Arc::new(Status::new(&manifest, catalog, snapshot_bytes, member));
    let mut coordinator = Some(Coordinator::new(
        manifest,
        status.clone(),
        generation,
        next_segment,
    ));
    let equip = |Resumed {
                     mut shard,
                     log,
                     saved,
                     footprint,
                 }| {
        match log {
            Some(log) => shard.journal.resume(log.batch),
            None => shard.journal.follow(),
        }
        shard.cut = Cut::after(saved);
        let log = log.map(|log| Appender::new(id, shard.id, log));
        let coordinator = coordinator.take_if(|_| shard.id == COORDINATOR);
        let store = Store::new(
            &shard,
            shard_count,
            log,
            footprint,
            coordinator,
            status.clone(),
        );
        (shard, store)
    };
    let cores = resumed.into_iter().map(equip).collect();
    (status, cores)
}
