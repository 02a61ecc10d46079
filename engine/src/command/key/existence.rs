//! Whether keys exist and what they are, and removing them.

use super::errors;
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Db, Effect, Key, Keyspace, Shard};

/// Removes a key, and sends the `del` notification.
#[inline]
pub fn delete(keys: &mut Keyspace, key: Key, name: &[u8]) {
    keys.apply(key, &Effect::Delete);
    keys.notify(EventClasses::GENERIC, "del", name);
}

pub fn del(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let mut count = 0;
    for name in &args[1..] {
        if let Some(key) = keys.find(name) {
            delete(keys, key, name);
            count += 1;
        }
    }
    reply.integer(count);
    Ok(())
}

pub fn exists(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let found = args[1..]
        .iter()
        .filter_map(|name| keys.find_to_inspect(name));
    reply.unsigned(found.count() as u64);
    Ok(())
}

pub fn touch(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let mut count = 0;
    for name in &args[1..] {
        if let Some(key) = keys.find_to_read(name) {
            keys.set_idle(key, 0);
            count += 1;
        }
    }
    reply.integer(count);
    Ok(())
}

pub fn type_of(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let key = keys.find_to_inspect(args[1]);
    reply.simple(key.map_or("none", |key| keys.value(key).type_name()));
    Ok(())
}

pub fn memory_usage(
    Context { keys, reply, .. }: &mut Context,
    args: &[&[u8]],
) -> Result<(), Error> {
    // Every value knows its exact size, which is what any number of samples would estimate.
    for option in args[3..].chunks(2) {
        match *option {
            [word, count] if is(word, "SAMPLES") && integer(count)? >= 0 => {}
            _ => return Err(Error::SYNTAX),
        }
    }
    match keys.without_use(|keys| keys.find(args[2])) {
        Some(key) => reply.unsigned(keys.record(key).memory_bytes() as u64),
        None => reply.null_bulk(),
    }
    Ok(())
}

pub fn dbsize(Context { keys, reply, .. }: &mut Context, _: &[&[u8]]) -> Result<(), Error> {
    let lens = keys
        .shards
        .iter()
        .map(|shard| shard.database(keys.db).len());
    reply.unsigned(lens.sum::<usize>() as u64);
    Ok(())
}

pub fn flushdb(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let db = context.keys.db;
    flush(context, args, |shard| shard.flush(db))
}

pub fn flushall(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    flush(context, args, Shard::flush_all)
}

pub fn swapdb(
    Context {
        keys,
        reply,
        config,
        ..
    }: &mut Context,
    args: &[&[u8]],
) -> Result<(), Error> {
    let number = |arg| integer(arg).ok().filter(|it| i32::try_from(*it).is_ok());
    let a = number(args[1]).ok_or(errors::INVALID_FIRST_DB)?;
    let b = number(args[2]).ok_or(errors::INVALID_SECOND_DB)?;
    let db = |number| Db::among(number, config.databases);
    let (a, b) = db(a).zip(db(b)).ok_or(Error::DB_OUT_OF_RANGE)?;
    keys.shards.iter_mut().for_each(|shard| shard.swap(a, b));
    reply.ok();
    Ok(())
}

/// In either mode the keys are gone at once, and their memory is freed in slices.
fn flush(context: &mut Context, args: &[&[u8]], empty: impl Fn(&mut Shard)) -> Result<(), Error> {
    match args[1..] {
        [] => {}
        [mode] if is(mode, "SYNC") || is(mode, "ASYNC") => {}
        _ => return Err(Error::SYNTAX),
    }
    context
        .keys
        .shards
        .iter_mut()
        .for_each(|shard| empty(shard));
    context.reply.ok();
    Ok(())
}
