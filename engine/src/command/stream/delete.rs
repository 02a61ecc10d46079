//! `XDEL`, `XDELEX` and `XACKDEL`.

use ringtide_resp::Writer;

use super::target::Target;
use super::{error, ids};
use crate::command::parse::{canonical_integer, is};
use crate::command::{Context, Error};
use crate::keyspace::Keyspace;
use crate::value::stream::{Group, GroupEffect, Stream, StreamEffect, StreamId};

/// What the removal of an entry does about the groups in which it is pending.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum References {
    /// `KEEPREF`: it stays pending there.
    #[default]
    Keep,
    /// `DELREF`: it stops being pending.
    Delete,
    /// `ACKED`: it is not removed, nor is it while a group has yet to read it.
    Respect,
}

impl References {
    pub fn parse(word: &[u8]) -> Option<Self> {
        match word {
            _ if is(word, "KEEPREF") => Some(Self::Keep),
            _ if is(word, "DELREF") => Some(Self::Delete),
            _ if is(word, "ACKED") => Some(Self::Respect),
            _ => None,
        }
    }
}

/// What became of one ID, as the reply numbers it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Missing = -1,
    Deleted = 1,
    StillNeeded = 2,
}

pub fn xdel(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let keys = &mut context.keys;
    let Some(target) = Target::find(keys, args[1])? else {
        context.reply.integer(0);
        return Ok(());
    };
    let mut ids = ids::list(&args[2..])?;
    let entries = target.stream(keys).entries();
    let (len_before, mut reader) = (entries.len(), entries.reader());
    ids.retain(|id| reader.contains(*id));
    if !ids.is_empty() {
        target.apply(keys, StreamEffect::Delete { ids: &ids });
    }
    let count = announce_deletions(keys, target, len_before);
    context.reply.unsigned(count);
    Ok(())
}

pub fn xdelex(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let target = Target::find(keys, args[1])?;
    let (references, texts) = parse(&args[2..])?;
    let Some(target) = target else {
        write_all_missing(reply, texts.len());
        return Ok(());
    };
    let ids = ids::list(texts)?;

    let len_before = target.stream(keys).entries().len();
    reply.array(ids.len());
    for id in ids {
        reply.integer(delete(keys, target, id, references) as i64);
    }
    announce_deletions(keys, target, len_before);
    Ok(())
}

pub fn xackdel(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let target = Target::find_to_read(keys, args[1])?;
    let (references, texts) = parse(&args[3..])?;
    let Some(target) = target.and_then(|target| target.with_group(keys, args[2])) else {
        write_all_missing(reply, texts.len());
        return Ok(());
    };
    let ids = ids::list(texts)?;

    let len_before = target.key.stream(keys).entries().len();
    reply.array(ids.len());
    for id in ids {
        let mut fate = Fate::Missing;
        if target.group(keys).pending.get(id).is_some() {
            target.apply(keys, GroupEffect::Acknowledge { ids: &[id] });
            fate = match delete(keys, target.key, id, references) {
                Fate::Missing | Fate::Deleted => Fate::Deleted,
                Fate::StillNeeded => Fate::StillNeeded,
            };
        }
        reply.integer(fate as i64);
    }
    announce_deletions(keys, target.key, len_before);
    Ok(())
}

/// Returns the policy and the texts of the IDs.
fn parse<'r, 'a>(mut args: &'r [&'a [u8]]) -> Result<(References, &'r [&'a [u8]]), Error> {
    let (mut references, mut texts) = (None, None);
    loop {
        match args {
            [] => return Ok((references.unwrap_or_default(), texts.ok_or(error::NO_IDS)?)),
            [word, count, rest @ ..] if is(word, "IDS") => {
                let count = canonical_integer(count).filter(|count| *count > 0);
                let count = count.ok_or(error::BAD_ID_COUNT)? as usize;
                let (ids, rest) = rest.split_at_checked(count).ok_or(error::TOO_FEW_IDS)?;
                (texts, args) = (Some(ids), rest);
            }
            [word, rest @ ..] if references.is_none() => {
                (references, args) = (Some(References::parse(word).ok_or(Error::SYNTAX)?), rest);
            }
            _ => return Err(Error::SYNTAX),
        }
    }
}

fn delete(keys: &mut Keyspace, target: Target, id: StreamId, references: References) -> Fate {
    match references {
        References::Respect if target.stream(keys).is_needed(id) => return Fate::StillNeeded,
        References::Delete => forget_everywhere(keys, target, id, |_, group| {
            group.pending.get(id).map_or_else(Vec::new, |_| vec![id])
        }),
        References::Keep | References::Respect => {}
    }
    if !target.stream(keys).entries().contains(id) {
        return Fate::Missing;
    }
    target.apply(keys, StreamEffect::Delete { ids: &[id] });
    Fate::Deleted
}

/// Drops the pending entries that `choose` names in each group, none of them above `last`.
pub fn forget_everywhere(
    keys: &mut Keyspace,
    target: Target,
    last: StreamId,
    choose: impl Fn(&Stream, &Group) -> Vec<StreamId>,
) {
    for name in target.stream(keys).groups_pending_through(last) {
        let target = target.with_group(keys, &name).expect("it was just named");
        let (stream, group) = target.get(keys);
        if let ids @ [_, ..] = &choose(stream, group)[..] {
            target.apply(keys, GroupEffect::Acknowledge { ids });
        }
    }
}

/// Returns how many entries went.
fn announce_deletions(keys: &mut Keyspace, target: Target, len_before: u64) -> u64 {
    let count = len_before - target.stream(keys).entries().len();
    if count > 0 {
        target.notify(keys, "xdel");
    }
    count
}

fn write_all_missing(reply: &mut Writer, count: usize) {
    reply.array(count);
    (0..count).for_each(|_| reply.integer(Fate::Missing as i64));
}
