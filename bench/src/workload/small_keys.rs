//! The memory that two million small keys take.

use super::growth::resident;
use super::{Measured, ensure_count};
use crate::session::Session;
use crate::wire::{Pipeline, command, each, rendered};

const KEYS: u64 = 2_000_000;

/// `words` gives the command that makes the key of a number, and `reply` is what that answers.
fn measure(session: &Session, reply: &[u8], words: fn(u64) -> String) -> Measured {
    let before = session.server()?.resident_bytes()?;
    let requests = rendered(0, |number, out| {
        command(out, &words(number).split(' ').collect::<Vec<_>>())
    });
    let client = Pipeline::new(512, requests, each(|got| got.literal(reply)));
    session.run(&mut [client.exactly(KEYS)])?;
    ensure_count("DBSIZE", session.control.integer(&["DBSIZE"])?, KEYS)?;
    Ok(vec![resident("resident bytes", session, before, KEYS)?])
}

pub fn strings(session: &mut Session) -> Measured {
    measure(session, b"+OK\r\n", |it| {
        format!("SET result:{it} done:{it}")
    })
}

pub fn hashes(session: &mut Session) -> Measured {
    measure(session, b":3\r\n", |it| {
        format!(
            "HSET job:{it} name mail attempts {} added {}",
            it % 4,
            1_800_000_000_000 + it
        )
    })
}

pub fn sorted_sets(session: &mut Session) -> Measured {
    measure(session, b":3\r\n", |it| {
        format!(
            "ZADD rate:{it} {} first 2 second 3.5 third",
            1_800_000_000_000 + it
        )
    })
}
