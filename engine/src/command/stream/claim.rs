//! `XCLAIM` and `XAUTOCLAIM`.

use ahash::AHashSet;

use super::error;
use super::ids::{self, Ids};
use super::reply::{Gaps, write_ids};
use super::target::GroupTarget;
use crate::command::parse::{canonical_integer, is};
use crate::command::{Context, Error};
use crate::value::stream::{CountChange, Delivery, GroupEffect, Position, StreamId, Stretch};

/// `XAUTOCLAIM` looks at this many pending entries for each that it may claim.
const LOOKS_PER_CLAIM: usize = 10;
const MAX_AUTOCLAIM_COUNT: i64 = i64::MAX / 16;

/// What both commands end in.
struct Claim<'a> {
    consumer: &'a [u8],
    delivered_ms: u64,
    count: Option<u64>,
    is_just_id: bool,
    /// Pending entries that change hands.
    taken: Ids,
    /// Pending entries that are no longer in the stream.
    gone: Ids,
}

impl<'a> Claim<'a> {
    fn new(consumer: &'a [u8], now_ms: u64) -> Self {
        Self {
            consumer,
            delivered_ms: now_ms,
            count: None,
            is_just_id: false,
            taken: Ids::new(),
            gone: Ids::new(),
        }
    }

    /// Applies the claim, and writes an array of what it took.
    fn settle(&self, context: &mut Context, target: GroupTarget) -> Gaps {
        let Context { keys, reply, .. } = context;
        if !self.gone.is_empty() {
            target.apply(keys, GroupEffect::Acknowledge { ids: &self.gone });
        }
        if !self.taken.is_empty() {
            let count = match self.count {
                Some(count) => CountChange::Set(count),
                None if self.is_just_id => CountChange::Keep,
                None => CountChange::Increment,
            };
            let Self {
                consumer,
                delivered_ms,
                ..
            } = *self;
            let (ids, at_ms) = (&self.taken[..], keys.now_ms);
            target.apply(
                keys,
                GroupEffect::Claim {
                    consumer,
                    ids,
                    delivered_ms,
                    count,
                    at_ms,
                },
            );
        }
        let mut gaps = Gaps::default();
        match self.is_just_id {
            true => write_ids(reply, &self.taken),
            false => gaps.picks(reply, target.key.stream(keys).entries(), &self.taken),
        }
        gaps
    }
}

/// The options that only `XCLAIM` has.
#[derive(Default)]
struct Options {
    is_forced: bool,
    last_delivered: StreamId,
}

pub fn xclaim(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let keys = &mut context.keys;
    let now_ms = keys.now_ms;
    let target = GroupTarget::require(keys, args[1], args[2])?;
    let idle_ms = canonical_integer(args[4]).ok_or(error::CLAIM_IDLE)?.max(0) as u64;
    let ids: Ids = args[5..]
        .iter()
        .map_while(|text| ids::id(text).ok())
        .collect();
    let mut claim = Claim::new(args[3], now_ms);
    let options = parse_options(&args[5 + ids.len()..], &mut claim, now_ms)?;

    if options.is_forced {
        target.check_forced(keys, &ids)?;
    }
    let position = target.group(keys).position;
    if options.last_delivered > position.last_delivered {
        if target.group(keys).order().is_some() {
            return Err(error::ORDER_FORBIDS_LASTID);
        }
        let position = Position {
            last_delivered: options.last_delivered,
            ..position
        };
        target.apply(keys, GroupEffect::SetPosition(position));
    }
    let owner = Some(target.see(keys, claim.consumer));
    let (stream, group) = target.get(keys);
    let mut reader = stream.entries().reader();
    let mut taken = AHashSet::new();
    for id in ids {
        let mut delivery = group.pending.get(id);
        if taken.contains(&id) {
            delivery = Some(Delivery {
                owner,
                time_ms: claim.delivered_ms,
                count: 0,
            });
        }
        // An owner that extends its time is handed nothing.
        let extends = claim.is_just_id && delivery.is_some_and(|it| it.owner == owner);
        let is_in_turn = delivery.is_none() || extends || group.may_hand_out(id);
        if !reader.contains(id) {
            claim.gone.extend(delivery.map(|_| id));
        } else if is_in_turn
            && delivery.map_or(options.is_forced, |it| it.idle_at_ms(idle_ms) <= now_ms)
        {
            taken.insert(id);
            claim.taken.push(id);
        }
    }
    claim.settle(context, target).finish(context);
    Ok(())
}

fn parse_options(mut rest: &[&[u8]], claim: &mut Claim, now_ms: u64) -> Result<Options, Error> {
    let number =
        |text, option| canonical_integer(text).ok_or_else(|| error::claim_option_value(option));
    let past_or_now = |time_ms: i64| u64::try_from(time_ms).map_or(now_ms, |it| it.min(now_ms));
    let mut options = Options::default();
    loop {
        match rest {
            [] => return Ok(options),
            [word, tail @ ..] if is(word, "FORCE") => (options.is_forced, rest) = (true, tail),
            [word, tail @ ..] if is(word, "JUSTID") => (claim.is_just_id, rest) = (true, tail),
            [word, idle, tail @ ..] if is(word, "IDLE") => {
                let time_ms = (now_ms as i64).saturating_sub(number(idle, "IDLE")?);
                (claim.delivered_ms, rest) = (past_or_now(time_ms), tail);
            }
            [word, time, tail @ ..] if is(word, "TIME") => {
                (claim.delivered_ms, rest) = (past_or_now(number(time, "TIME")?), tail);
            }
            [word, count, tail @ ..] if is(word, "RETRYCOUNT") => {
                (claim.count, rest) = (u64::try_from(number(count, "RETRYCOUNT")?).ok(), tail);
            }
            [word, id, tail @ ..] if is(word, "LASTID") => {
                (options.last_delivered, rest) = (ids::id(id)?, tail);
            }
            [word, ..] => return Err(error::unknown_option("XCLAIM", word)),
        }
    }
}

pub fn xautoclaim(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let keys = &mut context.keys;
    let now_ms = keys.now_ms;
    // As in Redis, a missing key counts as a miss even if an argument is then refused.
    let target = GroupTarget::find(keys, args[1], args[2]);
    let idle_ms = canonical_integer(args[4])
        .ok_or(error::AUTOCLAIM_IDLE)?
        .max(0) as u64;
    let first = ids::range_start(args[5])?;
    let mut claim = Claim::new(args[3], now_ms);
    let limit = parse_auto_options(&args[6..], &mut claim)?;

    let target = target?.ok_or_else(|| error::no_key_or_group(args[1], args[2]))?;
    target.see(keys, claim.consumer);
    let (stream, group) = target.get(keys);
    let mut reader = stream.entries().reader();
    let mut cursor = StreamId::MIN;
    let pending = group.pending.by_id(None, first).flat_map(Stretch::entries);
    for (looks, (id, delivery)) in pending.enumerate() {
        if looks == limit * LOOKS_PER_CLAIM || claim.taken.len() + claim.gone.len() == limit {
            cursor = id;
            break;
        } else if !reader.contains(id) {
            claim.gone.push(id);
        } else if delivery.idle_at_ms(idle_ms) <= now_ms && group.may_hand_out(id) {
            claim.taken.push(id);
        }
    }

    context.reply.array(3);
    cursor.write(&mut context.reply);
    let gaps = claim.settle(context, target);
    write_ids(&mut context.reply, &claim.gone);
    gaps.finish(context);
    Ok(())
}

/// Returns the most entries to claim.
fn parse_auto_options(mut rest: &[&[u8]], claim: &mut Claim) -> Result<usize, Error> {
    let mut limit = 100;
    loop {
        match rest {
            [] => return Ok(limit),
            [word, count, tail @ ..] if is(word, "COUNT") => {
                let count =
                    canonical_integer(count).filter(|it| (1..=MAX_AUTOCLAIM_COUNT).contains(it));
                (limit, rest) = (count.ok_or(error::AUTOCLAIM_COUNT)? as usize, tail);
            }
            [word, tail @ ..] if is(word, "JUSTID") => (claim.is_just_id, rest) = (true, tail),
            _ => return Err(Error::SYNTAX),
        }
    }
}
