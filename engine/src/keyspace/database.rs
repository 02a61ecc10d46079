//! One shard's part of one numbered database.
//!
//! A key keeps its position for as long as it exists. That makes a position a cheap handle, and a
//! cursor for `SCAN` that no insertion or removal disturbs.

use std::collections::BTreeSet;

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::Value;
use crate::config::Config;
use crate::lazy_free::{Garbage, LazyFree};

/// Records sit in pages, so that growth never copies them all.
const PAGE_LEN: usize = 1024;

/// The number that `SELECT` takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Db(u8);

impl Db {
    pub fn new(number: i64) -> Option<Self> {
        (0..Config::DATABASES as i64)
            .contains(&number)
            .then_some(Self(number as u8))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Config::DATABASES as u8).map(Self)
    }

    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

#[derive(Clone)]
pub struct Record {
    pub name: SmallVec<[u8; 16]>,
    pub value: Value,
    expires_at_ms: Option<u64>,
}

impl Record {
    pub fn expires_at_ms(&self) -> Option<u64> {
        self.expires_at_ms
    }

    pub fn is_expired(&self, now_ms: u64) -> bool {
        self.expires_at_ms.is_some_and(|at_ms| at_ms < now_ms)
    }
}

/// The hash is kept so that growing the table reads no record.
#[derive(Clone, Copy)]
struct Link {
    hash: u32,
    position: u32,
}

/// The table takes its bucket from the low bits and its tag from the high ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[derive(Default)]
pub struct Database {
    hasher: ahash::RandomState,
    links: HashTable<Link>,
    pages: Vec<Vec<Option<Record>>>,
    vacant: Vec<u32>,
    expiries: BTreeSet<(u64, u32)>,
    expiry_sum_ms: u128,
}

impl Database {
    pub fn len(&self) -> usize {
        self.links.len()
    }

    pub fn expiring_len(&self) -> usize {
        self.expiries.len()
    }

    /// The sum of all times of expiry, from which the average time to live follows.
    pub fn expiry_sum_ms(&self) -> u128 {
        self.expiry_sum_ms
    }

    #[inline(never)]
    pub fn find(&self, name: &[u8]) -> Option<u32> {
        let hash = self.hasher.hash_one(name) as u32;
        let is_it = |link: &Link| link.hash == hash && *self.record(link.position).name == *name;
        self.links
            .find(spread(hash), is_it)
            .map(|link| link.position)
    }

    #[inline]
    pub fn record(&self, position: u32) -> &Record {
        let position = position as usize;
        self.pages[position / PAGE_LEN][position % PAGE_LEN]
            .as_ref()
            .expect("the key exists")
    }

    #[inline]
    pub(super) fn record_mut(&mut self, position: u32) -> &mut Record {
        self.place(position).as_mut().expect("the key exists")
    }

    #[inline]
    fn place(&mut self, position: u32) -> &mut Option<Record> {
        let position = position as usize;
        &mut self.pages[position / PAGE_LEN][position % PAGE_LEN]
    }

    /// One more than the highest position that was ever used.
    pub fn end(&self) -> u32 {
        self.pages
            .last()
            .map_or(0, |last| (self.pages.len() - 1) * PAGE_LEN + last.len()) as u32
    }

    /// The record at a position below [`Self::end`], unless that is vacant.
    pub fn at(&self, position: u32) -> Option<&Record> {
        let position = position as usize;
        self.pages[position / PAGE_LEN][position % PAGE_LEN].as_ref()
    }

    /// Adds a key that does not exist yet.
    pub(super) fn insert(&mut self, name: &[u8], value: Value) -> u32 {
        let position = self.vacant.pop().unwrap_or_else(|| self.grow());
        *self.place(position) = Some(Record {
            name: SmallVec::from_slice(name),
            value,
            expires_at_ms: None,
        });
        let hash = self.hasher.hash_one(name) as u32;
        self.links
            .insert_unique(spread(hash), Link { hash, position }, |link| {
                spread(link.hash)
            });
        position
    }

    fn grow(&mut self) -> u32 {
        let position = self.end();
        assert!(position < u32::MAX, "a shard holds at most 2^32 keys");
        match self.pages.last_mut() {
            Some(page) if page.len() < PAGE_LEN => page.push(None),
            _ => self.pages.push(vec![None]),
        }
        position
    }

    pub(super) fn remove(&mut self, position: u32) -> Record {
        self.set_expiry(position, None);
        let record = self.place(position).take().expect("the key exists");
        let hash = self.hasher.hash_one(&record.name[..]) as u32;
        if let Ok(link) = self
            .links
            .find_entry(spread(hash), |link| link.position == position)
        {
            link.remove();
        }
        self.vacant.push(position);
        record
    }

    pub(super) fn set_expiry(&mut self, position: u32, at_ms: Option<u64>) {
        if let Some(old_ms) = std::mem::replace(&mut self.record_mut(position).expires_at_ms, at_ms)
        {
            self.expiries.remove(&(old_ms, position));
            self.expiry_sum_ms -= u128::from(old_ms);
        }
        if let Some(at_ms) = at_ms {
            self.expiries.insert((at_ms, position));
            self.expiry_sum_ms += u128::from(at_ms);
        }
    }

    /// The time and position of the key that expires first.
    pub fn next_expiry(&self) -> Option<(u64, u32)> {
        self.expiries.first().copied()
    }

    pub fn discard(self, lazy_free: &mut LazyFree) {
        if self.end() > 0 {
            lazy_free.defer(Flushed {
                database: self,
                values: LazyFree::default(),
            });
        }
    }
}

struct Flushed {
    database: Database,
    values: LazyFree,
}

impl Garbage for Flushed {
    fn free_some(&mut self) -> bool {
        if !self.values.free_some() {
            return false;
        }
        for record in self.database.pages.pop().into_iter().flatten().flatten() {
            if record.expires_at_ms.is_some() {
                self.database.expiries.pop_last();
            }
            record.value.discard(&mut self.values);
        }
        self.database.pages.is_empty() && self.values.is_empty()
    }
}
