//! One reply to `TOP`.

use std::cmp::Reverse;

use anyhow::Context;

use crate::remote::{Connection, Map, Roster};

pub struct Report {
    pub version: String,
    pub uptime_us: u64,
    pub used_memory_bytes: u64,
    pub is_disk_full: bool,
    pub stream_count: u64,
    pub group_count: u64,
    pub dropped_subscribers: u64,
    pub skipped_messages: u64,
    pub gaps: u64,
    /// In all queues.
    pub waiting: u64,
    pub cores: Vec<Core>,
    pub streams: Vec<Stream>,
    pub channels: Vec<Channel>,
    pub groups: Vec<Group>,
    pub consumers: Vec<Consumer>,
    pub subscribers: Vec<Subscriber>,
    /// The longest first.
    pub queues: Vec<Queue>,
    pub feeds: Vec<Feed>,
    /// `None` for a lone server.
    pub roster: Option<Roster>,
}

pub struct Core {
    pub busy_us: u64,
    pub commands: u64,
    pub clients: u64,
    pub ring_depth: u64,
}

pub struct Stream {
    pub name: String,
    pub length: u64,
    pub per_second: f64,
}

pub struct Channel {
    pub name: String,
    pub receivers: u64,
    pub per_second: f64,
}

pub struct Group {
    pub stream: String,
    pub name: String,
    pub lag: u64,
    pub pending: u64,
    pub oldest_pending_ms: u64,
    pub consumers: u64,
    pub retries: u64,
    /// Dead letters, and entries that were discarded in their place.
    pub dead: u64,
}

pub struct Consumer {
    pub stream: String,
    pub group: String,
    pub name: String,
    pub pending: u64,
    pub idle_ms: u64,
}

pub struct Subscriber {
    pub id: u64,
    /// Its address, if it has no name.
    pub name: String,
    pub unsent_bytes: u64,
    pub skipped: u64,
}

pub struct Queue {
    pub name: String,
    pub kind: &'static str,
    pub waiting: u64,
}

/// The subscribers of one stream.
pub struct Feed {
    pub stream: String,
    pub subscribers: u64,
    pub lag: u64,
    pub gaps: u64,
}

impl Report {
    pub fn fetch(connection: &mut Connection) -> anyhow::Result<Self> {
        Self::parse(Map(&connection.call(&["TOP"])?)).context("cannot read the reply to TOP")
    }

    fn parse(reply: Map) -> anyhow::Result<Self> {
        let roster = reply.field("replication").ok().map(Map);
        let server = Map(reply.field("server")?);
        let mut queues = reply.list("lists", |row| queue(row, "list"))?;
        queues.extend(reply.list("delays", |row| queue(row, "delays"))?);
        queues.sort_by_key(|queue| Reverse(queue.waiting));
        Ok(Self {
            version: server.text("version")?,
            uptime_us: server.count("uptime-us")?,
            used_memory_bytes: server.count("used-memory")?,
            is_disk_full: server.count("disk-full")? > 0,
            stream_count: server.count("streams")?,
            group_count: server.count("groups")?,
            dropped_subscribers: server.count("dropped-subscribers")?,
            skipped_messages: server.count("skipped-messages")?,
            gaps: server.count("gaps")?,
            waiting: server
                .count("list-items")?
                .saturating_add(server.count("delayed-entries")?),
            cores: reply.list("cores", core)?,
            streams: reply.list("streams", stream)?,
            channels: reply.list("channels", channel)?,
            groups: reply.list("groups", group)?,
            consumers: reply.list("consumers", consumer)?,
            subscribers: reply.list("subscribers", subscriber)?,
            queues,
            feeds: reply.list("subscribed-streams", feed)?,
            roster: roster.map(Roster::parse).transpose()?,
        })
    }
}

fn core(row: Map) -> anyhow::Result<Core> {
    Ok(Core {
        busy_us: row.count("busy-us")?,
        commands: row.count("commands")?,
        clients: row.count("clients")?,
        ring_depth: row.count("ring-depth")?,
    })
}

fn stream(row: Map) -> anyhow::Result<Stream> {
    Ok(Stream {
        name: key_name(row, "stream")?,
        length: row.count("length")?,
        per_second: row.rate()?,
    })
}

fn channel(row: Map) -> anyhow::Result<Channel> {
    Ok(Channel {
        name: row.text("channel")?,
        receivers: row.count("receivers")?,
        per_second: row.rate()?,
    })
}

fn group(row: Map) -> anyhow::Result<Group> {
    Ok(Group {
        stream: key_name(row, "stream")?,
        name: row.text("group")?,
        lag: row.count("lag")?,
        pending: row.count("pending")?,
        oldest_pending_ms: row.count("oldest-pending-ms")?,
        consumers: row.count("consumers")?,
        retries: row.count("retries")?,
        dead: row
            .count("dead-letters")?
            .saturating_add(row.count("discards")?),
    })
}

fn consumer(row: Map) -> anyhow::Result<Consumer> {
    Ok(Consumer {
        stream: key_name(row, "stream")?,
        group: row.text("group")?,
        name: row.text("consumer")?,
        pending: row.count("pending")?,
        idle_ms: row.count("idle-ms")?,
    })
}

fn subscriber(row: Map) -> anyhow::Result<Subscriber> {
    let name = Some(row.text("name")?).filter(|name| !name.is_empty());
    Ok(Subscriber {
        id: row.count("id")?,
        name: name.unwrap_or(row.text("address")?),
        unsent_bytes: row.count("unsent-bytes")?,
        skipped: row.count("skipped")?,
    })
}

fn queue(row: Map, kind: &'static str) -> anyhow::Result<Queue> {
    Ok(Queue {
        name: key_name(row, "key")?,
        kind,
        waiting: row.count("waiting")?,
    })
}

fn feed(row: Map) -> anyhow::Result<Feed> {
    Ok(Feed {
        stream: key_name(row, "stream")?,
        subscribers: row.count("subscribers")?,
        lag: row.count("lag")?,
        gaps: row.count("gaps")?,
    })
}

/// With its database, unless that is the first.
fn key_name(row: Map, field: &str) -> anyhow::Result<String> {
    match (row.count("db")?, row.text(field)?) {
        (0, name) => Ok(name),
        (db, name) => Ok(format!("[{db}] {name}")),
    }
}
