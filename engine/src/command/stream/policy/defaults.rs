//! `XDEFAULTS`, and giving new streams and groups the policies that it has set.

use ringtide_resp::Writer;

use super::{retain, retry};
use crate::command::parse::is;
use crate::command::rules::{self, Rule};
use crate::command::stream::target::{GroupTarget, Target};
use crate::command::{Context, Error};
use crate::keyspace::Keyspace;
use crate::keyspace::rules::{ByPattern, Rules, StreamDefaults};
use crate::value::stream::{GroupEffect, StreamEffect};

impl Rule for StreamDefaults {
    const PAIRS: usize = 2;

    fn among(rules: &Rules) -> &ByPattern<Self> {
        &rules.streams
    }

    fn among_mut(rules: &mut Rules) -> &mut ByPattern<Self> {
        &mut rules.streams
    }

    fn write_pairs(&self, reply: &mut Writer) {
        reply.bulk("retain");
        retain::write(reply, self.retention);
        reply.bulk("retry");
        retry::write(
            reply,
            self.retry.as_ref().map(|it| it.with_names(|key| &**key)),
        );
    }
}

pub fn xdefaults(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let users = context.users;
    let user = users.get(context.user).map(|user| &*user.name);
    rules::run(
        context,
        &args[1..],
        |defaults: &mut StreamDefaults, options| {
            match options {
                [word] if is(word, "NONE") => *defaults = StreamDefaults::default(),
                [kind, word] if is(kind, "RETAIN") && is(word, "NONE") => defaults.retention = None,
                [kind, word] if is(kind, "RETRY") && is(word, "NONE") => defaults.retry = None,
                [kind, options @ ..] if is(kind, "RETAIN") && !options.is_empty() => {
                    defaults.retention = Some(retain::parse(options)?);
                }
                [kind, options @ ..] if is(kind, "RETRY") => {
                    let retry = retry::parse(options, user)?;
                    defaults.retry = Some(retry.with_names(|key| (*key).into()));
                }
                _ => return Err(Error::SYNTAX),
            }
            Ok(())
        },
    )
}

/// For a stream that has just been made. A master's stays as it is, like one from its dump.
#[inline]
pub fn retain_by_default(keys: &mut Keyspace, target: Target) {
    if let retention @ Some(_) = keys.shards[0].rules.retention_of(target.name)
        && !keys.is_followed
    {
        target.apply(keys, StreamEffect::SetRetention(retention));
    }
}

/// For a group that has just been made. One on the stream of the dead letters sends none itself.
pub fn retry_by_default(keys: &mut Keyspace, target: GroupTarget) {
    let rule = keys.shards[0].rules.retry_of(target.key.name);
    let Some(owned) = rule.filter(|_| !keys.is_followed).cloned() else {
        return;
    };
    let mut retry = owned.with_names(|key| &**key);
    if retry
        .dead_letter
        .is_some_and(|it| it.key == target.key.name)
    {
        (retry.max_deliveries, retry.dead_letter) = (None, None);
    }
    target.apply(keys, GroupEffect::SetRetry(Some(retry)));
}

/// Follows `COPY` and `RESTORE`, which make a whole stream. The policies that came with it stay.
pub fn fill_in_defaults(keys: &mut Keyspace, name: &[u8]) {
    if keys.shards[0].rules.streams.is_empty() {
        return;
    }
    let Ok(Some(target)) = keys.without_use(|keys| Target::find(keys, name)) else {
        return;
    };
    if target.stream(keys).retention().is_none() {
        retain_by_default(keys, target);
    }
    let groups = target.stream(keys).groups();
    let bare = groups.filter(|(_, group)| group.retry().is_none());
    for name in bare.map(|(name, _)| name.to_vec()).collect::<Vec<_>>() {
        retry_by_default(
            keys,
            GroupTarget {
                key: target,
                name: &name,
            },
        );
    }
}
