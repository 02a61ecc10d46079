//! Strings that hold a number.

use super::{LongDouble, errors};
use crate::command::parse::integer;
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Content, Key, Keyspace};

pub fn incrby(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    add(context, args[1], integer(args[2])?)
}

pub fn decrby(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let step = integer(args[2])?.checked_neg();
    add(context, args[1], step.ok_or(errors::DECREMENT_OVERFLOW)?)
}

pub fn add(Context { keys, reply, .. }: &mut Context, name: &[u8], step: i64) -> Result<(), Error> {
    let key = keys.find(name);
    let sum = integer(text_or_zero(keys, key)?)?.checked_add(step);
    let sum = sum.ok_or(errors::OVERFLOW)?;
    store(keys, key, name, itoa::Buffer::new().format(sum), "incrby");
    reply.integer(sum);
    Ok(())
}

pub fn incrbyfloat(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let float = |text| LongDouble::parse(text).ok_or(errors::NOT_A_FLOAT);
    let key = keys.find(args[1]);
    let sum = float(text_or_zero(keys, key)?)? + float(args[2])?;
    if !sum.is_finite() {
        return Err(errors::NOT_FINITE);
    }
    let text = sum.to_string();
    store(keys, key, args[1], &text, "incrbyfloat");
    reply.bulk(text);
    Ok(())
}

pub fn text_or_zero<'a>(keys: &'a Keyspace, key: Option<Key>) -> Result<&'a [u8], Error> {
    Ok(key.map_or(Ok(b"0".as_slice()), |key| keys.string(key))?)
}

/// Changes the number and keeps its time of expiry.
pub fn store(keys: &mut Keyspace, old: Option<Key>, name: &[u8], text: &str, event: &str) -> Key {
    let content = Content::String(text.as_bytes());
    let key = match old {
        Some(old) => keys.put(name, content, keys.expires_at_ms(old)),
        None => keys.create(name, content),
    };
    keys.notify(EventClasses::STRING, event, name);
    key
}
