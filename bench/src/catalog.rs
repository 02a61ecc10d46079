//! Every measurement, with its name, its settings and its target.

use clap::ValueEnum;
use serde::Serialize;

use crate::server::Protocol;
use crate::workload::Workload::{self, Fixed, Owned, Shaped};
use crate::workload::cores::{self, Core};
use crate::workload::delay::{
    self,
    Method::{PolledSet, Xdelay},
};
use crate::workload::latency::{
    self, Delays, beside, to_consumer, to_sleeping_subscriber, to_subscriber,
};
use crate::workload::spread::{
    self,
    Request::{Append, Poll, Transaction},
};
use crate::workload::{
    Shape, append, durability, follow, group, growth, list, lock, members, payloads, publish,
    range, replay, small_keys,
};

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Product {
    Ringtide,
    Redis,
    Valkey,
}

impl Product {
    pub fn label(self) -> &'static str {
        match self {
            Self::Ringtide => "ringtide",
            Self::Redis => "Redis",
            Self::Valkey => "Valkey",
        }
    }
}

/// One side of a comparison.
#[derive(Clone, Copy)]
pub struct Contender {
    pub label: &'static str,
    pub product: Product,
    /// `None` leaves it to the server.
    pub threads: Option<usize>,
    /// Added to the server's command line.
    pub args: &'static [&'static str],
    pub workload: Workload,
}

pub struct Row {
    pub suite: &'static str,
    pub name: &'static str,
    pub title: &'static str,
    /// The first is measured against the best of the others.
    pub contenders: Vec<Contender>,
    /// The log's policy, on all sides. None turns the log off.
    pub appendfsync: Option<&'static str>,
    pub protocol: Protocol,
    /// The ratio to reach.
    pub target: Option<f64>,
    pub default_rounds: u32,
    /// How many threads spin beside the server and the load.
    pub busy_threads: usize,
}

impl Row {
    fn target(self, ratio: f64) -> Self {
        Self {
            target: Some(ratio),
            ..self
        }
    }

    fn without_polling(mut self) -> Self {
        let is_ringtide = |side: &&mut Contender| side.product == Product::Ringtide;
        for side in self.contenders.iter_mut().filter(is_ringtide) {
            side.args = &["--busy-poll-us", "0"];
        }
        self
    }

    fn over_tls(self) -> Self {
        Self {
            protocol: Protocol::RespOverTls,
            ..self
        }
    }

    /// ringtide syncs every write, as it does by default, and the peers keep no log.
    fn against_no_log(mut self) -> Self {
        for peer in &mut self.contenders[1..] {
            peer.args = &["--appendonly", "no"];
        }
        self.appendfsync("always")
    }

    fn appendfsync(self, policy: &'static str) -> Self {
        Self {
            appendfsync: Some(policy),
            ..self
        }
    }
}

/// ringtide against its peers, each on one core.
fn row(name: &'static str, title: &'static str, workload: Workload) -> Row {
    let contender = |&product: &Product| Contender {
        label: product.label(),
        product,
        threads: Some(1),
        args: &[],
        workload,
    };
    let contenders = Product::value_variants().iter().map(contender).collect();
    Row {
        suite: "",
        name,
        title,
        contenders,
        appendfsync: None,
        protocol: Protocol::Resp,
        target: None,
        default_rounds: 3,
        busy_threads: 0,
    }
}

pub fn rows() -> Vec<Row> {
    let suites = [
        ("table", table()),
        ("commands", commands()),
        ("payloads", payloads()),
        ("values", values()),
        ("follow", following()),
        ("pipeline", pipeline()),
        ("latency", latencies()),
        ("cores", across_cores()),
        ("shards", across_shards()),
        ("growth", growth()),
        ("durability", durability()),
        ("disk", replays()),
    ];
    let name = |(suite, rows): (_, Vec<Row>)| rows.into_iter().map(move |row| Row { suite, ..row });
    suites.into_iter().flat_map(name).collect()
}

fn xadd(connections: usize, depth: u64) -> Workload {
    Shaped(append::plain, Shape::new(connections, depth))
}

#[rustfmt::skip]
fn table() -> Vec<Row> {
    vec![
        row("xadd", "XADD, 16 connections × 128 pipelined", xadd(16, 128)).target(8.0),
        row("xadd-50x16", "XADD, 50 × 16", xadd(50, 16)).target(4.0),
        row("xadd-50x1", "XADD, 50 × 1", xadd(50, 1)).target(1.5),
        row("xadd-everysec", "XADD, 16 × 128, everysec", xadd(16, 128))
            .appendfsync("everysec").target(8.0),
        row("xadd-always", "XADD, 50 × 16, always", xadd(50, 16))
            .appendfsync("always").target(4.0),
        row("xadd-defaults", "XADD, 16 × 128, always (peers: no log)", xadd(16, 128))
            .against_no_log().target(4.0),
        row("xadd-tls", "XADD, 16 × 128, over TLS", xadd(16, 128)).over_tls().target(4.0),
        row("xrange", "XRANGE COUNT 100, 8 × 4", Shaped(range::read, Shape::new(8, 4))).target(4.0),
        row("xreadgroup", "XREADGROUP COUNT 100, then XACK, 8 consumers",
            Fixed(group::consume)).target(8.0),
        row("publish", "PUBLISH to 100 subscribers, 64 pipelined",
            Shaped(publish::fan_out, Shape::new(100, 64))).target(3.0),
        row("publish-in-step", "PUBLISH to 100 subscribers, one batch of 64 ahead",
            Shaped(publish::fan_out_in_step, Shape::new(100, 64))).target(6.0),
        row("xread-blocked", "100 readers blocked in XREAD, 64 pipelined",
            Shaped(follow::by_blocked_reads, Shape::new(100, 64))).target(8.0),
        row("queue", "LPUSH and BRPOP, 8 × 16 on each side",
            Shaped(list::queue, Shape::new(8, 16))).target(4.0),
        row("patterns-prefix", "PUBLISH, 10,000 patterns md.sym<n>.*",
            Fixed(|session| publish::patterns(session, "md.sym<n>.*"))).target(200.0),
        row("patterns-suffix", "PUBLISH, 10,000 patterns *.sym<n>.trade",
            Fixed(|session| publish::patterns(session, "*.sym<n>.trade"))).target(200.0),
        row("patterns-infix", "PUBLISH, 10,000 patterns md*.sym<n>.*e",
            Fixed(|session| publish::patterns(session, "md*.sym<n>.*e"))).target(200.0),
        row("delivery-pubsub", "Median delivery at 20,000/s, pub/sub",
            Fixed(|session| to_subscriber(session).map(Delays::median))).target(3.0),
        row("delivery-sleeping", "Median delivery at 20,000/s, pub/sub, a client that sleeps",
            Fixed(|session| to_sleeping_subscriber(session).map(Delays::median))).target(3.0),
        row("delivery-group", "Median delivery at 20,000/s, blocked XREADGROUP",
            Fixed(|session| to_consumer(session).map(Delays::median))).target(3.0),
        row("memory", "Resident bytes an entry, at 2 million entries",
            Owned(|session| growth::bytes_an_entry(session, |keys| append::trades(keys, &[]))))
            .target(4.0),
    ]
}

#[rustfmt::skip]
fn payloads() -> Vec<Row> {
    let kilobytes = |session: &mut _, shape| append::of(session, shape, |keys| payloads::values(keys, 1000));
    let memory = |name, title, workload| Row { default_rounds: 1, ..row(name, title, Owned(workload)) };
    vec![
        row("xadd-1kb", "XADD of 1 KB values, 16 × 16", Shaped(kilobytes, Shape::new(16, 16))).target(2.0),
        row("xadd-varied", "XADD of entries whose fields vary, 16 × 128",
            Shaped(|session, shape| append::of(session, shape, payloads::varied), append::BULK)).target(4.0),
        row("xadd-telemetry", "XADD of telemetry in 8 fields, 16 × 128",
            Shaped(|session, shape| append::of(session, shape, payloads::telemetry), append::BULK)),
        row("xadd-json", "XADD of telemetry as JSON, 16 × 128",
            Shaped(|session, shape| append::of(session, shape, payloads::json), append::BULK)),
        memory("memory-telemetry", "Resident bytes an entry, telemetry in 8 fields",
            |session| growth::bytes_an_entry(session, payloads::telemetry)),
        memory("memory-json", "Resident bytes an entry, telemetry as JSON",
            |session| growth::bytes_an_entry(session, payloads::json)),
    ]
}

#[rustfmt::skip]
fn commands() -> Vec<Row> {
    let rows = [
        row("xadd-maxlen", "XADD MAXLEN ~ 10000, 16 × 128", Shaped(append::capped, append::BULK)),
        row("multi", "MULTI with 1,000 XADDs, 4 × 1", Shaped(append::transactions, Shape::new(4, 1))),
        row("patterns-uncached", "PUBLISH, 10,000 patterns, 262,144 channels",
            Fixed(publish::patterns_uncached)),
    ];
    rows.map(|row| row.target(1.0)).into()
}

#[rustfmt::skip]
fn values() -> Vec<Row> {
    let memory = |name, title, workload| {
        Row { default_rounds: 1, ..row(name, title, Owned(workload)).target(1.0) }
    };
    vec![
        row("hset", "HSET in 10,000 hashes of 8 fields, 16 × 128",
            Shaped(members::hset, Shape::new(16, 128))).target(3.0),
        row("zadd-zpopmin", "ZADD with ZPOPMIN, 10,000 members waiting, 16 × 128",
            Shaped(members::zadd_and_pop, Shape::new(16, 128))).target(3.0),
        row("lock", "EVALSHA that renews one of 1,000 locks, 16 × 128",
            Shaped(lock::renew, Shape::new(16, 128))).target(1.5),
        memory("memory-strings", "Resident bytes a key, 2 million small strings", small_keys::strings),
        memory("memory-hashes", "Resident bytes a key, 2 million hashes of 3 fields", small_keys::hashes),
        memory("memory-sorted-sets", "Resident bytes a key, 2 million sorted sets of 3 members",
            small_keys::sorted_sets),
    ]
}

/// The peers have no `XSUBSCRIBE`, so their readers block.
#[rustfmt::skip]
fn following() -> Vec<Row> {
    let fan_out = |name, title, shape| {
        let mut row = row(name, title, Shaped(follow::by_blocked_reads, shape));
        row.contenders[0].workload = Shaped(follow::by_subscription, shape);
        row.target(1.0)
    };
    vec![
        fan_out("xsubscribe", "XSUBSCRIBE or blocked XREAD, 100 readers, 64 pipelined",
            Shape::new(100, 64)),
        fan_out("xsubscribe-100x1", "XSUBSCRIBE or blocked XREAD, 100 readers, 1 at a time",
            Shape::new(100, 1)),
    ]
}

/// The peers have no `XDELAY`, so a script moves what is due from a sorted set to the stream.
#[rustfmt::skip]
fn pipeline() -> Vec<Row> {
    let delays = |name, title, built_in, polled| {
        let mut row = row(name, title, polled);
        row.contenders[0].workload = built_in;
        row
    };
    let lateness = |name, title, built_in, polled| {
        let row = delays(name, title, Owned(built_in), Owned(polled));
        Row { default_rounds: 1, ..row.appendfsync("always") }
    };
    vec![
        delays("delays", "XDELAY or a polled sorted set, by 1 to 50 ms, 16 × 128",
            Shaped(|session, shape| delay::rate(session, Xdelay, shape), append::BULK),
            Shaped(|session, shape| delay::rate(session, PolledSet, shape), append::BULK)).target(5.0),
        lateness("delays-late-10k", "Lateness of a delayed entry, 10,000 waiting",
            |session| delay::lateness(session, Xdelay, 10_000),
            |session| delay::lateness(session, PolledSet, 10_000)),
        lateness("delays-late", "Lateness of a delayed entry, 10 million waiting",
            |session| delay::lateness(session, Xdelay, 10_000_000),
            |session| delay::lateness(session, PolledSet, 10_000_000)),
        ordered_group("ordered-group", "XORDER by 500 symbols, 4 consumers × 100",
            Fixed(|session| group::consume_symbols(session, Some("sym")))),
        ordered_group("ordered-group-10k", "XORDER by 10,000 values, 4 consumers × 100",
            Fixed(|session| group::consume_symbols(session, Some("px")))),
    ]
}

/// The peers have no `XORDER`, so the other side is a plain group of ringtide.
fn ordered_group(name: &'static str, title: &'static str, ordered: Workload) -> Row {
    let plain = Fixed(|session| group::consume_symbols(session, None));
    let row = row(name, title, ordered).target(0.5);
    let side = |label, workload| Contender {
        label,
        workload,
        ..row.contenders[0]
    };
    let contenders = vec![side("ordered", ordered), side("plain", plain)];
    Row { contenders, ..row }
}

#[rustfmt::skip]
fn latencies() -> Vec<Row> {
    let rows = [
        row("latency-pubsub", "Delivery at 20,000/s, pub/sub",
            Fixed(|session| to_subscriber(session).map(Delays::percentiles))),
        row("latency-pubsub-asleep", "Delivery at 20,000/s, pub/sub, busy-poll-us 0",
            Fixed(|session| to_subscriber(session).map(Delays::percentiles))).without_polling(),
        row("latency-group", "Delivery at 20,000/s, blocked XREADGROUP",
            Fixed(|session| to_consumer(session).map(Delays::percentiles))),
        row("latency-xadd", "XADD at 20,000/s",
            Fixed(|session| beside(session, None).map(Delays::percentiles))),
        row("latency-neighbour", "XADD at 20,000/s, beside a pipeline of 4,096",
            Fixed(latency::beside_greedy_neighbour)),
        row("latency-trim", "XADD at 20,000/s, during a trim of 2 million",
            Fixed(latency::beside_trim)),
        row("latency-checkpoint", "XADD at 20,000/s, during a checkpoint of 2 million",
            Owned(durability::checkpoint_of_small_entries)).appendfsync("everysec"),
    ];
    rows.map(|row| row.target(1.0)).into()
}

/// ringtide against itself.
#[rustfmt::skip]
fn across_cores() -> Vec<Row> {
    let side = |label, threads, workload| {
        Contender { label, product: Product::Ringtide, threads: Some(threads), args: &[], workload }
    };
    let scaling = |name, title, workload| {
        let contenders = vec![side("2 threads", 2, workload), side("1 thread", 1, workload)];
        Row { contenders, ..row(name, title, workload).target(1.0) }
    };
    let crossing = |name, title, other, same| {
        let contenders = vec![side("other core", 2, other), side("same core", 2, same)];
        // Polling would count as work.
        Row { contenders, ..row(name, title, other) }.without_polling()
    };
    vec![
        scaling("threads-xadd", "XADD, 16 × 128", xadd(16, 128)),
        scaling("threads-xadd-50x1", "XADD, 50 × 1", xadd(50, 1)),
        scaling("threads-publish", "PUBLISH to 100 subscribers, 64 pipelined",
            Shaped(publish::fan_out, Shape::new(100, 64))),
        crossing("other-core-key", "XADD, 1 × 128, by the key's core",
            Owned(|session| cores::key(session, Core::Other)),
            Owned(|session| cores::key(session, Core::Same))),
        crossing("other-core-subscriber", "PUBLISH, 1 × 128, by the subscriber's core",
            Owned(|session| cores::subscriber(session, Core::Other)),
            Owned(|session| cores::subscriber(session, Core::Same))),
    ]
}

/// Each server with its default number of threads, and then ringtide's cost against one thread.
#[rustfmt::skip]
fn across_shards() -> Vec<Row> {
    let by_default = |name, title, workload, busy_threads| {
        let mut row = row(name, title, workload).target(1.0);
        row.contenders.iter_mut().for_each(|side| side.threads = None);
        Row { busy_threads, ..row }
    };
    // Polling would count as work.
    let cost = |name, title, workload, (label, threads)| {
        let side = |label, threads| {
            Contender { label, product: Product::Ringtide, threads: Some(threads), args: &[], workload }
        };
        let contenders = vec![side(label, threads), side("1 thread", 1)];
        Row { contenders, ..row(name, title, workload) }.without_polling()
    };
    let multi = Shaped(|session, shape| spread::rate(session, Transaction, shape), Transaction.shape());
    let xread = Shaped(|session, shape| spread::rate(session, Poll, shape), Poll.shape());
    let xadd = Shaped(|session, shape| spread::rate(session, Append, shape), Append.shape());
    let multi_cost = Owned(|session| spread::cost(session, Transaction));
    let xread_cost = Owned(|session| spread::cost(session, Poll));
    let xadd_cost = Owned(|session| spread::cost(session, Append));
    let (two, eight) = (("2 threads", 2), ("8 threads", 8));
    let rows = [
        by_default("spread-multi", "MULTI of 4 XADDs, 16 × 8", multi, 0),
        by_default("spread-xread", "XREAD of 8 streams, empty, 16 × 16", xread, 0),
        by_default("spread-xadd", "XADD, 16 × 128", xadd, 0),
        by_default("busy-multi", "MULTI of 4 XADDs, beside two busy threads", multi, 2),
        by_default("busy-xread", "XREAD of 8 streams, beside two busy threads", xread, 2),
        by_default("busy-xadd", "XADD, beside two busy threads", xadd, 2),
        cost("cpu-multi-2", "Server CPU for a MULTI of 4 XADDs", multi_cost, two).target(0.67),
        cost("cpu-xread-2", "Server CPU for an XREAD of 8 streams", xread_cost, two).target(0.67),
        cost("cpu-xadd-2", "Server CPU for an XADD", xadd_cost, two).target(0.77),
        cost("cpu-multi-8", "Server CPU for a MULTI of 4 XADDs", multi_cost, eight).target(0.25),
        cost("cpu-xread-8", "Server CPU for an XREAD of 8 streams", xread_cost, eight).target(0.25),
        cost("cpu-xadd-8", "Server CPU for an XADD", xadd_cost, eight).target(0.4),
    ];
    rows.map(|row| Row { default_rounds: 2, ..row }).into()
}

#[rustfmt::skip]
fn growth() -> Vec<Row> {
    let rows = [
        row("grow-entries", "2 to 20 million entries", Owned(growth::entries)),
        row("grow-streams", "100,000 to 1 million small streams", Owned(growth::small_streams)),
        row("grow-pending", "100,000 to 1 million pending entries", Owned(growth::pending_entries)),
        row("grow-patterns", "10,000 to 100,000 patterns that come and go", Owned(growth::pattern_churn)),
        row("grow-channels", "200,000 to 2 million channels that never repeat", Owned(growth::fresh_channels)),
        row("grow-connections", "1,000 to 10,000 idle connections", Owned(growth::idle_connections)),
        row("grow-1kb", "50,000 to 500,000 values of 1 KB", Owned(growth::kilobyte_values)),
        row("grow-1mb", "50 to 500 values of 1 MB", Owned(growth::megabyte_values)),
        row("grow-fields", "200,000 to 2 million entries whose fields vary", Owned(growth::varied_fields)),
    ];
    rows.map(|row| Row { default_rounds: 1, ..row }).into()
}

#[rustfmt::skip]
fn durability() -> Vec<Row> {
    vec![
        row("restart", "Serving again after kill -9, 3 million entries",
            Owned(durability::restart_with_small_entries)).appendfsync("everysec").target(30.0),
        Row { default_rounds: 1, ..row("restart-1gb", "Serving again after kill -9, 1 GB",
            Owned(durability::restart_with_a_gigabyte)).appendfsync("everysec") },
        row("checkpoint", "XADD at 20,000/s, during a checkpoint of 1 GB",
            Owned(durability::checkpoint_of_a_gigabyte)).appendfsync("everysec"),
    ]
}

/// ringtide has `maxmemory 64mb`. The peers cannot leave entries on disk, so they have no limit.
#[rustfmt::skip]
fn replays() -> Vec<Row> {
    let replay = |name, title, from_disk, in_memory| {
        let mut row = row(name, title, Owned(in_memory)).appendfsync("everysec");
        row.contenders[0].workload = Owned(from_disk);
        row
    };
    vec![
        replay("replay", "Replay of 640 MiB from disk (peers: from memory), XRANGE COUNT 128",
            replay::from_disk, replay::in_memory),
        replay("latency-replay", "XADD at 20,000/s, during a replay from disk (peers: from memory)",
            replay::beside_one_from_disk, replay::beside_one_in_memory),
    ]
}
