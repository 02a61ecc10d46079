//! The start of a log: its header, and then a sync record, which says how far the log is synced.
//!
//! The frames at the end of a log say that too, but they go with whatever cuts that end off. The
//! record is rewritten in place after syncs, and is not synced itself. So it may be late or torn,
//! but it never says too much.

use crate::disk::frame::{
    FILE_HEADER_LEN, FRAME_HEADER_LEN, FolderId, FrameHeader, Salt, file_header,
};
use crate::disk::{DiskOp, FileName};

/// Where the batches start. Both parts are synced before the log is used.
pub const HEAD_LEN: u64 = FILE_HEADER_LEN + FRAME_HEADER_LEN as u64;
/// The logs of earlier formats have no sync record.
pub const FIRST_FORMAT_WITH_SYNC_RECORD: u32 = 2;
/// In the `extra` of an empty frame.
const IS_SYNC_RECORD: u32 = 1;

fn sync_record(salt: Salt, synced: u64) -> Vec<u8> {
    let mut bytes = vec![0; FRAME_HEADER_LEN];
    let header = FrameHeader {
        synced,
        extra: IS_SYNC_RECORD,
        ..FrameHeader::default()
    };
    header.write(salt, FILE_HEADER_LEN, &mut bytes);
    bytes
}

/// What a new log holds.
pub fn new(id: FolderId, file: FileName) -> Vec<u8> {
    [file_header(id), sync_record(Salt::new(id, file), 0)].concat()
}

pub fn write_sync_record(file: FileName, salt: Salt, synced: u64) -> DiskOp {
    DiskOp::Write {
        file,
        offset: FILE_HEADER_LEN,
        bytes: sync_record(salt, synced),
        syncs: false,
    }
}

/// The last synced batch, if the `bytes` after a log's header are an intact sync record.
pub fn read_sync_record(salt: Salt, bytes: &[u8]) -> Option<u64> {
    let (header, _) = FrameHeader::read(salt, FILE_HEADER_LEN, bytes)?;
    (header.len == 0 && header.extra == IS_SYNC_RECORD).then_some(header.synced)
}
