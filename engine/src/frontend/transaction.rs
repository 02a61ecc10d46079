//! Queueing a transaction's commands, and running them: on their shards side by side if each keeps
//! to its own, and else one after another on this core.

use ringtide_resp::{Args, Writer};

use super::Frontend;
use super::dispatch::{Dispatch, Request};
use super::forward::{follow_trail_to_all, origin, weight};
use super::links::Linked;
use super::route::{Needs, Way};
use super::script::Run;
use super::split::{is_divisible, split};
use crate::base::ClientId;
use crate::client::{Queued, Splice, Transaction, Watched};
use crate::command::spec::{Flags, Handler, Verb};
use crate::command::{Command, MAX_SLICE_BYTES, TABLE, transaction};
use crate::config::Config;
use crate::executor::{Executor, Form, Head, Mode, Runner};

/// An `EXEC` that runs on its client's core, and how far it has come.
pub struct Execution {
    exec: &'static Command,
    transaction: Box<Transaction>,
    /// How many of its commands have begun.
    begun_len: usize,
    pub reply: Vec<u8>,
    splice: Splice,
    began_ns: u64,
    uses_shards: bool,
    /// Whether what it publishes has to wait for the log.
    is_gated: bool,
}

impl Frontend {
    pub(super) fn queue(&mut self, runner: &Runner, id: ClientId, request: &Request) -> Dispatch {
        let (
            client,
            Request {
                command,
                args,
                frame,
            },
        ) = (&mut self.clients[id], *request);
        let transaction = client.transaction.as_mut().expect("the client is in MULTI");
        if !transaction.is_spoiled {
            let is_keyed = matches!(command.spec.handler, Handler::Keyed(_));
            let sole_key = command.sole_key.map(|at| args[at]);
            let mut shard = sole_key.map(|key| self.locator.shard_of(&runner.router, key));
            if shard.is_none() {
                // What came before a script could not be undone, so it gets all shards at once.
                let is_script = matches!(command.spec.handler, Handler::Script(_));
                let shards = match is_script {
                    true => runner.router.shards().collect(),
                    false => command.shards(args, &runner.router),
                };
                transaction.has_script |= is_script;
                transaction.shards = transaction.shards.union(shards);
                transaction.extra_parts += shards.len().saturating_sub(1);
                // Even without a key, a command on keys runs on some shard.
                shard = shards
                    .sole()
                    .or((is_keyed && shards.is_empty()).then_some(self.id.shard()));
            }
            match shard {
                Some(shard) => transaction.shards.insert(shard),
                None => transaction.needs_session |= !is_divisible(&runner.config, command, args),
            }
            transaction.needs_session |= !is_keyed;
            transaction.flags |= command.flags;
            transaction.adds_data |= command.flags.adds_data();
            transaction.bytes_len += frame.len();
            let command = command.id;
            (transaction.requests).push(Queued { command, shard }, args, frame);
        }
        client.output.tail().extend_from_slice(b"+QUEUED\r\n");
        Dispatch::Taken
    }

    pub(super) fn steer(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        request: &Request,
        verb: Verb,
    ) -> Dispatch {
        let (client, command) = (&mut self.clients[id], request.command);
        let result = match (verb, &client.transaction) {
            (Verb::Exec, Some(it)) if !it.is_spoiled => return self.exec(executor, id, command),
            (Verb::Multi, Some(_)) => Err(transaction::NESTED),
            (Verb::Exec, None) => Err(transaction::EXEC_WITHOUT_MULTI),
            (Verb::Discard, None) => Err(transaction::DISCARD_WITHOUT_MULTI),
            (Verb::Multi, None) => {
                client.transaction = Some(self.scratch.transaction.take().unwrap_or_default());
                Ok(())
            }
            (Verb::Exec | Verb::Discard, Some(_)) => {
                (client.transaction, client.watched) = (None, None);
                match verb {
                    Verb::Exec => Err(transaction::SPOILED),
                    _ => Ok(()),
                }
            }
        };
        let (out, runner) = (client.output.tail(), &mut executor.runner);
        match result {
            Ok(()) => out.extend_from_slice(b"+OK\r\n"),
            Err(error) => runner.fail(command, &error, out, out.len()),
        }
        runner.count(command, request.args);
        if !runner.remarks.is_empty() {
            self.log_remarks(runner, self.address(id, 0));
        }
        Dispatch::Taken
    }

    fn exec(&mut self, executor: &mut Executor, id: ClientId, exec: &'static Command) -> Dispatch {
        let client = &self.clients[id];
        let transaction = client.transaction.as_ref().expect("the client is in MULTI");
        let (watched, flags) = (client.watched.as_ref(), transaction.flags);
        let writes =
            flags.contains(Flags::WRITE) || (transaction.has_script && self.role.is_leading());
        let needs = Needs {
            shards: (transaction.shards).union(watched.map(|it| it.shards).unwrap_or_default()),
            write_bytes: usize::from(writes) * transaction.bytes_len,
            is_divisible: !transaction.needs_session
                && watched.is_none()
                && !may_pass_reply_limit(&executor.runner.config, transaction),
            linked: self.linked_to(transaction),
        };
        let is_ready = needs.is_divisible
            || (self.has_settled_for_own_core(executor, id)
                && self.has_scrape(executor, id, flags));
        let way = match is_ready {
            false => Way::Later,
            true if needs.shards.is_empty() => Way::Here,
            true => self.choose_way(executor, id, needs),
        };
        if matches!(way, Way::Later) {
            return Dispatch::Later;
        }
        let transaction = self.clients[id].transaction.take().expect("it was there");
        if matches!(way, Way::Here) {
            return self.run_transaction(executor, id, transaction, needs, exec);
        }
        self.forward_transaction(executor, id, &transaction, needs, exec);
        self.keep_transaction(transaction);
        Dispatch::Taken
    }

    #[inline]
    fn keep_transaction(&mut self, mut transaction: Box<Transaction>) {
        transaction.clear();
        self.scratch.transaction = Some(transaction);
    }

    #[inline]
    fn linked_to(&self, transaction: &Transaction) -> Linked {
        if self.links.is_empty() {
            return Linked::default();
        }
        let mut args = Args::new();
        let each = transaction.requests.iter().map(|request| {
            request.read_args(&mut args);
            self.links.find(&TABLE.all()[request.head().command], &args)
        });
        each.fold(Linked::default(), Linked::join)
    }

    fn forward_transaction(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        transaction: &Transaction,
        needs: Needs,
        exec: &Command,
    ) {
        let (client, (round, runner)) = (&mut self.clients[id], executor.round_and_runner());
        follow_trail_to_all(round, client, needs.shards, needs.write_bytes > 0);
        Writer::new(client.output.tail(), client.protocol).array(transaction.requests.len());
        let mut head = Head {
            command: &TABLE.all()[exec.id],
            origin: origin(client),
            mode: needs
                .shards
                .sole()
                .map_or(Mode::Admitted, |_| mode_of(transaction)),
            form: Form::Whole,
            is_last: false,
        };
        let flight = self.runs.continue_run(round.number(), id, client, 0);
        for request in transaction.requests.iter() {
            let (command, frame) = (&TABLE.all()[request.head().command], request.frame());
            head.command = command;
            client.output.add_weight(weight(command, frame.len()));
            if let Some(shard) = request.head().shard {
                let batch = round.batch(shard);
                batch.requests.push_copy(head, &request);
                batch.write_bytes += usize::from(command.has(Flags::WRITE)) * frame.len();
                flight.add_place(batch.expect_answers(1));
            } else {
                let args = &mut Args::new();
                request.read_args(args);
                let shards = self.locator.locate(&runner.router, command, args);
                let request = Request {
                    command,
                    args,
                    frame,
                };
                split((round, flight), (head, &request), shards, &self.locator);
            }
        }
        flight.extend_run(needs.shards);
        for shard in needs.shards {
            let last = round.batch(shard).requests.last_head_mut();
            last.expect("it has a command").is_last = true;
        }
        executor.runner.count(exec, &[]);
    }

    /// Its shards are at hand.
    fn run_transaction(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        transaction: Box<Transaction>,
        needs: Needs,
        exec: &'static Command,
    ) -> Dispatch {
        let (client, len) = (&mut self.clients[id], transaction.requests.len());
        let mut execution = Execution {
            exec,
            transaction,
            begun_len: 0,
            reply: std::mem::take(&mut self.scratch.reply),
            splice: Splice::default(),
            began_ns: executor.runner.start_clock(),
            uses_shards: !needs.shards.is_empty(),
            is_gated: executor.has_log() && needs.write_bytes > 0,
        };
        client.release_held_messages();
        client.executing_len = Some(len);
        let mut reply = Writer::new(&mut execution.reply, client.protocol);
        match client.watched.take() {
            Some(watched) if has_changed(executor, &watched) => {
                reply.null_array();
                execution.begun_len = len;
            }
            _ => reply.array(len),
        }
        self.continue_transaction(executor, id, execution)
    }

    /// Runs the commands that have yet to begin, unless a script among them pauses.
    pub(super) fn continue_transaction(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        mut execution: Execution,
    ) -> Dispatch {
        if let Some((run, frame)) = self.run_queued_commands(executor, id, &mut execution) {
            return self.pause_script(executor, id, run, &frame, Some(execution));
        }
        let Execution {
            exec,
            transaction,
            mut reply,
            ..
        } = execution;
        let streamed = execution.splice.finish(&mut reply);
        if let Some(word) = transaction.exec_word {
            self.show_to_monitors(&executor.runner, id, exec, &[&word]);
        }
        executor.runner.count_since(execution.began_ns, exec, &[]);
        if !executor.runner.remarks.is_empty() {
            self.log_remarks(&mut executor.runner, self.address(id, 0));
        }
        let client = &mut self.clients[id];
        let offset = client.output.offset();
        client.executing_len = None;
        client.output.tail().extend_from_slice(&reply);
        if let Some(streamed) = streamed {
            client.output.continue_with(streamed);
        }
        // What it published to itself, or subscribed to, follows its reply.
        client.output.hold_pushes();
        self.keep_reply_buffer(reply);
        self.keep_transaction(transaction);
        self.issue_orders(executor);
        self.finish_session_work(executor, id, execution.uses_shards.then_some(offset));
        Dispatch::Taken
    }

    /// Returns a script that has to pause, and its request.
    fn run_queued_commands(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        execution: &mut Execution,
    ) -> Option<(Run, Vec<u8>)> {
        let (transaction, out) = (&execution.transaction, &mut execution.reply);
        let (len, mut args) = (transaction.requests.len(), Args::new());
        for request in transaction.requests.iter().skip(execution.begun_len) {
            execution.begun_len += 1;
            let command = &TABLE.all()[request.head().command];
            request.read_args(&mut args);
            let call = (command, &args[..]);
            if self.refuses_queued(&mut executor.runner, id, call, len, out) {
                continue;
            }
            if !matches!(command.spec.handler, Handler::Keyed(_)) {
                let has_log = executor.has_log();
                self.publish_notifications(&mut executor.runner, has_log);
                self.log_remarks(&mut executor.runner, self.address(id, 0));
            }
            match command.spec.handler {
                Handler::Session(_) => {
                    self.run_session(executor, id, call, execution.is_gated, out)
                }
                Handler::Script(form) => {
                    if let Some(run) = self.run_queued_script(executor, id, call, form, out) {
                        // Another client's command would take them for its own.
                        self.issue_orders(executor);
                        return Some((run, request.frame().to_vec()));
                    }
                }
                _ => {
                    let how = (origin(&self.clients[id]), mode_of(transaction));
                    let (runner, shards) = executor.at_hand();
                    let continuation = runner.run_queued(shards, how, command, &args, out, 0);
                    if let Some(streamed) = continuation.into_streamed() {
                        execution.splice.add(out, streamed);
                    }
                }
            }
            self.show_to_monitors(&executor.runner, id, command, &args);
        }
        None
    }
}

/// Whether its shards together could write more than the limit, which none of them would notice.
#[inline]
fn may_pass_reply_limit(config: &Config, transaction: &Transaction) -> bool {
    let parts = transaction.requests.len() + transaction.extra_parts;
    (parts * MAX_SLICE_BYTES) as u64 > config.transaction_reply_limit
        && transaction.flags.contains(Flags::READONLY)
        && transaction.shards.len() > 1
}

fn mode_of(transaction: &Transaction) -> Mode {
    match transaction.adds_data || transaction.has_script {
        true => Mode::InTransaction,
        false => Mode::InDrainingTransaction,
    }
}

fn has_changed(executor: &mut Executor, watched: &Watched) -> bool {
    let (runner, shards) = executor.at_hand();
    // Looking a key up removes it if it has expired, which is a change.
    for (db, name) in &watched.keys {
        runner.keyspace(shards, *db).find(name);
    }
    watched.watch.is_broken()
}
