//! The last values that all cores share, in stripes that each have a lock.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};

use crossbeam_utils::CachePadded;
use xxhash_rust::xxh3::xxh3_64;

use super::receipts::Receipt;
use crate::keyspace::rules::Rules;
use crate::pubsub::index::Generation;

pub(super) const STRIPES: usize = 16;
/// What keeping a message takes beside its channel and its payload.
const OVERHEAD_BYTES: usize = 208;
/// One message may take one in so many bytes of the limit, so that it cannot push out all others.
const SHARES: u64 = 8;

pub struct LastValue {
    pub is_sharded: bool,
    pub channel: Arc<[u8]>,
    pub payload: Box<[u8]>,
    /// Rises with each message that is stored.
    pub sequence: u64,
    /// Of the index, as its publisher saw it.
    pub generation: Generation,
    /// Of the rules that had it kept. Another host may know later ones than this host.
    pub version: u64,
    /// `None` if it follows no write that was not committed.
    pub receipt: Option<Receipt>,
}

impl LastValue {
    fn memory_bytes(&self) -> u64 {
        (OVERHEAD_BYTES + self.channel.len() + self.payload.len()) as u64
    }
}

#[derive(Default)]
struct Values {
    /// Channels, and shard channels.
    by_name: [BTreeMap<Arc<[u8]>, Arc<LastValue>>; 2],
    by_sequence: BTreeMap<u64, Arc<LastValue>>,
}

#[derive(Default)]
struct Stripe {
    values: Mutex<Values>,
    /// The lowest sequence, or 0 if it is empty.
    oldest: AtomicU64,
}

/// A stripe that is locked.
pub struct Locked<'a> {
    store: &'a LastValues,
    stripe: &'a Stripe,
    values: MutexGuard<'a, Values>,
}

pub struct LastValueCounts {
    pub len: u64,
    pub bytes: u64,
    pub evicted: u64,
}

#[derive(Default)]
pub struct LastValues {
    has_policies: AtomicBool,
    version: AtomicU64,
    rules: Mutex<Arc<Rules>>,
    limit_bytes: AtomicU64,
    stripes: [CachePadded<Stripe>; STRIPES],
    last_sequence: CachePadded<AtomicU64>,
    bytes: CachePadded<AtomicU64>,
    evicted: AtomicU64,
}

impl LastValues {
    /// Whether any channel has a policy. Without one, this load is all that a publish pays.
    #[inline]
    pub fn has_policies(&self) -> bool {
        self.has_policies.load(Acquire)
    }

    /// Brings a core's copy of the rules up to date, and returns whether it was behind.
    #[inline]
    pub fn refresh(&self, rules: &mut Arc<Rules>) -> bool {
        let is_behind = self.version.load(Acquire) > rules.version;
        if is_behind {
            *rules = self
                .rules
                .lock()
                .expect("a panic stops the process")
                .clone();
        }
        is_behind
    }

    /// Takes up the rules of the shards, which the caller holds, and drops what they no longer keep.
    /// A publisher checks the version under its stripe's lock, so none stores such a value later.
    pub fn follow_rules(&self, rules: &Arc<Rules>) {
        if self.version.load(Acquire) == rules.version {
            return;
        }
        let old = std::mem::replace(
            &mut *self.rules.lock().expect("a panic stops the process"),
            rules.clone(),
        );
        self.version.store(rules.version, Release);
        self.has_policies.store(!rules.channels.is_empty(), Release);
        if rules.keep_all_values_of(&old) {
            return;
        }
        let is_void = |it: &&Arc<LastValue>| {
            it.version <= rules.version && !rules.policy_of(&it.channel).keeps_last
        };
        for mut stripe in (0..STRIPES).map(|stripe| self.lock(stripe)) {
            let values = stripe.values.by_sequence.values();
            for value in values.filter(is_void).cloned().collect::<Vec<_>>() {
                stripe.remove(value.is_sharded, &value.channel);
            }
        }
    }

    pub fn limit_to(&self, limit_bytes: u64) {
        self.limit_bytes.store(limit_bytes, Relaxed);
        self.evict();
    }

    /// Drops the values that were published longest ago, until the rest are within the limit.
    /// The caller holds no stripe.
    pub fn evict(&self) {
        while self.bytes.load(Relaxed) > self.limit_bytes.load(Relaxed) {
            let oldest =
                |&stripe: &usize| self.stripes[stripe].oldest.load(Relaxed).wrapping_sub(1);
            let mut stripe = self.lock((0..STRIPES).min_by_key(oldest).expect("there are some"));
            let Some(value) = stripe.values.by_sequence.values().next().cloned() else {
                return;
            };
            stripe.remove(value.is_sharded, &value.channel);
            self.evicted.fetch_add(1, Relaxed);
        }
    }

    pub fn counts(&self) -> LastValueCounts {
        let lens = (0..STRIPES).map(|stripe| self.lock(stripe).values.by_sequence.len() as u64);
        LastValueCounts {
            len: lens.sum(),
            bytes: self.bytes.load(Relaxed),
            evicted: self.evicted.load(Relaxed),
        }
    }

    pub fn lock_channel(&self, channel: &[u8]) -> Locked<'_> {
        self.lock(xxh3_64(channel) as usize % STRIPES)
    }

    pub(super) fn lock(&self, stripe: usize) -> Locked<'_> {
        let stripe = &self.stripes[stripe];
        Locked {
            store: self,
            stripe,
            values: stripe.values.lock().expect("a panic stops the process"),
        }
    }
}

impl Locked<'_> {
    pub(super) fn get(&self, is_sharded: bool, channel: &[u8]) -> Option<&Arc<LastValue>> {
        self.values.by_name[usize::from(is_sharded)].get(channel)
    }

    /// The values of channels that are not sharded, in the order of their names.
    pub(super) fn from(&self, start: Bound<&[u8]>) -> impl Iterator<Item = &Arc<LastValue>> {
        let range = self.values.by_name[0].range::<[u8], _>((start, Bound::Unbounded));
        range.map(|(_, value)| value)
    }

    /// Gives the value its sequence. One that is too large only removes the one before it.
    pub fn put(&mut self, mut value: LastValue) {
        let store = self.store;
        if value.memory_bytes() > store.limit_bytes.load(Relaxed) / SHARES {
            store.evicted.fetch_add(1, Relaxed);
            return self.remove(value.is_sharded, &value.channel);
        }
        value.sequence = store.last_sequence.fetch_add(1, Relaxed) + 1;
        let (values, mut growth) = (&mut *self.values, value.memory_bytes());
        let by_name = &mut values.by_name[usize::from(value.is_sharded)];
        let value = match by_name.get_mut(&value.channel) {
            Some(old) => {
                values.by_sequence.remove(&old.sequence);
                growth = growth.wrapping_sub(old.memory_bytes());
                value.channel = old.channel.clone();
                *old = Arc::new(value);
                old
            }
            None => by_name
                .entry(value.channel.clone())
                .or_insert(Arc::new(value)),
        };
        values.by_sequence.insert(value.sequence, value.clone());
        if growth != 0 {
            store.bytes.fetch_add(growth, Relaxed);
        }
        self.note_oldest();
    }

    fn remove(&mut self, is_sharded: bool, channel: &[u8]) {
        if let Some(value) = self.values.by_name[usize::from(is_sharded)].remove(channel) {
            self.values.by_sequence.remove(&value.sequence);
            self.store.bytes.fetch_sub(value.memory_bytes(), Relaxed);
            self.note_oldest();
        }
    }

    fn note_oldest(&self) {
        let oldest = self.values.by_sequence.keys().next();
        self.stripe.oldest.store(*oldest.unwrap_or(&0), Relaxed);
    }
}
