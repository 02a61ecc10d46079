//! What a long script means for other clients: first a wait for its shards, and then `BUSY`.

use super::pause::RETRY_NS;
use super::run::Run;
use crate::base::{ClientId, ShardSet};
use crate::command::spec::{Flags, Handler, Verb};
use crate::command::{Command, Error, TABLE};
use crate::executor::{Executor, Runner};
use crate::frontend::Frontend;
use crate::spec::is;

/// Until then, requests for its shards take their places in the order. That keeps a series of
/// scripts from starving them, but a request that has its place can no longer be told `BUSY`.
const LONG_AFTER_MS: u64 = 100;
const BUSY: Error = Error::fixed(
    "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.",
);
pub const KILLED: &str = "ERR Script killed by user with SCRIPT KILL...";

impl Frontend {
    /// Comes before any command of a turn.
    #[inline]
    pub fn look_for_long_scripts(&mut self, runner: &Runner) {
        let (scripts, now_ns) = (&mut self.scripts, runner.now.monotonic_ns);
        scripts.are_long = runner.shared.watchdog.has_runs();
        if !scripts.waiting.is_empty() && (!scripts.are_long || now_ns >= scripts.next_release_ns) {
            scripts.next_release_ns = now_ns + RETRY_NS;
            (scripts.waiting.drain(..)).for_each(|to| self.clients.release(to));
        }
    }

    /// Comes before each later slice of a script.
    pub(super) fn watch_over(&mut self, executor: &Executor, id: ClientId, run: &mut Run) {
        let runner = &executor.runner;
        let took_ms = runner.lap_ns().saturating_sub(run.began_ns) / 1_000_000;
        let threshold_ms = runner.config.busy_reply_threshold;
        let is_busy = threshold_ms > 0 && took_ms >= threshold_ms;
        if !is_busy && took_ms < LONG_AFTER_MS {
            return;
        }
        let watchdog = &runner.shared.watchdog;
        let long_run = (run.long_run)
            .get_or_insert_with(|| watchdog.add(executor.shards_at_hand(), run.has_written));
        if is_busy && long_run.declare_busy() {
            tracing::warn!(
                id = self.clients[id].serial,
                script = %run.script.sha,
                took_ms,
                "a script has passed busy-reply-threshold, so other clients are answered BUSY"
            );
        }
        if long_run.is_killed() {
            run.cut_short(KILLED);
        }
    }

    #[cold]
    pub(in crate::frontend) fn busy_objection(
        &self,
        runner: &Runner,
        command: &Command,
        args: &[&[u8]],
    ) -> Option<Error> {
        let is_busy = runner.shared.watchdog.occupation()?.is_busy;
        (is_busy && !is_allowed_while_busy(command, args)).then_some(BUSY)
    }

    /// Holds the client back if this request of its would queue for a shard of a long script.
    #[cold]
    pub(in crate::frontend) fn waits_for_script(
        &mut self,
        runner: &Runner,
        id: ClientId,
        args: &[&[u8]],
    ) -> bool {
        let (Some(occupation), Ok(command)) =
            (runner.shared.watchdog.occupation(), TABLE.resolve(args))
        else {
            return false;
        };
        let client = &mut self.clients[id];
        let shards = match (command.spec.handler, &client.transaction) {
            _ if !command.spec.accepts(args.len()) => ShardSet::default(),
            _ if occupation.is_busy && !is_allowed_while_busy(command, args) => ShardSet::default(),
            (Handler::Transaction(Verb::Exec), Some(transaction)) => transaction.shards,
            (_, Some(_)) => ShardSet::default(),
            _ if command.has(Flags::REPORTS_CORES | Flags::REPORTS_CLIENTS) => occupation.shards,
            _ => command.shards(args, &runner.router),
        };
        if !shards.meets(occupation.shards) {
            return false;
        }
        client.is_held = true;
        self.scripts.waiting.push(self.address(id, 0));
        true
    }
}

fn is_allowed_while_busy(command: &Command, args: &[&[u8]]) -> bool {
    command.has(Flags::ALLOW_BUSY)
        && (command.name != "shutdown" || args[1..].iter().any(|arg| is(arg, "NOSAVE")))
}
