//! The commands on hashes.

mod arguments;
mod errors;
mod expiry;
mod read;
mod target;
mod write;

use super::key::TimeForm::{Milliseconds, Seconds, UnixMilliseconds, UnixSeconds};
use super::members::key_specs::{
    DELETES, INSERTS, MEASURES, POPS, READS, READS_AND_UPDATES, UPDATES,
};
use super::members::rows::Row;
use super::spec::{Categories, KeyedHandler, Spec, flags};

const fn hash(name: &'static str, arity: i32, handler: KeyedHandler) -> Spec {
    Spec::keyed(name, arity, handler).categories(Categories::HASH)
}

pub const COMMANDS: &[Spec] = &[
    hash("hset", -4, write::hset).flags(flags!(Flags: WRITE | DENYOOM | FAST)).keys(UPDATES).doc("key field value [field value ...]", "Sets fields of a hash, making it if needed."),
    hash("hmset", -4, write::hmset).flags(flags!(Flags: WRITE | DENYOOM | FAST)).keys(UPDATES).doc("key field value [field value ...]", "Like HSET, but answers OK."),
    hash("hsetnx", 4, write::hsetnx).flags(flags!(Flags: WRITE | DENYOOM | FAST)).keys(INSERTS).doc("key field value", "Sets a field that does not exist."),
    hash("hsetex", -6, expiry::hsetex).flags(flags!(Flags: WRITE | DENYOOM | FAST)).keys(UPDATES).doc("key [FNX|FXX] [EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms|KEEPTTL] FIELDS numfields field value [field value ...]", "Sets fields, and when they expire."),
    hash("hincrby", 4, write::hincrby).flags(flags!(Flags: WRITE | DENYOOM | FAST)).keys(READS_AND_UPDATES).doc("key field increment", "Adds to the integer in a field."),
    hash("hincrbyfloat", 4, write::hincrbyfloat).flags(flags!(Flags: WRITE | DENYOOM | FAST)).keys(READS_AND_UPDATES).doc("key field increment", "Adds to the number in a field."),
    hash("hdel", -3, write::hdel).flags(flags!(Flags: WRITE | FAST)).keys(DELETES).doc("key field [field ...]", "Removes fields."),
    hash("hgetdel", -5, write::hgetdel).flags(flags!(Flags: WRITE | FAST)).keys(POPS).doc("key FIELDS numfields field [field ...]", "Reads fields and removes them."),
    hash("hget", 3, read::hget).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key field", "Reads a field."),
    hash("hmget", -3, read::hmget).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key field [field ...]", "Reads several fields."),
    hash("hgetex", -5, expiry::hgetex).flags(flags!(Flags: WRITE | FAST)).keys(READS_AND_UPDATES).doc("key [EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms|PERSIST] FIELDS numfields field [field ...]", "Reads fields, and sets when they expire."),
    hash("hexists", 3, read::hexists).flags(flags!(Flags: READONLY | FAST)).keys(MEASURES).doc("key field", "Says whether a field exists."),
    hash("hstrlen", 3, read::hstrlen).flags(flags!(Flags: READONLY | FAST)).keys(MEASURES).doc("key field", "Gives the length of a field's value."),
    hash("hlen", 2, read::hlen).flags(flags!(Flags: READONLY | FAST)).keys(MEASURES).doc("key", "Counts the fields of a hash."),
    hash("hgetall", 2, |context, args| read::all(context, args, Row::NameAndValue)).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key", "Reads every field with its value."),
    hash("hkeys", 2, |context, args| read::all(context, args, Row::Name)).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key", "Lists the fields of a hash."),
    hash("hvals", 2, |context, args| read::all(context, args, Row::Value)).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key", "Lists the values of a hash."),
    hash("hrandfield", -2, read::hrandfield).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key [count [WITHVALUES]]", "Draws fields at random."),
    hash("hscan", -3, read::hscan).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key cursor [MATCH pattern] [COUNT count] [NOVALUES]", "Goes through the fields of a hash, some at a time."),
    hash("hexpire", -6, |context, args| expiry::expire(context, args, Seconds)).flags(flags!(Flags: WRITE | FAST)).keys(UPDATES).doc("key seconds [NX|XX|GT|LT] FIELDS numfields field [field ...]", "Makes fields expire after some seconds."),
    hash("hpexpire", -6, |context, args| expiry::expire(context, args, Milliseconds)).flags(flags!(Flags: WRITE | FAST)).keys(UPDATES).doc("key ms [NX|XX|GT|LT] FIELDS numfields field [field ...]", "Makes fields expire after some milliseconds."),
    hash("hexpireat", -6, |context, args| expiry::expire(context, args, UnixSeconds)).flags(flags!(Flags: WRITE | FAST)).keys(UPDATES).doc("key unix-seconds [NX|XX|GT|LT] FIELDS numfields field [field ...]", "Makes fields expire at a Unix time in seconds."),
    hash("hpexpireat", -6, |context, args| expiry::expire(context, args, UnixMilliseconds)).flags(flags!(Flags: WRITE | FAST)).keys(UPDATES).doc("key unix-ms [NX|XX|GT|LT] FIELDS numfields field [field ...]", "Makes fields expire at a Unix time in milliseconds."),
    hash("hpersist", -5, expiry::hpersist).flags(flags!(Flags: WRITE | FAST)).keys(UPDATES).doc("key FIELDS numfields field [field ...]", "Keeps fields from expiring."),
    hash("httl", -5, |context, args| expiry::ttl(context, args, Seconds)).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key FIELDS numfields field [field ...]", "Gives the seconds until fields expire."),
    hash("hpttl", -5, |context, args| expiry::ttl(context, args, Milliseconds)).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key FIELDS numfields field [field ...]", "Gives the milliseconds until fields expire."),
    hash("hexpiretime", -5, |context, args| expiry::ttl(context, args, UnixSeconds)).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key FIELDS numfields field [field ...]", "Gives the Unix time in seconds at which fields expire."),
    hash("hpexpiretime", -5, |context, args| expiry::ttl(context, args, UnixMilliseconds)).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key FIELDS numfields field [field ...]", "Gives the Unix time in milliseconds at which fields expire."),
];
