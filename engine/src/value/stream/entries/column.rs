//! A template's field, prepared so that values coded against it are written quickly.

use std::ops::Range;

use super::codec::{Codes, MAX_DIGITS, NUMBER, Numeral, SAME, unzigzag};
use super::packed::Value;
use super::stage::{Buffer, E4, PIECE, STAGE_BYTES, Stage, write_bulk};

/// Most numbers differ from their model only in the last four digits. They are written as the
/// model's own RESP up to those digits, with the last digit of its length put right.
#[derive(Clone, Copy, Default)]
struct Shortcut {
    /// The bytes that are copied.
    head_len: u8,
    /// Where in them the length's last digit is, and what it would be without the digits.
    length_at: u8,
    bare_length: u8,
    /// The number that the model's last digits make.
    low: u16,
    /// For padded and plain numbers: how high those digits may go (0: no shortcut), and the
    /// fewest that are written.
    limits: [u16; 2],
    widths: [u8; 2],
}

/// A value's last digits, up to four.
pub struct Ending {
    /// Of the whole value.
    pub len: usize,
    /// The number that those digits make.
    pub low: u64,
    pub low_digits: u8,
    /// How many values from this one on differ only in them, and in the last digit of their length.
    pub count: u64,
}

/// The offsets are into the template's RESP, which has a [`PIECE`] of padding after it.
pub struct Column {
    /// The bulk string of the name. The array's header counts as part of the first.
    pub name: Range<usize>,
    /// The value's own bytes, between its header and its CR LF.
    pub model: Range<usize>,
    stem_len: usize,
    numeral: Numeral,
    shortcut: Shortcut,
}

/// Copies a part of a template's RESP, and leaves room for a number after it.
#[inline(always)]
pub fn copy(
    resp: &[u8],
    range: Range<usize>,
    stage: &mut Stage<STAGE_BYTES, impl Buffer>,
    out: &mut Vec<u8>,
) {
    stage.make_room(out);
    let len = range.end - range.start;
    match resp
        .get(range.start..range.start + PIECE)
        .map(<&[u8; PIECE]>::try_from)
    {
        Some(Ok(piece)) if len <= PIECE => stage.put(piece, len as u8),
        _ => {
            stage.flush(out);
            out.extend_from_slice(&resp[range]);
        }
    }
}

impl Column {
    pub fn new(resp: &[u8], name: Range<usize>, model: Range<usize>) -> Self {
        let (stem, numeral) = Numeral::split(&resp[model.clone()]);
        let low_digits = numeral.digits.min(4);
        let head_len = model.end - usize::from(low_digits) - name.start;
        let mut shortcut = Shortcut::default();
        if head_len <= PIECE && numeral.scale == 0 {
            let length_at = model.start - b"0\r\n".len();
            let keeps_its_tens = numeral.digits <= 4 && stem.len() % 10 + 4 < 10;
            shortcut = Shortcut {
                head_len: head_len as u8,
                length_at: (length_at - name.start) as u8,
                bare_length: resp[length_at] - low_digits,
                low: (numeral.value % E4) as u16,
                limits: [
                    [0, 10, 100, 1000, 10_000][usize::from(low_digits)],
                    if keeps_its_tens { 10_000 } else { 0 },
                ],
                widths: [low_digits, 1],
            };
        }
        Self {
            name,
            model,
            stem_len: stem.len(),
            numeral,
            shortcut,
        }
    }

    /// Writes the name, and a value of a packed block.
    #[inline(always)]
    pub fn write(
        &self,
        resp: &[u8],
        value: Value,
        stage: &mut Stage<STAGE_BYTES, impl Buffer>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        match value {
            Value::Number(SAME) => copy(resp, self.name.start..self.model.end + 2, stage, out),
            Value::Number(code) => self.write_number(resp, code, stage, out)?,
            Value::Text(mut codes) => {
                self.write_splice(resp, (codes.varint()?, codes), stage, out)?;
            }
        }
        Some(())
    }

    /// Writes the name, and the number that `code` stands for.
    #[inline(always)]
    pub fn write_number(
        &self,
        resp: &[u8],
        code: u64,
        stage: &mut Stage<STAGE_BYTES, impl Buffer>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let (shortcut, kind) = (&self.shortcut, (code & NUMBER) as usize);
        let low = u64::from(shortcut.low).wrapping_add_signed(unzigzag(code >> 2));
        if low >= shortcut.limits[kind].into() {
            return self.write_any_number(resp, code, stage, out);
        }
        stage.make_room(out);
        let length_at = stage.len() + shortcut.length_at;
        let head = resp.get(self.name.start..)?.first_chunk::<PIECE>()?;
        stage.put(head, shortcut.head_len);
        let digits = stage.put_small_line(low, shortcut.widths[kind]);
        *stage.byte_mut(length_at) = shortcut.bare_length + digits;
        Some(())
    }

    /// The number that `code` stands for, and how many digits it is written with.
    #[inline]
    fn number(&self, code: u64) -> (u64, u8) {
        let Numeral { digits, scale, .. } = self.numeral;
        let number = self.numeral.value.wrapping_add_signed(unzigzag(code >> 2));
        let padded_to = if code & NUMBER == 0 { digits } else { 0 };
        let needed = (number | 1).ilog10() as u8 + 1;
        (number, needed.max(padded_to).max(scale + 1))
    }

    /// How the numbers from `code` on end, if they are whole.
    pub fn ending(&self, code: u64) -> Option<Ending> {
        let (number, width) = self.number(code);
        let (low, low_digits) = (number % E4, width.min(4));
        let len = self.stem_len + usize::from(width);
        let keeps_its_tens = len % 10 + usize::from(4 - low_digits) < 10;
        let end = if keeps_its_tens {
            E4
        } else {
            10u64.pow(low_digits.into())
        };
        let is_number = code != SAME || self.numeral.digits > 0;
        (is_number && self.numeral.scale == 0).then_some(Ending {
            len,
            low,
            low_digits,
            count: end - low,
        })
    }

    #[inline(never)]
    fn write_any_number(
        &self,
        resp: &[u8],
        code: u64,
        stage: &mut Stage<STAGE_BYTES, impl Buffer>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let ((number, width), scale) = (self.number(code), self.numeral.scale);
        if usize::from(width) > MAX_DIGITS {
            return None;
        }
        copy(resp, self.name.clone(), stage, out);
        let len = self.stem_len + usize::from(width) + usize::from(scale != 0);
        stage.put(b"$", 1);
        stage.put_number(len as u64, 1);
        stage.put(b"\r\n", 2);
        if self.stem_len != 0 {
            let stem = self.model.start..self.model.start + self.stem_len;
            copy(resp, stem, stage, out);
        }
        if scale == 0 {
            stage.put_number(number, width);
        } else {
            let unit = 10u64.pow(scale.into());
            stage.put_number(number / unit, width - scale);
            stage.put(b".", 1);
            stage.put_number(number % unit, scale);
        }
        stage.put(b"\r\n", 2);
        Some(())
    }

    /// Writes the name, and the value of a code that is no number. Returns where the code ends.
    #[inline(never)]
    pub fn write_splice(
        &self,
        resp: &[u8],
        (code, mut codes): (u64, Codes),
        stage: &mut Stage<STAGE_BYTES, impl Buffer>,
        out: &mut Vec<u8>,
    ) -> Option<usize> {
        let splice = codes.splice(code)?;
        let (prefix, rest) = resp[self.model.clone()].split_at_checked(splice.prefix)?;
        let suffix = &rest[rest.len().checked_sub(splice.suffix)?..];
        copy(resp, self.name.clone(), stage, out);
        stage.flush(out);
        write_bulk(out, [prefix, &codes.block[splice.middle], suffix]);
        Some(codes.at)
    }
}
