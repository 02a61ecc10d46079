//! Latency in an open loop: requests leave on a schedule whether or not the server keeps up, and
//! each is timed from its planned send. A stall therefore counts against every request behind it.

use std::hint::spin_loop;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use ringtide_resp::Value;

use super::append::{BULK, ensure_length, fill, ids, streams, trades};
use super::entry::{Trade, message, message_number};
use super::publish::{counts, subscribe};
use super::{Measured, ensure_count, group};
use crate::figure::{Figure, Unit};
use crate::session::Session;
use crate::wire::{
    Client, Flow, Link, Pipeline, Replies, Requests, State, Turn, command, each, interrupted,
    rendered,
};

/// 20,000 requests a second.
const INTERVAL_NS: u64 = 50_000;

/// The delays of events that happen in the order of the schedule.
pub struct Delays(Histogram<u64>);

impl Delays {
    fn new() -> Self {
        let an_hour_ns = 3_600_000_000_000;
        Self(Histogram::new_with_max(an_hour_ns, 3).expect("the bounds are valid"))
    }

    fn record(&mut self, events: u64, now: Duration) {
        for _ in 0..events {
            let planned_ns = self.0.len() * INTERVAL_NS;
            self.0
                .saturating_record((now.as_nanos() as u64).saturating_sub(planned_ns));
        }
    }

    fn at(&self, name: &str, quantile: f64) -> Figure {
        Figure::new(
            name,
            Unit::Nanoseconds,
            self.0.value_at_quantile(quantile) as f64,
        )
    }

    pub fn median(self) -> Vec<Figure> {
        vec![self.at("median", 0.5)]
    }

    pub fn percentiles(self) -> Vec<Figure> {
        let quantiles = [
            ("p50", 0.5),
            ("p99", 0.99),
            ("p99.9", 0.999),
            ("longest", 1.0),
        ];
        quantiles
            .map(|(name, quantile)| self.at(name, quantile))
            .into()
    }
}

/// Sends on the schedule, and times the replies.
struct Sender<'a, Q, R> {
    requests: Q,
    replies: R,
    flow: &'a Flow,
    delays: Delays,
}

impl<'a, Q, R> Sender<'a, Q, R> {
    fn new(requests: Q, replies: R, flow: &'a Flow) -> Self {
        Self {
            requests,
            replies,
            flow,
            delays: Delays::new(),
        }
    }
}

impl<Q: Requests, R: Replies> Client for Sender<'_, Q, R> {
    fn send(&mut self, turn: Turn, out: &mut Vec<u8>) {
        if !turn.stopping {
            let due = turn.now.as_nanos() as u64 / INTERVAL_NS + 1;
            self.requests.write(due - self.flow.sent.replace(due), out);
        }
    }

    fn receive(&mut self, turn: Turn, input: &[u8]) -> Result<usize> {
        let (used, replies) = self.replies.check(input)?;
        self.delays.record(replies, turn.now);
        let surplus = self.delays.0.len().saturating_sub(self.flow.sent.get());
        ensure_count("the number of replies without a request", surplus, 0)?;
        Ok(used)
    }

    fn state(&self, turn: Turn) -> State {
        let done = turn.stopping && self.delays.0.len() == self.flow.sent.get();
        if done { State::Done } else { State::Busy }
    }
}

/// Times deliveries.
struct Receiver<'a> {
    /// The stream that it reads, or none for a subscriber.
    stream: Option<&'a str>,
    /// What starts a subscriber's message, or the request that a reader blocks in.
    frame: Vec<u8>,
    blocked: bool,
    flow: &'a Flow,
    delays: Delays,
}

impl Client for Receiver<'_> {
    fn send(&mut self, _: Turn, out: &mut Vec<u8>) {
        if self.stream.is_some() && !std::mem::replace(&mut self.blocked, true) {
            out.extend_from_slice(&self.frame);
        }
    }

    fn receive(&mut self, turn: Turn, input: &[u8]) -> Result<usize> {
        let mut replies = each(|reply| {
            let mut delivered = 1;
            if let Some(key) = self.stream {
                delivered = group::read_head(reply, key)?;
                (0..delivered).try_for_each(|_| Trade::check(reply).map(drop))?;
                self.blocked = false;
            } else {
                reply.literal(&self.frame)?;
                ensure_count(
                    "a message's number",
                    message_number(reply)?,
                    self.delays.0.len(),
                )?;
            }
            self.delays.record(delivered, turn.now);
            Ok(self.flow.deliver(delivered)?)
        });
        Ok(replies.check(input)?.0)
    }

    fn state(&self, _: Turn) -> State {
        self.flow.state()
    }
}

/// From `PUBLISH` to the subscriber.
pub fn to_subscriber(session: &Session) -> Result<Delays> {
    let (channel, flow) = (session.channel("md.trades"), Flow::new(1));
    let subscriber = subscribe(session, &channel)?;
    let requests = rendered(0, |number, out| {
        command(out, &[b"PUBLISH", channel.as_bytes(), &message(number)]);
    });
    let mut sender = Sender::new(requests, counts(1), &flow);
    let frame = format!("*3\r\n$7\r\nmessage\r\n${}\r\n{channel}\r\n", channel.len()).into_bytes();
    let mut receiver = Receiver {
        stream: None,
        frame,
        blocked: false,
        flow: &flow,
        delays: Delays::new(),
    };
    session.run_spinning(&mut [
        (&subscriber, &mut receiver),
        (&session.control, &mut sender),
    ])?;
    Ok(receiver.delays)
}

/// The same for a client that sleeps in `read`, as those of most libraries do. It has one thread,
/// so a message that is late delays those behind it, which counts against each.
pub fn to_sleeping_subscriber(session: &Session) -> Result<Delays> {
    let (channel, mut delays) = (session.channel("md.trades"), Delays::new());
    let (publisher, subscriber) = (&session.control, subscribe(session, &channel)?);
    let start = Instant::now();
    for number in 0..session.duration.as_nanos() as u64 / INTERVAL_NS {
        while (start.elapsed().as_nanos() as u64) < number * INTERVAL_NS {
            spin_loop();
        }
        let body = message(number);
        publisher.send(&[b"PUBLISH", channel.as_bytes(), &body])?;
        let delivery = subscriber.receive()?;
        delays.record(1, start.elapsed());
        let parts = [b"message", channel.as_bytes(), &body].map(|it| Value::Bulk(it.to_vec()));
        ensure!(delivery == Value::Array(parts.into()), "wrong message");
        ensure!(publisher.receive()? == Value::Integer(1), "wrong count");
        ensure!(!interrupted(), "interrupted");
    }
    Ok(delays)
}

/// From `XADD` to a consumer that is blocked in `XREADGROUP`.
pub fn to_consumer(session: &Session) -> Result<Delays> {
    let (keys, flow) = ([session.key("stream")], Flow::new(1));
    let (key, pool, consumer) = (&keys[0], trades(&keys, &[]), session.connect()?);
    group::create(session, key)?;
    let mut sender = Sender::new(pool.requests(0), ids(), &flow);
    let frame = group::read_request(key, "consumer", &["BLOCK", "0"]);
    let mut receiver = Receiver {
        stream: Some(key),
        frame,
        blocked: false,
        flow: &flow,
        delays: Delays::new(),
    };
    session.run_spinning(&mut [(&consumer, &mut receiver), (&session.control, &mut sender)])?;
    group::ensure_counts(session, key, flow.sent.get(), flow.sent.get())?;
    Ok(receiver.delays)
}

/// From `XADD` to its reply, while `other` does something else on a connection of its own.
pub fn beside(session: &Session, other: Option<&mut dyn Client>) -> Result<Delays> {
    let (keys, flow) = ([session.key("timed")], Flow::new(0));
    let (pool, connection) = (trades(&keys, &[]), session.connect()?);
    let mut sender = Sender::new(pool.requests(0), ids(), &flow);
    let mut all: Vec<Link> = vec![(&session.control, &mut sender)];
    all.extend(other.map(|other| (&connection, other as _)));
    session.run_spinning(&mut all)?;
    ensure_length(session, &keys, flow.sent.get())?;
    Ok(sender.delays)
}

pub fn beside_greedy_neighbour(session: &mut Session) -> Measured {
    let keys = streams(session);
    let pool = trades(&keys, &[]);
    let mut neighbour = Pipeline::new(4096, pool.requests(0), ids());
    let delays = beside(session, Some(&mut neighbour))?;
    ensure_length(session, &keys, neighbour.answered())?;
    Ok(delays.percentiles())
}

pub fn beside_trim(session: &mut Session) -> Measured {
    const ENTRIES: u64 = 2_000_000;
    const KEPT: u64 = 1000;
    let keys = [session.key("stream")];
    fill(session, &trades(&keys, &[]), BULK, ENTRIES)?;
    let request = rendered(0, |_, out| {
        command(out, &["XTRIM", &keys[0], "MAXLEN", &KEPT.to_string()])
    });
    let reply = each(|reply| {
        Ok(ensure_count(
            "the reply to XTRIM",
            reply.integer()?,
            ENTRIES - KEPT,
        )?)
    });
    let mut trim = Later(
        session.duration / 10,
        Pipeline::new(1, request, reply).exactly(1),
    );
    let delays = beside(session, Some(&mut trim))?;
    ensure_length(session, &keys, KEPT)?;
    Ok(delays.percentiles())
}

/// A client that starts after a while, and keeps the run going until it is done.
pub struct Later<C>(pub Duration, pub C);

impl<C: Client> Client for Later<C> {
    fn send(&mut self, turn: Turn, out: &mut Vec<u8>) {
        if turn.now >= self.0 {
            self.1.send(turn, out);
        }
    }

    fn receive(&mut self, turn: Turn, input: &[u8]) -> Result<usize> {
        self.1.receive(turn, input)
    }

    fn state(&self, turn: Turn) -> State {
        if self.1.state(turn) == State::Done {
            State::Done
        } else {
            State::Needed
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_counts_against_every_request_planned_during_it() {
        let mut delays = Delays::new();
        delays.record(2000, Duration::from_millis(100));
        let milliseconds: Vec<_> = delays
            .percentiles()
            .iter()
            .map(|at| (at.value / 1e6).round())
            .collect();
        assert_eq!(milliseconds, [50.0, 99.0, 100.0, 100.0]);
    }
}
