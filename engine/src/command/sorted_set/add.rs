//! Adding members, and changing their scores.

use ahash::AHashMap;
use smallvec::SmallVec;

use super::{bounds, errors};
use crate::command::parse::is;
use crate::command::string::errors::NOT_A_FLOAT;
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Content, Effect, Kind};
use crate::value::sorted_set::{Scored, SortedSet, SortedSetEffect};

type Members<'a> = SmallVec<[Scored<'a>; 4]>;

#[derive(Clone, Copy, Default)]
struct Options {
    if_new: bool,
    if_old: bool,
    if_higher: bool,
    if_lower: bool,
    counts_changes: bool,
    increments: bool,
}

impl Options {
    /// Returns the scores and members that follow the options.
    #[inline]
    fn parse<'a>(&mut self, mut words: &'a [&'a [u8]]) -> Result<Members<'a>, Error> {
        while let [word @ [b'A'..=b'z', ..], rest @ ..] = words {
            match word {
                _ if is(word, "NX") => self.if_new = true,
                _ if is(word, "XX") => self.if_old = true,
                _ if is(word, "GT") => self.if_higher = true,
                _ if is(word, "LT") => self.if_lower = true,
                _ if is(word, "CH") => self.counts_changes = true,
                _ if is(word, "INCR") => self.increments = true,
                _ => break,
            }
            words = rest;
        }
        let (pairs @ [_, ..], []) = words.as_chunks() else {
            return Err(Error::SYNTAX);
        };
        if self.if_new && self.if_old {
            return Err(errors::XX_WITH_NX);
        }
        if u8::from(self.if_new) + u8::from(self.if_higher) + u8::from(self.if_lower) > 1 {
            return Err(errors::GT_LT_NX);
        }
        if self.increments && pairs.len() > 1 {
            return Err(errors::INCR_OF_SEVERAL);
        }
        let mut members = Members::new();
        for &[score, member] in pairs {
            members.push((member, bounds::score(score).ok_or(NOT_A_FLOAT)?));
        }
        Ok(members)
    }

    /// The score that a member is to have, unless the options pass it over.
    #[inline]
    fn decide(self, old: Option<f64>, given: f64) -> Result<Option<f64>, Error> {
        let Some(old) = old else {
            return Ok((!self.if_old).then_some(given));
        };
        let new = if self.increments { old + given } else { given };
        if new.is_nan() && !self.if_new {
            return Err(errors::NAN);
        }
        let is_passed =
            self.if_new || (self.if_higher && new <= old) || (self.if_lower && new >= old);
        Ok((!is_passed).then_some(new))
    }
}

pub fn zadd(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    add(context, args, Options::default())
}

pub fn zincrby(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    add(
        context,
        args,
        Options {
            increments: true,
            ..Options::default()
        },
    )
}

fn add(
    Context {
        keys,
        reply,
        config,
        ..
    }: &mut Context,
    args: &[&[u8]],
    mut options: Options,
) -> Result<(), Error> {
    let (name, given) = (args[1], options.parse(&args[2..])?);
    let key = keys.find(name);
    let set = key.map(|key| keys.get::<SortedSet>(key)).transpose()?;
    let (mut members, mut added, mut last) = (Members::new(), 0, None);
    // A member that is named again has the score that this command gave it.
    let mut decided = (given.len() > 1).then(|| AHashMap::with_capacity(given.len()));
    for &(member, score) in &given {
        let earlier = decided.as_ref().and_then(|it| it.get(member).copied());
        let old = earlier.or_else(|| set?.score(member));
        last = options.decide(old, score)?;
        if let Some(new) = last.filter(|&new| Some(new) != old) {
            members.push((member, new));
            added += usize::from(old.is_none());
            decided.as_mut().map(|it| it.insert(member, new));
        }
    }
    if !members.is_empty() {
        let key = key.unwrap_or_else(|| keys.create(name, Content::Empty(Kind::SortedSet)));
        let (members, limits) = (&members, SortedSet::limits(config));
        keys.apply(
            key,
            &Effect::SortedSet(SortedSetEffect::Put { members, limits }),
        );
        keys.notify(
            EventClasses::SORTED_SET,
            if options.increments { "zincr" } else { "zadd" },
            name,
        );
    }
    match last {
        _ if !options.increments => reply.unsigned(if options.counts_changes {
            members.len()
        } else {
            added
        } as u64),
        Some(score) => reply.double(score),
        None => reply.null_bulk(),
    }
    Ok(())
}
