//! Scripts that go on in a later turn.
//!
//! A paused script keeps its shards, which to the rest of the core look lent. Its request stays at
//! the front of its client's input until it has ended, so one that is rolled back is simply offered
//! again.

use ringtide_resp::Args;

use super::run::{Run, Stop};
use crate::base::{ClientId, Time};
use crate::executor::{Claimant, Executor, Suspended, split_stored};
use crate::frontend::Frontend;
use crate::frontend::dispatch::Dispatch;
use crate::frontend::transaction::Execution;

/// How often a core looks at scripts and clients that wait. Most news wakes it earlier.
pub const RETRY_NS: u64 = 5_000_000;
const TOO_MANY_EFFECTS: &str =
    "ERR not enough memory: the writes and messages of the script exceed script-memory-limit";

pub struct Paused {
    id: ClientId,
    run: Run,
    /// Of the script's request.
    frame: Vec<u8>,
    /// The transaction that it is in.
    execution: Option<Execution>,
    shards: Suspended,
    /// The clients that have yet to run under its lock.
    claimants: Vec<Claimant>,
}

impl Frontend {
    #[cold]
    pub(in crate::frontend) fn pause_script(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        mut run: Run,
        frame: &[u8],
        execution: Option<Execution>,
    ) -> Dispatch {
        run.has_paused = true;
        self.clients[id].has_paused_script = true;
        // What its transaction has published so far cannot wait for the end to be told its commit.
        self.hub.gate_by(executor.commit_of_work_so_far());
        self.scripts.paused.push_back(Box::new(Paused {
            id,
            run,
            frame: frame.to_vec(),
            execution,
            shards: executor.suspend(),
            claimants: Vec::new(),
        }));
        Dispatch::Later
    }

    /// The script that has just paused has taken their lock with it.
    pub(in crate::frontend) fn put_off_claimants(&mut self, claimants: &[Claimant]) {
        let paused = self.scripts.paused.back_mut().expect("one has paused");
        paused.claimants = claimants.to_vec();
    }

    #[inline]
    pub fn paused_script_count(&self) -> usize {
        self.scripts.paused.len()
    }

    /// Runs a slice of the script that has paused for the longest.
    #[cold]
    pub fn resume_script(&mut self, executor: &mut Executor) {
        let mut paused = self.scripts.paused.pop_front().expect("it was counted");
        let (id, run) = (paused.id, &mut paused.run);
        executor.resume(paused.shards);
        executor.runner.start_clock();
        self.watch_over(executor, id, run);
        if run.has_too_many_effects(&executor.runner) {
            run.cut_short(TOO_MANY_EFFECTS);
        }
        let stop = self.advance_script(executor, id, run);
        self.has_worked |= !run.is_waiting;
        if let Stop::Paused = stop {
            paused.shards = executor.suspend();
            return self.scripts.paused.push_back(paused);
        }
        let client = &mut self.clients[id];
        // Only a scrape of the script's own can have held it.
        (client.has_paused_script, client.is_held) = (false, false);
        self.clients.touch(id);
        let mut args = Args::new();
        split_stored(&paused.frame, &mut args);
        let dispatch = match (stop, paused.execution) {
            (Stop::NeedsAllShards, _) => {
                self.undo_script(executor, paused.run);
                Dispatch::Later
            }
            (_, None) => {
                self.answer_script(executor, id, paused.run, &args);
                Dispatch::Taken
            }
            (_, Some(mut execution)) => {
                let now = std::mem::replace(&mut executor.runner.now, paused.run.now);
                self.end_script(executor, id, paused.run, &args, &mut execution.reply);
                let dispatch = self.continue_transaction(executor, id, execution);
                // If it has paused again, the clock is back at the turn's time.
                let unix_us = now.unix_us.max(executor.runner.now.unix_us);
                executor.runner.now = Time { unix_us, ..now };
                dispatch
            }
        };
        if dispatch == Dispatch::Taken {
            self.clients[id].input.drop_offered();
            self.clients[id].end_command();
        }
        self.hub.deliver_local(&mut self.clients);
        if self.clients[id].has_paused_script {
            return self.put_off_claimants(&paused.claimants);
        }
        if executor.is_locked() {
            self.run_under_lock(executor, &paused.claimants);
        } else {
            executor.catch_up();
        }
    }

    /// When scripts next need a turn, on the monotonic clock.
    #[inline]
    pub(in crate::frontend) fn next_script_ns(&self, now_ns: u64) -> u64 {
        let scripts = &self.scripts;
        if scripts.paused.iter().any(|it| !it.run.is_waiting) {
            0
        } else if !scripts.paused.is_empty() || !scripts.waiting.is_empty() {
            now_ns + RETRY_NS
        } else {
            u64::MAX
        }
    }
}
