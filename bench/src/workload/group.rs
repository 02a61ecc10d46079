//! A consumer group: `XREADGROUP COUNT 100`, then `XACK` of what it gave.

use anyhow::Result;
use ringtide_resp::{Protocol, Writer};

use super::append::{BULK, append, trades};
use super::entry::Trade;
use super::{Measured, ensure_count};
use crate::figure::Figure;
use crate::session::Session;
use crate::wire::{Checked, Client, Reader, Replies, State, Turn, command, each, wrong};

pub const GROUP: &str = "group";
pub const COUNT: u64 = 100;
const CONSUMERS: usize = 8;
const ORDERED_CONSUMERS: usize = 4;

pub fn create(session: &Session, key: &str) -> Result<()> {
    session
        .control
        .call(&["XGROUP", "CREATE", key, GROUP, "0", "MKSTREAM"])
        .map(drop)
}

pub fn read_request(key: &str, consumer: &str, options: &[&str]) -> Vec<u8> {
    let (mut out, count) = (Vec::new(), COUNT.to_string());
    let head = ["XREADGROUP", "GROUP", GROUP, consumer, "COUNT", &count];
    command(&mut out, &[&head, options, &["STREAMS", key, ">"]].concat());
    out
}

/// Checks the reply to `read_request` up to its entries, and returns their number.
pub fn read_head(reply: &mut Reader, key: &str) -> Checked<u64> {
    let whole = reply.0;
    reply.literal(b"*1\r\n*2\r\n")?;
    let (name, entries) = (reply.bulk()?, reply.array()?);
    if name != key.as_bytes() || !(1..=COUNT).contains(&entries) {
        return Err(wrong("1 to 100 entries of the stream", whole).into());
    }
    Ok(entries)
}

pub fn ensure_counts(session: &Session, key: &str, read: u64, pending: u64) -> Result<()> {
    let field = |name| session.control.field(&["XINFO", "GROUPS", key], name);
    ensure_count("the group's entries-read", field("entries-read")?, read)?;
    ensure_count("the group's pending", field("pending")?, pending)
}

/// The stream is filled for twice the length of the run, so a faster server gets more entries.
/// Should it still run dry, the run ends there and the rate is over the time that it took.
pub fn consume(session: &mut Session) -> Measured {
    consume_by(session, CONSUMERS, None)
}

/// The same with few enough consumers that they never hold all symbols, in order by `field` or not.
pub fn consume_symbols(session: &mut Session, field: Option<&str>) -> Measured {
    consume_by(session, ORDERED_CONSUMERS, field)
}

fn consume_by(session: &mut Session, count: usize, field: Option<&str>) -> Measured {
    let keys = [session.key("stream")];
    let (key, pool) = (&keys[0], trades(&keys, &[]));
    create(session, key)?;
    if let Some(field) = field {
        session.control.call(&["XORDER", key, GROUP, "BY", field])?;
    }
    let stored = append(session, &pool, BULK)? + append(session, &pool, BULK)?;
    let mut consumers: Vec<_> = (0..count).map(|index| Consumer::new(key, index)).collect();
    let usage = session.run(&mut consumers)?;
    let acknowledged = consumers.iter().map(|consumer| consumer.acknowledged).sum();
    // Under an order, one consumer can find nothing while the others hold what is left.
    let dry = consumers.iter().filter(|it| it.step == Step::Dry).count();
    if dry == count || (dry > 0 && field.is_none()) {
        ensure_count(
            "the number of entries read to the end",
            acknowledged,
            stored,
        )?;
    }
    ensure_counts(session, key, acknowledged, 0)?;
    Ok(vec![Figure::rate("entries", acknowledged, usage.elapsed)])
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Read,
    Reading,
    Ack(u64),
    Acking(u64),
    Dry,
}

struct Consumer<'a> {
    key: &'a str,
    read: Vec<u8>,
    /// The IDs of the latest read, as bulk strings.
    ids: Vec<u8>,
    step: Step,
    acknowledged: u64,
}

impl<'a> Consumer<'a> {
    fn new(key: &'a str, index: usize) -> Self {
        let read = read_request(key, &format!("consumer-{index}"), &[]);
        Self {
            key,
            read,
            ids: Vec::new(),
            step: Step::Read,
            acknowledged: 0,
        }
    }

    fn check(&mut self, reply: &mut Reader) -> Checked<()> {
        self.step = match self.step {
            Step::Reading if reply.0.starts_with(b"*-") => {
                reply.literal(b"*-1\r\n")?;
                Step::Dry
            }
            Step::Reading => Step::Ack(self.take_entries(reply)?),
            Step::Acking(entries) => {
                ensure_count("the reply to XACK", reply.integer()?, entries)?;
                self.acknowledged += entries;
                Step::Read
            }
            _ => return Err(wrong("nothing", reply.0).into()),
        };
        Ok(())
    }

    fn take_entries(&mut self, reply: &mut Reader) -> Checked<u64> {
        let entries = read_head(reply, self.key)?;
        self.ids.clear();
        for _ in 0..entries {
            let entry = reply.0;
            let id = Trade::check(reply)?;
            let id_end = id.as_ptr_range().end.addr() - entry.as_ptr().addr() + "\r\n".len();
            self.ids.extend_from_slice(&entry["*2\r\n".len()..id_end]);
        }
        Ok(entries)
    }
}

impl Client for Consumer<'_> {
    fn send(&mut self, turn: Turn, out: &mut Vec<u8>) {
        match self.step {
            Step::Read if !turn.stopping => {
                out.extend_from_slice(&self.read);
                self.step = Step::Reading;
            }
            Step::Ack(entries) => {
                let mut writer = Writer::new(out, Protocol::Resp2);
                writer.array(3 + entries as usize);
                ["XACK", self.key, GROUP]
                    .iter()
                    .for_each(|word| writer.bulk(word.as_bytes()));
                out.extend_from_slice(&self.ids);
                self.step = Step::Acking(entries);
            }
            _ => {}
        }
    }

    fn receive(&mut self, _: Turn, input: &[u8]) -> Result<usize> {
        Ok(each(|reply| self.check(reply)).check(input)?.0)
    }

    fn state(&self, turn: Turn) -> State {
        let done = self.step == Step::Dry || (self.step == Step::Read && turn.stopping);
        if done { State::Done } else { State::Busy }
    }
}
