//! `XORDER`.

use crate::command::parse::is;
use crate::command::stream::blocks::Blocks;
use crate::command::stream::error;
use crate::command::stream::search::Found;
use crate::command::stream::target::{GroupTarget, Target};
use crate::command::{Context, Error};
use crate::config::Config;
use crate::value::stream::{Group, GroupEffect, OrderEffect, Stream, StreamId, Tag};

pub fn xorder(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let field = match args[3..] {
        [] => {
            let target = GroupTarget::require(keys, args[1], args[2])?;
            match field_in_force(target.group(keys)) {
                Some(field) => {
                    reply.map(1);
                    reply.bulk("by");
                    reply.bulk(field);
                }
                None => reply.null_array(),
            }
            return Ok(());
        }
        [word] if is(word, "NONE") => None,
        [word, field] if is(word, "BY") => Some(field),
        _ => return Err(Error::SYNTAX),
    };
    let target = Target::find(keys, args[1])?.and_then(|it| it.with_group(keys, args[2]));
    let target = target.ok_or_else(|| error::no_key_or_group(args[1], args[2]))?;
    let (stream, group) = target.get(keys);
    if field_in_force(group) == field {
        reply.ok();
        return Ok(());
    }
    if let Some(field) = field {
        let is_other = group.order().is_some_and(|it| it.field() != Some(field));
        if is_other && group.delivered_through() < group.position.last_delivered {
            return Err(error::ORDER_HAS_PASSED_OVER);
        }
        let pending = tag_pending(Blocks::new(&*context.shared.host), stream, group, field)?;
        let line_len = line_len(context.config);
        target.apply(
            keys,
            GroupEffect::Order(OrderEffect::Set { field, line_len }),
        );
        if !pending.ids.is_empty() {
            target.apply(
                keys,
                GroupEffect::Order(OrderEffect::List(pending.tagged())),
            );
        }
    } else {
        target.apply(keys, GroupEffect::Order(OrderEffect::Lift));
    }
    target.key.notify(keys, "xorder");
    reply.ok();
    Ok(())
}

fn field_in_force(group: &Group) -> Option<&[u8]> {
    group.order().filter(|it| !it.is_lifted())?.field()
}

/// A rescan reads whole blocks, so a line has room for the entries of a few.
fn line_len(config: &Config) -> u32 {
    match config.stream_node_max_entries {
        0 => 512,
        block_len => 2 * block_len.min(256) as u32,
    }
}

/// The pending entries that are still in the stream.
fn tag_pending(
    mut blocks: Blocks,
    stream: &Stream,
    group: &Group,
    field: &[u8],
) -> Result<Found, Error> {
    let pending = group
        .pending
        .by_id(None, StreamId::MIN)
        .flat_map(|it| it.ids);
    let mut reader = stream.entries().reader();
    let mut ids = pending
        .copied()
        .filter(|id| reader.contains(*id))
        .peekable();
    let mut found = Found::default();
    while let Some(first) = ids.peek()
        && let Some(block) = blocks.read(stream.entries(), *first)?
    {
        let mut tag_of = Tag::reader(&block.entries, field);
        while let Some(id) = ids.next_if(|id| *id <= block.last) {
            found.push(id, tag_of(id));
        }
    }
    Ok(found)
}
