//! Writing entries. A long run of them, or one that is on disk, is left as a gap, to be filled in
//! slices from a snapshot.

use std::collections::VecDeque;

use ringtide_resp::Writer;

use super::unwritten::{StreamedPicks, StreamedSpan};
use crate::client::{Readiness, StreamedReply};
use crate::command::Context;
use crate::disk::cold::{BlockCache, Catalog};
use crate::value::stream::StreamId;
use crate::value::stream::entries::{Direction, Entries};

/// The most entries or rows that are written in one go.
pub const SLICE_LEN: usize = 1000;
/// Fewer are, when they would take more than about this.
const SLICE_BYTES: usize = 128 * 1024;

/// How many of the stream's entries make a slice.
pub(super) fn slice_len(entries: &Entries) -> u64 {
    let entry_bytes = (entries.memory_bytes() as u64 + entries.cold_bytes()) / entries.len().max(1);
    (SLICE_BYTES as u64 / entry_bytes.max(1)).clamp(1, SLICE_LEN as u64)
}

/// The first `count` entries between two IDs, all of which exist.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: StreamId,
    pub last: StreamId,
    pub direction: Direction,
    pub count: u64,
}

impl Span {
    pub fn new(
        entries: &Entries,
        (first, last): (StreamId, StreamId),
        direction: Direction,
        limit: u64,
    ) -> Self {
        let count = entries.count_range(first, last, limit);
        Self {
            first,
            last,
            direction,
            count,
        }
    }

    /// Up to `limit` entries above `id`.
    pub fn after(entries: &Entries, id: StreamId, limit: u64) -> Self {
        let count = match id.next() {
            // One entry at a time is how most workers read, and needs no walk through a block.
            Some(_) if limit == 1 => u64::from(entries.last_id() > Some(id)),
            Some(first) => entries.count_range(first, StreamId::MAX, limit),
            None => 0,
        };
        Self {
            first: id.next().unwrap_or(id),
            last: StreamId::MAX,
            direction: Direction::Forward,
            count,
        }
    }

    /// Whether it is certain that no entry has to come from disk.
    #[inline]
    pub(super) fn is_warm(self, entries: &Entries) -> bool {
        entries.is_warm(self.first, self.last, self.direction, self.count)
    }

    /// Returns the ID that was written last.
    pub(super) fn write(self, entries: &Entries, out: &mut Vec<u8>) -> Option<StreamId> {
        let mut latest = None;
        entries.write_range(
            self.first,
            self.last,
            self.direction,
            self.count,
            out,
            |id| latest = Some(id),
        );
        latest
    }
}

/// An entry that is picked by its ID, and may be gone.
#[derive(Clone, Copy)]
pub struct Pick {
    pub id: StreamId,
    /// What `XREADGROUP … CLAIM` adds: how long it was idle, and how often it was delivered.
    pub history: Option<(u64, u64)>,
}

impl From<StreamId> for Pick {
    fn from(id: StreamId) -> Self {
        Self { id, history: None }
    }
}

pub(super) fn write_picks(
    entries: &Entries,
    picks: impl Iterator<Item = Pick>,
    reply: &mut Writer,
) {
    let mut reader = entries.reader();
    for Pick { id, history } in picks {
        let extra = if history.is_some() { 2 } else { 0 };
        if !reader.write_entry_with(id, extra, reply.buffer()) {
            reply.array(2);
            id.write(reply);
            reply.null_array();
        } else if let Some((idle_ms, deliveries)) = history {
            reply.unsigned(idle_ms);
            reply.unsigned(deliveries);
        }
    }
}

/// The parts of a reply that are yet to be written, each with its offset in the reply's buffer.
#[derive(Default)]
pub struct Gaps(VecDeque<(usize, Box<dyn StreamedReply>)>);

impl Gaps {
    pub fn leave(&mut self, reply: &mut Writer, part: impl StreamedReply + 'static) {
        self.0.push_back((reply.buffer().len(), Box::new(part)));
    }

    /// Writes an array of entries. Returns the last one's ID, unless that is left for later.
    pub fn span(&mut self, reply: &mut Writer, entries: &Entries, span: Span) -> Option<StreamId> {
        reply.array(span.count as usize);
        if (span.count <= 1 || span.count <= slice_len(entries)) && span.is_warm(entries) {
            return span.write(entries, reply.buffer());
        }
        self.leave(reply, StreamedSpan::new(entries, span));
        None
    }

    /// Writes an array of entries.
    pub fn picks<P: Copy + Into<Pick>>(
        &mut self,
        reply: &mut Writer,
        entries: &Entries,
        picks: &[P],
    ) {
        reply.array(picks.len());
        self.elements(reply, entries, picks);
    }

    /// Writes entries with no array around them.
    pub fn elements<P: Copy + Into<Pick>>(
        &mut self,
        reply: &mut Writer,
        entries: &Entries,
        picks: &[P],
    ) {
        let picks = picks.iter().map(|pick| (*pick).into());
        let is_warm =
            || !entries.has_cold_blocks() || !picks.clone().any(|it: Pick| entries.is_cold(it.id));
        if picks.len() as u64 <= slice_len(entries) && is_warm() {
            return write_picks(entries, picks, reply);
        }
        let rest = StreamedPicks::new(entries, picks.collect(), reply.protocol());
        self.leave(reply, rest);
    }

    /// Ends the reply. What was written from the first gap on is streamed.
    #[inline]
    pub fn finish(self, context: &mut Context) {
        if let Some(&(offset, _)) = self.0.front() {
            let written = context.reply.buffer().split_off(offset).into();
            context.continue_with(Filling {
                gaps: self,
                written,
                offset,
            });
        }
    }
}

struct Filling {
    gaps: Gaps,
    /// What stands between and after the gaps, from `offset` on.
    written: VecDeque<u8>,
    offset: usize,
}

impl StreamedReply for Filling {
    fn prepare(&mut self, block_cache: &mut BlockCache) -> Readiness {
        let first = self.gaps.0.front_mut();
        first.map_or(Readiness::Ready, |(_, part)| part.prepare(block_cache))
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let gaps = &mut self.gaps.0;
        if gaps
            .front_mut()
            .is_some_and(|(_, part)| part.write_some(out))
        {
            gaps.pop_front();
            let len = gaps
                .front()
                .map_or(self.written.len(), |(next, _)| next - self.offset);
            out.extend(self.written.drain(..len));
            self.offset += len;
        }
        gaps.is_empty()
    }

    fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        for (_, part) in &mut self.gaps.0 {
            part.shed(catalog, budget_bytes);
        }
    }

    fn reads_disk(&self) -> bool {
        self.gaps.0.iter().any(|(_, part)| part.reads_disk())
    }
}

pub fn write_ids(reply: &mut Writer, ids: &[StreamId]) {
    reply.array(ids.len());
    ids.iter().for_each(|id| id.write(reply));
}
