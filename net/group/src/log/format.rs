//! The bytes of a log file, as docs/file-formats.md describes them.

use postcard::ser_flavors::Size;
use serde::{Deserialize, Serialize};

use crate::types::{Entry, Identity, LogId, Vote};

pub const FOLDER: &str = "group/log";

/// The header has a page to itself, since it is rewritten in place.
pub const FIRST_FRAME: u64 = 4096;

const MAGIC: &[u8; 12] = b"ringtide\x02\0\0\0";
const FRAME_HEAD_BYTES: usize = 8;

pub fn path_of(file: u32) -> String {
    format!("{FOLDER}/{file:08}.raft")
}

pub fn number_of(name: &str) -> Option<u32> {
    name.strip_suffix(".raft")?.parse().ok()
}

/// A file is only ever appended to. Each starts with the identity, the vote and the last purge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    Identity(Identity),
    Vote(Vote),
    Entry(Entry),
    /// The entries from this index on are void.
    Truncate(u64),
    /// The entries up to this one are in a checkpoint.
    Purge(LogId),
}

/// Where a frame starts.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub file: u32,
    pub offset: u64,
}

impl Place {
    /// Bytes are valid only where they were written, so a client's data cannot pass for a frame.
    fn checksum(self, bytes: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.file.to_le_bytes());
        hasher.update(&self.offset.to_le_bytes());
        hasher.update(bytes);
        hasher.finalize()
    }
}

impl Record {
    pub fn frame_len(&self) -> u64 {
        let body: usize =
            postcard::serialize_with_flavor(self, Size::default()).expect("counting cannot fail");
        (FRAME_HEAD_BYTES + body) as u64
    }

    pub fn write_frame(&self, place: Place, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend([0; FRAME_HEAD_BYTES]);
        postcard::to_io(self, &mut *out).expect("a vector takes any record");
        let len = out.len() - start - FRAME_HEAD_BYTES;
        let len = u32::try_from(len).expect("proposals have a limit");
        out[start + 4..start + 8].copy_from_slice(&len.to_le_bytes());
        let checksum = place.checksum(&out[start + 4..]);
        out[start..start + 4].copy_from_slice(&checksum.to_le_bytes());
    }

    /// The record with which `bytes` start, and the length of its frame.
    pub fn read_frame(place: Place, bytes: &[u8]) -> Option<(Self, u64)> {
        let (checksum, rest) = bytes.split_first_chunk()?;
        let len = u32::from_le_bytes(*rest.first_chunk()?) as usize;
        let checked = rest.get(..4 + len)?;
        if place.checksum(checked) != u32::from_le_bytes(*checksum) {
            return None;
        }
        let record = postcard::from_bytes(&checked[4..]).ok()?;
        Some((record, (FRAME_HEAD_BYTES + len) as u64))
    }
}

/// It tells a torn tail from damage: it is written only after what it says has become true.
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    /// So much of the file has been synced.
    pub synced: u64,
    /// The next file exists.
    pub is_sealed: bool,
}

impl Header {
    pub fn to_bytes(self, file: u32) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.extend(self.synced.to_le_bytes());
        bytes.push(self.is_sealed.into());
        bytes.extend(Place { file, offset: 0 }.checksum(&bytes).to_le_bytes());
        bytes
    }

    /// A header that is not intact says nothing.
    pub fn read(file: u32, bytes: &[u8]) -> Self {
        let parse = || {
            let (synced, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
            let header = Self {
                synced: u64::from_le_bytes(*synced),
                is_sealed: *rest.first()? == 1,
            };
            bytes.starts_with(&header.to_bytes(file)).then_some(header)
        };
        parse().unwrap_or_default()
    }
}
