//! A connection, and the blocking calls that prepare and verify a run.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ringtide_resp::{ReplyParser, Value};
use rustls::{ClientConfig, ClientConnection};

use super::pool::command;
use super::tls;

const LONGEST_CALL: Duration = Duration::from_secs(60);
const LONGEST_REPLY_BYTES: usize = 16 << 20;

#[derive(Clone, clap::Args)]
pub struct Endpoint {
    /// The server's host name or address
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The server's port
    #[arg(long, default_value_t = 6379)]
    port: u16,
    /// The user to sign in as
    #[arg(long, requires = "password")]
    user: Option<String>,
    /// The password to sign in with
    #[arg(long, env = "RINGTIDE_BENCH_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    #[arg(skip)]
    pub tls: Option<Arc<ClientConfig>>,
}

impl Endpoint {
    pub fn loopback(port: u16) -> Self {
        Self {
            host: "127.0.0.1".to_owned(),
            port,
            user: None,
            password: None,
            tls: None,
        }
    }

    pub fn connect(&self) -> Result<Connection> {
        let stream = TcpStream::connect((self.host.as_str(), self.port)).with_context(|| {
            format!(
                "cannot connect to {}:{}",
                self.host.escape_debug(),
                self.port
            )
        })?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(LONGEST_CALL))?;
        let handshake = |config: &Arc<ClientConfig>| -> Result<_> {
            let mut tls = ClientConnection::new(config.clone(), Ipv4Addr::LOCALHOST.into())?;
            tls.set_buffer_limit(None);
            tls.complete_io(&mut &stream)?;
            Ok(Mutex::new(tls))
        };
        let tls = self.tls.as_ref().map(handshake).transpose()?;
        let connection = Connection { stream, tls };
        match (&self.user, &self.password) {
            (Some(user), Some(password)) => drop(connection.call(&["AUTH", user, password])?),
            (None, Some(password)) => drop(connection.call(&["AUTH", password])?),
            (_, None) => {}
        }
        Ok(connection)
    }
}

pub struct Connection {
    stream: TcpStream,
    tls: Option<Mutex<ClientConnection>>,
}

impl Connection {
    /// Sends one command and reads its reply. An error reply is an error.
    pub fn call(&self, words: &[&str]) -> Result<Value> {
        match self
            .exchange(words)
            .with_context(|| format!("no reply to {}", words[0]))?
        {
            Value::Error(text) => bail!("{} was refused: {}", words[0], text.escape_ascii()),
            value => Ok(value),
        }
    }

    pub fn integer(&self, words: &[&str]) -> Result<u64> {
        match self.call(words)? {
            Value::Integer(value @ 0..) => Ok(value as u64),
            other => bail!(
                "wrong reply to {}: expected a count, got {other:?}",
                words[0]
            ),
        }
    }

    pub fn text(&self, words: &[&str]) -> Result<String> {
        match self.call(words)? {
            Value::Bulk(text) => Ok(String::from_utf8_lossy(&text).into_owned()),
            other => bail!(
                "wrong reply to {}: expected a string, got {other:?}",
                words[0]
            ),
        }
    }

    /// The first count that follows `name` in a reply such as `XINFO`'s.
    pub fn field(&self, words: &[&str], name: &str) -> Result<u64> {
        find(&self.call(words)?, name).with_context(|| format!("{} has no count {name}", words[0]))
    }

    /// Appends what goes on the wire for the bytes that `write` makes.
    #[inline]
    pub(super) fn encode(&self, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        write(out);
        if let Some(tls) = self.tls.as_ref().filter(|_| out.len() > start) {
            let plain = out.split_off(start);
            tls::encrypt(&mut lock(tls), &plain, out);
        }
    }

    /// Hands `take` the server's bytes in a chunk from the wire.
    #[inline]
    pub(super) fn decode(
        &self,
        chunk: &[u8],
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        match &self.tls {
            Some(tls) => tls::decrypt(&mut lock(tls), chunk, take),
            None => take(chunk),
        }
    }

    /// Sends one command with a plain `write`, as an ordinary client does.
    pub fn send(&self, words: &[impl AsRef<[u8]>]) -> Result<()> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes, |out| command(out, words));
        Ok((&self.stream).write_all(&bytes)?)
    }

    /// Says that no more will come, and waits until the server has dealt with all that did.
    pub(super) fn drain(&self, deadline: Instant) {
        let _ = self.stream.shutdown(Shutdown::Write);
        let mut sink = [0; 16 * 1024];
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && self.stream.set_read_timeout(Some(left)).is_ok()
            && matches!(self.read(&mut sink), Ok(1..))
        {}
    }

    /// The kernel interrupts this thread once for each io_uring that it has closed.
    fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (&self.stream).read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }

    fn exchange(&self, words: &[&str]) -> Result<Value> {
        self.send(words)?;
        self.receive()
    }

    /// Sleeps in `read` until the one reply or message that is due has come.
    pub fn receive(&self) -> Result<Value> {
        let (mut bytes, mut parser, mut chunk) = (Vec::new(), ReplyParser::default(), [0; 4096]);
        loop {
            let length = self.read(&mut chunk)?;
            ensure!(length > 0, "the server closed the connection");
            ensure!(bytes.len() < LONGEST_REPLY_BYTES, "the reply is too long");
            self.decode(&chunk[..length], |plain| Ok(bytes.write_all(plain)?))?;
            if let Some((value, used)) = parser.parse(&bytes)? {
                ensure!(used == bytes.len(), "the server sent more than one reply");
                return Ok(value);
            }
        }
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

fn lock(tls: &Mutex<ClientConnection>) -> MutexGuard<'_, ClientConnection> {
    tls.lock().expect("a panic ends the program")
}

fn find(value: &Value, name: &str) -> Option<u64> {
    let Value::Array(items) = value else {
        return None;
    };
    let named = items.windows(2).find_map(|pair| match pair {
        [Value::Bulk(key), Value::Integer(count @ 0..)] if key == name.as_bytes() => {
            Some(*count as u64)
        }
        _ => None,
    });
    named.or_else(|| items.iter().find_map(|item| find(item, name)))
}
