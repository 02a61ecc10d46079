//! The connection's side of a core: it parses requests, decides where each one runs, and sends the
//! replies in order.
//!
//! It knows a shard only through the [`Executor`]: as a batch to add a request to, or as something
//! at hand to run a command on.

mod awaits;
mod barrier;
mod blocking;
mod connections;
mod dispatch;
mod eviction;
mod fan_out;
mod following;
mod forward;
mod guard;
mod holds;
mod input;
mod join;
mod links;
mod migration;
mod monitoring;
mod orders;
mod pause;
mod recent_keys;
mod renames;
mod rights;
mod role;
mod route;
mod runs;
mod script;
mod sending;
mod series;
mod session;
mod split;
mod stretch;
mod transaction;
mod upkeep;

use std::collections::VecDeque;
use std::sync::Arc;

use self::barrier::{Barriers, Notice};
use self::blocking::Deadlines;
use self::fan_out::FanOut;
pub use self::guard::{LOGIN_LIMITS, PROTECTED, is_protected_from};
use self::holds::Holds;
use self::links::Links;
pub use self::migration::MovingClient;
use self::role::Role;
use self::runs::Runs;
use self::script::Scripts;
use self::split::Locator;
use self::upkeep::Upkeep;
use crate::base::{ClientId, Commit, CoreId, CoreSet};
use crate::client::{Clients, Transaction};
use crate::driver::Action;
use crate::executor::{Executor, Reply, Runner};
use crate::keyspace::ReplyTo;
use crate::pubsub::{ChannelCounts, Hub, PublishBatch};
use crate::replication::Member;
use crate::stream_subscription::Feeds;

/// What frontends send each other.
pub enum Message {
    Publishes(Box<PublishBatch>),
    /// Asks for an echo behind everything that the receiver has sent.
    Barrier(CoreId, Arc<[Notice]>),
    Echo(CoreId),
}

pub struct Frontend {
    id: CoreId,
    clients: Clients,
    hub: Hub,
    feeds: Feeds,
    runs: Runs,
    locator: Locator,
    links: Links,
    barriers: Barriers,
    deadlines: Deadlines,
    holds: Holds,
    fan_out: FanOut,
    upkeep: Upkeep,
    role: Role,
    scripts: Scripts,
    /// Whether the client that runs under the entered lock has asked for it in order to write.
    may_write_under_lock: bool,
    scratch: Scratch,
    pub actions: VecDeque<Action>,
    has_worked: bool,
}

/// Empty, and kept for their memory.
#[derive(Default)]
struct Scratch {
    reply: Vec<u8>,
    clients: Vec<ClientId>,
    transaction: Option<Box<Transaction>>,
}

impl Frontend {
    pub fn new(id: CoreId, runner: &Runner, member: Option<&Member>) -> Self {
        let config = &runner.config;
        let mut hub = Hub::new(id, config.threads, runner.shared.last_values.clone());
        hub.follow(config);
        hub.relay = member.map(|_| Box::default());
        Self {
            id,
            clients: Clients::default(),
            hub,
            feeds: Feeds::new(id),
            runs: Runs::default(),
            locator: Locator::default(),
            links: Links::default(),
            barriers: Barriers::new(id, config.threads),
            deadlines: Deadlines::default(),
            holds: Holds::new(config),
            fan_out: FanOut::default(),
            upkeep: Upkeep::default(),
            role: Role::new(member, &runner.config),
            scripts: Scripts::new(&runner.shared),
            may_write_under_lock: false,
            scratch: Scratch::default(),
            actions: VecDeque::new(),
            has_worked: false,
        }
    }

    pub fn clients(&self) -> &Clients {
        &self.clients
    }

    pub fn feeds(&self) -> &Feeds {
        &self.feeds
    }

    /// How many messages conflation has ever skipped here.
    pub fn skipped_messages(&self) -> u64 {
        self.hub.skipped
    }

    /// Kept only while someone watches with `TOP`.
    pub fn channel_counts(&mut self) -> &mut Option<Box<ChannelCounts>> {
        &mut self.hub.channel_counts
    }

    #[inline]
    fn address(&self, id: ClientId, ticket: u64) -> ReplyTo {
        ReplyTo {
            core: self.id,
            client: id,
            serial: self.clients[id].serial,
            ticket,
        }
    }

    /// Takes up new settings and users, if there are any.
    #[inline]
    pub fn refresh_config(&mut self, executor: &mut Executor) {
        self.refresh_config_for(executor, None);
    }

    /// `running` is the client whose command may have made a change.
    #[inline]
    fn refresh_config_for(&mut self, executor: &mut Executor, running: Option<ClientId>) {
        if let Some(old_users) = executor.refresh_config() {
            if !Arc::ptr_eq(&old_users, &executor.runner.users) {
                self.review_logins(executor, running);
            }
            self.hub.follow(&executor.runner.config);
            self.follow_pause(&executor.runner);
            self.role.follow_settings(&executor.runner.config);
            self.upkeep.growth = Default::default();
        }
    }

    /// Takes a message whose turn has come. `stamp` is that of its round.
    pub fn receive(&mut self, executor: &mut Executor, stamp: u64, message: Message) {
        self.has_worked = true;
        match message {
            Message::Publishes(batch) => {
                if batch.is_gated {
                    executor.expect_confirmation(stamp);
                }
                let commits = [Commit::Round(stamp)];
                self.hub.deliver(&batch, &commits, &mut self.clients);
            }
            Message::Barrier(from, notices) => {
                notices.iter().for_each(|it| self.heed(executor, it));
                self.barriers.owe_echo(from);
            }
            Message::Echo(from) => self.accept_echo(from),
        }
    }

    pub fn accept(&mut self, executor: &mut Executor, reply: Reply) {
        self.has_worked = true;
        match reply {
            Reply::Answers(batch) => self.accept_answers(executor, batch),
            Reply::Outcomes(outcomes) => self.accept_outcomes(&mut executor.runner, *outcomes),
            Reply::ExportedKeys => self.handle_read(),
            Reply::Snapshots(snapshots) => {
                for (feed, snapshot) in snapshots.0 {
                    let block_cache = &mut executor.block_cache;
                    (self.feeds).show(feed, snapshot, &mut self.clients, block_cache);
                }
            }
        }
    }

    /// Publishes the keyspace notifications that the executor's own work has left.
    #[inline]
    pub fn pass_on_notifications(&mut self, executor: &mut Executor) {
        if !executor.runner.notifications.is_empty() {
            let commit = executor.awaited_commit();
            self.publish_notifications(&mut executor.runner, commit.is_some());
            self.hub.gate_by(commit);
            self.hub.take_reached();
            self.hub.deliver_local(&mut self.clients);
        }
    }

    /// Whether the next round has to take a stamp.
    #[inline]
    pub fn needs_stamp(&self) -> bool {
        self.hub.has_remote() || self.barriers.needs_stamp
    }

    #[inline]
    pub fn has_messages(&self) -> bool {
        self.hub.has_remote() || self.barriers.has_messages()
    }

    /// Sends what has been published for other cores. It comes first in a round, so that no reply
    /// overtakes a message which was published before it.
    pub fn send_publishes(
        &mut self,
        executor: &mut Executor,
        stamp: u64,
        mut send: impl FnMut(CoreId, Message),
    ) {
        let ((commits, batches), mut gated) = (self.hub.take_remote(), CoreSet::default());
        for (core, batch) in batches {
            if batch.is_gated {
                gated.insert(core);
            }
            send(core, Message::Publishes(Box::new(batch)));
        }
        if !gated.is_empty() {
            executor.confirm_after(stamp, gated, commits);
        }
    }

    /// Comes last in a round, so that an echo follows all else.
    pub fn send_barriers(&mut self, send: impl FnMut(CoreId, Message)) {
        self.barriers.send(send);
    }

    /// Whether anything was done since the last call.
    #[inline]
    pub fn take_has_worked(&mut self) -> bool {
        std::mem::take(&mut self.has_worked)
    }

    /// When it next needs a turn, on the monotonic clock.
    pub fn deadline_ns(&self, executor: &Executor) -> u64 {
        let is_busy = self.has_messages()
            || self.clients.has_touched()
            || !self.fan_out.is_empty()
            || !self.feeds.lazy_free.is_empty();
        let now_ns = executor.runner.now.monotonic_ns;
        match is_busy {
            true => 0,
            false => (self.deadlines.first_ns())
                .min(self.holds.deadline_ns(now_ns))
                .min(match self.holds.disk.is_empty() {
                    true => u64::MAX,
                    false => self.hub.policies.next_retry_ns(),
                })
                .min(self.runs.deadline_ns())
                .min(self.role.deadline_ns(now_ns))
                .min(self.next_script_ns(now_ns))
                .min(self.upkeep.deadline_ns(&executor.runner)),
        }
    }
}
