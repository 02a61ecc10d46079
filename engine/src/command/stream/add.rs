//! `XADD` and `XSETID`.

use super::error;
use super::idempotency::Tag;
use super::ids::{self, NewId};
use super::target::Target;
use super::trim::{Trim, TrimOptions};
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::value::stream::{StreamEffect, StreamId};

#[derive(Default)]
struct Options<'a> {
    must_exist: bool,
    trim: Option<Trim>,
    tag: Option<Tag<'a>>,
}

pub fn xadd(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    match &args[2..] {
        [b"*", fields @ ..] => add(
            context,
            args[1],
            (Options::default(), NewId::Automatic, fields),
        ),
        rest => add_with_options(context, args[1], rest),
    }
}

#[inline(never)]
fn add_with_options(context: &mut Context, name: &[u8], rest: &[&[u8]]) -> Result<(), Error> {
    add(context, name, parse(rest, context.keys.is_followed)?)
}

#[inline(always)]
fn add(
    context: &mut Context,
    name: &[u8],
    (options, id, fields): (Options, NewId, &[&[u8]]),
) -> Result<(), Error> {
    if fields.is_empty() || !fields.len().is_multiple_of(2) {
        return Err(Error::arity("xadd"));
    }
    if id == NewId::Exactly(StreamId::MIN) {
        return Err(error::ID_IS_ZERO);
    }

    let Context {
        keys,
        reply,
        config,
        id_text,
        ..
    } = context;
    let target = match Target::find(keys, name)? {
        Some(target) => target,
        None if options.must_exist => {
            reply.null_bulk();
            return Ok(());
        }
        None => Target::create(keys, config, name),
    };
    let mut message = options.tag.map(|tag| tag.message(fields));
    if let Some(known) = message.as_ref().map(|it| it.find(keys, target)) {
        // A master has decided already. It passes a duplicate on without an ID, and others with one.
        let is_duplicate = match keys.is_followed {
            true => id == NewId::Automatic,
            false => known.is_some(),
        };
        if is_duplicate {
            target.apply(keys, StreamEffect::CountDuplicate);
            known.inspect(|id| id.write(reply));
            return Ok(());
        }
        message = message.filter(|_| known.is_none());
    }

    let id = choose_id(id, target.stream(keys).counters().last_id, keys.id_ms())?;
    target.append(keys, config, id, fields);
    if let Some(message) = &message {
        message.remember(keys, target, id);
    }
    target.notify(keys, "xadd");
    if let Some(trim) = options.trim {
        trim.run(keys, config, target);
    }
    id_text.write(id, reply.buffer());
    Ok(())
}

/// Returns the options, the ID and the fields.
fn parse<'a, 'b>(
    mut rest: &'a [&'b [u8]],
    is_followed: bool,
) -> Result<(Options<'b>, NewId, &'a [&'b [u8]]), Error> {
    let mut options = Options::default();
    let mut trim = TrimOptions::default();
    let id = loop {
        let Some((&word, tail)) = rest.split_first() else {
            break NewId::Automatic;
        };
        if word == b"*" {
            rest = tail;
            break NewId::Automatic;
        } else if let Some(tail) = trim.parse_one(rest)? {
            rest = tail;
        } else if let Some(tail) = Tag::parse_one(&mut options.tag, rest)? {
            rest = tail;
        } else if is(word, "NOMKSTREAM") {
            (options.must_exist, rest) = (true, tail);
        } else {
            rest = tail;
            break ids::new_id(word)?;
        }
    };
    if options.tag.is_some() && id != NewId::Automatic && !is_followed {
        return Err(error::IDMP_WITH_ID);
    }
    options.trim = trim.finish()?;
    Ok((options, id, rest))
}

#[inline(always)]
fn choose_id(wanted: NewId, last: StreamId, now_ms: u64) -> Result<StreamId, Error> {
    let next = last.next().ok_or(error::IDS_EXHAUSTED)?;
    match wanted {
        NewId::Automatic if now_ms > next.ms => Ok(StreamId::new(now_ms, 0)),
        NewId::Automatic => Ok(next),
        NewId::Within(ms) if ms >= next.ms => Ok(next.max(StreamId::new(ms, 0))),
        NewId::Exactly(id) if id >= next => Ok(id),
        _ => Err(error::ID_TOO_SMALL),
    }
}

pub fn xsetid(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let last_id = ids::id(args[2])?;
    let (mut entries_added, mut max_deleted_id) = (None, StreamId::MIN);
    for option in args[3..].chunks(2) {
        match *option {
            [word, count] if is(word, "ENTRIESADDED") => {
                let count = u64::try_from(integer(count)?);
                entries_added = Some(count.map_err(|_| error::NEGATIVE_ENTRIES_ADDED)?);
            }
            [word, id] if is(word, "MAXDELETEDID") => {
                max_deleted_id = ids::id(id)?;
                if last_id < max_deleted_id {
                    return Err(error::BELOW_GIVEN_DELETED);
                }
            }
            _ => return Err(Error::SYNTAX),
        }
    }

    let keys = &mut context.keys;
    let target = Target::find(keys, args[1])?.ok_or(Error::NO_SUCH_KEY)?;
    let stream = target.stream(keys);
    let mut counters = stream.counters();
    if last_id < counters.max_deleted_id {
        return Err(error::BELOW_DELETED);
    }
    if stream.has_entries_after(last_id) {
        return Err(error::BELOW_TOP);
    }
    if entries_added.is_some_and(|count| count < stream.entries().len()) {
        return Err(error::BELOW_LENGTH);
    }
    counters.last_id = last_id;
    counters.entries_added = entries_added.unwrap_or(counters.entries_added);
    if max_deleted_id != StreamId::MIN {
        counters.max_deleted_id = max_deleted_id;
    }
    target.apply(keys, StreamEffect::SetCounters(counters));
    target.notify(keys, "xsetid");
    context.reply.ok();
    Ok(())
}
