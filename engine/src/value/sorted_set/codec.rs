//! The stored forms of a sorted set. [`members`] has the fields and parts that it shares.
//!
//! | tag | record | body |
//! | --- | --- | --- |
//! | 0xc1 | `PUT_MEMBERS` | limits; the number of members; each as bytes, with its score as bytes |
//! | 0xc2 | `REMOVE` | items |
//! | 0xc3 | `REMOVE_RANKS` | the first rank; the number of members |
//!
//! ```text
//! sorted set = members END
//! ```
//!
//! `PACKED` is 0xa0 and `LEAF` is 0xa1. An entry's tail is its score, as `score.rs` describes, and
//! entries ascend by score. The tree by name is not stored, so a queue changes only its end leaves.

use std::ops::Range;

use smallvec::SmallVec;

use super::score::{Tail, checked_score, key, order};
use super::{Scored, SortedSet, SortedSetEffect};
use crate::disk::bulk::Source;
use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::lazy_free::LazyFree;
use crate::value::Type;
use crate::value::codec::{
    END, Field, Items, Slice, UNKNOWN_PART, UNKNOWN_RECORD, read_items, require, write_items,
};
use crate::value::members::codec::{self as members, Tags};
use crate::value::members::{Entry, Map, hash};

const PUT_MEMBERS: u8 = 0xC1;
const REMOVE: u8 = 0xC2;
const REMOVE_RANKS: u8 = 0xC3;

const MEMBERS: Tags = Tags {
    packed: 0xA0,
    leaf: 0xA1,
};

const BAD_SCORE: Malformed = Malformed("a score is malformed");

impl Type for SortedSet {
    const NAME: &str = "zset";
    const PUT_TAG: u8 = 0xC0;
    const RECORD_TAGS: Range<u8> = 0xC1..0xD0;
    const PART_TAGS: Range<u8> = 0xA0..0xB0;
    const IS_POPPED: bool = true;

    type Effect<'a> = SortedSetEffect<'a>;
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

    fn apply(&mut self, effect: &SortedSetEffect, lazy_free: &mut LazyFree) {
        self.change(effect, lazy_free)
    }

    fn check(&self, effect: &SortedSetEffect) -> Result<(), Malformed> {
        let is_beyond =
            matches!(effect, SortedSetEffect::RemoveRanks(ranks) if ranks.end > self.len());
        require(!is_beyond, "a record reaches past the end of a sorted set")
    }

    fn write_record(effect: &SortedSetEffect, out: &mut Vec<u8>) -> u8 {
        match *effect {
            SortedSetEffect::Put { members, limits } => {
                limits.put(out);
                put_number(out, members.len() as u64);
                for &(member, score) in members {
                    put_bytes(out, member);
                    put_bytes(out, Tail::new(score).bytes());
                }
                PUT_MEMBERS
            }
            SortedSetEffect::Remove { members } => {
                write_items(out, members);
                REMOVE
            }
            SortedSetEffect::RemoveRanks(ref ranks) => {
                put_number(out, ranks.start as u64);
                put_number(out, ranks.len() as u64);
                REMOVE_RANKS
            }
        }
    }

    fn read_record<R>(
        tag: u8,
        input: &mut Input,
        then: impl FnOnce(SortedSetEffect) -> R,
    ) -> Result<R, Malformed> {
        let (items, mut members) = (&mut Items::new(), SmallVec::<[Scored; 8]>::new());
        Ok(then(match tag {
            PUT_MEMBERS => {
                let limits = Field::read(input)?;
                for _ in 0..input.number()? {
                    members.push((
                        input.bytes()?,
                        checked_score(input.bytes()?).ok_or(BAD_SCORE)?,
                    ));
                }
                SortedSetEffect::Put {
                    members: &members,
                    limits,
                }
            }
            REMOVE => SortedSetEffect::Remove {
                members: read_items(input, items)?,
            },
            REMOVE_RANKS => {
                let first: usize = input.narrow()?;
                SortedSetEffect::RemoveRanks(first..first.saturating_add(input.narrow()?))
            }
            _ => return Err(UNKNOWN_RECORD),
        }))
    }

    fn write_parts(&self, written: &mut usize, slice: &mut Slice) -> bool {
        let is_done = members::write(self.by_score(), MEMBERS, written, slice);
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
        read_members(set, MEMBERS, tag, input, source).map(|()| None)
    }
}

pub fn read_members(
    set: &mut SortedSet,
    tags: Tags,
    tag: u8,
    input: &mut Input,
    source: &mut dyn Source,
) -> Result<(), Malformed> {
    let order_of = |entry: Entry| checked_score(entry.tail).map(order);
    if tag == tags.packed && set.len() == 0 {
        let packed = members::read_packed(input)?;
        packed
            .entries()
            .try_for_each(|entry| order_of(entry).map(drop).ok_or(BAD_SCORE))?;
        require(
            packed.entries().is_sorted_by_key(key),
            "members are out of order",
        )?;
        set.0 = Map::Packed(packed);
        return Ok(());
    }
    if tag != tags.leaf {
        return Err(UNKNOWN_PART);
    }
    let (by_name, by_score) = set.0.tree_mut();
    members::read_leaf(input, source, order_of, &mut by_score.0, |entry| {
        let len = by_name.len();
        by_name.put(hash(entry.name), entry, |_| {});
        require(by_name.len() > len, "a member comes twice")
    })
}
