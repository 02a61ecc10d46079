//! The arguments of the commands that name their fields after `FIELDS`.

use super::errors;
use crate::command::Error;
use crate::command::key::{self, TimeForm};
use crate::command::parse::{canonical_integer, integer, is};
use crate::value::hash::LAST_EXPIRY_MS;

type Words<'a> = &'a [&'a [u8]];

/// `FIELDS`, their number, and those fields.
pub fn only_fields<'a>(words: Words<'a>) -> Result<Words<'a>, Error> {
    if !is(words[0], "FIELDS") {
        return Err(errors::MISPLACED_FIELDS);
    }
    let count = canonical_integer(words[1])
        .filter(|&count| count > 0)
        .ok_or(errors::COUNT_NOT_POSITIVE)?;
    Some(&words[2..])
        .filter(|fields| fields.len() as i64 == count)
        .ok_or(errors::COUNT_MISMATCH)
}

/// Takes a number off `words`, and so many times `width` words.
fn take_fields<'a>(
    words: &mut Words<'a>,
    width: usize,
    bad_count: Error,
) -> Result<Words<'a>, Error> {
    let count = words
        .split_off_first()
        .and_then(|count| canonical_integer(count));
    let count = count
        .filter(|count| (1..=i32::MAX.into()).contains(count))
        .ok_or(bad_count)?;
    words
        .split_off(..count as usize * width)
        .ok_or(errors::TOO_FEW_FIELDS)
}

/// As Unix milliseconds. An error names `command`.
fn time_ms(form: TimeForm, arg: &[u8], now_ms: u64, command: &[u8]) -> Result<u64, Error> {
    let time @ 0.. = integer(arg)? else {
        return Err(errors::NEGATIVE_TIME);
    };
    let at_ms = form.unix_ms(time, now_ms).map(i64::cast_unsigned);
    at_ms
        .filter(|&at_ms| at_ms <= LAST_EXPIRY_MS)
        .ok_or_else(|| key::errors::invalid_expiry(command))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Unset,
    Set,
    Later,
    Sooner,
}

impl Condition {
    fn parse(word: &[u8]) -> Option<Self> {
        let all = [
            ("NX", Self::Unset),
            ("XX", Self::Set),
            ("GT", Self::Later),
            ("LT", Self::Sooner),
        ];
        all.into_iter()
            .find_map(|(keyword, condition)| is(word, keyword).then_some(condition))
    }

    pub fn allows(self, old_ms: Option<u64>, new_ms: u64) -> bool {
        match self {
            Self::Unset => old_ms.is_none(),
            Self::Set => old_ms.is_some(),
            Self::Later => old_ms.is_some_and(|old_ms| new_ms > old_ms),
            Self::Sooner => old_ms.is_none_or(|old_ms| new_ms < old_ms),
        }
    }
}

/// `HEXPIRE` and its kin.
pub struct Expire<'a> {
    pub at_ms: u64,
    pub condition: Option<Condition>,
    pub fields: Words<'a>,
}

impl<'a> Expire<'a> {
    pub fn parse(args: Words<'a>, form: TimeForm, now_ms: u64) -> Result<Self, Error> {
        let at_ms = time_ms(form, args[2], now_ms, args[0])?;
        let (mut words, mut fields, mut condition, mut conflicts) = (&args[3..], None, None, false);
        while let Some(word) = words.split_off_first() {
            if !is(word, "FIELDS") {
                let new = Condition::parse(word).ok_or_else(|| errors::unknown_argument(word))?;
                conflicts |= condition.replace(new).is_some_and(|old| old != new);
            } else if fields.is_some() {
                return Err(errors::FIELDS_TWICE);
            } else if words.len() < 2 {
                return Err(errors::FIELDS_CUT_SHORT);
            } else {
                fields = Some(take_fields(&mut words, 1, errors::COUNT_NOT_ABOVE_ZERO)?);
            }
        }
        let fields = fields.ok_or(errors::NO_FIELDS)?;
        if conflicts {
            return Err(errors::TWO_CONDITIONS);
        }
        Ok(Self {
            at_ms,
            condition,
            fields,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Unstated,
    /// `PERSIST` for `HGETEX`, and `KEEPTTL` for `HSETEX`.
    Keyword,
    Until(u64),
}

/// `HGETEX` and `HSETEX`.
pub struct WithLifetime<'a> {
    pub lifetime: Lifetime,
    /// Whether all the fields have to exist, or else none may.
    pub must_exist: Option<bool>,
    /// For `HSETEX`, each with its value.
    pub fields: Words<'a>,
}

impl<'a> WithLifetime<'a> {
    pub fn of_hgetex(args: Words<'a>, now_ms: u64) -> Result<Self, Error> {
        Self::parse(args, now_ms, "PERSIST", 1)
    }

    pub fn of_hsetex(args: Words<'a>, now_ms: u64) -> Result<Self, Error> {
        Self::parse(args, now_ms, "KEEPTTL", 2)
    }

    fn parse(args: Words<'a>, now_ms: u64, keyword: &str, width: usize) -> Result<Self, Error> {
        let (mut words, mut fields) = (&args[2..], None);
        let (mut lifetime, mut must_exist) = (Lifetime::Unstated, None);
        while let Some(word) = words.split_off_first() {
            let form = TimeForm::of_option(word);
            if is(word, "FIELDS") {
                if fields.is_some() {
                    return Err(errors::FIELDS_TWICE);
                }
                if words.is_empty() {
                    return Err(Error::arity(
                        &String::from_utf8_lossy(args[0]).to_lowercase(),
                    ));
                }
                fields = Some(take_fields(&mut words, width, errors::INVALID_COUNT)?);
            } else if form.is_some() || is(word, keyword) {
                if lifetime != Lifetime::Unstated {
                    return Err(errors::two_lifetimes(keyword));
                }
                lifetime = match form {
                    None => Lifetime::Keyword,
                    Some(form) => {
                        let time = words.split_off_first().ok_or(errors::NO_TIME)?;
                        Lifetime::Until(time_ms(form, time, now_ms, args[0])?)
                    }
                };
            } else if width == 2 && (is(word, "FXX") || is(word, "FNX")) {
                if must_exist.replace(is(word, "FXX")).is_some() {
                    return Err(errors::FXX_WITH_FNX);
                }
            } else {
                return Err(errors::unknown_argument(word));
            }
        }
        Ok(Self {
            lifetime,
            must_exist,
            fields: fields.ok_or(errors::NO_FIELDS)?,
        })
    }
}
