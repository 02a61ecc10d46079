//! The usual way of a pipeline: commands on keys, from a client and on a server with nothing special
//! about them.
//!
//! No such command can change what [`super::dispatch`] and [`super::route`] look at, so that is looked
//! at once for a whole series. Its commands all run on this core's shard, or all join this turn's round.
//! Whatever a series does not take is left to those two.

use std::sync::Arc;

use ringtide_resp::{Args, Limits, RequestParser};

use super::Frontend;
use super::dispatch::Request;
use super::forward::{add, head, origin, weight};
use super::split::{Listing, Locator, is_answered_by_key, is_divisible};
use super::stretch::Stretch;
use crate::acl::User;
use crate::base::{ClientId, ShardId, short};
use crate::client::ReplyMode;
use crate::command::spec::Flags;
use crate::command::{Command, TABLE};
use crate::config::Config;
use crate::executor::{Executor, Form, Head, Mode};
use crate::keyspace::journal::Journal;
use crate::server::Shared;

/// The input from which a series takes its requests.
pub struct Pipeline<'r, 'p> {
    pub parser: &'p mut RequestParser,
    pub limits: Limits,
    /// What has not been taken.
    pub rest: &'r [u8],
    /// No request is begun in this much of its end.
    pub spared_len: usize,
}

/// A request that may be part of a series.
#[derive(Clone, Copy)]
struct Plain {
    command: &'static Command,
    /// `None` if it is answered by key, and its keys are on several shards.
    shard: Option<ShardId>,
    len: usize,
}

impl Plain {
    /// About how much it will log, if it writes.
    #[inline(always)]
    fn write_bytes(self) -> Option<usize> {
        self.command.has(Flags::WRITE).then_some(self.len)
    }

    #[inline(always)]
    fn may_be_forwarded(self, config: &Config, args: &[&[u8]]) -> bool {
        match self.shard {
            Some(_) => !self.command.may_block(args),
            None => is_divisible(config, self.command, args),
        }
    }
}

/// A command, and how to recognize its name as a client has spelled it.
#[derive(Clone, Copy)]
struct Named {
    command: &'static Command,
    len: usize,
    ends: [u64; 2],
}

impl Named {
    /// `None` unless it is a command on keys.
    #[inline(always)]
    fn find(name: &[u8]) -> Option<Self> {
        Some(Self {
            command: TABLE.find(name).filter(|it| it.is_keyed)?,
            len: name.len(),
            ends: short::ends(name),
        })
    }

    #[inline(always)]
    fn is(&self, name: &[u8]) -> bool {
        name.len() == self.len && short::has_ends(name, &self.ends, || false)
    }
}

/// Tells which requests those are.
struct Screen {
    /// The next command is likely to be the same as the last.
    last: Named,
    /// The only shard, if there is no other.
    sole_shard: Option<ShardId>,
    /// `None` if the client may do anything.
    user: Option<Arc<User>>,
    has_renames: bool,
}

impl Screen {
    #[inline(always)]
    fn pass(
        &mut self,
        (args, len): (&[&[u8]], usize),
        shared: &Shared,
        locator: &mut Locator,
    ) -> Option<Plain> {
        if !self.last.is(args[0]) {
            self.last = Named::find(args[0])?;
        }
        let command = self.last.command;
        let is_plain = command.spec.accepts(args.len())
            && !(self.has_renames && shared.renames.find(args[0]).is_some())
            && (self.user.as_ref()).is_none_or(|user| user.check(command, args).is_ok());
        let shard = match (self.sole_shard, command.sole_key) {
            _ if !is_plain => return None,
            (Some(shard), _) => Some(shard),
            (None, Some(at)) => Some(locator.shard_of(&shared.router, args[at])),
            (None, None) => locate_several(locator, shared, command, args)?,
        };
        Some(Plain {
            command,
            shard,
            len,
        })
    }
}

/// [`Plain::shard`] of a command that may have several keys, if it is plain.
#[inline(never)]
fn locate_several(
    locator: &mut Locator,
    shared: &Shared,
    command: &Command,
    args: &[&[u8]],
) -> Option<Option<ShardId>> {
    if command.spec.split.is_none() || command.keys.is_empty() || command.may_block(args) {
        return None;
    }
    let shards = locator.locate(&shared.router, command, args);
    let sole = shards.sole();
    (sole.is_some() || (!shards.is_empty() && is_answered_by_key(command))).then_some(sole)
}

impl<'r> Pipeline<'r, '_> {
    /// Parses the next request, and returns its length.
    #[inline(always)]
    fn peek(&mut self, args: &mut Args<'r>) -> Option<usize> {
        (self.rest.len() > self.spared_len).then_some(())?;
        match self.parser.parse(self.rest, &self.limits, args) {
            Ok(ringtide_resp::Request::Command { consumed }) => Some(consumed),
            _ => None,
        }
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> &'r [u8] {
        self.rest.split_off(..len).expect("it was parsed")
    }
}

impl Frontend {
    /// Takes as much of the pipeline as makes a series. Its first request is in `args`, and `len` bytes
    /// long. Returns false, and has changed nothing, if that one has to go the general way.
    #[inline]
    pub(super) fn take_series<'r>(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        pipeline: &mut Pipeline<'r, '_>,
        (args, len): (&mut Args<'r>, usize),
    ) -> bool {
        let (client, runner) = (&self.clients[id], &executor.runner);
        let is_client_plain = client.transaction.is_none()
            && client.reply_mode == ReplyMode::On
            && !client.has_failed
            && !client.hears_messages()
            && !client.login.needs_password();
        let Some(last) = is_client_plain.then(|| Named::find(args[0])).flatten() else {
            return false;
        };
        let screen = &mut Screen {
            last,
            sole_shard: (runner.router.shard_count() == 1).then_some(self.id.shard()),
            user: (!client.login.is_unrestricted()).then(|| client.login.user().clone()),
            has_renames: runner.config.has_renames(),
        };
        let is_settled = client.output.is_settled();
        match screen.pass((args, len), &runner.shared, &mut self.locator) {
            Some(first) if self.is_plain(executor) => {
                match is_settled && first.shard == Some(self.id.shard()) {
                    true => self.run_series(executor, id, (pipeline, screen), (args, first)),
                    false => self.forward_series(executor, id, (pipeline, screen), (args, first)),
                }
            }
            _ => false,
        }
    }

    /// Whether the server holds back and refuses nothing, and nobody has to see what runs.
    #[inline]
    fn is_plain(&self, executor: &Executor) -> bool {
        let memory = executor.memory();
        !(memory.is_awaited
            || memory.is_exhausted
            || self.role.may_object()
            || self.scripts.are_long
            || self.holds.pause_end_ns.is_some()
            || self.hub.monitors.are_anywhere()
            || executor.is_locked())
            && (self.links.is_empty() || executor.runner.router.shard_count() == 1)
    }

    #[inline(never)]
    fn run_series<'r>(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        (pipeline, screen): (&mut Pipeline<'r, '_>, &mut Screen),
        (args, first): (&mut Args<'r>, Plain),
    ) -> bool {
        let (client, own) = (&mut self.clients[id], self.id.shard());
        if !client.trail.keeps_to(own) || !executor.may_run_series() {
            return false;
        }
        let (mut count, mut flags, mut last) = (0, Flags::empty(), first.command);
        let mut take = |pipeline: &mut Pipeline, plain: Plain, journal: &mut Journal| {
            if plain.shard != Some(own) || plain.write_bytes().is_some_and(|it| journal.defers(it))
            {
                return None;
            }
            pipeline.take(plain.len);
            (count, flags, last) = (count + 1, flags | plain.command.flags, plain.command);
            Some(plain.command)
        };
        if take(pipeline, first, &mut executor.at_hand().1[0].journal).is_none() {
            return false;
        }
        // That holds up to the command which begins a batch of the log.
        let commit = executor.begin_series();
        let (origin, offset) = (origin(client), client.output.offset());
        let room = client.room_for_replies();
        let ((runner, shards), out) = (executor.at_hand(), client.output.tail());
        let (start, locator) = (out.len(), &mut self.locator);
        let next = |args: &mut Args<'r>, shared: &Shared, journal: &mut Journal, end: usize| {
            let len = pipeline.peek(args).filter(|_| end - start <= room)?;
            let plain = screen.pass((args, len), shared, locator)?;
            take(pipeline, plain, journal)
        };
        let interruption =
            runner.run_series(&mut shards[0], origin, (first.command, args), out, next);

        commit.inspect(|&commit| client.output.gate(offset, commit));
        client.trail.add(own, flags.contains(Flags::WRITE));
        client.affinity.count(own, count);
        client.last_command = Some(last.id);
        client.command_count += u64::from(count);
        if let Some(it) = interruption {
            let offset = offset + (it.start - start) as u64;
            self.follow_up(executor, id, offset, it.continuation);
        }
        true
    }

    #[inline(never)]
    fn forward_series<'r>(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        (pipeline, screen): (&mut Pipeline<'r, '_>, &mut Screen),
        (args, mut plain): (&mut Args<'r>, Plain),
    ) -> bool {
        let (client, (round, runner)) = (&mut self.clients[id], executor.round_and_runner());
        if !plain.may_be_forwarded(&runner.config, args)
            || client.trail.has_linked_key
            || client.affinity.prefers_locks(client.command_count)
            || !runner.config.notify_keyspace_events.is_empty()
            || !self.holds.congested.is_empty()
        {
            return false;
        }
        let flight = self.runs.continue_run(round.number(), id, client, 0);
        let alone = head(client, plain.command, Mode::Alone, Form::Whole);
        let (mut goes_on, mut spare_args) = (true, Args::new());
        let (mut args, mut next_args) = (args, &mut spare_args);
        while goes_on {
            let writes = plain.command.has(Flags::WRITE);
            let (mut stretch, mut listing) = (Stretch::begin(writes, flight, client), None);
            while goes_on && plain.command.has(Flags::WRITE) == writes {
                let (command, input) = (plain.command, pipeline.rest);
                let frame = pipeline.take(plain.len);
                client.output.add_weight(weight(command, frame.len()));
                client.command_count += 1;
                // The CPU parses the next request while it finds the shard of this one.
                let next_len = match client.output.holds_commands() {
                    true => None,
                    false => pipeline.peek(next_args),
                };
                let request = Request {
                    command,
                    args,
                    frame,
                };
                let head = Head { command, ..alone };
                if let Some(shard) = plain.shard {
                    let batch = round.batch(shard);
                    add(batch, head, &request);
                    flight.add_place(batch.expect_answers(1));
                    stretch.add(shard);
                    listing = None;
                } else {
                    let to = (&mut *round, &mut *flight);
                    Listing::add(&mut listing, to, (head, &request), &self.locator, input);
                    stretch.add_split(self.locator.shards());
                }
                std::mem::swap(&mut args, &mut next_args);
                if let Some(len) = next_len
                    && let Some(next) = screen.pass((args, len), &runner.shared, &mut self.locator)
                    && next.may_be_forwarded(&runner.config, args)
                {
                    plain = next;
                } else {
                    goes_on = false;
                }
            }
            stretch.end(round, flight, client);
        }
        client.last_command = Some(plain.command.id);
        true
    }
}
