//! The format of a sealed block whose columns are packed to the bit.
//!
//! A block is packed when it is sealed, if that makes it smaller. Its entries must all have the
//! same names, and IDs such as the server makes. Varints, codes and models are those of
//! [`super::codec`]. An offset in the block's outline counts rows.
//!
//! | part | meaning |
//! | --- | --- |
//! | 1 byte | 1, or 2 if the layout is compressed. No other block starts with these. |
//! | 1 byte | the bits of a gap |
//! | 2 bytes | the bits of a row, little-endian |
//! | rows | one for each entry, lowest bit first, padded to a byte at their end |
//! | layout | if compressed, its length as a varint and then one LZ4 block |
//!
//! A *row* is a gap and then an index for each column. After the ID `ms-s`, a gap of 0 gives
//! `ms-(s+1)`, and any other `(ms+gap)-0`. So IDs are found without the layout.
//!
//! The *layout* is a varint number of pairs, a literal for each name and each model, and then
//! each column's list of values:
//!
//! - a varint, which is its number of texts times 32 plus its number of ranges;
//! - for each *range*, the code of its lowest number, and a varint count of the numbers after that;
//! - for each *text*, a literal or a splice.
//!
//! An index counts through the ranges and then the texts, and has the fewest bits that reach the
//! last. A column without either always holds its model.

mod layout;
mod pack;

pub use layout::{Layout, Numbers, Value};
pub use pack::Packing;

use super::codec::Entry;
use super::outline::Position;
use crate::base::short::eight_at;
use crate::value::stream::id::StreamId;

const PACKED: u8 = 1;
const COMPRESSED: u8 = 2;
const HEADER_BYTES: usize = 4;
/// A field is read with one load of eight bytes, wherever it starts in the first.
const MAX_FIELD_BITS: u32 = 56;
const RANGE_COUNT_BITS: u32 = 5;
const MAX_LAYOUT_BYTES: usize = 2 << 20;

#[inline(always)]
pub fn is_packed(block: &[u8]) -> bool {
    matches!(block.first(), Some(&(PACKED | COMPRESSED)))
}

#[derive(Clone, Copy)]
struct Header {
    is_compressed: bool,
    gap_bits: u32,
    row_bits: usize,
}

impl Header {
    #[inline(always)]
    fn read(block: &[u8]) -> Option<Self> {
        let &[kind, gap_bits, low, high] = block.first_chunk()?;
        Some(Self {
            is_compressed: kind == COMPRESSED,
            gap_bits: u32::from(gap_bits).min(MAX_FIELD_BITS),
            row_bits: u16::from_le_bytes([low, high]).into(),
        })
    }

    /// The bit at which a row starts.
    #[inline(always)]
    fn row(self, index: usize) -> usize {
        HEADER_BYTES * 8 + index * self.row_bits
    }
}

/// The entry of one row. Its body is the bit at which its indexes start.
#[inline(always)]
pub fn read_row(block: &[u8], index: usize, previous: StreamId) -> Option<Entry> {
    let header = Header::read(block)?;
    let at = header.row(index);
    let id = following(previous, word_at(block, at)? & mask(header.gap_bits));
    Some(Entry::of_row(id, at + header.gap_bits as usize, index + 1))
}

/// Passes the rows whose IDs are below `id`, faster than reading each would.
pub fn skip_rows(block: &[u8], count: u32, at: &mut Position, id: StreamId) {
    let Some(header) = Header::read(block) else {
        return;
    };
    let (mut previous, mut row, mask) = (at.previous, at.offset, mask(header.gap_bits));
    for _ in at.index..count {
        let next = match word_at(block, header.row(row as usize)).map(|word| word & mask) {
            Some(gap) => following(previous, gap),
            None => break,
        };
        if next.to_u128() >= id.to_u128() {
            break;
        }
        (previous, row) = (next, row.wrapping_add(1));
    }
    at.index += row.wrapping_sub(at.offset);
    (at.previous, at.offset) = (previous, row);
}

#[inline(always)]
fn following(previous: StreamId, gap: u64) -> StreamId {
    match gap {
        0 => StreamId::new(previous.ms, previous.seq.wrapping_add(1)),
        gap => StreamId::new(previous.ms.wrapping_add(gap), 0),
    }
}

fn mask(bits: u32) -> u64 {
    (1 << bits) - 1
}

/// The fewest bits that tell `count` things apart.
fn bits_for(count: u64) -> u32 {
    u64::BITS - count.saturating_sub(1).leading_zeros()
}

/// At least [`MAX_FIELD_BITS`] from the bit `at` on.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> Option<u64> {
    let word = match bytes.get(at / 8..at / 8 + 8) {
        Some(word) => eight_at(word, 0),
        None => short_word(bytes.get(at / 8..)?),
    };
    Some(word >> (at % 8))
}

#[cold]
fn short_word(bytes: &[u8]) -> u64 {
    let from_the_end = bytes.iter().rev();
    from_the_end.fold(0, |word, &byte| word << 8 | u64::from(byte))
}
