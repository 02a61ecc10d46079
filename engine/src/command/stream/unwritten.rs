//! The entries that a reply has yet to write, from a snapshot whose blocks may be on disk.
//!
//! An entry whose block cannot be read is written as an error, so the reply keeps its length.

use ringtide_resp::{Protocol, Writer};

use super::reply::{MAX_SLICE_BYTES, Pick, Span, slice_len, write_picks};
use crate::client::{Readiness, StreamedReply, write_fault};
use crate::disk::cold::{Age, BlockCache, BlockPin, Catalog};
use crate::value::stream::StreamId;
use crate::value::stream::entries::{Direction, Entries, LongEntry, Thaw};

/// A reply of this many slices that needs the disk anyway keeps no saved block in memory.
const REPLAY_SLICES: u64 = 16;
const SHED_BYTES_PER_SLICE: u64 = 256 << 10;

struct Snapshot {
    entries: Entries,
    pin: Option<BlockPin>,
    /// Where the next slice comes from.
    thaw: Thaw,
    /// The entry that the last slice ended in.
    begun: Option<LongEntry>,
}

impl Snapshot {
    fn of(entries: &Entries, begun: Option<LongEntry>) -> Self {
        Self {
            entries: entries.clone(),
            pin: None,
            thaw: Thaw::Warm,
            begun,
        }
    }

    fn readiness(&self) -> Readiness {
        match &self.thaw {
            Thaw::Warm | Thaw::Loaded(_) => Readiness::Ready,
            Thaw::Waiting => Readiness::Waiting,
            Thaw::Failed(fault) => Readiness::Failed(fault.clone()),
        }
    }

    /// Makes a slice of the entry that has begun. Returns whether there was one.
    fn write_begun(&mut self, out: &mut Vec<u8>) -> bool {
        let has_begun = self.begun.is_some();
        let end = out.len() + MAX_SLICE_BYTES / 4;
        self.begun.take_if(|entry| entry.write_some(end, out));
        has_begun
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
    pub fn new(entries: &Entries, span: Span, begun: Option<LongEntry>) -> Self {
        let snapshot = Snapshot::of(entries, begun);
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

    fn write_next(&mut self, out: &mut Vec<u8>) {
        let (slice, end) = (self.next_slice(), out.len() + MAX_SLICE_BYTES);
        let written = match self.snapshot.take_thaw() {
            Thaw::Warm => slice.write(&self.snapshot.entries, end, out),
            Thaw::Loaded(block) => slice.write(&block, end, out),
            Thaw::Failed(fault) => {
                (0..slice.count).for_each(|_| write_fault(&fault, out));
                let latest = match slice.direction {
                    Direction::Forward => slice.last,
                    Direction::Backward => slice.first,
                };
                return self.span.pass(latest, slice.count);
            }
            Thaw::Waiting => panic!("a slice is written only when it is ready"),
        };
        let latest = written.latest.expect("the entries were counted");
        self.span.pass(latest, written.count);
        self.snapshot.begun = written.rest;
    }
}

impl StreamedReply for StreamedSpan {
    fn prepare(&mut self, block_cache: &mut BlockCache) -> Readiness {
        let (id, span) = (self.next_id(), self.span);
        let Snapshot {
            entries,
            pin,
            thaw,
            begun,
        } = &mut self.snapshot;
        if begun.is_none() && !span.is_warm(entries) {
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
        if !self.snapshot.write_begun(out) {
            self.write_next(out);
        }
        self.span.count == 0 && self.snapshot.begun.is_none()
    }

    fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        self.snapshot.entries.cool(catalog, Age::ANY, budget_bytes);
    }

    fn reads_disk(&self) -> bool {
        !self.span.is_warm(&self.snapshot.entries)
    }

    fn holds_segments(&self) -> bool {
        self.snapshot.entries.has_cold_blocks()
    }
}

pub struct StreamedPicks {
    snapshot: Snapshot,
    picks: std::vec::IntoIter<Pick>,
    protocol: Protocol,
}

impl StreamedPicks {
    pub fn new(
        entries: &Entries,
        picks: Vec<Pick>,
        begun: Option<LongEntry>,
        protocol: Protocol,
    ) -> Self {
        Self {
            snapshot: Snapshot::of(entries, begun),
            picks: picks.into_iter(),
            protocol,
        }
    }

    fn write_next(&mut self, out: &mut Vec<u8>) {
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
                return;
            }
            Thaw::Waiting => panic!("a slice is written only when it is ready"),
        };
        let (picks, end) = (self.picks.by_ref().take(len), out.len() + MAX_SLICE_BYTES);
        (_, self.snapshot.begun) =
            write_picks(source, picks, end, &mut Writer::new(out, self.protocol));
    }
}

impl StreamedReply for StreamedPicks {
    fn prepare(&mut self, block_cache: &mut BlockCache) -> Readiness {
        let Snapshot {
            entries,
            pin,
            thaw,
            begun,
        } = &mut self.snapshot;
        if begun.is_none() && entries.has_cold_blocks() {
            let mut ids = self.picks.as_slice().iter().map(|pick| pick.id);
            let id = ids.next().expect("the end is not reached");
            *thaw = entries.thaw(id, ids, pin, block_cache);
        }
        self.snapshot.readiness()
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        if !self.snapshot.write_begun(out) {
            self.write_next(out);
        }
        self.picks.len() == 0 && self.snapshot.begun.is_none()
    }

    fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        self.snapshot.entries.cool(catalog, Age::ANY, budget_bytes);
    }

    fn reads_disk(&self) -> bool {
        let entries = &self.snapshot.entries;
        let mut picks = self.picks.as_slice().iter();
        entries.has_cold_blocks() && picks.any(|pick| entries.is_cold(pick.id))
    }

    fn holds_segments(&self) -> bool {
        self.snapshot.entries.has_cold_blocks()
    }
}
