//! Writing the data of a stopped server as an RDB file.

use std::io::{self, Write};

use super::writer::{ExportCounts, FileWriter};
use crate::base::CoreId;
use crate::config::RdbFormat;
use crate::disk::Folder;
use crate::disk::cold::BlockCache;
use crate::rdb_value::Source;
use crate::storage::Findings;

/// Writes what was found in `folder` to `file`, and names to `lose` what the format cannot hold.
pub fn export(
    (findings, folder): (Findings, &dyn Folder),
    (format, now_ms): (RdbFormat, u64),
    file: &mut dyn Write,
    lose: &mut dyn FnMut(&str),
) -> io::Result<ExportCounts> {
    let mut shards = findings.into_shards();
    if shards.iter().any(|it| it.is_partly_loaded()) {
        let why = "the data is only a part of the dump of a Redis that it follows";
        return Err(io::Error::other(why));
    }
    let mut writer = FileWriter::new(&mut shards, CoreId(0), format, now_ms);
    let (mut block_cache, mut slice) = (BlockCache::small(), Vec::new());
    loop {
        shards.iter_mut().for_each(|it| it.feed_exports(|_| {}));
        match writer.prepare(&mut block_cache) {
            Source::Waiting => block_cache.read_all(folder),
            Source::Failed(fault) => return Err(io::Error::other(&*fault)),
            Source::Ready => {
                slice.clear();
                let is_last = writer.write_some(&mut slice, lose);
                file.write_all(&slice)?;
                if is_last {
                    return Ok(writer.counts);
                }
            }
        }
    }
}
