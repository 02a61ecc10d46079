//! What `XREAD` has lately written of a few streams, so that their other readers only copy it.
//!
//! A reader goes on where its last reply ended, and each reply ends where the stream did. So the
//! readers of one stream all start and stop at the same few places, between which lie the *pieces*.

use ringtide_resp::Writer;

use crate::command::stream::reply::{Gaps, Span};
use crate::value::stream::StreamId;
use crate::value::stream::entries::Entries;

const STREAMS: usize = 8;
const STREAM_BYTES: usize = 256 << 10;
const PIECE_BYTES: usize = STREAM_BYTES / 4;

/// All entries from `first` to `last`.
struct Piece {
    first: StreamId,
    last: StreamId,
    count: u64,
    /// Where its RESP lies.
    start: usize,
    len: usize,
}

#[derive(Default)]
struct Recent {
    lineage: u64,
    /// The newest entry that has been read.
    last: StreamId,
    /// Whether some entry has been read twice. A lone reader's are not kept.
    is_shared: bool,
    /// Each starts where the one before ends.
    pieces: Vec<Piece>,
    bytes: Vec<u8>,
}

/// One core's.
#[derive(Default)]
pub struct RecentReads([Recent; STREAMS]);

impl RecentReads {
    /// Writes an array of entries, as [`Gaps::span`] does, for a span that has no upper bound.
    #[inline]
    pub(super) fn write(
        &mut self,
        gaps: &mut Gaps,
        reply: &mut Writer,
        entries: &Entries,
        mut span: Span,
    ) {
        let lineage = entries.lineage();
        let recent = &mut self.0[lineage as usize % STREAMS];
        if recent.lineage != lineage {
            (recent.lineage, recent.last, recent.is_shared) = (lineage, StreamId::MIN, false);
            recent.clear();
        }
        recent.is_shared |= span.first <= recent.last;
        reply.array(span.count as usize);
        recent.copy(&mut span, gaps.end(reply), reply.buffer());
        let start = reply.buffer().len();
        if span.count > 0
            && let Some(last) = gaps.entries(reply, entries, span)
        {
            recent.keep(span, last, &reply.buffer()[start..]);
        }
    }
}

impl Recent {
    fn clear(&mut self) {
        self.pieces.clear();
        self.bytes.clear();
    }

    /// Writes the pieces that `span` starts with, until `out` is as long as `end`, and passes them.
    #[inline]
    fn copy(&self, span: &mut Span, end: usize, out: &mut Vec<u8>) {
        let Ok(index) = self.pieces.binary_search_by_key(&span.first, |it| it.first) else {
            return;
        };
        for piece in &self.pieces[index..] {
            if piece.count > span.count || out.len() >= end {
                return;
            }
            out.extend_from_slice(&self.bytes[piece.start..][..piece.len]);
            span.pass(piece.last, piece.count);
        }
    }

    #[inline]
    fn keep(&mut self, span: Span, last: StreamId, resp: &[u8]) {
        let is_behind = match self.pieces.last() {
            Some(piece) => span.first <= piece.last,
            None => last < self.last,
        };
        self.last = self.last.max(last);
        if !self.is_shared || is_behind || resp.len() > PIECE_BYTES {
            return;
        }
        if self.pieces.last().and_then(|it| it.last.next()) != Some(span.first) {
            self.clear();
        }
        if self.bytes.len() + resp.len() > STREAM_BYTES {
            self.drop_older_half();
        }
        self.pieces.push(Piece {
            first: span.first,
            last,
            count: span.count,
            start: self.bytes.len(),
            len: resp.len(),
        });
        self.bytes.extend_from_slice(resp);
    }

    fn drop_older_half(&mut self) {
        let older = (self.pieces).partition_point(|it| it.start < STREAM_BYTES / 2);
        let dropped_bytes: usize = self.pieces.drain(..older).map(|it| it.len).sum();
        self.bytes.drain(..dropped_bytes);
        (self.pieces.iter_mut()).for_each(|it| it.start -= dropped_bytes);
    }
}
