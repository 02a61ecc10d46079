//! A score as the tail of an entry, and as an order.

use crate::value::members::Entry;

/// Every whole number below this is exact as a double, and takes at most seven bytes.
const WHOLE_LIMIT: f64 = (1u64 << 53) as f64;

/// A whole number is its zigzag form in as few bytes as that takes, lowest first. Any other score
/// is the eight bytes of the double. Zero has no sign.
pub struct Tail {
    bytes: [u8; 8],
    len: usize,
}

impl Tail {
    #[inline]
    pub fn new(score: f64) -> Self {
        let whole = score as i64;
        if whole as f64 != score || score.abs() >= WHOLE_LIMIT {
            return Self {
                bytes: score.to_le_bytes(),
                len: 8,
            };
        }
        let zigzag = (whole << 1) ^ (whole >> 63);
        Self {
            bytes: zigzag.to_le_bytes(),
            len: 8 - zigzag.leading_zeros() as usize / 8,
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// The score that a tail holds.
#[inline]
pub fn score(tail: &[u8]) -> f64 {
    if let Ok(bytes) = tail.try_into() {
        return f64::from_le_bytes(bytes);
    }
    let zigzag = tail
        .iter()
        .rev()
        .fold(0, |bits, &byte| bits << 8 | i64::from(byte));
    ((zigzag >> 1) ^ -(zigzag & 1)) as f64
}

/// The score in a tail from outside, if that is what [`Tail::new`] makes of it.
pub fn checked_score(tail: &[u8]) -> Option<f64> {
    Some(score(tail)).filter(|&score| !score.is_nan() && Tail::new(score).bytes() == tail)
}

/// Orders compare as their scores do. The next order above a score's is that of no lower score.
#[inline]
pub fn order(score: f64) -> u64 {
    let bits = (score + 0.0).to_bits();
    if bits >> 63 == 0 {
        bits | 1 << 63
    } else {
        !bits
    }
}

#[inline]
pub fn key(entry: Entry<'_>) -> (u64, &[u8]) {
    (order(score(entry.tail)), entry.name)
}
