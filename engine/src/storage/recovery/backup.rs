//! What a copy of the last checkpoint consists of. A server may be using the folder meanwhile.

use super::files::Files;
use super::problem::{StorageError, Verdicts};
use super::{manifest, rewrite};
use crate::disk::manifest::Manifest;
use crate::disk::{FileName, Folder};

/// The files of one checkpoint. Their bytes never change, but a later checkpoint may remove them.
pub struct Backup(Manifest);

impl Backup {
    /// `None` for a folder that has never held data.
    pub fn of(folder: &dyn Folder) -> Result<Option<Self>, StorageError> {
        Ok(manifest::read(&Files::list(folder, Verdicts::Strict)?)?.map(Self))
    }

    /// What `INFO` gives as `checkpoint_id` while this is the last checkpoint.
    pub fn checkpoint_id(&self) -> String {
        self.0.checkpoint_id()
    }

    /// Whether that may be an earlier or a later checkpoint of the same folder.
    pub fn may_share_folder_with(&self, checkpoint_id: &str) -> bool {
        self.checkpoint_id().split('-').next() == checkpoint_id.split('-').next()
    }

    /// Each file, with how much of it belongs to the checkpoint if that may be less than all.
    pub fn files(&self) -> impl Iterator<Item = (FileName, Option<u64>)> {
        let snapshots = self.0.shards().map(|shard| (self.0.snapshot(shard), None));
        let segments = self.0.segments.iter();
        snapshots.chain(segments.map(|(&number, it)| (FileName::Segment(number), Some(it.len))))
    }

    /// Makes a data folder of `copy`, which has all the files, synced.
    ///
    /// It has no logs, like the folder of a group's host. Any server starts on that, alone or not.
    pub fn finish(mut self, copy: &dyn Folder) -> Result<(), StorageError> {
        self.0.progress.get_or_insert_default();
        self.0.synced.fill(0);
        rewrite::commit(copy, &self.0)
    }
}
