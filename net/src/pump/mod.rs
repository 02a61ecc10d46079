//! The loop that drives one core: completions go in, actions come out, and then it spins or sleeps.

mod acceptor;
mod connections;
mod direct;
mod mailbox;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;
use std::{hint, mem, process, thread};

use ringtide_engine::{Action, Core, CoreId, DiskOp, DiskRequest, Host, Idle, LogLevel};
use tracing::{debug, error};

pub use acceptor::Acceptor;
use connections::Connections;
pub use direct::DirectWriter;
use direct::{DirectWrites, Outcome};
use mailbox::Mailbox;
pub use mailbox::Mailboxes;

use crate::host::Machine;
use crate::uring::{Completion, Ring};
use crate::{allocator, logging};

/// Keeps a far deadline from overflowing in the kernel.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// A core's place among the others.
pub struct Station {
    pub id: CoreId,
    /// Whether it may spin without keeping another core from running.
    pub has_own_cpu: bool,
    pub acceptor: Option<Acceptor>,
    /// The data folder, if there is a log.
    pub folder: Option<(File, DirectWriter)>,
    pub mailboxes: Mailboxes,
    pub machine: Arc<Machine>,
}

impl Station {
    fn mailbox(&self) -> &Mailbox {
        &self.mailboxes.all()[self.id.index()]
    }
}

pub struct Pump {
    core: Core,
    /// Declared before the sockets that its operations use, so that it is dropped first.
    ring: Ring,
    connections: Connections,
    /// `None` without a data folder.
    direct: Option<DirectWrites>,
    station: Station,
    loglevel: LogLevel,
    /// The monotonic clock at the start of the turn.
    now_ns: u64,
    /// When the core first found nothing to do, if it has found nothing since.
    idle_since_ns: Option<u64>,
    has_exited: bool,
}

impl Pump {
    pub fn new(core: Core, mut ring: Ring, mut station: Station) -> Self {
        let direct = station.folder.take().map(|(folder, writer)| {
            ring.use_folder(folder);
            writer.for_core(station.id)
        });
        ring.watch(station.mailbox().bell());
        Self {
            loglevel: core.config().loglevel,
            core,
            ring,
            connections: Connections::default(),
            direct,
            station,
            now_ns: 0,
            idle_since_ns: None,
            has_exited: false,
        }
    }

    /// Takes turns until the engine asks to exit.
    pub fn run(mut self) {
        let mut completions = 0;
        loop {
            let did_work = self.turn(completions);
            if self.has_exited {
                break;
            }
            completions = match self.time_to_sleep(did_work) {
                Some(timeout) => self.ring.wait(timeout),
                None => self.poll(),
            };
        }
        self.direct.into_iter().for_each(DirectWrites::finish);
        if !self.core.will_be_replaced() {
            // The process is about to end, which frees a large data set much sooner.
            mem::forget(self.core);
        } else {
            // Clients hear of it before the data is freed.
            drop((self.ring, self.connections));
        }
    }

    /// The kernel's worker does not preempt a busy core. Without a yield, a sync would not even start
    /// until the core had run out of requests, and then each would wait for the other.
    #[inline]
    fn poll(&mut self) -> usize {
        let completions = self.ring.poll();
        if self.station.has_own_cpu && self.ring.awaits_synced_write() {
            thread::yield_now();
            return self.ring.poll();
        }
        completions
    }

    /// Handles only the `completions` that were collected before the turn, as the engine requires.
    /// Returns whether there was any work.
    fn turn(&mut self, completions: usize) -> bool {
        let had_work = completions > 0 || self.connections.has_work();
        let now = self.station.machine.now();
        self.now_ns = now.monotonic_ns;
        self.core.begin_turn(now);
        for _ in 0..completions {
            if let Some(completion) = self.ring.next_completion() {
                self.handle(completion);
            }
        }
        let departures = self.connections.release_finished(&mut self.core);
        if departures > 0 {
            self.station.mailbox().count_departures(departures);
        }
        self.connections
            .end_late_handshakes(&mut self.core, &mut self.ring, self.now_ns);
        self.connections.feed(&mut self.core, &mut self.ring);
        while let Some((to, arrival)) = self.connections.finish_move(&mut self.core) {
            self.station.mailbox().count_departures(1);
            self.station.mailboxes.all()[to.index()].hand_over(arrival);
        }
        let mut did_work = self.core.end_turn() || had_work;

        self.follow_loglevel();
        while let Some(action) = self.core.poll_action() {
            self.perform(action);
            did_work = true;
        }
        self.connections.start_receives(&mut self.ring);
        if let Some(acceptor) = &mut self.station.acceptor {
            acceptor.resume(&mut self.ring, self.now_ns);
        }
        did_work
    }

    fn handle(&mut self, completion: Completion) {
        let (core, ring) = (&mut self.core, &mut self.ring);
        match completion {
            Completion::Received {
                slot,
                outcome,
                is_last,
            } => self
                .connections
                .handle_received(slot, outcome, is_last, ring),
            Completion::Sent { slot, bytes } => {
                self.connections.handle_sent(slot, bytes, core, ring);
            }
            Completion::Disk(request, outcome) => core.handle_disk(request, outcome),
            Completion::Read(request, outcome) => core.handle_read(request, outcome),
            Completion::Signalled { is_last } => {
                if is_last {
                    ring.watch(self.station.mailbox().bell());
                }
                match self.direct.as_mut().and_then(DirectWrites::take_outcome) {
                    Some(Outcome::Written(request)) => core.handle_disk(request, Ok(())),
                    Some(Outcome::Refused(request)) => ring.request_disk(request),
                    None => {}
                }
                self.open_arrivals();
            }
            Completion::Accepted {
                listener,
                socket,
                is_last,
            } => {
                let acceptor = self.station.acceptor.as_mut().expect("this core accepts");
                match socket {
                    Ok(socket) => {
                        let mailboxes = self.station.mailboxes.all();
                        acceptor.handle_arrival(listener, socket, mailboxes, self.now_ns);
                    }
                    Err(error) => acceptor.handle_error(listener, &error, self.now_ns),
                }
                if is_last {
                    acceptor.handle_stop(listener);
                }
            }
        }
    }

    fn open_arrivals(&mut self) {
        let mailbox = self.station.mailbox();
        for arrival in mailbox.take_arrivals() {
            if let Err(error) = self.connections.open(arrival, &mut self.core, self.now_ns) {
                debug!("lost a new connection: {error}");
                mailbox.count_departures(1);
            }
        }
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Send { client, bytes } => self.connections.send(client, bytes, &mut self.ring),
            Action::PauseReading(client) => self.connections.pause(client),
            Action::ResumeReading(client) => self.connections.resume(client),
            Action::Close(client) => self.connections.close(client, &mut self.ring),
            Action::Wake(core) => self.station.mailboxes.all()[core.index()].wake(),
            Action::Move { client, to } => self.connections.begin_move(client, to, &mut self.ring),
            Action::Disk(request) => self.request_disk(request),
            Action::Read(request) => self.ring.request_read(request),
            Action::Fail(cause) => {
                error!("stopping, since the disk can no longer be trusted: {cause}");
                process::exit(1);
            }
            Action::Exit => self.has_exited = true,
        }
    }

    fn request_disk(&mut self, request: DiskRequest) {
        let direct = self.direct.as_mut().expect("there is a folder");
        // Blocks that may soon leave memory are read back much faster from the page cache.
        let is_memory_short = allocator::allocated_bytes() > self.core.config().memory_limit() / 3;
        if is_memory_short && matches!(request.op, DiskOp::Write { .. }) {
            return self.ring.request_disk(request);
        }
        if let Some(request) = direct.offer(request, |file| self.ring.descriptor(file)) {
            self.ring.request_disk(request);
        }
    }

    fn follow_loglevel(&mut self) {
        if self.loglevel != self.core.config().loglevel {
            self.loglevel = self.core.config().loglevel;
            logging::set_level(self.loglevel);
        }
    }

    /// How long to wait in the ring. `None` to take the next turn at once.
    fn time_to_sleep(&mut self, did_work: bool) -> Option<Duration> {
        if did_work {
            self.idle_since_ns = None;
        }
        if self.connections.has_work() {
            return None;
        }
        if self.station.has_own_cpu {
            if did_work {
                return None;
            }
            let idle_ns = self
                .now_ns
                .saturating_sub(*self.idle_since_ns.get_or_insert(self.now_ns));
            if idle_ns < self.core.config().busy_poll_us * 1000 {
                if self.ring.awaits_disk()
                    || self.direct.as_ref().is_some_and(DirectWrites::is_busy)
                {
                    // The thread that writes may need this CPU.
                    thread::yield_now();
                }
                hint::spin_loop();
                return None;
            }
        }
        let Idle::Until { monotonic_ns } = self.core.prepare_to_sleep() else {
            if !did_work && !self.station.has_own_cpu {
                // What it waits for may be a core that needs this CPU.
                thread::yield_now();
            }
            return None;
        };
        let acceptor = self.station.acceptor.as_ref();
        let resume_ns = acceptor.and_then(Acceptor::deadline_ns);
        let deadline_ns = monotonic_ns.min(resume_ns.unwrap_or(u64::MAX));
        let timeout_ns = deadline_ns.saturating_sub(self.station.machine.monotonic_ns());
        Some(Duration::from_nanos(timeout_ns).min(LONGEST_SLEEP))
    }
}
