//! A template's field, prepared so that values coded against it are written quickly.

use std::ops::Range;

use super::codec::{Codes, MAX_DIGITS, NUMBER, Numeral, unzigzag};
use super::stage::{E4, PIECE, Stage, write_bulk};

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
pub fn copy(resp: &[u8], range: Range<usize>, stage: &mut Stage, out: &mut Vec<u8>) {
    stage.make_room(out);
    let len = range.end - range.start;
    match resp[range.start..].first_chunk::<PIECE>() {
        Some(piece) if len <= PIECE => stage.put(piece, len as u8),
        _ => copy_long(&resp[range], stage, out),
    }
}

#[cold]
#[inline(never)]
fn copy_long(bytes: &[u8], stage: &mut Stage, out: &mut Vec<u8>) {
    stage.flush(out);
    out.extend_from_slice(bytes);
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

    /// Writes the name, and the number that `code` stands for.
    #[inline(always)]
    pub fn write_number(
        &self,
        resp: &[u8],
        code: u64,
        stage: &mut Stage,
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
        let digits = stage.put_small(low, shortcut.widths[kind]);
        stage.put(b"\r\n", 2);
        *stage.byte_mut(length_at) = shortcut.bare_length + digits;
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn write_any_number(
        &self,
        resp: &[u8],
        code: u64,
        stage: &mut Stage,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let Numeral { digits, scale, .. } = self.numeral;
        let number = self.numeral.value.wrapping_add_signed(unzigzag(code >> 2));
        let padded_to = if code & NUMBER == 0 { digits } else { 0 };
        let needed = (number | 1).ilog10() as u8 + 1;
        let width = needed.max(padded_to).max(scale + 1);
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
    #[cold]
    #[inline(never)]
    pub fn write_splice(
        &self,
        resp: &[u8],
        (code, mut codes): (u64, Codes),
        stage: &mut Stage,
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
