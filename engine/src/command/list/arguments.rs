//! The kinds of argument that commands on lists take.

use std::ops::Range;

use super::errors;
use crate::command::Error;
use crate::command::parse::{canonical_integer, integer, is};
use crate::command::string::LongDouble;
use crate::value::list::End;

pub fn end(arg: &[u8]) -> Result<End, Error> {
    match arg {
        _ if is(arg, "LEFT") => Ok(End::Left),
        _ if is(arg, "RIGHT") => Ok(End::Right),
        _ => Err(Error::SYNTAX),
    }
}

/// An integer of at least `least`.
pub fn count(arg: &[u8], least: usize) -> Option<usize> {
    let count = usize::try_from(canonical_integer(arg)?).ok()?;
    (count >= least).then_some(count)
}

/// Reads the number of keys, the keys, an end and perhaps a count, as `LMPOP` takes them.
pub fn multi_pop<'a, E>(
    args: &'a [&'a [u8]],
    parse_end: fn(&[u8]) -> Result<E, Error>,
) -> Result<(&'a [&'a [u8]], E, usize), Error> {
    let key_count = self::count(args[0], 1).ok_or(errors::NO_KEYS)?;
    let Some((names, [end, options @ ..])) = args[1..].split_at_checked(key_count) else {
        return Err(Error::SYNTAX);
    };
    let end = parse_end(end)?;
    let (count, excess) = match options {
        [word, count, excess @ ..] if is(word, "COUNT") => {
            (self::count(count, 1).ok_or(errors::NO_COUNT)?, excess)
        }
        excess => (1, excess),
    };
    if !excess.is_empty() {
        return Err(Error::SYNTAX);
    }
    Ok((names, end, count))
}

/// A number whose sign says from which end to count.
pub fn directed_count(arg: &[u8]) -> Result<(End, usize), Error> {
    match integer(arg)? {
        i64::MIN => Err(errors::NOT_NEGATABLE),
        count @ 0.. => Ok((End::Left, count as usize)),
        count => Ok((End::Right, -count as usize)),
    }
}

/// A negative index counts from the right.
fn from_left(index: i64, len: usize) -> i64 {
    if index < 0 { index + len as i64 } else { index }
}

/// `None` if the index lies outside a list of `len` items.
pub fn index(arg: &[u8], len: usize) -> Result<Option<usize>, Error> {
    let index = usize::try_from(from_left(integer(arg)?, len));
    Ok(index.ok().filter(|&index| index < len))
}

/// The indices from `first` to `last` that lie in a list of `len` items.
pub fn span(first: i64, last: i64, len: usize) -> Range<usize> {
    let start = from_left(first, len).max(0);
    let end = from_left(last, len).saturating_add(1).min(len as i64);
    if start < end {
        start as usize..end as usize
    } else {
        0..0
    }
}

/// Reads seconds, and rounds up. `None` waits without end.
pub fn timeout_ms(arg: &[u8], now_ms: u64) -> Result<Option<u64>, Error> {
    let timeout_ms = match canonical_integer(arg) {
        Some(seconds) => i128::from(seconds) * 1000,
        None => LongDouble::parse(arg)
            .ok_or(errors::TIMEOUT_NOT_A_FLOAT)?
            .thousandths_rounded_up(),
    };
    match timeout_ms {
        ..0 => Err(errors::TIMEOUT_NEGATIVE),
        0 => Ok(None),
        _ if timeout_ms > i128::from(i64::MAX) - i128::from(now_ms) => {
            Err(errors::TIMEOUT_OUT_OF_RANGE)
        }
        _ => Ok(Some(timeout_ms as u64)),
    }
}
