//! Turning a client's bytes into commands, for as long as it may run them.

use ringtide_resp::{Args, Limits, Request, Writer};

use super::Frontend;
use super::dispatch::Dispatch;
use super::series::Pipeline;
use crate::base::ClientId;
use crate::client::Stage;
use crate::command::Error;
use crate::executor::{Claimant, Executor, Runner, split_stored};

/// A client whose input has piled up runs about this much of it in a turn.
const BYTES_PER_TURN: usize = 64 * 1024;
const TOO_MUCH_INPUT: Error =
    Error::fixed("ERR the request or transaction exceeds client-query-buffer-limit");

impl Frontend {
    pub fn handle_input(&mut self, executor: &mut Executor, id: ClientId, bytes: &[u8]) {
        self.has_worked = true;
        executor.runner.stats.received_bytes += bytes.len() as u64;
        let Some(client) = self
            .clients
            .touch(id)
            .filter(|client| client.stage == Stage::Open)
        else {
            return;
        };
        client.received_bytes += bytes.len() as u64;
        client.last_active_ns = executor.runner.now.monotonic_ns;
        if client.input.len() == 0 {
            let used = self.run_commands(executor, id, bytes, usize::MAX);
            self.clients[id].input.append(&bytes[used..]);
        } else {
            client.input.append(bytes);
            if !client.input.has_commands {
                self.run_buffered_commands(executor, id, usize::MAX);
            }
        }
        self.check_query_limit(&mut executor.runner, id);
    }

    pub fn handle_end_of_input(&mut self, id: ClientId) {
        self.has_worked = true;
        let Some(client) = self.clients.touch(id) else {
            return;
        };
        client.stage = client.stage.max(Stage::InputEnded);
        client.drop_paused_commands();
        self.abandon_wait(id);
    }

    pub fn run_waiting_clients(&mut self, executor: &mut Executor) {
        // Clients are added only when the turn ends.
        for index in 0..self.holds.runnable.len() {
            let id = self.holds.runnable[index];
            self.has_worked = true;
            if self.clients.touch(id).is_some() {
                self.run_buffered_commands(executor, id, usize::MAX);
                self.check_query_limit(&mut executor.runner, id);
            }
        }
        self.holds.runnable.clear();
    }

    /// Runs the commands that had arrived when each client asked for the lock which is entered, and
    /// leaves it.
    pub fn run_under_lock(&mut self, executor: &mut Executor, claimants: &[Claimant]) {
        for (index, claimant) in claimants.iter().enumerate() {
            let Some(client) = self.clients.addressee(claimant.to) else {
                continue;
            };
            (client.is_held, client.locked_at_count) = (false, client.command_count);
            let later_bytes = (client.received_bytes - claimant.received_bytes) as usize;
            let limit = client.input.len().saturating_sub(later_bytes);
            self.may_write_under_lock = claimant.writes;
            self.run_buffered_commands(executor, claimant.to.client, limit);
            self.check_query_limit(&mut executor.runner, claimant.to.client);
            if !executor.is_locked() {
                return self.put_off_claimants(&claimants[index + 1..]);
            }
        }
        executor.leave_lock();
    }

    fn run_buffered_commands(&mut self, executor: &mut Executor, id: ClientId, limit: usize) {
        let (buffer, start) = self.clients[id].input.take();
        let used = self.run_commands(executor, id, &buffer[start..], limit);
        self.clients[id].input.put_back(buffer, start + used);
    }

    /// Runs no command that ends beyond `limit`. Returns how many bytes it is done with.
    fn run_commands(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        input: &[u8],
        limit: usize,
    ) -> usize {
        let client = &mut self.clients[id];
        client.output.begin_input();
        if client.output.is_settled() && !client.output.is_gated() {
            client
                .trail
                .clear(!executor.runner.config.commits_without_sync());
        }
        if let Some(conduit) = client.conduit.clone() {
            let used = self.run_jobs(executor, id, &conduit, input.len().min(limit));
            self.clients[id].input.has_commands = used < input.len();
            return used;
        }
        let mut parser = std::mem::take(&mut client.input.parser);
        let (mut args, mut used) = (Args::new(), 0);
        executor.runner.start_clock();
        let has_commands = loop {
            let rest = &input[used..];
            if rest.is_empty() || used >= BYTES_PER_TURN || !self.clients[id].may_run() {
                break !rest.is_empty();
            }
            let mut limits = Limits {
                max_bulk_len: executor.runner.config.proto_max_bulk_len as usize,
                max_args: executor.runner.config.proto_max_args,
                max_inline_len: executor.runner.config.proto_max_inline_len as usize,
            };
            if self.clients[id].login.needs_password() {
                let Some(tight) = self.login_limits(executor, id) else {
                    break false;
                };
                limits = tight;
            }
            let parsed = parser.parse(rest, &limits, &mut args);
            if let Ok(Request::Command { consumed }) = parsed
                && limit >= input.len()
            {
                let mut pipeline = Pipeline {
                    parser: &mut parser,
                    limits,
                    rest,
                    spared_len: input.len().saturating_sub(BYTES_PER_TURN),
                };
                if self.take_series(executor, id, &mut pipeline, (&mut args, consumed)) {
                    used = input.len() - pipeline.rest.len();
                    continue;
                }
            }
            let (dispatch, consumed) = match parsed {
                Ok(Request::Command { consumed } | Request::Inline { consumed, .. })
                    if used + consumed > limit =>
                {
                    break true;
                }
                Ok(Request::Command { consumed })
                    if self.is_renaming(&executor.runner, args[0]) =>
                {
                    (self.dispatch_renamed(executor, id, &args), consumed)
                }
                Ok(Request::Command { consumed }) => (
                    self.dispatch(executor, id, &args, &rest[..consumed]),
                    consumed,
                ),
                Ok(Request::Inline { consumed, words }) => {
                    (self.dispatch_inline(executor, id, &words), consumed)
                }
                Ok(Request::Empty { consumed }) => (Dispatch::Taken, consumed),
                Ok(Request::Incomplete) => break false,
                Err(error) => {
                    self.dismiss(&mut executor.runner, id, &self.protocol_error(id, error));
                    break false;
                }
            };
            if dispatch == Dispatch::Later {
                self.clients[id].input.offered_len = consumed;
                break true;
            }
            used += consumed;
        };
        let input = &mut self.clients[id].input;
        (input.parser, input.has_commands) = (parser, has_commands);
        self.hub.deliver_local(&mut self.clients);
        used
    }

    #[cold]
    fn dispatch_inline(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        words: &[Vec<u8>],
    ) -> Dispatch {
        let mut frame = Vec::new();
        Writer::new(&mut frame, Default::default()).command(words);
        let mut args = Args::new();
        split_stored(&frame, &mut args);
        match self.is_renaming(&executor.runner, args[0]) {
            true => self.dispatch_renamed(executor, id, &args),
            false => self.dispatch(executor, id, &args, &frame),
        }
    }

    /// Commands that only wait for their turn do not count here: reading pauses for those.
    fn check_query_limit(&mut self, runner: &mut Runner, id: ClientId) {
        let client = &self.clients[id];
        let unfinished = if client.input.has_commands {
            0
        } else {
            client.input.len()
        };
        let queued = client
            .transaction
            .as_ref()
            .map_or(0, |transaction| transaction.bytes_len);
        let watched = client.watched.as_ref().map_or(0, |watched| watched.bytes);
        if (unfinished + queued + watched) as u64 > runner.config.client_query_buffer_limit
            && client.stage < Stage::Draining
        {
            tracing::warn!(
                id = client.serial,
                address = client.peer.address,
                "closing a client whose request or transaction exceeds client-query-buffer-limit"
            );
            runner.stats.query_limit_disconnections += 1;
            self.dismiss(runner, id, &TOO_MUCH_INPUT);
            let client = &mut self.clients[id];
            (client.transaction, client.watched) = (None, None);
            client.input.discard();
        }
    }
}
