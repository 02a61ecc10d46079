//! Opens the listening sockets, and prepares the connections that come from them.

mod tcp;
mod unix;

use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use ringtide_engine::{Conduit, Config, Peer};
use socket2::Socket;

pub use tcp::{open as open_tcp, tune as tune_tcp};
pub use unix::SocketFile;

use crate::tls::Credentials;

#[derive(Clone)]
pub enum Transport {
    Tcp,
    Tls(Arc<Credentials>),
    Unix(Arc<Path>),
    /// From the thread that follows a Redis.
    Follower(Arc<Conduit>),
}

/// A listener, or a connection that it has accepted.
pub struct Endpoint {
    pub socket: Socket,
    pub transport: Transport,
}

impl Endpoint {
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self {
            socket: self.socket.try_clone()?,
            transport: self.transport.clone(),
        })
    }

    /// Sets a new connection's options, and names its ends. Fails if the client has gone.
    pub fn prepare(&self, config: &Config) -> io::Result<Peer> {
        let (address, local_address) = if let Transport::Unix(path) = &self.transport {
            let address = format!("{}:0", path.display());
            (address.clone(), address)
        } else if let Transport::Follower(_) = self.transport {
            ("follower:0".to_owned(), "follower:0".to_owned())
        } else {
            tcp::tune(&self.socket, config.tcp_keepalive)?;
            let (peer, local) = (self.socket.peer_addr()?, self.socket.local_addr()?);
            (tcp::show(&peer), tcp::show(&local))
        };
        Ok(Peer {
            address,
            local_address,
            descriptor: self.socket.as_raw_fd(),
            is_unix: matches!(self.transport, Transport::Unix(_)),
        })
    }
}

/// The listeners, and the file of the Unix socket if there is one.
pub fn open(
    config: &Config,
    tls: Option<Arc<Credentials>>,
) -> anyhow::Result<(Vec<Endpoint>, Option<SocketFile>)> {
    let has_unix = !config.unixsocket.as_os_str().is_empty();
    ensure!(
        config.port != 0 || config.tls_port != 0 || has_unix,
        "nothing to listen on: --port 0 turns TCP off; choose a port, a --tls-port or a --unixsocket"
    );
    ensure!(
        config.port == 0 || config.port != config.tls_port,
        "--port and --tls-port are both {}; give --port 0 to serve only TLS",
        config.port
    );
    let mut listeners = Vec::new();
    let mut add = |sockets: Vec<Socket>, transport: Transport| {
        listeners.extend(sockets.into_iter().map(|socket| Endpoint {
            socket,
            transport: transport.clone(),
        }));
    };
    if config.port != 0 {
        add(tcp::open(config, "port", config.port)?, Transport::Tcp);
    }
    if let Some(credentials) = tls.filter(|_| config.tls_port != 0) {
        let transport = Transport::Tls(credentials);
        add(tcp::open(config, "tls-port", config.tls_port)?, transport);
    }
    let (socket, file) = has_unix.then(|| unix::open(config)).transpose()?.unzip();
    let transport = Transport::Unix(config.unixsocket.as_path().into());
    add(socket.into_iter().collect(), transport);
    ensure!(
        !listeners.is_empty(),
        "nothing to listen on: give --bind an address of this machine"
    );
    Ok((listeners, file))
}

/// The addresses of `listeners`, for the log.
pub fn describe(listeners: &[Endpoint]) -> io::Result<String> {
    let addresses = listeners.iter().map(|Endpoint { socket, transport }| {
        Ok(match transport {
            Transport::Tcp => tcp::show(&socket.local_addr()?),
            Transport::Tls(_) => format!("{} (TLS)", tcp::show(&socket.local_addr()?)),
            Transport::Unix(path) => format!("{path:?}"),
            Transport::Follower(_) => unreachable!("nothing listens for the follower"),
        })
    });
    Ok(addresses.collect::<io::Result<Vec<_>>>()?.join(", "))
}

fn backlog(config: &Config) -> i32 {
    i32::try_from(config.tcp_backlog).unwrap_or(i32::MAX)
}
