//! The stored forms of a list.
//!
//! | tag | record | body |
//! | --- | --- | --- |
//! | 0x20 | `PUSH_LEFT` | the number of items; each as bytes |
//! | 0x21 | `PUSH_RIGHT` | the same |
//! | 0x22 | `POP_LEFT` | the number of items |
//! | 0x23 | `POP_RIGHT` | the same |
//! | 0x24 | `SET_ITEM` | the index; bytes |
//! | 0x25 | `INSERT_ITEM` | the index; bytes |
//! | 0x26 | `REMOVE_ITEMS` | the first index; the index after the last; bytes |
//!
//! ```text
//! list = LIST OPEN_CHUNK? SEALED_CHUNK* OPEN_CHUNK? END
//! ```
//!
//! | tag | part | body |
//! | --- | --- | --- |
//! | 0x20 | `LIST` | |
//! | 0x21 | `OPEN_CHUNK` | a chunk as bytes |
//! | 0x22 | `SEALED_CHUNK` | the place of a chunk |
//!
//! Chunks go from left to right. `chunk.rs` describes one.

use std::ops::Range;

use super::{End, List, ListEffect};
use crate::disk::bulk::Source;
use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::lazy_free::LazyFree;
use crate::value::Type;
use crate::value::codec::{
    END, Items, Slice, UNKNOWN_PART, UNKNOWN_RECORD, read_blob, read_items, require, write_items,
};

mod record_tag {
    pub const PUSH_LEFT: u8 = 0x20;
    pub const PUSH_RIGHT: u8 = 0x21;
    pub const POP_LEFT: u8 = 0x22;
    pub const POP_RIGHT: u8 = 0x23;
    pub const SET_ITEM: u8 = 0x24;
    pub const INSERT_ITEM: u8 = 0x25;
    pub const REMOVE_ITEMS: u8 = 0x26;
}

mod part_tag {
    pub const LIST: u8 = 0x20;
    pub const OPEN_CHUNK: u8 = 0x21;
    pub const SEALED_CHUNK: u8 = 0x22;
}

impl Type for Box<List> {
    const NAME: &str = "list";
    const PUT_TAG: u8 = 0x03;
    const RECORD_TAGS: Range<u8> = 0x20..0x40;
    const PART_TAGS: Range<u8> = 0x20..0x40;
    const IS_POPPED: bool = true;

    type Effect<'a> = ListEffect<'a>;
    /// Among the sealed chunks, once the start is written.
    type Cursor = Option<u128>;
    type Draft = Option<Self>;

    fn is_void(&self) -> bool {
        self.len() == 0
    }

    fn memory_bytes(&self) -> usize {
        List::memory_bytes(self)
    }

    fn discard(self, lazy_free: &mut LazyFree) {
        List::discard(*self, lazy_free)
    }

    #[inline]
    fn apply(&mut self, effect: &ListEffect, lazy_free: &mut LazyFree) {
        List::apply(self, effect, lazy_free)
    }

    fn check(&self, effect: &ListEffect) -> Result<(), Malformed> {
        require(
            lies_within(effect, self.len()),
            "a record reaches past the end of a list",
        )
    }

    fn write_record(effect: &ListEffect, out: &mut Vec<u8>) -> u8 {
        write_effect(out, effect)
    }

    fn read_record<R>(
        tag: u8,
        input: &mut Input,
        then: impl FnOnce(ListEffect) -> R,
    ) -> Result<R, Malformed> {
        read_effect(tag, input, &mut Items::new()).map(then)
    }

    fn write_parts(&self, cursor: &mut Option<u128>, slice: &mut Slice) -> bool {
        write_chunks(self, cursor, slice)
    }

    fn read_part(
        draft: &mut Option<Self>,
        tag: u8,
        input: &mut Input,
        source: &mut dyn Source,
    ) -> Result<Option<Self>, Malformed> {
        match (&mut *draft, tag) {
            (None, part_tag::LIST) => *draft = Some(Box::default()),
            (None, _) => return Err(UNKNOWN_PART),
            (Some(_), END) => return Ok(draft.take()),
            (Some(list), _) => read_chunk(tag, input, source, list)?,
        }
        Ok(None)
    }
}

fn lies_within(effect: &ListEffect, len: usize) -> bool {
    match *effect {
        ListEffect::Push { .. } => true,
        ListEffect::Pop { count, .. } => count <= len,
        ListEffect::Set { index, .. } | ListEffect::Insert { index, .. } => index < len,
        ListEffect::Remove { ref within, .. } => within.end <= len,
    }
}

fn write_effect(out: &mut Vec<u8>, effect: &ListEffect) -> u8 {
    match *effect {
        ListEffect::Push { end, items } => {
            write_items(out, items);
            match end {
                End::Left => record_tag::PUSH_LEFT,
                End::Right => record_tag::PUSH_RIGHT,
            }
        }
        ListEffect::Pop { end, count } => {
            put_number(out, count as u64);
            match end {
                End::Left => record_tag::POP_LEFT,
                End::Right => record_tag::POP_RIGHT,
            }
        }
        ListEffect::Set { index, item } => {
            put_number(out, index as u64);
            put_bytes(out, item);
            record_tag::SET_ITEM
        }
        ListEffect::Insert { index, item } => {
            put_number(out, index as u64);
            put_bytes(out, item);
            record_tag::INSERT_ITEM
        }
        ListEffect::Remove { item, ref within } => {
            put_number(out, within.start as u64);
            put_number(out, within.end as u64);
            put_bytes(out, item);
            record_tag::REMOVE_ITEMS
        }
    }
}

fn read_effect<'a, 'b>(
    tag: u8,
    input: &mut Input<'a>,
    items: &'b mut Items<'a>,
) -> Result<ListEffect<'b>, Malformed> {
    let end = match tag {
        record_tag::PUSH_LEFT | record_tag::POP_LEFT => End::Left,
        _ => End::Right,
    };
    Ok(match tag {
        record_tag::PUSH_LEFT | record_tag::PUSH_RIGHT => ListEffect::Push {
            end,
            items: read_items(input, items)?,
        },
        record_tag::POP_LEFT | record_tag::POP_RIGHT => ListEffect::Pop {
            end,
            count: input.narrow()?,
        },
        record_tag::SET_ITEM => ListEffect::Set {
            index: input.narrow()?,
            item: input.bytes()?,
        },
        record_tag::INSERT_ITEM => ListEffect::Insert {
            index: input.narrow()?,
            item: input.bytes()?,
        },
        record_tag::REMOVE_ITEMS => ListEffect::Remove {
            within: input.narrow()?..input.narrow()?,
            item: input.bytes()?,
        },
        _ => return Err(UNKNOWN_RECORD),
    })
}

fn write_chunks(list: &List, cursor: &mut Option<u128>, slice: &mut Slice) -> bool {
    let cursor = cursor.get_or_insert_with(|| {
        slice.out.push(part_tag::LIST);
        write_open_chunk(list.open_bytes(End::Left), slice.out);
        0
    });
    while slice.has_room() {
        let Some((chunk, next)) = list.sealed_at(*cursor) else {
            write_open_chunk(list.open_bytes(End::Right), slice.out);
            slice.out.push(END);
            return true;
        };
        slice.out.push(part_tag::SEALED_CHUNK);
        slice.place(chunk).write(slice.out);
        *cursor = next;
    }
    false
}

fn write_open_chunk(bytes: &[u8], out: &mut Vec<u8>) {
    if !bytes.is_empty() {
        out.push(part_tag::OPEN_CHUNK);
        put_bytes(out, bytes);
    }
}

fn read_chunk(
    tag: u8,
    input: &mut Input,
    source: &mut dyn Source,
    list: &mut List,
) -> Result<(), Malformed> {
    let pushed = match tag {
        part_tag::OPEN_CHUNK => list.push_chunk(input.bytes()?),
        part_tag::SEALED_CHUNK => {
            read_blob(input, source)?.map_or(Ok(()), |blob| list.push_sealed(blob))
        }
        _ => return Err(UNKNOWN_PART),
    };
    pushed.map_err(|_| Malformed("a chunk of a list is malformed"))
}
