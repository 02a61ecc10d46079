//! What a client sends: arrays of bulk strings, and inline commands.
//!
//! A usual request that is wholly in the buffer is read in one pass by `usual_command`. Anything
//! else (unfinished, inline, odd or wrong) is left to the resumable path, which alone decides what
//! is an error. That path checks a frame as it arrives, keeping only offsets, and collects the
//! arguments in a second pass once the last byte is there.

use smallvec::SmallVec;

use crate::{ProtocolError, decimal, inline};

/// The arguments of a command, its name first, borrowed from the input.
pub type Args<'a> = SmallVec<[&'a [u8]; 16]>;

/// The bytes of an empty argument, and of the longest whose length has one digit.
const SHORTEST_ARG_LEN: usize = "$0\r\n\r\n".len();
const SHORT_ARG_LEN: usize = SHORTEST_ARG_LEN + 9;
/// The most arguments that a request can claim under any limits.
const MAX_ARGS: usize = i32::MAX as usize;
/// The longest header that `decimal::usual_header` reads, without its CR LF.
const USUAL_HEADER_LEN: usize = 10;

/// How large a request may be. The defaults are those of Redis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most bytes in one element of an array. Default: 512 MiB.
    pub max_bulk_len: usize,
    /// The most elements in an array. Default: 2³¹ − 1, which is also the ceiling.
    pub max_args: usize,
    /// The most bytes before the LF of an inline request or the CR of a header. Default: 64 KiB.
    pub max_inline_len: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_bulk_len: 512 << 20,
            max_args: MAX_ARGS,
            max_inline_len: 64 << 10,
        }
    }
}

/// What [`RequestParser::parse`] found at the start of its input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// More input is needed.
    Incomplete,
    /// An array of bulk strings, now in `args`. There is at least one.
    Command {
        /// The length of the request in bytes.
        consumed: usize,
    },
    /// A line of text, such as a person types into `telnet`.
    Inline {
        /// The length of the request in bytes.
        consumed: usize,
        /// The words, with quotes and escapes resolved. There is at least one.
        words: Vec<Vec<u8>>,
    },
    /// A blank line, or an array whose length is zero or negative. It gets no reply.
    Empty {
        /// The length of the request in bytes.
        consumed: usize,
    },
}

/// An incremental parser of requests, one for each connection.
///
/// It holds offsets and no bytes, so the caller's buffer may move between calls.
#[derive(Clone, Debug, Default)]
pub struct RequestParser {
    /// Where the first unchecked argument starts; zero until the array's header has been read.
    checked: usize,
    /// How many arguments are still unchecked.
    missing: usize,
    /// How far the search for the end of an unfinished line has come.
    searched: usize,
}

impl RequestParser {
    /// Parses the request at the start of `input`.
    ///
    /// After [`Request::Incomplete`], call again with the same bytes and those that have arrived
    /// since. After any other result the parser is as good as new. `args` is cleared, and filled
    /// only for [`Request::Command`].
    ///
    /// # Errors
    ///
    /// If the request is malformed or over `limits`.
    #[inline(always)]
    pub fn parse<'a>(
        &mut self,
        input: &'a [u8],
        limits: &Limits,
        args: &mut Args<'a>,
    ) -> Result<Request, ProtocolError> {
        if self.checked == 0
            && let Some(consumed) = usual_command(input, limits, args)
        {
            self.searched = 0;
            return Ok(Request::Command { consumed });
        }
        self.resume(input, limits, args)
    }

    #[cold]
    fn resume<'a>(
        &mut self,
        input: &'a [u8],
        limits: &Limits,
        args: &mut Args<'a>,
    ) -> Result<Request, ProtocolError> {
        args.clear();
        let mut result = match input.first() {
            None => Ok(Request::Incomplete),
            Some(b'*') => self.array(input, limits, |_| {}),
            Some(_) => self.inline(input, limits),
        };
        if let Ok(Request::Command { .. }) = result {
            *self = Self::default();
            result = self.array(input, limits, |arg| args.push(arg));
        }
        if !matches!(result, Ok(Request::Incomplete)) {
            *self = Self::default();
        }
        result
    }

    fn inline(&mut self, input: &[u8], limits: &Limits) -> Result<Request, ProtocolError> {
        let Some(line) = self.line(Line::Inline, input, limits)? else {
            return Ok(Request::Incomplete);
        };
        let consumed = line.len() + 1;
        let words = inline::split(line.strip_suffix(b"\r").unwrap_or(line))?;
        Ok(if words.is_empty() {
            Request::Empty { consumed }
        } else {
            Request::Inline { consumed, words }
        })
    }

    /// Goes on through an array, and hands each newly finished argument to `found`.
    fn array<'a>(
        &mut self,
        input: &'a [u8],
        limits: &Limits,
        mut found: impl FnMut(&'a [u8]),
    ) -> Result<Request, ProtocolError> {
        if self.checked == 0 {
            let Some((header, end)) = self.header(Line::ArrayHeader, input, limits)? else {
                return Ok(Request::Incomplete);
            };
            self.missing = array_len(header, limits)?;
            self.checked = end;
            if self.missing == 0 {
                return Ok(Request::Empty { consumed: end });
            }
        }
        while self.missing > 0 {
            let Some((header, start)) = self.header(Line::BulkHeader, input, limits)? else {
                return Ok(Request::Incomplete);
            };
            let Some((arg, rest)) = split_bulk(&input[start..], bulk_len(header, limits)?) else {
                return Ok(Request::Incomplete);
            };
            found(arg);
            self.checked = input.len() - rest.len();
            self.missing -= 1;
        }
        Ok(Request::Command {
            consumed: self.checked,
        })
    }

    /// The next header without its CR LF, and the offset after it. Like Redis, this takes the
    /// byte after the CR on trust.
    fn header<'a>(
        &mut self,
        kind: Line,
        input: &'a [u8],
        limits: &Limits,
    ) -> Result<Option<(&'a [u8], usize)>, ProtocolError> {
        let line = self.line(kind, input, limits)?;
        Ok(line
            .map(|line| (line, self.checked + line.len() + 2))
            .filter(|&(_, end)| end <= input.len()))
    }

    /// The next line, without the byte that ends it. The search goes on where it last stopped.
    fn line<'a>(
        &mut self,
        kind: Line,
        input: &'a [u8],
        limits: &Limits,
    ) -> Result<Option<&'a [u8]>, ProtocolError> {
        let from = self.searched.max(self.checked);
        let unsearched = input.get(from..).unwrap_or_default();
        let stop = kind.find_stop(unsearched);
        self.searched = from + stop.unwrap_or(unsearched.len());
        let end = stop.filter(|&stop| unsearched[stop] != 0);
        if from + end.unwrap_or(unsearched.len()) - self.checked > limits.max_inline_len {
            return Err(kind.too_long());
        }
        Ok(end.map(|end| &input[self.checked..from + end]))
    }
}

#[derive(Clone, Copy)]
enum Line {
    Inline,
    ArrayHeader,
    BulkHeader,
}

impl Line {
    /// Finds the byte that ends the line, or a NUL that keeps it from ever ending. That rule is
    /// Redis's, and means that text inside a binary protocol's greeting never runs as a command.
    fn find_stop(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Inline => memchr::memchr2(b'\n', 0, bytes),
            Self::ArrayHeader => memchr::memchr2(b'\r', 0, bytes),
            Self::BulkHeader => memchr::memchr(b'\r', bytes),
        }
    }

    fn too_long(self) -> ProtocolError {
        match self {
            Self::Inline => ProtocolError::InlineTooLong,
            Self::ArrayHeader => ProtocolError::MultibulkHeaderTooLong,
            Self::BulkHeader => ProtocolError::BulkHeaderTooLong,
        }
    }
}

/// Reads a whole, well-formed command and returns its length, or gives up.
#[inline]
fn usual_command<'a>(input: &'a [u8], limits: &Limits, args: &mut Args<'a>) -> Option<usize> {
    let (count, mut rest) = decimal::usual_header(b'*', input)?;
    if count == 0 || count > limits.max_args || limits.max_inline_len < USUAL_HEADER_LEN {
        return None;
    }
    // Filling slots spares each argument the bookkeeping of a push.
    if args.len() != count {
        // A count that the input does not bear out must take no memory.
        (count <= rest.len() / SHORTEST_ARG_LEN).then_some(())?;
        args.resize(count, &[]);
    }
    for slot in args.iter_mut() {
        (*slot, rest) = usual_argument(rest)?;
    }
    let len = input.len() - rest.len();
    let is_allowed = |arg: &&[u8]| arg.len() <= limits.max_bulk_len;
    (len <= limits.max_bulk_len || args.iter().all(is_allowed)).then_some(len)
}

#[inline(always)]
fn usual_argument(input: &[u8]) -> Option<(&[u8], &[u8])> {
    // With this much at hand, a short argument needs no further look at the input's length.
    if let Some(&[a, b, c, d, ..]) = input.first_chunk::<SHORT_ARG_LEN>()
        && let Some(len) = decimal::one_digit_header(b'$', [a, b, c, d])
    {
        return Some((&input[4..4 + len], &input[SHORTEST_ARG_LEN + len..]));
    }
    let (len, body) = decimal::usual_header(b'$', input)?;
    split_bulk(body, len)
}

/// Splits off `len` bytes and drops the two after them, which Redis does not look at either.
#[inline(always)]
fn split_bulk(body: &[u8], len: usize) -> Option<(&[u8], &[u8])> {
    let (bulk, rest) = body.split_at_checked(len.checked_add(2)?)?;
    Some((&bulk[..len], rest))
}

fn array_len(header: &[u8], limits: &Limits) -> Result<usize, ProtocolError> {
    let len = header.get(1..).and_then(decimal::canonical);
    let len = len.ok_or(ProtocolError::InvalidMultibulkLength)?;
    match usize::try_from(len.max(0)) {
        Ok(len) if len <= limits.max_args.min(MAX_ARGS) => Ok(len),
        Ok(..=MAX_ARGS) => Err(ProtocolError::TooManyArguments),
        _ => Err(ProtocolError::InvalidMultibulkLength),
    }
}

fn bulk_len(header: &[u8], limits: &Limits) -> Result<usize, ProtocolError> {
    let digits = match header {
        [b'$', digits @ ..] => digits,
        [other, ..] => return Err(ProtocolError::ExpectedBulk(*other)),
        [] => return Err(ProtocolError::ExpectedBulk(b'\r')),
    };
    let len = decimal::canonical(digits).filter(|&len| len >= 0);
    match usize::try_from(len.ok_or(ProtocolError::InvalidBulkLength)?) {
        Ok(len) if len <= limits.max_bulk_len => Ok(len),
        _ => Err(ProtocolError::BulkTooLong),
    }
}
