//! `XADD`: plain, capped, and in transactions.

use anyhow::{Result, ensure};

use super::entry::{Trade, seeded};
use super::{Measured, Shape, ensure_count};
use crate::figure::Figure;
use crate::session::{Session, Usage};
use crate::wire::{Pipeline, Pool, Replies, Requests, command, each};

/// The shape that fills a server fastest.
pub const BULK: Shape = Shape::new(16, 128);
const POOL_ENTRIES: usize = 100_000;

pub fn streams(session: &Session) -> Vec<String> {
    (0..16)
        .map(|index| session.key(&format!("stream:{index}")))
        .collect()
}

/// Random entries, each for a random one of `keys`.
pub fn trades(keys: &[String], options: &[&str]) -> Pool {
    let mut rng = seeded();
    Pool::render(POOL_ENTRIES, |_, out| {
        Trade::random(&mut rng).xadd(&keys[rng.usize(..keys.len())], options, out);
    })
}

pub fn ids() -> impl Replies {
    each(|reply| reply.id().map(drop))
}

/// One client for each connection, each at its own place in the pool.
fn appenders(
    pool: &Pool,
    shape: Shape,
) -> impl Iterator<Item = Pipeline<'_, impl Requests, impl Replies>> {
    let first = move |index| index * pool.items() / shape.connections;
    (0..shape.connections)
        .map(move |index| Pipeline::new(shape.depth, pool.requests(first(index)), ids()))
}

/// Appends until the time is up; returns the number acknowledged.
pub fn append(session: &Session, pool: &Pool, shape: Shape) -> Result<u64> {
    let mut clients: Vec<_> = appenders(pool, shape).collect();
    session.run(&mut clients)?;
    Ok(clients.iter().map(Pipeline::answered).sum())
}

/// Appends exactly `count` entries.
pub fn fill(session: &Session, pool: &Pool, shape: Shape, count: u64) -> Result<Usage> {
    let share = |index| (count + index) / shape.connections as u64;
    let clients = appenders(pool, shape)
        .zip(0..)
        .map(|(client, index)| client.exactly(share(index)));
    session.run(&mut clients.collect::<Vec<_>>())
}

pub fn ensure_length(session: &Session, keys: &[String], acknowledged: u64) -> Result<()> {
    let lengths = keys
        .iter()
        .map(|key| session.control.integer(&["XLEN", key]));
    ensure_count(
        "the sum of XLEN",
        lengths.sum::<Result<u64>>()?,
        acknowledged,
    )
}

pub fn plain(session: &mut Session, shape: Shape) -> Measured {
    of(session, shape, |keys| trades(keys, &[]))
}

/// `entries` makes the requests for the keys that it is given.
pub fn of(session: &mut Session, shape: Shape, entries: fn(&[String]) -> Pool) -> Measured {
    let keys = streams(session);
    let appended = append(session, &entries(&keys), shape)?;
    ensure_length(session, &keys, appended)?;
    Ok(vec![Figure::rate(
        "appends",
        appended,
        session.usage().elapsed,
    )])
}

pub fn capped(session: &mut Session, shape: Shape) -> Measured {
    const CAP: u64 = 10_000;
    let keys = streams(session);
    let appended = append(
        session,
        &trades(&keys, &["MAXLEN", "~", &CAP.to_string()]),
        shape,
    )?;
    let mut total = 0;
    for key in &keys {
        let length = session.control.integer(&["XLEN", key])?;
        if length > 0 {
            let added = session
                .control
                .field(&["XINFO", "STREAM", key], "entries-added")?;
            let kept = added.min(CAP)..=2 * CAP;
            ensure!(
                kept.contains(&length),
                "MAXLEN ~ {CAP} left {length} of {added} entries"
            );
            total += added;
        }
    }
    ensure_count("the sum of entries-added", total, appended)?;
    Ok(vec![Figure::rate(
        "appends",
        appended,
        session.usage().elapsed,
    )])
}

/// `MULTI`, 1,000 `XADD`s and `EXEC`, sent as one request.
pub fn transactions(session: &mut Session, shape: Shape) -> Measured {
    const APPENDS: usize = 1000;
    let keys = streams(session);
    let entries = trades(&keys, &[]);
    let mut entries = entries.requests(0);
    let pool = Pool::render(POOL_ENTRIES / APPENDS, |_, out| {
        command(out, &["MULTI"]);
        entries.write(APPENDS as u64, out);
        command(out, &["EXEC"]);
    });
    let head = format!("+OK\r\n{}*{APPENDS}\r\n", "+QUEUED\r\n".repeat(APPENDS));
    let client = |index| {
        let replies = each(|reply| {
            reply.literal(head.as_bytes())?;
            (0..APPENDS).try_for_each(|_| reply.id().map(drop))
        });
        Pipeline::new(
            shape.depth,
            pool.requests(index * pool.items() / shape.connections),
            replies,
        )
    };
    let mut clients: Vec<_> = (0..shape.connections).map(client).collect();
    let usage = session.run(&mut clients)?;
    let appended = clients.iter().map(Pipeline::answered).sum::<u64>() * APPENDS as u64;
    ensure_length(session, &keys, appended)?;
    Ok(vec![Figure::rate("appends", appended, usage.elapsed)])
}
