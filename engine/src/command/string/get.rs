//! Reading strings.

use super::lifetime::Lifetime;
use super::unsent::{Excerpt, Unsent};
use crate::command::key::{clear_expiry, delete, expire_at};
use crate::command::{Context, Error};
use crate::keyspace::{Key, Keyspace, Value};

/// Writes the string under a name, or null. That ends the reply.
#[inline]
pub fn write_value(context: &mut Context, name: &[u8]) -> Result<Option<Key>, Error> {
    let key = context.keys.find_to_read(name);
    match key.map(|key| context.keys.string(key)).transpose()? {
        Some(value) if value.len() > context.inline_bytes => {
            let values = [snapshot(&context.keys, key)];
            context.continue_with(Unsent::new(values, context.reply.protocol()));
        }
        Some(value) => context.reply.bulk(value),
        None => context.reply.null_bulk(),
    }
    Ok(key)
}

fn snapshot(keys: &Keyspace, key: Option<Key>) -> Option<Excerpt> {
    match keys.value(key?) {
        Value::String(text) => Some((text.clone(), 0..text.len())),
        _ => None,
    }
}

pub fn get(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    write_value(context, args[1]).map(drop)
}

pub fn mget(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    reply.array(args.len() - 1);
    let (mut room, mut unsent) = (context.inline_bytes, Vec::new());
    for name in &args[1..] {
        let key = keys.find_to_read(name);
        let value = key.and_then(|key| keys.string(key).ok());
        match room.checked_sub(value.map_or(0, <[u8]>::len)) {
            Some(left) if unsent.is_empty() => {
                room = left;
                match value {
                    Some(value) => reply.bulk(value),
                    None => reply.null_bulk(),
                }
            }
            _ => unsent.push(snapshot(keys, key)),
        }
    }
    if !unsent.is_empty() {
        context.continue_with(Unsent::new(unsent, context.reply.protocol()));
    }
    Ok(())
}

pub fn getdel(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    if let Some(key) = write_value(context, args[1])? {
        delete(&mut context.keys, key, args[1]);
    }
    Ok(())
}

pub fn getex(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let name = args[1];
    let mut lifetime = Lifetime::Unstated;
    let mut words = args[2..].iter();
    while let Some(word) = words.next() {
        lifetime = lifetime.and_option(word, &mut words, "PERSIST")?;
    }
    let Some(key) = write_value(context, name)? else {
        return Ok(());
    };
    let keys = &mut context.keys;
    if let Some(at_ms) = lifetime.expires_at_ms(keys.now_ms, args[0])? {
        expire_at(keys, key, name, at_ms);
    } else if lifetime == Lifetime::Keyword {
        clear_expiry(keys, key, name);
    }
    Ok(())
}

pub fn strlen(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let len = match keys.find_to_read(args[1]) {
        Some(key) => keys.string(key)?.len(),
        None => 0,
    };
    reply.unsigned(len as u64);
    Ok(())
}
