//! What saving and loading need of a list.

use super::middle::Sealed;
use super::{End, List, MalformedChunk, chunk};
use crate::disk::blob::Blob;

impl List {
    /// The packed items outside the sealed chunks at one end. A short list has all at the left.
    pub fn open_bytes(&self, end: End) -> &[u8] {
        match end {
            End::Left => self.head.bytes(),
            End::Right => self.rest.as_ref().map_or(&[], |rest| rest.tail.bytes()),
        }
    }

    /// The sealed chunk at a cursor, which starts at 0, and the cursor after it.
    pub fn sealed_at(&self, cursor: u128) -> Option<(&Blob, u128)> {
        let (key, chunk) = self.rest.as_ref()?.middle.ceiling(cursor)?;
        Some((&chunk.bytes, key + 1))
    }

    /// Adds a sealed chunk at the right.
    pub fn push_sealed(&mut self, bytes: Blob) -> Result<(), MalformedChunk> {
        let len = chunk::checked_len(&bytes).ok_or(MalformedChunk)?;
        let middle = self.seal(End::Right);
        middle.push(End::Right, Sealed { bytes, len });
        Ok(())
    }
}
