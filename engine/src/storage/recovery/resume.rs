//! Making a log on disk what recovery has read of it, so that it can go on.

use super::files::Files;
use super::log_scan::{LogScan, Spot};
use crate::disk::frame::{FolderId, Salt};
use crate::disk::op_queue::OpQueue;
use crate::disk::{DiskError, DiskOp, FileName};
use crate::storage::log::{LogEnd, head};

const COPIED_BYTES: u64 = 1 << 20;

/// Cuts a log where its scan ends, and syncs all of it. Sync records and later files go first, as
/// they may claim that what is cut was synced.
pub fn resume(files: &Files, id: FolderId, log_scan: &LogScan) -> Result<LogEnd, DiskError> {
    let (end, first, folder) = (log_scan.end, log_scan.generations[0], files.folder);
    let each_file = || log_scan.generations.iter().copied().zip(&log_scan.heads);
    let mut ops = OpQueue::default();
    for (generation, _) in
        each_file().filter(|(_, head)| head.has_sync_record && log_scan.cut.is_some())
    {
        let file = log_scan.file(generation);
        ops.push(DiskOp::Open(file));
        ops.push(head::write_sync_record(file, Salt::new(id, file), 0));
        ops.sync_and_close(file);
    }
    for (generation, head) in each_file().rev() {
        let file = log_scan.file(generation);
        if generation > end.generation {
            ops.push(DiskOp::Remove(file));
            ops.push(DiskOp::SyncFolder);
            continue;
        }
        ops.push(DiskOp::Open(file));
        let mut len = files.lens[&file];
        if generation == end.generation {
            ops.push(DiskOp::Truncate(file, end.offset));
            len = end.offset;
        }
        let doubtful_from = match log_scan.first_unclaimed() {
            Some(Spot {
                generation: of,
                offset,
            }) if of == generation => offset,
            Some(spot) if spot.generation < generation => head.end(),
            _ => len,
        };
        write_again(files, file, doubtful_from..len, &mut ops)?;
        ops.sync_and_close(file);
    }
    ops.run(folder)?;
    let first_with_sync_record = each_file().find(|(_, head)| head.has_sync_record);
    Ok(LogEnd {
        generation: end.generation,
        offset: end.offset,
        previous: (first < end.generation).then_some(first),
        first_with_sync_record: first_with_sync_record
            .map_or(u64::MAX, |(generation, _)| generation),
        batch: log_scan.last,
        replayed_bytes: log_scan.replayed_bytes,
    })
}

/// After a sync has failed, Linux keeps the pages in its cache and counts them as written. They
/// read as if all were well, and a later sync succeeds without touching them. Only writing them
/// again puts them on the disk.
fn write_again(
    files: &Files,
    file: FileName,
    range: std::ops::Range<u64>,
    ops: &mut OpQueue,
) -> Result<(), DiskError> {
    let mut window = files.window(file);
    // It must not read ahead, beyond where the file has been cut.
    window.end_at(range.end);
    for offset in range.step_by(COPIED_BYTES as usize) {
        ops.write(file, offset, window.get(offset, COPIED_BYTES)?.to_vec());
        ops.run(files.folder)?;
    }
    Ok(())
}
