//! Writes replies and requests.

use crate::{Value, decimal, double};

/// A tag, a number and CR LF.
const MAX_HEADER_LEN: usize = decimal::MAX_LEN + 3;

/// The version of the protocol that a connection speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Protocol {
    /// What every connection starts with.
    #[default]
    Resp2,
    /// What `HELLO 3` switches to.
    Resp3,
}

/// The place where an aggregate starts whose length is not yet known. See [`Writer::begin`].
#[derive(Clone, Copy, Debug)]
#[must_use = "the aggregate has no header until the mark is ended"]
pub struct Mark(usize);

/// Appends RESP to a buffer.
///
/// Write in RESP3's types: under RESP2 each becomes what Redis sends in its place. An aggregate is
/// a header, and then as many further values as the header says.
///
/// ```
/// use ringtide_resp::{Protocol, Writer};
///
/// let mut buffer = Vec::new();
/// let mut writer = Writer::new(&mut buffer, Protocol::Resp2);
/// writer.map(1);
/// writer.bulk("up");
/// writer.boolean(true);
/// assert_eq!(buffer, b"*2\r\n$2\r\nup\r\n:1\r\n");
/// ```
#[derive(Debug)]
pub struct Writer<'a> {
    buffer: &'a mut Vec<u8>,
    protocol: Protocol,
}

impl<'a> Writer<'a> {
    /// Writes after what `buffer` already holds.
    #[inline]
    pub fn new(buffer: &'a mut Vec<u8>, protocol: Protocol) -> Self {
        Self { buffer, protocol }
    }

    /// The protocol being written.
    #[inline]
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// Changes the protocol for all that follows.
    #[inline]
    pub fn set_protocol(&mut self, protocol: Protocol) {
        self.protocol = protocol;
    }

    /// The buffer, for appending bytes that are already encoded.
    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        self.buffer
    }

    /// A simple string. CR and LF become spaces.
    #[inline]
    pub fn simple(&mut self, text: &str) {
        self.line(b'+', text.as_bytes());
    }

    /// The simple string `OK`.
    #[inline]
    pub fn ok(&mut self) {
        self.buffer.extend_from_slice(b"+OK\r\n");
    }

    /// An error, given without the dash, such as `ERR no such key`. CR and LF become spaces.
    pub fn error(&mut self, text: impl AsRef<[u8]>) {
        self.line(b'-', text.as_ref());
    }

    /// An integer.
    #[inline]
    pub fn integer(&mut self, value: i64) {
        match u64::try_from(value) {
            Ok(value) => self.number(b':', value),
            Err(_) => self.line(b':', itoa::Buffer::new().format(value).as_bytes()),
        }
    }

    /// An integer. The protocol has none above `i64::MAX`, so a larger one is written as that.
    #[inline]
    pub fn unsigned(&mut self, value: u64) {
        self.number(b':', value.min(i64::MAX as u64));
    }

    /// A bulk string.
    #[inline]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        append_string(self.buffer, b'$', bytes.as_ref());
    }

    /// A missing string: `$-1` in RESP2, and null in RESP3.
    #[inline]
    pub fn null_bulk(&mut self) {
        self.either(b"$-1\r\n", b"_\r\n");
    }

    /// A missing array: `*-1` in RESP2, and null in RESP3.
    #[inline]
    pub fn null_array(&mut self) {
        self.either(b"*-1\r\n", b"_\r\n");
    }

    /// The header of an array of `len` values.
    #[inline]
    pub fn array(&mut self, len: usize) {
        self.number(b'*', len as u64);
    }

    /// The header of a map of `pairs` keys, each followed by its value. A flat array in RESP2.
    #[inline]
    pub fn map(&mut self, pairs: usize) {
        match self.protocol {
            Protocol::Resp2 => self.array(pairs.saturating_mul(2)),
            Protocol::Resp3 => self.number(b'%', pairs as u64),
        }
    }

    /// The header of a set of `len` members. An array in RESP2.
    #[inline]
    pub fn set(&mut self, len: usize) {
        self.number(self.tag(b'*', b'~'), len as u64);
    }

    /// The header of a push of `len` values. An array in RESP2.
    #[inline]
    pub fn push(&mut self, len: usize) {
        self.number(self.tag(b'*', b'>'), len as u64);
    }

    /// A double, in the fewest digits that read back the same. A bulk string in RESP2.
    pub fn double(&mut self, value: f64) {
        if value.abs() <= double::MAX_WHOLE && (value as i64 as f64).to_bits() == value.to_bits() {
            self.line_or_bulk(b',', itoa::Buffer::new().format(value as i64));
        } else {
            self.line_or_bulk(b',', double::Text::of(value).as_str());
        }
    }

    /// A boolean. The integer 1 or 0 in RESP2.
    #[inline]
    pub fn boolean(&mut self, value: bool) {
        if value {
            self.either(b":1\r\n", b"#t\r\n");
        } else {
            self.either(b":0\r\n", b"#f\r\n");
        }
    }

    /// An integer of any size, given as an optional sign and digits. A bulk string in RESP2.
    pub fn big_number(&mut self, digits: &str) {
        self.line_or_bulk(b'(', digits);
    }

    /// An error that may hold any bytes. In RESP2, the same as [`Self::error`].
    pub fn bulk_error(&mut self, text: impl AsRef<[u8]>) {
        match self.protocol {
            Protocol::Resp2 => self.error(text),
            Protocol::Resp3 => append_string(self.buffer, b'!', text.as_ref()),
        }
    }

    /// Text to be shown as it is. A bulk string of `text` alone in RESP2.
    ///
    /// `format` is three bytes, such as `txt`; any other is cut, or padded with spaces.
    pub fn verbatim(&mut self, format: &str, text: impl AsRef<[u8]>) {
        let format = std::array::from_fn(|at| *format.as_bytes().get(at).unwrap_or(&b' '));
        self.verbatim_bytes(format, text.as_ref());
    }

    /// Side information about the next value: `write_pairs` writes `pairs` keys and values.
    /// RESP2 has no such thing, so there it is not called and nothing is written.
    pub fn attribute(&mut self, pairs: usize, write_pairs: impl FnOnce(&mut Self)) {
        if self.protocol == Protocol::Resp3 {
            self.number(b'|', pairs as u64);
            write_pairs(self);
        }
    }

    /// A request: the name of a command, and its arguments.
    #[inline]
    pub fn command(&mut self, args: &[impl AsRef<[u8]>]) {
        self.array(args.len());
        for arg in args {
            self.bulk(arg);
        }
    }

    /// Starts an aggregate whose length is known only after its elements have been written.
    ///
    /// Marks nest: end the latest first. Ending one moves the bytes written since, to make room
    /// for the header.
    ///
    /// ```
    /// use ringtide_resp::{Protocol, Writer};
    ///
    /// let mut buffer = Vec::new();
    /// let mut writer = Writer::new(&mut buffer, Protocol::Resp3);
    /// let mark = writer.begin();
    /// writer.integer(7);
    /// writer.end_array(mark, 1);
    /// assert_eq!(buffer, b"*1\r\n:7\r\n");
    /// ```
    #[inline]
    pub fn begin(&mut self) -> Mark {
        Mark(self.buffer.len())
    }

    /// Makes an array of the `len` values written since `mark`.
    pub fn end_array(&mut self, mark: Mark, len: usize) {
        self.insert_header(mark, |writer| writer.array(len));
    }

    /// Makes a map of the `pairs` keys and values written since `mark`.
    pub fn end_map(&mut self, mark: Mark, pairs: usize) {
        self.insert_header(mark, |writer| writer.map(pairs));
    }

    /// A whole value, each part as by the method for its type.
    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Simple(text) => self.line(b'+', text),
            Value::Error(text) => self.error(text),
            Value::Integer(value) => self.integer(*value),
            Value::Bulk(bytes) => self.bulk(bytes),
            Value::NullBulk | Value::Null => self.null_bulk(),
            Value::NullArray => self.null_array(),
            Value::Boolean(value) => self.boolean(*value),
            Value::Double(value) => self.double(*value),
            Value::BigNumber(digits) => self.big_number(digits),
            Value::BulkError(text) => self.bulk_error(text),
            Value::Verbatim { format, text } => self.verbatim_bytes(*format, text),
            Value::Array(items) => self.sequence(Self::array, items),
            Value::Set(items) => self.sequence(Self::set, items),
            Value::Push(items) => self.sequence(Self::push, items),
            Value::Map(pairs) => {
                self.map(pairs.len());
                self.pairs(pairs);
            }
            Value::Attributed { attributes, value } => {
                self.attribute(attributes.len(), |writer| writer.pairs(attributes));
                self.value(value);
            }
        }
    }

    fn sequence(&mut self, header: fn(&mut Self, usize), items: &[Value]) {
        header(self, items.len());
        for item in items {
            self.value(item);
        }
    }

    fn pairs(&mut self, pairs: &[(Value, Value)]) {
        for (key, value) in pairs {
            self.value(key);
            self.value(value);
        }
    }

    fn verbatim_bytes(&mut self, [a, b, c]: [u8; 3], text: &[u8]) {
        if self.protocol == Protocol::Resp2 {
            return self.bulk(text);
        }
        self.number(b'=', text.len() as u64 + 4);
        self.buffer.extend_from_slice(&[a, b, c, b':']);
        self.buffer.extend_from_slice(text);
        self.buffer.extend_from_slice(b"\r\n");
    }

    /// Appends a header, and then moves it back to `mark`.
    fn insert_header(&mut self, Mark(start): Mark, write_header: impl FnOnce(&mut Self)) {
        let end = self.buffer.len();
        write_header(self);
        let header_len = self.buffer.len() - end;
        let start = start.min(end);
        let mut header = [0; MAX_HEADER_LEN];
        header[..header_len].copy_from_slice(&self.buffer[end..]);
        self.buffer.copy_within(start..end, start + header_len);
        self.buffer[start..][..header_len].copy_from_slice(&header[..header_len]);
    }

    #[inline]
    fn tag(&self, resp2: u8, resp3: u8) -> u8 {
        match self.protocol {
            Protocol::Resp2 => resp2,
            Protocol::Resp3 => resp3,
        }
    }

    #[inline]
    fn either(&mut self, resp2: &[u8], resp3: &[u8]) {
        match self.protocol {
            Protocol::Resp2 => self.buffer.extend_from_slice(resp2),
            Protocol::Resp3 => self.buffer.extend_from_slice(resp3),
        }
    }

    fn line_or_bulk(&mut self, tag: u8, text: &str) {
        match self.protocol {
            Protocol::Resp2 => self.bulk(text),
            Protocol::Resp3 => self.line(tag, text.as_bytes()),
        }
    }

    #[inline]
    fn line(&mut self, tag: u8, text: &[u8]) {
        self.buffer.push(tag);
        self.buffer.extend(text.iter().map(|&byte| match byte {
            b'\r' | b'\n' => b' ',
            _ => byte,
        }));
        self.buffer.extend_from_slice(b"\r\n");
    }

    #[inline(always)]
    fn number(&mut self, tag: u8, value: u64) {
        append_number(self.buffer, tag, value);
    }
}

#[inline]
fn append_string(buffer: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    append_number(buffer, tag, bytes.len() as u64);
    buffer.extend_from_slice(bytes);
    buffer.extend_from_slice(b"\r\n");
}

/// Appends a tag, a number and CR LF. Up to two digits take one append of a fixed size.
#[inline(always)]
fn append_number(buffer: &mut Vec<u8>, tag: u8, value: u64) {
    if value < 10 {
        buffer.extend_from_slice(&[tag, b'0' + value as u8, b'\r', b'\n']);
    } else if value < 100 {
        let (tens, ones) = (value as u8 / 10, value as u8 % 10);
        buffer.extend_from_slice(&[tag, b'0' + tens, b'0' + ones, b'\r', b'\n']);
    } else {
        append_long_number(buffer, tag, value);
    }
}

fn append_long_number(buffer: &mut Vec<u8>, tag: u8, value: u64) {
    buffer.push(tag);
    buffer.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    buffer.extend_from_slice(b"\r\n");
}
