//! Running the batches that have reached this core's shard, in their order.
//!
//! A batch runs whole, once the log has room for all of it. So what one round does to a shard lies
//! in one batch of the log, which the round's mark ends.

use ringtide_resp::Args;

use super::batch::{Answers, Batch, Form, Head};
use super::parts::{run_each_key, run_part};
use super::runner::Runner;
use super::{Executor, Message, Mode, Origin, Reply};
use crate::base::ShardSet;
use crate::client::RequestIter;
use crate::command::Command;
use crate::keyspace::Shard;

impl Executor {
    /// Runs the first batch that waits, if the shard is here and can take it. Returns whether it did.
    #[inline]
    pub fn run_next_batch(&mut self) -> bool {
        let (Some((_, batch)), Some(shard)) = (self.backlog.front(), &mut self.shard) else {
            return false;
        };
        if batch.write_bytes > 0 && shard.journal.defers(batch.write_bytes) {
            return false;
        }
        let (stamp, batch) = self.backlog.pop_front().expect("there is a first");
        self.run_batch(stamp, batch);
        true
    }

    fn run_batch(&mut self, stamp: u64, mut batch: Box<Batch>) {
        self.has_worked = true;
        let shard = self.shard.as_mut().expect("the shard is here");
        if let Some(storage) = self.storage.as_mut().filter(|_| batch.is_cut) {
            storage.cut(shard, stamp);
        }
        shard.journal.note_read();
        if batch.has_crossed() {
            batch.requests.prefetch_for_reading();
            batch.keys.prefetch_for_reading();
        }
        self.round.spares.supply_answers(&mut batch);
        let turn_time = (self.runner).set_clock(std::slice::from_mut(shard), batch.unix_us);
        let missing = run_requests(&mut self.runner, shard, &mut batch);
        self.runner.restore_clock(turn_time);
        self.round.spares.keep_requests(&mut batch);
        if !batch.is_lock && !batch.members.is_empty() {
            shard.journal.mark(stamp, batch.members);
        }
        self.gate.position = shard.journal.position();
        self.lock_for_upkeep(missing);
        if batch.is_lock {
            self.lend(stamp, batch.home, batch.members);
        }
        if batch.answer_count == 0 {
            return self.round.spares.keep_batch(batch);
        }
        let (home, commit) = (batch.home, self.gate.latest());
        let answers = Message::Reply(Reply::Answers(batch));
        self.gate.send_after(commit, home, answers);
    }
}

/// Returns the shards that blocked clients need in order to be served.
fn run_requests(runner: &mut Runner, shard: &mut Box<Shard>, batch: &mut Batch) -> ShardSet {
    let (shards, answers) = (std::slice::from_mut(shard), &mut batch.answers);
    let (mut args, mut waits) = (Args::new(), batch.waits.drain(..));
    let (mut missing, mut unit_start) = (ShardSet::default(), 0);
    let (mut requests, is_plain) = (batch.requests.iter(), runner.may_run_series(&shards[0]));
    let mut key_lists = batch.keys.iter();
    runner.start_clock();
    while let Some(request) = requests.next() {
        request.read_args(&mut args);
        let head @ &Head {
            command,
            origin,
            mode,
            ..
        } = request.head();
        let out = &mut answers.bytes;
        match head.form {
            Form::Whole if is_plain && mode == Mode::Alone => {
                let (call, rest) = ((command, &mut args), &mut requests);
                run_series(runner, &mut shards[0], origin, call, rest, answers);
            }
            Form::Whole => {
                let streamed = match mode {
                    Mode::Alone => runner.run(shards, origin, command, &args, mode, out),
                    _ => runner.run_queued(shards, (origin, mode), command, &args, out, unit_start),
                };
                answers.close(streamed.into_streamed());
            }
            Form::MayBlock => {
                let wait = waits.next().expect("each has its wait");
                runner.run_or_block(shards, origin, command, &args, wait);
            }
            Form::Part => {
                let keys = key_lists.next().expect("each has its list");
                run_part(runner, shards, (head, &mut args), keys, answers);
            }
            Form::EachKey => {
                let keys = key_lists.next().expect("each has its list");
                run_each_key(runner, shards, (head, &mut args), keys, answers);
            }
        }
        while let Some(remark) = runner.remarks.pop() {
            answers.add_remark(remark);
        }
        if head.is_last {
            unit_start = answers.bytes.len();
            if shards[0].waiters.has_signals() {
                missing = missing.union(runner.serve_waiters(shards));
            }
        }
    }
    missing
}

/// Runs a whole command, and as many of the same kind after it as make a series.
#[inline(never)]
fn run_series<'r>(
    runner: &mut Runner,
    shard: &mut Box<Shard>,
    origin: Origin,
    call: (&'static Command, &mut Args<'r>),
    rest: &mut RequestIter<'r, Head>,
    answers: &mut Answers,
) {
    let (out, ends) = (&mut answers.bytes, &mut answers.ends);
    let is_alike = |head: &Head| {
        matches!(head.form, Form::Whole) && head.mode == Mode::Alone && head.origin == origin
    };
    let next = |args: &mut Args<'r>, _: &_, _: &mut _, end| {
        ends.add(end, None);
        rest.peek().filter(|head| is_alike(head))?;
        let request = rest.next()?;
        request.read_args(args);
        Some(request.head().command)
    };
    if let Some(interruption) = runner.run_series(shard, origin, call, out, next) {
        answers.close(interruption.continuation.into_streamed());
    }
}
