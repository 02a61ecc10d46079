//! The commands on strings.

mod comparison;
mod counter;
pub(super) mod errors;
mod get;
mod increx;
mod lifetime;
mod long_double;
mod range;
mod set;
mod unsent;

pub use long_double::LongDouble;
pub use unsent::Unsent;

use super::key::TimeForm::{Milliseconds, Seconds};
use super::spec::{Categories, KeySpec, KeyedHandler, Place, Spec, Split, flags};

const EACH: Place = Place::From {
    first: 1,
    step: 1,
    spare: 0,
};
const EACH_PAIR: Place = Place::From {
    first: 1,
    step: 2,
    spare: 0,
};

const READS: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RO | ACCESS))];
const UPDATES: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RW | ACCESS | UPDATE))];
const OVERWRITES: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: OW | UPDATE))];

const fn string(name: &'static str, arity: i32, handler: KeyedHandler) -> Spec {
    Spec::keyed(name, arity, handler).categories(Categories::STRING)
}

pub const COMMANDS: &[Spec] = &[
    string("get", 2, get::get)
        .flags(flags!(Flags: READONLY | FAST))
        .keys(READS)
        .doc("key", "Reads a string."),
    string("mget", -2, get::mget)
        .flags(flags!(Flags: READONLY | FAST | LONG_REPLY))
        .keys(&[KeySpec(EACH, flags!(Access: RO | ACCESS))])
        .split(Split::Elements)
        .doc("key [key ...]", "Reads several strings at one moment."),
    string("getdel", 2, get::getdel)
        .flags(flags!(Flags: WRITE | FAST))
        .keys(&[KeySpec(Place::At(1), flags!(Access: RW | ACCESS | DELETE))])
        .doc("key", "Reads a string and deletes it."),
    string("getex", -2, get::getex)
        .flags(flags!(Flags: WRITE | FAST))
        .keys(UPDATES)
        .doc(
            "key [EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms|PERSIST]",
            "Reads a string and changes when it expires.",
        ),
    string("strlen", 2, get::strlen)
        .flags(flags!(Flags: READONLY | FAST))
        .keys(&[KeySpec(Place::At(1), flags!(Access: RO))])
        .doc("key", "Counts the bytes of a string."),
    string("set", -3, set::set)
        .flags(flags!(Flags: WRITE | DENYOOM))
        .keys(&[KeySpec(
            Place::At(1),
            flags!(Access: RW | ACCESS | UPDATE | VARIABLE_FLAGS),
        )])
        .doc(
            "key value [NX|XX|IFEQ value|IFNE value|IFDEQ digest|IFDNE digest] [GET] \
             [EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms|KEEPTTL]",
            "Stores a string, whatever the key held.",
        ),
    string("setnx", 3, set::msetnx)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .keys(&[KeySpec(Place::At(1), flags!(Access: OW | INSERT))])
        .doc("key value", "Stores a string unless the key exists."),
    string("setex", 4, |context, args| {
        set::setex(context, args, Seconds)
    })
    .flags(flags!(Flags: WRITE | DENYOOM))
    .keys(OVERWRITES)
    .doc(
        "key seconds value",
        "Stores a string for a number of seconds.",
    ),
    string("psetex", 4, |context, args| {
        set::setex(context, args, Milliseconds)
    })
    .flags(flags!(Flags: WRITE | DENYOOM))
    .keys(OVERWRITES)
    .doc(
        "key ms value",
        "Stores a string for a number of milliseconds.",
    ),
    string("getset", 3, set::getset)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .keys(UPDATES)
        .doc("key value", "Stores a string and returns the one before."),
    string("mset", -3, set::mset)
        .flags(flags!(Flags: WRITE | DENYOOM))
        .keys(&[KeySpec(EACH_PAIR, flags!(Access: OW | UPDATE))])
        .split(Split::Pairs)
        .doc(
            "key value [key value ...]",
            "Stores several strings at one moment.",
        ),
    string("msetnx", -3, set::msetnx)
        .flags(flags!(Flags: WRITE | DENYOOM))
        .keys(&[KeySpec(EACH_PAIR, flags!(Access: OW | INSERT))])
        .doc(
            "key value [key value ...]",
            "Stores several strings, or none if any of the keys exists.",
        ),
    string("msetex", -4, set::msetex)
        .flags(flags!(Flags: WRITE | DENYOOM))
        .keys(&[KeySpec(
            Place::PairsCountedAt(1),
            flags!(Access: OW | UPDATE),
        )])
        .doc(
            "numkeys key value [key value ...] [NX|XX] \
             [EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms|KEEPTTL]",
            "Stores several strings with one time of expiry.",
        ),
    string("getrange", 4, range::getrange)
        .flags(flags!(Flags: READONLY))
        .keys(READS)
        .doc("key start end", "Reads a part of a string."),
    string("substr", 4, range::getrange)
        .flags(flags!(Flags: READONLY))
        .keys(READS)
        .doc("key start end", "The same as GETRANGE."),
    string("setrange", 4, range::setrange)
        .flags(flags!(Flags: WRITE | DENYOOM))
        .keys(&[KeySpec(Place::At(1), flags!(Access: RW | UPDATE))])
        .doc(
            "key offset value",
            "Overwrites a part of a string, padding it with zeros if needed.",
        ),
    string("append", 3, set::append)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .keys(&[KeySpec(Place::At(1), flags!(Access: RW | INSERT))])
        .doc("key value", "Adds bytes at the end of a string."),
    string("incr", 2, |context, args| counter::add(context, args[1], 1))
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .keys(UPDATES)
        .doc("key", "Adds one to an integer."),
    string("decr", 2, |context, args| {
        counter::add(context, args[1], -1)
    })
    .flags(flags!(Flags: WRITE | DENYOOM | FAST))
    .keys(UPDATES)
    .doc("key", "Subtracts one from an integer."),
    string("incrby", 3, counter::incrby)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .keys(UPDATES)
        .doc("key increment", "Adds to an integer."),
    string("decrby", 3, counter::decrby)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .keys(UPDATES)
        .doc("key decrement", "Subtracts from an integer."),
    string("incrbyfloat", 3, counter::incrbyfloat)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .keys(UPDATES)
        .doc("key increment", "Adds to a floating-point number."),
    string("increx", -2, increx::increx)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .keys(UPDATES)
        .doc(
            "key [BYINT integer|BYFLOAT float] [LBOUND lower] [UBOUND upper] [SATURATE] \
             [EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms|PERSIST] [ENX]",
            "Adds to a number within bounds, and changes when it expires.",
        ),
    string("digest", 2, comparison::digest)
        .flags(flags!(Flags: READONLY | FAST))
        .keys(READS)
        .doc(
            "key",
            "Gives the XXH3 hash of a string, for IFDEQ and IFDNE.",
        ),
    string("delex", -2, comparison::delex)
        .flags(flags!(Flags: WRITE | FAST))
        .keys(&[KeySpec(
            Place::At(1),
            flags!(Access: RW | DELETE | VARIABLE_FLAGS),
        )])
        .doc(
            "key [IFEQ value|IFNE value|IFDEQ digest|IFDNE digest]",
            "Deletes a key if its string meets a condition.",
        ),
];
