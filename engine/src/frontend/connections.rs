//! Opening and closing connections.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::barrier::Notice;
use super::{Frontend, guard};
use crate::acl::Login;
use crate::base::ClientId;
use crate::client::{Client, Stage};
use crate::command::spec::Flags;
use crate::command::{Error, Order, TABLE};
use crate::driver::{Action, Peer};
use crate::executor::{Executor, Runner};
use crate::following::Conduit;

const TOO_MANY_CLIENTS: Error = Error::fixed("ERR max number of clients reached");

impl Frontend {
    /// Returns the new client, and how many others there are.
    fn add_client(&mut self, executor: &mut Executor, peer: Peer) -> (ClientId, u64) {
        self.has_worked = true;
        // It may have been made after this turn began, and after the reply to a new password.
        self.refresh_config(executor);
        let runner = &mut executor.runner;
        let serial = runner.shared.last_serial.fetch_add(1, Ordering::Relaxed) + 1;
        let others = runner.shared.connected.fetch_add(1, Ordering::Relaxed);
        runner.shared.placement.count_arrival(self.id);
        let mut client = Client::new(serial, peer, Login::new(&runner.users), runner.now);
        client.pipeline_output_bytes = runner.config.pipeline_output_limit as usize;
        (self.clients.insert(Box::new(client)), others)
    }

    /// No limit on clients keeps the follower out.
    pub fn connect_follower(
        &mut self,
        executor: &mut Executor,
        peer: Peer,
        conduit: Arc<Conduit>,
    ) -> ClientId {
        let (id, _) = self.add_client(executor, peer);
        let client = &mut self.clients[id];
        (client.conduit, client.is_evictable) = (Some(conduit), false);
        id
    }

    pub fn connect(&mut self, executor: &mut Executor, peer: Peer) -> ClientId {
        let (id, others) = self.add_client(executor, peer);
        let (runner, peer) = (&mut executor.runner, &self.clients[id].peer);
        if guard::is_protected_from(&runner.config, &runner.users, peer) {
            runner.stats.rejected_connections += 1;
            self.dismiss(runner, id, &guard::PROTECTED);
        } else if others < runner.config.maxclients {
            runner.stats.connections += 1;
        } else {
            runner.stats.rejected_connections += 1;
            self.dismiss(runner, id, &TOO_MANY_CLIENTS);
        }
        id
    }

    /// A client that writes and leaves without reading ends this way. So the commands that only
    /// wait for other cores still run first, as they would have on one core.
    pub fn handle_failure(&mut self, executor: &mut Executor, id: ClientId) {
        let Some(client) = self.clients.touch(id) else {
            return;
        };
        let has_work = client.input.has_commands || !client.output.is_settled();
        let last_command = client.last_command.map(|command| &TABLE.all()[command]);
        let may_be_blocked = last_command.is_some_and(|command| command.has(Flags::BLOCKING));
        if !has_work || may_be_blocked || client.is_backlogged() {
            return self.close(executor, id);
        }
        client.has_failed = true;
        client.stage = client.stage.max(Stage::InputEnded);
        client.drop_paused_commands();
    }

    pub fn handle_closed(&mut self, id: ClientId) {
        self.clients.remove(id);
    }

    /// Gives a last error, and closes the connection once that is out.
    pub(super) fn dismiss(&mut self, runner: &mut Runner, id: ClientId, error: &Error) {
        let Some(client) = self.clients.touch(id) else {
            return;
        };
        client.stage = Stage::Draining;
        runner.write_error(error, client.output.tail());
    }

    /// Closes a connection at once, and drops what it has not been sent.
    pub(super) fn close(&mut self, executor: &mut Executor, id: ClientId) {
        let Some(client) = self.clients.get_mut(id) else {
            return;
        };
        if client.has_paused_script {
            // The script goes on in its name. It is closed when that has ended.
            (client.has_failed, client.stage) = (true, Stage::Draining);
            return;
        }
        client.stage = Stage::Closed;
        client.wait_token.withdraw();
        self.has_worked = true;
        self.deadlines.clear(id, client);
        self.holds.take_scrape(client.serial);
        self.end_subscriptions(executor, id);
        let shared = &executor.runner.shared;
        shared.connected.fetch_sub(1, Ordering::Relaxed);
        shared.placement.count_departure(self.id);
        self.actions.push_back(Action::Close(id));
    }

    pub(super) fn end_subscriptions(&mut self, executor: &mut Executor, id: ClientId) {
        let client = &mut self.clients[id];
        self.feeds.unsubscribe_all(id, &mut client.streams);
        if std::mem::take(&mut client.is_monitor) && self.hub.monitors.remove(id) {
            self.announce(executor, Notice::Order(Order::HideCommands(self.id)));
        }
        let own = &mut self.clients[id].subscriptions;
        if !own.is_empty() {
            let index = &executor.runner.shared.index;
            self.hub.topics.unsubscribe_all(index, own);
            // Messages of a transaction that is running do not yet know what they wait for.
            if !self.hub.lacks_commits() {
                self.forget_departures();
            }
        }
    }
}
