//! Giving a value another name, or a second one.

use super::errors;
use crate::command::parse::{integer, is};
use crate::command::persistence::claim_room;
use crate::command::stream::policy::{drop_dead_letters, fill_in_defaults};
use crate::command::{Context, Error};
use crate::config::{Config, EventClasses};
use crate::keyspace::{Content, Db, Effect, Key, Keyspace, Value};

/// Sends the notifications for a key whose value was replaced by another.
#[inline]
pub fn notify_overwrite(keys: &mut Keyspace, name: &[u8], old_type: &str, new_type: &str) {
    keys.notify(EventClasses::OVERWRITTEN, "overwritten", name);
    if old_type != new_type {
        keys.notify(EventClasses::TYPE_CHANGED, "type_changed", name);
    }
}

pub fn rename(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let source = keys.find(args[1]).ok_or(Error::NO_SUCH_KEY)?;
    let target = keys.find(args[2]);
    if target != Some(source) {
        move_value(keys, source, target, args);
    }
    reply.ok();
    Ok(())
}

pub fn renamenx(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let source = keys.find(args[1]).ok_or(Error::NO_SUCH_KEY)?;
    let is_free = keys.find(args[2]).is_none();
    if is_free {
        move_value(keys, source, None, args);
    }
    reply.integer(is_free.into());
    Ok(())
}

fn move_value(keys: &mut Keyspace, source: Key, target: Option<Key>, args: &[&[u8]]) {
    let (from, to) = (args[1], args[2]);
    let old_type = target.map(|key| keys.value(key).type_name());
    let new_type = duplicate(keys, source, (keys.db, from), to);
    keys.apply(source, &Effect::Delete);
    keys.notify(EventClasses::GENERIC, "rename_from", from);
    keys.notify(EventClasses::GENERIC, "rename_to", to);
    if let Some(old_type) = old_type {
        notify_overwrite(keys, to, old_type, new_type);
    }
}

pub fn copy(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (keys, reply) = (&mut context.keys, &mut context.reply);
    let (source_db, from, to) = (keys.db, args[1], args[2]);
    let options = CopyOptions::parse(&args[3..], source_db, context.config)?;
    if options.db == source_db && from == to {
        return Err(errors::SAME_KEY);
    }
    let Some(source) = keys.find_to_read(from) else {
        reply.integer(0);
        return Ok(());
    };
    keys.db = options.db;
    let old_type = keys.find(to).map(|key| keys.value(key).type_name());
    let may_copy = options.may_replace || old_type.is_none();
    if may_copy {
        let bytes = match keys.value(source) {
            Value::String(text) => text.len(),
            Value::Stream(stream) => stream.bytes_beside_entries(),
            value => value.memory_bytes(),
        };
        let claim = claim_room(context.shared, bytes).inspect_err(|_| keys.db = source_db)?;
        let new_type = duplicate(keys, source, (source_db, from), to);
        if let Some(key) = keys.find(to) {
            keys.attach(key, claim);
        }
        drop_dead_letters(keys, to);
        fill_in_defaults(keys, to);
        keys.notify(EventClasses::GENERIC, "copy_to", to);
        if let Some(old_type) = old_type {
            notify_overwrite(keys, to, old_type, new_type);
        }
    }
    keys.db = source_db;
    reply.integer(may_copy.into());
    Ok(())
}

pub fn move_to_db(
    Context {
        keys,
        reply,
        config,
        ..
    }: &mut Context,
    args: &[&[u8]],
) -> Result<(), Error> {
    let (name, source_db, target_db) = (args[1], keys.db, parse_db(args[2], config)?);
    if source_db == target_db {
        return Err(errors::SAME_KEY);
    }
    let source = keys.find(name);
    keys.db = target_db;
    let source = source.filter(|_| keys.find(name).is_none());
    if let Some(source) = source {
        duplicate(keys, source, (source_db, name), name);
        keys.apply(source, &Effect::Delete);
        for (db, event) in [(source_db, "move_from"), (target_db, "move_to")] {
            keys.db = db;
            keys.notify(EventClasses::GENERIC, event, name);
        }
    }
    keys.db = source_db;
    reply.integer(source.is_some().into());
    Ok(())
}

fn parse_db(arg: &[u8], config: &Config) -> Result<Db, Error> {
    let number = integer(arg)?;
    i32::try_from(number).map_err(|_| errors::NOT_32_BITS)?;
    Db::among(number, config.databases).ok_or(Error::DB_OUT_OF_RANGE)
}

/// Puts the value and the expiry of `source` under the name `to`. Returns the value's type.
fn duplicate(
    keys: &mut Keyspace,
    source: Key,
    (source_db, source_name): (Db, &[u8]),
    to: &[u8],
) -> &'static str {
    let record = keys.record(source);
    let (type_name, expires_at_ms) = (record.value.type_name(), keys.expires_at_ms(source));
    let content = Content::Copy {
        value: record.value.clone(),
        source_db,
        source_name,
    };
    keys.put(to, content, expires_at_ms);
    keys.notify(EventClasses::NEW, "new", to);
    type_name
}

struct CopyOptions {
    db: Db,
    may_replace: bool,
}

impl CopyOptions {
    fn parse(words: &[&[u8]], mut db: Db, config: &Config) -> Result<Self, Error> {
        let mut may_replace = false;
        let mut words = words.iter();
        while let Some(word) = words.next() {
            if is(word, "REPLACE") {
                may_replace = true;
            } else if is(word, "DB") {
                db = parse_db(words.next().ok_or(Error::SYNTAX)?, config)?;
            } else {
                return Err(Error::SYNTAX);
            }
        }
        Ok(Self { db, may_replace })
    }
}
