//! Running work on a client's own core, where the connection's state is at hand.

use ringtide_resp::{Args, Writer};

use super::Core;
use super::dispatch::depth_of;
use super::exec_reply::ExecReply;
use super::lease::Work;
use super::message::Held;
use super::runner::{Mode, next_request};
use crate::client::{ReplyMode, Stage, StreamedReply, Watched};
use crate::command::spec::{Flags, Handler, SessionHandler};
use crate::command::{Command, Continuation, Session, TABLE};
use crate::driver::ClientId;
use crate::keyspace::Keyspace;
use crate::stats::ShardReport;

/// The scratch buffer for replies keeps this much room.
const RETAINED_BYTES: usize = 64 * 1024;

impl Core {
    /// With a ticket the work has waited for a lease. Without, its reply is the client's next.
    #[inline]
    pub(super) fn run_work(
        &mut self,
        held: &mut Held,
        id: ClientId,
        work: Work,
        ticket: Option<u64>,
    ) {
        self.clients[id].release_held_messages();
        let mut reply = std::mem::take(&mut self.scratch_reply);
        match work {
            Work::Exec => {
                let streamed = self.run_transaction(held, id, &mut reply);
                self.place_long_reply(id, ticket, &reply, streamed);
                // What it published to itself, or subscribed to, follows its reply.
                self.clients[id].output.hold_pushes();
                self.issue_orders();
            }
            Work::Command(command, args, _) => match command.spec.handler {
                Handler::Session(handler) => {
                    self.run_session(held, id, command, handler, args, &mut reply);
                    self.finish_session_command(id, command, ticket, &reply);
                }
                _ => {
                    let origin = self.origin(id, ticket.expect("several shards take a lease"));
                    if let Some(block) = self.runner.run_and_post(
                        &mut held.shards,
                        &origin,
                        command,
                        args,
                        Mode::Alone,
                    ) {
                        self.runner.enlist(
                            &mut held.shards,
                            &origin,
                            self.clients[id].wait_token.clone(),
                            *block,
                        );
                    }
                }
            },
        }
        reply.clear();
        reply.shrink_to(RETAINED_BYTES);
        self.scratch_reply = reply;
        if !self.clients[id].subscriptions.is_empty() || !self.hub.topics.departures.is_empty() {
            self.forget_departures();
        }
        self.pass_on_side_effects();
    }

    #[inline]
    fn finish_session_command(
        &mut self,
        id: ClientId,
        command: &Command,
        ticket: Option<u64>,
        reply: &[u8],
    ) {
        // The confirmations of subscriptions are pushes, which `CLIENT REPLY` does not silence.
        let is_confirmation = command
            .spec
            .flags
            .contains(Flags::PUBSUB.union(Flags::WHILE_SUBSCRIBED));
        let client = &mut self.clients[id];
        let is_muted = client.reply_mode != ReplyMode::On;
        client.output.is_muted = is_muted && !is_confirmation;
        let has_departed = is_confirmation && !self.hub.topics.departures.is_empty();
        if command.has(Flags::AWAITS_CHECKPOINT) && reply.is_empty() {
            self.await_checkpoint(id);
        } else if command.has(Flags::AWAITS_SCRAPE) {
            self.await_census(id);
        } else if has_departed || !self.barriers.new_orders.is_empty() {
            self.reply_behind_barrier(id, ticket, reply);
        } else {
            self.place_reply(id, ticket, reply);
        }
        if ticket.is_none() {
            self.clients[id].output.is_muted = is_muted;
        }
    }

    #[inline]
    pub(super) fn place_reply(&mut self, id: ClientId, ticket: Option<u64>, reply: &[u8]) {
        self.place_long_reply(id, ticket, reply, None);
    }

    #[inline]
    fn place_long_reply(
        &mut self,
        id: ClientId,
        ticket: Option<u64>,
        reply: &[u8],
        streamed: Option<Box<dyn StreamedReply>>,
    ) {
        let Some(ticket) = ticket else {
            let output = &mut self.clients[id].output;
            output.tail().extend_from_slice(reply);
            if let Some(streamed) = streamed {
                output.continue_with(streamed);
            }
            return;
        };
        let to = self.origin(id, ticket).to;
        let replies = self.runner.replies.to(self.id);
        replies.bytes.extend_from_slice(reply);
        replies.close(to, streamed);
    }

    /// Delivers what was published here, and then nothing more to those who have unsubscribed.
    pub(super) fn forget_departures(&mut self) {
        self.hub.deliver_local(&mut self.clients);
        let departures = std::mem::take(&mut self.hub.topics.departures);
        self.hub.topics.forget(departures);
    }

    #[inline]
    fn run_session(
        &mut self,
        held: &mut Held,
        id: ClientId,
        command: &Command,
        handler: SessionHandler,
        args: &[&[u8]],
        out: &mut Vec<u8>,
    ) {
        // What is at hand may have changed since the survey passed, in a transaction for one.
        if let Some(depth) = depth_of(command) {
            held.survey[self.id.index()].0 = self.report(depth);
            held.shards
                .iter()
                .for_each(|shard| held.survey[shard.id.index()].1 = ShardReport::of(shard));
        }
        let (to, start) = (self.origin(id, 0).to, out.len());
        let (runner, client) = (&mut self.runner, &mut self.clients[id]);
        let mut session = Session {
            reply: Writer::new(out, client.protocol),
            keys: Keyspace::new(
                &mut held.shards,
                client.db,
                runner.router,
                &runner.config,
                runner.now,
                &mut runner.notifications,
            ),
            core: self.id,
            id,
            client,
            hub: &mut self.hub,
            feeds: &mut self.feeds,
            server: &runner.shared,
            config: &runner.config,
            users: &runner.users,
            now: runner.now,
            survey: &held.survey,
            orders: &mut self.barriers.new_orders,
        };
        if let Err(error) = handler(&mut session, args) {
            self.runner.fail(command, &error, out, start);
        }
        if command.has(Flags::ADMIN) {
            self.refresh_config(Some(id));
            self.obey_new_orders();
        } else if command.has(Flags::NO_AUTH) && !self.may_keep_watching(id) {
            // It has logged in as a user who may not see what it is being sent.
            self.clients[id].stage = Stage::Draining;
        }
        self.runner.count(to, command, args);
    }

    fn run_transaction(
        &mut self,
        held: &mut Held,
        id: ClientId,
        out: &mut Vec<u8>,
    ) -> Option<Box<dyn StreamedReply>> {
        let began_ns = self.runner.start_clock();
        let mut reply = ExecReply::new(&self.runner, out);
        let client = &mut self.clients[id];
        let (transaction, protocol) = (
            client.transaction.take().expect("the client is in MULTI"),
            client.protocol,
        );
        client.executing_len = Some(transaction.len);
        if client
            .watched
            .take()
            .is_some_and(|watched| self.has_changed(held, &watched))
        {
            Writer::new(out, protocol).null_array();
        } else {
            Writer::new(out, protocol).array(transaction.len);
            let (mut frames, mut args) = (&transaction.frames[..], Args::new());
            for _ in 0..transaction.len {
                let command = next_request(&mut frames, &mut args);
                if self.refuses_queued(id, (command, &args), transaction.len, out) {
                    continue;
                }
                if !reply.admits(&mut self.runner, command, out) {
                    continue;
                }
                let continuation = if let Handler::Session(handler) = command.spec.handler {
                    self.publish_notifications();
                    self.report_slow_commands();
                    self.run_session(held, id, command, handler, &args, out);
                    Continuation::Done
                } else {
                    let origin = self.origin(id, 0);
                    self.runner.run(
                        &mut held.shards,
                        &origin,
                        command,
                        &args,
                        Mode::InTransaction,
                        out,
                    )
                };
                reply.add(&mut self.runner, continuation, out);
                self.show_to_monitors(id, command, &args);
            }
        }
        self.clients[id].executing_len = None;
        if let Some(word) = transaction.exec_word {
            let exec = TABLE.find(b"exec").expect("EXEC is in the table");
            self.show_to_monitors(id, exec, &[&word]);
        }
        self.publish_notifications();
        self.runner.count_exec(self.origin(id, 0).to, began_ns);
        reply.finish(out)
    }

    fn has_changed(&mut self, held: &mut Held, watched: &Watched) -> bool {
        // Looking a key up removes it if it has expired, which is a change.
        for (db, name) in &watched.keys {
            self.runner.keyspace(&mut held.shards, *db).find(name);
        }
        watched.watch.is_broken()
    }
}
