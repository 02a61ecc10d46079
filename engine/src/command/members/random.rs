//! Members drawn at random, each with the same chance.

use ahash::AHashSet;
use ringtide_resp::Writer;

use super::rows::{Row, stream, write_array, write_slice};
use crate::command::list::errors::NOT_NEGATABLE;
use crate::command::parse::{integer, is};
use crate::command::{Continuation, Error};
use crate::value::members::{Entry, Run};

const OUT_OF_RANGE: Error = Error::fixed("ERR value is out of range");

/// Reads a count, and perhaps the `keyword` that asks for `full` rows.
pub fn parse(args: &[&[u8]], keyword: &str, full: Row) -> Result<Option<(i64, Row)>, Error> {
    let Some((count, rest)) = args.split_first() else {
        return Ok(None);
    };
    match (integer(count)?, rest) {
        (i64::MIN, _) => Err(NOT_NEGATABLE),
        (count, []) => Ok(Some((count, Row::Name))),
        (count, [word]) if is(word, keyword) => match count.abs() > i64::MAX / 2 {
            true => Err(OUT_OF_RANGE),
            false => Ok(Some((count, full))),
        },
        _ => Err(Error::SYNTAX),
    }
}

pub fn draw_one<'a>(run: &Run<'a>) -> Option<Entry<'a>> {
    run.get(fastrand::choice(0..run.len())?)
}

/// `count` different ranks below `len`, by Floyd's method.
pub fn draw_ranks(count: usize, len: usize) -> impl Iterator<Item = usize> + Send {
    let mut drawn = AHashSet::new();
    (len - count..len).map(move |highest| {
        let rank = Some(fastrand::usize(..=highest)).filter(|rank| !drawn.contains(rank));
        drawn.insert(rank.unwrap_or(highest));
        rank.unwrap_or(highest)
    })
}

/// Replies to what [`parse`] has read. With a negative count, members may repeat.
pub fn write<T: Clone + Send + 'static>(
    reply: &mut Writer,
    value: Option<&T>,
    run_of: fn(&T) -> Run,
    request: Option<(i64, Row)>,
) -> Continuation {
    match (value.filter(|value| run_of(value).len() > 0), request) {
        (None, None) => reply.null_bulk(),
        (None, Some(_)) => reply.array(0),
        (Some(value), None) => reply.bulk(draw_one(&run_of(value)).expect("it has one").name),
        (Some(value), Some((count, row))) => {
            return write_many(reply, value, run_of, count, row.paired_in(reply));
        }
    }
    Continuation::Done
}

fn write_many<T: Clone + Send + 'static>(
    reply: &mut Writer,
    value: &T,
    run_of: fn(&T) -> Run,
    count: i64,
    row: Row,
) -> Continuation {
    let (len, rows) = (run_of(value).len(), count.unsigned_abs() as usize);
    let mut ranks: Box<dyn Iterator<Item = usize> + Send> = match count {
        ..0 => Box::new((0..rows).map(move |_| fastrand::usize(..len))),
        _ if rows < len => Box::new(draw_ranks(rows, len)),
        _ => return write_array(reply, &run_of(value), row),
    };
    row.array(reply, rows);
    let mut write_next = move |reply: &mut Writer, value: &T| {
        run_of(value)
            .get(ranks.next()?)
            .map(|entry| row.write(reply, entry))
    };
    if write_slice(reply, |reply| write_next(reply, value)) {
        return Continuation::Done;
    }
    let snapshot = value.clone();
    stream(reply, move |reply| write_next(reply, &snapshot))
}
