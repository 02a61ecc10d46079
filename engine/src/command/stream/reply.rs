//! Writing entries. A long run of them, or one that is on disk, is left as a gap, to be filled in
//! slices from a snapshot.

use std::collections::VecDeque;

use ringtide_resp::Writer;

use super::unwritten::{StreamedPicks, StreamedSpan};
use crate::client::{Readiness, StreamedReply};
use crate::command::{Context, INLINE_BYTES};
use crate::disk::cold::{BlockCache, Catalog};
use crate::value::stream::StreamId;
use crate::value::stream::entries::{Direction, Entries, LongEntry, Written};

/// The most entries or rows that are written in one go.
pub const SLICE_LEN: usize = 1000;
/// Fewer are, when they would take more than about this.
const SLICE_BYTES: usize = 128 * 1024;
/// A slice ends at this size, whatever its entries were expected to take. So does the part of a
/// reply that is written at once, over all of its streams.
pub const MAX_SLICE_BYTES: usize = 512 * 1024;
/// Beyond that, each stream still writes this much, since its snapshot would take about as much.
const LEAST_ROOM_BYTES: usize = 2048;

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

    /// Writes entries until `out` is as long as `end`.
    #[inline]
    pub(super) fn write(self, entries: &Entries, end: usize, out: &mut Vec<u8>) -> Written {
        entries.write_slice(
            (self.first, self.last),
            self.direction,
            (self.count, end),
            out,
        )
    }

    /// Moves on past `count` entries, which end at `latest`.
    pub(super) fn pass(&mut self, latest: StreamId, count: u64) {
        self.count -= count;
        match self.direction {
            Direction::Forward => self.first = latest.next().unwrap_or(latest),
            Direction::Backward => self.last = latest.previous().unwrap_or(latest),
        }
    }
}

/// An entry that is picked by its ID, and may be gone.
#[derive(Clone, Copy)]
pub struct Pick {
    pub id: StreamId,
    /// What `XREADGROUP … CLAIM` adds: how long it was idle, and how often it was delivered.
    pub history: Option<(u64, u64)>,
}

impl Pick {
    fn write_history(self, reply: &mut Writer) {
        if let Some((idle_ms, deliveries)) = self.history {
            reply.unsigned(idle_ms);
            reply.unsigned(deliveries);
        }
    }
}

impl From<StreamId> for Pick {
    fn from(id: StreamId) -> Self {
        Self { id, history: None }
    }
}

/// Writes entries until the reply's buffer is as long as `end`. Returns how many, and what the last
/// of them has yet to write.
pub(super) fn write_picks(
    entries: &Entries,
    picks: impl Iterator<Item = Pick>,
    end: usize,
    reply: &mut Writer,
) -> (usize, Option<LongEntry>) {
    let (mut reader, mut count) = (entries.reader(), 0);
    for pick in picks {
        count += 1;
        let extra = if pick.history.is_some() { 2 } else { 0 };
        let written = reader.write_entry_with(pick.id, extra, end, reply.buffer());
        if let Some(mut rest) = written.rest {
            pick.write_history(&mut Writer::new(&mut rest.suffix, reply.protocol()));
            return (count, Some(rest));
        } else if written.count > 0 {
            pick.write_history(reply);
        } else {
            reply.array(2);
            pick.id.write(reply);
            reply.null_array();
        }
        if reply.buffer().len() >= end {
            break;
        }
    }
    (count, None)
}

/// The parts of a reply that are yet to be written, each with its offset in the reply's buffer.
pub struct Gaps {
    parts: VecDeque<(usize, Box<dyn StreamedReply>)>,
    /// Where the first entry was written.
    start: Option<usize>,
    /// How much may be written at once from there on.
    room_bytes: usize,
}

impl Default for Gaps {
    fn default() -> Self {
        Self::within(INLINE_BYTES)
    }
}

impl Gaps {
    /// One shard's part of a reply gets the share of a slice that `inline_bytes` is of the whole.
    pub fn within(inline_bytes: usize) -> Self {
        Self {
            parts: VecDeque::new(),
            start: None,
            room_bytes: inline_bytes * (MAX_SLICE_BYTES / INLINE_BYTES),
        }
    }

    pub fn leave(&mut self, reply: &mut Writer, part: impl StreamedReply + 'static) {
        self.parts.push_back((reply.buffer().len(), Box::new(part)));
    }

    /// How long the reply's buffer may get through the entries that are written next.
    #[inline]
    pub fn end(&mut self, reply: &mut Writer) -> usize {
        let len = reply.buffer().len();
        (*self.start.get_or_insert(len) + self.room_bytes).max(len + LEAST_ROOM_BYTES)
    }

    /// Writes an array of entries. Returns the last one's ID, unless that is left for later.
    pub fn span(&mut self, reply: &mut Writer, entries: &Entries, span: Span) -> Option<StreamId> {
        reply.array(span.count as usize);
        self.entries(reply, entries, span)
    }

    /// The same, with no array around them.
    pub fn entries(
        &mut self,
        reply: &mut Writer,
        entries: &Entries,
        mut span: Span,
    ) -> Option<StreamId> {
        let mut rest = None;
        if (span.count <= 1 || span.count <= slice_len(entries)) && span.is_warm(entries) {
            let end = self.end(reply);
            let written = span.write(entries, end, reply.buffer());
            let Some(latest) = written
                .latest
                .filter(|_| written.count < span.count || written.rest.is_some())
            else {
                return written.latest;
            };
            span.pass(latest, written.count);
            rest = written.rest;
        }
        self.leave(reply, StreamedSpan::new(entries, span, rest));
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
        let (mut written, mut rest) = (0, None);
        if picks.len() as u64 <= slice_len(entries) && is_warm() {
            let end = self.end(reply);
            (written, rest) = write_picks(entries, picks.clone(), end, reply);
        }
        if written < picks.len() || rest.is_some() {
            let picks = picks.skip(written).collect();
            let part = StreamedPicks::new(entries, picks, rest, reply.protocol());
            self.leave(reply, part);
        }
    }

    /// Ends the reply. What was written from the first gap on is streamed.
    #[inline]
    pub fn finish(self, context: &mut Context) {
        if let Some(&(offset, _)) = self.parts.front() {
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
        let first = self.gaps.parts.front_mut();
        first.map_or(Readiness::Ready, |(_, part)| part.prepare(block_cache))
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let gaps = &mut self.gaps.parts;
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
        for (_, part) in &mut self.gaps.parts {
            part.shed(catalog, budget_bytes);
        }
    }

    fn reads_disk(&self) -> bool {
        self.gaps.parts.iter().any(|(_, part)| part.reads_disk())
    }

    fn holds_segments(&self) -> bool {
        (self.gaps.parts.iter()).any(|(_, part)| part.holds_segments())
    }
}

pub fn write_ids(reply: &mut Writer, ids: &[StreamId]) {
    reply.array(ids.len());
    ids.iter().for_each(|id| id.write(reply));
}
