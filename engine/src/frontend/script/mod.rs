//! Running a script on its client's core, with its shards at hand.
//!
//! A script starts on the shards of its declared keys. If it reaches for another, it is rolled back
//! and offered again, this time for all shards. One that runs long or waits is paused: it keeps its
//! shards, and the core goes on with its sockets.

mod busy;
mod call;
mod pause;
mod run;
mod side_effects;

use std::sync::Arc;

use ringtide_resp::Writer;

use self::pause::Paused;
pub(super) use self::run::Run;
use self::run::Stop;
use self::side_effects::SideEffects;
use super::Frontend;
use super::dispatch::{Dispatch, Request};
use super::links::Linked;
use super::route::{Needs, Way};
use crate::base::{ClientId, ShardSet};
use crate::command::script::{Eval, key_count};
use crate::command::{Command, Error};
use crate::executor::{Executor, Runner};
use crate::keyspace::ReplyTo;
use crate::script::{Interpreters, NO_SCRIPT, Script, ScriptFlags, Sha};
use crate::server::{REDIS_VERSION, Shared};

const WRITES_IN_READ_ONLY_FORM: Error =
    Error::fixed("ERR Can not execute a script with write flag using *_ro command.");

pub struct Scripts {
    pub interpreters: Interpreters,
    paused: std::collections::VecDeque<Box<Paused>>,
    /// Whether some core had a long script when this turn began.
    pub are_long: bool,
    /// The clients whose next command needs a shard that a long script has.
    waiting: Vec<ReplyTo>,
    next_release_ns: u64,
    /// Empty, and kept for its memory.
    spare: Option<Box<SideEffects>>,
}

impl Scripts {
    pub fn new(shared: &Shared) -> Self {
        Self {
            interpreters: Interpreters::new(REDIS_VERSION, shared.host.clone()),
            paused: Default::default(),
            are_long: false,
            waiting: Vec::new(),
            next_release_ns: 0,
            spare: None,
        }
    }
}

/// A request whose script has been found.
pub(super) struct Invocation {
    command: &'static Command,
    script: Arc<Script>,
    key_count: usize,
    is_read_only: bool,
}

impl Frontend {
    #[inline(never)]
    pub(super) fn route_script(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        request: &Request,
        form: Eval,
    ) -> Dispatch {
        let Request { command, args, .. } = *request;
        let invocation = match self.find_script(&executor.runner, command, args, form) {
            Ok(invocation) => invocation,
            Err(error) => {
                let (runner, out) = (&mut executor.runner, self.clients[id].output.tail());
                runner.fail(command, &error, out, out.len());
                runner.count(command, args);
                self.pass_on_side_effects(runner, id);
                return Dispatch::Taken;
            }
        };
        let may_write = !invocation.is_read_only && self.role.is_leading();
        let needs = Needs {
            shards: self.shards_for(&executor.runner, &invocation, args),
            write_bytes: usize::from(may_write) * request.frame.len(),
            is_divisible: false,
            linked: Linked::default(),
        };
        if let Way::Later = self.choose_way(executor, id, needs) {
            return Dispatch::Later;
        }
        let mut run = self.start_script(executor, id, invocation, args, needs.shards);
        match self.advance_script(executor, id, &mut run) {
            Stop::Ended => {
                self.answer_script(executor, id, run, args);
                Dispatch::Taken
            }
            Stop::NeedsAllShards => {
                self.undo_script(executor, run);
                self.route_script(executor, id, request, form)
            }
            Stop::Paused => self.pause_script(executor, id, run, request.frame, None),
        }
    }

    /// Runs a script of a transaction, which holds all shards. Returns it if it has to pause.
    pub(super) fn run_queued_script(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        (command, args): (&'static Command, &[&[u8]]),
        form: Eval,
        out: &mut Vec<u8>,
    ) -> Option<Run> {
        let runner = &mut executor.runner;
        let invocation = match self.find_script(runner, command, args, form) {
            Ok(invocation) => invocation,
            Err(error) => {
                runner.fail(command, &error, out, out.len());
                runner.count(command, args);
                return None;
            }
        };
        let shards = runner.router.shards().collect();
        let mut run = self.start_script(executor, id, invocation, args, shards);
        if let Stop::Paused = self.advance_script(executor, id, &mut run) {
            return Some(run);
        }
        self.end_script(executor, id, run, args, out);
        None
    }

    #[inline]
    fn find_script(
        &mut self,
        runner: &Runner,
        command: &'static Command,
        args: &[&[u8]],
        form: Eval,
    ) -> Result<Invocation, Error> {
        let (interpreters, cache) = (&mut self.scripts.interpreters, &runner.shared.scripts);
        if form.is_by_digest && args[1].len() != Sha::DIGITS {
            return Err(NO_SCRIPT);
        }
        let key_count = key_count(args)?;
        let script = match form.is_by_digest {
            true => interpreters.find(args[1], cache)?,
            false => interpreters.evaluate(args[1], cache)?,
        };
        if form.is_read_only && script.flags.declare_writes() {
            return Err(WRITES_IN_READ_ONLY_FORM);
        }
        Ok(Invocation {
            command,
            is_read_only: form.is_read_only || script.flags.contains(ScriptFlags::NO_WRITES),
            script,
            key_count,
        })
    }

    #[inline]
    fn shards_for(&self, runner: &Runner, invocation: &Invocation, args: &[&[u8]]) -> ShardSet {
        let (router, keys) = (&runner.router, &args[3..3 + invocation.key_count]);
        if router.shard_count() == 1 || invocation.script.needs_all_shards() {
            return router.shards().collect();
        }
        if keys.is_empty() {
            return ShardSet::of(self.id.shard());
        }
        let declared: ShardSet = keys.iter().map(|name| router.shard_of(name)).collect();
        match self.links.is_empty() {
            true => declared,
            false => declared.union(self.links.find(invocation.command, args).shards),
        }
    }

    /// Gives the reply of a script that is in no transaction.
    #[inline]
    fn answer_script(&mut self, executor: &mut Executor, id: ClientId, run: Run, args: &[&[u8]]) {
        let mut reply = std::mem::take(&mut self.scratch.reply);
        self.end_script(executor, id, run, args, &mut reply);
        let client = &mut self.clients[id];
        client.release_held_messages();
        let offset = client.output.offset();
        client.output.tail().extend_from_slice(&reply);
        self.keep_reply_buffer(reply);
        self.finish_session_work(executor, id, Some(offset));
    }

    /// Keeps what a script has done, lets out its messages, and appends its reply to `out`.
    #[inline]
    fn end_script(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        mut run: Run,
        args: &[&[u8]],
        out: &mut Vec<u8>,
    ) {
        let (has_log, client, start) = (executor.has_log(), &self.clients[id], out.len());
        let (runner, shards) = executor.at_hand();
        (run.undoable(shards)).for_each(|shard| shard.release_savepoint());
        let is_new_error = run.write_reply(&mut Writer::new(out, client.protocol));
        if let [b'-', text @ ..] = &out[start..] {
            runner.stats.commands[run.command.id].failed += 1;
            if is_new_error {
                let code = text.split(u8::is_ascii_whitespace).next();
                runner.stats.count_error(code.unwrap_or_default());
            }
        }
        run.side_effects.add_counts_to(&mut runner.stats);
        if run.side_effects.has_events() {
            // What it publishes may show what it has read, or follow a write of its transaction.
            let is_gated = run.has_used_keys
                || client.executing_len.is_some()
                || (client.trail.has_writes && client.output.is_gated());
            self.let_out(runner, id, &mut run, has_log && is_gated);
        }
        runner.count_since(run.began_ns, run.command, args);
        self.retire(runner, run);
    }

    /// Leaves no trace of a run, except that the script's next one gets all shards.
    #[cold]
    fn undo_script(&mut self, executor: &mut Executor, mut run: Run) {
        let (runner, shards) = executor.at_hand();
        run.undoable(shards).for_each(|shard| shard.roll_back());
        run.script.require_all_shards();
        if let Some(interpreter) = &mut run.interpreter {
            interpreter.abandon();
        }
        *run.side_effects = SideEffects::default();
        self.retire(runner, run);
    }

    #[inline]
    fn retire(&mut self, runner: &Runner, run: Run) {
        if let Some(long_run) = &run.long_run {
            runner.shared.watchdog.remove(long_run);
        }
        if let Some(interpreter) = run.interpreter {
            self.scripts.interpreters.give_back(interpreter);
        }
        self.scripts.spare = Some(run.side_effects);
    }
}
