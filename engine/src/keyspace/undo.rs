//! Rolling a shard back to a savepoint, for a script that turns out to need more shards.
//!
//! A key is cloned before its first change, which is cheap because values are copy-on-write.
//! What cannot be taken back waits for the commit: breaking watches, and ending streams for their
//! subscribers. The rest does no harm: a woken client, a timer and a subscriber each look at the
//! key before they act, and a checkpoint's cut has kept the same value that is put back.
//!
//! Between the savepoint and its end, nothing but the script may use the shard or its journal.

use ahash::AHashSet;

use super::database::{Database, Record};
use super::journal::Extent;
use super::shard::ShardCounts;
use super::timers::Seat;
use super::{Db, Shard, Value};

/// So few keys are quicker to search than to hash.
const SEARCHED_LEN: usize = 8;

struct Saved {
    seat: Seat,
    /// With its time of expiry. `None` if the position was vacant.
    key: Option<(Record, Option<u64>)>,
}

#[derive(Default)]
pub struct Undo {
    savepoint: Option<(Extent, ShardCounts)>,
    saved: Vec<Saved>,
    /// Of all but the first that are saved.
    later_seats: AHashSet<Seat>,
}

impl Undo {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.savepoint.is_some()
    }

    /// Comes before a key changes or goes.
    #[inline]
    pub(super) fn preserve(&mut self, db: Db, position: u32, database: &Database) {
        if self.is_on() {
            self.save((db, position), Some(database));
        }
    }

    /// Comes after a key is made.
    #[inline]
    pub(super) fn note_new(&mut self, db: Db, position: u32) {
        if self.is_on() {
            self.save((db, position), None);
        }
    }

    #[inline(never)]
    fn save(&mut self, seat: Seat, database: Option<&Database>) {
        let mut first = self.saved.iter().take(SEARCHED_LEN);
        if first.any(|saved| saved.seat == seat)
            || (self.saved.len() >= SEARCHED_LEN && !self.later_seats.insert(seat))
        {
            return;
        }
        let key = database.map(|it| (it.record(seat.1).clone(), it.expires_at_ms(seat.1)));
        self.saved.push(Saved { seat, key });
    }

    #[inline]
    fn end(&mut self) {
        if !self.later_seats.is_empty() {
            *self = Self::default();
        }
        self.savepoint = None;
    }
}

impl Shard {
    #[inline]
    pub fn set_savepoint(&mut self) {
        assert!(!self.undo.is_on());
        self.undo.savepoint = Some((self.journal.extent(), self.counts));
        self.watches.hold();
        self.subscribed.hold();
    }

    /// Keeps what has been done since the savepoint.
    #[inline]
    pub fn release_savepoint(&mut self) {
        for (record, _) in self.undo.saved.drain(..).filter_map(|saved| saved.key) {
            record.value.discard(&mut self.lazy_free);
        }
        self.watches.release();
        self.subscribed.release();
        self.undo.end();
    }

    /// Every key is again as it was, and at the position that it had, so no scan misses it.
    #[cold]
    pub fn roll_back(&mut self) {
        let (extent, counts) = self.undo.savepoint.expect("there is a savepoint");
        self.journal.truncate(extent);
        self.counts = counts;
        let saved = std::mem::take(&mut self.undo.saved);
        for &Saved { seat, .. } in &saved {
            self.timers.forget(seat);
            let database = &mut self.databases[seat.0];
            if database.at(seat.1).is_some() {
                database.remove(seat.1).value.discard(&mut self.lazy_free);
            }
        }
        for Saved { seat, key } in saved.into_iter().rev() {
            if let Some((record, expires_at_ms)) = key {
                if matches!(&record.value, Value::Stream(stream) if stream.needs_maintenance()) {
                    self.timers.touch(seat);
                }
                self.databases[seat.0].reinsert(seat.1, record, expires_at_ms);
            }
        }
        self.watches.forget_held();
        self.subscribed.forget_held();
        self.undo.end();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use fastrand::Rng;

    use crate::base::ShardId;
    use crate::keyspace::{Content, Db, Effect, Shard, Watch};

    fn change_some(shard: &mut Shard, random: &mut Rng, count: usize) {
        for _ in 0..count {
            let (db, name) = (Db::default(), random.u16(..3000).to_string());
            let expiry = random.bool().then(|| random.u64(1..1000));
            match (shard.database(db).find(name.as_bytes()), random.u8(..3)) {
                (Some(position), 0) => shard.apply(db, position, &Effect::Delete),
                (Some(position), 1) => shard.apply(db, position, &Effect::ExpireAt(expiry)),
                _ => {
                    let text = vec![b'x'; random.usize(..60)];
                    shard.put(db, name.as_bytes(), Content::String(&text), expiry);
                }
            }
        }
    }

    fn image(shard: &Shard) -> impl PartialEq + use<> {
        let database = shard.database(Db::default());
        let key = |position| {
            let record = database.record(position);
            assert_eq!(database.find(&record.name), Some(position));
            let (name, len) = (record.name.to_vec(), record.memory_bytes());
            (position, name, len, database.expires_at_ms(position))
        };
        let keys: Vec<_> = database.positions(0).map(key).collect();
        let journal = (shard.journal.position(), shard.journal.unwritten_bytes());
        (keys, database.next_expiry(), journal)
    }

    #[test]
    fn a_rollback_restores_keys_and_positions_and_breaks_no_watch() {
        let (mut shard, random) = (Shard::new(ShardId(0)), &mut Rng::with_seed(1));
        let (db, watch) = (Db::default(), Arc::<Watch>::default());
        shard.journal.resume(0);
        shard.watches.add(db, b"watched", &watch);
        for round in 0..30 {
            change_some(&mut shard, random, 300);
            let before = image(&shard);
            shard.set_savepoint();
            shard.put(db, b"watched", Content::String(b""), None);
            change_some(&mut shard, random, round * 20);
            let all: Vec<_> = shard.database(db).positions(0).collect();
            for position in all.into_iter().filter(|_| round % 7 == 6) {
                shard.apply(db, position, &Effect::Delete);
            }
            shard.roll_back();
            assert!(
                image(&shard) == before && !watch.is_broken(),
                "round {round}"
            );
        }
        shard.set_savepoint();
        shard.put(db, b"watched", Content::String(b""), None);
        shard.release_savepoint();
        assert!(watch.is_broken());
    }
}
