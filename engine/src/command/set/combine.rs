//! Unions, intersections and differences.

use crate::command::list::{arguments, errors};
use crate::command::members::names::{Copied, Names, distinct};
use crate::command::members::{self, NEGATIVE_LIMIT};
use crate::command::parse::is;
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Effect, Keyspace, Kind};
use crate::value::set::{Set, SetEffect, SetLimits};

const TOO_MANY_KEYS: Error =
    Error::fixed("ERR Number of keys can't be greater than number of args");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
}

/// `None` stands for a missing key.
fn sources<'k>(keys: &'k mut Keyspace, names: &[&[u8]]) -> Result<Vec<Option<&'k Set>>, Error> {
    let mut found = Vec::with_capacity(names.len());
    for name in names {
        let key = keys.find_to_read(name);
        key.map(|key| keys.get::<Set>(key)).transpose()?;
        found.push(key);
    }
    Ok(found.into_iter().map(|key| keys.get(key?).ok()).collect())
}

/// A set that is named again adds nothing, and so is not gone through again.
fn each_once<'k>(sets: &[Option<&'k Set>]) -> Vec<&'k Set> {
    let mut seen = ahash::AHashSet::new();
    sets.iter()
        .flatten()
        .copied()
        .filter(|&set| seen.insert(std::ptr::from_ref(set)))
        .collect()
}

fn intersection<'k>(sets: &[Option<&'k Set>]) -> impl Iterator<Item = &'k [u8]> + use<'k> {
    let mut others = if sets.iter().any(Option::is_none) {
        Vec::new()
    } else {
        each_once(sets)
    };
    others.sort_by_key(|set| set.len());
    let smallest = (!others.is_empty()).then(|| others.remove(0));
    let members = smallest.into_iter().flat_map(Set::members);
    members.filter(move |member| others.iter().all(|set| set.contains(member)))
}

fn combine<'k>(sets: &[Option<&'k Set>], operation: Operation) -> Names<'k> {
    match operation {
        Operation::Union => distinct(each_once(sets).into_iter().flat_map(Set::members)),
        Operation::Intersection => intersection(sets).collect(),
        Operation::Difference => {
            let (members, others) = (
                sets[0].into_iter().flat_map(Set::members),
                each_once(&sets[1..]),
            );
            members
                .filter(|member| !others.iter().any(|set| set.contains(member)))
                .collect()
        }
    }
}

pub fn show(
    Context { keys, reply, .. }: &mut Context,
    args: &[&[u8]],
    operation: Operation,
) -> Result<(), Error> {
    let members = combine(&sources(keys, &args[1..])?, operation);
    reply.set(members.len());
    members.iter().for_each(|member| reply.bulk(member));
    Ok(())
}

pub fn store(context: &mut Context, args: &[&[u8]], operation: Operation) -> Result<(), Error> {
    let result: Copied = combine(&sources(&mut context.keys, &args[2..])?, operation)
        .into_iter()
        .collect();
    let (members, limits) = (
        &result.names().collect::<Names>(),
        SetLimits::of(context.config),
    );
    let event = match operation {
        Operation::Union => "sunionstore",
        Operation::Intersection => "sinterstore",
        Operation::Difference => "sdiffstore",
    };
    let fill = Effect::Set(SetEffect::Add { members, limits });
    members::store(
        context,
        args[1],
        (Kind::Set, members.len()),
        &fill,
        (EventClasses::SET, event),
    );
    Ok(())
}

pub fn sintercard(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let key_count = arguments::count(args[1], 1).ok_or(errors::NO_KEYS)?;
    let (names, options) = args[2..].split_at_checked(key_count).ok_or(TOO_MANY_KEYS)?;
    let limit = cardinality_limit(options)?;
    reply.unsigned(intersection(&sources(keys, names)?).take(limit).count() as u64);
    Ok(())
}

/// Reads `LIMIT`, for which 0 means none.
pub fn cardinality_limit(options: &[&[u8]]) -> Result<usize, Error> {
    let mut limit = 0;
    for option in options.chunks(2) {
        limit = match *option {
            [word, count] if is(word, "LIMIT") => {
                arguments::count(count, 0).ok_or(NEGATIVE_LIMIT)?
            }
            _ => return Err(Error::SYNTAX),
        };
    }
    Ok(if limit == 0 { usize::MAX } else { limit })
}
