//! Removing members, and taking them from an end, at once or after a wait.

use std::ops::Range;

use super::bounds::{Bounds, By};
use crate::command::list::{arguments, errors};
use crate::command::members::names::{Names, distinct};
use crate::command::members::rows::{Row, write_rows};
use crate::command::parse::is;
use crate::command::{Context, Error, Role, members};
use crate::config::EventClasses;
use crate::keyspace::{Effect, Key, Keyspace, Kind, Want};
use crate::value::sorted_set::{SortedSet, SortedSetEffect};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Min,
    Max,
}

pub fn zrem(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let mut members = Names::new();
    if let Some(key) = keys.find(args[1]) {
        let set = keys.get::<SortedSet>(key)?;
        members = distinct(
            args[2..]
                .iter()
                .copied()
                .filter(|member| set.score(member).is_some()),
        );
        if !members.is_empty() {
            let (effect, takes_all) = (
                SortedSetEffect::Remove { members: &members },
                members.len() == set.len(),
            );
            let event = (EventClasses::SORTED_SET, "zrem");
            members::remove(
                keys,
                (key, args[1]),
                &Effect::SortedSet(effect),
                takes_all,
                event,
            );
        }
    }
    reply.unsigned(members.len() as u64);
    Ok(())
}

pub fn remove_range(
    Context { keys, reply, .. }: &mut Context,
    args: &[&[u8]],
    by: By,
) -> Result<(), Error> {
    let (bounds, mut count) = (Bounds::parse(by, args[2], args[3])?, 0);
    if let Some(key) = keys.find(args[1]) {
        let ranks = bounds.ranks(keys.get(key)?);
        count = ranks.len();
        let event = match by {
            By::Rank => "zremrangebyrank",
            By::Score => "zremrangebyscore",
            By::Name => "zremrangebylex",
        };
        remove_ranks(keys, (key, args[1]), ranks, event)?;
    }
    reply.unsigned(count as u64);
    Ok(())
}

#[inline]
fn remove_ranks(
    keys: &mut Keyspace,
    target: (Key, &[u8]),
    ranks: Range<usize>,
    event: &str,
) -> Result<(), Error> {
    if !ranks.is_empty() {
        let takes_all = ranks.len() == keys.get::<SortedSet>(target.0)?.len();
        let effect = Effect::SortedSet(SortedSetEffect::RemoveRanks(ranks));
        members::remove(
            keys,
            target,
            &effect,
            takes_all,
            (EventClasses::SORTED_SET, event),
        );
    }
    Ok(())
}

/// Writes the rows of the first `count` members from an end, which it has, and removes them.
#[inline]
fn take(
    context: &mut Context,
    target: (Key, &[u8]),
    end: End,
    count: usize,
    row: Row,
) -> Result<(), Error> {
    let set = context.keys.get::<SortedSet>(target.0)?;
    let run = set.run().reversed_if(end == End::Max).slice(0..count);
    context.continuation = write_rows(&mut context.reply, &run, row);
    let (ranks, event) = (
        run.ranks(),
        if end == End::Min {
            "zpopmin"
        } else {
            "zpopmax"
        },
    );
    remove_ranks(&mut context.keys, target, ranks, event)
}

pub fn pop(context: &mut Context, args: &[&[u8]], end: End) -> Result<(), Error> {
    let (most, row) = match args[2..] {
        [] => (1, Row::NameAndScore),
        [count] => (
            arguments::count(count, 0).ok_or(errors::NEGATIVE_POP_COUNT)?,
            Row::NameAndScore.paired_in(&context.reply),
        ),
        _ => return Err(Error::SYNTAX),
    };
    let Some((target, len)) = first_with_members(&mut context.keys, &args[1..2])? else {
        context.reply.array(0);
        return Ok(());
    };
    row.array(&mut context.reply, most.min(len));
    take(context, target, end, most.min(len), row)
}

pub fn blocking_pop(context: &mut Context, args: &[&[u8]], end: End) -> Result<(), Error> {
    let names = &args[1..args.len() - 1];
    let timeout_ms = arguments::timeout_ms(args[args.len() - 1], context.keys.now_ms)?;
    let Some((target, _)) = first_with_members(&mut context.keys, names)? else {
        wait(context, names, timeout_ms, args);
        return Ok(());
    };
    context.reply.array(3);
    context.reply.bulk(target.1);
    take(context, target, end, 1, Row::NameAndScore)
}

pub fn zmpop(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    if !MultiPop::parse(&args[1..])?.serve(context)? {
        context.reply.null_array();
    }
    Ok(())
}

pub fn bzmpop(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let request = MultiPop::parse(&args[2..])?;
    let timeout_ms = arguments::timeout_ms(args[1], context.keys.now_ms)?;
    if !request.serve(context)? {
        wait(context, request.names, timeout_ms, args);
    }
    Ok(())
}

struct MultiPop<'a> {
    names: &'a [&'a [u8]],
    end: End,
    count: usize,
}

impl<'a> MultiPop<'a> {
    /// `args` starts at the number of keys.
    fn parse(args: &'a [&'a [u8]]) -> Result<Self, Error> {
        let end = |word: &[u8]| match word {
            _ if is(word, "MIN") => Ok(End::Min),
            _ if is(word, "MAX") => Ok(End::Max),
            _ => Err(Error::SYNTAX),
        };
        let (names, end, count) = arguments::multi_pop(args, end)?;
        Ok(Self { names, end, count })
    }

    /// Returns whether there was a sorted set to pop from.
    fn serve(&self, context: &mut Context) -> Result<bool, Error> {
        let Some((target, len)) = first_with_members(&mut context.keys, self.names)? else {
            return Ok(false);
        };
        context.reply.array(2);
        context.reply.bulk(target.1);
        context.reply.array(self.count.min(len));
        take(
            context,
            target,
            self.end,
            self.count.min(len),
            Row::ScorePair,
        )?;
        Ok(true)
    }
}

/// A key with its name, and how many members it has.
type Found<'a> = ((Key, &'a [u8]), usize);

#[inline]
fn first_with_members<'a>(
    keys: &mut Keyspace,
    names: &[&'a [u8]],
) -> Result<Option<Found<'a>>, Error> {
    for &name in names {
        if let Some(key) = keys.find(name)
            && let len @ 1.. = keys.get::<SortedSet>(key)?.len()
        {
            return Ok(Some(((key, name), len)));
        }
    }
    Ok(None)
}

fn wait(context: &mut Context, names: &[&[u8]], timeout_ms: Option<u64>, args: &[&[u8]]) {
    if context.may_block {
        let wants = names
            .iter()
            .map(|&name| (name, Want::Holds(Kind::SortedSet)));
        context.block(Role::Takes, timeout_ms, wants, args);
    } else {
        context.reply.null_array();
    }
}
