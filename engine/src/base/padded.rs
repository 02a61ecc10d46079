//! A buffer of bytes with some room behind its end.
//!
//! Short pieces can be written there at a fixed length, and read at any offset that fits a byte,
//! without a call or a check for each.

use super::prefetch;

pub const ROOM_BYTES: usize = 640;
/// An emptied buffer keeps at most this much memory.
const RETAINED_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct PaddedBytes {
    /// It does not shrink while it holds anything, so room that was once there stays readable.
    bytes: Vec<u8>,
    len: usize,
}

impl PaddedBytes {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    #[inline]
    pub fn as_slice(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Its bytes, and the room behind them.
    #[inline]
    pub fn padded(&self) -> &[u8] {
        &self.bytes
    }

    /// Where a piece of about `len` bytes is written, before [`Self::advance`].
    #[inline(always)]
    pub fn room(&mut self, len: usize) -> &mut [u8; ROOM_BYTES] {
        if self.bytes.len() < self.len + ROOM_BYTES {
            self.grow();
        }
        let room = &mut self.bytes[self.len..];
        prefetch::while_writing(room, len);
        room.first_chunk_mut().expect("it has grown")
    }

    #[inline(always)]
    pub fn advance(&mut self, len: usize) {
        self.len += len;
    }

    #[inline]
    pub fn extend(&mut self, piece: &[u8]) {
        let (start, end) = (self.len, self.len + piece.len());
        self.len = end;
        if end + ROOM_BYTES <= self.bytes.len() {
            prefetch::while_writing(&self.bytes[start..], piece.len());
            self.bytes[start..end].copy_from_slice(piece);
        } else {
            self.bytes.truncate(start);
            self.bytes.reserve(piece.len() + 2 * ROOM_BYTES);
            self.bytes.extend_from_slice(piece);
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        self.bytes.resize(self.len + 2 * ROOM_BYTES, 0);
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.capacity() > RETAINED_BYTES {
            self.bytes = Vec::new();
        }
        self.len = 0;
    }
}
