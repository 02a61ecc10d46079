//! Reading the files of a folder: their headers, their frames, and ranges of bytes.

use std::collections::BTreeMap;

use memchr::memmem;

use super::problem::{StorageError, Verdicts};
use crate::disk::frame::{
    BadFileHeader, FILE_HEADER_LEN, FORMAT, FRAME_HEADER_LEN, FRAME_MAGIC, FolderId, FrameHeader,
    Salt, read_file_header,
};
use crate::disk::{DiskError, FileName, Folder};

const LEAST_READ_BYTES: usize = 4 << 10;
/// Small enough to stay in the processor's cache.
const GREATEST_READ_BYTES: usize = 256 << 10;

pub struct Files<'a> {
    pub folder: &'a dyn Folder,
    pub lens: BTreeMap<FileName, u64>,
    pub verdicts: Verdicts,
}

impl<'a> Files<'a> {
    pub fn list(folder: &'a dyn Folder, verdicts: Verdicts) -> Result<Self, DiskError> {
        let listed = folder.list();
        let listed = listed.map_err(|cause| DiskError::reading("the data folder", cause))?;
        Ok(Self {
            folder,
            lens: listed.into_iter().collect(),
            verdicts,
        })
    }

    /// A missing file reads as an empty one.
    pub fn window(&self, file: FileName) -> Window<'a> {
        Window {
            folder: self.folder,
            file,
            file_len: self.lens.get(&file).copied().unwrap_or(0),
            start: 0,
            bytes: Vec::new(),
        }
    }

    /// The folder that a file says it belongs to, or what is wrong with its header.
    pub fn owner(&self, file: FileName) -> Result<Result<FolderId, String>, StorageError> {
        if !self.lens.contains_key(&file) {
            return Ok(Err("the file is missing".to_owned()));
        }
        Ok(
            match read_file_header(self.window(file).get(0, FILE_HEADER_LEN)?) {
                Ok(id) => Ok(id),
                Err(BadFileHeader::Damaged) => Err("its header is not intact".to_owned()),
                Err(BadFileHeader::PerhapsNewer(format)) => Err(format!(
                    "its header is not intact, or is of format {format}, newer than format {FORMAT}"
                )),
                Err(BadFileHeader::Newer(format)) => {
                    return Err(StorageError::NewerFormat { file, format });
                }
            },
        )
    }

    pub fn check_header(&self, file: FileName, id: FolderId) -> Result<(), StorageError> {
        let what = match self.owner(file)? {
            Ok(owner) if owner == id => return Ok(()),
            Ok(_) => "it belongs to another data folder".to_owned(),
            Err(what) => what,
        };
        Ok(self.verdicts.report(file, 0, what)?)
    }

    pub fn frames(&self, file: FileName, salt: Salt) -> Frames<'a> {
        Frames {
            window: self.window(file),
            salt,
            offset: FILE_HEADER_LEN,
        }
    }
}

/// A part of a file in memory. It reads further ahead for as long as reads are in sequence.
pub struct Window<'a> {
    folder: &'a dyn Folder,
    pub file: FileName,
    file_len: u64,
    start: u64,
    bytes: Vec<u8>,
}

impl Window<'_> {
    pub fn end_at(&mut self, len: u64) {
        self.file_len = self.file_len.min(len);
    }

    /// Fewer bytes if the file ends sooner.
    pub fn get(&mut self, offset: u64, len: u64) -> Result<&[u8], DiskError> {
        let rest = self.file_len.saturating_sub(offset) as usize;
        let len = rest.min(len as usize);
        if len == 0 {
            return Ok(&[]);
        }
        let end = self.start + self.bytes.len() as u64;
        if offset < self.start || offset + len as u64 > end {
            let is_next = (self.start..=end).contains(&offset);
            let ahead = if is_next { 2 * self.bytes.len() } else { 0 };
            let ahead = ahead.clamp(LEAST_READ_BYTES, GREATEST_READ_BYTES);
            self.bytes.resize(ahead.clamp(len, rest), 0);
            self.start = offset;
            let outcome = self.folder.read(self.file, offset, &mut self.bytes);
            outcome.map_err(|cause| DiskError::reading(self.file, cause))?;
        }
        Ok(&self.bytes[(offset - self.start) as usize..][..len])
    }
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub offset: u64,
    pub header: FrameHeader,
}

impl Frame {
    pub fn end(self) -> u64 {
        self.offset + FRAME_HEADER_LEN as u64 + self.header.len
    }
}

pub enum Found {
    Intact(Frame),
    /// Its header is intact, and its body is not.
    Broken(Frame),
    /// Bytes that are neither a frame nor zeros start at this offset.
    Junk(u64),
}

/// Every frame of a file, those after damage too.
pub struct Frames<'a> {
    pub window: Window<'a>,
    salt: Salt,
    /// Where the next is looked for.
    pub offset: u64,
}

impl Frames<'_> {
    pub fn next(&mut self) -> Result<Option<Found>, DiskError> {
        while self.offset < self.window.file_len {
            let offset = self.offset;
            let bytes = self.window.get(offset, FRAME_HEADER_LEN as u64)?;
            if let Some((header, checksum)) = FrameHeader::read(self.salt, offset, bytes) {
                let (frame, salt) = (Frame { offset, header }, self.salt);
                let body = self.body(frame)?;
                if body.len() as u64 == header.len && salt.checksum(offset, body) == checksum {
                    self.offset = frame.end();
                    return Ok(Some(Found::Intact(frame)));
                }
                self.offset += FRAME_HEADER_LEN as u64;
                return Ok(Some(Found::Broken(frame)));
            }
            if !self.skip()? {
                return Ok(Some(Found::Junk(offset)));
            }
        }
        Ok(None)
    }

    /// Moves towards the next place that may be a frame. Returns whether it passed only zeros.
    fn skip(&mut self) -> Result<bool, DiskError> {
        let bytes = self.window.get(self.offset, LEAST_READ_BYTES as u64)?;
        let without_last = bytes.len().saturating_sub(FRAME_MAGIC.len()).max(1);
        let len = memmem::find(&bytes[1..], &FRAME_MAGIC).map_or(without_last, |at| at + 1);
        self.offset += len as u64;
        Ok(bytes[..len].iter().fold(0, |seen, byte| seen | byte) == 0)
    }

    pub fn body(&mut self, frame: Frame) -> Result<&[u8], DiskError> {
        let start = frame.offset + FRAME_HEADER_LEN as u64;
        self.window.get(start, frame.header.len)
    }
}
