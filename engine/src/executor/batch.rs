//! One round's requests for one shard. The same batch carries the answers back, and is used again.

use std::ops::Range;
use std::sync::Arc;

use super::{Mode, Origin};
use crate::base::{CoreId, ShardId, ShardSet};
use crate::client::{Requests, StreamedReply};
use crate::command::Command;
use crate::keyspace::{ReplyTo, WaitToken};
use crate::stats::Remark;

/// An emptied batch keeps at most this much room for answers.
const RETAINED_BYTES: usize = 256 * 1024;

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
    /// This shard's keys of a command that is split, with one answer for all of them.
    Part,
    /// The same, with an answer for each key. They come after this many arguments.
    EachKey { options_len: u32 },
    /// Follows one part of a split command, and holds its RESP for the statistics. It has no answer.
    Original,
}

pub struct Batch {
    pub home: CoreId,
    /// Among the rounds of that core.
    pub round: u64,
    /// The wall clock when that round was sent.
    pub unix_us: u64,
    pub shard: ShardId,
    pub requests: Requests<Head>,
    /// For each request that may block, in order.
    pub waits: Vec<Wait>,
    /// How many answers there will be.
    pub answer_count: usize,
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
    streamed: Vec<(usize, Option<Box<dyn StreamedReply>>)>,
}

impl Ends {
    #[inline(always)]
    pub fn add(&mut self, offset: usize, streamed: Option<Box<dyn StreamedReply>>) {
        if streamed.is_some() {
            self.streamed.push((self.offsets.len(), streamed));
        }
        self.offsets.push(offset);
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
            waits: Vec::new(),
            answer_count: 0,
            answers: Answers::default(),
            write_bytes: 0,
            members: ShardSet::default(),
            is_lock: false,
            is_cut: false,
        }
    }

    /// Counts answers that requests just added will have, and returns the number of the first.
    #[inline]
    pub fn expect_answers(&mut self, count: usize) -> usize {
        self.answer_count += count;
        self.answer_count - count
    }

    /// Whether its shard is on another core than its home.
    #[inline]
    pub fn has_crossed(&self) -> bool {
        self.shard.owner() != self.home
    }

    pub fn clear(&mut self) {
        self.requests.clear();
        self.waits.clear();
        let answers = &mut self.answers;
        answers.former_len = answers.bytes.len();
        answers.bytes.clear();
        answers.bytes.shrink_to(RETAINED_BYTES);
        answers.ends.offsets.clear();
        answers
            .ends
            .offsets
            .shrink_to(RETAINED_BYTES / size_of::<usize>());
        (answers.ends.streamed, answers.remarks) = (Vec::new(), Vec::new());
        (self.answer_count, self.write_bytes) = (0, 0);
        (self.members, self.is_lock, self.is_cut) = (ShardSet::default(), false, false);
    }
}

impl Answers {
    /// As [`Requests::claim_cache_lines`], before the first of `count` answers.
    pub fn claim_cache_lines(&mut self, count: usize) {
        (self.bytes).resize(self.former_len.min(self.bytes.capacity()), 0);
        self.ends.offsets.resize(count, 0);
        std::hint::black_box(&mut *self);
        self.bytes.clear();
        self.ends.offsets.clear();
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
