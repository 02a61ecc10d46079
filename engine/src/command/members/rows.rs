//! Replies with a row for each entry, however many there are.

use ringtide_resp::{Protocol, Writer};

use crate::client::StreamedReply;
use crate::command::Continuation;
use crate::value::members::{Entry, Run};
use crate::value::sorted_set::score;

const SLICE_BYTES: usize = 64 << 10;
/// A row may be left out, so bytes alone do not bound a slice.
const SLICE_ROWS: usize = 8 << 10;

/// What a reply shows of an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Row {
    Name,
    Value,
    NameAndValue,
    NameAndScore,
    /// In an array of their own.
    ValuePair,
    ScorePair,
}

impl Row {
    /// The form that `WITHVALUES` and `WITHSCORES` ask for: RESP3 has pairs.
    #[inline]
    pub fn paired_in(self, reply: &Writer) -> Self {
        match (self, reply.protocol()) {
            (Self::NameAndValue, Protocol::Resp3) => Self::ValuePair,
            (Self::NameAndScore, Protocol::Resp3) => Self::ScorePair,
            _ => self,
        }
    }

    /// The header of an array of so many rows.
    #[inline]
    pub fn array(self, reply: &mut Writer, len: usize) {
        let is_flat = matches!(self, Self::NameAndValue | Self::NameAndScore);
        reply.array(if is_flat { 2 * len } else { len });
    }

    #[inline]
    pub fn write(self, reply: &mut Writer, entry: Entry) {
        if matches!(self, Self::ValuePair | Self::ScorePair) {
            reply.array(2);
        }
        if self != Self::Value {
            reply.bulk(entry.name);
        }
        match self {
            Self::Name => {}
            Self::Value | Self::NameAndValue | Self::ValuePair => reply.bulk(entry.tail),
            Self::NameAndScore | Self::ScorePair => reply.double(score(entry.tail)),
        }
    }
}

/// Calls `write_next` until it says that nothing was left, and returns true, or until a slice is full.
#[inline]
pub fn write_slice(
    reply: &mut Writer,
    mut write_next: impl FnMut(&mut Writer) -> Option<()>,
) -> bool {
    let limit = reply.buffer().len() + SLICE_BYTES;
    for _ in 0..SLICE_ROWS {
        if write_next(reply).is_none() {
            return true;
        }
        if reply.buffer().len() >= limit {
            break;
        }
    }
    false
}

struct Unsent<F>(Protocol, F);

impl<F: FnMut(&mut Writer) -> Option<()> + Send> StreamedReply for Unsent<F> {
    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        write_slice(&mut Writer::new(out, self.0), &mut self.1)
    }
}

/// Leaves the rest of a reply to `write_next`, which owns a snapshot.
pub fn stream(
    reply: &Writer,
    write_next: impl FnMut(&mut Writer) -> Option<()> + Send + 'static,
) -> Continuation {
    Continuation::Streamed(Box::new(Unsent(reply.protocol(), write_next)))
}

/// Shows each entry to `write`, now or as the client reads. The header is the caller's.
#[inline]
pub fn write_each(
    reply: &mut Writer,
    run: &Run,
    write: impl Fn(&mut Writer, Entry) + Send + 'static,
) -> Continuation {
    let (mut entries, mut written) = (run.iter(), 0);
    while !write_slice(reply, |reply| {
        written += 1;
        entries.next().map(|entry| write(reply, entry))
    }) {
        if let Some(mut rest) = run.slice(written..run.len()).snapshot() {
            return stream(reply, move |reply| {
                rest.next_entry().map(|entry| write(reply, entry))
            });
        }
    }
    Continuation::Done
}

/// The rows without a header.
#[inline]
pub fn write_rows(reply: &mut Writer, run: &Run, row: Row) -> Continuation {
    write_each(reply, run, move |reply, entry| row.write(reply, entry))
}

#[inline]
pub fn write_array(reply: &mut Writer, run: &Run, row: Row) -> Continuation {
    row.array(reply, run.len());
    write_rows(reply, run, row)
}
