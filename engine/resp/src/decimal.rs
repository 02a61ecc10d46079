//! Decimal numbers as they appear on the wire.

/// The length of `i64::MIN` in decimal: no valid number is longer.
pub(crate) const MAX_LEN: usize = 20;

/// Reads a number in its one shortest spelling: no `+`, no leading zero and no `-0`.
pub(crate) fn canonical(text: &[u8]) -> Option<i64> {
    match text {
        [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => signed(text),
        _ => None,
    }
}

/// Reads an optional sign and one or more digits.
pub(crate) fn signed(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Splits a usual header (`tag`, a canonical length of up to nine digits, CR LF) from `input`.
///
/// `None` says only that the header is not of that kind: it may be unfinished, rare or wrong.
#[inline(always)]
pub(crate) fn usual_header(tag: u8, input: &[u8]) -> Option<(usize, &[u8])> {
    let (head, rest) = input.split_first_chunk()?;
    if let Some(length) = one_digit_header(tag, *head) {
        return Some((length, rest));
    }
    let (&[first, ref line @ ..], rest) = input.split_first_chunk::<5>()?;
    let word = u32::from_le_bytes(*line) ^ u32::from_le_bytes(*b"00\r\n");
    let (tens, ones) = (word & 0xff, word >> 8);
    if first != tag || !(1..10).contains(&tens) {
        None
    } else if ones < 10 {
        Some(((tens * 10 + ones) as usize, rest))
    } else {
        longer_length(&input[1..])
    }
}

/// The length in a header of `tag`, one digit and CR LF.
#[inline(always)]
pub(crate) fn one_digit_header(tag: u8, head: [u8; 4]) -> Option<usize> {
    // XOR with the header for zero clears the tag and the line's end only if they are right, and
    // the rotation puts them above the digit, so one comparison checks all four bytes.
    let zero = u32::from_le_bytes([tag, b'0', b'\r', b'\n']);
    let digit = (u32::from_le_bytes(head) ^ zero).rotate_right(8);
    (digit < 10).then_some(digit as usize)
}

#[inline(always)]
fn longer_length(mut input: &[u8]) -> Option<(usize, &[u8])> {
    let mut length = 0;
    loop {
        match *input {
            [byte @ b'0'..=b'9', ref rest @ ..] if length < 100_000_000 => {
                length = length * 10 + usize::from(byte - b'0');
                input = rest;
            }
            [b'\r', b'\n', ref rest @ ..] => return Some((length, rest)),
            _ => return None,
        }
    }
}
