//! Reading and writing a part of a string.

use std::ops::Range;

use super::errors;
use super::unsent::{SLICE_BYTES, Unsent};
use crate::command::parse::integer;
use crate::command::persistence::claim_room;
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Content, Effect};
use crate::value::string::{MAX_GAP_BYTES, StringEffect, Text};

pub fn getrange(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (first, last) = (integer(args[2])?, integer(args[3])?);
    let Some(key) = context.keys.find_to_read(args[1]) else {
        context.reply.bulk("");
        return Ok(());
    };
    let text: &Text = context.keys.get(key)?;
    let range = resolve(first, last, text.len());
    if range.len() > SLICE_BYTES {
        let excerpt = Some((text.clone(), range));
        context.continue_with(Unsent::new([excerpt], context.reply.protocol()));
    } else {
        context.reply.bulk(&text[range]);
    }
    Ok(())
}

/// As in Redis, an index before the start stands for the first byte, even as the last index.
fn resolve(first: i64, last: i64, len: usize) -> Range<usize> {
    let place = |index: i64| match usize::try_from(index) {
        Ok(index) => index,
        Err(_) => len.saturating_sub(index.unsigned_abs() as usize),
    };
    let range = place(first)..len.min(place(last) + 1);
    if range.is_empty() || (last < first && first < 0) {
        return 0..0;
    }
    range
}

pub fn setrange(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (keys, name, bytes) = (&mut context.keys, args[1], args[3]);
    let offset = usize::try_from(integer(args[2])?).map_err(|_| errors::BAD_OFFSET)?;
    let key = keys.find(name);
    let mut len = key.map_or(Ok(0), |key| keys.string(key).map(<[u8]>::len))?;
    if !bytes.is_empty() {
        let end = offset + bytes.len();
        if end as u64 > context.config.proto_max_bulk_len {
            return Err(errors::TOO_LONG);
        }
        let claim = claim_room(context.shared, offset.saturating_sub(len))?;
        let key = key.unwrap_or_else(|| keys.create(name, Content::String(b"")));
        keys.attach(key, claim);
        let padding = (len..offset).step_by(MAX_GAP_BYTES).skip(1);
        for (offset, bytes) in padding.map(|at| (at, &[][..])).chain([(offset, bytes)]) {
            keys.apply(
                key,
                &Effect::String(StringEffect::Overwrite { offset, bytes }),
            );
        }
        keys.notify(EventClasses::STRING, "setrange", name);
        len = len.max(end);
    }
    context.reply.unsigned(len as u64);
    Ok(())
}
