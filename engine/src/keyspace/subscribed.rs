//! The keys of one shard that have subscribers by `XSUBSCRIBE`, and the cores that those are on.
//!
//! A shard knows no subscribers. When a subscribed stream has changed, each interested core is shown
//! a snapshot of it. A core that loses interest only drops its handle, which is swept out later.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use ahash::AHashMap;
use smallvec::SmallVec;

use super::PerDb;
use super::{Db, Value};
use crate::driver::CoreId;
use crate::value::stream::entries::Entries;
use crate::value::stream::{Stream, StreamEffect, StreamId};

/// Of the streams that end under one name before a core is told, so many keep their entries.
const ENDINGS_KEPT: usize = 16;

/// Names one core's subscribers of one key. It is never used again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FeedId(pub u64);

#[derive(Clone, Copy)]
pub struct Interest {
    pub core: CoreId,
    pub feed: FeedId,
}

/// A stream at one moment.
pub struct StreamSnapshot {
    /// Rises with each snapshot of the shard.
    pub version: u64,
    pub entries: Entries,
    /// The lowest ID if there is no entry.
    pub last_entry: StreamId,
    pub last_trimmed: StreamId,
    /// If IDs then went back, the one above which they go on: the lowest if the stream ceased to be
    /// under this name, or else the one that `XSETID` gave it.
    pub restart: Option<StreamId>,
}

impl StreamSnapshot {
    fn of(stream: &Stream, last_version: &mut u64) -> Self {
        *last_version += 1;
        Self {
            version: *last_version,
            entries: stream.entries().clone(),
            last_entry: stream.entries().last_id().unwrap_or(StreamId::MIN),
            last_trimmed: stream.last_trimmed(),
            restart: None,
        }
    }

    /// Whether no later snapshot goes on from this one.
    pub fn is_last(&self) -> bool {
        self.restart.is_some()
    }

    /// The highest ID that a subscriber is told of, as an entry or in a gap.
    pub fn end(&self) -> StreamId {
        self.last_entry.max(self.last_trimmed)
    }
}

type Name = Arc<[u8]>;

struct SubscribedKey {
    name: Name,
    interests: SmallVec<[Weak<Interest>; 2]>,
    endings: Vec<StreamSnapshot>,
    is_changed: bool,
}

#[derive(Default)]
pub struct SubscribedKeys {
    keys: PerDb<AHashMap<Name, SubscribedKey>>,
    changed: VecDeque<(Db, Name)>,
    last_version: u64,
    /// Interests that outlived the last sweep, and those added since.
    kept: usize,
    added: usize,
    /// While changes may yet be undone: the endings among them.
    held: Option<Vec<(Db, Name, StreamSnapshot)>>,
}

impl SubscribedKeys {
    /// Returns the version after which snapshots are newer than this moment.
    pub fn add(&mut self, db: Db, name: &Name, interest: &Arc<Interest>) -> u64 {
        let subscribed = self.keys[db]
            .entry(name.clone())
            .or_insert_with(|| SubscribedKey {
                name: name.clone(),
                interests: SmallVec::new(),
                endings: Vec::new(),
                is_changed: false,
            });
        let interest = Arc::downgrade(interest);
        if !subscribed.interests.iter().any(|it| it.ptr_eq(&interest)) {
            subscribed.interests.retain(|it| it.strong_count() > 0);
            subscribed.interests.push(interest);
            self.added += 1;
            if self.added > self.kept.max(64) {
                self.sweep();
            }
        }
        self.last_version
    }

    /// Asks for a new snapshot of the key, if it has subscribers.
    #[inline(always)]
    pub fn touch(&mut self, db: Db, name: &[u8]) {
        if !self.keys[db].is_empty() {
            self.mark(db, name);
        }
    }

    fn mark(&mut self, db: Db, name: &[u8]) {
        if let Some(subscribed) = self.keys[db].get_mut(name)
            && !std::mem::replace(&mut subscribed.is_changed, true)
        {
            self.changed.push_back((db, subscribed.name.clone()));
        }
    }

    /// Takes a last snapshot of a value that is about to be removed or replaced.
    #[inline]
    pub(super) fn end(&mut self, db: Db, name: &[u8], value: &Value) {
        if let Value::Stream(stream) = value {
            self.end_ids(db, name, stream, StreamId::MIN);
        }
    }

    /// Follows an effect that is about to be applied to `stream`.
    #[inline(always)]
    pub(super) fn follow(&mut self, db: Db, name: &[u8], stream: &Stream, effect: &StreamEffect) {
        if let StreamEffect::SetCounters(counters) = effect
            && counters.last_id < stream.counters().last_id
        {
            self.end_ids(db, name, stream, counters.last_id);
        }
    }

    fn end_ids(&mut self, db: Db, name: &[u8], stream: &Stream, restart: StreamId) {
        let Some(followed) = self.keys[db].get(name) else {
            return;
        };
        let mut snapshot = StreamSnapshot::of(stream, &mut self.last_version);
        snapshot.restart = Some(restart);
        match &mut self.held {
            Some(held) => held.push((db, followed.name.clone(), snapshot)),
            None => self.add_ending(db, name, snapshot),
        }
    }

    #[inline]
    pub(super) fn hold(&mut self) {
        self.held = Some(Vec::new());
    }

    #[inline]
    pub(super) fn release(&mut self) {
        for (db, name, snapshot) in self.held.take().unwrap_or_default() {
            self.add_ending(db, &name, snapshot);
        }
    }

    pub(super) fn forget_held(&mut self) {
        self.held = None;
    }

    fn add_ending(&mut self, db: Db, name: &[u8], mut snapshot: StreamSnapshot) {
        let followed = self.keys[db].get_mut(name);
        let endings = &mut followed.expect("the key is followed").endings;
        if endings.len() >= ENDINGS_KEPT {
            snapshot.last_trimmed = snapshot.end();
            for merged in endings.drain(ENDINGS_KEPT..) {
                snapshot.last_trimmed = snapshot.last_trimmed.max(merged.end());
                snapshot.restart = snapshot.restart.min(merged.restart);
            }
            (snapshot.entries, snapshot.last_entry) = (Entries::default(), StreamId::MIN);
        }
        endings.push(snapshot);
        self.mark(db, name);
    }

    /// Comes before all keys of a database are removed or replaced.
    pub(super) fn end_all<'v>(&mut self, db: Db, value_of: impl Fn(&[u8]) -> Option<&'v Value>) {
        let mut names: Vec<Name> = self.keys[db].keys().cloned().collect();
        names.sort_unstable();
        for name in names {
            if let Some(value) = value_of(&name) {
                self.end(db, &name, value);
            }
            self.mark(db, &name);
        }
    }

    #[inline]
    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Shows the key that changed first to all its subscribers. Returns whether there was one.
    pub(super) fn show_next<'v>(
        &mut self,
        value_of: impl FnOnce(Db, &[u8]) -> Option<&'v Value>,
        mut show: impl FnMut(Interest, Arc<StreamSnapshot>),
    ) -> bool {
        let Some((db, name)) = self.changed.pop_front() else {
            return false;
        };
        let subscribed = self.keys[db].get_mut(&name);
        let subscribed = subscribed.expect("a changed key is kept");
        subscribed.is_changed = false;
        let present = match value_of(db, &name) {
            Some(Value::Stream(stream)) => Some(StreamSnapshot::of(stream, &mut self.last_version)),
            _ => None,
        };
        let endings = std::mem::take(&mut subscribed.endings);
        for snapshot in endings.into_iter().chain(present).map(Arc::new) {
            let interests = subscribed.interests.iter().filter_map(Weak::upgrade);
            interests.for_each(|interest| show(*interest, snapshot.clone()));
        }
        true
    }

    /// Drops the interests that have ended.
    pub fn sweep(&mut self) {
        (self.kept, self.added) = (0, 0);
        self.keys.retain(|_, keys| {
            keys.retain(|_, subscribed| {
                subscribed.interests.retain(|it| it.strong_count() > 0);
                self.kept += subscribed.interests.len();
                subscribed.is_changed || !subscribed.interests.is_empty()
            });
            let room = 2 * keys.len();
            keys.shrink_to(room);
            !keys.is_empty()
        });
    }
}
