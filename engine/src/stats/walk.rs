//! A walk over one shard's streams, groups, consumers and lists, which can stop and go on anywhere.

use super::part::{ConsumerRow, GroupRow, Keys, QueueRow, StreamRow};
use super::{Ranking, StreamRates};
use crate::keyspace::{Db, Shard, Value};
use crate::label::Label;
use crate::value::stream::{ConsumerId, Group, Stream};

/// What a slice may spend. Passing over a key of another type costs one.
const SLICE_STEPS: usize = 8192;
const STREAM_STEPS: usize = 8;
const LIST_STEPS: usize = 4;
const GROUP_STEPS: usize = 32;
const CONSUMER_STEPS: usize = 4;
/// A long name may have to be hashed.
const NAME_BYTES_PER_STEP: usize = 32;
/// A consumer is idle once it has been silent this long.
const IDLE_MS: u64 = 1000;

/// How many rows of each kind to keep.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub streams: usize,
    pub groups: usize,
    pub consumers: usize,
    pub lists: usize,
}

/// Within a stream: this group has been counted, and its consumers through this one.
struct Bookmark {
    group: Box<[u8]>,
    consumer: Option<ConsumerId>,
}

#[derive(Clone, Copy)]
struct Key<'a> {
    db: Db,
    name: &'a [u8],
    stream: &'a Stream,
}

pub struct Walk {
    /// `None` at the end.
    db: Option<Db>,
    position: u32,
    bookmark: Option<Bookmark>,
    visits_consumers: bool,
    steps_left: usize,
    now_ms: u64,
    pub keys: Keys,
}

impl Walk {
    pub fn new(limits: Limits) -> Self {
        Self {
            db: Some(Db::default()),
            position: 0,
            bookmark: None,
            visits_consumers: limits.consumers > 0,
            steps_left: 0,
            now_ms: 0,
            keys: Keys {
                streams: Ranking::new(limits.streams),
                groups: Ranking::new(limits.groups),
                consumers: Ranking::new(limits.consumers),
                lists: Ranking::new(limits.lists),
                list_items: 0,
                delays: Ranking::new(limits.streams),
                delayed_entries: 0,
                longest_overdue_ms: 0,
                longest_idle_ms: 0,
            },
        }
    }

    /// Does one slice, and returns whether it was the last. With `rates`, the busiest streams rank
    /// highest, and without, the longest.
    pub fn advance(
        &mut self,
        shard: &Shard,
        mut rates: Option<&mut StreamRates>,
        now_ms: u64,
    ) -> bool {
        (self.steps_left, self.now_ms) = (SLICE_STEPS, now_ms);
        while let Some(db) = self.db.filter(|_| self.steps_left > 0) {
            let (database, bookmark) = (shard.database(db), self.bookmark.take());
            if self.position >= database.end() {
                (self.db, self.position) = (shard.database_after(db), 0);
                continue;
            }
            let is_live = |walk: &Self| !database.is_expired(walk.position, now_ms);
            match database
                .at(self.position)
                .map(|it| (&it.name[..], &it.value))
            {
                Some((name, Value::Stream(stream))) if is_live(self) => {
                    let key = Key { db, name, stream };
                    if bookmark.is_none() {
                        self.count_stream(key, rates.as_deref_mut());
                    }
                    self.bookmark = self.visit_groups(key, bookmark);
                }
                Some((name, Value::List(list))) if is_live(self) => {
                    self.count_list(db, name, list.len() as u64)
                }
                _ => {}
            }
            self.position += u32::from(self.bookmark.is_none());
            self.spend(1, &[]);
        }
        self.db.is_none()
    }

    /// Returns where it had to stop.
    fn visit_groups(&mut self, key: Key, from: Option<Bookmark>) -> Option<Bookmark> {
        let first = from.as_ref().map_or(&[][..], |from| &from.group);
        for (name, group) in key.stream.groups_from(first) {
            let mut consumer = None;
            match &from {
                Some(from) if *from.group == *name => consumer = from.consumer,
                _ => self.count_group(key, name, group),
            }
            while self.visits_consumers
                && self.steps_left > 0
                && let Some((id, _)) = group.consumers.after(consumer)
            {
                self.count_consumer(key, name, group, id);
                consumer = Some(id);
            }
            if self.steps_left == 0 {
                let group = name.into();
                return Some(Bookmark { group, consumer });
            }
        }
        None
    }

    fn spend(&mut self, steps: usize, names: &[&[u8]]) {
        let name_bytes: usize = names.iter().map(|name| name.len()).sum();
        let steps = steps + name_bytes / NAME_BYTES_PER_STEP;
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    fn count_stream(&mut self, Key { db, name, stream }: Key, rates: Option<&mut StreamRates>) {
        self.spend(STREAM_STEPS, &[name]);
        let (length, entries_added) = (stream.entries().len(), stream.counters().entries_added);
        let place = (db, self.position);
        let per_second = rates.map_or(0.0, |rates| rates.measure(place, name, entries_added));
        let score = ((per_second * 1000.0) as u64, length);
        self.keys.streams.offer(score, || StreamRow {
            db,
            name: Label::of(name),
            length,
            entries_added,
            memory_bytes: stream.memory_bytes() as u64,
            per_second,
        });
        if let Some(due_ms) = stream.first_due_ms() {
            let (keys, waiting) = (&mut self.keys, stream.delayed_len() as u64);
            keys.longest_overdue_ms = keys
                .longest_overdue_ms
                .max(self.now_ms.saturating_sub(due_ms));
            keys.delayed_entries += waiting;
            keys.delays.offer((waiting, 0), || QueueRow {
                db,
                name: Label::of(name),
                waiting,
            });
        }
    }

    fn count_list(&mut self, db: Db, name: &[u8], waiting: u64) {
        self.spend(LIST_STEPS, &[name]);
        self.keys.list_items += waiting;
        self.keys.lists.offer((waiting, 0), || QueueRow {
            db,
            name: Label::of(name),
            waiting,
        });
    }

    fn count_group(&mut self, key: Key, name: &[u8], group: &Group) {
        self.spend(GROUP_STEPS, &[key.name, name]);
        let now_ms = self.now_ms;
        let since = |then_ms: Option<u64>| then_ms.map_or(0, |ms| now_ms.saturating_sub(ms));
        let (lag, pending) = (key.stream.unread(group), group.pending.len());
        let longest_idle_ms = since(group.pending.earliest_delivery_ms());
        self.keys.longest_idle_ms = self.keys.longest_idle_ms.max(longest_idle_ms);
        let score = (lag + pending, longest_idle_ms);
        self.keys.groups.offer(score, || GroupRow {
            db: key.db,
            stream: Label::of(key.name),
            name: Label::of(name),
            lag,
            pending,
            consumers: group.consumers.len() as u64,
            retries: group.retry_counts(),
            oldest_pending_ms: since(group.pending.bounds().map(|(lowest, _)| lowest.ms)),
            longest_idle_ms,
        });
    }

    /// Those that hold entries rank above all that hold none.
    fn count_consumer(&mut self, key: Key, group_name: &[u8], group: &Group, id: ConsumerId) {
        let consumer = group.consumers.get(id);
        self.spend(CONSUMER_STEPS, &[key.name, group_name, &consumer.name]);
        let idle_ms = self.now_ms.saturating_sub(consumer.seen_ms);
        if idle_ms < IDLE_MS {
            return;
        }
        let pending = group.pending.len_of(Some(id));
        let score = (pending.min(1), idle_ms);
        self.keys.consumers.offer(score, || ConsumerRow {
            db: key.db,
            stream: Label::of(key.name),
            group: Label::of(group_name),
            name: Label::of(&consumer.name),
            pending,
            idle_ms,
        });
    }
}
