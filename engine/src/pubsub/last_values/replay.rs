//! Writing last values to a new subscriber, a slice at a time and as it reads.

use std::collections::VecDeque;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ringtide_resp::{Protocol, Writer};

use super::store::{LastValue, LastValues, STRIPES};
use crate::client::{Readiness, StreamedReply};
use crate::disk::cold::BlockCache;
use crate::glob::Glob;
use crate::pubsub::delivery::encode_head;
use crate::pubsub::index::{Generation, TopicKind};

const SLICE_BYTES: usize = 32 << 10;
/// What it costs to look at a value or to take a lock, in bytes of a slice.
const STEP_BYTES: usize = 8;

/// One new subscription.
#[derive(Clone)]
pub struct Wanted {
    pub kind: TopicKind,
    pub name: Arc<[u8]>,
    /// The first generation of the index that has it.
    pub generation: Generation,
}

/// How far the search for a pattern's channels has come.
struct Search {
    glob: Glob,
    stripe: usize,
    passed: Option<Arc<[u8]>>,
}

pub struct Replay {
    store: Arc<LastValues>,
    protocol: Protocol,
    wanted: VecDeque<Wanted>,
    /// For the first that is wanted.
    search: Option<Search>,
    slice: Vec<(Wanted, Arc<LastValue>)>,
    spent_bytes: usize,
    /// Tells its core to try again soon, since the commit that it waits for is another core's news.
    is_waiting: Arc<AtomicBool>,
}

impl Replay {
    pub fn new(
        store: Arc<LastValues>,
        protocol: Protocol,
        wanted: VecDeque<Wanted>,
        is_waiting: Arc<AtomicBool>,
    ) -> Self {
        Self {
            store,
            protocol,
            wanted,
            search: None,
            slice: Vec::new(),
            spent_bytes: 0,
            is_waiting,
        }
    }

    fn gather(&mut self) {
        let store = self.store.clone();
        while self.spent_bytes < SLICE_BYTES
            && let Some(wanted) = self.wanted.front().cloned()
        {
            self.spent_bytes += STEP_BYTES;
            if wanted.kind == TopicKind::Pattern {
                if !self.search_stripe(&store, &wanted) {
                    continue;
                }
            } else {
                let stripe = store.lock_channel(&wanted.name);
                if let Some(value) = stripe.get(wanted.kind == TopicKind::Sharded, &wanted.name) {
                    self.offer(&wanted, value);
                }
            }
            self.wanted.pop_front();
        }
        self.slice.sort_by_key(|(_, value)| value.sequence);
    }

    /// Goes on to the end of a stripe or of the slice. Returns whether the search is over.
    fn search_stripe(&mut self, store: &LastValues, wanted: &Wanted) -> bool {
        let mut search = self.search.take().unwrap_or_else(|| Search {
            glob: Glob::new(&wanted.name),
            stripe: 0,
            passed: None,
        });
        let prefix = wanted.name.split(|byte| br"*?[\".contains(byte)).next();
        let (prefix, passed) = (prefix.unwrap_or_default(), search.passed.take());
        let start = (passed.as_deref()).map_or(Bound::Included(prefix), Bound::Excluded);
        let stripe = store.lock(search.stripe);
        for value in stripe
            .from(start)
            .take_while(|it| it.channel.starts_with(prefix))
        {
            self.spent_bytes += STEP_BYTES + value.channel.len() / STEP_BYTES;
            if search.glob.matches(&value.channel) {
                self.offer(wanted, value);
            }
            if self.spent_bytes >= SLICE_BYTES {
                search.passed = Some(value.channel.clone());
                break;
            }
        }
        search.stripe += usize::from(search.passed.is_none());
        self.search = (search.stripe < STRIPES).then_some(search);
        self.search.is_none()
    }

    fn offer(&mut self, wanted: &Wanted, value: &Arc<LastValue>) {
        if value.generation < wanted.generation {
            self.spent_bytes += wanted.name.len() + value.channel.len() + value.payload.len();
            self.slice.push((wanted.clone(), value.clone()));
        }
    }
}

impl StreamedReply for Replay {
    fn prepare(&mut self, _: &mut BlockCache) -> Readiness {
        if self.slice.is_empty() {
            self.gather();
        }
        let mut receipts = self.slice.iter().filter_map(|it| it.1.receipt.as_ref());
        if receipts.all(|receipt| receipt.is_committed()) {
            return Readiness::Ready;
        }
        self.is_waiting.store(true, Ordering::Relaxed);
        Readiness::Waiting
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let mut out = Writer::new(out, self.protocol);
        for (wanted, value) in self.slice.drain(..) {
            encode_head(&mut out, (wanted.kind, &wanted.name), &value.channel);
            out.bulk(&value.payload);
        }
        self.spent_bytes = 0;
        self.wanted.is_empty()
    }
}
