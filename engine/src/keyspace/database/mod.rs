//! One shard's part of one numbered database.
//!
//! A key keeps its position for as long as it exists. That makes a position a cheap handle, and a
//! cursor for `SCAN` that no insertion or removal disturbs. Records sit in pages, so that growth
//! never copies them all.

mod index;
mod page;
mod record;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hasher};

pub use record::Record;

use super::Value;
use crate::base::short;
use crate::lazy_free::{Garbage, LazyFree};
use index::Index;
use page::{PAGE_LEN, Page};

/// The number of a page, and a slot in it.
#[inline]
fn locate(position: u32) -> (usize, usize) {
    (position as usize / PAGE_LEN, position as usize % PAGE_LEN)
}

fn position_of(page: usize, slot: usize) -> u32 {
    (page * PAGE_LEN + slot) as u32
}

#[inline(always)]
fn hash(state: &ahash::RandomState, name: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    match short::cover(name) {
        Some([front, back]) => {
            hasher.write_usize(name.len());
            hasher.write_u128(u128::from(front) << 64 | u128::from(back));
        }
        // This takes the length in by itself.
        None => hasher.write(name),
    }
    hasher.finish()
}

#[derive(Default)]
pub struct Database {
    hasher: ahash::RandomState,
    index: Index,
    pages: Vec<Page>,
    /// The numbers of the pages that are not full.
    open_pages: Vec<u32>,
    len: usize,
    end: u32,
    /// The time and position of the key that expires first on each page.
    next_expiries: BTreeSet<(u64, u32)>,
    /// For each hash with fields that expire, the earliest time and its position.
    field_expiries: BTreeSet<(u64, u32)>,
    expiring_len: usize,
    expiry_sum_ms: u128,
}

impl Database {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn expiring_len(&self) -> usize {
        self.expiring_len
    }

    /// How many hashes have fields that expire.
    pub fn expiring_hash_len(&self) -> usize {
        self.field_expiries.len()
    }

    /// The sum of all times of expiry, from which the average time to live follows.
    pub fn expiry_sum_ms(&self) -> u128 {
        self.expiry_sum_ms
    }

    #[inline(never)]
    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.index.find(
            hash(&self.hasher, name),
            #[inline(always)]
            |position| short::same(&self.record(position).name, name),
        )
    }

    #[inline(always)]
    pub fn record(&self, position: u32) -> &Record {
        self.at(position).expect("the key exists")
    }

    #[inline(always)]
    pub(super) fn record_mut(&mut self, position: u32) -> &mut Record {
        let (page, slot) = locate(position);
        self.pages[page].get_mut(slot).expect("the key exists")
    }

    #[inline]
    pub fn expires_at_ms(&self, position: u32) -> Option<u64> {
        let (page, slot) = locate(position);
        self.pages[page].expires_at_ms(slot)
    }

    #[inline(always)]
    pub fn is_expired(&self, position: u32, now_ms: u64) -> bool {
        (self.expires_at_ms(position)).is_some_and(|at_ms| at_ms < now_ms)
    }

    /// One more than the highest position that was ever used.
    pub fn end(&self) -> u32 {
        self.end
    }

    /// The record at a position below [`Self::end`], unless that is vacant.
    #[inline(always)]
    pub fn at(&self, position: u32) -> Option<&Record> {
        let (page, slot) = locate(position);
        self.pages[page].get(slot)
    }

    /// The positions of the keys in ascending order, without the first `skipped`.
    pub fn positions(&self, mut skipped: usize) -> impl Iterator<Item = u32> {
        self.pages
            .iter()
            .enumerate()
            .flat_map(move |(number, page)| {
                let skipped_here = skipped.min(page.len());
                skipped -= skipped_here;
                let slots = page.taken_slots().skip(skipped_here);
                let slots = slots.take(page.len() - skipped_here);
                slots.map(move |slot| position_of(number, slot))
            })
    }

    /// Adds a key that does not exist yet.
    pub(super) fn insert(&mut self, name: &[u8], value: Value) -> u32 {
        if self.open_pages.is_empty() {
            let is_allowed = self.pages.len() < u32::MAX as usize / PAGE_LEN;
            assert!(is_allowed, "a shard holds at most 2^32 keys");
            self.open_pages.push(self.pages.len() as u32);
            self.pages.push(Page::default());
        }
        let number = *self.open_pages.last().expect("a page is open") as usize;
        let (page, field_expiry_ms) = (&mut self.pages[number], value.next_expiry_ms());
        let record = Record {
            name: name.into(),
            used_s: 0,
            value,
        };
        let position = position_of(number, page.insert(record));
        if page.len() == PAGE_LEN {
            self.open_pages.pop();
        }
        (self.len, self.end) = (self.len + 1, self.end.max(position + 1));
        let hash_at = |position| {
            let (page, slot) = locate(position);
            let record = self.pages[page].get(slot).expect("the key exists");
            hash(&self.hasher, &record.name)
        };
        (self.index).insert(hash(&self.hasher, name), position, hash_at);
        self.move_field_expiry(position, None, field_expiry_ms);
        position
    }

    /// Returns the value that the key had.
    pub(super) fn replace(&mut self, position: u32, value: Value) -> Value {
        let new_ms = value.next_expiry_ms();
        let old = std::mem::replace(&mut self.record_mut(position).value, value);
        self.move_field_expiry(position, old.next_expiry_ms(), new_ms);
        old
    }

    /// Follows a change to [`Value::next_expiry_ms`].
    #[inline]
    pub(super) fn move_field_expiry(
        &mut self,
        position: u32,
        old_ms: Option<u64>,
        new_ms: Option<u64>,
    ) {
        if old_ms != new_ms {
            self.field_expiries
                .extend(new_ms.map(|at_ms| (at_ms, position)));
            if let Some(old_ms) = old_ms {
                self.field_expiries.remove(&(old_ms, position));
            }
        }
    }

    /// Puts a key back at the position that it was removed from, which must be vacant.
    pub(super) fn reinsert(&mut self, position: u32, record: Record, expires_at_ms: Option<u64>) {
        let (page, slot) = locate(position);
        let open = self.open_pages.iter().rposition(|&it| it as usize == page);
        let last = self.open_pages.len() - 1;
        self.open_pages.swap(open.expect("the page has room"), last);
        self.pages[page].fill_next(slot);
        assert_eq!(self.insert(&record.name, record.value), position);
        self.record_mut(position).used_s = record.used_s;
        self.set_expiry(position, expires_at_ms);
    }

    pub(super) fn remove(&mut self, position: u32) -> Record {
        self.set_expiry(position, None);
        let (page, slot) = locate(position);
        if self.pages[page].len() == PAGE_LEN {
            self.open_pages.push(page as u32);
        }
        let record = self.pages[page].remove(slot);
        (self.index).remove(hash(&self.hasher, &record.name), position);
        self.move_field_expiry(position, record.value.next_expiry_ms(), None);
        self.len -= 1;
        record
    }

    #[inline]
    pub(super) fn set_expiry(&mut self, position: u32, at_ms: Option<u64>) {
        if self.expires_at_ms(position) != at_ms {
            self.change_expiry(position, at_ms);
        }
    }

    fn change_expiry(&mut self, position: u32, at_ms: Option<u64>) {
        let (number, slot) = locate(position);
        let page = &mut self.pages[number];
        let next_on = |page: &Page| {
            let (at_ms, slot) = page.next_expiry()?;
            Some((at_ms, position_of(number, slot.into())))
        };
        let old_next = next_on(page);
        if let Some(old_ms) = page.expires_at_ms(slot) {
            self.expiring_len -= 1;
            self.expiry_sum_ms -= u128::from(old_ms);
        }
        page.set_expiry(slot, at_ms);
        if let Some(new_ms) = page.expires_at_ms(slot) {
            self.expiring_len += 1;
            self.expiry_sum_ms += u128::from(new_ms);
        }
        if next_on(page) != old_next {
            self.next_expiries.extend(next_on(page));
            if let Some(old_next) = old_next {
                self.next_expiries.remove(&old_next);
            }
        }
    }

    /// The time and position of the key that expires first, or whose field does.
    pub fn next_expiry(&self) -> Option<(u64, u32)> {
        let firsts = [&self.next_expiries, &self.field_expiries].map(BTreeSet::first);
        firsts.into_iter().flatten().min().copied()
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
        let Self { database, values } = self;
        let records = database
            .pages
            .pop()
            .into_iter()
            .flat_map(Page::into_records);
        for record in records {
            database.field_expiries.pop_last();
            record.value.discard(values);
        }
        database.next_expiries.pop_last();
        database.index.free_some() && database.pages.is_empty() && values.is_empty()
    }
}
