//! One run of a server process and its surroundings, as events on a simulated clock.
//!
//! Every step of a core, a socket, the disk or a client is an event with a random delay. All
//! randomness comes from one generator, so a seed gives one interleaving.

mod cores;
mod host;
mod member;
mod memory;
mod requests;
mod sockets;
mod tasks;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::sync::Arc;

use fastrand::Rng;
use ringtide_engine::{Config, Core, ReadRequest, Server, StorageError, Time};

use self::cores::Station;
use self::host::Machine;
pub use self::requests::Faults;
use self::requests::Request;
use self::sockets::Socket;
pub use self::tasks::{Scheduler, Sim, TaskId};
use crate::disk::{Disk, Startup};

pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1000 * MILLISECOND;
const EPOCH_US: u64 = 1_700_000_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// The next small step of a core.
    Step(usize),
    Wake(usize),
    /// Bytes move from a client to its core.
    Upload(usize),
    Download(usize),
    /// A disk request takes effect.
    Perform(usize),
    /// Its core hears of that.
    Complete(usize),
    /// Cold blocks come back from the disk.
    Read(usize),
    Poll(TaskId),
    /// Ends a client's pause. The one event that may be pending in an idle world.
    Timer(TaskId),
}

/// Why the process is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Killed,
    /// It stopped itself over an error of the disk.
    Failed,
    ShutDown,
}

/// When and how a run is cut short.
#[derive(Clone, Copy, Debug, Default)]
pub enum Fate {
    #[default]
    None,
    KillAtStep(u64),
    KillAtDiskStep(u64),
    /// The worst moment for a reply that has run ahead of the log.
    KillAfterSend(u64),
    ShutDownAtStep(u64),
}

pub struct World {
    pub random: Rng,
    pub disk: Disk,
    pub end: Option<End>,
    pub faults: Faults,
    /// How often it has handed leadership over.
    pub demotions: u64,
    /// Orders all that clients do and see, across restarts.
    pub last_stamp: u64,
    /// Whether the server follows a Redis, and so may refuse clients.
    pub is_following: bool,
    pub steps: u64,
    pub disk_steps: u64,
    pub now_ns: u64,
    sends: u64,
    fate: Fate,
    wall_offset_us: u64,
    /// Stretches every delay, so that some runs outlast the server's timers.
    slowness: u64,
    event_queue: BinaryHeap<Reverse<(u64, u64, Event)>>,
    scheduled: u64,
    /// How much of the queue is not timers.
    pending: usize,
    machine: Arc<Machine>,
    server: Server,
    stations: Vec<Station>,
    sockets: Vec<Socket>,
    requests: Vec<Option<Request>>,
    /// Each with its core.
    reads: Vec<Option<(usize, ReadRequest)>>,
    memory_limit_bytes: u64,
    is_tracing: bool,
}

impl World {
    /// Recovers from what `startup` holds, and takes its disk if that succeeds.
    pub fn boot(config: Config, startup: &Startup, seed: u64) -> Result<Self, StorageError> {
        Self::boot_at(0, config, startup, seed)
    }

    pub fn boot_at(
        now_ns: u64,
        config: Config,
        startup: &Startup,
        seed: u64,
    ) -> Result<Self, StorageError> {
        let mut random = Rng::with_seed(seed);
        let machine = Arc::new(Machine::default());
        let now = Time {
            unix_us: EPOCH_US + random.u64(..20_000_000) + now_ns / 1000,
            monotonic_ns: now_ns,
        };
        let run_id = std::array::from_fn(|_| random.u8(..));
        let (server, cores) = if config.appendonly {
            Server::open(config, machine.clone(), now, run_id, startup)?
        } else {
            Server::new(config, machine.clone(), now, run_id)
        };
        if let Some(unread) = server.take_unread().filter(|_| seed.is_multiple_of(4)) {
            unread.read_all();
        }
        Ok(Self::running(
            (server, cores),
            machine,
            startup,
            random,
            now,
        ))
    }

    fn running(
        (server, cores): (Server, Vec<Core>),
        machine: Arc<Machine>,
        startup: &Startup,
        mut random: Rng,
        now: Time,
    ) -> Self {
        let memory_limit_bytes = cores[0].config().maxmemory;
        machine.restart(now);
        let stations = cores
            .into_iter()
            .map(|core| Station::new(core, &mut random))
            .collect();
        let mut world = Self {
            slowness: [1, 1, 8, 40][random.usize(..4)],
            random,
            disk: startup.take_disk(),
            end: None,
            faults: Faults::default(),
            demotions: 0,
            last_stamp: 0,
            is_following: false,
            steps: 0,
            disk_steps: 0,
            now_ns: now.monotonic_ns,
            sends: 0,
            fate: Fate::None,
            wall_offset_us: now.unix_us - now.monotonic_ns / 1000,
            event_queue: BinaryHeap::new(),
            scheduled: 0,
            pending: 0,
            machine,
            server,
            stations,
            sockets: Vec::new(),
            requests: Vec::new(),
            reads: Vec::new(),
            memory_limit_bytes,
            is_tracing: std::env::var_os("RINGTIDE_TRACE").is_some(),
        };
        (0..world.stations.len()).for_each(|core| world.schedule(Event::Step(core), 1000));
        world
    }

    /// Steps are counted from now.
    pub fn set_fate(&mut self, fate: Fate) {
        (self.fate, self.steps, self.disk_steps, self.sends) = (fate, 0, 0, 0);
    }

    pub fn trace(&self, what: fmt::Arguments) {
        if self.is_tracing {
            println!("{:>12.3} µs  {what}", self.now_ns as f64 / 1000.0);
        }
    }

    /// Mostly below `usual_ns`, and now and then far above, as when a thread loses its CPU.
    fn delay_ns(&mut self, usual_ns: u64) -> u64 {
        let factor = match self.random.u32(..1000) {
            0..900 => 1,
            900..990 => 15,
            _ => 300,
        };
        1 + self
            .random
            .u64(..usual_ns * factor * self.slowness)
            .min(SECOND / 2)
    }

    fn schedule(&mut self, event: Event, usual_ns: u64) {
        let at_ns = self.now_ns + self.delay_ns(usual_ns);
        self.pending += 1;
        self.schedule_at(event, at_ns);
    }

    fn postpone(&mut self, event: Event, until_ns: u64) {
        self.pending += 1;
        self.schedule_at(event, until_ns);
    }

    fn schedule_at(&mut self, event: Event, at_ns: u64) {
        self.scheduled += 1;
        self.event_queue
            .push(Reverse((at_ns, self.scheduled, event)));
    }

    /// Reads both clocks. The wall clock sometimes jumps, either way.
    fn time(&mut self) -> Time {
        if self.random.u32(..300) == 0 {
            self.wall_offset_us = EPOCH_US + self.random.u64(..20_000_000);
        }
        self.clocks()
    }

    fn clocks(&self) -> Time {
        Time {
            unix_us: self.wall_offset_us + self.now_ns / 1000,
            monotonic_ns: self.now_ns,
        }
    }

    /// Moves on to the next event. Returns the client that it is for, if any.
    fn step(&mut self) -> Option<TaskId> {
        self.steps += 1;
        match self.fate {
            Fate::KillAtStep(step) if step == self.steps => self.die(End::Killed),
            Fate::ShutDownAtStep(step) if step == self.steps => self.request_shutdown(),
            _ => {}
        }
        if self.pending == 0 && self.end.is_none() {
            self.check_sleepers();
        }
        let next_ns = self.event_queue.peek().map_or(u64::MAX, |next| next.0.0);
        if let Some((alarm_ns, core)) = self.next_alarm().filter(|alarm| alarm.0 < next_ns) {
            self.now_ns = self.now_ns.max(alarm_ns);
            self.rouse(core);
            return None;
        }
        let Reverse((at_ns, _, event)) = self.event_queue.pop()?;
        self.now_ns = self.now_ns.max(at_ns);
        self.machine.set_clock(self.clocks());
        self.pending -= usize::from(!matches!(event, Event::Timer(_)));
        match event {
            Event::Poll(task) | Event::Timer(task) => return Some(task),
            _ if self.end.is_some() => {}
            Event::Step(core) => self.step_core(core),
            Event::Wake(core) => self.handle_wake(core),
            Event::Upload(socket) => self.upload(socket),
            Event::Download(socket) => self.download(socket),
            Event::Perform(_) if matches!(self.fate, Fate::KillAtDiskStep(step) if step == self.disk_steps) =>
            {
                self.die(End::Killed);
            }
            Event::Perform(request) => self.perform(request),
            Event::Complete(request) => self.complete(request),
            Event::Read(request) => self.perform_read(request),
        }
        None
    }

    pub fn request_shutdown(&mut self) {
        self.trace(format_args!("a shutdown is asked for"));
        self.server.request_shutdown();
        (0..self.stations.len()).for_each(|core| self.handle_wake(core));
    }

    /// Ends the process. Clients still get every byte that it had given to the kernel.
    pub fn die(&mut self, end: End) {
        if self.end.is_none() {
            self.trace(format_args!("the process ends: {end:?}"));
            self.end = Some(end);
            self.abandon_requests();
            (0..self.sockets.len()).for_each(|socket| self.sever(socket));
        }
    }
}
