//! Deciding where and when a client's command runs.
//!
//! | the command | runs | first waits for earlier replies |
//! | --- | --- | --- |
//! | on keys of one shard | on that shard's core | only if it may block |
//! | on keys of several shards | here, under a lease | yes |
//! | on the connection or the server | here | yes |
//! | `EXEC` | as its commands would together | yes |

use super::Core;
use super::lease::Work;
use super::memory::{OUT_OF_MEMORY, takes_memory};
use super::message::{Form, Origin};
use super::runner::Mode;
use crate::client::{Depth, Stage, Transaction};
use crate::command::spec::{Flags, Handler, Verb};
use crate::command::{Command, Continuation, Error, TABLE, transaction};
use crate::driver::{ClientId, ShardId};
use crate::keyspace::ReplyTo;
use crate::routing::ShardSet;

#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Dispatch {
    Taken,
    /// Nothing was done. The command is offered again when the client has been touched.
    Later,
}

/// What a command needs to know about the cores.
pub fn depth_of(command: &Command) -> Option<Depth> {
    if command.has(Flags::REPORTS_CLIENTS) {
        return Some(Depth::Clients);
    }
    command.has(Flags::REPORTS_CORES).then_some(Depth::Figures)
}

impl Core {
    /// `frame` is the request in RESP.
    #[inline]
    pub(super) fn dispatch(&mut self, id: ClientId, args: &[&[u8]], frame: &[u8]) -> Dispatch {
        if self.room.is_awaited && self.waits_for_room(id, args) {
            return Dispatch::Later;
        }
        let dispatch = match self.admit(id, args) {
            Some(command) if self.hub.monitors.are_anywhere() => {
                self.route_in_view(id, command, args, frame)
            }
            Some(command) => self.route(id, command, args, frame),
            None => Dispatch::Taken,
        };
        if dispatch == Dispatch::Taken {
            self.clients[id].end_command();
        }
        dispatch
    }

    /// Finds the command, or refuses the request.
    #[inline]
    fn admit(&mut self, id: ClientId, args: &[&[u8]]) -> Option<&'static Command> {
        let command = match TABLE.resolve(args) {
            Ok(command) => command,
            Err(_) if self.drops_http(id, args[0]) => return None,
            Err(error) => return self.refuse(id, None, error),
        };
        let client = &mut self.clients[id];
        client.last_command = Some(command.id);
        if client.has_failed && command.has(Flags::BLOCKING) {
            // It would take a job that nobody gets.
            client.stage = Stage::Draining;
            return None;
        }
        let error = if !command.spec.accepts(args.len()) {
            Error::arity(&command.full_name)
        } else if client.transaction.is_some() && command.has(Flags::NO_MULTI) {
            transaction::NOT_ALLOWED
        } else if !client.login.is_unrestricted()
            && let Some(error) = self.objection(id, command, args)
        {
            error
        } else if self.is_out_of_memory && takes_memory(command, &self.clients[id]) {
            OUT_OF_MEMORY
        } else if self.clients[id].is_in_subscriber_mode() && !command.has(Flags::WHILE_SUBSCRIBED)
        {
            Error::subscribers_only(&command.full_name)
        } else {
            return Some(command);
        };
        self.refuse(id, Some(command), error)
    }

    #[cold]
    pub(super) fn refuse<T>(
        &mut self,
        id: ClientId,
        command: Option<&Command>,
        mut error: Error,
    ) -> Option<T> {
        let client = &mut self.clients[id];
        if let Some(transaction) = &mut client.transaction {
            transaction.is_spoiled = true;
        }
        if let Some(command) = command {
            self.runner.stats.commands[command.id].rejected += 1;
            if matches!(command.spec.handler, Handler::Transaction(Verb::Exec)) {
                (client.transaction, client.watched) = (None, None);
                error = transaction::aborted_by(&error);
            }
        } else {
            client.last_command = None;
        }
        self.runner.write_error(&error, client.output.tail());
        None
    }

    #[inline(always)]
    pub(super) fn route(
        &mut self,
        id: ClientId,
        command: &'static Command,
        args: &[&[u8]],
        frame: &[u8],
    ) -> Dispatch {
        let router = self.runner.router;
        match command.spec.handler {
            Handler::Transaction(verb) => self.steer(id, command, verb, args),
            _ if self.clients[id].transaction.is_some() && !command.has(Flags::UNQUEUED) => {
                self.queue(id, command, args, frame)
            }
            Handler::Keyed(_) => {
                let shard = match command.sole_key {
                    _ if router.shard_count() == 1 => self.id,
                    Some(index) => router.shard_of(args[index]),
                    None => match command.shards(args, router) {
                        shards if shards.is_empty() => self.id,
                        shards => match shards.sole() {
                            Some(shard) => shard,
                            None => {
                                return self.run_here(
                                    id,
                                    shards,
                                    None,
                                    Work::Command(command, args, frame),
                                );
                            }
                        },
                    },
                };
                self.run_on_shard(id, shard, command, args, frame)
            }
            Handler::Session(_) => {
                let shards = if command.spec.keys.is_empty() && !command.has(Flags::ALL_SHARDS) {
                    ShardSet::default()
                } else {
                    command.shards(args, router)
                };
                self.run_here(
                    id,
                    shards,
                    depth_of(command),
                    Work::Command(command, args, frame),
                )
            }
            Handler::Container => unreachable!("a container's arity asks for a subcommand"),
        }
    }

    /// Whether a command of one of this core's clients may run on this core's shard right now.
    #[inline]
    pub(super) fn is_shard_free(&self) -> bool {
        self.shard.is_some() && self.own_backlog_len == 0 && self.missing.is_empty()
    }

    /// Whether a request that writes to this core's shard has to wait for the disk.
    #[inline]
    pub(super) fn defers(&mut self, request_bytes: usize) -> bool {
        let shard = self.shard.as_mut().expect("the shard is here");
        shard.journal.defers(request_bytes)
    }

    #[inline]
    pub(super) fn origin(&self, id: ClientId, ticket: u64) -> Origin {
        let client = &self.clients[id];
        let to = ReplyTo {
            core: self.id,
            client: id,
            serial: client.serial,
            ticket,
        };
        Origin {
            to,
            db: client.db,
            protocol: client.protocol,
        }
    }

    /// Whether all the client's earlier commands are done. If not, it is held until they are.
    #[inline]
    pub(super) fn has_settled(&mut self, id: ClientId) -> bool {
        let output = &mut self.clients[id].output;
        output.hold_commands();
        output.is_settled()
    }

    #[inline]
    fn run_on_shard(
        &mut self,
        id: ClientId,
        shard: ShardId,
        command: &Command,
        args: &[&[u8]],
        frame: &[u8],
    ) -> Dispatch {
        let may_block = command.may_block(args);
        if may_block && !self.has_settled(id) {
            return Dispatch::Later;
        }
        let writes = command.has(Flags::WRITE);
        if shard != self.id || !self.is_shard_free() || (writes && self.defers(frame.len())) {
            if self.must_wait_for_ring(id) {
                return Dispatch::Later;
            }
            let form = if may_block {
                Form::MayBlock(self.clients[id].wait_token.clone())
            } else {
                Form::Plain
            };
            self.forward(id, shard, form, command.spec.flags, frame);
            return Dispatch::Taken;
        }
        let mut origin = self.origin(id, 0);
        let client = &mut self.clients[id];
        let shards = std::slice::from_mut(self.shard.as_mut().expect("the shard is free"));
        let offset = client.output.offset();
        match self.runner.run(
            shards,
            &origin,
            command,
            args,
            Mode::Alone,
            client.output.tail(),
        ) {
            Continuation::Done if self.runner.notifications.is_empty() => {}
            // Its reply may stand behind those of other cores, and its notifications follow it.
            Continuation::Done => client.output.hold_pushes(),
            Continuation::Streamed(streamed) => client.output.continue_with(streamed),
            Continuation::Block(block) => {
                origin.to.ticket = client.await_wake();
                self.runner
                    .enlist(shards, &origin, client.wait_token.clone(), *block);
            }
        }
        self.after_own_command();
        self.gate_output(id, offset);
        Dispatch::Taken
    }

    /// Holds a client back while what it would send cannot get into a ring.
    #[inline]
    pub(super) fn must_wait_for_ring(&mut self, id: ClientId) -> bool {
        let is_congested = self.mesh.is_congested();
        self.clients[id].waits_for_ring = is_congested;
        is_congested
    }

    fn queue(&mut self, id: ClientId, command: &Command, args: &[&[u8]], frame: &[u8]) -> Dispatch {
        let (client, router) = (&mut self.clients[id], self.runner.router);
        let transaction = client.transaction.as_mut().expect("the client is in MULTI");
        if !transaction.is_spoiled {
            transaction.frames.extend_from_slice(frame);
            transaction.len += 1;
            transaction.writes |= command.has(Flags::WRITE);
            transaction.takes_memory |= command.has(Flags::DENYOOM);
            match command.sole_key {
                Some(index) => transaction.shards.insert(router.shard_of(args[index])),
                None => transaction.shards = transaction.shards.union(command.shards(args, router)),
            }
            match command.spec.handler {
                // Even without a key, such a command runs on some shard.
                Handler::Keyed(_) if transaction.shards.is_empty() => {
                    transaction.shards.insert(self.id)
                }
                Handler::Keyed(_) => {}
                _ => transaction.needs_session = true,
            }
            transaction.depth = transaction.depth.max(depth_of(command));
        }
        client.output.tail().extend_from_slice(b"+QUEUED\r\n");
        Dispatch::Taken
    }

    fn steer(&mut self, id: ClientId, command: &Command, verb: Verb, args: &[&[u8]]) -> Dispatch {
        let client = &mut self.clients[id];
        let result = match (verb, &client.transaction) {
            (Verb::Exec, Some(transaction)) if !transaction.is_spoiled => return self.exec(id),
            (Verb::Multi, Some(_)) => Err(transaction::NESTED),
            (Verb::Exec, None) => Err(transaction::EXEC_WITHOUT_MULTI),
            (Verb::Discard, None) => Err(transaction::DISCARD_WITHOUT_MULTI),
            (Verb::Multi, None) => {
                client.transaction = Some(Box::<Transaction>::default());
                Ok(())
            }
            (Verb::Exec | Verb::Discard, Some(_)) => {
                (client.transaction, client.watched) = (None, None);
                if verb == Verb::Exec {
                    Err(transaction::SPOILED)
                } else {
                    Ok(())
                }
            }
        };
        let out = client.output.tail();
        match result {
            Ok(()) => out.extend_from_slice(b"+OK\r\n"),
            Err(error) => self.runner.fail(command, &error, out, out.len()),
        }
        self.runner.count(self.origin(id, 0).to, command, args);
        self.pass_on_side_effects();
        Dispatch::Taken
    }

    fn exec(&mut self, id: ClientId) -> Dispatch {
        let client = &self.clients[id];
        let transaction = client.transaction.as_ref().expect("the client is in MULTI");
        let watched_shards = client.watched.as_ref().map(|watched| watched.shards);
        let can_travel = !transaction.needs_session && watched_shards.is_none();
        let (shards, depth) = (
            transaction.shards.union(watched_shards.unwrap_or_default()),
            transaction.depth,
        );
        match shards.sole() {
            Some(shard) if can_travel && shard != self.id => {
                if !self.has_settled(id) || self.must_wait_for_ring(id) {
                    return Dispatch::Later;
                }
                let transaction = self.clients[id]
                    .transaction
                    .take()
                    .expect("the client is in MULTI");
                let mut flags = Flags::LONG_REPLY;
                flags.set(Flags::WRITE, transaction.writes);
                self.forward(
                    id,
                    shard,
                    Form::Transaction(transaction.len),
                    flags,
                    &transaction.frames,
                );
                self.clients[id].output.hold_commands();
                Dispatch::Taken
            }
            _ => self.run_here(id, shards, depth, Work::Exec),
        }
    }
}
