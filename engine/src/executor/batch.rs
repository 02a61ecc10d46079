//! One round's requests for one shard. The same batch carries the answers back, and is used again.

use std::ops::Range;
use std::sync::Arc;

use super::key_lists::KeyLists;
use super::{Mode, Origin};
use crate::base::{CoreId, ShardId, ShardSet, prefetch};
use crate::client::{Requests, StreamedReply};
use crate::command::Command;
use crate::keyspace::{ReplyTo, WaitToken};
use crate::stats::Remark;

/// An emptied batch keeps at most this much room for answers.
const RETAINED_BYTES: usize = 256 * 1024;
const SHORT_ANSWER_LEN: usize = 32;

#[derive(Clone, Copy)]
pub struct Head {
    pub command: &'static Command,
    pub origin: Origin,
    pub mode: Mode,
    pub form: Form,
    /// Whether blocked clients are served after it. In a transaction that is so only of the last.
    pub is_last: bool,
}

#[derive(Clone, Copy)]
pub enum Form {
    /// A command, which has one answer.
    Whole,
    /// A command that may block. It has no answer, but an outcome.
    MayBlock,
    /// The name of a split command. The shard's keys are a list, and have one answer together.
    Part,
    /// The name and options of split commands. The shard's keys are a list, and each has an answer.
    EachKey,
}

/// Where an answer will be found, among those to one round.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub shard: ShardId,
    number: u32,
}

impl Place {
    #[inline]
    pub fn number(self) -> usize {
        self.number as usize
    }

    /// Of the same shard's next answer.
    #[inline]
    pub fn next(self) -> Self {
        let number = self.number + 1;
        Self { number, ..self }
    }
}

pub struct Batch {
    pub home: CoreId,
    /// Among the rounds of that core.
    pub round: u64,
    /// The wall clock when that round was sent.
    pub unix_us: u64,
    pub shard: ShardId,
    pub requests: Requests<Head>,
    /// A list for each request that is part of a split command, in order.
    pub keys: KeyLists,
    /// For each request that may block, in order.
    pub waits: Vec<Wait>,
    /// How many answers there will be.
    pub answer_count: u32,
    pub answers: Answers,
    /// About how much its requests, and those under its lock, will log.
    pub write_bytes: usize,
    /// The shards whose parts of the round recover together. Empty unless this is one of them.
    pub members: ShardSet,
    /// Whether the shard is lent to `home` after the requests.
    pub is_lock: bool,
    /// Whether the running checkpoint cuts the shard before the requests.
    pub is_cut: bool,
}

pub struct Wait {
    pub to: ReplyTo,
    pub token: Arc<WaitToken>,
    pub hears_messages: bool,
}

#[derive(Default)]
pub struct Answers {
    pub bytes: Vec<u8>,
    /// How many bytes there were when the batch was last used.
    former_len: usize,
    pub(super) ends: Ends,
    /// By the number of their answer.
    remarks: Vec<(usize, Remark)>,
}

/// Where each answer ends in the bytes, and how those go on that are streamed.
#[derive(Default)]
pub(super) struct Ends {
    offsets: Vec<usize>,
    /// Of each answer, up to the last that is part of a split command.
    summaries: Vec<Summary>,
    streamed: Vec<(usize, Option<Box<dyn StreamedReply>>)>,
}

/// What an answer took, above a bit that says whether it may hold anything.
#[derive(Clone, Copy, Default)]
pub struct Summary(u64);

impl Summary {
    #[inline]
    fn new(took_ns: u64, has_content: bool) -> Self {
        Self(took_ns << 1 | u64::from(has_content))
    }

    #[inline]
    pub fn join(self, other: Self) -> Self {
        Self((self.0 + (other.0 & !1)) | (other.0 & 1))
    }

    #[inline]
    pub fn took_ns(self) -> u64 {
        self.0 >> 1
    }

    #[inline]
    pub fn has_content(self) -> bool {
        self.0 & 1 == 1
    }
}

impl Ends {
    #[inline(always)]
    pub fn add(&mut self, offset: usize, streamed: Option<Box<dyn StreamedReply>>) {
        if streamed.is_some() {
            self.streamed.push((self.offsets.len(), streamed));
        }
        self.offsets.push(offset);
    }

    /// The last `count` answers took this long together, and the very last took `last_ns` of that.
    pub fn time_last(&mut self, count: usize, took_ns: u64, last_ns: u64) {
        let each_ns = took_ns.saturating_sub(last_ns) / (count as u64 - 1).max(1);
        let (first, is_any_streamed) = (self.offsets.len() - count, !self.streamed.is_empty());
        let mut start = first.checked_sub(1).map_or(0, |it| self.offsets[it]);
        self.summaries.resize(first, Summary::default());
        self.summaries
            .extend(self.offsets[first..].iter().map(|&end| {
                Summary::new(
                    each_ns,
                    (std::mem::replace(&mut start, end) < end) | is_any_streamed,
                )
            }));
        let last = self.summaries.last_mut().expect("there is an answer");
        *last = Summary::new(last_ns, last.has_content());
    }
}

impl Batch {
    pub fn new(home: CoreId) -> Self {
        Self {
            home,
            round: 0,
            unix_us: 0,
            shard: home.shard(),
            requests: Requests::default(),
            keys: KeyLists::default(),
            waits: Vec::new(),
            answer_count: 0,
            answers: Answers::default(),
            write_bytes: 0,
            members: ShardSet::default(),
            is_lock: false,
            is_cut: false,
        }
    }

    /// Counts answers that what is being added will have, and returns the place of the first.
    #[inline(always)]
    pub fn expect_answers(&mut self, count: u32) -> Place {
        let number = self.answer_count;
        self.answer_count = number.checked_add(count).expect("a batch is far shorter");
        Place {
            shard: self.shard,
            number,
        }
    }

    /// Whether its shard is on another core than its home.
    #[inline]
    pub fn has_crossed(&self) -> bool {
        self.shard.owner() != self.home
    }

    /// Makes a batch that has run, and whose requests are cleared, an empty one of this core.
    pub(super) fn reset(&mut self, home: CoreId) {
        self.home = home;
        let answers = &mut self.answers;
        answers.former_len = answers.bytes.len();
        answers.bytes.clear();
        answers.bytes.shrink_to(RETAINED_BYTES);
        let Ends {
            offsets, summaries, ..
        } = &mut answers.ends;
        offsets.clear();
        offsets.shrink_to(RETAINED_BYTES / size_of::<usize>());
        summaries.clear();
        summaries.shrink_to(RETAINED_BYTES / size_of::<Summary>());
        (answers.ends.streamed, answers.remarks) = (Vec::new(), Vec::new());
        (self.answer_count, self.write_bytes) = (0, 0);
        (self.members, self.is_lock, self.is_cut) = (ShardSet::default(), false, false);
    }
}

impl Answers {
    #[inline]
    pub fn has_memory(&self) -> bool {
        self.ends.offsets.capacity() > 0
    }

    /// Takes back the memory that another core has read, before the first of `count` answers. The CPU
    /// fetches many lines at once here, where the answers would wait for each in turn.
    pub fn claim_cache_lines(&mut self, count: usize) {
        (self.bytes).resize(self.former_len.min(self.bytes.capacity()), 0);
        self.ends.offsets.resize(count, 0);
        std::hint::black_box(&mut *self);
        self.bytes.clear();
        self.ends.offsets.clear();
    }

    pub fn prefetch_for_reading(&self) {
        prefetch::before_reading(&self.ends.offsets);
        prefetch::before_reading(&self.ends.summaries);
        prefetch::before_reading(&self.bytes);
    }

    /// Ends the answer that has just been written to `bytes`.
    #[inline]
    pub fn close(&mut self, streamed: Option<Box<dyn StreamedReply>>) {
        self.ends.add(self.bytes.len(), streamed);
    }

    /// It is about the command of the last answer.
    pub fn add_remark(&mut self, remark: Remark) {
        self.remarks.push((self.ends.offsets.len() - 1, remark));
    }

    /// Whether they are all just bytes.
    #[inline]
    pub fn are_plain(&self) -> bool {
        self.ends.streamed.is_empty() && self.remarks.is_empty()
    }

    #[inline]
    pub fn bytes_of(&self, numbers: Range<usize>) -> &[u8] {
        let ends = &self.ends.offsets;
        let start = numbers.start.checked_sub(1).map_or(0, |it| ends[it]);
        &self.bytes[start..ends[numbers.end - 1]]
    }

    /// Appends an answer. With its neighbours, a short one is copied at a fixed length, which needs no call.
    #[inline(always)]
    pub fn copy_to(&self, number: usize, out: &mut Vec<u8>) {
        let ends = &self.ends.offsets;
        let start = number.checked_sub(1).map_or(0, |it| ends[it]);
        let (len, rest) = (ends[number] - start, &self.bytes[start..]);
        prefetch::while_reading(&ends[number..], 1);
        prefetch::while_reading(rest, 1);
        let end = out.len() + len;
        match rest.first_chunk::<SHORT_ANSWER_LEN>() {
            Some(padded) if len <= SHORT_ANSWER_LEN => out.extend_from_slice(padded),
            _ => out.extend_from_slice(&rest[..len]),
        }
        out.truncate(end);
    }

    /// Of an answer to a split command.
    #[inline]
    pub fn summary(&self, number: usize) -> Summary {
        let summaries = &self.ends.summaries[number..];
        prefetch::while_reading(summaries, 1);
        summaries[0]
    }

    pub fn take_streamed(&mut self, number: usize) -> Option<Box<dyn StreamedReply>> {
        let streamed = &mut self.ends.streamed;
        let place = streamed.binary_search_by_key(&number, |it| it.0);
        streamed[place.ok()?].1.take()
    }

    pub fn take_remarks(&mut self, numbers: Range<usize>) -> impl Iterator<Item = Remark> {
        let start = self.remarks.partition_point(|it| it.0 < numbers.start);
        let end = self.remarks.partition_point(|it| it.0 < numbers.end);
        self.remarks.drain(start..end).map(|(_, remark)| remark)
    }
}
