//! Removing the oldest entries.

use std::mem;

use super::{Entries, Load, SealedBlock, block};
use crate::tree::{Teardown, Weight};
use crate::value::stream::id::StreamId;

/// About this much is freed in one step.
const SLICE_BYTES: usize = 128 << 10;
/// What a branch of the tree counts for, in bytes.
const BRANCH_COST: usize = 256;

/// Which entries should stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrimRule {
    /// The newest so many.
    MaxLen(u64),
    /// Those at or above this ID.
    MinId(StreamId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Exact,
    /// Only blocks that go whole, with at most `limit` entries between them (0: any number).
    WholeBlocks {
        limit: u64,
    },
}

/// The oldest `count` entries, of which `through` is the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trim {
    pub through: StreamId,
    pub count: u64,
}

/// Blocks to be freed a slice at a time. Dropping it frees the rest at once.
#[derive(Debug)]
pub struct Garbage(Teardown<SealedBlock, Load>);

impl Garbage {
    /// Returns whether all is freed.
    pub fn free_some(&mut self) -> bool {
        let mut freed_bytes = 0;
        while freed_bytes < SLICE_BYTES && !self.0.is_empty() {
            freed_bytes += self.0.step().map_or(BRANCH_COST, |it| Load::of(&it).bytes);
        }
        self.0.is_empty()
    }
}

impl Entries {
    /// What a trim would remove, if anything.
    pub fn plan_trim(&self, rule: TrimRule, precision: Precision) -> Option<Trim> {
        match (rule, precision) {
            (TrimRule::MaxLen(len), Precision::Exact) => self.oldest(self.len().checked_sub(len)?),
            (TrimRule::MinId(id), Precision::Exact) => {
                (self.first_id()? < id).then_some(())?;
                self.oldest(self.live_through(id.previous()?))
            }
            (_, Precision::WholeBlocks { limit }) => {
                let spare = match rule {
                    TrimRule::MaxLen(len) => self.len().checked_sub(len)?,
                    TrimRule::MinId(id) => self.live_in_blocks_below(id)?,
                };
                self.oldest_blocks(if limit == 0 { spare } else { spare.min(limit) })
            }
        }
    }

    /// What a trim of every entry at or below `id` would remove, if anything.
    pub fn plan_trim_through(&self, id: StreamId) -> Option<Trim> {
        (self.first_id()? <= id).then_some(())?;
        self.oldest(self.live_through(id))
    }

    /// How many of the newest entries fit into `bytes`, as packed. In the block where the room
    /// ends, each entry counts for an equal share.
    pub fn newest_within(&self, bytes: u64) -> u64 {
        let (sealed, tail_bytes) = (self.sealed.weight(), self.tail.bytes.len() as u64);
        let Some(excess @ 1..) = (sealed.packed_bytes() + tail_bytes).checked_sub(bytes) else {
            return self.len();
        };
        let found = self.sealed.find_by_weight(|it| it.packed_bytes() >= excess);
        let (before, outline, block_bytes) = match found {
            Some((before, block)) => (before, &block.outline, Load::of(block).packed_bytes()),
            None => (sealed, &self.tail.outline, tail_bytes),
        };
        let room = before.packed_bytes() + block_bytes - excess;
        let fitting = room * u64::from(outline.count()) / block_bytes;
        self.len() - before.live - outline.live().saturating_sub(fitting)
    }

    /// As in Redis, a deleted entry at or above `id` keeps its block too. That may be overlooked
    /// if a later block starts below it, which takes an ID that was set back.
    fn live_in_blocks_below(&self, id: StreamId) -> Option<u64> {
        (self.first_block()?.outline.end() < id).then_some(())?;
        let block = self.block_back_from(id)?;
        let whole = block.outline.end() < id;
        Some(self.live_before(block) + if whole { block.outline.live() } else { 0 })
    }

    fn oldest(&self, count: u64) -> Option<Trim> {
        let through = match count {
            0 => return None,
            1 => self.first_id()?,
            _ => {
                let (before, block) = match self.sealed.find_by_weight(|load| load.live >= count) {
                    Some((before, block)) => (before, block.view()),
                    None => (self.sealed.weight(), self.tail.view()?),
                };
                block.scan().nth((count - before.live - 1) as usize)?.id
            }
        };
        Some(Trim { through, count })
    }

    /// As many blocks as hold at most `most` entries.
    fn oldest_blocks(&self, most: u64) -> Option<Trim> {
        if self.first_block()?.outline.live() > most {
            return None;
        }
        if self.len() <= most {
            let (through, count) = (self.last_id()?, self.len());
            return Some(Trim { through, count });
        }
        let (gone, kept) = match self.sealed.find_by_weight(|load| load.live > most) {
            Some((before, block)) => (before, &block.outline),
            None => (self.sealed.weight(), &self.tail.outline),
        };
        let last = self.block_back_from(kept.base().previous()?)?;
        Some(Trim {
            through: last.outline.last(),
            count: gone.live,
        })
    }

    /// Removes every entry at or below `through`. Returns the blocks that went, if they are too
    /// many to free at once.
    pub fn trim_through(&mut self, through: StreamId) -> Option<Garbage> {
        self.lineage = Default::default();
        let mut garbage = None;
        // One block is the usual catch, and removing it is cheaper than a split.
        if let Some((key, head)) = self.sealed.first()
            && head.outline.last() <= through
        {
            self.sealed.remove(key);
            garbage = self.detach_through(through);
        }
        if let Some(head) = self.first_block()
            && head.outline.first() <= through
        {
            if head.outline.last() <= through {
                self.tail.clear();
            } else {
                self.change_block(head.outline.base(), |outline, bytes| {
                    block::trim_through(outline, bytes, through);
                });
            }
        }
        garbage
    }

    /// Takes out the sealed blocks that have no live entry above `through`.
    fn detach_through(&mut self, through: StreamId) -> Option<Garbage> {
        let kept = through.next().and_then(|id| self.block_from(id));
        let gone = match kept.map(|block| block.outline.base()) {
            Some(base) => self.sealed.split_below(base.to_u128()),
            None => mem::take(&mut self.sealed),
        };
        (gone.weight().bytes > SLICE_BYTES).then(|| Garbage(gone.into()))
    }

    pub fn into_garbage(self) -> Garbage {
        Garbage(self.sealed.into())
    }
}
