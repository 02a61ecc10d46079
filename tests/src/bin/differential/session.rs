//! The connections of one episode to one server.

use std::io::{self, ErrorKind};
use std::thread::sleep;
use std::time::{Duration, Instant};

use ringtide_tests::{Client, Command, Reply};

use crate::episode::{NAMES, SOLO, Step};

/// Longer than the one millisecond that a `solo` line lets something live.
pub const LAPSE: Duration = Duration::from_millis(3);

/// The name of the connection that watches over the others.
pub const OBSERVER: &str = "observer";

const RESET: [&str; 8] = [
    "FLUSHALL",
    "CONFIG SET notify-keyspace-events ''",
    "CONFIG SET stream-node-max-entries 100",
    "CONFIG SET hash-max-listpack-entries 512 zset-max-listpack-entries 128",
    "CONFIG SET set-max-listpack-entries 128 set-max-intset-entries 512",
    "CONFIG SET slowlog-max-len 128",
    "CONFIG SET slowlog-log-slower-than -1",
    "SLOWLOG RESET",
];

/// Stands for the end of a connection among its replies.
pub fn closed() -> Reply {
    Reply::Line("(closed)".into())
}

pub struct Session {
    pub observer: Client,
    /// `None` once the server has closed the connection.
    clients: Vec<Option<Client>>,
    pub ids: Vec<i64>,
    patience: Duration,
}

impl Session {
    /// Empties the server and connects. A reply may take `patience` before it counts as missing.
    pub fn open(port: u16, patience: Duration) -> io::Result<Self> {
        let mut session = Self {
            observer: connect(port)?,
            clients: Vec::new(),
            ids: Vec::new(),
            patience,
        };
        session.wait_for("connected_clients", 1, ringtide_tests::PATIENCE)?;
        session
            .observer
            .try_call(format!("CLIENT SETNAME {OBSERVER}"))?;
        for command in RESET {
            session.observer.try_call(command)?;
        }
        for _ in NAMES {
            let mut client = connect(port)?;
            match client.try_call("CLIENT ID")? {
                Reply::Integer(id) => session.ids.push(id),
                other => return Err(io::Error::other(format!("CLIENT ID gives {other}"))),
            }
            client.socket().set_read_timeout(Some(patience))?;
            session.clients.push(Some(client));
        }
        session.observer.try_call("CONFIG RESETSTAT")?;
        Ok(session)
    }

    pub fn is_open(&self, who: usize) -> bool {
        self.clients[who].is_some()
    }

    pub fn is_readable(&mut self, who: usize) -> bool {
        self.clients[who].as_mut().is_some_and(Client::is_readable)
    }

    /// Sends a step. The solo connection also reads its replies, which are returned.
    pub fn send(&mut self, step: &Step) -> io::Result<Vec<Reply>> {
        let commands: Vec<_> = step.commands.iter().map(|c| self.with_ids(c)).collect();
        let client = self.clients[step.who]
            .as_mut()
            .ok_or(ErrorKind::NotConnected)?;
        if step.who != SOLO {
            return client.try_send_all(commands).map(|()| Vec::new());
        }
        let call = |command: Command| match command.keyword(0).as_str() {
            "SCAN" => scan_to_the_end(client, command),
            "PEXPIRE" => client.try_call(command).inspect(|_| sleep(LAPSE)),
            _ => client.try_call(command),
        };
        commands.into_iter().map(call).collect()
    }

    pub fn read(&mut self, who: usize) -> io::Result<Reply> {
        let client = self.clients[who].as_mut().ok_or(ErrorKind::NotConnected)?;
        client.try_read().or_else(|error| match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
                self.clients[who] = None;
                Ok(closed())
            }
            _ => Err(error),
        })
    }

    pub fn wait_for_blocked(&mut self, count: usize) -> io::Result<()> {
        self.wait_for("blocked_clients", count as u64, self.patience)
    }

    fn wait_for(&mut self, field: &str, wanted: u64, patience: Duration) -> io::Result<()> {
        let deadline = Instant::now() + patience;
        loop {
            let late = Instant::now() > deadline;
            match self.observer.try_info("clients", field)? {
                got if got == wanted => return Ok(()),
                got if late => {
                    return Err(io::Error::other(format!("{field} {got}, not {wanted}")));
                }
                _ => sleep(Duration::from_micros(200)),
            }
        }
    }

    /// Replaces `@a` with the ID that this server gave connection `a`.
    fn with_ids(&self, command: &Command) -> Command {
        let mut command = command.clone();
        for (name, id) in NAMES.iter().zip(&self.ids) {
            let stand_in = format!("@{name}").into_bytes();
            for word in command.0.iter_mut().filter(|word| **word == stand_in) {
                *word = id.to_string().into();
            }
        }
        command
    }
}

/// A connection that closes with a reset, so thousands of episodes do not use up the ports.
fn connect(port: u16) -> io::Result<Client> {
    let client = Client::try_connect(port)?;
    socket2::SockRef::from(client.socket()).set_linger(Some(Duration::ZERO))?;
    Ok(client)
}

/// Cursors are each server's own, so only a whole scan compares.
fn scan_to_the_end(client: &mut Client, mut command: Command) -> io::Result<Reply> {
    let mut keys = std::collections::BTreeSet::new();
    for _ in 0..10_000 {
        let reply = client.try_call(command.clone())?;
        let Reply::Array(page) = &reply else {
            return Ok(reply);
        };
        let [Reply::Bulk(cursor), Reply::Array(found)] = &page[..] else {
            return Ok(reply);
        };
        keys.extend(found.iter().cloned());
        if cursor == b"0" {
            let keys = Reply::Array(keys.into_iter().collect());
            return Ok(Reply::Array(vec![page[0].clone(), keys]));
        }
        command.0[1] = cursor.clone();
    }
    Err(io::Error::other("the scan does not end"))
}
