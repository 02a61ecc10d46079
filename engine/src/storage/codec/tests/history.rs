//! Random changes of every kind, which are applied to a shard and logged.

use fastrand::Rng;

use super::new_shard;
use crate::keyspace::journal::{encode_effect, encode_flush, encode_put};
use crate::keyspace::{Content, Db, Effect, Kind, Shard, Value};
use crate::value::list::{End, List, ListEffect};
use crate::value::stream::delays::Delayed;
use crate::value::stream::entries::BlockLimits;
use crate::value::stream::{
    Backoff, CountChange, Counters, DeadLetter, Factor, GroupEffect, IdempotencyLimits, MAX_COUNT,
    OrderEffect, Position, Retention, Retry, RetryCounts, Search, Stream, StreamEffect, StreamId,
    Tagged,
};
use crate::value::string::StringEffect;

/// For keys, groups, consumers, producers and messages alike.
pub const NAMES: [&[u8]; 5] = [b"", b"a", b"\xff\0", b"orders", &[b'n'; 130]];

/// A database, an index into [`NAMES`], and a type. Streams have the most kinds of change.
const KEYS: [(i64, usize, Kind); 10] = [
    (0, 0, Kind::List),
    (15, 0, Kind::List),
    (15, 1, Kind::String),
    (0, 3, Kind::Stream),
    (0, 3, Kind::Stream),
    (0, 4, Kind::Stream),
    (0, 4, Kind::Stream),
    (0, 1, Kind::Hash),
    (0, 2, Kind::Set),
    (1024, 2, Kind::SortedSet),
];

/// Every key, with its time of expiry.
pub fn keys(shard: &Shard) -> impl Iterator<Item = (Db, &[u8], &Value, Option<u64>)> {
    shard.databases().flat_map(move |(db, database)| {
        NAMES.into_iter().filter_map(move |name| {
            let position = database.find(name)?;
            let value = &database.record(position).value;
            Some((db, name, value, database.expires_at_ms(position)))
        })
    })
}

pub struct History {
    pub rng: Rng,
    pub shard: Shard,
    pub records: Vec<Vec<u8>>,
    now_ms: u64,
    limits: BlockLimits,
    key: (Db, &'static [u8]),
}

impl History {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let limits = BlockLimits {
            max_entries: rng.choice([0, 1, 3, 20, 100]).unwrap(),
            max_bytes: rng.choice([0, 300, 4096]).unwrap(),
        };
        let now_ms = rng.choice([1, 1_800_000_000_000]).unwrap();
        Self {
            rng,
            shard: new_shard(),
            records: Vec::new(),
            now_ms,
            limits,
            key: (Db::default(), b""),
        }
    }

    /// Goes on from `shard`, and returns the log of the changes.
    pub fn run(&mut self, steps: usize) -> Vec<u8> {
        self.records.clear();
        (0..steps).for_each(|_| self.step());
        self.records.concat()
    }

    fn step(&mut self) {
        self.now_ms = match self.rng.u8(..40) {
            0 => self.now_ms.saturating_sub(self.rng.u64(..3000)),
            1..8 => self.now_ms + self.rng.u64(..1500),
            _ => self.now_ms,
        };
        let (db, index, kind) = self.rng.choice(KEYS).unwrap();
        let (db, name) = (Db::new(db).unwrap(), NAMES[index]);
        self.key = (db, name);
        let database = self.shard.database(db);
        let value = database
            .find(name)
            .map(|at| database.record(at).value.clone());
        let expiry = self.rng.bool().then(|| self.any());
        match (value, self.rng.u16(..600)) {
            (_, 0) => {
                self.records.push(Vec::new());
                encode_flush(self.records.last_mut().unwrap(), db);
                self.shard.flush(db);
            }
            (None, _) | (_, 1) => self.put(kind, expiry),
            (_, 2) => self.apply(Effect::Delete),
            (_, 3..12) => self.apply(Effect::ExpireAt(expiry)),
            (Some(Value::String(_)), _) => {
                let more = self.text();
                self.apply(Effect::String(StringEffect::Append(&more)));
            }
            (Some(Value::List(list)), _) => self.change_list(&list),
            (Some(Value::Stream(stream)), _) => self.change_stream(&stream),
            (Some(value), _) => self.change_members(&value),
        }
    }

    fn put(&mut self, kind: Kind, expires_at_ms: Option<u64>) {
        let ((db, name), text, mut record) = (self.key, self.text(), Vec::new());
        let content = match kind {
            Kind::String => Content::String(&text),
            _ => Content::Empty(kind),
        };
        encode_put(&mut record, db, name, &content, expires_at_ms);
        self.records.push(record);
        self.shard.put(db, name, content, expires_at_ms);
    }

    pub(super) fn apply(&mut self, effect: Effect) {
        let ((db, name), mut record) = (self.key, Vec::new());
        encode_effect(&mut record, db, name, &effect);
        self.records.push(record);
        let position = self.shard.database(db).find(name).unwrap();
        self.shard.apply(db, position, &effect);
    }

    /// A number of any width below 2^63.
    pub(super) fn any(&mut self) -> u64 {
        self.rng.u64(..) >> self.rng.u32(1..64)
    }

    fn name(&mut self) -> &'static [u8] {
        self.rng.choice(NAMES).unwrap()
    }

    pub(super) fn text(&mut self) -> Vec<u8> {
        match self.rng.u8(..60) {
            0 => vec![self.rng.u8(..); self.rng.usize(..6000)],
            1..15 => vec![self.rng.u8(..); self.rng.usize(..400)],
            15..30 => self.any().to_string().into(),
            _ => self.name().into(),
        }
    }

    fn change_list(&mut self, list: &List) {
        let texts: Vec<_> = (0..self.rng.usize(1..8)).map(|_| self.text()).collect();
        let items: &Vec<_> = &texts.iter().map(Vec::as_slice).collect();
        let end = self.rng.choice([End::Left, End::Right]).unwrap();
        let (len, item) = (list.len(), items[0]);
        let index = self.rng.usize(..len.max(1));
        let effect = match self.rng.u8(..8) {
            kind if kind < 4 || len == 0 => ListEffect::Push { end, items },
            4 => ListEffect::Pop {
                end,
                count: index / 4 + 1,
            },
            5 => ListEffect::Set { index, item },
            6 => ListEffect::Insert { index, item },
            _ => ListEffect::Remove {
                item,
                within: index..self.rng.usize(index..=len),
            },
        };
        self.apply(Effect::List(effect));
    }

    /// Neighbouring live IDs, now and then out of order.
    fn live_ids(&mut self, stream: &Stream) -> Vec<StreamId> {
        let ids = stream.entries().ids(StreamId::MIN, StreamId::MAX);
        let later = ids.skip(self.rng.usize(..=stream.entries().len() as usize));
        let mut ids: Vec<_> = later.take(self.rng.usize(1..6)).collect();
        if self.rng.u8(..4) == 0 {
            self.rng.shuffle(&mut ids);
        }
        ids
    }

    fn append(&mut self, last: StreamId) {
        let id = match self.rng.u8(..30) {
            0 => StreamId::new(last.ms + 1, u64::MAX - self.any()),
            _ => last.next().unwrap().max(StreamId::new(self.now_ms, 0)),
        };
        let pairs = (0..self.rng.usize(1..4)).map(|index| [NAMES[index].into(), self.text()]);
        let texts: Vec<Vec<u8>> = pairs.flatten().collect();
        let fields: &Vec<_> = &texts.iter().map(Vec::as_slice).collect();
        let limits = self.limits;
        self.apply(Effect::Stream(StreamEffect::Append { id, fields, limits }));
    }

    fn change_delays(&mut self, stream: &Stream) {
        let delays = stream.delays().cloned().unwrap_or_default();
        let name = Some(self.name()).filter(|name| !name.is_empty() && self.rng.bool());
        let drawn = delays.run().get(self.rng.usize(..4 * delays.len() + 1));
        let (text, due_ms) = (self.text(), self.any());
        let fields = &[NAMES[1], &text];
        let old = name.and_then(|name| delays.find(name));
        self.apply(Effect::Stream(
            match &old.or(drawn.map(|entry| Delayed::of(entry).id)) {
                Some(id) => StreamEffect::Undelay {
                    ids: std::slice::from_ref(id),
                },
                None => StreamEffect::Delay {
                    id: delays.next_id(due_ms, name.is_some()).unwrap(),
                    name,
                    fields,
                },
            },
        ));
    }

    fn change_stream(&mut self, stream: &Stream) {
        let (ids, at_ms) = (&self.live_ids(stream), self.now_ms);
        let (group, producer, message) = (NAMES[self.rng.usize(..3)], self.name(), self.name());
        let (entries, last) = (stream.entries(), stream.counters().last_id);
        let position = Position {
            last_delivered: ids.first().copied().unwrap_or_default(),
            entries_read: self.rng.bool().then(|| self.any()),
        };
        let effect = match self.rng.u8(..100) {
            0 => StreamEffect::Trim {
                through: position.last_delivered,
            },
            1 => StreamEffect::TrimEach { ids },
            2..5 => StreamEffect::Delete { ids },
            5 => StreamEffect::SetCounters(Counters {
                last_id: entries.last_id().unwrap_or_default(),
                entries_added: entries.len() + self.any(),
                max_deleted_id: position.last_delivered,
            }),
            6 => StreamEffect::LimitIdempotency(IdempotencyLimits {
                duration_s: self.rng.u32(1..5),
                max_messages: self.rng.u32(1..5),
            }),
            7 => StreamEffect::SetRetention(self.retention()),
            8..20 => match stream.idempotency().find(producer, message, at_ms) {
                Some(_) => StreamEffect::CountDuplicate,
                None => StreamEffect::Remember {
                    producer,
                    message,
                    id: last,
                    at_ms,
                },
            },
            20..52 => return self.append(last),
            52..60 => return self.change_delays(stream),
            _ if stream.group(group).is_none() => StreamEffect::CreateGroup { group, position },
            60 => StreamEffect::DestroyGroup { group },
            _ if group == NAMES[2] && self.rng.u8(..8) > 0 => {
                return self.change_order(stream, group);
            }
            _ if stream.group(group).unwrap().order().is_some() => {
                let change = GroupEffect::Acknowledge { ids };
                StreamEffect::Group { group, change }
            }
            _ => {
                let from = stream.group(group).unwrap().position;
                let change = self.group_change(from, position, ids);
                StreamEffect::Group { group, change }
            }
        };
        self.apply(Effect::Stream(effect));
    }

    /// What a read or `XORDER` would do next.
    fn change_order(&mut self, stream: &Stream, name: &[u8]) {
        let (entries, group, at_ms) = (stream.entries(), stream.group(name).unwrap(), self.now_ms);
        let (order, mut ids) = (group.order(), Vec::new());
        let search = order.and_then(|it| it.next_search(entries, 2));
        match (order, search) {
            (_, Some(it)) => ids.extend(entries.ids(it.first, it.last)),
            (Some(order), None) => order.pick_heads(2, &mut ids),
            (None, None) => {
                let pending = group.pending.by_id(None, StreamId::MIN);
                ids.extend(pending.flat_map(|it| it.ids));
            }
        }
        // They need only be the same each time.
        let tags = Vec::from_iter(ids.iter().map(|id| [(id.ms ^ id.seq) as u8 % 3; 8]));
        let found = Tagged {
            ids: &ids,
            tags: &tags,
        };
        let (field, line_len) = (NAMES[0], 2);
        let changes = match search {
            _ if order.is_none() => vec![
                OrderEffect::Set { field, line_len },
                OrderEffect::List(found),
            ],
            _ if self.rng.u8(..12) == 0 => vec![OrderEffect::Lift],
            Some(Search {
                first,
                last,
                is_rescan: true,
                ..
            }) => vec![OrderEffect::Rescan { first, last, found }],
            Some(_) => vec![OrderEffect::Scan(found)],
            None => vec![OrderEffect::Take {
                consumer: self.rng.bool().then(|| self.name()),
                ids: &ids,
                at_ms,
            }],
        };
        for change in changes.into_iter().map(GroupEffect::Order) {
            self.apply(Effect::Stream(StreamEffect::Group {
                group: name,
                change,
            }));
        }
    }

    fn retention(&mut self) -> Option<Retention> {
        let mut limit = || self.rng.bool().then(|| self.any());
        let retention = Retention {
            max_len: limit(),
            max_age_ms: limit(),
            max_bytes: limit(),
            spares_needed: self.rng.bool(),
        };
        (retention != Retention::default()).then_some(retention)
    }

    fn retry(&mut self) -> Option<Retry<&'static [u8]>> {
        let dead_letter = DeadLetter {
            key: self.name(),
            user: self.rng.bool().then(|| self.name()),
        };
        let after_ms = self.any().max(1);
        let backoff = Backoff {
            factor: Factor::new(1.0 + self.rng.f64()).unwrap(),
            max_ms: self.any().max(after_ms),
        };
        let max_deliveries = self.rng.bool().then(|| self.rng.u64(1..4));
        let retry = Retry {
            after_ms,
            backoff: self.rng.bool().then_some(backoff),
            max_deliveries,
            dead_letter: (max_deliveries.is_some() && self.rng.bool()).then_some(dead_letter),
        };
        (self.rng.u8(..4) > 0).then_some(retry)
    }

    fn group_change<'a>(
        &mut self,
        from: Position,
        position: Position,
        ids: &'a [StreamId],
    ) -> GroupEffect<'a> {
        use CountChange::{Decrement, Increment, Keep, Set};
        let (consumer, at_ms) = (self.name(), self.now_ms);
        let counts = [Keep, Increment, Decrement, Set(self.any()), Set(MAX_COUNT)];
        let count = self.rng.choice(counts).unwrap();
        let delivered_ms = at_ms.saturating_sub(self.rng.u64(..3));
        match self.rng.u8(..18) {
            17 => GroupEffect::Count(RetryCounts {
                redeliveries: self.any(),
                dead_letters: self.any(),
                discards: self.any(),
            }),
            16 => GroupEffect::SetRetry(self.retry()),
            0 => GroupEffect::SetPosition(position),
            1 => GroupEffect::SeeConsumer { consumer, at_ms },
            2 => GroupEffect::DeleteConsumer { consumer },
            3..5 => GroupEffect::Redeliver {
                consumer,
                ids,
                at_ms,
            },
            5..7 => GroupEffect::Release { ids, count },
            7..9 => GroupEffect::Acknowledge { ids },
            9..14 if position.last_delivered > from.last_delivered => GroupEffect::Deliver {
                consumer,
                position,
                at_ms,
            },
            _ => GroupEffect::Claim {
                consumer,
                ids,
                delivered_ms,
                count,
                at_ms,
            },
        }
    }
}
