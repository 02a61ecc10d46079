//! A whole server on one thread: real cores, with no sockets and a clock that moves when told.

use std::io;
use std::path::Path;
use std::sync::Arc;

use ringtide_engine::{
    Action, ClientId, Config, Core, FileName, Folder, Host, Idle, Peer, ProcessUsage, Server,
    StorageError, Time,
};
use ringtide_resp::{Protocol, ReplyParser, Value, Writer};

use crate::folder::Memory;

pub const START: Time = Time {
    unix_us: 1_700_000_000_000_000,
    monotonic_ns: 0,
};
/// What every server is told that it has allocated.
pub const USED_BYTES: u64 = 1 << 20;
/// A server that is still busy after this many turns of each core hangs.
const MOST_TURNS: usize = 20_000;

struct Machine(Option<Memory>);

impl Host for Machine {
    fn monotonic_ns(&self) -> u64 {
        0
    }

    fn unix_us(&self) -> u64 {
        0
    }

    fn has_hung_up(&self, _: i32) -> bool {
        false
    }

    fn allocated_bytes(&self) -> u64 {
        USED_BYTES
    }

    fn read_segment(&self, file: FileName, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let folder = self.0.as_ref().ok_or(io::ErrorKind::NotFound)?;
        folder.read(file, offset, bytes)
    }

    fn fill_random(&self, bytes: &mut [u8]) -> io::Result<()> {
        bytes.fill(7);
        Ok(())
    }

    fn read_file(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn replace_file(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn usage(&self) -> ProcessUsage {
        ProcessUsage::default()
    }

    fn operating_system(&self) -> String {
        "none".to_owned()
    }
}

/// A connection, open or closed.
#[derive(Clone, Copy)]
pub struct Link(usize);

struct Connection {
    core: usize,
    /// `None` once it is closed.
    id: Option<ClientId>,
    unsent: Vec<u8>,
    received: Vec<u8>,
    /// While it reads nothing: the send that waits, if any.
    stalled: Option<Vec<Action>>,
}

pub struct Rig<'a> {
    pub now: Time,
    cores: Vec<Core>,
    /// For each core, the actions that complete in its next turn.
    started: Vec<Vec<Action>>,
    connections: Vec<Connection>,
    folder: Option<&'a Memory>,
    exited: Vec<usize>,
}

impl<'a> Rig<'a> {
    /// With a folder, the server recovers from it and logs to it.
    pub fn start(
        mut config: Config,
        folder: Option<&'a Memory>,
        now: Time,
    ) -> Result<Self, StorageError> {
        config.appendonly = folder.is_some();
        let (host, seed) = (Arc::new(Machine(folder.cloned())), [1; 20]);
        let (_, cores) = match folder {
            Some(folder) => Server::open(config, host, now, seed, folder)?,
            None => Server::new(config, host, now, seed),
        };
        Ok(Self {
            now,
            started: cores.iter().map(|_| Vec::new()).collect(),
            cores,
            connections: Vec::new(),
            folder,
            exited: Vec::new(),
        })
    }

    pub fn reopen(threads: usize, folder: &'a Memory, now: Time) -> Result<Self, StorageError> {
        let mut config = Config::default();
        config.threads = threads;
        // A folder may hold keys in any database.
        config.databases = Config::MOST_DATABASES;
        Self::start(config, Some(folder), now)
    }

    /// Goes to each core in turn.
    pub fn connect(&mut self) -> Link {
        let number = self.connections.len();
        let core = number % self.cores.len();
        let id = self.cores[core].connect(Peer {
            address: format!("127.0.0.1:{}", 1000 + number),
            local_address: "127.0.0.1:6379".to_owned(),
            descriptor: number as i32,
            is_unix: false,
        });
        self.connections.push(Connection {
            core,
            id: Some(id),
            unsent: Vec::new(),
            received: Vec::new(),
            stalled: None,
        });
        Link(number)
    }

    pub fn is_open(&self, link: Link) -> bool {
        self.connections[link.0].id.is_some()
    }

    pub fn disconnect(&mut self, link: Link) {
        let Connection { core, id, .. } = self.connections[link.0];
        if let Some(id) = id {
            self.cores[core].handle_failure(id);
        }
        self.settle();
    }

    pub fn pass_time(&mut self, ms: u64) {
        self.now.unix_us += ms * 1000;
        self.now.monotonic_ns += ms * 1_000_000;
    }

    /// Lets the server finish what it has put off, while the wall clock stands still.
    pub fn outlast_pauses(&mut self) {
        for ms in [0, 1000].into_iter().chain([10; 16]) {
            self.now.monotonic_ns += ms * 1_000_000;
            self.settle();
        }
    }

    /// No send to it completes until `resume`.
    pub fn stall(&mut self, link: Link) {
        self.connections[link.0].stalled = Some(Vec::new());
    }

    pub fn resume(&mut self, link: Link) {
        let Connection { core, stalled, .. } = &mut self.connections[link.0];
        self.started[*core].extend(stalled.take().into_iter().flatten());
        self.settle();
    }

    /// The server sees it in the next `settle`, pipelined with whatever else is sent by then.
    pub fn send(&mut self, link: Link, args: &[impl AsRef<[u8]>]) {
        Writer::new(&mut self.connections[link.0].unsent, Protocol::Resp2).command(args);
    }

    /// What has come so far, which must be whole replies.
    pub fn receive(&mut self, link: Link) -> Vec<Value> {
        let received = std::mem::take(&mut self.connections[link.0].received);
        let (mut rest, mut replies) = (&received[..], Vec::new());
        while !rest.is_empty() {
            let Ok(Some((reply, len))) = ReplyParser::default().parse(rest) else {
                panic!("not a reply: {}", rest.escape_ascii());
            };
            replies.push(reply);
            rest = &rest[len..];
        }
        replies
    }

    pub fn ask(&mut self, link: Link, args: &[&[u8]]) -> Value {
        self.send(link, args);
        self.settle();
        match <[_; 1]>::try_from(self.receive(link)) {
            Ok([reply]) => reply,
            Err(replies) => panic!("{} got {replies:?}", args.join(&b' ').escape_ascii()),
        }
    }

    /// Takes turns until every core would sleep.
    pub fn settle(&mut self) {
        for _ in 0..MOST_TURNS {
            let mut is_busy = false;
            for core in 0..self.cores.len() {
                is_busy |= !self.exited.contains(&core) && self.take_turn(core);
            }
            if !is_busy {
                return;
            }
        }
        panic!("the server never comes to rest");
    }

    fn take_turn(&mut self, index: usize) -> bool {
        self.cores[index].begin_turn(self.now);
        let mut is_busy = false;
        for action in std::mem::take(&mut self.started[index]) {
            self.carry_out(index, action);
            is_busy = true;
        }
        if self.exited.contains(&index) {
            return true;
        }
        let core = &mut self.cores[index];
        for connection in &mut self.connections {
            if let Some(id) = connection.id
                && connection.core == index
                && !connection.unsent.is_empty()
            {
                core.handle_input(id, &std::mem::take(&mut connection.unsent));
                is_busy = true;
            }
        }
        is_busy |= core.end_turn();
        self.started[index].extend(std::iter::from_fn(|| core.poll_action()));
        is_busy
            || !self.started[index].is_empty()
            || match core.prepare_to_sleep() {
                Idle::Busy => true,
                Idle::Until { monotonic_ns } => monotonic_ns <= self.now.monotonic_ns,
            }
    }

    fn carry_out(&mut self, index: usize, action: Action) {
        let core = &mut self.cores[index];
        let mut own = self.connections.iter_mut().filter(|it| it.core == index);
        match action {
            Action::Send { client, bytes } => {
                let connection = own.find(|it| it.id == Some(client)).unwrap();
                if let Some(waiting) = &mut connection.stalled {
                    return waiting.push(Action::Send { client, bytes });
                }
                connection.received.extend_from_slice(&bytes);
                core.handle_sent(client, bytes);
            }
            Action::Close(client) => {
                let connection = own.find(|it| it.id == Some(client)).unwrap();
                // A close may cut a reply short.
                connection.received.clear();
                connection.id = None;
                core.handle_closed(client);
            }
            // Cores take their turns whole here, so the other one can take it at once.
            Action::Move { client, to } => {
                if let Some(connection) = own.find(|it| it.id == Some(client))
                    && let Some(moving) = core.detach(client)
                {
                    connection.core = to.index();
                    connection.id = Some(self.cores[to.index()].attach(moving));
                }
            }
            Action::Disk(request) => {
                let outcome = self.folder.unwrap().perform(&request.op);
                core.handle_disk(request, outcome);
            }
            Action::Read(mut request) => {
                let folder = self.folder.unwrap();
                let outcome = folder.read(request.file, request.offset, &mut request.bytes);
                core.handle_read(request, outcome);
            }
            Action::Fail(error) => panic!("{error}"),
            Action::Exit => self.exited.push(index),
            Action::PauseReading(_) | Action::ResumeReading(_) | Action::Wake(_) => {}
        }
    }
}
