//! One run of a script, and driving it for a slice.

use std::sync::Arc;

use ringtide_resp::Writer;

use super::Invocation;
use super::call::{Answer, write_objection};
use super::side_effects::SideEffects;
use crate::base::{ClientId, ShardSet, Time};
use crate::client::{Readiness, StreamedReply, write_fault};
use crate::command::spec::Flags;
use crate::command::{Command, Error};
use crate::executor::{Executor, Runner};
use crate::frontend::Frontend;
use crate::keyspace::{Db, Shard};
use crate::script::{Failure, Interpreter, LongRun, Script, Step};

/// A step is a call, or a thousand instructions of Lua. So a slice takes about a millisecond.
const STEPS_PER_SLICE: usize = 512;
/// It ends sooner if its steps are slow, as calls on large values are.
const LONGEST_SLICE_NS: u64 = 10_000_000;
const REPLY_TOO_LONG: &[u8] = b"-ERR the reply to this call exceeds script-memory-limit\r\n";

/// Why a run does not go on.
pub enum Stop {
    Ended,
    /// It goes on in a later turn.
    Paused,
    NeedsAllShards,
}

enum Next {
    Resume,
    /// A call that had to wait is made again.
    Call,
    /// The reply to a call is long, or on disk.
    Collect(Box<dyn StreamedReply>),
    Return,
    Fail(Failure),
}

pub struct Run {
    pub(super) command: &'static Command,
    pub(super) script: Arc<Script>,
    /// `None` if it could not start, and while it is being driven.
    pub(super) interpreter: Option<Box<Interpreter>>,
    next: Next,
    /// The only ones that it may use, and which have a savepoint. `None` if it has all.
    pub(super) shards: Option<ShardSet>,
    pub(super) db: Db,
    /// Its keys see this moment throughout, so that none expires halfway.
    pub(super) now: Time,
    pub(super) began_ns: u64,
    pub(super) is_read_only: bool,
    /// What the server's place in its group says against a write.
    pub(super) group_objection: Option<Error>,
    pub(super) is_group_disk_full: bool,
    pub(super) has_written: bool,
    pub(super) has_used_keys: bool,
    /// Whether it has paused for the disk or for other cores, and not for having run long.
    pub(super) is_waiting: bool,
    pub(super) has_paused: bool,
    pub(super) long_run: Option<Arc<LongRun>>,
    pub(super) side_effects: Box<SideEffects>,
}

impl Run {
    #[inline]
    pub(super) fn undoable<'a>(
        &self,
        at_hand: &'a mut [Box<Shard>],
    ) -> impl Iterator<Item = &'a mut Box<Shard>> + use<'a> {
        let own = self.shards;
        (at_hand.iter_mut()).filter(move |shard| own.is_some_and(|own| own.contains(shard.id)))
    }

    #[inline]
    pub(super) fn has_too_many_effects(&self, runner: &Runner) -> bool {
        self.side_effects.bytes as u64 > runner.config.script_memory_limit
    }

    /// Ends it from outside. What it has written stays, as after any error.
    pub(super) fn cut_short(&mut self, text: &str) {
        self.next = Next::Fail(Failure {
            text: format!("{text} script: {}", self.script.sha).into_bytes(),
            is_counted: false,
        });
    }

    /// Returns whether the reply is an error that has yet to be counted.
    #[inline]
    pub(super) fn write_reply(&mut self, reply: &mut Writer) -> bool {
        match (&self.next, &mut self.interpreter) {
            (Next::Return, Some(interpreter)) => interpreter.finish(reply),
            (Next::Fail(failure), _) => {
                reply.error(&failure.text);
                !failure.is_counted
            }
            _ => panic!("the script has ended"),
        }
    }
}

impl Frontend {
    /// `shards` are at hand.
    #[inline]
    pub(super) fn start_script(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        invocation: Invocation,
        args: &[&[u8]],
        shards: ShardSet,
    ) -> Run {
        let (runner, client) = (&executor.runner, &self.clients[id]);
        let mut run = Run {
            command: invocation.command,
            script: invocation.script,
            interpreter: None,
            next: Next::Resume,
            shards: (shards.len() < runner.router.shard_count()).then_some(shards),
            db: client.db,
            now: runner.now,
            began_ns: runner.lap_ns(),
            is_read_only: invocation.is_read_only,
            group_objection: self.role.write_objection(),
            is_group_disk_full: self.role.is_disk_full(),
            has_written: false,
            has_used_keys: false,
            is_waiting: false,
            has_paused: false,
            long_run: None,
            side_effects: self.scripts.spare.take().unwrap_or_default(),
        };
        if self.hub.monitors.are_anywhere() {
            run.side_effects.show_request(runner.now, client, args);
        }
        (run.undoable(executor.at_hand().1)).for_each(|shard| shard.set_savepoint());
        let (keys, values) = args[3..].split_at(invocation.key_count);
        if let Err(error) = self.load(executor, &mut run, keys, values) {
            run.next = Next::Fail(Failure {
                text: error.text().to_vec(),
                is_counted: false,
            });
        }
        run
    }

    #[inline]
    fn load(
        &mut self,
        executor: &mut Executor,
        run: &mut Run,
        keys: &[&[u8]],
        values: &[&[u8]],
    ) -> Result<(), Error> {
        if run.script.flags.declare_writes()
            && let Some(error) = write_objection(executor, run, Flags::WRITE | Flags::DENYOOM)
        {
            return Err(error);
        }
        let interpreter = run.interpreter.insert(self.scripts.interpreters.take()?);
        let limit = executor.runner.config.script_memory_limit as usize;
        interpreter.start(&run.script, keys, values, limit)
    }

    #[inline]
    pub(super) fn advance_script(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        run: &mut Run,
    ) -> Stop {
        let Some(mut interpreter) = run.interpreter.take() else {
            return Stop::Ended;
        };
        run.is_waiting = false;
        let end_ns = executor.runner.lap_ns() + LONGEST_SLICE_NS;
        let step = |_| {
            self.step(executor, id, run, &mut interpreter).or_else(|| {
                let runner = &executor.runner;
                let is_over = runner.lap_ns() >= end_ns || run.has_too_many_effects(runner);
                is_over.then_some(Stop::Paused)
            })
        };
        let stop = (0..STEPS_PER_SLICE).find_map(step);
        run.interpreter = Some(interpreter);
        stop.unwrap_or(Stop::Paused)
    }

    #[inline]
    fn step(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        run: &mut Run,
        interpreter: &mut Interpreter,
    ) -> Option<Stop> {
        let host = &executor.runner.shared.host;
        let step = match run.next {
            Next::Resume => interpreter.resume(|| host.monotonic_ns()),
            Next::Call => Step::Call,
            Next::Collect(_) => return collect(executor, run, interpreter),
            Next::Return | Next::Fail(_) => return Some(Stop::Ended),
        };
        let protocol = interpreter.protocol();
        let answer = match step {
            Step::Tick => {
                executor.runner.start_clock();
                return None;
            }
            Step::Call => {
                interpreter.with_command(|args| self.call(executor, id, run, protocol, args))
            }
            Step::CheckRights => {
                interpreter.with_command(|args| self.check_rights(&executor.runner, id, run, args))
            }
            Step::Returned => {
                run.next = Next::Return;
                return Some(Stop::Ended);
            }
            Step::Failed(failure) => {
                run.next = Next::Fail(failure);
                return Some(Stop::Ended);
            }
        };
        match answer {
            Answer::Whole => hand_over(run, interpreter),
            Answer::Begun(rest) => run.next = Next::Collect(rest),
            Answer::Later => {
                (run.next, run.is_waiting) = (Next::Call, true);
                return Some(Stop::Paused);
            }
            Answer::NeedsAllShards => return Some(Stop::NeedsAllShards),
            Answer::Killed => run.cut_short(super::busy::KILLED),
        }
        None
    }
}

#[inline]
fn hand_over(run: &mut Run, interpreter: &mut Interpreter) {
    interpreter.answer(&run.side_effects.reply);
    run.side_effects.clear_reply();
    run.next = Next::Resume;
}

/// Adds a slice to the reply that the script waits for.
#[cold]
fn collect(executor: &mut Executor, run: &mut Run, interpreter: &mut Interpreter) -> Option<Stop> {
    let (Next::Collect(rest), reply) = (&mut run.next, &mut run.side_effects.reply) else {
        panic!("a reply has begun")
    };
    match rest.prepare(&mut executor.block_cache) {
        Readiness::Waiting => {
            run.is_waiting = true;
            return Some(Stop::Paused);
        }
        Readiness::Failed(fault) => {
            reply.clear();
            write_fault(&fault, reply);
        }
        Readiness::Ready if reply.len() as u64 > executor.runner.config.script_memory_limit => {
            *reply = REPLY_TOO_LONG.to_vec();
        }
        Readiness::Ready if rest.write_some(reply) => {}
        Readiness::Ready => return None,
    }
    hand_over(run, interpreter);
    None
}
