//! What the commands on hashes, sets and sorted sets share.

pub mod key_specs;
pub mod names;
pub mod random;
pub mod rows;
pub mod scan;

use super::key::{delete, notify_overwrite};
use super::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Content, Effect, Key, Keyspace, Kind, Value, WrongType};

pub const NEGATIVE_LIMIT: Error = Error::fixed("ERR LIMIT can't be negative");

/// The value of a key that is only read, if it exists.
#[inline]
pub fn read<'k, T>(keys: &'k mut Keyspace, name: &[u8]) -> Result<Option<&'k T>, WrongType>
where
    &'k T: TryFrom<&'k Value, Error = WrongType>,
{
    let key = keys.find_to_read(name);
    key.map(|key| keys.get(key)).transpose()
}

/// Applies an effect that removes members and sends its event. A key that it empties goes.
#[inline]
pub fn remove(
    keys: &mut Keyspace,
    (key, name): (Key, &[u8]),
    effect: &Effect,
    takes_all: bool,
    (class, event): (EventClasses, &str),
) {
    keys.notify(class, event, name);
    if takes_all {
        delete(keys, key, name);
    } else {
        keys.apply(key, effect);
    }
}

/// Replaces a key by a new value to which `fill` adds `len` members, and replies with that number.
/// A result without members deletes the key.
pub fn store(
    Context { keys, reply, .. }: &mut Context,
    name: &[u8],
    (kind, len): (Kind, usize),
    fill: &Effect,
    (class, event): (EventClasses, &str),
) {
    reply.unsigned(len as u64);
    let key = match keys.find(name) {
        None if len == 0 => return,
        Some(old) if len == 0 => return delete(keys, old, name),
        None => keys.create(name, Content::Empty(kind)),
        Some(old) => {
            notify_overwrite(keys, name, keys.value(old).type_name(), kind.name());
            keys.put(name, Content::Empty(kind), None)
        }
    };
    keys.apply(key, fill);
    keys.notify(class, event, name);
}
