//! A stream or a group that a command has looked up.

use super::error;
use super::policy::retain_by_default;
use crate::command::Error;
use crate::config::{Config, EventClasses};
use crate::keyspace::{Content, Effect, Key, Keyspace, Kind};
use crate::value::stream::entries::BlockLimits;
use crate::value::stream::{
    ConsumerId, Group, GroupEffect, IdempotencyLimits, Stream, StreamEffect, StreamId,
};

/// A key that is known to hold a stream.
#[derive(Clone, Copy)]
pub struct Target<'n> {
    key: Key,
    pub name: &'n [u8],
}

impl<'n> Target<'n> {
    #[inline(always)]
    pub fn find(keys: &mut Keyspace, name: &'n [u8]) -> Result<Option<Self>, Error> {
        let key = keys.find(name);
        Self::checked(keys, key, name)
    }

    /// Counts a hit or a miss as well.
    #[inline(always)]
    pub fn find_to_read(keys: &mut Keyspace, name: &'n [u8]) -> Result<Option<Self>, Error> {
        let key = keys.find_to_read(name);
        Self::checked(keys, key, name)
    }

    #[inline(always)]
    fn checked(keys: &Keyspace, key: Option<Key>, name: &'n [u8]) -> Result<Option<Self>, Error> {
        let Some(key) = key else { return Ok(None) };
        keys.stream(key)?;
        Ok(Some(Self { key, name }))
    }

    /// A new stream keeps the idempotency limits and the default retention that the server has at this moment.
    pub fn create(keys: &mut Keyspace, config: &Config, name: &'n [u8]) -> Self {
        let key = keys.create(name, Content::Empty(Kind::Stream));
        let target = Self { key, name };
        let limits = IdempotencyLimits {
            duration_s: config.stream_idmp_duration as u32,
            max_messages: config.stream_idmp_maxsize as u32,
        };
        if limits != IdempotencyLimits::default() {
            target.apply(keys, StreamEffect::LimitIdempotency(limits));
        }
        retain_by_default(keys, target);
        target
    }

    #[inline(always)]
    pub fn stream<'k>(self, keys: &'k Keyspace) -> &'k Stream {
        keys.stream(self.key).expect("the key holds a stream")
    }

    /// For its next entry.
    #[inline(always)]
    fn block_limits(self, keys: &Keyspace, config: &Config) -> BlockLimits {
        let limits = BlockLimits {
            max_entries: config.stream_node_max_entries,
            max_bytes: config.stream_node_max_bytes,
        };
        let entries = self.stream(keys).entries();
        match entries.has_cold_blocks() && config.memory_limit() > 0 {
            true => entries.widen(limits),
            false => limits,
        }
    }

    #[inline]
    pub fn apply(self, keys: &mut Keyspace, effect: StreamEffect) {
        keys.apply(self.key, &Effect::Stream(effect));
    }

    #[inline(always)]
    pub fn append(self, keys: &mut Keyspace, config: &Config, id: StreamId, fields: &[&[u8]]) {
        let limits = self.block_limits(keys, config);
        let effect = StreamEffect::Append { id, fields, limits };
        keys.apply_inline(self.key, &Effect::Stream(effect));
    }

    #[inline]
    pub fn notify(self, keys: &mut Keyspace, event: &str) {
        keys.notify(EventClasses::STREAM, event, self.name);
    }

    pub fn with_group(self, keys: &Keyspace, name: &'n [u8]) -> Option<GroupTarget<'n>> {
        self.stream(keys).group(name)?;
        Some(GroupTarget { key: self, name })
    }
}

/// A group that is known to exist.
#[derive(Clone, Copy)]
pub struct GroupTarget<'n> {
    pub key: Target<'n>,
    pub name: &'n [u8],
}

impl<'n> GroupTarget<'n> {
    pub fn find(keys: &mut Keyspace, key: &'n [u8], name: &'n [u8]) -> Result<Option<Self>, Error> {
        Ok(Target::find_to_read(keys, key)?.and_then(|key| key.with_group(keys, name)))
    }

    pub fn require(keys: &mut Keyspace, key: &'n [u8], name: &'n [u8]) -> Result<Self, Error> {
        Self::find(keys, key, name)?.ok_or_else(|| error::no_key_or_group(key, name))
    }

    pub fn get<'k>(self, keys: &'k Keyspace) -> (&'k Stream, &'k Group) {
        let stream = self.key.stream(keys);
        (stream, stream.group(self.name).expect("the group exists"))
    }

    pub fn group<'k>(self, keys: &'k Keyspace) -> &'k Group {
        self.get(keys).1
    }

    pub fn apply(self, keys: &mut Keyspace, change: GroupEffect) {
        self.key.apply(
            keys,
            StreamEffect::Group {
                group: self.name,
                change,
            },
        );
    }

    /// For `FORCE`, which would hand entries out ahead of their turn.
    pub fn check_forced(self, keys: &Keyspace, ids: &[StreamId]) -> Result<(), Error> {
        let (stream, group) = self.get(keys);
        let is_new =
            |id: &StreamId| group.pending.get(*id).is_none() && stream.entries().contains(*id);
        match group.order().is_some_and(|it| !it.is_lifted()) && ids.iter().any(is_new) {
            true => Err(error::ORDER_FORBIDS_FORCE),
            false => Ok(()),
        }
    }

    /// Creates the consumer if it is new, and marks it as seen now.
    pub fn see(self, keys: &mut Keyspace, consumer: &[u8]) -> ConsumerId {
        let at_ms = keys.now_ms;
        let consumers = &self.group(keys).consumers;
        let known = consumers.find(consumer);
        if known.is_none_or(|id| consumers.get(id).seen_ms != at_ms) {
            self.apply(keys, GroupEffect::SeeConsumer { consumer, at_ms });
        }
        known.unwrap_or_else(|| {
            self.key.notify(keys, "xgroup-createconsumer");
            self.group(keys)
                .consumers
                .find(consumer)
                .expect("it was just created")
        })
    }
}
