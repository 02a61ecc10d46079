//! Writing strings.

use super::comparison::Comparison;
use super::errors;
use super::get::write_value;
use super::lifetime::Lifetime;
use crate::command::key::{TimeForm, delete, notify_overwrite};
use crate::command::parse::{canonical_integer, is};
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Content, Effect, Key, Keyspace};
use crate::value::string::StringEffect;

#[derive(Default)]
struct SetOptions<'a> {
    /// `XX` or `NX`.
    must_exist: Option<bool>,
    comparison: Option<(Comparison, &'a [u8])>,
    returns_old: bool,
    lifetime: Lifetime<'a>,
}

impl<'a> SetOptions<'a> {
    #[inline]
    fn parse(words: &[&'a [u8]]) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            if is(word, "NX") || is(word, "XX") {
                let must_exist = is(word, "XX");
                if options.must_exist.replace(must_exist) == Some(!must_exist) {
                    return Err(Error::SYNTAX);
                }
            } else if is(word, "GET") {
                options.returns_old = true;
            } else if let Some(comparison) = Comparison::of_option(word) {
                let operand = words.next().ok_or(Error::SYNTAX)?;
                let earlier = options.comparison.replace((comparison, operand));
                let differs = earlier.is_some_and(|(earlier, _)| earlier != comparison);
                // Redis refuses `NX` or `XX` before a comparison, and takes them after one.
                if differs || options.must_exist.is_some() {
                    return Err(Error::SYNTAX);
                }
            } else {
                options.lifetime = options.lifetime.and_option(word, &mut words, "KEEPTTL")?;
            }
        }
        Ok(options)
    }

    #[inline]
    fn allow(&self, keys: &mut Keyspace, old: Option<Key>, name: &[u8]) -> Result<bool, Error> {
        if self.must_exist == Some(old.is_none()) {
            return Ok(false);
        }
        let Some((comparison, operand)) = self.comparison else {
            return Ok(true);
        };
        // Comparing counts as a read, but only of a key that exists.
        let old = old.and_then(|_| keys.find_to_read(name));
        comparison.holds(old.map(|key| keys.string(key)).transpose()?, operand)
    }
}

pub fn set(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (name, value) = (args[1], args[2]);
    let options = SetOptions::parse(&args[3..])?;
    let expires_at_ms = options
        .lifetime
        .expires_at_ms(context.keys.now_ms, args[0])?;
    let old = if options.returns_old {
        write_value(context, name)?
    } else {
        context.keys.find(name)
    };
    let Context { keys, reply, .. } = context;
    let is_allowed = options.allow(keys, old, name)?;
    match expires_at_ms {
        _ if !is_allowed => {}
        Some(at_ms) => store_until(keys, old, name, value, at_ms),
        None => {
            let kept = old.filter(|_| options.lifetime == Lifetime::Keyword);
            let kept_ms = kept.and_then(|key| keys.expires_at_ms(key));
            store(keys, old, name, value, kept_ms);
        }
    }
    match (options.returns_old, is_allowed) {
        (true, _) => {}
        (false, true) => reply.ok(),
        (false, false) => reply.null_bulk(),
    }
    Ok(())
}

pub fn setex(context: &mut Context, args: &[&[u8]], form: TimeForm) -> Result<(), Error> {
    let at_ms = form.parse_positive(args[2], context.keys.now_ms, args[0])?;
    let old = context.keys.find(args[1]);
    store_until(&mut context.keys, old, args[1], args[3], at_ms);
    context.reply.ok();
    Ok(())
}

pub fn getset(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let old = write_value(context, args[1])?;
    store(&mut context.keys, old, args[1], args[2], None);
    Ok(())
}

pub fn mset(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    store_all(keys, pairs(args, "mset")?);
    reply.ok();
    Ok(())
}

/// Also `SETNX`, which is the case of one pair.
pub fn msetnx(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let pairs = pairs(args, "msetnx")?;
    let are_all_new = pairs.iter().all(|[name, _]| keys.find(name).is_none());
    if are_all_new {
        store_all(keys, pairs);
    }
    reply.integer(are_all_new.into());
    Ok(())
}

pub fn msetex(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let count = canonical_integer(args[1]).filter(|count| (1..=i32::MAX.into()).contains(count));
    let count = count.ok_or(errors::BAD_KEY_COUNT)? as usize;
    let (pairs, words) = (args[2..].split_at_checked(2 * count)).ok_or(errors::TOO_FEW_PAIRS)?;
    let (pairs, options) = (pairs.as_chunks().0, SetOptions::parse(words)?);
    if options.returns_old || options.comparison.is_some() {
        return Err(Error::SYNTAX);
    }
    let expires_at_ms = options.lifetime.expires_at_ms(keys.now_ms, args[0])?;
    let is_allowed = (options.must_exist).is_none_or(|must| {
        pairs
            .iter()
            .all(|[name, _]| keys.find(name).is_some() == must)
    });
    for [name, value] in pairs.iter().filter(|_| is_allowed) {
        let old = keys.find(name);
        let kept = old.filter(|_| options.lifetime == Lifetime::Keyword);
        let kept_ms = kept.and_then(|key| keys.expires_at_ms(key));
        // Unlike `SET`, it stores a string whose time has passed, which then expires.
        put(keys, old, name, value, expires_at_ms.or(kept_ms));
        if expires_at_ms.is_some() {
            keys.notify(EventClasses::GENERIC, "expire", name);
        }
        keys.notify(EventClasses::STRING, "set", name);
    }
    reply.integer(is_allowed.into());
    Ok(())
}

pub fn append(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (keys, name, more) = (&mut context.keys, args[1], args[2]);
    let mut len = more.len() as u64;
    if let Some(key) = keys.find(name) {
        len += keys.string(key)?.len() as u64;
        if len > context.config.proto_max_bulk_len {
            return Err(errors::TOO_LONG);
        }
        keys.apply(key, &Effect::String(StringEffect::Append(more)));
    } else {
        keys.create(name, Content::String(more));
    }
    keys.notify(EventClasses::STRING, "append", name);
    context.reply.unsigned(len);
    Ok(())
}

fn pairs<'a>(args: &'a [&'a [u8]], command: &str) -> Result<&'a [[&'a [u8]; 2]], Error> {
    match args[1..].as_chunks() {
        (pairs, []) => Ok(pairs),
        _ => Err(Error::arity(command)),
    }
}

fn store_all(keys: &mut Keyspace, pairs: &[[&[u8]; 2]]) {
    for [name, value] in pairs {
        let old = keys.find(name);
        store(keys, old, name, value, None);
    }
}

fn store_until(keys: &mut Keyspace, old: Option<Key>, name: &[u8], value: &[u8], at_ms: u64) {
    if at_ms > keys.now_ms {
        store(keys, old, name, value, Some(at_ms));
        keys.notify(EventClasses::GENERIC, "expire", name);
    } else if let Some(key) = old {
        delete(keys, key, name);
    }
}

#[inline]
fn store(keys: &mut Keyspace, old: Option<Key>, name: &[u8], value: &[u8], at_ms: Option<u64>) {
    put(keys, old, name, value, at_ms);
    keys.notify(EventClasses::STRING, "set", name);
}

#[inline]
fn put(keys: &mut Keyspace, old: Option<Key>, name: &[u8], value: &[u8], at_ms: Option<u64>) {
    match old.map(|key| keys.value(key).type_name()) {
        Some(old_type) => notify_overwrite(keys, name, old_type, "string"),
        None => keys.notify(EventClasses::NEW, "new", name),
    }
    keys.put(name, Content::String(value), at_ms);
}
