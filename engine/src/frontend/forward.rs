//! Adding a client's requests to this turn's round, and taking their answers back.

use super::Frontend;
use super::dispatch::Request;
use super::route::Needs;
use crate::base::{ClientId, ShardId, ShardSet};
use crate::client::Client;
use crate::command::spec::{Flags, Split, streams_keyword};
use crate::command::{Command, check_repeats};
use crate::config::Config;
use crate::executor::{Batch, Executor, Form, Head, Mode, Origin, Round, Wait};
use crate::routing::Router;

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

/// A command by itself.
#[inline]
fn head(client: &Client, command: &'static Command, form: Form) -> Head {
    Head {
        command,
        origin: origin(client),
        mode: Mode::Alone,
        form,
        is_last: true,
    }
}

/// Whether a command on several shards can run in parts. One that fails as a whole does not.
pub fn is_divisible(config: &Config, command: &Command, args: &[&[u8]]) -> bool {
    match command.spec.split {
        None => false,
        Some(Split::Sum | Split::Elements) => true,
        Some(Split::Pairs) => args.len() % 2 == 1,
        Some(Split::Streams) => streams_keyword(args).is_some_and(|keyword| {
            let (options, streams) = args.split_at(keyword + 1);
            // Parts are run with their options for each key, and do not wait.
            options.len() <= 8 && check_repeats(config, &streams[..streams.len() / 2]).is_ok()
        }),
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
pub fn follow_trail_to_all(round: &mut Round, client: &mut Client, needs: Needs) {
    let writes = needs.write_bytes > 0;
    if let Some(shard) = needs.shards.sole() {
        return follow_trail(round, client, shard, writes);
    }
    round.span(client.trail.shards().union(needs.shards), writes);
    client.trail.add_all(needs.shards, writes);
}

impl Frontend {
    /// The shards that a command needs. For one that can be split, it notes the shard of each key.
    pub(super) fn locate_keys(
        &mut self,
        router: &Router,
        command: &Command,
        args: &[&[u8]],
    ) -> ShardSet {
        let located = &mut self.scratch.shards;
        located.clear();
        if let Some(index) = command.sole_key {
            return ShardSet::of(self.recent_keys.shard_of(router, args[index]));
        }
        match command.keys {
            [keys] if command.spec.split.is_some() => {
                let mut shards = ShardSet::default();
                for at in keys.0.indices(args) {
                    let shard = self.recent_keys.shard_of(router, args[at]);
                    located.push(shard);
                    shards.insert(shard);
                }
                shards
            }
            _ => command.shards(args, router),
        }
    }

    #[inline]
    pub(super) fn forward(
        &mut self,
        round: &mut Round,
        id: ClientId,
        shard: ShardId,
        request: &Request,
    ) {
        let (client, number) = (&mut self.clients[id], round.number());
        let batch = add(round, client, shard, request, Form::Whole);
        let answer = batch.expect_answers(1);
        let weight = weight(request.command, request.frame.len());
        self.runs.continue_run(number, id, client, weight);
        self.runs.add_answer(shard, answer);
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
        let batch = add(round, &mut self.clients[id], shard, request, Form::MayBlock);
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

    pub(super) fn forward_split(
        &mut self,
        round: &mut Round,
        id: ClientId,
        needs: Needs,
        request: &Request,
    ) {
        let client = &mut self.clients[id];
        follow_trail_to_all(round, client, needs);
        let head = Head {
            mode: Mode::Admitted,
            ..head(client, request.command, Form::Part)
        };
        self.split(round, id, head, needs.shards, request);
    }

    /// Gives each of the shards its keys of a command. [`Self::locate_keys`] has noted them.
    pub(super) fn split(
        &mut self,
        round: &mut Round,
        id: ClientId,
        mut head: Head,
        shards: ShardSet,
        request: &Request,
    ) {
        let (
            Request {
                command,
                args,
                frame,
            },
            located,
        ) = (*request, &self.scratch.shards);
        let split = command.spec.split.expect("it is divisible");
        // Where a key's second argument stands from it, and how far it is to the next key.
        let (options_len, partner, step) = match split {
            Split::Sum | Split::Elements => (1, None, 1),
            Split::Pairs => (1, Some(1), 2),
            Split::Streams => (args.len() - 2 * located.len(), Some(located.len()), 1),
        };
        let client = &mut self.clients[id];
        let weight = weight(command, frame.len());
        self.runs.continue_run(round.number(), id, client, weight);
        let is_by_key = matches!(split, Split::Elements | Split::Streams);
        head.form = match is_by_key {
            true => Form::EachKey {
                options_len: options_len as u32,
            },
            false => Form::Part,
        };
        // The shard that counts the command gets all of it once more, best without a hop.
        let counter = Some(self.id.shard()).filter(|own| shards.contains(*own));
        let (writes, counter) = (
            command.has(Flags::WRITE),
            counter.unwrap_or_else(|| located[0]),
        );
        for shard in shards {
            let batch = round.batch(shard);
            let is_last = head.is_last && shard != counter;
            batch.requests.begin(Head { is_last, ..head });
            (args[..options_len].iter()).for_each(|arg| batch.requests.push_args([arg], frame));
            batch.write_bytes += if writes { frame.len() } else { 0 };
        }
        let flight = self.runs.open_flight();
        for (index, &shard) in located.iter().enumerate() {
            let (batch, at) = (round.batch(shard), options_len + index * step);
            match partner {
                Some(partner) => (batch.requests).push_args([args[at], args[at + partner]], frame),
                None => batch.requests.push_args([args[at]], frame),
            }
            if is_by_key {
                flight.add_part(shard, batch.expect_answers(1));
            }
        }
        if !is_by_key {
            for shard in shards {
                flight.add_part(shard, round.batch(shard).expect_answers(1));
            }
        }
        flight.join_parts(command, shards);
        let requests = &mut round.batch(counter).requests;
        head.form = Form::Original;
        requests.begin(head);
        requests.push_args([frame], frame);
    }

    pub(super) fn accept_answers(&mut self, executor: &mut Executor, batch: Box<Batch>) {
        let mut flight = self.runs.land(batch);
        let mut reply = std::mem::take(&mut self.scratch.reply);
        while let Some(run) = flight.next_complete_run() {
            let to = run.address(self.id);
            let Some(client) = self.clients.addressee(to) else {
                continue;
            };
            let runner = &mut executor.runner;
            let streamed = flight.assemble(&run, runner, client.protocol, &mut reply);
            client.output.complete(to.ticket, &reply, streamed);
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
pub fn add<'a>(
    round: &'a mut Round,
    client: &mut Client,
    shard: ShardId,
    request: &Request,
    form: Form,
) -> &'a mut Batch {
    let write_bytes = request.write_bytes();
    follow_trail(round, client, shard, write_bytes > 0);
    let (batch, head) = (round.batch(shard), head(client, request.command, form));
    batch.requests.push(head, request.args, request.frame);
    batch.write_bytes += write_bytes;
    batch
}
