//! Moving a group's spent or trimmed entries to its stream of dead letters.

use crate::command::stream::ids::Ids;
use crate::command::stream::target::{GroupTarget, Target};
use crate::config::Config;
use crate::disk::cold::{BlockCache, BlockPin, Fault};
use crate::keyspace::Keyspace;
use crate::value::stream::entries::Thaw;
use crate::value::stream::{Fate, GroupEffect, Lane, RetryCounts, StreamId, texts};

/// The fields that end a letter.
pub const ORIGIN: [&str; 4] = ["source-stream", "source-group", "source-id", "deliveries"];
/// One move takes no further entry once it has this many, or this many bytes.
const SLICE_LEN: usize = 64;
const SLICE_BYTES: usize = 64 << 10;
/// What a letter's record holds beside its fields and the names of keys and group.
const RECORD_BYTES: usize = 160;

/// Why no letter was sent. Nothing has changed.
pub enum Obstacle {
    /// Room is being made in a log or in memory, or a block is being read.
    Delay,
    /// The target cannot take a letter, or its entry cannot be read, for this reason.
    Refusal(Fault),
}

struct Letter {
    id: StreamId,
    deliveries: u64,
    /// The entry as a reply holds it, or nothing if it has left the stream.
    resp: Vec<u8>,
}

pub struct Sent {
    pub letters: usize,
    /// Those among them whose entries had left the stream.
    pub vanished: usize,
}

/// The two ends of a move. The shards of both are held.
pub struct Route<'a> {
    pub source: GroupTarget<'a>,
    pub lane: Lane,
    pub key: &'a [u8],
}

impl Route<'_> {
    /// Sends a slice of the overdue entries, of which the first is to be a letter.
    pub fn send(
        &self,
        keys: &mut Keyspace,
        config: &Config,
        block_cache: &mut BlockCache,
        pin: &mut Option<BlockPin>,
    ) -> Result<Sent, Obstacle> {
        let found = self.find_target(keys);
        let found = found.map_err(|reason| Obstacle::Refusal(reason.into()))?;
        let (letters, bytes) = self.gather(keys, block_cache, pin)?;
        for name in [self.source.key.name, self.key] {
            let held = keys.holder(name).expect("both shards are held");
            if keys.shards[held].journal.defers(bytes) {
                return Err(Obstacle::Delay);
            }
        }
        let target = found.unwrap_or_else(|| Target::create(keys, config, self.key));
        let mut sent = Ids::new();
        for letter in &letters {
            let Some(next) = target.stream(keys).counters().last_id.next() else {
                break;
            };
            let id = next.max(StreamId::new(keys.id_ms(), 0));
            self.append(keys, config, (target, id), letter);
            sent.push(letter.id);
        }
        let acknowledge = GroupEffect::Acknowledge { ids: &sent };
        self.source.apply(keys, acknowledge);
        let counts = RetryCounts {
            dead_letters: sent.len() as u64,
            ..RetryCounts::default()
        };
        self.source.apply(keys, GroupEffect::Count(counts));
        let letters = &letters[..sent.len()];
        Ok(Sent {
            letters: letters.len(),
            vanished: letters.iter().filter(|it| it.resp.is_empty()).count(),
        })
    }

    fn find_target(&self, keys: &mut Keyspace) -> Result<Option<Target<'_>>, &'static str> {
        if self.key == self.source.key.name {
            return Err("its key is the group's own stream");
        }
        for name in [self.source.key.name, self.key] {
            let held = keys.holder(name).expect("both shards are held");
            if keys.shards[held].journal.is_full() {
                return Err("the disk is full");
            }
        }
        match Target::find(keys, self.key) {
            Ok(Some(it)) if it.stream(keys).counters().last_id == StreamId::MAX => {
                Err("its key has used its last possible ID")
            }
            found => found.map_err(|_| "its key does not hold a stream"),
        }
    }

    /// Returns about how much the letters will log, too. Of the blocks on disk, it uses only one.
    fn gather(
        &self,
        keys: &Keyspace,
        block_cache: &mut BlockCache,
        pin: &mut Option<BlockPin>,
    ) -> Result<(Vec<Letter>, usize), Obstacle> {
        let (stream, group) = self.source.get(keys);
        let overdue = || group.overdue(self.lane, keys.now_ms);
        let mut ids = overdue().map(|(id, _)| id);
        let first = ids.next().expect("an entry is overdue");
        let thaw = stream.entries().thaw(first, ids, pin, block_cache);
        let entries = match &thaw {
            Thaw::Warm => stream.entries(),
            Thaw::Loaded(block) => block,
            Thaw::Waiting => return Err(Obstacle::Delay),
            Thaw::Failed(fault) => return Err(Obstacle::Refusal(fault.clone())),
        };
        let names_bytes = self.key.len() + self.source.key.name.len() + self.source.name.len();
        let (mut letters, mut bytes) = (Vec::new(), names_bytes);
        let (mut reader, mut finder) = (entries.reader(), stream.entries().reader());
        for (id, delivery) in overdue().take(SLICE_LEN) {
            let mut resp = Vec::new();
            let is_present = finder.contains(id);
            if group.fate(stream, self.lane, id, is_present) != Fate::Letter
                || (entries.has_cold_blocks() && entries.is_cold(id))
                || (is_present && !reader.write_entry(id, &mut resp))
            {
                break;
            }
            bytes += resp.len() + names_bytes + RECORD_BYTES;
            letters.push(Letter {
                id,
                deliveries: delivery.count,
                resp,
            });
            if bytes >= SLICE_BYTES {
                break;
            }
        }
        Ok((letters, bytes))
    }

    fn append(
        &self,
        keys: &mut Keyspace,
        config: &Config,
        (target, id): (Target, StreamId),
        letter: &Letter,
    ) {
        let (source_id, deliveries) = (letter.id.to_string(), letter.deliveries.to_string());
        let (stream, group) = (self.source.key.name, self.source.name);
        let values = [stream, group, source_id.as_bytes(), deliveries.as_bytes()];
        let origin = (ORIGIN.iter().zip(values)).flat_map(|(name, value)| [name.as_bytes(), value]);
        let fields: &Vec<_> = &texts(&letter.resp).chain(origin).collect();
        target.append(keys, config, id, fields);
        target.notify(keys, "xadd");
    }
}
