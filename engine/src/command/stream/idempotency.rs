//! `XADD`'s options `IDMP` and `IDMPAUTO`, `XCFGSET` and `XIDMPRECORD`.

use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::target::Target;
use super::{error, ids};
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::keyspace::Keyspace;
use crate::value::stream::{IdempotencyLimits, StreamEffect, StreamId};

/// How `XADD` is told to recognise a message that it has seen.
#[derive(Clone, Copy)]
pub struct Tag<'a> {
    producer: &'a [u8],
    /// Without a name, a message is known by its content.
    name: Option<&'a [u8]>,
}

impl<'a> Tag<'a> {
    /// Takes the option that `args` start with, if it is one of these, and returns what follows.
    pub fn parse_one<'r>(
        slot: &mut Option<Self>,
        args: &'r [&'a [u8]],
    ) -> Result<Option<&'r [&'a [u8]]>, Error> {
        let (producer, name, rest) = match args {
            [word, producer, name, rest @ ..] if is(word, "IDMP") => (*producer, Some(*name), rest),
            [word, producer, rest @ ..] if is(word, "IDMPAUTO") => (*producer, None, rest),
            _ => return Ok(None),
        };
        match (slot.replace(Self { producer, name }), producer, name) {
            (Some(_), ..) => Err(error::IDMP_TWICE),
            (_, b"", Some(_)) => Err(error::IDMP_EMPTY_PRODUCER),
            (_, b"", None) => Err(error::IDMPAUTO_EMPTY_PRODUCER),
            (_, _, Some(b"")) => Err(error::IDMP_EMPTY_MESSAGE),
            _ => Ok(Some(rest)),
        }
    }

    pub fn message(self, fields: &[&[u8]]) -> Message<'a> {
        let name = match self.name {
            Some(name) => SmallVec::from_slice(name),
            None => SmallVec::from_slice(&fingerprint(fields).to_le_bytes()),
        };
        Message {
            producer: self.producer,
            name,
        }
    }
}

/// The same whatever the order of the fields. Records outlive a restart, so this must never change.
fn fingerprint(fields: &[&[u8]]) -> u128 {
    let pairs = fields.chunks_exact(2);
    let hashes = pairs.map(|pair| xxh3_128_with_seed(pair[1], xxh3_64(pair[0])));
    hashes.fold(0, u128::wrapping_add)
}

pub struct Message<'a> {
    producer: &'a [u8],
    name: SmallVec<[u8; 64]>,
}

impl Message<'_> {
    /// The entry that this message became before.
    pub fn find(&self, keys: &Keyspace, target: Target) -> Option<StreamId> {
        target
            .stream(keys)
            .idempotency()
            .find(self.producer, &self.name, keys.now_ms)
    }

    pub fn remember(&self, keys: &mut Keyspace, target: Target, id: StreamId) {
        let (producer, message, at_ms) = (self.producer, &self.name[..], keys.now_ms);
        target.apply(
            keys,
            StreamEffect::Remember {
                producer,
                message,
                id,
                at_ms,
            },
        );
    }
}

pub fn xcfgset(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let keys = &mut context.keys;
    let target = Target::find(keys, args[1])?.ok_or(Error::NO_SUCH_KEY)?;
    let (mut duration_s, mut max_messages) = (None, None);
    for option in args[2..].chunks(2) {
        let (slot, value, max, twice, out_of_range) = match *option {
            [word, value] if is(word, "IDMP-DURATION") => (
                &mut duration_s,
                value,
                86_400,
                error::DURATION_TWICE,
                error::DURATION_RANGE,
            ),
            [word, value] if is(word, "IDMP-MAXSIZE") => (
                &mut max_messages,
                value,
                10_000,
                error::MAXSIZE_TWICE,
                error::MAXSIZE_RANGE,
            ),
            _ => return Err(Error::SYNTAX),
        };
        if slot.is_some() {
            return Err(twice);
        }
        let value = Some(integer(value)?).filter(|value| (1..=max).contains(value));
        *slot = Some(value.ok_or(out_of_range)? as u32);
    }
    if args.len() == 2 {
        return Err(error::NO_PARAMETER);
    }

    let before = target.stream(keys).idempotency().limits();
    let limits = IdempotencyLimits {
        duration_s: duration_s.unwrap_or(before.duration_s),
        max_messages: max_messages.unwrap_or(before.max_messages),
    };
    if limits != before {
        target.apply(keys, StreamEffect::LimitIdempotency(limits));
    }
    context.reply.ok();
    Ok(())
}

pub fn xidmprecord(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let message = Message {
        producer: args[2],
        name: SmallVec::from_slice(args[3]),
    };
    let id = ids::id(args[4])?;
    if message.producer.is_empty() {
        return Err(error::EMPTY_PRODUCER);
    }
    if message.name.is_empty() {
        return Err(error::EMPTY_MESSAGE);
    }

    let keys = &mut context.keys;
    let target = Target::find(keys, args[1])?.ok_or(Error::NO_SUCH_KEY)?;
    if !target.stream(keys).entries().contains(id) {
        return Err(error::NO_SUCH_ENTRY);
    }
    match message.find(keys, target) {
        None => message.remember(keys, target, id),
        Some(known) if known == id => {}
        Some(_) => return Err(error::MESSAGE_TAKEN),
    }
    context.reply.ok();
    Ok(())
}
