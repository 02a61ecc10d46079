//! The driver of each core. Other cores may run between any two of its calls.

use std::collections::{BTreeMap, VecDeque};
use std::{io, mem};

use fastrand::Rng;
use ringtide_engine::{
    Action, Core, DiskOp, DiskRequest, Idle, MovingClient, Peer, ReadRequest, Time,
};

use super::{End, Event, Fate, World};
use crate::disk::Startup;

/// What the kernel has for a core. The number is that of a socket.
pub enum Completion {
    Accepted(usize),
    Received(usize, Vec<u8>),
    EndOfInput(usize),
    Sent(usize, Vec<u8>),
    Failed(usize),
    Closed(usize),
    /// Its receive has ended, so that it can move to that core.
    Stopped(usize, usize),
    Moved(usize, MovingClient),
    Disk(DiskRequest, io::Result<()>),
    Read(ReadRequest, io::Result<()>),
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Collect,
    Begin,
    /// So many of the collected completions are left.
    Feed(usize),
    Act,
    Rest,
    Asleep {
        until_ns: u64,
    },
    Exited,
}

pub struct Station {
    core: Core,
    phase: Phase,
    completions: VecDeque<Completion>,
    collected: usize,
    is_signalled: bool,
    /// The socket of each client, by its index.
    sockets: BTreeMap<usize, usize>,
    step_ns: u64,
    /// Lengthens its next step.
    stall_ns: u64,
    /// It takes no step before this.
    frozen_until_ns: u64,
    idle_turns: u32,
    turn_time: Time,
    has_failed_sync: bool,
}

impl Station {
    pub fn new(core: Core, random: &mut Rng) -> Self {
        Self {
            core,
            phase: Phase::Collect,
            completions: VecDeque::new(),
            collected: 0,
            is_signalled: false,
            sockets: BTreeMap::new(),
            step_ns: [500, 2000, 2000, 15_000][random.usize(..4)],
            stall_ns: 0,
            frozen_until_ns: 0,
            idle_turns: 0,
            turn_time: Time::default(),
            has_failed_sync: false,
        }
    }
}

impl World {
    /// Has a random core lose its CPU, mostly for less than `usual_ns`.
    pub fn stall_a_core(&mut self, usual_ns: u64) {
        let core = self.random.usize(..self.stations.len());
        self.stations[core].stall_ns = usual_ns;
    }

    pub fn freeze(&mut self, core: usize, until_ns: u64) {
        self.stations[core].frozen_until_ns = until_ns;
    }

    pub(super) fn post(&mut self, core: usize, completion: Completion) {
        if let Completion::Received(socket, _)
        | Completion::EndOfInput(socket)
        | Completion::Failed(socket) = completion
            && let Some(unread) = &mut self.sockets[socket].unread
        {
            return unread.push(completion);
        }
        self.stations[core].completions.push_back(completion);
        self.rouse(core);
    }

    pub(super) fn handle_wake(&mut self, core: usize) {
        self.stations[core].is_signalled = true;
        self.rouse(core);
    }

    pub(super) fn rouse(&mut self, core: usize) {
        let station = &mut self.stations[core];
        if matches!(station.phase, Phase::Asleep { .. }) {
            station.phase = Phase::Collect;
            let step_ns = station.step_ns + mem::take(&mut station.stall_ns);
            self.schedule(Event::Step(core), step_ns);
        }
    }

    /// The earliest deadline of a sleeping core, and that core.
    pub(super) fn next_alarm(&self) -> Option<(u64, usize)> {
        let mut first = None;
        for (core, station) in self.stations.iter().enumerate() {
            if let Phase::Asleep { until_ns } = station.phase
                && self.end.is_none()
                && first.is_none_or(|(first_ns, _)| until_ns < first_ns)
            {
                first = Some((until_ns, core));
            }
        }
        first
    }

    pub(super) fn step_core(&mut self, core: usize) {
        let station = &mut self.stations[core];
        let until_ns = station.frozen_until_ns;
        if self.now_ns < until_ns {
            return self.postpone(Event::Step(core), until_ns);
        }
        let runs_commands = matches!(station.phase, Phase::Begin | Phase::Feed(_));
        if runs_commands {
            self.machine.swap_disk(&mut self.disk);
        }
        self.stations[core].phase = match station.phase {
            Phase::Collect => {
                (station.collected, station.is_signalled) = (station.completions.len(), false);
                Phase::Begin
            }
            Phase::Begin => {
                self.vary_memory();
                let now = self.time();
                self.trace(format_args!("core {core} begins a turn"));
                let station = &mut self.stations[core];
                station.turn_time = now;
                station.core.begin_turn(now);
                Phase::Feed(station.collected)
            }
            // A core takes new connections from its mailbox in the middle of a turn.
            Phase::Feed(0)
                if matches!(
                    station.completions.front(),
                    Some(Completion::Accepted(_) | Completion::Moved(..))
                ) =>
            {
                station.collected += 1;
                Phase::Feed(1)
            }
            Phase::Feed(0) => {
                let has_worked = station.core.end_turn() || station.collected > 0;
                station.idle_turns = if has_worked {
                    0
                } else {
                    station.idle_turns + 1
                };
                self.trace(format_args!("core {core} ends its turn"));
                Phase::Act
            }
            Phase::Feed(left) => {
                let completion = station.completions.pop_front().expect("it was collected");
                self.feed(core, completion);
                Phase::Feed(left - 1)
            }
            Phase::Act => self.act(core),
            Phase::Rest => self.rest(core),
            Phase::Asleep { .. } | Phase::Exited => unreachable!("the core does not run"),
        };
        if runs_commands {
            self.machine.swap_disk(&mut self.disk);
        }
        let station = &mut self.stations[core];
        if !matches!(station.phase, Phase::Asleep { .. } | Phase::Exited) {
            // A core that spins slows down, or the wait for a slow disk would take many steps.
            let backoff = station.idle_turns.saturating_sub(2).min(8);
            let step_ns = (station.step_ns << backoff) + mem::take(&mut station.stall_ns);
            self.schedule(Event::Step(core), step_ns);
        } else if self
            .stations
            .iter()
            .all(|station| station.phase == Phase::Exited)
        {
            self.die(End::ShutDown);
            self.record_stop();
        }
    }

    /// As the binary does after its cores. It may be killed at any step.
    fn record_stop(&mut self) {
        let mut disk = mem::take(&mut self.disk);
        disk.close_all();
        let folder = Startup::new(disk, self.steps % 16);
        let outcome = self.server.record_stop(&folder);
        self.trace(format_args!("the stop is recorded: {outcome:?}"));
        self.disk = folder.take_disk();
    }

    fn feed(&mut self, core: usize, completion: Completion) {
        let station = &mut self.stations[core];
        let client = |socket: usize| self.sockets[socket].client.expect("it was accepted");
        match completion {
            Completion::Accepted(socket) => {
                let peer = Peer {
                    address: format!("127.0.0.1:{socket}"),
                    local_address: "127.0.0.1:6379".to_owned(),
                    descriptor: socket as i32,
                    is_unix: false,
                };
                let client = match self.sockets[socket].conduit.clone() {
                    Some(conduit) => station.core.connect_follower(peer, conduit),
                    None => station.core.connect(peer),
                };
                station.sockets.insert(client.index(), socket);
                self.sockets[socket].client = Some(client);
            }
            Completion::Closed(socket) => station.core.handle_closed(client(socket)),
            Completion::Moved(socket, client) => {
                let client = station.core.attach(client);
                station.sockets.insert(client.index(), socket);
                self.sockets[socket].client = Some(client);
                self.resume_on(socket, core);
            }
            Completion::Received(socket, _)
            | Completion::Stopped(socket, _)
            | Completion::EndOfInput(socket)
            | Completion::Sent(socket, _)
            | Completion::Failed(socket)
                if self.sockets[socket].is_closed => {}
            Completion::Received(socket, bytes) => {
                station.core.handle_input(client(socket), &bytes)
            }
            Completion::Stopped(socket, to) => match station.core.detach(client(socket)) {
                Some(client) => {
                    self.trace(format_args!("socket {socket} moves to core {to}"));
                    self.post(to, Completion::Moved(socket, client));
                }
                None => self.resume_on(socket, core),
            },
            Completion::EndOfInput(socket) => station.core.handle_end_of_input(client(socket)),
            Completion::Sent(socket, bytes) => station.core.handle_sent(client(socket), bytes),
            Completion::Failed(socket) => station.core.handle_failure(client(socket)),
            Completion::Read(request, outcome) => station.core.handle_read(request, outcome),
            Completion::Disk(request, outcome) => {
                let is_sync = matches!(request.op, DiskOp::Sync(_) | DiskOp::SyncFolder);
                station.has_failed_sync |= is_sync && outcome.is_err();
                station.core.handle_disk(request, outcome);
            }
        }
    }

    fn act(&mut self, core: usize) -> Phase {
        let mut next = Phase::Rest;
        while let Some(action) = self.stations[core].core.poll_action() {
            let sockets = &self.stations[core].sockets;
            match action {
                Action::Fail(error) => {
                    assert!(
                        self.faults.has_struck,
                        "the server stopped on a sound disk: {error}"
                    );
                    self.die(End::Failed);
                    return Phase::Rest;
                }
                _ if self.stations[core].has_failed_sync => break,
                Action::Send { client, bytes } => {
                    self.start_send(sockets[&client.index()], bytes);
                    self.sends += 1;
                    if matches!(self.fate, Fate::KillAfterSend(send) if send == self.sends) {
                        self.die(End::Killed);
                        return Phase::Rest;
                    }
                }
                Action::PauseReading(client) => self.pause(sockets[&client.index()], true),
                Action::ResumeReading(client) => self.pause(sockets[&client.index()], false),
                Action::Close(client) => self.close(sockets[&client.index()]),
                Action::Move { client, to } => {
                    let socket = sockets[&client.index()];
                    self.sockets[socket].unread = Some(Vec::new());
                    self.post(core, Completion::Stopped(socket, to.index()));
                }
                Action::Wake(other) => self.schedule(Event::Wake(other.index()), 3000),
                Action::Disk(request) => self.submit(core, request),
                Action::Read(request) => self.submit_read(core, request),
                Action::Exit => next = Phase::Exited,
            }
        }
        assert!(
            !self.stations[core].has_failed_sync,
            "core {core} went on after a failed sync"
        );
        next
    }

    fn rest(&mut self, core: usize) -> Phase {
        let station = &mut self.stations[core];
        let spins = self.random.u8(..5) == 0;
        if spins {
            return Phase::Collect;
        }
        match station.core.prepare_to_sleep() {
            Idle::Until { monotonic_ns }
                if monotonic_ns > self.now_ns
                    && station.completions.is_empty()
                    && !mem::take(&mut station.is_signalled) =>
            {
                self.trace(format_args!("core {core} sleeps until {monotonic_ns} ns"));
                Phase::Asleep {
                    until_ns: monotonic_ns,
                }
            }
            _ => Phase::Collect,
        }
    }

    /// Nothing is on its way to any core. So if one more turn, with the clocks as they were, finds
    /// something to do, a wake-up was lost. The core's next timer would hide that from clients.
    pub(super) fn check_sleepers(&mut self) {
        for (index, station) in self.stations.iter_mut().enumerate() {
            let (Phase::Asleep { .. }, core) = (station.phase, &mut station.core) else {
                continue;
            };
            core.begin_turn(station.turn_time);
            core.end_turn();
            let (action, idle) = (core.poll_action(), core.prepare_to_sleep());
            assert!(
                action.is_none() && idle != Idle::Busy,
                "a lost wake-up: core {index} slept with work to do ({:.200}, {idle:?})",
                format!("{action:?}"),
            );
        }
    }
}
