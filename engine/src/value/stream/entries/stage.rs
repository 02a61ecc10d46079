//! Short pieces of RESP, put together in a small buffer.
//!
//! Each piece is stored at a fixed width and the next one overwrites the excess, which is several
//! times cheaper than growing a `Vec` by the exact length of each.

use std::borrow::BorrowMut;

use ringtide_resp::{Protocol, Writer};

/// The longest piece that [`Stage::put`] takes.
pub const PIECE: usize = 48;
pub const STAGE_BYTES: usize = 256 + PIECE;
const FLUSH_AT: u8 = 128;

pub const E4: u64 = 10_000;
const E8: u64 = E4 * E4;
const ZEROS: u32 = u32::from_le_bytes([b'0'; 4]);

/// The digits of each number below 10,000, one a byte, the thousands in the lowest.
static FOUR_DIGITS: [u32; E4 as usize] = {
    let (mut table, mut n) = ([0; _], 0);
    while n < E4 as u32 {
        table[n as usize] = (n / 1000) | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
        n += 1;
    }
    table
};

/// A stage's own bytes, or borrowed ones.
pub trait Buffer<const SIZE: usize = STAGE_BYTES>: BorrowMut<[u8; SIZE]> {}

impl<const SIZE: usize, T: BorrowMut<[u8; SIZE]>> Buffer<SIZE> for T {}

/// At the default size, no store needs a bounds check, since the length is a `u8`. After
/// [`Stage::make_room`], 127 more bytes fit.
pub struct Stage<const SIZE: usize = STAGE_BYTES, Bytes = [u8; SIZE]> {
    len: u8,
    buffer: Bytes,
}

impl<const SIZE: usize> Stage<SIZE> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            len: 0,
            buffer: [0; _],
        }
    }
}

impl<'a, const SIZE: usize> Stage<SIZE, &'a mut [u8; SIZE]> {
    /// With its buffer apart, a stage can keep its length in a register.
    #[inline(always)]
    pub fn over(buffer: &'a mut [u8; SIZE]) -> Self {
        Self { len: 0, buffer }
    }
}

impl<const SIZE: usize, Bytes: Buffer<SIZE>> Stage<SIZE, Bytes> {
    /// Lends a copy to code that is not inlined, so that this one's length can stay in its register.
    #[inline(always)]
    pub fn lend<T>(&mut self, write: impl FnOnce(&mut Stage<SIZE, &mut [u8; SIZE]>) -> T) -> T {
        let (len, buffer) = (self.len, self.buffer.borrow_mut());
        let mut copy = Stage { len, buffer };
        let outcome = write(&mut copy);
        self.len = copy.len;
        outcome
    }

    #[inline(always)]
    pub fn len(&self) -> u8 {
        self.len
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub fn flush(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.buffer.borrow()[..self.len.into()]);
        self.len = 0;
    }

    #[inline(always)]
    pub fn make_room(&mut self, out: &mut Vec<u8>) {
        if self.len >= FLUSH_AT {
            self.flush(out);
        }
    }

    /// Adds the first `len` bytes of `piece`.
    #[inline(always)]
    pub fn put<const N: usize>(&mut self, piece: &[u8; N], len: u8) {
        self.buffer.borrow_mut()[self.len.into()..][..N].copy_from_slice(piece);
        self.len += len;
    }

    #[inline(always)]
    pub fn byte_mut(&mut self, at: u8) -> &mut u8 {
        &mut self.buffer.borrow_mut()[usize::from(at)]
    }

    /// Adds a number below 10,000, with leading zeros up to `width` (1 to 4). Returns its length.
    #[inline(always)]
    pub fn put_small(&mut self, number: u64, width: u8) -> u8 {
        let digits = FOUR_DIGITS[number as usize];
        let zero_bits = (digits | 1 << (32 - width * 8)).trailing_zeros() & 24;
        let len = 4 - zero_bits as u8 / 8;
        self.put(&((digits | ZEROS) >> zero_bits).to_le_bytes(), len);
        len
    }

    /// The same with CR LF after it.
    #[inline(always)]
    pub fn put_small_line(&mut self, number: u64, width: u8) -> u8 {
        let digits = FOUR_DIGITS[number as usize];
        let zero_bits = (digits | 1 << (32 - width * 8)).trailing_zeros() & 24;
        let line = u64::from(digits) | u64::from_le_bytes(*b"0000\r\n\0\0");
        let len = 4 - zero_bits as u8 / 8;
        self.put(&(line >> zero_bits).to_le_bytes(), len + 2);
        len
    }

    #[inline(always)]
    fn put_four(&mut self, number: u64) {
        self.put(&(FOUR_DIGITS[number as usize] | ZEROS).to_le_bytes(), 4);
    }

    #[inline(always)]
    fn put_eight(&mut self, number: u64) {
        self.put_four(u64::from(number as u32 / E4 as u32));
        self.put_four(u64::from(number as u32 % E4 as u32));
    }

    /// Adds a number, with leading zeros up to `width` (1 to 20).
    #[inline(always)]
    pub fn put_number(&mut self, number: u64, width: u8) {
        if number < E4 && width <= 4 {
            self.put_small(number, width);
        } else {
            std::hint::cold_path();
            self.put_large(number, width);
        }
    }

    fn put_large(&mut self, number: u64, width: u8) {
        let width_before = |digits| width.saturating_sub(digits).max(1);
        if number < E8 && width <= 8 {
            self.put_small(number / E4, width_before(4));
            self.put_four(number % E4);
        } else {
            self.put_number(number / E8, width_before(8));
            self.put_eight(number % E8);
        }
    }

    /// Adds a time.
    pub fn put_ms(&mut self, ms: u64) {
        if (E8 * E4..E8 * E8).contains(&ms) {
            // Any time since 2001, without the tests and calls that a number of any length needs.
            self.put_small(ms / (E8 * E4), 1);
            self.put_four(ms / E8 % E4);
            self.put_eight(ms % E8);
        } else {
            self.put_number(ms, 1);
        }
    }
}

/// Writes the parts as one bulk string.
#[inline]
pub fn write_bulk(out: &mut Vec<u8>, parts: [&[u8]; 3]) {
    if let [[], whole, []] = parts {
        return Writer::new(out, Protocol::Resp2).bulk(whole);
    }
    let len: usize = parts.iter().map(|part| part.len()).sum();
    out.push(b'$');
    out.extend_from_slice(itoa::Buffer::new().format(len).as_bytes());
    out.extend_from_slice(b"\r\n");
    for part in parts {
        out.extend_from_slice(part);
    }
    out.extend_from_slice(b"\r\n");
}
