//! `XRETRY`.

use ringtide_resp::Writer;

use super::options::{take, take_number, write_number};
use crate::command::parse::is;
use crate::command::stream::error;
use crate::command::stream::target::{GroupTarget, Target};
use crate::command::{Context, Error};
use crate::keyspace::Keyspace;
use crate::value::stream::{DeadLetter, GroupEffect, Retry};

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
        options => Some(parse(options, args[1], user)?),
    };
    let target = Target::find(keys, args[1])?.and_then(|it| it.with_group(keys, args[2]));
    let target = target.ok_or_else(|| error::no_key_or_group(args[1], args[2]))?;
    if target.group(keys).retry() != retry {
        target.apply(keys, GroupEffect::SetRetry(retry));
        target.key.notify(keys, "xretry");
    }
    reply.ok();
    Ok(())
}

fn parse<'a>(
    options: &[&'a [u8]],
    source: &[u8],
    user: Option<&'a [u8]>,
) -> Result<Retry<&'a [u8]>, Error> {
    let (mut after_ms, mut max_deliveries, mut key) = (None, None, None);
    for option in options.chunks(2) {
        match *option {
            [word, text] if is(word, "AFTER") => take_number(&mut after_ms, "AFTER", text, 1)?,
            [word, text] if is(word, "MAXDELIVERIES") => {
                take_number(&mut max_deliveries, "MAXDELIVERIES", text, 1)?;
            }
            [word, name] if is(word, "DEADLETTER") => take(&mut key, "DEADLETTER", name)?,
            _ => return Err(Error::SYNTAX),
        }
    }
    let dead_letter = match (max_deliveries, key) {
        (None, None) => None,
        (Some(_), Some(key)) if key == source => return Err(error::OWN_DEAD_LETTERS),
        (Some(max_deliveries), Some(key)) => Some(DeadLetter {
            max_deliveries,
            key,
            user,
        }),
        _ => return Err(error::HALF_A_DEAD_LETTER),
    };
    Ok(Retry {
        after_ms: after_ms.ok_or(error::NO_AFTER)?,
        dead_letter,
    })
}

fn write(reply: &mut Writer, retry: Option<Retry<&[u8]>>) {
    let Some(retry) = retry else {
        return reply.null_array();
    };
    reply.map(3);
    write_number(reply, "after", Some(retry.after_ms));
    let max_deliveries = retry.dead_letter.map(|it| it.max_deliveries);
    write_number(reply, "maxdeliveries", max_deliveries);
    reply.bulk("deadletter");
    match retry.dead_letter {
        Some(dead_letter) => reply.bulk(dead_letter.key),
        None => reply.null_bulk(),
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
        Some((name.to_vec(), retry.after_ms))
    });
    for (name, after_ms) in senders.collect::<Vec<_>>() {
        let retry = Retry {
            after_ms,
            dead_letter: None,
        };
        let group = target.with_group(keys, &name).expect("it was just seen");
        group.apply(keys, GroupEffect::SetRetry(Some(retry)));
    }
}
