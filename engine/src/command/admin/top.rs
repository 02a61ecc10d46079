//! `TOP`: what `ringtide top` shows.

use ringtide_resp::Writer;

use self::Field::{Count, Rate, Text};
use super::ADMINISTERING;
use super::group::write_status;
use crate::command::spec::{Flags, Spec};
use crate::command::{Error, Session};
use crate::driver::Time;
use crate::server::Shared;
use crate::stats::{
    Part, QueueRow, Ranking, Row, TOP_ROWS, busiest_channels, furthest_behind, highest,
};

pub const TOP: Spec = Spec::session("top", 1, report)
    .flags(ADMINISTERING.union(Flags::NO_MULTI.union(Flags::REPORTS_KEYS)))
    .doc(
        "",
        "Reports the cores, the busiest streams and channels, and who falls behind. Not in Redis.",
    );

enum Field<'a> {
    Count(u64),
    Rate(f64),
    Text(&'a str),
}

fn write_map(out: &mut Writer, fields: &[(&str, Field)]) {
    out.map(fields.len());
    for (name, field) in fields {
        out.bulk(name);
        match *field {
            Count(count) => out.unsigned(count),
            Rate(rate) => out.double((rate * 100.0).round() / 100.0),
            Text(text) => out.bulk(text),
        }
    }
}

fn write_list<'a, T, const N: usize>(
    out: &mut Writer,
    name: &str,
    rows: &[&'a T],
    fields: impl Fn(&'a T) -> [(&'static str, Field<'a>); N],
) {
    out.bulk(name);
    out.array(rows.len());
    rows.iter().for_each(|row| write_map(out, &fields(row)));
}

fn top<'a, T: Row>(parts: &[&'a Part], ranking: impl Fn(&Part) -> &Ranking<T>) -> Vec<&'a T> {
    highest(parts, ranking, TOP_ROWS)
}

fn report(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let (group, out, parts) = (session.group(), &mut session.reply, session.parts);
    out.map(10 + usize::from(group.is_some()));
    write_server(out, session.server, parts, session.now);
    write_list(out, "cores", parts, |part| {
        [
            ("busy-us", Count(part.busy_ns / 1000)),
            ("commands", Count(part.core.stats.calls())),
            ("clients", Count(part.core.counts.connected)),
            ("ring-depth", Count(part.rings.depth)),
        ]
    });
    write_keys(out, parts);
    write_queues(out, parts);
    write_pubsub(out, parts);
    if let Some(status) = group {
        out.bulk("replication");
        write_status(out, &status);
    }
    Ok(())
}

fn write_server(out: &mut Writer, server: &Shared, parts: &[&Part], now: Time) {
    let sum = |figure: fn(&Part) -> u64| Count(parts.iter().map(|part| figure(part)).sum());
    let uptime_ns = now.monotonic_ns.saturating_sub(server.started.monotonic_ns);
    let is_disk_full = server.storage.as_ref().is_some_and(|it| it.is_disk_full());
    let dropped = sum(|part| part.core.stats.dropped_subscribers);
    let fields = [
        ("version", Text(env!("CARGO_PKG_VERSION"))),
        ("uptime-us", Count(uptime_ns / 1000)),
        ("used-memory", Count(server.host.allocated_bytes())),
        ("disk-full", Count(is_disk_full.into())),
        ("streams", sum(|part| part.keys.streams.offered())),
        ("groups", sum(|part| part.keys.groups.offered())),
        ("dropped-subscribers", dropped),
        ("skipped-messages", sum(|part| part.skipped_messages)),
        ("gaps", sum(|part| part.gaps)),
        ("delayed-entries", sum(|part| part.keys.delayed_entries)),
        ("list-items", sum(|part| part.keys.list_items)),
    ];
    out.bulk("server");
    write_map(out, &fields);
}

fn write_keys(out: &mut Writer, parts: &[&Part]) {
    let streams = top(parts, |part| &part.keys.streams);
    write_list(out, "streams", &streams, |row| {
        [
            ("db", Count(row.db.index() as u64)),
            ("stream", Text(row.name.as_str())),
            ("length", Count(row.length)),
            ("per-second", Rate(row.per_second)),
        ]
    });
    let groups = top(parts, |part| &part.keys.groups);
    write_list(out, "groups", &groups, |row| {
        [
            ("db", Count(row.db.index() as u64)),
            ("stream", Text(row.stream.as_str())),
            ("group", Text(row.name.as_str())),
            ("lag", Count(row.lag)),
            ("pending", Count(row.pending)),
            ("oldest-pending-ms", Count(row.oldest_pending_ms)),
            ("consumers", Count(row.consumers)),
            ("retries", Count(row.retries.redeliveries)),
            ("dead-letters", Count(row.retries.dead_letters)),
            ("discards", Count(row.retries.discards)),
        ]
    });
    let consumers = top(parts, |part| &part.keys.consumers);
    write_list(out, "consumers", &consumers, |row| {
        [
            ("db", Count(row.db.index() as u64)),
            ("stream", Text(row.stream.as_str())),
            ("group", Text(row.group.as_str())),
            ("consumer", Text(row.name.as_str())),
            ("pending", Count(row.pending)),
            ("idle-ms", Count(row.idle_ms)),
        ]
    });
}

fn write_queues(out: &mut Writer, parts: &[&Part]) {
    fn fields(row: &QueueRow) -> [(&'static str, Field<'_>); 3] {
        [
            ("db", Count(row.db.index() as u64)),
            ("key", Text(row.name.as_str())),
            ("waiting", Count(row.waiting)),
        ]
    }
    write_list(out, "lists", &top(parts, |part| &part.keys.lists), fields);
    write_list(out, "delays", &top(parts, |part| &part.keys.delays), fields);
    let feeds = furthest_behind(parts, TOP_ROWS);
    write_list(out, "subscribed-streams", &Vec::from_iter(&feeds), |row| {
        [
            ("db", Count(row.db.index() as u64)),
            ("stream", Text(row.stream.as_str())),
            ("subscribers", Count(row.subscribers)),
            ("lag", Count(row.lag)),
            ("gaps", Count(row.gaps)),
        ]
    });
}

fn write_pubsub(out: &mut Writer, parts: &[&Part]) {
    let channels = busiest_channels(parts);
    write_list(out, "channels", &Vec::from_iter(&channels), |row| {
        [
            ("channel", Text(row.name.as_str())),
            ("receivers", Count(row.receivers)),
            ("per-second", Rate(row.per_second)),
        ]
    });
    let subscribers = top(parts, |part| &part.subscribers);
    write_list(out, "subscribers", &subscribers, |row| {
        [
            ("id", Count(row.id)),
            ("address", Text(row.address.as_str())),
            ("name", Text(row.name.as_str())),
            ("unsent-bytes", Count(row.unsent_bytes)),
            ("skipped", Count(row.skipped)),
        ]
    });
}
