//! What a read of an ordered group has to look at, and what it gets.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Order, Tag};
use crate::value::stream::StreamId;
use crate::value::stream::entries::Entries;

/// A rescan covers at least so many entries for each overflow, since it visits each of them.
const RESCANNED_PER_OVERFLOW: usize = 4;

/// A stretch of the stream whose tags are wanted.
#[derive(Clone, Copy)]
pub struct Search {
    pub first: StreamId,
    pub last: StreamId,
    /// It may end with any block once it has had so many entries.
    pub least_len: usize,
    pub is_rescan: bool,
}

impl Order {
    pub fn has_ready(&self) -> bool {
        self.ready_len > 0
    }

    pub fn ready_len(&self) -> usize {
        self.ready_len
    }

    /// What has to be looked at before the first `count` entries that may be handed out are known.
    pub fn next_search(&self, entries: &Entries, count: usize) -> Option<Search> {
        let is_short = self.ready_len < count;
        if let Some(&(first, _)) = self.overflows.starved.first()
            && (is_short || self.ready_ids().nth(count - 1) > Some(first))
        {
            return Some(Search {
                first,
                last: self.scanned,
                least_len: self
                    .line_len
                    .max(RESCANNED_PER_OVERFLOW * self.overflows.all.len()),
                is_rescan: true,
            });
        }
        let has_unscanned = || !self.is_lifted && entries.last_id() > Some(self.scanned);
        Some(Search {
            first: self
                .scanned
                .next()
                .filter(|_| is_short && has_unscanned())?,
            last: StreamId::MAX,
            least_len: count - self.ready_len,
            is_rescan: false,
        })
    }

    /// Whether a rescan that began at `first` has to report an entry.
    pub fn wants(&self, first: StreamId, id: StreamId, tag: Tag) -> bool {
        let line = self.lines.get(tag);
        line.is_some_and(|it| it.continues_at(first, id, self.line_len))
    }

    /// Adds up to `count` entries to `ids`, ascending, if each is held once it is handed out.
    pub fn pick_heads(&self, count: usize, ids: &mut impl Extend<StreamId>) {
        ids.extend(self.ready_ids().take(count));
    }

    /// The same, if each is finished at once, and so frees the next of its value.
    pub fn pick_runs(&self, count: usize, ids: &mut impl Extend<StreamId>) {
        let heads = self.ready_ids().take(count);
        let mut free: BinaryHeap<_> = heads.map(|id| Reverse((id, 0))).collect();
        // From here on, a rescan may find an earlier entry.
        let mut end = StreamId::MAX;
        for _ in 0..count {
            let Some(Reverse((id, place))) = free.pop().filter(|it| it.0.0 <= end) else {
                return;
            };
            ids.extend([id]);
            let Some(line) = self.listed.get(id).and_then(|it| self.lines.get(it.tag)) else {
                continue;
            };
            match (line.at(place + 1), &line.overflow) {
                (Some(next), _) if self.waits(next) => free.push(Reverse((next, place + 1))),
                (None, Some(overflow)) => end = end.min(overflow.first),
                _ => {}
            }
        }
    }
}
