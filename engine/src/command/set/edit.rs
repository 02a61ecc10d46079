//! Adding members, and taking them away.

use crate::command::key::delete;
use crate::command::list::{arguments, errors};
use crate::command::members::names::{Copied, Names, distinct};
use crate::command::members::random::{draw_one, draw_ranks};
use crate::command::members::rows::{Row, write_rows};
use crate::command::{Context, Error, members};
use crate::config::EventClasses;
use crate::keyspace::{Content, Effect, Key, Keyspace, Kind};
use crate::value::set::{Set, SetEffect, SetLimits};

pub fn sadd(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let key = context.keys.find(args[1]);
    let added = add(context, key, args[1], &args[2..])?;
    context.reply.unsigned(added as u64);
    Ok(())
}

/// Returns how many were new. If none is, nothing changes.
fn add(
    Context { keys, config, .. }: &mut Context,
    key: Option<Key>,
    name: &[u8],
    members: &[&[u8]],
) -> Result<usize, Error> {
    let key = key.unwrap_or_else(|| keys.create(name, Content::Empty(Kind::Set)));
    let set = keys.get::<Set>(key)?;
    let Some(first_new) = members.iter().position(|member| !set.contains(member)) else {
        return Ok(0);
    };
    let (old_len, members, limits) = (set.len(), &members[first_new..], SetLimits::of(config));
    keys.apply(key, &Effect::Set(SetEffect::Add { members, limits }));
    keys.notify(EventClasses::SET, "sadd", name);
    Ok(keys.get::<Set>(key)?.len() - old_len)
}

/// The members exist, and each comes once.
fn remove(
    keys: &mut Keyspace,
    key: Key,
    name: &[u8],
    members: &[&[u8]],
    event: &str,
) -> Result<(), Error> {
    if !members.is_empty() {
        let takes_all = members.len() == keys.get::<Set>(key)?.len();
        let effect = Effect::Set(SetEffect::Remove { members });
        members::remove(
            keys,
            (key, name),
            &effect,
            takes_all,
            (EventClasses::SET, event),
        );
    }
    Ok(())
}

pub fn srem(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let mut members = Names::new();
    if let Some(key) = keys.find(args[1]) {
        let set = keys.get::<Set>(key)?;
        members = distinct(
            args[2..]
                .iter()
                .copied()
                .filter(|member| set.contains(member)),
        );
        remove(keys, key, args[1], &members, "srem")?;
    }
    reply.unsigned(members.len() as u64);
    Ok(())
}

pub fn smove(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let (source, destination) = (keys.find(args[1]), keys.find(args[2]));
    let Some(source) = source else {
        reply.integer(0);
        return Ok(());
    };
    let is_member = keys.get::<Set>(source)?.contains(args[3]);
    destination.map(|key| keys.get::<Set>(key)).transpose()?;
    reply.integer(is_member.into());
    if is_member && destination != Some(source) {
        remove(keys, source, args[1], &args[3..], "srem")?;
        add(context, destination, args[2], &args[3..])?;
    }
    Ok(())
}

pub fn spop(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let count = match args[2..] {
        [] => None,
        [count] => Some(arguments::count(count, 0).ok_or(errors::NEGATIVE_POP_COUNT)?),
        _ => return Err(Error::SYNTAX),
    };
    let (key, missing) = (keys.find(args[1]), Set::default());
    let run = key.map_or(Ok(&missing), |key| keys.get(key))?.run();
    let popped: Copied = match count {
        None if run.len() == 0 => {
            reply.null_bulk();
            return Ok(());
        }
        None => draw_one(&run).map(|entry| entry.name).into_iter().collect(),
        Some(count) if count < run.len() => {
            reply.set(count);
            draw_ranks(count, run.len())
                .filter_map(|rank| Some(run.get(rank)?.name))
                .collect()
        }
        Some(_) => {
            reply.set(run.len());
            context.continuation = write_rows(reply, &run, Row::Name);
            if let Some(key) = key {
                keys.notify(EventClasses::SET, "spop", args[1]);
                delete(keys, key, args[1]);
            }
            return Ok(());
        }
    };
    let members: Names = popped.names().collect();
    members.iter().for_each(|member| reply.bulk(member));
    key.map_or(Ok(()), |key| remove(keys, key, args[1], &members, "spop"))
}
