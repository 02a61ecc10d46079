//! Hashes: names whose tail is a value.
//!
//! The fields that expire are also in a sorted set, with the time as their score. A hash that has
//! none pays nothing for that. A field whose time has passed stays until an effect removes it.

mod codec;

use super::Type;
use super::members::{Encoding, Entry, Extra, LeafPool, Limits, Map, Run};
use super::sorted_set::{SortedSet, score};
use crate::config::Config;
use crate::lazy_free::LazyFree;

/// The latest time at which a field may expire, as in Redis.
pub const LAST_EXPIRY_MS: u64 = (1 << 46) - 1;

const EXPIRY_LIMITS: Limits = Limits {
    entries: 64,
    item_bytes: 256,
};

#[derive(Clone, Copy, Debug)]
pub enum HashEffect<'a> {
    /// `pairs` holds fields and values in turn.
    Set {
        pairs: &'a [&'a [u8]],
        keeps_expiry: bool,
        limits: Limits,
    },
    Remove {
        fields: &'a [&'a [u8]],
    },
    /// Sets or clears the time of expiry of fields that exist.
    ExpireAt {
        fields: &'a [&'a [u8]],
        at_ms: Option<u64>,
    },
}

impl Extra for SortedSet {
    fn heap_bytes(&self) -> usize {
        self.memory_bytes()
    }

    fn discard(self, lazy_free: &mut LazyFree) {
        Type::discard(self, lazy_free);
    }

    fn share_leaves(&mut self, pool: &mut LeafPool) {
        SortedSet::share_leaves(self, pool);
    }
}

#[derive(Clone, Default)]
pub struct Hash(Map<SortedSet>);

impl Hash {
    pub fn share_leaves(&mut self, pool: &mut LeafPool) {
        self.0.share_leaves(pool);
    }

    pub fn limits(config: &Config) -> Limits {
        Limits {
            entries: config.hash_max_listpack_entries,
            item_bytes: config.hash_max_listpack_value,
        }
    }

    /// With the fields that have expired.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The value of a field that has not expired.
    #[inline]
    pub fn get(&self, field: &[u8], now_ms: u64) -> Option<&[u8]> {
        self.0
            .get(field)
            .filter(|_| !self.is_expired(field, now_ms))
    }

    /// The fields that expire, with the time as their score. `None` if there is none.
    #[inline]
    pub fn expiries(&self) -> Option<&SortedSet> {
        self.0.extra().filter(|expiries| expiries.len() > 0)
    }

    #[inline]
    pub fn expires_at_ms(&self, field: &[u8]) -> Option<u64> {
        Some(self.expiries()?.score(field)? as u64)
    }

    #[inline]
    pub fn is_expired(&self, field: &[u8], now_ms: u64) -> bool {
        self.has_expired(now_ms)
            && self
                .expires_at_ms(field)
                .is_some_and(|at_ms| at_ms < now_ms)
    }

    /// Whether any field has.
    #[inline]
    pub fn has_expired(&self, now_ms: u64) -> bool {
        self.first_expiry_ms().is_some_and(|at_ms| at_ms < now_ms)
    }

    #[inline]
    fn first_expiry_ms(&self) -> Option<u64> {
        Some(score(self.expiries()?.run().get(0)?.tail) as u64)
    }

    pub fn expired_len(&self, now_ms: u64) -> usize {
        self.expiries()
            .map_or(0, |it| it.count_scores_below(now_ms as f64, false))
    }

    /// The fields that have expired, the earliest first.
    pub fn expired(&self, now_ms: u64) -> impl Iterator<Item = &[u8]> {
        let all = self.expiries().into_iter().flat_map(SortedSet::members);
        all.map_while(move |(field, at_ms)| (at_ms < now_ms as f64).then_some(field))
    }

    /// Every field with its value and its time of expiry, even if that has passed.
    pub fn fields(&self) -> impl Iterator<Item = (&[u8], &[u8], Option<u64>)> {
        self.run()
            .iter()
            .map(|entry| (entry.name, entry.tail, self.expires_at_ms(entry.name)))
    }

    /// With the fields that have expired.
    pub fn run(&self) -> Run<'_> {
        self.0.run()
    }

    /// With the fields that have expired.
    pub fn scan(&self, cursor: u64, count: usize) -> (Run<'_>, u64) {
        self.0.scan(cursor, count)
    }

    /// For `OBJECT ENCODING`.
    pub fn encoding(&self) -> &'static str {
        match (self.0.encoding(), self.0.extra()) {
            (Encoding::Large, _) => "hashtable",
            (_, Some(_)) => "listpackex",
            (_, None) => "listpack",
        }
    }

    /// Sets a field, and leaves its time of expiry alone. A key's hash changes only by an effect.
    #[inline]
    pub fn insert(&mut self, field: &[u8], value: &[u8], limits: Limits) {
        self.0.put(Entry {
            name: field,
            tail: value,
        });
        if self.len() > limits.entries || field.len().max(value.len()) > limits.item_bytes {
            self.0.outgrow();
        }
    }

    /// The field must exist.
    #[inline]
    pub fn set_expiry(&mut self, field: &[u8], at_ms: Option<u64>) {
        match at_ms {
            Some(at_ms) => self
                .0
                .extra_mut()
                .insert((field, at_ms as f64), EXPIRY_LIMITS),
            None if self.expires_at_ms(field).is_some() => self.0.extra_mut().remove(field),
            None => {}
        }
    }

    pub fn remove(&mut self, field: &[u8]) {
        self.0.remove(field, |_, _| {});
        self.set_expiry(field, None);
    }

    #[inline]
    fn change(&mut self, effect: &HashEffect) {
        match *effect {
            HashEffect::Set {
                pairs,
                keeps_expiry,
                limits,
            } => {
                for &[field, value] in pairs.as_chunks().0 {
                    self.insert(field, value, limits);
                    if !keeps_expiry {
                        self.set_expiry(field, None);
                    }
                }
            }
            HashEffect::Remove { fields } => fields.iter().for_each(|field| self.remove(field)),
            HashEffect::ExpireAt { fields, at_ms } => fields
                .iter()
                .for_each(|field| self.set_expiry(field, at_ms)),
        }
    }
}
