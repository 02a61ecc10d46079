//! Opening and closing connections, and sending what is ready for them.

use std::sync::atomic::Ordering;

use super::{Core, guard};
use crate::acl::Login;
use crate::client::{Client, Delivery, Stage};
use crate::command::spec::Flags;
use crate::command::{Error, Order, TABLE};
use crate::driver::{Action, ClientId, Peer};

const TOO_MANY_CLIENTS: Error = Error::fixed("ERR max number of clients reached");
/// How many slices of a long reply one client gets in a turn.
const SLICES_PER_TURN: usize = 4;

impl Core {
    pub fn connect(&mut self, peer: Peer) -> ClientId {
        self.has_worked = true;
        // It may have been made after this turn began, and after the reply to a new password.
        self.refresh_config(None);
        let shared = &self.runner.shared;
        let serial = shared.last_serial.fetch_add(1, Ordering::Relaxed) + 1;
        let others = shared.connected.fetch_add(1, Ordering::Relaxed);
        let is_unwelcome = guard::is_protected_from(&self.runner.config, &self.runner.users, &peer);
        let login = Login::new(&self.runner.users);
        let id = self
            .clients
            .insert(Client::new(serial, peer, login, self.runner.now));
        self.clients[id].pipeline_output_bytes = self.runner.config.pipeline_output_limit as usize;
        if is_unwelcome {
            self.runner.stats.rejected_connections += 1;
            self.dismiss(id, &guard::PROTECTED);
        } else if others < self.runner.config.maxclients {
            self.runner.stats.connections += 1;
        } else {
            self.runner.stats.rejected_connections += 1;
            self.dismiss(id, &TOO_MANY_CLIENTS);
        }
        id
    }

    /// The whole of an [`Action::Send`] is out.
    pub fn handle_sent(&mut self, id: ClientId, bytes: Vec<u8>) {
        let Some(client) = self.clients.touch(id) else {
            return;
        };
        let sent = client.output.end_send(bytes) as u64;
        client.sent_bytes += sent;
        client.last_active_ns = self.runner.now.monotonic_ns;
        self.runner.stats.sent_bytes += sent;
    }

    /// The socket has failed. The core answers with [`Action::Close`], and sends nothing more.
    ///
    /// A client that writes and leaves without reading ends this way. So the commands that only
    /// wait for other cores still run first, as they would have on one core.
    pub fn handle_failure(&mut self, id: ClientId) {
        let Some(client) = self.clients.touch(id) else {
            return;
        };
        let has_work = client.input.has_commands || !client.output.is_settled();
        let may_be_blocked = client
            .last_command
            .is_some_and(|command| TABLE.all()[command].has(Flags::BLOCKING));
        if !has_work || may_be_blocked || client.is_backlogged() {
            return self.close(id);
        }
        client.has_failed = true;
        client.stage = client.stage.max(Stage::InputEnded);
    }

    /// The driver has carried out [`Action::Close`].
    pub fn handle_closed(&mut self, id: ClientId) {
        self.clients.remove(id);
    }

    /// Gives a last error, and closes the connection once that is out.
    pub(super) fn dismiss(&mut self, id: ClientId, error: &Error) {
        let Some(client) = self.clients.touch(id) else {
            return;
        };
        client.stage = Stage::Draining;
        self.runner.write_error(error, client.output.tail());
    }

    /// Closes a connection at once, and drops what it has not been sent.
    pub(super) fn close(&mut self, id: ClientId) {
        let Some(client) = self.clients.get_mut(id) else {
            return;
        };
        client.stage = Stage::Closed;
        client.wait_token.withdraw();
        self.has_worked = true;
        self.clear_deadline(id);
        self.abandon_parked_requests(id);
        self.end_subscriptions(id);
        self.runner.shared.connected.fetch_sub(1, Ordering::Relaxed);
        self.actions.push_back(Action::Close(id));
    }

    fn end_subscriptions(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        self.feeds.unsubscribe_all(id, &mut client.streams);
        if std::mem::take(&mut client.is_monitor) && self.hub.monitors.remove(id) {
            self.announce(Order::HideCommands(self.id));
        }
        let own = &mut self.clients[id].subscriptions;
        if !own.is_empty() {
            self.hub
                .topics
                .unsubscribe_all(&self.runner.shared.index, own);
            self.forget_departures();
        }
    }

    /// Looks at each client that something has happened to in this turn.
    pub(super) fn attend_to_clients(&mut self) {
        if !self.mesh.is_congested() {
            for id in self.ring_waiters.drain(..) {
                self.clients.touch(id);
            }
        }
        if !self.clients.has_touched() {
            return;
        }
        let mut touched = std::mem::take(&mut self.scratch_clients);
        self.clients.take_touched(&mut touched);
        touched.drain(..).for_each(|id| self.attend_to(id));
        self.scratch_clients = touched;
        // A client that is touched in turn after turn must not make these lists grow.
        for list in [&mut self.commit.gated, &mut self.ring_waiters] {
            if list.len() > 2 * self.clients.capacity() {
                list.sort_unstable_by_key(|id| id.index());
                list.dedup();
            }
        }
    }

    fn attend_to(&mut self, id: ClientId) {
        let Some(client) = self.clients.get_mut(id) else {
            return;
        };
        if client.has_failed {
            client.output.discard_ready();
            if client.output.has_slice() {
                return self.close(id);
            }
        } else if self.breaks_output_limit(id) {
            return self.close(id);
        } else {
            self.send_output(id);
        }
        if !self.clients[id].parked_on.is_empty() {
            self.release_shards(id);
        }
        let client = &mut self.clients[id];
        if client.stage == Stage::InputEnded && !client.input.has_commands {
            client.stage = Stage::Draining;
        }
        if client.input.has_commands && client.may_run() && !client.waits_for_memory {
            if self.mesh.is_congested() && client.waits_for_ring {
                self.ring_waiters.push(id);
            } else {
                self.runnable.push(id);
            }
        }
        let pauses = client.is_saturated() || (self.room.is_tight && client.has_input_to_spare());
        if pauses != client.input.is_paused {
            client.input.is_paused ^= true;
            let action = if client.input.is_paused {
                Action::PauseReading
            } else {
                Action::ResumeReading
            };
            self.actions.push_back(action(id));
        }
        if client.stage == Stage::Draining {
            if client.output.is_drained() {
                self.close(id)
            } else {
                self.end_subscriptions(id)
            }
        }
    }

    fn send_output(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        let mut needs_disk = false;
        for _ in 0..SLICES_PER_TURN {
            if needs_disk || !client.wants_slice() {
                break;
            }
            self.has_worked = true;
            needs_disk = !client.output.write_slice(&mut self.block_cache);
        }
        let mut needs_turn = false;
        if client.conflation.held_bytes() > 0 {
            let has_commands = client.input.has_commands;
            needs_turn = client.conflation.offer(&mut client.output, has_commands);
        }
        if !client.streams.behind.is_empty() {
            needs_disk |= self.feeds.catch_up(id, client, &mut self.block_cache);
        }
        if needs_disk && !std::mem::replace(&mut client.output.waits_for_disk, true) {
            self.disk_waiters.push(id);
        }
        if needs_turn {
            self.clients.touch(id);
        }
        if !self.joins_fan_out(id) {
            self.start_send(id);
        }
    }

    pub(super) fn start_send(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        if client.has_published && self.mesh.is_congested() {
            return self.ring_waiters.push(id);
        }
        client.has_published = false;
        if let Some(bytes) = client.output.start_send(self.commit.committed) {
            self.has_worked = true;
            client.last_active_ns = self.runner.now.monotonic_ns;
            let send = Action::Send { client: id, bytes };
            match std::mem::take(&mut client.is_urgent) {
                true => self.actions.push_front(send),
                false => self.actions.push_back(send),
            }
        }
        if client.output.is_gated() {
            self.commit.gated.push(id);
        }
        if client.wants_slice() {
            self.clients.touch(id);
        }
    }

    pub(super) fn breaks_output_limit(&mut self, id: ClientId) -> bool {
        let (client, now_ns) = (&mut self.clients[id], self.runner.now.monotonic_ns);
        let limits = &self.runner.config.client_output_buffer_limit;
        let limit = if client.is_subscribed() {
            limits.pubsub
        } else {
            limits.normal
        };
        let unsent = client.output.limited_bytes() as u64;
        let reaches = |bytes| bytes > 0 && unsent >= bytes;
        client.over_soft_limit_ns =
            reaches(limit.soft_bytes).then(|| client.over_soft_limit_ns.unwrap_or(now_ns));
        let has_lingered = |since_ns| {
            now_ns.saturating_sub(since_ns) > limit.soft_seconds.saturating_mul(1_000_000_000)
        };
        let is_broken = client.delivery == Delivery::Lost
            || reaches(limit.hard_bytes)
            || client.over_soft_limit_ns.is_some_and(has_lingered);
        if is_broken {
            self.runner.stats.output_limit_disconnections += 1;
            self.runner.stats.dropped_subscribers += u64::from(client.is_subscribed());
            tracing::warn!(
                id = client.serial,
                address = client.peer.address,
                unsent_bytes = unsent,
                "closing a client that reads too slowly for client-output-buffer-limit"
            );
        }
        is_broken
    }
}
