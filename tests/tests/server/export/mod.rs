//! Getting data out: dumps for Redis, and backups. `tests/clients/test_export.py` has a real Redis
//! and Valkey load the dumps.

mod backup;
mod formats;
mod running;

use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use ringtide_tests::{Client, Launch, Server, binary};

use crate::import::stopped_with;

/// A dump that has been cut, and of which nothing has been read yet.
pub struct Download {
    socket: BufReader<TcpStream>,
    mark: Vec<u8>,
}

impl Download {
    /// Asks as `redis-cli --rdb` does. The error is the server's refusal.
    pub fn begin(mut client: Client) -> Result<Self, String> {
        client.check("REPLCONF capa eof", "+OK");
        client.check("REPLCONF rdb-only 1", "+OK");
        client.send("SYNC");
        let (mut socket, mut line) = (
            BufReader::new(client.socket().try_clone().unwrap()),
            String::new(),
        );
        socket.read_line(&mut line).unwrap();
        let mark = line.trim_end().strip_prefix("$EOF:").ok_or(&line)?.into();
        Ok(Self { socket, mark })
    }

    /// `None` if the connection closes before the mark.
    pub fn finish(mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.socket.read_to_end(&mut bytes).unwrap();
        bytes.strip_suffix(&self.mark[..]).map(Vec::from)
    }
}

pub fn download(server: &Server) -> Option<Vec<u8>> {
    Download::begin(server.client()).unwrap().finish()
}

pub fn started_on(dump: &[u8]) -> Server {
    let mut server = stopped_with(&[("dump.rdb", dump)]);
    server.restart_as(Launch::ringtide(2));
    server
}

/// What a subcommand prints, or its complaint.
fn run(words: &[&str], target: &Path) -> Result<String, String> {
    let mut command = Command::new(binary());
    let output = command
        .args(words)
        .arg("--to")
        .arg(target)
        .output()
        .unwrap();
    let [printed, complaint] =
        [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    output.status.success().then_some(printed).ok_or(complaint)
}

/// The dump of the data in `dir`, and what was printed.
pub fn export(dir: &Path, flags: &[&str]) -> Result<(Vec<u8>, String), String> {
    let home = tempfile::tempdir().unwrap();
    let target = home.path().join("dump.rdb");
    let outcome = run(
        &[&["export", dir.to_str().unwrap()], flags].concat(),
        &target,
    );
    let file_count = home.path().read_dir().unwrap().count();
    assert_eq!(file_count, usize::from(outcome.is_ok()));
    outcome.map(|printed| (std::fs::read(target).unwrap(), printed))
}

pub fn back_up(server: &Server, home: &Path, flags: &[&str]) -> Result<String, String> {
    let address = format!("127.0.0.1:{}", server.port());
    run(&[&["backup", &address], flags].concat(), home)
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, String>, cause: &str) {
    let complaint = outcome.err().expect("it was not refused");
    assert!(complaint.contains(cause), "{complaint}");
}
