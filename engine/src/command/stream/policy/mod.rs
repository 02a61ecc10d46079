//! The policies of streams: the commands that set them, and the work that they cause.

mod defaults;
mod due;
mod letters;
mod maintenance;
pub(super) mod options;
mod order;
mod overdue;
mod redrive;
mod retain;
mod retry;

pub use defaults::{fill_in_defaults, retain_by_default, retry_by_default};
pub use maintenance::Maintenance;
pub use retry::drop_dead_letters;

use super::command;
use crate::command::rules::RULING;
use crate::command::spec::{KeySpec, Place, Spec, flags};

/// Whoever sends a stream's entries elsewhere must have the right to read them.
const SOURCE_AND_DEAD_LETTERS: &[KeySpec] = &[
    KeySpec(
        Place::At(1),
        flags!(Access: RW | ACCESS | UPDATE | VARIABLE_FLAGS),
    ),
    KeySpec(
        Place::Option {
            keyword: "DEADLETTER",
            first: 3,
        },
        flags!(Access: RW | INSERT),
    ),
];
const RETAINED: &[KeySpec] = &[KeySpec(
    Place::At(1),
    flags!(Access: RW | UPDATE | DELETE | VARIABLE_FLAGS),
)];
const ORDERED: &[KeySpec] = &[KeySpec(
    Place::At(1),
    flags!(Access: RW | UPDATE | VARIABLE_FLAGS),
)];
/// The handler asks for the same rights to each stream that a letter names.
const REDRIVEN: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RW | ACCESS | DELETE))];

pub const XORDER: Spec = command("xorder", -3, order::xorder, ORDERED)
    .flags(flags!(Flags: WRITE))
    .query_len(3)
    .doc(
        "key group [NONE | BY field]",
        "Sets, removes or returns the field by whose values a group keeps entries in order.",
    );

pub const XREDRIVE: Spec = command("xredrive", -2, redrive::xredrive, REDRIVEN)
    .flags(flags!(Flags: WRITE | DENYOOM | ALL_SHARDS))
    .doc(
        "key [COUNT count]",
        "Sends dead letters back to the groups that gave them up.",
    );

pub const XRETRY: Spec = command("xretry", -3, retry::xretry, SOURCE_AND_DEAD_LETTERS)
    .flags(flags!(Flags: WRITE))
    .query_len(3)
    .doc(
        "key group [NONE | AFTER milliseconds [BACKOFF factor max-milliseconds] \
         [MAXDELIVERIES count <DEADLETTER key | DISCARD>]]",
        "Sets, removes or returns a group's policy for redelivery and dead letters.",
    );

pub const XRETAIN: Spec = command("xretain", -2, retain::xretain, RETAINED)
    .flags(flags!(Flags: WRITE))
    .query_len(2)
    .doc(
        "key [NONE | [MAXLEN count] [MAXAGE milliseconds] [MAXBYTES bytes] [ACKED]]",
        "Sets, removes or returns a stream's policy for removing old entries.",
    );

pub const XDEFAULTS: Spec = Spec::keyed("xdefaults", -1, defaults::xdefaults)
    .flags(RULING)
    .query_len(2)
    .doc(
        "[pattern [NONE | RETAIN option [option ...] | RETRY option [option ...]]]",
        "Sets, removes or lists the policies that new streams and groups get, by the stream's name.",
    );
