//! The fields that a stream's records and parts share, beside those of [`crate::value::codec`].
//!
//! | field | stored as |
//! | --- | --- |
//! | id | the numbers `ms` and `seq` |
//! | ids | their number, then for each a step from the one before, or from 0-0 |
//! | step | the rise in `ms`; if that is 0 the rise in `seq`, else `seq`. Rises are modulo 2^64 |
//! | change of count | the byte 0 (keep), 1 (add one), 2 (take one), or 3 and a count |
//! | position | the last delivered id; an option of the entries read |
//! | counters | the last id; the number of entries ever added; the highest deleted id |
//! | idempotency limits | the numbers of seconds and of messages (not 0), each below 2^32 |
//! | retention | options of the most entries, milliseconds and bytes, each below 2^63; the byte 1 to spare needed entries, or 0. All unset is no policy |
//! | retry | the count of milliseconds, or 0 and nothing more for no policy; the count of deliveries, or 0 and nothing more for no limit; the key of dead letters as bytes |

use smallvec::SmallVec;

use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::value::codec::{Field, read_bounded, require};
use crate::value::stream::{
    CountChange, Counters, DeadLetter, IdempotencyLimits, Position, Retention, Retry, StreamId,
};

pub type Ids = SmallVec<[StreamId; 16]>;

impl Field for StreamId {
    fn put(self, out: &mut Vec<u8>) {
        put_number(out, self.ms);
        put_number(out, self.seq);
    }

    fn read(input: &mut Input) -> Result<Self, Malformed> {
        Ok(Self::new(input.number()?, input.number()?))
    }
}

impl Field for Position {
    fn put(self, out: &mut Vec<u8>) {
        self.last_delivered.put(out);
        self.entries_read.put(out);
    }

    fn read(input: &mut Input) -> Result<Self, Malformed> {
        Ok(Self {
            last_delivered: Field::read(input)?,
            entries_read: Field::read(input)?,
        })
    }
}

impl Field for Counters {
    fn put(self, out: &mut Vec<u8>) {
        self.last_id.put(out);
        put_number(out, self.entries_added);
        self.max_deleted_id.put(out);
    }

    fn read(input: &mut Input) -> Result<Self, Malformed> {
        Ok(Self {
            last_id: Field::read(input)?,
            entries_added: input.number()?,
            max_deleted_id: Field::read(input)?,
        })
    }
}

impl Field for IdempotencyLimits {
    fn put(self, out: &mut Vec<u8>) {
        put_number(out, self.duration_s.into());
        put_number(out, self.max_messages.into());
    }

    fn read(input: &mut Input) -> Result<Self, Malformed> {
        let (duration_s, max_messages) = (input.narrow()?, input.narrow()?);
        require(max_messages > 0, "a producer may keep no message")?;
        Ok(Self {
            duration_s,
            max_messages,
        })
    }
}

impl Field for CountChange {
    fn put(self, out: &mut Vec<u8>) {
        match self {
            Self::Keep => out.push(0),
            Self::Increment => out.push(1),
            Self::Decrement => out.push(2),
            Self::Set(count) => {
                out.push(3);
                put_number(out, count);
            }
        }
    }

    fn read(input: &mut Input) -> Result<Self, Malformed> {
        match input.byte()? {
            0 => Ok(Self::Keep),
            1 => Ok(Self::Increment),
            2 => Ok(Self::Decrement),
            3 => read_bounded(input).map(Self::Set),
            _ => Err(Malformed("a change of count is of an unknown kind")),
        }
    }
}

impl Field for Option<Retention> {
    fn put(self, out: &mut Vec<u8>) {
        let retention = self.unwrap_or_default();
        retention.max_len.put(out);
        retention.max_age_ms.put(out);
        retention.max_bytes.put(out);
        out.push(retention.spares_needed.into());
    }

    fn read(input: &mut Input) -> Result<Self, Malformed> {
        let mut limit = || {
            let limit: Option<u64> = Field::read(input)?;
            require(limit < Some(1 << 63), "a limit is out of range").map(|()| limit)
        };
        let retention = Retention {
            max_len: limit()?,
            max_age_ms: limit()?,
            max_bytes: limit()?,
            spares_needed: match input.byte()? {
                0 => false,
                1 => true,
                _ => return Err(Malformed("a flag is neither set nor unset")),
            },
        };
        Ok((retention != Retention::default()).then_some(retention))
    }
}

/// Whether a policy is written with its user, which its tag has to say.
pub fn has_user(retry: Option<Retry<&[u8]>>) -> bool {
    retry.is_some_and(|it| it.dead_letter.is_some_and(|it| it.user.is_some()))
}

pub fn write_retry(out: &mut Vec<u8>, retry: Option<Retry<&[u8]>>) {
    let Some(retry) = retry else {
        return out.push(0);
    };
    put_number(out, retry.after_ms);
    let Some(dead_letter) = retry.dead_letter else {
        return out.push(0);
    };
    put_number(out, dead_letter.max_deliveries);
    put_bytes(out, dead_letter.key);
    if let Some(user) = dead_letter.user {
        put_bytes(out, user);
    }
}

pub fn read_retry<'a>(
    input: &mut Input<'a>,
    has_user: bool,
) -> Result<Option<Retry<&'a [u8]>>, Malformed> {
    let after_ms @ 1.. = read_bounded(input)? else {
        return Ok(None);
    };
    let dead_letter = match read_bounded(input)? {
        0 => None,
        max_deliveries => Some(DeadLetter {
            max_deliveries,
            key: input.bytes()?,
            user: has_user.then(|| input.bytes()).transpose()?,
        }),
    };
    Ok(Some(Retry {
        after_ms,
        dead_letter,
    }))
}

pub fn write_ids(out: &mut Vec<u8>, ids: &[StreamId]) {
    put_number(out, ids.len() as u64);
    let mut previous = StreamId::MIN;
    for &id in ids {
        let floor = if id.ms == previous.ms {
            previous.seq
        } else {
            0
        };
        put_number(out, id.ms.wrapping_sub(previous.ms));
        put_number(out, id.seq.wrapping_sub(floor));
        previous = id;
    }
}

/// Grows with what it has read, so a false length allocates nothing.
pub fn read_ids<'a>(input: &mut Input, ids: &'a mut Ids) -> Result<&'a [StreamId], Malformed> {
    let mut id = StreamId::MIN;
    for _ in 0..input.number()? {
        let rise = input.number()?;
        let floor = if rise == 0 { id.seq } else { 0 };
        id = StreamId::new(
            id.ms.wrapping_add(rise),
            floor.wrapping_add(input.number()?),
        );
        ids.push(id);
    }
    Ok(ids)
}
