//! The connections between hosts. Each direction is a pipe with a window, which a partition stalls.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};

use futures_util::{AsyncRead, AsyncWrite};

use super::clock::Clock;
use crate::world::MILLISECOND;

const LATENCY_NS: u64 = 100_000;
/// How soon the kernel tries again to get through a partition.
const RETRY_NS: u64 = 40 * MILLISECOND;

#[derive(Default)]
struct Pipe {
    from: usize,
    to: usize,
    window_bytes: usize,
    /// What has been written and not read, and how much of that has arrived.
    bytes: VecDeque<u8>,
    arrived_len: usize,
    is_moving: bool,
    /// The writer has closed it, and whether that news has arrived.
    is_finished: bool,
    has_ended: bool,
    /// The reader is gone, and whether the writer knows.
    is_abandoned: bool,
    is_reset: bool,
    /// The writer's machine has lost its power, and says nothing.
    is_mute: bool,
    waiters: [Option<Waker>; 2],
}

impl Pipe {
    fn wake(&mut self) {
        let waiters = self.waiters.iter_mut().filter_map(Option::take);
        waiters.for_each(Waker::wake);
    }
}

type Shared = Rc<RefCell<Pipe>>;

#[derive(Default)]
struct Listener {
    arrivals: VecDeque<End>,
    waker: Option<Waker>,
}

pub struct Network {
    clock: Rc<Clock>,
    /// From whom to whom nothing gets through.
    blocked: RefCell<BTreeSet<(usize, usize)>>,
    unpowered: RefCell<BTreeSet<usize>>,
    listeners: RefCell<BTreeMap<usize, Listener>>,
    pipes: RefCell<Vec<Weak<RefCell<Pipe>>>>,
}

impl Network {
    pub fn new(clock: Rc<Clock>) -> Self {
        Self {
            clock,
            blocked: RefCell::default(),
            unpowered: RefCell::default(),
            listeners: RefCell::default(),
            pipes: RefCell::default(),
        }
    }

    pub fn block(&self, from: usize, to: usize) {
        self.blocked.borrow_mut().insert((from, to));
    }

    pub fn heal(&self) {
        self.blocked.take();
    }

    fn passes(&self, from: usize, to: usize) -> bool {
        !self.blocked.borrow().contains(&(from, to)) && !self.unpowered.borrow().contains(&to)
    }

    pub fn listen(&self, host: usize) {
        self.unpowered.borrow_mut().remove(&host);
        (self.listeners.borrow_mut()).insert(host, Listener::default());
    }

    pub fn stop_listening(&self, host: usize) {
        let listener = self.listeners.borrow_mut().remove(&host);
        drop(listener);
    }

    /// The others learn of it only when they write to the host after its next start.
    pub fn cut_power(&self, host: usize) {
        self.unpowered.borrow_mut().insert(host);
        self.for_each_pipe(|pipe| pipe.is_mute |= pipe.from == host);
    }

    /// As when a firewall forgets its connections.
    pub fn reset(&self, host: usize) {
        self.for_each_pipe(|pipe| {
            pipe.is_reset |= pipe.from == host || pipe.to == host;
            pipe.wake();
        });
    }

    fn for_each_pipe(&self, act: impl Fn(&mut Pipe)) {
        let visit = |pipe: &Weak<RefCell<Pipe>>| pipe.upgrade().map(|it| act(&mut it.borrow_mut()));
        (self.pipes.borrow_mut()).retain(|pipe| visit(pipe).is_some());
    }

    /// `None` if nothing answers.
    pub fn connect(self: &Rc<Self>, from: usize, to: usize) -> Option<io::Result<End>> {
        if !self.passes(from, to) || !self.passes(to, from) {
            return None;
        }
        let mut listeners = self.listeners.borrow_mut();
        let Some(listener) = listeners.get_mut(&to) else {
            return Some(Err(ErrorKind::ConnectionRefused.into()));
        };
        let [forth, back] = [(from, to), (to, from)].map(|(from, to)| {
            let pipe = Rc::new(RefCell::new(Pipe {
                from,
                to,
                window_bytes: [4 << 10, 256 << 10][self.clock.random().usize(..2)],
                ..Pipe::default()
            }));
            self.pipes.borrow_mut().push(Rc::downgrade(&pipe));
            pipe
        });
        let end = |outbound: &Shared, inbound: &Shared| End {
            network: self.clone(),
            outbound: outbound.clone(),
            inbound: inbound.clone(),
        };
        listener.arrivals.push_back(end(&back, &forth));
        listener.waker.take().into_iter().for_each(Waker::wake);
        Some(Ok(end(&forth, &back)))
    }

    pub async fn accept(&self, host: usize) -> End {
        poll_fn(|context| {
            let mut listeners = self.listeners.borrow_mut();
            let listener = listeners.get_mut(&host).expect("a host that runs listens");
            listener.waker = Some(context.waker().clone());
            (listener.arrivals.pop_front()).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    fn send(self: &Rc<Self>, pipe: &Shared, back: &Shared) {
        if !std::mem::replace(&mut pipe.borrow_mut().is_moving, true) {
            self.deliver_at(self.clock.soon_ns(LATENCY_NS), pipe.clone(), back.clone());
        }
    }

    fn deliver_at(self: &Rc<Self>, at_ns: u64, pipe: Shared, back: Shared) {
        let this = self.clone();
        self.clock.at(at_ns, move || this.deliver(pipe, back));
    }

    fn deliver(self: &Rc<Self>, shared: Shared, back: Shared) {
        let mut pipe = shared.borrow_mut();
        if pipe.is_mute || pipe.is_reset || (pipe.is_abandoned && pipe.is_finished) {
            return;
        }
        let mut next_ns = self.clock.now_ns() + RETRY_NS;
        if self.passes(pipe.from, pipe.to) {
            let (len, mut random) = (pipe.bytes.len(), self.clock.random());
            pipe.arrived_len = match random.u8(..8) {
                0 => random.usize(pipe.arrived_len..=len),
                _ => len,
            };
            drop(random);
            if pipe.is_abandoned {
                let mut back = back.borrow_mut();
                (pipe.is_reset, back.is_reset) = (true, back.is_mute);
                back.wake();
            }
            pipe.is_moving = pipe.arrived_len < len;
            pipe.has_ended = pipe.is_finished && !pipe.is_moving;
            pipe.wake();
            next_ns = self.clock.soon_ns(LATENCY_NS);
        }
        if pipe.is_moving {
            self.deliver_at(next_ns, shared.clone(), back);
        }
    }
}

/// One end of a connection.
pub struct End {
    network: Rc<Network>,
    outbound: Shared,
    inbound: Shared,
}

impl End {
    pub fn peer(&self) -> usize {
        self.outbound.borrow().to
    }

    fn finish(&self) {
        self.outbound.borrow_mut().is_finished = true;
        self.network.send(&self.outbound, &self.inbound);
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.inbound.borrow_mut().is_abandoned = true;
        // What it leaves unread is answered with a reset.
        if !self.inbound.borrow().bytes.is_empty() {
            self.network.send(&self.inbound, &self.outbound);
        }
        self.finish();
    }
}

impl AsyncRead for End {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut pipe = self.inbound.borrow_mut();
        if pipe.is_reset {
            return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
        }
        if pipe.arrived_len == 0 && !pipe.has_ended {
            pipe.waiters[0] = Some(context.waker().clone());
            return Poll::Pending;
        }
        let most = buffer.len().min(pipe.arrived_len);
        let len = pipe.bytes.read(&mut buffer[..most])?;
        pipe.arrived_len -= len;
        pipe.waiters[1].take().into_iter().for_each(Waker::wake);
        Poll::Ready(Ok(len))
    }
}

impl AsyncWrite for End {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut pipe = self.outbound.borrow_mut();
        if pipe.is_reset || pipe.is_finished {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        let len = bytes.len().min(pipe.window_bytes - pipe.bytes.len());
        if len == 0 && !bytes.is_empty() {
            pipe.waiters[1] = Some(context.waker().clone());
            return Poll::Pending;
        }
        pipe.bytes.extend(&bytes[..len]);
        drop(pipe);
        self.network.send(&self.outbound, &self.inbound);
        Poll::Ready(Ok(len))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.finish();
        Poll::Ready(Ok(()))
    }
}
