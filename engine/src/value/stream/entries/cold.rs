//! Sealed blocks whose bytes have left memory.
//!
//! Such a block keeps a *skeleton*: the same entries in the same format, each with an empty body.
//! So all that finds, counts, deletes or trims entries works on it as it is. Only writing an entry
//! out needs the bytes, which a *thaw* brings.
//!
//! Invariant: a stream's cold blocks come before all of its others.

use std::borrow::Cow;
use std::iter;
use std::sync::Arc;

use super::block::{Body, Scan, SealedBlock, View};
use super::codec::{STEP_NEXT_MS, STEP_NEXT_SEQ};
use super::encode::put_id;
use super::outline::{MAX_BLOCK_ENTRIES, Outline};
use super::read::Direction;
use super::{BlockLimits, Entries};
use crate::disk::bulk::{Place, Sink};
use crate::disk::cold::{Age, BlockCache, BlockPin, Catalog, ColdBlob, Fault, Segment};
use crate::value::stream::id::StreamId;

/// What cooling a block costs beside its bytes, in bytes.
const STEP_COST: u64 = 512;
/// Blocks double in size each time that a stream's cold bytes reach four times this.
const LEAST_WIDENED_STREAM_BYTES: u64 = 128 << 10;
const WIDEST_BLOCK_BYTES: u64 = 64 << 10;

/// The skeletons of IDs that count up by one, which blocks share.
static COUNTING: [[u8; MAX_BLOCK_ENTRIES as usize]; 2] = {
    let mut by_ms = [STEP_NEXT_MS; _];
    by_ms[0] = STEP_NEXT_SEQ;
    [[STEP_NEXT_SEQ; _], by_ms]
};

fn skeleton(outline: &Outline, bytes: &[u8]) -> Cow<'static, [u8]> {
    let at = outline.origin();
    let mut scan = Scan { outline, bytes, at };
    let mut skeleton = Vec::with_capacity(outline.count() as usize);
    while let Some(entry) = scan.peek() {
        put_id(&mut skeleton, scan.at.previous, entry.id);
        scan.pass(&entry);
    }
    skeleton.shrink_to_fit();
    match COUNTING.iter().find(|ids| ids.starts_with(&skeleton)) {
        Some(ids) => Cow::Borrowed(&ids[..skeleton.len()]),
        None => Cow::Owned(skeleton),
    }
}

impl SealedBlock {
    /// Lets go of the bytes, which are at `place` in `segment`.
    fn cool(&mut self, segment: Arc<Segment>, place: Place) {
        let skeleton = skeleton(&self.outline, self.body.scannable());
        self.body = Body::Cold(ColdBlob::new(segment, place, skeleton));
        self.outline.forget_start();
    }
}

/// Where the entries of one block can be written from.
pub enum Thaw {
    /// From the entries that were asked.
    Warm,
    /// From these, which have that block alone.
    Loaded(Entries),
    /// From nowhere yet: the block is being read.
    Waiting,
    Failed(Fault),
}

impl Entries {
    #[inline]
    pub fn has_cold_blocks(&self) -> bool {
        self.cold_bytes() > 0
    }

    /// Of the sealed blocks on disk alone.
    #[inline]
    pub fn cold_bytes(&self) -> u64 {
        self.sealed.weight().cold_bytes
    }

    /// Of the sealed blocks in memory.
    pub fn warm_bytes(&self) -> u64 {
        self.sealed.weight().warm_bytes
    }

    /// Each cold block costs memory, so a stream with many cold bytes gets larger blocks. They grow
    /// with the root of that size, which keeps the open blocks of many streams small as well.
    #[inline]
    pub fn widen(&self, limits: BlockLimits) -> BlockLimits {
        let Some(log) = (self.cold_bytes() / LEAST_WIDENED_STREAM_BYTES).checked_ilog2() else {
            return limits;
        };
        let wider = limits.max_bytes.saturating_mul(1 << (log / 2));
        BlockLimits {
            max_bytes: wider.min(WIDEST_BLOCK_BYTES).max(limits.max_bytes),
            ..limits
        }
    }

    /// The base and the place of the first sealed block in memory, if it has been written.
    fn first_warm(&self) -> Option<(StreamId, Place)> {
        let (_, block) = self.sealed.find_by_weight(|load| load.warm_bytes > 0)?;
        let place = match &block.body {
            Body::Late(unread) if !unread.is_read() => unread.place(),
            body => body.warm()?.home().get()?,
        };
        Some((block.outline.base(), place))
    }

    /// Writes the first sealed block in memory, if there is one. It must not have a place yet.
    pub fn store_first_warm(&self, sink: &mut dyn Sink) -> Option<Place> {
        let (_, block) = self.sealed.find_by_weight(|load| load.warm_bytes > 0)?;
        let blob = block.body.warm()?;
        Some(sink.store(blob.home(), blob))
    }

    /// The age of the block that would leave memory next, if that is safely in a segment.
    pub fn age_in(&self, catalog: &Catalog) -> Option<Age> {
        Some(catalog.find(self.first_warm()?.1)?.1)
    }

    /// Takes the first blocks out of memory, for as long as they are saved and as old as `age`.
    pub fn cool(&mut self, catalog: &Catalog, age: Age, budget_bytes: &mut u64) {
        while *budget_bytes > 0
            && let Some((base, place)) = self.first_warm()
            && let Some((segment, _)) = catalog.find(place).filter(|found| found.1 <= age)
        {
            let cool = |block: &mut SealedBlock| block.cool(segment.clone(), place);
            self.sealed.update(base.to_u128(), cool);
            *budget_bytes = budget_bytes.saturating_sub(place.len + STEP_COST);
        }
    }

    /// Whether it is certain that [`Self::write_slice`] needs no cold block for these arguments.
    #[inline]
    pub fn is_warm(
        &self,
        first: StreamId,
        last: StreamId,
        direction: Direction,
        count: u64,
    ) -> bool {
        !self.has_cold_blocks() || count == 0 || self.is_above_cold(first, last, direction, count)
    }

    #[inline(never)]
    fn is_above_cold(
        &self,
        first: StreamId,
        last: StreamId,
        direction: Direction,
        count: u64,
    ) -> bool {
        let total = self.cold_bytes();
        let newest_cold = self.sealed.find_by_weight(|load| load.cold_bytes >= total);
        let Some(warm) = newest_cold.and_then(|(_, block)| block.outline.last().next()) else {
            return false;
        };
        first >= warm
            || (direction == Direction::Backward
                && warm <= last
                && self.count_range(warm, last, count) == count)
    }

    /// Whether the entry is there, and needs a thaw to be written.
    pub fn is_cold(&self, id: StreamId) -> bool {
        let block = self.block_from(id);
        block.is_some_and(|block| block.cold.is_some() && block.find(id).is_some())
    }

    /// The first block with a live entry at `id` or beyond it.
    fn block_toward(&self, id: StreamId, direction: Direction) -> Option<View<'_>> {
        if direction == Direction::Forward {
            return self.block_from(id);
        }
        let block = self.block_back_from(id)?;
        match block.outline.first() <= id {
            true => Some(block),
            false => self.block_back_from(block.outline.base().previous()?),
        }
    }

    fn block_beside(&self, block: View, direction: Direction) -> Option<View<'_>> {
        let id = match direction {
            Direction::Forward => block.outline.last().next()?,
            Direction::Backward => block.outline.base().previous()?,
        };
        self.block_toward(id, direction)
    }

    /// The first and last live ID of the block in which a read from `id` starts.
    pub fn block_bounds(&self, id: StreamId, direction: Direction) -> Option<(StreamId, StreamId)> {
        let outline = self.block_toward(id, direction)?.outline;
        Some((outline.first(), outline.last()))
    }

    /// Asks for the block in which a read of `count` entries from `id` starts, and reads ahead.
    /// `pin` is to be kept from one call to the next.
    pub fn thaw_range(
        &self,
        (id, direction, count): (StreamId, Direction, u64),
        pin: &mut Option<BlockPin>,
        block_cache: &mut BlockCache,
    ) -> Thaw {
        let Some(block) = self
            .block_toward(id, direction)
            .filter(|it| it.cold.is_some())
        else {
            return Thaw::Warm;
        };
        let back = match direction {
            Direction::Forward => Direction::Backward,
            Direction::Backward => Direction::Forward,
        };
        // A reader who comes from the block before is paging, and will want more than it asks for.
        let behind = self
            .block_beside(block, back)
            .and_then(|behind| behind.cold);
        let mut wanted = match (behind.is_some_and(|blob| block_cache.has(blob)), direction) {
            (true, _) => u64::MAX,
            (false, Direction::Forward) => count.saturating_sub(block.count(id, StreamId::MAX)),
            (false, Direction::Backward) => count.saturating_sub(block.count(StreamId::MIN, id)),
        };
        let mut latest = block;
        let following = iter::from_fn(|| {
            (wanted > 0).then_some(())?;
            latest = self.block_beside(latest, direction)?;
            wanted = wanted.saturating_sub(latest.outline.live());
            latest.cold
        });
        thaw(block, following, pin, block_cache)
    }

    /// As [`Self::thaw_range`], for a reader who goes on from `after` to the end.
    #[inline]
    pub fn thaw_after(
        &self,
        after: StreamId,
        pin: &mut Option<BlockPin>,
        block_cache: &mut BlockCache,
    ) -> Thaw {
        match after.next() {
            Some(id) if self.has_cold_blocks() => {
                self.thaw_range((id, Direction::Forward, u64::MAX), pin, block_cache)
            }
            _ => Thaw::Warm,
        }
    }

    /// Asks for the block of the entry `id`, and reads ahead for the `later` ones. `pin` is to be
    /// kept from one call to the next.
    pub fn thaw(
        &self,
        id: StreamId,
        later: impl Iterator<Item = StreamId>,
        pin: &mut Option<BlockPin>,
        block_cache: &mut BlockCache,
    ) -> Thaw {
        match self.block_from(id) {
            Some(block) if self.is_cold(id) => {
                let following = later.map_while(|id| self.block_from(id)?.cold);
                thaw(block, following, pin, block_cache)
            }
            _ => Thaw::Warm,
        }
    }
}

fn thaw<'a>(
    block: View,
    following: impl Iterator<Item = &'a ColdBlob>,
    held: &mut Option<BlockPin>,
    block_cache: &mut BlockCache,
) -> Thaw {
    let blob = block.cold.expect("the block is cold");
    let pin = held.take().filter(|pin| pin.is_of(blob));
    let pin = pin.unwrap_or_else(|| block_cache.pin(blob, following));
    match pin.outcome() {
        Some(Ok(bytes)) => {
            let (outline, body) = (block.outline.clone(), Body::Warm(bytes.clone()));
            let mut entries = Entries::default();
            let key = outline.base().to_u128();
            entries.sealed.insert(key, SealedBlock { outline, body });
            Thaw::Loaded(entries)
        }
        Some(Err(fault)) => Thaw::Failed(fault.clone()),
        None => {
            *held = Some(pin);
            Thaw::Waiting
        }
    }
}
