//! A client's connection to the simulated server.

use std::collections::VecDeque;
use std::io::ErrorKind;

use ringtide_tests::{Command, Reply};

use crate::world::Sim;

/// The conversation is over: the server died, the client gave up, or the disk is full. Whatever it
/// had sent and has no reply to may or may not take effect.
pub struct Cut;

pub type Outcome<T = ()> = Result<T, Cut>;

/// Dropping it closes the socket.
pub struct Connection {
    sim: Sim,
    socket: usize,
    received: Vec<u8>,
    parsed_len: usize,
    /// The starts of the commands that have no reply yet.
    unanswered: VecDeque<String>,
    is_slow: bool,
    /// Whether it may walk away in the middle of any wait.
    pub is_fickle: bool,
}

impl Connection {
    pub fn open(sim: &Sim) -> Outcome<Self> {
        Self::open_on(sim, None)
    }

    pub fn open_on(sim: &Sim, core: Option<usize>) -> Outcome<Self> {
        if sim.is_down() {
            return Err(Cut);
        }
        let socket = sim.world().connect(core);
        Ok(Self {
            sim: sim.clone(),
            socket,
            received: Vec::new(),
            parsed_len: 0,
            unanswered: VecDeque::new(),
            is_slow: sim.one_in(8),
            is_fickle: false,
        })
    }

    /// Words are divided by spaces, and may be put in double quotes.
    pub fn send(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        if line.len() < 200 && self.sim.one_in(20) {
            self.write(line, format!("{line}\r\n").as_bytes());
        } else if line.contains('"') {
            self.write(line, &Command::from(line).encode());
        } else {
            self.send_words(&line.split(' ').collect::<Vec<_>>());
        }
    }

    /// For words that are empty or hold spaces.
    pub fn send_words(&mut self, words: &[&str]) {
        let command = Command(words.iter().copied().map(Vec::from).collect());
        self.write(&words.join(" "), &command.encode());
    }

    fn write(&mut self, line: &str, bytes: &[u8]) {
        self.unanswered
            .push_back(line[..line.len().min(80)].to_owned());
        let mut world = self.sim.world();
        world.trace(format_args!("socket {} > {line:.200}", self.socket));
        world.write(self.socket, bytes);
    }

    pub fn send_transaction(&mut self, commands: &[String]) {
        self.send("MULTI");
        commands.iter().for_each(|command| self.send(command));
        self.send("EXEC");
    }

    /// Sends no more, and goes on reading.
    pub fn finish(&mut self) {
        self.sim.world().finish(self.socket);
    }

    /// Whether anything has arrived that has not been read.
    pub fn has_news(&mut self) -> bool {
        !self.receive() || self.parsed_len < self.received.len()
    }

    /// Returns whether more can come.
    fn receive(&mut self) -> bool {
        self.sim
            .world()
            .read(self.socket, &mut self.received, self.sim.current())
    }

    fn parse(&mut self) -> Option<Reply> {
        let mut rest = &self.received[self.parsed_len..];
        if rest.is_empty() {
            return None;
        }
        let reply = match Reply::read(&mut rest) {
            Ok(reply) => reply,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return None,
            Err(error) => panic!("socket {}: {error}", self.socket),
        };
        self.parsed_len = self.received.len() - rest.len();
        Some(reply)
    }

    /// `None` once the server has closed the connection.
    pub async fn next(&mut self) -> Option<Reply> {
        let (sim, socket) = (self.sim.clone(), self.socket);
        if let Some(reply) = self.parse() {
            return Some(self.note(reply));
        }
        if self.is_slow {
            sim.pause(100_000).await;
        }
        sim.describe(format!(
            "reads socket {socket} after {:?}",
            self.unanswered.front()
        ));
        let reply = sim.until(|| {
            let is_open = self.receive();
            self.parse().map(Some).or((!is_open).then_some(None))
        });
        reply.await.map(|reply| self.note(reply))
    }

    fn note(&mut self, reply: Reply) -> Reply {
        self.unanswered.pop_front();
        self.sim.world().trace(format_args!(
            "socket {} < {:.200}",
            self.socket,
            Shown(&reply)
        ));
        reply
    }

    pub async fn read(&mut self) -> Outcome<Reply> {
        if self.is_fickle && self.sim.one_in(25) {
            self.sim.pause(50_000).await;
            return Err(Cut);
        }
        let Some(reply) = self.next().await else {
            assert!(
                self.sim.is_down(),
                "the server closed socket {}",
                self.socket
            );
            return Err(Cut);
        };
        if self.sim.is_demoted() && is_refusal(&reply, "READONLY") {
            return Err(Cut);
        }
        let is_passive = is_refusal(&reply, "READONLY") || is_refusal(&reply, "LOADING");
        if is_passive && self.sim.world().is_following {
            return Err(Cut);
        }
        if is_refusal(&reply, "OOM") {
            let may_exceed_memory = self.sim.world().faults.may_exceed_memory;
            assert!(may_exceed_memory, "enough memory gave {reply}");
            return Err(Cut);
        }
        if is_refusal(&reply, "MISCONF") {
            assert!(
                self.sim.world().faults.has_struck,
                "a sound disk gave {reply}"
            );
            return Err(Cut);
        }
        Ok(reply)
    }

    pub async fn call(&mut self, line: impl AsRef<str>) -> Outcome<Reply> {
        self.send(line);
        self.read().await
    }

    /// `wanted` is in the notation of [`Reply`].
    pub async fn expect(&mut self, wanted: impl AsRef<str>) -> Outcome {
        let (command, wanted) = (self.unanswered.front().cloned(), wanted.as_ref());
        let reply = self.read().await?.to_string();
        assert!(
            reply == wanted,
            "socket {}: {command:?} gave {reply:.300}, not {wanted:.300}",
            self.socket
        );
        Ok(())
    }

    /// Asks for a dump as `redis-cli --rdb` does, and reads it without its end mark.
    pub async fn download(mut self) -> Outcome<Vec<u8>> {
        self.send("REPLCONF capa eof rdb-only 1");
        self.expect("+OK").await?;
        self.send("SYNC");
        let sim = self.sim.clone();
        if sim.one_in(4) {
            sim.pause(50_000).await;
            return Err(Cut);
        }
        sim.describe(format!("reads a dump from socket {}", self.socket));
        let is_refused = |it: &Self| it.received.get(it.parsed_len) == Some(&b'-');
        (sim.until(|| (!self.receive() || is_refused(&self)).then_some(()))).await;
        let reply = self.received[self.parsed_len..].strip_prefix(b"$EOF:");
        let parts = reply.and_then(|it| it.split_at_checked(42));
        match parts.and_then(|(mark, dump)| dump.strip_suffix(&mark[..40])) {
            Some(dump) => Ok(dump.to_vec()),
            None => {
                let is_excused =
                    is_refused(&self) || sim.is_down() || sim.world().faults.has_struck;
                assert!(is_excused, "socket {} got half a dump", self.socket);
                Err(Cut)
            }
        }
    }

    /// The reply to the `EXEC` of a transaction of `len` commands.
    pub async fn read_transaction(&mut self, len: usize) -> Outcome<Reply> {
        self.expect("+OK").await?;
        for _ in 0..len {
            self.expect("+QUEUED").await?;
        }
        self.read().await
    }

    pub async fn transact(&mut self, commands: &[String]) -> Outcome<Reply> {
        self.send_transaction(commands);
        self.read_transaction(commands.len()).await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.sim.world().abandon(self.socket);
    }
}

fn is_refusal(reply: &Reply, code: &str) -> bool {
    match reply {
        Reply::Line(line) => reply.is_error() && line.contains(code),
        Reply::Array(items) => items.iter().any(|item| is_refusal(item, code)),
        _ => false,
    }
}

/// Gives a reply's notation a precision.
struct Shown<'a>(&'a Reply);

impl std::fmt::Display for Shown<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.pad(&self.0.to_string())
    }
}
