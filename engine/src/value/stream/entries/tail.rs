//! The open block, which appends go to.

use std::mem;

use super::block::{SealedBlock, View};
use super::encode::{Encoder, write_first};
use super::outline::{MAX_BLOCK_ENTRIES, Outline, Position};
use super::packed::Packing;
use crate::value::stream::id::StreamId;

/// No block takes another entry past this size, whatever its limits say.
pub const MAX_BLOCK_BYTES: usize = 1 << 20;
/// A buffer larger than this is not kept for the next block.
const LARGE_BYTES: usize = 16 << 10;
/// An encoder would outweigh a smaller stream, so that makes one for each entry.
const ENTRIES_WORTH_AN_ENCODER: u32 = 5;
const BYTES_WORTH_AN_ENCODER: usize = 2 << 10;

/// When a block closes. 0 means no limit of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockLimits {
    /// Deleted entries count.
    pub max_entries: u64,
    /// Compared with the block as packed, plus the new entry as sent.
    pub max_bytes: u64,
}

impl BlockLimits {
    fn entries(self) -> u32 {
        capped(self.max_entries, MAX_BLOCK_ENTRIES.into()) as u32
    }

    fn bytes(self) -> usize {
        capped(self.max_bytes, MAX_BLOCK_BYTES as u64) as usize
    }
}

/// `limit`, unless it is 0 or above `cap`.
fn capped(limit: u64, cap: u64) -> u64 {
    limit.wrapping_sub(1).min(cap - 1) + 1
}

/// It is either empty or has a live entry.
#[derive(Clone, Debug, Default)]
pub struct Tail {
    pub outline: Outline,
    pub bytes: Vec<u8>,
    /// Before the last entry, if that is not also the first.
    pub newest: Position,
    pub encoder: Option<Box<Encoder>>,
}

impl Tail {
    pub fn is_empty(&self) -> bool {
        self.outline.count() == 0
    }

    pub fn view(&self) -> Option<View<'_>> {
        (!self.is_empty()).then_some(View {
            outline: &self.outline,
            bytes: &self.bytes,
            newest: (self.outline.count() > 1).then_some(&self.newest),
            cold: None,
        })
    }

    pub fn memory_bytes(&self) -> usize {
        let encoder = self.encoder.as_deref().map_or(0, Encoder::memory_bytes);
        self.bytes.capacity() + self.outline.memory_bytes() + encoder
    }

    /// Whether `fields` can join the entries that are here.
    #[inline(always)]
    pub fn takes(&self, fields: &[&[u8]], limits: BlockLimits) -> bool {
        let (pairs, _) = fields.as_chunks::<2>();
        let sent = pairs.iter().map(|[name, value]| name.len() + value.len());
        (1..limits.entries()).contains(&self.outline.count())
            && self.bytes.len() + sent.sum::<usize>() < limits.bytes()
    }

    /// Whether the block is full already, and too large to copy for each snapshot.
    pub fn is_oversized(&self, limits: BlockLimits) -> bool {
        self.bytes.len() >= limits.bytes().max(LARGE_BYTES)
    }

    pub fn start(&mut self, id: StreamId, fields: &[&[u8]]) {
        write_first(&mut self.bytes, fields);
        self.outline.push(id);
    }

    #[inline(always)]
    pub fn push(&mut self, id: StreamId, fields: &[&[u8]]) {
        let previous = self.outline.end();
        self.newest = Position {
            previous,
            index: self.outline.count(),
            offset: self.bytes.len() as u32,
        };
        self.outline.push(id);
        match &mut self.encoder {
            Some(encoder) => encoder.write(&mut self.bytes, previous, id, fields),
            None => self.write_with_new_encoder(previous, id, fields),
        }
    }

    #[cold]
    #[inline(never)]
    fn write_with_new_encoder(&mut self, previous: StreamId, id: StreamId, fields: &[&[u8]]) {
        let mut encoder = Encoder::default();
        encoder.write(&mut self.bytes, previous, id, fields);
        if self.outline.count() >= ENTRIES_WORTH_AN_ENCODER
            || self.bytes.len() >= BYTES_WORTH_AN_ENCODER
        {
            self.encoder = Some(Box::new(encoder));
        }
    }

    pub fn seal(&mut self) -> SealedBlock {
        let mut outline = mem::take(&mut self.outline);
        let packed = match &mut self.encoder {
            Some(encoder) => encoder.packing.pack(&outline, &self.bytes),
            None => Packing::default().pack(&outline, &self.bytes),
        };
        let bytes = match packed {
            Some(packed) => {
                outline.forget_start();
                packed.into()
            }
            None => self.bytes.as_slice().into(),
        };
        self.clear();
        SealedBlock::new(outline, bytes)
    }

    pub fn clear(&mut self) {
        if self.bytes.capacity() > LARGE_BYTES {
            self.bytes = Vec::new();
        }
        self.bytes.clear();
        self.outline = Outline::default();
        if let Some(encoder) = &mut self.encoder {
            encoder.reset();
        }
    }
}
