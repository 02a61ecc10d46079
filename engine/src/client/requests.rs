//! Requests that have been parsed and are kept to run later, on this core or another.

use ringtide_resp::Args;

use crate::base::prefetch;

/// An emptied list keeps at most this much room.
const RETAINED_BYTES: usize = 256 * 1024;
/// In a longer request, each argument takes [`WIDE_SPANS`].
const NARROW_BYTES: usize = u16::MAX as usize;
const WIDE_SPANS: usize = 4;

/// Where an argument starts in its request, and its length. A wide one has 16 bits of each in every span.
type Span = [u16; 2];

/// Each request has a head of the owner's choosing.
pub struct Requests<Head> {
    bytes: Vec<u8>,
    spans: Vec<Span>,
    /// With where the request starts in `bytes` and in `spans`.
    heads: Vec<(Head, usize, usize)>,
}

pub struct Request<'a, Head> {
    pub head: &'a Head,
    /// Its arguments lie in these.
    pub bytes: &'a [u8],
    spans: &'a [Span],
}

impl<Head> Default for Requests<Head> {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            spans: Vec::new(),
            heads: Vec::new(),
        }
    }
}

impl<Head> Requests<Head> {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn bytes_len(&self) -> usize {
        self.bytes.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.capacity()
            + self.spans.capacity() * size_of::<Span>()
            + self.heads.capacity() * size_of::<(Head, usize, usize)>()
    }

    /// `args` are the parts of `frame` that a parser has found.
    #[inline(always)]
    pub fn push(&mut self, head: Head, args: &[&[u8]], frame: &[u8]) {
        self.begin(head);
        self.bytes.extend_from_slice(frame);
        let start = |arg: &[u8]| arg.as_ptr().addr() - frame.as_ptr().addr();
        if frame.len() <= NARROW_BYTES {
            (self.spans).extend(args.iter().map(|arg| [start(arg) as u16, arg.len() as u16]));
        } else {
            std::hint::cold_path();
            (self.spans).extend(args.iter().flat_map(|arg| cut([start(arg), arg.len()])));
        }
    }

    #[inline]
    pub fn push_copy<Other>(&mut self, head: Head, request: &Request<Other>) {
        self.prefetch_ahead(request.bytes.len(), request.spans.len());
        self.begin(head);
        self.bytes.extend_from_slice(request.bytes);
        self.spans.extend_from_slice(request.spans);
    }

    #[inline(always)]
    fn begin(&mut self, head: Head) {
        self.heads.push((head, self.bytes.len(), self.spans.len()));
    }

    pub fn last_head_mut(&mut self) -> Option<&mut Head> {
        self.heads.last_mut().map(|(head, ..)| head)
    }

    #[inline]
    pub fn iter(&self) -> RequestIter<'_, Head> {
        RequestIter {
            heads: &self.heads,
            all: self,
        }
    }

    /// Comes before requests that another core has added are read.
    #[inline]
    pub fn prefetch_for_reading(&self) {
        prefetch::for_reading(&self.heads);
        prefetch::for_reading(&self.spans);
        prefetch::for_reading(&self.bytes);
    }

    /// Comes before the first request, if another core may have read the last ones.
    #[inline]
    pub fn prefetch_start(&self) {
        prefetch::start_of(&self.bytes);
        prefetch::start_of(&self.spans);
        prefetch::start_of(&self.heads);
    }

    /// The same, before each request of so many bytes and arguments.
    #[inline(always)]
    pub fn prefetch_ahead(&self, bytes: usize, arg_count: usize) {
        prefetch::ahead_of(&self.bytes, bytes);
        prefetch::ahead_of(&self.spans, arg_count);
        prefetch::ahead_of(&self.heads, 1);
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.memory_bytes() > RETAINED_BYTES {
            *self = Self::default();
        }
        self.bytes.clear();
        self.spans.clear();
        self.heads.clear();
    }
}

pub struct RequestIter<'a, Head> {
    /// Of the requests that are left.
    heads: &'a [(Head, usize, usize)],
    all: &'a Requests<Head>,
}

impl<'a, Head> RequestIter<'a, Head> {
    #[inline(always)]
    pub fn peek(&self) -> Option<&'a Head> {
        self.heads.first().map(|(head, ..)| head)
    }
}

impl<'a, Head> Iterator for RequestIter<'a, Head> {
    type Item = Request<'a, Head>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (head, bytes_start, spans_start) = self.heads.split_off_first()?;
        let ends = (self.all.bytes.len(), self.all.spans.len());
        let (bytes_end, spans_end) = self.heads.first().map_or(ends, |it| (it.1, it.2));
        Some(Request {
            head,
            bytes: &self.all.bytes[*bytes_start..bytes_end],
            spans: &self.all.spans[*spans_start..spans_end],
        })
    }
}

impl<'a, Head> Request<'a, Head> {
    #[inline(always)]
    pub fn read_args(&self, args: &mut Args<'a>) {
        if self.bytes.len() > NARROW_BYTES {
            return self.read_wide_args(args);
        }
        // Filling slots spares each argument the bookkeeping of a push.
        if args.len() != self.spans.len() {
            resize(args, self.spans.len());
        }
        for (arg, span) in args.iter_mut().zip(self.spans) {
            let [start, len] = span.map(usize::from);
            *arg = &self.bytes[start..start + len];
        }
    }

    #[cold]
    fn read_wide_args(&self, args: &mut Args<'a>) {
        let spans = self.spans.as_chunks().0.iter().map(join);
        args.clear();
        args.extend(spans.map(|[start, len]| &self.bytes[start..start + len]));
    }
}

fn cut(numbers: [usize; 2]) -> [Span; WIDE_SPANS] {
    std::array::from_fn(|at| numbers.map(|it| (it as u64 >> (16 * at)) as u16))
}

fn join(spans: &[Span; WIDE_SPANS]) -> [usize; 2] {
    let number = |side: usize| {
        spans
            .iter()
            .rfold(0, |all, it| all << 16 | usize::from(it[side]))
    };
    [number(0), number(1)]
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
    use super::*;

    #[test]
    fn arguments_come_back_from_requests_on_both_sides_of_the_narrow_limit() {
        let bytes = Vec::from_iter((0..3 * NARROW_BYTES).map(|it| (it % 251) as u8));
        let args_of = |len: usize| [&bytes[1..3], &bytes[5..len - 1], &bytes[len..len]];
        let (mut requests, mut args) = (Requests::default(), Args::new());
        let lens = [9, NARROW_BYTES, NARROW_BYTES + 1, 20, bytes.len()];
        for len in lens {
            requests.push(len, &args_of(len), &bytes[..len]);
        }
        assert_eq!(requests.iter().count(), lens.len());
        for request in requests.iter() {
            request.read_args(&mut args);
            assert!(args[..] == args_of(*request.head));
        }
    }
}
