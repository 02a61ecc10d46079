//! A queue of bytes in a file that has no name, and a limit.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// A file of no more than this is not cut back when the queue runs empty.
const KEPT_BYTES: u64 = 4 << 20;

/// The file is a ring, and starts over whenever the queue runs empty.
pub struct Spool {
    file: File,
    limit_bytes: u64,
    /// How many bytes have come and gone since it last started over.
    written: u64,
    read: u64,
}

pub fn scratch_file(dir: &Path) -> io::Result<File> {
    tempfile::tempfile_in(dir)
        .map_err(|error| io::Error::other(format!("cannot make a file in {dir:?}: {error}")))
}

impl Spool {
    pub fn new(dir: &Path, limit_bytes: u64) -> io::Result<Self> {
        Ok(Self {
            file: scratch_file(dir)?,
            limit_bytes,
            written: 0,
            read: 0,
        })
    }

    /// Returns how many of the bytes it took, which is none only if it is full.
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.limit_bytes - (self.written - self.read);
        let (offset, len) = self.span(self.written, room.min(bytes.len() as u64));
        self.file.write_all_at(&bytes[..len], offset)?;
        self.written += len as u64;
        Ok(len)
    }

    /// Appends up to `most` bytes to `out`. Returns how many, which is none only if it is empty.
    pub fn pop(&mut self, out: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        let (offset, len) = self.span(self.read, (self.written - self.read).min(most as u64));
        let start = out.len();
        out.resize(start + len, 0);
        self.file.read_exact_at(&mut out[start..], offset)?;
        self.read += len as u64;
        if self.read == self.written {
            if self.written > KEPT_BYTES {
                self.file.set_len(0)?;
            }
            (self.read, self.written) = (0, 0);
        }
        Ok(len)
    }

    /// Where in the file a run of bytes starts, and how much of it comes before the ring's end.
    fn span(&self, position: u64, len: u64) -> (u64, usize) {
        let offset = position % self.limit_bytes;
        (offset, len.min(self.limit_bytes - offset) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_keep_their_order_round_the_ring_and_the_file_keeps_its_limit() {
        let mut spool = Spool::new(&std::env::temp_dir(), 10).unwrap();
        let sent = Vec::from_iter(0..=255);
        let (mut rest, mut got) = (&sent[..], Vec::new());
        while got.len() < sent.len() {
            rest = &rest[spool.push(&rest[..rest.len().min(7)]).unwrap()..];
            spool.pop(&mut got, 3).unwrap();
            assert!(spool.file.metadata().unwrap().len() <= 10);
        }
        assert_eq!(got, sent);
    }
}
