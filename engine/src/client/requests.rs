//! Requests that have been parsed and are kept to run later, on this core or another.

use ringtide_resp::Args;

/// An emptied list keeps at most this much room.
const RETAINED_BYTES: usize = 256 * 1024;
const CACHE_LINE_BYTES: usize = 64;
const SHORT_ARG_LEN: usize = 24;

/// An argument's length, above the number of bytes between it and the one before.
#[derive(Clone, Copy)]
struct Span(u64);

impl Span {
    #[inline]
    fn new(gap: usize, len: usize) -> Self {
        let gap = u8::try_from(gap).expect("headers are short");
        Self((len as u64) << 8 | u64::from(gap))
    }
}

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
        let mut end = frame.as_ptr().addr();
        self.spans.extend(args.iter().map(|arg| {
            let start = arg.as_ptr().addr();
            let gap = start - std::mem::replace(&mut end, start + arg.len());
            Span::new(gap, arg.len())
        }));
    }

    #[inline]
    pub fn push_copy<Other>(&mut self, head: Head, request: &Request<Other>) {
        self.begin(head);
        self.bytes.extend_from_slice(request.bytes);
        self.spans.extend_from_slice(request.spans);
    }

    /// Starts a request whose arguments come one by one, through [`Self::push_args`].
    #[inline(always)]
    pub fn begin(&mut self, head: Head) {
        self.heads.push((head, self.bytes.len(), self.spans.len()));
    }

    /// `args` are parts of `frame`.
    #[inline(always)]
    pub fn push_args<const N: usize>(&mut self, args: [&[u8]; N], frame: &[u8]) {
        // With their neighbours, short ones are copied at a fixed length, which needs no call.
        let padded = |arg: &[u8]| {
            let start = arg.as_ptr().addr() - frame.as_ptr().addr();
            let padded = frame.get(start..start + SHORT_ARG_LEN);
            padded.filter(|_| arg.len() <= SHORT_ARG_LEN)
        };
        for arg in args {
            let end = self.bytes.len() + arg.len();
            match padded(arg) {
                Some(padded) => self.bytes.extend_from_slice(padded),
                None => self.bytes.extend_from_slice(arg),
            }
            self.bytes.truncate(end);
        }
        (self.spans).extend_from_slice(&args.map(|arg| Span::new(0, arg.len())));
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

    /// Takes back the memory that another core has read, and spoils what it holds. The CPU fetches
    /// many lines at once here, where the next requests would wait for each in turn.
    pub fn claim_cache_lines(&mut self) {
        let spans = self
            .spans
            .iter_mut()
            .step_by(CACHE_LINE_BYTES / size_of::<Span>());
        spans.for_each(|span| span.0 = 0);
        (self.bytes.iter_mut().step_by(CACHE_LINE_BYTES)).for_each(|byte| *byte = 0);
        self.heads.iter_mut().for_each(|head| head.1 = 0);
        std::hint::black_box(self);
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
        // Filling slots spares each argument the bookkeeping of a push.
        if args.len() != self.spans.len() {
            resize(args, self.spans.len());
        }
        let mut end = 0;
        for (arg, span) in args.iter_mut().zip(self.spans) {
            let start = end + usize::from(span.0 as u8);
            end = start + (span.0 >> 8) as usize;
            *arg = &self.bytes[start..end];
        }
    }
}

#[inline]
fn resize(args: &mut Args, len: usize) {
    match len <= args.inline_size() {
        true => *args = Args::from_buf_and_len([&[]; _], len),
        false => args.resize(len, &[]),
    }
}
