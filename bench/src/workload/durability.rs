//! The log: the time to restart, and what a checkpoint does to requests.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use super::append::{BULK, ensure_length, fill, streams, trades};
use super::latency::{Later, beside};
use super::payloads::values;
use super::{Measured, Shape};
use crate::figure::Figure;
use crate::session::Session;
use crate::wire::{Client, Pool, Replies, State, Turn, command, each, interrupted};

const POLL: Duration = Duration::from_millis(20);

pub fn restart_with_small_entries(session: &mut Session) -> Measured {
    let keys = streams(session);
    restart(session, &keys, &trades(&keys, &[]), BULK, 3_000_000)
}

pub fn restart_with_a_gigabyte(session: &mut Session) -> Measured {
    let keys = streams(session);
    restart(
        session,
        &keys,
        &values(&keys, 1000),
        Shape::new(16, 16),
        1_000_000,
    )
}

/// The time from a new start, after `kill -9`, until the newest entries are served again.
fn restart(
    session: &mut Session,
    keys: &[String],
    pool: &Pool,
    shape: Shape,
    entries: u64,
) -> Measured {
    fill(session, pool, shape, entries)?;
    let newest = |session: &Session| {
        let last = |key: &String| {
            session
                .control
                .call(&["XREVRANGE", key, "+", "-", "COUNT", "100"])
        };
        keys.iter().map(last).collect::<Result<Vec<_>>>()
    };
    let before = newest(session)?;
    // The peers hold acknowledged writes back while the disk is busy, and would lose them.
    wait_for_log(session)?;
    let down = session.crash()?;
    let start = Instant::now();
    ensure!(
        newest(session)? == before,
        "the newest entries changed in the restart"
    );
    let serving = down + start.elapsed();
    ensure_length(session, keys, entries)?;
    Ok(vec![Figure::time("until serving", serving, 1)])
}

pub fn checkpoint_of_small_entries(session: &mut Session) -> Measured {
    let keys = streams(session);
    checkpoint(session, &keys, &trades(&keys, &[]), BULK, 2_000_000)
}

pub fn checkpoint_of_a_gigabyte(session: &mut Session) -> Measured {
    let keys = streams(session);
    checkpoint(
        session,
        &keys,
        &values(&keys, 1000),
        Shape::new(16, 16),
        1_000_000,
    )
}

fn checkpoint(
    session: &Session,
    keys: &[String],
    pool: &Pool,
    shape: Shape,
    entries: u64,
) -> Measured {
    // Otherwise automatic checkpoints could leave little for the measured one to write.
    session
        .control
        .call(&["CONFIG", "SET", "auto-aof-rewrite-percentage", "0"])?;
    fill(session, pool, shape, entries)?;
    wait_for_log(session)?;
    let delays = beside(
        session,
        Some(&mut Later(session.duration / 10, Checkpoint::Start)),
    )?;
    ensure_length(session, keys, entries)?;
    Ok(delays.percentiles())
}

fn wait_for_log(session: &Session) -> Result<()> {
    let start = Instant::now();
    loop {
        let info = session.control.text(&["INFO", "persistence"])?;
        let unwritten = |line: &str| {
            line.strip_prefix("aof_buffer_length:")
                .is_some_and(|n| n != "0")
        };
        if !is_rewriting(&info)? && !info.lines().any(unwritten) {
            return Ok(());
        }
        ensure!(!interrupted(), "interrupted");
        ensure!(
            start.elapsed() < Duration::from_secs(300),
            "the log did not come to rest"
        );
        std::thread::sleep(POLL);
    }
}

/// Reads `INFO persistence`: whether a checkpoint is running or about to.
fn is_rewriting(info: &str) -> Result<bool> {
    let has = |field: &str| info.lines().any(|line| line == field);
    ensure!(
        info.contains("aof_rewrite_in_progress:"),
        "INFO has no aof_rewrite_in_progress"
    );
    ensure!(
        !has("aof_last_bgrewrite_status:err"),
        "the checkpoint failed"
    );
    Ok(!has("aof_rewrite_in_progress:0") || has("aof_rewrite_scheduled:1"))
}

/// Starts a checkpoint and watches it to its end.
#[derive(Clone, Copy, PartialEq)]
enum Checkpoint {
    Start,
    Starting,
    AskAt(Duration),
    Asking,
    Finished,
}

impl Client for Checkpoint {
    fn send(&mut self, turn: Turn, out: &mut Vec<u8>) {
        match *self {
            Self::Start => {
                command(out, &["BGREWRITEAOF"]);
                *self = Self::Starting;
            }
            Self::AskAt(time) if turn.now >= time => {
                command(out, &["INFO", "persistence"]);
                *self = Self::Asking;
            }
            _ => {}
        }
    }

    fn receive(&mut self, turn: Turn, input: &[u8]) -> Result<usize> {
        let mut replies = each(|reply| {
            let running = match *self {
                Self::Starting => reply.status().map(|()| true)?,
                Self::Asking => is_rewriting(&String::from_utf8_lossy(reply.bulk()?))?,
                _ => return Err(anyhow!("the server sent a reply without a request").into()),
            };
            *self = if running {
                Self::AskAt(turn.now + POLL)
            } else {
                Self::Finished
            };
            Ok(())
        });
        Ok(replies.check(input)?.0)
    }

    fn state(&self, _: Turn) -> State {
        if *self == Self::Finished {
            State::Done
        } else {
            State::Busy
        }
    }
}
