//! The hash that a command works on, and the changes that it can make.

use crate::command::key::delete;
use crate::command::members::names::distinct;
use crate::command::{Context, Error};
use crate::config::EventClasses;
use crate::keyspace::{Content, Effect, Key, Keyspace, Kind};
use crate::value::hash::{Hash, HashEffect};

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub name: &'a [u8],
    /// A hash, unless it is missing.
    key: Option<Key>,
}

impl<'a> Target<'a> {
    #[inline]
    pub fn to_change(keys: &mut Keyspace, name: &'a [u8]) -> Result<Self, Error> {
        let key = keys.find(name);
        Self::checked(keys, name, key)
    }

    #[inline]
    pub fn to_read(keys: &mut Keyspace, name: &'a [u8]) -> Result<Self, Error> {
        let key = keys.find_to_read(name);
        Self::checked(keys, name, key)
    }

    #[inline]
    fn checked(keys: &Keyspace, name: &'a [u8], key: Option<Key>) -> Result<Self, Error> {
        key.map(|key| keys.get::<Hash>(key)).transpose()?;
        Ok(Self { name, key })
    }

    /// Removes those of the fields whose time has passed, and perhaps the hash with them.
    #[inline]
    pub fn purged<'i, 'f: 'i>(
        mut self,
        keys: &mut Keyspace,
        fields: impl IntoIterator<Item = &'i &'f [u8]>,
    ) -> Self {
        if let (Some(key), Some(hash)) = (self.key, self.hash(keys))
            && hash.has_expired(keys.now_ms)
        {
            let fields = fields.into_iter().copied();
            let expired = distinct(fields.filter(|field| hash.is_expired(field, keys.now_ms)));
            self.key = keys.expire_fields(key, &expired);
        }
        self
    }

    #[inline]
    pub fn hash<'k>(self, keys: &'k Keyspace) -> Option<&'k Hash> {
        keys.get(self.key?).ok()
    }

    #[inline]
    pub fn len(self, keys: &Keyspace) -> usize {
        self.hash(keys).map_or(0, Hash::len)
    }

    #[inline]
    pub fn get<'k>(self, keys: &'k Keyspace, field: &[u8]) -> Option<&'k [u8]> {
        self.hash(keys)?.get(field, keys.now_ms)
    }

    /// `None` if the field is missing, and else its time of expiry if it has one.
    pub fn expiry(self, keys: &Keyspace, field: &[u8]) -> Option<Option<u64>> {
        self.get(keys, field)?;
        Some(self.hash(keys)?.expires_at_ms(field))
    }

    /// Makes the hash if need be. `pairs` holds fields and values in turn.
    #[inline]
    pub fn set(
        &mut self,
        Context { keys, config, .. }: &mut Context,
        pairs: &[&[u8]],
        keeps_expiry: bool,
        event: &str,
    ) {
        let key = *self
            .key
            .get_or_insert_with(|| keys.create(self.name, Content::Empty(Kind::Hash)));
        let limits = Hash::limits(config);
        keys.apply(
            key,
            &Effect::Hash(HashEffect::Set {
                pairs,
                keeps_expiry,
                limits,
            }),
        );
        keys.notify_fields(
            EventClasses::HASH,
            event,
            self.name,
            pairs.iter().copied().step_by(2),
        );
    }

    /// Removes those of the fields that exist, and the hash if that was all. Returns how many.
    pub fn remove(self, keys: &mut Keyspace, fields: &[&[u8]]) -> usize {
        let fields = &distinct(
            fields
                .iter()
                .copied()
                .filter(|field| self.get(keys, field).is_some()),
        );
        if let Some(key) = self.key.filter(|_| !fields.is_empty()) {
            keys.notify_fields(
                EventClasses::HASH,
                "hdel",
                self.name,
                fields.iter().copied(),
            );
            if fields.len() == self.len(keys) {
                delete(keys, key, self.name);
            } else {
                keys.apply(key, &Effect::Hash(HashEffect::Remove { fields }));
            }
        }
        fields.len()
    }

    /// Sets or clears the time of fields that exist. If that time has come, they are removed.
    pub fn expire_at(self, keys: &mut Keyspace, fields: &[&[u8]], at_ms: Option<u64>) {
        if at_ms.is_some_and(|at_ms| at_ms <= keys.now_ms) {
            self.remove(keys, fields);
        } else if let Some(key) = self.key.filter(|_| !fields.is_empty()) {
            keys.apply(key, &Effect::Hash(HashEffect::ExpireAt { fields, at_ms }));
            let event = if at_ms.is_some() {
                "hexpire"
            } else {
                "hpersist"
            };
            keys.notify_fields(EventClasses::HASH, event, self.name, fields.iter().copied());
        }
    }
}
