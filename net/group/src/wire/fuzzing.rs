//! The peer protocol over bytes in memory, for the fuzz target and the tests.

use std::cell::RefCell;
use std::future::pending;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::io::Cursor;
use futures_util::{AsyncRead, AsyncWrite, FutureExt};
use ringtide_engine::Config;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::connection::frame_of;
use super::{Connection, Reply};
use crate::platform::{Arrival, Disk, Platform, Socket};
use crate::runtime;
use crate::settings::Settings;

const ADDRESS: &str = "127.0.0.1:7101";

/// The first byte says whose bytes follow: a stranger's at either end, a member's, or one frame's body.
pub fn check(input: &[u8]) {
    let Some((&mode, bytes)) = input.split_first() else {
        return;
    };
    let settings = settings("what no stranger knows");
    match mode % 4 {
        0 => assert!(accept(settings, 0, bytes).0.is_err(), "a stranger got in"),
        1 => assert!(
            connect(settings, 0, bytes).0.is_err(),
            "a stranger was trusted"
        ),
        2 => read_messages(bytes),
        _ => {
            let head = [bytes.len() as u32, crc32fast::hash(bytes)].map(u32::to_le_bytes);
            read_messages(&[head.as_flattened(), bytes].concat());
        }
    }
}

fn read_messages(bytes: &[u8]) {
    drop(talk(0, bytes, async |socket| {
        let connection = member(socket);
        loop {
            assert_reads_back(&connection.next_request(true).await?);
        }
    }));
    drop(talk(0, bytes, async |socket| {
        let connection = member(socket);
        loop {
            assert_reads_back(&connection.receive::<Reply>().await?);
        }
    }));
}

fn assert_reads_back<T: Serialize + DeserializeOwned>(message: &T) {
    let frame = frame(message);
    let again: T = postcard::from_bytes(&frame[8..]).expect("it reads back");
    assert_eq!(frame, self::frame(&again));
}

pub(super) fn frame(message: &impl Serialize) -> Vec<u8> {
    let body = postcard::to_stdvec(message).expect("a vector takes anything");
    frame_of(message, body.len())
}

pub(super) fn member(socket: Box<dyn Socket>) -> Connection {
    Connection::new(socket, Duration::from_secs(1)).trusted()
}

pub(super) fn settings(secret: &str) -> Settings {
    let mut config = Config::default();
    config.peer_address = ADDRESS.parse().ok();
    Settings {
        secret: secret.into(),
        ..Settings::of(&config)
    }
}

/// How it has ended, and what this end has sent.
pub(super) type Talk = (io::Result<()>, Vec<u8>);

pub(super) fn accept(settings: Settings, chance: u8, input: &[u8]) -> Talk {
    talk(chance, input, async move |socket| {
        super::accept(&settings, socket, |_| None).await.map(drop)
    })
}

pub(super) fn connect(settings: Settings, chance: u8, input: &[u8]) -> Talk {
    talk(chance, input, async move |_| {
        super::connect(&settings, ADDRESS, None).await.map(drop)
    })
}

/// Runs one end of a connection, whose random bytes are all `chance`.
pub(super) fn talk(
    chance: u8,
    input: &[u8],
    work: impl AsyncFnOnce(Box<dyn Socket>) -> io::Result<()> + 'static,
) -> Talk {
    let script = Script(Rc::new(Ends {
        input: RefCell::new(Cursor::new(input.to_vec())),
        output: RefCell::default(),
        chance,
    }));
    let socket = Box::new(script.clone());
    let main = async move { work(socket).await };
    let mut run = pin!(runtime::run(Rc::new(script.clone()), main));
    loop {
        if let Poll::Ready((outcome, _)) = run.poll_unpin(&mut Context::from_waker(Waker::noop())) {
            return (outcome, script.0.output.take());
        }
    }
}

/// A socket whose input is all there, on a machine where no time passes.
#[derive(Clone)]
struct Script(Rc<Ends>);

struct Ends {
    input: RefCell<Cursor<Vec<u8>>>,
    output: RefCell<Vec<u8>>,
    chance: u8,
}

impl AsyncRead for Script {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        out: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.input.borrow_mut()).poll_read(cx, out)
    }
}

impl AsyncWrite for Script {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.output.borrow_mut().extend(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Platform for Script {
    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn sleep_until(&self, _: Duration) -> LocalBoxFuture<'static, ()> {
        pending().boxed_local()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        bytes.fill(self.0.chance);
    }

    fn connect(&self, _: &str) -> LocalBoxFuture<'static, io::Result<Box<dyn Socket>>> {
        let socket = Box::new(self.clone());
        Box::pin(async move { Ok(socket as _) })
    }

    fn accept(&self) -> LocalBoxFuture<'static, io::Result<Arrival>> {
        pending().boxed_local()
    }

    fn disk(&self) -> Arc<dyn Disk> {
        unreachable!("the protocol touches no file")
    }

    fn start_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        job();
    }
}
