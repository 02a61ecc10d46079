//! From records to a stream's effects.

use super::fields::{Ids, read_format_1_retry, read_ids, read_retry};
use super::{order, record_tag as tag};
use crate::disk::wire::{Input, Malformed};
use crate::value::codec::{
    Field, Items, UNKNOWN_RECORD as UNKNOWN, read_bounded, read_items, require,
};
use crate::value::stream::delays::DelayId;
use crate::value::stream::entries::BlockLimits;
use crate::value::stream::{GroupEffect, StreamEffect, StreamId};

#[inline(always)]
pub fn read<'a, 'b>(
    tag: u8,
    input: &mut Input<'a>,
    items: &'b mut Items<'a>,
    ids: &'b mut Ids,
) -> Result<StreamEffect<'b>, Malformed> {
    match tag {
        tag::APPEND => read_append(input, items),
        tag::DELAY => read_delay(input, items),
        _ if tag::OF_GROUPS.contains(&tag) => Ok(StreamEffect::Group {
            group: input.bytes()?,
            change: read_group(tag, input, ids)?,
        }),
        _ => read_stream(tag, input, ids),
    }
}

#[inline(always)]
fn read_append<'a, 'b>(
    input: &mut Input<'a>,
    items: &'b mut Items<'a>,
) -> Result<StreamEffect<'b>, Malformed> {
    let ms = input.take(8)?.try_into().expect("it has eight bytes");
    let id = StreamId::new(u64::from_le_bytes(ms), input.number()?);
    let limits = BlockLimits {
        max_entries: input.number()?,
        max_bytes: input.number()?,
    };
    let fields = read_items(input, items)?;
    require(fields.len().is_multiple_of(2), "a field has no value")?;
    Ok(StreamEffect::Append { id, fields, limits })
}

fn read_delay<'a, 'b>(
    input: &mut Input<'a>,
    items: &'b mut Items<'a>,
) -> Result<StreamEffect<'b>, Malformed> {
    let id = DelayId::new(read_bounded(input)?, input.number()?);
    let name = Some(input.bytes()?).filter(|name| !name.is_empty());
    let fields = read_items(input, items)?;
    require(fields.len().is_multiple_of(2), "a field has no value")?;
    Ok(StreamEffect::Delay { id, name, fields })
}

fn read_stream<'a: 'b, 'b>(
    tag: u8,
    input: &mut Input<'a>,
    ids: &'b mut Ids,
) -> Result<StreamEffect<'b>, Malformed> {
    Ok(match tag {
        tag::TRIM => StreamEffect::Trim {
            through: Field::read(input)?,
        },
        tag::TRIM_EACH => StreamEffect::TrimEach {
            ids: read_ids(input, ids)?,
        },
        tag::DELETE_ENTRIES => StreamEffect::Delete {
            ids: read_ids(input, ids)?,
        },
        tag::UNDELAY => StreamEffect::Undelay {
            ids: read_ids(input, ids)?,
        },
        tag::SET_COUNTERS => StreamEffect::SetCounters(Field::read(input)?),
        tag::LIMIT_IDEMPOTENCY => StreamEffect::LimitIdempotency(Field::read(input)?),
        tag::REMEMBER => StreamEffect::Remember {
            producer: input.bytes()?,
            message: input.bytes()?,
            id: Field::read(input)?,
            at_ms: read_bounded(input)?,
        },
        tag::COUNT_DUPLICATE => StreamEffect::CountDuplicate,
        tag::SET_RETENTION => StreamEffect::SetRetention(Field::read(input)?),
        tag::CREATE_GROUP => StreamEffect::CreateGroup {
            group: input.bytes()?,
            position: Field::read(input)?,
        },
        tag::DESTROY_GROUP => StreamEffect::DestroyGroup {
            group: input.bytes()?,
        },
        _ => return Err(UNKNOWN),
    })
}

fn read_group<'a: 'b, 'b>(
    tag: u8,
    input: &mut Input<'a>,
    ids: &'b mut Ids,
) -> Result<GroupEffect<'b>, Malformed> {
    Ok(match tag {
        tag::SET_POSITION => GroupEffect::SetPosition(Field::read(input)?),
        tag::SET_FORMAT_1_RETRY => GroupEffect::SetRetry(read_format_1_retry(input)?),
        tag::SET_RETRY => GroupEffect::SetRetry(read_retry(input)?),
        tag::COUNT => GroupEffect::Count(Field::read(input)?),
        tag::ORDER => GroupEffect::Order(order::read_effect(input, ids)?),
        tag::SEE_CONSUMER => GroupEffect::SeeConsumer {
            consumer: input.bytes()?,
            at_ms: read_bounded(input)?,
        },
        tag::DELETE_CONSUMER => GroupEffect::DeleteConsumer {
            consumer: input.bytes()?,
        },
        tag::DELIVER => GroupEffect::Deliver {
            consumer: input.bytes()?,
            at_ms: read_bounded(input)?,
            position: Field::read(input)?,
        },
        tag::REDELIVER => GroupEffect::Redeliver {
            consumer: input.bytes()?,
            at_ms: read_bounded(input)?,
            ids: read_ids(input, ids)?,
        },
        tag::CLAIM => GroupEffect::Claim {
            consumer: input.bytes()?,
            at_ms: read_bounded(input)?,
            ids: read_ids(input, ids)?,
            delivered_ms: read_bounded(input)?,
            count: Field::read(input)?,
        },
        tag::RELEASE => GroupEffect::Release {
            ids: read_ids(input, ids)?,
            count: Field::read(input)?,
        },
        tag::ACKNOWLEDGE => GroupEffect::Acknowledge {
            ids: read_ids(input, ids)?,
        },
        _ => return Err(UNKNOWN),
    })
}
