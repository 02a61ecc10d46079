//! The format of a block, in memory and on disk. Most sealed blocks are then [packed](super::packed).
//!
//! A block is a run of entries. The ID of the first and their number are kept beside it, in its
//! outline. Offsets count from the block's first byte. A *varint* is an unsigned LEB128 number of
//! at most ten bytes.
//!
//! # Entry
//!
//! | part | present | meaning |
//! | --- | --- | --- |
//! | head byte | always | bits 0-1 `step`, bit 2 `has form`, bits 3-7 `size` |
//! | varint | `step` is 2 or 3 | `gap` |
//! | varint | `step` is 3 | `seq` |
//! | varint | `size` is 31 | the true `size` |
//! | body | always | `size` bytes |
//!
//! The ID follows from the previous one, `ms-s`. By `step` it is 0: `ms-(s+1)`, 1: `(ms+1)-0`,
//! 2: `(ms+gap)-0`, 3: `(ms+gap)-seq`. Sums wrap at 64 bits, since an ID may lie below a deleted
//! one. Before the first entry stands its own ID with one taken from `s`, again wrapping.
//!
//! With `has form`, the body opens with a varint `form`. Without, `form` is 1.
//!
//! - `form` 0 is *spelled out*: a varint number of pairs, then a code for each name and each
//!   value. The codes are literals, or repeats of literals. The first entry is spelled out.
//! - Any other `form` has the names of the earlier, spelled-out entry at offset `form - 1`, its
//!   *template*, which has 1 to 512 pairs. Then comes one code for each value, read against the
//!   template's value in the same place, its *model*. Values past the body's end equal their models.
//!
//! So an entry is read without the values of its neighbours.
//!
//! # Code
//!
//! A code starts with a varint, whose low bits give its kind and whose other bits are `n`.
//!
//! | low bits | kind | value |
//! | --- | --- | --- |
//! | `00` | padded number | as `01`, with leading zeros up to the model's count of digits; if `n` is 0, the model itself |
//! | `01` | number | the model's stem, then its number plus `n` (zigzag: 0, -1, 1, -2, …), at least 0 and below 10^16, in decimal, with one digit or more before the point if the model has one |
//! | `10` | splice | two varints `p` and `s` follow, then `n` bytes: the model's first `p` bytes, those `n`, the model's last `s` |
//! | `011` | literal | the `n` bytes that follow |
//! | `111` | repeat | the literal or splice at offset `n`, of at most 255 bytes in all, read as if it stood here |
//!
//! A model's *digits* are its trailing ASCII digits, at most 16. If there are 1 to 15 of them and
//! a `.` with a digit before it precedes them, they go on past that point, up to 16 in all. Its
//! number is those digits read as one integer (0 if there are none), and its *stem* is what comes
//! before them. A point keeps its distance from the end.

use std::num::NonZero;
use std::ops::Range;

use crate::base::short::four_at;
use crate::value::stream::id::StreamId;

pub const STEP_NEXT_SEQ: u8 = 0;
pub const STEP_NEXT_MS: u8 = 1;
pub const STEP_GAP: u8 = 2;
pub const STEP_GAP_AND_SEQ: u8 = 3;
pub const HAS_FORM: u8 = 4;
pub const SIZE_SHIFT: u32 = 3;
pub const LONG_SIZE: usize = 31;

pub const SPELLED_OUT: u64 = 0;
pub const LIKE_FIRST: u64 = 1;

pub const SAME: u64 = 0;
pub const PADDED: u64 = 0b00;
pub const NUMBER: u64 = 0b01;
pub const SPLICE: u64 = 0b10;
pub const LITERAL: u64 = 0b011;
pub const REPEAT: u64 = 0b111;

pub const MAX_DIGITS: usize = 16;
pub const MAX_TEMPLATE_PAIRS: usize = 512;
pub const MAX_REPEAT_BYTES: usize = 255;

/// The top bits that say that so many more bytes of a varint follow the first.
static CONTINUED: [u32; 4] = [0, 0x80, 0x8080, 0x80_8080];

/// Like [`put_varint`], with no branch on a length of up to four bytes.
#[inline(always)]
pub fn put_unpredictable_varint(out: &mut Vec<u8>, value: u64) {
    if value >= 1 << 28 {
        return put_long_varint(out, value);
    }
    // Each step moves the higher bits up by one, to leave a byte's top bit free.
    let spread = |bits: u32, low: u32| bits + (bits & !low);
    let groups = spread(spread(spread(value as u32, 0x7f), 0x7fff), 0x7f_ffff);
    let more = (groups | 1).ilog2() as usize / 8;
    let end = out.len() + 1 + more;
    out.extend_from_slice(&(groups | CONTINUED[more]).to_le_bytes());
    out.truncate(end);
}

#[inline(always)]
pub fn put_varint(out: &mut Vec<u8>, value: u64) {
    if value < 1 << 7 {
        out.push(value as u8);
    } else if value < 1 << 14 {
        out.extend_from_slice(&[value as u8 | 0x80, (value >> 7) as u8]);
    } else if value < 1 << 21 {
        let middle = (value >> 7) as u8 | 0x80;
        out.extend_from_slice(&[value as u8 | 0x80, middle, (value >> 14) as u8]);
    } else {
        put_long_varint(out, value);
    }
}

#[cold]
#[inline(never)]
fn put_long_varint(out: &mut Vec<u8>, value: u64) {
    out.extend_from_slice(&[0, 7, 14].map(|shift| (value >> shift) as u8 | 0x80));
    put_varint(out, value >> 21);
}

pub fn varint_len(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

#[inline(always)]
pub fn varint(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let mut value = 0;
    for shift in [0, 7, 14] {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    let (high, len) = varint_after_three(bytes.get(*at..)?)?;
    *at += len;
    Some(value | high)
}

/// A varint of up to four bytes and its length, with no branch on that. It needs four bytes at hand.
#[inline(always)]
pub fn short_varint(bytes: &[u8], at: usize) -> Option<(u64, usize)> {
    let word = four_at(bytes.get(at..at + 4)?, 0) as u32;
    let last = NonZero::new(!word & 0x8080_8080)?;
    let groups = word & (last.get() ^ (last.get() - 1));
    let halves = (groups & 0x007f_007f) | (groups & 0x7f00_7f00) >> 1;
    let value = (halves & 0x3fff) | (halves >> 16) << 14;
    Some((value.into(), last.trailing_zeros() as usize / 8 + 1))
}

#[cold]
#[inline(never)]
fn varint_after_three(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, byte) in bytes.iter().take(7).enumerate() {
        value |= u64::from(byte & 0x7f) << (21 + 7 * index);
        if *byte < 0x80 {
            return Some((value, index + 1));
        }
    }
    None
}

pub fn zigzag(delta: i64) -> u64 {
    (delta << 1 ^ delta >> 63) as u64
}

pub fn unzigzag(code: u64) -> i64 {
    (code >> 1) as i64 ^ -((code & 1) as i64)
}

/// Steps over `len` bytes.
#[inline(always)]
fn take(bytes: &[u8], at: &mut usize, len: u64) -> Option<Range<usize>> {
    let start = *at;
    let len = usize::try_from(len).ok()?;
    *at = start.checked_add(len).filter(|end| *end <= bytes.len())?;
    Some(start..*at)
}

/// What stands for the previous ID at a block's first entry.
pub fn before(first: StreamId) -> StreamId {
    StreamId::new(first.ms, first.seq.wrapping_sub(1))
}

/// An entry whose body is still encoded.
#[derive(Clone, Copy)]
pub struct Entry {
    pub id: StreamId,
    has_form: bool,
    pub body: usize,
    pub end: usize,
}

impl Entry {
    /// An entry of a packed block.
    #[inline(always)]
    pub fn of_row(id: StreamId, body: usize, end: usize) -> Self {
        Self {
            id,
            has_form: false,
            body,
            end,
        }
    }

    #[inline(always)]
    pub fn read(block: &[u8], mut at: usize, previous: StreamId) -> Option<Self> {
        let head = *block.get(at)?;
        at += 1;
        let id = if head & 3 == STEP_NEXT_SEQ {
            StreamId::new(previous.ms, previous.seq.wrapping_add(1))
        } else {
            std::hint::cold_path();
            let (gap, seq) = match head & 3 {
                STEP_NEXT_MS => (1, 0),
                STEP_GAP => (varint(block, &mut at)?, 0),
                _ => (varint(block, &mut at)?, varint(block, &mut at)?),
            };
            StreamId::new(previous.ms.wrapping_add(gap), seq)
        };
        let end = match usize::from(head >> SIZE_SHIFT) {
            LONG_SIZE => usize::try_from(varint(block, &mut at)?)
                .ok()?
                .checked_add(at)?,
            size => at + size,
        };
        (end <= block.len()).then_some(Self {
            id,
            has_form: head & HAS_FORM != 0,
            body: at,
            end,
        })
    }

    /// The entry's form, and the codes after it.
    #[inline(always)]
    pub fn open(self, block: &[u8]) -> Option<(u64, Codes<'_>)> {
        let mut codes = Codes {
            block: block.get(..self.end)?,
            at: self.body,
        };
        let form = if self.has_form {
            codes.varint()?
        } else {
            LIKE_FIRST
        };
        Some((form, codes))
    }
}

/// The unread part of a body. `block` ends where the body does.
#[derive(Clone, Copy)]
pub struct Codes<'a> {
    pub block: &'a [u8],
    pub at: usize,
}

/// The first `prefix` bytes of a model, then `middle` of the block, then the model's last `suffix`.
pub struct Splice {
    pub prefix: usize,
    pub middle: Range<usize>,
    pub suffix: usize,
}

impl<'a> Codes<'a> {
    /// The number of pairs in the template that `form` names, and their codes.
    pub fn of_template(block: &'a [u8], form: u64) -> Option<(usize, Self)> {
        let offset = usize::try_from(form.checked_sub(1)?).ok()?;
        let (form, mut codes) = Entry::read(block, offset, StreamId::MIN)?.open(block)?;
        let pairs = usize::try_from(codes.varint()?).ok()?;
        let usable = form == SPELLED_OUT && (1..=MAX_TEMPLATE_PAIRS).contains(&pairs);
        usable.then_some((pairs, codes))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.at >= self.block.len()
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Option<u64> {
        varint(self.block, &mut self.at)
    }

    /// Where the next name or value of a spelled-out entry lies in the block.
    #[inline(always)]
    pub fn literal(&mut self) -> Option<Range<usize>> {
        let code = self.varint()?;
        if code & 7 == LITERAL {
            return take(self.block, &mut self.at, code >> 3);
        }
        let splice = self.splice(code)?;
        (splice.prefix == 0 && splice.suffix == 0).then_some(splice.middle)
    }

    /// Reads the rest of a code that is no number.
    pub fn splice(&mut self, code: u64) -> Option<Splice> {
        if code & 7 != REPEAT {
            return self.inline_splice(code);
        }
        let at = usize::try_from(code >> 3).ok()?;
        let end = at.saturating_add(MAX_REPEAT_BYTES).min(self.at);
        let block = self.block.get(..end)?;
        let mut earlier = Self { block, at };
        let code = earlier.varint()?;
        earlier.inline_splice(code)
    }

    #[inline]
    fn inline_splice(&mut self, code: u64) -> Option<Splice> {
        let (prefix, suffix, len) = if code & 7 == LITERAL {
            (0, 0, code >> 3)
        } else if code & 3 == SPLICE {
            (self.varint()?, self.varint()?, code >> 2)
        } else {
            return None;
        };
        Some(Splice {
            prefix: prefix.try_into().ok()?,
            middle: take(self.block, &mut self.at, len)?,
            suffix: suffix.try_into().ok()?,
        })
    }
}

/// The number at the end of a model.
#[derive(Clone, Copy, Debug)]
pub struct Numeral {
    pub value: u64,
    pub digits: u8,
    /// The digits after the point, or 0 if there is no point.
    pub scale: u8,
}

impl Numeral {
    /// A model's stem and number.
    pub fn split(model: &[u8]) -> (&[u8], Self) {
        let mut numeral = Self {
            value: 0,
            digits: 0,
            scale: 0,
        };
        let (mut stem, mut unit) = (model, 1);
        while usize::from(numeral.digits) < MAX_DIGITS {
            match stem {
                [rest @ .., digit @ b'0'..=b'9'] => {
                    numeral.value += u64::from(digit - b'0') * unit;
                    numeral.digits += 1;
                    (stem, unit) = (rest, unit * 10);
                }
                [.., b'0'..=b'9', b'.'] if numeral.scale == 0 && numeral.digits > 0 => {
                    numeral.scale = numeral.digits;
                    stem = &stem[..stem.len() - 1];
                }
                _ => break,
            }
        }
        (stem, numeral)
    }
}
