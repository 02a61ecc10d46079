//! The stored forms of a hash. [`members`] has the fields and parts that it shares.
//!
//! | tag | record | body |
//! | --- | --- | --- |
//! | 0xa1 | `SET` | limits; items, which are fields and values in turn |
//! | 0xa2 | `SET_KEEPING_EXPIRY` | the same |
//! | 0xa3 | `REMOVE` | items |
//! | 0xa4 | `EXPIRE_AT` | an option of the time; items |
//!
//! ```text
//! hash = members members END
//! ```
//!
//! First come the fields, whose tail is their value: `PACKED` is 0x80 and `LEAF` is 0x81. Then come
//! those that expire, as in a sorted set whose scores are the times: 0x82 and 0x83.

use std::ops::Range;

use super::{Hash, HashEffect, LAST_EXPIRY_MS};
use crate::disk::bulk::Source;
use crate::disk::wire::{Input, Malformed};
use crate::lazy_free::LazyFree;
use crate::value::Type;
use crate::value::codec::{
    END, Field, Items, Slice, UNKNOWN_RECORD, read_items, require, write_items,
};
use crate::value::members::codec::{self as members, Tags};
use crate::value::sorted_set::{self, SortedSet};

const SET: u8 = 0xA1;
const SET_KEEPING_EXPIRY: u8 = 0xA2;
const REMOVE: u8 = 0xA3;
const EXPIRE_AT: u8 = 0xA4;

const FIELDS: Tags = Tags {
    packed: 0x80,
    leaf: 0x81,
};
const EXPIRIES: Tags = Tags {
    packed: 0x82,
    leaf: 0x83,
};

const BAD_TIME: &str = "a field's time of expiry is out of range";

impl Type for Hash {
    const NAME: &str = "hash";
    const PUT_TAG: u8 = 0xA0;
    const RECORD_TAGS: Range<u8> = 0xA1..0xB0;
    const PART_TAGS: Range<u8> = 0x80..0x90;

    type Effect<'a> = HashEffect<'a>;
    /// How many fields are written, and how many times of expiry.
    type Cursor = (usize, usize);
    type Draft = (Self, SortedSet);

    fn is_void(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn next_expiry_ms(&self) -> Option<u64> {
        self.first_expiry_ms()
    }

    fn memory_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn discard(self, lazy_free: &mut LazyFree) {
        self.0.discard(lazy_free)
    }

    fn apply(&mut self, effect: &HashEffect, _: &mut LazyFree) {
        self.change(effect)
    }

    fn check(&self, effect: &HashEffect) -> Result<(), Malformed> {
        match *effect {
            HashEffect::Set { pairs, .. } => {
                require(pairs.len().is_multiple_of(2), "a field has no value")
            }
            HashEffect::ExpireAt { fields, at_ms } => {
                require(at_ms <= Some(LAST_EXPIRY_MS), BAD_TIME)?;
                let exist = fields.iter().all(|field| self.0.get(field).is_some());
                require(exist, "a record changes a field that does not exist")
            }
            HashEffect::Remove { .. } => Ok(()),
        }
    }

    fn write_record(effect: &HashEffect, out: &mut Vec<u8>) -> u8 {
        match *effect {
            HashEffect::Set {
                pairs,
                keeps_expiry,
                limits,
            } => {
                limits.put(out);
                write_items(out, pairs);
                if keeps_expiry {
                    SET_KEEPING_EXPIRY
                } else {
                    SET
                }
            }
            HashEffect::Remove { fields } => {
                write_items(out, fields);
                REMOVE
            }
            HashEffect::ExpireAt { fields, at_ms } => {
                at_ms.put(out);
                write_items(out, fields);
                EXPIRE_AT
            }
        }
    }

    fn read_record<R>(
        tag: u8,
        input: &mut Input,
        then: impl FnOnce(HashEffect) -> R,
    ) -> Result<R, Malformed> {
        let items = &mut Items::new();
        Ok(then(match tag {
            SET | SET_KEEPING_EXPIRY => HashEffect::Set {
                limits: Field::read(input)?,
                pairs: read_items(input, items)?,
                keeps_expiry: tag == SET_KEEPING_EXPIRY,
            },
            REMOVE => HashEffect::Remove {
                fields: read_items(input, items)?,
            },
            EXPIRE_AT => HashEffect::ExpireAt {
                at_ms: Field::read(input)?,
                fields: read_items(input, items)?,
            },
            _ => return Err(UNKNOWN_RECORD),
        }))
    }

    fn write_parts(&self, (fields, times): &mut (usize, usize), slice: &mut Slice) -> bool {
        let is_done = members::write(self.0.body(), FIELDS, fields, slice)
            && self
                .expiries()
                .is_none_or(|it| members::write(it.by_score(), EXPIRIES, times, slice));
        slice.out.extend(is_done.then_some(END));
        is_done
    }

    fn read_part(
        draft: &mut Self::Draft,
        tag: u8,
        input: &mut Input,
        source: &mut dyn Source,
    ) -> Result<Option<Self>, Malformed> {
        match tag {
            END => return finish(std::mem::take(draft)).map(Some),
            _ if tag < EXPIRIES.packed => {
                members::read_by_name(&mut draft.0.0, FIELDS, tag, input, source)?
            }
            _ => sorted_set::read_members(&mut draft.1, EXPIRIES, tag, input, source)?,
        }
        Ok(None)
    }
}

/// A repair may have given up fields. Their times of expiry go with them.
fn finish((mut hash, mut expiries): (Hash, SortedSet)) -> Result<Hash, Malformed> {
    let mut lost = Vec::new();
    for (field, at_ms) in expiries.members() {
        require(at_ms == (at_ms as u64).min(LAST_EXPIRY_MS) as f64, BAD_TIME)?;
        if hash.0.get(field).is_none() {
            lost.push(field.to_vec());
        }
    }
    lost.iter().for_each(|field| expiries.remove(field));
    if expiries.len() > 0 {
        *hash.0.extra_mut() = expiries;
    }
    Ok(hash)
}
