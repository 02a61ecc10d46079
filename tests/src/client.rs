//! A small blocking client. Methods without `try_` fail the test on any I/O error.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::{Command, PATIENCE, Reply, wait_until};

/// One connection. Every read and write gives up after [`PATIENCE`].
pub struct Client {
    stream: BufReader<TcpStream>,
}

impl Client {
    pub fn try_connect(port: u16) -> io::Result<Self> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Self {
            stream: BufReader::new(socket),
        })
    }

    pub fn socket(&self) -> &TcpStream {
        self.stream.get_ref()
    }

    pub fn try_send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.socket().write_all(bytes)
    }

    /// Sends the commands in one write.
    pub fn try_send_all<C: Into<Command>>(
        &mut self,
        commands: impl IntoIterator<Item = C>,
    ) -> io::Result<()> {
        let encoded = commands.into_iter().map(|command| command.into().encode());
        self.try_send_bytes(&encoded.collect::<Vec<_>>().concat())
    }

    pub fn try_read(&mut self) -> io::Result<Reply> {
        Reply::read(&mut self.stream).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => io::Error::new(ErrorKind::TimedOut, "no reply in time"),
            _ => error,
        })
    }

    pub fn try_call(&mut self, command: impl Into<Command>) -> io::Result<Reply> {
        self.try_send_all([command])?;
        self.try_read()
    }

    /// Whether a read would find something now: bytes, the end of the stream, or an error.
    pub fn is_readable(&mut self) -> bool {
        self.socket().set_nonblocking(true).expect("a live socket");
        let error = self.stream.fill_buf().err();
        self.socket().set_nonblocking(false).expect("a live socket");
        error.is_none_or(|error| error.kind() != ErrorKind::WouldBlock)
    }

    #[track_caller]
    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.try_send_bytes(bytes).expect("cannot send");
    }

    #[track_caller]
    pub fn send(&mut self, command: impl Into<Command>) {
        self.send_all([command]);
    }

    /// Sends the commands in one write.
    #[track_caller]
    pub fn send_all<C: Into<Command>>(&mut self, commands: impl IntoIterator<Item = C>) {
        self.try_send_all(commands).expect("cannot send");
    }

    #[track_caller]
    pub fn read(&mut self) -> Reply {
        self.try_read().expect("cannot read a reply")
    }

    #[track_caller]
    pub fn call(&mut self, command: impl Into<Command>) -> Reply {
        self.send(command);
        self.read()
    }

    /// Sends the commands in one write, and reads one reply for each.
    #[track_caller]
    pub fn pipeline<C: Into<Command>>(
        &mut self,
        commands: impl IntoIterator<Item = C>,
    ) -> Vec<Reply> {
        let commands: Vec<_> = commands.into_iter().collect();
        let count = commands.len();
        self.send_all(commands);
        let replies: io::Result<_> = (0..count).map(|_| self.try_read()).collect();
        replies.expect("cannot read a reply")
    }

    /// Runs the commands between `MULTI` and `EXEC`, and returns the reply to `EXEC`.
    #[track_caller]
    pub fn transaction<C: Into<Command>>(
        &mut self,
        commands: impl IntoIterator<Item = C>,
    ) -> Reply {
        let mut all = vec![Command::from("MULTI")];
        all.extend(commands.into_iter().map(C::into));
        all.push("EXEC".into());
        self.pipeline(all).pop().expect("a reply to EXEC")
    }

    /// The reply to `reading`, if the key exists.
    #[track_caller]
    pub fn read_key(&mut self, key: &str, reading: String) -> Option<Reply> {
        (self.call(format!("EXISTS {key}")).integer() == 1).then(|| self.call(reading))
    }

    /// Asserts that the next reply fits `pattern`, as [`Reply::matches`] has it.
    #[track_caller]
    pub fn expect(&mut self, pattern: &str) {
        match self.try_read() {
            Ok(reply) => assert!(reply.matches(pattern), "wanted {pattern}, got {reply}"),
            Err(error) => panic!("wanted {pattern}: {error}"),
        }
    }

    /// Sends the command and asserts that its reply fits `pattern`.
    #[track_caller]
    pub fn check(&mut self, command: impl Into<Command>, pattern: &str) {
        self.send(command);
        self.expect(pattern);
    }

    /// Asserts that the server closes the connection without another byte.
    #[track_caller]
    pub fn expect_close(&mut self) {
        let mut byte = [0];
        match self.stream.read(&mut byte) {
            Ok(0) => {}
            Err(error) if error.kind() == ErrorKind::ConnectionReset => {}
            Ok(_) => panic!("wanted a close, got {}", byte.escape_ascii()),
            Err(error) => panic!("wanted a close: {error}"),
        }
    }

    /// The value of a numeric field of `INFO`.
    pub fn try_info(&mut self, section: &str, field: &str) -> io::Result<u64> {
        let reply = self.try_call(format!("INFO {section}"))?.to_string();
        reply
            .lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.parse().ok())
            .ok_or_else(|| io::Error::other(format!("no {field} in {reply}")))
    }

    /// The value of a numeric field of `INFO`.
    #[track_caller]
    pub fn info(&mut self, section: &str, field: &str) -> u64 {
        self.try_info(section, field).expect("cannot read INFO")
    }

    /// The sorted keys of a whole `SCAN` with these options, and how many calls that took.
    pub fn scan(&mut self, options: &str) -> (Vec<Reply>, usize) {
        let (mut keys, mut cursor, mut calls) = (Vec::new(), "0".to_owned(), 0);
        while calls == 0 || cursor != "0" {
            let page = self.call(format!("SCAN {cursor} {options}"));
            keys.extend_from_slice(page[1].items());
            (cursor, calls) = (page[0].text().to_string(), calls + 1);
        }
        keys.sort();
        (keys, calls)
    }

    /// Waits until the server has exactly `count` blocked clients.
    #[track_caller]
    pub fn wait_for_blocked(&mut self, count: usize) {
        wait_until(&format!("{count} clients are blocked"), || {
            self.info("clients", "blocked_clients") == count as u64
        });
    }
}
