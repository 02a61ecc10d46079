//! A folder that has never held data, and giving it some before its first start.

use std::sync::Arc;

use super::files::Files;
use super::problem::{StorageError, Verdicts};
use super::{manifest, remove_needless, rewrite};
use crate::disk::Folder;
use crate::disk::frame::FolderId;
use crate::disk::manifest::Manifest;
use crate::driver::Time;
use crate::keyspace::Shard;
use crate::storage::checkpoint::Plan;

/// Whether the folder has yet to finish its first checkpoint.
pub fn is_blank(folder: &dyn Folder) -> Result<bool, StorageError> {
    let manifest = manifest::read(&Files::list(folder, Verdicts::Strict)?)?;
    Ok(manifest.is_none_or(|manifest| manifest.logs.is_empty()))
}

/// Removes what an unfinished first checkpoint has left, and returns the manifest of no data.
pub fn clear_blank(folder: &dyn Folder, seed: u64) -> Result<Manifest, StorageError> {
    assert!(is_blank(folder)?, "no data is ever overwritten");
    let empty = Manifest::empty(FolderId(seed));
    rewrite::commit(folder, &empty)?;
    remove_needless(folder, &empty)?;
    Ok(empty)
}

/// The folder stays blank until the last step, so this can be killed and done again.
pub fn fill_blank(
    folder: &dyn Folder,
    plan: Plan,
    shards: &mut [Shard],
    now: Time,
) -> Result<(), StorageError> {
    let plan = Arc::new(plan);
    rewrite::rewrite((folder, folder), &plan, shards, now.unix_ms(), None).map(drop)
}
