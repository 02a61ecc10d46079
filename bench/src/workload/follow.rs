//! One stream to many readers: with `XSUBSCRIBE`, or with one blocked `XREAD` after another.

use anyhow::{Result, ensure};

use super::append::{ensure_length, ids, trades};
use super::entry::Trade;
use super::{Measured, Shape, ensure_count};
use crate::figure::Figure;
use crate::session::Session;
use crate::wire::{
    Checked, Client, Flow, Pipeline, Reader, Replies, State, Turn, command, each, links, wrong,
};

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Subscribe,
    Read,
}

pub fn by_subscription(session: &mut Session, shape: Shape) -> Measured {
    fan_out(session, shape, Way::Subscribe)
}

pub fn by_blocked_reads(session: &mut Session, shape: Shape) -> Measured {
    fan_out(session, shape, Way::Read)
}

/// The shape's connections are the readers; its depth is the one writer's.
fn fan_out(session: &mut Session, shape: Shape, way: Way) -> Measured {
    let keys = [session.key("feed")];
    let (key, pool) = (&keys[0], trades(&keys, &[]));
    let connections = session.connections(shape.connections)?;
    if way == Way::Subscribe {
        for connection in &connections {
            connection.call(&["XSUBSCRIBE", key, "0"])?;
        }
    }
    let flow = Flow::new(shape.connections as u64);
    let mut writer = Pipeline::new(shape.depth, pool.requests(0), ids()).feeding(&flow);
    let watcher = |_| Watcher {
        key,
        way,
        flow: &flow,
        last_id: b"0".to_vec(),
        must_ask: way == Way::Read,
        entries_left: 0,
        got: 0,
    };
    let mut watchers: Vec<_> = connections.iter().map(watcher).collect();
    let mut all = links(&connections, &mut watchers);
    all.push((&session.control, &mut writer));
    let usage = session.run_on(&mut all)?;
    for watcher in &watchers {
        ensure_count("a reader's entries", watcher.got, writer.answered())?;
        let is_level = watcher.last_id == watchers[0].last_id;
        ensure!(is_level, "the readers ended at different entries");
    }
    ensure_length(session, &keys, writer.answered())?;
    let delivered = flow.delivered.get();
    Ok(vec![Figure::rate("deliveries", delivered, usage.elapsed)])
}

struct Watcher<'a> {
    key: &'a str,
    way: Way,
    flow: &'a Flow,
    /// The end of the last whole reply or message.
    last_id: Vec<u8>,
    must_ask: bool,
    entries_left: u64,
    got: u64,
}

impl Watcher<'_> {
    /// Takes a head or one entry, so that a long reply is not checked again as more of it comes.
    #[inline(always)]
    fn check(&mut self, reply: &mut Reader) -> Checked<()> {
        if self.entries_left == 0 {
            return self.check_head(reply);
        }
        let id = Trade::check(reply)?;
        (self.entries_left, self.got) = (self.entries_left - 1, self.got + 1);
        if self.entries_left == 0 {
            id.clone_into(&mut self.last_id);
            self.must_ask = self.way == Way::Read;
        }
        Ok(())
    }

    fn check_head(&mut self, reply: &mut Reader) -> Checked<()> {
        let whole = reply.0;
        reply.literal(match self.way {
            Way::Subscribe => b"*3\r\n$8\r\nxmessage\r\n",
            Way::Read => b"*1\r\n*2\r\n",
        })?;
        let (name, entries) = (reply.bulk()?, reply.array()?);
        if name != self.key.as_bytes() || entries == 0 {
            return Err(wrong("entries of the stream", whole).into());
        }
        self.entries_left = entries;
        Ok(())
    }
}

impl Client for Watcher<'_> {
    fn send(&mut self, _: Turn, out: &mut Vec<u8>) {
        if std::mem::take(&mut self.must_ask) {
            let (key, after) = (self.key.as_bytes(), &self.last_id[..]);
            command(
                out,
                &[b"XREAD", &b"BLOCK"[..], b"0", b"STREAMS", key, after],
            );
        }
    }

    fn receive(&mut self, _: Turn, input: &[u8]) -> Result<usize> {
        let before = self.got;
        let (used, _) = each(|reply| self.check(reply)).check(input)?;
        self.flow.deliver(self.got - before)?;
        Ok(used)
    }

    fn state(&self, _: Turn) -> State {
        self.flow.state()
    }
}
