//! `XACK` and `XNACK`.

use super::target::{GroupTarget, Target};
use super::{error, ids};
use crate::command::parse::{canonical_integer, integer, is};
use crate::command::{Context, Error};
use crate::value::stream::{CountChange, GroupEffect, MAX_COUNT};

pub fn xack(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let keys = &mut context.keys;
    let Some(target) = GroupTarget::find(keys, args[1], args[2])? else {
        context.reply.integer(0);
        return Ok(());
    };
    let ids = ids::list(&args[3..])?;

    let pending = &target.group(keys).pending;
    let len_before = pending.len();
    if let Some(first) = ids.iter().position(|id| pending.get(*id).is_some()) {
        target.apply(keys, GroupEffect::Acknowledge { ids: &ids[first..] });
    }
    context
        .reply
        .unsigned(len_before - target.group(keys).pending.len());
    Ok(())
}

struct Release<'a> {
    ids: &'a [&'a [u8]],
    count: CountChange,
    /// Whether entries that are not pending are released too.
    is_forced: bool,
}

pub fn xnack(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let keys = &mut context.keys;
    let target = Target::find(keys, args[1])?.and_then(|target| target.with_group(keys, args[2]));
    let target = target.ok_or_else(|| error::no_key_or_group(args[1], args[2]))?;
    let Release {
        ids,
        count,
        is_forced,
    } = parse_release(args)?;
    let mut ids = ids::list(ids)?;
    if is_forced {
        target.check_forced(keys, &ids)?;
    }

    let (stream, group) = target.get(keys);
    let mut reader = stream.entries().reader();
    ids.retain(|id| group.pending.get(*id).is_some() || (is_forced && reader.contains(*id)));
    if !ids.is_empty() {
        target.apply(keys, GroupEffect::Release { ids: &ids, count });
    }
    context.reply.unsigned(ids.len() as u64);
    Ok(())
}

fn parse_release<'a>(args: &'a [&'a [u8]]) -> Result<Release<'a>, Error> {
    let mut count = match args[3] {
        mode if is(mode, "SILENT") => CountChange::Decrement,
        mode if is(mode, "FAIL") => CountChange::Keep,
        mode if is(mode, "FATAL") => CountChange::Set(MAX_COUNT),
        _ => return Err(error::NACK_MODE),
    };
    let (mut ids, mut is_forced) = (None, false);
    let mut rest = &args[4..];
    loop {
        match rest {
            [] => {
                return Ok(Release {
                    ids: ids.ok_or(error::NACK_NO_IDS)?,
                    count,
                    is_forced,
                });
            }
            [word, len, tail @ ..] if is(word, "IDS") => {
                let len = canonical_integer(len).filter(|len| (1..=i32::MAX.into()).contains(len));
                let len = len.ok_or(error::NACK_BAD_ID_COUNT)? as usize;
                let (texts, tail) = tail.split_at_checked(len).ok_or(error::NACK_TOO_FEW_IDS)?;
                (ids, rest) = (Some(texts), tail);
            }
            [word, value, tail @ ..] if is(word, "RETRYCOUNT") => {
                let value =
                    u64::try_from(integer(value)?).map_err(|_| error::NACK_NEGATIVE_COUNT)?;
                (count, rest) = (CountChange::Set(value), tail);
            }
            [word, tail @ ..] if is(word, "FORCE") => (is_forced, rest) = (true, tail),
            [word, ..] => return Err(error::unknown_option("XNACK", word)),
        }
    }
}
