//! The stored forms of a set. [`members`] has the fields and parts that it shares.
//!
//! | tag | record | body |
//! | --- | --- | --- |
//! | 0xb1 | `ADD` | limits; the most members that are kept as integers; items |
//! | 0xb2 | `REMOVE` | items |
//!
//! ```text
//! set = members END
//! ```
//!
//! `PACKED` is 0x90 and `LEAF` is 0x91. Entries have an empty tail.

use std::ops::Range;

use super::{Set, SetEffect, SetLimits};
use crate::disk::bulk::Source;
use crate::disk::wire::{Input, Malformed, put_number};
use crate::lazy_free::LazyFree;
use crate::value::Type;
use crate::value::codec::{END, Field, Items, Slice, UNKNOWN_RECORD, read_items, write_items};
use crate::value::members::codec::{self as members, Tags};

const ADD: u8 = 0xB1;
const REMOVE: u8 = 0xB2;

const MEMBERS: Tags = Tags {
    packed: 0x90,
    leaf: 0x91,
};

impl Field for SetLimits {
    fn put(self, out: &mut Vec<u8>) {
        self.listpack.put(out);
        put_number(out, self.integers as u64);
    }

    fn read(input: &mut Input) -> Result<Self, Malformed> {
        Ok(Self {
            listpack: Field::read(input)?,
            integers: input.narrow()?,
        })
    }
}

impl Type for Set {
    const NAME: &str = "set";
    const PUT_TAG: u8 = 0xB0;
    const RECORD_TAGS: Range<u8> = 0xB1..0xC0;
    const PART_TAGS: Range<u8> = 0x90..0xA0;

    type Effect<'a> = SetEffect<'a>;
    /// How many members are written.
    type Cursor = usize;
    type Draft = Self;

    fn is_void(&self) -> bool {
        self.len() == 0
    }

    fn memory_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn discard(self, lazy_free: &mut LazyFree) {
        self.0.discard(lazy_free)
    }

    fn apply(&mut self, effect: &SetEffect, _: &mut LazyFree) {
        self.change(effect)
    }

    fn check(&self, _: &SetEffect) -> Result<(), Malformed> {
        Ok(())
    }

    fn write_record(effect: &SetEffect, out: &mut Vec<u8>) -> u8 {
        match *effect {
            SetEffect::Add { members, limits } => {
                limits.put(out);
                write_items(out, members);
                ADD
            }
            SetEffect::Remove { members } => {
                write_items(out, members);
                REMOVE
            }
        }
    }

    fn read_record<R>(
        tag: u8,
        input: &mut Input,
        then: impl FnOnce(SetEffect) -> R,
    ) -> Result<R, Malformed> {
        let items = &mut Items::new();
        Ok(then(match tag {
            ADD => SetEffect::Add {
                limits: Field::read(input)?,
                members: read_items(input, items)?,
            },
            REMOVE => SetEffect::Remove {
                members: read_items(input, items)?,
            },
            _ => return Err(UNKNOWN_RECORD),
        }))
    }

    fn write_parts(&self, written: &mut usize, slice: &mut Slice) -> bool {
        let is_done = members::write(self.0.body(), MEMBERS, written, slice);
        slice.out.extend(is_done.then_some(END));
        is_done
    }

    fn read_part(
        set: &mut Self,
        tag: u8,
        input: &mut Input,
        source: &mut dyn Source,
    ) -> Result<Option<Self>, Malformed> {
        if tag == END {
            return Ok(Some(std::mem::take(set)));
        }
        members::read_by_name(&mut set.0, MEMBERS, tag, input, source).map(|()| None)
    }
}
