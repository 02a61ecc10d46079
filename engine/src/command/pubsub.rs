//! Subscribing, publishing, and asking who listens.

use ringtide_resp::Writer;

use super::channel_policy::POLICY;
use super::help::HELP;
use super::lengths::{check_channel, check_pattern};
use super::spec::{Access, Flags, KeySpec, Place, Spec, flags};
use super::{Error, Session};
use crate::client::Subscriptions;
use crate::glob::Glob;
use crate::pubsub::index::TopicKind::{self, Channel, Pattern, Sharded};

const SHARDED_IN_TRANSACTION: Error =
    Error::fixed("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
const LEAVING: Flags = flags!(Flags: PUBSUB | NOSCRIPT | LOADING | STALE | WHILE_SUBSCRIBED);
const JOINING: Flags = LEAVING.union(Flags::DENYOOM);
const ASKING: Flags = flags!(Flags: PUBSUB | LOADING | STALE);
const PUBLISHING: Flags = ASKING.union(Flags::FAST).union(Flags::MAY_PUBLISH);
const SHARD_CHANNELS: &[KeySpec] = &[KeySpec(
    Place::From {
        first: 1,
        step: 1,
        spare: 0,
    },
    Access::NOT_KEY,
)];

pub const COMMANDS: &[Spec] = &[
    Spec::session("subscribe", -2, |session, args| {
        subscribe(session, args, Channel, "subscribe")
    })
    .flags(JOINING)
    .doc("channel [channel ...]", "Listens to channels."),
    Spec::session("psubscribe", -2, |session, args| {
        subscribe(session, args, Pattern, "psubscribe")
    })
    .flags(JOINING)
    .doc(
        "pattern [pattern ...]",
        "Listens to every channel that matches a glob.",
    ),
    Spec::session("ssubscribe", -2, |session, args| {
        subscribe(session, args, Sharded, "ssubscribe")
    })
    .flags(JOINING)
    .keys(SHARD_CHANNELS)
    .doc(
        "shardchannel [shardchannel ...]",
        "Listens to shard channels.",
    ),
    Spec::session("unsubscribe", -1, |session, args| {
        unsubscribe(session, args, Channel, "unsubscribe")
    })
    .flags(LEAVING)
    .doc(
        "[channel ...]",
        "Stops listening to these channels, or to all.",
    ),
    Spec::session("punsubscribe", -1, |session, args| {
        unsubscribe(session, args, Pattern, "punsubscribe")
    })
    .flags(LEAVING)
    .doc(
        "[pattern ...]",
        "Stops listening to these patterns, or to all.",
    ),
    Spec::session("sunsubscribe", -1, |session, args| {
        unsubscribe(session, args, Sharded, "sunsubscribe")
    })
    .flags(LEAVING)
    .keys(SHARD_CHANNELS)
    .doc(
        "[shardchannel ...]",
        "Stops listening to these shard channels, or to all.",
    ),
    Spec::session("publish", 3, |session, args| {
        publish(session, args, Channel)
    })
    .flags(PUBLISHING)
    .doc(
        "channel message",
        "Sends a message to a channel's subscribers, and counts them.",
    ),
    Spec::session("spublish", 3, |session, args| {
        publish(session, args, Sharded)
    })
    .flags(PUBLISHING)
    .keys(&[KeySpec(Place::At(1), Access::NOT_KEY)])
    .doc(
        "shardchannel message",
        "Sends a message to a shard channel's subscribers, and counts them.",
    ),
    Spec::container("pubsub", PUBSUB).doc("", "Tells who listens."),
];

const PUBSUB: &[Spec] = &[
    Spec::session("channels", -2, |session, args| {
        list_channels(session, args, Channel)
    })
    .flags(ASKING)
    .doc("[pattern]", "Lists the channels that have subscribers."),
    Spec::session("numsub", -2, |session, args| {
        count_subscribers(session, args, Channel)
    })
    .flags(ASKING)
    .doc(
        "[channel ...]",
        "Counts the subscribers of each channel, without patterns.",
    ),
    Spec::session("numpat", 2, count_patterns)
        .flags(ASKING)
        .doc("", "Counts the distinct patterns that have subscribers."),
    Spec::session("shardchannels", -2, |session, args| {
        list_channels(session, args, Sharded)
    })
    .flags(ASKING)
    .doc(
        "[pattern]",
        "Lists the shard channels that have subscribers.",
    ),
    Spec::session("shardnumsub", -2, |session, args| {
        count_subscribers(session, args, Sharded)
    })
    .flags(ASKING)
    .doc(
        "[shardchannel ...]",
        "Counts the subscribers of each shard channel.",
    ),
    POLICY,
    HELP,
];

fn subscribe(
    session: &mut Session,
    args: &[&[u8]],
    kind: TopicKind,
    verb: &str,
) -> Result<(), Error> {
    if kind == Sharded && session.client.executing_len.is_some() {
        return Err(SHARDED_IN_TRANSACTION);
    }
    let check = if kind == Pattern {
        check_pattern
    } else {
        check_channel
    };
    args[1..]
        .iter()
        .try_for_each(|name| check(session.config, name))?;
    let (hub, own) = (&mut *session.hub, &mut session.client.subscriptions);
    for name in &args[1..] {
        if let Some(new) =
            (hub.topics).subscribe(&session.server.index, session.id, own, kind, name)
        {
            hub.policies.welcome(session.id, new);
        }
        confirm(&mut session.reply, verb, Some(name), own, kind);
    }
    Ok(())
}

fn unsubscribe(
    session: &mut Session,
    args: &[&[u8]],
    kind: TopicKind,
    verb: &str,
) -> Result<(), Error> {
    let (topics, index) = (&mut session.hub.topics, &session.server.index);
    let own = &mut session.client.subscriptions;
    for name in &args[1..] {
        topics.unsubscribe(index, own, kind, name);
        confirm(&mut session.reply, verb, Some(name), own, kind);
    }
    if args.len() == 1 {
        if own.topics[kind as usize].is_empty() {
            confirm(&mut session.reply, verb, None, own, kind);
        }
        while let Some(name) = topics.unsubscribe_any(index, own, kind) {
            confirm(&mut session.reply, verb, Some(&name), own, kind);
        }
    }
    Ok(())
}

fn confirm(
    reply: &mut Writer,
    verb: &str,
    name: Option<&[u8]>,
    own: &Subscriptions,
    kind: TopicKind,
) {
    let counted: &[TopicKind] = if kind == Sharded {
        &[Sharded]
    } else {
        &[Channel, Pattern]
    };
    reply.push(3);
    reply.bulk(verb);
    match name {
        Some(name) => reply.bulk(name),
        None => reply.null_bulk(),
    }
    reply.unsigned(
        counted
            .iter()
            .map(|&kind| own.topics[kind as usize].len() as u64)
            .sum(),
    );
}

fn publish(session: &mut Session, args: &[&[u8]], kind: TopicKind) -> Result<(), Error> {
    check_channel(session.config, args[1])?;
    let receivers = session
        .hub
        .publish(&session.server.index, kind, args[1], args[2]);
    session.reply.unsigned(receivers);
    Ok(())
}

fn list_channels(session: &mut Session, args: &[&[u8]], kind: TopicKind) -> Result<(), Error> {
    if args.len() > 3 {
        return Err(Error::subcommand_syntax(args));
    }
    if let Some(pattern) = args.get(2) {
        check_pattern(session.config, pattern)?;
    }
    let filter = args.get(2).map(|pattern| Glob::new(pattern));
    let (reply, mut len) = (&mut session.reply, 0);
    let start = reply.begin();
    session.server.index.for_each_name(kind, |name| {
        if filter.as_ref().is_none_or(|filter| filter.matches(name)) {
            reply.bulk(name);
            len += 1;
        }
    });
    reply.end_array(start, len);
    Ok(())
}

fn count_subscribers(session: &mut Session, args: &[&[u8]], kind: TopicKind) -> Result<(), Error> {
    session.reply.array(2 * (args.len() - 2));
    for name in &args[2..] {
        session.reply.bulk(name);
        session
            .reply
            .unsigned(session.server.index.subscribers(kind, name));
    }
    Ok(())
}

fn count_patterns(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    session
        .reply
        .unsigned(session.server.index.name_count(Pattern));
    Ok(())
}
