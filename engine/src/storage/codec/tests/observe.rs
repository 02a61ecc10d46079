//! All that commands could show of a value, as lines to compare.

use super::history::{NAMES, keys};
use crate::keyspace::{Shard, Value};
use crate::value::list::End;
use crate::value::members::Entry;
use crate::value::stream::entries::Direction;
use crate::value::stream::{Group, Lane, Stream, StreamId, Stretch};

/// Long contents are compared by their hash.
fn hash(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

pub fn shard(shard: &Shard) -> Vec<String> {
    let mut lines = Vec::new();
    for (db, name, it, expires_at_ms) in keys(shard) {
        lines.push(format!("{db:?} {name:?} {expires_at_ms:?}"));
        lines.extend(value(it));
    }
    lines
}

pub fn value(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![format!("string {}", hash(text))],
        Value::List(list) => {
            let items =
                [End::Left, End::Right].map(|end| list.items(end).map(hash).collect::<Vec<_>>());
            vec![format!("list {} {items:?}", list.len())]
        }
        Value::Stream(it) => stream(it),
        Value::Hash(it) => it
            .fields()
            .map(|(field, value, at_ms)| format!("field {} {} {at_ms:?}", hash(field), hash(value)))
            .collect(),
        Value::Set(it) => it
            .members()
            .map(|member| format!("{} {}", it.encoding(), hash(member)))
            .collect(),
        Value::SortedSet(it) => it
            .members()
            .map(|(member, score)| {
                format!(
                    "{} {} {score} {:?}",
                    it.encoding(),
                    hash(member),
                    it.score(member)
                )
            })
            .collect(),
    }
}

fn stream(stream: &Stream) -> Vec<String> {
    let (entries, idempotency) = (stream.entries(), stream.idempotency());
    let ends = (entries.first_id(), entries.last_id());
    let mut lines = vec![format!(
        "stream {} {ends:?} {:?}",
        entries.len(),
        stream.counters()
    )];
    lines.push(format!("trimmed {}", stream.last_trimmed()));
    lines.push(format!(
        "{:?} {}",
        stream.retention(),
        stream.has_policies()
    ));
    for direction in [Direction::Forward, Direction::Backward] {
        let mut resp = Vec::new();
        entries.write_range(
            StreamId::MIN,
            StreamId::MAX,
            direction,
            u64::MAX,
            &mut resp,
            drop,
        );
        lines.push(format!("entries {}", hash(&resp)));
    }
    if let Some(delays) = stream.delays() {
        let show = |entry: Entry| (hash(entry.name), hash(entry.tail));
        let all = Vec::from_iter(delays.run().iter().map(show));
        let found = NAMES.map(|name| delays.find(name));
        lines.push(format!("{} {all:?} {found:?}", delays.next_serial()));
    }
    // At time 0 even the expired records show, unless they were freed.
    let expiry = |producer| {
        (0..)
            .map_while(|index| Some(idempotency.message_at(producer, index)?.expires_ms))
            .collect::<Vec<_>>()
    };
    lines.push(format!(
        "{:?} {:?}",
        idempotency.limits(),
        idempotency.stats(0)
    ));
    for producer in NAMES {
        let found = NAMES.map(|message| idempotency.find(producer, message, 0));
        lines.push(format!("producer {found:?} {:?}", expiry(producer)));
    }
    for (name, it) in stream.groups() {
        lines.push(format!(
            "group {name:?} {:?} {:?}",
            it.position,
            (stream.progress(it), it.delivered_through())
        ));
        lines.extend(group(it));
    }
    lines
}

fn group(group: &Group) -> Vec<String> {
    let pending = &group.pending;
    let show = |stretches: &mut dyn Iterator<Item = Stretch>| {
        let entries = stretches.flat_map(Stretch::entries).map(|(id, delivery)| {
            let owner = delivery
                .owner
                .map(|owner| hash(&group.consumers.get(owner).name));
            [
                id.ms,
                id.seq,
                owner.unwrap_or(0),
                delivery.time_ms,
                delivery.count,
            ]
        });
        format!("{:?}", entries.collect::<Vec<_>>())
    };
    let mut lines = vec![
        format!(
            "pending {} {} {:?}",
            pending.len(),
            pending.len_of(None),
            pending.bounds()
        ),
        show(&mut pending.by_id(None, StreamId::MIN)),
        show(&mut pending.oldest_first()),
        show(&mut pending.oldest_in(Lane::Spent)),
        format!("{:?} {:?}", group.retry(), group.retry_counts()),
    ];
    for (id, consumer) in group.consumers.iter() {
        lines.push(format!("{consumer:?} {}", pending.len_of(Some(id))));
        lines.push(show(&mut pending.by_id(Some(id), StreamId::MIN)));
    }
    lines
}
