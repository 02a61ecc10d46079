//! `XRETAIN`, and the removal of what its policy does not keep.

use ringtide_resp::Writer;

use super::options::{take, take_bytes, take_number, write_number};
use crate::command::parse::is;
use crate::command::stream::target::Target;
use crate::command::{Context, Error};
use crate::keyspace::Keyspace;
use crate::stats::PolicyCounts;
use crate::value::stream::{Retention, RetentionPlan, StreamEffect};

pub fn xretain(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let retention = match &args[2..] {
        [] => {
            let target = Target::find_to_read(keys, args[1])?.ok_or(Error::NO_SUCH_KEY)?;
            write(reply, target.stream(keys).retention());
            return Ok(());
        }
        [word] if is(word, "NONE") => None,
        options => Some(parse(options)?),
    };
    let target = Target::find(keys, args[1])?.ok_or(Error::NO_SUCH_KEY)?;
    if target.stream(keys).retention() != retention {
        target.apply(keys, StreamEffect::SetRetention(retention));
        target.notify(keys, "xretain");
    }
    enforce(keys, target, context.policies);
    reply.ok();
    Ok(())
}

pub(super) fn parse(mut rest: &[&[u8]]) -> Result<Retention, Error> {
    let (mut retention, mut acked) = (Retention::default(), None);
    while let [word, tail @ ..] = rest {
        if is(word, "ACKED") {
            take(&mut acked, "ACKED", ())?;
            rest = tail;
            continue;
        }
        let (name, slot) = match word {
            _ if is(word, "MAXLEN") => ("MAXLEN", &mut retention.max_len),
            _ if is(word, "MAXAGE") => ("MAXAGE", &mut retention.max_age_ms),
            _ if is(word, "MAXBYTES") => ("MAXBYTES", &mut retention.max_bytes),
            _ => return Err(Error::SYNTAX),
        };
        let (text, tail) = tail.split_first().ok_or(Error::SYNTAX)?;
        match name {
            "MAXBYTES" => take_bytes(slot, name, text)?,
            _ => take_number(slot, name, text, 0)?,
        }
        rest = tail;
    }
    retention.spares_needed = acked.is_some();
    Ok(retention)
}

pub(super) fn write(reply: &mut Writer, retention: Option<Retention>) {
    let Some(retention) = retention else {
        return reply.null_array();
    };
    reply.map(4);
    write_number(reply, "maxlen", retention.max_len);
    write_number(reply, "maxage", retention.max_age_ms);
    write_number(reply, "maxbytes", retention.max_bytes);
    write_number(reply, "acked", Some(retention.spares_needed.into()));
}

/// Removes a slice of what the stream's policy does not keep, and returns what that was.
pub fn enforce(keys: &mut Keyspace, target: Target, counts: &mut PolicyCounts) -> RetentionPlan {
    let plan = target.stream(keys).plan_retention(keys.now_ms);
    if let Some(through) = plan.trim.through {
        target.apply(keys, StreamEffect::Trim { through });
    }
    if let ids @ [_, ..] = &plan.trim.scattered[..] {
        target.apply(keys, StreamEffect::TrimEach { ids });
    }
    if plan.trim.count > 0 {
        counts.retention_removals += plan.trim.count;
        target.notify(keys, "xtrim");
    }
    plan
}
