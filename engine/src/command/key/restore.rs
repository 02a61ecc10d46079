//! `RESTORE`.

use super::{delete, errors, notify_overwrite};
use crate::command::parse::{integer, is};
use crate::command::persistence::claim_room;
use crate::command::stream::policy::fill_in_defaults;
use crate::command::{Context, Error};
use crate::config::{Config, EventClasses};
use crate::keyspace::{Content, Value};
use crate::rdb_value::payload::Payload;
use crate::rdb_value::{Fault, Found, Settings};

/// Some thirty years, which leaves the count room to go on.
const MAX_IDLE_S: i64 = 1 << 30;

#[derive(Default)]
struct Options {
    may_replace: bool,
    is_absolute: bool,
    idle_s: Option<i64>,
    /// As on a Redis that does not evict by frequency, the number is checked and not kept.
    has_frequency: bool,
}

impl Options {
    fn parse(mut words: &[&[u8]]) -> Result<Self, Error> {
        let mut options = Self::default();
        while let Some(word) = words.split_off_first() {
            let mut number = || integer(words.split_off_first().ok_or(Error::SYNTAX)?);
            if is(word, "REPLACE") {
                options.may_replace = true;
            } else if is(word, "ABSTTL") {
                options.is_absolute = true;
            } else if is(word, "IDLETIME") && !options.has_frequency {
                let idle_s = Some(number()?).filter(|it| *it >= 0);
                options.idle_s = Some(idle_s.ok_or(errors::INVALID_IDLE_TIME)?);
            } else if is(word, "FREQ") && options.idle_s.is_none() {
                u8::try_from(number()?).map_err(|_| errors::INVALID_FREQUENCY)?;
                options.has_frequency = true;
            } else {
                return Err(Error::SYNTAX);
            }
        }
        Ok(options)
    }
}

pub fn restore(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (keys, name) = (&mut context.keys, args[1]);
    let options = Options::parse(&args[4..])?;
    let old = keys.find(name);
    if old.is_some() && !options.may_replace {
        return Err(errors::BUSY_KEY);
    }
    let expires_at_ms = match integer(args[2])? {
        ..0 => return Err(errors::INVALID_TTL),
        0 => None,
        at_ms if options.is_absolute => Some(at_ms as u64),
        ttl_ms => Some(ttl_ms.saturating_add_unsigned(keys.now_ms) as u64),
    };
    let payload = Payload::verify(args[3]).ok_or(errors::BAD_FOOTER)?;
    let settings = &Settings::of(context.config);
    let value = read(payload, settings, context.config)?;
    if expires_at_ms.is_none_or(|at_ms| at_ms > keys.now_ms) {
        let claim = claim_room(
            context.shared,
            value.memory_bytes().saturating_sub(args[3].len()),
        )?;
        let (old_type, new_type) = (
            old.map(|key| keys.value(key).type_name()),
            value.type_name(),
        );
        let content = Content::Dumped {
            value,
            payload,
            settings,
        };
        let key = keys.put(name, content, expires_at_ms);
        keys.attach(key, claim);
        keys.set_idle(key, options.idle_s.unwrap_or(0).min(MAX_IDLE_S) as u32);
        fill_in_defaults(keys, name);
        keys.notify(EventClasses::NEW, "new", name);
        keys.notify(EventClasses::GENERIC, "restore", name);
        if let Some(old_type) = old_type {
            notify_overwrite(keys, name, old_type, new_type);
        }
    } else if let Some(key) = old {
        delete(keys, key, name);
    }
    context.reply.ok();
    Ok(())
}

/// A short payload could unpack to more memory than its client could fill with a request.
fn read(payload: Payload, settings: &Settings, config: &Config) -> Result<Value, Error> {
    let (limit_bytes, setting) = match (config.maxmemory, config.client_query_buffer_limit) {
        (memory @ 1.., request) if memory < request => (memory, "maxmemory"),
        (_, request) => (request, "client-query-buffer-limit"),
    };
    match payload.read(settings, limit_bytes) {
        Ok(Found::Value(value)) => Ok(value),
        Ok(Found::Foreign(kind)) => Err(errors::foreign_payload(&kind)),
        Err(Fault::TooLarge) => Err(errors::large_payload(setting)),
        Err(Fault::Damage(_) | Fault::Source(_)) => Err(errors::BAD_PAYLOAD),
    }
}
