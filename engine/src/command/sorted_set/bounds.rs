//! Scores, and ranges of ranks, scores or names.

use std::ops::Range;

use super::errors;
use crate::command::Error;
use crate::command::list::arguments::span;
use crate::command::parse::{canonical_integer, integer};
use crate::command::string::LongDouble;
use crate::value::sorted_set::SortedSet;

/// Takes what C's `strtod` does, but no spaces, no NaN and nothing out of range.
#[inline]
pub fn score(arg: &[u8]) -> Option<f64> {
    if let Some(whole) = canonical_integer(arg) {
        return Some(whole as f64);
    }
    let score = double(arg)?;
    let is_lost = (score == 0.0 || score.is_infinite())
        && LongDouble::parse(arg)
            .is_none_or(|exact| exact.is_finite() && exact != LongDouble::ZERO);
    (!is_lost).then_some(score)
}

/// What is out of range becomes zero or infinite.
fn double(arg: &[u8]) -> Option<f64> {
    let decimal = str::from_utf8(arg).ok()?.parse().ok();
    decimal
        .or_else(|| Some(LongDouble::parse(arg)?.to_double()))
        .filter(|it| !it.is_nan())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Rank,
    Score,
    Name,
}

#[derive(Clone, Copy)]
pub enum Bound<'a> {
    /// With whether it is included.
    Score(f64, bool),
    Name(&'a [u8], bool),
    Lowest,
    Highest,
}

impl<'a> Bound<'a> {
    fn of_score(arg: &[u8]) -> Result<Self, Error> {
        let number = arg.strip_prefix(b"(").unwrap_or(arg);
        let score = if number.is_empty() {
            Some(0.0)
        } else {
            double(number.trim_ascii_start())
        };
        Ok(Self::Score(
            score.ok_or(errors::BAD_SCORE_BOUND)?,
            number.len() == arg.len(),
        ))
    }

    fn of_name(arg: &'a [u8]) -> Result<Self, Error> {
        match arg {
            b"-" => Ok(Self::Lowest),
            b"+" => Ok(Self::Highest),
            [b'[', name @ ..] => Ok(Self::Name(name, true)),
            [b'(', name @ ..] => Ok(Self::Name(name, false)),
            _ => Err(errors::BAD_NAME_BOUND),
        }
    }

    /// The rank at which a range starts, or with `is_end` the one after its last.
    fn rank(self, set: &SortedSet, is_end: bool) -> usize {
        match self {
            Self::Score(score, is_included) => set.count_scores_below(score, is_included == is_end),
            Self::Name(name, is_included) => set.count_names_below(name, is_included == is_end),
            Self::Lowest => 0,
            Self::Highest => set.len(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Bounds<'a> {
    /// The first and the last. Negative ones count from the end.
    Ranks(i64, i64),
    Between(Bound<'a>, Bound<'a>),
}

impl<'a> Bounds<'a> {
    pub fn parse(by: By, low: &'a [u8], high: &'a [u8]) -> Result<Self, Error> {
        Ok(match by {
            By::Rank => Self::Ranks(integer(low)?, integer(high)?),
            By::Score => Self::Between(Bound::of_score(low)?, Bound::of_score(high)?),
            By::Name => Self::Between(Bound::of_name(low)?, Bound::of_name(high)?),
        })
    }

    pub fn ranks(self, set: &SortedSet) -> Range<usize> {
        match self {
            Self::Ranks(first, last) => span(first, last, set.len()),
            Self::Between(low, high) => {
                let start = low.rank(set, false);
                start..high.rank(set, true).max(start)
            }
        }
    }
}
