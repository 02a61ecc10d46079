//! What is known about a block without its bytes: its IDs, its count and its deletions.
//!
//! Stored, an outline is a run of varints: the IDs of the first and last entry (each `ms`, `seq`),
//! the number of entries, and the number deleted. If that is not 0, there follow the first and
//! last live ID, the ID before the first live entry, that entry's offset, and one varint for each
//! 64 entries, with a bit set for each deleted one, lowest first. An offset of 0 stands for the
//! block's start, wherever the first live entry is.

use smallvec::SmallVec;

use super::codec::{before, put_varint, varint};
use crate::value::stream::id::StreamId;

/// No block holds more, whatever its limits say.
pub const MAX_BLOCK_ENTRIES: u32 = 1 << 14;

/// Why stored bytes are not a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("a block's outline is cut short or contradicts itself")]
    Outline,
    #[error("a block's entries do not decode, or do not match its outline")]
    Entries,
    #[error("a block is out of order")]
    Order,
}

/// The place just before an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    /// No live entry before this place has a higher ID.
    pub previous: StreamId,
    pub index: u32,
    pub offset: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Marks {
    bits: SmallVec<[u64; 2]>,
    deleted: u32,
    /// Before the first live entry, or else before the first of all.
    start: Position,
    first: StreamId,
    last: StreamId,
}

/// A block's live IDs ascend. A deleted ID may be above later ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    base: StreamId,
    end: StreamId,
    count: u32,
    marks: Option<Box<Marks>>,
}

impl Outline {
    /// The ID of the first entry, deleted or not. It stays the same for the block's life.
    pub fn base(&self) -> StreamId {
        self.base
    }

    /// The ID of the last entry, deleted or not.
    pub fn end(&self) -> StreamId {
        self.end
    }

    /// The first live ID.
    pub fn first(&self) -> StreamId {
        self.marks.as_ref().map_or(self.base, |marks| marks.first)
    }

    /// The last live ID.
    pub fn last(&self) -> StreamId {
        self.marks.as_ref().map_or(self.end, |marks| marks.last)
    }

    /// The number of live entries.
    pub fn live(&self) -> u64 {
        (self.count - self.marks.as_ref().map_or(0, |marks| marks.deleted)).into()
    }

    /// The number of entries, deleted ones included.
    pub(super) fn count(&self) -> u32 {
        self.count
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.marks.as_ref().map_or(0, |marks| {
            size_of::<Marks>() + usize::from(marks.bits.spilled()) * size_of_val(&*marks.bits)
        })
    }

    /// Before the first entry.
    pub(super) fn origin(&self) -> Position {
        Position {
            previous: before(self.base),
            ..Position::default()
        }
    }

    /// No live entry lies before this.
    pub(super) fn start(&self) -> Position {
        let marks = self.marks.as_ref();
        marks.map_or_else(|| self.origin(), |marks| marks.start)
    }

    #[inline(always)]
    pub(super) fn is_deleted(&self, index: u32) -> bool {
        self.marks.as_ref().is_some_and(|marks| {
            let word = marks.bits.get(index as usize / 64);
            word.is_some_and(|word| word >> (index % 64) & 1 != 0)
        })
    }

    #[inline(always)]
    pub(super) fn push(&mut self, id: StreamId) {
        if self.count == 0 {
            self.base = id;
        }
        self.count += 1;
        self.end = id;
        if let Some(marks) = &mut self.marks {
            marks.last = id;
        }
    }

    fn marks_mut(&mut self) -> &mut Marks {
        let start = self.origin();
        self.marks.get_or_insert_with(|| {
            Box::new(Marks {
                bits: SmallVec::new(),
                deleted: 0,
                start,
                first: self.base,
                last: self.end,
            })
        })
    }

    /// Marks a live entry as deleted. The caller moves the first or last live ID past it.
    pub(super) fn mark(&mut self, index: u32) {
        let (marks, word) = (self.marks_mut(), index as usize / 64);
        if marks.bits.len() <= word {
            marks.bits.resize(word + 1, 0);
        }
        marks.bits[word] |= 1 << (index % 64);
        marks.deleted += 1;
    }

    /// The live IDs only ever narrow, so malformed bytes cannot put blocks out of order.
    pub(super) fn set_first(&mut self, start: Position, first: StreamId) {
        let marks = self.marks_mut();
        (marks.start, marks.first) = (start, first.clamp(marks.first, marks.last));
    }

    /// Leaves the outline with no offset, so that it fits a block's bytes, packed or not, and its skeleton.
    pub(super) fn forget_start(&mut self) {
        let origin = self.origin();
        if let Some(marks) = &mut self.marks {
            marks.start = origin;
        }
    }

    pub(super) fn set_last(&mut self, last: StreamId) {
        let marks = self.marks_mut();
        marks.last = last.clamp(marks.first, marks.last);
    }

    /// Appends the stored form.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut put = |numbers: &[u64]| numbers.iter().for_each(|n| put_varint(out, *n));
        let (base, end, count) = (self.base, self.end, u64::from(self.count));
        put(&[base.ms, base.seq, end.ms, end.seq]);
        put(&[count, count - self.live()]);
        if let Some(marks) = &self.marks {
            for id in [marks.first, marks.last, marks.start.previous] {
                put(&[id.ms, id.seq]);
            }
            put(&[marks.start.offset.into()]);
            for word in 0..self.count.div_ceil(64) as usize {
                put(&[marks.bits.get(word).copied().unwrap_or(0)]);
            }
        }
    }

    /// Takes a stored outline off the front of `input`.
    pub fn decode(input: &mut &[u8]) -> Result<Self, Malformed> {
        let mut at = 0;
        let outline = Self::read(&mut || varint(input, &mut at)).ok_or(Malformed::Outline)?;
        *input = &input[at..];
        Ok(outline)
    }

    fn read(next: &mut impl FnMut() -> Option<u64>) -> Option<Self> {
        let (base, end) = (read_id(next)?, read_id(next)?);
        let (count, deleted) = (u32::try_from(next()?).ok()?, u32::try_from(next()?).ok()?);
        if deleted >= count || count > MAX_BLOCK_ENTRIES {
            return None;
        }
        let marks = match deleted {
            0 => None,
            _ => Some(Box::new(Marks::read(next, count, deleted)?)),
        };
        let outline = Self {
            base,
            end,
            count,
            marks,
        };
        let ids = [base, outline.first(), outline.last(), end];
        ids.is_sorted().then_some(outline)
    }
}

impl Marks {
    fn read(next: &mut impl FnMut() -> Option<u64>, count: u32, deleted: u32) -> Option<Self> {
        let (first, last, previous) = (read_id(next)?, read_id(next)?, read_id(next)?);
        let offset = next()?.try_into().ok()?;
        let words = (0..count.div_ceil(64)).map(|_| next());
        let bits: SmallVec<[u64; 2]> = words.collect::<Option<_>>()?;
        let set: u32 = bits.iter().copied().map(u64::count_ones).sum();
        let beyond_count = bits.last()?.unbounded_shr((count - 1) % 64 + 1);
        let full_words = bits.iter().position(|word| *word != u64::MAX)?;
        let start = Position {
            previous,
            index: match offset {
                0 => 0,
                _ => full_words as u32 * 64 + bits[full_words].trailing_ones(),
            },
            offset,
        };
        (set == deleted && beyond_count == 0).then_some(Self {
            bits,
            deleted,
            start,
            first,
            last,
        })
    }
}

fn read_id(next: &mut impl FnMut() -> Option<u64>) -> Option<StreamId> {
    Some(StreamId::new(next()?, next()?))
}
