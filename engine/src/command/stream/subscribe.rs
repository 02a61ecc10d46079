//! `XSUBSCRIBE` and `XUNSUBSCRIBE`.

use ringtide_resp::{Protocol, Writer};

use super::ids;
use super::target::Target;
use crate::client::Client;
use crate::command::spec::{Categories, Flags, KeySpec, Place, Spec, flags};
use crate::command::{Error, Session, TABLE};
use crate::stream_subscription::Start;
use crate::value::stream::Stream;

/// Not `PUBSUB`: the right to channels must not open streams.
const FLAGS: Flags = flags!(Flags: READONLY | NOSCRIPT | NO_MULTI | WHILE_SUBSCRIBED);
const KEYS: Place = Place::From {
    first: 1,
    step: 2,
    spare: 0,
};

pub const XSUBSCRIBE: Spec = Spec::session("xsubscribe", -3, xsubscribe)
    .flags(FLAGS)
    .categories(Categories::STREAM)
    .keys(&[KeySpec(KEYS, flags!(Access: RO | ACCESS))])
    .doc(
        "key id [key id ...]",
        "Replays the entries after an ID in each stream, then pushes new ones.",
    );

pub const XUNSUBSCRIBE: Spec = Spec::session("xunsubscribe", -1, xunsubscribe)
    .flags(FLAGS)
    .categories(Categories::STREAM)
    .doc(
        "[key ...]",
        "Ends the subscriptions to these streams, or to all.",
    );

fn xsubscribe(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (pairs, []) = args[1..].as_chunks() else {
        return Err(Error::arity("xsubscribe"));
    };
    // A right that went while the command waited for its shards would never be missed again.
    let command = TABLE.find(b"xsubscribe").expect("it is in the table");
    let rights = session.client.login.user().check(command, args);
    rights.map_err(|denial| denial.error())?;
    let keys = &mut session.keys;
    if keys.shards.iter().any(|shard| shard.is_partly_loaded()) {
        return Err(Error::LOADING_DUMP);
    }
    let mut starts = Vec::with_capacity(pairs.len());
    for &[name, id] in pairs {
        let stream = Target::find(keys, name)?.map(|target| target.stream(keys));
        let start = match id {
            b"$" => Start::at_end(stream),
            _ => Start::resuming(ids::id(id)?, stream, keys.now_ms),
        };
        let after = start.after;
        let is_behind = |it: &Stream| it.has_entries_after(after) || it.last_trimmed() > after;
        starts.push((name, start, stream.is_some_and(is_behind)));
    }

    for &(name, start, is_behind) in &starts {
        let held = keys.holder(name).expect("the key is declared");
        let subscribed = &mut keys.shards[held].subscribed;
        let subscriber = (session.id, &mut session.client.streams);
        session
            .feeds
            .subscribe(subscriber, (keys.db, name), start.after, subscribed);
        if is_behind {
            subscribed.touch(keys.db, name);
        }
        confirm(session.client, "xsubscribe", Some(name));
    }
    answer(session.client);
    for (name, start, _) in starts {
        if let Some(seen) = start.gap_from {
            (session.feeds).start_with_gap(session.client, name, seen, start.after);
        }
    }
    Ok(())
}

fn xunsubscribe(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (feeds, client) = (&mut *session.feeds, &mut *session.client);
    for name in &args[1..] {
        feeds.unsubscribe(session.id, &mut client.streams, name);
        confirm(client, "xunsubscribe", Some(name));
    }
    if args.len() == 1 {
        if client.streams.feeds.is_empty() {
            confirm(client, "xunsubscribe", None);
        }
        while let Some(name) = client.streams.first_name() {
            feeds.unsubscribe(session.id, &mut client.streams, &name);
            confirm(client, "xunsubscribe", Some(&name));
        }
    }
    answer(client);
    Ok(())
}

/// RESP3 clients match one reply that is no push to each command. It is written where the
/// confirmations are, so that it follows them.
fn answer(client: &mut Client) {
    if client.protocol == Protocol::Resp3 && !client.output.is_muted {
        Writer::new(client.output.push_lane(), client.protocol).ok();
    }
}

/// A confirmation goes the way of the messages, so it keeps its place among them and `CLIENT REPLY`
/// does not silence it. It waits for the log as the command's empty reply does.
fn confirm(client: &mut Client, verb: &str, name: Option<&[u8]>) {
    let mut out = Writer::new(client.output.push_lane(), client.protocol);
    out.push(3);
    out.bulk(verb);
    match name {
        Some(name) => out.bulk(name),
        None => out.null_bulk(),
    }
    out.unsigned(client.streams.feeds.len() as u64);
}
