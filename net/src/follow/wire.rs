//! The socket to the master. While it waits for bytes, it tells the master what is committed.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use ringtide_engine::{Address, Config, Following};
use ringtide_resp::{Protocol, Writer};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};

use super::link::Link;
use crate::tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A master sends something every ten seconds, unless it is told otherwise.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
const ACK_INTERVAL: Duration = Duration::from_secs(1);
/// After a dump between marks, a master sends nothing until it is acknowledged. It overlooks an
/// acknowledgement that comes before it has seen the dump's end itself.
const FIRST_ACK_INTERVAL: Duration = Duration::from_millis(100);

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

pub struct Wire<'a> {
    stream: Box<dyn Stream>,
    /// The socket under the stream.
    socket: TcpStream,
    link: &'a Link,
    view: &'a Following,
    heard_at: Instant,
    /// `None` until the master's commands may start.
    ack: Option<Ack>,
}

struct Ack {
    offset: u64,
    due_at: Instant,
    interval: Duration,
}

impl<'a> Wire<'a> {
    pub fn open(
        master: &Address,
        config: &Config,
        link: &'a Link,
        view: &'a Following,
    ) -> io::Result<Self> {
        let socket = connect(master)?;
        socket.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match config.tls_replication {
            true => Box::new(encrypt(socket.try_clone()?, master, config)?),
            false => Box::new(socket.try_clone()?),
        };
        socket.set_nonblocking(true)?;
        Ok(Self {
            stream,
            socket,
            link,
            view,
            heard_at: Instant::now(),
            ack: None,
        })
    }

    pub fn send(&mut self, words: &[&str]) -> io::Result<()> {
        let mut bytes = Vec::new();
        Writer::new(&mut bytes, Protocol::Resp2).command(words);
        self.stream.write_all(&bytes)?;
        self.stream.flush()
    }

    pub fn start_acknowledging(&mut self) {
        self.ack = Some(Ack {
            offset: 0,
            due_at: Instant::now(),
            interval: FIRST_ACK_INTERVAL,
        });
    }

    /// Waits for the follower to get on, and reads nothing meanwhile.
    pub fn wait_for_follower(&mut self) -> io::Result<()> {
        self.heard_at = Instant::now();
        self.keep_up()?;
        self.wait(PollFlags::empty())
    }

    fn keep_up(&mut self) -> io::Result<()> {
        if self.link.inbox().end.is_some() {
            return Err(ErrorKind::ConnectionAborted.into());
        }
        self.view.status().silent_s = self.heard_at.elapsed().as_secs();
        let (now, offset) = (Instant::now(), self.link.committed());
        if let Some(ack) = &mut self.ack
            && (ack.offset != offset || ack.due_at <= now)
        {
            (ack.offset, ack.due_at) = (offset, now + ack.interval);
            self.send(&["REPLCONF", "ACK", &offset.to_string()])?;
        }
        Ok(())
    }

    fn wait(&self, events: PollFlags) -> io::Result<()> {
        let timeout = self.ack.as_ref().map_or(ACK_INTERVAL, |ack| ack.interval);
        let timeout = Timespec::try_from(timeout).expect("it is short");
        let mut watched = [
            PollFd::new(&self.link.bell, PollFlags::IN),
            PollFd::new(&self.socket, events),
        ];
        let len = if events.is_empty() { 1 } else { 2 };
        rustix::io::retry_on_intr(|| poll(&mut watched[..len], Some(&timeout)))?;
        if !watched[0].revents().is_empty() {
            rustix::io::read(&self.link.bell, &mut [0; 8])?;
        }
        Ok(())
    }
}

/// It gives at least one byte, or fails.
impl Read for Wire<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        loop {
            self.keep_up()?;
            match self.stream.read(bytes) {
                Ok(0) => return Err(io::Error::other("the master has closed the connection")),
                Ok(len) => {
                    self.heard_at = Instant::now();
                    (self.ack.iter_mut()).for_each(|ack| ack.interval = ACK_INTERVAL);
                    return Ok(len);
                }
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                Err(_) if self.heard_at.elapsed() > SILENCE_TIMEOUT => {
                    return Err(io::Error::other("the master has sent nothing for a minute"));
                }
                Err(_) => self.wait(PollFlags::IN)?,
            }
        }
    }
}

/// Tries each address that the name has, those of IPv4 first.
fn connect(master: &Address) -> io::Result<TcpStream> {
    let mut found = Vec::from_iter((&*master.host, master.port).to_socket_addrs()?);
    found.sort_by_key(|address| address.is_ipv6());
    let mut failure = ErrorKind::NotFound.into();
    for address in found {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(socket) => return Ok(socket),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn encrypt(
    mut socket: TcpStream,
    master: &Address,
    config: &Config,
) -> io::Result<impl Stream + use<>> {
    let settings = tls::for_master(config).map_err(|it| io::Error::other(format!("{it:#}")))?;
    let name = ServerName::try_from(master.host.clone()).map_err(io::Error::other)?;
    let mut session = ClientConnection::new(settings, name).map_err(io::Error::other)?;
    socket.set_read_timeout(Some(CONNECT_TIMEOUT))?;
    while session.is_handshaking() {
        let failed = |error| io::Error::other(format!("the TLS handshake has failed: {error}"));
        session.complete_io(&mut socket).map_err(failed)?;
    }
    Ok(StreamOwned::new(session, socket))
}
