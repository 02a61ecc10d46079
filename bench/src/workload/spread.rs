//! Requests whose keys are spread over the shards.

use anyhow::{Context, Result};
use fastrand::Rng;

use super::append::{self, ensure_length, streams};
use super::entry::{Trade, seeded};
use super::{Measured, Shape};
use crate::figure::Figure;
use crate::session::Session;
use crate::wire::{Pipeline, Pool, command, each};

pub const TRANSACTION_LEN: usize = 4;
const POLLED_STREAMS: usize = 8;
const POOL_REQUESTS: usize = 20_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Request {
    /// `XADD` to a random stream.
    Append,
    /// `MULTI`, `XADD`s to random streams, and `EXEC`.
    Transaction,
    /// `XREAD` of random streams, from the ID after which they have nothing.
    Poll,
}

impl Request {
    pub fn write(self, keys: &[String], rng: &mut Rng, out: &mut Vec<u8>) {
        match self {
            Self::Append => Trade::random(rng).xadd(&keys[rng.usize(..keys.len())], &[], out),
            Self::Transaction => {
                command(out, &["MULTI"]);
                (0..TRANSACTION_LEN).for_each(|_| Self::Append.write(keys, rng, out));
                command(out, &["EXEC"]);
            }
            Self::Poll => {
                let mut words = vec!["XREAD", "STREAMS"];
                while words.len() < 2 + POLLED_STREAMS {
                    let key = keys[rng.usize(..keys.len())].as_str();
                    words.extend((!words.contains(&key)).then_some(key));
                }
                words.extend(["1-1"; POLLED_STREAMS]);
                command(out, &words);
            }
        }
    }

    /// The request that makes a stream, with the one entry that [`Self::Poll`] has already read.
    pub fn creation(key: &str) -> [&str; 5] {
        ["XADD", key, "1-1", "side", "B"]
    }

    /// How many entries it adds.
    pub fn appends(self) -> u64 {
        match self {
            Self::Append => 1,
            Self::Transaction => TRANSACTION_LEN as u64,
            Self::Poll => 0,
        }
    }

    pub fn shape(self) -> Shape {
        match self {
            Self::Append => append::BULK,
            Self::Transaction => Shape::new(16, 8),
            Self::Poll => Shape::new(16, 16),
        }
    }
}

pub fn rate(session: &mut Session, request: Request, shape: Shape) -> Measured {
    let answered = run(session, request, shape)?;
    let elapsed = session.usage().elapsed;
    Ok(vec![Figure::rate("requests", answered, elapsed)])
}

/// The server's CPU time for one request.
pub fn cost(session: &mut Session, request: Request) -> Measured {
    let answered = run(session, request, request.shape())?;
    let cpu = session.usage().server_cpu.context("no CPU time")?;
    Ok(vec![Figure::time("CPU time a request", cpu, answered)])
}

fn run(session: &Session, request: Request, shape: Shape) -> Result<u64> {
    let (keys, mut rng) = (streams(session), seeded());
    for key in &keys {
        session.control.call(&Request::creation(key))?;
    }
    let pool = Pool::render(POOL_REQUESTS, |_, out| request.write(&keys, &mut rng, out));
    let queued = "+QUEUED\r\n".repeat(TRANSACTION_LEN);
    let head = match request {
        Request::Append => String::new(),
        Request::Transaction => format!("+OK\r\n{queued}*{TRANSACTION_LEN}\r\n"),
        Request::Poll => "*-1\r\n".to_owned(),
    };
    let client = |index| {
        let replies = each(|reply| {
            reply.literal(head.as_bytes())?;
            (0..request.appends()).try_for_each(|_| reply.id().map(drop))
        });
        let first = index * pool.items() / shape.connections;
        Pipeline::new(shape.depth, pool.requests(first), replies)
    };
    let mut clients: Vec<_> = (0..shape.connections).map(client).collect();
    session.run(&mut clients)?;
    let answered: u64 = clients.iter().map(Pipeline::answered).sum();
    let entries = keys.len() as u64 + answered * request.appends();
    ensure_length(session, &keys, entries)?;
    Ok(answered)
}
