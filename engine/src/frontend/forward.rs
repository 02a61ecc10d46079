//! Adding a client's requests to this turn's round, and taking their answers back.

use super::Frontend;
use super::dispatch::Request;
use crate::base::{ClientId, ShardId, ShardSet};
use crate::client::Client;
use crate::command::Command;
use crate::command::spec::Flags;
use crate::executor::{Batch, Executor, Form, Head, Mode, Origin, Round, Wait};

/// A request counts this much towards its client's window if its reply may be long,
const LONG_REPLY_WEIGHT: usize = 64;
/// and one more for each so many bytes of its own.
const BYTES_PER_WEIGHT: usize = 1024;

#[inline]
pub fn weight(command: &Command, request_bytes: usize) -> usize {
    let of_reply = match command.has(Flags::LONG_REPLY) {
        true => LONG_REPLY_WEIGHT,
        false => 1,
    };
    of_reply + request_bytes / BYTES_PER_WEIGHT
}

#[inline]
pub fn origin(client: &Client) -> Origin {
    Origin {
        db: client.db,
        protocol: client.protocol,
        user: client.login.user().id,
        marks_use: client.marks_use,
    }
}

/// Of a command outside a transaction.
#[inline]
pub fn head(client: &Client, command: &'static Command, mode: Mode, form: Form) -> Head {
    Head {
        command,
        origin: origin(client),
        mode,
        form,
        is_last: true,
    }
}

/// Keeps a client's work on one shard behind its work on others.
#[inline(always)]
fn follow_trail(round: &mut Round, client: &mut Client, shard: ShardId, writes: bool) {
    if !client.trail.stays_on(shard) {
        let mut shards = client.trail.shards();
        shards.insert(shard);
        round.span(shards, writes);
    }
    client.trail.add(shard, writes);
}

/// The same for work on any number of shards.
pub fn follow_trail_to_all(round: &mut Round, client: &mut Client, shards: ShardSet, writes: bool) {
    if let Some(shard) = shards.sole() {
        return follow_trail(round, client, shard, writes);
    }
    round.span(client.trail.shards().union(shards), writes);
    client.trail.add_all(shards, writes);
}

impl Frontend {
    #[inline]
    pub(super) fn forward(
        &mut self,
        round: &mut Round,
        id: ClientId,
        shard: ShardId,
        request: &Request,
    ) {
        let (client, command) = (&mut self.clients[id], request.command);
        follow_trail(round, client, shard, command.has(Flags::WRITE));
        let weight = weight(command, request.frame.len());
        let flight = self.runs.continue_run(round.number(), id, client, weight);
        let batch = round.batch(shard);
        add(
            batch,
            head(client, command, Mode::Alone, Form::Whole),
            request,
        );
        flight.add_place(batch.expect_answers(1));
        flight.extend_run(ShardSet::of(shard));
    }

    /// The client's later commands wait for its reply.
    pub(super) fn forward_blocking(
        &mut self,
        round: &mut Round,
        id: ClientId,
        shard: ShardId,
        request: &Request,
    ) {
        let wait = self.begin_waiting(id);
        let (client, command) = (&mut self.clients[id], request.command);
        follow_trail(round, client, shard, command.has(Flags::WRITE));
        let batch = round.batch(shard);
        add(
            batch,
            head(client, command, Mode::Alone, Form::MayBlock),
            request,
        );
        batch.waits.push(wait);
    }

    /// Keeps the client's next place for a request that may block.
    pub(super) fn begin_waiting(&mut self, id: ClientId) -> Wait {
        let ticket = self.clients[id].await_wake();
        let client = &self.clients[id];
        Wait {
            to: self.address(id, ticket),
            token: client.wait_token.clone(),
            hears_messages: client.hears_messages(),
        }
    }

    pub(super) fn accept_answers(&mut self, executor: &mut Executor, batch: Box<Batch>) {
        let mut flight = self.runs.land(batch);
        let mut reply = std::mem::take(&mut self.scratch.reply);
        while let Some(run) = flight.next_complete_run() {
            let to = run.address(self.id);
            let (client, runner) = (self.clients.addressee(to), &mut executor.runner);
            // Assembling counts the commands, so it is done for a client that has gone too.
            let protocol = client.as_ref().map(|it| it.protocol).unwrap_or_default();
            let streamed = flight.assemble(&run, runner, protocol, &mut reply);
            if let Some(client) = client {
                client.output.complete(to.ticket, &reply, streamed);
            }
            reply.clear();
            if !runner.remarks.is_empty() {
                self.log_remarks(runner, to);
            }
        }
        self.keep_reply_buffer(reply);
        self.runs.put_back(flight, executor.round());
    }
}

#[inline(always)]
pub fn add(batch: &mut Batch, head: Head, request: &Request) {
    let Request { args, frame, .. } = *request;
    batch.requests.push(head, args, frame);
    batch.write_bytes += request.write_bytes();
}
