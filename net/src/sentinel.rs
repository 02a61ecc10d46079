//! `--sentinel-port`: its sockets, on a thread of their own.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use event_listener::Event;
use futures_rustls::TlsAcceptor;
use futures_util::future::{Either, select};
use futures_util::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use glommio::net::{TcpListener, TcpStream};
use glommio::timer::sleep;
use ringtide_engine::{Config, Host, Peer, Sentinel, SentinelClient, SentinelNeed, Server};
use socket2::{SockRef, Socket};
use tracing::{debug, info};

use crate::host::Machine;
use crate::tls::Credentials;
use crate::{cores, limits, listen};

const READ_BYTES: usize = 1024;
/// For a TLS handshake, and for a client to take what it is sent.
const PATIENCE: Duration = Duration::from_secs(10);
/// After a failure, such as a lack of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

struct Port {
    sentinel: RefCell<Sentinel>,
    /// Tells the connections that `sentinel` has taken up a change.
    changes: Event,
    machine: Arc<Machine>,
    tls: Option<Arc<Credentials>>,
    connection_count: Cell<u64>,
    last_id: Cell<u64>,
    first_reserved_descriptor: u64,
}

/// Starts to answer, if there is a port.
pub fn start(
    config: &Config,
    server: &Server,
    machine: &Arc<Machine>,
    tls: Option<Arc<Credentials>>,
) -> anyhow::Result<()> {
    let Some(view) = server.group().filter(|_| config.sentinel_port != 0) else {
        return Ok(());
    };
    let sockets = listen::open_tcp(config, "sentinel-port", config.sentinel_port)?;
    ensure!(
        !sockets.is_empty(),
        "--sentinel-port has nothing to listen on: give --bind an address of this machine"
    );
    let news = Arc::new(Event::new());
    let bell = news.clone();
    view.watch(move || _ = bell.notify(1));
    let sentinel = Sentinel::new(server.clone(), machine.monotonic_ns());
    let port = Port {
        sentinel: RefCell::new(sentinel.expect("the server is in a group")),
        changes: Event::new(),
        machine: machine.clone(),
        tls: tls.filter(|_| config.announces_tls()),
        connection_count: Cell::new(0),
        last_id: Cell::new(0),
        first_reserved_descriptor: limits::first_reserved_descriptor(config.threads),
    };
    cores::spawn_service("sentinel", move || Rc::new(port).serve(sockets, news))?;
    info!("answering as Sentinel on port {}", config.sentinel_port);
    Ok(())
}

impl Port {
    async fn serve(self: Rc<Self>, sockets: Vec<Socket>, news: Arc<Event>) {
        for socket in sockets {
            // SAFETY: the socket listens, and nothing else owns its descriptor.
            let listener = unsafe { TcpListener::from_raw_fd(socket.into_raw_fd()) };
            glommio::spawn_local(self.clone().accept(listener)).detach();
        }
        loop {
            let next = news.listen();
            (self.sentinel.borrow_mut()).follow_group(self.machine.monotonic_ns());
            self.changes.notify(usize::MAX);
            next.await;
        }
    }

    async fn accept(self: Rc<Self>, listener: TcpListener) {
        loop {
            let stream = match listener.accept().await {
                Ok(stream) => stream,
                Err(error) => {
                    debug!("cannot accept a Sentinel client: {error}");
                    sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let port = self.clone();
            let task = async move {
                port.connection_count.update(|count| count + 1);
                if let Err(error) = port.admit(stream).await {
                    debug!("lost a Sentinel client: {error}");
                }
                port.connection_count.update(|count| count - 1);
            };
            glommio::spawn_local(task).detach();
        }
    }

    async fn admit(&self, mut stream: TcpStream) -> io::Result<()> {
        let (config, descriptor) = (self.sentinel.borrow().config(), stream.as_raw_fd());
        if self.connection_count.get() > config.maxclients
            || descriptor as u64 >= self.first_reserved_descriptor
        {
            return match self.tls {
                Some(_) => Ok(()),
                None => send(&mut stream, b"-ERR max number of clients reached\r\n").await,
            };
        }
        // SAFETY: `stream` keeps the descriptor open.
        let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor) };
        listen::tune_tcp(&SockRef::from(&borrowed), config.tcp_keepalive)?;
        let peer = Peer {
            address: stream.peer_addr()?.to_string(),
            local_address: stream.local_addr()?.to_string(),
            descriptor,
            is_unix: false,
        };
        self.last_id.update(|id| id + 1);
        let client = SentinelClient::new(&self.sentinel.borrow(), self.last_id.get(), &peer);
        match &self.tls {
            Some(tls) => {
                let handshake = TlsAcceptor::from(tls.current()).accept(stream);
                self.converse(client, patiently(handshake).await?).await
            }
            None => self.converse(client, stream).await,
        }
    }

    async fn converse(
        &self,
        mut client: SentinelClient,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let (mut input, mut len) = ([0; READ_BYTES], 0);
        loop {
            let (change, mut output) = (self.changes.listen(), Vec::new());
            let now_ns = self.machine.monotonic_ns();
            let need = client.run(&self.sentinel.borrow(), &input[..len], now_ns, &mut output);
            if !output.is_empty() {
                send(&mut stream, &output).await?;
            }
            // A client that never stops asking must not keep the others waiting.
            glommio::yield_if_needed().await;
            len = match need {
                SentinelNeed::Close => return patiently(stream.close()).await,
                SentinelNeed::Time(until_ns) => {
                    select(pin!(sleep(Duration::from_nanos(until_ns - now_ns))), change).await;
                    0
                }
                SentinelNeed::Input => match select(stream.read(&mut input), change).await {
                    Either::Left((Ok(0), _)) => return Ok(()),
                    Either::Left((len, _)) => len?,
                    Either::Right(_) => 0,
                },
            };
        }
    }
}

async fn send(stream: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    patiently(stream.write_all(bytes)).await?;
    patiently(stream.flush()).await
}

async fn patiently<T>(step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    match select(pin!(step), pin!(sleep(PATIENCE))).await {
        Either::Left((outcome, _)) => outcome,
        Either::Right(_) => Err(ErrorKind::TimedOut.into()),
    }
}
