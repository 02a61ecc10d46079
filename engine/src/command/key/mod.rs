//! The commands on keys of any type.

mod dump;
pub(super) mod errors;
mod existence;
mod expiry;
mod object;
mod random;
mod restore;
mod scan;
mod sort;
mod transfer;

pub use existence::{del, delete};
pub use expiry::{TimeForm, clear_expiry, expire_at};
pub use transfer::notify_overwrite;

use super::spec::{Categories, KeySpec, KeyedHandler, Place, Spec, Split, flags};
use TimeForm::{Milliseconds, Seconds, UnixMilliseconds, UnixSeconds};

const EACH: Place = Place::From {
    first: 1,
    step: 1,
    spare: 0,
};

const REMOVES_EACH: &[KeySpec] = &[KeySpec(EACH, flags!(Access: RM | DELETE))];
const FINDS_EACH: &[KeySpec] = &[KeySpec(EACH, flags!(Access: RO))];
const READ: KeySpec = KeySpec(Place::At(1), flags!(Access: RO | ACCESS));
const UPDATES: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RW | UPDATE))];
const RENAMED: KeySpec = KeySpec(Place::At(1), flags!(Access: RW | ACCESS | DELETE));
const REPLACED: KeySpec = KeySpec(Place::At(2), flags!(Access: OW | UPDATE));

const SORT_PATTERNS: KeySpec = KeySpec(Place::SortPatterns, flags!(Access: RO | ACCESS));
const SORTS: Categories = flags!(Categories: SET | SORTED_SET | LIST | DANGEROUS);

const fn key(name: &'static str, arity: i32, handler: KeyedHandler) -> Spec {
    Spec::keyed(name, arity, handler).categories(Categories::KEYSPACE)
}

/// A subcommand of `MEMORY`.
pub const MEMORY_USAGE: Spec = Spec::keyed("usage", -3, existence::memory_usage)
    .flags(flags!(Flags: READONLY))
    .keys(&[KeySpec(Place::At(2), flags!(Access: RO))])
    .doc(
        "key [SAMPLES count]",
        "Counts the bytes that a key and its value take.",
    );

pub const COMMANDS: &[Spec] = &[
    key("del", -2, del)
        .flags(flags!(Flags: WRITE))
        .keys(REMOVES_EACH)
        .split(Split::Sum)
        .doc("key [key ...]", "Deletes keys."),
    key("unlink", -2, del)
        .flags(flags!(Flags: WRITE | FAST))
        .keys(REMOVES_EACH)
        .split(Split::Sum)
        .doc(
            "key [key ...]",
            "The same as DEL, which also frees large values in the background.",
        ),
    key("exists", -2, existence::exists)
        .flags(flags!(Flags: READONLY | FAST))
        .keys(FINDS_EACH)
        .split(Split::Sum)
        .doc("key [key ...]", "Counts how many of the keys exist."),
    key("touch", -2, existence::touch)
        .flags(flags!(Flags: READONLY | FAST))
        .keys(FINDS_EACH)
        .split(Split::Sum)
        .doc(
            "key [key ...]",
            "Marks keys as used now, and counts those that exist.",
        ),
    key("type", 2, existence::type_of)
        .flags(flags!(Flags: READONLY | FAST))
        .keys(&[KeySpec(Place::At(1), flags!(Access: RO))])
        .doc("key", "Names the type of a key's value."),
    key("expire", -3, |context, args| {
        expiry::expire(context, args, Seconds)
    })
    .flags(flags!(Flags: WRITE | FAST))
    .keys(UPDATES)
    .doc(
        "key seconds [NX|XX|GT|LT]",
        "Makes a key expire after a number of seconds.",
    ),
    key("pexpire", -3, |context, args| {
        expiry::expire(context, args, Milliseconds)
    })
    .flags(flags!(Flags: WRITE | FAST))
    .keys(UPDATES)
    .doc(
        "key ms [NX|XX|GT|LT]",
        "Makes a key expire after a number of milliseconds.",
    ),
    key("expireat", -3, |context, args| {
        expiry::expire(context, args, UnixSeconds)
    })
    .flags(flags!(Flags: WRITE | FAST))
    .keys(UPDATES)
    .doc(
        "key unix-seconds [NX|XX|GT|LT]",
        "Makes a key expire at a Unix time in seconds.",
    ),
    key("pexpireat", -3, |context, args| {
        expiry::expire(context, args, UnixMilliseconds)
    })
    .flags(flags!(Flags: WRITE | FAST))
    .keys(UPDATES)
    .doc(
        "key unix-ms [NX|XX|GT|LT]",
        "Makes a key expire at a Unix time in milliseconds.",
    ),
    key("ttl", 2, |context, args| {
        expiry::ttl(context, args, Seconds)
    })
    .flags(flags!(Flags: READONLY | FAST))
    .keys(&[READ])
    .doc("key", "Gives the seconds until a key expires."),
    key("pttl", 2, |context, args| {
        expiry::ttl(context, args, Milliseconds)
    })
    .flags(flags!(Flags: READONLY | FAST))
    .keys(&[READ])
    .doc("key", "Gives the milliseconds until a key expires."),
    key("expiretime", 2, |context, args| {
        expiry::ttl(context, args, UnixSeconds)
    })
    .flags(flags!(Flags: READONLY | FAST))
    .keys(&[READ])
    .doc(
        "key",
        "Gives the Unix time in seconds at which a key expires.",
    ),
    key("pexpiretime", 2, |context, args| {
        expiry::ttl(context, args, UnixMilliseconds)
    })
    .flags(flags!(Flags: READONLY | FAST))
    .keys(&[READ])
    .doc(
        "key",
        "Gives the Unix time in milliseconds at which a key expires.",
    ),
    key("persist", 2, expiry::persist)
        .flags(flags!(Flags: WRITE | FAST))
        .keys(UPDATES)
        .doc("key", "Stops a key from expiring."),
    key("rename", 3, transfer::rename)
        .flags(flags!(Flags: WRITE))
        .keys(&[RENAMED, REPLACED])
        .doc(
            "key newkey",
            "Gives a key another name, replacing what had that name.",
        ),
    key("renamenx", 3, transfer::renamenx)
        .flags(flags!(Flags: WRITE | FAST))
        .keys(&[RENAMED, KeySpec(Place::At(2), flags!(Access: OW | INSERT))])
        .doc(
            "key newkey",
            "Gives a key another name, unless that is taken.",
        ),
    key("copy", -3, transfer::copy)
        .flags(flags!(Flags: WRITE | DENYOOM))
        .keys(&[READ, REPLACED])
        .doc(
            "source destination [DB index] [REPLACE]",
            "Copies a key's value and time of expiry to another key.",
        ),
    key("move", 3, transfer::move_to_db)
        .flags(flags!(Flags: WRITE | FAST))
        .keys(&[KeySpec(Place::At(1), flags!(Access: RW | ACCESS | UPDATE))])
        .doc(
            "key index",
            "Moves a key to another database, unless its name is taken there.",
        ),
    key("dump", 2, dump::dump)
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .keys(&[READ])
        .doc("key", "Gives a key's value in the format of Redis, for RESTORE."),
    key("restore", -4, restore::restore)
        .flags(flags!(Flags: WRITE | DENYOOM))
        .categories(flags!(Categories: KEYSPACE | DANGEROUS))
        .keys(&[KeySpec(Place::At(1), flags!(Access: OW | UPDATE))])
        .doc(
            "key ttl-ms payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
            "Makes a key from what DUMP gave, here or on Redis or Valkey.",
        ),
    key("sort", -2, |context, args| sort::sort(context, args, true))
        .flags(flags!(Flags: WRITE | DENYOOM | LONG_REPLY))
        .categories(SORTS)
        .keys(&[READ, SORT_PATTERNS, KeySpec(Place::SortTarget, flags!(Access: OW | UPDATE))])
        .doc(
            "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC|DESC] [ALPHA] \
             [STORE destination]",
            "Sorts the elements of a list, set or sorted set, and returns or stores them.",
        ),
    key("sort_ro", -2, |context, args| sort::sort(context, args, false))
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .categories(SORTS)
        .keys(&[READ, SORT_PATTERNS])
        .doc(
            "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC|DESC] [ALPHA]",
            "The same as SORT, without STORE.",
        ),
    Spec::container("object", object::SUBCOMMANDS).doc("", "Tells how a key is kept."),
    key("randomkey", 1, random::randomkey)
        .flags(flags!(Flags: READONLY | ALL_SHARDS))
        .doc("", "Names a key of the database at random."),
    key("scan", -2, scan::scan)
        .flags(flags!(Flags: READONLY | CURSOR_SHARD | LONG_REPLY))
        .doc(
            "cursor [MATCH pattern] [COUNT count] [TYPE type]",
            "Lists the keys of the database, a few at a time.",
        ),
    key("keys", 2, scan::keys)
        .flags(flags!(Flags: READONLY | ALL_SHARDS | LONG_REPLY))
        .categories(flags!(Categories: KEYSPACE | DANGEROUS))
        .doc("pattern", "Lists all keys that match a pattern, at once."),
    key("dbsize", 1, existence::dbsize)
        .flags(flags!(Flags: READONLY | FAST | ALL_SHARDS))
        .split(Split::Sum)
        .doc("", "Counts the keys of the database."),
    key("swapdb", 3, existence::swapdb)
        .flags(flags!(Flags: WRITE | FAST | ALL_SHARDS))
        .categories(flags!(Categories: KEYSPACE | DANGEROUS))
        .doc("index index", "Makes two databases trade their keys."),
    key("flushdb", -1, existence::flushdb)
        .flags(flags!(Flags: WRITE | ALL_SHARDS))
        .categories(flags!(Categories: KEYSPACE | DANGEROUS))
        .doc("[ASYNC|SYNC]", "Deletes every key of the database."),
    key("flushall", -1, existence::flushall)
        .flags(flags!(Flags: WRITE | ALL_SHARDS))
        .categories(flags!(Categories: KEYSPACE | DANGEROUS))
        .doc("[ASYNC|SYNC]", "Deletes every key of every database."),
];
