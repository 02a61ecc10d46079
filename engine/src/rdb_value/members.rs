//! Sets, sorted sets and hashes: a count and the members, or all of them packed in one string.

use super::fault::{Fault, require};
use super::input::Input;
use super::packed::{Item, Packing};
use crate::value::hash::{Hash, LAST_EXPIRY_MS};
use crate::value::members::Limits;
use crate::value::set::{Set, SetLimits};
use crate::value::sorted_set::SortedSet;

const TWICE: &str = "a member or field comes twice";
const UNPAIRED: &str = "a member or field lacks what belongs to it";
const BAD_SCORE: Fault = Fault::Damage("a score is not a number");
const BAD_EXPIRY: Fault = Fault::Damage("a field's time of expiry is out of range");

/// How a score follows its member.
#[derive(Clone, Copy)]
pub enum Scores {
    /// A byte for the length, and the digits. Up to format 7.
    Text,
    Binary,
}

/// Where a hash has the times at which its fields expire. Zero stands for none, unless it trails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expiries {
    None,
    /// Before each field, or in a listpack after its value.
    Absolute,
    /// The same, after the earliest of them. Outside a listpack they count from that, starting at 1.
    AfterEarliest,
    /// After each value, in eight bytes. A negative time stands for none.
    Trailing,
}

pub fn read_set(input: &mut Input, limits: SetLimits) -> Result<Set, Fault> {
    let (mut set, count) = (Set::default(), input.length()?);
    for _ in 0..count {
        set.insert(&input.string()?, limits);
    }
    require(set.len() as u64 == count, TWICE).map(|()| set)
}

pub fn unpack_set(input: &mut Input, packing: Packing, limits: SetLimits) -> Result<Set, Fault> {
    let (mut set, bytes) = (Set::default(), input.string()?);
    let items = packing.unpack(&bytes, input)?;
    for member in &items {
        set.insert(member.text(&mut itoa::Buffer::new()), limits);
    }
    require(set.len() == items.len(), TWICE).map(|()| set)
}

pub fn read_sorted_set(
    input: &mut Input,
    scores: Scores,
    limits: Limits,
) -> Result<SortedSet, Fault> {
    let (mut set, count) = (SortedSet::default(), input.length()?);
    for _ in 0..count {
        let member = input.string()?;
        let score = match scores {
            Scores::Binary => number(f64::from_le_bytes(input.array()?))?,
            Scores::Text => match input.byte()? {
                253 => return Err(BAD_SCORE),
                254 => f64::INFINITY,
                255 => f64::NEG_INFINITY,
                len => parse_score(&input.bytes(len.into())?)?,
            },
        };
        set.insert((&member, score), limits);
    }
    require(set.len() as u64 == count, TWICE).map(|()| set)
}

pub fn unpack_sorted_set(
    input: &mut Input,
    packing: Packing,
    limits: Limits,
) -> Result<SortedSet, Fault> {
    let (mut set, bytes) = (SortedSet::default(), input.string()?);
    let items = packing.unpack(&bytes, input)?;
    require(items.len().is_multiple_of(2), UNPAIRED)?;
    for [member, score] in items.as_chunks().0 {
        let score = match *score {
            Item::Integer(score) => score as f64,
            Item::Bytes(text) => parse_score(text)?,
        };
        set.insert((member.text(&mut itoa::Buffer::new()), score), limits);
    }
    require(set.len() == items.len() / 2, TWICE).map(|()| set)
}

fn parse_score(text: &[u8]) -> Result<f64, Fault> {
    let score = str::from_utf8(text).ok().and_then(|it| it.parse().ok());
    number(score.ok_or(BAD_SCORE)?)
}

fn number(score: f64) -> Result<f64, Fault> {
    Some(score).filter(|it| !it.is_nan()).ok_or(BAD_SCORE)
}

pub fn read_hash(input: &mut Input, expiries: Expiries, limits: Limits) -> Result<Hash, Fault> {
    let first_ms = match expiries {
        Expiries::AfterEarliest => input.time_ms()?.ok_or(BAD_EXPIRY)?,
        _ => 1,
    };
    let (mut hash, count) = (Hash::default(), input.length()?);
    for _ in 0..count {
        let mut at_ms = None;
        if let Expiries::Absolute | Expiries::AfterEarliest = expiries {
            at_ms =
                (input.length()?.checked_sub(1)).map(|later_ms| first_ms.saturating_add(later_ms));
        }
        let (field, value) = (input.string()?, input.string()?);
        if expiries == Expiries::Trailing {
            at_ms = input.time_ms()?;
        }
        add_field(&mut hash, (&field, &value), at_ms, limits);
    }
    require(hash.len() as u64 == count, TWICE).map(|()| hash)
}

pub fn unpack_hash(
    input: &mut Input,
    packing: Packing,
    expiries: Expiries,
    limits: Limits,
) -> Result<Hash, Fault> {
    if expiries == Expiries::AfterEarliest {
        input.time_ms()?;
    }
    let (mut hash, bytes) = (Hash::default(), input.string()?);
    let items = packing.unpack(&bytes, input)?;
    let width = if expiries == Expiries::None { 2 } else { 3 };
    require(items.len().is_multiple_of(width), UNPAIRED)?;
    let [mut field_digits, mut value_digits] = [itoa::Buffer::new(); 2];
    for row in items.chunks(width) {
        let at_ms = match row.get(2) {
            None | Some(Item::Integer(0)) => None,
            Some(&Item::Integer(at_ms @ 1..)) => Some(at_ms as u64),
            Some(_) => return Err(BAD_EXPIRY),
        };
        let pair = (
            row[0].text(&mut field_digits),
            row[1].text(&mut value_digits),
        );
        add_field(&mut hash, pair, at_ms, limits);
    }
    require(hash.len() == items.len() / width, TWICE).map(|()| hash)
}

/// A field whose time has passed is kept, and then expires as any other does. Valkey allows later
/// times than Redis, which are thousands of years away either way.
fn add_field(hash: &mut Hash, (field, value): (&[u8], &[u8]), at_ms: Option<u64>, limits: Limits) {
    hash.insert(field, value, limits);
    if let Some(at_ms) = at_ms {
        hash.set_expiry(field, Some(at_ms.min(LAST_EXPIRY_MS)));
    }
}
