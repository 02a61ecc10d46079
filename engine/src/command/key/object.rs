//! `OBJECT`.

use super::errors;
use crate::command::help::HELP;
use crate::command::spec::{Categories, KeySpec, KeyedHandler, Place, Spec, flags};
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Key, Value};
use crate::value::string::Text;

const INSPECTED: &[KeySpec] = &[KeySpec(Place::At(2), flags!(Access: RO))];

const fn subcommand(name: &'static str, handler: KeyedHandler, summary: &'static str) -> Spec {
    super::key(name, 3, handler)
        .flags(flags!(Flags: READONLY))
        .keys(INSPECTED)
        .doc("key", summary)
}

pub const SUBCOMMANDS: &[Spec] = &[
    subcommand(
        "encoding",
        encoding,
        "Names the encoding of Redis that is nearest to how a value is kept.",
    ),
    subcommand(
        "freq",
        freq,
        "Fails, as on a Redis that does not evict by frequency.",
    ),
    subcommand(
        "idletime",
        idletime,
        "Gives the seconds since a command last used a key.",
    ),
    subcommand(
        "refcount",
        refcount,
        "Gives 1, since a change to one key never shows in another.",
    ),
    HELP.categories(Categories::KEYSPACE),
];

/// Replies with null if the key is missing.
fn find(context: &mut Context, args: &[&[u8]]) -> Option<Key> {
    // As in Redis, a miss is counted but not announced.
    let classes = context.keys.event_classes;
    context.keys.event_classes.remove(EventClasses::KEY_MISS);
    let key = context.keys.find_to_inspect(args[2]);
    context.keys.event_classes = classes;
    if key.is_none() {
        context.reply.null_bulk();
    }
    key
}

fn encoding(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    if let Some(key) = find(context, args) {
        context.reply.bulk(match context.keys.value(key) {
            Value::String(Text::Inline(..)) => "embstr",
            Value::String(_) => "raw",
            Value::List(list) if list.chunks().nth(1).is_none() => "listpack",
            Value::List(_) => "quicklist",
            Value::Stream(_) => "stream",
            Value::Hash(hash) => hash.encoding(),
            Value::Set(set) => set.encoding(),
            Value::SortedSet(set) => set.encoding(),
        });
    }
    Ok(())
}

fn freq(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    find(context, args).map_or(Ok(()), |_| Err(errors::NO_FREQUENCY))
}

fn idletime(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    if let Some(key) = find(context, args) {
        context.reply.integer(context.keys.idle_s(key).into());
    }
    Ok(())
}

fn refcount(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    if find(context, args).is_some() {
        context.reply.integer(1);
    }
    Ok(())
}
