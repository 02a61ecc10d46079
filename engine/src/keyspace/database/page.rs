//! The records at a run of positions, and when they expire.

use super::Record;

pub const PAGE_LEN: usize = 1024;
/// The earliest time is kept for each group of so many slots, so that a change rereads only those.
const GROUP_LEN: usize = 32;
const NEVER: u64 = u64::MAX;

enum Slot {
    Taken(Record),
    /// With the next vacant slot.
    Vacant(Option<u16>),
}

const _: () = assert!(size_of::<Slot>() == size_of::<Record>());

#[derive(Default)]
pub struct Page {
    slots: Vec<Slot>,
    /// By slot, in whole groups, and only as far as some key has needed.
    expiries_ms: Vec<u64>,
    earliest_ms: Vec<u64>,
    /// The time and slot of the key that expires first.
    next_expiry: Option<(u64, u16)>,
    first_vacant: Option<u16>,
    len: u16,
}

impl Page {
    pub fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<&Record> {
        match self.slots.get(slot)? {
            Slot::Taken(record) => Some(record),
            Slot::Vacant(_) => None,
        }
    }

    #[inline]
    pub fn get_mut(&mut self, slot: usize) -> Option<&mut Record> {
        match self.slots.get_mut(slot)? {
            Slot::Taken(record) => Some(record),
            Slot::Vacant(_) => None,
        }
    }

    pub fn taken_slots(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|&slot| self.get(slot).is_some())
    }

    pub fn into_records(self) -> impl Iterator<Item = Record> {
        self.slots.into_iter().filter_map(|slot| match slot {
            Slot::Taken(record) => Some(record),
            Slot::Vacant(_) => None,
        })
    }

    /// The page must have room. Returns the slot.
    pub fn insert(&mut self, record: Record) -> usize {
        self.len += 1;
        let Some(slot) = self.first_vacant.map(usize::from) else {
            self.slots.push(Slot::Taken(record));
            return self.slots.len() - 1;
        };
        match std::mem::replace(&mut self.slots[slot], Slot::Taken(record)) {
            Slot::Vacant(next) => self.first_vacant = next,
            Slot::Taken(_) => panic!("a vacant slot holds a key"),
        }
        slot
    }

    /// Makes a vacant slot the one that the next key gets.
    pub fn fill_next(&mut self, slot: usize) {
        while self.slots.len() <= slot {
            let next = self.first_vacant.replace(self.slots.len() as u16);
            self.slots.push(Slot::Vacant(next));
        }
        let (Slot::Vacant(after), number) = (&self.slots[slot], Some(slot as u16)) else {
            panic!("the slot is vacant")
        };
        if self.first_vacant != number {
            let after = Slot::Vacant(*after);
            let is_before = |it: &&mut Slot| matches!(it, Slot::Vacant(next) if *next == number);
            *self.slots.iter_mut().find(is_before).expect("it is listed") = after;
            self.slots[slot] = Slot::Vacant(self.first_vacant.replace(slot as u16));
        }
    }

    /// The key must have no time of expiry. A page that was full gives its memory back when empty.
    pub fn remove(&mut self, slot: usize) -> Record {
        let vacant = Slot::Vacant(self.first_vacant.replace(slot as u16));
        let Slot::Taken(record) = std::mem::replace(&mut self.slots[slot], vacant) else {
            panic!("the key exists")
        };
        self.len -= 1;
        if self.len == 0 && self.slots.len() == PAGE_LEN {
            *self = Self::default();
        }
        record
    }

    #[inline]
    pub fn expires_at_ms(&self, slot: usize) -> Option<u64> {
        (self.expiries_ms.get(slot).copied()).filter(|&at_ms| at_ms != NEVER)
    }

    pub fn next_expiry(&self) -> Option<(u64, u16)> {
        self.next_expiry
    }

    pub fn set_expiry(&mut self, slot: usize, at_ms: Option<u64>) {
        let group = slot / GROUP_LEN;
        if group >= self.earliest_ms.len() {
            let groups = (group + 1).next_power_of_two();
            self.earliest_ms.resize(groups, NEVER);
            self.expiries_ms.resize(groups * GROUP_LEN, NEVER);
        }
        let new_ms = at_ms.map_or(NEVER, |at_ms| at_ms.min(NEVER - 1));
        let old_ms = std::mem::replace(&mut self.expiries_ms[slot], new_ms);
        if new_ms < self.earliest_ms[group] {
            self.earliest_ms[group] = new_ms;
        } else if old_ms == self.earliest_ms[group] {
            self.earliest_ms[group] = earliest(self.group(group)).0;
        }
        let new = (new_ms, slot as u16);
        match self.next_expiry {
            Some((_, first)) if usize::from(first) == slot => {
                let (at_ms, group) = earliest(&self.earliest_ms);
                let slot = group * GROUP_LEN + earliest(self.group(group)).1;
                self.next_expiry = (at_ms != NEVER).then_some((at_ms, slot as u16));
            }
            Some(first) => self.next_expiry = Some(first.min(new)),
            None => self.next_expiry = at_ms.map(|_| new),
        }
    }

    fn group(&self, group: usize) -> &[u64] {
        &self.expiries_ms[group * GROUP_LEN..][..GROUP_LEN]
    }
}

/// With its index.
fn earliest(times_ms: &[u64]) -> (u64, usize) {
    let first = times_ms.iter().copied().zip(0..).min_by_key(|it| it.0);
    first.expect("there is a time")
}
