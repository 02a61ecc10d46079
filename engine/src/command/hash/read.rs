//! Reading fields.

use std::borrow::Cow;

use ringtide_resp::Writer;

use super::target::Target;
use crate::command::members::names::{Copied, Names};
use crate::command::members::rows::{Row, stream, write_each, write_rows, write_slice};
use crate::command::members::{self, random, scan};
use crate::command::{Context, Error};
use crate::keyspace::Keyspace;
use crate::value::hash::Hash;

#[inline]
fn field<'k>(keys: &'k mut Keyspace, args: &[&[u8]]) -> Result<Option<&'k [u8]>, Error> {
    let target = Target::to_read(keys, args[1])?.purged(keys, &args[2..]);
    Ok(target.get(keys, args[2]))
}

#[inline]
fn write_value(reply: &mut Writer, value: Option<&[u8]>) {
    match value {
        Some(value) => reply.bulk(value),
        None => reply.null_bulk(),
    }
}

pub fn hget(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    write_value(reply, field(keys, args)?);
    Ok(())
}

pub fn hexists(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    reply.integer(field(keys, args)?.is_some().into());
    Ok(())
}

pub fn hstrlen(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    reply.unsigned(field(keys, args)?.map_or(0, <[u8]>::len) as u64);
    Ok(())
}

pub fn hmget(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let keys = &mut context.keys;
    let target = Target::to_read(keys, args[1])?.purged(keys, &args[2..]);
    write_values(context, target, args[2..].iter().copied().map(Some));
    Ok(())
}

/// An array with the value of each field, or null where there is no field to look up.
pub fn write_values<'f>(
    context: &mut Context,
    target: Target,
    mut fields: impl ExactSizeIterator<Item = Option<&'f [u8]>>,
) {
    let Context { keys, reply, .. } = context;
    reply.array(fields.len());
    if write_slice(reply, |reply| {
        fields
            .next()
            .map(|field| write_value(reply, field.and_then(|it| target.get(keys, it))))
    }) {
        return;
    }
    let (hash, now_ms) = (target.hash(keys).cloned().unwrap_or_default(), keys.now_ms);
    let mut fields = fields
        .map(|field| field.map(<[u8]>::to_vec))
        .collect::<Vec<_>>()
        .into_iter();
    context.continuation = stream(reply, move |reply| {
        fields
            .next()
            .map(|field| write_value(reply, field.and_then(|it| hash.get(&it, now_ms))))
    });
}

pub fn hlen(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let now_ms = keys.now_ms;
    let hash = members::read::<Hash>(keys, args[1])?;
    reply.unsigned(hash.map_or(0, |hash| hash.len() - hash.expired_len(now_ms)) as u64);
    Ok(())
}

pub fn all(context: &mut Context, args: &[&[u8]], row: Row) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let (now_ms, missing) = (keys.now_ms, Hash::default());
    let hash = members::read::<Hash>(keys, args[1])?.unwrap_or(&missing);
    let len = hash.len() - hash.expired_len(now_ms);
    match row {
        Row::NameAndValue => reply.map(len),
        _ => reply.array(len),
    }
    context.continuation = match hash.expiries().filter(|_| len < hash.len()).cloned() {
        None => write_rows(reply, &hash.run(), row),
        Some(expiries) => write_each(reply, &hash.run(), move |reply, entry| {
            if expiries
                .score(entry.name)
                .is_none_or(|at_ms| at_ms >= now_ms as f64)
            {
                row.write(reply, entry);
            }
        }),
    };
    Ok(())
}

pub fn hrandfield(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let request = random::parse(&args[2..], "WITHVALUES", Row::NameAndValue)?;
    let target = Target::to_read(keys, args[1])?;
    let expired: Copied = target
        .hash(keys)
        .into_iter()
        .flat_map(|hash| hash.expired(keys.now_ms))
        .collect();
    let expired: Names = expired.names().collect();
    let mut hash = target.purged(keys, &expired).hash(keys).map(Cow::Borrowed);
    // While their removal cannot be logged they stay, and only look missing.
    if let Some(hash) = hash.as_mut().filter(|hash| hash.has_expired(keys.now_ms)) {
        expired.iter().for_each(|field| hash.to_mut().remove(field));
    }
    context.continuation = random::write(reply, hash.as_deref(), Hash::run, request);
    Ok(())
}

pub fn hscan(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    scan::scan(
        context,
        args,
        Row::NameAndValue,
        Hash::scan,
        Hash::is_expired,
    )
}
