//! The time, sockets and threads that consensus runs on.

use std::cell::OnceCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::ToSocketAddrs;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_rustls::{TlsAcceptor, TlsConnector};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use glommio::net::{TcpListener, TcpStream};
use glommio::timer::Timer;
use ringtide_engine::Address;
use ringtide_group::{Arrival, Disk, Folder, Platform, Socket};
use rustix::rand::{GetRandomFlags, getrandom};
use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;

use crate::tls::Credentials;

/// Keeps a far deadline from overflowing.
const LONGEST_SLEEP: Duration = Duration::from_secs(365 * 24 * 3600);

pub struct Glommio {
    started: Instant,
    listeners: Rc<[TcpListener]>,
    tls: Option<Arc<Credentials>>,
    disk: Arc<Folder>,
}

impl Glommio {
    /// To be called in an executor.
    pub fn new(dir: PathBuf, sockets: Vec<socket2::Socket>, tls: Option<Arc<Credentials>>) -> Self {
        let adopt = |socket: socket2::Socket| {
            // SAFETY: the socket listens, and nothing else owns its descriptor.
            unsafe { TcpListener::from_raw_fd(socket.into_raw_fd()) }
        };
        Self {
            started: Instant::now(),
            listeners: sockets.into_iter().map(adopt).collect(),
            tls,
            disk: Arc::new(Folder::new(dir)),
        }
    }
}

impl Platform for Glommio {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        let left = deadline.saturating_sub(self.now());
        Timer::new(left.min(LONGEST_SLEEP)).map(drop).boxed_local()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        // The kernel fills this much in one call.
        for chunk in bytes.chunks_mut(256) {
            getrandom(chunk, GetRandomFlags::empty()).expect("it gave the server its seed");
        }
    }

    fn connect(&self, address: &str) -> LocalBoxFuture<'static, io::Result<Box<dyn Socket>>> {
        let (address, tls) = (address.parse::<Address>(), self.tls.clone());
        Box::pin(async move {
            let address = address.map_err(io::Error::other)?;
            let stream = connect(address.clone()).await?;
            stream.set_nodelay(true)?;
            let Some(peers) = tls.and_then(|tls| tls.for_peers()) else {
                return Ok(Box::new(stream) as Box<dyn Socket>);
            };
            let name = ServerName::try_from(address.host).map_err(io::Error::other)?;
            let handshake = TlsConnector::from(peers.connecting).connect(name, stream);
            Ok(Box::new(handshake.await?))
        })
    }

    fn accept(&self) -> LocalBoxFuture<'static, io::Result<Arrival>> {
        let (listeners, tls) = (self.listeners.clone(), self.tls.clone());
        Box::pin(async move {
            let stream = poll_fn(|context| {
                let mut polled = listeners.iter().map(|it| it.poll_accept(context));
                polled.find(Poll::is_ready).unwrap_or(Poll::Pending)
            });
            let stream = stream.await?;
            let origin = stream.peer_addr()?.to_string();
            let certificate = Rc::new(OnceCell::new());
            let shown = certificate.clone();
            let is_certified_as = (tls.is_some()).then(|| {
                Box::new(move |host: &str| shown.get().is_some_and(|it| is_for(it, host))) as _
            });
            let socket = Box::pin(async move {
                stream.set_nodelay(true)?;
                let Some(peers) = tls.and_then(|tls| tls.for_peers()) else {
                    return Ok(Box::new(stream) as Box<dyn Socket>);
                };
                let stream = TlsAcceptor::from(peers.accepting).accept(stream).await?;
                if let Some([first, ..]) = stream.get_ref().1.peer_certificates() {
                    certificate.get_or_init(|| first.clone());
                }
                Ok(Box::new(stream))
            });
            Ok(Arrival {
                origin,
                socket,
                is_certified_as,
            })
        })
    }

    fn disk(&self) -> Arc<dyn Disk> {
        self.disk.clone()
    }

    fn start_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        blocking::unblock(job).detach();
    }
}

fn is_for(certificate: &CertificateDer, host: &str) -> bool {
    let parsed = ParsedCertificate::try_from(certificate).ok();
    (parsed.zip(ServerName::try_from(host).ok()))
        .is_some_and(|(it, name)| verify_server_name(&it, &name).is_ok())
}

/// Tries each address that the name has, those of IPv4 first.
async fn connect(Address { host, port }: Address) -> io::Result<TcpStream> {
    let found = blocking::unblock(move || (host, port).to_socket_addrs()).await?;
    let mut found = Vec::from_iter(found);
    found.sort_by_key(|address| address.is_ipv6());
    let mut failure = ErrorKind::NotFound.into();
    for address in found {
        match TcpStream::connect(address).await {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error.into(),
        }
    }
    Err(failure)
}
