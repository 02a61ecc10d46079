//! A template's field, prepared so that new fields compare with it quickly.

use std::ops::Range;

use super::codec::{MAX_DIGITS, NUMBER, Numeral, PADDED, SAME, zigzag};

const WORD: usize = size_of::<u64>();

/// Packs up to eight bytes so that texts of one length differ exactly when their words do.
#[inline(always)]
pub fn word(text: &[u8]) -> u64 {
    if let (Some(head), Some(tail)) = (text.first_chunk(), text.last_chunk()) {
        return u64::from(u32::from_le_bytes(*head)) << 32 | u64::from(u32::from_le_bytes(*tail));
    }
    match (text.first_chunk(), text.last()) {
        (Some(head), Some(last)) => u64::from(u16::from_le_bytes(*head)) << 8 | u64::from(*last),
        (None, Some(only)) => u64::from(*only),
        _ => 0,
    }
}

/// Bytes in the block. Short ones are compared without a look at it.
#[derive(Clone, Copy, Debug)]
pub struct Text {
    start: u32,
    len: u32,
    word: u64,
}

impl Text {
    fn new(block: &[u8], range: Range<usize>) -> Option<Self> {
        Some(Self {
            start: range.start.try_into().ok()?,
            len: range.len().try_into().ok()?,
            word: word(block.get(range)?),
        })
    }

    #[inline(always)]
    pub fn bytes(self, block: &[u8]) -> &[u8] {
        &block[self.start as usize..][..self.len as usize]
    }

    #[inline(always)]
    pub fn equals(&self, block: &[u8], other: &[u8]) -> bool {
        other.len() == self.len as usize
            && match other.len() {
                ..=WORD => word(other) == self.word,
                _ => self.equals_long(block, other),
            }
    }

    #[cold]
    #[inline(never)]
    fn equals_long(&self, block: &[u8], other: &[u8]) -> bool {
        self.bytes(block) == other
    }
}

#[derive(Clone, Debug)]
pub struct Model {
    pub name: Text,
    pub value: Text,
    stem: Text,
    numeral: Numeral,
}

impl Model {
    pub fn new(block: &[u8], name: Range<usize>, value: Range<usize>) -> Option<Self> {
        let (stem, numeral) = Numeral::split(block.get(value.clone())?);
        Some(Self {
            name: Text::new(block, name)?,
            stem: Text::new(block, value.start..value.start + stem.len())?,
            value: Text::new(block, value)?,
            numeral,
        })
    }

    /// The code of `value`, if it is the model itself or differs only in its number.
    #[inline(always)]
    pub fn number_code(&self, block: &[u8], value: &[u8]) -> Option<u64> {
        let (stem, digits) = value.split_at_checked(self.stem.len as usize)?;
        if !stem.is_empty() && !self.stem.equals(block, stem) {
            return None;
        }
        if self.numeral.scale != 0 {
            return self.fraction_code(digits);
        }
        if digits.is_empty() {
            return (self.numeral.digits == 0).then_some(SAME);
        }
        if digits.len() > MAX_DIGITS {
            return None;
        }
        self.code(append_digits(0, digits)?, digits.len(), digits)
    }

    #[cold]
    #[inline(never)]
    fn fraction_code(&self, text: &[u8]) -> Option<u64> {
        let point = text
            .len()
            .checked_sub(usize::from(self.numeral.scale) + 1)?;
        let (whole, [b'.', fraction @ ..]) = text.split_at(point) else {
            return None;
        };
        let digits = text.len() - 1;
        if whole.is_empty() || digits > MAX_DIGITS {
            return None;
        }
        let number = append_digits(append_digits(0, whole)?, fraction)?;
        self.code(number, digits, whole)
    }

    /// `whole` is the part of the number before any point.
    #[inline(always)]
    fn code(&self, number: u64, digits: usize, whole: &[u8]) -> Option<u64> {
        let kind = match whole {
            _ if digits == usize::from(self.numeral.digits) => PADDED,
            [b'0', _, ..] => return None,
            _ => NUMBER,
        };
        Some(zigzag(number as i64 - self.numeral.value as i64) << 2 | kind)
    }
}

#[inline(always)]
fn append_digits(mut number: u64, digits: &[u8]) -> Option<u64> {
    let (quads, rest) = digits.as_chunks();
    for quad in quads {
        let quad = u32::from_le_bytes(*quad) ^ 0x3030_3030;
        if (quad.wrapping_add(0x7676_7676) | quad) & 0x8080_8080 != 0 {
            return None;
        }
        let pairs = (quad * 10 + (quad >> 8)) & 0x00ff_00ff;
        number = number * 10_000 + u64::from(pairs.wrapping_mul(100 << 16 | 1) >> 16);
    }
    for digit in rest {
        let digit = u64::from(*digit).wrapping_sub(b'0'.into());
        if digit > 9 {
            return None;
        }
        number = number * 10 + digit;
    }
    Some(number)
}
