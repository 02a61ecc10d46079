//! One run of one host's process: its cores, its consensus, and what the binary does between them.

use std::io;
use std::mem;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use ringtide_engine::{
    Config, CoreId, Ending, FromGroup, GroupView, Server, StorageError, ToGroup,
};
use ringtide_group::{Handle, Limits, Settings};

use super::clock::Clock;
use super::files::Files;
use super::platform::{Job, Machine};
use crate::disk::{Disk, Startup};
use crate::world::{End, MILLISECOND, Sim, World};

const POLL_NS: u64 = 30_000;
const REOPEN_NS: u64 = 3 * MILLISECOND;
const NEVER: u64 = u64::MAX;

/// What the process's threads leave for each other.
#[derive(Default)]
struct Signals {
    is_consensus_woken: AtomicBool,
    woken_cores: Mutex<Vec<CoreId>>,
    /// The term in which the data takes writes, or zero.
    led_term: AtomicU64,
    /// How often the data has been told to part with its clients, until its world knows.
    demotions: AtomicU64,
}

impl Wake for Signals {
    fn wake(self: Arc<Self>) {
        self.is_consensus_woken.store(true, Relaxed);
    }
}

pub struct Process {
    /// The cores that run now.
    pub sim: Sim,
    pub handle: Handle,
    pub view: Arc<GroupView>,
    pub machine: Machine,
    /// Why consensus has ended, if it has failed.
    pub failure: Option<io::Error>,
    pub installs: u64,
    is_over: bool,
    server: Server,
    files: Files,
    clock: Rc<Clock>,
    consensus: Option<LocalBoxFuture<'static, io::Result<()>>>,
    signals: Arc<Signals>,
    poll_ns: u64,
    reopen_ns: u64,
    frozen_until_ns: u64,
}

/// Opens the data, or an empty folder in the place of damaged data that the group can replace.
fn open_or_put_aside(
    files: &Files,
    mut open: impl FnMut(&Startup) -> Result<World, StorageError>,
) -> World {
    let disk = mem::take(&mut files.tree().data);
    let outcome = match open(&Startup::new(disk, u64::MAX)) {
        Err(StorageError::Damaged(damage)) => {
            assert!(files.tree().is_damaged, "a sound disk gave {damage}");
            open(&Startup::new(Disk::default(), u64::MAX))
        }
        outcome => outcome,
    };
    outcome.unwrap_or_else(|error| panic!("the data does not open: {error}"))
}

impl Process {
    pub fn start(
        (config, limits): (&Config, Limits),
        machine: Machine,
        files: Files,
        clock: Rc<Clock>,
    ) -> Self {
        let (now_ns, seed) = (clock.now_ns(), clock.random().u64(..));
        let boot = |startup: &Startup| World::boot_at(now_ns, config.clone(), startup, seed);
        let world = open_or_put_aside(&files, boot);
        let (server, signals) = (world.server(), Arc::new(Signals::default()));
        let view = server.group().expect("the settings name a group");
        let (handle, inbox) = ringtide_group::channel();
        let requests = handle.clone();
        view.take_requests(move |request| requests.request(request));
        let (rung, core_count) = (signals.clone(), config.threads as u16);
        view.watch(move || (rung.woken_cores.lock().unwrap()).extend((0..core_count).map(CoreId)));
        let mut settings = Settings::of(config);
        settings.limits = limits;
        let (data, told, tracer) = (server.clone(), signals.clone(), clock.clone());
        let to_data = Box::new(move |message| {
            let host = tracer.host.get();
            tracer.trace(format_args!("host {host} is told {message:.4?}"));
            if let FromGroup::Follow | FromGroup::Depose | FromGroup::Install = message {
                told.led_term.store(0, Relaxed);
                told.demotions.fetch_add(1, Relaxed);
            }
            data.handle_group(message);
        });
        let platform = Rc::new(machine.clone());
        let consensus = ringtide_group::run(platform, settings, inbox, view.clone(), to_data);
        let process = Self {
            sim: Sim::new(world),
            handle,
            view,
            machine,
            failure: None,
            installs: 0,
            is_over: false,
            server,
            files,
            clock,
            consensus: Some(consensus.boxed_local()),
            signals,
            poll_ns: now_ns,
            reopen_ns: NEVER,
            frozen_until_ns: 0,
        };
        process.join();
        process
    }

    fn join(&self) {
        let (handle, heard, rung) = (
            self.handle.clone(),
            self.signals.clone(),
            self.signals.clone(),
        );
        let to_group = move |message| {
            if let ToGroup::Leading { term } = message {
                heard.led_term.store(term, Relaxed);
            }
            handle.send(message);
        };
        (self.server).join(to_group, move |core| {
            rung.woken_cores.lock().unwrap().push(core)
        });
    }

    /// The term in which it takes writes, as far as it knows.
    pub fn led_term(&self) -> Option<u64> {
        Some(self.signals.led_term.load(Relaxed)).filter(|&term| term > 0)
    }

    pub fn is_serving(&self) -> bool {
        self.sim.world().end.is_none() && !self.server.is_reopening()
    }

    /// Whether it has exited by itself.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    pub fn freeze(&mut self, until_ns: u64) {
        self.frozen_until_ns = until_ns;
        self.sim.world().freeze_all(until_ns);
    }

    /// When the next step is due, of anything but the cores and their clients.
    pub fn next_ns(&self) -> u64 {
        let machine = &self.machine;
        let due = [
            self.poll_ns,
            self.reopen_ns,
            machine.next_timer_ns(),
            machine.next_job_ns(),
        ];
        due.into_iter()
            .fold(NEVER, u64::min)
            .max(self.frozen_until_ns)
    }

    pub fn step(&mut self) {
        let now_ns = self.clock.now_ns();
        if self.machine.next_timer_ns() <= now_ns {
            self.machine.fire_timer();
        } else if self.poll_ns <= now_ns {
            self.poll();
        } else if self.reopen_ns <= now_ns {
            self.reopen();
        } else if let Some(job) = self.machine.take_job() {
            self.run_job(job);
        }
    }

    /// Passes on what the last step, of any host, has left for this one's threads.
    pub fn pass_signals(&mut self) {
        if self.poll_ns == NEVER && self.signals.is_consensus_woken.load(Relaxed) {
            self.poll_ns = self.clock.soon_ns(POLL_NS);
        }
        let mut world = self.sim.world();
        world.catch_up(self.clock.now_ns());
        world.demotions += self.signals.demotions.swap(0, Relaxed);
        for core in self.signals.woken_cores.lock().unwrap().drain(..) {
            world.wake(core);
        }
        if world.end == Some(End::ShutDown) && self.server.is_reopening() {
            if self.reopen_ns == NEVER {
                self.reopen_ns = self.clock.soon_ns(REOPEN_NS);
            }
        } else {
            self.is_over |= world.end.is_some();
        }
    }

    fn poll(&mut self) {
        self.poll_ns = NEVER;
        self.signals.is_consensus_woken.store(false, Relaxed);
        let waker = Waker::from(self.signals.clone());
        let Some(consensus) = &mut self.consensus else {
            return;
        };
        let Poll::Ready(outcome) = consensus.poll_unpin(&mut Context::from_waker(&waker)) else {
            return;
        };
        self.consensus = None;
        self.signals.led_term.store(0, Relaxed);
        self.signals.demotions.fetch_add(1, Relaxed);
        match outcome {
            Ok(()) => self.sim.world().request_shutdown(),
            Err(error) => (self.failure, self.is_over) = (Some(error), true),
        }
    }

    /// Consensus reads checkpoints from the folder that the cores have.
    fn run_job(&self, job: Job) {
        let trade = || mem::swap(&mut self.sim.world().disk, &mut self.files.tree().data);
        trade();
        job();
        trade();
    }

    fn reopen(&mut self) {
        self.reopen_ns = NEVER;
        if !self.server.is_reopening() {
            return;
        }
        let mut old = self.sim.world();
        let mut installed = None;
        if self.server.ending() == Ending::Install {
            let received = self.files.tree().take_incoming();
            installed = old.reopen(&Startup::new(received, u64::MAX)).ok();
            match installed {
                Some(_) => self.installs += 1,
                None => self.handle.send(ToGroup::InstallFailed),
            }
        }
        let world = installed.unwrap_or_else(|| {
            self.files.tree().data = mem::take(&mut old.disk);
            open_or_put_aside(&self.files, |startup| old.reopen(startup))
        });
        drop(old);
        self.sim = Sim::new(world);
        self.signals.led_term.store(0, Relaxed);
        self.join();
    }

    /// Ends it at once. A job that a thread had begun may still be done.
    pub fn kill(mut self) -> Sim {
        self.consensus = None;
        while let Some(job) = self.machine.take_job() {
            if self.clock.random().bool() {
                self.run_job(job);
            }
        }
        let mut world = self.sim.world();
        world.die(End::Killed);
        self.files.tree().data = mem::take(&mut world.disk);
        drop(world);
        self.sim
    }
}
