//! Changing a list anywhere along its length.

use super::read::{limit, positions};
use super::{arguments, errors};
use crate::command::key::delete;
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::Effect;
use crate::value::list::{End, ListEffect};

pub fn lset(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (name, item) = (args[1], args[3]);
    let key = keys.find(name).ok_or(Error::NO_SUCH_KEY)?;
    let index = arguments::index(args[2], keys.list(key)?.len())?;
    let index = index.ok_or(errors::INDEX_OUT_OF_RANGE)?;
    keys.apply(key, &Effect::List(ListEffect::Set { index, item }));
    keys.notify(EventClasses::LIST, "lset", name);
    reply.ok();
    Ok(())
}

pub fn linsert(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (name, pivot, item) = (args[1], args[3], args[4]);
    let offset = match args[2] {
        side if is(side, "BEFORE") => 0,
        side if is(side, "AFTER") => 1,
        _ => return Err(Error::SYNTAX),
    };
    let Some(key) = keys.find(name) else {
        reply.integer(0);
        return Ok(());
    };
    let list = keys.list(key)?;
    let len = list.len();
    let Some(found) = positions(list, pivot, End::Left, len).next() else {
        reply.integer(-1);
        return Ok(());
    };
    let effect = match found + offset {
        index if index < len => ListEffect::Insert { index, item },
        _ => ListEffect::Push {
            end: End::Right,
            items: &[item],
        },
    };
    keys.apply(key, &Effect::List(effect));
    keys.notify(EventClasses::LIST, "linsert", name);
    reply.unsigned(len as u64 + 1);
    Ok(())
}

pub fn lrem(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (name, item) = (args[1], args[3]);
    let (from, most) = arguments::directed_count(args[2])?;
    let Some(key) = keys.find(name) else {
        reply.integer(0);
        return Ok(());
    };
    let list = keys.list(key)?;
    let len = list.len();
    let (mut count, mut within) = (0, len..0);
    for index in positions(list, item, from, len).take(limit(most)) {
        within = within.start.min(index)..within.end.max(index + 1);
        count += 1;
    }
    if count > 0 {
        keys.notify(EventClasses::LIST, "lrem", name);
    }
    if count == len {
        delete(keys, key, name);
    } else if count > 0 {
        keys.apply(key, &Effect::List(ListEffect::Remove { item, within }));
    }
    reply.unsigned(count as u64);
    Ok(())
}

pub fn ltrim(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (name, first, last) = (args[1], integer(args[2])?, integer(args[3])?);
    reply.ok();
    let Some(key) = keys.find(name) else {
        return Ok(());
    };
    let len = keys.list(key)?.len();
    let kept = arguments::span(first, last, len);
    keys.notify(EventClasses::LIST, "ltrim", name);
    if kept.is_empty() {
        delete(keys, key, name);
        return Ok(());
    }
    let mut cut = |end, count| keys.apply(key, &Effect::List(ListEffect::Pop { end, count }));
    if kept.start > 0 {
        cut(End::Left, kept.start);
    }
    // A trim that removes nothing still counts as a change for `WATCH`.
    if kept.end < len || kept.start == 0 {
        cut(End::Right, len - kept.end);
    }
    Ok(())
}
