//! Deciding where and when a command or a transaction runs.
//!
//! | the work | runs | first waits for earlier replies |
//! | --- | --- | --- |
//! | on this core's shard, with nothing else under way | here, at once | |
//! | on one shard, or in parts that each keep to one | on the owners, in this turn's round | only if it may block |
//! | on shards where one's result decides another's | here, under a lock | yes |
//! | a script | here, under a lock unless it keeps to this core's shard | yes |
//! | on the connection or the server | here | yes |

use super::Frontend;
use super::barrier::Notice;
use super::dispatch::{Dispatch, Request};
use super::links::{Link, Linked, Standing};
use super::split::is_divisible;
use crate::base::{ClientId, CoreSet, ShardSet};
use crate::command::spec::{Flags, Handler};
use crate::executor::{Claimant, Executor};

/// What a command or a transaction needs.
#[derive(Clone, Copy)]
pub struct Needs {
    pub shards: ShardSet,
    /// About how much it will log. Zero if it only reads.
    pub write_bytes: usize,
    /// Whether it can run on the owners of its shards, without its client's core.
    pub is_divisible: bool,
    pub linked: Linked,
}

pub enum Way {
    /// On this core, right now.
    Here,
    /// In this turn's round.
    Forward,
    /// It is offered again when what it has asked for is there.
    Later,
}

impl Frontend {
    #[inline(always)]
    pub(super) fn route(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        request: &Request,
    ) -> Dispatch {
        let command = request.command;
        match command.spec.handler {
            Handler::Transaction(verb) => self.steer(executor, id, request, verb),
            _ if self.clients[id].transaction.is_some() && !command.has(Flags::UNQUEUED) => {
                self.queue(&executor.runner, id, request)
            }
            Handler::Keyed(_) => self.route_keyed(executor, id, request),
            Handler::Session(_) => self.route_session(executor, id, request),
            Handler::Script(form) => self.route_script(executor, id, request, form),
            Handler::Container => unreachable!("a container's arity asks for a subcommand"),
        }
    }

    #[inline(never)]
    fn route_keyed(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        request: &Request,
    ) -> Dispatch {
        let Request { command, args, .. } = *request;
        let mut shards = self.locator.locate(&executor.runner.router, command, args);
        if shards.is_empty() {
            shards.insert(self.id.shard());
        }
        let (sole, may_block) = (shards.sole(), command.may_block(args));
        if may_block && !(self.has_settled(id) && self.is_linked(executor, id, request, shards)) {
            return Dispatch::Later;
        }
        let needs = Needs {
            shards,
            write_bytes: request.write_bytes(),
            is_divisible: sole.is_some()
                || (!may_block && is_divisible(&executor.runner.config, command, args)),
            linked: match self.links.is_empty() {
                true => Linked::default(),
                false => self.links.find(command, args),
            },
        };
        match (self.choose_way(executor, id, needs), sole) {
            (Way::Later, _) => return Dispatch::Later,
            (Way::Here, _) => self.run_keyed(executor, id, request),
            (Way::Forward, Some(shard)) if may_block => {
                self.forward_blocking(executor.round(), id, shard, request)
            }
            (Way::Forward, Some(shard)) => self.forward(executor.round(), id, shard, request),
            (Way::Forward, None) => self.forward_split(executor.round(), id, shards, request),
        }
        Dispatch::Taken
    }

    /// Whether every core knows of the wait that the request may begin. If not, they are told.
    fn is_linked(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        request: &Request,
        shards: ShardSet,
    ) -> bool {
        let router = &executor.runner.router;
        let Some(link) = Link::of(request.command, request.args, shards, router) else {
            return true;
        };
        match self.links.require(link, self.address(id, 0)) {
            Standing::Known(link) => {
                self.clients[id].link = Some(link);
                return true;
            }
            Standing::New(link) => self.announce(executor, Notice::Link(link)),
            Standing::Announced => {}
        }
        self.clients[id].is_held = true;
        false
    }

    pub(super) fn choose_way(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        needs: Needs,
    ) -> Way {
        let (client, runner) = (&mut self.clients[id], &executor.runner);
        let (sole, writes) = (needs.shards.sole(), needs.write_bytes > 0);
        client.trail.prepare(writes);
        let stays = sole.is_some_and(|shard| client.trail.stays_on(shard));
        // Each shard publishes its own notifications, so those of two shards have no order.
        let notifies = !runner.config.notify_keyspace_events.is_empty();
        let is_linked = !needs.linked.shards.is_empty();
        // A wake is in order if nothing of the same connection comes before it on another shard.
        let wake_spans = || writes && (needs.linked.moves || runner.shared.mistyped.is_any());
        let wakes_safely =
            !is_linked || (stays && !notifies && !wake_spans() && !executor.is_locked());
        // If the disk may be full, the parts of one write must all be refused, or none.
        let has_room = || {
            let storage = runner.shared.storage.as_ref();
            storage.is_none_or(|it| it.has_room(needs.shards, needs.write_bytes))
        };
        let may_forward = needs.is_divisible
            && wakes_safely
            // Its replies have to take their place among its messages as they are made.
            && !client.hears_messages()
            && !client.affinity.prefers_locks(client.command_count)
            && (stays || !(notifies || client.trail.has_linked_key))
            && (sole.is_some() || !writes || has_room());
        let is_settled = client.output.is_settled();
        let locked = needs.shards.union(needs.linked.shards);
        let at_hand = if wakes_safely { needs.shards } else { locked };
        let way = if is_settled && self.may_run_here(executor, id, at_hand, needs.write_bytes) {
            Way::Here
        } else if !may_forward {
            self.request_lock(executor, id, locked, needs.write_bytes);
            return Way::Later;
        } else if self.waits_for_ring(id, needs.shards.owners()) {
            return Way::Later;
        } else {
            Way::Forward
        };
        let client = &mut self.clients[id];
        if let Some(shard) = sole {
            client.affinity.count(shard, 1);
        }
        match way {
            Way::Forward => client.trail.has_linked_key |= is_linked,
            _ => client.trail.add_all(at_hand, writes),
        }
        way
    }

    /// For a client with nothing under way.
    fn may_run_here(
        &self,
        executor: &mut Executor,
        id: ClientId,
        shards: ShardSet,
        write_bytes: usize,
    ) -> bool {
        // A write has to be tied in the log to the client's earlier work.
        let may_write = match executor.is_locked() {
            true => self.may_write_under_lock,
            false => self.clients[id].trail.stays_on(self.id.shard()),
        };
        executor.holds_all(shards)
            && (write_bytes == 0 || (may_write && !executor.defers(write_bytes)))
    }

    /// Holds the client until the shards are at hand, or until it may ask for them.
    fn request_lock(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        shards: ShardSet,
        write_bytes: usize,
    ) {
        if !self.has_settled_for_own_core(executor, id) {
            return;
        }
        let client = &mut self.clients[id];
        let shards = client.affinity.widen(shards, client.command_count);
        if self.waits_for_ring(id, shards.owners()) {
            return;
        }
        let (to, round, writes) = (self.address(id, 0), executor.round(), write_bytes > 0);
        let client = &mut self.clients[id];
        client.is_held = true;
        round.span(client.trail.shards(), writes);
        round.lock(shards, write_bytes).clients.push(Claimant {
            to,
            writes,
            received_bytes: client.received_bytes,
        });
    }

    /// Whether all the client's earlier commands are answered. If not, it is held until they are.
    #[inline]
    fn has_settled(&mut self, id: ClientId) -> bool {
        let output = &mut self.clients[id].output;
        output.hold_commands();
        output.is_settled()
    }

    /// The same, for work that has to run on this core. If it stands in a pipeline, more such work
    /// is likely to follow.
    #[inline]
    pub(super) fn has_settled_for_own_core(&mut self, executor: &Executor, id: ClientId) -> bool {
        let is_settled = self.has_settled(id);
        let client = &mut self.clients[id];
        if !is_settled || (executor.is_locked() && client.command_count > client.locked_at_count) {
            client.affinity.prefer_locks(client.command_count);
        }
        is_settled
    }

    /// Holds a client back while a ring to one of these cores is full.
    #[inline]
    pub(super) fn waits_for_ring(&mut self, id: ClientId, cores: CoreSet) -> bool {
        let waits = self.holds.congested.meets(cores);
        if waits && !std::mem::replace(&mut self.clients[id].is_held, true) {
            self.holds.rings.push((self.address(id, 0), cores));
        }
        waits
    }
}
