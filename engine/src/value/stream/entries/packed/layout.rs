//! A packed block's layout, prepared so that the values of its rows are found quickly.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::super::codec::{
    Codes, MAX_TEMPLATE_PAIRS, NUMBER, SAME, SPLICE, unzigzag, varint, zigzag,
};
use super::{Header, MAX_FIELD_BITS, MAX_LAYOUT_BYTES, RANGE_COUNT_BITS, bits_for, mask, word_at};

/// What a row holds in one column.
pub enum Value<'a> {
    /// The code of a number, or of the model itself.
    Number(u64),
    /// Before a literal or a splice.
    Text(Codes<'a>),
}

#[derive(Clone, Copy)]
struct Range {
    /// How far its lowest number lies from the model's.
    lowest: i64,
    kind: u64,
    count: u64,
}

impl Range {
    const MODEL: Self = Self {
        lowest: 0,
        kind: SAME,
        count: 1,
    };

    #[inline(always)]
    fn code(&self, index: u64) -> u64 {
        zigzag(self.lowest.wrapping_add(index as i64)) << 2 | self.kind
    }
}

pub struct Column {
    pub bits: u32,
    mask: u64,
    /// Most values are in this one. Its count is 0 in a column of texts alone.
    first: Range,
    /// Its other ranges and its texts, in the layout's lists.
    ranges: std::ops::Range<u32>,
    texts: std::ops::Range<u32>,
}

/// The longest range of a column.
pub struct Numbers {
    /// Selects the column's index from a word.
    pub mask: u64,
    /// The index and the code of its lowest number.
    pub first: u64,
    pub code: u64,
    pub count: u64,
}

#[derive(Default)]
pub struct Layout<'a> {
    bytes: Cow<'a, [u8]>,
    pub columns: Vec<Column>,
    ranges: SmallVec<[Range; 4]>,
    /// Offsets in `bytes`.
    texts: Vec<u32>,
}

impl<'a> Layout<'a> {
    /// Turns to a block of `count` rows. `read_pairs` takes that many names and models off its codes.
    pub fn load(
        &mut self,
        block: &'a [u8],
        count: u32,
        read_pairs: impl FnOnce(usize, &mut Codes) -> Option<()>,
    ) -> Option<()> {
        let header = Header::read(block)?;
        let stored = block.get(header.row(count as usize).div_ceil(8)..)?;
        let bytes = match header.is_compressed {
            true => Cow::Owned(decompress(stored)?),
            false => Cow::Borrowed(stored),
        };
        let mut codes = Codes {
            block: &bytes,
            at: 0,
        };
        let pairs = usize::try_from(codes.varint()?).ok()?;
        (1..=MAX_TEMPLATE_PAIRS).contains(&pairs).then_some(())?;
        read_pairs(pairs, &mut codes)?;
        self.columns.clear();
        self.ranges.clear();
        self.texts.clear();
        let mut row_bits = header.gap_bits;
        for _ in 0..pairs {
            let column = self.read_column(&mut codes)?;
            row_bits += column.bits;
            self.columns.push(column);
        }
        let is_whole = codes.is_empty() && row_bits as usize == header.row_bits;
        self.bytes = bytes;
        is_whole.then_some(())
    }

    fn read_column(&mut self, codes: &mut Codes) -> Option<Column> {
        let counts = codes.varint()?;
        let (ranges, texts) = (counts & mask(RANGE_COUNT_BITS), counts >> RANGE_COUNT_BITS);
        let (ranges_from, texts_from) = (self.ranges.len() as u32, self.texts.len() as u32);
        let (mut first, mut total) = (Range::MODEL, texts);
        first.count = u64::from(counts == 0);
        for place in 0..ranges {
            let code = codes.varint().filter(|code| code & SPLICE == 0)?;
            let range = Range {
                lowest: unzigzag(code >> 2),
                kind: code & NUMBER,
                count: codes.varint()?.checked_add(1)?,
            };
            total = total.checked_add(range.count)?;
            match place {
                0 => first = range,
                _ => self.ranges.push(range),
            }
        }
        for _ in 0..texts {
            self.texts.push(codes.at.try_into().ok()?);
            let code = codes.varint()?;
            codes.splice(code)?;
        }
        let bits = Some(bits_for(total)).filter(|bits| *bits <= MAX_FIELD_BITS)?;
        Some(Column {
            bits,
            mask: mask(bits),
            first,
            ranges: ranges_from..self.ranges.len() as u32,
            texts: texts_from..self.texts.len() as u32,
        })
    }

    /// How many bits the indexes of a row's first `len` columns take.
    pub fn bits_of(&self, len: usize) -> usize {
        self.columns[..len].iter().map(|it| it.bits as usize).sum()
    }

    pub fn commonest_numbers(&self, column: &Column) -> Numbers {
        let later = &self.ranges[column.ranges.start as usize..column.ranges.end as usize];
        let (mut longest, mut first, mut end) = (&column.first, 0, column.first.count);
        for range in later {
            if range.count > longest.count {
                (longest, first) = (range, end);
            }
            end += range.count;
        }
        Numbers {
            mask: column.mask,
            first,
            code: longest.code(0),
            count: longest.count,
        }
    }

    /// Reads the index at the bit `at` of the block, and steps over it.
    #[inline(always)]
    pub fn value(&self, column: &Column, block: &[u8], at: &mut usize) -> Option<Value<'_>> {
        let index = word_at(block, *at)? & column.mask;
        *at += column.bits as usize;
        match index.checked_sub(column.first.count) {
            None => Some(Value::Number(column.first.code(index))),
            Some(beyond) => self.later_value(column, beyond),
        }
    }

    #[inline(never)]
    fn later_value(&self, column: &Column, mut index: u64) -> Option<Value<'_>> {
        for range in &self.ranges[column.ranges.start as usize..column.ranges.end as usize] {
            match index.checked_sub(range.count) {
                None => return Some(Value::Number(range.code(index))),
                Some(beyond) => index = beyond,
            }
        }
        let texts = &self.texts[column.texts.start as usize..column.texts.end as usize];
        Some(Value::Text(Codes {
            block: &self.bytes,
            at: *texts.get(index as usize)? as usize,
        }))
    }
}

fn decompress(stored: &[u8]) -> Option<Vec<u8>> {
    let mut at = 0;
    let len = usize::try_from(varint(stored, &mut at)?).ok()?;
    (len <= MAX_LAYOUT_BYTES).then_some(())?;
    let bytes = lz4_flex::block::decompress(&stored[at..], len).ok()?;
    (bytes.len() == len).then_some(bytes)
}
