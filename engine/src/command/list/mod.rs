//! The commands on lists.

pub(super) mod arguments;
mod edit;
pub(super) mod errors;
mod pop;
mod push;
mod read;
mod reply;

use super::members::key_specs::{DELETES, INSERTS, MEASURES, POPS, READS, UPDATES, each, popped};
use super::spec::{Categories, KeySpec, KeyedHandler, Place, Spec, flags};
use crate::value::list::End::{Left, Right};

const POPS_BEFORE_TIMEOUT: &[KeySpec] = &[popped(each(1, 1))];
const MOVES: &[KeySpec] = &[
    popped(Place::At(1)),
    KeySpec(Place::At(2), flags!(Access: RW | INSERT)),
];

const fn list(name: &'static str, arity: i32, handler: KeyedHandler) -> Spec {
    Spec::keyed(name, arity, handler).categories(Categories::LIST)
}

pub const COMMANDS: &[Spec] = &[
    list("lpush", -3, |context, args| push::push(context, args, Left))
        .flags(flags!(Flags: WRITE | DENYOOM | FAST))
        .keys(INSERTS)
        .doc(
            "key element [element ...]",
            "Adds elements at the left of a list, making it if needed.",
        ),
    list("rpush", -3, |context, args| {
        push::push(context, args, Right)
    })
    .flags(flags!(Flags: WRITE | DENYOOM | FAST))
    .keys(INSERTS)
    .doc(
        "key element [element ...]",
        "Adds elements at the right of a list, making it if needed.",
    ),
    list("lpushx", -3, |context, args| {
        push::push_if_exists(context, args, Left)
    })
    .flags(flags!(Flags: WRITE | DENYOOM | FAST))
    .keys(INSERTS)
    .doc(
        "key element [element ...]",
        "Adds elements at the left of a list that exists.",
    ),
    list("rpushx", -3, |context, args| {
        push::push_if_exists(context, args, Right)
    })
    .flags(flags!(Flags: WRITE | DENYOOM | FAST))
    .keys(INSERTS)
    .doc(
        "key element [element ...]",
        "Adds elements at the right of a list that exists.",
    ),
    list("lpop", -2, |context, args| pop::pop(context, args, Left))
        .flags(flags!(Flags: WRITE | FAST))
        .keys(POPS)
        .doc("key [count]", "Takes elements from the left of a list."),
    list("rpop", -2, |context, args| pop::pop(context, args, Right))
        .flags(flags!(Flags: WRITE | FAST))
        .keys(POPS)
        .doc("key [count]", "Takes elements from the right of a list."),
    list("lmpop", -4, pop::lmpop)
        .flags(flags!(Flags: WRITE))
        .keys(&[popped(Place::CountedAt(1))])
        .doc(
            "numkeys key [key ...] LEFT|RIGHT [COUNT count]",
            "Takes elements from the first of several lists that has any.",
        ),
    list("lmove", 5, pop::lmove)
        .flags(flags!(Flags: WRITE | DENYOOM | FOR_CONSUMERS))
        .keys(MOVES)
        .doc(
            "source destination LEFT|RIGHT LEFT|RIGHT",
            "Moves an element from an end of one list to an end of another.",
        ),
    list("rpoplpush", 3, pop::rpoplpush)
        .flags(flags!(Flags: WRITE | DENYOOM | FOR_CONSUMERS))
        .keys(MOVES)
        .doc(
            "source destination",
            "Moves an element from the right of one list to the left of another.",
        ),
    list("blpop", -3, |context, args| {
        pop::blocking_pop(context, args, Left)
    })
    .flags(flags!(Flags: WRITE | BLOCKING))
    .keys(POPS_BEFORE_TIMEOUT)
    .doc(
        "key [key ...] timeout",
        "Waits until one of the lists has an element, and takes its leftmost.",
    ),
    list("brpop", -3, |context, args| {
        pop::blocking_pop(context, args, Right)
    })
    .flags(flags!(Flags: WRITE | BLOCKING))
    .keys(POPS_BEFORE_TIMEOUT)
    .doc(
        "key [key ...] timeout",
        "Waits until one of the lists has an element, and takes its rightmost.",
    ),
    list("blmpop", -5, pop::blmpop)
        .flags(flags!(Flags: WRITE | BLOCKING))
        .keys(&[popped(Place::CountedAt(2))])
        .doc(
            "timeout numkeys key [key ...] LEFT|RIGHT [COUNT count]",
            "Like LMPOP, but waits for an element.",
        ),
    list("blmove", 6, pop::blmove)
        .flags(flags!(Flags: WRITE | DENYOOM | BLOCKING | FOR_CONSUMERS))
        .keys(MOVES)
        .doc(
            "source destination LEFT|RIGHT LEFT|RIGHT timeout",
            "Like LMOVE, but waits for an element.",
        ),
    list("brpoplpush", 4, pop::brpoplpush)
        .flags(flags!(Flags: WRITE | DENYOOM | BLOCKING | FOR_CONSUMERS))
        .keys(MOVES)
        .doc(
            "source destination timeout",
            "Like RPOPLPUSH, but waits for an element.",
        ),
    list("llen", 2, read::llen)
        .flags(flags!(Flags: READONLY | FAST))
        .keys(MEASURES)
        .doc("key", "Counts the elements of a list."),
    list("lindex", 3, read::lindex)
        .flags(flags!(Flags: READONLY))
        .keys(READS)
        .doc("key index", "Reads the element at an index."),
    list("lrange", 4, read::lrange)
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .keys(READS)
        .doc(
            "key start stop",
            "Reads the elements from one index to another.",
        ),
    list("lpos", -3, read::lpos)
        .flags(flags!(Flags: READONLY | LONG_REPLY))
        .keys(READS)
        .doc(
            "key element [RANK rank] [COUNT count] [MAXLEN length]",
            "Finds where an element stands in a list.",
        ),
    list("lset", 4, edit::lset)
        .flags(flags!(Flags: WRITE | DENYOOM))
        .keys(UPDATES)
        .doc("key index element", "Replaces the element at an index."),
    list("linsert", 5, edit::linsert)
        .flags(flags!(Flags: WRITE | DENYOOM))
        .keys(INSERTS)
        .doc(
            "key BEFORE|AFTER pivot element",
            "Adds an element next to the first one that equals the pivot.",
        ),
    list("lrem", 4, edit::lrem)
        .flags(flags!(Flags: WRITE))
        .keys(DELETES)
        .doc(
            "key count element",
            "Removes elements that equal the one given.",
        ),
    list("ltrim", 4, edit::ltrim)
        .flags(flags!(Flags: WRITE))
        .keys(DELETES)
        .doc(
            "key start stop",
            "Keeps only the elements from one index to another.",
        ),
];
