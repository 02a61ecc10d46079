//! From records to changes.

use smallvec::SmallVec;

use super::{fit, tag};
use crate::disk::wire::{Input, Malformed};
use crate::keyspace::{Content, Db, Effect, Shard};
use crate::storage::codec::fields::{Field, Ids, read_bounded, read_ids, read_retry, require};
use crate::value::list::{End, ListEffect};
use crate::value::stream::entries::BlockLimits;
use crate::value::stream::{GroupEffect, StreamEffect, StreamId};

const UNKNOWN: Malformed = Malformed("a record is of an unknown kind");

type Items<'a> = SmallVec<[&'a [u8]; 32]>;

/// A record that has been read to its end, and that does not apply to its key.
pub struct Misfit<'a> {
    pub db: Db,
    pub name: &'a [u8],
    pub why: Malformed,
}

/// Reads one record and applies it. After an error or a misfit the shard is as it was.
pub fn replay<'a>(
    input: &mut Input<'a>,
    shard: &mut Shard,
) -> Result<Option<Misfit<'a>>, Malformed> {
    let tag = input.byte()?;
    let db = Db::new(input.byte()?.into()).ok_or(Malformed("a record names no database"))?;
    if tag == tag::FLUSH {
        shard.flush(db);
        return Ok(None);
    }
    let name = input.bytes()?;
    if let tag::PUT_STRING | tag::PUT_LIST | tag::PUT_STREAM = tag {
        let expires_at_ms = Field::read(input)?;
        let content = match tag {
            tag::PUT_STRING => Content::String(input.bytes()?),
            tag::PUT_LIST => Content::EmptyList,
            _ => Content::EmptyStream,
        };
        shard.put(db, name, content, expires_at_ms);
        return Ok(None);
    }

    let (mut items, mut ids) = (Items::new(), Ids::new());
    let effect = match tag {
        tag::APPEND => Effect::Stream(read_append(input, &mut items)?),
        tag::DELETE => Effect::Delete,
        tag::EXPIRE_AT => Effect::ExpireAt(Field::read(input)?),
        tag::EXTEND_STRING => Effect::Append(input.bytes()?),
        _ if tag::OF_LISTS.contains(&tag) => Effect::List(read_list(tag, input, &mut items)?),
        _ if tag::OF_STREAMS.contains(&tag) => Effect::Stream(read_stream(tag, input, &mut ids)?),
        _ if tag::OF_GROUPS.contains(&tag) => Effect::Stream(StreamEffect::Group {
            group: input.bytes()?,
            change: read_group(tag, input, &mut ids)?,
        }),
        _ => return Err(UNKNOWN),
    };
    let database = shard.database(db);
    let misfit = |why| Ok(Some(Misfit { db, name, why }));
    let Some(position) = database.find(name) else {
        return misfit(Malformed("a record changes a key that does not exist"));
    };
    if let Err(why) = fit::check(&effect, &database.record(position).value) {
        return misfit(why);
    }
    shard.apply(db, position, &effect);
    Ok(None)
}

/// Grows with what it has read, so a false length allocates nothing.
#[inline(always)]
fn read_items<'a, 'b>(
    input: &mut Input<'a>,
    items: &'b mut Items<'a>,
) -> Result<&'b [&'a [u8]], Malformed> {
    // A copy stays in registers.
    let mut rest = *input;
    for _ in 0..rest.number()? {
        items.push(rest.bytes()?);
    }
    *input = rest;
    require(!items.is_empty(), "a record adds nothing")?;
    Ok(items)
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

fn read_list<'a, 'b>(
    tag: u8,
    input: &mut Input<'a>,
    items: &'b mut Items<'a>,
) -> Result<ListEffect<'b>, Malformed> {
    let end = match tag {
        tag::PUSH_LEFT | tag::POP_LEFT => End::Left,
        _ => End::Right,
    };
    Ok(match tag {
        tag::PUSH_LEFT | tag::PUSH_RIGHT => ListEffect::Push {
            end,
            items: read_items(input, items)?,
        },
        tag::POP_LEFT | tag::POP_RIGHT => ListEffect::Pop {
            end,
            count: input.narrow()?,
        },
        tag::SET_ITEM => ListEffect::Set {
            index: input.narrow()?,
            item: input.bytes()?,
        },
        tag::INSERT_ITEM => ListEffect::Insert {
            index: input.narrow()?,
            item: input.bytes()?,
        },
        tag::REMOVE_ITEMS => ListEffect::Remove {
            within: input.narrow()?..input.narrow()?,
            item: input.bytes()?,
        },
        _ => return Err(UNKNOWN),
    })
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
        tag::SET_RETRY => GroupEffect::SetRetry(read_retry(input)?),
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
