//! Memory, and how it and the time of an operation grow from one size to ten times that size.

use std::ops::Range;

use anyhow::Result;

use super::append::{BULK, ensure_length, fill, ids, streams, trades};
use super::entry::{Trade, message, seeded};
use super::payloads::{values, varied};
use super::publish::{confirmation, counts, subscribe_patterns};
use super::{Measured, Shape, ensure_count, group};
use crate::figure::{Figure, Unit};
use crate::session::Session;
use crate::wire::{Pipeline, Pool, command, each, rendered};

/// The growth of the server's resident memory since it was `before`, for each of `items`.
pub fn resident(name: &str, session: &Session, before: u64, items: u64) -> Result<Figure> {
    let grown = session.server()?.resident_bytes()?.saturating_sub(before);
    Ok(Figure::new(name, Unit::Bytes, grown as f64 / items as f64))
}

/// `entries` makes the requests for the keys that it is given.
pub fn bytes_an_entry(session: &mut Session, entries: fn(&[String]) -> Pool) -> Measured {
    const ENTRIES: u64 = 2_000_000;
    let (keys, before) = (streams(session), session.server()?.resident_bytes()?);
    fill(session, &entries(&keys), BULK, ENTRIES)?;
    ensure_length(session, &keys, ENTRIES)?;
    Ok(vec![resident("resident bytes", session, before, ENTRIES)?])
}

/// Grows to a tenth of `most` items and then to all. `add` adds the items with the given numbers,
/// and returns how many operations its last run made.
fn grow(session: &Session, most: u64, mut add: impl FnMut(Range<u64>) -> Result<u64>) -> Measured {
    let before = session.server()?.resident_bytes()?;
    let (mut times, mut sizes) = (Vec::new(), Vec::new());
    for (scale, items) in [("1×", 0..most / 10), ("10×", most / 10..most)] {
        let operations = add(items.clone())?;
        let elapsed = session.usage().elapsed;
        times.push(Figure::time(
            format!("time an operation, {scale}"),
            elapsed,
            operations,
        ));
        sizes.push(resident(
            &format!("resident bytes each, {scale}"),
            session,
            before,
            items.end,
        )?);
    }
    times.extend(sizes);
    Ok(times)
}

fn grow_streams(
    session: &Session,
    keys: &[String],
    pool: &Pool,
    shape: Shape,
    most: u64,
) -> Measured {
    grow(session, most, |items| {
        fill(session, pool, shape, items.end - items.start)?;
        ensure_length(session, keys, items.end)?;
        Ok(items.end - items.start)
    })
}

pub fn entries(session: &mut Session) -> Measured {
    let keys = streams(session);
    grow_streams(session, &keys, &trades(&keys, &[]), BULK, 20_000_000)
}

pub fn kilobyte_values(session: &mut Session) -> Measured {
    let keys = streams(session);
    grow_streams(
        session,
        &keys,
        &values(&keys, 1000),
        Shape::new(16, 16),
        500_000,
    )
}

pub fn megabyte_values(session: &mut Session) -> Measured {
    let keys = streams(session);
    grow_streams(
        session,
        &keys,
        &values(&keys, 1_000_000),
        Shape::new(2, 1),
        500,
    )
}

pub fn varied_fields(session: &mut Session) -> Measured {
    let keys = streams(session);
    grow_streams(session, &keys, &varied(&keys), BULK, 2_000_000)
}

/// Streams of one entry each.
pub fn small_streams(session: &mut Session) -> Measured {
    let mut rng = seeded();
    let trades: Vec<_> = (0..10_000).map(|_| Trade::random(&mut rng)).collect();
    let key = |number: u64| format!("stream:{number}");
    grow(session, 1_000_000, |items| {
        let count = items.end - items.start;
        let pool = Pool::render(count as usize, |index, out| {
            trades[index % trades.len()].xadd(&key(items.start + index as u64), &[], out);
        });
        let client = |index| {
            let share = count / 10;
            Pipeline::new(128, pool.requests((index * share) as usize), ids()).exactly(share)
        };
        session.run(&mut (0..10).map(client).collect::<Vec<_>>())?;
        let sample: Vec<_> = items.step_by(997).map(key).collect();
        ensure_length(session, &sample, sample.len() as u64)?;
        Ok(count)
    })
}

/// Entries that are read and never acknowledged. The stream is there before the first reading.
pub fn pending_entries(session: &mut Session) -> Measured {
    const MOST: u64 = 1_000_000;
    let keys = [session.key("stream")];
    let key = &keys[0];
    group::create(session, key)?;
    fill(session, &trades(&keys, &[]), BULK, MOST)?;
    grow(session, MOST, |items| {
        let count = items.end - items.start;
        let consumer = |index| {
            let read = group::read_request(key, &format!("consumer-{index}"), &[]);
            let replies = each(|reply| {
                ensure_count(
                    "a read's length",
                    group::read_head(reply, key)?,
                    group::COUNT,
                )?;
                (0..group::COUNT).try_for_each(|_| Trade::check(reply).map(drop))
            });
            let requests = rendered(0, move |_, out| out.extend_from_slice(&read));
            Pipeline::new(1, requests, replies).exactly(count / group::COUNT / 8)
        };
        session.run(&mut (0..8).map(consumer).collect::<Vec<_>>())?;
        group::ensure_counts(session, key, items.end, items.end)?;
        Ok(count)
    })
}

/// A pattern of one of the three usual forms.
fn pattern(n: u64) -> String {
    match n % 3 {
        0 => format!("md.sym{n}.*"),
        1 => format!("*.sym{n}.trade"),
        _ => format!("md*.sym{n}.*e"),
    }
}

/// An operation subscribes to a new pattern and drops the oldest. All are replaced three times.
pub fn pattern_churn(session: &mut Session) -> Measured {
    let (subscriber, mut next) = (session.connect()?, 0);
    grow(session, 100_000, |items| {
        let (held, added) = (items.end, items.end - items.start);
        subscribe_patterns(
            session,
            &subscriber,
            next..next + added,
            items.start,
            pattern,
        )?;
        let (first, replaced) = (next + added, 3 * held);
        next = first + replaced;
        let pool = Pool::render(replaced as usize, |index, out| {
            command(out, &["PSUBSCRIBE", &pattern(first + index as u64)]);
            command(
                out,
                &["PUNSUBSCRIBE", &pattern(first + index as u64 - held)],
            );
        });
        let replies = each(|reply| {
            confirmation(reply, b"*3\r\n$10\r\npsubscribe\r\n", held + 1)?;
            confirmation(reply, b"*3\r\n$12\r\npunsubscribe\r\n", held)
        });
        let mut client = Pipeline::new(256, pool.requests(0), replies).exactly(replaced);
        session.run_on(&mut [(&subscriber, &mut client)])?;
        Ok(replaced)
    })
}

/// Each publish goes to a new channel, which none of 30 patterns matches.
pub fn fresh_channels(session: &mut Session) -> Measured {
    let subscriber = session.connect()?;
    subscribe_patterns(session, &subscriber, 0..30, 0, pattern)?;
    grow(session, 2_000_000, |items| {
        let count = items.end - items.start;
        let pool = Pool::render(count as usize, |index, out| {
            let channel = format!("md.order{}.trade", items.start + index as u64);
            command(out, &[b"PUBLISH", channel.as_bytes(), &message(0)]);
        });
        session.run(&mut [Pipeline::new(512, pool.requests(0), counts(0)).exactly(count)])?;
        Ok(count)
    })
}

/// One connection times single requests; the others have each made one, and are idle.
pub fn idle_connections(session: &mut Session) -> Measured {
    const REQUESTS: u64 = 20_000;
    let mut idle = Vec::new();
    grow(session, 10_000, |items| {
        // With the working connection this reaches the peers' default `maxclients` exactly.
        while idle.len() as u64 + 1 < items.end {
            let connection = session.connect()?;
            connection.call(&["PING"])?;
            idle.push(connection);
        }
        let requests = rendered(0, |_, out| command(out, &["PING"]));
        let replies = each(|reply| reply.literal(b"+PONG\r\n"));
        let mut client = Pipeline::new(1, requests, replies).exactly(REQUESTS);
        session.run_on(&mut [(&session.control, &mut client)])?;
        Ok(REQUESTS)
    })
}
