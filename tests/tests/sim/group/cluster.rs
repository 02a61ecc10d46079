//! Several hosts on one clock. Each step is the one that is due first, on whichever of them.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::rc::{Rc, Weak};

use ringtide_engine::{Address, Config, GroupStatus, SyncPolicy};
use ringtide_group::Limits;

use super::clock::Clock;
use super::files::Files;
use super::network::Network;
use super::platform::{Machine, address_of};
use super::process::Process;
use crate::story::{FEW_THREADS, random_config};
use crate::world::{SECOND, Scheduler, Sim};

/// Nothing that a group does by itself takes this long.
const PATIENCE_NS: u64 = 60 * SECOND;
const STEP_LIMIT: u64 = 5_000_000;

#[derive(Default)]
struct Host {
    files: Files,
    process: RefCell<Option<Process>>,
    /// When its next step is due.
    due_ns: Cell<u64>,
    /// What it is given as `--peers`.
    peers: RefCell<Vec<usize>>,
}

pub struct Cluster {
    pub clock: Rc<Clock>,
    pub network: Rc<Network>,
    pub steps: Cell<u64>,
    /// Whether hosts that start keep their sealed blocks on disk alone.
    pub has_little_memory: Cell<bool>,
    hosts: Vec<Host>,
    /// Cores that are gone, and whose clients have yet to find out.
    remains: RefCell<Vec<Sim>>,
    pub limits: Cell<Limits>,
    secret: &'static [u8],
    this: Weak<Self>,
}

pub fn peer_address(host: usize) -> Address {
    address_of(host).parse().expect("it is an address")
}

impl Cluster {
    /// Machines with empty disks, on which nothing runs yet.
    pub fn new(seed: u64, host_count: usize) -> Rc<Self> {
        let clock = Rc::new(Clock::new(seed));
        let pick = |values: [u64; 3]| values[clock.random().usize(..3)];
        let limits = Limits {
            file_bytes: pick([1 << 10, 8 << 10, 1 << 20]),
            cache_bytes: pick([2 << 10, 32 << 10, 1 << 20]),
            batch_bytes: pick([1, 4 << 10, 1 << 20]),
            kept_bytes: pick([0, 4 << 10, 1 << 20]),
            chunk_bytes: pick([300, 4 << 10, 1 << 20]) as _,
        };
        let secret = [&b""[..], b"a secret of all hosts"][pick([0, 0, 1]) as usize];
        Rc::new_cyclic(|this| Self {
            network: Rc::new(Network::new(clock.clone())),
            clock,
            steps: Cell::new(0),
            has_little_memory: Cell::new(false),
            hosts: (0..host_count).map(|_| Host::default()).collect(),
            remains: RefCell::default(),
            limits: Cell::new(limits),
            secret,
            this: this.clone(),
        })
    }

    pub fn files(&self, host: usize) -> &Files {
        &self.hosts[host].files
    }

    pub fn process(&self, host: usize) -> Option<Ref<'_, Process>> {
        Ref::filter_map(self.hosts[host].process.borrow(), Option::as_ref).ok()
    }

    pub fn process_mut(&self, host: usize) -> Option<RefMut<'_, Process>> {
        RefMut::filter_map(self.hosts[host].process.borrow_mut(), Option::as_mut).ok()
    }

    pub fn status(&self, host: usize) -> Option<GroupStatus> {
        Some(self.process(host)?.view.status().clone())
    }

    /// For new clients of a host, if it takes any.
    pub fn sim(&self, host: usize) -> Option<Sim> {
        let process = self.process(host).filter(|it| it.is_serving())?;
        process.sim.run_under(self.this.clone());
        process.sim.world().catch_up(self.clock.now_ns());
        Some(process.sim.renewed())
    }

    /// The host that takes writes in the latest term.
    pub fn leader(&self) -> Option<usize> {
        let term_of = |host| self.process(host).filter(|it| it.is_serving())?.led_term();
        let terms = (0..self.hosts.len()).filter_map(|host| Some((term_of(host)?, host)));
        let (term, host) = terms.max()?;
        let is_ahead = |other| (self.process(other)).is_some_and(|it| it.view.status().term > term);
        (!is_ahead(host)).then_some(host)
    }

    /// Whether this host knows of exactly these members, and each has a vote.
    pub fn has_members(&self, host: usize, wanted: &[usize]) -> bool {
        let members = self.status(host).map_or(Vec::new(), |it| it.members);
        let found = members.into_iter().map(|it| (it.peer, it.is_voter));
        found.eq(wanted.iter().map(|&host| (peer_address(host), true)))
    }

    pub fn set_peers(&self, host: usize, peers: &[usize]) {
        self.hosts[host].peers.replace(peers.to_vec());
    }

    /// Each start has other settings, and its own number of threads.
    fn next_config(&self, host: usize) -> Config {
        let policy = Some(SyncPolicy::Always);
        let mut config = random_config(&mut self.clock.random(), FEW_THREADS, policy);
        if self.has_little_memory.get() {
            (config.maxmemory, config.stream_node_max_entries) = (256, 2);
        }
        let peers = self.hosts[host].peers.borrow();
        config.peers = peers.iter().copied().map(peer_address).collect();
        config.peer_address = Some(peer_address(host));
        let secret = ringtide_engine::Setting::find(b"peer-secret").expect("the setting exists");
        (secret.parse(&mut config, self.secret)).expect("the value is valid");
        config
    }

    /// Starts the host's process, unless that runs.
    pub fn start(&self, host: usize) {
        if self.process(host).is_some() {
            return;
        }
        let (config, files) = (self.next_config(host), self.files(host).clone());
        (self.clock).trace(format_args!("host {host} starts {} cores", config.threads));
        files.tree().steps_left = None;
        self.network.listen(host);
        let (clock, network) = (self.clock.clone(), self.network.clone());
        let machine = Machine::new(host, clock.clone(), network, files.clone());
        let process = Process::start((&config, self.limits.get()), machine, files, clock);
        self.hosts[host].process.replace(Some(process));
        self.attend(host);
    }

    pub fn kill(&self, host: usize) {
        if let Some(process) = self.hosts[host].process.take() {
            self.clock.trace(format_args!("host {host} is gone"));
            self.remains.borrow_mut().push(process.kill());
            self.network.stop_listening(host);
            self.attend_all();
        }
    }

    pub fn cut_power(&self, host: usize) {
        self.network.cut_power(host);
        self.kill(host);
        self.files(host).tree().cut_power(&mut self.clock.random());
    }

    fn sims(&self) -> impl Iterator<Item = Sim> {
        let running = (0..self.hosts.len()).filter_map(|host| self.process(host));
        (running.map(|it| it.sim.clone())).chain(self.remains.borrow().clone())
    }

    pub fn has_clients(&self) -> bool {
        self.sims().any(|sim| sim.has_clients())
    }

    /// Returns whether it came to hold within that time.
    pub fn run_at_most(&self, duration_ns: u64, mut holds: impl FnMut() -> bool) -> bool {
        let end_ns = self.clock.now_ns() + duration_ns;
        self.clock.at(end_ns, || {});
        self.attend_all();
        for _ in 0..STEP_LIMIT {
            if holds() {
                return true;
            }
            if self.clock.now_ns() >= end_ns {
                return false;
            }
            self.step();
        }
        panic!("starvation: {STEP_LIMIT} steps{}", self.roll_call());
    }

    pub fn run_for(&self, duration_ns: u64) {
        self.run_at_most(duration_ns, || false);
    }

    pub fn run_until(&self, complaint: &str, holds: impl FnMut() -> bool) {
        let is_over = self.run_at_most(PATIENCE_NS, holds);
        assert!(is_over, "a hang: {complaint}{}", self.roll_call());
    }

    fn roll_call(&self) -> String {
        let of_host = |host| format!("\n  host {host}: {:?}", self.status(host));
        let hosts = (0..self.hosts.len()).map(of_host);
        hosts.chain(self.sims().map(|it| it.roll_call())).collect()
    }

    /// Passes on what the last step has left for a host's threads, and notes when its next is due.
    fn attend(&self, host: usize) {
        let due_ns = &self.hosts[host].due_ns;
        let Some(mut process) = self.process_mut(host) else {
            return due_ns.set(u64::MAX);
        };
        process.pass_signals();
        due_ns.set(process.next_ns().min(process.sim.world().next_ns()));
        if let Some(error) = &process.failure {
            let tree = self.files(host).tree();
            let has_cause = tree.steps_left == Some(0) || tree.is_damaged;
            assert!(has_cause, "host {host} stopped on a sound disk: {error}");
        }
        if process.is_over() {
            drop(process);
            self.kill(host);
        }
    }

    fn step_host(&self, host: usize) {
        let mut process = self.process_mut(host).expect("only a process is ever due");
        let sim = process.sim.clone();
        sim.world().catch_up(self.clock.now_ns());
        self.clock.host.set(host);
        if process.next_ns() > self.clock.now_ns() {
            drop(process);
            sim.step();
            return self.attend(host);
        }
        process.step();
        if sim.world().end.is_some() && process.is_serving() {
            self.remains.borrow_mut().push(sim);
        }
        drop(process);
        self.attend_all();
    }

    /// Lets the clients of cores that are gone go on. Returns whether one was due.
    fn step_remains(&self, until_ns: u64) -> bool {
        let mut remains = self.remains.borrow_mut();
        remains.retain(Sim::has_clients);
        let first = remains.iter().min_by_key(|sim| sim.world().next_ns());
        let Some(sim) = first.filter(|sim| sim.world().next_ns() < until_ns) else {
            return false;
        };
        self.clock.advance_to(sim.world().next_ns());
        sim.world().catch_up(self.clock.now_ns());
        sim.step();
        true
    }
}

impl Scheduler for Cluster {
    fn attend_all(&self) {
        (0..self.hosts.len()).for_each(|host| self.attend(host));
    }

    fn step(&self) {
        self.steps.update(|steps| steps + 1);
        let (mut first_ns, mut first_host) = (self.clock.next_ns(), None);
        for host in 0..self.hosts.len() {
            if self.hosts[host].due_ns.get() < first_ns {
                (first_ns, first_host) = (self.hosts[host].due_ns.get(), Some(host));
            }
        }
        if !self.remains.borrow().is_empty() && self.step_remains(first_ns) {
            return;
        }
        assert!(first_ns < u64::MAX, "nothing is left to happen");
        self.clock.advance_to(first_ns);
        match first_host {
            Some(host) => self.step_host(host),
            None => {
                self.clock.run_next();
                self.attend_all();
            }
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for host in 0..self.hosts.len() {
            drop(self.hosts[host].process.take());
            self.network.stop_listening(host);
        }
        self.clock.clear();
    }
}
