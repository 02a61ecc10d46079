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

use std::io::{BufReader, Read};

pub use error::DumpError;
pub use export::export;
pub use sink::{Key, Sink};
pub use summary::{DumpSummary, KindCounts};
pub use writer::{ExportCounts, FileWriter};

use crate::config::Config;
use crate::disk::Folder;
use crate::driver::Time;
use crate::keyspace::Shard;
use crate::storage::{self, StorageError};

const BUFFER_BYTES: usize = 64 << 10;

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
}

impl Dump {
    /// Reads a file to its end, and verifies its checksum. Keys that expired before `now_ms` go.
    pub fn read(source: &mut dyn Read, config: &Config, now_ms: u64) -> Result<Self, DumpError> {
        let mut sink = sink::NewShards::new(config.threads);
        let summary = read(source, config, now_ms, &mut sink)?;
        Ok(Self {
            shards: sink.shards,
            summary,
        })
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
        storage::fill_blank(folder, &mut self.shards, now, seed)
    }

    pub(crate) fn into_shards(self) -> Vec<Shard> {
        self.shards
    }
}
