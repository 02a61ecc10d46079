//! Queueing a transaction's commands, and running them: on their shards side by side if each keeps
//! to its own, and else one after another on this core.

use ringtide_resp::{Args, Writer};

use super::Frontend;
use super::dispatch::{Dispatch, Request};
use super::forward::{follow_trail_to_all, is_divisible, origin, weight};
use super::links::Linked;
use super::route::{Needs, Way};
use crate::base::ClientId;
use crate::client::{Queued, Splice, StreamedReply, Transaction, Watched};
use crate::command::spec::{Flags, Handler, Verb};
use crate::command::{Command, TABLE, transaction};
use crate::executor::{Executor, Form, Head, Mode, Runner};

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
            let mut shard = sole_key.map(|key| self.recent_keys.shard_of(&runner.router, key));
            if shard.is_none() {
                let shards = command.shards(args, &runner.router);
                transaction.shards = transaction.shards.union(shards);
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
        if !runner.slow.is_empty() {
            self.log_slow_commands(runner, self.address(id, 0));
        }
        Dispatch::Taken
    }

    fn exec(&mut self, executor: &mut Executor, id: ClientId, exec: &Command) -> Dispatch {
        let client = &self.clients[id];
        let transaction = client.transaction.as_ref().expect("the client is in MULTI");
        let (watched, flags) = (client.watched.as_ref(), transaction.flags);
        let needs = Needs {
            shards: (transaction.shards).union(watched.map(|it| it.shards).unwrap_or_default()),
            write_bytes: usize::from(flags.contains(Flags::WRITE))
                * transaction.requests.bytes_len(),
            is_divisible: !transaction.needs_session && watched.is_none(),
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
        let mut transaction = self.clients[id].transaction.take().expect("it was there");
        match way {
            Way::Forward => self.forward_transaction(executor, id, &transaction, needs, exec),
            _ => self.run_transaction(executor, id, &transaction, needs, exec),
        }
        transaction.clear();
        self.scratch.transaction = Some(transaction);
        Dispatch::Taken
    }

    #[inline]
    fn linked_to(&self, transaction: &Transaction) -> Linked {
        if self.links.is_empty() {
            return Linked::default();
        }
        let mut args = Args::new();
        let each = transaction.requests.iter().map(|request| {
            request.read_args(&mut args);
            self.links.find(&TABLE.all()[request.head.command], &args)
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
        let (client, (round, router)) = (&mut self.clients[id], executor.round_and_router());
        follow_trail_to_all(round, client, needs);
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
        for request in transaction.requests.iter() {
            head.command = &TABLE.all()[request.head.command];
            let Some(shard) = request.head.shard else {
                let (command, frame, mut args) = (head.command, request.bytes, Args::new());
                request.read_args(&mut args);
                let shards = self.locate_keys(router, command, &args);
                self.split(
                    round,
                    id,
                    head,
                    shards,
                    &Request {
                        command,
                        args: &args,
                        frame,
                    },
                );
                continue;
            };
            let (bytes, weight) = (
                request.bytes.len(),
                weight(head.command, request.bytes.len()),
            );
            (self.runs).continue_run(round.number(), id, &mut self.clients[id], weight);
            let batch = round.batch(shard);
            batch.requests.push_copy(head, &request);
            batch.write_bytes += usize::from(head.command.has(Flags::WRITE)) * bytes;
            (self.runs).add_answer(shard, batch.expect_answers(1));
        }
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
        transaction: &Transaction,
        needs: Needs,
        exec: &Command,
    ) {
        let began_ns = executor.runner.start_clock();
        let mut reply = std::mem::take(&mut self.scratch.reply);
        let client = &mut self.clients[id];
        client.release_held_messages();
        client.executing_len = Some(transaction.requests.len());
        let watched = client.watched.take();
        let streamed = if watched.is_some_and(|watched| has_changed(executor, &watched)) {
            Writer::new(&mut reply, client.protocol).null_array();
            None
        } else {
            self.run_queued_commands(executor, id, transaction, &mut reply)
        };
        if let Some(word) = transaction.exec_word {
            self.show_to_monitors(&executor.runner, id, exec, &[&word]);
        }
        executor.runner.count_exec(exec, began_ns);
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
        self.issue_orders(executor);
        self.finish_session_work(executor, id, (!needs.shards.is_empty()).then_some(offset));
    }

    fn run_queued_commands(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        transaction: &Transaction,
        out: &mut Vec<u8>,
    ) -> Option<Box<dyn StreamedReply>> {
        let (len, mut args, mut splice) =
            (transaction.requests.len(), Args::new(), Splice::default());
        let is_gated = executor.has_log() && transaction.flags.contains(Flags::WRITE);
        Writer::new(out, self.clients[id].protocol).array(len);
        for request in transaction.requests.iter() {
            let command = &TABLE.all()[request.head.command];
            request.read_args(&mut args);
            if self.refuses_queued(&mut executor.runner, id, (command, &args), len, out) {
                continue;
            }
            if let Handler::Session(_) = command.spec.handler {
                let has_log = executor.has_log();
                self.publish_notifications(&mut executor.runner, has_log);
                self.log_slow_commands(&mut executor.runner, self.address(id, 0));
                self.run_session(executor, id, (command, &args), is_gated, out);
            } else {
                let how = (origin(&self.clients[id]), mode_of(transaction));
                let (runner, shards) = executor.at_hand();
                let continuation = runner.run_queued(shards, how, command, &args, out, 0);
                if let Some(streamed) = continuation.into_streamed() {
                    splice.add(out, streamed);
                }
            }
            self.show_to_monitors(&executor.runner, id, command, &args);
        }
        splice.finish(out)
    }
}

fn mode_of(transaction: &Transaction) -> Mode {
    match transaction.adds_data {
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
