//! Reading stream IDs from arguments.

use smallvec::SmallVec;

use super::error;
use crate::base::short;
use crate::command::Error;
use crate::command::parse::canonical_integer;
use crate::value::stream::StreamId;

const MAX_TEXT_LEN: usize = 127;

/// Holds the IDs of an ordinary request without an allocation.
pub type Ids = SmallVec<[StreamId; 128]>;

/// The ID that `XADD` is asked to give an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewId {
    /// `*`
    Automatic,
    /// `ms-*`
    Within(u64),
    Exactly(StreamId),
}

/// `ms-seq`, or `ms` alone for the first ID of that millisecond.
#[inline(always)]
pub fn id(text: &[u8]) -> Result<StreamId, Error> {
    numeric(text, 0).ok_or(error::INVALID_ID)
}

/// Neighbours often share their millisecond, which is then read only once.
pub fn list(texts: &[&[u8]]) -> Result<Ids, Error> {
    let mut ids = Ids::with_capacity(texts.len());
    let (mut ms, mut ms_text) = (0, &b"0"[..]);
    for text in texts {
        let mut seq = (text.split_at_checked(ms_text.len()))
            .filter(|(start, _)| short::same(start, ms_text))
            .and_then(|(_, rest)| plain_seq(rest));
        if seq.is_none()
            && let Some((number, rest)) = leading_number(text)
        {
            (ms, ms_text) = (number, &text[..text.len() - rest.len()]);
            seq = plain_seq(rest);
        }
        ids.push(match seq {
            Some(seq) => StreamId::new(ms, seq),
            None => id(text)?,
        });
    }
    Ok(ids)
}

/// An ID, `-` for the lowest or `+` for the highest.
pub fn id_or_extreme(text: &[u8], missing_seq: u64) -> Result<StreamId, Error> {
    match text {
        b"-" => Ok(StreamId::MIN),
        b"+" => Ok(StreamId::MAX),
        _ => numeric(text, missing_seq).ok_or(error::INVALID_ID),
    }
}

/// The first ID of a range. `(` leaves the ID itself out.
pub fn range_start(text: &[u8]) -> Result<StreamId, Error> {
    match text.strip_prefix(b"(") {
        Some(text) => id(text)?.next().ok_or(error::INVALID_START),
        None => id_or_extreme(text, 0),
    }
}

/// The last ID of a range. `(` leaves the ID itself out.
pub fn range_end(text: &[u8]) -> Result<StreamId, Error> {
    match text.strip_prefix(b"(") {
        Some(text) => {
            let id = numeric(text, u64::MAX).ok_or(error::INVALID_ID)?;
            id.previous().ok_or(error::INVALID_END)
        }
        None => id_or_extreme(text, u64::MAX),
    }
}

pub fn new_id(text: &[u8]) -> Result<NewId, Error> {
    match text.strip_suffix(b"-*") {
        Some(ms) if !ms.contains(&b'-') => Ok(NewId::Within(id(ms)?.ms)),
        _ => id(text).map(NewId::Exactly),
    }
}

#[inline(always)]
fn numeric(text: &[u8], missing_seq: u64) -> Option<StreamId> {
    plain(text, missing_seq).or_else(|| lenient(text, missing_seq))
}

/// The spelling that servers write.
#[inline(always)]
fn plain(text: &[u8], missing_seq: u64) -> Option<StreamId> {
    match leading_number(text)? {
        (ms, []) => Some(StreamId::new(ms, missing_seq)),
        (ms, rest) => Some(StreamId::new(ms, plain_seq(rest)?)),
    }
}

/// What follows the milliseconds: `-seq`.
#[inline(always)]
fn plain_seq(text: &[u8]) -> Option<u64> {
    let (seq, rest) = leading_number(text.strip_prefix(b"-")?)?;
    rest.is_empty().then_some(seq)
}

/// One to nineteen digits, which cannot overflow, and what follows them.
#[inline(always)]
fn leading_number(text: &[u8]) -> Option<(u64, &[u8])> {
    let word = text.first_chunk().copied().map(u64::from_le_bytes);
    let (mut value, mut len) = match word.and_then(|it| short::eight_digits(it ^ short::ZEROS)) {
        Some(value) => (value, 8),
        None => (0, 0),
    };
    for byte in &text[len..text.len().min(19)] {
        let digit @ 0..=9 = byte.wrapping_sub(b'0') else {
            break;
        };
        value = value * 10 + u64::from(digit);
        len += 1;
    }
    (len > 0).then(|| (value, &text[len..]))
}

/// Every spelling that Redis takes: it lets a number have leading blanks and a sign.
#[cold]
fn lenient(text: &[u8], missing_seq: u64) -> Option<StreamId> {
    if text.len() > MAX_TEXT_LEN {
        return None;
    }
    let mut parts = text.splitn(2, |byte| *byte == b'-');
    let ms = lenient_number(parts.next()?)?;
    let seq = parts.next().map_or(Some(missing_seq), lenient_number)?;
    Some(StreamId::new(ms, seq))
}

fn lenient_number(text: &[u8]) -> Option<u64> {
    if let Some(number) = canonical_integer(text) {
        return u64::try_from(number).ok();
    }
    let text = str::from_utf8(text).ok()?;
    let text = text.trim_start_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    match text.strip_prefix('-') {
        Some(digits) if !digits.starts_with('+') => digits.parse().ok().map(u64::wrapping_neg),
        _ => text.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_any_width_read_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [ms, seq] = [(); 2].map(|()| rng.u64(..) >> rng.u32(..64));
            let expected = StreamId::new(ms, seq);
            assert_eq!(id(expected.to_string().as_bytes()), Ok(expected));
        }
    }

    #[test]
    fn a_list_reads_each_id_as_it_would_alone() {
        let texts = "0-1 12-3 12-4 123-4 12 1-2 12-+5 +12-6 12-18446744073709551615 0-7".split(' ');
        let texts: Vec<_> = texts.map(str::as_bytes).collect();
        assert_eq!(list(&texts), texts.iter().map(|text| id(text)).collect());
        assert_eq!(list(&[b"12-3", b"12-"]), Err(error::INVALID_ID));
    }

    #[test]
    fn the_quick_reading_agrees_with_the_lenient_one_on_any_byte() {
        for index in 0..16 {
            for byte in 0..=u8::MAX {
                let mut text = *b"1798234001383-27";
                text[index] = byte;
                assert_eq!(numeric(&text, 9), lenient(&text, 9), "{text:?}");
            }
        }
    }
}
