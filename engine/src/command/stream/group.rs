//! `XGROUP`.

use super::policy::retry_by_default;
use super::target::{GroupTarget, Target};
use super::{error, ids};
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::keyspace::Keyspace;
use crate::value::stream::{Counters, GroupEffect, Position, StreamEffect, StreamId};

/// The options of `CREATE` and `SETID`.
#[derive(Default)]
struct Options {
    makes_stream: bool,
    entries_read: Option<u64>,
}

impl Options {
    fn parse(args: &[&[u8]]) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut rest = &args[5..];
        loop {
            match rest {
                [] => return Ok(options),
                [word, tail @ ..] if is(word, "MKSTREAM") && is(args[1], "CREATE") => {
                    (options.makes_stream, rest) = (true, tail);
                }
                [word, count, tail @ ..] if is(word, "ENTRIESREAD") => {
                    let count = integer(count)?;
                    if count < -1 {
                        return Err(error::NEGATIVE_ENTRIES_READ);
                    }
                    (options.entries_read, rest) = (u64::try_from(count).ok(), tail);
                }
                _ => return Err(Error::subcommand_syntax(args)),
            }
        }
    }

    /// Places a group at `id`, or with `None` at the end of the stream.
    fn position(&self, id: Option<StreamId>, counters: Counters) -> Position {
        Position {
            last_delivered: id.unwrap_or(counters.last_id),
            entries_read: self
                .entries_read
                .map(|read| read.min(counters.entries_added)),
        }
    }
}

pub fn create(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let options = Options::parse(args)?;
    let (keys, group) = (&mut context.keys, args[3]);
    let target = Target::find(keys, args[2])?;
    if target.is_none() && !options.makes_stream {
        return Err(error::GROUP_NEEDS_KEY);
    }
    if args.len() > 8 {
        return Err(Error::subcommand_syntax(args));
    }
    let id = (args[4] != b"$").then(|| ids::id(args[4])).transpose()?;

    let target = target.unwrap_or_else(|| Target::create(keys, context.config, args[2]));
    let stream = target.stream(keys);
    if stream.group(group).is_some() {
        return Err(error::BUSY_GROUP);
    }
    let position = options.position(id, stream.counters());
    target.apply(keys, StreamEffect::CreateGroup { group, position });
    retry_by_default(
        keys,
        GroupTarget {
            key: target,
            name: group,
        },
    );
    target.notify(keys, "xgroup-create");
    context.reply.ok();
    Ok(())
}

pub fn setid(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let options = Options::parse(args)?;
    let keys = &mut context.keys;
    let target = require_group(keys, args)?;
    if args.len() > 7 {
        return Err(Error::subcommand_syntax(args));
    }
    let id = (args[4] != b"$")
        .then(|| ids::id_or_extreme(args[4], 0))
        .transpose()?;

    let position = options.position(id, target.key.stream(keys).counters());
    target.apply(keys, GroupEffect::SetPosition(position));
    target.key.notify(keys, "xgroup-setid");
    context.reply.ok();
    Ok(())
}

pub fn destroy(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (keys, group) = (&mut context.keys, args[3]);
    let target = Target::find(keys, args[2])?.ok_or(error::GROUP_NEEDS_KEY)?;
    let exists = target.stream(keys).group(group).is_some();
    if exists {
        target.apply(keys, StreamEffect::DestroyGroup { group });
        target.notify(keys, "xgroup-destroy");
    }
    context.reply.integer(exists.into());
    Ok(())
}

pub fn createconsumer(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (keys, consumer) = (&mut context.keys, args[4]);
    let target = require_group(keys, args)?;
    let is_new = target.group(keys).consumers.find(consumer).is_none();
    if is_new {
        target.see(keys, consumer);
    }
    context.reply.integer(is_new.into());
    Ok(())
}

pub fn delconsumer(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (keys, consumer) = (&mut context.keys, args[4]);
    let target = require_group(keys, args)?;
    let group = target.group(keys);
    let held = group
        .consumers
        .find(consumer)
        .map(|id| group.pending.len_of(Some(id)));
    if held.is_some() {
        target.apply(keys, GroupEffect::DeleteConsumer { consumer });
        target.key.notify(keys, "xgroup-delconsumer");
    }
    context.reply.unsigned(held.unwrap_or(0));
    Ok(())
}

fn require_group<'n>(keys: &mut Keyspace, args: &[&'n [u8]]) -> Result<GroupTarget<'n>, Error> {
    let target = Target::find(keys, args[2])?.ok_or(error::GROUP_NEEDS_KEY)?;
    target
        .with_group(keys, args[3])
        .ok_or_else(|| error::no_group(args[2], args[3]))
}
