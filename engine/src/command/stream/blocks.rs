//! Reading the fields of entries in the middle of a command, even from blocks on disk.
//!
//! Such a read holds the core, so it is only for a command whose effects depend on those fields.

use std::borrow::Cow;

use crate::command::Error;
use crate::disk::cold::BlockCache;
use crate::driver::Host;
use crate::value::stream::StreamId;
use crate::value::stream::entries::{Direction, Entries, Thaw};

/// What one slice of work reads from disk, and what the shortest read counts as.
const SLICE_BYTES: usize = 4 << 20;
const LEAST_READ_BYTES: usize = 32 << 10;
/// How many slices a command may take that cannot go on later.
pub const MAX_SLICES: usize = 8;

pub struct Blocks<'a> {
    host: &'a dyn Host,
    cache: Option<Box<BlockCache>>,
    read_bytes: usize,
}

/// Entries that are in memory, as far as `last`.
pub struct Block<'e> {
    pub entries: Cow<'e, Entries>,
    pub last: StreamId,
}

impl<'a> Blocks<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self {
            host,
            cache: None,
            read_bytes: 0,
        }
    }

    /// How many whole slices it has read from disk.
    pub fn slices(&self) -> usize {
        self.read_bytes / SLICE_BYTES
    }

    /// The first block with an entry at or above `id`.
    pub fn read<'e>(
        &mut self,
        entries: &'e Entries,
        id: StreamId,
    ) -> Result<Option<Block<'e>>, Error> {
        let Some((_, last)) = entries.block_bounds(id, Direction::Forward) else {
            return Ok(None);
        };
        let mut pin = None;
        let entries = loop {
            if !entries.has_cold_blocks() {
                break Cow::Borrowed(entries);
            }
            let cache = self
                .cache
                .get_or_insert_with(|| Box::new(BlockCache::small()));
            match entries.thaw_range((id, Direction::Forward, 1), &mut pin, cache) {
                Thaw::Warm => break Cow::Borrowed(entries),
                Thaw::Loaded(block) => break Cow::Owned(block),
                Thaw::Failed(fault) => return Err(Error::new(format!("ERR {fault}"))),
                Thaw::Waiting => {}
            }
            while let Some(mut read) = cache.poll_read() {
                let outcome = self
                    .host
                    .read_segment(read.file, read.offset, &mut read.bytes);
                self.read_bytes += read.bytes.len().max(LEAST_READ_BYTES);
                cache.complete(read, outcome);
            }
        };
        Ok(Some(Block { entries, last }))
    }
}
