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
//! | retry | the count of milliseconds, or 0 and nothing more for no policy; the longest wait, or 0 for no backoff; with a backoff, its factor as the 8 bytes of a double, lowest first; the count of deliveries, or 0 and nothing more for no limit; the number of names, and those as bytes: none to discard, else the key of dead letters and, if known, its user |
//! | retry of format 1 | the count of milliseconds, or 0 and nothing more for no policy; the count of deliveries, or 0 and nothing more for no limit; the key of dead letters as bytes |
//! | retry counts | the counts of redeliveries, dead letters and discards |

use smallvec::SmallVec;

use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::value::codec::{Field, read_bounded, require};
use crate::value::stream::{
    Backoff, CountChange, Counters, DeadLetter, Factor, IdempotencyLimits, Position, Retention,
    Retry, RetryCounts, StreamId,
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

impl Field for RetryCounts {
    fn put(self, out: &mut Vec<u8>) {
        for count in [self.redeliveries, self.dead_letters, self.discards] {
            put_number(out, count);
        }
    }

    fn read(input: &mut Input) -> Result<Self, Malformed> {
        Ok(Self {
            redeliveries: read_bounded(input)?,
            dead_letters: read_bounded(input)?,
            discards: read_bounded(input)?,
        })
    }
}

pub fn write_retry(out: &mut Vec<u8>, retry: Option<Retry<&[u8]>>) {
    let Some(retry) = retry else {
        return out.push(0);
    };
    put_number(out, retry.after_ms);
    put_number(out, retry.backoff.map_or(0, |it| it.max_ms));
    if let Some(backoff) = retry.backoff {
        out.extend_from_slice(&backoff.factor.get().to_le_bytes());
    }
    let Some(max_deliveries) = retry.max_deliveries else {
        return out.push(0);
    };
    put_number(out, max_deliveries);
    let names = retry.dead_letter.map(|it| [Some(it.key), it.user]);
    let names = names.into_iter().flatten().flatten();
    put_number(out, names.clone().count() as u64);
    names.for_each(|name| put_bytes(out, name));
}

pub fn read_retry<'a>(input: &mut Input<'a>) -> Result<Option<Retry<&'a [u8]>>, Malformed> {
    let after_ms @ 1.. = read_bounded(input)? else {
        return Ok(None);
    };
    let backoff = read_backoff(input, after_ms)?;
    let max_deliveries = Some(read_bounded(input)?).filter(|count| *count > 0);
    let dead_letter = match max_deliveries.map_or(Ok(0), |_| input.number())? {
        0 => None,
        names @ (1 | 2) => Some(DeadLetter {
            key: input.bytes()?,
            user: (names == 2).then(|| input.bytes()).transpose()?,
        }),
        _ => return Err(Malformed("a retry policy has too many names")),
    };
    Ok(Some(Retry {
        after_ms,
        backoff,
        max_deliveries,
        dead_letter,
    }))
}

fn read_backoff(input: &mut Input, after_ms: u64) -> Result<Option<Backoff>, Malformed> {
    let max_ms @ 1.. = read_bounded(input)? else {
        return Ok(None);
    };
    let bytes = input.take(8)?.try_into().expect("it has eight bytes");
    let factor = Factor::new(f64::from_le_bytes(bytes)).filter(|_| max_ms >= after_ms);
    let factor = factor.ok_or(Malformed("a backoff is out of range"))?;
    Ok(Some(Backoff { factor, max_ms }))
}

pub fn read_format_1_retry<'a>(
    input: &mut Input<'a>,
) -> Result<Option<Retry<&'a [u8]>>, Malformed> {
    let after_ms @ 1.. = read_bounded(input)? else {
        return Ok(None);
    };
    let max_deliveries = Some(read_bounded(input)?).filter(|count| *count > 0);
    let key = max_deliveries.map(|_| input.bytes()).transpose()?;
    Ok(Some(Retry {
        after_ms,
        backoff: None,
        max_deliveries,
        dead_letter: key.map(|key| DeadLetter { key, user: None }),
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
