//! The commands on sets.

mod combine;
mod edit;
mod read;

pub use combine::{Operation, cardinality_limit};

use super::members::key_specs::{
    DELETES, DESTINATION, INSERTS, MEASURES, POPS, READS, each, popped, read,
};
use super::spec::{Categories, KeySpec, KeyedHandler, Place, Spec, flags};
use Operation::{Difference, Intersection, Union};

const COMBINES: &[KeySpec] = &[read(each(1, 0))];
const STORES: &[KeySpec] = &[DESTINATION, read(each(2, 0))];
const MOVES: &[KeySpec] = &[
    popped(Place::At(1)),
    KeySpec(Place::At(2), flags!(Access: RW | INSERT)),
];

const fn set(name: &'static str, arity: i32, handler: KeyedHandler) -> Spec {
    Spec::keyed(name, arity, handler).categories(Categories::SET)
}

pub const COMMANDS: &[Spec] = &[
    set("sadd", -3, edit::sadd)
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .keys(INSERTS)
        .doc(
            "key member [member ...]",
            "Adds members to a set, making it if needed.",
        ),
    set("srem", -3, edit::srem)
        .flags(flags!(Flags: WRITE | FAST))
        .keys(DELETES)
        .doc("key member [member ...]", "Removes members from a set."),
    set("spop", -2, edit::spop)
        .flags(flags!(Flags: WRITE | FAST))
        .keys(POPS)
        .doc("key [count]", "Takes members at random."),
    set("smove", 4, edit::smove)
        .flags(flags!(Flags: WRITE | FAST))
        .keys(MOVES)
        .doc(
            "source destination member",
            "Moves a member from one set to another.",
        ),
    set("scard", 2, read::scard)
        .flags(flags!(Flags: READONLY | FAST))
        .keys(MEASURES)
        .doc("key", "Counts the members of a set."),
    set("sismember", 3, read::sismember)
        .flags(flags!(Flags: READONLY | FAST))
        .keys(MEASURES)
        .doc("key member", "Says whether a set has a member."),
    set("smismember", -3, read::smismember)
        .flags(flags!(Flags: READONLY | FAST))
        .keys(READS)
        .doc(
            "key member [member ...]",
            "Says for each of several members whether a set has it.",
        ),
    set("smembers", 2, read::smembers)
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .keys(READS)
        .doc("key", "Lists the members of a set."),
    set("srandmember", -2, read::srandmember)
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .keys(READS)
        .doc("key [count]", "Draws members at random."),
    set("sscan", -3, read::sscan)
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .keys(READS)
        .doc(
            "key cursor [MATCH pattern] [COUNT count]",
            "Goes through the members of a set, some at a time.",
        ),
    set("sunion", -2, |context, args| {
        combine::show(context, args, Union)
    })
    .flags(flags!(Flags: READONLY | LONG_REPLY))
    .keys(COMBINES)
    .doc(
        "key [key ...]",
        "Lists the members that any of the sets has.",
    ),
    set("sinter", -2, |context, args| {
        combine::show(context, args, Intersection)
    })
    .flags(flags!(Flags: READONLY | LONG_REPLY))
    .keys(COMBINES)
    .doc("key [key ...]", "Lists the members that all the sets have."),
    set("sdiff", -2, |context, args| {
        combine::show(context, args, Difference)
    })
    .flags(flags!(Flags: READONLY | LONG_REPLY))
    .keys(COMBINES)
    .doc(
        "key [key ...]",
        "Lists the members that only the first set has.",
    ),
    set("sintercard", -3, combine::sintercard)
        .flags(flags!(Flags: READONLY))
        .keys(&[read(Place::CountedAt(1))])
        .doc(
            "numkeys key [key ...] [LIMIT limit]",
            "Counts the members that all the sets have.",
        ),
    set("sunionstore", -3, |context, args| {
        combine::store(context, args, Union)
    })
    .flags(flags!(Flags: WRITE | DENYOOM))
    .keys(STORES)
    .doc(
        "destination key [key ...]",
        "Like SUNION, but stores the result.",
    ),
    set("sinterstore", -3, |context, args| {
        combine::store(context, args, Intersection)
    })
    .flags(flags!(Flags: WRITE | DENYOOM))
    .keys(STORES)
    .doc(
        "destination key [key ...]",
        "Like SINTER, but stores the result.",
    ),
    set("sdiffstore", -3, |context, args| {
        combine::store(context, args, Difference)
    })
    .flags(flags!(Flags: WRITE | DENYOOM))
    .keys(STORES)
    .doc(
        "destination key [key ...]",
        "Like SDIFF, but stores the result.",
    ),
];
