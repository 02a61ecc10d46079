//! Running the batches that have reached this core's shard, in their order.
//!
//! A batch runs whole, once the log has room for all of it. So what one round does to a shard lies
//! in one batch of the log, which the round's mark ends.

use ringtide_resp::{Args, Protocol};

use super::batch::{Answers, Batch, Form, Head};
use super::runner::Runner;
use super::{Executor, Message, Mode, Origin, Reply};
use crate::base::ShardSet;
use crate::client::RequestIter;
use crate::command::spec::{Handler, Split};
use crate::command::{Command, Context, Continuation, Error, INLINE_BYTES, xread_each};
use crate::keyspace::Shard;

/// A key's answer up to this length is written at once, however long the others were.
const SHORT_ANSWER_BYTES: usize = 256;
/// Of `*1`, with its line end.
const SINGLE_HEADER_LEN: usize = 4;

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
            batch.answers.claim_cache_lines(batch.answer_count);
        }
        let turn_time = (self.runner).set_clock(std::slice::from_mut(shard), batch.unix_us);
        let missing = run_requests(&mut self.runner, shard, &mut batch);
        self.runner.restore_clock(turn_time);
        if !batch.is_lock && !batch.members.is_empty() {
            shard.journal.mark(stamp, batch.members);
        }
        self.gate.position = shard.journal.position();
        self.lock_for_upkeep(missing);
        if batch.is_lock {
            self.lend(stamp, batch.home, batch.members);
        }
        if batch.answer_count == 0 {
            return self.round.recycle(batch);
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
    runner.start_clock();
    while let Some(request) = requests.next() {
        request.read_args(&mut args);
        let head @ &Head {
            command,
            origin,
            mode,
            ..
        } = request.head;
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
                run_part(runner, shards, head, &args, out);
                answers.close(None);
            }
            Form::EachKey { options_len } => {
                run_each_key(runner, shards, head, (&args, options_len as usize), answers);
            }
            Form::Original => runner.count_stored(command, args[0]),
        }
        while let Some(remark) = runner.remarks.pop() {
            answers.add_remark(remark);
        }
        if head.is_last {
            if matches!(head.form, Form::Part | Form::EachKey { .. }) {
                runner.start_clock();
            }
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
        Some(request.head.command)
    };
    if let Some(interruption) = runner.run_series(shard, origin, call, out, next) {
        answers.close(interruption.continuation.into_streamed());
    }
}

/// The client's core counts an error, once for all the parts.
#[inline]
fn run_part(
    runner: &mut Runner,
    shards: &mut [Box<Shard>],
    head: &Head,
    args: &[&[u8]],
    out: &mut Vec<u8>,
) {
    let (start, call) = (out.len(), (head.command, args));
    let result = runner.execute(shards, (head.origin, head.mode), call, out, INLINE_BYTES);
    if let Err(error) = result {
        out.truncate(start);
        ringtide_resp::Writer::new(out, Protocol::Resp2).error(error.text());
    }
}

/// Gives each key its element of the reply as an answer of its own.
fn run_each_key(
    runner: &mut Runner,
    shards: &mut [Box<Shard>],
    head: &Head,
    (args, options_len): (&[&[u8]], usize),
    answers: &mut Answers,
) {
    let (out, ends) = (&mut answers.bytes, &mut answers.ends);
    let (first, mut start) = (out.len(), out.len());
    let is_refused = shards[0].journal.is_following() && shards[0].is_partly_loaded();
    let mut context = runner.context(shards, (head.origin, head.mode), out, INLINE_BYTES);
    let mut end = |context: &mut Context, result: Result<(), Error>| {
        if let Err(error) = result {
            context.reply.buffer().truncate(start);
            context.reply.error(error.text());
        }
        start = context.reply.buffer().len();
        match context.continuation {
            Continuation::Done => ends.add(start, None),
            _ => ends.add(
                start,
                std::mem::take(&mut context.continuation).into_streamed(),
            ),
        }
        context.inline_bytes = (INLINE_BYTES.saturating_sub(start - first)).max(SHORT_ANSWER_BYTES);
    };
    match head.command.spec.split {
        split if is_refused => {
            let args_per_key = if split == Some(Split::Streams) { 2 } else { 1 };
            for _ in args[options_len..].chunks(args_per_key) {
                end(&mut context, Err(Error::LOADING_DUMP));
            }
        }
        Some(Split::Streams) => xread_each(&mut context, args, options_len, end),
        _ => run_for_each(&mut context, head.command, args, end),
    }
}

/// Runs a command that answers with an element for each key, with one key at a time.
fn run_for_each(
    context: &mut Context,
    command: &Command,
    args: &[&[u8]],
    mut end: impl FnMut(&mut Context, Result<(), Error>),
) {
    let Handler::Keyed(handler) = command.spec.handler else {
        panic!("{} is not keyed", command.full_name)
    };
    for &key in &args[1..] {
        let start = context.reply.buffer().len();
        let result = handler(context, &[args[0], key]);
        if result.is_ok() {
            context
                .reply
                .buffer()
                .drain(start..start + SINGLE_HEADER_LEN);
        }
        end(context, result);
    }
}
