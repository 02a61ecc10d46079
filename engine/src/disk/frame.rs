//! The header that every file starts with, and the checksummed frames that follow it.
//!
//! A checksum covers the folder's ID, the file's name and the offset too. So bytes are valid only
//! where they were written, and a client's data cannot pass for a frame.

use super::op::FileName;

/// What is written. Each format holds all of the one before, so every earlier one is read too.
pub const FORMAT: u32 = 2;
pub const FILE_HEADER_LEN: u64 = 24;
pub const FRAME_HEADER_LEN: usize = 40;
pub const FRAME_MAGIC: [u8; 4] = *b"\xF7rt\xA5";
const FILE_MAGIC: [u8; 8] = *b"ringtide";

/// Chosen at random when a folder is first used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FolderId(pub u64);

fn word<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes[at..at + N].try_into().expect("the range has N bytes")
}

pub fn file_header(id: FolderId) -> Vec<u8> {
    let mut header = [&FILE_MAGIC[..], &FORMAT.to_le_bytes(), &id.0.to_le_bytes()].concat();
    header.extend(crc32fast::hash(&header).to_le_bytes());
    header
}

#[derive(Debug, PartialEq, Eq)]
pub enum BadFileHeader {
    Damaged,
    /// The checksum fails, so this may be damage as well.
    PerhapsNewer(u32),
    Newer(u32),
}

pub fn read_file_header(bytes: &[u8]) -> Result<FolderId, BadFileHeader> {
    if bytes.len() < FILE_HEADER_LEN as usize || !bytes.starts_with(&FILE_MAGIC) {
        return Err(BadFileHeader::Damaged);
    }
    let is_intact = crc32fast::hash(&bytes[..20]).to_le_bytes() == word(bytes, 20);
    match (u32::from_le_bytes(word(bytes, 8)), is_intact) {
        (1..=FORMAT, true) => Ok(FolderId(u64::from_le_bytes(word(bytes, 12)))),
        (..=FORMAT, _) => Err(BadFileHeader::Damaged),
        (format, true) => Err(BadFileHeader::Newer(format)),
        (format, false) => Err(BadFileHeader::PerhapsNewer(format)),
    }
}

/// The format of a file whose header is intact.
pub fn read_format(bytes: &[u8]) -> Option<u32> {
    read_file_header(bytes).ok()?;
    Some(u32::from_le_bytes(word(bytes, 8)))
}

/// What the checksums of one file start from.
#[derive(Clone, Copy, Debug)]
pub struct Salt(u32);

impl Salt {
    pub fn new(id: FolderId, file: FileName) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&id.0.to_le_bytes());
        hasher.update(file.to_string().as_bytes());
        Self(hasher.finalize())
    }

    pub fn checksum(self, offset: u64, bytes: &[u8]) -> [u8; 4] {
        let initial = self.0 ^ offset as u32 ^ (offset >> 32) as u32;
        let mut hasher = crc32fast::Hasher::new_with_initial(initial);
        hasher.update(bytes);
        hasher.finalize().to_le_bytes()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameHeader {
    pub number: u64,
    /// The last batch of the shard that was safe from a power cut, or that a snapshot holds.
    pub synced: u64,
    /// Of the body.
    pub len: u64,
    /// Its meaning depends on the kind of file.
    pub extra: u32,
}

impl FrameHeader {
    /// Leaves room for a header, and returns where it is.
    pub fn reserve(out: &mut Vec<u8>) -> usize {
        out.extend_from_slice(&[0; FRAME_HEADER_LEN]);
        out.len() - FRAME_HEADER_LEN
    }

    /// Fills in the header at the start of `frame`, which goes to `offset` in its file.
    pub fn write(self, salt: Salt, offset: u64, frame: &mut [u8]) {
        let body = &frame[FRAME_HEADER_LEN..][..self.len as usize];
        let body_checksum = salt.checksum(offset, body);
        frame[..4].copy_from_slice(&FRAME_MAGIC);
        frame[4..12].copy_from_slice(&self.number.to_le_bytes());
        frame[12..20].copy_from_slice(&self.synced.to_le_bytes());
        frame[20..28].copy_from_slice(&self.len.to_le_bytes());
        frame[28..32].copy_from_slice(&self.extra.to_le_bytes());
        frame[32..36].copy_from_slice(&body_checksum);
        let checksum = salt.checksum(offset, &frame[..36]);
        frame[36..40].copy_from_slice(&checksum);
    }

    /// The header, if it is intact, and the checksum that its body must have.
    pub fn read(salt: Salt, offset: u64, bytes: &[u8]) -> Option<(Self, [u8; 4])> {
        let bytes = bytes.get(..FRAME_HEADER_LEN)?;
        if !bytes.starts_with(&FRAME_MAGIC) || salt.checksum(offset, &bytes[..36]) != bytes[36..] {
            return None;
        }
        let header = Self {
            number: u64::from_le_bytes(word(bytes, 4)),
            synced: u64::from_le_bytes(word(bytes, 12)),
            len: u64::from_le_bytes(word(bytes, 20)),
            extra: u32::from_le_bytes(word(bytes, 28)),
        };
        Some((header, word(bytes, 32)))
    }
}
