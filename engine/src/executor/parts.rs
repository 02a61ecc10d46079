//! Running one shard's part of a split command.
//!
//! The client's core counts the command, its errors and its time, once for all the parts. So each
//! answer goes back with the time that it took.

use std::iter::from_fn;

use ringtide_resp::{Args, Protocol};

use super::batch::{Answers, Ends, Head};
use super::key_lists::KeyList;
use super::runner::Runner;
use crate::command::spec::{Handler, Split};
use crate::command::{Context, Continuation, Error, INLINE_BYTES, xread_limit, xread_one};
use crate::keyspace::Shard;

/// A key's answer up to this length is written at once, however long the others were.
const SHORT_ANSWER_BYTES: usize = 256;
/// The clock is read after a longer answer. Shorter ones take about as long as each other, and share their time.
const TIMED_ANSWER_BYTES: usize = 512;
/// Finding a key takes about as long as writing so much of an answer.
const LOOKUP_BYTES: usize = 32;
/// Of `*1`, with its line end.
const SINGLE_HEADER_LEN: usize = 4;

/// Gives one answer for all the keys.
pub fn run_part<'r>(
    runner: &mut Runner,
    shards: &mut [Box<Shard>],
    (head, args): (&Head, &mut Args<'r>),
    mut keys: KeyList<'r>,
    answers: &mut Answers,
) {
    match head.command.spec.split {
        Some(Split::Pairs) => args.extend(from_fn(|| keys.pop::<2>()).flat_map(|it| it.1)),
        _ => args.extend(from_fn(|| keys.pop::<1>()).flat_map(|it| it.1)),
    }
    let (out, call) = (&mut answers.bytes, (head.command, &args[..]));
    let (start, began_ns) = (out.len(), runner.lap_ns());
    let result = runner.execute(shards, (head.origin, head.mode), call, out, INLINE_BYTES);
    if let Err(error) = result {
        out.truncate(start);
        ringtide_resp::Writer::new(out, Protocol::Resp2).error(error.text());
    }
    answers.close(None);
    let took_ns = runner.start_clock().saturating_sub(began_ns);
    answers.ends.time_last(1, took_ns, took_ns);
}

/// Gives each key its element of the reply as an answer of its own. `options` begin with the command's name.
#[inline(never)]
pub fn run_each_key(
    runner: &mut Runner,
    shards: &mut [Box<Shard>],
    (head, options): (&Head, &mut Args),
    keys: KeyList,
    answers: &mut Answers,
) {
    let refusal = match shards[0].journal.is_following() && shards[0].is_partly_loaded() {
        true => Err(Error::LOADING_DUMP),
        false => Ok(()),
    };
    let (lap_ns, how) = (runner.lap_ns(), (head.origin, head.mode));
    let mut each = EachKey {
        context: runner.context(shards, how, &mut answers.bytes, INLINE_BYTES),
        ends: &mut answers.ends,
        lap_ns,
    };
    runner.lap_ns = match (head.command.spec.split, head.command.spec.handler) {
        (Some(Split::Streams), _) => {
            let limit = refusal.and_then(|()| xread_limit(options, each.context.keys.now_ms));
            each.run(keys, |context, [name, id]| match &limit {
                Ok(limit) => xread_one(context, name, id, *limit),
                Err(error) => Err(error.clone()),
            })
        }
        (_, Handler::Keyed(handler)) => each.run(keys, |context, [name]| {
            refusal.clone()?;
            let start = context.reply.buffer().len();
            handler(context, &[options[0], name])?;
            (context.reply.buffer()).drain(start..start + SINGLE_HEADER_LEN);
            Ok(())
        }),
        _ => panic!("{} is not keyed", head.command.full_name),
    };
}

struct EachKey<'a> {
    context: Context<'a>,
    ends: &'a mut Ends,
    lap_ns: u64,
}

impl EachKey<'_> {
    /// Returns when it ended.
    #[inline(always)]
    fn run<const N: usize>(
        &mut self,
        mut keys: KeyList,
        mut answer: impl FnMut(&mut Context, [&[u8]; N]) -> Result<(), Error>,
    ) -> u64 {
        let mut start = self.context.reply.buffer().len();
        // Where the answers begin that have not been timed, and how many they are.
        let (mut lap_start, mut untimed) = (start, 0);
        // How much has been written for the command with this tag.
        let (mut last_tag, mut written) = (0, 0);
        while let Some((tag, args)) = keys.pop() {
            let context = &mut self.context;
            written = std::hint::select_unpredictable(tag == last_tag, written, 0);
            context.inline_bytes = INLINE_BYTES.saturating_sub(written).max(SHORT_ANSWER_BYTES);
            if let Err(error) = answer(context, args) {
                context.reply.buffer().truncate(start);
                context.reply.error(error.text());
            }
            let end = context.reply.buffer().len();
            match context.continuation {
                Continuation::Done => self.ends.add(end, None),
                _ => (self.ends).add(
                    end,
                    std::mem::take(&mut context.continuation).into_streamed(),
                ),
            }
            untimed += 1;
            if end - start > TIMED_ANSWER_BYTES {
                let all_bytes = end - lap_start + untimed * LOOKUP_BYTES;
                self.end_lap(
                    untimed,
                    (end - start + LOOKUP_BYTES) as f64 / all_bytes as f64,
                );
                (lap_start, untimed) = (end, 0);
            }
            (last_tag, written, start) = (tag, written + (end - start), end);
        }
        if untimed > 0 {
            self.end_lap(untimed, 1.0 / untimed as f64);
        }
        self.lap_ns
    }

    /// The time since the last lap is that of the last `count` answers. The very last took this share of it.
    fn end_lap(&mut self, count: usize, last_share: f64) {
        let now_ns = self.context.shared.host.monotonic_ns();
        let took_ns = now_ns.saturating_sub(std::mem::replace(&mut self.lap_ns, now_ns));
        (self.ends).time_last(count, took_ns, (took_ns as f64 * last_share) as u64);
    }
}
