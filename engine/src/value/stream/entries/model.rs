//! A template's field, prepared so that new fields compare with it quickly.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::codec::{MAX_DIGITS, NUMBER, Numeral, PADDED, SAME, zigzag};
use crate::base::short::{self, ZEROS, eight_at, eight_digits, four_at};

const FIRST_BYTES: [u64; 4] = [0, 0xff, 0xffff, 0xff_ffff];
const POWERS_OF_TEN: [u64; MAX_DIGITS] = {
    let (mut powers, mut index) = ([1; _], 1);
    while index < MAX_DIGITS {
        powers[index] = 10 * powers[index - 1];
        index += 1;
    }
    powers
};

/// Bytes in the block. Short ones are compared without a look at it.
#[derive(Clone, Copy, Debug)]
pub struct Text {
    start: u32,
    len: u32,
    ends: [u64; 2],
}

impl Text {
    fn new(block: &[u8], range: Range<usize>) -> Option<Self> {
        Some(Self {
            start: range.start.try_into().ok()?,
            len: range.len().try_into().ok()?,
            ends: short::ends(block.get(range)?),
        })
    }

    #[inline(always)]
    pub fn equals(&self, block: &[u8], other: &[u8]) -> bool {
        other.len() == self.len as usize
            && short::has_ends(other, &self.ends, || self.equals_long(block, other))
    }

    #[cold]
    #[inline(never)]
    fn equals_long(&self, block: &[u8], other: &[u8]) -> bool {
        block[self.start as usize..][..self.len as usize] == *other
    }
}

/// Most values are as long as their model, and differ from it only in its last digits, up to four.
#[derive(Clone, Debug, Default)]
struct Shortcut {
    /// Of the model, or 0 if it has no shortcut.
    len: u8,
    /// The number that those digits make.
    low: u16,
    /// The model's [`split`], with zeros for those digits.
    front: [u64; 2],
    back: u32,
    /// The bytes of `back` that are no such digits.
    fixed: u32,
}

/// All but the last four bytes of a text of 1 to 20 in two words, and those four at the top of a third.
#[inline(always)]
fn split(text: &[u8]) -> Option<([u64; 2], u32)> {
    let back = |len| four_at(text, len - 4) as u32;
    Some(match text.len() {
        len @ 1..=3 => ([0, 0], (short::three(text) as u32) << (32 - 8 * len)),
        len @ 4..=7 => ([four_at(text, 0) & FIRST_BYTES[len - 4], 0], back(len)),
        len @ 8..=12 => ([four_at(text, 0), four_at(text, len - 8)], back(len)),
        len @ 13..=20 => ([eight_at(text, 0), eight_at(text, len - 12)], back(len)),
        _ => return None,
    })
}

impl Shortcut {
    fn new(model: &[u8], numeral: Numeral) -> Option<Self> {
        let (front, back) = split(model).filter(|_| !(1..4).contains(&numeral.scale))?;
        let fixed = u32::MAX.unbounded_shr(8 * u32::from(numeral.digits));
        Some(Self {
            len: model.len() as u8,
            low: (numeral.value % POWERS_OF_TEN[4]) as u16,
            front,
            back: back & fixed | ZEROS as u32 & !fixed,
            fixed,
        })
    }

    #[inline(always)]
    fn code(&self, value: &[u8]) -> Option<u64> {
        (value.len() == usize::from(self.len)).then_some(())?;
        let ([first, second], back) = split(value)?;
        let digits = back ^ self.back;
        (first == self.front[0] && second == self.front[1] && digits & self.fixed == 0)
            .then_some(())?;
        Some(zigzag(four_digits(digits)? as i64 - i64::from(self.low)) << 2 | PADDED)
    }
}

#[derive(Clone, Debug)]
pub struct Model {
    shortcut: Shortcut,
    pub name: Text,
    /// Where the value is in the block, and how much of it is its stem.
    start: u32,
    len: u32,
    stem_len: u32,
    numeral: Numeral,
}

impl Model {
    pub fn new(block: &[u8], name: Range<usize>, value: Range<usize>) -> Option<Self> {
        let model = block.get(value.clone())?;
        let (stem, numeral) = Numeral::split(model);
        Some(Self {
            shortcut: Shortcut::new(model, numeral).unwrap_or_default(),
            name: Text::new(block, name)?,
            start: value.start.try_into().ok()?,
            len: value.len().try_into().ok()?,
            stem_len: stem.len() as u32,
            numeral,
        })
    }

    #[inline(always)]
    pub fn value<'a>(&self, block: &'a [u8]) -> &'a [u8] {
        &block[self.start as usize..][..self.len as usize]
    }

    /// The code of `value`, if it is the model itself or differs only in its number.
    #[inline(always)]
    pub fn number_code(&self, block: &[u8], value: &[u8]) -> Option<u64> {
        (self.shortcut.code(value)).or_else(|| self.any_number_code(block, value))
    }

    #[inline(never)]
    fn any_number_code(&self, block: &[u8], value: &[u8]) -> Option<u64> {
        let (stem, digits) = value.split_at_checked(self.stem_len as usize)?;
        if !stem.is_empty() && !short::same(&self.value(block)[..stem.len()], stem) {
            return None;
        }
        if self.numeral.scale != 0 {
            return self.fraction_code(digits);
        }
        if digits.is_empty() {
            return (self.numeral.digits == 0).then_some(SAME);
        }
        self.code(number(digits)?, digits.len(), digits)
    }

    #[inline]
    fn fraction_code(&self, text: &[u8]) -> Option<u64> {
        let point = text
            .len()
            .checked_sub(usize::from(self.numeral.scale) + 1)?;
        let (whole, [b'.', fraction @ ..]) = text.split_at(point) else {
            return None;
        };
        let digits = text.len() - 1;
        let unit = *POWERS_OF_TEN.get(fraction.len())?;
        (digits <= MAX_DIGITS).then_some(())?;
        self.code(number(whole)? * unit + number(fraction)?, digits, whole)
    }

    /// `whole` is the part of the number before any point.
    #[inline(always)]
    fn code(&self, number: u64, digits: usize, whole: &[u8]) -> Option<u64> {
        // Lengths may follow each other at random, so only what is rare takes a branch.
        let is_padded = digits == usize::from(self.numeral.digits);
        if whole[0] == b'0' && whole.len() > 1 && !is_padded {
            return None;
        }
        let kind = select_unpredictable(is_padded, PADDED, NUMBER);
        Some(zigzag(number as i64 - self.numeral.value as i64) << 2 | kind)
    }
}

/// Reads 1 to 16 digits. They are moved to the top of a word, which puts zeros before them.
#[inline(always)]
fn number(digits: &[u8]) -> Option<u64> {
    match digits.len() {
        len @ 1..=3 => four_digits(((short::three(digits) ^ ZEROS) as u32) << (32 - 8 * len)),
        len @ 4..=8 => {
            let [first, last] = [0, len - 4].map(|at| four_at(digits, at) ^ ZEROS >> 32);
            eight_digits(first << (64 - 8 * len) | last << 32)
        }
        len @ 9..=MAX_DIGITS => {
            let [first, last] = [0, len - 8].map(|at| eight_at(digits, at) ^ ZEROS);
            Some(eight_digits(first << (128 - 8 * len))? * POWERS_OF_TEN[8] + eight_digits(last)?)
        }
        _ => None,
    }
}

/// As [`eight_digits`], for four.
#[inline(always)]
fn four_digits(digits: u32) -> Option<u64> {
    ((digits.wrapping_add(0x7676_7676) | digits) & 0x8080_8080 == 0).then(|| {
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff;
        u64::from(pairs.wrapping_mul(100 << 16 | 1) >> 16)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_gives_the_code_that_the_long_way_does() {
        let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
        let byte = |rng: &mut fastrand::Rng| match rng.u8(..10) {
            0 => rng.u8(..),
            1 => b'.',
            _ => rng.u8(b'0'..=b'9'),
        };
        for _ in 0..50_000 {
            let block = Vec::from_iter((0..rng.usize(1..24)).map(|_| byte(&mut rng)));
            let (model, mut value) = (Model::new(&block, 0..0, 0..block.len()), block.clone());
            (0..rng.u8(..3)).for_each(|_| value[rng.usize(..block.len())] = byte(&mut rng));
            let model = model.unwrap();
            if let Some(code) = model.shortcut.code(&value) {
                assert_eq!(
                    model.any_number_code(&block, &value),
                    Some(code),
                    "{block:?}"
                );
                taken += 1;
            }
        }
        assert!(taken > 10_000);
    }
}
