//! A checkpoint while no core runs: for a new folder, another number of shards, or a repair.

use std::sync::Arc;

use super::load::for_each;
use super::problem::StorageError;
use crate::base::Progress;
use crate::disk::manifest::Manifest;
use crate::disk::op_queue::OpQueue;
use crate::disk::{DiskOp, FileName, Folder};
use crate::keyspace::{Content, Shard};
use crate::routing::Router;
use crate::storage::checkpoint::{Plan, Report, Saver};
use crate::storage::log::head;

/// Deals the keys out to a number of shards, by a new slot table.
pub fn reshard(old: Vec<Shard>, shard_count: usize) -> Vec<Shard> {
    let router = Router::new(shard_count);
    let mut shards: Vec<Shard> = router.shards().map(Shard::new).collect();
    // The shards agree on the rules, unless some are damaged.
    if let Some(newest) = old.iter().max_by_key(|shard| shard.rules.version) {
        (shards.iter_mut()).for_each(|shard| shard.rules = newest.rules.clone());
    }
    if let Some(bookmark) = old.iter().find_map(|shard| shard.bookmark.as_ref()) {
        (shards.iter_mut()).for_each(|shard| shard.set_bookmark(bookmark.clone()));
    }
    for shard in old {
        for (db, database) in shard.databases() {
            for position in database.positions(0) {
                let record = database.record(position);
                let content = Content::restored(record.value.clone());
                let owner = &mut shards[router.shard_of(&record.name).index()];
                owner.put(db, &record.name, content, database.expires_at_ms(position));
            }
        }
    }
    shards
}

/// Saves the shards, each with an empty log unless they have `progress` in a group.
/// The folder keeps its old state until the last step.
/// Their keys are dealt out by a new slot table, and their cold blocks are in `source`.
pub fn rewrite(
    (source, folder): (&dyn Folder, &dyn Folder),
    plan: &Arc<Plan>,
    shards: &mut [Shard],
    now_ms: u64,
    progress: Option<Progress>,
) -> Result<(Manifest, Vec<Report>), StorageError> {
    let generation = plan.generation;
    let reports = for_each(folder, shards.iter_mut(), |shard| {
        let log = FileName::Log {
            generation,
            shard: shard.id,
        };
        let mut saver = Saver::new(plan.clone(), shard.id, None);
        if progress.is_none() {
            saver.ops().push(DiskOp::Create(log));
            saver.ops().write(log, 0, head::new(plan.id, log));
            saver.ops().sync_and_close(log);
        }
        shard.cut_for(generation);
        while !saver.is_done() {
            saver.save_some(shard, usize::MAX, 0);
            saver.block_cache().read_all(source);
            saver.ops().run(folder)?;
        }
        Ok(saver.into_report(generation)?)
    })?;
    let mut manifest = plan.manifest(&reports, now_ms);
    manifest.progress = progress;
    manifest.router = Router::new(shards.len().max(1));
    commit(folder, &manifest)?;
    Ok((manifest, reports))
}

pub fn commit(folder: &dyn Folder, manifest: &Manifest) -> Result<(), StorageError> {
    let mut ops = OpQueue::default();
    manifest.commit(&mut ops);
    Ok(ops.run(folder)?)
}
