//! Adding items at an end.

use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Content, Effect, Key, Keyspace, Kind};
use crate::value::list::{End, ListEffect};

pub fn push(context: &mut Context, args: &[&[u8]], end: End) -> Result<(), Error> {
    let key = context.keys.find(args[1]);
    let len = add(&mut context.keys, key, args[1], end, &args[2..])?;
    context.reply.unsigned(len as u64);
    Ok(())
}

pub fn push_if_exists(context: &mut Context, args: &[&[u8]], end: End) -> Result<(), Error> {
    let len = match context.keys.find(args[1]) {
        None => 0,
        key => add(&mut context.keys, key, args[1], end, &args[2..])?,
    };
    context.reply.unsigned(len as u64);
    Ok(())
}

/// Makes the list if `key` is missing. Returns its new length.
#[inline]
pub fn add(
    keys: &mut Keyspace,
    key: Option<Key>,
    name: &[u8],
    end: End,
    items: &[&[u8]],
) -> Result<usize, Error> {
    let (key, len) = match key {
        Some(key) => (key, keys.list(key)?.len()),
        None => (keys.create(name, Content::Empty(Kind::List)), 0),
    };
    keys.apply(key, &Effect::List(ListEffect::Push { end, items }));
    let event = match end {
        End::Left => "lpush",
        End::Right => "rpush",
    };
    keys.notify(EventClasses::LIST, event, name);
    Ok(len + items.len())
}
