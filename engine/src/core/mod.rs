//! One core: its clients, its shard, and the state machines that join them to the other cores.
//!
//! Each file adds one job to [`Core`]. This one is the turn.

mod barrier;
mod blocking;
mod commit;
mod connections;
mod dispatch;
mod exec_reply;
mod fan_out;
mod following;
mod forward;
mod guard;
mod input;
mod lease;
mod memory;
mod mesh;
mod message;
mod monitoring;
mod parking;
mod policies;
mod reads;
mod rights;
mod runner;
mod server;
mod session;
mod stats;
mod storage;
mod upkeep;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ahash::AHashMap;

use self::barrier::Barriers;
use self::commit::Commit;
use self::following::Rounds;
use self::lease::Leases;
use self::memory::MemoryGate;
use self::mesh::Mesh;
use self::message::{Message, OpenBatches, Replies, Requests};
use self::policies::Policies;
use self::runner::Runner;
pub use self::server::Server;
use self::stats::Census;
use self::storage::Storage;
use self::upkeep::Upkeep;
use crate::client::Clients;
use crate::config::Config;
use crate::disk::cold::BlockCache;
use crate::driver::{Action, ClientId, Idle, ShardId, Time};
use crate::keyspace::Shard;
use crate::pubsub::{Hub, StampOrder};
use crate::routing::ShardSet;
use crate::server::Shared;
use crate::stats::LoadMeter;
use crate::stream_subscription::Feeds;

const COLLECTION_TRIES: usize = 4;

/// One core's share of a server. The module `driver` says how its turns go.
pub struct Core {
    id: ShardId,
    runner: Runner,
    config_generation: u64,
    clients: Clients,
    /// `None` while it is lent.
    shard: Option<Box<Shard>>,
    /// The shards that a woken client of this shard needs. Until they come, no command runs on it.
    missing: ShardSet,
    hub: Hub,
    publishes: StampOrder,
    /// While other cores' requests run, their notifications wait for the publishes that came along.
    defers_local_delivery: bool,
    feeds: Feeds,
    rounds: Rounds,
    mesh: Mesh,
    requests: OpenBatches<Requests>,
    /// Requests for this shard that have yet to run, and how many of them are from this core.
    backlog: VecDeque<Box<Requests>>,
    own_backlog_len: usize,
    /// By the serial of their client, the requests that wait until it can take more output.
    parked: AHashMap<u64, Box<Requests>>,
    leases: Leases,
    barriers: Barriers,
    commit: Commit,
    /// `None` without a log.
    storage: Option<Storage>,
    /// The cold blocks that this core has read back, and the clients that wait for one.
    block_cache: BlockCache,
    disk_waiters: Vec<ClientId>,
    room: MemoryGate,
    /// When each blocked client times out.
    deadlines: BTreeSet<(u64, u32)>,
    /// Clients with commands to run in the next turn.
    runnable: Vec<ClientId>,
    /// Clients that wait for room in a ring.
    ring_waiters: Vec<ClientId>,
    /// What goes to other cores ahead of this turn's publishes, without waiting for the log.
    notices: OpenBatches<Replies>,
    /// Subscribers that have output, in the order in which it will be sent.
    fan_out: VecDeque<ClientId>,
    upkeep: Upkeep,
    census: Census,
    load: LoadMeter,
    policies: Policies,
    actions: VecDeque<Action>,
    has_worked: bool,
    is_out_of_memory: bool,
    next_http_warning_ns: u64,
    scratch_reply: Vec<u8>,
    scratch_clients: Vec<ClientId>,
}

impl Core {
    fn new(id: ShardId, mesh: Mesh, shared: Arc<Shared>, now: Time) -> Self {
        let runner = Runner::new(shared, now);
        let core_count = runner.router.shard_count();
        let mut hub = Hub::new(id, core_count);
        hub.follow(&runner.config);
        Self {
            id,
            runner,
            config_generation: 0,
            clients: Clients::default(),
            shard: Some(Box::new(Shard::new(id))),
            missing: ShardSet::default(),
            hub,
            publishes: StampOrder::default(),
            defers_local_delivery: false,
            feeds: Feeds::new(id),
            rounds: Rounds::new(core_count),
            mesh,
            requests: OpenBatches::new(core_count),
            backlog: VecDeque::new(),
            own_backlog_len: 0,
            parked: AHashMap::new(),
            leases: Leases::default(),
            barriers: Barriers::new(core_count),
            commit: Commit::default(),
            storage: None,
            block_cache: BlockCache::default(),
            disk_waiters: Vec::new(),
            room: MemoryGate::default(),
            deadlines: BTreeSet::new(),
            runnable: Vec::new(),
            ring_waiters: Vec::new(),
            notices: OpenBatches::new(core_count),
            fan_out: VecDeque::new(),
            upkeep: Upkeep::default(),
            census: Census::default(),
            load: LoadMeter::default(),
            policies: Policies::default(),
            actions: VecDeque::new(),
            has_worked: false,
            is_out_of_memory: false,
            next_http_warning_ns: 0,
            scratch_reply: Vec::new(),
            scratch_clients: Vec::new(),
        }
    }

    /// The settings as of this turn.
    pub fn config(&self) -> &Config {
        &self.runner.config
    }

    pub fn begin_turn(&mut self, now: Time) {
        self.runner.now = now;
        self.load.begin_turn(now.monotonic_ns);
        let shared = &self.runner.shared;
        shared.doorbells[self.id.index()].announce_awake();
        let passed_barriers = self.barriers.echoed_count();
        let stamp = self.collect_messages();
        self.refresh_config(None);
        self.measure_memory();
        self.defers_local_delivery = true;
        while let Some(message) = self.mesh.receive() {
            self.handle_message(message);
        }
        self.defers_local_delivery = false;
        while let Some(batch) = self.publishes.pop_up_to(stamp) {
            self.has_worked = true;
            self.hub.deliver(&batch, &mut self.clients);
        }
        self.hub.deliver_local(&mut self.clients);
        self.pass_barriers(passed_barriers);
        self.time_out_blocked_clients();
        self.keep_up();
        self.run_waiting_clients();
    }

    /// Returns the stamp up to which publishes may be delivered.
    ///
    /// A request that came while the rings were drained can follow a publish with a later stamp. Its
    /// notifications must not overtake that publish, so the rings are then drained again.
    #[inline]
    fn collect_messages(&mut self) -> u64 {
        let counter = &self.runner.shared.stamp;
        let notifies = !self.runner.config.notify_keyspace_events.is_empty();
        let mut tries = 0;
        loop {
            let stamp = counter.load(Ordering::SeqCst);
            self.mesh.collect();
            tries += 1;
            if !notifies || tries == COLLECTION_TRIES || counter.load(Ordering::SeqCst) == stamp {
                return stamp;
            }
        }
    }

    /// Returns whether the turn did any work.
    pub fn end_turn(&mut self) -> bool {
        self.send_snapshots();
        self.tend_census();
        self.handle_own_messages();
        if self.storage.is_some() {
            self.tend_storage();
        }
        self.hub.deliver_local(&mut self.clients);
        self.send_publishes();
        self.send_barriers();
        let actions = &mut self.actions;
        self.mesh.flush(&self.runner.shared.doorbells, |core| {
            actions.push_back(Action::Wake(core))
        });
        self.rounds.is_held_back = self.mesh.is_congested();
        self.attend_to_clients();
        self.request_reads();
        if !self.fan_out.is_empty() {
            self.serve_fan_out();
        }
        if self.runner.shared.is_stopping() && self.close_storage() {
            self.stop();
        }
        self.load.end_turn(self.has_worked);
        std::mem::take(&mut self.has_worked)
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// From here until the next turn, other cores wake this one when they have something for it.
    pub fn prepare_to_sleep(&mut self) -> Idle {
        self.runner.shared.doorbells[self.id.index()].announce_sleep();
        let is_busy = self.mesh.has_work()
            || !self.runnable.is_empty()
            || self.clients.has_touched()
            || !self.fan_out.is_empty()
            || !self.publishes.is_empty()
            || self.has_snapshots_to_send()
            || !self.feeds.lazy_free.is_empty()
            || self.barriers.has_unsent()
            || self.barriers.echoed_count() > 0
            || self.has_census_work()
            || self.runner.shared.is_stopping();
        if is_busy {
            return Idle::Busy;
        }
        self.load.rest(|| self.runner.shared.host.monotonic_ns());
        let timeout_ns = self
            .deadlines
            .first()
            .map_or(u64::MAX, |&(deadline_ns, _)| deadline_ns);
        Idle::Until {
            monotonic_ns: timeout_ns
                .min(self.next_upkeep_ns())
                .min(self.next_storage_ns())
                .min(self.next_room_ns()),
        }
    }

    /// `running` is the client whose command may have made a change.
    fn refresh_config(&mut self, running: Option<ClientId>) {
        let generation = self.runner.shared.config_generation();
        if generation != self.config_generation {
            self.config_generation = generation;
            let old_users = self.runner.users.clone();
            (self.runner.config, self.runner.users) = self.runner.shared.settings();
            if !Arc::ptr_eq(&old_users, &self.runner.users) {
                self.review_logins(running);
            }
            self.hub.follow(&self.runner.config);
            self.block_cache
                .fit_into(self.runner.config.memory_per_core());
            self.measure_memory();
        }
    }

    fn handle_message(&mut self, message: Message) {
        self.has_worked = true;
        match message {
            Message::Requests(requests) => self.accept_requests(requests),
            Message::Replies(replies) => self.accept_replies(*replies),
            Message::Release { serial } => self.run_parked_requests(serial),
            Message::Forget { serial } => drop(self.parked.remove(&serial)),
            Message::Publishes(batch) => self.publishes.insert(batch),
            Message::Snapshots(snapshots) => self.accept_snapshots(*snapshots),
            Message::Lease(lease) => self.accept_lease(lease),
            Message::Return { shard, confirm } => self.take_back(shard, confirm),
            Message::Storage(from, message) => self.accept_storage_message(from, message),
            Message::Confirm(lease) => self.confirm_lease(lease),
            Message::Barrier { from, orders } => self.accept_barrier(from, &orders),
            Message::BarrierEcho { from } => self.barriers.echo(from),
        }
    }

    /// Sends the open batches. Those for this core itself are handled at once, and can open more.
    /// No client's input runs here, so that comes to an end.
    fn handle_own_messages(&mut self) {
        loop {
            while let Some((core, requests)) = self.requests.pop() {
                self.mesh.send(core, Message::Requests(requests));
            }
            self.send_replies();
            let Some(message) = self.mesh.receive() else {
                return;
            };
            self.handle_message(message);
        }
    }

    fn send_publishes(&mut self) {
        while let Some((core, notices)) = self.notices.pop() {
            self.mesh.send(core, Message::Replies(notices));
        }
        if self.hub.has_remote() {
            let stamp = self.runner.shared.stamp.fetch_add(1, Ordering::SeqCst) + 1;
            for (core, mut batch) in self.hub.take_remote() {
                batch.stamp = stamp;
                self.mesh.send(core, Message::Publishes(Box::new(batch)));
            }
        }
    }

    fn stop(&mut self) {
        let others = self.runner.router.shards().filter(|&core| core != self.id);
        self.actions.extend(others.map(Action::Wake));
        self.actions.push_back(Action::Exit);
    }
}
