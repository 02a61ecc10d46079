//! The way of a command to the core that owns its shard, and of its reply back.

use ringtide_resp::Args;

use super::Core;
use super::message::{Form, Outcome, Replies, RequestHead, Requests};
use super::parking::Streak;
use super::runner::{Mode, next_request};
use crate::command::spec::Flags;
use crate::driver::{ClientId, ShardId};
use crate::keyspace::ReplyTo;
use crate::pubsub::index::TopicKind;
use crate::stats::SlowCommand;

/// A request counts this much more towards its client's window if its reply may be long,
const LONG_REPLY_WEIGHT: usize = 64;
/// and one more for each so many bytes of its own.
const BYTES_PER_WEIGHT: usize = 1024;

impl Core {
    /// Adds a request to this turn's batch for a shard, which may be this core's own.
    #[inline]
    pub(super) fn forward(
        &mut self,
        id: ClientId,
        shard: ShardId,
        form: Form,
        flags: Flags,
        frames: &[u8],
    ) {
        let client = &mut self.clients[id];
        let weight = if flags.contains(Flags::LONG_REPLY) {
            LONG_REPLY_WEIGHT
        } else {
            1
        } + frames.len() / BYTES_PER_WEIGHT;
        let ticket = if matches!(form, Form::MayBlock(_)) {
            client.await_wake()
        } else {
            client.output.reserve(weight)
        };
        let origin = self.origin(id, ticket);
        self.own_backlog_len += usize::from(shard == self.id);
        let batch = self.requests.to(shard);
        batch.frames.extend_from_slice(frames);
        batch.heads.push(RequestHead {
            origin,
            form,
            writes: flags.contains(Flags::WRITE),
            end: batch.frames.len(),
        });
    }

    pub(super) fn accept_requests(&mut self, requests: Box<Requests>) {
        self.backlog.push_back(requests);
        self.run_backlog();
    }

    /// Runs the requests that wait, for as long as the shard is here and may be used.
    pub(super) fn run_backlog(&mut self) {
        while self.shard.is_some() && self.missing.is_empty() {
            let Some(mut requests) = self.backlog.pop_front() else {
                return;
            };
            self.run_requests(&mut requests);
            if requests.done < requests.heads.len() {
                return self.backlog.push_front(requests);
            }
        }
    }

    fn run_requests(&mut self, requests: &mut Requests) {
        let Requests {
            frames,
            heads,
            done,
        } = requests;
        let mut start = done.checked_sub(1).map_or(0, |last| heads[last].end);
        let (mut args, mut streak) = (Args::new(), Streak::default());
        self.runner.start_clock();
        while let Some(RequestHead {
            origin,
            form,
            writes,
            end,
        }) = heads.get(*done).filter(|_| self.missing.is_empty())
        {
            if *writes && self.defers(end - start) {
                return;
            }
            let mut frames = &frames[start..*end];
            if self.parks(&mut streak, &heads[*done], frames) {
                (start, *done) = (*end, *done + 1);
                continue;
            }
            let shards = std::slice::from_mut(self.shard.as_mut().expect("the shard is here"));
            if let Form::Transaction(len) = form {
                self.runner
                    .run_keyed_transaction(shards, origin, frames, *len);
            } else {
                let command = next_request(&mut frames, &mut args);
                if let Some(block) =
                    self.runner
                        .run_and_post(shards, origin, command, &args, Mode::Alone)
                {
                    let Form::MayBlock(wait_token) = form else {
                        panic!("{} blocked unannounced", command.full_name)
                    };
                    self.runner
                        .enlist(shards, origin, wait_token.clone(), *block);
                }
            }
            self.own_backlog_len -= usize::from(origin.to.core == self.id);
            (start, *done) = (*end, *done + 1);
            self.weigh_replies(&streak, origin.to);
            self.after_own_command();
        }
    }

    /// What follows anything that has used this core's shard on its own.
    #[inline]
    pub(super) fn after_own_command(&mut self) {
        self.pass_on_side_effects();
        let shard = self.shard.as_mut().expect("the shard is here");
        self.commit.position = shard.journal.position();
        if shard.waiters.has_signals() {
            self.serve_own_waiters();
        }
    }

    fn serve_own_waiters(&mut self) {
        let shard = self.shard.as_mut().expect("the shard is here");
        self.missing = self.runner.serve_waiters(std::slice::from_mut(shard));
        self.commit.position = shard.journal.position();
        if !self.missing.is_empty() {
            self.fetch_missing_shards();
        }
        self.pass_on_side_effects();
    }

    /// Passes on the notifications and the entries for the slow log that commands have left.
    #[inline]
    pub(super) fn pass_on_side_effects(&mut self) {
        if !self.runner.notifications.is_empty() {
            self.publish_notifications();
            if !self.defers_local_delivery {
                self.hub.deliver_local(&mut self.clients);
            }
        }
        if !self.runner.slow.is_empty() {
            self.report_slow_commands();
        }
    }

    pub(super) fn publish_notifications(&mut self) {
        // A RESP3 client that hears of its own command gets the reply first.
        for to in self.runner.notifiers.drain(..) {
            if to.core != self.id {
                let notices = self.notices.to(to.core);
                notices.outcomes.push((to, Outcome::Notified));
            } else if let Some(client) = self.clients.addressee(to) {
                client.output.hold_pushes();
            }
        }
        for notification in self.runner.notifications.drain(..) {
            self.hub.publish(
                &self.runner.shared.index,
                TopicKind::Channel,
                &notification.channel,
                &notification.message,
            );
        }
    }

    /// Only a client's own core knows its name and address.
    #[cold]
    pub(super) fn report_slow_commands(&mut self) {
        for (to, command) in std::mem::take(&mut self.runner.slow) {
            if to.core == self.id {
                self.log_slow_command(to, command);
            } else {
                self.runner
                    .replies
                    .to(to.core)
                    .outcomes
                    .push((to, Outcome::Slow(Box::new(command))));
            }
        }
    }

    fn log_slow_command(&mut self, to: ReplyTo, command: SlowCommand) {
        let client = self.clients.addressee(to);
        let (address, name) = client
            .map(|client| (client.peer.address.clone(), client.name.clone()))
            .unwrap_or_default();
        let mut slowlog = self
            .runner
            .shared
            .slowlog
            .lock()
            .expect("a panic stops the process");
        slowlog.add(command, address, name, self.runner.config.slowlog_max_len);
    }

    pub(super) fn accept_replies(&mut self, replies: Replies) {
        let mut start = 0;
        for (to, outcome) in replies.outcomes {
            match outcome {
                Outcome::Reply { end, streamed } => {
                    self.answer(to, &replies.bytes[start..end], streamed);
                    start = end;
                }
                Outcome::Blocked { timeout_ms } => self.begin_wait(to, timeout_ms),
                Outcome::HungUp => self.drop_wait(to),
                Outcome::Denied(denial) => self.refuse_woken(to, *denial),
                Outcome::Parked(shard) => self.note_parking(to, shard),
                Outcome::Slow(command) => self.log_slow_command(to, *command),
                Outcome::Notified => {
                    if let Some(client) = self.clients.addressee(to)
                        && client.output.awaits(to.ticket)
                    {
                        client.output.hold_pushes();
                    }
                }
            }
        }
    }

    /// Fills the place that a ticket has kept.
    #[inline]
    pub(super) fn answer(
        &mut self,
        to: ReplyTo,
        reply: &[u8],
        streamed: Option<Box<dyn crate::client::StreamedReply>>,
    ) {
        let Some(client) = self.clients.addressee(to) else {
            return;
        };
        client.output.complete(to.ticket, reply, streamed);
        if client.blocked.is_some() {
            client.is_urgent = true;
            self.clear_deadline(to.client);
        }
    }
}
