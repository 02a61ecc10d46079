//! Comparing, copying and reading short texts in words. A call to the C library would take several times as long.

/// The longest text that [`ends`] tells from all others of its length.
pub const LONGEST: usize = 16;
/// The digit 0 in each byte.
pub const ZEROS: u64 = 0x3030_3030_3030_3030;

#[inline(always)]
pub fn four_at(text: &[u8], at: usize) -> u64 {
    u32::from_le_bytes(text[at..at + 4].try_into().expect("four bytes")).into()
}

#[inline(always)]
pub fn eight_at(text: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(text[at..at + 8].try_into().expect("eight bytes"))
}

/// A text of one to three bytes, the first lowest. Its last byte repeats up to the third place.
#[inline(always)]
pub fn three(text: &[u8]) -> u64 {
    let byte = |at: usize| u64::from(text[at]);
    byte(0) | byte(text.len() / 2) << 8 | byte(text.len() - 1) << 16
}

/// A word from each end of the text. They may overlap.
#[inline(always)]
pub fn ends(text: &[u8]) -> [u64; 2] {
    match text.len() {
        len @ 9.. => [eight_at(text, 0), eight_at(text, len - 8)],
        len @ 4.. => [four_at(text, 0), four_at(text, len - 4)],
        1.. => [three(text), 0],
        0 => [0, 0],
    }
}

/// Compares a text with the [`ends`] of one that is as long. `if_long` decides where those cannot.
#[inline(always)]
pub fn has_ends(text: &[u8], &[first, last]: &[u64; 2], if_long: impl FnOnce() -> bool) -> bool {
    match text.len() {
        1..=3 => three(text) == first,
        len @ 4..=8 => four_at(text, 0) == first && four_at(text, len - 4) == last,
        len @ 9..=LONGEST => eight_at(text, 0) == first && eight_at(text, len - 8) == last,
        len => len == 0 || if_long(),
    }
}

/// Two words that cover a text of 4 to 16 bytes. Unlike [`ends`], it takes no branch among those
/// lengths, so it suits texts whose lengths follow each other at random.
#[inline(always)]
pub fn cover(text: &[u8]) -> Option<[u64; 2]> {
    let (last, inset) = (text.len().wrapping_sub(4), text.len() / 8 * 4);
    (last <= LONGEST - 4).then(|| {
        let front = four_at(text, 0) | four_at(text, inset) << 32;
        [
            front,
            four_at(text, last) | four_at(text, last - inset) << 32,
        ]
    })
}

#[inline(always)]
pub fn same(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len()
        && match (cover(one), cover(other)) {
            (Some([a, b]), Some([c, d])) => (a ^ c) | (b ^ d) == 0,
            _ if (1..4).contains(&one.len()) => three(one) == three(other),
            _ => one == other,
        }
}

/// Appends a byte and then a text.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, byte: u8, text: &[u8]) {
    let word = match text.len() {
        1..=3 => three(text),
        len @ 4..=8 => four_at(text, 0) | four_at(text, len - 4) << (8 * (len - 4)),
        _ => {
            out.push(byte);
            return out.extend_from_slice(text);
        }
    };
    let (end, mut piece) = (out.len() + 1 + text.len(), [byte; 9]);
    piece[1..].copy_from_slice(&word.to_le_bytes());
    out.extend_from_slice(&piece);
    out.truncate(end);
}

/// The number in a word whose bytes are digits with [`ZEROS`] taken out, the first lowest.
#[inline(always)]
pub fn eight_digits(digits: u64) -> Option<u64> {
    const ONES: u64 = u64::MAX / 0xff;
    ((digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80) == 0).then(|| {
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_differ_in_any_one_byte_are_told_apart() {
        for len in 0..40 {
            let text = Vec::from_iter(0..len);
            for changed in 0..=len {
                let other = Vec::from_iter((0..len).map(|at| if at == changed { 99 } else { at }));
                assert_eq!(same(&text, &other), changed == len);
                let is_same = has_ends(&other, &ends(&text), || text == other);
                assert_eq!(is_same, changed == len);
            }
        }
    }

    #[test]
    fn a_text_of_any_length_is_appended_as_it_is() {
        for len in 0..40 {
            let mut out = vec![0];
            append(&mut out, 1, &Vec::from_iter(2..2 + len));
            assert_eq!(out, Vec::from_iter(0..2 + len));
        }
    }
}
