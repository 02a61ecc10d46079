//! The entries that a reply has yet to write, from a snapshot whose blocks may be on disk.
//!
//! An entry whose block cannot be read is written as an error, so the reply keeps its length.

use ringtide_resp::{Protocol, Writer};

use super::reply::{Pick, Span, slice_len, write_picks};
use crate::client::{Readiness, StreamedReply, write_fault};
use crate::disk::cold::{Age, BlockCache, BlockPin, Catalog};
use crate::value::stream::StreamId;
use crate::value::stream::entries::{Direction, Entries, Thaw};

/// A reply of this many slices that needs the disk anyway keeps no saved block in memory.
const REPLAY_SLICES: u64 = 16;
const SHED_BYTES_PER_SLICE: u64 = 256 << 10;

struct Snapshot {
    entries: Entries,
    pin: Option<BlockPin>,
    /// Where the next slice comes from.
    thaw: Thaw,
}

impl Snapshot {
    fn of(entries: &Entries) -> Self {
        Self {
            entries: entries.clone(),
            pin: None,
            thaw: Thaw::Warm,
        }
    }

    fn readiness(&self) -> Readiness {
        match &self.thaw {
            Thaw::Warm | Thaw::Loaded(_) => Readiness::Ready,
            Thaw::Waiting => Readiness::Waiting,
            Thaw::Failed(fault) => Readiness::Failed(fault.clone()),
        }
    }

    fn take_thaw(&mut self) -> Thaw {
        std::mem::replace(&mut self.thaw, Thaw::Warm)
    }
}

pub struct StreamedSpan {
    snapshot: Snapshot,
    span: Span,
}

impl StreamedSpan {
    pub fn new(entries: &Entries, span: Span) -> Self {
        let snapshot = Snapshot::of(entries);
        Self { snapshot, span }
    }

    fn next_id(&self) -> StreamId {
        match self.span.direction {
            Direction::Forward => self.span.first,
            Direction::Backward => self.span.last,
        }
    }

    /// Among cold blocks, a slice keeps to one block.
    fn next_slice(&self) -> Span {
        let (entries, span) = (&self.snapshot.entries, self.span);
        let count = span.count.min(slice_len(entries));
        if (Span { count, ..span }).is_warm(entries) {
            return Span { count, ..span };
        }
        let bounds = entries.block_bounds(self.next_id(), span.direction);
        let (first, last) = bounds.expect("the entries were counted");
        let bounds = (first.max(span.first), last.min(span.last));
        Span::new(entries, bounds, span.direction, span.count)
    }
}

impl StreamedReply for StreamedSpan {
    fn prepare(&mut self, block_cache: &mut BlockCache) -> Readiness {
        let (id, span) = (self.next_id(), self.span);
        let Snapshot { entries, pin, thaw } = &mut self.snapshot;
        if !span.is_warm(entries) {
            if span.count > REPLAY_SLICES * slice_len(entries)
                && let Some(catalog) = block_cache.catalog()
            {
                entries.cool(&catalog, Age::ANY, &mut { SHED_BYTES_PER_SLICE });
            }
            *thaw = entries.thaw_range((id, span.direction, span.count), pin, block_cache);
        }
        self.snapshot.readiness()
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let (slice, span) = (self.next_slice(), &mut self.span);
        let latest = match self.snapshot.take_thaw() {
            Thaw::Warm => slice.write(&self.snapshot.entries, out),
            Thaw::Loaded(block) => slice.write(&block, out),
            Thaw::Failed(fault) => {
                (0..slice.count).for_each(|_| write_fault(&fault, out));
                Some(match span.direction {
                    Direction::Forward => slice.last,
                    Direction::Backward => slice.first,
                })
            }
            Thaw::Waiting => panic!("a slice is written only when it is ready"),
        };
        let latest = latest.expect("the entries were counted");
        span.count -= slice.count;
        match span.direction {
            Direction::Forward => span.first = latest.next().unwrap_or(latest),
            Direction::Backward => span.last = latest.previous().unwrap_or(latest),
        }
        span.count == 0
    }

    fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        self.snapshot.entries.cool(catalog, Age::ANY, budget_bytes);
    }

    fn reads_disk(&self) -> bool {
        !self.span.is_warm(&self.snapshot.entries)
    }
}

pub struct StreamedPicks {
    snapshot: Snapshot,
    /// At least one.
    picks: std::vec::IntoIter<Pick>,
    protocol: Protocol,
}

impl StreamedPicks {
    pub fn new(entries: &Entries, picks: Vec<Pick>, protocol: Protocol) -> Self {
        Self {
            snapshot: Snapshot::of(entries),
            picks: picks.into_iter(),
            protocol,
        }
    }
}

impl StreamedReply for StreamedPicks {
    fn prepare(&mut self, block_cache: &mut BlockCache) -> Readiness {
        let Snapshot { entries, pin, thaw } = &mut self.snapshot;
        if entries.has_cold_blocks() {
            let mut ids = self.picks.as_slice().iter().map(|pick| pick.id);
            let id = ids.next().expect("the end is not reached");
            *thaw = entries.thaw(id, ids, pin, block_cache);
        }
        self.snapshot.readiness()
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let (thaw, entries) = (self.snapshot.take_thaw(), &self.snapshot.entries);
        let next = self.picks.as_slice().iter();
        let next = next.take(slice_len(entries) as usize);
        let (source, len) = match &thaw {
            Thaw::Warm if !entries.has_cold_blocks() => (entries, next.len()),
            Thaw::Warm => (
                entries,
                next.take_while(|it| !entries.is_cold(it.id)).count(),
            ),
            Thaw::Loaded(block) => {
                let within = block.first_id()..=block.last_id();
                (
                    block,
                    next.take_while(|it| within.contains(&Some(it.id))).count(),
                )
            }
            Thaw::Failed(fault) => {
                write_fault(fault, out);
                self.picks.next();
                return self.picks.len() == 0;
            }
            Thaw::Waiting => panic!("a slice is written only when it is ready"),
        };
        let picks = self.picks.by_ref().take(len);
        write_picks(source, picks, &mut Writer::new(out, self.protocol));
        self.picks.len() == 0
    }

    fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        self.snapshot.entries.cool(catalog, Age::ANY, budget_bytes);
    }

    fn reads_disk(&self) -> bool {
        let entries = &self.snapshot.entries;
        let mut picks = self.picks.as_slice().iter();
        entries.has_cold_blocks() && picks.any(|pick| entries.is_cold(pick.id))
    }
}
