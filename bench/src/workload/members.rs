//! Hashes and sorted sets, as job frameworks use them.

use anyhow::Result;

use super::entry::seeded;
use super::{Measured, Shape, ensure_count};
use crate::figure::Figure;
use crate::session::Session;
use crate::wire::{Pipeline, Pool, Requests, command, each, rendered};

const HASHES: usize = 10_000;
const FIELDS: [&str; 8] = [
    "name", "state", "attempts", "worker", "added", "started", "progress", "result",
];

/// The members that wait in the sorted set throughout.
const BACKLOG: u64 = 10_000;

/// Sets a random field of a random one of many small hashes.
pub fn hset(session: &mut Session, shape: Shape) -> Measured {
    let keys: Vec<_> = (0..HASHES)
        .map(|it| session.key(&format!("job:{it}")))
        .collect();
    let mut rng = seeded();
    let mut set = |key: &str, field: &str, out: &mut Vec<u8>| {
        command(out, &["HSET", key, field, &rng.u32(..).to_string()])
    };
    let mut slots: Vec<_> = keys
        .iter()
        .flat_map(|key| FIELDS.map(|field| (key, field)))
        .collect();
    seeded().shuffle(&mut slots);
    let pool = Pool::render(slots.len(), |index, out| {
        set(slots[index].0, slots[index].1, out)
    });
    let fill = Pipeline::new(
        128,
        pool.requests(0),
        each(|reply| reply.literal(b":1\r\n")),
    );
    session.run(&mut [fill.exactly(slots.len() as u64)])?;

    let client = |index| {
        let requests = pool.requests(index * slots.len() / shape.connections);
        Pipeline::new(
            shape.depth,
            requests,
            each(|reply| reply.literal(b":0\r\n")),
        )
    };
    let mut clients: Vec<_> = (0..shape.connections).map(client).collect();
    let usage = session.run(&mut clients)?;
    for key in keys.iter().step_by(97) {
        ensure_count(
            "HLEN",
            session.control.integer(&["HLEN", key])?,
            FIELDS.len() as u64,
        )?;
    }
    let writes = clients.iter().map(Pipeline::answered).sum();
    Ok(vec![Figure::rate("HSETs", writes, usage.elapsed)])
}

/// Each connection has a sorted set of delayed jobs. It adds one that is due a little later than
/// the last, give or take, and pops the earliest.
pub fn zadd_and_pop(session: &mut Session, shape: Shape) -> Measured {
    let keys: Vec<_> = (0..shape.connections)
        .map(|it| session.key(&format!("due:{it}")))
        .collect();
    keys.iter().try_for_each(|key| fill(session, key))?;
    let client = |key| {
        Pipeline::new(
            shape.depth.div_ceil(2),
            jobs(key, BACKLOG, true),
            each(|reply| {
                reply.literal(b":1\r\n*2\r\n")?;
                reply.bulk()?;
                reply.bulk().map(drop)
            }),
        )
    };
    let mut clients: Vec<_> = keys.iter().map(|key| client(key)).collect();
    let usage = session.run(&mut clients)?;
    for key in &keys {
        ensure_count("ZCARD", session.control.integer(&["ZCARD", key])?, BACKLOG)?;
    }
    let pairs = clients.iter().map(Pipeline::answered).sum();
    Ok(vec![Figure::rate("jobs", pairs, usage.elapsed)])
}

fn fill(session: &Session, key: &str) -> Result<()> {
    let client = Pipeline::new(
        128,
        jobs(key, 0, false),
        each(|reply| reply.literal(b":1\r\n")),
    );
    session.run(&mut [client.exactly(BACKLOG)]).map(drop)
}

/// Scores are Unix milliseconds.
fn jobs(key: &str, first: u64, pops: bool) -> impl Requests {
    let (mut rng, mut pop) = (seeded(), Vec::new());
    if pops {
        command(&mut pop, &["ZPOPMIN", key]);
    }
    rendered(first, move |number, out| {
        let due_ms = 1_800_000_000_000 + number + rng.u64(..1000);
        command(
            out,
            &["ZADD", key, &due_ms.to_string(), &number.to_string()],
        );
        out.extend_from_slice(&pop);
    })
}
