//! Reading and writing the RDB files of Redis and Valkey.
//!
//! One pass turns a file into shards, or shards into a file. [`crate::rdb_value`] does each value.

mod error;
mod export;
mod reader;
mod sink;
mod summary;
#[cfg(test)]
mod tests;
mod writer;

use std::io::{self, BufReader, Read};

pub use error::DumpError;
pub use export::export;
pub use sink::{Key, Sink};
pub use summary::{DumpSummary, KindCounts};
pub use writer::{ExportCounts, FileWriter};

use crate::config::Config;
use crate::disk::Folder;
use crate::driver::Time;
use crate::keyspace::Shard;
use crate::storage::{self, Plan, Spill, StorageError};
use crate::value::stream::entries::Entries;

const BUFFER_BYTES: usize = 64 << 10;
/// The blocks that an import keeps in memory take at most this part of the limit.
const SHARE_OF_MEMORY: u64 = 8;

/// Reads a file to its end, and verifies its checksum. Keys that expired before `now_ms` go.
pub fn read(
    source: &mut dyn Read,
    config: &Config,
    now_ms: u64,
    sink: &mut dyn Sink,
) -> Result<DumpSummary, DumpError> {
    let source = &mut BufReader::with_capacity(BUFFER_BYTES, source);
    reader::Reader::new(source, config, now_ms, sink).run()
}

/// The keys of an RDB file, dealt out to shards.
pub struct Dump {
    shards: Vec<Shard>,
    summary: DumpSummary,
    /// Has the blocks that are in the folder already.
    spill: Option<Spill>,
}

impl Dump {
    /// Reads a file to its end, and verifies its checksum. Keys that expired before `now_ms` go.
    pub fn read(source: &mut dyn Read, config: &Config, now_ms: u64) -> Result<Self, DumpError> {
        let mut sink = sink::NewShards::new(config.threads);
        let summary = read(source, config, now_ms, &mut sink)?;
        Ok(Self {
            shards: sink.shards,
            summary,
            spill: None,
        })
    }

    /// The same for keys that are to be saved to `folder`. Once their streams take much memory,
    /// further blocks go straight there. `seed` must be random.
    pub fn read_for(
        source: &mut dyn Read,
        config: &Config,
        now_ms: u64,
        (folder, seed): (&dyn Folder, u64),
    ) -> Result<Self, DumpError> {
        let (mut spill, mut total_bytes) = (None, 0);
        let mut relieve = |entries: &mut Entries, sealed_bytes| {
            total_bytes += sealed_bytes;
            let spill = match (&mut spill, config.memory_limit() / SHARE_OF_MEMORY) {
                (Some(spill), _) => spill,
                (None, room_bytes) if room_bytes == 0 || total_bytes <= room_bytes => return Ok(()),
                (none, _) => {
                    let blank = storage::clear_blank(folder, seed).map_err(io::Error::other)?;
                    none.insert(Spill::new(blank))
                }
            };
            spill.take(entries, folder).map_err(io::Error::other)
        };
        let mut sink = sink::NewShards::new(config.threads);
        let source = &mut BufReader::with_capacity(BUFFER_BYTES, source);
        let reader = reader::Reader::new(source, config, now_ms, &mut sink);
        let summary = reader.with_relief(&mut relieve).run()?;
        Ok(Self {
            shards: sink.shards,
            summary,
            spill,
        })
    }

    /// Removes what [`Self::read_for`] or a failed [`Self::save`] has written, if anything.
    pub fn give_up(folder: &dyn Folder, seed: u64) -> Result<(), StorageError> {
        if storage::is_blank(folder)? && !folder.list().is_ok_and(|it| it.is_empty()) {
            storage::clear_blank(folder, seed)?;
        }
        Ok(())
    }

    /// What the file held, and what of it was left out.
    pub fn summary(&self) -> &DumpSummary {
        &self.summary
    }

    /// Whether no server has ever started on the folder, and no [`Dump::save`] to it has finished.
    pub fn can_be_saved_to(folder: &dyn Folder) -> Result<bool, StorageError> {
        storage::is_blank(folder)
    }

    /// Makes the keys the first checkpoint of such a folder, whole or not at all. `seed` must be
    /// random.
    pub fn save(mut self, folder: &dyn Folder, now: Time, seed: u64) -> Result<(), StorageError> {
        let plan = match self.spill {
            Some(spill) => spill.finish(folder)?,
            None => Plan::first(&storage::clear_blank(folder, seed)?),
        };
        storage::fill_blank(folder, plan, &mut self.shards, now)
    }

    pub(crate) fn into_shards(self) -> Vec<Shard> {
        self.shards
    }
}
