//! Delayed entries: `XDELAY`, beside a sorted set from which a polled script moves them to the stream.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use hdrhistogram::Histogram;
use ringtide_resp::Value;

use super::append::{BULK, ensure_length};
use super::entry::{Trade, seeded};
use super::{Measured, Shape, ensure_count};
use crate::figure::{Figure, Unit};
use crate::session::Session;
use crate::wire::{
    Client, Connection, Pipeline, Pool, Replies, Requests, State, Turn, command, each, links,
};

/// It answers as `XLEN` does. A member is a number, which makes it unique, and the trade's values.
const MOVE_DUE: &str = "
    local due = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, 2048)
    for _, member in ipairs(due) do
        local sym, px, qty = string.match(member, ' (%S+) (%S+) (%S+)')
        redis.call('XADD', KEYS[2], '*', 'sym', sym, 'px', px, 'qty', qty, 'side', 'B')
    end
    if #due > 0 then redis.call('ZREMRANGEBYRANK', KEYS[1], 0, #due - 1) end
    return redis.call('XLEN', KEYS[2])";
/// On a quiet server.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
const POOL_ENTRIES: usize = 100_000;
const HOUR_MS: u64 = 3_600_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Xdelay,
    PolledSet,
}

fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn unix_ms() -> u64 {
    unix_time().as_millis() as u64
}

struct Scheduler {
    method: Method,
    stream: String,
    set: String,
    /// The hash of the script, if it is used.
    script: String,
    /// Trades with their delays, and for `XDELAY` as requests.
    trades: Vec<(u64, Trade)>,
    pool: Pool,
    sent: Cell<u64>,
}

impl Scheduler {
    fn new(session: &Session, method: Method, delays_ms: std::ops::Range<u64>) -> Result<Self> {
        let (stream, mut rng) = (session.key("stream"), seeded());
        let draw = |_| (rng.u64(delays_ms.clone()), Trade::random(&mut rng));
        let trades: Vec<_> = (0..POOL_ENTRIES).map(draw).collect();
        let pool = Pool::render(POOL_ENTRIES, |index, out| {
            let (delay_ms, trade) = (trades[index].0.to_string(), &trades[index].1);
            let head = ["XDELAY", &stream, "AFTER", &delay_ms, "FIELDS"];
            command(out, &[&head[..], &trade.words()].concat());
        });
        Ok(Self {
            method,
            stream,
            set: session.key("delayed"),
            script: match method {
                Method::Xdelay => String::new(),
                Method::PolledSet => session.control.text(&["SCRIPT", "LOAD", MOVE_DUE])?,
            },
            trades,
            pool,
            sent: Cell::new(0),
        })
    }

    fn producer(&self, depth: u64) -> Pipeline<'_, impl Requests, impl Replies> {
        let replies = each(|reply| match self.method {
            Method::Xdelay => reply.bulk().map(drop),
            Method::PolledSet => reply.literal(b":1\r\n"),
        });
        Pipeline::new(depth, self, replies)
    }

    fn next_member(&self, trade: &Trade) -> String {
        let [_, sym, _, px, _, qty, ..] = trade.words();
        format!(
            "{} {sym} {px} {qty}",
            self.sent.replace(self.sent.get() + 1)
        )
    }

    fn schedule_one(&self, connection: &Connection, due_ms: u64) -> Result<Value> {
        let (due, trade) = (due_ms.to_string(), &self.trades[0].1);
        match self.method {
            Method::Xdelay => {
                let head = ["XDELAY", &self.stream, "AT", &due, "FIELDS"];
                connection.call(&[&head[..], &trade.words()].concat())
            }
            Method::PolledSet => {
                connection.call(&["ZADD", &self.set, &due, &self.next_member(trade)])
            }
        }
    }

    fn ensure_waiting(&self, session: &Session, expected: u64) -> Result<()> {
        let waiting = match self.method {
            Method::Xdelay => (session.control).field(&["XDELAYED", &self.stream], "waiting"),
            Method::PolledSet => session.control.integer(&["ZCARD", &self.set]),
        };
        ensure_count("the number of waiting entries", waiting?, expected)
    }
}

impl Requests for &Scheduler {
    fn write(&mut self, count: u64, out: &mut Vec<u8>) {
        let first = self.sent.get() as usize % POOL_ENTRIES;
        if self.method == Method::Xdelay {
            self.sent.update(|sent| sent + count);
            return self.pool.requests(first).write(count, out);
        }
        let (now_ms, trades) = (unix_ms(), self.trades[first..].iter().chain(&self.trades));
        for (delay_ms, trade) in trades.take(count as usize) {
            let (due, member) = ((now_ms + delay_ms).to_string(), self.next_member(trade));
            command(out, &["ZADD", &self.set, &due, &member]);
        }
    }
}

/// Asks for the stream's length until every entry is in it. The script moves them meanwhile.
struct Poller<'a> {
    scheduler: &'a Scheduler,
    is_asking: bool,
    appended: u64,
}

impl Client for Poller<'_> {
    fn send(&mut self, turn: Turn, out: &mut Vec<u8>) {
        if self.state(turn) == State::Done || std::mem::replace(&mut self.is_asking, true) {
            return;
        }
        let (it, now) = (self.scheduler, unix_ms().to_string());
        match it.method {
            Method::Xdelay => command(out, &["XLEN", &it.stream]),
            Method::PolledSet => {
                command(
                    out,
                    &["EVALSHA", &it.script, "2", &it.set, &it.stream, &now],
                );
            }
        }
    }

    fn receive(&mut self, _: Turn, input: &[u8]) -> Result<usize> {
        let mut replies = each(|reply| {
            (self.appended, self.is_asking) = (reply.integer()?, false);
            Ok(())
        });
        Ok(replies.check(input)?.0)
    }

    fn state(&self, turn: Turn) -> State {
        let is_drained = !self.is_asking && self.appended >= self.scheduler.sent.get();
        match turn.stopping && is_drained {
            true => State::Done,
            false => State::Busy,
        }
    }
}

/// Entries are delayed by 1 to 50 ms. The time runs until the last one is in the stream.
pub fn rate(session: &mut Session, method: Method, shape: Shape) -> Measured {
    let scheduler = &Scheduler::new(session, method, 1..51)?;
    let producers = (0..shape.connections).map(|_| scheduler.producer(shape.depth));
    let mut producers: Vec<_> = producers.collect();
    let mut poller = Poller {
        scheduler,
        is_asking: false,
        appended: 0,
    };
    let connections = session.connections(shape.connections)?;
    let mut all = links(&connections, &mut producers);
    all.push((&session.control, &mut poller));
    let usage = session.run_on(&mut all)?;
    let sent = scheduler.sent.get();
    ensure_length(session, std::slice::from_ref(&scheduler.stream), sent)?;
    scheduler.ensure_waiting(session, 0)?;
    Ok(vec![Figure::rate("entries", sent, usage.elapsed)])
}

/// While `waiting` entries are due in an hour or two: the CPU time of an idle second, and how long
/// after its time a blocked reader gets one more.
pub fn lateness(session: &mut Session, method: Method, waiting: u64) -> Measured {
    const FILLED_AT_ONCE: u64 = 1_000_000;
    let scheduler = &Scheduler::new(session, method, HOUR_MS..2 * HOUR_MS)?;
    while let left @ 1.. = waiting - scheduler.sent.get() {
        let share = |index| (left.min(FILLED_AT_ONCE) + index) / BULK.connections as u64;
        let producer = |index| scheduler.producer(BULK.depth).exactly(share(index));
        session.run(&mut Vec::from_iter(
            (0..BULK.connections as u64).map(producer),
        ))?;
    }
    await_checkpoints(session)?;

    let (connection, is_done) = (session.connect()?, AtomicBool::new(false));
    let (script, set, stream) = (&scheduler.script, &scheduler.set, &scheduler.stream);
    let poll = || {
        while method == Method::PolledSet && !is_done.load(Ordering::Relaxed) {
            connection.call(&["EVALSHA", script, "2", set, stream, &unix_ms().to_string()])?;
            sleep(POLL_INTERVAL);
        }
        Ok(())
    };
    let figures = scope(|scope| {
        let poller = scope.spawn(poll);
        let figures = measure_quietly(session, scheduler);
        is_done.store(true, Ordering::Relaxed);
        let polled: Result<()> = poller.join().ok().context("the poller has panicked")?;
        polled.and(figures)
    })?;
    scheduler.ensure_waiting(session, waiting)?;
    Ok(figures)
}

fn await_checkpoints(session: &Session) -> Result<()> {
    let start = Instant::now();
    loop {
        sleep(Duration::from_millis(300));
        let info = session.control.text(&["INFO", "persistence"])?;
        if !info.contains("_in_progress:1") {
            return Ok(());
        }
        ensure!(start.elapsed().as_secs() < 120, "a checkpoint does not end");
    }
}

fn measure_quietly(session: &Session, scheduler: &Scheduler) -> Measured {
    const SAMPLES: u64 = 1000;
    let (server, mut rng) = (session.server()?, seeded());
    let before = server.cpu_time()?;
    sleep(session.duration);
    let idle = (server.cpu_time()? - before).div_f64(session.duration.as_secs_f64());

    let (mut late_ns, mut last_id) = (Histogram::<u64>::new(3)?, "0".to_owned());
    for _ in 0..SAMPLES {
        let due_ms = unix_ms() + rng.u64(5..12);
        scheduler.schedule_one(&session.control, due_ms)?;
        let read = [
            "XREAD",
            "BLOCK",
            "0",
            "STREAMS",
            &scheduler.stream,
            &last_id,
        ];
        let reply = session.control.call(&read)?;
        let late = unix_time().checked_sub(Duration::from_millis(due_ms));
        late_ns.record(late.context("an entry came early")?.as_nanos() as u64)?;
        last_id = first_id(&reply)?;
    }
    ensure_length(session, std::slice::from_ref(&scheduler.stream), SAMPLES)?;
    let late = |name, quantile| {
        let value = late_ns.value_at_quantile(quantile) as f64;
        Figure::new(name, Unit::Nanoseconds, value)
    };
    Ok(vec![
        late("p50", 0.5),
        late("p99", 0.99),
        Figure::time("idle CPU a second", idle, 1),
    ])
}

/// In a reply to `XREAD`.
fn first_id(reply: &Value) -> Result<String> {
    let found = [0, 1, 0, 0]
        .iter()
        .try_fold(reply, |value, &at| match value {
            Value::Array(items) => items.get(at),
            _ => None,
        });
    match found {
        Some(Value::Bulk(id)) => Ok(String::from_utf8_lossy(id).into_owned()),
        _ => bail!("wrong reply to XREAD: expected an entry, got {reply:?}"),
    }
}
