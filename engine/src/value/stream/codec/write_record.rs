//! From a stream's effects to records. Each writer of a body returns its tag.

use super::fields::{write_ids, write_retry};
use super::{order, record_tag as tag};
use crate::disk::wire::{put_bytes, put_number};
use crate::value::codec::{Field, write_items};
use crate::value::stream::entries::BlockLimits;
use crate::value::stream::{GroupEffect, StreamEffect, StreamId};

#[inline(always)]
pub fn write(out: &mut Vec<u8>, effect: &StreamEffect) -> u8 {
    // The commonest record is spared the dispatch.
    if let StreamEffect::Append { id, fields, limits } = *effect {
        write_entry(out, id, fields, limits);
        return tag::APPEND;
    }
    write_stream(out, effect)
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
fn write_entry(out: &mut Vec<u8>, id: StreamId, fields: &[&[u8]], limits: BlockLimits) {
    let count = fields.len() as u64;
    write_entry_head(
        out,
        id.ms,
        [id.seq, limits.max_entries, limits.max_bytes, count],
    );
    for field in fields {
        put_bytes(out, field);
    }
}

#[inline(never)]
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
        StreamEffect::Delay { id, name, fields } => {
            id.put(out);
            put_bytes(out, name.unwrap_or_default());
            write_items(out, fields);
            tag::DELAY
        }
        StreamEffect::Undelay { ids } => {
            write_ids(out, ids);
            tag::UNDELAY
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
        GroupEffect::Count(counts) => {
            counts.put(out);
            tag::COUNT
        }
        GroupEffect::Order(change) => {
            order::write_effect(out, change);
            tag::ORDER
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
