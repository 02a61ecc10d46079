//! The entries of one stream: sealed blocks in a radix tree, and an open tail after them.
//!
//! Every block has a live entry. The tree's key is a block's base ID, which is above every live
//! ID of the blocks before it.

mod block;
mod codec;
mod cold;
mod column;
mod encode;
mod id_text;
mod lineage;
mod long;
mod model;
mod outline;
mod packed;
mod read;
mod render;
mod rows;
mod slice;
mod stage;
mod stored;
mod tail;
#[cfg(test)]
mod tests;
mod trim;
mod values;

use block::{Load, View};
use lineage::Lineage;
use tail::Tail;

pub use block::{Body, SealedBlock};
pub use cold::Thaw;
pub use id_text::IdText;
pub use long::LongEntry;
pub use outline::{Malformed, Outline};
pub use read::{Direction, Written};
pub use tail::BlockLimits;
pub use trim::{Garbage, Precision, TrimRule};

use super::id::StreamId;
use crate::tree::RadixTree;

type Blocks = RadixTree<SealedBlock, Load>;

/// A clone copies the tail and shares the rest. It is a snapshot that any thread can read.
#[derive(Clone, Debug, Default)]
pub struct Entries {
    sealed: Blocks,
    tail: Tail,
    lineage: Lineage,
}

impl Entries {
    /// The number of live entries.
    pub fn len(&self) -> u64 {
        self.sealed.weight().live + self.tail.outline.live()
    }

    /// While this stays the same, entries have only been appended.
    #[inline]
    pub fn lineage(&self) -> u64 {
        self.lineage.number()
    }

    pub fn is_empty(&self) -> bool {
        self.tail.is_empty() && self.sealed.is_empty()
    }

    pub fn first_id(&self) -> Option<StreamId> {
        let sealed = self.sealed.first().map(|(_, block)| &block.outline);
        Some(sealed.or(self.open_outline())?.first())
    }

    pub fn last_id(&self) -> Option<StreamId> {
        let sealed = || Some(&self.sealed.floor(u128::MAX)?.1.outline);
        Some(self.open_outline().or_else(sealed)?.last())
    }

    /// Unlike a [`View`], an outline never waits for a block that the start has left unread.
    fn open_outline(&self) -> Option<&Outline> {
        (!self.tail.is_empty()).then_some(&self.tail.outline)
    }

    pub fn block_count(&self) -> usize {
        self.sealed.len() + usize::from(!self.tail.is_empty())
    }

    /// The nodes of the tree, with the tail as one more.
    pub fn node_count(&self) -> usize {
        self.sealed.node_count() + usize::from(!self.tail.is_empty())
    }

    /// The heap in use, before the allocator's rounding.
    pub fn memory_bytes(&self) -> usize {
        self.sealed.memory_bytes() + self.sealed.weight().bytes + self.tail.memory_bytes()
    }

    /// Every block, oldest first, the tail included.
    #[cfg(any(test, feature = "fuzzing"))]
    pub fn blocks(&self) -> impl Iterator<Item = &Outline> {
        self.blocks_from(StreamId::MIN).map(|block| block.outline)
    }

    /// The first block with a live entry at or above `id`.
    pub fn outline_from(&self, id: StreamId) -> Option<&Outline> {
        let reaches = |outline: &&Outline| outline.last() >= id;
        let open = self.open_outline().filter(|open| open.base() <= id);
        let around = open.or_else(|| Some(&self.sealed.floor(id.to_u128())?.1.outline));
        (around.filter(reaches))
            .or_else(|| Some(&self.sealed.ceiling(id.to_u128())?.1.outline))
            .or_else(|| self.open_outline().filter(reaches))
    }

    /// Adds an entry whose ID is above every live one. `fields` alternates names and values.
    pub fn append(&mut self, id: StreamId, fields: &[&[u8]], limits: BlockLimits) {
        debug_assert!(fields.len().is_multiple_of(2) && self.last_id() < Some(id));
        if self.tail.takes(fields, limits) {
            self.tail.push(id, fields);
        } else {
            self.start_block(id, fields, limits);
        }
    }

    #[cold]
    #[inline(never)]
    fn start_block(&mut self, id: StreamId, fields: &[&[u8]], limits: BlockLimits) {
        self.seal();
        self.tail.start(id, fields);
        if self.tail.is_oversized(limits) {
            self.seal();
        }
    }

    fn seal(&mut self) {
        if !self.tail.is_empty() {
            let key = self.tail.outline.base().to_u128();
            self.sealed.insert(key, self.tail.seal());
        }
    }

    pub fn contains(&self, id: StreamId) -> bool {
        let block = self.block_from(id);
        block.is_some_and(|block| block.find(id).is_some())
    }

    /// Returns whether the entry was there.
    pub fn delete(&mut self, id: StreamId) -> bool {
        let Some(block) = self.block_from(id) else {
            return false;
        };
        let Some(at) = block.find(id) else {
            return false;
        };
        let (base, has_others) = (block.outline.base(), block.outline.live() > 1);
        self.lineage = Lineage::default();
        if has_others {
            self.change_block(base, |outline, bytes| block::delete(outline, bytes, at, id));
        } else if self.is_tail(base) {
            self.tail.clear();
        } else {
            self.sealed.remove(base.to_u128());
        }
        true
    }

    fn is_tail(&self, base: StreamId) -> bool {
        !self.tail.is_empty() && self.tail.outline.base() == base
    }

    fn change_block(&mut self, base: StreamId, change: impl FnOnce(&mut Outline, &[u8])) {
        if self.is_tail(base) {
            change(&mut self.tail.outline, &self.tail.bytes);
        } else {
            let key = base.to_u128();
            self.sealed.update(key, |block| block.change(change));
        }
    }

    fn first_block(&self) -> Option<View<'_>> {
        let sealed = self.sealed.first().map(|(_, block)| block.view());
        sealed.or_else(|| self.tail.view())
    }

    /// The last block whose base is at or below `id`.
    fn block_back_from(&self, id: StreamId) -> Option<View<'_>> {
        let tail = self.tail.view().filter(|tail| tail.outline.base() <= id);
        tail.or_else(|| Some(self.sealed.floor(id.to_u128())?.1.view()))
    }

    /// The first block with a live entry at or above `id`.
    fn block_from(&self, id: StreamId) -> Option<View<'_>> {
        let reaches = |block: &View| block.outline.last() >= id;
        self.block_back_from(id)
            .filter(reaches)
            .or_else(|| Some(self.sealed.ceiling(id.to_u128())?.1.view()))
            .or_else(|| self.tail.view().filter(reaches))
    }

    /// Looks for each block only when asked for it: most walks end in their first.
    fn blocks_from(&self, id: StreamId) -> impl Iterator<Item = View<'_>> {
        let mut from = Some(id);
        std::iter::from_fn(move || {
            let block = self.block_from(from?)?;
            let outline = block.outline;
            from = outline
                .last()
                .next()
                .filter(|_| !self.is_tail(outline.base()));
            Some(block)
        })
    }

    /// The number of live entries in the blocks before this one.
    fn live_before(&self, block: View) -> u64 {
        match block.outline.base() {
            base if self.is_tail(base) => self.sealed.weight().live,
            base => self.sealed.weight_below(base.to_u128()).live,
        }
    }

    /// The number of live entries up to `id`.
    fn live_through(&self, id: StreamId) -> u64 {
        self.block_back_from(id).map_or(0, |block| {
            self.live_before(block) + block.count(StreamId::MIN, id)
        })
    }
}
