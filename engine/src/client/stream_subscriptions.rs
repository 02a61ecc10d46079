//! The streams that a client subscribes to.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use crate::keyspace::FeedId;

#[derive(Default)]
pub struct StreamSubscriptions {
    /// By the name alone, since a message does not tell the database.
    pub feeds: BTreeMap<Arc<[u8]>, FeedId>,
    /// Those that have more for it than it had room for.
    pub behind: BTreeSet<FeedId>,
    pub memory_bytes: usize,
    last_served: FeedId,
}

impl StreamSubscriptions {
    pub fn first_name(&self) -> Option<Arc<[u8]>> {
        self.feeds.keys().next().cloned()
    }

    /// Goes round the feeds on which the client is behind. There must be one.
    pub fn next_behind(&mut self) -> FeedId {
        let later = (Bound::Excluded(self.last_served), Bound::Unbounded);
        let next = self.behind.range(later).next().or(self.behind.first());
        self.last_served = *next.expect("the client is behind");
        self.last_served
    }
}
