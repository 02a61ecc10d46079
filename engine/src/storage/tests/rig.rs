//! Several cores in one thread, on a folder in memory, with one client on each core.

use std::io;
use std::path::Path;
use std::sync::Arc;

use ringtide_resp::Writer;

use super::memory::Memory;
use crate::config::SyncPolicy;
use crate::disk::{DiskError, DiskOp, DiskRequest, Folder};
use crate::following::{Conduit, Job};
use crate::routing::Router;
use crate::storage::StorageError;
use crate::{
    Action, ClientId, Config, Core, Host, Idle, Peer, ProcessUsage, Server, Setting, Time,
};

#[derive(Default)]
pub struct Nowhere {
    pub free_disk_bytes: Option<u64>,
}

impl Host for Nowhere {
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
        0
    }

    fn free_disk_bytes(&self) -> Option<u64> {
        self.free_disk_bytes
    }

    fn fill_random(&self, _: &mut [u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn read_file(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn replace_file(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn usage(&self) -> ProcessUsage {
        ProcessUsage::default()
    }

    fn operating_system(&self) -> String {
        String::new()
    }
}

struct Station {
    core: Core,
    client: ClientId,
    input: Vec<u8>,
    output: Vec<u8>,
    sent: Option<Vec<u8>>,
    requests: Vec<DiskRequest>,
    has_exited: bool,
}

pub struct Rig {
    pub disk: Memory,
    /// Which operations the disk leaves waiting.
    pub stalls: fn(&DiskOp) -> bool,
    pub failure: Option<DiskError>,
    server: Server,
    stations: Vec<Station>,
    now: Time,
}

fn peer() -> Peer {
    Peer {
        is_unix: false,
        address: String::new(),
        local_address: String::new(),
        descriptor: 0,
    }
}

/// A key that lives on `shard`.
pub fn key_on(shard: usize, threads: usize) -> String {
    let mut keys = (0..).map(|number| format!("key{number}"));
    let router = Router::new(threads);
    let is_there = |key: &String| router.shard_of(key.as_bytes()).index() == shard;
    keys.find(is_there).unwrap()
}

impl Rig {
    pub fn new(threads: usize, settings: &[(&str, &str)]) -> Self {
        Self::open(Memory::default(), threads, settings).unwrap()
    }

    pub fn open(
        disk: Memory,
        threads: usize,
        settings: &[(&str, &str)],
    ) -> Result<Self, StorageError> {
        let mut config = Config {
            threads,
            appendfsync: SyncPolicy::EverySecond,
            ..Config::default()
        };
        for (name, value) in settings {
            let setting = Setting::find(name.as_bytes()).unwrap();
            setting.parse(&mut config, value.as_bytes()).unwrap();
        }
        let now = Time {
            unix_us: 1_700_000_000_000_000,
            monotonic_ns: 1,
        };
        let capacity = disk.contents().capacity;
        // The host keeps to the figure of the start.
        let free_disk_bytes = capacity.map(|it| it.saturating_sub(disk.total_bytes()));
        let host = Arc::new(Nowhere { free_disk_bytes });
        let (server, cores) = Server::open(config, host, now, [7; 20], &disk)?;
        let station = |mut core: Core| Station {
            client: core.connect(peer()),
            core,
            input: Vec::new(),
            output: Vec::new(),
            sent: None,
            requests: Vec::new(),
            has_exited: false,
        };
        let stations = cores.into_iter().map(station).collect();
        Ok(Self {
            disk,
            stalls: |_| false,
            failure: None,
            server,
            stations,
            now,
        })
    }

    /// One turn of every core. Returns whether any has more to do.
    pub fn step(&mut self) -> bool {
        let mut is_busy = false;
        for station in self
            .stations
            .iter_mut()
            .filter(|station| !station.has_exited)
        {
            let core = &mut station.core;
            core.begin_turn(self.now);
            for request in station
                .requests
                .extract_if(.., |request| !(self.stalls)(&request.op))
            {
                let outcome = self.disk.perform(&request.op);
                core.handle_disk(request, outcome);
            }
            if let Some(bytes) = station.sent.take() {
                core.handle_sent(station.client, bytes);
            }
            if !station.input.is_empty() {
                core.handle_input(station.client, &std::mem::take(&mut station.input));
            }
            core.end_turn();
            while let Some(action) = core.poll_action() {
                is_busy = true;
                match action {
                    Action::Send { bytes, .. } => {
                        station.output.extend(&bytes);
                        station.sent = Some(bytes);
                    }
                    Action::Disk(request) => station.requests.push(request),
                    Action::Fail(error) => {
                        self.failure = Some(error);
                        return false;
                    }
                    // The client comes straight back, so that each core keeps its one.
                    Action::Move { client, .. } => {
                        if let Some(moving) = core.detach(client) {
                            station.client = core.attach(moving);
                        }
                    }
                    Action::Exit => station.has_exited = true,
                    _ => {}
                }
            }
            let now_ns = self.now.monotonic_ns;
            is_busy |= !matches!(core.prepare_to_sleep(), Idle::Until { monotonic_ns } if monotonic_ns > now_ns);
        }
        is_busy
    }

    /// Runs until every core sleeps.
    pub fn settle(&mut self) {
        assert!(
            (0..1_000_000).any(|_| !self.step()),
            "the cores never sleep"
        );
    }

    pub fn pass_ms(&mut self, ms: u64) {
        self.now.monotonic_ns += ms * 1_000_000;
        self.now.unix_us += ms * 1000;
        self.settle();
    }

    /// Inline commands, divided by `;`.
    pub fn send(&mut self, core: usize, commands: &str) {
        for command in commands.split(';') {
            self.stations[core]
                .input
                .extend(format!("{command}\r\n").bytes());
        }
    }

    /// The same as arrays of words, which is what clients send.
    pub fn send_arrays(&mut self, core: usize, commands: &str) {
        let mut writer = Writer::new(&mut self.stations[core].input, Default::default());
        for command in commands.split(';') {
            writer.command(&Vec::from_iter(command.split_whitespace()));
        }
    }

    /// What has come since the last call, with a space for each end of a line.
    pub fn received(&mut self, core: usize) -> String {
        let output = std::mem::take(&mut self.stations[core].output);
        String::from_utf8(output)
            .unwrap()
            .trim_end()
            .replace("\r\n", " ")
    }

    pub fn ask_on(&mut self, core: usize, commands: &str) -> String {
        self.send(core, commands);
        self.settle();
        self.received(core)
    }

    pub fn ask(&mut self, commands: &str) -> String {
        self.ask_on(0, commands)
    }

    /// The follower takes the place of the first core's client.
    pub fn connect_follower(&mut self) -> Arc<Conduit> {
        let (station, conduit) = (&mut self.stations[0], Arc::<Conduit>::default());
        station.client = station.core.connect_follower(peer(), conduit.clone());
        conduit
    }

    /// Returns whether the follower has heard that the job is committed.
    pub fn run_job(&mut self, conduit: &Conduit, job: Job) -> bool {
        conduit.offer(job);
        self.stations[0].input.push(b'+');
        self.settle();
        self.received(0) == "+"
    }

    pub fn request_stop(&self) {
        self.server.request_shutdown();
    }

    pub fn has_exited(&self) -> bool {
        self.stations.iter().all(|station| station.has_exited)
    }

    pub fn stop(mut self) -> Memory {
        self.request_stop();
        self.settle();
        if self.has_exited() {
            // It needs room, which a test may have taken.
            drop(self.server.record_stop(&self.disk));
        }
        self.disk
    }
}
