//! Frames over a socket: a length, a checksum and a message.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::io::BufReader;
use futures_util::{AsyncBufRead, AsyncRead, AsyncWrite};
use postcard::ser_flavors::Size;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform::Socket;
use crate::runtime;

pub const MOST_FRAME_BYTES: usize = 3 << 30;
/// Until the other end has proved who it is.
const STRANGER_FRAME_BYTES: usize = 1024;
const HEAD_BYTES: usize = 8;
/// A frame's buffer starts no larger than this, and grows only as bytes arrive.
const BUFFER_STEP_BYTES: usize = 2 << 20;
/// A shorter frame fits into the kernel's buffer even if nobody reads, so sending it proves nothing.
const TELLING_BYTES: usize = 64 << 10;
const SLOWEST_BYTES_PER_MS: usize = 4 << 10;

type Buffered = BufReader<Box<dyn Socket>>;

/// One task may send and receive at once. After an error or a dropped call it is of no more use.
pub struct Connection {
    socket: RefCell<Buffered>,
    patience: Duration,
    busy_until: Cell<Duration>,
    frame_limit: usize,
}

pub fn bad(what: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what.into())
}

impl Connection {
    pub(super) fn new(socket: Box<dyn Socket>, patience: Duration) -> Self {
        Self {
            socket: RefCell::new(BufReader::new(socket)),
            patience,
            busy_until: Cell::default(),
            frame_limit: STRANGER_FRAME_BYTES,
        }
    }

    pub(super) fn trusted(mut self) -> Self {
        self.frame_limit = MOST_FRAME_BYTES;
        self
    }

    pub fn with_patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    pub async fn send<T: Serialize + Send + 'static>(&self, message: T) -> io::Result<()> {
        let len: usize = postcard::serialize_with_flavor(&message, Size::default())
            .expect("counting cannot fail");
        self.note_progress(len);
        let frame = runtime::on_bytes(len, move || frame_of(&message, len)).await;
        let mut rest = &frame[..];
        while !rest.is_empty() {
            match self.patiently(|it, cx| it.poll_write(cx, rest)).await? {
                0 => return Err(ErrorKind::WriteZero.into()),
                written => rest = &rest[written..],
            }
            self.note_progress(len);
        }
        self.patiently(|it, cx| it.poll_flush(cx)).await
    }

    /// Puts timeouts off, by as long as both ends may take to encode, check and sync such a frame.
    fn note_progress(&self, frame_len: usize) {
        if frame_len >= TELLING_BYTES {
            let work = Duration::from_millis((frame_len / SLOWEST_BYTES_PER_MS) as u64);
            self.busy_until.update(|it| it.max(runtime::now() + work));
        }
    }

    /// Waits for bytes or the end, however long that takes. It may be dropped at any time.
    pub async fn readable(&self) -> io::Result<()> {
        let fill = |cx: &mut Context| {
            let mut socket = self.socket.borrow_mut();
            Pin::new(&mut *socket).poll_fill_buf(cx).map_ok(drop)
        };
        poll_fn(fill).await
    }

    pub async fn receive<T: DeserializeOwned + Send + 'static>(&self) -> io::Result<T> {
        let (mut len, mut checksum) = ([0; 4], [0; 4]);
        self.read(&mut len).await?;
        let len = u32::from_le_bytes(len) as usize;
        if len > self.frame_limit {
            return Err(bad(
                "it sent a frame that is too long, or does not speak the peer protocol",
            ));
        }
        self.read(&mut checksum).await?;
        let mut body = vec![0; len.min(BUFFER_STEP_BYTES)];
        self.read(&mut body).await?;
        while body.len() < len {
            let start = body.len();
            body.extend(vec![0; (len - start).min(BUFFER_STEP_BYTES)]);
            self.read(&mut body[start..]).await?;
        }
        runtime::on_bytes(len, move || message_of(&body, checksum)).await
    }

    async fn read(&self, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            match self.patiently(|it, cx| it.poll_read(cx, buffer)).await? {
                0 => {
                    return Err(io::Error::new(
                        ErrorKind::UnexpectedEof,
                        "the connection was closed",
                    ));
                }
                count => buffer = &mut buffer[count..],
            }
        }
        Ok(())
    }

    async fn patiently<T>(
        &self,
        mut poll: impl FnMut(Pin<&mut Buffered>, &mut Context) -> Poll<io::Result<T>>,
    ) -> io::Result<T> {
        let work = poll_fn(|cx| poll(Pin::new(&mut *self.socket.borrow_mut()), cx));
        let timer = async {
            let began = runtime::now();
            let deadline = || began.max(self.busy_until.get()) + self.patience;
            while runtime::now() < deadline() {
                runtime::platform().sleep_until(deadline()).await;
            }
            Err(ErrorKind::TimedOut.into())
        };
        runtime::race(work, timer).await
    }
}

pub(super) fn frame_of(message: &impl Serialize, len: usize) -> Vec<u8> {
    let mut frame = Vec::with_capacity(HEAD_BYTES + len);
    frame.extend(
        u32::try_from(len)
            .expect("entries have a limit")
            .to_le_bytes(),
    );
    frame.extend([0; 4]);
    postcard::to_io(message, &mut frame).expect("a vector takes any message");
    let checksum = crc32fast::hash(&frame[HEAD_BYTES..]);
    frame[4..HEAD_BYTES].copy_from_slice(&checksum.to_le_bytes());
    frame
}

fn message_of<T: DeserializeOwned>(body: &[u8], checksum: [u8; 4]) -> io::Result<T> {
    if crc32fast::hash(body).to_le_bytes() != checksum {
        return Err(bad("it sent a frame with a wrong checksum"));
    }
    match postcard::take_from_bytes(body) {
        Ok((message, [])) => Ok(message),
        _ => Err(bad("it sent a frame that holds no message")),
    }
}
