//! `PUBLISH`, to many subscribers or against many patterns. Deliveries are compared byte for byte.

use anyhow::{Result, ensure};

use super::entry::{message, seeded};
use super::{Measured, Shape, ensure_count};
use crate::figure::Figure;
use crate::session::Session;
use crate::wire::{
    Checked, Client, Connection, Exact, Flow, Pipeline, Pool, Reader, Replies, State, Turn,
    command, each, links, rendered,
};

const PATTERNS: u64 = 10_000;
const DEPTH: u64 = 64;

pub fn subscribe(session: &Session, channel: &str) -> Result<Connection> {
    let connection = session.connect()?;
    connection.call(&["SUBSCRIBE", channel])?;
    Ok(connection)
}

/// Subscribes a connection that has `held` subscriptions to `pattern(n)` for each of `numbers`.
pub fn subscribe_patterns(
    session: &Session,
    connection: &Connection,
    numbers: std::ops::Range<u64>,
    mut held: u64,
    pattern: impl Fn(u64) -> String,
) -> Result<()> {
    let requests = rendered(numbers.start, |n, out| {
        command(out, &["PSUBSCRIBE", &pattern(n)])
    });
    let replies = each(|reply| {
        confirmation(reply, b"*3\r\n$10\r\npsubscribe\r\n", held + 1)?;
        held += 1;
        Ok(())
    });
    let mut client = Pipeline::new(256, requests, replies).exactly(numbers.end - numbers.start);
    session.run_on(&mut [(connection, &mut client)]).map(drop)
}

/// Checks the confirmation that starts with `head` and leaves `held` subscriptions.
pub fn confirmation(reply: &mut Reader, head: &[u8], held: u64) -> Checked<()> {
    reply.literal(head)?;
    reply.bulk()?;
    Ok(ensure_count(
        "the number of subscriptions",
        reply.integer()?,
        held,
    )?)
}

/// The replies to `PUBLISH`, each of which must count `receivers`.
pub fn counts(receivers: u64) -> impl Replies {
    each(move |reply| {
        Ok(ensure_count(
            "the reply to PUBLISH",
            reply.integer()?,
            receivers,
        )?)
    })
}

/// What a publisher sends, and what each subscriber must then get.
pub struct Traffic {
    requests: Pool,
    deliveries: Pool,
    flow: fn(u64) -> Flow,
}

impl Traffic {
    pub fn on_channel(channel: &str) -> Self {
        let pool = |verb: &str| {
            Pool::render(1024, |index, out| {
                command(
                    out,
                    &[verb.as_bytes(), channel.as_bytes(), &message(index as u64)],
                );
            })
        };
        Self {
            requests: pool("PUBLISH"),
            deliveries: pool("message"),
            flow: Flow::new,
        }
    }

    /// Publishes until the time is up and all is delivered; returns the number of deliveries.
    pub fn run(
        &self,
        session: &Session,
        publisher: &Connection,
        depth: u64,
        subscribers: &[Connection],
    ) -> Result<u64> {
        let fanout = subscribers.len() as u64;
        let flow = (self.flow)(fanout);
        let mut client =
            Pipeline::new(depth, self.requests.requests(0), counts(fanout)).feeding(&flow);
        let receiver = |_| Subscriber {
            expected: self.deliveries.replies(0),
            flow: &flow,
            got: 0,
        };
        let mut receivers: Vec<_> = subscribers.iter().map(receiver).collect();
        let mut all = links(subscribers, &mut receivers);
        all.push((publisher, &mut client));
        session.run_on(&mut all)?;
        ensure_count(
            "the number of deliveries",
            flow.delivered.get(),
            client.answered() * fanout,
        )?;
        Ok(flow.delivered.get())
    }
}

/// The shape's connections are the subscribers; its depth is the one publisher's.
pub fn fan_out(session: &mut Session, shape: Shape) -> Measured {
    to_subscribers(session, shape, Flow::new)
}

/// The same with a publisher that waits until each batch is delivered.
pub fn fan_out_in_step(session: &mut Session, shape: Shape) -> Measured {
    to_subscribers(session, shape, Flow::in_step)
}

fn to_subscribers(session: &mut Session, shape: Shape, flow: fn(u64) -> Flow) -> Measured {
    let channel = session.channel("md.trades");
    let subscribers = (0..shape.connections).map(|_| subscribe(session, &channel));
    let subscribers = subscribers.collect::<Result<Vec<_>>>()?;
    let traffic = Traffic {
        flow,
        ..Traffic::on_channel(&channel)
    };
    let delivered = traffic.run(session, &session.control, shape.depth, &subscribers)?;
    Ok(vec![Figure::rate(
        "deliveries",
        delivered,
        session.usage().elapsed,
    )])
}

/// One subscriber holds `form` for each `<n>`; a random `md.sym<n>.trade` matches one of them.
pub fn patterns(session: &mut Session, form: &str) -> Measured {
    against_patterns(session, form, |n, _| format!("md.sym{n}.trade"))
}

/// The same with far more channels than a server can remember the matches of.
pub fn patterns_uncached(session: &mut Session) -> Measured {
    let channel = |n, index| format!("md.sym{n}.{index}.trade");
    against_patterns(session, "md*.sym<n>.*e", channel)
}

/// `channel` gets a random `<n>`, and the number of the message.
fn against_patterns(session: &Session, form: &str, channel: fn(u64, usize) -> String) -> Measured {
    let pattern = |n: u64| session.channel(&form.replace("<n>", &n.to_string()));
    let subscriber = session.connect()?;
    subscribe_patterns(session, &subscriber, 0..PATTERNS, 0, pattern)?;
    let mut rng = seeded();
    let symbols: Vec<_> = (0..1 << 18).map(|_| rng.u64(..PATTERNS)).collect();
    let channel = |index: usize| session.channel(&channel(symbols[index], index));
    let requests = Pool::render(symbols.len(), |index, out| {
        let channel = channel(index);
        command(
            out,
            &[b"PUBLISH", channel.as_bytes(), &message(index as u64)],
        );
    });
    let deliveries = Pool::render(symbols.len(), |index, out| {
        let (pattern, channel) = (pattern(symbols[index]), channel(index));
        command(
            out,
            &[
                b"pmessage",
                pattern.as_bytes(),
                channel.as_bytes(),
                &message(index as u64),
            ],
        );
    });
    let traffic = Traffic {
        requests,
        deliveries,
        flow: Flow::new,
    };
    let delivered = traffic.run(session, &session.control, DEPTH, &[subscriber])?;
    Ok(vec![Figure::rate(
        "publishes",
        delivered,
        session.usage().elapsed,
    )])
}

struct Subscriber<'a> {
    expected: Exact<'a>,
    flow: &'a Flow,
    got: u64,
}

impl Client for Subscriber<'_> {
    fn send(&mut self, _: Turn, _: &mut Vec<u8>) {}

    fn receive(&mut self, _: Turn, input: &[u8]) -> Result<usize> {
        let (used, messages) = self.expected.check(input)?;
        self.got += messages;
        ensure!(
            self.got <= self.flow.sent.get(),
            "a subscriber got more than was published"
        );
        self.flow.deliver(messages)?;
        Ok(used)
    }

    fn state(&self, _: Turn) -> State {
        self.flow.state()
    }
}
