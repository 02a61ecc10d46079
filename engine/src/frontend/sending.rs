//! The end of a turn: sending what is ready, and deciding what each client does next.

use super::Frontend;
use crate::base::{ClientId, CoreSet};
use crate::client::{Client, Delivery, Stage};
use crate::driver::Action;
use crate::executor::{Executor, Runner};

/// How many slices of a long reply one client gets in a turn.
const SLICES_PER_TURN: usize = 4;

impl Frontend {
    pub fn handle_sent(&mut self, runner: &mut Runner, id: ClientId, bytes: Vec<u8>) {
        let Some(client) = self.clients.touch(id) else {
            return;
        };
        let sent = client.output.end_send(bytes) as u64;
        client.sent_bytes += sent;
        client.unread_sweeps = 0;
        client.last_active_ns = runner.now.monotonic_ns;
        runner.stats.sent_bytes += sent;
        if let Some(shard) = client.affinity.favourite() {
            self.consider_move(runner, id, shard.owner());
        }
    }

    /// A block has come from the disk, or keys for a dump from a shard.
    pub fn handle_read(&mut self) {
        for id in self.holds.disk.drain(..) {
            if let Some(client) = self.clients.touch(id) {
                client.output.waits_for_disk = false;
            }
        }
    }

    /// Says which rings from this core are full, and whether its last round has yet to take effect.
    #[inline]
    pub fn follow_mesh(&mut self, congested: CoreSet, is_ahead: bool) {
        (self.holds.congested, self.holds.is_ahead) = (congested, is_ahead);
    }

    /// Looks at each client that something has happened to in this turn.
    pub fn attend_to_clients(&mut self, executor: &mut Executor) {
        let has_committed = executor.take_has_committed();
        (self.holds).release_what_is_due(&mut self.clients, has_committed);
        if !self.hub.policies.receipts.is_empty() {
            (self.hub.policies.receipts).sign(|commit| executor.has_committed(commit));
        }
        let now_ns = executor.runner.now.monotonic_ns;
        if !self.holds.disk.is_empty() && self.hub.policies.take_retry(now_ns) {
            self.handle_read();
        }
        if !self.holds.checkpoints.is_empty() {
            self.answer_savers(&mut executor.runner);
        }
        if !self.holds.awaits.is_empty() {
            self.answer_awaits(executor);
        }
        while let Some(runs) =
            (self.runs).take_overdue(now_ns, executor.runner.shared.is_stopping())
        {
            for run in runs {
                if let Some(client) = self.clients.addressee(run.address(self.id)) {
                    client.output.uncork();
                }
            }
        }
        if self.clients.has_touched() {
            let mut touched = std::mem::take(&mut self.scratch.clients);
            self.clients.take_touched(&mut touched);
            (touched.drain(..)).for_each(|id| self.attend_to(executor, id));
            self.scratch.clients = touched;
            self.holds.drop_repeats(self.clients.capacity());
        }
        if !self.fan_out.is_empty() {
            self.serve_fan_out(executor);
        }
    }

    fn attend_to(&mut self, executor: &mut Executor, id: ClientId) {
        let Some(client) = self.clients.get_mut(id) else {
            return;
        };
        if client.has_failed {
            client.output.discard_ready(|it| executor.has_committed(it));
            if client.output.has_slice() {
                return self.close(executor, id);
            }
        } else if self.breaks_output_limit(&mut executor.runner, id) {
            return self.close(executor, id);
        } else {
            self.send_output(executor, id);
        }
        let client = &mut self.clients[id];
        if client.stage == Stage::InputEnded && !client.input.has_commands {
            client.stage = Stage::Draining;
        }
        if client.input.has_commands && client.may_run() {
            self.holds.runnable.push(id);
        }
        let is_tight = executor.memory().is_tight;
        let mut pauses = client.is_saturated() || (is_tight && client.has_input_to_spare());
        // It may read only when it has written its whole pipeline, so the rest has to be taken.
        if pauses && client.has_stopped_reading() {
            if self.has_overrun(&mut executor.runner, id) {
                return self.close(executor, id);
            }
            pauses = false;
        }
        let client = &mut self.clients[id];
        if pauses != client.input.is_paused {
            client.input.is_paused = pauses;
            self.actions.push_back(match pauses {
                true => Action::PauseReading(id),
                false => Action::ResumeReading(id),
            });
        }
        if client.stage == Stage::Draining {
            if client.output.is_drained() {
                self.close(executor, id)
            } else {
                self.end_subscriptions(executor, id)
            }
        }
    }

    fn send_output(&mut self, executor: &mut Executor, id: ClientId) {
        let client = &mut self.clients[id];
        let mut needs_disk = false;
        for _ in 0..SLICES_PER_TURN {
            if needs_disk || !client.wants_slice() {
                break;
            }
            self.has_worked = true;
            needs_disk = !client.output.write_slice(&mut executor.block_cache);
            executor.wake(client.output.take_wakes());
        }
        let conflates =
            client.delivery != Delivery::All || client.conflation.socket_limit_bytes > 0;
        let needs_turn = conflates && tend_conflation(&executor.runner, client);
        if !client.streams.behind.is_empty() {
            needs_disk |= self.feeds.catch_up(id, client, &mut executor.block_cache);
        }
        if needs_disk && !std::mem::replace(&mut client.output.waits_for_disk, true) {
            self.holds.disk.push(id);
        }
        let joins_fan_out = self.fan_out.admits(id, client, &executor.runner.config);
        if needs_turn {
            self.clients.touch(id);
        }
        if !joins_fan_out {
            self.start_send(executor, id);
        }
    }

    fn start_send(&mut self, executor: &Executor, id: ClientId) {
        let client = &mut self.clients[id];
        if client.has_published && self.holds.is_ahead {
            return self.holds.publishers.push(id);
        }
        client.has_published = false;
        if let Some(bytes) = client.output.start_send(|it| executor.has_committed(it)) {
            self.has_worked = true;
            client.last_active_ns = executor.runner.now.monotonic_ns;
            let send = Action::Send { client: id, bytes };
            match std::mem::take(&mut client.is_urgent) {
                true => self.actions.push_front(send),
                false => self.actions.push_back(send),
            }
        }
        if client.output.is_gated() {
            self.holds.commits.push(id);
        }
        if client.wants_slice() {
            self.clients.touch(id);
        }
    }

    /// Sends what a client that is about to be closed has waiting in the line.
    pub(super) fn serve_out_of_turn(&mut self, executor: &Executor, id: ClientId) {
        let client = &self.clients[id];
        // A lock that is entered has yet to say what its replies wait for.
        if client.is_in_fan_out && !client.has_failed && !executor.is_locked() {
            self.start_send(executor, id);
        }
    }

    fn serve_fan_out(&mut self, executor: &Executor) {
        self.has_worked = true;
        let (share, is_whole) = self.fan_out.share(executor.runner.shared.is_stopping());
        for _ in 0..share {
            let id = self.fan_out.pop();
            if let Some(client) = self.clients.get_mut(id) {
                client.is_in_fan_out = false;
                client.is_urgent |= is_whole;
                self.start_send(executor, id);
            }
        }
    }

    pub(super) fn breaks_output_limit(&mut self, runner: &mut Runner, id: ClientId) -> bool {
        let (client, now_ns) = (&mut self.clients[id], runner.now.monotonic_ns);
        let limits = &runner.config.client_output_buffer_limit;
        let limit = if client.is_subscribed() {
            limits.pubsub
        } else {
            limits.normal
        };
        let unsent = client.limited_bytes() as u64;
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
            runner.stats.output_limit_disconnections += 1;
            runner.stats.dropped_subscribers += u64::from(client.is_subscribed());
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

/// Keeps stale messages out of a conflating subscriber's socket, and releases what is held if it has
/// caught up. Returns whether that needs another turn.
#[inline(never)]
fn tend_conflation(runner: &Runner, client: &mut Client) -> bool {
    let (conflation, after_bytes) = (&mut client.conflation, runner.config.conflate_after_bytes);
    let limit_bytes = match client.delivery {
        Delivery::All if conflation.held_bytes() == 0 => 0,
        _ => after_bytes,
    };
    if std::mem::replace(&mut conflation.socket_limit_bytes, limit_bytes) != limit_bytes
        && !client.peer.is_unix
    {
        (runner.shared.host).limit_unsent(client.peer.descriptor, limit_bytes as u32);
    }
    conflation.is_stalled = client.output.is_sending();
    conflation.offer(
        &mut client.output,
        client.input.has_commands,
        after_bytes as usize,
    )
}
