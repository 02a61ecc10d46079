//! One connection to the master: the handshake, the dump if one is needed, and then the commands.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;

use ringtide_engine::{Address, Config, Following, LinkState, StreamPlace};
use tracing::info;

use super::Failure;
use super::link::{Link, Start};
use super::load::Pace;
use super::spool::scratch_file;
use super::wire::Wire;

const BUFFER_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: u64 = 1024;
/// The length of a replication ID, and of the mark around a dump of unknown size.
const ID_BYTES: usize = 40;
/// Valkey sends a replica only what this release of it can read.
const VALKEY_VERSION: &str = "9.1.0";
const OTHER_HISTORY: &str = "the master has another history than the keys here, as after its restart, so it may have lost some of them";

pub struct Receiver {
    pub master: Address,
    pub config: Arc<Config>,
    /// Where to ask the master to go on. `None` asks for a dump.
    pub place: Option<StreamPlace>,
    /// Whether a dump of another history than that of the place may replace the keys.
    pub takes_any_dump: bool,
    pub link: Arc<Link>,
    pub view: Arc<Following>,
}

type Input<'a> = BufReader<Wire<'a>>;

impl Receiver {
    pub fn run(self) {
        let Err(why) = self.receive();
        self.link.end(why);
    }

    fn receive(&self) -> Result<std::convert::Infallible, Failure> {
        let wire = Wire::open(&self.master, &self.config, &self.link, &self.view)?;
        let input = &mut BufReader::with_capacity(BUFFER_BYTES, wire);
        self.introduce(input)?;
        let (start, mut offset) = self.synchronize(input)?;
        self.link.inbox().start = Some(start);
        input.get_mut().start_acknowledging();
        loop {
            self.view.status().received_offset = offset;
            self.link.wake_follower();
            let bytes = input.fill_buf()?;
            let mut inbox = self.link.inbox();
            if let Some(why) = &inbox.end {
                return Err(why.clone());
            }
            let len = inbox.commands.push(bytes).map_err(unwritable)?;
            drop(inbox);
            input.consume(len);
            offset += len as u64;
            if len == 0 {
                input.get_mut().wait_for_follower()?;
            }
        }
    }

    fn introduce(&self, input: &mut Input) -> Result<(), Failure> {
        let config = &self.config;
        match (&*config.masteruser, config.masterauth()) {
            (_, "") => {}
            ("", password) => drop(ask(input, &["AUTH", password])?),
            (user, password) => drop(ask(input, &["AUTH", user, password])?),
        }
        let port = match (config.tls_replication, config.tls_port) {
            (true, port @ 1..) => port,
            _ => config.port,
        };
        // A master that lacks one of these, or forbids it, may still send its data.
        let options: [&[&str]; 3] = [
            &["REPLCONF", "listening-port", &port.to_string()],
            &["REPLCONF", "capa", "eof", "capa", "psync2"],
            &["REPLCONF", "version", VALKEY_VERSION],
        ];
        for words in options {
            input.get_mut().send(words)?;
            read_line(input)?;
        }
        Ok(())
    }

    /// Returns where the commands go on from, and at which offset.
    fn synchronize(&self, input: &mut Input) -> Result<(Start, u64), Failure> {
        let reply = match &self.place {
            Some(place) => {
                let next = (place.offset + 1).to_string();
                ask(input, &["PSYNC", &place.replication_id, &next])?
            }
            None => ask(input, &["PSYNC", "?", "-1"])?,
        };
        let is_id =
            |id: &str| id.len() == ID_BYTES && id.bytes().all(|it| it.is_ascii_alphanumeric());
        match (&Vec::from_iter(reply.split(' '))[..], &self.place) {
            (["+CONTINUE"], Some(place)) => {
                Ok((Start::Bookmark(place.replication_id.clone()), place.offset))
            }
            (["+CONTINUE", id], Some(place)) if is_id(id) => {
                Ok((Start::Bookmark((*id).to_owned()), place.offset))
            }
            (["+FULLRESYNC", id, offset], old) if is_id(id) => {
                let offset: i64 = offset.parse().map_err(|_| unexpected(&reply))?;
                let offset = u64::try_from(offset).map_err(|_| unexpected(&reply))?;
                let is_same = |old: &StreamPlace| old.replication_id == *id && old.offset <= offset;
                if !self.takes_any_dump && !old.as_ref().is_some_and(is_same) {
                    return Err(Failure::Lasting(OTHER_HISTORY.into()));
                }
                let place = StreamPlace {
                    replication_id: (*id).to_owned(),
                    offset,
                    db: 0,
                };
                Ok((Start::Dump(self.receive_dump(input)?, place), offset))
            }
            _ => Err(unexpected(&reply)),
        }
    }

    fn receive_dump(&self, input: &mut Input) -> Result<File, Failure> {
        info!("receiving the dump of {}", self.master);
        let mut file = scratch_file(&self.config.dir)?;
        {
            let mut status = self.view.status();
            (status.state, status.trouble) = (LinkState::Receiving, None);
            (status.dump_received_bytes, status.dump_loaded_bytes) = (0, 0);
            status.dump_size_bytes = None;
        }
        let header = read_line(input)?;
        let (mark, size) = match (header.strip_prefix("$EOF:"), header.strip_prefix('$')) {
            (Some(mark), _) if mark.len() == ID_BYTES => (mark.as_bytes(), None),
            (None, Some(size)) => (
                &[][..],
                Some(size.parse().map_err(|_| unexpected(&header))?),
            ),
            _ => return Err(unexpected(&header)),
        };
        self.view.status().dump_size_bytes = size;
        // Nothing follows the second mark until it is acknowledged, so it ends a read.
        let (mut received, mut tail, mut pace) = (0, Vec::new(), Pace::new());
        while size.map_or(tail != mark, |size| received < size) {
            let bytes = input.fill_buf()?;
            let missing = size.map_or(u64::MAX, |size| size - received);
            let len = missing.min(bytes.len() as u64) as usize;
            file.write_all(&bytes[..len]).map_err(unwritable)?;
            tail.extend_from_slice(&bytes[len.saturating_sub(ID_BYTES)..len]);
            tail.drain(..tail.len().saturating_sub(ID_BYTES));
            input.consume(len);
            received += len as u64;
            self.view.status().dump_received_bytes = received;
            if pace.is_due() {
                info!("receiving the dump: {received} bytes so far");
            }
        }
        let size = received - mark.len() as u64;
        file.set_len(size)?;
        let mut status = self.view.status();
        (status.dump_size_bytes, status.dump_received_bytes) = (Some(size), size);
        Ok(file)
    }
}

/// Sends a command, and returns its reply unless that is an error.
fn ask(input: &mut Input, words: &[&str]) -> Result<String, Failure> {
    input.get_mut().send(words)?;
    let reply = read_line(input)?;
    let advice = match reply.split(' ').next() {
        Some("-NOAUTH" | "-WRONGPASS" | "-NOPERM") => " (see masterauth and masteruser)",
        _ => "",
    };
    match reply.strip_prefix('-') {
        // A master that does not know a command repeats its arguments.
        Some(error) if words[0] == "AUTH" && error.contains("unknown command") => {
            Err(Failure::Passing("the master does not know AUTH".into()))
        }
        Some(error) => Err(Failure::Passing(format!(
            "the master refuses {}: {error}{advice}",
            words[0]
        ))),
        None => Ok(reply),
    }
}

/// The next line that is not empty, in printable characters. A master that is preparing its dump
/// sends empty ones.
fn read_line(input: &mut Input) -> io::Result<String> {
    loop {
        let mut line = Vec::new();
        input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        let printable = |&byte: &u8| {
            if let b' '..=b'~' = byte {
                char::from(byte)
            } else {
                '?'
            }
        };
        if let text @ [_, ..] = line.trim_ascii_end() {
            return Ok(text.iter().map(printable).collect());
        }
    }
}

fn unexpected(line: &str) -> Failure {
    Failure::Passing(format!("the master does not answer as Redis does: {line}"))
}

fn unwritable(error: io::Error) -> Failure {
    Failure::Passing(format!(
        "cannot keep what the master sends in a file: {error}"
    ))
}
