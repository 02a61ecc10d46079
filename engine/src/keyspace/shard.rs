//! A partition of the keys, and the one place where they change.
//!
//! A shard is a plain value. Its core lends it, by moving it through a ring, to a command that
//! needs several shards at once.

use std::sync::Arc;

use super::claims::Claims;
use super::database::Database;
use super::databases::Databases;
use super::journal::Journal;
use super::rules::Rules;
use super::subscribed::{Interest, StreamSnapshot, SubscribedKeys};
use super::timers::Timers;
use super::undo::Undo;
use super::waiters::Waiters;
use super::watches::Watches;
use super::{Bookmark, Content, Cut, Db, Effect, Value};
use crate::disk::cold::{Age, Catalog};
use crate::driver::ShardId;
use crate::lazy_free::LazyFree;
use crate::value::stream::StreamEffect;

/// Counts for `INFO`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ShardCounts {
    pub hits: u64,
    pub misses: u64,
    pub expired_keys: u64,
    pub expired_fields: u64,
}

pub struct Shard {
    pub id: ShardId,
    pub(super) databases: Databases,
    /// The same on every shard.
    pub rules: Arc<Rules>,
    pub waiters: Waiters,
    pub watches: Watches,
    pub timers: Timers,
    pub subscribed: SubscribedKeys,
    pub lazy_free: LazyFree,
    pub journal: Journal,
    pub cut: Cut,
    pub claims: Claims,
    pub(super) undo: Undo,
    /// The same on every shard. `None` if the server has never followed a Redis.
    pub bookmark: Option<Arc<Bookmark>>,
    pub counts: ShardCounts,
    /// How many values have come from other keys.
    pub copies: u64,
    /// The wall clock as its latest work saw it.
    pub clock_us: u64,
}

impl Shard {
    pub fn new(id: ShardId) -> Self {
        Self {
            id,
            databases: Default::default(),
            rules: Arc::default(),
            waiters: Waiters::default(),
            watches: Watches::default(),
            timers: Timers::default(),
            subscribed: SubscribedKeys::default(),
            lazy_free: LazyFree::default(),
            journal: Journal::default(),
            cut: Cut::default(),
            claims: Claims::default(),
            undo: Undo::default(),
            bookmark: None,
            counts: ShardCounts::default(),
            copies: 0,
            clock_us: 0,
        }
    }

    #[inline]
    pub fn database(&self, db: Db) -> &Database {
        &self.databases[db]
    }

    /// Those that hold keys, in ascending order.
    pub fn databases(&self) -> impl Iterator<Item = (Db, &Database)> {
        self.databases.all().iter().filter(|(_, it)| it.len() > 0)
    }

    /// For a cursor: the next database that may hold keys.
    pub fn database_after(&self, db: Db) -> Option<Db> {
        self.databases.all().after(db)
    }

    /// The earliest time of expiry in any database. None is due while it could not be logged.
    pub fn next_expiry(&self) -> Option<(u64, Db, u32)> {
        if !self.journal.admits_expiry() {
            return None;
        }
        self.databases.next_expiry()
    }

    /// Makes a key, or replaces it, and returns its position.
    pub fn put(
        &mut self,
        db: Db,
        name: &[u8],
        content: Content,
        expires_at_ms: Option<u64>,
    ) -> u32 {
        self.journal.put(db, name, &content, expires_at_ms);
        let value = match content {
            Content::String(text) => Value::String(text.into()),
            Content::Empty(kind) => kind.empty(),
            Content::Dumped { value, .. } => value,
            Content::Copy { value, .. } => {
                self.copies += 1;
                value
            }
        };
        let needs_maintenance =
            matches!(&value, Value::Stream(stream) if stream.needs_maintenance());
        let database = &mut self.databases[db];
        let position = match database.find(name) {
            Some(position) => {
                self.claims.release(db, position);
                self.cut.preserve(db, position, database);
                self.undo.preserve(db, position, database);
                self.subscribed
                    .end(db, name, &database.record(position).value);
                database
                    .replace(position, value)
                    .discard(&mut self.lazy_free);
                position
            }
            None => database.insert(name, value),
        };
        self.cut.pass(db, position);
        self.undo.note_new(db, position);
        if !self.timers.is_empty() {
            self.timers.forget((db, position));
        }
        if needs_maintenance {
            self.timers.touch((db, position));
        }
        database.set_expiry(position, expires_at_ms);
        self.watches.touch(db, name);
        self.subscribed.touch(db, name);
        self.waiters.signal(db, name);
        position
    }

    #[inline(never)]
    pub fn apply(&mut self, db: Db, position: u32, effect: &Effect) {
        self.apply_inline(db, position, effect);
    }

    /// The same, for a hot caller whose effect is of one kind. What that has no need of then costs nothing.
    #[inline(always)]
    pub fn apply_inline(&mut self, db: Db, position: u32, effect: &Effect) {
        let database = &mut self.databases[db];
        self.cut.preserve(db, position, database);
        self.undo.preserve(db, position, database);
        let record = database.record_mut(position);
        self.journal.apply(db, &record.name, effect);
        if effect.fails_watches() {
            self.watches.touch(db, &record.name);
            self.subscribed.touch(db, &record.name);
        }
        if effect.may_wake() {
            self.waiters.signal(db, &record.name);
        }
        match (effect, &mut record.value) {
            (Effect::Stream(effect), Value::Stream(stream)) => {
                self.subscribed.follow(db, &record.name, stream, effect);
                if stream.may_change_maintenance(effect)
                    && let Some(wake) = self.timers.follow((db, position), stream, effect)
                {
                    self.waiters.wake(db, &record.name, wake);
                }
                if stream.may_free_values(effect) {
                    self.waiters.signal(db, &record.name);
                }
                match *effect {
                    StreamEffect::Append { id, fields, limits } => {
                        stream.append(id, fields, limits)
                    }
                    _ => stream.apply(effect, &mut self.lazy_free),
                }
            }
            (Effect::ExpireAt(at_ms), _) => database.set_expiry(position, *at_ms),
            (Effect::Delete, _) => {
                self.claims.release(db, position);
                self.timers.forget((db, position));
                let record = database.remove(position);
                self.subscribed.end(db, &record.name, &record.value);
                record.value.discard(&mut self.lazy_free)
            }
            (_, value) => {
                let old_ms = value.next_expiry_ms();
                value.apply(effect, &mut self.lazy_free);
                let new_ms = value.next_expiry_ms();
                database.move_field_expiry(position, old_ms, new_ms);
            }
        }
    }

    /// Takes the saved blocks of a stream out of memory. No command can tell, so it is no effect.
    pub fn cool(
        &mut self,
        (db, position): (Db, u32),
        catalog: &Catalog,
        age: Age,
        budget_bytes: &mut u64,
    ) {
        let record = self.databases[db].record_mut(position);
        if let Value::Stream(stream) = &mut record.value {
            stream.cool(catalog, age, budget_bytes);
            // The snapshot that a slow subscriber has would keep the blocks.
            self.subscribed.touch(db, &record.name);
        }
    }

    /// Notes when a command used a key. No log records that.
    #[inline(always)]
    pub(super) fn mark_used(&mut self, db: Db, position: u32, at_s: u32) {
        self.databases[db].record_mut(position).used_s = at_s;
    }

    /// Makes two databases trade their keys. Clients that wait, watch or subscribe keep their number.
    pub fn swap(&mut self, a: Db, b: Db) {
        assert!(!self.undo.is_on(), "who holds all shards needs no undo");
        if a == b {
            return;
        }
        for (db, other) in [(a, b), (b, a)] {
            let (old, new) = (&self.databases[db], &self.databases[other]);
            let changes = |name: &[u8]| old.find(name).or_else(|| new.find(name)).is_some();
            self.watches.touch_where(db, changes);
            self.waiters.signal_where(db, changes);
            (self.subscribed).end_all(db, |name| Some(&old.record(old.find(name)?).value));
        }
        self.journal.swap(a, b);
        self.timers.swap_databases(a, b);
        self.cut.swap(a, b);
        self.claims.swap_databases(a, b);
        self.databases.swap(a, b);
        self.copies += 1;
    }

    /// Removes every key of one database.
    pub fn flush(&mut self, db: Db) {
        self.journal.flush(db);
        self.clear(db);
    }

    pub fn flush_all(&mut self) {
        self.journal.flush_all();
        let dbs: Vec<Db> = self.databases.all().iter().map(|(db, _)| db).collect();
        dbs.into_iter().for_each(|db| self.clear(db));
    }

    fn clear(&mut self, db: Db) {
        assert!(!self.undo.is_on(), "who holds all shards needs no undo");
        let database = std::mem::take(&mut self.databases[db]);
        let exists = |name: &[u8]| database.find(name).is_some();
        self.watches.touch_where(db, exists);
        self.waiters.signal_where(db, exists);
        self.timers.forget_database(db);
        self.subscribed.end_all(db, |name| {
            Some(&database.record(database.find(name)?).value)
        });
        self.claims.release_database(db);
        self.cut.discard(db, database, &mut self.lazy_free);
    }

    /// Shows one key that has changed to all its subscribers, if there is one.
    pub fn show_next_change(&mut self, show: impl FnMut(Interest, Arc<StreamSnapshot>)) -> bool {
        let value_of = |db: Db, name: &[u8]| {
            let database = &self.databases[db];
            Some(&database.record(database.find(name)?).value)
        };
        self.subscribed.show_next(value_of, show)
    }

    /// The next client whose wait on a signalled key is over, and which is first in line there.
    pub fn next_woken(
        &mut self,
        now_ms: u64,
        mistyped: &super::Mistyped,
    ) -> Option<Arc<super::Waiter>> {
        let databases = &self.databases;
        self.waiters.next_woken(now_ms, mistyped, |db, name| {
            let database = &databases[db];
            database
                .find(name)
                .map(|position| &database.record(position).value)
        })
    }
}
