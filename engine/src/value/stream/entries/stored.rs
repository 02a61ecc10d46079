//! Blocks on their way to and from the disk, each as an [`Outline`] and bytes.

use super::Entries;
use super::block::{Scan, SealedBlock, View};
use super::outline::{Malformed, Outline, Position};
use super::packed::is_packed;
use super::render::Renderer;
use super::tail::{MAX_BLOCK_BYTES, Tail};
use crate::value::stream::id::StreamId;

impl Entries {
    /// The sealed blocks whose base is at or above `base`, oldest first.
    ///
    /// A base names a block only while it lives: once the block is gone, its IDs can come again.
    pub fn sealed_from(&self, base: StreamId) -> impl Iterator<Item = &SealedBlock> {
        let blocks = self.sealed.iter_from(base.to_u128());
        blocks.map(|(_, block)| block)
    }

    /// The open block, if there is one.
    pub fn tail(&self) -> Option<(&Outline, &[u8])> {
        self.tail.view().map(|tail| (tail.outline, tail.bytes))
    }

    /// Adds a sealed block after the others, without a look at its bytes.
    ///
    /// If they are malformed, reads skip entries but do not panic. [`SealedBlock::verify`] tells.
    pub fn restore_sealed(&mut self, block: SealedBlock) -> Result<(), Malformed> {
        self.check_next(&block.outline)?;
        self.sealed.insert(block.outline.base().to_u128(), block);
        Ok(())
    }

    /// Adds the open block, which comes last and is verified.
    pub fn restore_tail(&mut self, outline: Outline, bytes: Vec<u8>) -> Result<(), Malformed> {
        self.check_next(&outline)?;
        let newest = verify(&outline, &bytes).filter(|_| !is_packed(&bytes));
        let newest = newest.ok_or(Malformed::Entries)?;
        self.tail = Tail {
            outline,
            bytes,
            newest,
            encoder: None,
        };
        Ok(())
    }

    fn check_next(&self, outline: &Outline) -> Result<(), Malformed> {
        if outline.live() == 0 {
            return Err(Malformed::Outline);
        }
        if !self.tail.is_empty() || self.last_id() >= Some(outline.base()) {
            return Err(Malformed::Order);
        }
        Ok(())
    }
}

impl SealedBlock {
    /// Decodes every entry, and checks the outline against them. The block must be in memory.
    pub fn verify(&self) -> Result<(), Malformed> {
        let newest = verify(&self.outline, self.body.scannable());
        newest.map(drop).ok_or(Malformed::Entries)
    }
}

/// Returns the place before the last entry.
fn verify(outline: &Outline, bytes: &[u8]) -> Option<Position> {
    let at = outline.origin();
    let mut scan = Scan { outline, bytes, at };
    let (mut renderer, mut resp) = (Renderer::new(), Vec::new());
    renderer.enter(View {
        outline,
        bytes,
        newest: None,
        cold: None,
    });
    let (mut newest, mut end, mut last_live) = (at, 0, None);
    for index in 0..outline.count() {
        let entry = scan.peek()?;
        resp.clear();
        let mut sound = end < MAX_BLOCK_BYTES && last_live < Some(entry.id);
        sound &= index > 0 || entry.id == outline.base();
        if !outline.is_deleted(index) {
            let is_first = last_live.replace(entry.id).is_none();
            let starts_here = [scan.at, at].contains(&outline.start());
            sound &= !is_first || (starts_here && entry.id == outline.first());
        }
        (sound && renderer.write(&entry, &mut resp)).then_some(())?;
        (newest, end) = (scan.at, entry.end);
        scan.pass(&entry);
    }
    // Writing an entry of a packed block has checked its length.
    let whole = (is_packed(bytes) || end == bytes.len()) && scan.at.previous == outline.end();
    (whole && last_live == Some(outline.last())).then_some(newest)
}
