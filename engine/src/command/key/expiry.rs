//! Times to live.

use super::{delete, errors};
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Effect, Key, Keyspace};

/// How a command spells a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeForm {
    Seconds,
    Milliseconds,
    UnixSeconds,
    UnixMilliseconds,
}

impl TimeForm {
    /// The form that an option such as `EX` announces.
    pub fn of_option(word: &[u8]) -> Option<Self> {
        match word {
            _ if is(word, "EX") => Some(Self::Seconds),
            _ if is(word, "PX") => Some(Self::Milliseconds),
            _ if is(word, "EXAT") => Some(Self::UnixSeconds),
            _ if is(word, "PXAT") => Some(Self::UnixMilliseconds),
            _ => None,
        }
    }

    /// The length of a unit, and the Unix time that zero stands for.
    pub fn scale_ms(self, now_ms: u64) -> (u64, u64) {
        match self {
            Self::Seconds => (1000, now_ms),
            Self::Milliseconds => (1, now_ms),
            Self::UnixSeconds => (1000, 0),
            Self::UnixMilliseconds => (1, 0),
        }
    }

    pub fn unix_ms(self, time: i64, now_ms: u64) -> Option<i64> {
        let (unit_ms, origin_ms) = self.scale_ms(now_ms);
        time.checked_mul(unit_ms as i64)?
            .checked_add_unsigned(origin_ms)
    }

    /// Reads a time that must be above zero, as Unix milliseconds. An error names `command`.
    pub fn parse_positive(self, arg: &[u8], now_ms: u64, command: &[u8]) -> Result<u64, Error> {
        let time = integer(arg)?;
        match self.unix_ms(time, now_ms) {
            Some(at_ms) if time > 0 => Ok(at_ms as u64),
            _ => Err(errors::invalid_expiry(command)),
        }
    }
}

/// Sets the time of expiry, or deletes the key if that time has come.
pub fn expire_at(keys: &mut Keyspace, key: Key, name: &[u8], at_ms: u64) {
    if at_ms <= keys.now_ms {
        delete(keys, key, name);
    } else {
        keys.apply(key, &Effect::ExpireAt(Some(at_ms)));
        keys.notify(EventClasses::GENERIC, "expire", name);
    }
}

/// Returns whether the key had a time of expiry.
pub fn clear_expiry(keys: &mut Keyspace, key: Key, name: &[u8]) -> bool {
    let had_one = keys.expires_at_ms(key).is_some();
    if had_one {
        keys.apply(key, &Effect::ExpireAt(None));
        keys.notify(EventClasses::GENERIC, "persist", name);
    }
    had_one
}

#[derive(Default)]
struct Conditions {
    if_none: bool,
    if_some: bool,
    if_later: bool,
    if_sooner: bool,
}

impl Conditions {
    fn parse(words: &[&[u8]]) -> Result<Self, Error> {
        let mut set = Self::default();
        for word in words {
            match word {
                _ if is(word, "NX") => set.if_none = true,
                _ if is(word, "XX") => set.if_some = true,
                _ if is(word, "GT") => set.if_later = true,
                _ if is(word, "LT") => set.if_sooner = true,
                _ => return Err(errors::unsupported_option(word)),
            }
        }
        if set.if_none && (set.if_some || set.if_later || set.if_sooner) {
            return Err(errors::NX_WITH_OTHERS);
        }
        if set.if_later && set.if_sooner {
            return Err(errors::GT_WITH_LT);
        }
        Ok(set)
    }

    fn allow(&self, old_ms: Option<u64>, new_ms: u64) -> bool {
        match old_ms {
            None => !self.if_some && !self.if_later,
            Some(old_ms) if self.if_later => new_ms > old_ms,
            Some(old_ms) if self.if_sooner => new_ms < old_ms,
            Some(_) => !self.if_none,
        }
    }
}

pub fn expire(context: &mut Context, args: &[&[u8]], form: TimeForm) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let conditions = Conditions::parse(&args[3..])?;
    let at_ms = form.unix_ms(integer(args[2])?, keys.now_ms);
    let at_ms = at_ms.ok_or_else(|| errors::invalid_expiry(args[0]))?.max(0) as u64;
    let key = keys.find(args[1]);
    let key = key.filter(|&key| conditions.allow(keys.expires_at_ms(key), at_ms));
    if let Some(key) = key {
        expire_at(keys, key, args[1], at_ms);
    }
    reply.integer(key.is_some().into());
    Ok(())
}

pub fn ttl(context: &mut Context, args: &[&[u8]], form: TimeForm) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let key = keys.find_to_inspect(args[1]);
    match key.map(|key| keys.expires_at_ms(key)) {
        None => reply.integer(-2),
        Some(None) => reply.integer(-1),
        Some(Some(at_ms)) => {
            let (unit_ms, origin_ms) = form.scale_ms(keys.now_ms);
            reply.unsigned((at_ms - origin_ms + unit_ms / 2) / unit_ms);
        }
    }
    Ok(())
}

pub fn persist(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let key = keys.find(args[1]);
    let is_changed = key.is_some_and(|key| clear_expiry(keys, key, args[1]));
    reply.integer(is_changed.into());
    Ok(())
}
