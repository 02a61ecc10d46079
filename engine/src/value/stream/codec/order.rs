//! The records and parts of a group's order.
//!
//! | field | stored as |
//! | --- | --- |
//! | tag | the 64-bit XXH3 of a value, or 1 for 0, lowest byte first; 0 for an entry without the field |
//! | tagged | ids; a tag for each |
//! | optional bytes | the byte 0, or 1 and bytes |
//!
//! The body of an `ORDER` record goes on with one of these bytes.
//!
//! | byte | effect | rest of the body |
//! | --- | --- | --- |
//! | 0 | set | the field as bytes; the length of a line, from 1 and below 2^32 |
//! | 1 | lift | |
//! | 2 | list | tagged |
//! | 3 | scan | tagged |
//! | 4 | rescan | the first and the last id; tagged |
//! | 5 | take | the consumer as optional bytes; the time; ids |
//!
//! | part | body |
//! | --- | --- |
//! | `ORDER` | the field as optional bytes; the length of a line; the last scanned id; the count of entries in overflows; a byte with 1 if it is lifted, plus 2 if that count may be too high |
//! | `LINE` | a tag; ids; the byte 0, or 1 and the first and last id of its overflow. Only tag 0 may come twice |

use super::fields::{Ids, read_ids, write_ids};
use super::part_tag;
use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::value::codec::{Field, read_bounded, require};
use crate::value::stream::{Group, Order, OrderEffect, OrderHead, Overflow, StreamId, Tag, Tagged};

const UNKNOWN: Malformed = Malformed("an order has something of an unknown kind");

pub fn write_effect(out: &mut Vec<u8>, effect: OrderEffect) {
    let write_tagged = |out: &mut Vec<u8>, tagged: Tagged| {
        write_ids(out, tagged.ids);
        out.extend_from_slice(tagged.tags.as_flattened());
    };
    match effect {
        OrderEffect::Set { field, line_len } => {
            out.push(0);
            put_bytes(out, field);
            put_number(out, line_len.into());
        }
        OrderEffect::Lift => out.push(1),
        OrderEffect::List(tagged) => {
            out.push(2);
            write_tagged(out, tagged);
        }
        OrderEffect::Scan(tagged) => {
            out.push(3);
            write_tagged(out, tagged);
        }
        OrderEffect::Rescan { first, last, found } => {
            out.push(4);
            first.put(out);
            last.put(out);
            write_tagged(out, found);
        }
        OrderEffect::Take {
            consumer,
            ids,
            at_ms,
        } => {
            out.push(5);
            write_optional(out, consumer);
            put_number(out, at_ms);
            write_ids(out, ids);
        }
    }
}

pub fn read_effect<'a: 'b, 'b>(
    input: &mut Input<'a>,
    ids: &'b mut Ids,
) -> Result<OrderEffect<'b>, Malformed> {
    Ok(match input.byte()? {
        0 => OrderEffect::Set {
            field: input.bytes()?,
            line_len: read_line_len(input)?,
        },
        1 => OrderEffect::Lift,
        2 => OrderEffect::List(read_tagged(input, ids)?),
        3 => OrderEffect::Scan(read_tagged(input, ids)?),
        4 => OrderEffect::Rescan {
            first: Field::read(input)?,
            last: Field::read(input)?,
            found: read_tagged(input, ids)?,
        },
        5 => OrderEffect::Take {
            consumer: read_optional(input)?,
            at_ms: read_bounded(input)?,
            ids: read_ids(input, ids)?,
        },
        _ => return Err(UNKNOWN),
    })
}

/// A walk over the lines of an order.
pub struct LineCursor {
    /// Where the entries without the field go on.
    untagged: Option<StreamId>,
    next_page: usize,
    /// What is left of the page before.
    tags: Vec<Tag>,
}

impl LineCursor {
    /// Writes the part that comes before the lines.
    pub fn begin(order: &Order, out: &mut Vec<u8>) -> Self {
        let head = order.head();
        out.push(part_tag::ORDER);
        write_optional(out, head.field);
        put_number(out, head.line_len.into());
        head.scanned.put(out);
        put_number(out, head.overflow_len);
        out.push(u8::from(head.is_lifted) | u8::from(head.is_overcounted) << 1);
        Self {
            untagged: Some(StreamId::MIN),
            next_page: 0,
            tags: Vec::new(),
        }
    }

    /// Writes at most one part. Returns whether the order has ended.
    pub fn write_some(&mut self, order: &Order, out: &mut Vec<u8>) -> bool {
        if let Some(first) = self.untagged {
            let (ids, next) = order.untagged_from(first);
            self.untagged = next;
            if !ids.is_empty() {
                write_line(out, Tag::NONE, (ids, None));
            }
        } else if let Some(tag) = self.tags.pop() {
            write_line(out, tag, order.line(tag));
        } else if let Some(tags) = order.tags_in_page(self.next_page) {
            (self.tags, self.next_page) = (tags, self.next_page + 1);
        } else {
            return true;
        }
        false
    }
}

fn write_line(out: &mut Vec<u8>, tag: Tag, (ids, overflow): (Vec<StreamId>, Option<Overflow>)) {
    out.push(part_tag::LINE);
    out.extend_from_slice(&tag.0);
    write_ids(out, &ids);
    out.push(overflow.is_some().into());
    if let Some(overflow) = overflow {
        overflow.first.put(out);
        overflow.last.put(out);
    }
}

pub fn read_head(input: &mut Input, group: &mut Group) -> Result<(), Malformed> {
    let (field, line_len) = (read_optional(input)?, read_line_len(input)?);
    let (scanned, overflow_len) = (Field::read(input)?, read_bounded(input)?);
    let flags @ ..4 = input.byte()? else {
        return Err(UNKNOWN);
    };
    let fits = group.restore_order(OrderHead {
        field,
        is_lifted: flags & 1 != 0,
        line_len,
        scanned,
        overflow_len,
        is_overcounted: flags & 2 != 0,
    });
    require(fits, "an order comes twice, or is behind its group")
}

pub fn read_line(input: &mut Input, group: &mut Group) -> Result<(), Malformed> {
    let tag = Tag(input.take(8)?.try_into().expect("it has eight bytes"));
    let mut ids = Ids::new();
    let ids = read_ids(input, &mut ids)?;
    let overflow = match input.byte()? {
        0 => None,
        1 => Some(Overflow {
            first: Field::read(input)?,
            last: Field::read(input)?,
        }),
        _ => return Err(UNKNOWN),
    };
    require(
        group.restore_line(tag, ids, overflow),
        "a line does not fit its order",
    )
}

fn read_tagged<'a: 'b, 'b>(
    input: &mut Input<'a>,
    ids: &'b mut Ids,
) -> Result<Tagged<'b>, Malformed> {
    let ids = read_ids(input, ids)?;
    let (tags, _) = input.take(8 * ids.len())?.as_chunks();
    Ok(Tagged { ids, tags })
}

fn read_line_len(input: &mut Input) -> Result<u32, Malformed> {
    let len = input.narrow()?;
    require(len > 0, "a line may have no entry").map(|()| len)
}

fn write_optional(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    out.push(bytes.is_some().into());
    bytes.into_iter().for_each(|bytes| put_bytes(out, bytes));
}

fn read_optional<'a>(input: &mut Input<'a>) -> Result<Option<&'a [u8]>, Malformed> {
    match input.byte()? {
        0 => Ok(None),
        1 => input.bytes().map(Some),
        _ => Err(UNKNOWN),
    }
}
