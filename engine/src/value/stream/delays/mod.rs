//! A stream's delayed entries, which wait to be appended.
//!
//! They lie in a copy-on-write tree in the order in which they are due. A second tree finds those
//! that a client has named. A name that the server makes up spells out the entry's place in the
//! first, so it needs no index.

mod stored;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

use super::StreamId;
use crate::disk::wire::{Input, put_bytes, put_number};
use crate::lazy_free::LazyFree;
use crate::value::codec::{Field, Items, read_items, write_items};
use crate::value::members::{Body, Entry, Run, Seek, Tree, hash};

/// The Unix millisecond at which an entry is due, and a serial number that its stream gives once.
pub type DelayId = StreamId;

const SOUND: &str = "a delayed entry was checked when it came in";

/// One delayed entry.
#[derive(Clone, Copy)]
pub struct Delayed<'a> {
    pub id: DelayId,
    /// Empty if the name is made up.
    given_name: &'a [u8],
    packed_fields: &'a [u8],
}

impl<'a> Delayed<'a> {
    /// Reads an entry of [`Delays::run_from`].
    #[inline]
    pub fn of(entry: Entry<'a>) -> Self {
        Self::read(entry).expect(SOUND)
    }

    pub fn name(self) -> Name {
        match self.given_name {
            [] => made_up_name(self.id),
            name => Name::from_slice(name),
        }
    }

    /// Names and values in turn.
    #[inline]
    pub fn fields<'b>(self, items: &'b mut Items<'a>) -> &'b [&'a [u8]] {
        read_items(&mut Input(self.packed_fields), items).expect(SOUND)
    }

    pub fn fields_bytes(self) -> usize {
        self.packed_fields.len()
    }
}

pub type Name = SmallVec<[u8; 48]>;

/// It differs from the text of an entry's ID, so that nobody takes it for that.
#[inline]
pub fn made_up_name(id: DelayId) -> Name {
    let mut digits = itoa::Buffer::new();
    let mut name = Name::from_slice(digits.format(id.ms).as_bytes());
    name.push(b':');
    name.extend_from_slice(digits.format(id.seq).as_bytes());
    name
}

/// The reverse of [`made_up_name`].
pub fn parse_made_up_name(name: &[u8]) -> Option<DelayId> {
    let (ms, seq) = name.split_at(memchr::memchr(b':', name)?);
    let number = |digits| str::from_utf8(digits).ok()?.parse().ok();
    let id = DelayId::new(number(ms)?, number(&seq[1..])?);
    (*made_up_name(id) == *name).then_some(id)
}

#[derive(Clone, Default)]
pub struct Delays {
    /// `stored.rs` describes its entries.
    by_due: Tree,
    /// An entry's tail is the ID of the delayed entry that has its name.
    by_name: Tree,
    next_serial: u64,
}

impl Delays {
    #[inline]
    pub fn len(&self) -> usize {
        self.by_due.len()
    }

    #[inline]
    pub fn first_due_ms(&self) -> Option<u64> {
        self.by_due.first_order()
    }

    /// All of them, in the order in which they are due. [`Delayed::of`] reads each.
    #[inline]
    pub fn run(&self) -> Run<'_> {
        Run::new(Body::Tree(&self.by_due))
    }

    pub fn run_from(&self, first: DelayId) -> Run<'_> {
        let rank = self.by_due.rank((first.ms, &first.seq.to_be_bytes()));
        self.run().slice(rank..self.len())
    }

    /// By a name that was given or made up.
    pub fn find(&self, name: &[u8]) -> Option<DelayId> {
        if let Some(entry) = self.by_name.get((hash(name), name)) {
            return Some(Field::read(&mut Input(entry.tail)).expect(SOUND));
        }
        let id = parse_made_up_name(name)?;
        let entry = self.by_due.get((id.ms, &id.seq.to_be_bytes()))?;
        Delayed::of(entry).given_name.is_empty().then_some(id)
    }

    /// The ID for a new entry. `None` if the serial numbers are used up.
    #[inline]
    pub fn next_id(&self, due_ms: u64, is_named: bool) -> Option<DelayId> {
        let is_free = |id: &DelayId| {
            is_named || self.by_name.len() == 0 || !self.is_given(&made_up_name(*id))
        };
        let mut ids = (self.next_serial..u64::MAX).map(|serial| DelayId::new(due_ms, serial));
        ids.find(is_free)
    }

    /// What [`Self::add`] takes for granted.
    pub(super) fn admits(&self, id: DelayId, name: Option<&[u8]>) -> bool {
        (self.next_serial..u64::MAX).contains(&id.seq) && name.is_none_or(|it| !self.is_given(it))
    }

    fn is_given(&self, name: &[u8]) -> bool {
        self.by_name.get((hash(name), name)).is_some()
    }

    pub(super) fn add(&mut self, id: DelayId, name: Option<&[u8]>, fields: &[&[u8]]) {
        let texts = fields.iter().copied().chain(name);
        let mut tail = Vec::with_capacity(32 + texts.map(|it| it.len() + 5).sum::<usize>());
        if let Some(name) = name {
            index(&mut self.by_name, name, id, &mut tail);
        }
        put_number(&mut tail, id.ms);
        put_bytes(&mut tail, name.unwrap_or_default());
        write_items(&mut tail, fields);
        let entry = Entry {
            name: &id.seq.to_be_bytes(),
            tail: &tail,
        };
        self.by_due.put(id.ms, entry, |_| {});
        self.next_serial = id.seq + 1;
    }

    /// An entry may be missing, if a repair has given it up.
    pub(super) fn remove(&mut self, ids: &[DelayId]) {
        // Those that were appended are the first, and need no search.
        let mut forget_name = |delayed: Delayed| {
            if let name @ [_, ..] = delayed.given_name {
                self.by_name.remove(Seek::Key(hash(name), name), |_| {});
            }
        };
        let all = Run::new(Body::Tree(&self.by_due));
        let pairs = all.iter().map(Delayed::of).zip(ids);
        let first = pairs.take_while(|(it, id)| it.id == **id);
        let first_len = first.inspect(|(it, _)| forget_name(*it)).count();
        self.by_due.remove_first(first_len);
        for id in &ids[first_len..] {
            let seek = Seek::Key(id.ms, &id.seq.to_be_bytes());
            (self.by_due).remove(seek, |entry| forget_name(Delayed::of(entry)));
        }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.by_due.heap_bytes() + self.by_name.heap_bytes()
    }

    pub(super) fn discard(self, lazy_free: &mut LazyFree) {
        self.by_due.discard(lazy_free);
        self.by_name.discard(lazy_free);
    }
}

/// `scratch` is empty before and after.
fn index(by_name: &mut Tree, name: &[u8], id: DelayId, scratch: &mut Vec<u8>) {
    id.put(scratch);
    let tail = &scratch[..];
    by_name.put(hash(name), Entry { name, tail }, |_| {});
    scratch.clear();
}
