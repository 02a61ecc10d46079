//! A blocking connection to a server.

use std::io::{self, ErrorKind, Read, Write};
use std::net::ToSocketAddrs;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use ringtide_resp::{Protocol, ReplyParser, Value, Writer};
use rustls::{ClientConnection, StreamOwned};
use socket2::{SockAddr, Socket, Type};

use super::fields::printable;
use super::target::{Address, Target};

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_REPLY_BYTES: usize = 16 << 20;

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Connection(Box<dyn Stream>);

impl Connection {
    pub fn open(target: &Target) -> anyhow::Result<Self> {
        Self::log_in(target).with_context(|| format!("cannot connect to {target}"))
    }

    fn log_in(target: &Target) -> anyhow::Result<Self> {
        let socket = connect(&target.address)?;
        let mut connection = Self(match (&target.tls, &target.address) {
            (Some(settings), Address::Tcp { host, .. }) => {
                let session = ClientConnection::new(settings.clone(), host.clone().try_into()?)?;
                Box::new(StreamOwned::new(session, socket))
            }
            _ => Box::new(socket),
        });
        let mut hello: Vec<&[u8]> = vec![b"HELLO", b"3", b"SETNAME", b"ringtide-client"];
        if target.user.is_some() || target.password.is_some() {
            let user = target.user.as_deref().unwrap_or(b"default");
            hello.extend([b"AUTH", user, target.password.as_deref().unwrap_or(b"")]);
        }
        connection.call(&hello)?;
        Ok(connection)
    }

    pub fn call(&mut self, command: &[impl AsRef<[u8]>]) -> anyhow::Result<Value> {
        self.exchange(command, 1)
    }

    /// For a command whose time grows with the data. It waits for up to a day.
    pub fn call_patiently(&mut self, command: &[impl AsRef<[u8]>]) -> anyhow::Result<Value> {
        self.exchange(command, 24 * 3600 / TIMEOUT.as_secs())
    }

    fn exchange(
        &mut self,
        command: &[impl AsRef<[u8]>],
        mut timeouts: u64,
    ) -> anyhow::Result<Value> {
        let mut request = Vec::new();
        Writer::new(&mut request, Protocol::Resp2).command(command);
        self.0.write_all(&request).map_err(explain)?;
        let (mut parser, mut reply) = (ReplyParser::default(), Vec::new());
        let mut chunk = [0; 16 * 1024];
        while reply.len() < LONGEST_REPLY_BYTES {
            let len = match self.0.read(&mut chunk) {
                Err(error) if error.kind() == ErrorKind::WouldBlock && timeouts > 1 => {
                    timeouts -= 1;
                    continue;
                }
                outcome => outcome.map_err(explain)?,
            };
            ensure!(len > 0, "the server closed the connection");
            reply.extend_from_slice(&chunk[..len]);
            let parsed = parser.parse(&reply);
            match parsed.map_err(|_| anyhow!("the reply is not RESP; TLS needs rediss://"))? {
                Some((Value::Error(text), _)) => bail!(refusal(&text)),
                Some((value, _)) => return Ok(value),
                None => {}
            }
        }
        bail!("the reply is too long")
    }
}

fn connect(address: &Address) -> io::Result<Socket> {
    let candidates: Vec<SockAddr> = match address {
        Address::Unix(path) => vec![SockAddr::unix(path)?],
        Address::Tcp { host, port } => {
            let found = (host.as_str(), *port).to_socket_addrs()?;
            found.map(SockAddr::from).collect()
        }
    };
    let mut outcome = Err(ErrorKind::NotFound.into());
    for candidate in candidates {
        outcome = outcome.or_else(|_| {
            let socket = Socket::new(candidate.domain(), Type::STREAM, None)?;
            socket.connect_timeout(&candidate, TIMEOUT)?;
            socket.set_read_timeout(Some(TIMEOUT))?;
            socket.set_write_timeout(Some(TIMEOUT))?;
            Ok(socket)
        });
    }
    outcome
}

fn explain(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::WouldBlock => anyhow!("the server did not answer in {TIMEOUT:?}"),
        ErrorKind::UnexpectedEof => anyhow!("the server closed the connection"),
        _ => error.into(),
    }
}

fn refusal(error: &[u8]) -> String {
    if error.starts_with(b"NOAUTH") {
        "the server needs a password; give it in the URL or in REDISCLI_AUTH".to_owned()
    } else if error.starts_with(b"ERR unknown command") {
        format!(
            "this is not a ringtide server, or the command has been renamed: {}",
            printable(error)
        )
    } else {
        printable(error)
    }
}
