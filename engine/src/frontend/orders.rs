//! Carrying out on every core what one client's command asks for.

use super::Frontend;
use super::barrier::Notice;
use crate::base::{ClientId, CoreId};
use crate::command::{Order, TABLE};
use crate::executor::Executor;
use crate::stats::Stats;

impl Frontend {
    /// Gives the client this reply once every core has caught up with its command.
    pub(super) fn reply_behind_barrier(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        reply: &[u8],
    ) {
        self.issue_orders(executor);
        let client = &mut self.clients[id];
        // Commands on keys would otherwise run, and be notified of, before a departure is over.
        let ticket = client.output.reserve(1);
        client.output.hold_commands();
        // The lines of a new monitor follow its `+OK`.
        if client.is_monitor && self.hub.topics.departures.is_empty() {
            client.output.hold_pushes();
        }
        let to = self.address(id, ticket);
        let Some(barrier) = self.barriers.open() else {
            self.forget_departures();
            self.clients[id].release_held_messages();
            return self.answer(to, reply, None);
        };
        barrier.replies.push((to, reply.to_vec()));
        barrier.departures.append(&mut self.hub.topics.departures);
    }

    /// Carries out here the orders that the running command has just given.
    pub(super) fn obey_new_orders(&mut self, executor: &mut Executor) {
        while let Some(order) = (self.barriers.new_orders.get(self.barriers.obeyed_len)).cloned() {
            self.barriers.obeyed_len += 1;
            self.obey(executor, &order);
        }
    }

    /// Passes the orders of the command that has run on to the other cores.
    #[inline]
    pub(super) fn issue_orders(&mut self, executor: &mut Executor) {
        if self.barriers.new_orders.is_empty() {
            return;
        }
        self.obey_new_orders(executor);
        self.barriers.obeyed_len = 0;
        let orders = std::mem::take(&mut self.barriers.new_orders);
        if let Some(barrier) = self.barriers.open() {
            (barrier.notices).extend(orders.into_iter().map(Notice::Order));
        }
    }

    /// Tells every core, this one first, of something that no reply waits for.
    pub(super) fn announce(&mut self, executor: &mut Executor, notice: Notice) {
        self.heed(executor, &notice);
        if let Some(barrier) = self.barriers.open() {
            barrier.notices.push(notice);
        }
    }

    pub(super) fn heed(&mut self, executor: &mut Executor, notice: &Notice) {
        match notice {
            Notice::Order(order) => self.obey(executor, order),
            Notice::Link(link) => self.links.add(link),
            Notice::Unlink(link) => self.links.remove(link),
        }
    }

    fn obey(&mut self, executor: &mut Executor, order: &Order) {
        match order {
            Order::Kill(to) if to.core == self.id && self.clients.addressee(*to).is_some() => {
                self.serve_out_of_turn(executor, to.client);
                self.close(executor, to.client)
            }
            Order::Unblock(to, error) if to.core == self.id => {
                self.end_wait(&mut executor.runner, *to, error.as_ref())
            }
            Order::ResetStats => {
                executor.runner.stats = Stats::new(TABLE.all().len());
                executor.reset_counts();
            }
            Order::ShowCommands(core) => self.hub.monitors.add_core(*core),
            Order::HideCommands(core) => self.hub.monitors.remove_core(*core),
            Order::Checkpoint => executor.request_checkpoint(),
            Order::TakeUpPause => self.barriers.needs_stamp = executor.runner.config.threads > 1,
            Order::Kill(_) | Order::Unblock(..) | Order::TakeUpSettings => {}
        }
    }

    pub(super) fn accept_echo(&mut self, from: CoreId) {
        let Some(barrier) = self.barriers.count_echo(from) else {
            return;
        };
        self.hub.deliver_local(&mut self.clients);
        self.hub.topics.forget(barrier.departures);
        for (to, reply) in barrier.replies {
            if let Some(client) = self.clients.addressee(to) {
                client.release_held_messages();
            }
            self.answer(to, &reply, None);
        }
        for notice in &barrier.notices {
            if let Notice::Link(link) = notice {
                let waiting = self.links.confirm(link).into_iter();
                waiting.for_each(|to| self.clients.release(to));
            }
        }
    }

    /// Delivers what was published here, and then nothing more to those who have unsubscribed.
    pub(super) fn forget_departures(&mut self) {
        self.hub.deliver_local(&mut self.clients);
        let departures = std::mem::take(&mut self.hub.topics.departures);
        self.hub.topics.forget(departures);
    }
}
