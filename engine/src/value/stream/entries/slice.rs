//! Reading on from an ID, by bytes rather than by count.

use super::Entries;
use super::render::Renderer;
use crate::value::stream::id::StreamId;

impl Entries {
    /// Appends the entries above `after`, as [`Self::write_slice`] does, until they take
    /// `enough_bytes`. Returns how many there were, and the ID of the last.
    pub fn write_after(
        &self,
        after: StreamId,
        enough_bytes: usize,
        out: &mut Vec<u8>,
    ) -> Option<(usize, StreamId)> {
        let (first, end) = (after.next()?, out.len() + enough_bytes);
        let (mut renderer, mut count, mut last) = (Renderer::new(), 0, None);
        'blocks: for block in self.blocks_from(first) {
            renderer.enter(block);
            for entry in block.scan_from(first) {
                if !renderer.write(&entry, out) {
                    break 'blocks;
                }
                (count, last) = (count + 1, Some(entry.id));
                if out.len() >= end {
                    break 'blocks;
                }
            }
        }
        Some((count, last?))
    }

    /// Appends the entries of one block in the same form, from `first` on. Returns their IDs.
    pub fn write_block(&self, first: StreamId, out: &mut Vec<u8>) -> Vec<StreamId> {
        let Some(block) = self.block_from(first) else {
            return Vec::new();
        };
        let mut renderer = Renderer::new();
        renderer.enter(block);
        let written = block
            .scan_from(first)
            .take_while(|entry| renderer.write(entry, out));
        written.map(|entry| entry.id).collect()
    }
}
