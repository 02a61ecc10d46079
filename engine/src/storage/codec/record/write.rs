//! From changes to records.

use super::tag;
use crate::disk::wire::{put_bytes, put_number};
use crate::keyspace::{Content, Db, Effect};
use crate::storage::codec::fields::{Field, write_ids, write_retry};
use crate::value::list::{End, ListEffect};
use crate::value::stream::entries::BlockLimits;
use crate::value::stream::{GroupEffect, StreamEffect, StreamId};

pub fn encode_flush(out: &mut Vec<u8>, db: Db) {
    out.extend_from_slice(&[tag::FLUSH, db.index() as u8]);
}

/// A copy has no record of this kind: the log ties it to its source.
pub fn encode_put(
    out: &mut Vec<u8>,
    db: Db,
    name: &[u8],
    content: &Content,
    expires_at_ms: Option<u64>,
) {
    let tag = match content {
        Content::String(_) => tag::PUT_STRING,
        Content::EmptyList => tag::PUT_LIST,
        Content::EmptyStream => tag::PUT_STREAM,
        Content::Copy { .. } => unreachable!("a copy is logged as an export and an import"),
    };
    write_head(out, tag, db, name);
    expires_at_ms.put(out);
    if let Content::String(text) = content {
        put_bytes(out, text);
    }
}

pub fn encode_effect(out: &mut Vec<u8>, db: Db, name: &[u8], effect: &Effect) {
    // The commonest record is spared the dispatch.
    if let Effect::Stream(StreamEffect::Append { id, fields, limits }) = *effect {
        write_head(out, tag::APPEND, db, name);
        write_entry(out, id, fields, limits);
    } else {
        write_any(out, db, name, effect);
    }
}

#[inline(never)]
fn write_any(out: &mut Vec<u8>, db: Db, name: &[u8], effect: &Effect) {
    let start = out.len();
    write_head(out, 0, db, name);
    // Each writer of a body returns its tag.
    let tag = match effect {
        Effect::Stream(effect) => write_stream(out, effect),
        Effect::List(effect) => write_list(out, effect),
        Effect::Delete => tag::DELETE,
        Effect::ExpireAt(at_ms) => {
            at_ms.put(out);
            tag::EXPIRE_AT
        }
        Effect::Append(more) => {
            put_bytes(out, more);
            tag::EXTEND_STRING
        }
    };
    out[start] = tag;
}

#[inline(always)]
fn write_head(out: &mut Vec<u8>, tag: u8, db: Db, name: &[u8]) {
    if name.len() < 0x80 {
        out.extend_from_slice(&[tag, db.index() as u8, name.len() as u8]);
        out.extend_from_slice(name);
    } else {
        out.extend_from_slice(&[tag, db.index() as u8]);
        put_bytes(out, name);
    }
}

/// Eight bytes and four numbers. Numbers of up to two bytes are gathered in a register and stored
/// at once, which is far cheaper than growing `out` a byte at a time.
#[inline(always)]
fn write_entry_head(out: &mut Vec<u8>, ms: u64, numbers: [u64; 4]) {
    if numbers.iter().fold(0, |all, number| all | number) >= 1 << 14 {
        std::hint::cold_path();
        out.extend_from_slice(&ms.to_le_bytes());
        return numbers.iter().for_each(|number| put_number(out, *number));
    }
    let (mut packed, mut len) = (0, 8);
    for number in numbers.into_iter().rev() {
        (packed, len) = match number {
            ..0x80 => (packed << 8 | number, len + 1),
            _ => (
                packed << 16 | (number >> 7) << 8 | 0x80 | number & 0x7f,
                len + 2,
            ),
        };
    }
    let end = out.len() + len;
    out.extend_from_slice(&(u128::from(packed) << 64 | u128::from(ms)).to_le_bytes());
    out.truncate(end);
}

#[inline(always)]
fn write_items(out: &mut Vec<u8>, items: &[&[u8]]) {
    for item in items {
        put_bytes(out, item);
    }
}

fn write_list(out: &mut Vec<u8>, effect: &ListEffect) -> u8 {
    match *effect {
        ListEffect::Push { end, items } => {
            put_number(out, items.len() as u64);
            write_items(out, items);
            match end {
                End::Left => tag::PUSH_LEFT,
                End::Right => tag::PUSH_RIGHT,
            }
        }
        ListEffect::Pop { end, count } => {
            put_number(out, count as u64);
            match end {
                End::Left => tag::POP_LEFT,
                End::Right => tag::POP_RIGHT,
            }
        }
        ListEffect::Set { index, item } => {
            put_number(out, index as u64);
            put_bytes(out, item);
            tag::SET_ITEM
        }
        ListEffect::Insert { index, item } => {
            put_number(out, index as u64);
            put_bytes(out, item);
            tag::INSERT_ITEM
        }
        ListEffect::Remove { item, ref within } => {
            put_number(out, within.start as u64);
            put_number(out, within.end as u64);
            put_bytes(out, item);
            tag::REMOVE_ITEMS
        }
    }
}

#[inline(always)]
fn write_entry(out: &mut Vec<u8>, id: StreamId, fields: &[&[u8]], limits: BlockLimits) {
    let count = fields.len() as u64;
    write_entry_head(
        out,
        id.ms,
        [id.seq, limits.max_entries, limits.max_bytes, count],
    );
    write_items(out, fields);
}

fn write_stream(out: &mut Vec<u8>, effect: &StreamEffect) -> u8 {
    match *effect {
        StreamEffect::Append { id, fields, limits } => {
            write_entry(out, id, fields, limits);
            tag::APPEND
        }
        StreamEffect::Trim { through } => {
            through.put(out);
            tag::TRIM
        }
        StreamEffect::TrimEach { ids } => {
            write_ids(out, ids);
            tag::TRIM_EACH
        }
        StreamEffect::Delete { ids } => {
            write_ids(out, ids);
            tag::DELETE_ENTRIES
        }
        StreamEffect::SetCounters(counters) => {
            counters.put(out);
            tag::SET_COUNTERS
        }
        StreamEffect::LimitIdempotency(limits) => {
            limits.put(out);
            tag::LIMIT_IDEMPOTENCY
        }
        StreamEffect::Remember {
            producer,
            message,
            id,
            at_ms,
        } => {
            put_bytes(out, producer);
            put_bytes(out, message);
            id.put(out);
            put_number(out, at_ms);
            tag::REMEMBER
        }
        StreamEffect::CountDuplicate => tag::COUNT_DUPLICATE,
        StreamEffect::SetRetention(retention) => {
            retention.put(out);
            tag::SET_RETENTION
        }
        StreamEffect::CreateGroup { group, position } => {
            put_bytes(out, group);
            position.put(out);
            tag::CREATE_GROUP
        }
        StreamEffect::DestroyGroup { group } => {
            put_bytes(out, group);
            tag::DESTROY_GROUP
        }
        StreamEffect::Group { group, ref change } => {
            put_bytes(out, group);
            write_group(out, change)
        }
    }
}

fn write_group(out: &mut Vec<u8>, change: &GroupEffect) -> u8 {
    match *change {
        GroupEffect::SetPosition(position) => {
            position.put(out);
            tag::SET_POSITION
        }
        GroupEffect::SetRetry(retry) => {
            write_retry(out, retry);
            tag::SET_RETRY
        }
        GroupEffect::SeeConsumer { consumer, at_ms } => {
            write_consumer(out, consumer, at_ms);
            tag::SEE_CONSUMER
        }
        GroupEffect::DeleteConsumer { consumer } => {
            put_bytes(out, consumer);
            tag::DELETE_CONSUMER
        }
        GroupEffect::Deliver {
            consumer,
            position,
            at_ms,
        } => {
            write_consumer(out, consumer, at_ms);
            position.put(out);
            tag::DELIVER
        }
        GroupEffect::Redeliver {
            consumer,
            ids,
            at_ms,
        } => {
            write_consumer(out, consumer, at_ms);
            write_ids(out, ids);
            tag::REDELIVER
        }
        GroupEffect::Claim {
            consumer,
            ids,
            delivered_ms,
            count,
            at_ms,
        } => {
            write_consumer(out, consumer, at_ms);
            write_ids(out, ids);
            put_number(out, delivered_ms);
            count.put(out);
            tag::CLAIM
        }
        GroupEffect::Release { ids, count } => {
            write_ids(out, ids);
            count.put(out);
            tag::RELEASE
        }
        GroupEffect::Acknowledge { ids } => {
            write_ids(out, ids);
            tag::ACKNOWLEDGE
        }
    }
}

fn write_consumer(out: &mut Vec<u8>, name: &[u8], seen_ms: u64) {
    put_bytes(out, name);
    put_number(out, seen_ms);
}
