//! The stream commands.

mod ack;
mod add;
mod blocks;
mod claim;
mod delay;
mod delete;
mod error;
mod group;
mod idempotency;
mod ids;
mod info;
mod pending;
pub mod policy;
mod range;
mod read;
mod reply;
mod search;
mod subscribe;
mod target;
mod trim;
mod unwritten;

pub use read::{RecentReads, xread_limit, xread_one};
pub use reply::MAX_SLICE_BYTES;
pub use search::search_for_waiter;

use super::help::HELP;
use super::spec::{Access, Categories, KeySpec, KeyedHandler, Place, Spec, Split, flags};

const INSPECT: &[KeySpec] = &[KeySpec(Place::At(1), Access::RO)];
const READ: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RO | ACCESS))];
const UPDATE: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RW | UPDATE))];
const DELETE: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RW | DELETE))];
const UPDATE_AND_DELETE: &[KeySpec] =
    &[KeySpec(Place::At(1), flags!(Access: RW | UPDATE | DELETE))];
const STREAMS: &[KeySpec] = &[KeySpec(Place::Streams, flags!(Access: RO | ACCESS))];
const SUB_READ: &[KeySpec] = &[KeySpec(Place::At(2), flags!(Access: RO | ACCESS))];
const SUB_INSERT: &[KeySpec] = &[KeySpec(Place::At(2), flags!(Access: RW | INSERT))];
const SUB_UPDATE: &[KeySpec] = &[KeySpec(Place::At(2), flags!(Access: RW | UPDATE))];
const SUB_DELETE: &[KeySpec] = &[KeySpec(Place::At(2), flags!(Access: RW | DELETE))];

const fn command(
    name: &'static str,
    arity: i32,
    handler: KeyedHandler,
    keys: &'static [KeySpec],
) -> Spec {
    Spec::keyed(name, arity, handler)
        .categories(Categories::STREAM)
        .keys(keys)
}

pub const COMMANDS: &[Spec] = &[
    command("xadd", -5, add::xadd, UPDATE)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .doc(
            "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO producer | IDMP producer \
             message] [<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> field value \
             [field value ...]",
            "Appends an entry, and trims the stream if asked to.",
        ),
    command("xlen", 2, range::xlen, INSPECT)
        .flags(flags!(Flags: READONLY | FAST))
        .doc("key", "Counts the entries."),
    command("xrange", -4, range::xrange, READ)
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .doc(
            "key start end [COUNT count]",
            "Returns the entries between two IDs, oldest first.",
        ),
    command("xrevrange", -4, range::xrevrange, READ)
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .doc(
            "key end start [COUNT count]",
            "Returns the entries between two IDs, newest first.",
        ),
    command("xread", -4, read::xread, STREAMS)
        .flags(flags!(Flags: READONLY | BLOCKING | LONG_REPLY))
        .split(Split::Streams)
        .doc(
            "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
            "Returns the entries after an ID in each stream, or waits for some.",
        ),
    delay::XDELAY,
    delay::XUNDELAY,
    delay::XDELAYED,
    subscribe::XSUBSCRIBE,
    subscribe::XUNSUBSCRIBE,
    command("xdel", -3, delete::xdel, DELETE)
        .flags(flags!(Flags: WRITE | FAST))
        .doc("key id [id ...]", "Deletes entries."),
    command("xdelex", -5, delete::xdelex, DELETE)
        .flags(flags!(Flags: WRITE | FAST))
        .doc(
            "key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
            "Deletes entries, with a choice about the groups that still hold them.",
        ),
    command("xtrim", -4, trim::xtrim, DELETE)
        .flags(flags!(Flags: WRITE))
        .doc(
            "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]",
            "Removes the oldest entries.",
        ),
    command("xsetid", -3, add::xsetid, UPDATE)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .doc(
            "key last-id [ENTRIESADDED count] [MAXDELETEDID id]",
            "Sets the last ID and the counters of a stream.",
        ),
    command("xcfgset", -2, idempotency::xcfgset, UPDATE)
        .flags(flags!(Flags: WRITE | FAST))
        .doc(
            "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]",
            "Sets how long and how many idempotent IDs a stream remembers.",
        ),
    command("xidmprecord", 5, idempotency::xidmprecord, UPDATE)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .doc(
            "key producer message id",
            "Gives an existing entry an idempotent ID.",
        ),
    command("xreadgroup", -7, read::xreadgroup, STREAMS)
        .flags(flags!(Flags: WRITE | BLOCKING | LONG_REPLY))
        .doc(
            "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] \
             [NOACK] STREAMS key [key ...] id [id ...]",
            "Hands a consumer new entries, idle ones or its own pending ones.",
        ),
    command("xack", -4, ack::xack, UPDATE)
        .flags(flags!(Flags: WRITE | FAST))
        .doc("key group id [id ...]", "Acknowledges pending entries."),
    command("xackdel", -6, delete::xackdel, UPDATE_AND_DELETE)
        .flags(flags!(Flags: WRITE | FAST))
        .doc(
            "key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
            "Acknowledges pending entries and deletes them.",
        ),
    command("xnack", -7, ack::xnack, UPDATE)
        .flags(flags!(Flags: WRITE | FAST))
        .doc(
            "key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] \
             [FORCE]",
            "Gives pending entries up, so that they can be claimed at once.",
        ),
    command("xpending", -3, pending::xpending, READ)
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .doc(
            "key group [[IDLE min-idle-time] start end count [consumer]]",
            "Sums up or lists the pending entries of a group.",
        ),
    command("xclaim", -6, claim::xclaim, UPDATE)
        .flags(flags!(Flags: WRITE | FAST | LONG_REPLY))
        .doc(
            "key group consumer min-idle-time id [id ...] [IDLE milliseconds] [TIME \
             unix-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
            "Moves the given pending entries to a consumer.",
        ),
    command("xautoclaim", -6, claim::xautoclaim, DELETE)
        .flags(flags!(Flags: WRITE | FAST | LONG_REPLY))
        .doc(
            "key group consumer min-idle-time start [COUNT count] [JUSTID]",
            "Moves idle pending entries to a consumer, a page at a time.",
        ),
    policy::XRETRY,
    policy::XREDRIVE,
    policy::XORDER,
    policy::XRETAIN,
    policy::XDEFAULTS,
    Spec::container("xgroup", XGROUP).doc("subcommand [argument ...]", "Manages consumer groups."),
    Spec::container("xinfo", XINFO).doc(
        "subcommand [argument ...]",
        "Describes streams, groups and consumers.",
    ),
];

const XGROUP: &[Spec] = &[
    command("create", -5, group::create, SUB_INSERT)
        .flags(flags!(Flags: WRITE | DENYOOM | FOR_CONSUMERS))
        .doc(
            "key group <id | $> [MKSTREAM] [ENTRIESREAD count]",
            "Creates a consumer group.",
        ),
    command("setid", -5, group::setid, SUB_UPDATE)
        .flags(flags!(Flags: WRITE))
        .doc(
            "key group <id | $> [ENTRIESREAD count]",
            "Moves a group to another place in its stream.",
        ),
    command("destroy", 4, group::destroy, SUB_DELETE)
        .flags(flags!(Flags: WRITE))
        .doc("key group", "Removes a group."),
    command("createconsumer", 5, group::createconsumer, SUB_INSERT)
        .flags(flags!(Flags: WRITE | DENYOOM | FOR_CONSUMERS))
        .doc("key group consumer", "Adds a consumer to a group."),
    command("delconsumer", 5, group::delconsumer, SUB_DELETE)
        .flags(flags!(Flags: WRITE))
        .doc(
            "key group consumer",
            "Removes a consumer and its pending entries.",
        ),
    HELP,
];

const XINFO: &[Spec] = &[
    command("stream", -3, info::stream, SUB_READ)
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .doc("key [FULL [COUNT count]]", "Describes a stream."),
    command("groups", 3, info::groups, SUB_READ)
        .flags(flags!(Flags: READONLY))
        .doc("key", "Describes the groups of a stream."),
    command("consumers", 4, info::consumers, SUB_READ)
        .flags(flags!(Flags: READONLY))
        .doc("key group", "Describes the consumers of a group."),
    HELP,
];
