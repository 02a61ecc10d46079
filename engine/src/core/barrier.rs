//! Holding a reply until every other core has caught up.
//!
//! An unsubscribe is confirmed behind a barrier, so that each message that counted the subscriber
//! arrives first. An order, such as that to kill a client, holds on every core before its reply.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Core;
use super::message::Message;
use crate::command::{Order, TABLE};
use crate::driver::{ClientId, ShardId};
use crate::keyspace::ReplyTo;
use crate::pubsub::Departure;
use crate::stats::Stats;

#[derive(Default)]
struct Barrier {
    replies: Vec<(ReplyTo, Vec<u8>)>,
    departures: Vec<Departure>,
    orders: Vec<Order>,
}

pub struct Barriers {
    /// Left by the command that is running, and how many of them this core has carried out.
    pub new_orders: Vec<Order>,
    obeyed_len: usize,
    /// To be sent when the turn ends.
    open: Option<Barrier>,
    sent: VecDeque<Barrier>,
    /// For each core, how many of `sent` it has echoed.
    echoes: Vec<usize>,
    /// The cores whose barriers have come in this turn.
    owed: Vec<ShardId>,
}

impl Barriers {
    pub fn new(core_count: usize) -> Self {
        Self {
            new_orders: Vec::new(),
            obeyed_len: 0,
            open: None,
            sent: VecDeque::new(),
            echoes: vec![0; core_count],
            owed: Vec::new(),
        }
    }

    pub fn has_unsent(&self) -> bool {
        self.open.is_some()
    }

    pub fn echo(&mut self, from: ShardId) {
        self.echoes[from.index()] += 1;
    }

    /// How many barriers every core has echoed. They are passed in the turn after, whose stamp covers
    /// every batch of publishes that came before an echo.
    #[inline]
    pub fn echoed_count(&self) -> usize {
        if self.sent.is_empty() {
            0
        } else {
            self.echoes.iter().copied().min().unwrap_or(0)
        }
    }
}

impl Core {
    pub(super) fn reply_behind_barrier(&mut self, id: ClientId, ticket: Option<u64>, reply: &[u8]) {
        if self.runner.router.shard_count() == 1 {
            self.issue_orders();
            self.forget_departures();
            self.clients[id].release_held_messages();
            return self.place_reply(id, ticket, reply);
        }
        let ticket = ticket.unwrap_or_else(|| self.clients[id].output.reserve(1));
        // Commands on keys would otherwise run, and be notified of, before the departure is over.
        self.clients[id].output.hold_commands();
        // The lines of a new monitor follow its `+OK`.
        if self.clients[id].is_monitor && self.hub.topics.departures.is_empty() {
            self.clients[id].output.hold_pushes();
        }
        let to = self.origin(id, ticket).to;
        self.issue_orders();
        let barrier = self.barriers.open.get_or_insert_default();
        barrier.replies.push((to, reply.to_vec()));
        barrier.departures.append(&mut self.hub.topics.departures);
    }

    /// Carries out here the orders that the running command has just given.
    pub(super) fn obey_new_orders(&mut self) {
        while let Some(order) = self
            .barriers
            .new_orders
            .get(self.barriers.obeyed_len)
            .cloned()
        {
            self.barriers.obeyed_len += 1;
            self.obey(&order);
        }
    }

    /// Passes the orders of the command that has run on to the other cores.
    pub(super) fn issue_orders(&mut self) {
        self.obey_new_orders();
        self.barriers.obeyed_len = 0;
        let orders = std::mem::take(&mut self.barriers.new_orders);
        if !orders.is_empty() && self.runner.router.shard_count() > 1 {
            self.barriers
                .open
                .get_or_insert_default()
                .orders
                .extend(orders);
        }
    }

    /// Gives an order that no command has given and no reply waits for.
    pub(super) fn announce(&mut self, order: Order) {
        self.obey(&order);
        if self.runner.router.shard_count() > 1 {
            self.barriers
                .open
                .get_or_insert_default()
                .orders
                .push(order);
        }
    }

    pub(super) fn accept_barrier(&mut self, from: ShardId, orders: &[Order]) {
        orders.iter().for_each(|order| self.obey(order));
        self.barriers.owed.push(from);
    }

    fn obey(&mut self, order: &Order) {
        match order {
            Order::Kill(to) if to.core == self.id && self.clients.addressee(*to).is_some() => {
                self.serve_out_of_turn(to.client);
                self.close(to.client)
            }
            Order::Unblock(to, error) if to.core == self.id => self.end_wait(*to, error.as_ref()),
            Order::ResetStats => {
                self.runner.stats = Stats::new(TABLE.all().len());
                self.upkeep.resets_shard_counts = true;
                self.reset_shard_counts();
            }
            Order::ShowCommands(core) => self.hub.monitors.add_core(*core),
            Order::HideCommands(core) => self.hub.monitors.remove_core(*core),
            Order::Checkpoint => self.request_checkpoint(),
            Order::Kill(_) | Order::Unblock(..) | Order::TakeUpSettings => {}
        }
    }

    /// Must follow this turn's publishes into the rings.
    #[inline]
    pub(super) fn send_barriers(&mut self) {
        while let Some(core) = self.barriers.owed.pop() {
            self.mesh.send(core, Message::BarrierEcho { from: self.id });
        }
        let Some(mut barrier) = self.barriers.open.take() else {
            return;
        };
        let orders: Arc<[Order]> = std::mem::take(&mut barrier.orders).into();
        for core in self.runner.router.shards().filter(|&core| core != self.id) {
            self.mesh.send(
                core,
                Message::Barrier {
                    from: self.id,
                    orders: orders.clone(),
                },
            );
        }
        self.barriers.sent.push_back(barrier);
        self.barriers.echo(self.id);
    }

    #[inline]
    pub(super) fn pass_barriers(&mut self, count: usize) {
        for _ in 0..count {
            self.has_worked = true;
            self.barriers
                .echoes
                .iter_mut()
                .for_each(|echoes| *echoes -= 1);
            let barrier = self.barriers.sent.pop_front().expect("it was echoed");
            self.hub.topics.forget(barrier.departures);
            for (to, reply) in barrier.replies {
                if let Some(client) = self.clients.addressee(to) {
                    client.release_held_messages();
                }
                self.answer(to, &reply, None);
            }
        }
    }
}
