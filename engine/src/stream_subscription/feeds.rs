//! The keys that one core's clients subscribe to.
//!
//! Invariants: a cursor is behind exactly if its feed is among its client's `behind`, and a feed
//! holds a snapshot only while a cursor is behind.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;

use super::cursor::{Cursor, write_gap};
use super::slices::Slices;
use crate::client::{Client, Clients, Stage, StreamSubscriptions, subscription_bytes};
use crate::disk::cold::BlockCache;
use crate::driver::{ClientId, CoreId};
use crate::keyspace::{Db, FeedId, Interest, StreamSnapshot, SubscribedKeys};
use crate::lazy_free::LazyFree;
use crate::value::stream::StreamId;

/// A subscriber with this much unsent is given no more entries.
const WINDOW_BYTES: usize = 128 * 1024;
/// A snapshot that alone holds more than this is freed in slices.
const FREED_AT_ONCE_BYTES: usize = 128 * 1024;

/// This core's subscribers of one key.
struct Feed {
    db: Db,
    name: Arc<[u8]>,
    interest: Arc<Interest>,
    snapshot: Option<Arc<StreamSnapshot>>,
    /// By the number of their client.
    cursors: BTreeMap<u32, Cursor>,
    behind_count: usize,
    /// How many gaps they have been told of.
    gaps: u64,
}

/// What `TOP` and the metrics show of a feed.
pub struct FeedReport<'a> {
    pub db: Db,
    pub name: &'a [u8],
    pub subscribers: u64,
    /// How many entries the one that is furthest behind has yet to be sent.
    pub lag: u64,
    pub gaps: u64,
}

pub struct Feeds {
    core: CoreId,
    last_id: FeedId,
    feeds: AHashMap<FeedId, Feed>,
    by_key: AHashMap<(Db, Arc<[u8]>), FeedId>,
    slices: Slices,
    /// The gaps of the feeds that have ended.
    earlier_gaps: u64,
    pub lazy_free: LazyFree,
}

impl Feeds {
    pub fn new(core: CoreId) -> Self {
        Self {
            core,
            last_id: FeedId::default(),
            feeds: AHashMap::new(),
            by_key: AHashMap::new(),
            slices: Slices::default(),
            earlier_gaps: 0,
            lazy_free: LazyFree::default(),
        }
    }

    /// Takes the place of any subscription that the client has to this name.
    pub fn subscribe(
        &mut self,
        (client, own): (ClientId, &mut StreamSubscriptions),
        (db, name): (Db, &[u8]),
        after: StreamId,
        subscribed: &mut SubscribedKeys,
    ) {
        self.unsubscribe(client, own, name);
        let name: Arc<[u8]> = name.into();
        let id = *self.by_key.entry((db, name.clone())).or_insert_with(|| {
            self.last_id.0 += 1;
            self.last_id
        });
        let feed = self.feeds.entry(id).or_insert_with(|| Feed {
            db,
            name,
            interest: Arc::new(Interest {
                core: self.core,
                feed: id,
            }),
            snapshot: None,
            cursors: BTreeMap::new(),
            behind_count: 0,
            gaps: 0,
        });
        let since = subscribed.add(db, &feed.name, &feed.interest);
        feed.cursors.insert(client.0, Cursor::new(since, after));
        own.feeds.insert(feed.name.clone(), id);
        own.memory_bytes += subscription_bytes(&feed.name);
    }

    pub fn unsubscribe(&mut self, client: ClientId, own: &mut StreamSubscriptions, name: &[u8]) {
        let Some(id) = own.feeds.remove(name) else {
            return;
        };
        let feed = self
            .feeds
            .get_mut(&id)
            .expect("a feed outlives its cursors");
        own.memory_bytes -= subscription_bytes(name);
        feed.cursors.remove(&client.0);
        if own.behind.remove(&id) {
            feed.count_one_less_behind(&mut self.lazy_free);
        }
        if feed.cursors.is_empty() {
            self.by_key.remove(&(feed.db, feed.name.clone()));
            self.earlier_gaps += feed.gaps;
            self.feeds.remove(&id);
        }
    }

    pub fn unsubscribe_all(&mut self, client: ClientId, own: &mut StreamSubscriptions) {
        while let Some(name) = own.first_name() {
            self.unsubscribe(client, own, &name);
        }
    }

    /// Tells a client that its new subscription starts later than it has asked.
    pub fn start_with_gap(
        &mut self,
        client: &mut Client,
        name: &[u8],
        seen: StreamId,
        last: StreamId,
    ) {
        let feed = self.feeds.get_mut(&client.streams.feeds[name]);
        feed.expect("a feed outlives its cursors").gaps += 1;
        write_gap(client, name, seen, last);
    }

    /// How many gaps this core's subscribers have ever been told of.
    pub fn gaps(&self) -> u64 {
        self.earlier_gaps + self.feeds.values().map(|feed| feed.gaps).sum::<u64>()
    }

    pub fn reports(&self) -> impl Iterator<Item = FeedReport<'_>> {
        self.feeds.values().map(|feed| FeedReport {
            db: feed.db,
            name: &feed.name,
            subscribers: feed.cursors.len() as u64,
            lag: feed.lag().unwrap_or(0),
            gaps: feed.gaps,
        })
    }

    /// Takes a newer snapshot of a key, and writes from it to the subscribers that had caught up.
    pub fn show(
        &mut self,
        id: FeedId,
        snapshot: Arc<StreamSnapshot>,
        clients: &mut Clients,
        block_cache: &mut BlockCache,
    ) {
        let Some(feed) = self.feeds.get_mut(&id) else {
            let live_bytes = if snapshot.is_last() { 0 } else { usize::MAX };
            return retire(Some(snapshot), live_bytes, &mut self.lazy_free);
        };
        let kept = (!snapshot.is_last()).then_some(&*snapshot);
        for (&client, cursor) in &mut feed.cursors {
            if snapshot.is_last() || (!cursor.is_behind && cursor.is_owed(kept)) {
                let client = clients.touch(ClientId(client));
                let client = client.expect("a closed client has no subscription");
                while has_room(client)
                    && cursor.is_owed(Some(&snapshot))
                    && cursor.write_next(
                        (id, &feed.name),
                        Some(&snapshot),
                        (&mut self.slices, block_cache),
                        client,
                        &mut feed.gaps,
                    )
                {}
                if let Some(restart) = snapshot.restart {
                    cursor.pass_end(&snapshot, restart);
                }
                if !cursor.is_behind && cursor.is_owed(kept) {
                    cursor.is_behind = true;
                    feed.behind_count += 1;
                    client.streams.behind.insert(id);
                }
            }
        }
        let live_bytes = kept.map_or(0, |snapshot| snapshot.entries.memory_bytes());
        retire(feed.snapshot.take(), live_bytes, &mut self.lazy_free);
        if snapshot.is_last() {
            retire(Some(snapshot), 0, &mut self.lazy_free);
        } else if feed.behind_count > 0 {
            feed.snapshot = Some(snapshot);
        }
        self.slices.shrink();
    }

    /// Fills the room that a client has from the keys on which it is behind, each in its turn.
    /// Returns whether the rest waits for the disk.
    pub fn catch_up(
        &mut self,
        client_id: ClientId,
        client: &mut Client,
        block_cache: &mut BlockCache,
    ) -> bool {
        let mut stalled_count = 0;
        while has_room(client) && stalled_count < client.streams.behind.len() {
            let id = client.streams.next_behind();
            let feed = self
                .feeds
                .get_mut(&id)
                .expect("a feed outlives its cursors");
            let cursor = feed.cursors.get_mut(&client_id.0).expect("it is behind");
            let snapshot = feed.snapshot.as_deref();
            if !cursor.write_next(
                (id, &feed.name),
                snapshot,
                (&mut self.slices, block_cache),
                client,
                &mut feed.gaps,
            ) {
                stalled_count += 1;
                continue;
            }
            stalled_count = 0;
            if !cursor.is_owed(snapshot) {
                cursor.is_behind = false;
                client.streams.behind.remove(&id);
                feed.count_one_less_behind(&mut self.lazy_free);
            }
        }
        self.slices.shrink();
        stalled_count > 0 && block_cache.is_reading()
    }
}

impl Feed {
    fn lag(&self) -> Option<u64> {
        let snapshot = self.snapshot.as_ref()?;
        let behind = self.cursors.values().filter(|cursor| cursor.is_behind);
        Some(behind.min_by_key(|cursor| cursor.position())?.lag(snapshot))
    }

    fn count_one_less_behind(&mut self, lazy_free: &mut LazyFree) {
        self.behind_count -= 1;
        if self.behind_count == 0 {
            // Being the newest, it shares its blocks with the stream.
            retire(self.snapshot.take(), usize::MAX, lazy_free);
        }
    }
}

#[inline]
fn has_room(client: &Client) -> bool {
    client.output.unsent_bytes() < WINDOW_BYTES
        && !client.output.holds_pushes()
        && client.stage < Stage::Draining
}

/// Drops a snapshot of a stream that now takes `live_bytes`. The lazy-free queue walks over every block, so it is
/// used only if most of them are held by this snapshot alone.
fn retire(snapshot: Option<Arc<StreamSnapshot>>, live_bytes: usize, lazy_free: &mut LazyFree) {
    if let Some(StreamSnapshot { entries, .. }) = snapshot.and_then(Arc::into_inner)
        && entries.memory_bytes() > live_bytes.saturating_mul(2).max(FREED_AT_ONCE_BYTES)
    {
        lazy_free.defer(entries.into_garbage());
    }
}
