//! `XRETRY`.

use ringtide_resp::Writer;

use super::options::{take, take_number, write_number};
use crate::command::parse::{canonical_integer, is};
use crate::command::stream::error;
use crate::command::stream::target::{GroupTarget, Target};
use crate::command::{Context, Error};
use crate::keyspace::Keyspace;
use crate::value::stream::{Backoff, DeadLetter, Factor, GroupEffect, Retry};

pub fn xretry(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let user = context.users.get(context.user).map(|user| &*user.name);
    let Context { keys, reply, .. } = context;
    let retry = match &args[3..] {
        [] => {
            let target = GroupTarget::require(keys, args[1], args[2])?;
            write(reply, target.group(keys).retry());
            return Ok(());
        }
        [word] if is(word, "NONE") => None,
        options => Some(parse(options, user)?),
    };
    let dead_letter = retry.and_then(|it| it.dead_letter);
    if dead_letter.is_some_and(|it| it.key == args[1]) {
        return Err(error::OWN_DEAD_LETTERS);
    }
    let target = Target::find(keys, args[1])?.and_then(|it| it.with_group(keys, args[2]));
    let target = target.ok_or_else(|| error::no_key_or_group(args[1], args[2]))?;
    if target.group(keys).retry() != retry {
        target.apply(keys, GroupEffect::SetRetry(retry));
        target.key.notify(keys, "xretry");
    }
    reply.ok();
    Ok(())
}

pub(super) fn parse<'a>(
    mut rest: &[&'a [u8]],
    user: Option<&'a [u8]>,
) -> Result<Retry<&'a [u8]>, Error> {
    let (mut after_ms, mut backoff, mut max_deliveries) = (None, None, None);
    let (mut key, mut discard) = (None, None);
    while let Some(word) = rest.split_off_first() {
        let mut operand = || rest.split_off_first().copied().ok_or(Error::SYNTAX);
        match word {
            _ if is(word, "AFTER") => take_number(&mut after_ms, "AFTER", operand()?, 1)?,
            _ if is(word, "BACKOFF") => {
                let parsed = parse_backoff(operand()?, operand()?)?;
                take(&mut backoff, "BACKOFF", parsed)?;
            }
            _ if is(word, "MAXDELIVERIES") => {
                take_number(&mut max_deliveries, "MAXDELIVERIES", operand()?, 1)?;
            }
            _ if is(word, "DEADLETTER") => take(&mut key, "DEADLETTER", operand()?)?,
            _ if is(word, "DISCARD") => take(&mut discard, "DISCARD", ())?,
            _ => return Err(Error::SYNTAX),
        }
    }
    if key.is_some() && discard.is_some() {
        return Err(error::LETTERS_AND_DISCARD);
    }
    if max_deliveries.is_some() != (key.is_some() || discard.is_some()) {
        return Err(error::HALF_A_LIMIT);
    }
    let after_ms = after_ms.ok_or(error::NO_AFTER)?;
    if backoff.is_some_and(|it| it.max_ms < after_ms) {
        return Err(error::BACKOFF_LIMIT);
    }
    Ok(Retry {
        after_ms,
        backoff,
        max_deliveries,
        dead_letter: key.map(|key| DeadLetter { key, user }),
    })
}

fn parse_backoff(factor: &[u8], max_ms: &[u8]) -> Result<Backoff, Error> {
    let factor = str::from_utf8(factor).ok().and_then(|it| it.parse().ok());
    let max_ms = canonical_integer(max_ms).and_then(|it| u64::try_from(it).ok());
    Ok(Backoff {
        factor: factor.and_then(Factor::new).ok_or(error::BACKOFF_FACTOR)?,
        max_ms: max_ms.ok_or(error::BACKOFF_LIMIT)?,
    })
}

pub(super) fn write(reply: &mut Writer, retry: Option<Retry<&[u8]>>) {
    let Some(retry) = retry else {
        return reply.null_array();
    };
    reply.map(3 + 2 * usize::from(retry.backoff.is_some()) + usize::from(retry.discards()));
    write_number(reply, "after", Some(retry.after_ms));
    write_number(reply, "maxdeliveries", retry.max_deliveries);
    reply.bulk("deadletter");
    match retry.dead_letter {
        Some(dead_letter) => reply.bulk(dead_letter.key),
        None => reply.null_bulk(),
    }
    if let Some(backoff) = retry.backoff {
        reply.bulk("backoff");
        reply.double(backoff.factor.get());
        write_number(reply, "maxwait", Some(backoff.max_ms));
    }
    if retry.discards() {
        write_number(reply, "discard", Some(1));
    }
}

/// Follows `COPY`. The copy would send each dead letter a second time, to a key that the command
/// does not name and its user may have no right to.
pub fn drop_dead_letters(keys: &mut Keyspace, copy: &[u8]) {
    let Ok(Some(target)) = Target::find(keys, copy) else {
        return;
    };
    let groups = target.stream(keys).groups();
    let senders = groups.filter_map(|(name, group)| {
        let retry = group.retry().filter(|it| it.dead_letter.is_some())?;
        Some((name.to_vec(), retry.after_ms, retry.backoff))
    });
    for (name, after_ms, backoff) in senders.collect::<Vec<_>>() {
        let retry = Retry {
            after_ms,
            backoff,
            max_deliveries: None,
            dead_letter: None,
        };
        let group = target.with_group(keys, &name).expect("it was just seen");
        group.apply(keys, GroupEffect::SetRetry(Some(retry)));
    }
}
