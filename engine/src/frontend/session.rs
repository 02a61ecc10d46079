//! Running a command on its client's own core, and passing on what it leaves behind.

use std::sync::atomic::Ordering;

use ringtide_resp::Writer;

use super::Frontend;
use super::dispatch::{Dispatch, Request};
use super::forward::origin;
use super::holds::Asked;
use super::links::Linked;
use super::route::{Needs, Way};
use crate::base::{ClientId, CoreId};
use crate::client::{ReplyMode, Stage};
use crate::command::spec::{Flags, Handler};
use crate::command::{Command, Continuation, Error, Session};
use crate::driver::Action;
use crate::executor::{Executor, Mode, Runner};
use crate::keyspace::{Keyspace, ReplyTo};
use crate::pubsub::Timing;
use crate::pubsub::index::TopicKind;
use crate::stats::Remark;
use crate::stats::{Asker, CoreReport, Scope, Scrape, ShardReport};

/// The scratch buffer for replies keeps this much room.
const RETAINED_BYTES: usize = 64 * 1024;

/// What commands with these flags need to know about the cores.
#[inline]
fn scope_of(flags: Flags) -> Option<Scope> {
    let scopes = [
        (Flags::REPORTS_KEYS, Scope::Top),
        (Flags::REPORTS_CLIENTS, Scope::Clients),
        (Flags::REPORTS_CORES, Scope::Counts),
    ];
    let widest = scopes.into_iter().find(|it| flags.contains(it.0));
    widest.map(|(_, scope)| scope)
}

impl Frontend {
    /// Runs a command on keys whose shards are at hand.
    #[inline]
    pub(super) fn run_keyed(&mut self, executor: &mut Executor, id: ClientId, request: &Request) {
        let client = &mut self.clients[id];
        let (origin, offset) = (origin(client), client.output.offset());
        let ((runner, shards), out) = (executor.at_hand(), client.output.tail());
        let Request { command, args, .. } = *request;
        let continuation = runner.run(shards, origin, command, args, Mode::Alone, out);
        self.follow_up(executor, id, offset, continuation);
    }

    /// Does what is left of a command on keys that has run here, whose reply starts at `offset`.
    #[inline]
    pub(super) fn follow_up(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        offset: u64,
        continuation: Continuation,
    ) {
        let (client, (runner, shards)) = (&mut self.clients[id], executor.at_hand());
        match continuation {
            Continuation::Done => {}
            Continuation::Streamed(streamed) => client.output.continue_with(streamed),
            Continuation::Block(block) => {
                runner.enlist(shards, origin(client), self.begin_waiting(id), *block)
            }
        }
        let commit = executor.finish_command();
        if let Some(commit) = commit {
            self.clients[id].output.gate(offset, commit);
        }
        let runner = &mut executor.runner;
        if !runner.notifications.is_empty() || !runner.remarks.is_empty() {
            self.publish_notifications(runner, commit.is_some());
            self.pass_on_side_effects(runner, id);
        }
    }

    pub(super) fn route_session(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        request: &Request,
    ) -> Dispatch {
        let Request { command, args, .. } = *request;
        if !self.has_settled_for_own_core(executor, id)
            || !self.has_scrape(executor, id, command.flags)
        {
            return Dispatch::Later;
        }
        let mut offset = None;
        if !command.keys.is_empty() || command.has(Flags::ALL_SHARDS) {
            let needs = Needs {
                shards: command.shards(args, &executor.runner.router),
                write_bytes: request.write_bytes(),
                is_divisible: false,
                linked: Linked::default(),
            };
            if !needs.shards.is_empty() {
                if let Way::Later = self.choose_way(executor, id, needs) {
                    return Dispatch::Later;
                }
                offset = Some(self.clients[id].output.offset());
            }
        }
        self.clients[id].release_held_messages();
        let mut reply = std::mem::take(&mut self.scratch.reply);
        self.run_session(executor, id, (command, args), false, &mut reply);
        self.place_session_reply(executor, id, command, &reply);
        self.keep_reply_buffer(reply);
        self.finish_session_work(executor, id, offset);
        Dispatch::Taken
    }

    #[inline]
    pub(super) fn keep_reply_buffer(&mut self, mut reply: Vec<u8>) {
        reply.clear();
        reply.shrink_to(RETAINED_BYTES);
        self.scratch.reply = reply;
    }

    /// Whether the figures that commands with these flags report are there. If not, they are sent for.
    #[inline]
    pub(super) fn has_scrape(&mut self, executor: &Executor, id: ClientId, flags: Flags) -> bool {
        scope_of(flags).is_none_or(|scope| self.has_scrape_of(executor, id, scope))
    }

    pub(super) fn has_scrape_of(
        &mut self,
        executor: &Executor,
        id: ClientId,
        scope: Scope,
    ) -> bool {
        let shared = &executor.runner.shared;
        if let Some(asked) = self.holds.scrape_of(self.clients[id].serial) {
            return asked.is_complete;
        }
        self.holds.scrapes.push(Asked {
            to: self.address(id, 0),
            standstill: shared.placement.stand_still(),
            scrape: Scrape::open(&shared.inboxes, scope, Asker::Core(self.id)),
            is_complete: false,
        });
        self.clients[id].is_held = true;
        let others = CoreId::first(shared.inboxes.len()).filter(|&core| core != self.id);
        self.actions.extend(others.map(Action::Wake));
        false
    }

    /// `is_gated` says that what it publishes follows writes of the transaction that it is in.
    #[inline]
    pub(super) fn run_session(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        (command, args): (&Command, &[&[u8]]),
        is_gated: bool,
        out: &mut Vec<u8>,
    ) {
        let (client, start) = (&self.clients[id], out.len());
        self.hub.timing = Timing {
            moment: executor.runner.shared.moment.load(Ordering::Acquire),
            is_gated: is_gated || (client.trail.has_writes && client.output.is_gated()),
        };
        if let Err(error) = self.execute_session(executor, id, (command, args), out) {
            executor.runner.fail(command, &error, out, start);
        }
        if command.has(Flags::ADMIN) {
            self.refresh_config_for(executor, Some(id));
            self.obey_new_orders(executor);
        } else if command.has(Flags::NO_AUTH) && !self.may_keep_watching(id) {
            // It has logged in as a user who may not see what it is being sent.
            self.clients[id].stage = Stage::Draining;
        }
        executor.runner.count(command, args);
    }

    /// Calls the handler, and no more.
    #[inline]
    pub(super) fn execute_session(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        (command, args): (&Command, &[&[u8]]),
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let Handler::Session(handler) = command.spec.handler else {
            panic!("{} works on keys alone", command.full_name)
        };
        let (runner, shards) = executor.at_hand();
        let (mut parts, mut reports) = (Vec::new(), Vec::new());
        let (own_report, shard_reports): (_, Vec<_>);
        if let Some(scope) = scope_of(command.flags) {
            let asked = self.holds.scrape_of(self.clients[id].serial);
            parts = asked
                .and_then(|it| it.scrape.parts())
                .expect("it has waited for them");
            reports.extend(parts.iter().map(|part| (&part.core, &part.shard)));
            // What is at hand may have changed since, in a transaction for one.
            own_report = CoreReport::of(self.id, &runner.stats, &self.clients, scope, runner.now);
            shard_reports = shards
                .iter()
                .map(|it| (it.id, ShardReport::of(it)))
                .collect();
            reports[self.id.index()].0 = &own_report;
            for (shard, report) in &shard_reports {
                reports[shard.index()].1 = report;
            }
        }
        let client = &mut self.clients[id];
        let (config, notifications) = (&runner.config, &mut runner.notifications);
        let mut session = Session {
            reply: Writer::new(out, client.protocol),
            keys: Keyspace::new(
                shards,
                client.db,
                &runner.router,
                config,
                runner.now,
                notifications,
            ),
            core: self.id,
            id,
            client,
            hub: &mut self.hub,
            feeds: &mut self.feeds,
            interpreters: &mut self.scripts.interpreters,
            server: &runner.shared,
            config,
            users: &runner.users,
            now: runner.now,
            parts: &parts,
            reports: &reports,
            orders: &mut self.barriers.new_orders,
        };
        handler(&mut session, args)
    }

    #[inline]
    fn place_session_reply(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        command: &Command,
        reply: &[u8],
    ) {
        // The confirmations of subscriptions are pushes, which `CLIENT REPLY` does not silence.
        let is_confirmation =
            (command.flags).contains(Flags::PUBSUB.union(Flags::WHILE_SUBSCRIBED));
        let client = &mut self.clients[id];
        let is_muted = client.reply_mode != ReplyMode::On;
        client.output.is_muted = is_muted && !is_confirmation;
        let has_departed = is_confirmation && !self.hub.topics.departures.is_empty();
        if command.has(Flags::AWAITS_CHECKPOINT) && reply.is_empty() {
            self.await_checkpoint(executor, id);
        } else if let Some(awaited) = client.awaited.take() {
            self.begin_await(executor, id, *awaited);
        } else if has_departed || !self.barriers.new_orders.is_empty() {
            self.reply_behind_barrier(executor, id, reply);
        } else {
            client.output.tail().extend_from_slice(reply);
        }
        self.clients[id].output.is_muted = is_muted;
    }

    /// Holds a client until the checkpoint that it has just asked for is over.
    fn await_checkpoint(&mut self, executor: &mut Executor, id: ClientId) {
        self.issue_orders(executor);
        let ticket = self.clients[id].output.reserve(1);
        self.clients[id].output.hold_commands();
        let status = executor.runner.shared.storage.as_ref();
        let request = status.expect("only a log has checkpoints").last_request();
        (self.holds.checkpoints).push_back((request, self.address(id, ticket)));
    }

    /// Follows a command on the connection, or a transaction. If it has used shards, `offset` is
    /// where its reply starts.
    #[inline]
    pub(super) fn finish_session_work(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        offset: Option<u64>,
    ) {
        if let Some(offset) = offset {
            let commit = executor.finish_command();
            if let Some(commit) = commit {
                self.clients[id].output.gate(offset, commit);
            }
            self.publish_notifications(&mut executor.runner, commit.is_some());
        }
        if !self.holds.scrapes.is_empty()
            && let Some(asked) = self.holds.take_scrape(self.clients[id].serial)
            && self.barriers.has_messages()
            && let Some(barrier) = self.barriers.open()
        {
            barrier.standstills.push(asked.standstill);
        }
        self.pass_on_side_effects(&mut executor.runner, id);
    }

    /// Sees to what the client's command has published, and to its entry in the slow log.
    #[inline]
    pub(super) fn pass_on_side_effects(&mut self, runner: &mut Runner, id: ClientId) {
        let client = &mut self.clients[id];
        self.hub.gate_by(client.output.awaited_commits());
        let reached = self.hub.take_reached();
        // A message for the client itself comes before the reply to its next command.
        let is_due = client.hears_messages() || !self.hub.topics.departures.is_empty();
        if !reached.is_empty() {
            client.has_published = true;
            self.waits_for_ring(id, reached);
        }
        if is_due {
            self.hub.policies.replay_to(id, &mut self.clients[id]);
            self.forget_departures();
        }
        if !runner.remarks.is_empty() {
            self.log_remarks(runner, self.address(id, 0));
        }
    }

    #[inline]
    pub(super) fn publish_notifications(&mut self, runner: &mut Runner, is_gated: bool) {
        if runner.notifications.is_empty() {
            return;
        }
        runner.drain_notifications(|index, moment, it| {
            self.hub.timing = Timing { moment, is_gated };
            (self.hub).publish(index, TopicKind::Channel, &it.channel, &it.message);
        });
    }

    /// Only a client's own core knows its name and address.
    pub(super) fn log_remarks(&mut self, runner: &mut Runner, to: ReplyTo) {
        for remark in std::mem::take(&mut runner.remarks) {
            let command = match remark {
                Remark::Slow(command) => command,
                Remark::Denied(denial) => {
                    self.log_late_denial(runner, to, denial);
                    continue;
                }
            };
            let client = self.clients.addressee(to);
            let sender = client.map(|client| (client.peer.address.clone(), client.name.clone()));
            let ((address, name), max_len) =
                (sender.unwrap_or_default(), runner.config.slowlog_max_len);
            runner
                .shared
                .slow_commands()
                .add(command, address, name, max_len);
        }
    }
}
