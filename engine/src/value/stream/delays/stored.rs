//! The stored form of delayed entries.
//!
//! They are [members](crate::value::members::codec) whose order is the time at which they are due.
//! A member's name is the serial number in 8 bytes, highest first. Its tail is the time, the given
//! name as bytes (none for a made-up one), and the names and values of the fields as items. The
//! tree by name is not stored, so a checkpoint writes only the leaves in which entries came or went.

use super::{DelayId, Delayed, Delays, index};
use crate::disk::bulk::Source;
use crate::disk::wire::{Input, Malformed};
use crate::value::codec::{Items, Slice, read_bounded, read_items, require};
use crate::value::members::codec::{self as members, Tags};
use crate::value::members::{Body, Entry, LeafPool, Tree};

const MALFORMED: Malformed = Malformed("a delayed entry is malformed");

impl<'a> Delayed<'a> {
    /// Leaves the fields unread.
    #[inline]
    pub(super) fn read(entry: Entry<'a>) -> Result<Self, Malformed> {
        let serial = u64::from_be_bytes(entry.name.try_into().map_err(|_| MALFORMED)?);
        let mut input = Input(entry.tail);
        Ok(Self {
            id: DelayId::new(read_bounded(&mut input)?, serial),
            given_name: input.bytes()?,
            packed_fields: input.0,
        })
    }
}

impl Delays {
    pub fn starting_at(next_serial: u64) -> Self {
        Self {
            next_serial,
            ..Self::default()
        }
    }

    pub fn next_serial(&self) -> u64 {
        self.next_serial
    }

    /// About as much as their leaves take in segments.
    pub fn stored_bytes(&self) -> u64 {
        self.by_due.heap_bytes() as u64
    }

    pub fn share_leaves(&mut self, pool: &mut LeafPool) {
        self.by_due.share_leaves(pool);
        self.by_name.share_leaves(pool);
    }

    /// Writes parts with the tag `leaf`. `written` counts entries. Returns whether all are written.
    pub fn write_leaves(&self, leaf: u8, written: &mut usize, slice: &mut Slice) -> bool {
        let tags = Tags { packed: leaf, leaf };
        self.len() == 0 || members::write(Body::Tree(&self.by_due), tags, written, slice)
    }

    pub fn read_leaf(
        &mut self,
        input: &mut Input,
        source: &mut dyn Source,
    ) -> Result<(), Malformed> {
        let order_of = |entry: Entry| Some(Delayed::read(entry).ok()?.id.ms);
        let scratch = &mut Vec::new();
        members::read_leaf(input, source, order_of, &mut self.by_due, |entry| {
            admit(entry, self.next_serial, &mut self.by_name, scratch).map(drop)
        })
    }

    /// Takes back an entry of [`Self::run`].
    pub fn restore(&mut self, entry: Entry) -> Result<(), Malformed> {
        let id = admit(entry, self.next_serial, &mut self.by_name, &mut Vec::new())?;
        let len = self.len();
        self.by_due.put(id.ms, entry, |_| {});
        require(self.len() > len, "a delayed entry comes twice")
    }
}

/// Checks an entry from outside, and indexes its name.
fn admit(
    entry: Entry,
    next_serial: u64,
    by_name: &mut Tree,
    scratch: &mut Vec<u8>,
) -> Result<DelayId, Malformed> {
    let delayed = Delayed::read(entry)?;
    let mut input = Input(delayed.packed_fields);
    let texts = read_items(&mut input, &mut Items::new())?.len();
    if !texts.is_multiple_of(2) || !input.is_empty() || delayed.id.seq >= next_serial {
        return Err(MALFORMED);
    }
    if let name @ [_, ..] = delayed.given_name {
        let len = by_name.len();
        index(by_name, name, delayed.id, scratch);
        require(by_name.len() > len, "two delayed entries have one name")?;
    }
    Ok(delayed.id)
}
