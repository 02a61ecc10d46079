//! One core's turn, which joins its frontend and its executor to each other and to the other cores.

mod group;
mod membership;
mod scraper;
mod server;

use std::io;
use std::sync::Arc;

use self::scraper::Scraper;
pub use self::server::Server;
use crate::base::{ClientId, CoreId, Time};
use crate::config::Config;
use crate::disk::DiskRequest;
use crate::disk::cold::ReadRequest;
use crate::driver::{Action, Idle, Peer};
use crate::executor::{self, Executor};
use crate::following::Conduit;
use crate::frontend::{self, Frontend, MovingClient};
use crate::replication::Member;
use crate::sync::Mesh;

/// A turn ends with at most so many rounds in a row, while each leaves messages for this core.
const ROUNDS_IN_A_ROW: usize = 4;

enum Message {
    Executor(executor::Message),
    Frontend(frontend::Message),
}

/// One core's share of a server. The module `driver` says how its turns go.
pub struct Core {
    id: CoreId,
    frontend: Frontend,
    executor: Executor,
    mesh: Mesh<Message>,
    scraper: Scraper,
    /// `None` without a group.
    member: Option<Arc<Member>>,
    /// Whether other hosts may have published something that this core has yet to pass on.
    has_relayed: bool,
}

impl Core {
    fn new(id: CoreId, mesh: Mesh<Message>, executor: Executor) -> Self {
        let member = executor.member().cloned();
        Self {
            id,
            frontend: Frontend::new(id, &executor.runner, member.as_deref()),
            member,
            has_relayed: false,
            executor,
            mesh,
            scraper: Scraper::new(id),
        }
    }

    /// The settings as of this turn.
    pub fn config(&self) -> &Config {
        &self.executor.runner.config
    }

    pub fn begin_turn(&mut self, now: Time) {
        self.executor.runner.now = now;
        self.scraper.load.begin_turn(now.monotonic_ns);
        self.mesh.announce_awake();
        self.executor.measure_memory();
        self.with_member(Self::hear_group);
        self.frontend.look_for_long_scripts(&self.executor.runner);
        self.receive();
        for _ in 0..self.frontend.paused_script_count() {
            self.frontend.resume_script(&mut self.executor);
            self.execute();
        }
        self.executor.keep_up();
        self.frontend.pass_on_notifications(&mut self.executor);
        if self.frontend.keep_up(&mut self.executor) {
            self.executor.sweep();
            (self.scraper).sweep(&mut self.frontend, &mut self.mesh, now);
        }
        self.frontend.run_waiting_clients(&mut self.executor);
    }

    pub fn connect(&mut self, peer: Peer) -> ClientId {
        self.frontend.connect(&mut self.executor, peer)
    }

    /// Takes a connection from the follower of this same process.
    pub fn connect_follower(&mut self, peer: Peer, conduit: Arc<Conduit>) -> ClientId {
        (self.frontend).connect_follower(&mut self.executor, peer, conduit)
    }

    /// Runs the commands in `bytes` where they lie, and copies only what has to wait.
    pub fn handle_input(&mut self, id: ClientId, bytes: &[u8]) {
        self.frontend.handle_input(&mut self.executor, id, bytes);
    }

    /// The client has sent its last byte. The core answers what it has, then closes.
    pub fn handle_end_of_input(&mut self, id: ClientId) {
        self.frontend.handle_end_of_input(id);
    }

    /// The whole of an [`Action::Send`] is out.
    pub fn handle_sent(&mut self, id: ClientId, bytes: Vec<u8>) {
        (self.frontend).handle_sent(&mut self.executor.runner, id, bytes);
    }

    /// The socket has failed. The core answers with [`Action::Close`], and sends nothing more.
    pub fn handle_failure(&mut self, id: ClientId) {
        self.frontend.handle_failure(&mut self.executor, id);
    }

    /// The driver has carried out [`Action::Close`].
    pub fn handle_closed(&mut self, id: ClientId) {
        self.frontend.handle_closed(id);
    }

    /// The driver has carried out [`Action::Move`]. `None` means that the connection stays after
    /// all. Otherwise `id` is valid no longer.
    pub fn detach(&mut self, id: ClientId) -> Option<MovingClient> {
        self.frontend.detach(&self.executor.runner, id)
    }

    /// Takes over a connection from another core. Its next bytes must be received after this.
    pub fn attach(&mut self, client: MovingClient) -> ClientId {
        self.frontend.attach(&mut self.executor, client)
    }

    /// Gives back the request of an [`Action::Disk`].
    pub fn handle_disk(&mut self, request: DiskRequest, outcome: io::Result<()>) {
        if let Err(error) = self.executor.handle_disk(request, outcome) {
            self.frontend.actions.push_front(Action::Fail(error));
        }
    }

    /// Gives back the request of an [`Action::Read`].
    pub fn handle_read(&mut self, request: ReadRequest, outcome: io::Result<()>) {
        self.executor.handle_read(request, outcome);
        self.frontend.handle_read();
    }

    /// Returns whether the turn did any work.
    pub fn end_turn(&mut self) -> bool {
        self.executor.send_snapshots();
        self.scrape();
        self.exchange();
        if self.executor.has_log() {
            self.executor.collect_effects();
            if self.executor.has_deferred_batch() {
                self.execute();
                self.executor.collect_effects();
            }
            self.executor.advance_storage();
            self.exchange();
            self.executor.request_disk(&mut self.frontend.actions);
        }
        self.with_member(Self::answer_group);
        let congested = self.mesh.congested();
        self.executor.hold_snapshots(!congested.is_empty());
        self.frontend
            .follow_mesh(congested, !self.mesh.is_in_effect());
        self.frontend.attend_to_clients(&mut self.executor);
        self.executor.request_reads(&mut self.frontend.actions);
        if self.executor.runner.shared.is_stopping() && self.executor.close_storage() {
            self.stop();
        }
        let has_worked = self.frontend.take_has_worked()
            | self.executor.take_has_worked()
            | self.scraper.take_has_worked();
        self.scraper.load.end_turn(has_worked);
        has_worked
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        self.frontend.actions.pop_front()
    }

    /// From here until the next turn, other cores wake this one when they have something for it.
    pub fn prepare_to_sleep(&mut self) -> Idle {
        let (may_sleep, runner) = (self.mesh.announce_sleep(), &self.executor.runner);
        if !may_sleep || self.scraper.has_work(&self.executor) || runner.shared.is_stopping() {
            return Idle::Busy;
        }
        if (self.member.as_ref()).is_some_and(|it| !it.seat(self.id).announce_sleep())
            || self.can_pass_on_relayed()
        {
            return Idle::Busy;
        }
        match (self.executor.deadline_ns()).min(self.frontend.deadline_ns(&self.executor)) {
            0 => Idle::Busy,
            monotonic_ns => {
                (self.scraper.load).rest(|| runner.shared.host.monotonic_ns());
                Idle::Until { monotonic_ns }
            }
        }
    }

    /// Takes the messages whose turn has come, in the one order.
    #[inline]
    fn receive(&mut self) {
        self.mesh.collect();
        self.frontend.follow_mesh(self.mesh.congested(), false);
        // What has arrived may have been sent after a change of the settings was answered.
        self.frontend.refresh_config(&mut self.executor);
        while let Some((stamp, message)) = self.mesh.receive() {
            match message {
                Message::Frontend(it) => self.frontend.receive(&mut self.executor, stamp, it),
                Message::Executor(it) => match self.executor.receive(stamp, it) {
                    Some(reply) => self.frontend.accept(&mut self.executor, reply),
                    None => self.execute(),
                },
            }
        }
    }

    /// Runs the batches that wait, and the work of the locks that have all their shards.
    fn execute(&mut self) {
        loop {
            self.frontend.pass_on_notifications(&mut self.executor);
            if self.executor.take_has_returned() {
                // The shard may be lent again before the turn ends.
                self.scrape();
            }
            if let Some(claimants) = self.executor.enter_lock() {
                self.frontend.pass_on_notifications(&mut self.executor);
                (self.frontend).run_under_lock(&mut self.executor, &claimants);
            } else if !self.executor.run_next_batch() {
                return;
            }
        }
    }

    /// Sends all that is waiting, and takes what this core has sent to itself.
    #[inline]
    fn exchange(&mut self) {
        self.send_round();
        for _ in 1..ROUNDS_IN_A_ROW {
            if !self.mesh.has_arrivals() {
                return;
            }
            self.receive();
            self.send_round();
        }
    }

    #[inline]
    fn send_round(&mut self) {
        let (frontend, executor, mesh) = (&mut self.frontend, &mut self.executor, &mut self.mesh);
        let has_messages = frontend.has_messages() || executor.has_messages();
        let needs_stamp = frontend.needs_stamp() || executor.needs_stamp();
        let stamp = mesh.begin_round(needs_stamp);
        if has_messages {
            if let Some(stamp) = stamp {
                frontend.send_publishes(executor, stamp, |to, it| {
                    mesh.send(to, Message::Frontend(it))
                });
            }
            executor.send(stamp, |to, it| mesh.send(to, Message::Executor(it)));
            frontend.send_barriers(|to, it| mesh.send(to, Message::Frontend(it)));
        }
        mesh.end_round(|core| frontend.actions.push_back(Action::Wake(core)));
    }

    #[inline]
    fn scrape(&mut self) {
        if self.scraper.has_work(&self.executor) {
            (self.scraper).advance(&mut self.frontend, &self.executor, &self.mesh);
        }
    }

    fn stop(&mut self) {
        let others = CoreId::first(self.config().threads).filter(|&core| core != self.id);
        self.frontend.actions.extend(others.map(Action::Wake));
        self.frontend.actions.push_back(Action::Exit);
    }
}
