//! Requests that have been parsed and are kept to run later, on this core or another.
//!
//! Each is stored as a *span* for each argument, and then its RESP. A span is the argument's start
//! and length, as two bytes in a short request and as two words in a long one.

use ringtide_resp::Args;

use crate::base::padded::{PaddedBytes, ROOM_BYTES};
use crate::base::prefetch;

const SHORT_BYTES: usize = u8::MAX as usize;
/// So many fit a short request.
const SHORT_ARG_COUNT: usize = SHORT_BYTES / "$0\r\n\r\n".len();
/// No span of two bytes reaches further.
const REACH_BYTES: usize = 2 * SHORT_BYTES;
const WORD_BYTES: usize = size_of::<usize>();
/// An emptied list keeps room for at most so many heads.
const RETAINED_HEADS: usize = 4096;

const _: () = assert!(2 * SHORT_ARG_COUNT + REACH_BYTES <= ROOM_BYTES);

/// Each request has a head of the owner's choosing.
pub struct Requests<Head> {
    bytes: PaddedBytes,
    entries: Vec<Entry<Head>>,
}

struct Entry<Head> {
    head: Head,
    spans_len: usize,
    frame_len: usize,
}

pub struct Request<'a, Head> {
    entry: &'a Entry<Head>,
    /// From its spans to the end of the buffer's room.
    rest: &'a [u8],
}

impl<Head> Default for Requests<Head> {
    fn default() -> Self {
        Self {
            bytes: PaddedBytes::default(),
            entries: Vec::new(),
        }
    }
}

impl<Head> Requests<Head> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn has_memory(&self) -> bool {
        self.entries.capacity() > 0
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.capacity() + self.entries.capacity() * size_of::<Entry<Head>>()
    }

    /// `args` are the parts of `frame` that a parser has found.
    #[inline(always)]
    pub fn push(&mut self, head: Head, args: &[&[u8]], frame: &[u8]) {
        let base = frame.as_ptr().addr();
        let span = move |arg: &[u8]| [arg.as_ptr().addr() - base, arg.len()];
        if frame.len() <= SHORT_BYTES {
            let (spans_len, len) = (2 * args.len(), 2 * args.len() + frame.len());
            self.add_entry(head, spans_len, frame.len());
            let (spans, room) = self.bytes.room(len)[..len].split_at_mut(spans_len);
            let spans = &mut spans.as_chunks_mut().0[..args.len()];
            for (at, arg) in args.iter().enumerate() {
                spans[at] = span(arg).map(|it| it as u8);
            }
            room.copy_from_slice(frame);
            self.bytes.advance(len);
        } else {
            self.add_entry(head, 2 * WORD_BYTES * args.len(), frame.len());
            for args in args.chunks(ROOM_BYTES / (2 * WORD_BYTES)) {
                let len = 2 * WORD_BYTES * args.len();
                let words = self.bytes.room(len).as_chunks_mut().0;
                for (place, arg) in words.as_chunks_mut().0.iter_mut().zip(args) {
                    *place = span(arg).map(usize::to_ne_bytes);
                }
                self.bytes.advance(len);
            }
            self.bytes.extend(frame);
        }
    }

    #[inline]
    pub fn push_copy<Other>(&mut self, head: Head, request: &Request<Other>) {
        let (spans_len, frame_len) = (request.entry.spans_len, request.entry.frame_len);
        self.add_entry(head, spans_len, frame_len);
        self.bytes.extend(&request.rest[..spans_len + frame_len]);
    }

    #[inline(always)]
    fn add_entry(&mut self, head: Head, spans_len: usize, frame_len: usize) {
        prefetch::while_writing(self.entries.spare_capacity_mut(), 1);
        self.entries.push(Entry {
            head,
            spans_len,
            frame_len,
        });
    }

    pub fn last_head_mut(&mut self) -> Option<&mut Head> {
        self.entries.last_mut().map(|entry| &mut entry.head)
    }

    #[inline]
    pub fn iter(&self) -> RequestIter<'_, Head> {
        RequestIter {
            entries: &self.entries,
            rest: self.bytes.padded(),
        }
    }

    /// Comes before requests that another core has added are read.
    #[inline]
    pub fn prefetch_for_reading(&self) {
        prefetch::before_reading(&self.entries);
        prefetch::before_reading(self.bytes.as_slice());
    }

    /// Comes before the first request, if another core may have read the last ones.
    #[inline]
    pub fn prefetch_for_writing(&mut self) {
        prefetch::before_writing(self.entries.spare_capacity_mut());
        prefetch::before_writing(self.bytes.padded());
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.entries.clear();
        self.entries.shrink_to(RETAINED_HEADS);
    }
}

/// It holds what is left of the list.
pub struct RequestIter<'a, Head> {
    entries: &'a [Entry<Head>],
    rest: &'a [u8],
}

impl<'a, Head> RequestIter<'a, Head> {
    #[inline(always)]
    pub fn peek(&self) -> Option<&'a Head> {
        self.entries.first().map(|entry| &entry.head)
    }
}

impl<'a, Head> Iterator for RequestIter<'a, Head> {
    type Item = Request<'a, Head>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (entry, rest) = (self.entries.split_off_first()?, self.rest);
        let len = entry.spans_len + entry.frame_len;
        prefetch::while_reading(self.entries, 1);
        prefetch::while_reading(rest, len);
        self.rest = &rest[len..];
        Some(Request { entry, rest })
    }
}

impl<'a, Head> Request<'a, Head> {
    #[inline(always)]
    pub fn head(&self) -> &'a Head {
        &self.entry.head
    }

    /// The RESP that its arguments lie in.
    #[inline]
    pub fn frame(&self) -> &'a [u8] {
        &self.rest[self.entry.spans_len..][..self.entry.frame_len]
    }

    #[inline(always)]
    pub fn read_args(&self, args: &mut Args<'a>) {
        let (spans, frame) = self.rest.split_at(self.entry.spans_len);
        if self.entry.frame_len <= SHORT_BYTES {
            let frame = &frame[..REACH_BYTES];
            fill(args, spans.as_chunks().0, frame, usize::from);
        } else {
            let words = spans.as_chunks().0;
            fill(args, words.as_chunks().0, frame, usize::from_ne_bytes);
        }
    }
}

/// Filling slots spares each argument the bookkeeping of a push.
#[inline(always)]
fn fill<'a, T: Copy>(
    args: &mut Args<'a>,
    spans: &[[T; 2]],
    frame: &'a [u8],
    number: impl Fn(T) -> usize,
) {
    if args.len() != spans.len() {
        resize(args, spans.len());
    }
    for (arg, &[start, len]) in args.iter_mut().zip(spans) {
        *arg = &frame[number(start)..][..number(len)];
    }
}

#[inline]
fn resize(args: &mut Args, len: usize) {
    match len <= args.inline_size() {
        true => *args = Args::from_buf_and_len([&[]; _], len),
        false => args.resize(len, &[]),
    }
}

#[cfg(test)]
mod tests {
    use ringtide_resp::{Limits, RequestParser, Writer};

    use super::*;

    #[test]
    fn short_and_long_requests_come_back_from_a_list_and_from_its_copy() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut requests, mut copies) = (Requests::default(), Requests::default());
        for _ in 0..200 {
            let request = |rng: &mut fastrand::Rng| {
                let (count, longest) = rng
                    .choice([(60, 0), (20, 12), (2, 300), (90, 9000)])
                    .unwrap();
                let count = rng.usize(1..=count);
                Vec::from_iter((0..count).map(|_| vec![rng.u8(..); rng.usize(..=longest)]))
            };
            let all: Vec<_> = (0..rng.usize(..20)).map(|_| request(&mut rng)).collect();
            for (index, words) in all.iter().enumerate() {
                let mut frame = Vec::new();
                Writer::new(&mut frame, Default::default()).command(words);
                let mut args = Args::new();
                (RequestParser::default().parse(&frame, &Limits::default(), &mut args)).unwrap();
                requests.push(index, &args, &frame);
            }
            requests
                .iter()
                .for_each(|it| copies.push_copy(*it.head(), &it));
            assert_eq!(copies.len(), all.len());
            for request in requests.iter().chain(copies.iter()) {
                let mut args = Args::new();
                request.read_args(&mut args);
                assert!(args.iter().eq(&all[*request.head()]));
            }
            requests.clear();
            copies.clear();
        }
    }
}
